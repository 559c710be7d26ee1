"""The Python twin of an exported regressor's state."""

from typing import Any

from echomote.engine.series import Reader, Runner, scoring_part
from echomote.engine.series_learning import Learner, target_sums
from echomote.errors import InputError
from echomote.estimators.stream import RecordingStream, checked_sample
from echomote.model import Array, Model
from echomote.model.regression import Overall


class SeriesStream:
    """Takes a series a sample at a time, for ever. It learns as the chip does, and never changes its estimator."""

    def __init__(self, model: Model) -> None:
        assert model.reservoir is not None
        self._runner, self._reader = Runner(model.signal, model.reservoir), Reader(model)
        self.forget()
        self.reset()

    def reset(self) -> None:
        """Starts a new series. What was learnt stays."""
        self._runner.reset()
        self._state: Array | None = None

    def forget(self) -> None:
        """Goes back to the trained weights."""
        readout = self._reader.readout
        self._learner = Learner(readout) if readout.learning else None

    def push(self, sample: Any) -> Array:
        """Takes one value a channel, and returns `outputs()`. NaN is refused and changes nothing."""
        self._state = self._runner.advance(checked_sample(sample, self._runner.reservoir.channels)[None])
        return self.outputs()

    def outputs(self) -> Array:
        """In the training data's units: a value for each target, horizon after horizon."""
        if self._state is None:
            raise InputError("nothing has been pushed since the last reset.")
        reader, learner = self._reader, self._learner
        if learner is None:
            return reader.values(reader.sums(self._state)).ravel()
        return reader.values(reader.bounded(learner.sums(reader.features(self._state[0])))[None]).ravel()

    def learn(self, targets: Any) -> bool:
        """Takes what the latest outputs should have been. It is False, and learns nothing, during the washout."""
        if self._learner is None:
            raise InputError(
                "this model does not learn in a stream. Fit it with online='nlms' or online='rls'."
            )
        readout = self._reader.readout
        sums = target_sums(readout, checked_sample(targets, readout.outputs))
        if self._state is None or self._runner.done[0] <= self._runner.reservoir.washout:
            return False
        self._learner.learn(self._reader.features(self._state[0]), sums)
        return True


class OverallStream:
    """Takes a recording a sample at a time, and gives the numbers for the samples so far."""

    def __init__(self, model: Model) -> None:
        assert isinstance(model.readout, Overall)
        self._targets = model.readout.targets
        self._recording = RecordingStream(scoring_part(model), self._targets.offset)
        self.reset, self.push = self._recording.reset, self._recording.push

    def outputs(self) -> Array:
        return self._targets.values(self._recording.scores())
