"""The one description of a trained model: signal -> front end -> reservoir -> readout -> decision."""

import math
from collections.abc import Sequence
from typing import Any, TypeVar

from echomote.errors import InputError
from echomote.model.front_end import Octaves, Spectrum
from echomote.model.kernel import Perceptron
from echomote.model.limits import MAX_CLASSES
from echomote.model.probability import Softmax
from echomote.model.readout import Label, Linear, Readout
from echomote.model.regression import Overall, Stepwise
from echomote.model.reservoir import Reservoir
from echomote.model.signal import Signal
from echomote.model.stage import Stage, changed, require
from echomote.model.stream import Code, Events, Stream
from echomote.model.teaching import Teachable

Kind = TypeVar("Kind", bound=Readout)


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

    def name_of(self, code: Code) -> str:
        """The text for an answer that is no class. It differs from every label."""
        name = code.name.lower()
        while name in self.labels:
            name += " (no class)"
        return name


class Model(Stage, frozen=True):
    signal: Signal
    reservoir: Reservoir | None
    readout: Linear | Teachable | Perceptron | Stepwise | Overall
    decision: Decision | None  # None where the outputs are numbers
    stream: Stream | None = None
    front_end: Spectrum | Octaves | None = None  # with one, all the later stages count spectra, not samples

    def __post_init__(self) -> None:
        if self.front_end is not None:
            require(self.front_end.channels == len(self.signal.channels), "the channel counts differ.")
            require(self.integer, "a front end needs an integer model.")
            require(self.readout.answers_each == "recording", "a front end needs one answer a recording.")
        signal = self.steps
        if self.reservoir is not None:
            require(self.reservoir.channels == len(signal.channels), "the channel counts differ.")
            require(
                self.reservoir.format.integer == self.integer, "the signal and reservoir differ in precision."
            )
        self.readout.check(signal, self.reservoir, len(self.decision.labels) if self.decision else 0)
        if self.decision and self.decision.floor is not None:
            require(self.readout.may_reject, "this readout cannot answer 'unknown'.")
        if self.stream is not None:
            require(
                self.reservoir and self.decision, "only a model that labels recordings can have a stream."
            )
            require(not (self.stream.events and self.readout.may_reject), "events need a plain readout.")
            self.stream.check(signal, self.readout.outputs)

    @property
    def steps(self) -> Signal:
        """What the reservoir takes: the samples, or their spectra."""
        return self.front_end.output(self.signal) if self.front_end else self.signal

    @property
    def behind_front_end(self) -> "Model":
        """The model that takes `steps`."""
        return changed(self, signal=self.steps, front_end=None) if self.front_end else self

    def samples_for(self, steps: Any) -> Any:
        """For a number, or an array of them."""
        return self.front_end.samples_for(steps) if self.front_end else steps

    @property
    def events(self) -> Events | None:
        return self.stream.events if self.stream else None

    @property
    def softmax(self) -> Softmax:
        assert self.decision is not None
        return Softmax.of(self.decision.sharpness, self.integer)

    @property
    def integer(self) -> bool:
        return self.signal.counts is not None

    def readout_as(self, kind: type[Kind]) -> Kind:
        """For the estimator or trainer of one kind, whose model may have come from a file."""
        if not isinstance(self.readout, kind):
            raise InputError(f"its readout is not of the kind {kind.__name__}.")
        return self.readout

    def with_readout(self, readout: Any, labels: Sequence[Label] | None = None) -> "Model":
        """After learning or forgetting, which may add or drop classes."""
        named = readout.named(labels or self.decision.labels) if self.decision else ()
        decision = self.decision and changed(self.decision, labels=named)
        return changed(self, readout=readout, decision=decision)


class Saved(Stage, frozen=True):
    """What a model file holds: the model, the estimator that made it, and its notes."""

    model: Model
    estimator: str
    parameters: dict[str, Any]
    notes: dict[str, Any]
