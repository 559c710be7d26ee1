import needs
import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from benchmarks.peers import cache, chip, forest, rnn, rnn_export
from benchmarks.peers.minirocket import few_per_class
from benchmarks.peers.program import run_on_host
from echomote.targets.chips import get_target


@pytest.fixture(autouse=True)
def compiler():
    needs.programs("cc")


def recordings(count):
    random = np.random.default_rng(0)
    return [random.uniform(-1, 1, (random.integers(9, 40), 3)) for _ in range(count)]


@pytest.mark.parametrize(
    "design", [rnn.Design("gru", 7), rnn.Design("gru", 16, 8), rnn.Design("fastgrnn", 13)]
)
@pytest.mark.parametrize(("integer", "tolerance"), [(False, 1e-4), (True, 0.03)])
def test_network_in_c_scores_as_pytorch_does(design, integer, tolerance):
    torch = needs.package("torch")
    from benchmarks.peers.rnn_cells import Network

    torch.manual_seed(0)
    network, X = Network(design.cell, 3, design.units, 5), recordings(20)
    expected = network([torch.tensor(rnn.frames(x, design.frame)).float() for x in X]).detach().numpy()
    weights = {name: value.numpy() for name, value in network.state_dict().items()}
    peer = rnn_export.export(design, weights, integer, headroom=int(design.cell == "fastgrnn"))
    inputs = [rnn_export.samples(x, integer) for x in X]
    answers, scores = run_on_host(peer, inputs, np.int32 if integer else np.float32, 5)
    np.testing.assert_allclose(scores / (rnn_export.ONE if integer else 1), expected, atol=tolerance)
    np.testing.assert_array_equal(answers, scores.argmax(axis=1))


def statistics(x):
    x = x.astype(int)
    mean = int(x.mean())
    spread, change = np.sqrt(np.mean((x - mean) ** 2)), 8 * np.abs(np.diff(x)).sum() // len(x)
    return [mean, int(spread), x.min(), x.max(), change, np.diff(x < mean).sum(), x[-1] - x[0]]


def test_window_statistics_equal_numpy():
    X = forest.sensor_counts(recordings(3), recordings(10))
    for x, found in zip(X, forest.features(X, 2), strict=True):
        parts = [part for channel in x.T for part in (channel, *np.split(channel, [len(x) // 2]))]
        np.testing.assert_array_equal(found, np.ravel([statistics(part) for part in parts]))


def test_exported_forest_answers_as_scikit_learn_does():
    with np.errstate():  # importing emlearn makes NumPy raise on every underflow
        needs.package("emlearn")
    X = forest.sensor_counts(recordings(3), recordings(300))
    features = forest.features(X, 4)
    model = RandomForestClassifier(5, random_state=0).fit(features[:90], np.arange(90) % 3)
    answers, _ = run_on_host(forest.forest_program(X, 4, forest.exported(model)), X)
    np.testing.assert_array_equal(answers, model.predict(features))


def test_few_per_class_keeps_all_of_a_small_class():
    y = np.array(list("ababababac"))
    chosen = few_per_class(y, 3, seed=0)
    assert "".join(sorted(y[chosen])) == "aaabbbc"
    assert len(set(chosen)) == 7


@pytest.mark.parametrize(("target", "integer"), [("uno", True), ("cortex-m4", False), ("cortex-a53", False)])
def test_cost_on_a_chip_is_that_of_a_mean_recording(target, integer, tmp_path, monkeypatch):
    needs.programs(*get_target(target).missing_tools())
    monkeypatch.setattr(cache, "CACHE", tmp_path)
    random = np.random.default_rng(0)
    shapes = {"weight_ih_l0": (24, 3), "weight_hh_l0": (24, 8), "bias_ih_l0": 24, "bias_hh_l0": 24}
    shapes |= {"readout.weight": (5, 8), "readout.bias": 5}
    weights = {name: random.normal(size=shape) for name, shape in shapes.items()}
    peer = rnn_export.export(rnn.Design("gru", 8), weights, integer)
    X = [rnn_export.samples(x, integer) for x in recordings(6)]
    products = 24 * 11 * np.mean([len(x) for x in X])
    least, most = (10, 150) if target == "uno" else (0.25, 12)
    assert least < chip.measure(peer, X, target, "-O2").mean / products < most
