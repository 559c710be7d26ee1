"""The Python twins of the exported C's state and stream."""

from collections import deque
from enum import StrEnum
from typing import Any

import numpy as np

from echomote import compute, engine
from echomote.compute.scan import Scanner
from echomote.engine.stream import Debouncer, best_answers, chances, stream_answers
from echomote.errors import InputError, warn
from echomote.estimators.frames import positions_of
from echomote.model import Array, Model, Signal
from echomote.model.limits import MAX_SAMPLE
from echomote.model.probability import CERTAIN
from echomote.model.stream import Code, Trigger
from echomote.training.rules import whole


def sample_for(signal: Signal, sample: Any) -> Array:
    """A dict, or a row of a frame, is taken by name."""
    if hasattr(sample, "keys") and all(isinstance(name, str) for name in sample.keys()):  # noqa: SIM118
        names = list(sample.keys())
        sample = [sample[names[at]] for at in positions_of(signal.channels, names)]
    return checked_sample(sample, len(signal.channels), signal.origin)


def checked_sample(sample: Any, channels: int, origin: tuple[float, ...] = ()) -> Array:
    """One step of every channel, as float32."""
    values = np.atleast_1d(np.asarray(sample, np.float64))
    if values.shape != (channels,):
        raise InputError(
            f"a sample is one value for each of {channels} channel(s), not an array of {values.shape}."
        )
    if not (usable := np.abs(values) <= MAX_SAMPLE).all():
        raise InputError(
            f"channel {usable.argmin()} of the sample is {values[usable.argmin()]}. It was not pushed."
        )
    return (values - origin if origin else values).astype(np.float32)


class RecordingStream:
    """Takes a recording a sample at a time, and answers for the samples so far."""

    def __init__(self, model: Model, classes: Array) -> None:
        assert model.reservoir is not None
        self._model, self._classes, self._max_steps = (
            model,
            classes,
            model.samples_for(model.reservoir.max_steps),
        )
        self.reset()

    def reset(self) -> None:
        """Starts a new recording."""
        self._samples = bytearray()
        self._steps = 0

    def push(self, sample: Any) -> None:
        """Takes one value a channel, in the training data's units. NaN is refused and changes nothing."""
        values = sample_for(self._model.signal, sample)
        if self._steps < self._max_steps:
            self._samples += values.tobytes()
            self._steps += 1

    def scores(self) -> Array:
        if not self._steps:
            raise InputError("nothing has been pushed since the last reset.")
        if self._steps < (fewest := self._model.samples_for(1)):
            raise InputError(
                f"the first spectrum needs {fewest:,} samples, and {self._steps:,} have been pushed."
            )
        recording = np.frombuffer(bytes(self._samples), np.float32).reshape(self._steps, -1)
        return compute.scores(self._model, engine.pack([recording]))[0]

    def probabilities(self) -> Array:
        """The scores as NAME_probabilities gives them, in 65,535ths."""
        return self._model.softmax.probabilities(self.scores()[None])[0]

    def classify(self) -> Any:
        """The best label, or None before the first sample or spectrum."""
        if self._steps < self._model.samples_for(1):
            return None
        return _named(best_answers(self._model, self.scores()[None])[0], self._classes)


class Answer(StrEnum):
    """The answers that name no class. Each equals its name in lower case; only `is` tells it from such a class."""

    UNSURE = "unsure"
    UNKNOWN = "unknown"


class ContinuousStream:
    """Takes samples for ever, in constant memory, and answers at the end of each window or movement, or for events."""

    def __init__(self, model: Model, classes: Array) -> None:
        assert model.stream is not None
        self._model, self._classes, cut = model, classes, model.stream.cut
        self._delay = (cut.lead if isinstance(cut, Trigger) else 0) * (
            model.front_end.hop if model.front_end else 1
        )
        self._kept = self._delay + model.samples_for(cut.longest)
        self.reset()

    def reset(self) -> None:
        """Starts again, as after a gap in the samples."""
        self._scanner, self._recent = Scanner(self._model), deque[Array](maxlen=self._kept)
        self._debouncer = self._model.events and Debouncer(self._model.events)
        self._scores: Array | None = None
        self._recording: Array | None = None
        self._confidence: Array | None = None

    def set_threshold(self, threshold: int) -> None:
        """Until the next reset, an event needs this probability, in 65,535ths."""
        if not self._debouncer:
            raise InputError("only a stream of events has a threshold. Train the model with a background.")
        whole(1, CERTAIN).check("the threshold", threshold)
        self._debouncer.threshold = threshold

    def push(self, sample: Any) -> Any:
        """Takes one value a channel. Returns None, or when an answer is due a label or an `Answer`.

        NaN is refused and changes nothing.
        """
        model, values = self._model, sample_for(self._model.signal, sample)
        self._recent.extend([values] * (1 if self._recent or model.front_end else 1 + self._delay))
        if (scored := self._scanner.feed(values[None])) is None:
            return None
        end, answers = len(self._recent) - self._delay, stream_answers(model, scored.scores)
        self._recording = np.array(self._recent)[max(0, end - model.samples_for(scored.lengths[0])) : end]
        self._scores = scored.scores[0]
        own = chances(model, scored.scores, answers)
        if self._debouncer:
            _, answers, own = self._debouncer.reported(scored.turns, answers, own)
        if not len(answers):
            return None
        self._confidence = own
        return _named(answers[0], self._classes)

    def scores(self) -> Array:
        """The smoothed scores behind the last answer."""
        return _after_an_answer(self._scores)

    def probabilities(self) -> Array:
        """Those scores as NAME_probabilities gives them, in 65,535ths."""
        return self._model.softmax.probabilities(self.scores()[None])[0]

    def confidence(self) -> int:
        """The probability of the last answer, in 65,535ths. An event's is that of its surest window."""
        return int(_after_an_answer(self._confidence)[0])

    def recording(self) -> Array:
        """The (time, channels) samples behind the last answer."""
        return _after_an_answer(self._recording)


def open_stream(model: Model, classes: Array) -> RecordingStream | ContinuousStream:
    assert model.decision is not None
    possible = {
        Answer.UNKNOWN: model.decision.floor is not None,
        Answer.UNSURE: model.stream and model.stream.min_confidence,
    }
    for answer in possible:
        if possible[answer] and answer in model.decision.labels:
            message = (
                f"a class is named {answer.value!r}, as Answer.{answer.name} is. Tell them apart with `is`."
            )
            warn(message)
    return (ContinuousStream if model.stream else RecordingStream)(model, classes)


def _named(answer: int, classes: Array) -> Any:
    return classes[answer] if answer >= 0 else Answer[Code(answer).name]


def _after_an_answer(array: Array | None) -> Array:
    if array is None:
        raise InputError("the stream has given no answer since its last reset. Push more samples.")
    return array.copy()
