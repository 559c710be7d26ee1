"""Understands the forms that series and their targets arrive in."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from echomote.errors import InputError
from echomote.estimators.inputs import as_recordings
from echomote.model import Array
from echomote.model.limits import MAX_STEPS
from echomote.model.regression import MAX_OUTPUTS
from echomote.training.regress.series import checked
from echomote.training.rules import is_sequence


def as_series(X: Any) -> tuple[Sequence[Any], bool]:
    """A sequence of series, not yet checked or copied, and whether X was a lone one."""
    index = getattr(X, "index", None)
    if getattr(getattr(index, "dtype", None), "kind", "") in ("M", "m") and not index.is_monotonic_increasing:  # type: ignore[union-attr]
        raise InputError("time runs backwards in X's index. Sort it first, with sort_index().")
    if isinstance(X, list | tuple | range):
        plain = len(X) > 0 and np.isscalar(X[0])
    else:
        plain = isinstance(X, np.ndarray) and X.ndim == 2 and X.size > 0 and X.dtype.kind in "fiub"
        plain |= (
            getattr(X, "ndim", 0) == 1
            and hasattr(X, "__array__")
            and all(map(np.isscalar, np.asarray(X)[:1]))
        )
    if plain:
        return [np.asarray(X)], True
    series, lone = as_recordings(X)
    return [series] if lone else series, lone


def as_targets(y: Any, lone: bool) -> Sequence[Any] | None:
    """Targets in the form of `as_series`."""
    if y is None:
        return None
    return [np.asarray(y)] if lone else y if isinstance(y, Sequence) else np.asarray(y)  # type: ignore[return-value]


def is_one_number_each(y: Any) -> bool:
    """Whether y holds a single number for each recording, rather than one for each step."""
    if y is None or len(y) == 0:
        return False
    return np.size(y[0] if isinstance(y, Sequence) else np.asarray(y)[0]) == 1


def as_numbers(y: Any) -> Array:
    """(recordings, targets), checked."""
    try:
        values = np.asarray(y, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the targets must be numbers, as many for each recording: {error}") from error
    if values.ndim not in (1, 2) or not values.size or values[0].size > MAX_OUTPUTS:
        raise InputError(f"with pooling, y is (recordings,) or (recordings, targets), not {values.shape}.")
    return checked(values.reshape(len(values), -1), "y")


def leads_of(horizon: Any, has_targets: bool) -> tuple[int, ...]:
    if horizon is None:
        return (0,) if has_targets else (1,)
    listed = list(horizon) if is_sequence(horizon) else [horizon]
    if not listed or not all(isinstance(lead, Integral) and 1 <= int(lead) <= MAX_STEPS for lead in listed):
        raise InputError(
            f"horizon must be a whole number of steps from 1 up, or a list of them, not {horizon!r}."
        )
    return tuple(sorted(set(map(int, listed)))) if is_sequence(horizon) else tuple(range(1, int(horizon) + 1))
