"""The public functions that take a fitted estimator."""

import importlib
import os
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from echomote.errors import InputError
from echomote.estimators.base import ModelEstimator
from echomote.model.file import read_model_file, write_model_file


def fitted(estimator: Any) -> ModelEstimator:
    """The estimator itself, or the one that a search found."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    if hasattr(estimator, "get_params"):
        check_is_fitted(estimator)
    if not isinstance(estimator, ModelEstimator):
        raise InputError(f"expected a fitted echomote estimator, not a {type(estimator).__name__}.")
    return estimator


def save(estimator: Any, path: str | os.PathLike[str]) -> None:
    """Writes a fitted estimator to a `.mote` file, whole or not at all."""
    write_model_file(fitted(estimator)._saved(), Path(path))


def load(path: str | os.PathLike[str]) -> Any:
    """The fitted estimator in a `.mote` file. Loading checks every part, and runs no code from the file."""
    saved = read_model_file(Path(path))
    kind = getattr(importlib.import_module("echomote"), saved.estimator, None)
    if not (isinstance(kind, type) and issubclass(kind, ModelEstimator)):
        raise InputError(
            f"{path} holds a {saved.estimator}, which this echomote does not have. Upgrade echomote."
        )
    try:
        return kind._restored(saved)
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{path} holds no valid {saved.estimator}: {error}") from error
