"""Teaches a grown model that must tell apart classes which it has not seen.

Its targets are the points of a big bank's embedding, which also span the ways in which new classes differ.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from echomote.model import Array, Reservoir
from echomote.model.means import squared_distances
from echomote.training.grow.tutor import Answers, Expert, Split, Tutor
from echomote.training.job import Score
from echomote.training.pooled.standardise import fit_standardiser, in_deviations
from echomote.training.teach.embedding import Space, class_means, principal_axes
from echomote.training.teach.fit import SHRINKAGES, Teaching
from echomote.training.teach.rehearsal import TURNS, hiding

FEATURES_A_DIMENSION = 3  # the fewest; no fold can show what classes still to come will need


class PointTutor(Tutor):
    """A split hides some classes from the teacher and the selection, and teaches them afterwards.

    A teacher's outputs are points, and a pupil's its scores of the classes.
    """

    fewest_folds, blends = TURNS, False

    def __init__(self, teaching: Teaching, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.teaching, self._shown = teaching, dict[bytes, Array]()
        self.dimensions = teaching.dimensions_for(len(self.examples.labels), 1 << 16)
        self.fewest_features = FEATURES_A_DIMENSION * self.dimensions

    def splits(self, folds: int) -> list[Split]:
        found = []
        for turn, (training, fold) in enumerate(self.examples.splits(TURNS, self.seed)):
            known, shown = hiding(self.classes, training, turn, self.teaching.teachable > 0)
            if len(held_out := np.setdiff1d(fold, training)):
                found.append(self.split(known, held_out))
                self._shown[held_out.tobytes()] = shown
        return found

    def expert(self, reservoir: Reservoir, features: Array, split: Split) -> Expert:
        table = in_deviations(fit_standardiser(features[split.training]), features)
        return Expert(self._points(table, split))

    def targets(self, split: Split) -> Array:
        points = self.taught(split)[split.lessons]
        # The axes that part the trained classes are far the longest, and would draw all the features.
        return points / np.maximum(points.std(axis=0), 1e-9) ** 0.5

    def pupils(self, table: Array, split: Split, sizes: Sequence[int]) -> list[Array]:
        return [self.as_pupil(self._points(table[:, :size], split), split) for size in sizes]

    def as_pupil(self, outputs: Array, split: Split) -> Array:
        shown = self._shown[split.held_out.tobytes()]
        return -squared_distances(outputs[split.held_out], class_means(outputs[shown], self.classes[shown]))

    def verdict(self, answers: Sequence[Answers]) -> Score:
        rows = np.concatenate([each.split.held_out for each in answers])
        scores = np.vstack([each.pupil for each in answers if each.pupil is not None])
        truth, weights = self.classes[rows], self.weights[rows]
        accuracy = float(np.average(scores.argmax(axis=1) == truth, weights=weights))
        return Score(self.examples.evidence(self.quality(scores, rows), rows), {"accuracy": accuracy})

    def _points(self, table: Array, split: Split) -> Array:
        dimensions, known = min(self.dimensions, table.shape[1]), self.classes[split.training]
        space = Space.of(table[split.training], dimensions, self.seed)
        axes = principal_axes(space, np.arange(len(known)), known, dimensions, SHRINKAGES[0])
        return table @ (space.basis @ axes)
