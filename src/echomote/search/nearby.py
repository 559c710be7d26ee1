"""Proposes settings close to the best so far. In a few dozen trials TPE finds a good region, but not its peak."""

import math
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial

FIRST_TRIAL = 12
STEP = 0.08  # of a range, as a standard deviation
SWITCHES = 0.5  # choices that a proposal changes, on average


def stays_nearby(number: int) -> bool:
    """One trial in four goes on exploring."""
    return number >= FIRST_TRIAL and number % 4 > 0


class Given(optuna.samplers.BaseSampler):
    """Proposes these values."""

    def __init__(self, params: dict[str, Any]) -> None:
        self.params = params

    def infer_relative_search_space(self, study: optuna.Study, trial: FrozenTrial) -> dict[str, Any]:
        return {}

    def sample_relative(self, study: optuna.Study, trial: FrozenTrial, search_space: Any) -> dict[str, Any]:
        return {}

    def sample_independent(
        self, study: optuna.Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        return self.params[param_name]


class Nearby(Given):
    def __init__(self, best: FrozenTrial, seed: int) -> None:
        self.params, self.rng = best.params, np.random.default_rng(seed)
        self.choices = sum(isinstance(each, CategoricalDistribution) for each in best.distributions.values())

    def sample_independent(
        self, study: optuna.Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        value, allowed = self.params[param_name], param_distribution
        if isinstance(allowed, CategoricalDistribution):
            others = [choice for choice in allowed.choices if choice != value]
            switch = self.rng.random() < SWITCHES / self.choices
            return others[self.rng.integers(len(others))] if switch else value
        assert isinstance(allowed, FloatDistribution | IntDistribution)
        step = self.rng.normal(scale=STEP)
        if allowed.log:
            value *= math.pow(allowed.high / allowed.low, step)
        else:
            value += step * (allowed.high - allowed.low)
        value = min(max(value, allowed.low), allowed.high)
        return round(value) if isinstance(allowed, IntDistribution) else value
