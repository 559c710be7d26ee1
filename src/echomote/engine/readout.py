"""From pooled sums to features and scores. Both engines share this, as it is a small part of the work."""

import numpy as np

from echomote.engine.reference import rounded_shift
from echomote.model import Array, Format, Linear, Pooling, Reservoir, Standardiser
from echomote.model.formats import FEATURE_LIMIT, POOLED_FRACTION


def finish_pooling(reservoir: Reservoir, sums: Array, lengths: Array) -> Array:
    """Turns sums into features in place: float32, or int32 in Q1.14. With no frame pooled they are 0."""
    column = 0
    for block, frame in zip(reservoir.blocks, reservoir.block_frames(), strict=True):
        frames = reservoir.pooled_frames(lengths, frame).astype(np.int32)[:, None]
        segment = 0
        for kind in block.spans:
            count = frames
            if kind == "segments":
                count = frames * (segment + 1) // block.segments - frames * segment // block.segments
                segment += 1
            _finish(sums[:, column : column + block.units], kind, count, reservoir.format)
            column += block.units
    return sums


def _finish(sums: Array, kind: Pooling, count: Array, number_format: Format) -> None:
    divisor = np.maximum(count, 1)
    if kind in ("last", "max"):
        sums[count[:, 0] == 0] = 0
        if number_format.integer:
            sums <<= POOLED_FRACTION - number_format.fraction
    elif not number_format.integer:
        sums /= divisor.astype(np.float32)
    else:
        total = sums * number_format.one if kind == "positive" else sums
        if number_format.bits == 8:
            sums[:] = rounded_shift(total * ((1 << 23) // divisor), 16)
        else:
            sums[:] = np.sign(total) * (np.abs(total) // divisor)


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
