"""Teaches a grown classifier with a big bank's probabilities."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from echomote.model import Array, Reservoir
from echomote.training.classify.discriminant import Solved, choose_discriminant
from echomote.training.classify.logistic import fit_logistic
from echomote.training.grow.pupil import Pupil
from echomote.training.grow.tutor import Answers, Expert, Lesson, Split, Tutor, extended
from echomote.training.job import Score
from echomote.training.pooled.calibration import fit_sharpness, match_sharpness
from echomote.training.pooled.standardise import scores_of
from echomote.training.ridge import Moments

# The logistic loss is used up to so many features. The higher limit is for where it was found to pay.
LOGISTIC_FEATURES, MOST_LOGISTIC_FEATURES = 192, 512
SHRINKAGES, PENALTY_A_SHRINKAGE = (0.02, 0.25), 250
RESIDUAL_SHARE = 0.5
# The lead that the teacher claims on made-up recordings, and the one that it then has on real ones.
CLAIMED_LEADS, REAL_LEADS = (0, 0.05, 0.25, 1), (0, 0.018, 0.25, 1)
# Real recordings on which the two disagree. At so many, what was seen there counts as much as that forecast.
TELLING_DISAGREEMENTS = 16


class LabelTutor(Tutor):
    """Outputs are log odds."""

    def expert(self, reservoir: Reservoir, features: Array, split: Split) -> Expert:
        standardiser, factors, path = self.examples.ridge_path(reservoir, features, split.training)
        folds = self.examples.folds(among=split.training)
        found = choose_discriminant(path, self.classes[split.training], "auto", None, folds)
        weights, bias = found.solve()
        scores = scores_of(standardiser, features, (weights * factors).T, bias)
        sharpness, made_up = found.sharpness, split.lessons[len(split.training) :]
        if np.median(np.bincount(self.classes[split.training])) < 2 and len(made_up):
            # A held-out recording takes its whole class with it, so the teacher would be sure of nothing.
            parents = self.classes[self.parents[made_up - self.count, 0]]
            sharpness = fit_sharpness(scores[made_up], parents, self.weights[made_up])
        return Expert(scores * sharpness, 1 - found.mean_quality + 1 / len(split.training), found.alpha)

    def targets(self, split: Split) -> Array:
        made_up = softmax(self.taught(split)[split.lessons[len(split.training) :]], axis=1)
        return np.vstack([self.examples.targets(self.examples.rows[split.training]), made_up])

    def renewed(self, table: Array, split: Split) -> Array | None:
        """Ridge's residual is much about rows that are already right. So a small model also follows the gradient of
        its logistic loss, which is about those in doubt."""
        targets, weights = self.targets(split), self.weights[split.lessons]
        if table.shape[1] > (MOST_LOGISTIC_FEATURES if self._is_held_back(split) else LOGISTIC_FEATURES):
            return targets
        solution, bias = self._logistic(table, split)
        gradient = targets - softmax(table @ solution + bias, axis=1)
        solution, bias = Pupil(Moments.of(table, targets, weights)).ridge(table.shape[1])
        residual = targets - table @ solution - bias
        sizes = [max(float(np.linalg.norm(each)), 1e-9) for each in (gradient, residual)]
        return np.hstack([gradient / sizes[0], RESIDUAL_SHARE * residual / sizes[1]])

    def pupils(self, table: Array, split: Split, sizes: Sequence[int]) -> list[Array]:
        lessons, asked = table[split.lessons], table[split.asked]
        pupil = Pupil(Moments.of(lessons, self.targets(split), self.weights[split.lessons]))
        solved = {size: self._solve("auto", pupil, lessons[:, :size], split) for size in set(sizes)}
        return [asked[:, :size] @ solved[size][0] + solved[size][1] for size in sizes]

    def readout(self, lesson: Lesson, kind: str, alpha: float | None) -> Solved:
        """The rings were chosen to fit the real labels, so only the teacher can say how sure to be."""
        pupil, targets = Pupil(lesson.moments, alpha), self.targets(self.whole)
        kind, made_up = self._kind(kind, pupil.size, self.whole), slice(self.count, None)
        weights, bias = self._solve(kind, pupil, lesson.table, self.whole)
        scores = lesson.table[made_up] @ weights + bias
        sharpness = match_sharpness(scores, targets[made_up], self.weights[made_up])
        return Solved(kind, pupil.alpha, weights.T, bias, sharpness)

    def verdict(self, answers: Sequence[Answers]) -> Score:
        """The teacher's accuracy, less its lead over the pupil.

        A few recordings cannot show a lead of a point, so it leans on what the teacher expects to gain on the probes.
        """
        rows = np.concatenate([each.split.held_out for each in answers])
        taught = np.vstack([each.teacher[: len(each.split.held_out)] for each in answers])
        truth, weights = self.classes[rows], self.weights[rows]
        accuracy = np.average(taught.argmax(axis=1) == truth, weights=weights)

        sat = [(each.split, each.teacher, each.pupil) for each in answers if each.pupil is not None]
        scores = np.vstack([pupil[: len(split.held_out)] for split, _, pupil in sat])
        parts = extended(*(self.quality(each, rows[: len(each)]) for each in (scores, taught)))
        teacher, truth, weights = (each[: len(scores)] for each in (taught.argmax(axis=1), truth, weights))
        pupil = scores.argmax(axis=1)
        seen = np.average((teacher == truth) * 1.0 - (pupil == truth), weights=weights)
        claimed = np.average(
            np.concatenate([_claimed_lead(teacher, pupil) for _, teacher, pupil in sat]),
            weights=np.concatenate([self._probe_weights(split) for split, _, _ in sat]),
        )
        telling = max(np.sum(teacher != pupil), claimed * len(pupil))
        trust = telling / (telling + TELLING_DISAGREEMENTS)
        lead = trust * seen + (1 - trust) * np.interp(claimed, CLAIMED_LEADS, REAL_LEADS)
        return Score(self.examples.evidence(parts, rows), {"accuracy": float(np.clip(accuracy - lead, 0, 1))})

    def _probe_weights(self, split: Split) -> Array:
        """Each row asked about counts once, but for its class's weight."""
        parents = self.parents[split.probes - self.count, 0]
        return self.weights[np.append(split.held_out, parents)]

    def _shrinkage(self, split: Split) -> float:
        """Where groups differ, the teacher's folds show how far a readout must be held back to suit new ones."""
        found = self.experts(split)[0].alpha / self.weights[split.lessons].sum()
        return float(np.clip(0 if self.examples.groups is None else found, *SHRINKAGES))

    def _is_held_back(self, split: Split) -> bool:
        return self._shrinkage(split) > SHRINKAGES[0]

    def _kind(self, wanted: str, features: int, split: Split) -> str:
        most = MOST_LOGISTIC_FEATURES if self.has_many or self._is_held_back(split) else LOGISTIC_FEATURES
        return wanted if wanted != "auto" else "logistic" if features <= most else "lda"

    def _solve(self, wanted: str, pupil: Pupil, table: Array, split: Split) -> tuple[Array, Array]:
        """The weights (features, classes) and biases, for as many of the pupil's features as the table has."""
        if (kind := self._kind(wanted, size := table.shape[1], split)) == "logistic":
            return self._logistic(table, split)
        return (pupil.lda if kind == "lda" else pupil.ridge)(size)

    def _logistic(self, table: Array, split: Split) -> tuple[Array, Array]:
        lessons, shrinkage = (table, self.targets(split), self.weights[split.lessons]), self._shrinkage(split)
        solution, bias = fit_logistic(*lessons, PENALTY_A_SHRINKAGE * shrinkage, shrinkage)
        return solution.T, bias


def _claimed_lead(teacher: Array, pupil: Array) -> Array:
    chances = softmax(teacher, axis=1)
    return chances.max(axis=1) - chances[np.arange(len(pupil)), pupil.argmax(axis=1)]
