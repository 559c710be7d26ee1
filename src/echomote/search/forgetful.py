"""Keeps the cost of choosing a trial from growing with the length of a search."""

import heapq

import optuna
from optuna.trial import TrialState, create_trial

from echomote.search.nearby import Given

BEST_KEPT, LATEST_KEPT = 32, 96


def forgetful(sampler: optuna.samplers.BaseSampler, study: optuna.Study) -> optuna.samplers.BaseSampler:
    """For one trial, a sampler that knows only the best trials, the latest ones, and those that are running."""
    trials = study.get_trials(deepcopy=False)
    finished = [trial for trial in trials if trial.state.is_finished()]
    if len(finished) <= BEST_KEPT + LATEST_KEPT:
        return sampler
    scored = (trial for trial in finished if trial.state == TrialState.COMPLETE)
    best = heapq.nlargest(BEST_KEPT, scored, key=lambda trial: trial.values[0])
    kept = {trial.number for trial in best + finished[-LATEST_KEPT:]}
    abridged = optuna.create_study(direction="maximize", sampler=sampler)
    abridged.add_trials(
        create_trial(
            state=trial.state, values=trial.values, params=trial.params, distributions=trial.distributions
        )
        for trial in trials
        if trial.number in kept or (trial.state == TrialState.RUNNING and trial.params)
    )
    return Given(abridged.ask(finished[-1].distributions).params)
