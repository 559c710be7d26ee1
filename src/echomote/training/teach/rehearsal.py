"""Rehearses teaching on the training data: learns classes that it has hidden, and adapts to held-out wearers."""

from collections.abc import Iterable, Iterator

import numpy as np

from echomote.model import Array
from echomote.model.means import squared_distances
from echomote.training.pooled.examples import Examples
from echomote.training.teach.embedding import Space, class_means, principal_axes

SHOTS = 5
TURNS = 4  # in which all the classes are hidden
HEAD_STARTS = np.linspace(0, 1.5, 7)  # of a trained class's usual squared distance
MOST_LOST = 0.0075  # of the trained classes' accuracy
ADAPTING_SHOTS = 3


def hiding(classes: Array, training: Array, turn: int, teachable: bool) -> tuple[Array, Array]:
    """The training rows without one class in TURNS; and those with a few examples of each such class."""
    hidden = (classes[training] % TURNS == turn % TURNS) & (teachable and classes.max() + 1 >= TURNS)
    known, unseen = training[~hidden], training[hidden]
    shots = [unseen[classes[unseen] == each][:SHOTS] for each in np.unique(classes[unseen])]
    return known, np.concatenate([known, *shots])


def best_head_start(space: Space, examples: Examples, dimensions: int, shrinkage: float) -> float:
    """The one that helps new classes most, among those that cost the trained ones next to nothing."""
    classes, rights, kinds = examples.classes[examples.rows], [], []
    for turn, (training, held_out) in enumerate(examples.splits(TURNS, 0)):
        known, taught = hiding(classes, training, turn, True)
        is_new = np.bincount(classes[known], minlength=len(examples.labels)) == 0
        asked = np.setdiff1d(np.union1d(held_out, np.flatnonzero(is_new[classes])), taught)
        truth = classes[asked]
        if is_new[truth].all() or not is_new[truth].any():
            continue
        points = space.values @ principal_axes(space, known, classes[known], dimensions, shrinkage)
        distances = squared_distances(points[asked], class_means(points[taught], classes[taught]))
        usual = distances[np.arange(len(asked)), truth][~is_new[truth]].mean()
        rights.append((distances - usual * HEAD_STARTS[:, None, None] * is_new).argmin(axis=2) == truth)
        kinds.append(is_new[truth])
    if not kinds:
        return 0.0
    right, new = np.hstack(rights), np.concatenate(kinds)
    on_new, on_trained = right[:, new].mean(axis=1), right[:, ~new].mean(axis=1)
    return float(HEAD_STARTS[np.where(on_trained >= on_trained[0] - MOST_LOST, on_new, -1).argmax()])


def moving_harms(examples: Examples, folds: Iterable[tuple[Array, Array, Array]], prior: int) -> bool:
    """Whether moving the means towards a held-out group's lessons spoils more of its other answers than it mends.

    A fold is its training rows, its held-out rows and the points of all. Without groups there is nothing to go by.
    """
    if examples.groups is None:
        return False
    classes, groups = examples.classes[examples.rows], examples.groups[examples.rows]
    mended = spoilt = 0
    for training, held_out, points in folds:
        trained = class_means(points[training], classes[training])
        if examples.is_copy is not None:
            held_out = held_out[~examples.is_copy[examples.rows[held_out]]]
        for lessons, asked in _occasions(held_out, classes, groups):
            moved = trained.copy()
            for label, rows in lessons.items():
                moved[label] = (prior * trained[label] + points[rows].sum(axis=0)) / (prior + len(rows))
            before, after = (
                squared_distances(points[asked], means).argmin(axis=1) == classes[asked]
                for means in (trained, moved)
            )
            mended += int((after & ~before).sum())
            spoilt += int((before & ~after).sum())
    return bool(spoilt - mended > np.sqrt(spoilt + mended))  # by more than chance's deviation


def _occasions(rows: Array, classes: Array, groups: Array) -> Iterator[tuple[dict[int, Array], Array]]:
    """Each group's lessons from the first third of each class, with the last third to ask; and the other way round.

    Rows are taken to be in the order of recording, so the two thirds are as unlike as a wearer's sittings get.
    """
    for group in np.unique(groups[rows]):
        own = rows[groups[rows] == group]
        for ordered in (own, own[::-1]):
            lessons, asked = {}, []
            for label in np.unique(classes[own]).tolist():
                members = ordered[classes[ordered] == label]
                if third := len(members) // 3:
                    lessons[label] = members[np.unique(np.arange(ADAPTING_SHOTS) * third // ADAPTING_SHOTS)]
                    asked.append(members[-third:])
            if asked:
                yield lessons, np.concatenate(asked)
