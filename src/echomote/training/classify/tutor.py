"""Teaches a grown classifier with a big bank's probabilities."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from echomote.model import Array, Reservoir
from echomote.training.classify.discriminant import Solved, choose_discriminant
from echomote.training.classify.logistic import fit_logistic
from echomote.training.grow.pupil import Pupil
from echomote.training.grow.tutor import Answers, Lesson, Split, Tutor
from echomote.training.job import Score
from echomote.training.pooled.calibration import fit_sharpness, match_sharpness, smooth_accuracy
from echomote.training.pooled.standardise import scores_of
from echomote.training.ridge import Moments

# The teacher's lead over a pupil on real recordings, as a share of the lead that it claims on made-up ones.
REAL_LEAD = 0.5
# Real recordings on which the two disagree. At so many, what was seen there counts as much as that forecast.
TELLING_DISAGREEMENTS = 16


class LabelTutor(Tutor):
    """Outputs are log odds."""

    def expert(self, reservoir: Reservoir, features: Array, split: Split) -> Array:
        standardiser, factors, path = self.examples.ridge_path(reservoir, features, split.training)
        folds = self.examples.folds(among=split.training)
        found = choose_discriminant(path, self.classes[split.training], "auto", None, folds)
        weights, bias = found.solve()
        return scores_of(standardiser, features, (weights * factors).T, bias) * found.sharpness

    def targets(self, split: Split) -> Array:
        made_up = softmax(self.taught(split)[split.lessons[len(split.training) :]], axis=1)
        return np.vstack([self.examples.targets(self.examples.rows[split.training]), made_up])

    def pupils(self, table: Array, split: Split, sizes: Sequence[int]) -> list[Array]:
        pupil = Pupil(Moments.of(table[split.lessons], self.targets(split), self.weights[split.lessons]))
        asked = table[split.asked]
        return [asked[:, : len(weights)] @ weights + bias for weights, bias in map(pupil.lda, sizes)]

    def readout(self, lesson: Lesson, kind: str, alpha: float | None) -> Solved:
        """The rings were chosen to fit the real labels, so only the teacher can say how sure to be."""
        pupil, targets = Pupil(lesson.moments, alpha), self.targets(self.whole)
        kind = "lda" if kind == "auto" else kind
        if kind == "logistic":
            weights, bias = fit_logistic(lesson.table, targets, self.weights)
        else:
            transposed, bias = (pupil.lda if kind == "lda" else pupil.ridge)(pupil.size)
            weights = transposed.T
        made_up = slice(self.count, None)
        scores = lesson.table[made_up] @ weights.T + bias
        sharpness = match_sharpness(scores, targets[made_up], self.weights[made_up])
        return Solved(kind, pupil.alpha, weights, bias, sharpness)

    def verdict(self, answers: Sequence[Answers]) -> Score:
        """The teacher's accuracy, less its lead over the pupil.

        A few recordings cannot show a lead of a point, so it leans on what the teacher expects to gain on the probes.
        """
        rows = np.concatenate([each.split.held_out for each in answers])
        teacher = np.vstack([each.teacher[: len(each.split.held_out)] for each in answers]).argmax(axis=1)
        truth, weights = self.classes[rows], self.weights[rows]
        accuracy = np.average(teacher == truth, weights=weights)

        sat = [(each.split, each.teacher, each.pupil) for each in answers if each.pupil is not None]
        scores = np.vstack([pupil[: len(split.held_out)] for split, _, pupil in sat])
        teacher, truth, weights = (each[: len(scores)] for each in (teacher, truth, weights))
        pupil = scores.argmax(axis=1)
        seen = np.average((teacher == truth) * 1.0 - (pupil == truth), weights=weights)
        claimed = np.average(
            np.concatenate([_claimed_lead(teacher, pupil) for _, teacher, pupil in sat]),
            weights=np.concatenate([self._probe_weights(split) for split, _, _ in sat]),
        )
        trust = (disagreements := np.sum(teacher != pupil)) / (disagreements + TELLING_DISAGREEMENTS)
        lead = trust * seen + (1 - trust) * REAL_LEAD * claimed
        quality = smooth_accuracy(scores, truth, fit_sharpness(scores, truth, weights))
        parts = self.examples.evidence(quality * weights / weights.mean(), rows[: len(scores)])
        return Score(parts, {"accuracy": float(np.clip(accuracy - lead, 0, 1))})

    def _probe_weights(self, split: Split) -> Array:
        """Each row asked about counts once, but for its class's weight."""
        parents = self.parents[split.probes - self.count, 0]
        return self.weights[np.append(split.held_out, parents)]


def _claimed_lead(teacher: Array, pupil: Array) -> Array:
    chances = softmax(teacher, axis=1)
    return chances.max(axis=1) - chances[np.arange(len(pupil)), pupil.argmax(axis=1)]
