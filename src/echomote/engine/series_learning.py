"""The chip's online learning rules in NumPy, operation for operation, so that both learn the very same weights."""

import numpy as np

from echomote.engine.reference import rounded_shift
from echomote.engine.series import sum_products
from echomote.model import Array
from echomote.model.regression import (
    BIAS_LIMIT,
    ERROR_LIMIT,
    FINE_WEIGHT_LIMIT,
    RLS_SPREAD,
    TARGET_LIMIT,
    Stepwise,
)


def target_sums(readout: Stepwise, values: Array) -> Array:
    """Targets in the user's units, as the sums that would give them."""
    with np.errstate(over="ignore"):
        sums = (values.astype(np.float32) - readout.targets.offset) / readout.targets.step
    return np.clip(sums, -TARGET_LIMIT, TARGET_LIMIT).astype(readout.bias.dtype)


class Learner:
    """The weights and biases that a chip keeps in RAM. They start as the trained ones."""

    def __init__(self, readout: Stepwise) -> None:
        assert readout.learning is not None
        self.readout, self.learning = readout, readout.learning
        self.weights = readout.weights.astype(np.int32) << 16 if readout.integer else readout.weights.copy()
        self.bias = readout.bias.copy()
        if self.learning.rule == "rls":
            size = len(readout.centre) + 1
            # The covariance is U D U', which rounding cannot make indefinite.
            self.upper, self.diagonal = np.eye(size, dtype=np.float32), np.full(size, RLS_SPREAD, np.float32)

    def sums(self, features: Array) -> Array:
        weights = self.weights >> 16 if self.readout.integer else self.weights
        return sum_products(features, weights, self.readout.shift) + self.bias

    def learn(self, features: Array, targets: Array) -> None:
        """Takes one state's centred features, and the sums that were wanted of it."""
        errors = targets - self.sums(features)
        if self.readout.integer:
            self._integer_nlms(features, errors)
            return
        errors = np.clip(errors, -ERROR_LIMIT, ERROR_LIMIT)
        if self.learning.rule == "rls":
            scale, direction = self._rls_gain(np.append(features, np.float32(1)))
        else:
            floor = np.float32(self.learning.floor)
            scale = np.float32(self.learning.rate) / (sum_products(features, features, 0) + floor)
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
        energy = int(sum_products(features, features, self.readout.shift)) + int(self.learning.floor)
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
