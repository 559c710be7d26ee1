"""The chip's online learning rules in NumPy, operation for operation, so that both learn the very same weights."""

from typing import Literal

import numpy as np

from echomote.model.formats import rounded_shift
from echomote.model.stage import Array, Stage

BIAS_LIMIT = (1 << 29) - 1  # the products stay below 2^29 too, and targets below 2^30: an error fits 32 bits
TARGET_LIMIT = 1 << 30
FINE_WEIGHT_LIMIT = 32767 << 16  # a weight that is learning has 16 more fraction bits
ERROR_LIMIT = 16.0  # deviations: a wild target teaches a float model no more than this
RLS_SPREAD = 100.0  # the first, and largest, variance that RLS allows a weight


class Learning(Stage, frozen=True):
    """How the readout goes on learning on a chip.

    `rate` is the step of NLMS, or the forgetting factor of RLS. `floor` is the energy of the constant input
    behind the bias in NLMS; in an integer model it is a power of two.
    """

    rule: Literal["nlms", "rls"]
    rate: float
    floor: float = 1.0

    @property
    def whole_rate(self) -> int:
        """Q1.15."""
        return max(1, round(self.rate * (1 << 15)))

    @property
    def floor_bits(self) -> int:
        return int(self.floor).bit_length() - 1


class Weights:
    """The weights and biases that a chip keeps in RAM. They start as the trained ones."""

    def __init__(self, learning: Learning, weights: Array, bias: Array) -> None:
        self.learning, self.integer = learning, weights.dtype.kind == "i"
        self.weights = weights.astype(np.int32) << 16 if self.integer else weights.copy()
        self.bias, self.shift = bias.copy(), product_shift(weights.shape[1])
        if self.learning.rule == "rls":
            size = weights.shape[1] + 1
            # The covariance is U D U', which rounding cannot make indefinite.
            self.upper, self.diagonal = np.eye(size, dtype=np.float32), np.full(size, RLS_SPREAD, np.float32)

    def members(self) -> dict[str, Array]:
        """A row of weights ends in its bias, and a column of U in its D."""
        members = {"weights": np.column_stack([self.weights, self.bias])}
        if self.learning.rule == "rls":
            factors = self.upper.T.copy()
            np.fill_diagonal(factors, self.diagonal)
            members["factors"] = factors[np.tril_indices_from(factors)]
        return members

    def sums(self, features: Array) -> Array:
        weights = self.weights >> 16 if self.integer else self.weights
        return ordered_products(features, weights, self.shift) + self.bias

    def learn(self, features: Array, targets: Array) -> None:
        """Takes one state's centred features, and the sums that were wanted of it."""
        errors = targets - self.sums(features)
        if self.integer:
            self._integer_nlms(features, errors)
            return
        errors = np.clip(errors, -ERROR_LIMIT, ERROR_LIMIT)
        if self.learning.rule == "rls":
            scale, direction = self._rls_gain(np.append(features, np.float32(1)))
        else:
            floor = np.float32(self.learning.floor)
            scale = np.float32(self.learning.rate) / (ordered_products(features, features, 0) + floor)
            direction = np.append(features, floor)
        steps = (errors * scale)[:, None] * direction
        self.weights += steps[:, :-1]
        self.bias += steps[:, -1]

    def _rls_gain(self, features: Array) -> tuple[Array, Array]:
        """Bierman's update of the factors. Capping D keeps a quiet input from winding the covariance up."""
        forgetting = np.float32(self.learning.rate)
        projected = np.add.accumulate(self.upper * features[:, None], axis=0)[-1]
        weighted = self.diagonal * projected
        totals = np.add.accumulate(np.append(forgetting, projected * weighted))
        self.diagonal = np.minimum(self.diagonal * totals[:-1] / (totals[1:] * forgetting), RLS_SPREAD)
        gains = np.add.accumulate(self.upper * weighted, axis=1)
        self.upper[:, 1:] -= gains[:, :-1] * (projected / totals[:-1])[1:]
        return np.float32(1) / totals[-1], gains[:, -1]

    def _integer_nlms(self, features: Array, errors: Array) -> None:
        energy = int(ordered_products(features, features, self.shift)) + int(self.learning.floor)
        divisor, exponent = _normalised(energy, 15)
        for output, error in enumerate(errors.tolist()):
            if error == 0:
                continue
            size, raised = _normalised(abs(error), 29)
            # rate * error / energy = gain / 2^down
            gain = (size // divisor * self.learning.whole_rate >> 15) * (1 if error > 0 else -1)
            down = min(max(exponent - raised, 17), 46)
            moved = self.weights[output] + rounded_shift(features.astype(np.int64) * gain, down - 16)
            self.weights[output] = np.clip(moved, -FINE_WEIGHT_LIMIT, FINE_WEIGHT_LIMIT)
            step = rounded_shift(np.array(gain << 15), min(down + 15 - self.learning.floor_bits, 30))
            self.bias[output] = np.clip(self.bias[output] + step, -BIAS_LIMIT, BIAS_LIMIT)


def _normalised(value: int, bits: int) -> tuple[int, int]:
    """The value's leading `bits` bits, and the power of two that they stand for."""
    exponent = value.bit_length() - bits
    return value >> exponent if exponent > 0 else value << -exponent, exponent


def product_shift(units: int) -> int:
    """Each product of two int16 loses this many bits, so that `units` of them add up to less than 2^29."""
    return max(8, units.bit_length() + 1)


def ordered_products(features: Array, weights: Array, shift: int) -> Array:
    """Over the last axis and in order, which `sum` would not promise for floats."""
    products = features * weights
    terms = products >> shift if products.dtype.kind == "i" else products
    return np.add.accumulate(terms, axis=-1, dtype=terms.dtype)[..., -1]
