"""Faults in a data set that make a model look better, or do worse, than it should."""

import hashlib
from collections import Counter, defaultdict

import numpy as np

from echomote.data.dataset import Dataset
from echomote.data.pieces import listed

_IMBALANCE = 5
_FEWEST_TO_JUDGE = 12
_USUAL_MARKERS = (-99, -127, -200, -999, -9999, -99999)


def quality_warnings(dataset: Dataset, whole: Dataset | None = None) -> list[str]:
    """`whole` is the data set that `dataset` is a sample of, if it is one."""
    found = [_imbalance(whole or dataset), missing_marker(dataset)]
    if dataset.options.task != "rows":
        found += [_duplicates(dataset), _telling_lengths(dataset)]
    return [warning for warning in found if warning]


def _imbalance(dataset: Dataset) -> str | None:
    ranked = Counter(dataset.classes).most_common()
    if len(ranked) < 2 or ranked[0][1] < _IMBALANCE * ranked[-1][1]:
        return None
    (common, most), (rare, fewest) = ranked[0], ranked[-1]
    return (
        f"The classes are unbalanced: {common!r} has {most:,} {dataset.unit} and {rare!r} has {fewest:,}. "
        "Accuracy will hide mistakes on the rare class: look at the per-class scores, or record more of it."
    )


def missing_marker(dataset: Dataset) -> str | None:
    """A channel's lowest value is a usual marker, comes often, and lies far below all the others."""
    recordings = [dataset.X] if dataset.options.task == "rows" else dataset.X
    lowest = np.min([recording.min(axis=0) for recording in recordings], axis=0)
    for channel in np.flatnonzero(np.isin(lowest, _USUAL_MARKERS)):
        marker, values = lowest[channel], np.concatenate([recording[:, channel] for recording in recordings])
        count = np.count_nonzero(values == marker)
        if 2 < count < len(values) and values[values > marker].min() > marker / 2:
            return (
                f"{dataset.channels[channel]} is {marker:g} at {count:,} steps. If that marks a missing "
                f"value, pass --missing {marker:g} --fill linear."
            )
    return None


def _duplicates(dataset: Dataset) -> str | None:
    alike = defaultdict(list)
    for index, recording in enumerate(dataset.X):
        alike[hashlib.sha256(recording.tobytes()).digest()].append(index)
    repeats = [indices for indices in alike.values() if len(indices) > 1]
    if not repeats:
        return None
    names = dataset.names or [f"recording {index + 1}" for index in range(len(dataset))]
    pairs = listed([f"{names[first]} = {names[second]}" for first, second, *_ in repeats])
    return (
        f"Duplicate {dataset.unit}: {sum(map(len, repeats)) - len(repeats):,} ({pairs}). "
        "A copy on each side of a split inflates the accuracy: delete the copies."
    )


def _telling_lengths(dataset: Dataset) -> str | None:
    """Scores a classifier that sees only the length, trained on one half and tested on the other."""
    lengths = np.array([[len(recording)] for recording in dataset.X])
    if len(dataset.classes) < 2 or len(dataset) < _FEWEST_TO_JUDGE or not np.ptp(lengths):
        return None
    from sklearn.tree import DecisionTreeClassifier

    labels = np.unique(dataset.y, return_inverse=True)[1]
    order = np.random.default_rng(0).permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    correct = 0
    for train, test in ((order[::2], order[1::2]), (order[1::2], order[::2])):
        tree = DecisionTreeClassifier(min_samples_leaf=2, random_state=0).fit(lengths[train], labels[train])
        correct += int((tree.predict(lengths[test]) == labels[test]).sum())
    accuracy, chance = correct / len(labels), np.bincount(labels).max() / len(labels)
    if accuracy < (1 + chance) / 2:
        return None
    return (
        f"The length alone gives the label away: it scores {accuracy:.0%}, against {chance:.0%} for "
        "the commonest class. If the device will not see such lengths, cut equal ones with --window."
    )
