"""Recordings as their authors saved them: from a folder to verified Uno firmware, beside MiniRocket."""

import contextlib
import io
import json
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold

import echomote as em
from benchmarks.common import parser, show, table
from benchmarks.peers.cache import cached
from benchmarks.peers.minirocket import MiniRocket
from echomote.cli import main as command_line
from echomote.cli.tasks import HELD_OUT
from echomote.data import Dataset, holdout

FOLDERS = ("edge_impulse_csv_wand", "edge_impulse_json", "magic_wand_txt")
WATCH = "continuous/watch_exercises.csv.gz"
WINDOW, HOP, FOLDS = 150, 75, 5


def minirocket(name: str, train: Dataset, test: Dataset, seed: int) -> np.ndarray:
    """Its accuracy on raw and on standardised channels."""

    def compute() -> dict[str, Any]:
        peers = (MiniRocket(seed=seed, standardise=standardise) for standardise in (False, True))
        return {"accuracy": np.array([peer.fit(train.X, train.y).score(test.X, test.y) for peer in peers])}

    split = zlib.crc32(np.concatenate(test.X).tobytes())
    return cached(compute, "minirocket_wild", set=name, split=split, seed=seed)["accuracy"]


def split_of(data: Dataset, seed: int) -> tuple[Dataset, Dataset]:
    """The one that `echomote train --seed` makes."""
    train, test = data.official_split() or map(data.subset, holdout(data, HELD_OUT, seed))
    return train, test


def subject_folds(data: Dataset) -> Iterator[tuple[Dataset, Dataset]]:
    for train, test in GroupKFold(FOLDS).split(data.y, groups=data.groups):
        yield data.subset(train), data.subset(test)


def run(*arguments: object) -> dict[str, Any]:
    with contextlib.redirect_stdout(io.StringIO()) as output:
        status = command_line([*map(str, arguments), "--json"])
    if status:
        raise SystemExit(f"echomote {arguments[0]} ended with status {status}: {output.getvalue()}")
    return json.loads(output.getvalue())


def folder_row(folder: Path, seeds: int) -> list[object]:
    data, ours, theirs = em.read(folder), [], []
    with tempfile.TemporaryDirectory() as work:
        for seed in range(seeds):
            train, test = split_of(data, seed)
            trained = run("train", folder, "-o", f"{work}/{seed}.mote", "--target", "uno", "--seed", seed)
            assert trained["tested_on"] == len(test)
            ours.append(trained["accuracy"])
            theirs.append(minirocket(folder.name, train, test, seed))
        chip = run("verify", f"{work}/0.mote", folder)
    return [
        f"`{folder.name}`",
        len(test),
        f"{100 * np.mean(ours):.1f}",
        f"{100 * np.mean(theirs, axis=0).max():.1f}",
        f"{chip['mismatches']} of {chip['recordings']}",
        *(f"{chip[name]:,.0f}" for name in ("flash_bytes", "ram_bytes", "cycles")),
    ]


def watch_row(path: Path) -> list[object]:
    data, ours, theirs, sizes = em.read(path, window=WINDOW, hop=HOP), [], [], []
    for train, test in subject_folds(data):
        ours.append(em.ESNClassifier().fit(train.X, train.y, groups=train.groups).score(test.X, test.y))
        theirs.append(minirocket("watch", train, test, 0))
        sizes.append(len(test))
    means = (np.average(ours, weights=sizes), np.average(theirs, axis=0, weights=sizes).max())
    return [f"{len(data):,}", *(f"{100 * mean:.1f}" for mean in means)]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--seeds", type=int, default=3)
    arguments = options.parse_args()
    header = ["windows", "echomote, default, %", "MiniRocket, %"]
    show("watch", table(header, [watch_row(arguments.data / WATCH)]), arguments.publish)
    header = [
        "folder",
        "tested on",
        "echomote on the Uno, %",
        "MiniRocket, %",
        "mismatches",
        "flash, B",
        "RAM, B",
        "cycles",
    ]
    rows = [folder_row(arguments.data / "wild" / name, arguments.seeds) for name in FOLDERS]
    show("wild", table(header, rows), arguments.publish)


if __name__ == "__main__":
    main()
