"""Follows docs/tutorial.md, with the example sketch on a simulated Uno."""

import re
import shlex
import shutil
from pathlib import Path

import needs
import numpy as np
from boards import SerialBoard, build_sketch
from strategies import waves
from streams_data import daily

ROOT = Path(__file__).parent.parent.parent
GESTURES = ["circle", "shake", "tap"]
# The simulator has no MPU-6050, so this one replays a recording.
REPLAY = """
static const int16_t replay[] PROGMEM = {%s};
static bool imuBegin() { return true; }
static bool imuRead(int16_t sample[6]) {
  static unsigned next;
  if (next == sizeof replay / 2) return false;
  for (uint8_t c = 0; c < 6; ++c) sample[c] = pgm_read_word(replay + next++);
  return true;
}
"""


def as_logged(recording):
    lines = [",".join(map(str, [20 * step, *sample])) for step, sample in enumerate(recording)]
    return "\r\n".join(["time_ms,ax,ay,az,gx,gy,gz", *lines, "", ""])


def press_button(sketch, recording, build, libraries=()):
    """What the sketch prints for one gesture."""
    (sketch.parent / "imu.h").write_text(REPLAY % ",".join(map(str, recording.ravel())))
    with SerialBoard(build_sketch(sketch, build, libraries=libraries)) as board:
        board.set_pin("PD2", False)
        printed = board.run(0.02 * len(recording) + 0.03)
        board.set_pin("PD2", True)
        return (printed + board.run(0.3)).decode()


def test_from_logging_to_a_sketch_that_prints_gestures(echomote, tmp_path, monkeypatch):
    needs.programs("arduino-builder", "avr-gcc", "simavr")
    monkeypatch.chdir(tmp_path)
    X, y = waves(62, channels=6, steps=(20, 30))
    X = [np.rint(1000 * recording).astype(int) for recording in X]
    sketch = Path(shutil.copytree(ROOT / "examples/gestures", tmp_path / "gestures")) / "gestures.ino"
    assert build_sketch(sketch, tmp_path / "build").exists()  # with the real sensor's driver
    assert press_button(sketch, X[0], tmp_path / "build") == as_logged(X[0])

    Path("recordings").mkdir()
    for label, name in enumerate(GESTURES):
        Path(f"recordings/{name}.csv").write_text("".join(map(as_logged, X[label:60:3])), newline="")
    commands = re.findall(r"```sh\nechomote (.*)\n```", (ROOT / "docs/tutorial.md").read_text())
    outputs = {line.split()[0]: echomote(*shlex.split(line.replace("~/", ""))).out for line in commands[:4]}
    assert list(outputs) == ["inspect", "train", "verify", "export"]
    assert "circle (20), shake (20), tap (20)" in outputs["inspect"] and "50 Hz" in outputs["inspect"]
    assert "60 of 60 match Python exactly" in outputs["verify"] and Path("gesture.html").exists()

    sketch.write_text(sketch.read_text().replace("// #include <gesture.h>", "#include <gesture.h>"))
    printed = press_button(sketch, X[61], tmp_path / "build", [tmp_path / "Arduino/libraries/gesture"])
    assert printed == f"{GESTURES[y[61]]}\r\n"

    def carried(minutes, seed):
        return np.rint(
            300 * np.hstack([daily(minutes, seed), daily(minutes, seed + 1)]) - [0, 0, 2940] * 2
        ).astype(int)

    Path("daily").mkdir()
    Path("daily/monday.csv").write_text(as_logged(carried(15, 0)), newline="")
    Path("other_day.csv").write_text(as_logged(carried(5, 2)), newline="")
    train, evaluate, _ = (
        echomote(*shlex.split(line.replace("~/", ""))) for line in [*commands[4:], commands[3]]
    )
    assert (
        "set for 10 an hour" in train.out
        and train.err.count("warning") == 0
        and "in 5.0 minutes" in evaluate.out
    )
    rest = np.zeros((60, 6), int)
    (sketch.parent / "imu.h").write_text(
        REPLAY % ",".join(map(str, np.vstack([rest, X[60], rest, X[61], rest]).ravel()))
    )
    with SerialBoard(
        build_sketch(sketch, tmp_path / "build", libraries=[tmp_path / "Arduino/libraries/gesture"])
    ) as board:
        assert board.run(5).decode().split() == [GESTURES[y[60]], GESTURES[y[61]]]
