"""Turns series into rows of [features, 1, standardised targets], a piece at a time."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from echomote.engine.mapped import detached
from echomote.model import Array
from echomote.training.regress.series import Series, slices

ROWS_AT_ONCE = 1024
SLIGHT_PENALTY = 1e-4  # of alpha, for the input: then a strong alpha leaves a linear model, not a constant


class Features(Protocol):
    """Turns consecutive pieces of a series into (time, size) features."""

    size: int

    def reset(self) -> None: ...

    def advance(self, values: Array) -> Array: ...


class Rows:
    """Pairs each step's features with the targets that lie ahead of it, as pieces of a series arrive."""

    def __init__(
        self,
        features: Features,
        unit: float,
        leads: tuple[int, ...],
        washout: int,
        mean: Array,
        deviation: Array,
        inputs: int = 0,
    ) -> None:
        """The last `inputs` features are the input itself."""
        self.features, self.unit, self.leads, self.washout = features, unit, leads, washout
        self.mean, self.deviation, self.inputs = mean, deviation, inputs
        self.restart()

    @classmethod
    def of(cls, series: Series, features: Features, unit: float = 1.0) -> "Rows":
        return cls(features, unit, series.leads, series.washout, series.mean, series.deviation)

    def sparing_inputs(self) -> Array:
        """Each feature's share of alpha."""
        return np.repeat([1, SLIGHT_PENALTY], [self.features.size - self.inputs, self.inputs])

    def restart(self) -> None:
        self.features.reset()
        self._skip = self.washout
        self._waiting: tuple[Array, Array] | None = None

    def take(self, x: Array, y: Array) -> Iterator[Array]:
        size, width, reach = self.features.size, y.shape[1], self.leads[-1]
        for piece in slices(len(x), max(ROWS_AT_ONCE, reach)):
            skipped = min(self._skip, piece.stop - piece.start)
            self._skip -= skipped
            features = self.features.advance(np.ascontiguousarray(detached(x[piece]), np.float32))[skipped:]
            targets = (detached(y[piece])[skipped:] - self.mean) / self.deviation
            if self._waiting:
                features, targets = (
                    np.vstack([self._waiting[0], features]),
                    np.vstack([self._waiting[1], targets]),
                )
            count = max(len(targets) - reach, 0)
            self._waiting = (features[count:].copy(), targets[count:]) if reach else None
            rows = np.empty((count, size + 1 + len(self.leads) * width))
            rows[:, :size], rows[:, size] = features[:count], 1
            if self.unit != 1:
                rows[:, :size] *= self.unit
            for index, lead in enumerate(self.leads):
                rows[:, size + 1 + index * width :][:, :width] = targets[lead : lead + count]
            if count:
                yield rows
