"""The result of running a model's firmware beside the host, whatever the kind of model."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from echomote.errors import InputError
from echomote.model import Array
from echomote.targets.chips import Target
from echomote.targets.firmware import Run

# Float scores may differ by this share of a row's largest, as the chip adds them up in single precision.
FLOAT_TOLERANCE = 1e-4


@dataclass(frozen=True, kw_only=True)
class Verification:
    """What a simulated chip did. It has passed when `problems` is empty; a figure that does not apply is None."""

    target: str
    recordings: int
    mismatches: int
    problems: list[str]
    flash_bytes: int
    ram_bytes: int  # static data and the peak stack
    stack_bytes: int
    tolerance: float  # 0: every answer had to be exact
    accuracy: float | None = None
    nmse: float | None = None
    model_bytes: int | None = None
    cycles: float | None = None  # the mean for one recording
    instructions: float | None = None
    milliseconds: float | None = None  # only where cycles were counted
    worst_push: int | None = None  # in cycles or instructions, as above
    keeps_up: bool | None = None  # whether the worst push ends before the next sample
    details: dict[str, Any] = field(default_factory=dict)  # figures of one kind of model

    @property
    def passed(self) -> bool:
        return not self.problems

    def to_dict(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "details"}
        return {"passed": self.passed} | {k: v for k, v in values.items() if v is not None} | self.details


def differing_rows(chip: Array, host: Array) -> Array:
    """Which rows of the host's the chip got wrong, or never sent."""
    wrong = np.ones(len(host), bool)
    expected, got = host[: len(chip)].astype(np.float64), chip[: len(host)].astype(np.float64)
    slack = (
        0
        if host.dtype.kind != "f"
        else FLOAT_TOLERANCE * np.maximum(np.abs(expected).max(axis=1, keepdims=True), 1)
    )
    wrong[: len(got)] = ~(np.abs(got - expected) <= slack).all(axis=1)
    return wrong


def require_labels(y: Any, count: int) -> None:
    """Labels are optional, but there must be one a recording."""
    if y is not None and len(y) != count:
        raise InputError(f"there are {count} recordings but {len(y)} labels.")


def whole_records(output: bytes, record: np.dtype) -> Array:
    """The records that a firmware finished writing."""
    return np.frombuffer(output, record, len(output) // record.itemsize)


def conclude(
    target: Target,
    run: Run,
    wrong: Array,
    *,
    exact: bool,
    cost: float | None,
    worst_push: int | None = None,
    sample_rate: float | None = None,
    **figures: Any,
) -> Verification:
    """`wrong` has a flag a recording, `cost` is the mean for one, and `figures` are further fields."""
    problems = []
    if run.fault == "stack overflow":
        problems.append(
            f"stack overflow: the firmware needs at least {run.ram_bytes:,} B of RAM, "
            f"and {target.name} has {target.ram_bytes:,} B."
        )
    elif run.fault:
        problems.append("the firmware crashed.")
    if wrong.any():
        problems.append(
            f"{wrong.sum():,} of {len(wrong):,} answers differ from the host's; the first is number {wrong.argmax()}."
        )
    if cost is not None and target.unit:
        figures[target.unit] = round(cost, 1)
        if target.unit == "cycles":
            figures["milliseconds"] = round(1000 * cost / target.clock_hz, 4)
    if worst_push is not None and sample_rate:
        figures["keeps_up"] = worst_push <= target.work_in(1 / sample_rate)
    return Verification(
        target=target.name,
        recordings=len(wrong),
        mismatches=int(wrong.sum()),
        problems=problems,
        flash_bytes=run.flash_bytes,
        ram_bytes=run.ram_bytes,
        stack_bytes=run.stack_bytes,
        tolerance=0.0 if exact else FLOAT_TOLERANCE,
        worst_push=worst_push,
        **figures,
    )
