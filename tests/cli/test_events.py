"""From a folder of gestures and one of daily movement, to events on whole logs."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
import soundfile
from chirps import RATE as SOUND_RATE
from chirps import chirps
from proofs import chip
from streams_data import GESTURES, RATE, daily, performed, recorded

import echomote as em
from echomote.cli import main

QUICK = ["--trials", "0", "--units", "48", "--precision", "int", "--set", "pooling=max,change,segments"]
KEYS = {"events", "found", "missed", "wrong", "repeats", "false_alarms", "false_alarms_per_hour", "latency_s"}


def write(path, samples, **more):
    path.parent.mkdir(parents=True, exist_ok=True)
    columns = {"time_ms": 1000 // RATE * np.arange(len(samples))} | dict(
        zip(["ax", "ay", "az"], samples.T, strict=True)
    )
    pd.DataFrame(columns | more).round(3).to_csv(path, index=False)
    return path


def labelled(path, log, spell=str):
    labels = np.full(len(log.samples), "", object)
    for start, end, label in log.intervals:
        labels[start:end] = spell(label)
    return write(path, log.samples, label=labels)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("events")
    for number, (recording, label) in enumerate(zip(*recorded(60, labels=[*GESTURES, "Idle"]), strict=True)):
        write(folder / "gestures" / label / f"{number}.csv", recording)
    for subject in range(4):
        write(folder / "daily" / f"user{subject}.csv", daily(4, subject))
    labelled(folder / "trial.csv", performed(30))
    options = [
        "--background",
        f"{folder}/daily",
        "--false-alarms-per-hour",
        "20",
        "--report",
        f"{folder}/train.html",
    ]
    assert main(["train", f"{folder}/gestures", "-o", f"{folder}/m.mote", *options, *QUICK]) == 0
    return folder


def test_the_summary_states_the_rate_and_what_it_rests_on(echomote, folder):
    printed = " ".join(echomote("inspect", folder / "m.mote").out.split())
    assert "Events circle, shake, tap Nothing Idle, the background" in printed
    assert "set for 20 an hour" in printed and "8.0 minutes of background, held out by subject" in printed
    assert "each played between two rests" in (folder / "train.html").read_text()


def test_predict_lists_what_python_and_the_chip_report(echomote, folder):
    rows = list(
        csv.DictReader(
            io.StringIO(echomote("predict", folder / "m.mote", folder / "trial.csv", "--events").out)
        )
    )
    assert list(rows[0]) == ["recording", "sample", "time", "prediction", "confidence"]
    assert [row["prediction"] for row in rows] == [each.label for each in performed(30).intervals]
    stream = em.load(folder / "m.mote").stream()
    pushed = enumerate(map(stream.push, pd.read_csv(folder / "trial.csv")[["ax", "ay", "az"]].to_numpy()))
    assert [int(row["sample"]) for row in rows] == [sample for sample, answer in pushed if answer]
    assert [float(row["time"]) for row in rows] == pytest.approx([int(row["sample"]) / RATE for row in rows])
    proof = echomote(
        "verify", folder / "m.mote", folder / "trial.csv", "--events", "--target", chip("uno").name, "--json"
    )
    assert (proof.json["mismatches"], proof.json["events"]) == (0, 30)


def test_evaluate_gives_the_same_for_a_column_and_a_table_of_intervals(echomote, folder, tmp_path):
    log = performed(30)
    table = pd.DataFrame([(start / RATE, end / RATE, label) for start, end, label in log.intervals])
    table.to_csv(tmp_path / "marks.csv", header=["start_s", "end_s", "label"], index=False)
    given = [
        [folder / "trial.csv"],
        [write(tmp_path / "log.csv", log.samples), "--labels", tmp_path / "marks.csv"],
    ]
    column, table = (
        echomote("evaluate", folder / "m.mote", *each, "--events", "--json").json for each in given
    )
    assert column == table and column.keys() >= KEYS
    assert (column["events"], column["found"], column["repeats"], column["false_alarms"]) == (30, 30, 0, 0)


def test_pure_background_gives_a_rate_with_its_interval_and_no_warning(echomote, folder, tmp_path):
    for day in ("monday", "tuesday"):
        write(tmp_path / f"{day}.csv", daily(15, len(day)))
    result = echomote(
        "evaluate", folder / "m.mote", tmp_path, "--events", "--min-confidence", "0.01", "--json"
    )
    scores, (low, high) = result.json, result.json["false_alarms_per_hour_interval"]
    assert result.err == "" and scores["events"] == 0 and scores["background_hours"] == 0.5
    assert 0 < low < scores["false_alarms_per_hour"] == 2 * scores["false_alarms"] < high


def test_a_misspelt_label_is_pointed_out(echomote, folder, tmp_path):
    result = echomote(
        "evaluate", folder / "m.mote", labelled(tmp_path / "log.csv", performed(9), str.title), "--events"
    )
    assert "these labels count as background: Circle, Shake, Tap" in result.err


def test_the_report_shows_the_trade_and_the_worst_moments(echomote, folder, tmp_path):
    log = performed(30)
    moved = em.Log("", log.samples, (em.Interval(5, 30, "tap"), *log.intervals[1:]))
    path = labelled(tmp_path / "<b>.csv", moved)
    echomote("evaluate", folder / "m.mote", path, "--events", "--report", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert all(f"Plot: {title}" in page for title in ("The threshold", "Time line", "Worst moments"))
    assert "<td>false alarm</td>" in page and "<td>missed</td>" in page and "<b>" not in page


def test_without_the_flag_a_long_log_points_to_it(echomote, folder, tmp_path):
    assert "--events" in echomote("predict", folder / "m.mote", write(tmp_path / "log.csv", daily(1))).err
    scores = echomote("evaluate", folder / "m.mote", folder / "gestures", "--json").json
    assert (scores["accuracy"], scores["events"], scores["unseen_labels"]) == (1, 45, {})


@pytest.mark.parametrize("cut", [["--trigger"], ["--window", "60", "--hop", "10"]])
def test_a_plain_stream_says_that_its_false_alarms_are_unknown_and_can_be_measured(
    echomote, folder, tmp_path, cut
):
    model = tmp_path / "plain.mote"
    assert "False alarms  unknown" in echomote("train", folder / "gestures", "-o", model, *cut, *QUICK).out
    report = ["--report", tmp_path / "r.html", "--json"]
    scores = echomote("evaluate", model, folder / "daily", "--events", "--nothing", "Idle", *report).json
    assert scores["false_alarms_per_hour"] > 50 and "Idle" not in scores["per_class"]


def test_a_window_is_the_models_and_does_not_cut_the_gestures(echomote, folder, tmp_path):
    options = [
        "--background",
        folder / "daily",
        "--false-alarms-per-hour",
        "20",
        "--window",
        "0.8s",
        "--hop",
        "5",
    ]
    result = echomote(
        "train", folder / "gestures", "-o", tmp_path / "m.mote", *options, *QUICK, "--json"
    ).json
    assert (result["stream"]["window"], result["stream"]["hop"], result["recordings"]) == (40, 5, 60)
    assert result["found"] == result["events"] == 9


def test_one_folder_of_a_word_among_clips_of_others(echomote, tmp_path):
    for number, (sound, label) in enumerate(zip(*chirps(120), strict=True)):
        path = tmp_path / ("up" if label == 0 else "others") / f"{number * 7919:x}_nohash_0.wav"
        path.parent.mkdir(exist_ok=True)
        soundfile.write(path, np.pad(sound, ((500, 500), (0, 0))), SOUND_RATE)
    options = ["--background", tmp_path / "others", "--front-end", "mel", *QUICK, "--json"]
    result = echomote("train", tmp_path / "up", "-o", tmp_path / "m.mote", *options)
    assert result.json["stream"]["events"] == ["up"] and "too little background for 1" in result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "gestures", "-o", "x.mote", "--false-alarms-per-hour", "1"], "Give a background"),
        (["train", "gestures", "-o", "x.mote", "--background", "absent"], "cannot read absent"),
        (
            ["train", "gestures", "-o", "x.mote", "--background", "daily", "--task", "anomaly"],
            "does not apply",
        ),
        (["train", "gestures", "-o", "x.mote", "--nothing", "idle"], "The classes are: Idle, circle"),
        (["train", "gestures", "-o", "daily/user0.csv", "--background", "daily"], "would overwrite"),
        (["predict", "m.mote", "trial.csv", "--min-confidence", "0.9"], "Pass --events too"),
        (["predict", "m.mote", "trial.csv", "--events", "--nothing", "tap"], "learnt in training"),
    ],
)
def test_bad_requests_name_the_cure(echomote, folder, monkeypatch, arguments, message):
    monkeypatch.chdir(folder)
    assert message in echomote(*arguments, status=2).err


def test_a_model_with_no_stream_has_no_events(echomote, model, folder):
    assert (
        "needs a model with a stream"
        in echomote("evaluate", model, folder / "trial.csv", "--events", status=2).err
    )
