"""Keeps the cost of choosing a trial from growing with the length of a search."""

import copy
import heapq
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

BEST_KEPT, LATEST_KEPT = 32, 96


class Forgetful(optuna.samplers.BaseSampler):
    """Shows a sampler only the best trials, the latest ones, and those that are running."""

    def __init__(self, sampler: optuna.samplers.BaseSampler) -> None:
        self.sampler = sampler

    def infer_relative_search_space(self, study: optuna.Study, trial: FrozenTrial) -> dict[str, Any]:
        return self.sampler.infer_relative_search_space(_abridged(study), trial)

    def sample_relative(self, study: optuna.Study, trial: FrozenTrial, search_space: Any) -> dict[str, Any]:
        return self.sampler.sample_relative(_abridged(study), trial, search_space)

    def sample_independent(
        self, study: optuna.Study, trial: FrozenTrial, param_name: str, param_distribution: Any
    ) -> Any:
        return self.sampler.sample_independent(_abridged(study), trial, param_name, param_distribution)


def _abridged(study: optuna.Study) -> optuna.Study:
    def get_trials(*arguments: Any, **options: Any) -> list[FrozenTrial]:
        trials = study._get_trials(*arguments, **options)
        finished = [trial for trial in trials if trial.state.is_finished()]
        if len(finished) <= BEST_KEPT + LATEST_KEPT:
            return trials
        scored = (trial for trial in finished if trial.state == TrialState.COMPLETE)
        best = heapq.nlargest(BEST_KEPT, scored, key=lambda trial: trial.values[0])
        kept = {trial.number for trial in best + finished[-LATEST_KEPT:]}
        return [trial for trial in trials if trial.number in kept or not trial.state.is_finished()]

    view = copy.copy(study)
    view._get_trials = get_trials  # type: ignore[method-assign]  # what all of Optuna's samplers ask
    return view
