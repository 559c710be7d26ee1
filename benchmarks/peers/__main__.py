"""Computes every peer's figures that are not yet cached, and prints them. From nothing it takes an hour."""

from pathlib import Path

import numpy as np

from benchmarks.common import parser, show, table
from benchmarks.datasets import CLASSIFICATION
from benchmarks.peers import forest, minirocket, rnn, rnn_on_chip

RNN_TARGETS = ("cortex-a53", "cortex-m4", "uno")
FOREST_TARGETS = ("cortex-m0", "cortex-m4")


def percent(accuracies: list[float]) -> str:
    return f"{100 * np.mean(accuracies):.2f} ± {100 * np.std(accuracies, ddof=1):.2f}"


def network_row(folder: Path, kind: str, padded: bool) -> list[object]:
    seeds = rnn.SEEDS
    results = [rnn.result(folder, kind, padded, seed) for seed in seeds]
    costs = [rnn_on_chip.cost(folder, kind, target, padded) for target in RNN_TARGETS]
    return [
        kind + (", padded" if padded else ""),
        percent([result.accuracy for result in results]),
        percent([rnn_on_chip.exported(folder, kind, True, padded, seed).accuracy for seed in seeds]),
        f"{np.mean([result.seconds for result in results]):.0f}",
        f"{results[0].parameters:,}",
        *(f"{cost.mean:,.0f}" if cost else "does not fit" for cost in costs),
    ]


def forest_row(folder: Path, trees: int) -> list[object]:
    results = [forest.result(folder, name, trees) for name in CLASSIFICATION]
    row: list[object] = [trees, f"{100 * np.mean([result.accuracy for result in results]):.2f}"]
    for target in FOREST_TARGETS:
        costs = [cost for result in results if (cost := result.cost(target))]
        flash, instructions = np.median([(cost.flash_bytes, cost.mean) for cost in costs], axis=0)
        row.append(f"{flash:,.0f} B, {instructions:,.0f} instructions ({len(costs)} fit)")
    return row


def minirocket_row(folder: Path, name: str) -> list[object]:
    few = [minirocket.accuracy(folder, name, 5, seed) for seed in range(3)]
    return [name, f"{100 * minirocket.accuracy(folder, name):.2f}", percent(few)]


def main() -> None:
    folder = parser(__doc__).parse_args().data
    rows = [minirocket_row(folder, name) for name in CLASSIFICATION]
    show("MiniRocket", table(["set", "accuracy", "5 a class"], rows), publish=False)
    header = ["trees", "mean accuracy", *(f"{target}, median" for target in FOREST_TARGETS)]
    show("Forests", table(header, [forest_row(folder, trees) for trees in forest.TREES]), publish=False)
    rows = [network_row(folder, kind, False) for kind in rnn.KINDS]
    rows += [network_row(folder, kind, True) for kind in ("gru", "fastgrnn")]
    header = ["network", "accuracy", "in int8", "CPU seconds", "parameters", *RNN_TARGETS]
    show("Networks", table(header, rows), publish=False)


if __name__ == "__main__":
    main()
