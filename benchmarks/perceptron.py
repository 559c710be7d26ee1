"""The budget kernel perceptron on simulated chips, and the plots of docs/perceptron.md."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import echomote as em
from benchmarks import common
from echomote.engine.kernel_reference import kernel_values
from echomote.model.kernel import VECTOR_PEAK
from echomote.training.perceptron.design import integer_kernel

LEARNT, SCORED = 4300, 1000
Table = tuple[np.ndarray, np.ndarray]
Split = tuple[Table, Table]
COLOURS = {"random": "#7f7f7f", "pull": "#d55e00", "grid": "#0072b2"}


def read_table(path: Path) -> Table:
    data = em.read(path, task="rows", label_column="label")
    return data.X, data.y


def checkerboard() -> Table:
    """Uniform points in the unit square, on a 4x4 board turned by 0.5 rad about the square's centre."""
    points = np.random.default_rng(0).random((LEARNT + SCORED, 2))
    cosine, sine = np.cos(0.5), np.sin(0.5)
    turned = (points - 0.5) @ [[cosine, sine], [-sine, cosine]]
    return points, np.floor(4 * turned).sum(axis=1).astype(int) % 2


def shuffles(table: Table, count: int) -> Iterator[Split]:
    X, y = table
    for seed in range(count):
        learnt, scored = np.split(np.random.default_rng(seed).permutation(len(y)), [LEARNT])
        yield (X[learnt], y[learnt]), (X[scored], y[scored])


def fitted(train: Table, seed: int, **settings: Any) -> em.BudgetKernelPerceptron:
    return em.BudgetKernelPerceptron(shuffle=False, random_state=seed, **settings).fit(*train)


def on_chip(title: str, splits: list[Split], target: str, simulated: int, **settings: Any) -> list[str]:
    """The first `simulated` splits are learnt and scored on the chip, and any others on the host."""
    accuracies, reports, rules = [], [], Counter[str]()
    for seed, (train, test) in enumerate(splits):
        model = fitted(train, seed, **settings)
        rules[model.rule_] += 1
        if seed < simulated:
            reports.append(report := em.verify(model, *test, target=target, learn=train))
            assert report.mismatches or report.passed, report.problems
        accuracies.append(report.accuracy if seed < simulated else model.score(*test))
    if len(rules) > 1 or "rule" not in settings:
        title += " (" + ", ".join(f"{rule} x{count}" for rule, count in rules.most_common()) + ")"
    print(title, flush=True)
    return [
        title,
        f"`{target}`",
        f"{100 * np.mean(accuracies):.1f} ± {100 * np.std(accuracies):.1f}",
        *(
            f"{max(getattr(report, size) for report in reports):,}"
            for size in ("model_bytes", "flash_bytes", "ram_bytes")
        ),
        f"{np.mean([report.cycles for report in reports]):,.0f}",
        f"{sum(report.mismatches for report in reports)} in {len(reports)}",
    ]


def results(banana: Table, folder: Path, count: int) -> str:
    bananas, boards = list(shuffles(banana, count)), list(shuffles(checkerboard(), count))
    digits, digits_test = (read_table(folder / f"pendigits_{part}.csv") for part in ("train", "test"))
    orders = [np.random.default_rng(seed).permutation(len(digits[1])) for seed in range(min(count, 5))]
    pendigits = [((digits[0][order], digits[1][order]), digits_test) for order in orders]
    rows = []
    for bits, vectors in ((4, 62), (6, 43)):
        title = f"Banana, `random`, {vectors} vectors"
        rows.append(
            on_chip(
                f"{title} of {bits} bits",
                bananas,
                "attiny2313",
                count,
                rule="random",
                bits=bits,
                model_bytes=70,
            )
        )
        rows.append(
            on_chip(f"{title} in float", bananas, "uno", 1, rule="random", precision="float", budget=vectors)
        )
    rows += [
        on_chip("Banana, `pull`, 7 bits", bananas, "attiny2313", 2, rule="pull", bits=7, model_bytes=70),
        on_chip("Banana, default", bananas, "attiny2313", count, model_bytes=70),
        on_chip("checkerboard, default", boards, "attiny2313", count, model_bytes=70),
        on_chip("pendigits, default", pendigits, "uno", 1, model_bytes=1024),
    ]
    header = [
        "data and rule",
        "target",
        "accuracy %",
        "model B",
        "flash B",
        "RAM B",
        "cycles a row",
        "mismatches in runs",
    ]
    return common.table(header, rows)


def integer_against_float(banana: Table, count: int = 300) -> str:
    """Random replacement is so noisy that a gap of one point shows only over hundreds of shuffles."""
    splits, rows = list(shuffles(banana, count)), []
    for bits, vectors in ((4, 62), (6, 43)):
        row = [f"{vectors} vectors, {bits} bits"]
        for settings in ({"bits": bits}, {"precision": "float"}):
            accuracies = [
                100
                * fitted(train, seed, rule="random", budget=vectors, kernel_width=2**-6, **settings).score(
                    *test
                )
                for seed, (train, test) in enumerate(splits)
            ]
            row.append(f"{np.mean(accuracies):.1f} ± {np.std(accuracies) / count**0.5:.1f}")
        rows.append(row)
    return common.table([f"`random`, {count} shuffles", "integer %", "float %"], rows)


def plot_kernel_error() -> Figure:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    shape, error = figure.subplots(1, 2, sharex=True)
    gaps = np.arange(128)
    for power in (-8, -6, -4, -2):
        exact = np.exp(-((gaps / 256) ** 2) / 2.0**power)
        table = kernel_values(integer_kernel(2.0**power, 256, VECTOR_PEAK), gaps**2) / VECTOR_PEAK
        (line,) = shape.step(gaps / 256, table, where="mid", label=f"width $2^{{{power}}}$")
        shape.plot(gaps / 256, exact, color=line.get_color(), linewidth=0.7, linestyle="--")
        error.plot(gaps / 256, table - exact, linewidth=0.9)
    shape.set(title="The 8-bit table, and the exact kernel (dashed)", xlabel="distance", ylabel="kernel")
    error.set(title="Table minus exact", xlabel="distance", ylabel="error")
    shape.legend(frameon=False, loc="upper right")
    return figure


def plot_bits(tables: dict[str, Table], count: int) -> Figure:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for axes, (name, table) in zip(figure.subplots(1, 2, sharey=True), tables.items(), strict=True):
        splits = list(shuffles(table, count))
        for rule, colour in COLOURS.items():
            accuracies = np.array(
                [
                    [
                        fitted(train, seed, rule=rule, bits=bits, model_bytes=70).score(*test)
                        for seed, (train, test) in enumerate(splits)
                    ]
                    for bits in range(1, 9)
                ]
            )
            axes.plot(range(1, 9), 100 * accuracies.mean(axis=1), "o-", color=colour, label=rule)
        axes.set(
            title=f"{name} in 70 B, mean of {count} shuffles", xlabel="bits an attribute", ylabel="accuracy %"
        )
        axes.grid(alpha=0.3)
        axes.label_outer()
    figure.axes[0].legend(frameon=False, loc="lower right")
    return figure


def plot_boundaries(tables: dict[str, Table]) -> Figure:
    figure = Figure(figsize=(9, 6.2), layout="constrained")
    for panels, (name, table) in zip(figure.subplots(2, 3), tables.items(), strict=True):
        train, (X, y) = next(shuffles(table, 1))
        mesh = np.meshgrid(*np.linspace(X.min(axis=0), X.max(axis=0), 250).T)
        for axes, rule in zip(panels, COLOURS, strict=True):
            model = fitted(train, 0, rule=rule, model_bytes=70)
            second = model.predict(np.column_stack([axis.ravel() for axis in mesh])) == model.classes_[1]
            axes.contourf(*mesh, second.reshape(mesh[0].shape), [-1, 0.5, 2], colors=["#d6e8f5", "#fbe0cc"])
            axes.scatter(*X.T, s=3, c=np.where(y == model.classes_[1], COLOURS["pull"], COLOURS["grid"]))
            axes.set(title=f"{name}, {rule}: {model.score(X, y):.1%}", xticks=[], yticks=[])
    return figure


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--shuffles", type=int, default=20)
    parser.add_argument("--plots", action="store_true", help="redraw the plots instead")
    options = parser.parse_args()
    folder = options.data / "tabular"
    tables = {"Banana": read_table(folder / "banana.csv"), "Checkerboard": checkerboard()}
    if not options.plots:
        common.show("perceptron", results(tables["Banana"], folder, options.shuffles), options.publish)
        common.show("perceptron-precision", integer_against_float(tables["Banana"]), options.publish)
        return
    common.FIGURES.mkdir(exist_ok=True)
    plots = {
        "kernel": plot_kernel_error(),
        "bits": plot_bits(tables, 5),
        "boundaries": plot_boundaries(tables),
    }
    for name, figure in plots.items():
        figure.savefig(common.FIGURES / f"perceptron-{name}.png", dpi=100)


if __name__ == "__main__":
    main()
