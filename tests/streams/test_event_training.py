"""Training against a background."""

import pickle
from itertools import pairwise

import numpy as np
import pytest
from chirps import RATE as SOUND_RATE
from chirps import chirps
from proofs import chip
from sklearn.base import clone
from streams_data import GESTURES, RATE, daily, gesture, performed, recorded, sensed

import echomote as em
from echomote.compute.scan import Verdicts, count_events
from echomote.model import Events
from echomote.model.stream import Trigger, Windows
from echomote.training.events.background import Part, part_background
from echomote.training.events.threshold import _for_count

SMALL = {"units": 48, "precision": "int", "pooling": ["max", "change", "segments"]}
pytestmark = pytest.mark.filterwarnings("error::echomote.EchomoteWarning", "ignore:The length alone")


def fit(X, y, background=None, **settings):
    return em.ESNClassifier(**SMALL | settings).fit(X, y, background=background, sample_rate=RATE)


@pytest.fixture(scope="module")
def model():
    return fit(*recorded(60, labels=[*GESTURES, "_idle"]), daily(30), false_alarms_per_hour=10)


def test_each_gesture_is_one_event_and_daily_movement_is_none(model):
    scores = model.score_events([performed(100), em.Log("day", daily(60, seed=1))])
    assert scores["found"] >= 98 and scores["repeats"] == 0 and scores["false_alarms_per_hour"] <= 20
    assert -0.2 < scores["latency_s"] < 0.6
    plain = fit(*recorded(60), window=60, hop=8)
    assert plain.score_events(daily(60, seed=1))["false_alarms_per_hour"] > 200


def test_gestures_close_together_are_each_found(model):
    assert model.score_events(performed(60, pauses=(12, 16)))["found"] >= 57


def test_a_gesture_that_is_cut_short_is_found(model):
    rng = np.random.default_rng(3)
    cut = [
        gesture(label, rng)[slice(3, None) if n % 2 else slice(-3)] for n, label in enumerate(GESTURES * 8)
    ]
    assert model.score([sensed(each, rng) for each in cut], GESTURES * 8) > 0.9


def test_a_class_named_idle_means_nothing(model):
    X, y = recorded(12, seed=2, labels=["tap", "_idle"])
    assert model.classes_.tolist() == [*GESTURES, "nothing"]
    assert model.predict(X).tolist() == ["tap", "nothing"] * 6 and model.score(X, y) == 1
    assert model.predict_proba(X).argmax(axis=1).tolist() == [2, 3] * 6
    with pytest.warns(em.EchomoteWarning, match="only its first event"):
        model.predict([performed(5).samples])


def test_rest_is_passed_over_though_it_is_noisy(model):
    assert len(model.hear(sensed(np.zeros((5000, 3)), np.random.default_rng(0))).verdicts[0].turns) < 20


def test_a_channel_that_only_has_noise_keeps_nothing_awake():
    def with_noise(samples):
        return np.column_stack([samples, np.random.default_rng(len(samples)).normal(20, 0.3, len(samples))])

    X, y = recorded(30)
    model = fit(list(map(with_noise, X)), y, with_noise(daily(5)), false_alarms_per_hour=60, window=40)
    assert len(model.hear(with_noise(daily(2, vigour=0))).verdicts[0].turns) < 20


def test_a_sensors_counts_are_taken_as_they_are():
    X, y = recorded(15)
    model = fit(
        [np.rint(100 * each) for each in X], y, np.rint(100 * daily(2)), false_alarms_per_hour=200, window=40
    )
    assert model.model_.signal.counts.raw


def test_it_survives_its_file_and_a_pickle(model, tmp_path):
    em.save(model, tmp_path / "m.mote")
    log, (X, y) = performed(10), recorded(4, labels=["_idle"])
    for again in (em.load(tmp_path / "m.mote"), pickle.loads(pickle.dumps(model))):
        assert again.events(log) == model.events(log) and again.score(X, y) == 1
        assert again.notes_["background"]["held_out_by"] == "time"


def test_a_search_fits_it_to_an_uno_and_a_clone_keeps_its_windows():
    (X, y), background = recorded(45), daily(10)
    search = em.ESNSearch(em.ESNClassifier(false_alarms_per_hour=30), target=chip("uno").name, max_flash=5000)
    best, log = search.fit(X, y, background=background, sample_rate=RATE).best_estimator_, performed(40)
    result = em.verify(best, [log.samples, daily(1, seed=2)], target="uno")
    assert result.problems == [] and result.keeps_up and result.flash_bytes <= 5000
    assert search.score_events(log)["found"] >= 39 and result.details["load_at_rest"] < result.load / 5
    again = clone(best).fit(X, y, background=background, sample_rate=RATE).model_.stream.cut
    assert isinstance(again, Windows) and (again.length, again.hop) == (best.window, best.hop)


def test_the_rate_holds_on_new_background_that_is_much_like_the_events():
    def alike(minutes, seed):
        """Gestures of a strength that only sometimes reaches that of the real ones."""
        rng = np.random.default_rng(seed)
        near = [
            np.pad(gesture("circle", rng) * rng.uniform(0.2, 0.8), ((0, 45), (0, 0)))
            for _ in range(40 * minutes)
        ]
        return sensed(np.vstack(near), rng)

    X, y = recorded(30, labels=["circle"])
    measured = []
    for rate in (40, 200):
        model = fit(X, y, alike(40, 0), false_alarms_per_hour=rate, window=40, min_confidence=0.01)
        measured.append(model.score_events(alike(60, 1))["false_alarms_per_hour"])
        assert rate / 3 < measured[-1] < 2 * rate
    assert measured[0] < measured[1]


def test_the_threshold_gives_the_count_that_was_asked_on_average():
    rng, events = np.random.default_rng(0), Events(1, 1)

    def alarms():
        chances = np.rint(65535 / (1 + np.exp(3 - rng.exponential(1, 300)))).astype(np.uint16)
        return [Verdicts(np.arange(300), 5 * np.arange(300), np.zeros(300, int), chances)]

    for expected in (0.25, 1, 2.5, 20):
        counts = [count_events(alarms(), events, _for_count(alarms(), events, expected)) for _ in range(150)]
        assert 0.7 * expected < np.mean(counts) < (1.3 if expected >= 1 else 1.8) * expected


def test_too_little_background_says_what_it_supports():
    with pytest.warns(
        em.EchomoteWarning, match=r"too little background for 1 .* 2 minutes .* support 30 an hour"
    ):
        model = fit(*recorded(15), daily(4), window=40)
    assert model.notes_["background"]["lowest_supported"] == pytest.approx(30)


def test_labelled_events_in_the_background_are_left_out():
    with pytest.warns(em.EchomoteWarning, match="200 stretch.* labelled as events"):
        model = fit(*recorded(30), [performed(200, seed=5), daily(5)], false_alarms_per_hour=60, window=40)
    assert model.score_events(performed(30))["found"] >= 29


@pytest.mark.parametrize(
    ("lengths", "subjects", "way"),
    [([1000] * 8, "aabbccdd", "subject"), ([1000] * 12, [None] * 12, "log"), ([9000, 500], "ab", "time")],
)
def test_no_sample_is_both_learnt_from_and_held_out(lengths, subjects, way):
    samples = np.split(np.arange(sum(lengths))[:, None], np.cumsum(lengths)[:-1])
    parts = [
        Part.whole(em.Log("", own, subject=subject)) for own, subject in zip(samples, subjects, strict=True)
    ]
    background = part_background(parts, RATE, 1, 30)
    learnt, held_out = (
        np.vstack([run[:] for run in runs]) for runs in (background.learnt, background.held_out)
    )
    assert background.parted_by == way and len(held_out) == pytest.approx(sum(lengths) / 2, rel=0.1)
    assert np.sort(np.append(learnt, held_out)).tolist() == list(range(sum(lengths)))
    if way == "subject":
        assert not set(learnt.ravel() // 2000) & set(held_out.ravel() // 2000)


def test_a_trigger_is_taken_on_request():
    model = fit(*recorded(45), daily(10), false_alarms_per_hour=30, trigger=True)
    scores = model.score_events([performed(40, pauses=(60, 120)), em.Log("day", daily(20, seed=1))])
    assert (
        isinstance(model.model_.stream.cut, Trigger)
        and scores["found"] >= 38
        and scores["false_alarms"] <= 20
    )


def test_a_trigger_is_chosen_where_events_differ_widely_in_length():
    def tone(turns, length, rng):
        return 3 * np.sin(turns * np.arange(length))[:, None] * rng.uniform(0.9, 1.1, 3)

    rng, shapes = np.random.default_rng(0), {"brief": (0.8, 12), "twice": (0.8, 24), "long": (0.3, 400)}
    X = [sensed(np.pad(tone(*shapes[label], rng), ((5, 10), (0, 0))), rng) for label in [*shapes] * 10]
    model = fit(X, [*shapes] * 10, daily(10, vigour=0), false_alarms_per_hour=30, units=32)
    assert isinstance(model.model_.stream.cut, Trigger)


def test_classes_that_mean_nothing_need_no_background_and_may_be_numbers():
    X, y = recorded(40, labels=[*GESTURES, "lying"])
    numbers = np.unique(y, return_inverse=True)[1]
    model = fit(X, numbers, nothing=[1, 3], window=40)
    assert model.classes_.tolist() == [0, 2, -1] and "background" not in model.notes_
    log = performed(30)
    due = [{"circle": 0, "shake": 2}.get(each.label) for each in log.intervals if each.label != "tap"]
    assert [each.prediction for each in model.events(log)] == due


def test_one_sound_among_others():
    X, y = chirps(150)
    rising, others = (
        [x for x, label in zip(X, y, strict=True) if (label == 0) == side] for side in (True, False)
    )
    pause = np.zeros((2000, 1), np.float32)
    model = em.ESNClassifier(front_end="mel", false_alarms_per_hour=600, **SMALL).fit(
        rising, ["up"] * 50, background=[np.vstack([pause, each]) for each in others], sample_rate=SOUND_RATE
    )
    X, y = chirps(30, seed=1)
    log = np.vstack([part for sound in X for part in (pause, pause, sound)] + [pause] * 2)
    starts = np.cumsum([4000 + len(sound) for sound in X]) - [len(sound) for sound in X]
    assert [starts.searchsorted(each.sample) - 1 for each in model.events(log)] == np.flatnonzero(
        y == 0
    ).tolist()
    assert em.verify(model, [log], target=chip("cortex-m4").name).details["events"] == 10


@pytest.mark.parametrize(
    ("settings", "background", "message"),
    [
        ({"false_alarms_per_hour": 1}, None, "Give a background"),
        ({"false_alarms_per_hour": 0}, daily(1), "above 0"),
        ({"nothing": "rest"}, None, "no class 'rest'"),
        ({"nothing": GESTURES}, None, "no event to report"),
        ({"nothing": []}, None, "something to be told from"),
        ({"teachable": 2}, daily(1), "cannot have teachable"),
        ({"window": 40, "trigger": True}, daily(1), "Leave one"),
        ({"hop": 4}, daily(1), "Give window"),
        ({}, daily(0.1), "under 8 events' length"),
        ({}, daily(1)[:, :2], "2 channels, but 3"),
        ({}, "daily/", "read_logs"),
    ],
)
def test_bad_requests_name_the_cure(settings, background, message):
    with pytest.raises(em.InputError, match=message):
        fit(*recorded(9), background, **settings)


def test_the_rate_needs_the_sample_rate():
    with pytest.raises(em.InputError, match="needs the sample rate"):
        em.ESNClassifier().fit(*recorded(9), background=daily(1))


def test_an_extrapolated_threshold_leaves_the_model_its_hearing():
    with pytest.warns(em.EchomoteWarning, match="too little"):
        model = fit(*recorded(45), daily(3), trigger=True, false_alarms_per_hour=0.01)
    assert model.score_events(performed(40, pauses=(60, 120)))["found"] >= 30


def test_unlabelled_events_in_the_background_are_pointed_out():
    with pytest.warns(em.EchomoteWarning, match="reports only .* of the events that it learnt"):
        fit(*recorded(30), performed(200, seed=5).samples, false_alarms_per_hour=30, window=40)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x / 9.8, "is mostly"),
        (lambda x: x * 102, "is mostly"),
        (lambda x: x + 500, "is mostly"),
        (np.zeros_like, "never changes"),
    ],
)
def test_a_background_from_another_sensor_is_pointed_out(change, message):
    with pytest.warns(em.EchomoteWarning, match=message):
        em.ESNClassifier().prepare(*recorded(15), background=change(daily(2)), sample_rate=RATE)


def test_logs_in_other_units_are_pointed_out(model):
    with pytest.warns(em.EchomoteWarning, match="saturates"):
        model.events(102 * daily(1))


@pytest.mark.parametrize("spell", [lambda n: n, str])
def test_a_log_that_is_its_own_background_still_has_a_part_held_out(spell):
    log = performed(60)
    edges = [0, *(edge for each in log.intervals for edge in each[:2]), len(log.samples)]
    intervals = [(start, end, spell(n % 2)) for n, (start, end) in enumerate(pairwise(edges))]
    X, y = [log.samples[start:end] for start, end, _ in intervals], [float(label) for *_, label in intervals]
    with pytest.warns(em.EchomoteWarning, match="60 stretch.* labelled as events"):
        job = em.ESNClassifier(nothing=0.0).prepare(
            X, y, background=em.Log("log", log.samples, intervals), sample_rate=RATE
        )
    held_out = np.concatenate([run[:][:, 0] for run in job.background.held_out])
    learnt = [run[:] for run in job.background.learnt] + list(job.examples.recordings)
    assert len(held_out) > 1000 and not np.isin(held_out, np.vstack(learnt)[:, 0]).any()
