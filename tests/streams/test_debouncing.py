"""One event, once: the rule itself, the Python twin, whole logs in portions, and the chips."""

import numpy as np
import pytest
from chirps import chirps, listener
from proofs import chip, replacing, verify_altered
from scipy.special import softmax
from strategies import waves
from streams_data import reporting, restless, windowed

import echomote as em
from echomote.compute import scan
from echomote.engine.stream import Debouncer
from echomote.model import Events
from echomote.model.probability import Softmax

pytestmark = pytest.mark.filterwarnings("ignore::echomote.EchomoteWarning")


def reported(chances, answers=None, turns=None, **delays):
    """The (place, answer) of each event, for probabilities in percent and a threshold of a half."""
    turns = np.arange(len(chances)) if turns is None else np.array(turns)
    found = Debouncer(Events(2, 32768, **delays)).reported(
        turns, np.array(answers or [0] * len(chances)), np.array(chances) * 655
    )
    return list(zip(found.places.tolist(), found.answers.tolist(), strict=True))


def test_a_run_of_sure_windows_is_one_event():
    assert reported([10, 60, 90, 90, 90, 90, 60, 10, 70], hold=2) == [(1, 0), (8, 0)]


def test_a_dip_within_the_hold_is_no_second_event():
    assert reported([90, 10, 90, 10, 90], hold=2) == [(0, 0), (4, 0)]


def test_another_class_follows_with_no_dip():
    assert reported([90] * 5, [0, 0, 1, 1, 1], hold=2) == [(0, 0), (3, 1)]


def test_the_surest_of_the_awaited_windows_is_reported():
    assert reported([70, 40, 95, 80, 80], [1, 1, 0, 1, 0], hold=3, wait=3) == [(3, 0)]


def test_a_decisive_window_is_not_waited_on():
    assert reported([70, 99, 100, 100], [1, 0, 0, 0], hold=3, wait=3) == [(1, 0)]


def test_quiet_windows_end_a_run_and_drop_what_was_awaited():
    assert reported([90, 90], turns=[0, 5], hold=2) == [(0, 0), (1, 0)]
    assert reported([90, 10, 10, 10], turns=[0, 1, 5, 6], wait=2) == []


@pytest.mark.parametrize("sharpness", [1e-7, 1e-5, 0.003, 0.4, 30])
@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_integer_probabilities_are_within_a_fifth_of_a_point(sharpness, dtype):
    scores = (np.random.default_rng(0).uniform(-6, 6, (2000, 5)) / min(sharpness, 1)).astype(dtype)
    found = Softmax.of(sharpness, dtype is np.int32).probabilities(scores) / 65535
    np.testing.assert_allclose(found, softmax(scores.astype(float) * sharpness, axis=1), atol=0.002)


def triggered(precision):
    X = [np.pad(wave, ((4, 8), (0, 0))) for wave in waves(30)[0]]
    return em.ESNClassifier(trigger=True, units=16, precision=precision).fit(X, np.arange(30) % 3)


def sounds():
    pause = np.zeros((6000, 1), np.float32)
    return np.vstack([part for sound in chirps(6, 1)[0] for part in (pause, sound)] + [pause])


STREAMS = {
    "frames": lambda: reporting(
        windowed(units=48, input_fan_in=3, hop=4, keep_frames=True), (40000, 4, 3), stir=0.1
    ),
    "samples": lambda: reporting(windowed(hop=3, smoothing=2), (30000, 5), stir=0.1),
    "states": lambda: reporting(windowed(hop=16, keep_samples=False), (50000, 0, 1), stir=0.1),
    "no stir": lambda: reporting(windowed(hop=4), (50000, 2, 2)),
    "float": lambda: reporting(windowed(hop=8, precision="float", units=8), (40000, 2, 1), stir=0.1),
    "trigger": lambda: reporting(triggered("int"), (40000,)),
    "float trigger": lambda: reporting(triggered("float"), (40000,)),
    "mel": lambda: reporting(
        listener("mel", steps=(2000, 2000), window=2000, hop=320), (40000, 3, 2), stir=200
    ),
    "octaves": lambda: reporting(
        listener("octaves", steps=(2000, 2000), window=2000, hop=320), (40000, 3), stir=200
    ),
    "sound trigger": lambda: reporting(listener("mel", trigger=True), (30000,)),
}


def stream_and_log(name):
    model = STREAMS[name]()
    return model, sounds() if model.model_.front_end else restless()


@pytest.mark.parametrize("name", STREAMS)
def test_the_twin_and_any_portions_give_the_events_of_the_whole_log(name, monkeypatch):
    model, log = stream_and_log(name)
    events, stream = model.events(log), model.stream()
    pushed = [
        (sample, answer, stream.confidence() / 65535)
        for sample, answer in enumerate(map(stream.push, log))
        if answer is not None
    ]
    assert len(events) >= 2 and pushed == [(each.sample, each.prediction, each.confidence) for each in events]
    monkeypatch.setattr(scan, "PORTION_VALUES", 777)
    assert model.events(log) == events
    monkeypatch.setenv("ECHOMOTE_ENGINE", "numpy")
    assert model.events(log) == events


@pytest.mark.parametrize("target", ["host", "uno", "cortex-m0", "xtensa-lx106"])
@pytest.mark.parametrize("name", STREAMS)
def test_chips_report_the_same_events(name, target):
    model, log = stream_and_log(name)
    if target == "uno" and (model.model_.front_end or name == "float trigger"):
        target = "cortex-m4"
    result = em.verify(model, [log], target=chip(target).name)
    assert result.problems == [] and result.details["events"] == len(model.events(log)) >= 2


@pytest.mark.parametrize(
    "change",
    [
        ("held = 4u", "held = 9u"),
        ("awaited = 4u", "awaited = 3u"),
        ("THRESHOLD 40000u", "THRESHOLD 20000u"),
        ("awake = 8u", "awake = 7u"),
    ],
)
def test_verify_sees_a_changed_rule(change):
    model, log = stream_and_log("frames")
    assert verify_altered(model, [log], target="host", edit=replacing(*change)).mismatches


def test_rest_costs_under_a_fifth_of_motion():
    model, log = stream_and_log("frames")
    result = em.verify(model, [log], target=chip("uno").name)
    assert 0 < result.details["load_at_rest"] < result.load / 5


def test_a_sensors_own_counts_stir_it_alike():
    model, log = stream_and_log("frames")
    plain, scaled = (
        em.verify(model, [log], target=chip("host").name, input_scale=each) for each in (None, 300)
    )
    assert (
        scaled.problems == []
        and scaled.details["decisions"] == plain.details["decisions"] < len(log) // 4 - 50
    )


def test_the_threshold_can_be_moved():
    model, log = stream_and_log("frames")
    stream = model.stream()
    stream.set_threshold(65000)
    pushed = [sample for sample, answer in enumerate(map(stream.push, log)) if answer is not None]
    assert pushed == [each.sample for each in model.events(log, min_confidence=65000 / 65535)]
    assert 0 < len(pushed) < len(model.events(log))
    with pytest.raises(em.InputError, match="only a stream of events"):
        windowed().stream().set_threshold(100)
