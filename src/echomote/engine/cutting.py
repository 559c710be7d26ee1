"""Cuts a stream into recordings, exactly as the exported C does. How the steps are portioned changes nothing."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from echomote.engine.motion import Motion
from echomote.engine.recordings import Recordings
from echomote.model import Array, Signal
from echomote.model.stream import Trigger, Windows


class Cuts(NamedTuple):
    ends: Array  # the step of the stream that ends each
    turns: Array  # one apart only for windows that follow one another, with no quiet one between
    recordings: Recordings


def stretches(steps: Array, starts: Array, lengths: Array | int) -> Recordings:
    """These parts of the steps, which may overlap."""
    lengths = np.broadcast_to(lengths, starts.shape).astype(np.int64)
    places = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
    return Recordings(steps.take(places, axis=0), lengths)


def ranges(inputs: Array, ends: Array, hop: int) -> Array:
    """(ends, channels): the highest less the lowest, over each end and the `hop` steps before it."""
    spans = np.ascontiguousarray(sliding_window_view(inputs, hop + 1, axis=0)[ends - hop].transpose(2, 0, 1))
    return spans.max(axis=0).astype(np.result_type(inputs, np.int16, np.uint16)) - spans.min(axis=0)


class Cutter(ABC):
    def __init__(self, signal: Signal, kept: int) -> None:
        self._counts, self._kept = signal.counts, kept
        self._recent = np.zeros((0, len(signal.channels)), np.float32)
        self._done = 0

    def feed(self, steps: Array) -> Cuts:
        """The recordings that these float32 samples or spectra end."""
        first, joined = self._done - len(self._recent), np.concatenate([self._recent, steps])
        cuts = self._cut(joined, first)
        self._recent, self._done = joined[-self._kept :].copy(), self._done + len(steps)
        return cuts

    def _inputs(self, steps: Array) -> Array:
        return self._counts.of(steps) if self._counts else steps

    @abstractmethod
    def _cut(self, steps: Array, first: int) -> Cuts:
        """`steps` begin at number `first`, and are new from number `_done` on."""


class WindowCutter(Cutter):
    def __init__(self, windows: Windows, signal: Signal) -> None:
        super().__init__(signal, max(windows.length, windows.hop))
        self._windows, self._turn, self._stirred = windows, 0, 0

    def _cut(self, steps: Array, first: int) -> Cuts:
        length, hop, stir = self._windows.length, self._windows.hop, self._windows.stir
        ends = np.arange(length - 1 + self._turn * hop - first, len(steps), hop)
        turns, self._turn = self._turn + np.arange(len(ends)), self._turn + len(ends)
        if stir is not None and (later := turns > 0).any():  # the first window counts as stirred
            stirs = np.zeros(len(ends), bool)
            stirs[later] = (ranges(self._inputs(steps), ends[later], hop) > stir).any(axis=1)
            last_stirred = np.maximum.accumulate(np.where(stirs, turns, self._stirred))
            self._stirred, awake = int(last_stirred[-1]), turns - last_stirred < self._windows.overlap
            ends, turns = ends[awake], turns[awake]
        return Cuts(first + ends, turns, stretches(steps, ends + 1 - length, length))


class TriggerCutter(Cutter):
    def __init__(self, trigger: Trigger, signal: Signal) -> None:
        super().__init__(signal, trigger.lead + trigger.longest)
        self._trigger = trigger
        self._motion: Motion | None = None
        self._state = (0, 0, trigger.quiet)

    def _cut(self, steps: Array, first: int) -> Cuts:
        inputs, found = self._inputs(steps[self._done - first :]), []
        if len(inputs):
            self._motion = self._motion or Motion(self._trigger, inputs[0])
            found = self._movements(self._motion.moves(inputs).tolist())
        ends, lengths = np.array(found, np.int64).reshape(-1, 2).T
        places = stretches(
            np.arange(-self._kept, len(steps)), ends - first + self._kept + 1 - lengths, lengths
        )
        delayed = np.maximum(places.values - self._trigger.lead, 0)  # the first step has always been there
        return Cuts(ends, 2 * ends, Recordings(steps[delayed], lengths))

    def _movements(self, moving: list[bool]) -> list[tuple[int, int]]:
        """The end and the length of each."""
        trigger, quiet, (length, moved, still), found = self._trigger, self._trigger.quiet, self._state, []
        for step, moves in enumerate(moving, self._done):
            is_open = length or (moves and still == quiet)
            still = 0 if moves else still + (still < quiet)
            if not is_open:
                continue
            length, moved = length + 1, moved + moves
            slight = moved < trigger.least_motion
            if length >= trigger.longest or (still == quiet and (slight or length >= trigger.shortest)):
                found += [] if slight else [(step, length)]
                length = moved = 0
        self._state = (length, moved, still)
        return found


def make_cutter(cut: Windows | Trigger, signal: Signal) -> Cutter:
    return WindowCutter(cut, signal) if isinstance(cut, Windows) else TriggerCutter(cut, signal)
