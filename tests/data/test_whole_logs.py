"""`read_logs` gives the samples, breaks and labels of `read`, however small its portions are."""

import gzip
import io
import tracemalloc
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
import soundfile
from recorded import frame, quietly, save, signal, text, timed

from echomote.data import Interval, ReadOptions, read_logs, stored
from echomote.data.tables import parting
from echomote.data.whole import outline, portions, reading, store
from echomote.errors import EchomoteWarning, InputError

STEPS = 300
MODEL = ReadOptions(channels=("ax", "ay"), sample_rate=100, window=20, hop=10)


@pytest.fixture
def tiny(monkeypatch):
    """A few lines a portion. It lists whether each long file was read in portions."""
    monkeypatch.setattr(portions, "PORTION_BYTES", 150)
    monkeypatch.setattr(stored, "BLOCK_VALUES", 46)
    monkeypatch.setattr(outline, "_FIRST_ROWS", 60)
    portioned, read_long_table = [], store.read_long_table

    def noted(*arguments):
        logs = read_long_table(*arguments)
        portioned.append(logs is not None)
        return logs

    monkeypatch.setattr(store, "read_long_table", noted)
    return portioned


def quiet_logs(source, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", EchomoteWarning)
        return read_logs(source, **options)


def assert_as_read(source, atol=0.0, **options):
    """Windows of one sample show the time, label and subject of every sample that `read` keeps."""
    data, logs = quietly(source, window=1, **options), quiet_logs(source, **options)
    labelled = any(log.intervals for log in logs)
    parts = [
        (log, *run) for log in logs for run in log.intervals or [(0, len(log.samples), None)] * (not labelled)
    ]
    lengths = [end - start for _, start, end, _ in parts]
    assert np.bincount(data.sources).tolist() == lengths
    assert data.offsets[np.cumsum(lengths) - lengths].tolist() == [start for _, start, _, _ in parts]
    samples = np.concatenate([log.samples[start:end] for log, start, end, _ in parts])
    np.testing.assert_allclose(samples, np.concatenate(data.X), rtol=0, atol=atol)
    assert data.y is None if not labelled else (data.y == np.repeat([p[3] for p in parts], lengths)).all()
    for expected, field in ((data.groups, "subject"), (data.parts, "part")):
        found = np.repeat([getattr(part[0], field) for part in parts], lengths)
        assert not any(found) if expected is None else (found == expected).all()
    if data.starts is None:
        assert all(log.times is None for log in logs)
    else:
        times = np.concatenate([log.times[start:end] for log, start, end, _ in parts])
        np.testing.assert_allclose(times, data.starts, rtol=0, atol=1e-9)
    assert (logs.channels, logs.sample_rate) == (data.channels, data.sample_rate)
    assert logs.left_out == tuple(
        line for line in data.left_out if not line.startswith(("stretches", "recordings"))
    )
    return logs


def events(steps=STEPS):
    labels = np.full(steps, "", object)
    labels[150:170], labels[170:200], labels[260:270] = "wave", "punch", "wave"
    return labels


def csv(**columns):
    return frame(STEPS, **columns).to_csv(index=False)


def with_lines(content, **inserted):
    lines = content.split("\n")
    for at, line in sorted(((int(name[2:]), line) for name, line in inserted.items()), reverse=True):
        lines.insert(at, line)
    return "\n".join(lines)


def stamped(start, step, pattern):
    return csv(time_s=pd.date_range(start, periods=STEPS, freq=step).strftime(pattern)).replace(
        "time_s", "time"
    )


def gaps(values, *stretches):
    values = values.copy()
    for stretch in stretches:
        values[stretch] = np.nan
    return values


ROWS = np.arange(STEPS)
WAVE = signal(STEPS)[:, 0]
TABLES = {
    "plain": csv(),
    "untimed": text(signal(STEPS), "x,y,z"),
    "bare": text(signal(STEPS)),
    "large offset": csv(ax=1e9 + WAVE),
    "events": csv(label=events()),
    "one rare event": csv(label=np.where(ROWS == 211, "tap", "")),
    "numbered events": csv(label=np.where(ROWS // 20 == 9, 3.0, np.nan)),
    "labels written once": csv(label=np.where(ROWS % 100 == 0, "wave", "")),
    "a state": csv(state=ROWS // 100),
    "unnamed labels": text(np.c_[signal(STEPS), ROWS // 100]),
    "unnamed text": csv(what=np.where(ROWS < 250, "rest", "run")),
    "subjects": csv(subject=np.where(ROWS < 130, "007", "ann"), trial=ROWS // 50, label=events()),
    "pauses and restarts": csv(time_s=(ROWS % 170) / 100 + 5 * (ROWS > 250)),
    "slower later": csv(time_s=np.where(ROWS < 200, ROWS, 5 * ROWS - 800) * 0.3).replace("time_s", "time"),
    "unknown unit": csv(time_s=ROWS + 3 * np.maximum(ROWS - 200, 0)).replace("time_s", "time"),
    "midnight": stamped("2024-01-01 23:59:30", "250ms", "%H:%M:%S.%f"),
    "iso dates": stamped("2024-01-01 23:59:30", "250ms", "%Y-%m-%dT%H:%M:%S.%f"),
    "month first": stamped("2024-01-02", "1h", "%m/%d/%Y %H:%M:%S"),
    "day first": stamped("2024-01-02", "1h", "%d/%m/%Y %H:%M:%S"),
    "decimal commas": frame(STEPS).to_csv(index=False, sep=";", decimal=","),
    "spaces": csv().replace(",", "   ").replace("\n", " \n "),
    "windows": "\ufeff" + csv(label=events()).replace("\n", "\r\n").replace("wave", "größe"),
    "title": "Bench 4\n# Sample rate: 50 Hz\n\n" + text(signal(STEPS), "x,y,z"),
    "blank lines": with_lines(text(signal(STEPS), "x,y,z"), at50="", at120="\n" * 400, at121="", at299=""),
    "double spacing": text(signal(STEPS), "x,y,z").replace("\n", "\n\n"),
    "markers": with_lines(
        csv(), at40="START", at90="time_s,ax,ay", at91="# note\n" * 60 + "# end", at200="-,-,-"
    ),
    "totals": csv() + "Total,1.5,2.5\n",
    "cut off": "0.3\n" + text(signal(STEPS)) + "0.5,0.1",
    "slower sensor": csv(heat=np.where(ROWS % 7 == 2, WAVE, np.nan)),
}


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("size", [1, 150])
def test_portions_give_what_read_does(tmp_path, tiny, monkeypatch, name, size):
    monkeypatch.setattr(portions, "PORTION_BYTES", size)
    assert_as_read(save(tmp_path, {"log.csv": TABLES[name]}))
    assert tiny == [True]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (csv(ax=gaps(WAVE, slice(3), slice(40, 140), slice(290, None))), {"fill": "linear"}),
        (csv(ax=gaps(WAVE, slice(3), slice(40, 140), slice(290, None))), {"fill": "previous"}),
        (csv(late=gaps(WAVE, slice(220))), {"fill": "linear"}),
        (csv(ax=np.where(ROWS % 50 == 9, -200, WAVE)), {"fill": "linear", "missing": -200}),
        (
            with_lines(csv(label=events()), at99="1,2", at160="1.585,x7,3,wave", at161=""),
            {"skip_bad_rows": True},
        ),
        ("1,2,3,4\n" * 40 + csv(), {"skip_rows": 40}),
        (csv(label=events()).encode("utf-16"), {"encoding": "utf-16"}),
        (csv(label=events(), other=WAVE), {"like": MODEL}),
        (csv(), {"channels": ["ay", "ax"]}),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_options_hold_across_portions(tmp_path, tiny, content, options):
    assert_as_read(save(tmp_path, {"log.csv": content}), **options)
    assert tiny == [True]


@pytest.mark.parametrize(
    "content",
    [
        "".join(f"x: {x} y: {y} z: {z}\n" for x, y, z in signal(STEPS)),
        "".join(f"[{n / 50:.3f}] {x},{y},{z}\n" for n, (x, y, z) in enumerate(signal(STEPS))),
        csv(note=np.where(ROWS == 200, "two\nlines", "")),
        csv(time_s=ROWS // 2 / 100, sensor=np.where(ROWS % 2, "gyro", "accel")),
        csv(time_s=ROWS // 2 / 100, recording=ROWS % 2),
        text(
            [(f"{n / 100}".replace(".", ","), "1.234" if n < 250 else "1.25") for n in ROWS], "time_s;x", ";"
        ),
    ],
    ids=["serial", "prefixes", "line break", "sensors", "in turns", "two decimal marks"],
)
def test_what_portions_cannot_settle_is_read_at_once(tmp_path, tiny, content):
    assert_as_read(save(tmp_path, {"log.csv": content}))
    assert tiny == [False]


@pytest.mark.parametrize("line", ["1,2", "2.005,oops,3", "2.005,,3", "2.005,1,2,3", ",1,2", "2.005,inf,3"])
def test_errors_name_the_line(tmp_path, tiny, line):
    path = save(tmp_path, {"log.csv": with_lines(csv(), at20="# note", at202=line)})
    with pytest.raises(InputError, match="line 204") as expected:
        quietly(path)
    with pytest.raises(InputError) as found:
        read_logs(path)
    assert str(found.value) == str(expected.value)


def test_pauses_and_bursts_beyond_the_steps_that_give_the_rate(tmp_path, tiny, monkeypatch):
    monkeypatch.setattr(parting, "STEPS_EXAMINED", 100)
    monkeypatch.setattr("echomote.data.tables.pace.STEPS_EXAMINED", 100)
    times = ROWS / 100 + 9 * (ROWS >= 100)
    times[190:260] = times[260] - np.arange(70, 0, -1) * 1e-5
    logs = assert_as_read(save(tmp_path, {"log.csv": csv(time_s=times)}))
    assert [len(log.samples) for log in logs] == [100, 200]


def zipped(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


INTERVALS = "file,start_s,end_s,label\na.csv,0.5,1,wave\na.csv,1,1.4,wave\nb.csv,0.2,2.9,run\nb.csv,1,2,hop\n"
FOLDERS = {
    "gzip": {"a.csv.gz": gzip.compress(csv(label=events()).encode())},
    "zip": {"a.zip": zipped({"wave/1.csv": csv(), "run/1.csv": csv(seed=1)})},
    "intervals": {"a.csv": csv(), "b.csv": csv(seed=1), "labels.csv": INTERVALS},
    "over a pause": {"a.csv": csv(time_s=ROWS / 100 + (ROWS > 60)), "a.txt": "0.3\t2.5\twave\n3\t3.9\trun\n"},
    "one unlabelled": {"a.csv": csv(label=""), "b.csv": csv(seed=1, label=events())},
    "parts": {
        f"{p}/user{n}/{c}.csv": csv(seed=n) for p, n in (("train", 1), ("test", 2)) for c in ("up", "go")
    },
    "sensors": {
        f"{label}/{sensor}.csv": timed(signal(3 * rate, seed=rate), rate=rate)
        for label in ("walk", "run")
        for sensor, rate in (("Accelerometer", 100), ("Gyroscope", 50))
    },
    "json": {"a.json": {"label": "wave", "samples": signal().tolist()}},
}


@pytest.mark.parametrize("name", FOLDERS)
def test_folders(tmp_path, tiny, name):
    assert_as_read(save(tmp_path, FOLDERS[name]))


def test_a_frame():
    assert_as_read(frame(STEPS, label=events()))


def test_unlabelled_stretches_stay_and_give_no_warning(tmp_path, tiny):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        (log,) = read_logs(save(tmp_path, {"log.csv": csv(label=events())}))
    assert log.intervals == (
        Interval(150, 170, "wave"),
        Interval(170, 200, "punch"),
        Interval(260, 270, "wave"),
    )
    whole = frame(STEPS)[["ax", "ay"]].to_numpy()
    for rows in (slice(None), slice(7, 211), slice(-5, None), slice(290, 999), slice(9, 9), slice(3, 80, 7)):
        np.testing.assert_array_equal(log.samples[rows], whole[rows])


def test_a_label_that_changes_often_makes_no_table_of_rows(tmp_path):
    path = save(tmp_path, {"log.csv": frame(STEPS, label=ROWS // 2 % 2).drop(columns="time_s")})
    assert len(read_logs(path)[0].intervals) == STEPS / 2


@pytest.mark.parametrize(
    "remembered",
    [
        {"labels_from": "folder"},
        {"labels_from": "none"},
        {"name_pattern": "{label}_{}"},
        {"label_column": "none"},
        {"label_column": "gesture"},
        {"layout": "ucr"},
        {"layout": "lines", "axes": 2, "label_column": "1"},
    ],
)
def test_a_log_is_labelled_its_own_way(tmp_path, remembered):
    like = ReadOptions.from_dict(MODEL.to_dict() | remembered)
    (log,) = read_logs(save(tmp_path, {"monday_1.csv": csv(label=events())}), like=like)
    assert [label for _, _, label in log.intervals] == ["wave", "punch", "wave"]
    files = save(tmp_path, {"logs/a.csv": csv(), "logs/b.csv": csv(), "table.csv": INTERVALS})
    assert read_logs(files / "logs", like=like, labels=files / "table.csv")[0].intervals[0] == (
        50,
        100,
        "wave",
    )


def test_a_channel_where_the_training_data_had_its_labels(tmp_path):
    like = ReadOptions(channels=("ch1", "ch2", "ch3"), label_column="column 4")
    (log,) = read_logs(save(tmp_path, {"log.csv": timed(signal(STEPS), None)}), like=like)
    np.testing.assert_array_equal(log.samples[:], signal(STEPS))


@pytest.mark.parametrize(
    ("option", "message"), [({"window": 9}, "--window"), ({"task": "rows"}, "task rows")]
)
def test_options_that_make_no_sense(option, message):
    with pytest.raises(InputError, match=message):
        read_logs(frame(), **option)


@pytest.mark.parametrize("rate", [30, 200, 119])
def test_another_rate_is_converted_with_one_warning(tmp_path, tiny, rate):
    path = save(tmp_path, {"log.csv": csv(rate=rate, label=events())})
    with pytest.warns(EchomoteWarning, match="converted to the model's 100 Hz") as caught:
        logs = read_logs(path, like=MODEL)
    assert len(caught) == 1 and logs.sample_rate == 100
    (whole,) = quietly(path, label_column="none", resample=100).X
    np.testing.assert_allclose(logs[0].samples[:], whole, atol=1e-12)
    np.testing.assert_allclose(logs[0].times[:], np.arange(len(whole)) / 100, atol=1e-12)
    assert logs[0].intervals[1] == (round(17000 / rate), round(20000 / rate), "punch")


def test_a_rate_within_the_tolerance_stays(tmp_path):
    logs = read_logs(save(tmp_path, {"log.csv": csv(rate=103)}), like=MODEL)
    assert (len(logs[0].samples), logs.warnings) == (STEPS, ())


def sound(values, rate, kind="WAV"):
    stream = io.BytesIO()
    soundfile.write(stream, values, rate, format=kind)
    return stream.getvalue()


NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, (3000, 2))
MICROPHONE = ReadOptions(channels=("ch1",), sample_rate=16000)


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.ogg", "a.mp3", "a.wav.gz"])
def test_sound_is_mixed_and_converted(tmp_path, tiny, monkeypatch, name, rate):
    monkeypatch.setattr(stored, "BLOCK_VALUES", 500)
    content = sound(np.tile(NOISE[:, :1], (4, 1)) * [1, -0.8], rate, name.split(".")[1])
    path = save(tmp_path, {name: gzip.compress(content) if name.endswith(".gz") else content})
    assert_as_read(path, atol=1e-6, like=MICROPHONE)


def test_intervals_of_sound_are_counted_before_it_is_converted(tmp_path, tiny):
    files = {
        "a.wav": sound(NOISE, 48000),
        "labels.csv": "file,start_sample,end_sample,label\na.wav,0,900,yes\n",
    }
    files["labels.csv"] += "a.wav,900,2400,yes\na.wav,2700,2701,no\n"
    logs = read_logs(save(tmp_path, files), like=MICROPHONE)
    assert logs[0].intervals == ((0, 300, "yes"), (300, 800, "yes"))
    assert logs.left_out == ("intervals shorter than a converted sample: a.wav, 1",)


def long_files(kind, count):
    if kind == "sound":
        return {"a.wav": sound(np.tile(NOISE, (20 * count, 1)), 48000), "a.txt": "0.1\t0.9\tyes\n"}
    if kind == "folder":
        return {f"{n}.csv": frame(3000).to_csv(index=False) for n in range(5 * count)}
    return {"a_events.csv": frame(15_000 * count, label=events(15_000 * count)), "b.csv": csv()}


@pytest.mark.parametrize("kind", ["table", "folder", "sound"])
def test_memory_does_not_grow(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(portions, "PORTION_BYTES", 2**16)
    monkeypatch.setattr(stored, "BLOCK_VALUES", 2**13)
    monkeypatch.setattr(parting, "STEPS_EXAMINED", 5000)
    monkeypatch.setattr("echomote.data.folders.label_tables._LARGEST_UNNAMED", 2**16)
    monkeypatch.setattr(reading, "_CHECKED_VALUES", 1000)
    peaks = []
    for count in (2, 2, 10):  # the first imports what it needs
        source = save(tmp_path / str(len(peaks)), long_files(kind, count))
        tracemalloc.start()
        read_logs(source, like=MICROPHONE if kind == "sound" else MODEL)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 400_000
