"""From pooled sums to features."""

import numpy as np

from echomote.engine import native
from echomote.model import POOLINGS, Array, Reservoir
from echomote.model.formats import rounded_shift

CACHED_VALUES = 1 << 16

# What decides how a sum is scaled: the frame, what was summed, and which of how many parts it covers.
Kind = tuple[int, str, int, int]


def finish_pooling(reservoir: Reservoir, sums: Array, lengths: Array) -> Array:
    """Turns sums into features, overwriting them: float32, or int32 in Q1.14. With no frame pooled they are 0."""
    kinds, kind_of = _kinds(reservoir)
    factors, divisors = (each.astype(sums.dtype, order="C") for each in _scales(reservoir, kinds, lengths))
    if native.engine_name() != "numpy" and sums.flags.c_contiguous:
        words = (each.view(np.int32) for each in (sums, factors, divisors))
        native.extension().finish(native.engine_name(), reservoir.bits, *words, kind_of, np.argsort(lengths))
    else:
        size = max(1, CACHED_VALUES // sums.shape[1])
        for start in range(0, len(sums), size):
            rows = slice(start, start + size)
            _scale(sums[rows], factors[rows], divisors[rows], kind_of, reservoir.bits)
    if all(block.kept is None for block in reservoir.blocks):
        return sums
    starts = np.cumsum([0, *(block.gathered for block in reservoir.blocks)])
    places = [start + block.feature_places() for start, block in zip(starts, reservoir.blocks, strict=False)]
    return sums.take(np.concatenate(places), axis=1)


def _kinds(reservoir: Reservoir) -> tuple[list[Kind], Array]:
    """The few kinds of sum, and the place among them of each gathered value's."""
    kinds: dict[Kind, int] = {}
    known: dict[object, Array] = {}
    places = []
    for block, frame in zip(reservoir.blocks, reservoir.block_frames(), strict=True):
        if (shape := (frame, block.pooling, block.segments, block.units)) not in known:
            spans = [
                kinds.setdefault(
                    (frame, POOLINGS[pooling].sums or "", part, block.parts(pooling)), len(kinds)
                )
                for pooling in block.pooling
                for part in range(block.parts(pooling))
            ]
            known[shape] = np.repeat(np.array(spans, np.int32), block.units)
        places.append(known[shape])
    return list(kinds), np.concatenate(places)


def _scales(reservoir: Reservoir, kinds: list[Kind], lengths: Array) -> tuple[Array, Array]:
    """Factors and divisors, (recordings, kinds)."""
    number_format = reservoir.format
    lengths, length_of = np.unique(lengths, return_inverse=True)
    frame, summed, part, parts = (np.array(column) for column in zip(*kinds, strict=True))
    frames = reservoir.pooled_frames(lengths[:, None], frame)
    counts = frames * (part + 1) // parts - frames * part // parts
    divisors = np.where(summed == "", 1, np.maximum(counts, 1))
    factors = np.where(summed == "ones", number_format.one, 1) * (counts > 0)
    if number_format.bits == 8:
        factors *= (1 << 23) // divisors  # for a plain state, that is just the shift to Q1.14
    elif not number_format.integer:
        divisors = np.where(counts > 0, divisors, np.inf)
    return factors[length_of], divisors[length_of]


def _scale(sums: Array, factors: Array, divisors: Array, kind_of: Array, bits: int) -> None:
    if bits == 32:
        sums /= divisors.take(kind_of, axis=1)
        return
    sums *= factors.take(kind_of, axis=1)
    # In 16 bits, float64 truncates the quotients exactly.
    sums[:] = rounded_shift(sums, 16) if bits == 8 else sums / divisors.take(kind_of, axis=1)
