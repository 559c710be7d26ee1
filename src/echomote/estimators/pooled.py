"""What the estimators that give each recording one answer share."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sized
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from echomote import compute, engine
from echomote.compute.resources import progress_bar, using
from echomote.engine.recordings import BATCH_RECORDINGS
from echomote.errors import InputError
from echomote.estimators import inputs
from echomote.estimators.frames import unstacked
from echomote.estimators.listening import ListeningEstimator
from echomote.estimators.stream import ContinuousStream, RecordingStream, open_stream
from echomote.estimators.watch import long_enough, watched
from echomote.model import Array, Model
from echomote.model.teaching import Teachable
from echomote.training.pooled.examples import warn_if_cut
from echomote.verification.exam import Exam, by_labels
from echomote.verification.script import asking, teaching


class PooledEstimator(ListeningEstimator):
    _expects_strangers = False  # so that data outside the training range needs no warning

    def scores(self, X: Any) -> Array:
        """(recordings, classes): the scores of the exported C, int32 or float32."""
        return self._gather(X, lambda batch, threads: compute.scores(self.model_, batch, threads))

    def stream(self) -> RecordingStream | ContinuousStream:
        """A state to push samples into, one at a time: the twin of the exported C.

        With `window` or `trigger` it runs for ever, and `push` returns the answers. Otherwise it takes one recording.
        """
        check_is_fitted(self)
        return open_stream(self.model_, self.classes_)

    def exam(self, X: Any, y: Any = None, learn: tuple[Any, Any] | None = None) -> Exam:
        model, recordings = self.model_, self._packed(X)
        script = asking(model, recordings)
        if learn is not None and not model.readout.memory_bytes:
            raise InputError(
                "this model does not learn on the chip. Leave out --learn, or train with --teachable."
            )
        if learn is not None:
            model, positions = self._taught(*learn)
            script = teaching(model, self._packed(learn[0]), positions) + script
        elif model.readout.memory_bytes:  # so that teaching is always proven, and its cost counted
            script += teaching(model, recordings.subset([0]), np.array([self._teachable().label_with_room]))
        return Exam(script, by_labels(model, y, len(recordings)))

    def _teachable(self) -> Teachable:
        check_is_fitted(self)
        if not self.model_.readout.may_reject:
            raise InputError(
                "this model was not trained to be taught. Train it with teachable (--teachable N)."
            )
        return self.model_.readout_as(Teachable)

    @abstractmethod
    def _taught(self, X: Any, y: Any) -> tuple[Model, Array]:
        """The model after these lessons, and the positions of their classes."""

    def _features(self, X: Any) -> Array:
        check_is_fitted(self)
        inputs = partial(compute.readout_inputs, self.model_)
        return self._gather(X, lambda batch, threads: np.vstack(list(inputs(batch, threads))))

    def _packed(self, X: Any) -> engine.Recordings:
        return engine.pack(recording for batch in self._batches(X) for recording in batch)

    def _gather(self, X: Any, answer: Callable[[engine.Recordings, int], Array]) -> Array:
        threads, parts, longest = compute.thread_count(self.n_jobs), [], 0
        batches, count = self._batches(X), len(X) if isinstance(X, Sized) else 0
        with (
            using(device=self.device),
            progress_bar("Predicting", count, count > BATCH_RECORDINGS) as advance,
        ):
            for batch in watched(batches, self.model_.signal, self._notes, not self._expects_strangers):
                parts.append(answer(batch, threads))
                longest = max(longest, int(batch.lengths.max()))
                advance(len(batch))
        if front_end := self.model_.front_end:
            longest = int(front_end.spectra_in(longest))
        cure = " To run a long log as a stream, use `events` (--events)." * bool(self.model_.stream)
        warn_if_cut(self._reservoir, longest, "spectra" if front_end else "steps", cure)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _batches(self, X: Any) -> Iterator[engine.Recordings]:
        check_is_fitted(self)
        channels, width = len(self.model_.signal.channels), self._notes.get("table_width")
        recordings, is_table = inputs.as_recordings(unstacked(X) if width is None else X)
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
        return long_enough(
            engine.batches(inputs.to_answer(recordings, self.model_.signal), channels), self.model_
        )

    def adopt(self, model: Model, notes: Any = None) -> Self:
        if model.reservoir is None or model.decision is None:
            raise InputError("its model does not label recordings.")
        super().adopt(model, notes)
        self.n_features_in_ = self._notes.get("table_width") or len(model.signal.channels)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
