"""Found, missed, wrong and repeated events, false alarms, and the steadiness of activities, worked out by hand."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.stats import poisson
from strategies import waves
from streams_data import RATE, reporting, restless, windowed

import echomote as em
from echomote.compute import scan
from echomote.training.events.scores import Truth, event_scores, match, poisson_interval, steadiness


def truth(rows, samples=10_000):
    return Truth(*np.array(rows).T, samples)


def test_each_report_has_one_outcome_and_so_has_each_event():
    labelled = truth([(100, 150, 0), (300, 350, 1), (500, 550, 0), (700, 750, 1)], 360_200)
    samples, answers = np.array([99, 160, 190, 340, 360, 809, 810]), np.array([0, 0, 0, 0, 1, 1, 1])
    matching = match(labelled, samples, answers, span=60, reach=60)
    assert matching.outcomes == ["found", "wrong", "missed", "found"]
    assert matching.reports == ["false alarm", "found", "repeat", "wrong", "repeat", "found", "false alarm"]
    scores = event_scores([matching], {0: "a", 1: "b"}, 100)
    counts = [scores[name] for name in ("events", "found", "missed", "wrong", "repeats", "false_alarms")]
    assert counts == [4, 2, 1, 1, 2, 2] and scores["false_alarms_per_hour"] == 2
    assert (scores["latency_s"], scores["worst_latency_s"]) == pytest.approx((0.355, 0.6))
    assert scores["per_class"]["b"] == {"events": 2, "found": 1, "missed": 0, "wrong": 1, "false_alarms": 1}


def test_a_late_report_goes_to_its_own_event_and_not_to_the_next():
    matching = match(truth([(0, 50, 0), (50, 100, 1)]), np.array([85, 120]), np.array([0, 1]), 50, 50)
    assert matching.outcomes == ["found", "found"]


def test_without_a_rate_nothing_is_made_up():
    scores = event_scores(
        [match(truth([(0, 50, 0)]), np.array([40, 900]), np.array([0, 0]), 50, 50)], {0: "a"}, None
    )
    assert scores["false_alarms"] == 1 and scores["false_alarms_per_hour"] is scores["latency_s"] is None


@pytest.mark.parametrize("count", [0, 1, 7, 300])
def test_the_interval_leaves_a_fortieth_on_each_side(count):
    low, high = poisson_interval(count)
    assert poisson.cdf(count, high) == pytest.approx(0.025)
    assert poisson.sf(count - 1, low) == pytest.approx(0.025) if count else low == 0


def test_time_and_flickers_of_activities():
    samples, answers = np.arange(19, 200, 20), np.array([0, 0, 1, 0, 0, 2, 1, 1, 0, 1])
    answered, right, flickers = steadiness(truth([(0, 105, 0), (105, 200, 1)], 200), samples, answers, 20)
    # Wrong from 59 to 79, from 105 to 139, and from 179 to 199. The window that ends at 119 lies across two intervals.
    assert (answered, answered - right, flickers) == (181, 20 + 34 + 20, 2)


def activities():
    X, y = waves(6, steps=(400, 400), seed=2)
    return em.Log(
        "day",
        np.vstack(X),
        tuple(em.Interval(400 * n, 400 * n + 400, str(label)) for n, label in enumerate(y)),
    )


def test_an_activitys_events_are_the_changes_of_its_answer():
    model, log = windowed(hop=8, units=48), activities()
    answers = [
        (at, answer) for at, answer in enumerate(map(model.stream().push, log.samples)) if answer is not None
    ]
    changes = [
        now for before, now in zip([(0, None), *answers], answers, strict=False) if before[1] != now[1]
    ]
    assert [(each.sample, each.prediction) for each in model.events(log)] == changes
    held = np.repeat([answer for _, answer in answers], np.diff([at for at, _ in answers], append=2400))
    scores = model.score_events(log)
    assert scores["time_right"] == np.mean(held == (np.arange(2400) // 400 % 3)[31:]) > 0.9
    assert {each.prediction for each in model.events(log, nothing=1)} == {0, 2}
    assert model.score_events(log, nothing=1)["events"] == 4


def test_a_detectors_events_are_its_alarms():
    normal = [wave for wave, label in zip(*waves(180, steps=(32, 32)), strict=True) if label == 0]
    detector = em.ESNAnomalyDetector(window=32, hop=16, units=32).fit(normal, sample_rate=RATE)
    log = activities()
    intervals = (
        em.Interval(0, 400, "normal"),
        em.Interval(400, 1200, "worn"),
        em.Interval(1600, 2400, "loose"),
    )
    scores = detector.score_events(em.Log("day", log.samples, intervals))
    assert (scores["events"], scores["found"]) == (2, 2)
    assert {(each.prediction, each.confidence) for each in detector.events(log)} == {("anomaly", None)}
    with pytest.raises(em.InputError, match="no probabilities"):
        detector.events(log, min_confidence=0.9)


class Endless:
    """A log that is made as it is read."""

    def __init__(self, count):
        self.count, self.pattern = count, restless()

    def __len__(self):
        return self.count

    def __getitem__(self, rows):
        return self.pattern.take(np.arange(*rows.indices(self.count)), axis=0, mode="wrap")


def test_a_log_is_never_in_memory_whole(monkeypatch):
    monkeypatch.setattr(scan, "PORTION_VALUES", 1 << 16)
    model, log = reporting(windowed(hop=16), (40000, 1), stir=0.1), em.Log("long", Endless(1_000_000))
    tracemalloc.start()
    scores, peak = model.score_events(log), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert scores["false_alarms"] > 1000 and peak < 12_000_000  # the samples are 24 MB


def test_bad_logs_name_their_fault():
    model, log = windowed(hop=8), restless()
    with pytest.raises(em.InputError, match="2 channels, but 3"):
        model.events(log[:, :2])
    with pytest.raises(em.InputError, match="read_logs"):
        model.events("log.csv")
    with pytest.warns(em.EchomoteWarning, match="under twice the 32 samples"):
        assert model.events(log[:20]) == []
    with pytest.raises(em.InputError, match="has no stream"):
        em.ESNClassifier(units=8).fit(*waves()).events(log)
    log[1234, 2] = np.nan
    with pytest.raises(em.InputError, match="nan at step 1,234, channel 2"):
        model.events(log)


def test_a_log_that_was_put_together_by_hand_is_understood():
    log, names = activities(), ["x", "y", "z"]
    X, y = waves(60, steps=(32, 32))
    model = em.ESNClassifier(window=32, units=16).fit(X, y, channels=names)
    frame, intervals = (
        pd.DataFrame(log.samples, columns=names)[names[::-1]],
        [(a, b, int(c)) for a, b, c in log.intervals],
    )
    assert model.score_events(em.Log("day", frame, intervals[::-1])) == model.score_events(log)
    with pytest.raises(em.InputError, match="overlaps another"):
        model.events(em.Log("day", frame, [*intervals, (5, 9, 1)]))
