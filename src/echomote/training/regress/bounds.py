"""Bounds on a regressor's outputs: those that the user gave, or those that validation shows to help."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from echomote.engine.mapped import release
from echomote.errors import InputError
from echomote.model import Array
from echomote.model.regression import Bounds, in_order
from echomote.training.regress.series import CHECKED_VALUES, Series, slices, spread_windows

LEAST_GAIN = 0.01  # of a target's squared error
NEAR_ZERO = 0.02  # of its range: a target that returns so close, and never passes, is a count or a magnitude
MOST_BEYOND = 0.05  # of the true values: with more of them past a bound, the target is on the move


def is_automatic(output_range: Any) -> bool:
    return isinstance(output_range, str) and output_range == "auto"


def given_bounds(output_range: Any, targets: int) -> Bounds:
    """The user's pair, checked, for each target. An infinite end is an open one."""
    if output_range is None or is_automatic(output_range):
        return ()
    ends = list(output_range) if np.iterable(output_range) and not isinstance(output_range, str) else []
    if len(ends) == 2 and all(end is None or isinstance(end, Real) for end in ends):
        low = None if ends[0] in (None, -np.inf) else float(ends[0])
        high = None if ends[1] in (None, np.inf) else float(ends[1])
        if in_order(low, high):
            return () if low is high is None else ((low, high),) * targets
    raise InputError(
        f"output_range must be 'auto', None, or (low, high) with low under high, not {output_range!r}. "
        "Either end may be None, as in (0, None)."
    )


def range_before(series: Series, rows: int) -> tuple[Array, Array]:
    """Each target's lowest and highest value, as far as a readout that learns the first rows sees them."""
    low, high = np.full(len(series.mean), np.inf), np.full(len(series.mean), -np.inf)
    for number, _, stop in spread_windows(series.rows, 0, rows, rows):
        x, y = series.pair(number)
        size = CHECKED_VALUES // max(x.shape[1], y.shape[1])  # the targets may be columns of the inputs' file
        for piece in slices(series.washout + stop + series.leads[-1], size):
            low, high = np.minimum(low, y[piece].min(axis=0)), np.maximum(high, y[piece].max(axis=0))
            release([y])
    return low, high


def helpful_sides(answers: Iterable[tuple[Array, Array]], low: Array, high: Array) -> Array:
    """(2, targets): whether the low bound is worth keeping, and the high one.

    `answers` are pairs of predictions and truth, each (rows, leads, targets).
    """
    errors, beyond, count = np.zeros((3, len(low))), np.zeros((2, len(low))), 0
    lowest = np.full(len(low), np.inf)
    for predicted, truth in answers:
        lowest = np.minimum(lowest, truth.min(axis=(0, 1), initial=np.inf))
        for side, values in enumerate((np.maximum(predicted, low), np.minimum(predicted, high), predicted)):
            errors[side] += np.square(values - truth).sum(axis=(0, 1))
        beyond += [(truth < low).sum(axis=(0, 1)), (truth > high).sum(axis=(0, 1))]
        count += truth[..., 0].size
    kept = errors[:2] < (1 - LEAST_GAIN) * errors[2]
    # Overshoots are rare, and a search prefers the models that had none in validation: so a floor needs no proof.
    rests_on_zero = (np.minimum(low, lowest) >= 0) & (np.maximum(low, lowest) <= NEAR_ZERO * high)
    kept[0] |= rests_on_zero & (errors[0] <= (1 + LEAST_GAIN) * errors[2])
    return kept & (beyond <= MOST_BEYOND * count) & (low < high)


def kept_bounds(sides: Array, low: Array, high: Array) -> Bounds:
    """A pair for each target, or nothing if no side is kept."""
    pairs = tuple(
        (float(lowest) if below else None, float(highest) if above else None)
        for below, above, lowest, highest in zip(*sides, low, high, strict=True)
    )
    return pairs if sides.any() else ()
