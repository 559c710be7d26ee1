"""Teaching and novelty: in Python against plain arithmetic, and on chips against Python."""

import copy
import struct

import needs
import numpy as np
import pytest
from proofs import replacing, verify_altered
from sklearn.metrics import roc_auc_score
from strategies import hard_recordings, waves

import echomote as em
from echomote import engine
from echomote.targets import costs
from echomote.targets.chips import get_target
from echomote.targets.firmware import run_firmware
from echomote.training.teach.embedding import Space
from echomote.training.teach.rehearsal import best_head_start
from echomote.verification.script import Op, Script, teaching
from echomote.verification.wire import Wire
from tests.proofs import as_bytes

SMALL = {"units": 32, "ring_size": 8, "rates": 1, "max_steps": 500}
RULES = ["mean", "perceptron"]


def examples(labels, each, seed):
    X, y = waves(6 * each, classes=6, steps=(40, 60), seed=seed)
    chosen = [row for row, label in enumerate(y) if "abcdef"[label] in labels]
    return [X[row] for row in chosen], ["abcdef"[y[row]] for row in chosen]


def trained(**settings):
    return em.ESNClassifier(**SMALL | settings).fit(*examples("bdf", 20, 0))


def points_of(model, X):
    return model.model_.readout.embedding.points(model._features(X))


def tools(target):
    needs.programs(*get_target(target).missing_tools())


@pytest.mark.parametrize("rule", RULES)
def test_five_examples_teach_a_class_and_the_old_ones_stay(rule):
    model = trained(teachable=2, teach_rule=rule).partial_fit(*examples("ca", 5, 1))
    assert model.classes_.tolist() == ["b", "d", "f", "a", "c"]
    assert model.score(*examples("ac", 20, 2)) >= 0.9
    assert model.score(*examples("bdf", 20, 2)) >= 0.9
    assert model.predict_proba(examples("a", 1, 2)[0]).shape == (1, 5)


def test_the_perceptron_learns_a_class_that_is_two_clusters():
    X, _ = examples("ae", 6, 1)
    test, truth = examples("abdef", 20, 2)
    truth = [label if label in "bdf" else "both" for label in truth]
    models = (
        [trained(teachable=1, teach_rule=rule, random_state=seed) for seed in range(4)] for rule in RULES
    )
    mean, kernel = (
        np.mean([model.partial_fit(X, ["both"] * 12).score(test, truth) for model in each]) for each in models
    )
    assert kernel >= 0.9 > mean


def test_a_slot_is_the_running_mean_of_its_points():
    model, (X, _) = trained(teachable=2, teach_prior=3), examples("a", 20, 1)
    points, before = points_of(model, X).astype(float), model.model_.readout.head.trained[0]
    slots = model.partial_fit(X, ["a"] * 20).partial_fit(X, ["b"] * 20).model_.readout.head.slots
    np.testing.assert_allclose(slots.means[0] / 16, points.mean(axis=0), atol=0.3)
    np.testing.assert_allclose(slots.means[1] / 16, (3 * before + points.sum(axis=0)) / 23, atol=0.3)


def test_a_class_goes_on_adapting_after_its_count_saturates():
    model = trained(teachable=1).partial_fit(examples("a", 300, 1)[0], ["new"] * 300)
    moved = examples("e", 400, 2)[0]
    slots = model.partial_fit(moved, ["new"] * 400).model_.readout.head.slots
    assert slots.counts[0] == 64
    np.testing.assert_allclose(slots.means[0] / 16, points_of(model, moved).mean(axis=0), atol=8)


@pytest.mark.parametrize("target", ["host", "uno"])
def test_a_head_start_lifts_new_classes_alone_in_python_and_on_the_chip(target, monkeypatch):
    tools(target)
    monkeypatch.setattr("echomote.training.teach.fit.best_head_start", lambda *_: 1.0)
    train, test = em.load_japanese_vowels().official_split()
    last = train.y == train.y[-1]
    old, lessons = train.subset(~last), train.subset([0, *np.flatnonzero(last)[:5]])
    model = em.ESNClassifier(**SMALL, teachable=2).fit(old.X, old.y)
    assert em.verify(model, test.X[::60], target=target, learn=(lessons.X, lessons.y)).passed
    head = model.partial_fit(lessons.X, lessons.y).model_.readout.head
    points = points_of(model, test.X[:3])
    distances = np.square(points[:, None].astype(int) - ((head.slots.means + 8) >> 4)).sum(axis=2)
    lifts = model.scores(test.X[:3])[:, head.slots.owners - 1] + distances
    assert head.head_start > 0 and (lifts == np.where(head.slots.owners > 8, head.head_start, 0)).all()


def test_a_head_start_is_given_only_where_the_trained_classes_can_spare_it():
    rng, classes = np.random.default_rng(0), np.arange(800) % 8
    centres, sways = rng.standard_normal((2, 8, 12))
    own = centres[classes] + 0.7 * rng.standard_normal((800, 1)) * sways[classes]
    labelled = em.ESNClassifier().prepare(np.zeros((800, 4)) + classes[:, None], classes).examples
    tight, loose = (
        best_head_start(Space.of(own + noise * rng.standard_normal(own.shape), 12, 0), labelled, 12, 0.01)
        for noise in (0.2, 2)
    )
    assert tight > 0 == loose


def test_with_no_slot_free_nothing_changes():
    model = trained(teachable=2).partial_fit(*examples("a", 2, 1))
    before = model.model_
    for labels in ("bd", "ce"):
        with pytest.raises(em.InputError, match="slot"):
            model.partial_fit(*examples(labels, 2, 1))
        assert model.model_ is before


@pytest.mark.parametrize("rule", RULES)
def test_forgetting_frees_the_place_and_a_reset_gives_the_trained_model(rule, tmp_path):
    model, (X, _) = trained(teachable=2, teach_rule=rule), examples("abce", 4, 2)
    before = model.scores(X)
    model.partial_fit(*examples("ac", 5, 1)).forget("a")
    assert "a" not in model.predict(X)
    em.save(model.partial_fit(*examples("e", 5, 1)), tmp_path / "model.mote")
    loaded = em.load(tmp_path / "model.mote")
    assert loaded.classes_.tolist() == ["b", "d", "f", "e", "c"]
    np.testing.assert_array_equal(loaded.scores(X), model.scores(X))
    np.testing.assert_array_equal(loaded.forget().scores(X), before)
    assert loaded.classes_.tolist() == ["b", "d", "f"]


def test_taught_labels_keep_the_type_of_the_trained_ones():
    X, y = waves()
    model = em.ESNClassifier(teachable=1, false_alarm_rate=0.1, **SMALL).fit(X, y.astype(np.uint8))
    with pytest.raises(em.InputError, match="cannot be a label"):
        model.partial_fit(X[:1], ["jump"])
    assert model.partial_fit(X[:1], ["300"]).classes_.tolist() == [0, 1, 2, 300]
    assert model.predict([np.full((40, 3), 9.0)]).tolist() == [-1]


def test_only_a_teachable_model_has_partial_fit():
    assert not hasattr(em.ESNClassifier(), "partial_fit")
    with pytest.raises(em.InputError, match="does not learn"):
        em.verify(trained(), examples("b", 1, 1)[0], learn=examples("b", 1, 1))


@pytest.mark.parametrize("rule", RULES)
def test_unknown_comes_at_about_the_chosen_rate(rule):
    model = em.ESNClassifier(teachable=1, teach_rule=rule, false_alarm_rate=0.1, **SMALL).fit(
        *examples("bdf", 80, 0)
    )
    known, strange = examples("bdf", 150, 1)[0], examples("a", 30, 1)[0]
    assert 0.03 < np.mean(model.predict(known) == "unknown") < 0.16
    assert np.mean(model.predict(strange) == "unknown") > 0.9
    np.testing.assert_array_equal(
        model.novelty_score(known) > model.novelty_threshold_, model.predict(known) == "unknown"
    )


@pytest.mark.parametrize(
    ("target", "settings"),
    [
        ("uno", {"teachable": 3, "false_alarm_rate": 0.05}),
        ("uno", {"teachable": 2, "teach_rule": "perceptron", "teach_vectors": 2, "false_alarm_rate": 0.05}),
        ("rv32imc", {"teachable": 3, "readout_bits": 16, "state_bits": 16, "dimensions": 64}),
        ("host", {"teachable": 3, "teach_prior": 0, "pooling": "segments"}),
    ],
)
def test_chips_learn_what_python_learns(target, settings):
    tools(target)
    model, (X, y) = trained(**settings), examples("abc", 2, 1)
    hard = hard_recordings(X, longest=100)[4:11]
    short = [x[:4] for x in examples("a", 70, 3)[0]]  # enough to saturate a count
    result = em.verify(model, X + hard, target=target, learn=(X + hard + short, y + ["a"] * 77))
    assert result.problems == [] and result.details["memory_matches"]


@pytest.mark.parametrize(
    "settings", [{"false_alarm_rate": 0.05}, {"teachable": 2}, {"teachable": 2, "teach_rule": "perceptron"}]
)
def test_a_taught_model_is_exported_as_it_stands(settings):
    tools("host")
    model, (X, _) = trained(**settings), examples("abcd", 3, 2)
    if model.teachable:
        model.partial_fit(*examples("ab", 3, 1))
    without_memory = replacing("_with(state, &memory", "_with(state, NULL")
    assert not model.teachable or verify_altered(model, X, target="host", edit=without_memory).problems == []
    assert em.verify(model, X).problems == []


@pytest.mark.parametrize(
    ("rule", "answers"),
    [("mean", [0, 0, -5, -5, -4, -1, 0, 0, -4]), ("perceptron", [0, 0, 0, -5, -4, -1, 0, 0, -4])],
)
def test_the_chip_refuses_and_forgets_as_python_does(rule, answers):
    tools("uno")
    model, (X, _) = trained(teachable=2, teach_rule=rule), examples("ace", 1, 1)
    one, two, three = X

    def teach(recording, label):
        return teaching(model.model_, engine.pack([recording]), np.array([label]))

    def alone(ops, *labels):
        return Script(np.array(ops, np.uint8), np.zeros(len(ops)), lessons=np.array(labels))

    script = teach(one, 3) + teach(two, 4) + teach(three, 0) + teach(three, 5) + teach(three, -5)
    script += alone([Op.RESET, Op.TEACH, Op.FORGET], 3, 3) + teach(three, 3) + alone([Op.FORGET, Op.SAVE], 9)
    wire = Wire(model.model_, as_floats=False)
    output = run_firmware("uno", wire.sources(), wire.requests(script)).output
    assert list(struct.unpack_from("<9h", output)) == answers
    model.partial_fit(X[:2], ["a", "c"])
    if rule == "perceptron":
        model.partial_fit(X[2:], ["b"])
    assert output[18:] == as_bytes(model.forget("a").partial_fit(X[2:], ["e"]).model_.readout.remembered())


def test_verify_sees_a_chip_that_learns_differently():
    tools("host")
    edit = replacing("counts[slot] = 3;", "counts[slot] = 4;")
    result = verify_altered(trained(teachable=1), examples("b", 2, 1)[0], target="host", edit=edit)
    assert (result.passed, result.mismatches, result.details["memory_matches"]) == (False, 0, False)


def test_teaching_costs_little_more_than_classifying_and_as_estimated():
    tools("uno")
    model, (X, y) = trained(teachable=3), examples("a", 4, 1)
    result = em.verify(model, X, target="uno", learn=(X, y))
    assert result.details["teach_cycles"] < 1.1 * result.cycles
    estimate = costs.estimate(model.model_, get_target("uno"), np.mean([len(x) for x in X]))
    measured = (result.flash_bytes, result.ram_bytes, result.cycles)
    assert (estimate.flash_bytes, estimate.ram_bytes, estimate.cost) == pytest.approx(measured, rel=0.25)


def test_a_detector_keeps_its_false_alarm_rate_and_finds_anomalies():
    detector = em.ESNAnomalyDetector(false_alarm_rate=0.1, **SMALL).fit(examples("b", 150, 0)[0])
    normal, odd = examples("b", 300, 1)[0], examples("de", 20, 1)[0]
    assert 0.03 < np.mean(detector.predict(normal) == -1) < 0.16
    assert (detector.predict(odd) == -1).all()
    assert detector.score_samples(normal).mean() == pytest.approx(-1, abs=0.2)


def test_a_detector_relearns_what_is_normal_on_the_chip(tmp_path):
    detector = em.ESNAnomalyDetector(false_alarm_rate=0.05, **SMALL).fit(examples("b", 60, 0)[0])
    lessons, (X, y) = examples("c", 40, 1)[0], examples("ace", 20, 2)
    taught = copy.copy(detector.relearn()).partial_fit(lessons)
    assert roc_auc_score(np.array(y) == "c", taught.score_samples(X)) > 0.98
    assert np.mean((taught.predict(X) == 1) == (np.array(y) == "c")) > 0.85
    em.save(taught, tmp_path / "detector.mote")
    np.testing.assert_array_equal(em.load(tmp_path / "detector.mote").predict(X), taught.predict(X))
    tools("uno")
    assert em.verify(detector, X[:6], target="uno", learn=(lessons[:12], None)).problems == []


def test_a_detector_raises_its_alarm_on_a_stream():
    windows = [x[:40] for x in examples("b", 60, 0)[0]]
    detector = em.ESNAnomalyDetector(window=40, hop=20, smoothing=2, **SMALL | {"max_steps": None}).fit(
        windows
    )
    time = np.arange(200)[:, None]
    samples = np.concatenate([np.sin(time * step + [0, 1, 2]) * [1, 2, 3] for step in (0.5, 1.2)])
    samples += 0.1 * np.random.default_rng(0).standard_normal(samples.shape)
    answers = [answer for answer in map(detector.stream().push, samples) if answer is not None]
    assert answers[:9] == ["normal"] * 9 and answers[-8:] == [em.Answer.UNKNOWN] * 8
    tools("uno")
    assert em.verify(detector, [samples], target="uno", learn=(windows[:3], None)).problems == []


def test_a_detector_says_that_it_ignores_a_constant_channel():
    with pytest.warns(em.EchomoteWarning, match="never vary.*channel_0, channel_1"):
        detector = em.ESNAnomalyDetector(**SMALL).fit(np.ones((8, 30, 2)))
    assert detector.predict([np.ones((30, 2))]).tolist() == [1]


@pytest.mark.parametrize(
    ("estimator", "count", "message"),
    [
        (em.ESNClassifier(teachable=-1), 30, "teachable must be"),
        (em.ESNClassifier(false_alarm_rate=5), 30, "false_alarm_rate must be"),
        (em.ESNClassifier(teach_rule="perceptron"), 30, "Give teachable"),
        (em.ESNAnomalyDetector(), 3, "Record more"),
        (em.ESNSearch(em.ESNAnomalyDetector()), 30, "n_trials=0"),
    ],
)
def test_bad_settings_name_the_cure(estimator, count, message):
    with pytest.raises(em.InputError, match=message):
        estimator.fit(*waves(count))


@pytest.mark.parametrize("rule", RULES)
def test_one_example_a_class_is_enough_to_train(rule):
    X, y = examples("adf", 1, 0)
    assert (
        em.ESNClassifier(teachable=1, teach_rule=rule, false_alarm_rate=0.1, **SMALL).fit(X, y).score(X, y)
        == 1
    )
