"""Validation folds, as lists of held-out rows. Both kinds cope with a class of one or two examples."""

import numpy as np

from echomote.model import Array


def stratified_folds(classes: Array, count: int, seed: int) -> list[Array]:
    order = np.random.default_rng(seed).permutation(len(classes))
    dealt = order[np.argsort(classes[order], kind="stable")]
    return [dealt[fold::count] for fold in range(min(count, len(classes)))]


def grouped_folds(classes: Array, groups: Array, count: int) -> list[Array] | None:
    """Keeps each group whole, and each class spread evenly. None if there is one group only."""
    _, group_of = np.unique(groups, return_inverse=True)
    shares = np.zeros((group_of.max() + 1, classes.max() + 1))
    np.add.at(shares, (group_of, classes), 1)
    if len(shares) < 2:
        return None
    shares /= np.maximum(shares.sum(axis=0), 1)
    loads, fold_of = np.zeros((min(count, len(shares)), shares.shape[1])), np.zeros(len(shares), int)
    for group in np.argsort(-shares.sum(axis=1), kind="stable"):
        fold_of[group] = np.argmin(loads @ shares[group] + 1e-6 * loads.sum(axis=1))
        loads[fold_of[group]] += shares[group]
    return [np.flatnonzero(fold_of[group_of] == fold) for fold in range(len(loads))]
