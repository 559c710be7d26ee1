"""The perceptron from the command line, through to the example firmware."""

import json
import subprocess
import sys
from pathlib import Path

import needs
import numpy as np
import pytest
from boards import SerialBoard
from sklearn.datasets import make_moons

import echomote as em
from echomote.cli import main
from echomote.targets.chips import get_target

EXAMPLE = Path(__file__).parents[2] / "examples" / "attiny2313"
TRAIN = ["train", "train.csv", "-o", "m.mote", "--model", "perceptron", "--label-column", "label"]


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = make_moons(1300, noise=0.15, random_state=0)
    lines = [f"{a:.4f},{b:.4f},{['-1', '1'][label]}" for (a, b), label in zip(X, y, strict=True)]
    Path("train.csv").write_text("\n".join(["a,b,label", *lines[:1000]]))
    Path("test.csv").write_text("\n".join(["a,b,label", *lines[1000:]]))


def as_json(capsys, *arguments):
    assert main([*arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_train_then_learn_on_the_chip(capsys):
    needs.programs(*get_target("attiny2313").missing_tools())
    trained = as_json(capsys, *TRAIN, "--test", "test.csv", "--target", "attiny2313")
    assert trained["accuracy"] > 0.95 and trained["model_bytes"] <= 70
    assert trained["budget"]["measured"] and trained["budget"]["max_ram"] == 128
    assert as_json(capsys, "evaluate", "m.mote", "test.csv")["accuracy"] == trained["accuracy"]
    assert as_json(capsys, "inspect", "m.mote")["rule"] == trained["rule"]
    assert as_json(capsys, "verify", "m.mote", "test.csv")["accuracy"] == trained["accuracy"]
    learnt = as_json(capsys, "verify", "m.mote", "test.csv", "--learn", "train.csv")
    assert (learnt["mismatches"], learnt["rows_learnt"], learnt["memory_matches"]) == (0, 1000, True)
    assert learnt["accuracy"] > 0.95 and learnt["ram_bytes"] == trained["ram_bytes"]
    assert main(["predict", "m.mote", "test.csv"]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 301


def test_the_published_rule_packs_62_vectors_into_70_bytes(capsys):
    assert main([*TRAIN, "--rule", "random", "--bits", "4", "--model-bytes", "70"]) == 0
    assert em.load("m.mote").model_.readout.capacity == 62


def test_an_open_size_shrinks_to_meet_a_limit_on_time(capsys):
    needs.programs(*get_target("uno").missing_tools())
    options = ["--target", "uno", "--rule", "pull", "--max-cycles", "3000", "--test", "test.csv"]
    assert 2000 < as_json(capsys, *TRAIN, *options)["cycles"] <= 3000


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--model-bytes", "1", "--bits", "8"], 1, "hold no vector"),
        (["--budget", "0"], 2, "budget must be a whole number"),
        (["--bits", "9"], 2, "from 1 to 8"),
        (["--rule", "best"], 2, "auto, grid, pull or random"),
        (["--target", "attiny2313", "--rule", "pull", "--model-bytes", "200"], 1, "does not fit attiny2313"),
        (["--target", "attiny2313", "--max-ram", "40"], 1, "before its first vector"),
        (["--target", "esp32", "--max-cycles", "100"], 1, "where 100 are allowed"),
        (["--units", "50"], 2, "does not apply"),
    ],
)
def test_impossible_requests_are_explained(options, status, message, capsys):
    assert main([*TRAIN, *options]) == status
    assert message in capsys.readouterr().err
    assert not Path("m.mote").exists()


def test_a_label_that_training_never_saw_cannot_be_learnt(capsys):
    Path("more.csv").write_text("a,b,label\n0.1,0.2,1\n0.3,0.1,7\n")
    assert main([*TRAIN, "--budget", "10"]) == 0
    assert main(["verify", "m.mote", "test.csv", "--learn", "more.csv"]) == 2
    assert "'7' was never declared" in capsys.readouterr().err


def test_the_example_firmware_learns_over_its_uart(tmp_path):
    needs.programs("make", "echomote", *get_target("attiny2313").missing_tools())
    subprocess.run(["make", "-C", EXAMPLE, f"BUILD={tmp_path}", f"PYTHON={sys.executable}"], check=True)
    model = em.load("shape.mote")
    rows = np.random.default_rng(1).integers(-200, 1300, (150, 2))
    with SerialBoard(tmp_path / "firmware.elf", "attiny2313") as board:
        assert board.sizes.flash_bytes <= 2048
        assert board.ask("512, 200\r") == "ring"
        for x, y in rows:  # a new concept, on top of what was learnt in training
            assert board.ask(f"{x},{y},{int(x > y)}") == model.predict([[x, y]])[0]
            model.partial_fit([[x, y]], model.classes_[[int(x > y)]])
        assert board.ask("99999,-99999") == model.predict([[99999, -99999]])[0]
        assert {board.ask(line) for line in ("1", "1,2,2", "1,2,0,4", "1,,2", "1.5,2", "1;2")} == {"error"}
        assert [board.ask(line) for line in ("c", "1,2", "r", "512,200")] == ["ok", "empty", "ok", "ring"]
        assert board.ram_bytes <= 128
