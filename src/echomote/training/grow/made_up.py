"""Makes up recordings that lie between the real ones, for a teacher to label."""

import numpy as np

from echomote.engine import Recordings
from echomote.model import Array

KNOTS = 5
WARP = 0.025  # of the length: the deviation by which a knot moves
MOST_MIXED = 0.4
SPLICED = 1 / 3
SAME_CLASS = 0.6  # of the partners
GAIN = 0.08


def make_up(
    real: Recordings, classes: Array, count: int, seed: int, *, across_classes: bool
) -> tuple[Recordings, Array]:
    """Each is a real one, warped in time, with another mixed or spliced in. Also gives those (count, 2) parents."""
    rng = np.random.default_rng([seed, count])
    first = np.resize(rng.permutation(len(real)), count)
    alike = rng.random(count) < (SAME_CLASS if across_classes else 1)
    second = np.where(alike, _classmates(classes, first, rng), rng.integers(len(real), size=count))
    shape = Recordings(real.values, real.lengths[first])
    row = np.repeat(np.arange(count), shape.lengths)
    time = (np.arange(len(row)) - shape.starts[row]) / np.maximum(shape.lengths - 1, 1)[row]
    moves = rng.normal(0, WARP, count * KNOTS)
    warped = np.clip(time + np.interp(row * KNOTS + time * (KNOTS - 1), np.arange(len(moves)), moves), 0, 1)

    since = time - (1 - SPLICED) * rng.random(count)[row]
    splices, mixed = rng.random(count) < 0.5, MOST_MIXED * rng.random(count)
    share = np.where(splices[row], (since >= 0) & (since < SPLICED), mixed[row]).astype(np.float32)
    values = _sampled(real, first[row], warped)
    values += (_sampled(real, second[row], warped) - values) * share[:, None]
    centre = real.values[:: -(-len(real.values) // 4099)].mean(axis=0)
    values += (values - centre) * rng.normal(0, GAIN, count).astype(np.float32)[row, None]
    return Recordings(values, shape.lengths), np.column_stack([first, second])


def _classmates(classes: Array, rows: Array, rng: np.random.Generator) -> Array:
    sizes, own = np.bincount(classes), classes[rows]
    return np.argsort(classes, kind="stable")[(np.cumsum(sizes) - sizes)[own] + rng.integers(sizes[own])]


def _sampled(real: Recordings, rows: Array, time: Array) -> Array:
    """Interpolates each of these recordings at a time from 0 to 1."""
    position = real.starts[rows] + time * (real.lengths - 1)[rows]
    before = position.astype(np.intp)
    low, high = real.values.take(before, axis=0), real.values.take(before + 1, axis=0, mode="clip")
    return low + (high - low) * (position - before).astype(np.float32)[:, None]
