"""Converts sound from one rate to another, by a polyphase filter that is applied as a product of matrices."""

from fractions import Fraction
from functools import lru_cache, partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from echomote.data.pieces import Piece
from echomote.data.resampling import Filter, convert_rate

_LOBES, _KAISER_BETA = 10, 5.0  # as in SciPy's resample_poly, which converts other data
_MOST_WEIGHTS = 2**21  # enough for the exact ratio of any two usual rates
_BLOCK_OUTPUTS, _BLOCK_INPUTS = 32, 4096
_VALUES_AT_ONCE = 2**18


def convert(sound: Piece, rate: float) -> None:
    convert_rate(sound, rate, _polyphase)


def _polyphase(_: np.ndarray, ratio: float) -> Filter:
    weights, hop, margin = _filter(ratio)
    return Filter(hop, weights.shape[1], margin, partial(_converted, ratio=ratio))


def _fraction(ratio: float) -> Fraction:
    """Exact, unless the rates have so little in common that the filter would be huge."""
    if ratio > 1:
        return 1 / _fraction(1 / ratio)
    exact = Fraction(ratio).limit_denominator(10**6)
    is_small = exact.numerator * exact.denominator <= _MOST_WEIGHTS and exact.denominator < 10**4
    return exact if is_small else exact.limit_denominator(max(1000, int(2 / ratio)))


@lru_cache(maxsize=8)
def _filter(ratio: float) -> tuple[np.ndarray, int, int]:
    """The (inputs, outputs) weights of a block, the inputs between blocks, and those needed on either side."""
    up, down = _fraction(ratio).as_integer_ratio()
    periods = max(1, min(_BLOCK_OUTPUTS // up, _BLOCK_INPUTS // down))
    lobe = max(up, down)
    half = _LOBES * lobe
    taps = np.sinc(np.arange(-half, half + 1) / lobe) * np.kaiser(2 * half + 1, _KAISER_BETA)
    hop, margin = periods * down, half // up + 1
    distances = np.arange(-margin, hop + margin)[:, None] * up - np.arange(periods * up) * down
    weights = np.where(np.abs(distances) <= half, taps.take(distances + half, mode="clip"), 0)
    return weights / weights.sum(axis=0), hop, margin  # so that an offset passes with no ripple


def _converted(values: np.ndarray, ratio: float) -> np.ndarray:
    weights, hop, margin = _filter(ratio)
    (width, outputs), steps = weights.shape, len(values)
    blocks, at_once = -(-steps // hop), max(1, _VALUES_AT_ONCE // width)
    result = np.empty((blocks, outputs, values.shape[1]))
    padded = np.empty(blocks * hop + 2 * margin)
    inputs = sliding_window_view(padded, width)[::hop]
    for at, channel in enumerate(values.T):
        padded[:margin], padded[margin + steps :] = channel[0], channel[-1]
        padded[margin : margin + steps] = channel
        for first in range(0, blocks, at_once):
            some = slice(first, first + at_once)
            result[some, :, at] = np.ascontiguousarray(inputs[some]) @ weights
    return result.reshape(blocks * outputs, -1)[: -(-steps * outputs // hop)]
