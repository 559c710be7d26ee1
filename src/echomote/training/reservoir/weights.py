"""Draws the fixed weights of one layer."""

from functools import lru_cache

import mpmath
import numpy as np
import scipy.sparse

from echomote.compute.threads import serial_blas
from echomote.model import Array, Ring, Sparse

LARGEST_EXACT_RADIUS = 1200  # units; past this, all the eigenvalues take too long


def sparse_matrix(sources: Array, weights: Array) -> scipy.sparse.csr_array:
    units, terms = sources.shape
    rows = np.repeat(np.arange(units), terms)
    return scipy.sparse.csr_array(
        (weights.ravel().astype(float), (rows, sources.ravel())), shape=(units, units)
    )


def spectral_radius(sources: Array, weights: Array) -> float:
    """Not ARPACK: it fails where many eigenvalues lie on one circle, as they do here."""
    matrix = sparse_matrix(sources, weights)
    if len(sources) <= LARGEST_EXACT_RADIUS:
        with serial_blas():
            return float(np.abs(np.linalg.eigvals(matrix.toarray())).max())
    # Gelfand's formula: the rate at which powers of the matrix grow, good to about 0.1%.
    vector, growth = np.random.default_rng(0).random(len(sources)), []
    for _ in range(2000):
        vector = matrix @ vector
        growth.append(np.sqrt(np.square(vector).sum()))
        vector /= growth[-1]
    return float(np.exp(np.log(growth[500:]).mean()))


def random_recurrence(units: int, density: float, radius: float | None, rng: np.random.Generator) -> Sparse:
    """Every unit has as many sources as any other, within one, which keeps the sparse product regular.

    The first source of each unit closes one cycle through them all, so no radius is 0 and no unit is cut off.
    """
    total = max(units, round(density * units * units))
    terms = -(-total // units)
    tour = rng.permutation(units)
    sources = np.empty((units, terms), np.int64)
    sources[tour, 0] = np.roll(tour, 1)
    for row in sources:
        row[1:] = (row[0] + 1 + rng.choice(units - 1, terms - 1, replace=False)) % units
    weights = rng.uniform(-1, 1, sources.shape)
    weights[:, 0] = np.copysign(rng.uniform(0.25, 1, units), weights[:, 0])
    weights[rng.permutation(units)[: units * terms - total], -1] = 0
    if radius is not None:
        weights *= radius / spectral_radius(sources, weights)
    return Sparse(sources.astype(np.uint16), weights.astype(np.float32))


@lru_cache(maxsize=256)
def cycle_with_jumps(
    units: int, jump: int, cycle_weight: float, jump_weight: float, radius: float | None
) -> Ring:
    ring = Ring(cycle_weight, jump, jump_weight if jump else 0.0)
    scale = 1.0 if radius is None else radius / spectral_radius(*ring.rows(units, np.float64))
    return Ring(as_float32(ring.weight * scale), jump, as_float32(ring.jump_weight * scale))


def pi_signs(count: int) -> Array:
    """-1 where the matching decimal of pi is 0 to 4, else 1."""
    return np.where(_pi_decimals(1 << count.bit_length())[:count] < 5, -1.0, 1.0)


@lru_cache(maxsize=4)
def _pi_decimals(count: int) -> Array:
    context = mpmath.mp.clone()
    context.dps = count + 30
    digits = context.nstr(+context.pi, count + 20)[2 : 2 + count]
    return np.frombuffer(digits.encode(), np.uint8) - ord("0")


def as_float32(value: float) -> float:
    return float(np.float32(value))
