"""Classification accuracy on the host: the letters by topology, and the 13 sets beside MiniRocket."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import echomote as em
from benchmarks import common
from benchmarks.datasets import CLASSIFICATION, classification, letter_split, letters
from benchmarks.peers import minirocket

LETTER_SEEDS = range(10)
SET_SEEDS = range(3)
FEW = 5


def letter_parts(
    folder: Path, seeds: range, padded: bool = False
) -> Iterator[tuple[int, em.Dataset, em.Dataset]]:
    """Each seed with its 55% to train on and its 20% to test on. The validation part goes unused."""
    data = letters(folder, padded)
    for seed in seeds:
        train, _, test = letter_split(data.y, seed)
        yield seed, data.subset(train), data.subset(test)


def accuracy(estimator: em.ESNClassifier | em.ESNSearch, train: em.Dataset, test: em.Dataset) -> float:
    return 100 * float(estimator.fit(train.X, train.y).score(test.X, test.y))


def spread(values: list[float]) -> str:
    return f"{np.mean(values):.2f} ± {np.std(values, ddof=1):.2f}"


def letters_table(folder: Path) -> str:
    parts, rows = list(letter_parts(folder, LETTER_SEEDS)), []
    for topology in ("bank", "random", "crj", "deep"):
        scores = [
            accuracy(em.ESNClassifier(topology=topology, random_state=seed), *split) for seed, *split in parts
        ]
        rows.append([f"`{topology}`" + (" (default)" if topology == "bank" else ""), spread(scores)])
    return common.table(["topology, untuned", "accuracy %"], rows)


def set_row(folder: Path, name: str) -> list[float]:
    train, test = classification(folder, name)
    few = [train.subset(minirocket.few_per_class(train.y, FEW, seed)) for seed in SET_SEEDS]
    columns = [
        [accuracy(em.ESNClassifier(random_state=seed), train, test) for seed in SET_SEEDS],
        [accuracy(em.ESNClassifier(random_state=seed, precision="int"), train, test) for seed in SET_SEEDS],
        [accuracy(em.ESNClassifier(), train, test)],
        [accuracy(em.ESNSearch(), train, test)],
        [100 * minirocket.accuracy(folder, name, None, seed) for seed in SET_SEEDS],
        [accuracy(em.ESNClassifier(random_state=seed), few[seed], test) for seed in SET_SEEDS],
        [100 * minirocket.accuracy(folder, name, FEW, seed) for seed in SET_SEEDS],
    ]
    return [float(np.mean(column)) for column in columns]


def with_means(rows: list[list[float]]) -> list[list[str]]:
    body = [
        [name, *(f"{value:.1f}" for value in row)] for name, row in zip(CLASSIFICATION, rows, strict=True)
    ]
    return [*body, ["**mean**", *(f"**{value:.2f}**" for value in np.mean(rows, axis=0))]]


def main() -> None:
    options = common.parser(__doc__).parse_args()
    header = ["set", "default", "integer", "default, seed 0", "searched, seed 0", "MiniRocket"]
    header += [f"default, {FEW} a class", f"MiniRocket, {FEW} a class"]
    rows = with_means([set_row(options.data, name) for name in CLASSIFICATION])
    common.show("sets", common.table(header, rows), options.publish)
    common.show("letters", letters_table(options.data), options.publish)


if __name__ == "__main__":
    main()
