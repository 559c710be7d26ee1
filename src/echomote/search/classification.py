"""The search for a classifier."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from echomote.estimators.base import seed_of
from echomote.estimators.classifier import ESNClassifier
from echomote.model.teaching import Teachable
from echomote.search.budget import Budget
from echomote.search.problem import NEEDED_GAIN_OVER_GUESS, Problem, Score
from echomote.search.space import Choice, Params, Range, Space
from echomote.targets import costs
from echomote.targets.verify_recordings import verify_recordings
from echomote.training.classify.discriminant import choose_discriminant
from echomote.training.folds import stratified_folds
from echomote.training.pooled.features import extract
from echomote.training.reservoir import topologies
from echomote.training.teach.fit import rehearse

# A larger bank keeps gaining a little, but only one who names an amount of flash wants it all used.
MOST_UNITS, MOST_UNITS_IN_NAMED_FLASH = 1536, 8192
TRUSTED_UNITS = 384  # a bank that has room for so many is nearly the usual one
SUBSET_RECORDINGS = 400
MEASURED_RECORDINGS = 48
NARROW_FRAMES = 255  # so many frames fit the narrowest sums
SMALL_RAM = 4096
STACK_ERROR = 64  # bytes
KEPT_SHARE = 0.65  # of the RAM, for frames; the stack and the taps' totals need the rest

USUAL = list(topologies.DEFAULT_POOLING)
POOLINGS = [
    USUAL,
    ["mean", "max", "change"],
    ["last", "mean"],
    ["max", "change", "segments"],
]
FRUGAL_POOLINGS = [
    ["segments"],
    ["max", "segments"],
    ["change", "segments"],
    ["max", "change"],
    ["mean", "max"],
]


class Classification(Problem):
    def __init__(
        self,
        estimator: ESNClassifier,
        budget: Budget | None,
        X: Any,
        y: Any,
        cv: int,
        *,
        groups: Any = None,
        channels: Any = None,
        sample_rate: float | None = None,
    ) -> None:
        super().__init__(estimator, budget)
        self.examples, self.notes = estimator._examples(X, y, groups, channels, sample_rate)
        self.cv, self.seed = cv, seed_of(estimator.random_state)
        self.subset = self.examples.thinned(max(SUBSET_RECORDINGS, 12 * len(self.examples.labels)))
        self.subset_share = len(self.subset.rows) / len(self.examples.rows)
        if estimator.topology != "bank":
            self.needed_gain = NEEDED_GAIN_OVER_GUESS
        self.has_subset = self.subset_share <= 0.5
        if not self.has_subset:
            self.subset = self.examples  # or every worker would be sent a second copy
        self.mean_steps = float(self.examples.statistics.recordings.lengths.mean())

    def space(self) -> Space:
        topology, statistics = self.estimator.topology, self.examples.statistics
        space: Space = {
            "spectral_radius": Range(0.5, 1.2, 0.9, log=False),
            "input_scaling": Range(0.1, 1.5, topologies.usual_input_scaling(topology)),
        }
        if topology == "bank":
            space["units"] = Range(192, 1024, topologies.BANK_UNITS)
            space["leak_rate"] = Choice([None, 1.0, 0.5, 0.25])
        else:
            space["units"] = Range(48, 400, topologies.LAYER_UNITS)
            space["leak_rate"] = Range(0.03, 1, 0.3)
            if topology == "crj":
                space |= {"jump": Range(2, 40, 7), "jump_weight": Range(0.1, 2, 0.5)}
            else:
                space["density"] = Range(0.01, 0.2, 0.15 if topology == "deep" else 0.05)
        space["pooling"] = Choice(POOLINGS)
        if self.budget is None:
            return space
        most = MOST_UNITS_IN_NAMED_FLASH if self.budget.names_flash else MOST_UNITS
        space["units"] = Range(4 if topology != "deep" else 9, most if topology == "bank" else 400, 4)
        space["pooling"] = Choice(POOLINGS + FRUGAL_POOLINGS)
        space["keep_frames"] = Choice([False, True])
        space["segments"] = Range(2, 5, 3, log=False)
        space["frame"] = Range(1, max(1, min(256, statistics.typical_steps // 6)), 1)
        space["input_fan_in"] = Choice([None, *(n for n in (1, 2, 4) if n < statistics.recordings.channels)])
        if topology == "bank":
            space |= {"rates": Choice([None, 1, 2, 3]), "differences": Choice([True, False])}
            space["ring_size"] = Choice([topologies.RING_SIZE, 8, 32, 64])
        return space

    def starts(self) -> list[Params]:
        """Each pooling; or under a budget a few structures that suit small chips, from the richest to the leanest."""
        if self.budget is None:
            return [{"pooling": pooling} for pooling in POOLINGS[1:]]
        steps = self.examples.statistics.typical_steps
        coarse, fine = (1 << max(0, round(math.log2(steps / frames))) for frames in (16, 40))
        lean = {"frame": coarse, "rates": 1, "input_fan_in": 1, "input_scaling": 0.5, "leak_rate": 0.5}
        # Both taps of every rate together keep about four times the frames of the fastest.
        kept_bytes = 4 * self.examples.statistics.recordings.channels * self._room()
        kept = math.ceil(kept_bytes / (KEPT_SHARE * self.budget.max_ram))
        return [
            {"frame": kept, "input_fan_in": 2, "keep_frames": True},
            {"frame": fine, "rates": 2, "input_fan_in": 2, "pooling": ["max", "change", "segments"]},
            {
                "frame": fine,
                "rates": 2,
                "input_fan_in": 2,
                "ring_size": 16,
                "pooling": ["max", "positive", "change"],
            },
            {"frame": coarse, "rates": 1, "input_fan_in": 2, "pooling": ["max", "change", "segments"]},
            lean | {"differences": False, "ring_size": 64, "pooling": ["segments"]},
            lean | {"ring_size": 16, "pooling": ["segments"]},
            lean | {"ring_size": 8, "pooling": ["max", "change"]},
            lean | {"differences": False, "frame": steps, "leak_rate": 1.0, "pooling": ["mean", "max"]},
        ]

    def trusts(self, default: Params) -> bool:
        if self.budget is None or self.estimator.topology != "bank":
            return bool(self.estimator.topology == "bank")
        roomy = np.sum(self.configured(default).units or 0) >= TRUSTED_UNITS
        return bool(roomy and not self.estimator._teaching().wanted)

    def promise(self, params: Params) -> float:
        """More features are better, up to as many as the default model has; then the richer structure wins."""
        model = self.configured(params)._blank(self.examples)
        reservoir = model.reservoir
        if isinstance(model.readout, Teachable):
            # Unseen classes need features of many kinds, and segments are one kind. Longer frames are quicker.
            kinds = sum(block.units * len(block.pooling) for block in reservoir.blocks)
            return float(kinds - 1 / min(reservoir.block_frames()))
        # The means of neighbouring segments are much alike, so they count for less.
        kinds = sum(block.units * (len(block.pooling) + len(block.spans)) for block in reservoir.blocks) / 2
        return float(min(kinds, topologies.BANK_UNITS * len(USUAL)))

    def sizes(self, params: Params, units: Range) -> list[int]:
        settings = self.estimator.get_params() | params
        ring = (settings["ring_size"] or topologies.RING_SIZE) if settings["topology"] == "bank" else 8
        sizes = [n for n in super().sizes(params, units) if n < 4 * ring or n % ring == 0]
        return sizes or [int(units.low)]

    def complete(self, params: Params) -> Params:
        settings = self.estimator.get_params() | params
        params = dict(params)
        if "jump" in params and isinstance(settings["units"], int):
            params["jump"] = max(2, min(params["jump"], settings["units"] // 2))
        if self.budget is None:
            return params
        if self.budget.target.family != "host" and "precision" not in params:
            params["precision"] = "int"
        if settings["max_steps"] is None and (max_steps := self._max_steps(settings)):
            params["max_steps"] = max_steps
        return params

    def _room(self) -> int:
        """Steps beyond those of the longest training recording, as far as RAM can spare them."""
        assert self.budget is not None
        return math.ceil(self.examples.statistics.longest * (1.25 if self.budget.max_ram <= SMALL_RAM else 2))

    def _max_steps(self, settings: Params) -> int | None:
        assert self.budget is not None
        narrow = NARROW_FRAMES * (settings["frame"] or 1)
        if self.budget.max_ram > 8 * SMALL_RAM or settings.get("window"):
            return None
        if settings.get("keep_frames") or "segments" in (settings["pooling"] or USUAL):
            return self._room()
        return narrow if self.examples.statistics.longest <= narrow else self._room()

    def reservoirs(self) -> int:
        if self.estimator.topology == "crj":
            return 1  # it has nothing random
        return 1 if self.estimator.topology == "bank" else 3

    def score(self, params: Params, seed: int, subset: bool = False) -> Score:
        estimator, examples = self.configured(params), self.subset if subset else self.examples
        if (teaching := estimator._teaching()).wanted:
            parts, accuracy = rehearse(examples, estimator._settings(), teaching, seed)
            return Score(parts, {"accuracy": accuracy})
        keep = params == self.default and seed == self.seed and not subset
        path = extract(
            examples, estimator._settings(), seed, 1, whole=False, rough=estimator.alpha is None, keep=keep
        ).path
        classes, folds = examples.classes[examples.rows], examples.folds(min(self.cv, 5))
        related = folds is not None
        held_out = folds or stratified_folds(classes, self.cv, self.seed)
        found = choose_discriminant(path, classes, estimator.readout, estimator.alpha, held_out, related)
        accuracy = np.average(found.held_out.argmax(axis=1) == classes, weights=path.weights)
        parts = found.quality * path.weights / path.weights.mean()
        if folds is not None and examples.groups is not None:
            # Related recordings are one piece of evidence, not many.
            group_of = np.unique(examples.groups[examples.rows], return_inverse=True)[1]
            parts = np.bincount(group_of, parts) * (group_of.max() + 1) / len(parts)
        return Score(parts, {"accuracy": float(accuracy)})

    def fit(self, params: Params) -> ESNClassifier:
        return self.configured(params)._fit(self.examples, self.notes)  # type: ignore[no-any-return]

    def estimate(self, params: Params) -> costs.Footprint:
        assert self.budget is not None
        model = self.configured(params)._blank(self.examples)
        footprint = costs.estimate(model, self.budget.target, self.mean_steps)
        if model.reservoir.keep_frames or model.reservoir.blocks[0].segments:
            # Should it measure larger, fewer units would free no RAM: so allow for the estimate's error now.
            return replace(
                footprint, ram_bytes=footprint.ram_bytes + min(STACK_ERROR, footprint.ram_bytes // 12)
            )
        return footprint

    def measure(self, estimator: ESNClassifier) -> costs.Footprint:
        """On recordings spread over the lengths, with the time scaled to the mean length of them all."""
        assert self.budget is not None
        recordings = self.examples.statistics.recordings
        most = MEASURED_RECORDINGS if self.budget.max_cycles else 4  # only the time depends on the data
        count = min(most, len(recordings), max(2, int(20_000 / self.mean_steps)))
        places = ((np.arange(count) + 0.5) * len(recordings) / count).astype(int)
        chosen = recordings.subset(np.argsort(recordings.lengths, kind="stable")[places])
        result = verify_recordings(estimator.model_, [chosen], None, self.budget.target)
        return self.footprint_of(result, max(1, self.mean_steps / chosen.lengths.mean()))
