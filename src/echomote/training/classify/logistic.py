"""Multinomial logistic regression. With few features and many recordings it beats LDA, at no cost on the chip."""

from collections.abc import Sequence

import numpy as np
import scipy.linalg
from scipy.optimize import minimize

from echomote.model import Array

PENALTY = 5.0  # on the weights of features whitened within the classes
SHRINKAGE = 0.04  # added to the within-class variances before whitening
ITERATIONS = 60


def fit_logistic(
    features: Array, targets: Array, weights: Array, penalty: float = PENALTY, shrinkage: float = SHRINKAGE
) -> tuple[Array, Array]:
    """The weights (classes, features) and biases, for `targets` that are each row's shares of the classes.

    Whitening first makes the penalty fair and the descent short.
    """
    members, count = targets * weights[:, None], targets.shape[1]
    means = members.T @ features / np.maximum(members.sum(axis=0), 1e-12)[:, None]
    within = (features - targets @ means) * np.sqrt(weights / weights.sum())[:, None]
    root = np.linalg.cholesky(within.T @ within + shrinkage * np.eye(features.shape[1]))
    centre = np.average(features, axis=0, weights=weights)
    white = scipy.linalg.solve_triangular(root, (features - centre).T, lower=True)
    # The last row carries the bias.
    inputs = np.vstack([white, np.full(len(features), 3.0)]).astype(np.float32)
    shares, truth, row_weights = (each.T.astype(np.float32) for each in (targets, members, weights))

    def loss(flat: Array) -> tuple[float, Array]:
        matrix = flat.reshape(count, -1)
        scores = matrix.astype(np.float32) @ inputs
        scores -= scores.max(axis=0)
        odds = np.exp(np.maximum(scores, -40))  # denormal numbers are slow
        total = odds.sum(axis=0)
        value = float(weights @ (np.log(total) - (scores * shares).sum(axis=0)))
        gradient = (odds * (row_weights / total) - truth) @ inputs.T + penalty * matrix
        return value + penalty / 2 * float(flat @ flat), gradient.ravel()

    options = {"maxiter": ITERATIONS, "ftol": 1e-4}
    matrix = minimize(loss, np.zeros(count * len(inputs)), jac=True, method="L-BFGS-B", options=options).x
    matrix = matrix.reshape(count, -1)
    solution = scipy.linalg.solve_triangular(root, matrix[:, :-1].T, lower=True, trans="T").T
    return solution, matrix[:, -1] * inputs[-1, 0] - solution @ centre


def held_out_scores(features: Array, targets: Array, weights: Array, folds: Sequence[Array]) -> Array:
    scores = np.zeros(targets.shape)
    for rows in folds:
        rest = np.delete(np.arange(len(features)), rows)
        solution, bias = fit_logistic(features[rest], targets[rest], weights[rest])
        scores[rows] = features[rows] @ solution.T + bias
    return scores
