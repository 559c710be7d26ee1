"""Bounds on the answers: when they are chosen, and that every way to an answer keeps them."""

import numpy as np
import pytest
import strategies
from proofs import chip_answers

import echomote as em
from echomote.codegen import emit
from echomote.model import changed
from echomote.targets.chips import get_target
from echomote.targets.costs import estimate

U = np.random.default_rng(0).standard_normal(3000)
RECTIFIED = np.maximum(U, 0)  # a nearly linear reservoir answers below zero for it
BOTH = np.column_stack([RECTIFIED, 0.5 * U + 0.3])


def small(**settings):
    return em.ESNRegressor(**{"units": 12, "input_scaling": 0.005, "alpha": 1.0, "washout": 10} | settings)


def bounds(model):
    return model.model_.readout.bounds


def test_the_side_that_is_overshot_is_bounded_and_no_other():
    held, free = (small(output_range=each).fit(U[:2000], BOTH[:2000]) for each in ("auto", None))
    assert (bounds(held), bounds(free)) == (((0, None), (None, None)), ())
    assert held.predict(U)[:, 0].min() >= 0 > free.predict(U)[:, 0].min()
    np.testing.assert_allclose(held.predict(U), np.maximum(free.predict(U), [0, -np.inf]), atol=1e-6)
    assert held.evaluate(U[2000:], BOTH[2000:])["nmse"] < 0.8 * free.evaluate(U[2000:], BOTH[2000:])["nmse"]
    assert held.validation_["nmse"] < 0.8 * free.validation_["nmse"]


def test_validation_and_intervals_are_those_of_the_bounded_answers():
    later = U[2000:], RECTIFIED[2000:]
    model = small().fit(U[:2000], RECTIFIED[:2000], validation=later)
    assert bounds(model) == ((0, None),)
    assert model.validation_["nmse"] == pytest.approx(model.evaluate(*later)["nmse"])
    _, low, high = model.predict_interval(later[0], level=0.8)
    assert ((low <= later[1]) & (later[1] <= high))[10:].mean() == pytest.approx(0.8, abs=0.005)


@pytest.mark.parametrize("slope", [0.01, -0.01])
@pytest.mark.parametrize("settings", [{}, {"input_scaling": 1.0, "alpha": 1e-9}])
def test_a_trend_gets_no_bound(slope, settings):
    series = slope * np.arange(1000) + 0.1 * np.sin(np.arange(1000) / 3)
    assert bounds(small(**settings).fit(series)) == ()


def test_a_bound_is_not_judged_by_the_steps_that_set_it():
    """The target rises to a ceiling that only the validated steps reach, and the answers go on past it."""
    ramp = np.linspace(0, 1, 1000)
    assert bounds(small().fit(ramp, np.minimum(ramp, 0.85))) == ()


def test_a_model_that_goes_on_learning_keeps_only_the_users_bounds():
    assert bounds(small(online="nlms").fit(U, RECTIFIED)) == ()
    automatic, given = (
        small(output_range=each, forgetting=0.99).fit(U, RECTIFIED) for each in ("auto", (0, 9))
    )
    assert bounds(automatic)
    assert automatic.partial_fit(U, RECTIFIED - 5).predict(U).mean() == pytest.approx(-4.6, abs=0.2)
    assert given.partial_fit(U, RECTIFIED - 5).predict(U).min() >= 0


@pytest.mark.parametrize("precision", strategies.PRECISIONS)
@pytest.mark.parametrize("ends", [(0.1, 0.7), (None, 0.3), (1 / 3, np.inf)])
@pytest.mark.parametrize("offset", [0, 101_325])
def test_given_bounds_hold_in_every_answer_and_in_the_file(ends, precision, offset, tmp_path):
    ends, y = [None if end is None else end + offset for end in ends], BOTH[:500] + offset
    settings = strategies.PRECISIONS[precision] | {"horizon": 2}
    x = np.roll(U, -1)[:500]
    model, free = (small(output_range=each, **settings).fit(x, y) for each in (ends, None))
    answers = model.predict_horizons(x)
    wanted = np.clip(free.predict_horizons(x), *ends)
    np.testing.assert_allclose(answers, wanted, atol=1e-3)
    assert wanted.min() <= answers.min() < answers.max() <= wanted.max()
    stream = model.stream()
    np.testing.assert_array_equal([stream.push([sample]) for sample in x[:50]], answers[:50].reshape(50, -1))
    np.testing.assert_array_equal(model.forecast(x, 2), answers[-1])
    em.save(model, tmp_path / "model.mote")
    np.testing.assert_array_equal(em.load(tmp_path / "model.mote").predict_horizons(x), answers)


@pytest.mark.parametrize("bad", [(1, 0), (1, 1), (0, np.nan), (np.inf, None), (0, 1, 2), ("0", 1), "01", 5])
def test_a_bad_range_is_refused(bad):
    with pytest.raises(em.InputError, match="output_range must be"):
        small(output_range=bad).fit(U, RECTIFIED)


def test_one_number_a_recording_takes_no_range():
    with pytest.raises(em.InputError, match="output_range needs"):
        em.ESNRegressor(output_range=(0, 1)).fit(*strategies.waves())


@pytest.mark.parametrize("bad", [((1.0, 0.0),), ((0.0, 1e300),), ((0.0, 1.0),) * 2])
def test_a_model_with_bad_bounds_is_refused(bad):
    model = small().fit(U, RECTIFIED).model_
    with pytest.raises(em.InputError, match="bounds"):
        changed(model, readout=changed(model.readout, bounds=bad))


def test_a_loop_that_only_its_bound_holds_in_warns():
    growing = 1.01 ** np.arange(300)
    model = small(input_scaling=0.01, alpha=None, output_range=(None, growing[-1])).fit(growing)
    with pytest.warns(em.EchomoteWarning, match="but for its bounds, the closed loop leaves"):
        assert model.forecast(growing, 300).max() <= np.float32(growing[-1])


@pytest.mark.parametrize(
    ("target", "precision"), [("uno", "int"), ("cortex-m4", "float"), ("host", "int"), ("host", "float")]
)
@pytest.mark.parametrize(
    "settings",
    [{}, {"output_range": (0.1, 0.7), "horizon": 2}, {"output_range": (0.1, 0.7), "online": "nlms"}],
)
def test_the_chip_clamps_as_the_host_does(settings, target, precision):
    x = np.roll(U, -1 if "horizon" in settings else 0)[:, None].astype(np.float32)
    estimator = small(precision=precision, **settings).fit(x, BOTH)
    model, (result, given) = estimator.model_, chip_answers(estimator, x[:150], BOTH[:150], target)
    answers = model.readout.targets.by_lead(given.scores)
    assert result.passed, result.problems
    assert result.details["mismatched_steps"] == 0
    for end, sign in zip(model.readout.bounds[0], (1, -1), strict=True):
        if end is not None:
            room = sign * (answers[:, 0, 0] - np.float32(end))
            assert room.min() >= 0
            assert (room < 1e-3).sum() > 10


def test_only_a_bounded_model_mentions_and_pays_for_bounds():
    held, free = (small(output_range=each).fit(U, BOTH).model_ for each in ("auto", None))
    opening = emit(held, "model")["model.h"].split("*/")[0]
    assert ' * Bounds  "target_0" is at least 0.\n *         "target_1" is unbounded.\n' in opening
    assert "clamp_scores" not in emit(free, "model")["model.c"]
    more, less = (estimate(each, get_target("uno")) for each in (held, free))
    assert more.flash_bytes > less.flash_bytes


@pytest.mark.parametrize(("offset", "floored"), [(0.0, True), (1.0, False), (-1.0, False)])
def test_a_magnitude_keeps_its_floor_though_validation_never_overshot(offset, floored):
    x = np.random.default_rng(0).uniform(0, 1, 1000)
    later = 0.01 + 0.8 * x
    model = small(alpha=1e-6).fit(x, x + offset, validation=(later, later + offset))
    assert bounds(model) == (((pytest.approx(x.min()), None),) if floored else ())
