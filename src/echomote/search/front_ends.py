"""Settles the front end of a search, before its first trial."""

from collections.abc import Mapping
from typing import Any

from echomote.errors import InputError
from echomote.model import Model
from echomote.search.budget import Budget
from echomote.targets.pace import FAST_RATE
from echomote.training.front_end.design import KINDS
from echomote.training.front_end_choice import IN_SAMPLES, with_front_end
from echomote.training.job import Job
from echomote.training.pooled.job import PooledJob
from echomote.training.pooled.stream import StreamSettings

# Of the time allowed, for a model that fills it with one answer: that varies with the data, and few are measured.
SURE_SHARE = 0.98


def wanted_front_end(own: str | None, wishes: Mapping[str, Any], study: Mapping[str, Any]) -> str:
    """From the estimator's `own` setting, the user's `space`, and what a study was begun with."""
    fixed = fixed_in(wishes)
    if {"front_end", "variation"} & (wishes.keys() - fixed.keys()):
        raise InputError(
            "a search has one front end and one variation. Name each, or let it choose them first."
        )
    wanted = (fixed["front_end"] or "none") if "front_end" in fixed else own or "auto"
    is_float = fixed.get("precision") == "float"
    if wanted in KINDS and is_float:
        raise InputError("a front end makes an integer model. Leave out --precision float, or the front end.")
    if wanted == "auto" and study:
        return next((each for each in KINDS if repr(each) == study["settings"].get("front_end")), "none")
    return "none" if wanted == "auto" and (is_float or wishes.keys() & set(IN_SAMPLES)) else str(wanted)


def settle_front_end(
    estimator: Any, job: Job, budget: Budget | None, wishes: Mapping[str, Any], study: Mapping[str, Any]
) -> Job:
    """Sets the estimator's `front_end` and `variation` to what was chosen, so that a clone makes the same choices."""
    if not isinstance(job, PooledJob):
        return job
    fixed = fixed_in(wishes)
    given = fixed.get("front_end", estimator.front_end)
    wanted = wanted_front_end(estimator.front_end, wishes, study)
    parameters = vars(estimator) | fixed | {"front_end": wanted}

    def share(candidate: Job, model: Model, steps: float) -> float:
        return (
            allowed.load(allowed.estimate(model, steps))
            if (allowed := paced(budget, candidate, parameters))
            else 0.0
        )

    chosen = with_front_end(job, parameters, share)
    assert isinstance(chosen, PooledJob)
    front = chosen.front
    estimator.front_end = front.front_end.name if front else None if given == "auto" else given
    if front and hasattr(estimator, "variation"):
        estimator.variation = chosen.notes["varied"]
    return chosen


def paced(budget: Budget | None, job: Job, parameters: Mapping[str, Any]) -> Budget | None:
    """With the time that passes between two of the job's answers."""
    if budget is None or not isinstance(job, PooledJob):
        return budget
    is_fast = job.front or (job.samples.sample_rate or 0) >= FAST_RATE
    share = (
        SURE_SHARE
        if job.counts_every_error or StreamSettings.of(job.in_steps(parameters)).overlaps_much
        else 1
    )
    return budget.paced(job.seconds_an_answer(parameters), bool(is_fast), share)


def fixed_in(wishes: Mapping[str, Any]) -> dict[str, Any]:
    lone = {
        name: wish[0] if isinstance(wish, list) and len(wish) == 1 else wish for name, wish in wishes.items()
    }
    return {name: wish for name, wish in lone.items() if not isinstance(wish, list | tuple)}
