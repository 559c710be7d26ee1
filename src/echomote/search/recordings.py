"""The search for any model that answers once a recording."""

import math
from dataclasses import replace

import numpy as np
from sklearn.base import is_regressor

from echomote.engine import Recordings
from echomote.estimators.base import ModelEstimator
from echomote.model import Model
from echomote.model.pooling import is_segmented
from echomote.search.budget import Budget
from echomote.search.problem import JUMPS, NEEDED_GAIN_OVER_GUESS, Problem
from echomote.search.space import Choice, Params, Range, Space
from echomote.targets.costs import Footprint
from echomote.targets.pace import block_of
from echomote.training.job import Job
from echomote.training.pooled.job import PooledJob
from echomote.training.pooled.stream import StreamSettings
from echomote.training.reservoir import topologies

# A larger bank keeps gaining a little, but only one who names an amount of flash wants it all used.
MOST_UNITS, MOST_UNITS_IN_NAMED_FLASH = 1536, 8192
TRUSTED_UNITS = 384  # a bank that has room for so many is nearly the usual one
MEASURED_RECORDINGS = 48
NARROW_FRAMES = 255  # so many frames fit the narrowest sums
SMALL_RAM = 4096
SOUND_ROOM = 1.15  # times the length that all but 1% of the sounds keep within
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


class EachRecording(Problem):
    job: PooledJob
    usual_tolerance = 0.5

    def __init__(self, estimator: ModelEstimator, job: Job, budget: Budget | None, folds: int) -> None:
        super().__init__(estimator, job, budget, folds)
        self.statistics, self.topology = self.job.examples.statistics, self.own["topology"]
        self.stream = StreamSettings.of(self.job.in_steps(self.own))
        self.mean_steps = self.job.mean_steps(self.own)
        if self.job.counts_every_error:
            self.usual_tolerance = 0
        if self.topology != "bank":
            self.needed_gain = NEEDED_GAIN_OVER_GUESS

    def space(self) -> Space:
        topology, statistics = self.topology, self.statistics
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
                space |= JUMPS
            else:
                space["density"] = Range(0.01, 0.2, 0.15 if topology == "deep" else 0.05)
        space["pooling"] = Choice(POOLINGS)
        if self.budget is None:
            return space
        most = MOST_UNITS_IN_NAMED_FLASH if "max_flash" in self.budget.named else MOST_UNITS
        space["units"] = Range(4 if topology != "deep" else 9, most if topology == "bank" else 400, 4)
        space["pooling"] = Choice(POOLINGS + FRUGAL_POOLINGS)
        if not is_regressor(self.estimator):  # a stored study names its space, and theirs never had this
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
        steps = self.statistics.typical_steps
        coarse, fine = (1 << max(0, round(math.log2(steps / frames))) for frames in (16, 40))
        rich: Params = {"frame": fine, "rates": 2, "input_fan_in": 2}
        lean = {"frame": coarse, "rates": 1, "input_fan_in": 1, "input_scaling": 0.5, "leak_rate": 0.5}
        # Both taps of every rate together keep about four times the frames of the fastest.
        kept_bytes = 4 * self.statistics.recordings.channels * self._room()
        kept = math.ceil(kept_bytes / (KEPT_SHARE * self.budget.max_ram))
        return [
            {"frame": kept, "input_fan_in": 2, "keep_frames": True},
            rich | {"pooling": ["max", "change", "segments"]},
            rich | {"ring_size": 16, "pooling": ["max", "positive", "change"]},
            {"frame": coarse, "rates": 1, "input_fan_in": 2, "pooling": ["max", "change", "segments"]},
            lean | {"differences": False, "ring_size": 64, "pooling": ["segments"]},
            lean | {"ring_size": 16, "pooling": ["segments"]},
            lean | {"ring_size": 8, "pooling": ["max", "change"]},
            lean | {"differences": False, "frame": steps, "leak_rate": 1.0, "pooling": ["mean", "max"]},
        ]

    def trusts(self, default: Params) -> bool:
        parameters, on_chip = self.own | default, self.budget is not None
        roomy = not on_chip or np.sum(parameters["units"] or 0) >= TRUSTED_UNITS
        return bool(self.topology == "bank" and roomy and self.job.is_well_tuned(parameters, on_chip))

    def promise(self, params: Params) -> float:
        reservoir = self.job.blank(self.own | params).reservoir
        assert reservoir is not None
        return self.job.promise(self.own | params, reservoir)

    def sizes(self, params: Params, units: Range) -> list[int]:
        settings = self.own | params
        ring = (settings["ring_size"] or topologies.RING_SIZE) if settings["topology"] == "bank" else 8
        sizes = [n for n in super().sizes(params, units) if n < 4 * ring or n % ring == 0]
        return sizes or [int(units.low)]

    def complete(self, params: Params) -> Params:
        settings = self.own | params
        params = super().complete(params)
        if self.budget is None:
            return params
        if self.budget.target.family != "host" and "precision" in self.own.keys() - params.keys():
            params["precision"] = "int"
        if settings["max_steps"] is None and (max_steps := self._max_steps(settings)):
            params["max_steps"] = max_steps
        if self.stream.overlaps_much and settings.get("keep_samples", False) is None:
            params["keep_samples"] = self._keeps_samples(params)
        return params

    def _keeps_samples(self, params: Params) -> bool:
        """That spares RAM, but leaves a whole window's work to one push."""
        loads = [self.allowed.load(self.estimate(params | {"keep_samples": each})) for each in (True, False)]
        return loads[0] <= loads[1]

    def _room(self) -> int:
        """Steps beyond those of the longest training recording, as far as RAM can spare them."""
        is_small = self.allowed.max_ram <= SMALL_RAM
        if is_small and self.job.front:  # a few drawn-out sounds say all in their first part
            return math.ceil(SOUND_ROOM * np.quantile(self.job.given_lengths(), 0.99))
        return math.ceil(self.statistics.longest * (1.25 if is_small else 2))

    def _max_steps(self, settings: Params) -> int | None:
        narrow = NARROW_FRAMES * (settings["frame"] or 1)
        if self.allowed.max_ram > 8 * SMALL_RAM or settings.get("window") or self.stream.window:
            return None
        if settings.get("keep_frames") or self._is_segmented(settings):
            return self._room()
        return narrow if self.statistics.longest <= narrow else self._room()

    def _is_segmented(self, settings: Params) -> bool:
        return is_segmented(self.job.settings(settings).poolings(USUAL))

    def reservoirs(self) -> int:
        # A bank is many draws, and a cycle with jumps has none.
        return 1 if self.topology in ("bank", "crj") else 3

    def estimate(self, params: Params, model: Model | None = None) -> Footprint:
        footprint, settings = super().estimate(params, model), self.own | params
        if settings.get("keep_frames") or self._is_segmented(settings):
            # Should it measure larger, fewer units would free no RAM: so allow for the estimate's error now.
            margin = min(STACK_ERROR, footprint.ram_bytes // 12)
            return replace(footprint, ram_bytes=footprint.ram_bytes + margin)
        return footprint

    def measure(self, estimator: ModelEstimator) -> Footprint:
        """On recordings spread over the lengths, with the time scaled to the mean length of them all."""
        model, samples = estimator.model_, self.job.samples
        recordings = self.job.timed_recordings()
        mean = float(recordings.lengths.mean())
        most = MEASURED_RECORDINGS if self.allowed.max_cycles else 4  # only the time depends on the data
        count = min(most, len(recordings), max(2, int(20_000 * math.sqrt(block_of(model)) / mean)))
        places = ((np.arange(count) + 0.5) * len(recordings) / count).astype(int)
        order = np.argsort(recordings.lengths, kind="stable")

        def run(chosen: Recordings) -> Footprint:
            return self.run(estimator, [each + np.array(samples.origin or 0) for each in chosen])

        footprint = run(chosen := recordings.subset(order[places]))
        if self.allowed.is_buffered and self.stream.trigger:  # the longest has the slowest answer
            footprint = replace(run(recordings.subset(order[-1:])), cost=footprint.cost)
        return replace(footprint, cost=round(footprint.cost * max(1, mean / chosen.lengths.mean())))
