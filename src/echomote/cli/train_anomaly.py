"""The task "anomaly": a detector that learns from normal data alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from echomote.cli.options import listed_labels
from echomote.cli.output import print_table, say, tell
from echomote.cli.tasks import Task, about, recording_names, search
from echomote.cli.train_classifier import with_origins
from echomote.cli.training import RESERVOIR_FLAGS, SEARCH_FLAGS, Training
from echomote.data import Dataset
from echomote.errors import BudgetError, InputError
from echomote.estimators.anomaly import ESNAnomalyDetector
from echomote.report import Section
from echomote.report.scores import subject_scores, subjects_in_words
from echomote.verification.result import Verification

_HEADER = ["Label", "Counts as", "Recordings", "Alarms"]


class Detect(Task):
    """In labelled data, the classes that it was trained on are normal, and all others are anomalies."""

    flags = RESERVOIR_FLAGS - SEARCH_FLAGS | {"trigger", "smoothing", "false_alarm_rate", "normal"}

    def fit(self, data: Dataset, training: Training) -> Any:
        if training.trials:
            tell("normal data alone cannot rank settings, so there is no search.", "note")
        if (training.precision or "int").lower() != "int":
            raise InputError("a detector is always an integer model. Leave out --precision.")
        normal = _normal_labels(data, training)
        if len(data.classes) > 1:
            tell(f"learning these classes as normal: {', '.join(normal)}. --normal chooses others.", "note")
        detector, count = _fit(data, training, normal), int(_is_normal(data, normal).sum())
        if count * detector.false_alarm_rate < 0.5:
            tell(
                f"{count:,} normal {data.unit} are too few to measure a false-alarm rate of "
                f"{detector.false_alarm_rate:g}, so the threshold is cautious and may miss anomalies. "
                "Record more, or raise --false-alarm-rate.",
                "note",
            )
        return detector

    def refit(self, estimator: Any, data: Dataset, training: Training) -> Any:
        try:
            return _fit(data, training, estimator.notes_["normal"])
        except BudgetError:
            return None

    def score(self, estimator: Any, data: Dataset) -> dict[str, Any]:
        margins = estimator.decision_function(data.X)
        alarms, odd = margins < 0, ~_is_normal(data, estimator.notes_.get("normal"))
        labels = np.full(len(data), "") if data.y is None else data.y.astype(str)
        scores: dict[str, Any] = {"accuracy": float(np.mean(alarms == odd)), "alarms": int(alarms.sum())}
        scores |= {"false_alarm_rate": float(alarms[~odd].mean())} if not odd.all() else {}
        scores |= {"detection_rate": float(alarms[odd].mean())} if odd.any() else {}
        scores |= {"auroc": float(roc_auc_score(odd, -margins))} if 0 < odd.sum() < len(odd) else {}
        members = {label: labels == label for label in np.unique(labels).tolist()}
        scores["per_class"] = {
            label: {
                "normal": not odd[rows].any(),
                "count": int(rows.sum()),
                "alarms": int(alarms[rows].sum()),
            }
            for label, rows in members.items()
        }
        return scores | subject_scores(data.groups, alarms == odd)

    def headline(self, scores: dict[str, Any]) -> dict[str, str]:
        wordings = {
            "false_alarm_rate": ("False alarms", "{:.1%} of the normal data"),
            "detection_rate": ("Detected", "{:.1%} of the anomalies"),
            "auroc": ("AUROC", "{:.3f}"),
        }
        facts = {
            title: words.format(scores[name]) for name, (title, words) in wordings.items() if name in scores
        }
        return facts | {"Subjects": subjects_in_words(scores)}

    def print_scores(self, scores: dict[str, Any]) -> None:
        if len(scores["per_class"]) > 1:
            say()
            print_table(_HEADER, _rows(scores), left=(0, 1))

    def predict(self, estimator: Any, data: Dataset) -> dict[str, Sequence[Any]]:
        scores = estimator.score_samples(data.X)
        answers = np.where(scores < estimator.offset_, "anomaly", "normal")
        return with_origins(data, {"prediction": answers.tolist(), "novelty": (0 - scores).round(3).tolist()})

    def describe(self, estimator: Any) -> dict[str, Any]:
        return {
            "classes": {},
            "novelty_threshold": -estimator.offset_,
            "normal": estimator.notes_.get("normal"),
        }

    def verify(self, estimator: Any, data: Dataset, **keywords: Any) -> Verification:
        return super().verify(estimator, replace(data, y=None), **keywords)

    def sections(self, estimator: Any, data: Dataset, scores: dict[str, Any]) -> list[Section]:
        from echomote.report.recordings import examples

        order = np.argsort(-estimator.score_samples(data.X))
        places = {"most normal": order[0], "middling": order[len(order) // 2], "least normal": order[-1]}
        titled = [(title, data.X[place]) for title, place in places.items()]
        return [
            examples(estimator.model_, titled, "From the data that was scored."),
            Section("Alarms", "How often each label raised one.", header=_HEADER, rows=_rows(scores)),
        ]


def _normal_labels(data: Dataset, training: Training) -> list[str]:
    """Those that were asked for; or else a class called normal; or else all."""
    if training.normal is None:
        return [label for label in data.classes if label.lower() == "normal"] or list(data.classes)
    asked = listed_labels(training.normal, data.classes) or [training.normal]
    for label in asked:
        if label not in data.classes:
            raise InputError(f"--normal {label}: the data has {', '.join(data.classes) or 'no labels'}.")
    return asked


def _is_normal(data: Dataset, normal: list[str] | None) -> np.ndarray:
    """A model that saw no labels takes a class called normal for that, or else all the data."""
    normal = normal or [label for label in data.classes if label.lower() == "normal"]
    return np.isin(data.y.astype(str), normal) if normal and data.y is not None else np.ones(len(data), bool)


def _fit(data: Dataset, training: Training, normal: list[str]) -> Any:
    data = data.subset(_is_normal(data, normal))
    keywords = about(data)
    if data.offsets is not None:
        is_whole = keywords["groups"] >= 0
        data = data.subset(is_whole)
        keywords |= {"groups": keywords["groups"][is_whole], "names": recording_names(data)}
    stream = training.stream_keywords(data.options.window, data.options.hop)
    options = {name: value for name, value in stream.items() if name != "min_confidence"}
    options |= {} if training.false_alarm_rate is None else {"false_alarm_rate": training.false_alarm_rate}
    detector = ESNAnomalyDetector(random_state=training.seed, n_jobs=training.jobs, **options)
    detector = search(detector, replace(training, trials=0, precision=None), data.X, None, **keywords)
    detector.notes_["normal"] = normal
    return detector


def _rows(scores: dict[str, Any]) -> list[list[str]]:
    return [
        [label, "normal" if row["normal"] else "anomaly", f"{row['count']:,}", f"{row['alarms']:,}"]
        for label, row in scores["per_class"].items()
    ]
