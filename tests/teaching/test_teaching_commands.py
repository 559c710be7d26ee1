"""The command line, from folders of recordings to a taught or watchful Uno."""

import csv
import io
import json

import needs
import numpy as np
import pytest
from strategies import waves
from typer.testing import CliRunner

from echomote.cli import app
from echomote.targets.chips import get_target


@pytest.fixture
def run(tmp_path, monkeypatch):
    needs.programs(*get_target("uno").missing_tools())
    monkeypatch.chdir(tmp_path)
    for folder, labels, count, seed in [("old", "abc", 48, 0), ("new", "d", 20, 1), ("test", "abcd", 12, 2)]:
        for number, (x, label) in enumerate(zip(*waves(count, classes=4, seed=seed), strict=True)):
            if "abcd"[label] in labels:
                (place := tmp_path / folder / "abcd"[label]).mkdir(parents=True, exist_ok=True)
                np.savetxt(place / f"{number}.csv", x, delimiter=",", header="x,y,z", comments="")

    def run(line):
        result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in line else result.stdout

    return run


def test_a_teachable_model_for_the_uno(run):
    trained = run("train old -o m.mote --teachable 2 --target uno --units 32 --trials 2 --json")
    assert trained["model_bytes"] == 102 and trained["ram_bytes"] <= 1024
    result = run("verify m.mote test --learn new --json")
    assert result["passed"] and result["memory_matches"] and result["accuracy"] > 0.9


def test_a_detector_for_the_uno(run):
    run("train old -o m.mote --task anomaly --normal a --false-alarm-rate 0.1 --target uno --report r.html")
    scores = run("evaluate m.mote test --json")
    assert scores["auroc"] == 1 and scores["per_class"]["a"]["normal"]
    rows = list(csv.DictReader(io.StringIO(run("predict m.mote test"))))
    assert sum(row["prediction"] == "anomaly" for row in rows) == scores["alarms"] > 0
    assert run("verify m.mote test --learn new --json")["passed"]
