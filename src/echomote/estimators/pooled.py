"""What the estimators that give each recording one answer share."""

import warnings
from collections.abc import Callable, Iterator, Sized
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from echomote import compute, engine
from echomote.compute.resources import progress_bar, using
from echomote.engine.recordings import BATCH_RECORDINGS
from echomote.errors import EchomoteWarning
from echomote.estimators import inputs
from echomote.estimators.base import ReservoirEstimator
from echomote.estimators.stream import ContinuousStream, RecordingStream, open_stream
from echomote.model import Array, Model, changed
from echomote.training.pooled.examples import Examples
from echomote.training.pooled.stream import StreamSettings
from echomote.training.reservoir.settings import Settings


class PooledEstimator(ReservoirEstimator):
    def scores(self, X: Any) -> Array:
        """(recordings, classes): the scores of the exported C, int32 or float32."""
        return self._gather(X, lambda batch, threads: compute.scores(self.model_, batch, threads))

    def stream(self) -> RecordingStream | ContinuousStream:
        """A state to push samples into, one at a time: the twin of the exported C.

        With `window` or `trigger` it runs for ever, and `push` returns the answers. Otherwise it takes one recording.
        """
        check_is_fitted(self)
        return open_stream(self.model_, self.classes_)

    def _with_stream(self, model: Model, examples: Examples) -> Model:
        stream = StreamSettings.of(vars(self)).make(model.signal, examples.statistics.recordings)
        return changed(model, stream=stream) if stream else model

    def _gather(self, X: Any, answer: Callable[[engine.Recordings, int], Array]) -> Array:
        threads, parts, longest = compute.thread_count(self.n_jobs), [], 0
        batches, count = self._batches(X), len(X) if isinstance(X, Sized) else 0
        with (
            using(device=self.device),
            progress_bar("Predicting", count, count > BATCH_RECORDINGS) as advance,
        ):
            for batch in batches:
                parts.append(answer(batch, threads))
                longest = max(longest, int(batch.lengths.max()))
                advance(len(batch))
        self._warn_if_cut(longest)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _batches(self, X: Any) -> Iterator[engine.Recordings]:
        channels, width = self._reservoir.channels, self.notes_.get("table_width")
        recordings, is_table = inputs.as_recordings(X)
        if is_table:
            shape = (len(recordings), len(recordings[0]))
            if width not in (None, shape[1]):
                raise inputs.lone_recording_error(
                    shape,
                    f"X has {shape[1]} features, but {type(self).__name__} is expecting {width} features as input. "
                    "For recordings of another length, pass a list of arrays.",
                )
            if width is None and (channels > 1 or shape[1] == 1):
                raise inputs.lone_recording_error(
                    shape, f"the model takes recordings of {channels} channel(s)."
                )
        return engine.batches(recordings, channels)

    def _warn_if_cut(self, longest: int) -> None:
        if longest > (most := self._reservoir.max_steps):
            message = (
                f"a recording has {longest:,} steps; this model reads only the first {most:,} (max_steps)."
            )
            warnings.warn(message, EchomoteWarning, stacklevel=4)

    def _reservoir_settings(self, integer: bool) -> Settings:
        """Windows bound the steps, and so the width of the sums on a chip."""
        parameters = {**vars(self), "max_steps": self.max_steps or StreamSettings.of(vars(self)).window}
        return Settings.of(parameters | ({"precision": "int"} if integer else {}))

    def _adopt(self, model: Model, notes: dict[str, Any]) -> None:
        super()._adopt(model, notes)
        self.n_features_in_ = notes.get("table_width") or len(model.signal.channels)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
