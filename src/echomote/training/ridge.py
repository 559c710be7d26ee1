"""Weighted ridge regression with an intercept. One eigendecomposition serves every regularisation value,
and gives held-out predictions without fitting again."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from echomote.errors import InputError
from echomote.model import Array

ROUGH_FROM = 1000  # rows and features


def require_memory(numbers: float, purpose: str) -> None:
    """Refuses a job that would need more float64 numbers than the machine can hold."""
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else np.inf
    if 8 * numbers > 0.8 * total:
        raise InputError(
            f"{purpose} needs about {8 * numbers / 1e9:,.1f} GB of memory; this machine has {total / 1e9:,.1f} GB. "
            "Use fewer units or poolings."
        )


@dataclass
class Moments:
    """Weighted sums over rows, in double precision. Those of separate batches add up."""

    weight: float
    features: Array
    targets: Array
    gram: Array
    cross: Array

    @classmethod
    def of(cls, features: Array, targets: Array, weights: Array) -> "Moments":
        root = weights[:, None] ** 0.5  # operators only, so these may be a device's arrays
        rows = features * root
        return cls(
            float(weights.sum()),
            weights @ features,
            weights @ targets,
            rows.T @ rows,
            rows.T @ (targets * root),
        )

    def scaled(self, factors: Array) -> "Moments":
        """As if each feature had been multiplied by its factor."""
        column = factors[:, None]
        return Moments(
            self.weight,
            self.features * factors,
            self.targets,
            self.gram * column * factors,
            self.cross * column,
        )

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(*(getattr(self, name) + getattr(other, name) for name in self.__dataclass_fields__))


class RidgePath:
    """All the ridge solutions for one table. With `moments` of a larger table, the rows given are a sample of it.

    `rough` promises that no penalty will be tiny, so that a large table may be decomposed in single precision.
    """

    def __init__(
        self,
        features: Array,
        targets: Array,
        weights: Array,
        moments: Moments | None = None,
        rough: bool = False,
    ) -> None:
        self.features, self.weights = features, weights
        self.total = moments.weight if moments else float(weights.sum())
        self.feature_mean = (moments.features if moments else weights @ features) / self.total
        self.target_mean = (moments.targets if moments else weights @ targets) / self.total
        self._root = np.sqrt(weights)[:, None]
        rows = (features - self.feature_mean) * self._root
        if rough and moments is None and min(rows.shape) >= ROUGH_FROM:
            rows = rows.astype(np.float32)
        self._targets = (targets - self.target_mean) * self._root

        if moments is None and len(rows) < rows.shape[1]:
            self.eigenvalues, vectors = eigen(rows @ rows.T)
            self._scores = vectors * np.sqrt(self.eigenvalues)
            self._axes = [rows.T, vectors / np.sqrt(self.eigenvalues)]
            self.loadings = self._scores.T @ self._targets
        else:
            if moments:
                gram = moments.gram - np.outer(moments.features, self.feature_mean)
                cross = moments.cross - np.outer(moments.features, self.target_mean)
            else:
                gram, cross = rows.T @ rows, rows.T @ self._targets
            self.eigenvalues, vectors = eigen(gram)
            self._scores = (rows @ vectors.astype(rows.dtype, copy=False)).astype(np.float64, copy=False)
            self._axes, self.loadings = [vectors], vectors.T @ cross

    def _shrunk(self, alpha: float) -> Array:
        return self.loadings / (self.eigenvalues + alpha)[:, None]

    def coefficients(self, alpha: float) -> Array:
        """(features, targets), for centred features and targets."""
        result = self._shrunk(alpha)
        for axes in reversed(self._axes):
            result = axes @ result
        return result

    def solution(self, alpha: float) -> tuple[Array, Array]:
        """The coefficients, with the biases that let them take features as they are."""
        coefficients = self.coefficients(alpha)
        return coefficients, self.target_mean - self.feature_mean @ coefficients

    def explained(self, alpha: float) -> Array:
        """(targets, targets): the weighted products of the centred targets and their fitted values."""
        return self.loadings.T @ self._shrunk(alpha)

    def leave_one_out(self, alphas: Sequence[float]) -> Array:
        """(alphas, rows, targets): each row's centred prediction by the fit without it."""
        inverse = 1 / (self.eigenvalues[:, None] + np.asarray(alphas))
        leverage = np.square(self._scores) @ inverse + self.weights[:, None] / self.total
        fitted = self._scores @ np.hstack([self._shrunk(alpha) for alpha in alphas])
        residuals = self._targets[:, None] - fitted.reshape(len(fitted), len(alphas), -1)
        held_out = self._targets[:, None] - residuals / np.maximum(1 - leverage, 1e-12)[:, :, None]
        return (held_out / self._root[:, None]).swapaxes(0, 1)

    def leave_folds_out(self, alpha: float, folds: Sequence[Array]) -> Array:
        """(rows, targets): each row's centred prediction by the fit without its fold."""
        residuals = self._targets - self._scores @ self._shrunk(alpha)
        for rows in folds:
            part = np.hstack(
                [
                    self._scores[rows] / np.sqrt(self.eigenvalues + alpha),
                    self._root[rows] / np.sqrt(self.total),
                ]
            )
            # (I - P P')^-1 r, through whichever of P P' and P' P is smaller.
            if len(rows) <= part.shape[1]:
                residuals[rows] = np.linalg.solve(np.eye(len(rows)) - part @ part.T, residuals[rows])
            else:
                inner = np.eye(part.shape[1]) - part.T @ part
                residuals[rows] += part @ np.linalg.solve(inner, part.T @ residuals[rows])
        return (self._targets - residuals) / self._root


def eigen(gram: Array) -> tuple[Array, Array]:
    """Without the directions that hold only rounding error."""
    single = gram.dtype == np.float32
    if single:
        values, vectors = scipy.linalg.eigh(gram, driver="evd", check_finite=False)
    else:
        values, vectors = np.linalg.eigh(gram)  # unlike SciPy's, it lets other threads run
    first = np.searchsorted(values, max(values[-1] * (1e-7 if single else 1e-13), 1e-20))
    return values[first:].astype(np.float64), vectors[:, first:].astype(np.float64, copy=False)
