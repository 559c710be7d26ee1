"""The task "classify": a label for each recording or window."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from echomote.cli.files import read_whole
from echomote.cli.options import listed_labels
from echomote.cli.output import print_table, say
from echomote.cli.tasks import Task, about, fit_again, search
from echomote.cli.training import EVENT_FLAGS, RESERVOIR_FLAGS, STREAM_FLAGS, Training
from echomote.data import Dataset, Logs
from echomote.data.splits import originals_in
from echomote.engine.stream import stream_answers
from echomote.errors import InputError, warn
from echomote.estimators.classifier import ESNClassifier
from echomote.report import Section
from echomote.report import scores as scoring
from echomote.report.event_scores import found_in_words
from echomote.verification.result import Verification

_WIDEST_MATRIX = 12
_CONFUSIONS_LISTED = 15


def with_origins(data: Dataset, answers: dict[str, Sequence[Any]]) -> dict[str, Sequence[Any]]:
    """The answers' columns, between those that say where each recording lies and any true label."""
    columns: dict[str, Any] = {"recording": data.names or range(1, len(data) + 1)}
    if data.offsets is not None:
        columns["sample"] = data.offsets.tolist()
    if data.starts is not None:
        columns["time"] = data.starts.round(6).tolist()
    columns |= answers
    return columns if data.y is None else columns | {"label": data.y.tolist()}


def _warn_of_unseen(unseen: dict[str, int], known: Any) -> None:
    if unseen:
        listed = ", ".join(f"{label} ({count:,})" for label, count in unseen.items())
        classes = ", ".join(map(str, known))
        warn(f"the model never saw these labels, so they count as wrong: {listed}. It knows: {classes}.")


class Labelling(Task):
    """Scores and predictions for any model whose answers are labels."""

    def score(self, estimator: Any, data: Dataset) -> dict[str, Any]:
        answers, known = estimator.predict(data.X), estimator.classes_
        scores = scoring.classification_scores(data.y, answers, known)
        right = np.equal(*(np.array(scoring.as_known(labels, known)) for labels in (data.y, answers)))
        scores |= scoring.subject_scores(data.groups, right)
        if not data.lazy:
            firsts = originals_in(data)
            related = firsts if data.sources is None else data.sources[firsts]
            scores["accuracy_interval"] = scoring.interval_of_related(right, related)
        _warn_of_unseen(scores["unseen_labels"], known)
        return scores

    def verify(self, estimator: Any, data: Dataset, **keywords: Any) -> Verification:
        if data.y is not None and not keywords.get("learn"):
            _warn_of_unseen(scoring.unseen_labels(data.y, estimator.classes_), estimator.classes_)
        return super().verify(estimator, data, **keywords)

    def headline(self, scores: dict[str, Any]) -> dict[str, str]:
        return {
            "Accuracy": scoring.accuracy_in_words(scores),
            "Confident": scoring.confident_in_words(scores),
            "Subjects": scoring.subjects_in_words(scores),
        }

    def print_scores(self, scores: dict[str, Any]) -> None:
        say()
        print_table(*scoring.class_table(scores))
        say()
        labels, matrix = scores["confusion"]["labels"], scores["confusion"]["matrix"]
        if len(labels) <= _WIDEST_MATRIX:
            # Numbers head the columns where the labels would not fit a terminal.
            brief = sum(len(label) + 2 for label in labels) + max(map(len, labels)) <= 70
            header = labels if brief else [f"({number + 1})" for number in range(len(labels))]
            sides = labels if brief else [f"{n} {label}" for n, label in zip(header, labels, strict=True)]
            cells = [
                [side, *(count or "." for count in row)] for side, row in zip(sides, matrix, strict=True)
            ]
            print_table(["True \\ predicted", *header], cells)
        elif pairs := [(matrix[i][j], i, j) for i, j in np.argwhere(matrix) if i != j]:
            commonest = sorted(pairs, key=lambda pair: -pair[0])[:_CONFUSIONS_LISTED]
            confusions = [[labels[i], labels[j], count] for count, i, j in commonest]
            print_table(["Commonest mistakes", "Taken for", "Count"], confusions, left=(0, 1))

    def predict(self, estimator: Any, data: Dataset) -> dict[str, Sequence[Any]]:
        return with_origins(data, self.answers(estimator, data))

    def answers(self, estimator: Any, data: Dataset) -> dict[str, Sequence[Any]]:
        return {"prediction": estimator.predict(data.X).tolist()}

    def sections(self, estimator: Any, data: Dataset, scores: dict[str, Any]) -> list[Section]:
        from echomote.report.classification import classification_sections

        return classification_sections(estimator, data, scores)


class Classify(Labelling):
    flags = RESERVOIR_FLAGS | STREAM_FLAGS | EVENT_FLAGS | {"class_weight", "teachable", "false_alarm_rate"}
    _background: Logs | None = None  # read once, for the fit and the refit

    def fit(self, data: Dataset, training: Training) -> Any:
        if (training.teachable or training.false_alarm_rate) and (
            training.precision or ""
        ).lower() == "float":
            raise InputError(
                "--teachable and --false-alarm-rate make an integer model. Leave out --precision float."
            )
        estimator = ESNClassifier(
            class_weight=training.class_weights(np.unique(data.y).tolist()),
            random_state=training.seed,
            n_jobs=training.jobs,
            teachable=training.teachable,
            false_alarm_rate=training.false_alarm_rate,
            false_alarms_per_hour=training.false_alarms_per_hour,
            nothing=listed_labels(training.nothing, data.classes),
            **training.stream_keywords(data.options.window, data.options.hop),
        )
        if training.background:
            self._background = read_whole(training.background, like=data.options)
        return search(estimator, training, data.X, data.y, background=self._background, **about(data))

    def refit(self, estimator: Any, data: Dataset, training: Training) -> Any:
        return fit_again(estimator, training, data.X, data.y, background=self._background, **about(data))

    def answers(self, estimator: Any, data: Dataset) -> dict[str, Sequence[Any]]:
        """An input that is like no class has no confidence."""
        columns, confidence = super().answers(estimator, data), estimator.predict_proba(data.X).max(axis=1)
        named = np.isin(columns["prediction"], estimator.classes_)
        pairs = zip(confidence.round(4).tolist(), named, strict=True)
        return columns | {"confidence": [each if is_class else None for each, is_class in pairs]}

    def score(self, estimator: Any, data: Dataset) -> dict[str, Any]:
        scores, model = super().score(estimator, _with_due_answers(estimator, data)), estimator.model_
        if model.events:
            matrix = np.array(scores["confusion"]["matrix"])[: model.events.classes]
            scores |= {"events": int(matrix.sum()), "found": int(matrix.diagonal().sum())}
        if model.stream and model.stream.min_confidence:
            answers = stream_answers(model, estimator.scores(data.X))
            classes = np.array(scoring.as_known(estimator.classes_, estimator.classes_))
            truth = scoring.as_known(data.y, estimator.classes_)
            right = (answers >= 0) & (classes[np.maximum(answers, 0)] == truth)
            scores |= {"best_class_accuracy": scores["accuracy"], "confident_accuracy": float(right.mean())}
        return scores

    def describe(self, estimator: Any) -> dict[str, Any]:
        return {"cautious": True} if getattr(estimator.model_.readout, "cautious", False) else {}

    def headline(self, scores: dict[str, Any]) -> dict[str, str]:
        if not scores.get("events"):
            return super().headline(scores)
        found = f"{found_in_words(scores['found'], scores['events'])}, each played between two rests"
        return {"Found": found} | super().headline(scores)

    def sections(self, estimator: Any, data: Dataset, scores: dict[str, Any]) -> list[Section]:
        return super().sections(estimator, _with_due_answers(estimator, data), scores)

    def verify(self, estimator: Any, data: Dataset, **keywords: Any) -> Verification:
        return super().verify(estimator, _with_due_answers(estimator, data), **keywords)


def _with_due_answers(estimator: Any, data: Dataset) -> Dataset:
    return data if data.y is None else replace(data, y=estimator.due_answers(data.y))
