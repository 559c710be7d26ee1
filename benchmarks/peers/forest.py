"""A random forest on window statistics, exported by emlearn. It is trained on the C's own features."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from benchmarks.datasets import classification
from benchmarks.peers import chip
from benchmarks.peers.cache import cached
from benchmarks.peers.program import Program, program, run_on_host

WINDOW_CHOICES = (1, 2, 4, 8)
TREES = (10, 30, 100)
STATISTICS = 7
LARGEST_SAMPLE = 2047
RECORDINGS_TIMED = 20
NO_FOREST = "#define forest_predict(features, count) 0"


@dataclass(frozen=True)
class Result:
    accuracy: float  # of the C, on the whole official test part
    windows: int
    peer: Program
    timed: list[np.ndarray]

    def cost(self, target: str, optimisation: str = "-Os") -> chip.Cost | None:
        """The mean over 20 test recordings, statistics included, or None where the forest does not fit."""
        return chip.measure(self.peer, self.timed, target, optimisation)


def sensor_counts(train: Sequence[np.ndarray], X: Sequence[np.ndarray]) -> list[np.ndarray]:
    """12-bit samples, or 11 in long recordings, over a range a quarter wider than each channel's in training."""
    samples, largest = np.concatenate(train), LARGEST_SAMPLE >> (max(map(len, train)) > 1023)
    low, high = samples.min(axis=0), samples.max(axis=0)
    reach = np.where(high > low, high - low, 1.0) * 1.25 / 2
    return [np.rint(np.clip((x - (low + high) / 2) / reach, -1, 1) * largest).astype(np.int16) for x in X]


def forest_program(X: Sequence[np.ndarray], windows: int, forest: str) -> Program:
    """C with room for the longest of X."""
    capacity = max(map(len, X))
    if capacity * max(int(np.abs(x).max()) for x in X) ** 2 >= 1 << 32:
        raise ValueError(f"In a recording of {capacity} samples, a sum of squares could pass 32 bits.")
    return program("forest.c", np.int16, X[0].shape[1], {"WINDOWS": windows, "CAPACITY": capacity}, forest)


def features(X: Sequence[np.ndarray], windows: int) -> np.ndarray:
    count = STATISTICS * X[0].shape[1] * (1 if windows == 1 else 1 + windows)
    return run_on_host(forest_program(X, windows, NO_FOREST), X, np.int16, count)[1]


def best_windows(X: Sequence[np.ndarray], y: np.ndarray, seed: int) -> int:
    """By the out-of-bag accuracy of a large forest; of equals, the cheapest."""
    forest = RandomForestClassifier(200, oob_score=True, random_state=seed)
    return max(WINDOW_CHOICES, key=lambda windows: forest.fit(features(X, windows), y).oob_score_)


def exported(forest: RandomForestClassifier) -> str:
    with np.errstate():  # importing emlearn makes NumPy raise on every underflow
        import emlearn

    model = emlearn.convert(forest, method="inline", dtype="int16_t")
    # scikit-learn tests x <= t and emlearn x < int(t), which would send some integers the wrong way.
    for node in model.forest_[0]:
        node[1] = np.floor(node[1]) + 1
    return model.save(name="forest", include_proba=False)


def result(folder: Path, name: str, trees: int = 30, seed: int = 0) -> Result:
    train, test = classification(folder, name)
    seen, unseen = sensor_counts(train.X, train.X), sensor_counts(train.X, test.X)
    windows = cached(lambda: {"best": best_windows(seen, train.y, seed)}, "windows", set=name, seed=seed)[
        "best"
    ]

    def compute() -> dict[str, Any]:
        forest = RandomForestClassifier(trees, random_state=seed).fit(features(seen, windows), train.y)
        code = exported(forest)
        answers, _ = run_on_host(forest_program(seen + unseen, windows, code), unseen)
        return {"accuracy": np.mean(forest.classes_[answers] == test.y), "code": code.encode()}

    stored = cached(compute, "forest", set=name, trees=trees, seed=seed)
    peer = forest_program(seen + unseen, windows, stored["code"].decode())
    return Result(stored["accuracy"], windows, peer, chip.typical(unseen, RECORDINGS_TIMED))
