"""Streams recordings through a classifier's firmware, and compares every score with the host's."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from echomote import compute, engine
from echomote.codegen import emit
from echomote.engine.stream import best_answers
from echomote.model import Array, Model
from echomote.targets.chips import Target
from echomote.targets.firmware import run_firmware, time_limit
from echomote.targets.processes import SUPPORT
from echomote.targets.verification import (
    Verification,
    conclude,
    differing_rows,
    require_labels,
    whole_records,
)

PUSH_SLOT = 1


def encode_recordings(model: Model, batches: Sequence[engine.Recordings], as_floats: bool) -> bytes:
    """The input of support/classifier_driver.c."""
    counts, parts = None if as_floats else model.signal.counts, []
    for batch in batches:
        values = counts.of(batch.values) if counts else batch.values
        rows = np.insert(values.view(np.uint8), 0, 1, axis=1)
        parts.append(np.insert(rows.ravel(), (batch.starts + batch.lengths) * rows.shape[1], 0).tobytes())
    return b"".join(parts)


def accuracy_of(model: Model, answers: Array, y: Any, count: int) -> float | None:
    """Labels are compared as text, as a file gives "3" for what was 3 in training. A missing answer is wrong."""
    if y is None or model.decision is None:
        return None
    require_labels(y, count)
    labels = dict(enumerate(model.decision.labels))
    given = (labels.get(answer) for answer in answers.tolist())
    return (
        sum(label == truth or str(label) == str(truth) for label, truth in zip(given, y, strict=False))
        / count
    )


def verify_classifier(
    model: Model,
    batches: Sequence[engine.Recordings],
    y: Any,
    target: Target,
    sources: Mapping[str, str] | None = None,
) -> Verification:
    """`sources` stands in for the model's own export, under the name "model"."""
    expected = np.concatenate([compute.scores(model, batch, compute.thread_count(None)) for batch in batches])
    # Nothing is timed on the host, so there the conversion from the user's units is proven too.
    as_floats = target.family == "host"
    run = run_firmware(
        target,
        {**(sources or emit(model, "model")), "driver.c": (SUPPORT / "classifier_driver.c").read_text()},
        encode_recordings(model, batches, as_floats),
        flags=["-DPUSH_FLOAT"] if as_floats else [],
        timeout=time_limit(model, sum(len(batch.values) for batch in batches)),
    )
    records = whole_records(
        run.output, np.dtype([("answer", "<i2"), ("scores", expected.dtype, expected.shape[1:])])
    )
    records = records[: len(expected)]
    wrong = differing_rows(records["scores"], expected)
    wrong[: len(records)] |= records["answer"] != best_answers(model, records["scores"])
    return conclude(
        target,
        run,
        wrong,
        exact=model.integer,
        cost=sum(cost.total for cost in run.costs.values()) / len(expected) if run.costs else None,
        worst_push=run.costs[PUSH_SLOT].worst if PUSH_SLOT in run.costs else None,
        sample_rate=model.signal.sample_rate,
        accuracy=accuracy_of(model, records["answer"], y, len(expected)),
    )
