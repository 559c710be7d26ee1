"""The linear readouts for classes: ridge and shrinkage LDA from one RidgePath, and logistic regression."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from echomote.model import Array
from echomote.training.classify.logistic import fit_logistic, held_out_scores
from echomote.training.folds import stratified_folds
from echomote.training.pooled.calibration import fit_sharpness, smooth_accuracy
from echomote.training.ridge import RidgePath

READOUTS = ("auto", "ridge", "lda", "logistic")
RELATIVE_ALPHAS = np.logspace(-3.5, 1.5, 11)  # times the number of features, which are standardised
LOGISTIC_FOLDS = 5
# "auto" tries logistic regression where it can win and is quick: few features, and several rows for each.
LOGISTIC_FEATURES, LOGISTIC_ROWS_A_FEATURE = 512, 3


@dataclass(frozen=True)
class Discriminant:
    """A readout, with how well it did on held-out rows."""

    kind: str
    alpha: float
    solve: Callable[[], tuple[Array, Array]]  # the weights (classes, features) and the biases
    sharpness: float
    held_out: Array  # (rows, classes) scores
    quality: Array  # each row's smooth accuracy
    mean_quality: float


class Solved(NamedTuple):
    kind: str
    alpha: float
    weights: Array  # (classes, features), for standardised features in deviations
    bias: Array
    sharpness: float


def choose_discriminant(
    path: RidgePath,
    classes: Array,
    readout: str,
    alpha: float | None,
    folds: Sequence[Array] | None = None,
    related: bool = True,
) -> Discriminant:
    """Chooses the regularisation, and for "auto" the kind, by leave-one-out, and scores the result.

    With `folds` it is scored on those, and if they hold `related` rows they choose the regularisation too.
    """
    rows, features = path.features.shape
    alphas = [alpha] if alpha is not None else list(RELATIVE_ALPHAS * features)
    held_out = path.leave_one_out(alphas)
    best = int(np.argmin([_squared_error(path, classes, predictions) for predictions in held_out]))
    predictions = held_out[best] if folds is None else path.leave_folds_out(alphas[best], folds)
    # Related rows flatter a weak penalty, so the best one can only lie higher.
    while folds is not None and related and best + 2 < len(alphas):
        stronger = path.leave_folds_out(alphas[best + 2], folds)
        if _squared_error(path, classes, stronger) >= _squared_error(path, classes, predictions):
            break
        best, predictions = best + 2, stronger

    kinds = [readout]
    if readout == "auto":
        small = features <= LOGISTIC_FEATURES and rows >= LOGISTIC_ROWS_A_FEATURE * features
        kinds = ["ridge", "lda", "logistic"] if small else ["ridge", "lda"]
    candidates = [
        _logistic(path, classes, float(alphas[best]), folds if related else None)
        if kind == "logistic"
        else _from_ridge(path, classes, kind, float(alphas[best]), predictions)
        for kind in kinds
    ]
    return max(candidates, key=lambda candidate: candidate.mean_quality)


def _from_ridge(path: RidgePath, classes: Array, kind: str, alpha: float, predictions: Array) -> Discriminant:
    mixing, offset = _lda(path, alpha) if kind == "lda" else (np.eye(len(path.target_mean)), path.target_mean)

    def solve() -> tuple[Array, Array]:
        weights = path.coefficients(alpha) @ mixing
        return weights.T, offset - path.feature_mean @ weights

    return _assessed(kind, alpha, solve, predictions @ mixing + offset, classes, path.weights)


def _logistic(path: RidgePath, classes: Array, alpha: float, folds: Sequence[Array] | None) -> Discriminant:
    table = (path.features, np.eye(len(path.target_mean))[classes], path.weights)
    scores = held_out_scores(*table, folds or stratified_folds(classes, LOGISTIC_FOLDS, 0))
    return _assessed("logistic", alpha, lambda: fit_logistic(*table), scores, classes, path.weights)


def _assessed(
    kind: str,
    alpha: float,
    solve: Callable[[], tuple[Array, Array]],
    scores: Array,
    classes: Array,
    weights: Array,
) -> Discriminant:
    sharpness = fit_sharpness(scores, classes, weights)
    quality = smooth_accuracy(scores, classes, sharpness)
    return Discriminant(
        kind, alpha, solve, sharpness, scores, quality, float(np.average(quality, weights=weights))
    )


def _squared_error(path: RidgePath, classes: Array, predictions: Array) -> float:
    errors = predictions + path.target_mean
    errors[np.arange(len(errors)), classes] -= 1
    return float(path.weights @ np.square(errors).sum(axis=1))


def _lda(path: RidgePath, alpha: float) -> tuple[Array, Array]:
    """By Woodbury's identity, LDA with the within-class scatter plus alpha I is a mixing of ridge's outputs."""
    sizes, explained = path.target_mean * path.total, path.explained(alpha)
    within = max(path.eigenvalues.sum() - (np.square(path.loadings).sum(axis=0) / sizes).sum(), 1e-12)
    # Shrinking keeps the covariance's trace, so that the priors keep their due weight.
    scale = path.total * (1 + alpha * len(path.feature_mean) / within)
    mixing = scale * np.linalg.inv(np.diag(sizes) - explained)
    return mixing, np.log(path.target_mean) - np.diag(explained @ mixing) / sizes / 2
