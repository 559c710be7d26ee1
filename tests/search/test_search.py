import pickle
import sys

import needs
import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from strategies import TOPOLOGIES, waves

import echomote as em
from echomote.targets.chips import Target, get_target

X, y = waves(45)
SMALL = {"units": (16, 48)}


def search(estimator=None, *, data=(X, y), fit=None, **options):
    return em.ESNSearch(estimator, **{"n_trials": 12, "space": SMALL} | options).fit(*data, **fit or {})


def tried(result, name):
    return [trial["params"].get(name) for trial in result.trials_]


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_the_seed_fixes_the_result_and_threads_do_not_change_it(topology):
    one, two, other = (
        search(em.ESNClassifier(topology=topology), n_jobs=jobs, random_state=seed)
        for jobs, seed in ((1, 0), (2, 0), (2, 1))
    )
    assert one.trials_ == two.trials_ != other.trials_
    np.testing.assert_array_equal(one.predict_proba(X), two.predict_proba(X))


def test_it_starts_from_the_default_and_keeps_it_on_noise():
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((40, 30, 2)), np.arange(40) % 2
    result = search(data=noise, space=None, n_trials=16)
    assert max(trial["score"] for trial in result.trials_) > result.trials_[0]["score"]
    np.testing.assert_array_equal(
        result.best_estimator_.scores(noise[0]), em.ESNClassifier().fit(*noise).scores(noise[0])
    )


def test_it_leaves_the_default_for_a_real_gain():
    # The class is the sign of the last sample, which the default pooling hardly sees.
    recordings = np.random.default_rng(0).standard_normal((300, 40, 1))
    labels = recordings[:, -1, 0] > 0
    result = search(data=(recordings[:200], labels[:200]), n_trials=20)
    default = em.ESNClassifier(units=48).fit(recordings[:200], labels[:200])
    assert result.score(recordings[200:], labels[200:]) > default.score(recordings[200:], labels[200:]) + 0.15


def test_a_search_of_no_set_length_ends_early_only_when_nothing_contends():
    assert len(search(n_trials=None).trials_) == 12
    assert len(search(n_trials=16).trials_) == 16
    recordings = np.random.default_rng(0).standard_normal((200, 40, 1))
    assert len(search(data=(recordings, recordings[:, -1, 0] > 0), n_trials=None).trials_) == 32


def test_later_trials_stay_near_the_best():
    x, target = em.narma10(1500, random_state=0)
    trials = search(em.ESNRegressor(units=24), data=(x, target), space=None, n_trials=16).trials_
    best = max(trials[:12], key=lambda trial: trial["score"])["params"]["spectral_radius"]
    radii = [trial["params"]["spectral_radius"] for trial in trials[13:]]
    assert len(set(radii)) == 3 and radii == pytest.approx([best] * 3, abs=0.15)


def test_a_large_bank_needs_a_named_amount_of_flash(monkeypatch):
    monkeypatch.setattr(Target, "missing_tools", lambda *_, **__: ["arm-none-eabi-gcc"])
    sizes = [
        search(target="cortex-m4", space=None, n_trials=0, **limit).best_params_["units"]
        for limit in ({}, {"max_flash": 64_000})
    ]
    assert sizes[0] == 1536 < sizes[1]


def test_settings_can_be_fixed_bounded_or_listed():
    space = SMALL | {"input_scaling": (0.7, 0.8), "readout": ["lda", "ridge"], "pooling": "max"}
    result = search(em.ESNClassifier(spectral_radius=0.6), space=space)
    assert all(0.7 <= value <= 0.8 for value in tried(result, "input_scaling"))
    assert (set(tried(result, "readout")), set(tried(result, "pooling"))) == ({"lda", "ridge"}, {"max"})
    assert set(tried(result, "spectral_radius")) == {None}
    assert result.best_estimator_.spectral_radius == 0.6


def test_grouped_validation_is_not_fooled_by_near_copies():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(24), 4)
    data = rng.standard_normal((24, 30, 2))[groups] + 0.01 * rng.standard_normal((96, 30, 2)), groups % 2
    assert search(data=data, n_trials=1).trials_[0]["accuracy"] > 0.95
    assert search(data=data, n_trials=1, fit={"groups": groups}).trials_[0]["accuracy"] < 0.75


def test_a_time_budget_ends_the_search():
    assert len(search(n_trials=1000, timeout=1e-6).trials_) < 20


def test_it_is_an_estimator_that_pickles_without_its_data():
    assert cross_val_score(em.ESNSearch(n_trials=2, space=SMALL), X, y, cv=3).mean() > 0.9
    many = waves(300)
    result = search(data=many, n_trials=2)
    assert len(pickle.dumps(result)) < sum(each.size for each in many[0])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(result)).predict(X), result.predict(X))


def test_the_gaussian_process_sampler():
    needs.package("torch")
    gp, tpe = (search(em.ESNClassifier(topology="random"), sampler=name) for name in ("gp", "tpe"))
    assert len({repr(trial["params"]) for trial in gp.trials_}) == 12
    assert tried(gp, "input_scaling")[8:] != tried(tpe, "input_scaling")[8:]
    assert gp.score(X, y) > 0.9


def test_the_gaussian_process_says_what_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(em.ToolError, match="PyTorch"):
        search(sampler="gp")


@pytest.mark.parametrize(
    ("target", "limits"),
    [
        ("uno", {}),
        ("attiny85", {}),
        ("uno", {"max_flash": 4000, "max_ram": 400, "max_cycles": 60_000}),
        ("cortex-m0", {"max_cycles": 30_000}),
    ],
)
def test_the_winner_fits_when_measured(target, limits):
    chip = get_target(target)
    needs.programs(*chip.missing_tools())
    result = search(target=target, space=None, **limits)
    measured = em.verify(result, X, y, target=target)
    assert measured.passed and measured.tolerance == 0 and measured.accuracy > 0.9
    assert measured.flash_bytes <= limits.get("max_flash", 0.75 * chip.flash_bytes)
    assert measured.ram_bytes <= limits.get("max_ram", chip.ram_bytes / 2)
    assert (measured.cycles or measured.instructions) <= limits.get("max_cycles", np.inf)


def test_the_slowest_push_ends_before_the_next_sample():
    needs.programs(*get_target("uno").missing_tools())
    result = search(target="uno", space=None, clock=1e6, fit={"sample_rate": 400})
    assert em.verify(result, X, target="uno").worst_push <= 2500


def test_with_no_tools_the_estimate_stands_and_the_front_can_be_picked_from(monkeypatch):
    monkeypatch.setattr(Target, "missing_tools", lambda *_, **__: ["avr-gcc"])
    result = search(target="uno", space=None, max_flash=6000)
    assert result.best_estimator_.notes_["budget"]["measured"] is False
    cheapest = result.pick(result.front_[0]["number"]).notes_["budget"]["flash_bytes"]
    assert cheapest == min(trial["flash_bytes"] for trial in result.trials_ if "score" in trial) < 6000


@pytest.mark.parametrize("trials", [0, 8])
def test_an_impossible_budget_says_what_the_smallest_model_needs(trials):
    with pytest.raises(
        em.BudgetError, match=r"smallest needs about [\d,]+ B of flash, where 300 are allowed"
    ):
        search(target="uno", space=None, max_flash=300, n_trials=trials)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_ram": 500}, "needs a chip"),
        ({"target": "uno", "max_ram": 5000}, "more than uno has"),
        ({"target": "nano"}, "Did you mean uno"),
        ({"space": {"unit": 3}}, "no setting 'unit'"),
        ({"space": {"units": (9, 3)}}, "range of units"),
        ({"n_trials": -1}, "n_trials"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(em.InputError, match=message):
        search(**options)


@pytest.mark.parametrize("settings", [{}, {"leak_rate": [1.0, 0.5]}])
def test_a_regressor_with_no_size_and_no_budget_has_a_front(settings):
    data = em.narma10(500, random_state=0)
    result = search(em.ESNRegressor(**settings), data=data, space=None, n_trials=10)
    assert len(set(tried(result, "units"))) > 1
    assert result.front_[-1]["score"] == max(trial["score"] for trial in result.trials_)
