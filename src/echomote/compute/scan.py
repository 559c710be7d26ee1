"""Runs a model over a stream of any length, a portion at a time."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from echomote.compute.run import scores
from echomote.engine.cutting import make_cutter
from echomote.engine.front_end import Listener
from echomote.engine.rest import with_rest
from echomote.engine.stream import Debouncer, chances, smooth, stream_answers
from echomote.model import Array, Events, Model
from echomote.model.stream import ABSENT

PORTION_VALUES = 1 << 20  # of a portion's samples, and of all the recordings that are cut from it


class Scored(NamedTuple):
    """The recordings that some samples ended."""

    samples: Array  # the number of the sample that ends each
    turns: Array  # as in `Cuts`
    scores: Array  # smoothed
    lengths: Array  # in steps


class Verdicts(NamedTuple):
    """For each recording of a stream: all that its events depend on, whatever the threshold."""

    samples: Array
    turns: Array
    answers: Array  # a class or a code; for events, the likeliest class that is one
    chances: Array  # that class's integer probability


class Scanner:
    """How the samples are portioned changes no result."""

    def __init__(self, model: Model, threads: int = 1) -> None:
        assert model.stream is not None
        self._model, self._behind, self._threads = model, model.behind_front_end, threads
        self._cutter, counts = make_cutter(model.stream.cut, model.steps), model.signal.counts
        self._listener = Listener(model.front_end, counts) if model.front_end and counts else None
        self._before: Array | None = None

    def feed(self, samples: Array) -> Scored | None:
        """Takes (time, channels) float32 samples."""
        steps = self._listener.feed(samples) if self._listener else samples
        if not len(steps) or not len((cuts := self._cutter.feed(steps)).ends):
            return None
        table = scores(self._behind, cuts.recordings, self._threads)
        table = smooth(self._model, self._before, table)
        self._before, ends = table[-1], self._model.samples_for(cuts.ends + 1) - 1
        return Scored(ends, cuts.turns, table, cuts.recordings.lengths)


def portions(model: Model, rows: Any) -> Iterator[Array]:
    """Float32 samples, from anything that can be sliced."""
    assert model.stream is not None
    channels, hop = len(model.signal.channels), model.front_end.hop if model.front_end else 1
    growth = max(channels, model.stream.cut.overlap * len(model.steps.channels) / hop)
    size = max(1, int(PORTION_VALUES / growth))
    return (np.asarray(rows[first : first + size], np.float32) for first in range(0, len(rows), size))


def scan(model: Model, samples: Iterable[Array], threads: int = 1) -> Verdicts:
    """Takes the portions of one stream."""
    scanner, parts = Scanner(model, threads), [[np.zeros(0, np.int64)] * 2 + [np.zeros(0, np.int16)] * 2]
    for scored in filter(None, map(scanner.feed, samples)):
        answers = stream_answers(model, scored.scores)
        parts.append([*scored[:2], answers.astype(np.int16), chances(model, scored.scores, answers)])
    return Verdicts(*map(np.concatenate, zip(*parts, strict=True)))


def count_events(streams: Iterable[Verdicts], events: Events, threshold: int) -> int:
    return sum(len(Debouncer(events, threshold).reported(*each[1:]).places) for each in streams)


def first_event(model: Model, recording: Array) -> tuple[int, Array]:
    """Of a recording between two rests: its first event or else nothing, and the scores behind that."""
    assert model.events is not None
    nothing, scanner = model.events.classes, Scanner(model)
    parts = [each for each in map(scanner.feed, portions(model, with_rest(model, recording))) if each]
    if not parts:  # it set off no trigger
        return nothing, np.where(np.arange(nothing + 1) == nothing, 0, ABSENT)
    _, turns, table, _ = map(np.concatenate, zip(*parts, strict=True))
    answers = stream_answers(model, table)
    own = chances(model, table, answers)
    places, events, surest = Debouncer(model.events).reported(turns, answers, own)
    if not len(places):
        return nothing, table[own.argmax()]
    return int(events[0]), table[np.flatnonzero(own[: places[0] + 1] == surest[0])[-1]]
