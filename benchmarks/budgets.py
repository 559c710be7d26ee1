"""What chosen rings give under a budget: on the 30 sets beside forests and MultiRocket, and on HAPT.

Each result is kept in benchmarks/cache. To measure a changed product, delete the `echomote-*` folders there.
"""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

import echomote as em
from benchmarks import common
from benchmarks.datasets import ALL_SETS, CLASSIFICATION, classification, hapt
from benchmarks.peers import chip, forest, minirocket
from benchmarks.peers.cache import cached

TIMED_RECORDINGS = 10
HAPT_SEEDS = range(3)
HAPT_GROUP = ("sitting", "lying", "upstairs")

Result = dict[str, Any]


def lean(train: em.Dataset) -> int:
    """About what a forest on window statistics costs on a Cortex-M4."""
    return int(45 * np.median([x.size for x in train.X]) + 4000)


BUDGETS: dict[str, Callable[[em.Dataset], dict[str, Any]]] = {
    "lean": lambda train: {"target": "cortex-m4", "max_cycles": lean(train)},
    "5 x lean": lambda train: {"target": "cortex-m4", "max_cycles": 5 * lean(train)},
    "32 KB": lambda _: {"target": "cortex-m0", "max_flash": 32 * 1024},
    "256 KB": lambda _: {"target": "cortex-m4", "max_flash": 256 * 1024, "n_trials": 0},
}


def measured(train: em.Dataset, test: em.Dataset, seed: int = 0, **options: Any) -> Result:
    """Where no model fits, the answer is the commonest class."""
    search = em.ESNSearch(em.ESNClassifier(random_state=seed), random_state=seed, n_jobs=1, **options)
    try:
        model = search.fit(train.X, train.y, groups=train.groups).best_estimator_
    except em.BudgetError:
        commonest = max(train.classes, key=train.classes.__getitem__)
        return {"accuracy": 100 * np.mean(test.y == commonest), "reported": np.nan, "flash": 0, "cost": 0}
    proof = em.verify(model, chip.typical(test.X, TIMED_RECORDINGS), target=search.target)
    if not proof.passed:
        raise SystemExit(" ".join(proof.problems))
    kept = [trial for trial in search.front_ if trial["number"] == model.notes_["search"]["chosen"]]
    return {
        "accuracy": 100 * model.score(test.X, test.y),
        "reported": 100 * kept[0]["accuracy"] if kept else np.nan,
        "flash": proof.flash_bytes,
        "cost": proof.instructions,
    }


def under(folder: Path, name: str, budget: str) -> Result:
    def compute() -> Result:
        train, test = classification(folder, name)
        return measured(train, test, **BUDGETS[budget](train))

    return cached(compute, "echomote-budgets", set=name, budget=budget)


def forest_result(folder: Path, name: str, trees: int) -> Result:
    found = forest.result(folder, name, trees)
    cost = found.cost("cortex-m4")
    return {"accuracy": 100 * found.accuracy, "flash": cost.flash_bytes, "cost": cost.mean}


def at_cost_of(folder: Path, name: str, peer: Result) -> Result:
    limits = {"max_flash": peer["flash"], "max_cycles": int(peer["cost"])}

    def compute() -> Result:
        return measured(*classification(folder, name), target="cortex-m4", n_trials=0, **limits)

    return cached(compute, "echomote-budgets", set=name, **limits)


def column(results: list[Result], key: str) -> np.ndarray:
    return np.array([each[key] for each in results], float)


def sets_table(columns: dict[str, list[Result]], multirocket: list[float]) -> str:
    accuracies = np.column_stack([*(column(each, "accuracy") for each in columns.values()), multirocket])
    rows = [
        [name, *(f"{value:.1f}" for value in row)] for name, row in zip(ALL_SETS, accuracies, strict=True)
    ]
    rows.append(["**mean**", *(f"**{value:.2f}**" for value in accuracies.mean(axis=0))])
    rows.append(
        ["mean of the 13", *(f"{x:.2f}" for x in accuracies[np.isin(ALL_SETS, CLASSIFICATION)].mean(0))]
    )
    gaps = [column(each, "reported") - column(each, "accuracy") for each in columns.values()]
    for title, middle in (("mean", np.nanmean), ("median", np.nanmedian)):
        cells = ("-" if np.isnan(each).all() else f"{middle(each):+.2f}" for each in gaps)
        rows.append([f"reported less test, {title}", *cells, "-"])
    for title, key in (("median flash, B", "flash"), ("median instructions", "cost")):
        rows.append([title, *(f"{np.median(column(each, key)):,.0f}" for each in columns.values()), "-"])
    return common.table(["set", *columns, "MultiRocket"], rows)


def forests_table(pairs: dict[int, tuple[list[Result], list[Result]]]) -> str:
    rows = []
    for trees, (theirs, ours) in pairs.items():
        lead = column(ours, "accuracy") - column(theirs, "accuracy")
        costs = (f"{np.median(column(theirs, key)):,.0f}" for key in ("flash", "cost"))
        means = (f"{column(each, 'accuracy').mean():.2f}" for each in (theirs, ours))
        counts = f"{np.sum(lead > 0)} / {np.sum(lead == 0)} / {np.sum(lead < 0)}"
        rows.append([trees, *costs, *means, counts, np.sum(column(ours, "flash") == 0)])
    header = ["trees", "median flash, B", "median instructions", "forest, %", "echomote at that cost, %"]
    return common.table([*header, "sets ahead / level / behind", "sets where nothing fits"], rows)


def plot(ours: dict[str, list[Result]], forests: dict[int, list[Result]], multirocket: float) -> None:
    figure, panels = plt.subplots(1, 2, figsize=(8, 3.6), sharey=True, layout="constrained")
    points = {f"echomote, {name}": each for name, each in ours.items()}
    points |= {f"forest of {trees}": each for trees, each in forests.items()}
    for axes, key, title in zip(panels, ("flash", "cost"), ("flash, B", "instructions"), strict=True):
        for (name, results), marker in zip(points.items(), "oD*Pos^", strict=True):
            place = np.median(column(results, key)), column(results, "accuracy").mean()
            axes.plot(*place, marker, color="C0" if "echomote" in name else "C2", label=name)
        axes.axhline(multirocket, color="C1", linestyle="--", label="MultiRocket, on the host")
        axes.set(xscale="log", xlabel=f"median {title}")
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("mean accuracy of the 30 sets, %")
    handles = panels[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside upper center", ncols=4, frameon=False, fontsize=8)
    figure.savefig(common.FIGURES / "field.png", dpi=110)


def sets_section(folder: Path, publish: bool) -> None:
    ours = {budget: [under(folder, name, budget) for name in ALL_SETS] for budget in BUDGETS}
    multirocket = [100 * minirocket.multirocket_accuracy(folder, name) for name in ALL_SETS]
    common.show("budgets", sets_table(ours, multirocket), publish)
    forests = {trees: [forest_result(folder, name, trees) for name in ALL_SETS] for trees in forest.TREES}
    pairs = {
        trees: (theirs, list(map(partial(at_cost_of, folder), ALL_SETS, theirs)))
        for trees, theirs in forests.items()
    }
    common.show("forests", forests_table(pairs), publish)
    if publish:
        plot(ours, forests, float(np.mean(multirocket)))


def hapt_section(folder: Path, publish: bool) -> None:
    parts = hapt(folder)
    grouped = [replace(part, y=np.isin(part.y, HAPT_GROUP)) for part in parts]
    tasks = {
        "six activities, 50,000 instructions on `cortex-m4`": (parts, "cortex-m4", {"max_cycles": 50_000}),
        "sitting, lying and upstairs against the rest, 3 KB on `cortex-m0`": (
            grouped,
            "cortex-m0",
            {"max_flash": 3072},
        ),
    }
    rows = []
    for title, (data, target, limit) in tasks.items():
        runs = [
            cached(
                partial(measured, *data, seed, target=target, **limit), "echomote-hapt", **limit, seed=seed
            )
            for seed in HAPT_SEEDS
        ]
        accuracy = column(runs, "accuracy")
        cells = [f"{accuracy.mean():.2f} ({accuracy.min():.1f} to {accuracy.max():.1f})"]
        cells += [f"{column(runs, 'reported').mean():.2f}"]
        rows.append([title, *cells, *(f"{column(runs, key).max():,.0f}" for key in ("flash", "cost"))])
    header = ["task", "accuracy %", "reported %", "most flash, B", "most instructions"]
    common.show("hapt", common.table(header, rows), publish)


def main() -> None:
    parser = common.parser(__doc__)
    sections = {"sets": sets_section, "hapt": hapt_section}
    parser.add_argument("--only", nargs="+", default=list(sections), choices=list(sections))
    options = parser.parse_args()
    warnings.simplefilter("ignore", em.EchomoteWarning)
    for name in options.only:
        sections[name](options.data, options.publish)


if __name__ == "__main__":
    main()
