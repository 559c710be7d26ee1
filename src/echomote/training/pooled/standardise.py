"""Standardises pooled features, as part of the model."""

import numpy as np

from echomote.model import Array, Standardiser
from echomote.model.formats import FEATURE_UNIT, POOLED_FRACTION

DEVIATION_FLOOR = 0.02  # added, so that a feature which hardly varies is not blown up into noise


def fit_standardiser(features: Array, floor: float = DEVIATION_FLOOR, zoom: float = 1.0) -> Standardiser:
    """Features saturate at 4 deviations, over `zoom`."""
    values = features.astype(np.float32, copy=False)
    centre = values.mean(axis=0, dtype=np.float64)
    deviation = np.sqrt(np.square(values - centre.astype(np.float32)).mean(axis=0, dtype=np.float64))
    if features.dtype.kind == "f":
        return Standardiser(
            centre.astype(np.float32), (zoom * FEATURE_UNIT / (deviation + floor)).astype(np.float32)
        )
    gain = zoom * (FEATURE_UNIT << 16) / (deviation + floor * (1 << POOLED_FRACTION))
    return Standardiser(np.rint(centre).astype(np.int16), np.rint(gain).astype(np.int16))


def in_deviations(standardiser: Standardiser, features: Array) -> Array:
    """The very features that the model's readout will see, in float64 with a deviation of about the zoom."""
    return np.multiply(standardiser.of(features), 1 / FEATURE_UNIT, dtype=np.float64)


def scores_of(standardiser: Standardiser, features: Array, weights: Array, bias: Array) -> Array:
    """Of a readout whose (features, outputs) weights are for deviations. Single precision is enough to teach by."""
    table = standardiser.of(features).astype(np.float32, copy=False)
    return table @ (weights / FEATURE_UNIT).astype(np.float32) + bias
