"""Runs the trials of a search. They go in rounds of a fixed size, so the result does not depend on the threads."""

import importlib.util
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState

from echomote.errors import InputError, ToolError
from echomote.search.forgetful import forgetful
from echomote.search.nearby import Nearby, stays_nearby
from echomote.search.problem import Problem
from echomote.search.space import Params, Range, Space
from echomote.targets.costs import Footprint
from echomote.training.job import Score

ROUND = 4
RANDOM_TRIALS = 8
SURVIVING_SHARE = 0.25  # of the trials scored on a subset, that go on to all the data
UNPRUNED_TRIALS = 3
CONTENDING_LEAD = 2.0  # standard errors over the default, on all the data
PATIENCE = 12  # trials in a row without a contender, after which a search of no set length ends

Task = tuple[Params, int, bool]  # settings, a reservoir's seed, and whether to score on the subset
Scorer = Callable[[Sequence[Task]], Iterable[Score]]
Record = dict[str, Any]


def make_sampler(name: str, seed: int) -> optuna.samplers.BaseSampler:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
        if name == "tpe":
            return optuna.samplers.TPESampler(
                seed=seed, n_startup_trials=RANDOM_TRIALS, multivariate=True, constant_liar=True
            )
        if name != "gp":
            raise InputError(f"sampler must be 'tpe' or 'gp', not {name!r}.")
        if importlib.util.find_spec("torch") is None:
            raise ToolError("the 'gp' sampler needs PyTorch. Install echomote's `torch` extra, or use 'tpe'.")
        return optuna.samplers.GPSampler(seed=seed, n_startup_trials=RANDOM_TRIALS)


@dataclass
class Trials:
    problem: Problem
    space: Space
    study: optuna.Study
    scorer: Scorer
    seeds: Sequence[int]  # a reservoir for each
    sampler: str = "tpe"
    sampler_seed: int = 0
    unfinished: list[optuna.Trial] = field(default_factory=list)  # that a killed search left running

    def __post_init__(self) -> None:
        # Under a budget the size is not searched: each trial takes the largest that fits.
        units = self.space.get("units")
        self.units = units if self.problem.budget and isinstance(units, Range) else None
        self.searched = {name: each for name, each in self.space.items() if each is not self.units}
        self._default_scores: dict[bool, Score] = {}  # on the subset, and on all
        self.problem.default, footprint = self.plan(optuna.trial.FixedTrial(self.starts()[0]))
        self.trusts_default = self.fits(footprint) and self.problem.trusts(self.problem.default)

    def fits(self, footprint: Footprint | None) -> bool:
        return not (self.problem.budget and footprint) or self.problem.budget.load(footprint) <= 1

    def starts(self) -> list[Params]:
        """The default and the problem's other first guesses, as Optuna knows them."""
        points = [
            {name: each.nearest(start.get(name, each.default)) for name, each in self.searched.items()}
            for start in [{}, *self.problem.starts()]
        ]
        return [point for index, point in enumerate(points) if point not in points[:index]]

    def fitting_starts(self) -> list[Params]:
        plans = (self.plan(optuna.trial.FixedTrial(start)) for start in self.starts())
        return [params for params, footprint in plans if self.fits(footprint)]

    def run(
        self,
        count: int,
        deadline: float,
        advance: Callable[[list[Record]], None],
        size: int = ROUND,
        may_end_early: bool = False,
    ) -> None:
        """Until the study has `count` trials. The unfinished ones come first."""
        starts, known = self.starts(), self.study.get_trials(deepcopy=False)
        trials, self.unfinished = self.unfinished, []
        asked = sum(each.state != TrialState.WAITING for each in known)
        while trials or asked < count:
            if may_end_early and not trials and asked % size == 0 and self._is_settled():
                return
            while asked < count and (asked % size or not trials):
                if len(known) <= asked < len(starts):
                    self.study.enqueue_trial(starts[asked])
                trials.append(self.study.ask())
                asked += 1
            self._run_round(trials)
            trials = []
            advance(self.records())
            if time.monotonic() > deadline:
                return

    def _is_settled(self) -> bool:
        records = self.records()
        contested = any(is_contender(each) for each in records[-PATIENCE:] if "score" in each)
        return self.trusts_default and len(records) >= PATIENCE and not contested

    def plan(self, trial: optuna.Trial | optuna.trial.FixedTrial) -> tuple[Params, Footprint | None]:
        chosen = {name: each.suggest(trial, name) for name, each in self.searched.items()}  # type: ignore[arg-type]
        if self.problem.budget is None:
            return self.problem.complete(chosen), None
        return self.problem.largest_fitting(chosen, self.units)

    def _sampler_for(self, number: int, best: FrozenTrial | None) -> optuna.samplers.BaseSampler:
        # A seed for each trial lets a resumed search draw what an unbroken one would.
        seed = int(np.random.SeedSequence([self.sampler_seed, number]).generate_state(1)[0])
        if self.sampler == "tpe" and best is not None and stays_nearby(number):
            return Nearby(best, seed)
        return forgetful(make_sampler(self.sampler, seed), self.study)

    def _run_round(self, trials: list[optuna.Trial]) -> None:
        live: dict[optuna.Trial, Record] = {}
        scored = self.study.get_trials(deepcopy=False, states=(TrialState.COMPLETE,))
        best = max(scored, key=lambda trial: trial.values[0], default=None)
        for trial in trials:
            self.study.sampler = self._sampler_for(trial.number, best)
            params, footprint = self.plan(trial)
            record = {"number": trial.number, "params": params} | (asdict(footprint) if footprint else {})
            if not self.fits(footprint):
                self._finish(trial, record | {"state": "too large"})
            else:
                live[trial] = record
        if self.problem.subset:
            self._prune(live)
        for (trial, record), score in zip(
            live.items(), self._scored([r["params"] for r in live.values()], self.seeds), strict=True
        ):
            if self.trusts_default:
                record["lead"] = self._lead(record, score, False)
            self._finish(trial, record | summary(score))

    def _lead(self, record: Record, score: Score, subset: bool) -> float:
        if record["number"] == 0:
            self._default_scores[subset] = score
        elif subset not in self._default_scores:  # in a resumed search
            seeds = self.seeds[:1] if subset else self.seeds
            (self._default_scores[subset],) = self._scored([self.records()[0]["params"]], seeds, subset)
        return score.lead_over(self._default_scores[subset])

    def _prune(self, live: dict[optuna.Trial, Record]) -> None:
        first_looks = list(self._scored([record["params"] for record in live.values()], self.seeds[:1], True))
        for record, score in zip(live.values(), first_looks, strict=True):
            record["subset_score"] = float(score.parts.mean())
        seen = [
            record["subset_score"] for record in [*self.records(), *live.values()] if "subset_score" in record
        ]
        # A lead grows with the root of the data.
        needed = self.problem.needed_gain * self.problem.subset_share**0.5
        for (trial, record), score in zip(list(live.items()), first_looks, strict=True):
            rank = sum(other > record["subset_score"] for other in seen)
            promising = not self.trusts_default or self._lead(record, score, True) > needed
            if trial.number > 0 and not (
                promising and rank < max(UNPRUNED_TRIALS, SURVIVING_SHARE * len(seen))
            ):
                self._finish(trial, live.pop(trial) | {"state": "pruned"})

    def _finish(self, trial: optuna.Trial, record: Record) -> None:
        trial.set_user_attr("record", record)
        if "score" in record:
            self.study.tell(trial, record["score"])
        else:
            self.study.tell(trial, state=TrialState.PRUNED)

    def scores(self, settings: Sequence[Params], seeds: Sequence[int] | None = None) -> list[Score]:
        """Each setting's mean over the reservoirs."""
        return list(self._scored(settings, seeds or self.seeds))

    def _scored(
        self, settings: Sequence[Params], seeds: Sequence[int], subset: bool = False
    ) -> Iterator[Score]:
        """Yields each score as soon as it is there, so that it is stored before the round ends."""
        results = iter(self.scorer([(params, seed, subset) for params in settings for seed in seeds]))
        while group := list(islice(results, len(seeds))):
            yield Score(
                np.mean([score.parts for score in group], axis=0),
                {name: float(np.mean([score.figures[name] for score in group])) for name in group[0].figures},
            )

    def records(self) -> list[Record]:
        finished = self.study.get_trials(deepcopy=False, states=(TrialState.COMPLETE, TrialState.PRUNED))
        return [trial.user_attrs["record"] for trial in finished]


def is_contender(record: Record) -> bool:
    """Leads are measured only where the default is trusted; elsewhere every trial contends."""
    return bool(record.get("lead", np.inf) > CONTENDING_LEAD)


def summary(score: Score) -> Record:
    return {"state": "complete", "score": float(score.parts.mean()), **score.figures}
