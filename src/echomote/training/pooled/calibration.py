"""Turns held-out scores into probabilities, and into a smooth measure of how good they are."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from echomote.model import Array


def fit_sharpness(scores: Array, classes: Array, weights: Array) -> float:
    """The factor on the scores that makes their softmax likeliest.

    As in Platt's method, the truth is softened by one imagined mistake, so a few perfect scores do not claim certainty.
    """
    gaps = scores - scores[np.arange(len(scores)), classes, None]
    return _sharpness(gaps, weights, lambda gaps: gaps.sum(axis=1) / (gaps.shape[1] - 1) / (len(gaps) + 2))


def match_sharpness(scores: Array, chances: Array, weights: Array) -> float:
    """The same, where the truth is a probability for each class."""
    gaps = scores - scores.max(axis=1, keepdims=True)
    return _sharpness(gaps, weights, lambda gaps: (gaps * chances).sum(axis=1))


def _sharpness(gaps: Array, weights: Array, true_gap: Callable[[Array], Array]) -> float:
    size = float(np.abs(gaps).mean())
    if not size > 0:
        return 1.0
    gaps = gaps / size
    expected = true_gap(gaps)

    def slope(log_factor: float) -> float:
        return float(weights @ ((softmax(gaps * np.exp(log_factor), axis=1) * gaps).sum(axis=1) - expected))

    low, high = -4.0, 8.0
    best = low if slope(low) >= 0 else high if slope(high) <= 0 else brentq(slope, low, high, xtol=0.01)
    return float(np.exp(best)) / size


def smooth_accuracy(scores: Array, classes: Array, sharpness: float) -> Array:
    """For each row, 1 minus half its Brier score: 1 when sure and right, 0 when sure and wrong. It seldom ties."""
    error = softmax(scores * sharpness, axis=1)
    error[np.arange(len(error)), classes] -= 1
    return 1 - np.square(error).sum(axis=1) / 2
