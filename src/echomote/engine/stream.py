"""Turns a stream's scores into answers and events, exactly as the exported C does."""

from typing import NamedTuple

import numpy as np

from echomote.model import Array, Model
from echomote.model import stream as spec
from echomote.model.stream import DECISIVE, Code, Events


def smooth(model: Model, before: Array | None, scores: Array) -> Array:
    """Takes a row for each recording, and the smoothed row before them. Integers divide towards zero, as C does."""
    assert model.stream is not None
    if (count := model.stream.smoothing) == 1:
        return scores
    smoothed = scores.copy()
    for row in smoothed:
        if before is not None and not model.integer:
            row[:] = before + (row - before) / np.float32(count)
        elif before is not None:  # a class that comes or goes starts afresh
            gap, afresh = row - before, (before == spec.ABSENT) | (row == spec.ABSENT)
            row[:] = np.where(afresh, row, before + np.sign(gap) * (np.abs(gap) // count))
        before = row
    return smoothed


def best_answers(model: Model, scores: Array) -> Array:
    """For (recordings, classes) scores: the first highest, or UNKNOWN where even that is too low."""
    assert model.decision is not None
    best, floor = scores.argmax(axis=1), model.decision.floor
    return best if floor is None else np.where(scores.max(axis=1) < floor, Code.UNKNOWN, best)


def stream_answers(model: Model, scores: Array) -> Array:
    """As `best_answers`, but UNSURE where the other classes together are too likely. For events: the likeliest one."""
    assert model.stream is not None and model.decision is not None
    if model.events:
        return scores[:, : model.events.classes].argmax(axis=1)
    answers = best_answers(model, scores)
    if not model.stream.min_confidence:
        return answers
    gaps, step = (
        scores.max(axis=1, keepdims=True) - scores,
        spec.odds_step(model.decision.sharpness, model.integer),
    )
    steps = np.minimum(gaps // step if model.integer else gaps / step, spec.STEPS_TO_HALVE * 16).astype(int)
    odds = spec.ODDS[steps % spec.STEPS_TO_HALVE].astype(int) >> (steps // spec.STEPS_TO_HALVE)
    rivals = odds.sum(axis=1) - int(spec.ODDS[0])
    return np.where((answers >= 0) & (rivals > model.stream.odds_limit), Code.UNSURE, answers)


def chances(model: Model, scores: Array, answers: Array) -> Array:
    """The integer probability of each answer, or 0 for a code."""
    return model.softmax.probabilities(scores)[np.arange(len(scores)), np.maximum(answers, 0)] * (
        answers >= 0
    )


class Reported(NamedTuple):
    places: Array  # among the recordings
    answers: Array
    chances: Array


class Debouncer:
    """Picks the events among a stream's recordings, however they are portioned."""

    def __init__(self, events: Events, threshold: int | None = None) -> None:
        self.threshold, self._events = events.threshold if threshold is None else threshold, events
        self._last_turn = self._held_until = -2
        self._running: int | None = None
        self._surest: tuple[int, int] | None = None  # the answer and its chance, while an event is awaited
        self._due = 0

    def reported(self, turns: Array, answers: Array, chances: Array) -> Reported:
        # Only a sure recording, or one soon after it, can change anything.
        sure = np.append(-1, np.flatnonzero(chances >= self.threshold))
        places = np.unique(sure[:, None] + np.arange(self._events.wait + 1))
        places = places[(places >= 0) & (places < len(turns))]
        rows = zip(
            *(each.tolist() for each in (places, turns[places], answers[places], chances[places])),
            strict=True,
        )
        found = [(place, *event) for place, *row in rows if (event := self._take(*row))]
        return Reported(*np.array(found, np.int64).reshape(-1, 3).T)

    def _take(self, turn: int, answer: int, chance: int) -> tuple[int, int] | None:
        is_sure, follows, self._last_turn = chance >= self.threshold, turn == self._last_turn + 1, turn
        if not follows:
            self._surest = None
        if not (follows and is_sure):
            self._running = None
        if self._surest is None:
            if not is_sure or turn <= self._held_until or answer == self._running:
                return None
            self._surest, self._due = (answer, chance), turn + self._events.wait
        elif chance > self._surest[1]:
            self._surest = (answer, chance)
        if turn < self._due and self._surest[1] < DECISIVE:
            return None
        event, self._surest = self._surest, None
        self._running, self._held_until = event[0], turn + self._events.hold
        return event
