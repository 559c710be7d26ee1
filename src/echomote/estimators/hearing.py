"""What a model's stream made of whole logs, from which the events follow for any threshold."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from echomote.compute.scan import Verdicts
from echomote.data import Log
from echomote.engine.stream import Debouncer
from echomote.model import Array, Model
from echomote.model.probability import CERTAIN
from echomote.model.stream import Code, Windows
from echomote.training.events.scores import HOUR, Matching, Truth, event_scores, match, steadiness


class Event(NamedTuple):
    recording: str
    sample: int  # at which it is reported, counted from 0
    time: float | None  # of that sample, in seconds
    prediction: Any
    confidence: float | None


@dataclass(frozen=True)
class Hearing:
    model: Model
    logs: Sequence[Log]
    verdicts: Sequence[Verdicts]
    labels: dict[int, Any]  # by answer, for those that are events
    answer_for: Callable[
        [str], int | None
    ]  # that a log's label should get; None if the model does not know it
    threshold: int = 0  # 0: the model's own

    @property
    def is_steady(self) -> bool:
        """Whether each answer holds until the next, as for activities."""
        return (
            self.model.stream is not None
            and isinstance(self.model.stream.cut, Windows)
            and not self.model.events
        )

    @property
    def span(self) -> int:
        """The most samples behind one answer."""
        assert self.model.stream is not None
        return int(self.model.samples_for(self.model.stream.cut.longest))

    def answers(self, verdicts: Verdicts) -> Array:
        return np.where(
            (verdicts.chances < self.threshold) & (verdicts.answers >= 0), Code.UNSURE, verdicts.answers
        )

    def reported(self, verdicts: Verdicts) -> Verdicts:
        """The events. Where the model does not debounce, those of windows are changes of the answer."""
        if events := self.model.events:
            places, *found = Debouncer(events, self.threshold or None).reported(*verdicts[1:])
            return Verdicts(verdicts.samples[places], verdicts.turns[places], *found)
        answers = self.answers(verdicts)
        is_new = np.diff(answers, prepend=Code.EMPTY) != 0 if self.is_steady else True
        return Verdicts(*(each[is_new & np.isin(answers, list(self.labels))] for each in verdicts))

    def seconds(self, log: Log, sample: int) -> float | None:
        rate = self.model.signal.sample_rate
        return float(log.times[sample : sample + 1][0]) if log.times is not None else rate and sample / rate

    def events(self) -> list[Event]:
        return [
            Event(
                log.name,
                sample,
                self.seconds(log, sample),
                self.labels[answer],
                chance / CERTAIN if answer >= 0 else None,
            )
            for log, own in zip(self.logs, self.verdicts, strict=True)
            for sample, _, answer, chance in zip(*np.array(self.reported(own)).tolist(), strict=True)
        ]

    def truth(self, log: Log, only_events: bool = True) -> Truth:
        rows = [(start, end, self.answer_for(label)) for start, end, label in log.intervals]
        rows = [row for row in rows if row[2] is not None and (row[2] in self.labels or not only_events)]
        starts, ends, answers = np.array(rows, np.int64).reshape(-1, 3).T
        return Truth(starts, ends, answers, len(log.samples))

    def matchings(self) -> list[Matching]:
        stream = self.model.stream
        assert stream is not None
        cut = stream.cut
        lag = (
            (stream.smoothing - 1 + getattr(stream.events, "wait", 0)) * cut.hop
            if isinstance(cut, Windows)
            else cut.quiet
        )
        reach, found = int(self.model.samples_for(cut.longest + lag)), []
        for log, own in zip(self.logs, self.verdicts, strict=True):
            events = self.reported(own)
            found.append(match(self.truth(log), events.samples, events.answers, self.span, reach))
        return found

    def scores(self) -> dict[str, Any]:
        rate = self.model.signal.sample_rate
        scores = event_scores(
            self.matchings(), {answer: str(label) for answer, label in self.labels.items()}, rate
        )
        labels = Counter(each.label for log in self.logs for each in log.intervals)
        scores["unseen_labels"] = {
            label: n for label, n in sorted(labels.items()) if self.answer_for(label) is None
        }
        if not self.is_steady:
            return scores
        answered, right, flickers = sum(
            (
                steadiness(self.truth(log, only_events=False), own.samples, self.answers(own), self.span)
                for log, own in zip(self.logs, self.verdicts, strict=True)
            ),
            np.zeros(3, np.int64),
        ).tolist()
        if answered:
            scores |= {"time_right": right / answered, "flickers": flickers}
            scores["flickers_per_hour"] = rate and flickers / (answered / rate / HOUR)
        return scores
