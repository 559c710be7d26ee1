"""How a model runs on an endless stream: what cuts it into recordings, and how their scores become answers.

docs/streams.md is the specification.
"""

import math
from enum import IntEnum
from typing import Self

import numpy as np

from echomote.model import limits
from echomote.model.probability import CERTAIN, EVEN_ODDS
from echomote.model.signal import Signal
from echomote.model.stage import Array, Stage, changed, require, require_array

MAX_OVERLAP = 1000
MAX_SMOOTHING = 255
MAX_CONFIDENCE = 0.999
MAX_LEAD = 255

REST_SHIFT = 3  # a channel's resting level moves an eighth of the way to each sample
FLOOR_SHIFT = 7  # a band's noise floor falls as a resting level does, and rises by only this shift
DECISIVE = 64224  # a probability of 0.98
ABSENT = -(1 << 30)  # the score of a class that has not been taught yet

STEPS_TO_HALVE = 16
# A rival's odds against the best class, for gaps within the first halving; each is taken at its step's middle.
ODDS = np.rint(EVEN_ODDS * 2 ** -((np.arange(STEPS_TO_HALVE) + 0.5) / STEPS_TO_HALVE)).astype(np.uint16)


class Code(IntEnum):
    """The exported C's answers that name no class."""

    EMPTY = -1
    UNSURE = -2
    UNKNOWN = -3
    ERROR = -4
    FULL = -5


class Windows(Stage, frozen=True):
    """A recording of `length` samples starts every `hop` samples.

    A hop stirs if any channel's range in it is above `stir`. A window in which none stirred is passed over.
    `keep_samples` changes no answer: it lets a chip keep the samples, in the place of a state for each window.
    """

    length: int
    hop: int
    stir: Array | None = None  # in the chip's inputs: int32 counts, or float32
    keep_samples: bool = False

    def __post_init__(self) -> None:
        require(
            min(self.length, self.hop) >= 1 and max(self.length, self.hop) <= limits.MAX_STEPS,
            "the window or the hop is out of range.",
        )
        require(
            self.overlap <= MAX_OVERLAP,
            f"a hop of {self.hop} keeps {self.overlap:,} windows open at once, and {MAX_OVERLAP:,} is the most. "
            "Raise the hop.",
        )

    @property
    def overlap(self) -> int:
        """How many recordings are open at once."""
        return -(-self.length // self.hop)

    @property
    def longest(self) -> int:
        return self.length

    @property
    def threshold(self) -> Array | None:
        return self.stir

    def with_threshold(self, threshold: Array) -> Self:
        return changed(self, stir=threshold)  # type: ignore[no-any-return]


class Trigger(Stage, frozen=True):
    """A sample moves if any channel is more than `threshold` from its resting level.

    A recording starts `lead` samples before the first that moves. It ends at `longest` samples, or once it has
    `shortest` and the last `quiet` did not move. It is dropped if fewer than `least_motion` moved.

    `by_loudness` is for spectra. One moves if any band is above `threshold`, and half as high again as its noise floor.
    """

    threshold: Array  # in the chip's inputs: int32 counts, or float32
    lead: int
    quiet: int
    shortest: int
    longest: int
    least_motion: int
    by_loudness: bool = False

    def __post_init__(self) -> None:
        require(0 <= self.lead <= MAX_LEAD, "the trigger's lead is out of range.")
        spans = (self.quiet, self.shortest, self.longest, self.least_motion)
        require(min(spans) >= 1 and max(spans) <= limits.MAX_STEPS, "the trigger's lengths are out of range.")

    @property
    def overlap(self) -> int:
        return 1

    def with_threshold(self, threshold: Array) -> Self:
        return changed(self, threshold=threshold)  # type: ignore[no-any-return]


class Events(Stage, frozen=True):
    """The first `classes` are events, and the others mean that nothing happened.

    A recording is sure if its likeliest event's probability reaches `threshold`. From a sure window on, the surest of
    `wait` more is reported, or sooner one that is DECISIVE. None is then awaited for `hold` windows, nor the same
    class until a window has been unsure.
    """

    classes: int
    threshold: int
    hold: int = 0
    wait: int = 0

    def __post_init__(self) -> None:
        require(1 <= self.threshold <= CERTAIN, "the events' threshold is out of range.")
        require(self.classes >= 1, "there is no class of events.")
        require(
            0 <= min(self.hold, self.wait) <= max(self.hold, self.wait) <= MAX_OVERLAP,
            "a delay is out of range.",
        )


class Stream(Stage, frozen=True):
    """Each recording's scores move the smoothed ones 1/`smoothing` of the way to them.

    The answer is "unsure" where the best class's probability is under `min_confidence`. With `events`, they are
    the only answers.
    """

    cut: Windows | Trigger
    smoothing: int = 1
    min_confidence: float = 0.0
    events: Events | None = None

    def __post_init__(self) -> None:
        require(1 <= self.smoothing <= MAX_SMOOTHING, f"smoothing must be from 1 to {MAX_SMOOTHING}.")
        require(0 <= self.min_confidence <= MAX_CONFIDENCE, f"min_confidence is at most {MAX_CONFIDENCE}.")

    def check(self, signal: Signal, classes: int) -> None:
        if (threshold := self.cut.threshold) is not None:
            dtype = np.int32 if signal.counts else np.float32
            require_array("the thresholds of motion", threshold, dtype, (len(signal.channels),))
            require((threshold >= 0).all(), "a threshold of motion is negative.")
        if isinstance(self.cut, Trigger):
            require(signal.counts or not self.cut.by_loudness, "only an integer model has a noise floor.")
            require(not (self.events and self.events.hold + self.events.wait), "only windows wait or hold.")
        else:
            require(self.events or self.cut.stir is None, "only a stream of events may pass over windows.")
        if self.events:
            require(self.events.classes < classes, "a stream of events needs a class for nothing.")
            require(not self.min_confidence, "a stream of events has its own threshold.")

    @property
    def odds_limit(self) -> int:
        """The most that the rivals' odds may add up to."""
        return min(round(EVEN_ODDS * (1 / self.min_confidence - 1)), 1 << 30)


def odds_step(sharpness: float, integer: bool) -> int | np.float32:
    """The gap between two scores that moves their odds one step along ODDS."""
    step = math.log(2) / STEPS_TO_HALVE / sharpness
    return min(max(1, round(step)), 1 << 30) if integer else np.float32(min(max(step, 1e-30), 1e30))
