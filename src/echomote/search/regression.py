"""The search for a regressor."""

from dataclasses import replace
from typing import Any

import numpy as np

from echomote.estimators.regressor import ESNRegressor
from echomote.search.budget import Budget
from echomote.search.classification import MEASURED_RECORDINGS, Classification
from echomote.search.problem import Problem, Score
from echomote.search.space import Choice, Params, Range, Space
from echomote.targets import costs
from echomote.targets.regressor_costs import stepwise_footprint
from echomote.targets.verify_regressor import Stretch, verify_regressor
from echomote.training.pooled.features import extract
from echomote.training.regress import frame as regressor
from echomote.training.regress.overall import Measured, solve_overall
from echomote.training.regress.series import Series, Window
from echomote.training.regress.sums import validate
from echomote.training.rules import is_sequence

MEASURED_STEPS = 200  # past the washout
SUBSET_ROWS = 10_000
LEAST_NMSE = 1e-12
FOLD_PARTS = 4
CLEAR_SKEW = 0.5


def regression(
    estimator: ESNRegressor, budget: Budget | None, X: Any, y: Any, cv: int, **fit_params: Any
) -> Problem:
    examples, notes = estimator._examples(X, y, **fit_params)
    if isinstance(examples, Series):
        return EveryStep(estimator, budget, examples, notes)
    return EachRecording(estimator, budget, examples, notes)


class EveryStep(Problem):
    """The score is minus the logarithm of the NMSE on later steps than those learnt, so gains count as ratios."""

    needed_gain = 1.0  # scores rest on thousands of steps, and settings differ far more than for labels
    draws = 8

    def __init__(
        self, estimator: ESNRegressor, budget: Budget | None, series: Series, notes: dict[str, Any]
    ) -> None:
        super().__init__(estimator, budget)
        self.series, self.notes = series, notes
        self.has_subset = series.rows.sum() >= 3 * SUBSET_ROWS and series.validation is None
        self.subset = series.beginning(SUBSET_ROWS) if self.has_subset else series

    def space(self) -> Space:
        topology, listed = self.estimator.topology, self.estimator._settings().listed_layers()
        space: Space = {
            "topology": Choice(["bank"] if listed else ["bank", "random", "deep"]),
            "spectral_radius": Range(0.4, 1.1, regressor.SPECTRAL_RADIUS, log=False),
            "input_scaling": Range(0.005, 1.5, regressor.INPUT_SCALING),
            "bias_scaling": Range(0.05, 1.5, 0.3),
            "leak_rate": Choice([None, 1.0, 0.75, 0.5, 0.25, 0.1]),
        }
        if np.abs(self.series.statistics.skew).max() >= CLEAR_SKEW:
            space["compression"] = Choice([0.0, 1.0, 2.0])
        if topology == "crj":
            space |= {"jump": Range(2, 40, 7), "jump_weight": Range(0.1, 2, 0.5)}
        else:
            space["density"] = Choice([None, 0.03])
        if self.budget is None:
            return space | {"units": Choice([None if listed else regressor.UNITS, 64, 400])}
        # Beyond about a unit for every few rows, more units only fit noise.
        most = int(np.clip(self.series.rows.sum() // 4, 16, 400))
        space["units"] = Range(9 if topology == "deep" else 4, most, 4)
        fan_ins = [count for count in (1, 2, 4) if count < (self.series.channels or 1)]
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
        return [size for size in super().sizes(params, units) if size < 32 or size % 8 == 0] or [
            int(units.low)
        ]

    def complete(self, params: Params) -> Params:
        settings, params = self.estimator.get_params() | params, dict(params)
        if "jump" in params and isinstance(settings["units"], int):
            params["jump"] = max(2, min(params["jump"], settings["units"] // 2))
        if settings["topology"] in ("bank", "crj"):
            params.pop("density", None)
        if (
            settings["topology"] != "bank"
            and self.estimator.topology == "bank"
            and is_sequence(settings["units"])
        ):
            params["topology"] = "bank"  # the sizes of rings were given
        on_chip = self.budget is not None and self.budget.target.family != "host"
        if on_chip and "precision" not in params and settings["online"] != "rls":
            params["precision"] = "int"
        return params

    def reservoirs(self) -> int:
        return 1 if self.estimator.topology == "crj" else 2

    def score(self, params: Params, seed: int, subset: bool = False) -> Score:
        estimator, series = (
            self.configured({"random_state": seed} | params),
            self.subset if subset else self.series,
        )
        frame = estimator._frame(series)
        shares = (
            validate(series, frame.rows(), estimator.alpha, frame.rounded, FOLD_PARTS).shares + LEAST_NMSE
        )
        # The logarithm's tangent: the parts scatter as the pieces do, and their mean is the score.
        return Score(1 - shares / shares.mean() - np.log(shares.sum()), {"nmse": float(shares.sum())})

    def fit(self, params: Params) -> ESNRegressor:
        return self.configured(params)._fit(self.series, self.notes)  # type: ignore[no-any-return]

    def estimate(self, params: Params) -> costs.Footprint:
        assert self.budget is not None
        estimator = self.configured(params)
        frame = estimator._frame(self.series)
        if estimator._chooses_bounds():  # only the fit will tell, so leave room for them
            frame = replace(frame, bounds=((0.0, 1.0),) * len(frame.names))
        return stepwise_footprint(frame.blank(), self.budget.target)

    def measure(self, estimator: ESNRegressor) -> costs.Footprint:
        assert self.budget is not None
        x, y = self.series.read(
            Window(int(self.series.lengths.argmax()), 0, self.series.washout + MEASURED_STEPS)
        )
        stretch = Stretch(x, y[self.series.leads[0] :] if estimator.online else None)
        result = verify_regressor(estimator.model_, [stretch], self.budget.target).verification
        # The washout learns nothing, so the mean would flatter a model that learns.
        footprint = self.footprint_of(result)
        return replace(footprint, cost=footprint.worst_push) if estimator.online else footprint


class EachRecording(Classification):
    """The classifier's space and sizing, scored by the squared error of recordings that were left out."""

    examples: Measured

    def __init__(
        self, estimator: ESNRegressor, budget: Budget | None, examples: Measured, notes: dict[str, Any]
    ) -> None:
        Problem.__init__(self, estimator, budget)
        self.examples, self.notes = examples, notes
        self.mean_steps = float(examples.statistics.recordings.lengths.mean())

    def trusts(self, default: Params) -> bool:
        return False

    def score(self, params: Params, seed: int, subset: bool = False) -> Score:
        estimator = self.configured(params)
        features = extract(self.examples, estimator._settings(), seed, 1, whole=False)
        errors = np.square(solve_overall(self.examples, features, estimator.alpha).errors).mean(axis=1)
        return Score(-errors, {"nmse": float(errors.mean())})

    def measure(self, estimator: Any) -> costs.Footprint:
        assert self.budget is not None
        recordings = self.examples.statistics.recordings
        count = min(MEASURED_RECORDINGS, len(recordings), max(2, int(20_000 / self.mean_steps)))
        chosen = recordings.subset(np.linspace(0, len(recordings) - 1, count).astype(int))
        result = verify_regressor(
            estimator.model_, [Stretch(each) for each in chosen], self.budget.target
        ).verification
        return self.footprint_of(result, max(1, self.mean_steps / chosen.lengths.mean()))
