"""Describes what a release promises to keep. `python tests/released.py FOLDER` freezes the checkout's own.

tests/releases/ holds a folder for each release, named after its commit. Never rewrite one.
"""

import contextlib
import inspect
import io
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import typer
from strategies import waves

import echomote as em
import echomote.data
from echomote.cli import app, main
from echomote.targets.chips import get_target

TESTS = Path(__file__).parent
RELEASES = sorted((TESTS / "releases").glob("*/"))
MODELS = {path.stem: path for path in sorted((TESTS / "model" / "frozen").glob("format*/*.mote"))}
CHIPS = ["uno", "cortex-m4"]


def frozen_inputs(name):
    return np.array(json.loads(MODELS[name].with_suffix(".json").read_text())["X"])


def signatures():
    """Each public function's and method's parameters, as [name, kind, default]; None for any other member."""
    named = {name: getattr(em, name) for name in em.__all__}
    named |= {f"data.{name}": getattr(echomote.data, name) for name in echomote.data.__all__}
    estimators = [em.load(path) for path in MODELS.values()]
    results = [each.stream() for each in estimators if hasattr(each, "stream")]
    results.append(em.verify(em.load(MODELS["bank_float"]), frozen_inputs("bank_float")))
    found = {name: _parameters(each) for name, each in named.items()}
    classes = {name: each for name, each in named.items() if inspect.isclass(each)}
    for name, owner in (classes | {type(each).__name__: each for each in results}).items():
        for member in dir(owner):
            homes = [
                each
                for each in inspect.getmro(owner if name in classes else type(owner))
                if member in vars(each)
            ]
            if member[0] != "_" and all(each.__module__.startswith("echomote") for each in homes[:1]):
                found[f"{name}.{member}"] = _parameters(getattr(owner, member))
    for each in estimators:
        found |= {
            f"{type(each).__name__}.{name}": None for name in vars(each) if re.fullmatch(r"[a-z]\w*_", name)
        }
    return {name: each for name, each in found.items() if not name.endswith("_request")}


def _parameters(function):
    if not callable(function) or (inspect.isclass(function) and issubclass(function, Exception | str)):
        return None
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


def flags():
    root = typer.main.get_command(app)
    return sorted(
        f"{name} {flag}"
        for name, command in [("echomote", root), *root.commands.items()]
        for parameter in command.params
        for flag in [*parameter.opts, *parameter.secondary_opts]
    )


def c_names(name, folder):
    """A header's prototypes, the names of its macros and types, and its enumerators with any values."""
    paths = em.export(em.load(MODELS[name]), folder, name="m", self_test=True)
    text = "".join(path.read_text() for path in paths if path.suffix == ".h")
    text = re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)
    names = re.findall(r"\b(?:M_\w+(?: = -?\d+)?|m_(?!cell)\w*t\b)", text)
    return sorted({*names, *re.findall(r"^\w[^\n#]*\(.*\);", text, re.MULTILINE)})


TRAINING = {
    "classifier": "gestures --trials 2 --target uno --max-flash 4k --sample-rate 50",
    "teachable": "gestures --trials 0 --units 16 --teachable 3 --false-alarm-rate 0.05",
    "stream": "gestures --trials 0 --units 16 --precision int --window 20 --min-confidence 0.5",
    "anomaly": "gestures --task anomaly --normal a --units 16",
    "perceptron": "rows.csv --model perceptron --label-column label --target uno --rule pull --budget 8",
    "regressor": "series.csv --task regress --label-column y --trials 0 --units 8 --precision int --online nlms",
    "forecaster": "series.csv --task forecast --trials 0 --units 8 --precision int --horizon 2 --output-range -9..9",
}


def json_keys(kind, folder):
    """The keys that each command prints for one kind of model, nested ones as a.b."""
    _write_data(folder)
    data = TRAINING[kind].split()[0]
    learn = f"--learn {data}" if kind in ("teachable", "perceptron") else ""
    commands = [
        f"train {TRAINING[kind]} -o m.mote",
        "inspect m.mote",
        f"evaluate m.mote {data}",
        f"predict m.mote {data}",
        f"verify m.mote {data} --target uno {learn}",
        f"verify m.mote {data} --target cortex-m4",
    ]
    if kind == "classifier":
        commands += [f"inspect {data}", "export m.mote", "targets", "demo"]
    keys = set()
    for command in commands:
        with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()) as printed:
            assert main([*command.split(), "--json"]) == 0, command
        keys.update(_paths(command.split()[0], json.loads(printed.getvalue())))
    return sorted(keys)


def _paths(path, value):
    yield path
    if isinstance(value, list):
        for item in value:
            yield from _paths(path, item)
    elif isinstance(value, dict) and not path.endswith((".params", ".settings")):  # those follow the search
        for key, item in value.items():
            yield from _paths(f"{path}.{key}", item)


def _write_data(folder):
    def write(name, header, table):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(folder / name, table, fmt="%.4g", delimiter=",", header=header, comments="")

    for number, (recording, label) in enumerate(zip(*waves(45), strict=True)):
        write(f"gestures/{'abc'[label]}/{number}.csv", "ax,ay,az", recording)
    rows = np.random.default_rng(0).normal(size=(100, 2))
    write("rows.csv", "a,b,label", np.column_stack([rows, rows[:, 0] > 0]))
    write("series.csv", "u,y", np.column_stack(em.narma10(300)))


def compiler_version(target):
    return subprocess.check_output([*get_target(target).compiler, "-dumpversion"], text=True).strip()


def firmware(name, target, folder):
    """The text, data and bss of the model's own object file, and what `verify` measures of it with the driver."""
    estimator, chip = em.load(MODELS[name]), get_target(target)
    em.export(estimator, folder, name="m")
    unfused = [
        "-ffp-contract=off",
        "-U__FP_FAST_FMAF",
    ]  # by the flag alone, as GCC's pragma moves a few bytes
    subprocess.run(
        [*chip.compiler, *chip.flags, "-Os", "-ffreestanding", *unfused, "-c", "m.c"],
        cwd=folder,
        check=True,
    )
    sizes = subprocess.check_output([f"{chip.toolchain}size", "m.o"], cwd=folder, text=True).split()[6:9]
    result = em.verify(estimator, frozen_inputs(name), target=target)
    assert result.passed, result.problems
    figures = {key: getattr(result, key) for key in ("flash_bytes", "ram_bytes", "worst_push")}
    return figures | {"object": list(map(int, sizes)), "time": result.cycles or result.instructions}


SEARCHES = {
    "classifier": lambda **options: em.ESNSearch(em.ESNClassifier(units=16), **options),
    "budget": lambda **options: em.ESNSearch(target="esp32", max_flash=4000, **options),
    "steps": lambda **options: em.ESNSearch(em.ESNRegressor(units=8), **options),
    "recordings": lambda **options: em.ESNSearch(em.ESNRegressor(units=8, pooling="mean"), **options),
}


def search_data(name, folder):
    data = np.load(folder / "searched.npz")
    return (data["u"], data["narma"]) if name == "steps" else (data["X"], data["y"])


def freeze(folder):
    folder.mkdir(parents=True)

    def write(name, content):
        lines = ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in content.items())
        (folder / name).write_text(f"{{\n{lines}\n}}\n")

    def in_scratch(function, *arguments):
        with tempfile.TemporaryDirectory() as scratch:
            return function(*arguments, Path(scratch))

    write("python.json", signatures())
    write("commands.json", {"flags": flags()} | {kind: in_scratch(json_keys, kind) for kind in TRAINING})
    write("c.json", {name: in_scratch(c_names, name) for name in MODELS})
    write("compilers.json", {chip: compiler_version(chip) for chip in CHIPS})
    write("firmware.json", {f"{n} {chip}": in_scratch(firmware, n, chip) for n in MODELS for chip in CHIPS})
    (X, y), (u, narma) = waves(24, channels=2, steps=(24, 24)), em.narma10(300)
    noisy = np.array(X) + np.random.default_rng(0).normal(size=np.shape(X))
    np.savez_compressed(folder / "searched.npz", X=noisy.astype(np.float32), y=y, u=u, narma=narma)
    for name, search in SEARCHES.items():
        search(n_trials=4, study=folder / f"{name}.db").fit(*search_data(name, folder))


if __name__ == "__main__":
    freeze(Path(sys.argv[1]).absolute())
