"""What an estimator with a stream can do with whole logs."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from echomote import compute
from echomote.compute.resources import progress_bar, using
from echomote.compute.scan import portions, scan
from echomote.data import Log
from echomote.data.sample import scattered
from echomote.errors import InputError, warn, warn_of
from echomote.estimators.base import ReservoirEstimator
from echomote.estimators.hearing import Event, Hearing
from echomote.estimators.logs import as_logs, texts_of
from echomote.estimators.spotting import nothing_among
from echomote.model import Array
from echomote.model.probability import as_threshold
from echomote.model.stream import Code
from echomote.training.familiar import saturation
from echomote.training.rules import positive

PROBED_LOGS, PROBED_STRETCHES, STRETCH = 16, 16, 32
LONG_LOGS = 1 << 24  # samples that deserve a progress bar


class ListeningEstimator(ReservoirEstimator):
    def events(self, X: Any, *, min_confidence: float | None = None, nothing: Any = None) -> list[Event]:
        """Runs each log as a stream, in bounded memory, and lists the events that the device would report.

        `X` is what `read_logs` gave, a (time, channels) array, or a list of those. `min_confidence` takes the place of
        the model's threshold. `nothing` names classes that are not to be reported.
        """
        return self.hear(X, min_confidence, nothing).events()

    def score_events(
        self, X: Any, *, min_confidence: float | None = None, nothing: Any = None
    ) -> dict[str, Any]:
        """As `events`, judged by the logs' labelled intervals; all else is background. docs/streams.md has the keys."""
        return self.hear(X, min_confidence, nothing).scores()

    def hear(self, X: Any, min_confidence: float | None = None, nothing: Any = None) -> Hearing:
        """For echomote's other packages, which ask several things of one run."""
        check_is_fitted(self)
        model, threads = self.model_, compute.thread_count(self.n_jobs)
        if model.stream is None:
            raise InputError(
                "this model answers for single recordings, and has no stream. "
                "Train it with a background (--background), a window or a trigger."
            )
        positive(1).check_given("min_confidence", min_confidence)
        if min_confidence is not None and min_confidence < model.stream.min_confidence:
            raise InputError(
                f"this model is unsure under {model.stream.min_confidence:g}. Give at least that."
            )
        labels, answer_for = self._event_labels(nothing)
        is_detector = Code.UNKNOWN in labels
        if min_confidence is not None and is_detector:
            raise InputError("a detector has no probabilities. Leave out min_confidence.")
        logs, verdicts = as_logs(X, model.signal), []
        if (familiar := self._notes.get("familiar")) and not is_detector:
            warn_of([saturation(familiar, model.signal, _probe(logs))])
        total = sum(len(log.samples) for log in logs)
        with using(device=self.device), progress_bar("Listening", total, total > LONG_LOGS) as advance:
            for log in logs:
                verdicts.append(scan(model, portions(model, log.samples), threads))
                advance(len(log.samples))
        hearing = Hearing(
            model, logs, verdicts, labels, answer_for, as_threshold(min_confidence) if min_confidence else 0
        )
        if short := [log.name for log in logs if len(log.samples) < 2 * hearing.span]:
            warn(
                f"{len(short):,} of {len(logs):,} logs are under twice the {hearing.span:,} samples behind an answer, "
                f"so their events may never be reported; the first is {short[0]}. For recordings that were cut out, "
                "leave out --events."
            )
        return hearing

    def _event_labels(self, nothing: Any) -> tuple[dict[int, Any], Callable[[str], int | None]]:
        """The labels of the answers that are events, and the answer that a log's label should get."""
        classes, events = self.classes_.tolist(), self.model_.events
        if events and nothing is not None:
            raise InputError("this model learnt in training which classes mean nothing. Leave out nothing.")
        idle = classes[events.classes :] if events else []
        if nothing is not None:
            idle = nothing_among(classes, nothing)
        answers = dict.fromkeys(texts_of(self._notes.get("nothing", ())), len(classes) - 1)
        answers |= {text: place for place, label in enumerate(classes) for text in texts_of([label])}
        labels = {place: label for place, label in enumerate(classes) if label not in idle}
        return labels, answers.get


def _probe(logs: list[Log]) -> Array:
    """Samples from all over them."""
    some = [logs[at].samples for at in scattered(len(logs), PROBED_LOGS).tolist()]
    return np.concatenate(
        [each[at : at + STRETCH] for each in some for at in scattered(len(each), PROBED_STRETCHES).tolist()]
    )
