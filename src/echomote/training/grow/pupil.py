"""The ridge readout of a grown model. One factorisation serves every beginning of its features."""

import numpy as np
import scipy.linalg

from echomote.model import Array
from echomote.training.ridge import Moments

PENALTY = 3e-5  # of a feature's variance, for each feature


class Pupil:
    def __init__(self, moments: Moments, alpha: float | None = None) -> None:
        self.feature_mean = moments.features / moments.weight
        self.target_mean = moments.targets / moments.weight
        self.size = len(self.feature_mean)
        self.alpha = alpha or PENALTY * self.size * moments.weight
        gram = moments.gram - np.outer(moments.features, self.feature_mean) + self.alpha * np.eye(self.size)
        cross = moments.cross - np.outer(moments.features, self.target_mean)
        self._root = np.linalg.cholesky(gram / moments.weight)
        self._loadings = scipy.linalg.solve_triangular(self._root, cross / moments.weight, lower=True)

    def ridge(self, size: int) -> tuple[Array, Array]:
        """The weights (features, targets) and the biases."""
        root = self._root[:size, :size]
        weights = scipy.linalg.solve_triangular(root, self._loadings[:size], lower=True, trans="T")
        return weights, self.target_mean - self.feature_mean[:size] @ weights

    def lda(self, size: int) -> tuple[Array, Array]:
        """For targets that are shares of classes. By Woodbury's identity it is a mixing of ridge's outputs."""
        shares, loadings = np.maximum(self.target_mean, 1e-9), self._loadings[:size]
        explained = loadings.T @ loadings
        mixing = np.linalg.inv(np.diag(shares) - explained)
        weights = self.ridge(size)[0] @ mixing
        bias = np.log(shares) - np.diag(explained @ mixing) / shares / 2
        return weights, bias - self.feature_mean[:size] @ weights
