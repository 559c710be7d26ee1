"""Stand-ins for arrays that are too long to hold. A step that goes through `blocks` or `mapped` takes either kind."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

BLOCK_VALUES = 2**18


class Stored:
    """Rows that are read, or worked out, when they are asked for. A choice of columns stays a `Stored`."""

    __slots__ = ("block", "home", "read", "shape")

    def __init__(
        self,
        shape: tuple[int, ...],
        read: Callable[[int, int], np.ndarray],
        block: int = 0,
        home: object = None,
    ) -> None:
        self.shape, self.read = shape, read
        self.block = block or max(1, BLOCK_VALUES // math.prod(shape[1:]))  # the rows to read at once
        self.home = home  # where they lie, if they need no working out

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"Stored(shape={self.shape})"

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple):
            rows, columns = key
            return self._columns(columns) if rows == slice(None) else self[rows][..., columns]
        if not isinstance(key, slice):
            row = range(len(self))[key]
            return self.read(row, row + 1)[0]
        rows = range(len(self))[key]
        if not rows:
            return self.read(0, 1)[:0]
        return self.read(min(rows[0], rows[-1]), max(rows[0], rows[-1]) + 1)[:: rows.step]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def _columns(self, columns: Any) -> "Stored":
        shape = (len(self), *np.shape(columns))
        return Stored(shape, lambda a, b: self.read(a, b).take(columns, axis=1), self.block, self.home)

    def copy(self) -> "Stored":
        return self  # it cannot be changed


def cut(values: Any, start: int, end: int) -> Any:
    """Some rows, without reading them; None of None."""
    if not isinstance(values, Stored):
        return None if values is None else values[start:end]
    shape = (end - start, *values.shape[1:])
    return Stored(shape, lambda a, b: values.read(start + a, start + b), values.block, values.home)


def blocks(values: Any, overlap: int = 0) -> Iterator[tuple[int, np.ndarray]]:
    """Each with the number of its first row. An array is one block."""
    if not isinstance(values, Stored):
        yield 0, values
        return
    for start in range(0, len(values), values.block):
        yield start, values[start : start + values.block + overlap]


def mapped(values: Any, work: Callable[[int, np.ndarray], np.ndarray]) -> Any:
    """`work` takes the number of a first row, and the rows from there, and gives as many rows."""
    if not isinstance(values, Stored):
        return work(0, values)
    shape = (len(values), *work(0, values[:1]).shape[1:])
    return Stored(shape, lambda a, b: work(a, values.read(a, b)), values.block)


def by_whole_blocks(values: Any, work: Callable[[int, np.ndarray], np.ndarray]) -> Any:
    """As `mapped`, where the `work` needs one of the `blocks` as a whole, and keeps its shape."""
    if not isinstance(values, Stored):
        return work(0, values)
    size = values.block

    def read(start: int, end: int) -> np.ndarray:
        starts = range(start - start % size, end, size)
        return np.concatenate([work(at, values[at : at + size]) for at in starts])[start % size :][
            : end - start
        ]

    return Stored(values.shape, read, size)


def stacked(parts: Sequence[Any]) -> Any:
    """End to end."""
    if not isinstance(parts[0], Stored):
        return np.concatenate(parts)
    edges = [0, *accumulate(map(len, parts))]

    def read(start: int, end: int) -> np.ndarray:
        within = range(bisect_right(edges, start) - 1, bisect_left(edges, end))
        found = [parts[at][max(start - edges[at], 0) : end - edges[at]] for at in within]
        return found[0] if len(found) == 1 else np.concatenate(found)

    return Stored((edges[-1], *parts[0].shape[1:]), read, home=parts[0].home)


def counted(length: int) -> Any:
    """0, 1, 2 and so on, as floats."""
    return Stored((length,), lambda a, b: np.arange(a, b, dtype=np.float64))


class Runs:
    """A value at each step, held once for each run of steps."""

    __slots__ = ("length", "starts", "values")

    def __init__(self, starts: np.ndarray, values: np.ndarray, length: int) -> None:
        """Runs that are empty, or that go on with the value before, are dropped."""
        filled = starts < np.append(starts[1:], length)
        starts, values = starts[filled], values[filled]
        differs = _differs(values)
        self.starts, self.values, self.length = starts[differs], values[differs], length

    @classmethod
    def of(cls, values: Any, most: float = math.inf) -> Any:
        """None where there are more than `most`."""
        if isinstance(values, Runs):
            return values
        starts, heads, count = [], [], 1
        for start, block in blocks(values):
            own = np.flatnonzero(_differs(block))
            count += len(own) - 1
            if count > most:
                return None
            starts.append(start + own)
            heads.append(block[own])
        runs = cls(np.concatenate(starts), np.concatenate(heads), len(values))
        return runs if len(runs.starts) <= most else None

    @classmethod
    def stacked(cls, parts: "Sequence[Runs]") -> "Runs":
        edges = [0, *accumulate(map(len, parts))]
        starts = np.concatenate([part.starts + edge for part, edge in zip(parts, edges, strict=False)])
        return cls(starts, np.concatenate([part.values for part in parts]), edges[-1])

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, steps: Any) -> Any:
        if not isinstance(steps, slice):
            return self.values[self.starts.searchsorted(steps, "right") - 1]
        start, end, _ = steps.indices(self.length)
        within = slice(self.starts.searchsorted(start, "right") - 1, self.starts.searchsorted(end))
        return Runs(np.maximum(self.starts[within] - start, 0), self.values[within], end - start)


def _differs(values: np.ndarray) -> np.ndarray:
    differs = np.ones(len(values), bool)
    differs[1:] = values[1:] != values[:-1]
    return differs
