"""The Python twin of the exported C's state."""

from typing import Any

import numpy as np

from echomote import engine
from echomote.errors import InputError
from echomote.model import Array, Model
from echomote.model.limits import MAX_SAMPLE


def checked_sample(sample: Any, channels: int) -> Array:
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
    return values.astype(np.float32)


class RecordingStream:
    """Takes a recording a sample at a time, and answers for the samples so far."""

    def __init__(self, model: Model, classes: Array) -> None:
        assert model.reservoir is not None
        self._model, self._classes, self._max_steps = model, classes, model.reservoir.max_steps
        self.reset()

    def reset(self) -> None:
        """Starts a new recording."""
        self._samples = bytearray()
        self._steps = 0

    def push(self, sample: Any) -> None:
        """Takes one value a channel, in the training data's units. NaN is refused and changes nothing."""
        values = checked_sample(sample, len(self._model.signal.channels))
        if self._steps < self._max_steps:
            self._samples += values.tobytes()
            self._steps += 1

    def scores(self) -> Array:
        if not self._steps:
            raise InputError("nothing has been pushed since the last reset.")
        recording = np.frombuffer(bytes(self._samples), np.float32).reshape(self._steps, -1)
        return engine.scores(self._model, engine.pack([recording]))[0]

    def classify(self) -> Any:
        """The best label, or None while nothing has been pushed."""
        return self._classes[self.scores().argmax()] if self._steps else None
