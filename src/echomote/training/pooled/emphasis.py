"""Finds which time scales and poolings tell the classes apart, so that the readout leans on those.

A bank covers every time scale, and most data has its classes in a few. Ridge regression treats all features alike,
so the rest would only add noise. The factors end up in the readout's weights, and cost the chip nothing.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from echomote.model import Array, Reservoir
from echomote.training.ridge import RidgePath

JUDGED_FEATURES = 96  # of a family; its other rings are much like these
RELATIVE_ALPHA = 0.1  # times the number of features
SHARPNESS = 4  # a family's share of the readout goes as its error to the minus this
LEAST_SHARE = 0.03  # of the best family's: a weak one may still be all that tells two classes apart


def families(reservoir: Reservoir) -> list[Array]:
    """The positions of the features that share a tap and a kind of pooling."""
    taps = [tap for tap, chain in reservoir.chains() for _ in chain]
    found: dict[tuple[int, str], list[Array]] = defaultdict(list)
    start = 0
    for tap, block in zip(taps, reservoir.blocks, strict=True):
        kinds = block.feature_poolings()
        for kind in block.pooling:
            found[tap, kind].append(start + np.flatnonzero(kinds == kind))
        start += block.features
    return [np.concatenate(runs) for runs in found.values() if any(map(len, runs))]


def emphasis(
    reservoir: Reservoir, features: Array, targets: Array, weights: Array, folds: Sequence[Array] | None
) -> Array:
    """A factor for each of the standardised features, by how well its family alone predicts held-out rows."""
    factors, groups = np.ones(features.shape[1]), families(reservoir)
    if len(groups) == 1:
        return factors
    errors = np.array(
        [_held_out_error(features[:, group[:JUDGED_FEATURES]], targets, weights, folds) for group in groups]
    )
    for group, share in zip(groups, (errors.min() / errors) ** SHARPNESS + LEAST_SHARE, strict=True):
        factors[group] = np.sqrt(share)
    return factors / np.sqrt(np.square(factors).mean())


def _held_out_error(features: Array, targets: Array, weights: Array, folds: Sequence[Array] | None) -> float:
    path, alpha = RidgePath(features, targets, weights), RELATIVE_ALPHA * features.shape[1]
    predictions = path.leave_one_out([alpha])[0] if folds is None else path.leave_folds_out(alpha, folds)
    return float(weights @ np.square(predictions + path.target_mean - targets).sum(axis=1)) + 1e-12
