"""Scores as integer probabilities, with no table. docs/streams.md is the specification."""

import math
from dataclasses import dataclass

import numpy as np

from echomote.model.stage import Array

CERTAIN = 65535
EVEN_ODDS = 1 << 15
HALVINGS = 16  # after which no odds are left
FRACTION = 10  # bits of a number of halvings
SLOPE, BEND = 22007, 5623  # 2^-f is within 0.3% of 1 - f (0.6716 - 0.1716 f)
FACTOR_SHIFT = 16


@dataclass(frozen=True)
class Softmax:
    """Turns a score's gap to the best into halvings of its odds. From `widest` on, they are 0."""

    widest: int | np.float32
    shift: int  # which brings an integer gap within 16 bits
    factor: int | np.float32

    @classmethod
    def of(cls, sharpness: float, integer: bool) -> "Softmax":
        halving = min(max(math.log(2) / sharpness, 1e-3 if integer else 1e-30), 1e30)
        if not integer:
            return cls(np.float32(HALVINGS * halving), 0, np.float32((1 << FRACTION) / halving))
        widest = min(math.ceil(HALVINGS * halving), 1 << 29)
        shift = max(0, widest.bit_length() - 16)
        factor = int(2.0 ** (FRACTION + FACTOR_SHIFT + shift) / halving)
        return cls(widest, shift, factor if widest > 1 else 0)

    def probabilities(self, scores: Array) -> Array:
        """For (recordings, classes) scores: shares of CERTAIN, rounded down."""
        is_integer = scores.dtype.kind == "i"
        gaps = scores.max(axis=1, keepdims=True) - (scores.astype(np.int64) if is_integer else scores)
        near = np.where(gaps < self.widest, gaps, 0)
        halvings = (near >> self.shift) * self.factor >> FACTOR_SHIFT if is_integer else near * self.factor
        whole, part = np.divmod(halvings.astype(np.int64), 1 << FRACTION)
        odds = (EVEN_ODDS - (part * (SLOPE - (BEND * part >> FRACTION)) >> FRACTION)) >> whole
        odds *= gaps < self.widest
        return (odds * CERTAIN // odds.sum(axis=1, keepdims=True)).astype(np.uint16)


def as_threshold(probability: float) -> int:
    return min(max(round(probability * CERTAIN), 1), CERTAIN)
