import io
import json
import runpy
from pathlib import Path

import needs
import numpy as np
import pandas as pd
import pytest

import echomote as em
from echomote.cli import main

QUICK = ["--trials", "0", "--units", "40"]


@pytest.fixture
def log(tmp_path):
    level = em.mackey_glass(900)
    table = pd.DataFrame(
        {"time": np.arange(900) / 10, "level": level, "flow": 20 + 5 * np.roll(level, 4) ** 2}
    )
    table.to_csv(tmp_path / "log.csv", index=False)
    return tmp_path / "log.csv"


@pytest.fixture
def run(capsys):
    def run(*arguments, status=0):
        found = main(list(map(str, arguments)))
        output = capsys.readouterr()
        assert (found or 0) == status, output.err
        return output.err if status else json.loads(output.out) if "--json" in arguments else output.out

    return run


def test_a_soft_sensor_from_log_to_chip(log, run):
    needs.programs("gcc")
    model, report = log.with_suffix(".mote"), log.with_suffix(".html")
    options = ["--task", "regress", "--label-column", "flow", "--precision", "int", "--report", report]
    trained = run("train", log, "-o", model, *options, *QUICK, "--json")
    assert trained["nmse"] < 0.01 < trained["baselines"]["last_value"]
    assert (trained["scored"], trained["channels"], trained["targets"]) == (180, ["level"], ["flow"])
    assert "Prediction against truth" in report.read_text()

    rows = pd.read_csv(io.StringIO(run("predict", model, log)))
    np.testing.assert_allclose(
        rows["prediction"], em.load(model).predict(pd.read_csv(log)["level"])[:, 0], rtol=1e-6
    )
    assert (rows["low"] <= rows["prediction"]).all()
    verified = run("verify", model, log, "--json")
    assert (verified["mismatches"], verified["steps"]) == (0, 900)
    assert verified["nmse"] == pytest.approx(run("evaluate", model, log, "--json")["nmse"])
    assert "flow" in run("inspect", model)


@pytest.mark.parametrize("named", [True, False])
def test_a_forecast_is_scored_by_horizon(log, run, named):
    model, report = log.with_suffix(".mote"), log.with_suffix(".html")
    run(
        "train",
        log,
        "-o",
        model,
        "--task",
        "forecast",
        "--horizon",
        3,
        *QUICK,
        *["--label-column", "level"] * named,
    )
    scores = run("evaluate", model, log, "--report", report, "--json")
    assert [row["horizon"] for row in scores["by_horizon"]] == [1, 2, 3]
    assert all(row["nmse"] < row["baselines"]["last_value"] / 4 for row in scores["by_horizon"])
    assert "Error by horizon" in report.read_text()
    rows, level = pd.read_csv(io.StringIO(run("predict", model, log))), pd.read_csv(log)["level"]
    for column, lead in (("prediction", 3), ("prediction+1", 1)):
        np.testing.assert_allclose(
            rows[column + " level" * (not named)][100:-lead], level[100 + lead :], atol=0.02
        )


def test_a_forecast_goes_on_past_the_end(log, run):
    model = log.with_suffix(".mote")
    run("train", log, "-o", model, "--task", "forecast", "--channels", "level", "--trials", 0)
    rows = pd.read_csv(io.StringIO(run("predict", model, log, "--steps", 20)))
    assert rows["step"].tolist() == list(range(900, 920))
    np.testing.assert_allclose(rows["prediction"], em.mackey_glass(920)[900:], atol=0.02)


def test_one_number_a_recording_from_a_ts_file(tmp_path, run):
    lines = [
        ",".join(map(str, np.sin(rate * np.arange(40)))) + f":{rate}" for rate in np.linspace(0.2, 0.8, 40)
    ]
    header = "@problemName rates\n@timeStamps false\n@univariate true\n@targetLabel true\n@data\n"
    (tmp_path / "rates.ts").write_text(header + "\n".join(lines))
    options = ["--trials", 2, "--units", 40, "--report", tmp_path / "r.html", "--json"]
    assert run("train", tmp_path / "rates.ts", "-o", tmp_path / "m.mote", *options)["nmse"] < 0.1
    assert len(run("predict", tmp_path / "m.mote", tmp_path / "rates.ts", "--json")["predictions"]) == 40


def test_bad_series_get_clear_errors(log, run):
    train = ["train", log, "-o", log.with_suffix(".mote"), "--task", "forecast", *QUICK]
    assert "too short" in run(*train, "--horizon", 898, status=2)
    assert "--horizon" in run(*train, "--horizon", "soon", status=2)
    pd.read_csv(log)[::-1].to_csv(log, index=False)
    assert "backwards" in run(*train, status=2)


@pytest.mark.parametrize("name", ["soft_sensor", "forecast"])
def test_the_examples_run(name, tmp_path, monkeypatch, capsys):
    needs.programs("gcc")
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py"), run_name="__main__")
    assert "NMSE" in capsys.readouterr().out


def test_an_output_range_is_kept_and_shown(log, run):
    model = log.with_suffix(".mote")
    train = ["train", log, "-o", model, "--task", "regress", "--label-column", "flow", *QUICK]
    run(*train, "--output-range", "23..")
    assert "flow is at least 23" in run("inspect", model)
    assert pd.read_csv(io.StringIO(run("predict", model, log)))["prediction"].min() == pytest.approx(23)
    assert "LOW..HIGH" in run(*train, "--output-range", "23", status=2)


def test_train_warns_of_a_marker_for_missing_values(log, capsys):
    table = pd.read_csv(log)
    table.loc[100:104, "level"] = -200
    table.to_csv(log, index=False)
    assert not main(["train", str(log), "-o", str(log.with_suffix(".mote")), "--task", "forecast", *QUICK])
    assert "level is -200 at 5 steps" in capsys.readouterr().err
