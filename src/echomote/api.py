"""The public functions that take a fitted estimator."""

import copy
import importlib
import os
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from echomote.codegen import emit
from echomote.codegen.formats import lay_out
from echomote.codegen.memory import memory_size, with_memory
from echomote.codegen.selftest import emit_self_test, make_vectors
from echomote.engine import pack
from echomote.errors import InputError
from echomote.estimators.base import ModelEstimator
from echomote.estimators.perceptron import BudgetKernelPerceptron
from echomote.estimators.regressor import ESNRegressor
from echomote.estimators.teaching import with_readout
from echomote.files import write_atomically
from echomote.model import changed
from echomote.model.dump import OVERHEAD, newest_memory
from echomote.model.file import model_id, read_model_file, write_model_file
from echomote.model.rescale import PerChannel, for_sensor, sensor_input
from echomote.model.teaching import Teachable
from echomote.targets.chips import get_target
from echomote.targets.verification import Verification
from echomote.targets.verify_perceptron import verify_perceptron
from echomote.targets.verify_recordings import verify_recordings
from echomote.targets.verify_teaching import Lessons
from echomote.verify_series import verify_series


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


def export(
    estimator: Any,
    folder: str | os.PathLike[str],
    *,
    name: str = "model",
    format: str = "c",
    input_scale: PerChannel | None = None,
    input_offset: PerChannel | None = None,
    self_test: bool = False,
) -> list[Path]:
    """Writes the model as C, and returns the files' paths. docs/export.md has the details.

    `format` is "c" for NAME.c and NAME.h in the folder, or "arduino" or "cmake" for a library in folder/NAME.
    With `input_scale` and `input_offset`, the C takes a sensor's counts: value * scale + offset.
    `self_test` adds NAME_self_test(), which checks a few known answers on a real board.
    """
    estimator = _as_shipped(estimator, input_scale, input_offset)
    model = estimator.model_
    sources = emit(model, name) | (_self_test(estimator, name) if self_test else {})
    files = {Path(folder) / file: text for file, text in lay_out(model, name, sources, format).items()}
    write_atomically(files)
    return list(files)


def _as_shipped(estimator: Any, scale: PerChannel | None, offset: PerChannel | None) -> Any:
    """A copy that holds the model which goes on the chip."""
    shipped = copy.copy(fitted(estimator))
    shipped.model_ = for_sensor(shipped.model_, scale, offset)
    return shipped


def _self_test(estimator: Any, name: str) -> dict[str, str]:
    model = estimator.model_
    vectors = make_vectors(model)
    scores = estimator._last_sums if isinstance(estimator, ESNRegressor) else estimator.scores
    expected = scores(vectors.recordings() if model.reservoir else vectors.samples)
    return emit_self_test(model, name, vectors, expected)


def verify(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    target: str = "host",
    clock: float | None = None,
    input_scale: PerChannel | None = None,
    input_offset: PerChannel | None = None,
    learn: tuple[Any, Any] | None = None,
) -> Verification:
    """Builds firmware for the target, runs X through it in a simulator, and compares every score with Python's.

    With labels `y`, it also reports the chip's accuracy. `clock` is the chip's speed in hertz.
    With `learn=(X, y)` the chip learns those first; a perceptron's starts empty.
    `input_scale` and `input_offset` are those of `export`; X stays in the training data's units.
    """
    estimator, chip = _as_shipped(estimator, input_scale, input_offset), get_target(target, clock)
    if isinstance(estimator, ESNRegressor):
        return verify_series(estimator, X, y, chip, learn)
    X = sensor_input(estimator.model_, X)
    learn = learn and (sensor_input(estimator.model_, learn[0]), learn[1])
    if isinstance(estimator, BudgetKernelPerceptron):
        lessons = None if learn is None else estimator._lessons(*learn)
        return verify_perceptron(estimator.model_, estimator._rows(X, reset=False), y, chip, lessons)
    return verify_recordings(
        estimator.model_, list(estimator._batches(X)), y, chip, learn and _lessons(estimator, *learn)
    )


def _lessons(estimator: Any, X: Any, y: Any) -> Lessons:
    if not hasattr(estimator, "partial_fit"):
        raise InputError(
            "this model does not learn on the chip. Leave out --learn, or train with --teachable."
        )
    taught, positions = estimator._taught(X, y)
    return Lessons(pack(each for batch in estimator._batches(X) for each in batch), positions, taught)


def load_dump(
    estimator: Any,
    dump: bytes | str | os.PathLike[str],
    *,
    input_scale: PerChannel | None = None,
    input_offset: PerChannel | None = None,
) -> Any:
    """A copy of the exported estimator that knows what a device learnt and saved with NAME_save.

    `dump` is the storage's raw bytes, or a file of them. `input_scale` and `input_offset` are those of `export`.
    """
    loaded = copy.copy(fitted(estimator))
    model, size = loaded.model_, memory_size(loaded.model_.readout)
    if not isinstance(dump, bytes | bytearray):
        with Path(dump).open("rb") as file:
            dump = file.read(2 * (size + OVERHEAD))
    content = newest_memory(bytes(dump), model_id(for_sensor(model, input_scale, input_offset)), size)
    readout = with_memory(model, content)
    model = (
        with_readout(model, readout) if isinstance(readout, Teachable) else changed(model, readout=readout)
    )
    loaded._adopt(model, dict(loaded.notes_))
    return loaded
