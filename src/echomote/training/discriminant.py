"""The two linear readouts for classes, ridge and shrinkage LDA, from one RidgePath."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from echomote.model import Array
from echomote.training.calibration import fit_sharpness, smooth_accuracy
from echomote.training.ridge import RidgePath

READOUTS = ("auto", "ridge", "lda")
RELATIVE_ALPHAS = np.logspace(-4, 1.5, 12)  # times the number of features, which are standardised


@dataclass(frozen=True)
class Discriminant:
    """scores = ridge predictions @ mixing + offset, with how well that did on held-out rows."""

    kind: str
    alpha: float
    mixing: Array
    offset: Array
    sharpness: float
    held_out: Array  # (rows, classes) scores
    quality: Array  # each row's smooth accuracy
    mean_quality: float

    def weights_and_bias(self, path: RidgePath) -> tuple[Array, Array]:
        weights = path.coefficients(self.alpha) @ self.mixing
        return weights.T, self.offset - path.feature_mean @ weights


def choose_discriminant(
    path: RidgePath, classes: Array, readout: str, alpha: float | None, folds: Sequence[Array] | None = None
) -> Discriminant:
    """Chooses the regularisation, and for "auto" the kind, by leave-one-out; or by `folds` where rows are related."""
    alphas = [alpha] if alpha is not None else list(RELATIVE_ALPHAS * len(path.feature_mean))
    held_out = path.leave_one_out(alphas)
    errors = [_squared_error(path, classes, predictions) for predictions in held_out]
    best = int(np.argmin(errors))
    predictions = held_out[best]
    if folds is not None:
        # Related rows flatter a weak penalty, so the best one can only lie higher.
        predictions = path.leave_folds_out(alphas[best], folds)
        while best + 2 < len(alphas):
            stronger = path.leave_folds_out(alphas[best + 2], folds)
            if _squared_error(path, classes, stronger) >= _squared_error(path, classes, predictions):
                break
            best, predictions = best + 2, stronger
    kinds = ["ridge", "lda"] if readout == "auto" else [readout]
    candidates = [assess(path, classes, kind, alphas[best], predictions) for kind in kinds]
    return max(candidates, key=lambda candidate: candidate.mean_quality)


def assess(path: RidgePath, classes: Array, kind: str, alpha: float, predictions: Array) -> Discriminant:
    mixing, offset = _lda(path, alpha) if kind == "lda" else (np.eye(len(path.target_mean)), path.target_mean)
    scores = predictions @ mixing + offset
    sharpness = fit_sharpness(scores, classes, path.weights)
    quality = smooth_accuracy(scores, classes, sharpness)
    mean_quality = float(np.average(quality, weights=path.weights))
    return Discriminant(kind, float(alpha), mixing, offset, sharpness, scores, quality, mean_quality)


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
