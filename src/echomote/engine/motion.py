"""Which steps of a stream move, for a trigger."""

import numpy as np

from echomote.engine import native
from echomote.model import Array
from echomote.model.stream import FLOOR_SHIFT, REST_SHIFT, Trigger


def _leaves_rest(inputs: Array, level: Array, threshold: Array) -> Array:
    gap = inputs - (level >> REST_SHIFT)
    level += gap
    return np.abs(gap) > threshold


def _leaves_float_rest(inputs: Array, level: Array, threshold: Array) -> Array:
    gap = inputs - level
    level += gap * np.float32(2.0**-REST_SHIFT)
    return np.abs(gap) > threshold


def _leaves_floor(inputs: Array, level: Array, threshold: Array) -> Array:
    floor = level >> FLOOR_SHIFT
    gap = inputs - floor
    level += np.where(gap < 0, gap << (FLOOR_SHIFT - REST_SHIFT), gap)
    return (gap > floor >> 1) & (inputs > threshold)


class Motion:
    """Follows each channel's resting level slowly; or each band's noise floor, down quickly and up slowly."""

    def __init__(self, trigger: Trigger, first: Array) -> None:
        self._threshold = trigger.threshold
        if first.dtype.kind == "f":
            self._leaves, self._level = _leaves_float_rest, first.copy()
        else:
            self._leaves = _leaves_floor if trigger.by_loudness else _leaves_rest
            self._level = first.astype(np.int32) << (FLOOR_SHIFT if trigger.by_loudness else REST_SHIFT)

    def moves(self, inputs: Array) -> Array:
        """Takes the next (steps, channels) int16 counts or float32 values."""
        if native.engine_name() == "numpy":
            return np.array([self._leaves(each, self._level, self._threshold).any() for each in inputs], bool)
        moves = np.empty(len(inputs), bool)
        kernel = getattr(native.extension(), self._leaves.__name__.removeprefix("_"))
        kernel(np.ascontiguousarray(inputs), self._level, self._threshold, moves)
        return moves
