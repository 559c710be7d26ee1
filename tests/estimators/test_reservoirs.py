"""The reservoirs against their definitions, written out again in plain float64."""

import numpy as np
import pytest
from strategies import TOPOLOGIES, waves

import echomote as em
from echomote.training.reservoir.weights import LARGEST_EXACT_RADIUS

X, y = waves()


def fitted(**settings):
    return em.ESNClassifier(**settings).fit(X, y)


def radius(matrix):
    return np.abs(np.linalg.eigvals(matrix)).max()


@pytest.mark.parametrize("activation", ["tanh", "hardtanh"])
@pytest.mark.parametrize("topology", ["random", "crj", "deep"])
def test_states_follow_the_equation(topology, activation):
    classifier = fitted(topology=topology, units=30, activation=activation, leak_rate=0.6)
    squash = np.tanh if activation == "tanh" else lambda drive: np.clip(drive, -1, 1)
    inputs, expected = (X[0] - np.concatenate(X).mean(axis=0)) / np.concatenate(X).std(axis=0), []
    for layer in classifier.layer_weights():
        x, history = np.zeros(len(layer.bias)), []
        for u in inputs:
            x = 0.4 * x + 0.6 * squash(layer.input @ u + layer.recurrent @ x + layer.bias)
            history.append(x)
        inputs = np.array(history)
        expected.append(inputs)
    np.testing.assert_allclose(classifier.states(X[:1])[0], np.hstack(expected), atol=2e-5)


def test_a_bank_ring_sees_averaged_and_differenced_frames():
    classifier = fitted(units=[5, 5], frame=4, rates=1, leak_rate=1, spectral_radius=0, standardize=False)
    frames = X[0][: len(X[0]) // 4 * 4].reshape(-1, 4, 3).mean(axis=1)
    seen = [frames, np.diff(frames, axis=0, prepend=frames[:1])]
    expected = [
        np.clip(u @ w.input.T + w.bias, -1, 1) for u, w in zip(seen, classifier.layer_weights(), strict=True)
    ]
    np.testing.assert_allclose(classifier.states(X[:1])[0][3::4], np.hstack(expected), atol=1e-5)


@pytest.mark.parametrize(("precision", "tolerance"), [("float", 1e-5), ("int", 0.01)])
def test_pooling_summarises_the_states_after_the_washout(precision, tolerance):
    pooling = ["last", "mean", "max", "positive", "change", "segments"]
    classifier = fitted(
        topology="random", units=10, washout=4, pooling=pooling, segments=3, precision=precision
    )
    states = classifier.states(X[:1])[0]
    kept, n = states[4:], len(states) - 4
    expected = [
        kept[-1],
        kept.mean(0),
        kept.max(0),
        (kept > 0).mean(0),
        np.abs(np.diff(states[3:], axis=0)).mean(0),
    ]
    expected += [kept[n * part // 3 : n * (part + 1) // 3].mean(0) for part in range(3)]
    np.testing.assert_allclose(classifier.transform(X[:1])[0], np.concatenate(expected), atol=tolerance)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(("units", "density"), [(8, 0.01), (8, 0.3), (50, 0.05)])
def test_small_sparse_reservoirs_meet_their_radius_and_hear_every_channel(units, density, seed):
    recordings, labels = waves(count=6, channels=12)
    settings = {"units": units, "density": density, "input_fan_in": 1, "random_state": seed}
    (layer,) = (
        em.ESNClassifier(topology="random", spectral_radius=0.8, **settings)
        .fit(recordings, labels)
        .layer_weights()
    )
    assert radius(layer.recurrent) == pytest.approx(0.8, rel=1e-5)
    assert np.count_nonzero(layer.recurrent) == max(units, round(density * units**2))
    assert np.abs(layer.input).sum(axis=0).all()


def test_a_large_reservoir_meets_its_radius():
    (layer,) = fitted(topology="random", units=LARGEST_EXACT_RADIUS + 1, pooling="last").layer_weights()
    assert radius(layer.recurrent) == pytest.approx(0.9, rel=0.003)


@pytest.mark.parametrize(
    ("units", "jump", "links"),
    [
        (9, 3, [(0, 3), (3, 6), (6, 0)]),
        (10, 4, [(0, 4), (4, 8)]),
        (10, 3, [(0, 3), (3, 6), (6, 9)]),
        (6, 3, [(0, 3)]),
    ],
)
def test_the_cycle_with_jumps(units, jump, links):
    weights = {"cycle_weight": 0.75, "jump_weight": 0.25}
    expected = 0.75 * np.roll(np.eye(units), 1, axis=0)
    for a, b in links:
        expected[a, b] += 0.25
        expected[b, a] += 0.25
    (layer,) = fitted(topology="crj", units=units, jump=jump, spectral_radius=None, **weights).layer_weights()
    np.testing.assert_array_equal(layer.recurrent, expected)
    (layer,) = fitted(topology="crj", units=units, jump=jump, spectral_radius=0.9, **weights).layer_weights()
    np.testing.assert_allclose(layer.recurrent, expected * 0.9 / radius(expected), rtol=1e-6)


def test_crj_input_signs_are_the_decimals_of_pi():
    classifier = em.ESNClassifier(topology="crj", units=20, input_scaling=0.5).fit(*waves(channels=1))
    expected = [-0.5 if digit < "5" else 0.5 for digit in "14159265358979323846"]
    assert classifier.layer_weights()[0].input[:, 0].tolist() == expected


def test_each_deep_layer_has_its_own_settings():
    settings = {
        "layer_topology": ["crj", "ring", "random"],
        "leak_rate": [1, 0.5, 0.25],
        "spectral_radius": [0.5, 0.7, 0.9],
    }
    classifier = fitted(topology="deep", units=[12, 7, 20], pooling="mean", **settings)
    layers = classifier.layer_weights()
    assert [layer.input.shape for layer in layers] == [(12, 3), (7, 12), (20, 7)]
    assert [layer.leak_rate for layer in layers] == [1, 0.5, 0.25]
    assert [radius(layer.recurrent) for layer in layers] == pytest.approx([0.5, 0.7, 0.9], rel=1e-5)
    assert classifier.transform(X).shape == (len(X), 39)


@pytest.mark.parametrize(("bits", "tolerance"), [(8, 0.03), (16, 0.001)])
@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_integer_states_stay_near_the_float_ones(topology, bits, tolerance):
    floats, integers = (
        np.concatenate(fitted(topology=topology, units=32, **precision).states(X[:3]))
        for precision in ({}, {"precision": "int", "state_bits": bits})
    )
    assert np.abs(integers - floats).mean() < tolerance < floats.std() / 5


@pytest.mark.parametrize("channels", [1, 24])
def test_spiky_data_does_not_push_the_default_bank_to_16_bits(channels):
    X = np.random.default_rng(0).standard_t(3, (20, 100, channels))
    assert em.ESNClassifier(precision="int").fit(X, np.arange(20) % 2).model_.reservoir.bits == 8
