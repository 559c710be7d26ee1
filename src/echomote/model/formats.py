"""The number formats of a reservoir. docs/arithmetic.md is the specification."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from echomote.model.stage import Array

# tanh(v) = v P(v^2) / Q(v^2) within 2e-6, from the lowest power up: a minimax fit on [0, TANH_RANGE].
# Every float implementation uses it, because no two C libraries agree on tanhf.
TANH_RANGE = 7.0
TANH_NUMERATOR = (1.0, 0.123216853, 0.00229265666, 3.99365345e-06)
TANH_DENOMINATOR = (1.0, 0.456543474, 0.0211497961, 0.000143934703)

FLOAT_INPUT_LIMIT = 1e6  # scaled float inputs saturate here, so no drive can overflow
POOLED_FRACTION = 14  # pooled integer features are Q1.14
FEATURE_LIMIT = 127  # standardised features saturate here ...
FEATURE_UNIT = 32  # ... and have this many counts to a standard deviation


@dataclass(frozen=True)
class Format:
    """How states, scaled inputs and weights are held."""

    bits: int
    dtype: type
    fraction: int = 0
    table_bits: int = 0  # the tanh table has 2^table_bits intervals over [0, 4)

    @property
    def integer(self) -> bool:
        return self.dtype is not np.float32

    @property
    def one(self) -> int:
        """The largest state."""
        return (1 << self.fraction) - 1 if self.integer else 1

    @property
    def extreme(self) -> float:
        """No state lies beyond it, either way. A linear float block can pass 1."""
        return self.one if self.integer else 1e30

    @property
    def largest_drive(self) -> int:
        return (1 << (2 * self.bits - 1)) - 1

    @property
    def interval_bits(self) -> int:
        return self.fraction + 2 - self.table_bits

    @cached_property
    def tanh_table(self) -> Array:
        knots = np.linspace(0, 4, (1 << self.table_bits) + 1)
        return np.minimum(np.rint(np.tanh(knots) * (1 << self.fraction)), self.one).astype(self.dtype)

    def input_gain(self, limit: Array) -> Array:
        """The multiplier that takes +-limit to +-one in the top `bits` of 32."""
        return ((self.one << (32 - self.bits)) // limit.astype(np.int64)).astype(np.int32)


FLOAT = Format(32, np.float32)
INT8 = Format(8, np.int8, fraction=7, table_bits=4)
INT16 = Format(16, np.int16, fraction=14, table_bits=6)
FORMATS = {number_format.bits: number_format for number_format in (FLOAT, INT8, INT16)}


def rounded_shift(value: Array, shift: int) -> Array:
    """The one rounding rule: to nearest, halves upward."""
    return (value + (1 << (shift - 1))) >> shift
