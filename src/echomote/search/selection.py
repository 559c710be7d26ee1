"""Picks the winner of a search, makes sure that it fits, and traces accuracy against cost."""

from dataclasses import asdict

import numpy as np

from echomote.search.problem import NEEDED_GAIN_OVER_GUESS
from echomote.search.trials import Record, Trials, is_contender, summary
from echomote.targets.costs import Footprint

FINALISTS = 3
SMALLER_SHARES = (0.5, 0.25, 0.125)
COSTS = ("flash_bytes", "ram_bytes", "cost")


def choose(trials: Trials) -> Record:
    """Scores the best few again on fresh reservoirs, and leaves the first setting only for a gain above the noise."""
    scored = [record for record in trials.records() if "score" in record]
    # Under a tight budget there are several first guesses. The fallback is the one taken without a search.
    guesses = [record for record in scored if record["number"] < len(trials.starts())]
    default, tight = scored[0], trials.problem.budget is not None and not trials.trusts_default
    if tight and guesses:
        default = max(guesses, key=lambda record: trials.problem.promise(record["params"]))
    rivals = [each for each in scored if each["score"] > default["score"] and is_contender(each)]
    rivals.sort(key=lambda each: -each["score"])
    finalists = [default, *rivals[:FINALISTS]]
    if not rivals:
        return default
    fresh = [seed + len(trials.seeds) for seed in trials.seeds]
    scores = trials.scores([record["params"] for record in finalists], fresh)
    needed = NEEDED_GAIN_OVER_GUESS if tight else trials.problem.needed_gain
    clear = [
        (score.parts.mean() + record["score"], -record["number"], record)
        for record, score in zip(finalists, scores, strict=True)
        if score.lead_over(scores[0]) > needed
    ]
    return max(clear)[2] if clear else default


def best_draw(trials: Trials, record: Record) -> Record:
    """The winner's settings on the best of several random reservoirs, where the task says that they differ."""
    first = trials.seeds[0]
    draws = [record["params"] | {"random_state": first + index} for index in range(trials.problem.draws)]
    if not draws or "random_state" in record["params"]:
        return record
    found = [
        {"params": each} | summary(score)
        for each, score in zip(draws, trials.scores(draws, [first]), strict=True)
    ]
    return record | max(found, key=lambda each: each["score"])


def smaller_versions(trials: Trials, record: Record) -> list[Record]:
    """The winner's settings at a few smaller sizes. Trials all fill the budget, so alone they would show no trade."""
    if trials.units is None:
        return []
    sizes = sorted(
        {max(int(trials.units.low), int(record["params"]["units"] * share)) for share in SMALLER_SHARES}
    )
    settings = [trials.problem.complete(record["params"] | {"units": size}) for size in sizes]
    first = len(trials.study.get_trials(deepcopy=False))
    return [
        {"number": first + index, "params": params} | asdict(trials.problem.estimate(params)) | summary(score)
        for index, (params, score) in enumerate(zip(settings, trials.scores(settings), strict=True))
    ]


def front(records: list[Record]) -> list[Record]:
    """The trials that no other beats in score and in every cost, cheapest first."""
    scored = [record for record in records if "score" in record]

    if not scored:
        return []

    def merits(record: Record) -> list[float]:
        costs = [record[name] for name in COSTS if name in record] or [
            np.sum(record["params"].get("units") or 0)
        ]
        return [*costs, -record["score"]]

    table = np.array([merits(record) for record in scored])
    kept = [
        record
        for record, row in zip(scored, table, strict=True)
        if not ((table <= row).all(1) & (table < row).any(1)).any()
    ]
    return sorted(kept, key=merits)


def footprint_in(record: Record) -> Footprint:
    return Footprint(*(record[name] for name in (*COSTS, "worst_push")))
