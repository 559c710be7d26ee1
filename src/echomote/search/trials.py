"""Runs the trials of a search. They go in rounds of a fixed size, so the result does not depend on the threads."""

import importlib.util
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any

import numpy as np
import optuna
from optuna.trial import TrialState

from echomote.errors import InputError, ToolError
from echomote.search.forgetful import Forgetful
from echomote.search.problem import Problem, Score
from echomote.search.space import Params, Range, Space
from echomote.targets.costs import Footprint

ROUND = 4
RANDOM_TRIALS = 8
SURVIVING_SHARE = 0.25  # of the trials scored on a subset, that go on to all the data
UNPRUNED_TRIALS = 3

Job = tuple[Params, int, bool]  # the arguments of Problem.score
Scorer = Callable[[Sequence[Job]], Iterable[Score]]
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

    def __post_init__(self) -> None:
        # Under a budget the size is not searched: each trial takes the largest that fits.
        units = self.space.get("units")
        self.units = units if self.problem.budget and isinstance(units, Range) else None
        self.searched = {name: each for name, each in self.space.items() if each is not self.units}

    def starts(self) -> list[Params]:
        """The default and the problem's other first guesses, as Optuna knows them."""
        return [
            {name: each.nearest(start.get(name, each.default)) for name, each in self.searched.items()}
            for start in [{}, *self.problem.starts()]
        ]

    def run(
        self, count: int, deadline: float, advance: Callable[[list[Record]], None], size: int = ROUND
    ) -> None:
        """Until the study has `count` trials. Those that a killed search left running come first."""
        starts, known = self.starts(), self.study.get_trials(deepcopy=False)
        trials = [
            optuna.Trial(self.study, each._trial_id) for each in known if each.state == TrialState.RUNNING
        ]
        asked = sum(each.state != TrialState.WAITING for each in known)
        while trials or asked < count:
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

    def plan(self, trial: optuna.Trial | optuna.trial.FixedTrial) -> tuple[Params, Footprint | None]:
        chosen = {name: each.suggest(trial, name) for name, each in self.searched.items()}  # type: ignore[arg-type]
        if self.problem.budget is None:
            return self.problem.complete(chosen), None
        return self.problem.largest_fitting(chosen, self.units)

    def _run_round(self, trials: list[optuna.Trial]) -> None:
        live: dict[optuna.Trial, Record] = {}
        for trial in trials:
            # A seed for each trial lets a resumed search draw what an unbroken one would.
            seed = np.random.SeedSequence([self.sampler_seed, trial.number]).generate_state(1)[0]
            self.study.sampler = Forgetful(make_sampler(self.sampler, int(seed)))
            params, footprint = self.plan(trial)
            record = {"number": trial.number, "params": params} | (asdict(footprint) if footprint else {})
            if self.problem.budget and footprint and self.problem.budget.load(footprint) > 1:
                self._finish(trial, record | {"state": "too large"})
            else:
                live[trial] = record
        if self.problem.has_subset:
            self._prune(live)
        for (trial, record), score in zip(
            live.items(), self._scored([r["params"] for r in live.values()], self.seeds), strict=True
        ):
            self._finish(trial, record | summary(score))

    def _prune(self, live: dict[optuna.Trial, Record]) -> None:
        first_looks = self.scorer([(record["params"], self.seeds[0], True) for record in live.values()])
        for record, score in zip(live.values(), first_looks, strict=True):
            record["subset_score"] = float(score.parts.mean())
        seen = [
            record["subset_score"] for record in [*self.records(), *live.values()] if "subset_score" in record
        ]
        for trial, record in list(live.items()):
            rank = sum(other > record["subset_score"] for other in seen)
            promising = self.problem.could_win(record["subset_score"], seen[0])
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

    def _scored(self, settings: Sequence[Params], seeds: Sequence[int]) -> Iterator[Score]:
        """Yields each score as soon as it is there, so that it is stored before the round ends."""
        results = iter(self.scorer([(params, seed, False) for params in settings for seed in seeds]))
        while group := list(islice(results, len(seeds))):
            yield Score(
                np.mean([score.parts for score in group], axis=0),
                {name: float(np.mean([score.figures[name] for score in group])) for name in group[0].figures},
            )

    def records(self) -> list[Record]:
        finished = self.study.get_trials(deepcopy=False, states=(TrialState.COMPLETE, TrialState.PRUNED))
        return [trial.user_attrs["record"] for trial in finished]


def summary(score: Score) -> Record:
    return {"state": "complete", "score": float(score.parts.mean()), **score.figures}
