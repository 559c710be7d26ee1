"""Understands the forms that recordings and labels arrive in."""

from collections.abc import Sequence
from numbers import Number
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from echomote.errors import InputError
from echomote.estimators.frames import is_nested, named, unnested
from echomote.model import Array, Signal
from echomote.model.limits import MAX_CLASSES
from echomote.training.origin import find_origin, less_origin


def as_recordings(X: Any) -> tuple[Sequence[Any], bool]:
    """A sequence of recordings, not yet checked or copied, and whether X was a 2-D table of one-channel ones."""
    if scipy.sparse.issparse(X):
        raise TypeError("sparse input is not supported: recordings are dense. Use X.toarray().")
    if isinstance(X, str | bytes) or hasattr(X, "__fspath__"):
        raise InputError("X must be recordings, not a path. Read them first: data = echomote.read(path).")
    if hasattr(X, "X") and hasattr(X, "channels"):
        raise InputError("X must be recordings, not a Dataset. Pass data.X and data.y.")
    if is_nested(X):
        return unnested(X), False
    if isinstance(X, Sequence):
        if len(X) == 0:
            raise InputError("there are no recordings.")
        plain_rows = all(isinstance(row, list | tuple) and len(row) == len(X[0]) for row in X)
        if not isinstance(X[0], Number) and not (plain_rows and len(X[0]) and isinstance(X[0][0], Number)):
            return X, False
    array = np.asarray(X)
    if array.ndim > 2 or (array.ndim == 1 and array.dtype == object and array.size and np.ndim(array[0])):
        return array, False  # type: ignore[return-value]
    return check_array(X, dtype=[np.float64, np.float32], ensure_all_finite=False, input_name="X"), True


def to_learn_from(recordings: Sequence[Any], about: dict[str, Any]) -> Sequence[Any]:
    """Orders their channels and takes away any large offset. What `about` does not yet say of those is added."""
    recordings = named(recordings, about, "channels")
    if "origin" not in about:
        about["origin"] = find_origin(recordings)
    return less_origin(recordings, about["origin"])  # type: ignore[no-any-return]


def to_answer(recordings: Sequence[Any], signal: Signal) -> Sequence[Any]:
    """As the model's training data was made by `to_learn_from`."""
    return to_learn_from(recordings, {"channels": signal.channels, "origin": signal.origin})


def lone_recording_error(shape: tuple[int, ...], expected: str) -> InputError:
    return InputError(
        f"{expected} A 2-D X of shape {shape} is read as {shape[0]} one-channel recordings. "
        "If it is one (time, channels) recording, put it in a list: [X]."
    )


def encode_labels(y: Any, count: int, fewest: int = 2) -> tuple[Array, Array]:
    """The sorted classes, and each label's position among them."""
    if y is None:
        raise InputError("fitting requires y to be passed, but the target y is None.")
    if isinstance(y, list | tuple) and len({isinstance(label, str) for label in y}) > 1:
        raise InputError(
            "the labels mix text with numbers or missing values. Make them all text, or all integers."
        )
    labels = column_or_1d(y, warn=True)
    if len(labels) != count:
        raise InputError(
            f"there are {count} recordings but {len(labels)} labels. X is a list of (time, channels) arrays, "
            "or one (recordings, time, channels) array, with one label for each recording."
        )
    if labels.dtype == object:
        is_text = [isinstance(label, str) for label in labels]
        if any(is_text) and not all(is_text):
            row = is_text.index(False)
            raise InputError(f"the label of recording {row} is {labels[row]!r}, while others are text.")
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise InputError(f"the label of recording {np.argmin(np.isfinite(labels))} is NaN or infinity.")
    if labels.dtype.kind not in "Uiub":
        check_classification_targets(labels)
    classes, positions = np.unique(labels, return_inverse=True)
    if len(classes) < fewest:
        raise InputError(
            f"there is only one class, {classes.tolist()[0]!r}. A classifier needs at least two."
        )
    if len(classes) > MAX_CLASSES:
        raise InputError(f"there are {len(classes):,} classes; at most {MAX_CLASSES:,} are supported.")
    return classes, positions


def class_weights(class_weight: Any, labels: Array) -> Array:
    """A weight for each recording, with a mean of 1."""
    if class_weight is None:
        return np.ones(len(labels))
    weights = compute_sample_weight(class_weight, labels)
    if not (np.isfinite(weights).all() and weights.min() > 0):
        raise InputError("class weights must be above zero. Leave a class out of the data instead.")
    return np.asarray(weights / weights.mean())
