"""What ESNClassifier can do once it is teachable: the twins of NAME_teach and NAME_forget."""

from collections.abc import Sequence
from itertools import count
from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, column_or_1d

from echomote import compute
from echomote.engine import teaching
from echomote.errors import InputError
from echomote.estimators.pooled import PooledEstimator
from echomote.model import Array, Label, Model, changed
from echomote.model.teaching import Teachable, taught_name


def _needs(*parameters: str) -> Any:
    def check(estimator: Any) -> bool:
        if not any(getattr(estimator, name) for name in parameters):
            raise AttributeError(f"this needs a model that was made with {' or '.join(parameters)}.")
        return True

    return available_if(check)


def teachable_of(estimator: PooledEstimator) -> Teachable:
    check_is_fitted(estimator)
    if not isinstance(estimator.model_.readout, Teachable):
        raise InputError("this model was not trained to be taught. Train it with teachable (--teachable N).")
    return estimator.model_.readout


def points_of(estimator: PooledEstimator, X: Any) -> Array:
    embedding, signal, reservoir = (
        teachable_of(estimator).embedding,
        estimator.model_.signal,
        estimator._reservoir,
    )
    return estimator._gather(
        X,
        lambda batch, threads: teaching.embed(embedding, compute.features(signal, reservoir, batch, threads)),
    )


def with_readout(model: Model, readout: Teachable, names: Sequence[Label] | None = None) -> Model:
    """Keeps a label for every position up to the last class there is, and makes up those that are missing."""
    assert model.decision is not None
    labels = list(model.decision.labels if names is None else names)[
        : max(readout.present().max() + 1, readout.trained)
    ]
    for position in range(len(labels), readout.present().max() + 1):
        if isinstance(labels[0], str):
            choices = (taught_name(readout, position + extra) for extra in count(0, readout.slots))
            labels.append(next(name for name in choices if name not in labels))
        else:
            labels.append(max(labels) + 1)  # type: ignore[operator]
    return changed(model, readout=readout, decision=changed(model.decision, labels=tuple(labels)))


class TeachableEstimator(PooledEstimator):
    @_needs("teachable")  # type: ignore[misc]
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Teaches the recordings in order, bit for bit as NAME_teach does. Before any `fit`, it fits.

        A new label starts a class, which follows the others in `classes_`; so `classes` is not needed.
        If the slots do not suffice, nothing is learnt.
        """
        if not hasattr(self, "model_"):
            return self.fit(X, y)  # type: ignore[no-any-return]
        self._adopt(self._taught(X, y)[0], self.notes_)
        return self

    @_needs("teachable")  # type: ignore[misc]
    def forget(self, label: Any = None) -> Self:
        """Drops all that one class was taught, or without a label all that any was."""
        readout, known = teachable_of(self), self._positions()
        if label is not None and str(label) not in known:
            raise InputError(f"there is no class {label!r}. The classes are: {', '.join(known)}.")
        readout = teaching.untaught(readout) if label is None else teaching.forget(readout, known[str(label)])
        self._adopt(with_readout(self.model_, readout), self.notes_)
        return self

    @_needs("teachable", "false_alarm_rate")  # type: ignore[misc]
    def novelty_score(self, X: Any) -> Array:
        """Higher for a recording that is less like any class. Above `novelty_threshold_` it is unknown."""
        teachable_of(self)
        return -self.scores(X).max(axis=1)

    def _positions(self) -> dict[str, int]:
        """By text, as a file gives "3" for what was 3 in training."""
        return {str(label): position for position, label in enumerate(self.classes_.tolist())}

    def _taught(self, X: Any, y: Any) -> tuple[Model, Array]:
        """The model after these lessons, and the positions of their classes."""
        readout, points = teachable_of(self), points_of(self, X)
        if y is None or len(y) != len(points):
            raise InputError(f"teaching needs one label for each of the {len(points)} recording(s).")
        labels, known = self.classes_.tolist(), self._positions()
        given = [self._as_label(label) for label in column_or_1d(y, warn=True).tolist()]
        taken = {
            *range(readout.trained),
            *readout.present().tolist(),
            *(known.get(str(each)) for each in given),
        }
        vacant = (position for position in range(readout.outputs) if position not in taken)
        for label in given:
            if str(label) not in known:
                if (position := next(vacant, None)) is None:
                    raise teaching.no_room(readout)
                known[str(label)], labels[position : position + 1] = position, [label]
        positions = np.array([known[str(label)] for label in given])
        return with_readout(self.model_, teaching.teach(readout, points, positions), labels), positions

    def _as_label(self, label: Any) -> Label:
        """In the type of the trained labels."""
        first = self.classes_.tolist()[0]
        if isinstance(first, str) and label is not None and label == label:
            return str(label)
        try:
            if float(converted := type(first)(label)) == float(label):
                return converted  # type: ignore[no-any-return]
        except (TypeError, ValueError, OverflowError):
            pass
        raise InputError(f"{label!r} cannot be a label of this model, whose labels are like {first!r}.")
