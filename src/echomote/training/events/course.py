"""All that an event model's readout learns from: the lessons, and then its own worst false alarms."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from echomote import compute
from echomote.engine import Recordings
from echomote.model import Array, Reservoir, Signal, Standardiser
from echomote.training.classify.discriminant import Solved
from echomote.training.classify.logistic import fit_logistic
from echomote.training.events.lessons import Cutting, Lessons, highest
from echomote.training.events.scenes import Stage
from echomote.training.pooled.standardise import fit_standardiser, in_deviations, scores_of
from echomote.training.ridge import require_memory

FEWEST_SCENES, MOST_SCENES = 1000, 3000  # of events; there are half as many of nothing
SCENES_A_CLASS = 8  # at least
MOST_VALUES = 1 << 24  # of the lessons, roughly
ROUNDS, MINED = 3, 0.3  # of looking for false alarms; and those kept in each, against the lessons
# The lessons are near copies of few recordings, so the readout is held well back.
PENALTY, PENALTY_A_FEATURE, SHRINKAGE = 100, 1 / 8, 0.05


@dataclass(frozen=True)
class Drilled:
    signal: Signal
    reservoir: Reservoir
    standardiser: Standardiser
    solved: Solved
    mined: list[Lessons]


@dataclass(frozen=True)
class Course:
    """For one way to cut the stream."""

    cutting: Cutting
    lessons: Lessons
    rest: Recordings
    class_weights: Array

    @classmethod
    def of(cls, cutting: Cutting, stage: Stage, rows: Array, class_weights: Array) -> "Course | None":
        """From these of the stage's recordings. None if some class gives no lesson."""
        rng, classes = np.random.default_rng(0), stage.classes[rows]
        events, others = rows[classes != cutting.nothing], rows[classes == cutting.nothing]
        most = min(MOST_SCENES, MOST_VALUES // (8 * cutting.cut.longest * stage.rest.channels))
        count = max(min(max(len(events), FEWEST_SCENES), most), SCENES_A_CLASS * cutting.nothing)
        picked = [
            rows[np.unique(classes, return_index=True)[1]],  # so that a rare class is there
            np.resize(rng.permutation(events), count),
            np.resize(rng.permutation(others), count // 2),
        ]
        parts = [cutting.of_scenes(stage, np.concatenate(picked), rng)]
        by_chance = ((each, rng.random(len(each))) for each in cutting.of_background(stage.rest, rng))
        if (usual := highest(by_chance, 2 * count)) is not None:
            parts.append(usual)
        lessons = Lessons.joined(parts)
        is_whole = len(np.unique(lessons.classes)) == len(class_weights)
        return cls(cutting, lessons, stage.rest, class_weights) if is_whole else None

    def drill(self, signal: Signal, reservoir: Reservoir, threads: int, rounds: int = ROUNDS) -> Drilled:
        rng, mined = np.random.default_rng(0), list[Lessons]()
        classes, count = self.lessons.classes, reservoir.features
        require_memory(2 * count**2 + 6 * len(classes) * count, f"a readout of {count:,} features")
        penalty = PENALTY + PENALTY_A_FEATURE * count

        def features(of: Lessons) -> Array:
            return compute.features(signal, reservoir, of.recordings, threads)

        def solve() -> tuple[Array, Array]:
            targets = np.eye(len(self.class_weights))[classes]
            return fit_logistic(table, targets, self.class_weights[classes], penalty, SHRINKAGE)

        def alarm(of: Lessons) -> Array:
            scores = scores_of(standardiser, features(of), weights.T, bias)
            return log_softmax(scores, axis=1)[:, :-1].max(axis=1)  # type: ignore[no-any-return]

        standardiser = fit_standardiser(raw := features(self.lessons))
        table = in_deviations(standardiser, raw)
        weights, bias = solve()
        for _ in range(rounds):
            scored = ((each, alarm(each)) for each in self.cutting.of_background(self.rest, rng))
            if (worst := highest(scored, max(1, int(MINED * len(self.lessons))))) is None:
                break
            mined.append(worst)
            table = np.vstack([table, in_deviations(standardiser, features(worst))])
            classes = np.append(classes, worst.classes)
            weights, bias = solve()
        return Drilled(
            signal, reservoir, standardiser, Solved("logistic", penalty, weights, bias, 1.0), mined
        )
