"""MiniRocket (Dempster, Schmidt and Webb, 2021) as aeon ships it: 9,996 features and a ridge.

Also its successor MultiRocket (Tan et al., 2022), with 49,728.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.preprocessing import StandardScaler

from benchmarks.datasets import classification
from benchmarks.peers.cache import cached

KERNEL_LENGTH = 9


class MiniRocket:
    """Takes lists of (time, channels) arrays. Numba compiles on first use, so warm it up to time it.

    Short recordings are padded with zeros, and channels keep their units: by leave-one-out error on the
    training parts, that beat repeating the last sample, stretching and standardising. MiniRocket adds
    channels together, so pass `standardise` where their units differ widely.
    """

    def __init__(
        self, *, seed: int = 0, jobs: int = 1, standardise: bool = False, multi: bool = False
    ) -> None:
        from aeon.classification.convolution_based import MiniRocketClassifier, MultiRocketClassifier

        kind = MultiRocketClassifier if multi else MiniRocketClassifier
        self.classifier = kind(random_state=seed, n_jobs=jobs)
        self.scaler = StandardScaler(with_mean=standardise, with_std=standardise)

    def fit(self, X: Sequence[np.ndarray], y: np.ndarray) -> Self:
        self.length = max(KERNEL_LENGTH, *map(len, X))
        self.scaler.fit(np.concatenate(X))
        self.classifier.fit(self._block(X), np.asarray(y))
        return self

    def predict(self, X: Sequence[np.ndarray]) -> np.ndarray:
        return self.classifier.predict(self._block(X))

    def score(self, X: Sequence[np.ndarray], y: np.ndarray) -> float:
        return float(np.mean(self.predict(X) == y))

    def _block(self, X: Sequence[np.ndarray]) -> np.ndarray:
        """(recordings, channels, time), at the length of the longest training recording."""
        scaled = np.split(
            self.scaler.transform(np.concatenate(X)), np.cumsum([len(x) for x in X[:-1]], dtype=int)
        )
        block = np.stack([self._fitted_to_length(x).T for x in scaled])
        return np.ascontiguousarray(block, dtype=np.float32)

    def _fitted_to_length(self, x: np.ndarray) -> np.ndarray:
        if len(x) > self.length:
            times = np.linspace(0, len(x) - 1, self.length)
            return np.column_stack([np.interp(times, np.arange(len(x)), channel) for channel in x.T])
        return np.pad(x, ((0, self.length - len(x)), (0, 0)))


def few_per_class(y: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Sorted positions of `count` random recordings of each class, or all of a class that has fewer."""
    random, y = np.random.default_rng(seed), np.asarray(y)
    chosen = [random.permutation(np.flatnonzero(y == label))[:count] for label in np.unique(y)]
    return np.sort(np.concatenate(chosen))


def accuracy(folder: Path, name: str, per_class: int | None = None, seed: int = 0) -> float:
    """On the whole official test part. `seed` draws both the few recordings and MiniRocket's biases."""

    def compute() -> dict[str, Any]:
        train, test = classification(folder, name)
        if per_class is not None:
            train = train.subset(few_per_class(train.y, per_class, seed))
        return {"accuracy": MiniRocket(seed=seed).fit(train.X, train.y).score(test.X, test.y)}

    return cached(compute, "minirocket", set=name, few=per_class, seed=seed)["accuracy"]


def multirocket_accuracy(folder: Path, name: str) -> float:
    def compute() -> dict[str, Any]:
        train, test = classification(folder, name)
        return {"accuracy": MiniRocket(multi=True).fit(train.X, train.y).score(test.X, test.y)}

    return cached(compute, "multirocket", set=name)["accuracy"]
