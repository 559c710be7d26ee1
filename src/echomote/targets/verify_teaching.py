"""Teaches a model's firmware, and compares its memory and every score with the host's."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np

from echomote import compute, engine
from echomote.codegen import emit
from echomote.codegen.memory import memory_bytes
from echomote.engine import teaching
from echomote.engine.stream import best_answers
from echomote.model import Array, Model, changed
from echomote.model.teaching import Means, Teachable
from echomote.targets.chips import Target
from echomote.targets.firmware import Run, run_firmware, time_limit
from echomote.targets.processes import SUPPORT
from echomote.targets.verification import Verification, conclude, differing_rows, whole_records
from echomote.targets.verify_classifier import accuracy_of, encode_recordings

PUSH, CLASSIFY, TEACHING_PUSH, TEACH = 1, 2, 3, 4  # the driver's timing slots


class Order(IntEnum):
    """Those of support/teaching_driver.c."""

    CLASSIFY = 0
    TEACH = 1
    FORGET = 2
    SEND_MEMORY = 3

    def encoded(self, label: int = 0) -> bytes:
        return struct.pack("<Bh", self, label)


@dataclass(frozen=True)
class Lessons:
    recordings: engine.Recordings
    positions: Array
    taught: Model  # what Python makes of them


def verify_teaching(
    model: Model,
    batches: Sequence[engine.Recordings],
    y: Any,
    target: Target,
    lessons: Lessons | None = None,
    sources: Mapping[str, str] | None = None,
) -> Verification:
    """The chip learns any lessons, and then classifies. Without lessons it learns the first recording last,
    so that teaching is always proven and its cost counted."""
    as_floats, first = target.family == "host", lessons is not None
    lessons = lessons or _one_lesson(model, batches[0].subset([0]))
    scored = lessons.taught if first else model
    expected = np.concatenate(
        [compute.scores(scored, batch, compute.thread_count(None)) for batch in batches]
    )

    def orders(order: Order, batch: engine.Recordings, labels: Sequence[int]) -> bytes:
        each = (encode_recordings(model, [batch.subset([row])], as_floats) for row in range(len(batch)))
        return b"".join(order.encoded(label) + samples for label, samples in zip(labels, each, strict=True))

    learning = (
        orders(Order.TEACH, lessons.recordings, lessons.positions.tolist()) + Order.SEND_MEMORY.encoded()
    )
    asking = b"".join(orders(Order.CLASSIFY, batch, [0] * len(batch)) for batch in batches)
    run = run_firmware(
        target,
        {**(sources or emit(model, "model")), "driver.c": (SUPPORT / "teaching_driver.c").read_text()},
        learning + asking if first else asking + learning,
        flags=["-DPUSH_FLOAT"] if as_floats else [],
        timeout=time_limit(model, sum(len(batch.values) for batch in [*batches, lessons.recordings])),
    )
    memory = memory_bytes(lessons.taught.readout)
    learnt = bytes(2 * len(lessons.recordings) + 2) + memory  # every order answers OK
    record = np.dtype([("answer", "<i2"), ("scores", "<i4", expected.shape[1:])])
    records = whole_records(run.output[len(learnt) * first :], record)[: len(expected)]
    agrees = run.output[0 if first else len(expected) * record.itemsize :].startswith(learnt)
    wrong = differing_rows(records["scores"], expected)
    wrong[: len(records)] |= records["answer"] != best_answers(scored, expected[: len(records)])
    details: dict[str, Any] = {"recordings_learnt": len(lessons.recordings), "memory_matches": agrees}
    if TEACH in run.costs:
        details[f"teach_{target.unit}"] = round(
            _total(run, TEACHING_PUSH, TEACH) / len(lessons.recordings), 1
        )
    result = conclude(
        target,
        run,
        wrong,
        exact=True,
        cost=_total(run, PUSH, CLASSIFY) / len(expected) if run.costs else None,
        worst_push=run.costs[PUSH].worst if PUSH in run.costs else None,
        sample_rate=model.signal.sample_rate,
        accuracy=accuracy_of(scored, records["answer"], y, len(expected)),
        model_bytes=len(memory),
        details=details,
    )
    differs = [] if agrees else ["after teaching, the chip's memory differs from the host's."]
    return replace(result, problems=result.problems + differs)


def _total(run: Run, *slots: int) -> int:
    return sum(run.costs[slot].total for slot in slots if slot in run.costs)


def _one_lesson(model: Model, recording: engine.Recordings) -> Lessons:
    """For a class that can be taught even if no slot is free."""
    readout = model.readout
    assert isinstance(readout, Teachable) and model.reservoir is not None
    owner = int(readout.head.slots.owners.max()) if isinstance(readout.head, Means) else 0
    positions = np.array([max(owner - 1, 0)])
    points = teaching.embed(readout.embedding, compute.features(model.signal, model.reservoir, recording))
    return Lessons(recording, positions, changed(model, readout=teaching.teach(readout, points, positions)))
