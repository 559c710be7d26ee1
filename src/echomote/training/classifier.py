"""Fits a classifier: draws the reservoir, runs it, and solves the readout on the model's own features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from echomote import engine
from echomote.engine.mapped import detached
from echomote.engine.threads import serial_blas
from echomote.errors import InputError
from echomote.model import Array, Decision, Label, Linear, Model, Reservoir, Signal, Standardiser
from echomote.model.formats import FEATURE_UNIT
from echomote.model.limits import MAX_STEPS
from echomote.training.batches import require_pooled_steps, sum_batches
from echomote.training.discriminant import Discriminant, choose_discriminant
from echomote.training.emphasis import emphasis
from echomote.training.features import fit_standardiser, in_deviations
from echomote.training.folds import grouped_folds, stratified_folds
from echomote.training.quantise import quantise_scores
from echomote.training.reservoir import make_reservoir, make_signal
from echomote.training.ridge import Moments, RidgePath, require_memory
from echomote.training.scaling import SignalStatistics
from echomote.training.settings import Settings

UNVALIDATED = -1  # the group of recordings that are only trained on
SAMPLE_RECORDINGS = 4096
SAMPLE_VALUES = 1 << 24
ZOOM = 2.0  # a bank's features saturate at two deviations, so that an odd recording counts for less

# Given the signal, reservoir and standardiser, the moments of all the recordings.
Summation = Callable[["Examples", Signal, Reservoir, Standardiser, int], Moments]


@dataclass
class Examples:
    """Labelled recordings. Scaling and validation use a sample, which is all of them unless they are very many."""

    recordings: Sequence[Any]
    classes: Array  # positions in `labels`
    labels: tuple[Label, ...]
    weights: Array
    groups: Array | None = None
    channels: Sequence[str] | None = None
    sample_rate: float | None = None
    rows: Array = field(init=False)
    statistics: SignalStatistics = field(init=False)
    kept: dict[str, "Features"] = field(init=False, default_factory=dict)  # see `extract`

    def __post_init__(self) -> None:
        self.rows = self._sample_rows()
        numbers = self.rows.tolist()
        whole = not self.sampled and engine.recordings.is_block(self.recordings)
        sample = self.recordings if whole else map(self._read, numbers)
        self.statistics = SignalStatistics(engine.pack(sample, None, numbers))

    def __getstate__(self) -> dict[str, Any]:
        """Trials read only the sample, so only that is sent to a worker, or tells one study from another."""
        return vars(self) | {"recordings": (), "kept": {}}

    def _read(self, row: int) -> Array:
        recording = engine.recordings.as_recording(self.recordings[row], row, None)
        if len(recording) > MAX_STEPS:
            raise InputError(
                f"recording {row} has {len(recording):,} steps; at most {MAX_STEPS:,} can be pooled. "
                "Cut it into windows."
            )
        return detached(recording)  # type: ignore[no-any-return]

    def _sample_rows(self) -> Array:
        count = len(self.classes)
        order = np.random.default_rng(0).permutation(count)
        if self.groups is not None and self.groups.dtype.kind == "i":
            # Windows that straddle two blocks of time would leak across any fold.
            stays = (self.groups != UNVALIDATED) | ~np.isin(
                self.classes, self.classes[self.groups != UNVALIDATED]
            )
            order = order[stays[order]]
        usual = float(np.mean([self._read(row).size for row in order[:16].tolist()]))
        # Summing batches has a memory cost of its own, so it starts only well above the sample's size.
        fitting = count if count * usual <= 4 * SAMPLE_VALUES else max(16, SAMPLE_VALUES // usual)
        size = int(min(SAMPLE_RECORDINGS, fitting))
        # Two of each class come along whatever the draw, so that a rare class can be validated.
        by_class = order[np.argsort(self.classes[order], kind="stable")]
        firsts = np.searchsorted(self.classes[by_class], np.arange(len(self.labels)))
        return np.union1d(order[:size], by_class[np.minimum([firsts, firsts + 1], len(order) - 1)])

    @property
    def sampled(self) -> bool:
        return len(self.rows) < len(self.classes)

    def thinned(self, count: int) -> "Examples":
        """About `count` of the sample, in the same mix of classes."""
        folds = stratified_folds(self.classes[self.rows], max(1, round(len(self.rows) / count)), 0)
        _, firsts = np.unique(self.classes[self.rows], return_index=True)
        places = np.union1d(folds[0], firsts)
        rows = self.rows[places]
        groups = None if self.groups is None else self.groups[rows]
        recordings = [self.statistics.recordings[place] for place in places]
        return Examples(recordings, self.classes[rows], self.labels, self.weights[rows], groups)

    def targets(self, rows: Array | slice) -> Array:
        return np.eye(len(self.labels))[self.classes[rows]]

    def prepare(self, reservoir: Reservoir, features: Array) -> tuple[Standardiser, Array]:
        """The standardiser of the sample's features, and a factor for each of them while the readout is solved."""
        zoom = ZOOM if len(reservoir.taps) > 1 else 1.0
        standardiser, rows = fit_standardiser(features, zoom=zoom), self.rows
        table = (in_deviations(standardiser, features) / zoom, self.targets(rows), self.weights[rows])
        return standardiser, emphasis(reservoir, *table, self.folds()) / zoom

    def folds(self, count: int = 5) -> list[Array] | None:
        return (
            None
            if self.groups is None
            else grouped_folds(self.classes[self.rows], self.groups[self.rows], count)
        )


@dataclass(frozen=True)
class Features:
    """A drawn reservoir, and all the readouts that its features allow."""

    signal: Signal
    reservoir: Reservoir
    standardiser: Standardiser
    factors: Array
    path: RidgePath  # of the features times the factors


def extract(
    examples: Examples,
    settings: Settings,
    seed: int,
    threads: int,
    summation: Summation | None = sum_batches,
    *,
    rough: bool = False,
    keep: bool = False,
) -> Features:
    """Without a `summation`, only the sample is used. `keep` saves the result for one later call that is alike."""
    recipe = repr((settings, seed, rough))
    if not keep and (kept := examples.kept.pop(recipe, None)):
        return kept
    statistics, rows = examples.statistics, examples.rows
    require_pooled_steps(statistics.recordings, settings.washout, rows)
    signal = make_signal(settings, statistics, examples.channels, examples.sample_rate)
    reservoir = make_reservoir(settings, statistics, seed)
    side = reservoir.features if examples.sampled else min(reservoir.features, len(rows))
    require_memory(
        5 * side**2 + 5 * len(rows) * reservoir.features, f"a readout of {reservoir.features:,} features"
    )
    features = engine.features(signal, reservoir, statistics.recordings, threads)
    standardiser, factors = examples.prepare(reservoir, features)
    moments = (
        summation(examples, signal, reservoir, standardiser, threads).scaled(factors)
        if summation and examples.sampled
        else None
    )
    table = in_deviations(standardiser, features) * factors
    path = RidgePath(table, examples.targets(rows), examples.weights[rows], moments, rough)
    found = Features(signal, reservoir, standardiser, factors, path)
    if keep and not examples.sampled:
        examples.kept[recipe] = found
    return found


def assemble(examples: Examples, features: Features, discriminant: Discriminant, readout_bits: int) -> Model:
    weights, bias = discriminant.solve()
    weights = weights * features.factors
    # Moving all the classes' scores together changes no answer, and leaves the weights their least range.
    weights = (weights - (weights.max(axis=0) + weights.min(axis=0)) / 2) / FEATURE_UNIT
    bias = bias - bias.mean()
    if features.reservoir.format.integer:
        weights, bias, scale = quantise_scores(weights, bias, readout_bits)
    else:
        # Float scores are log odds already.
        scale = discriminant.sharpness
        weights, bias = (weights * scale).astype(np.float32), (bias * scale).astype(np.float32)
    readout = Linear(features.standardiser, np.ascontiguousarray(weights), bias)
    return Model(
        features.signal,
        features.reservoir,
        readout,
        Decision(examples.labels, discriminant.sharpness / scale),
    )


def blank_classifier(examples: Examples, settings: Settings, readout_bits: int, seed: int) -> Model:
    """A model of the right shape with a readout of zeros, which is all that its cost depends on."""
    signal = make_signal(settings, examples.statistics, examples.channels, examples.sample_rate)
    reservoir = make_reservoir(settings, examples.statistics, seed)
    types = ("int16", f"int{readout_bits}", "int32") if reservoir.format.integer else ("float32",) * 3
    classes, zeros = len(examples.labels), np.zeros(reservoir.features, types[0])
    weights, bias = np.zeros((classes, reservoir.features), types[1]), np.zeros(classes, types[2])
    return Model(
        signal, reservoir, Linear(Standardiser(zeros, zeros), weights, bias), Decision(examples.labels)
    )


def fit_classifier(
    examples: Examples,
    settings: Settings,
    *,
    readout: str = "auto",
    alpha: float | None = None,
    readout_bits: int = 8,
    seed: int = 0,
    threads: int = 1,
    summation: Summation = sum_batches,
) -> tuple[Model, Discriminant]:
    with serial_blas():
        features = extract(examples, settings, seed, threads, summation, rough=alpha is None)
        classes = examples.classes[examples.rows]
        discriminant = choose_discriminant(features.path, classes, readout, alpha, examples.folds())
        return assemble(examples, features, discriminant, readout_bits), discriminant
