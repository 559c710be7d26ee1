"""From pooled sums to features. Both engines share this, as it is a small part of the work."""

import numpy as np

from echomote.model import POOLINGS, Array, Reservoir
from echomote.model.formats import rounded_shift

CACHED_VALUES = 1 << 16


def finish_pooling(reservoir: Reservoir, sums: Array, lengths: Array) -> Array:
    """Turns sums into features, overwriting them: float32, or int32 in Q1.14. With no frame pooled they are 0."""
    number_format = reservoir.format
    counts = _pooled_counts(reservoir, lengths)
    summed = np.array([POOLINGS[kind].sums or "" for block in reservoir.blocks for kind in block.spans])
    widths = [block.units for block in reservoir.blocks for _ in block.spans]
    divisors = np.where(summed == "", 1, np.maximum(counts, 1))
    factors = np.where(summed == "ones", number_format.one, 1) * (counts > 0)
    if number_format.bits == 8:
        factors *= (1 << 23) // divisors  # for a plain state, that is just the shift to Q1.14
    elif not number_format.integer:
        divisors = np.where(counts > 0, divisors, np.inf)
    factors, divisors = factors.astype(sums.dtype), divisors.astype(sums.dtype)

    size = max(1, CACHED_VALUES // sums.shape[1])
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
    if all(block.kept is None for block in reservoir.blocks):
        return sums
    starts = np.cumsum([0, *(block.gathered for block in reservoir.blocks)])
    places = [start + block.feature_places() for start, block in zip(starts, reservoir.blocks, strict=False)]
    return sums.take(np.concatenate(places), axis=1)


def _pooled_counts(reservoir: Reservoir, lengths: Array) -> Array:
    """(recordings, spans): the frames behind each run of features."""
    counts = []
    for block, frame in zip(reservoir.blocks, reservoir.block_frames(), strict=True):
        frames = reservoir.pooled_frames(lengths, frame)
        counts += [frames] * (len(block.spans) - block.segments)
        parts = block.segments
        counts += [frames * (part + 1) // parts - frames * part // parts for part in range(parts)]
    return np.column_stack(counts)
