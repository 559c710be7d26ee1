"""The trained part of a model."""

import numpy as np

from echomote.model.formats import FEATURE_LIMIT, POOLED_FRACTION
from echomote.model.reservoir import Reservoir
from echomote.model.signal import Signal
from echomote.model.stage import Array, Stage, require, require_array


class Standardiser(Stage, frozen=True):
    """z = (feature - centre) * gain, saturated at +-FEATURE_LIMIT. Integer gains have 16 fraction bits."""

    centre: Array
    gain: Array

    def check(self, reservoir: Reservoir) -> None:
        dtype = np.int16 if reservoir.format.integer else np.float32
        require_array("the features' centre", self.centre, dtype, (reservoir.features,))
        require_array("the features' gain", self.gain, dtype, (reservoir.features,))
        if reservoir.format.integer:
            # Keeps feature - centre within 16 bits: changes span [0, 2), all else (-1, 1).
            kinds = [kind for block in reservoir.blocks for kind in block.spans for _ in range(block.units)]
            inside = np.abs(self.centre.astype(int)) <= 1 << POOLED_FRACTION
            valid = np.where(np.equal(kinds, "change"), self.centre >= 0, inside)
            require(valid.all() and self.gain.min() >= 0, "a feature's centre or gain is out of range.")


class Linear(Stage, frozen=True):
    """scores = bias + weights @ z, on the standardised features of a whole recording."""

    standardiser: Standardiser
    weights: Array  # (outputs, features): float32, int8 or int16
    bias: Array  # float32 or int32

    @property
    def outputs(self) -> int:
        return len(self.bias)

    def check(self, signal: Signal, reservoir: Reservoir | None, classes: int) -> None:
        require(reservoir is not None, "a linear readout needs a reservoir.")
        assert reservoir is not None
        self.standardiser.check(reservoir)
        integer = reservoir.format.integer
        require_array(
            "the readout's bias", self.bias, np.int32 if integer else np.float32, (classes or None,)
        )
        dtype = np.float32 if not integer else np.int8 if self.weights.itemsize == 1 else np.int16
        require_array("the readout's weights", self.weights, dtype, (self.outputs, reservoir.features))
        reach = np.abs(self.weights.astype(float)).sum(axis=1) * FEATURE_LIMIT + np.abs(
            self.bias.astype(float)
        )
        # Half the range of int32, so that the difference of two scores fits as well.
        require(reach.max() < (1 << 30 if integer else 1e30), "a score could overflow.")
