"""How well the events that a stream reported match a log's labelled ones. docs/streams.md defines each figure."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaincinv

from echomote.model import Array

HOUR = 3600
MISSED, FOUND, WRONG, REPEAT, FALSE_ALARM = ("missed", "found", "wrong", "repeat", "false alarm")


class Truth(NamedTuple):
    """A log's labelled events, in order."""

    starts: Array
    ends: Array
    answers: Array  # that each should get
    samples: int  # of the whole log


@dataclass(frozen=True)
class Matching:
    """Of one log."""

    truth: Truth
    outcomes: list[str]  # for each labelled event
    reports: list[str]  # for each reported one
    answers: Array  # the same
    delays: list[int]  # samples, for each that was found


def match(truth: Truth, samples: Array, answers: Array, span: int, reach: int) -> Matching:
    """A report belongs to an event from its start until `reach` samples past its end; the first one settles it.

    Among neighbours it goes to one of its own class that is still open, and then to the one that fills most of the
    `span` of samples behind it.
    """
    outcomes, reports, delays = [MISSED] * len(truth.starts), [], []
    firsts, lasts = (
        truth.ends.searchsorted(samples - reach, "right"),
        truth.starts.searchsorted(samples, "right"),
    )
    for sample, answer, first, last in zip(
        *(each.tolist() for each in (samples, answers, firsts, lasts)), strict=True
    ):
        if first >= last:
            reports.append(FALSE_ALARM)
            continue
        _, _, place = max(
            (
                outcomes[at] == MISSED and truth.answers[at] == answer,
                min(truth.ends[at], sample + 1) - max(truth.starts[at], sample + 1 - span),
                at,
            )
            for at in range(first, last)
        )
        if outcomes[place] != MISSED:
            reports.append(REPEAT)
            continue
        outcomes[place] = FOUND if truth.answers[place] == answer else WRONG
        reports.append(outcomes[place])
        if outcomes[place] == FOUND:
            delays.append(sample + 1 - int(min(truth.ends[place], truth.starts[place] + span)))
    return Matching(truth, outcomes, reports, answers, delays)


def poisson_interval(count: int) -> tuple[float, float]:
    """Garwood's exact 95% interval for the mean."""
    return float(gammaincinv(count, 0.025)) if count else 0.0, float(gammaincinv(count + 1, 0.975))


def event_scores(matchings: Sequence[Matching], names: dict[int, str], rate: float | None) -> dict[str, Any]:
    """JSON. Without a sample rate, the figures that need one are None."""
    outcomes = np.array([each for matching in matchings for each in matching.outcomes], str)
    reports = [each for matching in matchings for each in matching.reports]
    answers = np.concatenate([matching.truth.answers for matching in matchings])
    delays = [each for matching in matchings for each in matching.delays]
    samples = sum(matching.truth.samples for matching in matchings)
    idle = samples - sum(int((each.truth.ends - each.truth.starts).sum()) for each in matchings)
    hours, alarms = rate and idle / rate / HOUR, reports.count(FALSE_ALARM)
    false = np.concatenate([matching.answers for matching in matchings])[
        np.array(reports, str) == FALSE_ALARM
    ]

    def counts(own: Array) -> dict[str, int]:
        return {"events": len(own)} | {name: int((own == name).sum()) for name in (FOUND, MISSED, WRONG)}

    return counts(outcomes) | {
        "repeats": reports.count(REPEAT),
        "false_alarms": alarms,
        "false_alarms_per_hour": alarms / hours if hours else None,
        "false_alarms_per_hour_interval": [each / hours for each in poisson_interval(alarms)]
        if hours
        else None,
        "latency_s": float(np.median(delays)) / rate if rate and delays else None,
        "worst_latency_s": max(delays) / rate if rate and delays else None,
        "reported": len(reports),
        "samples": samples,
        "background_hours": hours,
        "per_class": {
            name: counts(outcomes[answers == answer]) | {"false_alarms": int((false == answer).sum())}
            for answer, name in names.items()
        },
    }


def steadiness(labelled: Truth, samples: Array, answers: Array, span: int) -> Array:
    """Of a stream whose every answer holds until the next: the labelled samples with an answer, those with the right
    one, and the flickers, which are changes to a wrong answer from a window that lies within one interval."""
    edges, totals = np.append(samples, labelled.samples), np.zeros(3, np.int64)
    changes = np.append(False, answers[1:] != answers[:-1])
    for start, end, answer in zip(labelled.starts, labelled.ends, labelled.answers, strict=True):
        first, last = max(samples.searchsorted(start, "right") - 1, 0), samples.searchsorted(end)
        held, is_right = np.diff(np.clip(edges[first : last + 1], start, end)), answers[first:last] == answer
        flickers = changes[first:last] & ~is_right & (samples[first:last] + 1 - span >= start)
        totals += held.sum(), held[is_right].sum(), flickers.sum()
    return totals
