"""Missing values: reported always, filled on request."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable

import numpy as np

from echomote.data.pieces import Job, Piece, default_channels
from echomote.data.stored import Stored, blocks, by_whole_blocks
from echomote.errors import InputError

RATE_TOLERANCE = 0.05  # clocks and jitter alone give differences below this

_Known = Callable[[np.ndarray], np.ndarray]


def fill_missing(piece: Piece, job: Job) -> None:
    piece.values = _filled(piece, piece.values, piece.channels, job)
    if piece.targets is not None:
        piece.targets = _filled(piece, piece.targets, piece.target_names, job)


def _filled(piece: Piece, values: np.ndarray, names: tuple[str, ...] | None, job: Job) -> np.ndarray:
    options = job.options

    def known(block: np.ndarray) -> np.ndarray:
        return (
            np.isfinite(block) & ~np.isin(block, options.missing) if options.missing else np.isfinite(block)
        )

    absent, first = np.zeros(values.shape[1], np.intp), None
    for start, block in blocks(values):
        if not (found := known(block)).all():
            absent += len(block) - found.sum(axis=0)
            first = first or divmod(start * values.shape[1] + int(found.argmin()), values.shape[1])
    if first is None:
        return values
    names, has_values = names or default_channels(values.shape[1]), absent < len(values)
    if options.fill is None:
        step, channel = first
        value = values[step][channel]
        state = "missing" if np.isnan(value) else "infinite" if np.isinf(value) else f"missing ({value:g})"
        cure = "Correct it, or pass --fill linear or --fill previous."
        raise InputError(
            f"{piece.place(step)}: {names[channel]} is {state}. "
            + (cure if has_values[channel] else _with_no_value(piece, has_values))
        )
    columns = np.flatnonzero(absent).tolist()
    for column in columns:
        if not has_values[column]:
            raise InputError(f"{piece.name}: {names[column]} is missing. {_with_no_value(piece, has_values)}")
        job.notes.filled[names[column]] += int(absent[column])
    return _between(values, columns, known, options.fill)


def _with_no_value(piece: Piece, has_values: np.ndarray) -> str:
    others = np.flatnonzero(has_values).tolist()
    are_channels = len(has_values) == piece.values.shape[1]  # and not targets
    cure = f", or pass {piece.channels_option(others)}" if others and are_channels else ""
    return f"It has no value in this recording to fill from: delete the recording{cure}."


def _between(values: np.ndarray, columns: list[int], known: _Known, method: str | None) -> np.ndarray:
    """A block can be filled on its own, given the first and last known value of each of the others."""

    def present(start: int, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = np.flatnonzero(known(column))
        return start + rows, column[rows]

    ends: dict[int, list[tuple[int, float]]] = {column: [] for column in columns}
    if isinstance(values, Stored):
        for start, block in blocks(values):
            for column in columns:
                steps, found = present(start, block[:, column])
                ends[column] += [(steps[0], found[0]), (steps[-1], found[-1])] if len(steps) else []

    def filled(start: int, block: np.ndarray) -> np.ndarray:
        wanted, block = np.arange(start, start + len(block)), block.copy()
        for column in columns:
            steps, found = present(start, block[:, column])
            if outer := ends[column]:
                before, after = (bisect_left(outer, (step,)) for step in (start, start + len(block)))
                left, right = (
                    np.reshape(end, (-1, 2)) for end in (outer[before - 1 : before], outer[after:][:1])
                )
                steps, found = np.r_[left[:, 0], steps, right[:, 0]], np.r_[left[:, 1], found, right[:, 1]]
            if method == "previous":
                block[:, column] = found[np.maximum(steps.searchsorted(wanted, "right") - 1, 0)]
            else:
                block[:, column] = np.interp(wanted, steps, found)
        return block

    return by_whole_blocks(values, filled)


def fill_slow_channels(log: Piece, job: Job) -> None:
    """A column with a value every so many rows is a slower sensor, and lacks nothing."""
    if log.is_table or log.columns is None or not math.isnan(log.values[:4].sum()):
        return
    doubted = np.flatnonzero(np.isnan(log.values[:4]).any(axis=0)).tolist()
    if slow := [channel for channel in doubted if _is_slow(log.values[:, channel])]:
        log.values = _between(log.values, slow, lambda column: ~np.isnan(column), job.options.fill)
    for name in map(log.column_name, slow):
        job.notes.guess(name, "a slower sensor, filled in between its readings", "--fill, --channels")


def _is_slow(column: np.ndarray) -> bool:
    gaps, last = Counter[int](), 0
    for start, block in blocks(column):
        present = np.append(last, start + np.flatnonzero(~np.isnan(block)))
        gaps.update(dict(zip(*np.unique(np.diff(present), return_counts=True), strict=True)))
        last = present[-1]
    readings = gaps.total()
    gaps[len(column) - last] += 1
    sizes, counts = np.array(sorted(gaps.items())).T
    median = sizes[counts.cumsum().searchsorted([readings // 2, (readings + 1) // 2], "right")].mean()
    return 4 <= readings <= 0.5 * len(column) + 1 and sizes[-1] <= 3 * median
