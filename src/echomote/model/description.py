"""The one description of a trained model: signal -> reservoir -> readout -> decision."""

import math
from typing import Any, TypeAlias

from echomote.model.kernel import Perceptron
from echomote.model.limits import MAX_CLASSES
from echomote.model.readout import Linear
from echomote.model.regression import Overall, Stepwise
from echomote.model.reservoir import Reservoir
from echomote.model.signal import Signal
from echomote.model.stage import Stage, require
from echomote.model.stream import Stream
from echomote.model.teaching import Teachable

Label: TypeAlias = bool | int | float | str
# Every readout has `check(signal, reservoir, classes)`, which raises unless it suits them.
Readout: TypeAlias = Linear | Teachable | Perceptron | Stepwise | Overall


class Decision(Stage, frozen=True):
    """The answer is the label of the first highest score; softmax(scores * sharpness) is its probability.

    Where even that score is under `floor`, the answer is "unknown".
    """

    labels: tuple[Label, ...]
    sharpness: float = 1.0
    floor: int | None = None

    def __post_init__(self) -> None:
        require(1 <= len(self.labels) <= MAX_CLASSES, f"a model has at most {MAX_CLASSES} classes.")
        require(len(set(self.labels)) == len(self.labels), "two classes have the same label.")
        require(abs(self.floor or 0) <= 1 << 30, "the lowest score is out of range.")
        require(0 < self.sharpness < math.inf, "the sharpness must be above zero.")


class Model(Stage, frozen=True):
    signal: Signal
    reservoir: Reservoir | None
    readout: Readout
    decision: Decision | None  # None where the outputs are numbers
    stream: Stream | None = None

    def __post_init__(self) -> None:
        if self.reservoir is not None:
            require(self.reservoir.channels == len(self.signal.channels), "the channel counts differ.")
            require(
                self.reservoir.format.integer == self.integer, "the signal and reservoir differ in precision."
            )
        self.readout.check(self.signal, self.reservoir, len(self.decision.labels) if self.decision else 0)
        if self.decision and self.decision.floor is not None:
            require(isinstance(self.readout, Teachable), "this readout cannot answer 'unknown'.")
        if self.stream is not None:
            require(
                self.reservoir and self.decision, "only a model that labels recordings can have a stream."
            )
            self.stream.check(self.signal)

    @property
    def integer(self) -> bool:
        return self.signal.counts is not None


class Saved(Stage, frozen=True):
    """What a model file holds: the model, the estimator that made it, and notes that change no answer."""

    model: Model
    estimator: str
    parameters: dict[str, Any]
    notes: dict[str, Any]
