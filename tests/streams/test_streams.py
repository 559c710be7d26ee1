"""Streams: the host's windows, the Python twin and the chips all give the same answers."""

import json
import subprocess
from dataclasses import astuple

import needs
import numpy as np
import pytest
from proofs import replacing, verify_altered
from strategies import PRECISIONS, waves

import echomote as em
from echomote.targets import costs
from echomote.targets.chips import get_target

SMALL = {"topology": "crj", "units": 8, "frame": 4, "input_fan_in": 1, "pooling": ["mean", "change"]}


def windowed(window=30, **settings):
    X, y = waves(60, steps=(window, window))
    return em.ESNClassifier(window=window, **SMALL | {"frame": 1, "precision": "int"} | settings).fit(X, y)


def log(count=12, seed=1):
    return np.concatenate(waves(count, seed=seed)[0])


def answers_of(model, samples):
    stream = model.stream()
    return {step: answer for step, answer in enumerate(map(stream.push, samples)) if answer is not None}


def gestures(count, seed):
    """Bursts of a sine whose frequency is the class, with rest before and after."""
    rng, X = np.random.default_rng(seed), []
    for label in np.arange(count) % 3:
        time = np.arange(rng.integers(40, 50))[:, None]
        burst = np.pad(np.sin(time * 0.2 * (label + 1)) * [1, 2], ((6, 14), (0, 0)))
        X.append(burst + [0, 9.8] + 0.01 * rng.standard_normal(burst.shape))
    return X, np.arange(count) % 3


def with_pauses(X, seed=0):
    rng = np.random.default_rng(seed)
    pauses = ([0, 9.8] + 0.01 * rng.standard_normal((rng.integers(20, 200), 2)) for _ in X)
    return np.concatenate([part for pair in zip(X, pauses, strict=True) for part in pair])


@pytest.mark.parametrize("hop", [1, 7, 30, 45])
def test_the_twin_answers_as_predict_does_for_each_window(hop):
    model, samples = windowed(hop=hop), log()
    starts = range(0, len(samples) - 29, hop)
    expected = model.predict([samples[start : start + 30] for start in starts])
    assert answers_of(model, samples) == {
        start + 29: label for start, label in zip(starts, expected, strict=True)
    }


@pytest.mark.parametrize("precision", ["int", "float"])
def test_unsure_means_that_the_probability_is_under_the_threshold(precision):
    model = windowed(hop=3, min_confidence=0.9, precision=precision)
    samples = np.concatenate([log(), np.random.default_rng(0).standard_normal((600, 3))])
    answers = answers_of(model, samples)
    confidence = model.predict_proba([samples[end - 29 : end + 1] for end in answers]).max(axis=1)
    unsure = np.array([answer is em.Answer.UNSURE for answer in answers.values()])
    assert 0 < unsure.sum() < len(unsure)
    assert confidence[unsure].max() < 0.903 and confidence[~unsure].min() > 0.897


def test_smoothing_is_a_running_average_of_the_scores():
    model, samples = windowed(hop=10, smoothing=4), log()
    stream = model.stream()
    smoothed = [stream.scores() for sample in samples if stream.push(sample) is not None]
    scores = model.scores([samples[start : start + 30] for start in range(0, len(samples) - 29, 10)]).astype(
        float
    )
    for row in range(1, len(scores)):
        scores[row] = 0.75 * scores[row - 1] + 0.25 * scores[row]
    np.testing.assert_allclose(smoothed, scores, atol=4)


@pytest.mark.parametrize(
    ("target", "precision", "settings"),
    [
        ("host", "float", {"hop": 7, "smoothing": 3, "min_confidence": 0.9}),
        ("host", "int16", {"hop": 45, "max_steps": 20}),
        ("uno", "int8", {"hop": 4, "smoothing": 3, "min_confidence": 0.9}),
        ("uno", "int8", {"hop": 15, "frame": 3, "pooling": "segments", "min_confidence": 0.6}),
        ("cortex-m0", "int8", {"smoothing": 255}),
    ],
)
def test_chips_agree_on_windows(target, precision, settings):
    needs.programs(*get_target(target).missing_tools())
    with pytest.warns(em.EchomoteWarning) if "max_steps" in settings else np.errstate():
        model = windowed(**PRECISIONS[precision] | settings)
    noise = np.random.default_rng(0).standard_normal((500, 3))
    result = em.verify(model, [log(), noise, noise * 1e9, noise[:5]], target=target)
    assert result.problems == [] and result.details["decisions"] > 30


def test_a_million_samples_on_the_uno():
    needs.programs(*get_target("uno").missing_tools())
    X, y = waves(60, channels=1, steps=(150, 150))
    model = em.ESNClassifier(window=150, hop=75, precision="int", **SMALL | {"units": 4, "frame": 15}).fit(
        X, y
    )
    samples = np.concatenate(waves(1000, channels=1, steps=(1000, 1000), seed=1)[0])
    result = em.verify(model, [samples], target="uno")
    assert result.problems == []
    assert (result.details["samples"], result.details["decisions"]) == (1_000_000, 13_332)


def test_overlapping_windows_count_in_ram_and_in_the_worst_push():
    needs.programs(*get_target("uno").missing_tools())
    X, y = waves(6, steps=(30, 30))
    models = [windowed(hop=hop) for hop in (30, 6)]
    one, five = (em.verify(model, X, y, target="uno") for model in models)
    assert five.ram_bytes - one.ram_bytes >= 4 * 8 * 5
    assert five.worst_push > one.worst_push
    assert one.accuracy == five.accuracy == models[0].score(X, y)


def test_verify_sees_a_wrong_hop():
    needs.programs(*get_target("host").missing_tools())
    X, edit = waves(4, steps=(30, 30))[0], replacing("_HOP 15u", "_HOP 16u")
    assert verify_altered(windowed(hop=15), X, target="host", edit=edit).mismatches


@pytest.mark.parametrize(("target", "precision"), [("uno", "int"), ("host", "float")])
def test_a_trigger_finds_each_gesture_and_ignores_a_knock(target, precision):
    model = em.ESNClassifier(trigger=True, units=32, ring_size=8, precision=precision).fit(*gestures(60, 0))
    X, y = gestures(15, 1)
    knock = np.tile([0, 9.8], (80, 1))
    knock[40] += 1.5
    samples = with_pauses([*X[:7], knock, *X[7:]])
    assert list(answers_of(model, samples).values()) == list(y)
    needs.programs(*get_target(target).missing_tools())
    shaking = np.random.default_rng(0).standard_normal((300, 2)) * 1e6
    assert em.verify(model, [samples, shaking], target=target).problems == []
    assert em.verify(model, X, y, target=target).accuracy == 1


def test_a_stream_survives_its_model_file(tmp_path):
    model = em.ESNClassifier(trigger=True, min_confidence=0.8, units=32).fit(*gestures(30, 0))
    em.save(model, tmp_path / "model.mote")
    samples = with_pauses(gestures(4, 1)[0])
    assert answers_of(em.load(tmp_path / "model.mote"), samples) == answers_of(model, samples) != {}


def test_a_refused_sample_changes_nothing():
    model, samples = windowed(hop=10), log(2)
    stream = model.stream()
    for sample in samples[:29]:
        stream.push(sample)
    with pytest.raises(em.InputError, match="channel 1"):
        stream.push([0, np.nan, 0])
    assert stream.push(samples[29]) == model.predict([samples[:30]])[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hop": 5}, "Give window"),
        ({"smoothing": 3, "trigger": True}, "Give window"),
        ({"min_confidence": 0.9}, "window or trigger"),
        ({"window": 60, "trigger": True}, "Leave one"),
        ({"window": 10}, "Cut the data"),
        ({"window": 2000, "hop": 1}, "Raise the hop"),
        ({"window": 60, "min_confidence": 80}, "min_confidence must be"),
    ],
)
def test_bad_settings_name_the_cure(settings, message):
    with pytest.raises(em.InputError, match=message):
        em.ESNClassifier(units=16, **settings).fit(*waves())


def test_the_command_line_trains_a_stream_from_a_log(tmp_path):
    needs.programs("echomote", *get_target("uno").missing_tools())
    X, y = waves(9, steps=(300, 300))
    rows = [
        f"{','.join(f'{value:.3f}' for value in row)},c{label}"
        for x, label in zip(X, y, strict=True)
        for row in x
    ]
    (tmp_path / "log.csv").write_text("\n".join(["x,y,z,label", *rows]))

    def run(line):
        done = subprocess.run(
            ["echomote", *line.split(), "--json"], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    run(
        "train log.csv -o m.mote --window 40 --hop 10 --smoothing 2 --min-confidence 0.7 --units 16 --trials 0"
    )
    stream = em.load(tmp_path / "m.mote").model_.stream
    assert (stream.cut.length, stream.cut.hop, stream.smoothing, stream.min_confidence) == (40, 10, 2, 0.7)
    result = run("verify m.mote log.csv")
    assert result["passed"] and result["decisions"] == result["recordings"]


@pytest.mark.parametrize("settings", [{"hop": 30}, {"hop": 6, "smoothing": 2, "min_confidence": 0.7}])
def test_the_cost_model_counts_the_hop(settings):
    needs.programs(*get_target("uno").missing_tools())
    model = windowed(units=24, frame=2, **settings)
    estimate = costs.estimate(model.model_, get_target("uno"), 30)
    result = em.verify(model, waves(4, steps=(30, 30))[0], target="uno")
    measured = (result.flash_bytes, result.ram_bytes, result.cycles)
    assert astuple(estimate)[:3] == pytest.approx(measured, rel=0.25)
    assert 0.85 < estimate.worst_push / result.worst_push < 1.6
