"""The search for a model that answers at every step."""

from dataclasses import replace

import numpy as np

from echomote.estimators.base import ModelEstimator
from echomote.search.problem import JUMPS, Problem
from echomote.search.space import Choice, Params, Range, Space
from echomote.targets.costs import Footprint
from echomote.training.regress import frame
from echomote.training.regress.series import Window
from echomote.training.regress.stepwise import StepwiseRegression
from echomote.training.rules import is_sequence

MEASURED_STEPS = 200  # past the washout
CLEAR_SKEW = 0.5


class EachStep(Problem):
    job: StepwiseRegression
    needed_gain = 1.0  # scores rest on thousands of steps, and settings differ far more than for labels
    draws = 8

    def space(self) -> Space:
        topology, listed = self.own["topology"], frame.regressor_settings(self.own).listed_layers()
        space: Space = {
            "topology": Choice(["bank"] if listed else ["bank", "random", "deep"]),
            "spectral_radius": Range(0.4, 1.1, frame.SPECTRAL_RADIUS, log=False),
            "input_scaling": Range(0.005, 1.5, frame.INPUT_SCALING),
            "bias_scaling": Range(0.05, 1.5, 0.3),
            "leak_rate": Choice([None, 1.0, 0.75, 0.5, 0.25, 0.1]),
        }
        if np.abs(self.job.series.statistics.skew).max() >= CLEAR_SKEW:
            space["compression"] = Choice([0.0, 1.0, 2.0])
        if topology == "crj":
            space |= JUMPS
        else:
            space["density"] = Choice([None, 0.03])
        if self.budget is None:
            return space | {"units": Choice([None if listed else frame.UNITS, 64, 400])}
        # Beyond about a unit for every few rows, more units only fit noise.
        most = int(np.clip(self.job.series.rows.sum() // 4, 16, 400))
        space["units"] = Range(9 if topology == "deep" else 4, most, 4)
        fan_ins = [count for count in (1, 2, 4) if count < (self.job.series.channels or 1)]
        return space | ({"input_fan_in": Choice([None, *fan_ins])} if fan_ins else {})

    def starts(self) -> list[Params]:
        """A long memory that is nearly linear; a short one that is not; a slow one; and one that is just curved."""
        return [
            {"topology": "random", "input_scaling": 0.01, "spectral_radius": 0.95, "bias_scaling": 0.5},
            {
                "topology": "random",
                "leak_rate": 0.75,
                "input_scaling": 0.6,
                "spectral_radius": 0.6,
                "compression": 1.0,
            },
            {"leak_rate": 0.25, "input_scaling": 0.1, "spectral_radius": 0.9},
            {"topology": "deep", "input_scaling": 0.005, "spectral_radius": 0.75, "bias_scaling": 0.6},
        ]

    def sizes(self, params: Params, units: Range) -> list[int]:
        sizes = [size for size in super().sizes(params, units) if size < 32 or size % 8 == 0]
        return sizes or [int(units.low)]

    def complete(self, params: Params) -> Params:
        settings, params = self.own | params, super().complete(params)
        if settings["topology"] in ("bank", "crj"):
            params.pop("density", None)
        if self.own["topology"] == "bank" != settings["topology"] and is_sequence(settings["units"]):
            params["topology"] = "bank"  # the sizes of rings were given
        on_chip = self.budget is not None and self.budget.target.family != "host"
        if on_chip and "precision" not in params and settings["online"] != "rls":
            params["precision"] = "int"
        return params

    def reservoirs(self) -> int:
        return 1 if self.own["topology"] == "crj" else 2

    def measure(self, estimator: ModelEstimator) -> Footprint:
        series = self.job.series
        x, y = series.read(Window(int(series.lengths.argmax()), 0, series.washout + MEASURED_STEPS))
        footprint = self.run(estimator, x, y)
        # The washout learns nothing, so the mean would flatter a model that learns.
        learns = estimator.model_.readout.memory_bytes > 0
        return replace(footprint, cost=footprint.worst_push) if learns else footprint
