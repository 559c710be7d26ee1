"""The recordings that a pooled model learns from, and the sample of them that scaling and validation use."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from echomote import engine
from echomote.data.checks import sample_warnings
from echomote.data.copies import copy_warning, originals, with_originals
from echomote.data.outliers import are_rare, find_outliers, mended, outlier_warnings
from echomote.data.sample import Sample, class_numbers
from echomote.engine.mapped import detached
from echomote.errors import InputError, warn
from echomote.model import Array, Label, Reservoir, Signal, Standardiser
from echomote.model.limits import MAX_STEPS
from echomote.training.folds import grouped_folds, stratified_folds
from echomote.training.origin import Origin
from echomote.training.pooled.emphasis import emphasis
from echomote.training.pooled.standardise import fit_standardiser, in_deviations
from echomote.training.reservoir.draw import column_names, make_reservoir, make_signal
from echomote.training.reservoir.scaling import SignalStatistics
from echomote.training.reservoir.settings import Settings
from echomote.training.ridge import RidgePath

EVERY = slice(None)
UNVALIDATED = -1  # the group of recordings that are only trained on
SAMPLE_RECORDINGS = 4096
SAMPLE_VALUES = 1 << 24
COPY_WEIGHT = 0.5  # of a varied copy; more costs accuracy in quiet, and less in noise
ZOOM = 2.0  # a bank's features saturate at two deviations, so that an odd recording counts for less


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
    origin: Origin = ()  # already taken from the recordings
    names: Sequence[str] | None = None  # of the recordings, for messages
    rows: Array = field(init=False)
    is_copy: Array | None = None  # of another recording, which was varied; None where there are none
    statistics: SignalStatistics = field(init=False)
    kept: dict[str, Any] = field(
        init=False, default_factory=dict
    )  # by `features.extract` and `TutoredJob.tutor`

    def __post_init__(self) -> None:
        if self.groups is not None and len(self.groups) != len(self.classes):
            raise InputError(f"there are {len(self.classes)} recordings but {len(self.groups)} groups.")
        self.given_groups = self.groups = None if self.groups is None else np.asarray(self.groups)
        self.rows = self._sample_rows()
        packed = self._packed_sample()
        self.faults = self._keep_copies_together(packed) + self._measure(packed)

    def _packed_sample(self) -> engine.Recordings:
        numbers = self.rows.tolist()
        whole = not self.sampled and engine.recordings.is_block(self.recordings)
        return engine.pack(self.recordings if whole else map(self._read, numbers), None, numbers)

    def name_at(self, place: int) -> str:
        return self.names[self.rows[place]] if self.names else f"recording {self.rows[place]}"

    def derived(self, recordings: Any, sources: Array, signal: Signal | None = None) -> Self:
        """Of recordings that were made from those at `sources`, and need no checks. They may be another `signal`."""
        made = copy.copy(self)  # which leaves `kept` behind, by `__getstate__`
        made.recordings, made.classes, made.weights = recordings, self.classes[sources], self.weights[sources]
        made.groups = None if self.groups is None else self.groups[sources]
        is_copy = ~np.isin(np.arange(len(sources)), np.unique(sources, return_index=True)[1])
        made.is_copy = is_copy if is_copy.any() else None
        made.weights = made.weights * np.where(is_copy, COPY_WEIGHT, 1)
        if is_copy.any() and (made.groups is None or len(np.unique(made.groups)) < 2):
            made.groups = sources
        made.names = [self.names[row] if self.names else f"recording {row}" for row in sources.tolist()]
        if signal:
            made.channels, made.sample_rate, made.origin = signal.channels, signal.sample_rate, ()
        made.rows = made._sample_rows()  # noqa: SLF001
        made.statistics = SignalStatistics(made._packed_sample())  # noqa: SLF001
        return made

    def replaced(
        self, recordings: Any, classes: Array, weights: Array, groups: Array, labels: tuple[Label, ...] = ()
    ) -> Self:
        """Others of the same signal, whose glitches are mended with no warning."""
        made = copy.copy(self)
        made.recordings, made.classes, made.weights, made.groups = recordings, classes, weights, groups
        made.labels, made.names, made.is_copy = labels or self.labels, None, None
        made.rows = made._sample_rows()  # noqa: SLF001
        made._measure(made._packed_sample())  # noqa: SLF001
        made.statistics.counts = (
            self.statistics.counts
        )  # a sensor's own counts stay so, though copies are interpolated
        return made

    def few(self, count: int) -> Self:
        """As `thinned`, with all that is known of them."""
        places = self._some(count)
        return self.derived([self.statistics.recordings[place] for place in places], self.rows[places])

    def _some(self, count: int) -> Array:
        folds = stratified_folds(self.classes[self.rows], max(1, round(len(self.rows) / max(count, 1))), 0)
        return np.union1d(folds[0], np.unique(self.classes[self.rows], return_index=True)[1])

    def _keep_copies_together(self, packed: engine.Recordings) -> list[str]:
        places = originals(packed)
        if not (warning := copy_warning(places, "recordings", self.name_at)):
            return []
        firsts = np.arange(len(self.classes))
        firsts[self.rows] = self.rows[places]
        self.groups = with_originals(self.groups, firsts)
        return [warning]

    def _measure(self, packed: engine.Recordings) -> list[str]:
        """Sets the statistics. Common glitches stay in half of the recordings, as the device will meet them too."""
        sample = Sample(
            packed.values,
            packed.lengths,
            column_names("channel", self.channels, packed.channels),
            lambda place, step: f"{self.name_at(place)}, step {step:,} (counted from 0)",
            class_numbers(self.classes[self.rows]),
            as_given=lambda place, step: self._read(self.rows[place])[step] + (self.origin or 0),
        )
        outliers = find_outliers(sample)
        learnt = sound = mended(packed.values, outliers)
        if any(not each.is_stuck and not are_rare(sample, each.rows) for each in outliers):
            stays = np.repeat(np.random.default_rng(0).random(len(packed)) < 0.5, packed.lengths)
            learnt = np.where(stays[:, None], packed.values, sound)
        self.statistics = SignalStatistics(replace(packed, values=learnt), sound)
        groups = None if self.groups is None else self.groups[self.rows]
        return [*outlier_warnings(sample, outliers), *sample_warnings(sample, lambda: groups)]

    def given_values(self) -> Array:
        """The sample with its glitches and its origin."""
        if not self.faults and not self.origin:
            return self.statistics.recordings.values
        return engine.pack(self._read(row) + np.array(self.origin or 0) for row in self.rows.tolist()).values

    def __getstate__(self) -> dict[str, Any]:
        """Trials read only the sample, so only that is sent to a worker."""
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
        rows = self.rows[places := self._some(count)]
        groups = None if self.groups is None else self.groups[rows]
        recordings = [self.statistics.recordings[place] for place in places]
        return Examples(recordings, self.classes[rows], self.labels, self.weights[rows], groups)

    def draw(self, settings: Settings, seed: int) -> tuple[Signal, Reservoir]:
        signal = make_signal(settings, self.statistics, self.channels, self.sample_rate, self.origin)
        return signal, make_reservoir(settings, self.statistics, seed)

    def targets(self, rows: Array | slice) -> Array:
        return np.eye(len(self.labels))[self.classes[rows]]

    def prepare(
        self, reservoir: Reservoir, features: Array, among: Array | slice = EVERY
    ) -> tuple[Standardiser, Array]:
        """The standardiser of the sample's features, and a factor for each of them while the readout is solved."""
        zoom = ZOOM if len(reservoir.taps) > 1 else 1.0
        standardiser, rows = fit_standardiser(features, zoom=zoom), self.rows[among]
        table = (in_deviations(standardiser, features) / zoom, self.targets(rows), self.weights[rows])
        return standardiser, emphasis(reservoir, *table, self.folds(among=among)) / zoom

    def ridge_path(
        self, reservoir: Reservoir, features: Array, among: Array
    ) -> tuple[Standardiser, Array, RidgePath]:
        """As `prepare`, with every readout of only these places in the sample."""
        standardiser, factors = self.prepare(reservoir, features[among], among)
        table, rows = in_deviations(standardiser, features[among]) * factors, self.rows[among]
        return standardiser, factors, RidgePath(table, self.targets(rows), self.weights[rows], rough=True)

    def folds(self, count: int = 5, among: Array | slice = EVERY) -> list[Array] | None:
        if self.groups is None:
            return None
        return grouped_folds(self.classes[self.rows[among]], self.groups[self.rows[among]], count)

    def splits(self, count: int, seed: int) -> Iterator[tuple[Array, Array]]:
        """(training, held-out) places in the sample. Where a fold holds all of a class, half of those train too."""
        classes = self.classes[self.rows]
        for fold in self.folds(count) or stratified_folds(classes, count, seed):
            kept = np.ones(len(classes), bool)
            kept[fold] = False
            for missing in np.setdiff1d(classes, classes[kept]):
                members = np.flatnonzero(classes == missing)
                kept[members[: -(-len(members) // 2)]] = True
            yield np.flatnonzero(kept), fold

    def evidence(self, parts: Array, among: Array | slice = EVERY) -> Array:
        """Related recordings are one piece of evidence, not many: their parts of a score are joined."""
        if self.groups is None or len(np.unique(self.groups[self.rows])) < 2:
            return parts
        group_of = np.unique(self.groups[self.rows[among]], return_inverse=True)[1]
        return np.bincount(group_of, parts) * (group_of.max() + 1) / len(parts)


def warn_if_cut(reservoir: Reservoir | None, longest: int, steps: str = "steps", cure: str = "") -> None:
    if reservoir and longest > (most := reservoir.max_steps):
        warn(
            f"a recording has {longest:,} {steps}; this model reads only the first {most:,} (max_steps).{cure}"
        )
