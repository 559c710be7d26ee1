"""From pooled sums to features and scores. Both engines share this, as it is a small part of the work."""

import numpy as np

from echomote.engine.reference import rounded_shift
from echomote.model import Array, Linear, Reservoir, Standardiser
from echomote.model.formats import FEATURE_LIMIT

CACHED_VALUES = 1 << 16


def finish_pooling(reservoir: Reservoir, sums: Array, lengths: Array) -> Array:
    """Turns sums into features in place: float32, or int32 in Q1.14. With no frame pooled they are 0."""
    number_format = reservoir.format
    counts = _pooled_counts(reservoir, lengths)
    kinds = np.array([kind for block in reservoir.blocks for kind in block.spans])
    widths = [block.units for block in reservoir.blocks for _ in block.spans]
    plain = np.isin(kinds, ("last", "max"))
    divisors = np.where(plain, 1, np.maximum(counts, 1))
    factors = np.where(kinds == "positive", number_format.one, 1) * (counts > 0)
    if number_format.bits == 8:
        factors *= (1 << 23) // divisors  # for a plain state, that is just the shift to Q1.14
    elif not number_format.integer:
        divisors = np.where(counts > 0, divisors, np.inf)
    factors, divisors = factors.astype(sums.dtype), divisors.astype(sums.dtype)

    size = max(1, CACHED_VALUES // reservoir.features)
    for start in range(0, len(sums), size):
        rows = slice(start, start + size)
        part = sums[rows]
        if not number_format.integer:
            part /= np.repeat(divisors[rows], widths, axis=1)
            continue
        part *= np.repeat(factors[rows], widths, axis=1)
        if number_format.bits == 8:
            part[:] = rounded_shift(part, 16)
        else:
            part[:] = part / np.repeat(divisors[rows], widths, axis=1)  # float64 truncates these exactly
    return sums


def _pooled_counts(reservoir: Reservoir, lengths: Array) -> Array:
    """(recordings, spans): the frames behind each run of features."""
    counts = []
    for block, frame in zip(reservoir.blocks, reservoir.block_frames(), strict=True):
        frames = reservoir.pooled_frames(lengths, frame)
        counts += [frames] * (len(block.spans) - block.segments)
        parts = block.segments
        counts += [frames * (part + 1) // parts - frames * part // parts for part in range(parts)]
    return np.column_stack(counts)


def standardise(standardiser: Standardiser, features: Array) -> Array:
    """(recordings, features), within +-FEATURE_LIMIT; whole numbers in an integer model."""
    scaled = features - standardiser.centre
    scaled *= standardiser.gain
    if scaled.dtype.kind == "i":
        scaled = rounded_shift(scaled, 16)
    return np.clip(scaled, -FEATURE_LIMIT, FEATURE_LIMIT, out=scaled)


def linear_scores(readout: Linear, features: Array) -> Array:
    """Integer products are exact in float64, so BLAS can add them up."""
    standardised = standardise(readout.standardiser, features).astype(np.float64)
    return (standardised @ readout.weights.T.astype(np.float64) + readout.bias).astype(readout.bias.dtype)
