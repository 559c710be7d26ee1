"""Draws the fixed weights of one layer."""

from functools import lru_cache

import mpmath
import numpy as np
import scipy.sparse

from echomote.compute.threads import serial_blas
from echomote.model import Array, Ring, Sparse

LARGEST_EXACT_RADIUS = 1200  # units; past this, all the eigenvalues take too long
SMALLEST_ESTIMATED = 200  # units; below this, all the eigenvalues are as quick as the largest alone
ESTIMATE_ERROR = 2e-13  # relative to LAPACK's answer, with a wide margin
MOST_CHOSEN_AT_ONCE = 64  # of one row; past this, NumPy's own loop is quicker


def sparse_matrix(sources: Array, weights: Array) -> scipy.sparse.csr_array:
    units, terms = sources.shape
    places = np.repeat(np.arange(units, dtype=np.int32), terms), sources.ravel().astype(np.int32)
    return scipy.sparse.csr_array((weights.ravel().astype(float), places), shape=(units, units))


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


def _scaled(values: Array, sources: Array, weights: Array, radius: float | None) -> Array:
    """`values` in float32, times the factor that gives these weights this radius.

    An estimate serves wherever its error cannot change a rounding, so a seed's weights do not depend on it.
    """
    if radius is None:
        return values.astype(np.float32)
    units, terms = sources.shape
    if SMALLEST_ESTIMATED <= units <= LARGEST_EXACT_RADIUS and 8 * terms <= units:
        with serial_blas():
            estimate = _largest_eigenvalue(sparse_matrix(sources, weights))
        if estimate:
            low, high = (
                (values * (radius / (estimate * (1 + error)))).astype(np.float32)
                for error in (ESTIMATE_ERROR, -ESTIMATE_ERROR)
            )
            if np.array_equal(low, high):
                return low
    return (values * (radius / spectral_radius(sources, weights))).astype(np.float32)


def _largest_eigenvalue(matrix: scipy.sparse.csr_array) -> float | None:
    """Its size to the last few bits, or None. Arnoldi's method, on a power that pulls the outermost ones apart."""
    units, most = matrix.shape[0], 64
    power = min(units // 16, 48) | 1
    basis, projected = np.zeros((most + 1, units)), np.zeros((most + 1, most))
    start = np.random.default_rng(0).random(units)
    basis[0] = start / np.linalg.norm(start)
    scale = np.linalg.norm(matrix @ basis[0])  # near enough the radius that no power overflows
    matrix = matrix / scale
    for size in range(1, most + 1):
        vector = basis[size - 1]
        for _ in range(power):
            vector = matrix @ vector
        for _ in range(2):  # the second round removes what rounding left of the first
            shares = basis[:size] @ vector
            vector -= shares @ basis[:size]
            projected[:size, size - 1] += shares
        projected[size, size - 1] = length = np.linalg.norm(vector)
        if not 0 < length < np.inf:
            return None
        basis[size] = vector / length
        if size >= 16 and size % 4 == 0:
            values, vectors = np.linalg.eig(projected[:size, :size])
            found = vectors[:, np.abs(values).argmax()] @ basis[:size]
            image = matrix @ found
            value = np.vdot(found, image) / np.vdot(found, found)
            if np.linalg.norm(image - value * found) < ESTIMATE_ERROR / 8 * abs(value):
                return float(abs(value) * scale)
    return None


def _choices(rows: int, among: int, count: int, rng: np.random.Generator) -> Array:
    """What `rng.choice(among, count, replace=False)` gives for each row in turn, from the same random numbers."""
    if count > MOST_CHOSEN_AT_ONCE:
        return np.array([rng.choice(among, count, replace=False) for _ in range(rows)])
    # Floyd's sampling, and then a shuffle from the end.
    tops, ends = np.arange(among - count, among), np.arange(count - 1, 0, -1)
    bounds = np.concatenate([tops, ends])
    drawn = np.ascontiguousarray(rng.integers(0, bounds, (rows, len(bounds)), endpoint=True).T)
    chosen, each = drawn[:count], np.arange(rows)
    for place in range(1, count):
        chosen[place, (chosen[:place] == chosen[place]).any(axis=0)] = tops[place]
    for end, other in zip(ends, drawn[count:], strict=True):
        chosen[other, each], chosen[end] = chosen[end].copy(), chosen[other, each]
    return chosen.T


def random_recurrence(units: int, density: float, radius: float | None, rng: np.random.Generator) -> Sparse:
    """Every unit has as many sources as any other, within one, which keeps the sparse product regular.

    The first source of each unit closes one cycle through them all, so no radius is 0 and no unit is cut off.
    """
    total = max(units, round(density * units * units))
    terms = -(-total // units)
    tour = rng.permutation(units)
    sources = np.empty((units, terms), np.int64)
    sources[tour, 0] = np.roll(tour, 1)
    sources[:, 1:] = (sources[:, :1] + 1 + _choices(units, units - 1, terms - 1, rng)) % units
    weights = rng.uniform(-1, 1, sources.shape)
    weights[:, 0] = np.copysign(rng.uniform(0.25, 1, units), weights[:, 0])
    weights[rng.permutation(units)[: units * terms - total], -1] = 0
    return Sparse(sources.astype(np.uint16), _scaled(weights, sources, weights, radius))


@lru_cache(maxsize=256)
def cycle_with_jumps(
    units: int, jump: int, cycle_weight: float, jump_weight: float, radius: float | None
) -> Ring:
    ring = Ring(cycle_weight, jump, jump_weight if jump else 0.0)
    both = np.array([ring.weight, ring.jump_weight], float)
    cycle_weight, jump_weight = _scaled(both, *ring.rows(units, np.float64), radius).tolist()
    return Ring(cycle_weight, jump, jump_weight)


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
