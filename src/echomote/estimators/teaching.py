"""What ESNClassifier can do once it is teachable: the twins of NAME_teach and NAME_forget."""

from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import column_or_1d

from echomote import engine
from echomote.errors import InputError, warn
from echomote.estimators.pooled import PooledEstimator
from echomote.model import Array, Label, Model
from echomote.model.means import no_room


def _needs(*parameters: str) -> Any:
    def check(estimator: Any) -> bool:
        if not any(getattr(estimator, name) for name in parameters):
            raise AttributeError(f"this needs a model that was made with {' or '.join(parameters)}.")
        return True

    return available_if(check)


class TeachableEstimator(PooledEstimator):
    @_needs("teachable")  # type: ignore[misc]
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Teaches the recordings in order, bit for bit as NAME_teach does. Before any `fit`, it fits.

        A new label starts a class, which follows the others in `classes_`; so `classes` is not needed.
        If the slots do not suffice, nothing is learnt.
        """
        if not hasattr(self, "model_"):
            return self.fit(X, y)  # type: ignore[no-any-return]
        model, positions = self._taught(X, y)
        readout = self._teachable()
        if readout.cautious and (positions < readout.trained).any():
            warn(
                "this model adapts its trained classes only a little, as adapting fully did harm to held-out "
                "groups in training. If the lessons show every way that will be used, train with teach_prior=0."
            )
        return self.adopt(model)

    @_needs("teachable")  # type: ignore[misc]
    def forget(self, label: Any = None) -> Self:
        """Drops all that one class was taught, or without a label all that any was."""
        readout, known = self._teachable(), self._positions()
        if label is not None and str(label) not in known:
            raise InputError(f"there is no class {label!r}. The classes are: {', '.join(known)}.")
        position = None if label is None else known[str(label)]
        return self.adopt(self.model_.with_readout(readout.without(position)))

    @_needs("teachable", "false_alarm_rate")  # type: ignore[misc]
    def novelty_score(self, X: Any) -> Array:
        """Higher for a recording that is less like any class. Above `novelty_threshold_` it is unknown."""
        return -self._teachable().scores(self._features(X), engine).max(axis=1)

    def _positions(self) -> dict[str, int]:
        """By text, as a file gives "3" for what was 3 in training."""
        return {str(label): position for position, label in enumerate(self.classes_.tolist())}

    def _taught(self, X: Any, y: Any) -> tuple[Model, Array]:
        readout, features = self._teachable(), self._features(X)
        if y is None or len(y) != len(features):
            raise InputError(f"teaching needs one label for each of the {len(features)} recording(s).")
        labels, known = self.classes_.tolist(), self._positions()
        given = [self._as_label(label) for label in column_or_1d(y, warn=True).tolist()]
        taken = {*range(readout.trained), *readout.present().tolist(), *map(known.get, map(str, given))}
        vacant = (position for position in range(readout.outputs) if position not in taken)
        for label in given:
            if str(label) not in known:
                if (position := next(vacant, None)) is None:
                    raise no_room(readout.slots)
                known[str(label)], labels[position : position + 1] = position, [label]
        positions = np.array([known[str(label)] for label in given])
        return self.model_.with_readout(readout.taught(features, positions, engine)[0], labels), positions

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
