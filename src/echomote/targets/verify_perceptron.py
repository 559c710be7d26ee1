"""Has a perceptron's firmware learn and score rows, and compares its answers and memory with the host's."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from echomote.codegen import emit
from echomote.codegen.perceptron import memory_fields
from echomote.engine.kernel import perceptron_scores, row_inputs, teach_perceptron
from echomote.model import Array, Model
from echomote.model.kernel import Perceptron
from echomote.targets.chips import Target
from echomote.targets.firmware import run_firmware
from echomote.targets.processes import SUPPORT
from echomote.targets.verification import Verification, conclude, differing_rows, whole_records
from echomote.targets.verify_classifier import accuracy_of

PREDICT, LEARN, SHOW_MEMORY = range(3)  # as in support/perceptron_driver.c, where the first two are slots too


def verify_perceptron(
    model: Model,
    rows: Array,
    y: Any,
    target: Target,
    lessons: tuple[Array, Array] | None = None,
    sources: Mapping[str, str] | None = None,
) -> Verification:
    """With `lessons`, rows and their classes' positions, the chip starts empty and learns them first.

    `sources` stands in for the model's own export, under the name "model".
    """
    assert isinstance(model.readout, Perceptron)
    perceptron = model.readout.bounded().emptied() if lessons else model.readout.bounded()
    taught, labels = lessons or (rows[:0], np.zeros(0, np.uint8))
    perceptron, early_answers = teach_perceptron(perceptron, row_inputs(model, taught), labels)
    final_answers = perceptron_scores(perceptron, row_inputs(model, rows)).argmax(axis=1)
    expected = np.concatenate([early_answers, np.full(len(rows), -1) if perceptron.empty else final_answers])

    # Nothing is timed on the host, so there the conversion from the user's units is proven too.
    as_floats = target.family == "host"
    values = np.vstack([taught, rows, rows[:1]])
    values = values.astype(np.float32) if as_floats else row_inputs(model, values)
    requests = np.zeros(
        len(values), [("row", values.dtype, values.shape[1:]), ("action", "u1"), ("label", "u1")]
    )
    requests["row"], requests["label"][: len(labels)] = values, labels
    requests["action"] = np.repeat([LEARN, PREDICT, SHOW_MEMORY], [len(taught), len(rows), 1])
    run = run_firmware(
        target,
        {**(sources or emit(model, "model")), "driver.c": (SUPPORT / "perceptron_driver.c").read_text()},
        requests.tobytes(),
        flags=["-DAS_FLOATS"] * as_floats + ["-DFROM_TRAINED"] * (not lessons),
    )

    answers = whole_records(run.output, np.dtype("<i2"))[: len(expected)]
    memory = b"".join(value.tobytes() for value in memory_fields(perceptron).values())
    memory_matches = run.output[2 * len(expected) :].startswith(memory)
    details: dict[str, Any] = {"rows_learnt": len(taught), "memory_matches": memory_matches}
    for slot, action in {LEARN: "learn", PREDICT: "predict"}.items():
        if cost := run.costs.get(slot):
            details |= {f"mean_{action}": round(cost.mean, 1), f"worst_{action}": cost.worst}
    report = conclude(
        target,
        run,
        differing_rows(answers[:, None], expected[:, None]),
        exact=True,
        cost=sum(cost.total for cost in run.costs.values()) / len(expected) if run.costs else None,
        accuracy=accuracy_of(model, answers[len(taught) :], y, len(rows)),
        model_bytes=perceptron.model_bytes,
        details=details,
    )
    if not memory_matches:
        problem = "the chip's final memory differs from the host's."
        report = replace(report, mismatches=report.mismatches + 1, problems=[*report.problems, problem])
    return replace(report, recordings=len(rows))
