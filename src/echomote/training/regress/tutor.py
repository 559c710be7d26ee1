"""Teaches a grown regressor of whole recordings with a big bank's answers."""

from collections.abc import Sequence

import numpy as np

from echomote.model import Array, Reservoir
from echomote.training.grow.pupil import Pupil
from echomote.training.grow.tutor import Answers, Expert, Lesson, Split, Tutor, extended
from echomote.training.job import Score
from echomote.training.pooled.examples import EVERY, Examples
from echomote.training.pooled.standardise import scores_of
from echomote.training.ridge import Moments, RidgePath

ALPHAS = np.logspace(5, -3, 17)
GROUP_ALPHAS = ALPHAS[::2]


def best_alpha(
    examples: Examples, path: RidgePath, alpha: float | None, among: Array | slice = EVERY
) -> tuple[float, Array]:
    """The best alpha, and its errors in deviations, each from a fit without that recording or its group."""
    folds = examples.folds(among=among)
    alphas = [alpha] if alpha else (GROUP_ALPHAS if folds else ALPHAS).tolist()
    held_out = (
        np.array([path.leave_folds_out(each, folds) for each in alphas])
        if folds
        else path.leave_one_out(alphas)
    )
    errors = held_out + path.target_mean - examples.targets(examples.rows[among])
    best = int(np.square(errors).mean(axis=(1, 2)).argmin())
    return float(alphas[best]), errors[best]


class NumberTutor(Tutor):
    """Outputs are in the targets' deviations."""

    def expert(self, reservoir: Reservoir, features: Array, split: Split) -> Expert:
        """For a training recording, the answer of a fit without it."""
        standardiser, _, path = self.examples.ridge_path(reservoir, features, split.training)
        alpha, errors = best_alpha(self.examples, path, None, split.training)
        outputs = scores_of(standardiser, features, *path.solution(alpha))
        outputs[split.training] = self._truth(split.training) + errors
        return Expert(outputs, float(np.square(errors).mean()) + 1e-12, alpha)

    def targets(self, split: Split) -> Array:
        made_up = self.taught(split)[split.lessons[len(split.training) :]]
        return np.vstack([self._truth(split.training), made_up])

    def pupils(self, table: Array, split: Split, sizes: Sequence[int]) -> list[Array]:
        pupil = Pupil(Moments.of(table[split.lessons], self.targets(split), self.weights[split.lessons]))
        asked = table[split.asked]
        return [asked[:, : len(weights)] @ weights + bias for weights, bias in map(pupil.ridge, sizes)]

    def readout(self, lesson: Lesson, alpha: float | None) -> tuple[float, Array, Array, Array]:
        """Its alpha, the errors to expect, its coefficients and its biases.

        The rings were chosen to fit the real targets, so its own errors there would flatter it. To the teacher's
        held-out errors this adds the pupil's distance from the teacher on made-up recordings.
        """
        pupil, taught = Pupil(lesson.moments, alpha), self.taught(self.whole)
        coefficients, bias = pupil.ridge(pupil.size)
        gaps = lesson.table[self.count :] @ coefficients + bias - taught[self.count :]
        errors = taught[: self.count] - self._truth(self.whole.training)
        return float(pupil.alpha), errors + np.resize(gaps, errors.shape), coefficients, bias

    def verdict(self, answers: Sequence[Answers]) -> Score:
        """The pupil's squared error, corrected by how much harder the teacher found the other folds."""

        def errors(split: Split, outputs: Array) -> Array:
            return np.square(outputs[: len(split.held_out)] - self._truth(split.held_out)).mean(axis=1)

        teacher = np.concatenate([errors(each.split, each.teacher) for each in answers])
        pupil = np.concatenate([errors(each.split, each.pupil) for each in answers if each.pupil is not None])
        ratio = (teacher.mean() + pupil.mean()) / max(teacher[: len(pupil)].mean() + pupil.mean(), 1e-30)
        return Score(-extended(pupil, teacher), {"nmse": float(ratio * pupil.mean())})

    def _truth(self, places: Array) -> Array:
        return self.examples.targets(self.examples.rows[places])
