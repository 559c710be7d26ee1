"""Brings a recording to another sample rate."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from echomote.data.limits import MAX_RESAMPLED_VALUES, refuse_beyond
from echomote.data.pieces import Marks, Piece
from echomote.data.stored import Runs, Stored, blocks

SAME_RATE = 0.005  # a smaller difference is not converted
_LOBES = 10  # on either side, of SciPy's filter
_USUAL_GROWTH = 16  # on disk, a log may grow by this much beyond the limit


class Filter(NamedTuple):
    """It makes `outputs` steps of each `inputs`, and looks `margin` inputs to either side."""

    inputs: int
    outputs: int
    margin: int
    apply: Callable[[np.ndarray], np.ndarray]


def resample(piece: Piece, rate: float) -> None:
    """Through a low-pass filter, so that what is too fast for the new rate does not alias."""
    convert_rate(piece, rate, _low_pass)


def _low_pass(values: np.ndarray, ratio: float) -> Filter:
    from scipy.signal import resample_poly

    up, down = Fraction(ratio).limit_denominator(max(200, int(2 / ratio))).as_integer_ratio()
    # The filter's ripple would otherwise scale with an offset such as gravity.
    mean = sum(block.sum(axis=0) for _, block in blocks(values)) / len(values)
    margin = _LOBES * max(up, down) // up + 2
    return Filter(down, up, margin, lambda some: resample_poly(some - mean, up, down, padtype="edge") + mean)


def convert_rate(piece: Piece, rate: float, filter_for: Callable[[np.ndarray, float], Filter]) -> None:
    """`filter_for` takes values, and the new rate over the old."""
    if piece.rate is None or abs(piece.rate / rate - 1) < SAME_RATE:
        return
    ratio, size, is_stored = rate / piece.rate, piece.values.size, isinstance(piece.values, Stored)
    most = max(MAX_RESAMPLED_VALUES, _USUAL_GROWTH * size * is_stored)
    refuse_beyond(most, size * ratio, "values after resampling", piece.name, "Lower the rate.")
    refuse_beyond(
        10_000, max(ratio, 1 / ratio), "times between the two rates", piece.name, "Check --time-unit."
    )
    used = filter_for(piece.values, ratio)
    if is_stored:
        _convert_stored(piece, used, 1 / piece.rate)
    else:
        piece.values = used.apply(piece.values)
        piece.targets = (
            None if piece.targets is None else filter_for(piece.targets, ratio).apply(piece.targets)
        )
        piece.times = None if piece.times is None else piece.times[0] + np.arange(len(piece.values)) / rate
    piece.rate, piece.lines, piece.offset = rate, None, round(piece.offset * ratio)


def _convert_stored(log: Piece, used: Filter, step: float) -> None:
    """The ratio may be a little off, which adds up over hours. So labels and times follow the samples."""
    values: Any = log.values
    times: Any = log.times
    inputs, outputs, margin, apply = used
    length, spare = -(-len(values) * outputs // inputs), -(-margin // inputs)

    def new_values(start: int, end: int) -> np.ndarray:
        first, last = max(start // outputs - spare, 0), -(-end // outputs) + spare
        return apply(values[first * inputs : last * inputs])[start - first * outputs : end - first * outputs]

    def new_times(start: int, end: int) -> np.ndarray:
        steps = np.arange(start, end) * inputs / outputs
        old = times[int(steps[0]) : int(steps[-1]) + 2]
        return np.interp(steps - int(steps[0]), np.arange(len(old) + 1), np.append(old, old[-1] + step))

    block = max(1, min(values.block, values.block * outputs // inputs))
    converted: Any = Stored((length, *values.shape[1:]), new_values, block)
    timed: Any = None if times is None else Stored((length,), new_times, block)
    log.values, log.times = converted, timed
    if log.marks:
        runs = Runs.of(log.marks.codes)
        starts = np.round(runs.starts * outputs / inputs).astype(np.intp)
        log.marks = Marks(Runs(starts, runs.values, length), log.marks.texts)
