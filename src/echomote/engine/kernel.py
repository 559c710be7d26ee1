"""Runs and teaches a kernel perceptron, on whichever engine is in use."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from echomote.engine import kernel_reference, native
from echomote.errors import InputError
from echomote.model import Array, Model, changed
from echomote.model import kernel as spec
from echomote.model.kernel import Grid, Perceptron

_WORK_BETWEEN_INTERRUPTS = 200_000_000


def row_inputs(model: Model, rows: Array) -> Array:
    """A table's rows as the exported C takes them: int16 counts, or float32."""
    with np.errstate(over="ignore"):
        return model.signal.counts.of(rows) if model.signal.counts else rows.astype(np.float32)


def label_positions(classes: Sequence[Any], labels: Array) -> Array:
    """A file gives "3" for what was 3 in training, so a label's text counts as the label."""
    positions = {name: position for position, label in enumerate(classes) for name in (label, str(label))}
    try:
        return np.array([positions[label] for label in labels.tolist()], np.uint8)
    except KeyError as error:
        raise InputError(
            f"the label {error.args[0]!r} was never declared; the classes are {list(classes)}. "
            "Train with every label, or list them all as `classes` in the first partial_fit."
        ) from None


def perceptron_scores(perceptron: Perceptron, inputs: Array) -> Array:
    """(rows, classes): int32, or float32."""
    codes = perceptron.quantiser.codes(inputs)
    scores = np.zeros((len(codes), perceptron.classes), np.int32 if perceptron.integer else np.float32)
    learner = _learner(perceptron, _working_copy(perceptron, 0))
    for part in _parts(perceptron, len(codes)):
        learner.scores(codes[part], scores[part])
    return scores


def teach_perceptron(perceptron: Perceptron, inputs: Array, labels: Array) -> tuple[Perceptron, Array]:
    """Learns the rows in order. Also returns the answer to each before it was learnt: -1 while empty."""
    codes, labels = perceptron.quantiser.codes(inputs), labels.astype(np.uint8)
    answers = np.zeros(len(codes), np.int16)
    arrays = _working_copy(perceptron, len(codes))
    learner = _learner(perceptron, arrays)
    for part in _parts(perceptron, len(codes)):
        learner.learn(codes[part], labels[part], answers[part])
    if isinstance(perceptron.memory, Grid):
        learnt = {"weights": arrays[0]}
    else:
        vectors, owners = (array[: learner.held].copy() for array in arrays)
        learnt = {"codes": vectors, "owners": owners, "random": learner.random}
    return changed(perceptron, memory=changed(perceptron.memory, age=learner.age, **learnt)), answers


def _working_copy(perceptron: Perceptron, new_rows: int) -> tuple[Array, ...]:
    memory = perceptron.memory
    if isinstance(memory, Grid):
        return (memory.weights.copy(),)
    room = min(memory.capacity - len(memory.owners), new_rows)
    return tuple(
        np.concatenate([array, np.zeros((room, *array.shape[1:]), array.dtype)])
        for array in (memory.codes, memory.owners)
    )


def _parts(perceptron: Perceptron, rows: int) -> Iterator[slice]:
    size = max(1, _WORK_BETWEEN_INTERRUPTS // (perceptron.capacity * perceptron.attributes))
    return (slice(start, start + size) for start in range(0, rows, size))


def _learner(perceptron: Perceptron, arrays: tuple[Array, ...]) -> Any:
    memory, kernel, schedule = perceptron.memory, perceptron.kernel, perceptron.schedule
    if native.engine_name() == "numpy":
        reference = (
            kernel_reference.GridLearner if isinstance(memory, Grid) else kernel_reference.VectorLearner
        )
        return reference(perceptron, *arrays)
    extension = native.extension()
    table = np.zeros(0, np.uint8) if kernel.table is None else kernel.table
    settings = extension.PerceptronSettings(
        perceptron.attributes,
        perceptron.classes,
        table,
        kernel.shift,
        schedule.first,
        schedule.period,
        schedule.oldest,
    )
    if isinstance(memory, Grid):
        limits = (spec.GRID_MARGIN, spec.GRID_WEIGHT_LIMIT)
        return extension.GridLearner(settings, *arrays, memory.side, perceptron.spacing, *limits, memory.age)
    state = (memory.rule == "pull", memory.capacity, len(memory.owners), memory.random, memory.age)
    if perceptron.integer:
        return extension.IntegerVectorLearner(settings, *arrays, *state, perceptron.quantiser.top, 1, 0, 0)
    floats = (spec.FLOAT_VOTE, float(kernel.gain), spec.FLOAT_CUTOFF)
    return extension.FloatVectorLearner(settings, *arrays, *state, 1.0, *floats)
