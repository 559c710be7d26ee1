"""Fits models that can be taught, or can say "unknown": a reservoir, an embedding, and a head on its points."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.stats

from echomote import compute, engine
from echomote.engine.kernel import teach_perceptron
from echomote.errors import InputError
from echomote.model import Array, Decision, Linear, Model, Reservoir, Signal, Standardiser, changed
from echomote.model import teaching as spec
from echomote.model.kernel import MAX_LABELS, Perceptron
from echomote.model.means import FARTHEST, MOST_EXAMPLES, POINT_LIMIT, Means, Slots, squared_distances
from echomote.model.teaching import Embedding, Teachable
from echomote.training.perceptron.design import Design, Ranges, empty_perceptron
from echomote.training.pooled.batches import require_pooled_steps
from echomote.training.pooled.calibration import fit_sharpness, smooth_accuracy
from echomote.training.pooled.examples import Examples
from echomote.training.pooled.standardise import DEVIATION_FLOOR, fit_standardiser, in_deviations
from echomote.training.reservoir.settings import Settings
from echomote.training.ridge import require_memory
from echomote.training.rules import Picked, between, one_of, whole
from echomote.training.teach.embedding import Space, class_means, principal_axes, quantise_axes
from echomote.training.teach.rehearsal import TURNS, best_head_start, hiding, moving_harms

FOLDS = 5
SHRINKAGES = (0.3, 3.0, 30.0)  # of the covariance within classes, towards its mean variance
LEAST_DIMENSIONS = 24
SPARE_DIMENSIONS = 8  # beyond those that part the trained classes
PERCEPTRON_LESSONS = 3000
CAUTION = 4  # where a mean may not move, its lessons count only when they are less than half as far


@dataclass(frozen=True)
class Teaching(Picked):
    """ESNClassifier's docstring explains each."""

    teachable: int = 0
    false_alarm_rate: float | None = None
    teach_rule: str = "mean"
    teach_prior: int = 3
    teach_vectors: int = 4
    dimensions: int | None = None
    readout_bits: int = 8

    def __post_init__(self) -> None:
        whole(0, spec.MAX_SLOTS).check("teachable", self.teachable)
        one_of("mean", "perceptron").check("teach_rule", self.teach_rule)
        whole(0, MOST_EXAMPLES).check("teach_prior", self.teach_prior)
        whole(1, 200).check("teach_vectors", self.teach_vectors)
        between(1e-6, 0.5).check_given("false_alarm_rate", self.false_alarm_rate)
        whole(1, spec.MAX_DIMENSIONS).check_given("dimensions", self.dimensions)
        if self.teach_rule == "perceptron" and not self.teachable:
            raise InputError("teach_rule is for a teachable model. Give teachable too.")

    @property
    def wanted(self) -> bool:
        return bool(self.teachable or self.false_alarm_rate)

    def dimensions_for(self, classes: int, features: int) -> int:
        usual = max(LEAST_DIMENSIONS, classes + SPARE_DIMENSIONS)
        if self.teach_rule == "perceptron":  # each of its many vectors holds a whole point in RAM
            usual = min(usual, classes + self.teachable + 2)
        return int(min(self.dimensions or usual, spec.MAX_DIMENSIONS, features))


@dataclass(frozen=True)
class Pooled:
    """A drawn reservoir, and its features of the examples' sample."""

    signal: Signal
    reservoir: Reservoir
    standardiser: Standardiser
    raw: Array
    features: Array  # in deviations

    @classmethod
    def of(
        cls, examples: Examples, settings: Settings, seed: int, threads: int, floor: float = DEVIATION_FLOOR
    ) -> "Pooled":
        statistics = examples.statistics
        require_pooled_steps(statistics.recordings, settings.washout, examples.rows)
        signal, reservoir = examples.draw(settings, seed)
        rows, width = len(examples.rows), reservoir.features
        require_memory(6 * min(rows, width) ** 2 + 5 * rows * width, f"an embedding of {width:,} features")
        raw = compute.features(signal, reservoir, statistics.recordings, threads)
        standardiser = fit_standardiser(raw, floor)
        return cls(signal, reservoir, standardiser, raw, in_deviations(standardiser, raw))


def alarm_threshold(novelty: Array, rate: float) -> float:
    """What a share `rate` of new normal data will exceed, given the positive novelty of held-out examples.

    Where those are too few to show so rare a value, a log-normal tail is assumed beyond the largest.
    """
    count, rank = len(novelty), math.ceil((len(novelty) + 1) * (1 - rate))
    if rank <= count:
        return float(np.sort(novelty)[rank - 1])
    logs = np.log(np.maximum(novelty, 1))
    further = scipy.stats.t.isf(rate, count - 1) - scipy.stats.t.isf(1 / (count + 1), count - 1)
    return float(np.exp(min(logs.max() + logs.std(ddof=1) * further, 21)))


class _Fold(NamedTuple):
    training: Array
    held_out: Array
    points: Array  # of the whole sample, along axes that were fitted to `training`


def _validate(
    space: Space, examples: Examples, dimensions: int, seed: int
) -> tuple[float, list[_Fold], float]:
    """The best shrinkage, its folds, and the deviation of held-out points from their class's mean."""
    classes, best = examples.classes[examples.rows], None
    for shrinkage in SHRINKAGES:
        folds, distances = [], np.zeros((len(classes), len(examples.labels)))
        for training, held_out in examples.splits(FOLDS, seed):
            axes = principal_axes(space, training, classes[training], dimensions, shrinkage)
            points = (space.values - space.values[training].mean(axis=0)) @ axes
            distances[held_out] = squared_distances(
                points[held_out], class_means(points[training], classes[training])
            )
            folds.append(_Fold(training, held_out, points))
        quality = _quality(-distances, classes).mean()
        if best is not None and quality <= best[0]:
            break
        deviation = math.sqrt(max(distances[np.arange(len(classes)), classes].mean(), 0) / dimensions)
        best = quality, shrinkage, folds, deviation
    assert best is not None
    return best[1:]


def _quality(scores: Array, classes: Array) -> Array:
    return smooth_accuracy(scores, classes, fit_sharpness(scores, classes, np.ones(len(classes))))


def rehearse(examples: Examples, settings: Settings, teaching: Teaching, seed: int) -> tuple[Array, float]:
    """Each held-out example's smooth accuracy, and the plain one, with a quarter of the classes hidden from the
    embedding in each fold and then taught from a few examples. A search ranks settings by this."""
    classes, count = examples.classes[examples.rows], len(examples.labels)
    features = Pooled.of(examples, settings, seed, 1).features
    dimensions = teaching.dimensions_for(count, features.shape[1])
    space, scores = Space.of(features, dimensions, seed), np.zeros((len(classes), count))
    for number, (training, held_out) in enumerate(examples.splits(TURNS, 0)):
        known, taught = hiding(classes, training, number, teaching.teachable > 0)
        points = space.values @ principal_axes(space, known, classes[known], dimensions, SHRINKAGES[0])
        scores[held_out] = -squared_distances(points[held_out], class_means(points[taught], classes[taught]))
    return _quality(scores, classes), float(np.mean(scores.argmax(axis=1) == classes))


def fit_teachable(
    examples: Examples, settings: Settings, teaching: Teaching, seed: int, threads: int
) -> Model:
    classes, pooled = examples.classes[examples.rows], Pooled.of(examples, settings, seed, threads)
    dimensions = teaching.dimensions_for(len(examples.labels), pooled.reservoir.features)
    space = Space.of(pooled.features, dimensions, seed)
    shrinkage, folds, deviation = _validate(space, examples, dimensions, seed)
    axes = space.basis @ principal_axes(space, np.arange(len(classes)), classes, dimensions, shrinkage)
    embedding, unit = quantise_axes(
        pooled.standardiser, axes, pooled.features, deviation, teaching.readout_bits
    )

    def fitted(points: Array, rows: Array | slice) -> Teachable:
        return _with_head(embedding, teaching, points[rows], classes[rows], deviation * unit, seed)

    scores = np.zeros((len(classes), len(examples.labels)))
    for fold in folds:
        points = np.clip(np.rint(fold.points * unit), -POINT_LIMIT, POINT_LIMIT).astype(np.int16)
        readout = fitted(points, fold.training)
        scores[fold.held_out] = readout.point_scores(points[fold.held_out], engine)[:, : scores.shape[1]]
    floor = None
    if teaching.teach_rule == "perceptron":
        scores = np.maximum(scores, 0)
        if teaching.false_alarm_rate:
            floor = int(np.quantile(scores.max(axis=1), teaching.false_alarm_rate, method="lower"))
    elif teaching.false_alarm_rate:
        floor = -min(math.ceil(alarm_threshold(-scores.max(axis=1), teaching.false_alarm_rate)), 1 << 30)
    decision = Decision(
        examples.labels, fit_sharpness(scores, classes, examples.weights[examples.rows]), floor
    )
    readout = fitted(embedding.points(pooled.raw), slice(None))
    if teaching.teachable and teaching.teach_rule == "mean":
        share = best_head_start(space, examples, dimensions, shrinkage)
        head_start = min(round(share * dimensions * (deviation * unit) ** 2), FARTHEST)
        head = changed(readout.head, head_start=head_start)
        if teaching.teach_prior and moving_harms(examples, folds, teaching.teach_prior):
            head = changed(
                head, prior=0, caution=CAUTION
            )  # the trained mean stays, so a slot needs none of it
        readout = changed(readout, head=head)
    return Model(pooled.signal, pooled.reservoir, readout, decision)


def _with_head(
    embedding: Embedding, teaching: Teaching, points: Array, classes: Array, deviation: float, seed: int
) -> Teachable:
    trained, slots = int(classes.max()) + 1, int(teaching.teachable)
    if teaching.teach_rule == "mean":
        means = np.rint(class_means(points, classes)).astype(np.int16)
        head = Means(means, int(teaching.teach_prior), Slots.free(slots, embedding.dimensions, False))
        return Teachable(embedding, trained, slots, head)
    perceptron = _fit_perceptron(teaching, points, classes, deviation, seed)
    return Teachable(embedding, trained, slots, perceptron, perceptron.vectors)


def _fit_perceptron(
    teaching: Teaching, points: Array, classes: Array, deviation: float, seed: int
) -> Perceptron:
    """Trains on its share of the vectors, and leaves the rest of them for teaching."""
    trained, dimensions = int(classes.max()) + 1, points.shape[1]
    if trained + teaching.teachable > MAX_LABELS:
        raise InputError(f"the perceptron has at most {MAX_LABELS} classes. Use teach_rule='mean'.")
    span = 1 << max(8, math.ceil(math.log2(2.5 * max(int(np.abs(points).max()), 1))))
    ranges = Ranges(np.full(dimensions, -span // 2), np.full(dimensions, span), None)
    # Teaching takes a short time, and needs steps that have not died away.
    design = Design(
        "pull", 8, trained * teaching.teach_vectors, max(dimensions * deviation**2, 256) / span**2
    )
    perceptron = empty_perceptron(
        design, ranges, trained + teaching.teachable, drift=True, seed=1 + seed % 65535
    )
    rng = np.random.default_rng(seed)
    # Taking the classes in turn gives each its vectors before the room runs out.
    turns = [
        rng.choice(np.flatnonzero(classes == each), PERCEPTRON_LESSONS // trained + 1)
        for each in range(trained)
    ]
    order = np.column_stack(turns).ravel()
    perceptron = teach_perceptron(perceptron, points[order], classes[order])[0]
    capacity = (trained + teaching.teachable) * teaching.teach_vectors
    return changed(perceptron, memory=changed(perceptron.memory, capacity=int(capacity)))


def blank_teachable(reservoir: Reservoir, classes: int, teaching: Teaching) -> Teachable:
    """Of the right shape but untrained, which is all that its cost depends on."""
    dimensions = teaching.dimensions_for(classes, reservoir.features)
    embedding = Embedding(Linear.blank(reservoir, dimensions, teaching.readout_bits), 8)
    return _with_head(
        embedding, teaching, np.zeros((classes, dimensions), np.int16), np.arange(classes), 1, 0
    )
