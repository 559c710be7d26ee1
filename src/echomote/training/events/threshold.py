"""Sets the threshold of events on background that the model did not learn from."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit

from echomote.compute.scan import Verdicts, count_events, portions, scan
from echomote.engine.rest import with_rest
from echomote.errors import warn
from echomote.model import Array, Events, Model, changed
from echomote.model.probability import CERTAIN, as_threshold
from echomote.model.stream import MAX_CONFIDENCE
from echomote.training.events.background import MOST_HELD_OUT, Background, Run
from echomote.training.rules import Picked, between, positive

USUAL_RATE = 1.0  # false alarms an hour
LEAST_CONFIDENCE, UNTESTED_CONFIDENCE = 0.5, 0.8  # the second is for where there is no background
LOST_TO_GUESSES = 0.1  # the share of the known events that an extrapolation, or strangers, may cost
MOST_FOR_STRANGERS = 0.97
MIRRORED = 0.15  # the share of strangers' alarms that may be as strong as a usual event
TAIL = 12  # the worst alarms, whose spread says how much rarer ones would lie above them
SPREADS = (0.5, 1.5)  # of log odds, for each factor of e in the rate
FEWEST_FOUND = 0.75  # of the events that it learnt from, without a warning


@dataclass(frozen=True)
class Demand(Picked):
    """ESNClassifier's docstring explains each."""

    false_alarms_per_hour: float | None = None
    min_confidence: float | None = None

    def __post_init__(self) -> None:
        positive(1e9).check_given("false_alarms_per_hour", self.false_alarms_per_hour)
        between(0, MAX_CONFIDENCE).check_given("min_confidence", self.min_confidence)

    @property
    def rate(self) -> float:
        return float(self.false_alarms_per_hour or USUAL_RATE)

    def met(
        self, model: Model, background: Background, threads: int, known: Iterable[Array] = ()
    ) -> tuple[Model, dict[str, Any]]:
        """The model with its threshold, and notes on what that rests on. `known` are recordings of events."""
        assert model.events is not None and model.decision is not None
        if not background.held_out:
            return _with_threshold(model, as_threshold(self.min_confidence or UNTESTED_CONFIDENCE)), {}
        events, hours = model.events, background.hours(background.held_out)
        held_out = [scan(model, portions(model, run), threads) for run in background.held_out]
        peaks = [
            scan(model, portions(model, with_rest(model, each))).chances.max(initial=0) for each in known
        ]
        bearable = int(np.quantile(peaks, LOST_TO_GUESSES)) if peaks else CERTAIN
        thresholds = [
            _for_count(held_out, events, max(self.rate * hours, 1)),
            min(
                _for_count(held_out, events, self.rate * hours), bearable
            ),  # which differs only if extrapolated
            as_threshold(self.min_confidence or LEAST_CONFIDENCE),
        ]
        # What was held out may happen to be the calmer part.
        learnt = [scan(model, portions(model, run), threads) for run in background.recorded]
        thresholds.append(
            _lowest_with(learnt, events, math.floor(self.rate * background.hours(background.recorded)))
        )
        if model.front_end and peaks:
            thresholds.append(
                min(self._for_strangers(model, background, int(np.median(peaks)), threads), bearable)
            )
        threshold = min(max(thresholds), CERTAIN)
        alarming = Counter(
            answer for each in held_out for answer in each.answers[each.chances > CERTAIN // 2].tolist()
        )
        return _with_threshold(model, threshold), {
            "false_alarms_per_hour": self.rate,
            "learnt_hours": background.hours(background.recorded),
            "held_out_hours": hours,
            "held_out_by": background.parted_by,
            "held_out_false_alarms": count_events(held_out, events, threshold),
            "learnt_events_found": float(np.mean(np.array(peaks) >= threshold)) if peaks else None,
            "lowest_supported": 1 / hours,
            "commonest_alarm": str(model.decision.labels[alarming.most_common(1)[0][0]])
            if alarming
            else None,
        }

    def _for_strangers(self, model: Model, background: Background, usual: int, threads: int) -> int:
        """No background holds all the sounds that will be heard, but backwards it gives new ones."""
        assert model.events is not None
        strangers = [scan(model, _backwards(model, run), threads) for run in background.held_out]
        as_strong, alarming = (count_events(strangers, model.events, each) for each in (usual, usual // 2))
        if as_strong > max(MIRRORED * alarming, 2):  # they are events, as a falling tone becomes a rising one
            return 0
        wanted = _for_count(strangers, model.events, self.rate * background.hours(background.held_out))
        return min(wanted, as_threshold(MOST_FOR_STRANGERS))


def warn_of_support(notes: dict[str, Any]) -> None:
    rate, hours, alarms = (
        notes[name] for name in ("false_alarms_per_hour", "held_out_hours", "held_out_false_alarms")
    )
    if rate * hours < 1:
        warn(
            f"there is too little background for {rate:g} false alarm(s) an hour: the {60 * hours:.3g} minutes that "
            f"were held out support {1 / hours:,.{1 if hours > 0.1 else 0}f} an hour. The threshold is extrapolated, "
            f"and the true rate may be far higher. Record at least {1.2 / rate / MOST_HELD_OUT:.2g} hours."
        )
    if (found := notes["learnt_events_found"]) < FEWEST_FOUND:
        warn(
            f"at {rate:g} false alarm(s) an hour, the model reports only {found:.0%} of the events that it learnt. "
            "The background holds something much like them: look for it with `predict --events`, or allow more."
        )
    if alarms > max(rate * hours, 0.5):
        warn(
            f"no threshold keeps to {rate:g} false alarm(s) an hour: even the highest gives {alarms / hours:.3g}, most "
            f"often {notes['commonest_alarm']}. Look for real events in the background with `predict --events`; or, if "
            "that class is no event, name it with --nothing."
        )


def _with_threshold(model: Model, threshold: int) -> Model:
    return changed(model, stream=changed(model.stream, events=changed(model.events, threshold=threshold)))  # type: ignore[no-any-return]


def _backwards(model: Model, run: Run) -> Iterator[Array]:
    return (portion[::-1] for portion in portions(model, run))


def _lowest_with(verdicts: Sequence[Verdicts], events: Events, allowed: int) -> int:
    """The lowest threshold from which on there are at most so many events. It is above CERTAIN if there is none."""
    chances = np.unique(np.concatenate([each.chances for each in verdicts]))[::-1].tolist()
    # Far lower down, alarms run into one another and are fewer again. So it strides down before it bisects.
    within, beyond = -1, 0
    while beyond < len(chances) and count_events(verdicts, events, chances[beyond]) <= allowed:
        within, beyond = beyond, 2 * beyond + 1
    beyond = min(beyond, len(chances))
    while beyond - within > 1:
        middle = (within + beyond) // 2
        is_within = count_events(verdicts, events, chances[middle]) <= allowed
        within, beyond = (middle, beyond) if is_within else (within, middle)
    return chances[beyond] + 1 if beyond < len(chances) else 1


def _for_count(verdicts: Sequence[Verdicts], events: Events, expected: float) -> int:
    """The threshold that should give so many alarms in as much new signal.

    A new alarm is as likely to fall in any gap between these as above them all, so the k-th worst gives k. Above the
    worst, their log odds are taken to thin out exponentially.
    """

    def odds_of(rank: int) -> float:
        return float(logit(min(_lowest_with(verdicts, events, rank - 1), CERTAIN - 1) / CERTAIN))

    if expected >= 1:
        rank = math.floor(expected + 1e-9)
        return as_threshold(expit(np.interp(expected, (rank, rank + 1), (odds_of(rank), odds_of(rank + 1)))))
    # A trigger may cut out fewer recordings than that.
    odds = np.array(
        [
            odds_of(rank)
            for rank in range(1, min(TAIL, sum(int((each.chances > 1).sum()) for each in verdicts)) + 1)
        ]
        or [odds_of(1)]
    )
    spread = np.clip(np.mean(odds[:-1] - odds[-1]) if len(odds) > 1 else 1, *SPREADS)
    return as_threshold(expit(odds[0] - spread * math.log(expected)))
