import pickle
import tracemalloc
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pytest
import strategies
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

import echomote as em

U, Y = em.narma10(3000)
GLASS = em.mackey_glass(2600)


def small(**settings):
    return em.ESNRegressor(**{"units": 24, "washout": 20} | settings)


def test_narma_follows_its_equation_and_never_diverges():
    sums = np.convolve(Y, np.ones(10), "valid")[:-1]
    np.testing.assert_allclose(Y[10:], 0.3 * Y[9:-1] + 0.05 * Y[9:-1] * sums + 1.5 * U[1:-9] * U[10:] + 0.1)
    assert em.narma10(200_000, random_state=1)[1].max() <= 1.2


def test_mackey_glass_follows_its_equation():
    slope, now, past = (GLASS[18:] - GLASS[16:-2]) / 2, GLASS[17:-1], GLASS[:-18]
    np.testing.assert_allclose(slope, 0.2 * past / (1 + past**10) - 0.1 * now, atol=5e-3)
    assert GLASS.std() > 0.2


@pytest.mark.parametrize("horizon", [None, 3, [2, 7]])
def test_the_readout_is_ridge_on_the_states_of_each_series(horizon):
    X, y = np.split(U, [1500, 1700]), np.split(np.column_stack([Y, 1e4 + 50 * U**2]), [1500, 1700])
    model = small(alpha=1e-3, include_input=False, horizon=horizon, output_range=None).fit(X, y)
    lead = int(np.max(horizon or 0))
    states = [each.astype(float) for each in model.states(X)]
    ridge = Ridge(1e-3).fit(
        np.vstack([s[20 : len(s) - lead] for s in states]), np.vstack([t[20 + lead :] for t in y])
    )
    for predicted, each in zip(model.predict(X), states, strict=True):
        np.testing.assert_allclose(predicted, ridge.predict(each), rtol=2e-7, atol=1e-4)


@pytest.mark.parametrize("topology", strategies.TOPOLOGIES)
def test_every_topology_beats_the_linear_model_and_integers_lose_little(topology):
    scores = [
        em.ESNRegressor(topology=topology, units=60, horizon=[10], precision=precision)
        .fit(GLASS[:1500])
        .evaluate(GLASS[1500:])
        for precision in ("float", "int")
    ]
    assert scores[0]["nmse"] < scores[0]["baselines"]["linear"] < scores[0]["baselines"]["last_value"]
    assert scores[1]["nmse"] < max(0.02, 2 * scores[0]["nmse"])


@pytest.mark.parametrize("precision", ["float", "int"])
def test_the_units_of_inputs_and_targets_do_not_matter(precision):
    plain = small(precision=precision).fit(U, Y).evaluate(U, Y)["nmse"]
    for x, y in ((U * 1e-9, Y * 1e12), (U * 50 + 101_325, Y + 5000)):
        assert small(precision=precision).fit(x, y).evaluate(x, y)["nmse"] == pytest.approx(plain, rel=0.05)


def test_scores_and_baselines_are_what_they_say():
    model, test = small(horizon=2).fit(GLASS[:1000]), GLASS[1000:]
    row, truth = model.evaluate(test)["by_horizon"][1], test[22:]
    assert row["nmse"] == pytest.approx(np.mean((model.predict(test)[20:-2] - truth) ** 2) / truth.var())
    assert row["baselines"]["last_value"] == pytest.approx(np.mean((test[20:-2] - truth) ** 2) / truth.var())
    assert model.score(test) == pytest.approx(1 - model.evaluate(test)["nmse"])
    moving_sum = np.convolve(U, [1, -2, 0, 3])[: len(U)]
    assert small().fit(U, moving_sum).evaluate(U, moving_sum)["baselines"]["linear"] < 1e-9


def test_validation_is_on_later_steps_that_were_not_learnt():
    flipped = np.where(np.arange(len(U)) < 2450, U, 0.5 - U)
    assert small(alpha=1e-3).fit(U, flipped).validation_["nmse"] > 2
    apart = small().fit(U[:2000], Y[:2000], validation=(U[2000:], Y[2000:]))
    assert apart.validation_["nmse"] == pytest.approx(apart.evaluate(U[2000:], Y[2000:])["nmse"])


def test_intervals_hold_their_share_of_new_data():
    model = small().fit(U[:2000], Y[:2000])
    for level in (0.5, 0.85, 0.95):
        _, low, high = model.predict_interval(U[2000:], level=level)
        assert np.mean(((low <= Y[2000:]) & (Y[2000:] <= high))[20:]) == pytest.approx(level, abs=0.06)


def test_a_closed_loop_follows_mackey_glass_within_its_intervals():
    model = em.ESNRegressor().fit(GLASS[:1500])
    inside = []
    for origin in range(1500, 2500, 25):
        path, low, high = model.forecast(GLASS[:origin], 84, level=0.9)
        truth = GLASS[origin : origin + 84]
        assert np.abs(path - truth).max() < 0.1
        inside.append((low <= truth) & (truth <= high))
    assert 0.75 < np.mean(inside) < 0.99
    far = model.forecast(GLASS, 1000, level=0.9)
    assert far.low[-1] <= GLASS[:1500].min() < GLASS[:1500].max() <= far.high[-1]


def test_a_forecast_is_the_stream_fed_its_own_outputs():
    both = np.column_stack([GLASS, np.sin(np.arange(len(GLASS)) / 5)])[:600]
    model = small().fit(both[:-1], both[1:, ::-1])
    stream, expected = model.stream(), []
    outputs = [stream.push(sample) for sample in both][-1]
    for _ in range(10):
        expected.append(outputs)
        outputs = stream.push(outputs[::-1])
    np.testing.assert_array_equal(model.forecast(both, 10), expected)


def test_direct_forecasts_and_known_future_inputs():
    X = np.column_stack([U, Y])
    model = small(horizon=3).fit(X[:2000], Y[:2000])
    np.testing.assert_array_equal(model.forecast(X[:2500], 3), model.predict_horizons(X[:2500])[-1])
    assert model.forecast(X[:2500], 40, future=U[2500:2540]).shape == (40,)
    with pytest.raises(em.InputError, match="future="):
        model.forecast(X, 4)
    with pytest.raises(em.InputError, match="cannot close the loop"):
        small().fit(U, Y).forecast(U, 4)


def test_a_loop_that_leaves_the_training_range_warns():
    growing = 1.01 ** np.arange(300)
    with pytest.warns(em.EchomoteWarning, match="leaves the training range"):
        path = small(input_scaling=0.01).fit(growing).forecast(growing, 3000)
    assert np.isfinite(path).all()


class Lazy(Sequence):
    def __init__(self, items):
        self.items = items

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        return self.items[index].copy()


def test_batches_files_and_lazy_sequences_give_the_same_model(tmp_path):
    expected = small(horizon=2).fit(U, Y).predict(U)
    np.save(tmp_path / "u.npy", U)
    pieces = zip(np.split(U, [1, 700, 701]), np.split(Y, [1, 700, 701]), strict=True)
    for X, y in ((np.load(tmp_path / "u.npy", mmap_mode="r"), Y), (pieces, None), (pd.Series(U), list(Y))):
        np.testing.assert_array_equal(small(horizon=2).fit(X, y).predict(U), expected)
    X, y = np.split(U, 6), np.split(Y, 6)
    expected = small().fit(X, y).predict(U)
    for given in (
        (Lazy(X), Lazy(y)),
        (iter([(X[:2], y[:2]), (X[2:], y[2:])]),),
        (np.stack(X)[..., None], np.stack(y)),
    ):
        np.testing.assert_array_equal(small().fit(*given).predict(U), expected)


def test_memory_does_not_grow_with_the_series():
    peaks = []
    for steps in (140_000, 280_000):
        x = np.random.default_rng(0).random(steps)
        y = np.roll(x, 2)
        tracemalloc.start()
        small(units=8).fit(x, y)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 200_000


@pytest.mark.parametrize("horizon", [None, 4])
def test_partial_fit_equals_ridge_on_all_the_steps(horizon):
    model = small(alpha=1e-2, horizon=horizon, include_input=False).partial_fit(U[:500], Y[:500])
    for start, stop in ((500, 501), (501, 503), (503, 3000)):
        model = pickle.loads(pickle.dumps(model)).partial_fit(U[start:stop], Y[start:stop])
    states, lead = model.states(U).astype(float), horizon or 0
    ridge = Ridge(1e-2).fit(states[20 : len(U) - lead], Y[20 + lead :])
    np.testing.assert_allclose(model.predict(U), ridge.predict(states), atol=1e-5)


@pytest.mark.parametrize("precision", ["float", "int"])
def test_a_loaded_model_answers_alike_and_follows_a_change(precision, tmp_path):
    model = small(precision=precision, forgetting=0.99).fit(U, 10 * U + 3)
    em.save(model, tmp_path / "m.mote")
    loaded = em.load(tmp_path / "m.mote")
    np.testing.assert_array_equal(loaded.predict_interval(U), model.predict_interval(U))
    np.testing.assert_allclose(
        loaded.partial_fit(U[:5], U[:5]).predict(U), model.predict(U), atol=1e-3
    )  # all washout
    for each in (model, loaded):
        assert each.partial_fit(U[:1500], 5 - U[:1500], reset=True).score(U, 5 - U) > 0.99


@pytest.mark.parametrize(("online", "precision"), [("nlms", "float"), ("nlms", "int"), ("rls", "float")])
def test_a_stream_follows_drift_and_refuses_nan(online, precision):
    model = small(online=online, precision=precision).fit(GLASS[:800], GLASS[:800] ** 2)
    stream, twin, errors = model.stream(), model.stream(), []
    for value in GLASS[800:1800]:
        for refused in (stream.push, stream.learn):
            with pytest.raises(em.InputError, match="nan"):
                refused(np.nan)
        errors.append(stream.push(value)[0] - (1.5 * value**2 + 1))
        twin.push(value)
        stream.learn(1.5 * value**2 + 1)
        twin.learn(1.5 * value**2 + 1)
    assert stream.outputs() == twin.outputs()
    assert np.abs(errors[-200:]).mean() < 0.03
    stream.forget()
    assert stream.outputs() == model.predict(GLASS[800:1800])[-1]


def test_rls_survives_a_long_quiet_input():
    stream = small(units=8, online="rls", forgetting=0.9).fit(U, U).stream()
    for value in [0.2] * 1500 + list(U[:100]):
        output = stream.push(value)
        stream.learn(value)
    assert output == pytest.approx(U[99], abs=0.01)


@pytest.mark.parametrize("precision", ["float", "int"])
def test_one_number_a_recording(precision):
    rng = np.random.default_rng(0)
    rates = rng.uniform(0.2, 0.8, 90)
    X = [np.sin(rate * np.arange(rng.integers(40, 60)) + rng.uniform(0, 6)) for rate in rates]
    model = em.ESNRegressor(units=64, precision=precision).fit(X[:60], 1000 + rates[:60])
    assert model.score(X[60:], 1000 + rates[60:]) > 0.9
    assert model.evaluate(X[60:], 1000 + rates[60:])["baselines"]["mean"] >= 1
    stream = model.stream()
    for sample in X[0]:
        stream.push(sample)
    assert stream.outputs() == model.predict(X[:1])
    with pytest.raises(em.InputError, match=r"\[X\]"):
        model.predict(X[0])


def test_a_constant_target_is_predicted_without_a_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for precision in ("float", "int"):
            model = small(precision=precision).fit(np.ones(200), np.full(200, 7.5))
            np.testing.assert_allclose(model.predict(U), 7.5)
            assert model.evaluate(np.ones(200), np.full(200, 7.5))["nmse"] is None


@pytest.mark.parametrize(
    ("settings", "X", "y", "message"),
    [
        ({"horizon": 30}, U[:50], None, "washout of 20 and a horizon of 30"),
        ({}, [U, U[:20]], [Y, Y[:20]], "series 1 is too short"),
        ({}, U, Y[:-1], "3,000 steps but 2,999 targets"),
        ({}, [U, U], [Y], "2 series, but targets for 1"),
        ({}, np.insert(U, 2500, np.nan), None, "NaN at step 2500"),
        ({}, U, np.append(Y[1:], np.inf), "target of series 0 holds infinity at step 2999"),
        ({}, U, ["a"] * len(U), "in the targets"),
        ({}, pd.Series(U, pd.date_range("2020", periods=len(U))[::-1]), None, "time runs backwards"),
        ({"horizon": 0}, U, None, "horizon must be"),
        ({"online": "rls", "precision": "int"}, U, Y, "RLS needs"),
        ({"online": "nlms", "horizon": 2}, U, Y, "horizon must be 1"),
    ],
)
def test_bad_input_gets_a_clear_error(settings, X, y, message):
    with pytest.raises(em.InputError, match=message):
        small(**settings).fit(X, y)


def test_the_search_finds_what_narma_needs():
    search = em.ESNSearch(em.ESNRegressor(units=100), n_trials=8).fit(U[:2000], Y[:2000])
    default = em.ESNRegressor(units=100).fit(U[:2000], Y[:2000])
    assert 1 - search.score(U[2000:], Y[2000:]) < 0.8 * (1 - default.score(U[2000:], Y[2000:]))


ROWS_ARE_STEPS = "rows are steps in time, so their order matters"
EXPECTED_FAILURES = {
    "check_methods_sample_order_invariance": ROWS_ARE_STEPS,
    "check_methods_subset_invariance": ROWS_ARE_STEPS,
    "check_regressor_multioutput": "predictions are float32, as they are on the chip",
    "check_fit1d": "a 1-D X is a series of one channel",
}


@parametrize_with_checks([em.ESNRegressor(units=16)], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("tail", [1, -1])
def test_compression_resolves_the_crowded_end_of_a_skewed_input(tail):
    level = np.random.default_rng(0).standard_normal(3000)
    x, y = tail * np.exp(0.7 * level), level * np.roll(level, 1)
    plain, compressed = (
        em.ESNRegressor(topology="random", units=30, input_scaling=0.5, spectral_radius=0.4, compression=each)
        .fit(x[:2000], y[:2000])
        .evaluate(x[2000:], y[2000:])["nmse"]
        for each in (0, 1)
    )
    assert compressed < 0.7 * plain


def test_the_search_tries_compression_only_on_skewed_inputs():
    x, y = em.narma10(600, random_state=0)
    tried = [
        {
            trial["params"].get("compression")
            for trial in em.ESNSearch(em.ESNRegressor(units=16), n_trials=4).fit(each, y).trials_
        }
        for each in (x, x**4)
    ]
    assert tried == [{None}, {0, 1}]


def test_a_linear_target_frees_the_input_of_its_penalty_in_a_fit_and_after_it():
    y = 3 * U + 0.1 * np.random.default_rng(0).standard_normal(len(U))
    model = small().fit(U[:1000], y[:1000]).partial_fit(U[1000:], y[1000:])
    assert model.alpha_ > 100 and model.score(U, 3 * U) > 0.99
    features = np.column_stack([model.states(U), 100 * U / (4 * U[:1000].std())])
    ridge = Ridge(model.alpha_).fit(features[20:], y[20:])
    np.testing.assert_allclose(model.predict(U), ridge.predict(features), atol=1e-5)
