"""What an estimator hands to `verify`: a script, and a way to grade the chip's answers against the truth."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import column_or_1d

from echomote.engine.stream import best_answers
from echomote.errors import InputError
from echomote.model import Array, Model
from echomote.verification.script import Script


class Answers(NamedTuple):
    """The chip's own, for the user's recordings. They are fewer if it stopped early."""

    owners: Array
    codes: Array
    scores: Array


Grade = Callable[[Answers], dict[str, Any]]


@dataclass(frozen=True)
class Exam:
    script: Script
    grade: Grade | None = None  # gives fields of `Verification`
    starts_empty: bool = False  # a perceptron may, in the place of what training left


def by_labels(model: Model, y: Any, count: int) -> Grade | None:
    """Accuracy is the mean, over the recordings, of their share of right answers. One with no answer is wrong."""
    if y is None:
        return None
    if len(y) != count:
        raise InputError(f"there are {count} recordings but {len(y)} labels.")
    assert model.decision is not None
    labels, truths = dict(enumerate(model.decision.labels)), column_or_1d(np.asarray(y, object))

    def accuracy(owners: Array, codes: Array) -> float:
        pairs = ((labels.get(code), truths[owner]) for code, owner in zip(codes, owners, strict=True))
        # A file gives "3" for 3.
        right = [label is not None and (label == truth or str(label) == str(truth)) for label, truth in pairs]
        answers = np.maximum(np.bincount(owners, minlength=count), 1)
        return float(np.mean(np.bincount(owners, right, count) / answers))

    def grade(answers: Answers) -> dict[str, Any]:
        if model.events:
            return {"accuracy": _events_right(model, truths, answers)}
        figures = {"accuracy": accuracy(answers.owners, answers.codes)}
        if model.stream and model.stream.min_confidence:
            figures["best_class_accuracy"] = accuracy(answers.owners, best_answers(model, answers.scores))
            figures["confident_accuracy"] = figures["accuracy"]
        return figures

    return grade


def _events_right(model: Model, truths: Array, answers: Answers) -> float:
    """A recording of an event must give just that event, and any other recording none."""
    assert model.decision is not None and model.events is not None
    names = list(map(str, model.decision.labels[: model.events.classes]))
    reported: list[list[str]] = [[] for _ in truths]
    for owner, code in zip(answers.owners, answers.codes, strict=True):
        reported[owner] += [names[code]] if 0 <= code < len(names) else []
    wanted = ([str(truth)] if str(truth) in names else [] for truth in truths)
    return float(np.mean([own == due for own, due in zip(reported, wanted, strict=True)]))
