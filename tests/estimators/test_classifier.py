import doctest

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks
from strategies import TOPOLOGIES, waves

import echomote as em
from echomote.estimators import classifier as module

X, y = waves()


@parametrize_with_checks([em.ESNClassifier(units=32), em.ESNClassifier(units=32, precision="int")])
def test_scikit_learn(estimator, check):
    check(estimator)


def test_the_docstring_example():
    assert doctest.testmod(module) == (0, 3)


@pytest.mark.parametrize("precision", ["float", "int"])
@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_it_learns_in_a_pipeline(topology, precision):
    doubled = FunctionTransformer(lambda recordings: [2 * each for each in recordings])
    pipeline = make_pipeline(doubled, em.ESNClassifier(topology=topology, units=48, precision=precision))
    assert cross_val_score(pipeline, *waves(90), cv=3).mean() > 0.9


@pytest.mark.parametrize(
    "labels",
    [["Up", "up", "é"], [10, -3, 2], np.array([7, 8, 9], np.uint8), np.array(["a", "b", "c"], object)],
)
def test_labels_come_back_as_given(labels, tmp_path):
    given = np.asarray(labels)[y]
    em.save(em.ESNClassifier(units=32).fit(X, given), tmp_path / "m.mote")
    answers = em.load(tmp_path / "m.mote").predict(X)
    assert (answers.dtype, answers.tolist()) == (given.dtype, given.tolist())


@pytest.mark.parametrize("precision", ["float", "int"])
@pytest.mark.parametrize(("gain", "offset"), [(1e-9, 0), (1e12, 0), (1, 1e5)])
def test_units_and_offsets_do_not_matter(precision, gain, offset):
    train, test = ([each * gain + offset for each in part] for part in (X, waves(seed=1)[0]))
    assert em.ESNClassifier(units=64, precision=precision).fit(train, y).score(test, y) > 0.95


@pytest.mark.parametrize("precision", ["float", "int"])
def test_a_constant_channel_a_class_of_two_and_one_step_just_work(precision):
    recordings = [
        np.column_stack([each, np.full(len(each), 9.81)]) for each in [*X, X[0][:1], -X[1] + 9, -X[4] + 9]
    ]
    classifier = em.ESNClassifier(units=64, precision=precision).fit(recordings, [*y, 0, 3, 3])
    assert classifier.predict(recordings[-2:]).tolist() == [3, 3]
    assert np.isfinite(classifier.predict_proba([recordings[-3]])).all()
    moved = recordings[0] + [0, 0, 0, 100]
    np.testing.assert_array_equal(classifier.scores([moved]), classifier.scores(recordings[:1]))


def noisy(count, share, seed):
    rng = np.random.default_rng(seed)
    labels = (rng.random(count) < share).astype(int)
    return rng.standard_normal((count, 16, 1)) + 0.4 * labels[:, None, None], labels


@pytest.mark.parametrize("readout", ["ridge", "lda", "logistic"])
def test_probabilities_are_calibrated(readout):
    classifier, (test, truth) = (
        em.ESNClassifier(units=16, readout=readout).fit(*noisy(1000, 0.5, 0)),
        noisy(4000, 0.5, 1),
    )
    confidence, right = classifier.predict_proba(test).max(axis=1), classifier.predict(test) == truth
    for rows in np.array_split(np.argsort(confidence), 3):
        assert confidence[rows].mean() == pytest.approx(right[rows].mean(), abs=0.05)


def test_class_weights_find_the_rare_class():
    test, truth = noisy(2000, 0.5, 1)
    plain, balanced = (
        em.ESNClassifier(units=16, class_weight=weight)
        .fit(*noisy(1000, 0.08, 0))
        .predict(test[truth == 1])
        .mean()
        for weight in (None, "balanced")
    )
    assert balanced > plain + 0.25


def test_the_stream_is_the_batch_answer_and_refuses_nan():
    classifier = em.ESNClassifier(units=32, precision="int").fit(X, y)
    stream = classifier.stream()
    assert stream.classify() is None
    for sample in X[1]:
        stream.push(sample)
        with pytest.raises(em.InputError, match="channel 1"):
            stream.push([0, np.nan, 0])
    np.testing.assert_array_equal(stream.scores(), classifier.scores(X[1:2])[0])
    assert stream.classify() == y[1]


def spoiled(value):
    recordings = [each.copy() for each in X]
    recordings[4][7, 2] = value
    return recordings


@pytest.mark.parametrize(
    ("settings", "recordings", "labels", "message"),
    [
        ({}, spoiled(np.nan), y, "recording 4 holds NaN at step 7, channel 2"),
        ({}, spoiled(-np.inf), y, "recording 4 holds infinity at step 7, channel 2"),
        ({}, spoiled(1e300), y, "recording 4 holds 1e.300"),
        ({}, [*X[:-1], np.zeros((0, 3))], y, "recording 29 is empty"),
        ({}, [*X[:-1], X[-1].T], y, "recording 29 has .* channels, but 3 .* swapped"),
        ({}, X, np.zeros(30), "only one class"),
        ({}, X, y[1:], "30 recordings but 29 labels"),
        ({}, X, ["a", None] * 15, "mix text"),
        ({}, [], [], "no recordings"),
        ({"units": 10**9}, X, y, "units must be"),
        ({"units": 60_000, "topology": "random", "density": 0.5}, X, y, "too large"),
        ({"units": 60_000}, X, y, "features"),
        ({"leak_rate": 0}, X, y, "leak_rate must be above 0"),
        ({"pooling": "median"}, X, y, "pooling must be one of"),
        ({"washout": 50}, X, y, "leaves nothing to pool"),
        ({"topology": "deep", "units": [4, 4], "leak_rate": [1, 1, 1]}, X, y, "one value for each layer"),
    ],
)
def test_bad_training_input_is_named(settings, recordings, labels, message):
    with pytest.raises(em.InputError, match=message):
        em.ESNClassifier(**settings).fit(recordings, labels)


@pytest.mark.parametrize("channels", [1, 3])
def test_a_lone_recording_gets_a_hint(channels):
    recordings, labels = waves(channels=channels)
    with pytest.raises(em.InputError, match=r"put it in a list: \[X\]"):
        em.ESNClassifier(units=8).fit(recordings, labels).predict(recordings[0])


def test_threads_change_no_bit_of_a_fit_that_is_large_enough_for_blas_to_share():
    X, y = waves(700, classes=20)
    one, two = (em.ESNClassifier(n_jobs=jobs).fit(X, y).model_.readout.weights for jobs in (1, 2))
    np.testing.assert_array_equal(one, two)
