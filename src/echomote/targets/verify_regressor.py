"""Streams series through a regressor's firmware, and compares every output with the host's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from echomote import compute, engine
from echomote.codegen import emit
from echomote.codegen.regressor import memory_bytes
from echomote.engine.series import Reader, Runner, scoring_part
from echomote.engine.series_learning import Learner, target_sums
from echomote.model import Array, Model
from echomote.model.regression import Overall, Stepwise
from echomote.targets.chips import Target
from echomote.targets.firmware import run_firmware, time_limit
from echomote.targets.processes import SUPPORT
from echomote.targets.verification import Verification, conclude, differing_rows, whole_records

RESET, PUSH, ANSWER, LEARN, SHOW_MEMORY = range(5)  # as in support/regressor_driver.c


class Stretch(NamedTuple):
    """A float32 series, and what the chip is to learn after each of its first steps."""

    samples: Array
    lessons: Array | None = None


class Outcome(NamedTuple):
    """The verdict, and what the chip answered for each stretch in the user's units: (answers, leads, targets)."""

    verification: Verification
    answers: list[Array]


def _actions(*parts: int | Array, count: int) -> bytes:
    """`count` times: each action's byte, and each table's next row."""
    columns = [
        np.full((count, 1), part, np.uint8)
        if isinstance(part, int)
        else np.ascontiguousarray(part).view(np.uint8)
        for part in parts
    ]
    return np.hstack(columns).tobytes()


def _requests(model: Model, stretch: Stretch, as_floats: bool) -> bytes:
    counts = None if as_floats else model.signal.counts
    samples = counts.of(stretch.samples) if counts else stretch.samples
    if not isinstance(model.readout, Stepwise):
        return bytes([RESET]) + _actions(PUSH, samples, count=len(samples)) + bytes([ANSWER])
    taught, learning = 0, b""
    if stretch.lessons is not None and (taught := len(stretch.lessons)):
        wanted = (
            stretch.lessons.astype(np.float32) if as_floats else target_sums(model.readout, stretch.lessons)
        )
        learning = _actions(PUSH, samples[:taught], ANSWER, LEARN, wanted, count=taught)
    return bytes([RESET]) + learning + _actions(PUSH, samples[taught:], ANSWER, count=len(samples) - taught)


def _host_sums(model: Model, stretches: Sequence[Stretch], learner: Learner | None) -> list[Array]:
    assert model.reservoir is not None
    if isinstance(model.readout, Overall):
        batches = engine.batches(stretch.samples for stretch in stretches)
        return [row[None] for batch in batches for row in compute.scores(scoring_part(model), batch)]
    reader, runner, found = Reader(model), Runner(model.signal, model.reservoir), []
    for samples, lessons in stretches:
        runner.reset()
        if learner is None:
            found.append(reader.along(runner, samples))
            continue
        wanted, sums = np.empty(0) if lessons is None else target_sums(reader.readout, lessons), []
        for step, features in enumerate(
            row for _, states in runner.pieces(samples) for row in reader.features(states)
        ):
            sums.append(learner.sums(features))
            if model.reservoir.washout <= step < len(wanted):
                learner.learn(features, wanted[step])
        found.append(reader.bounded(np.array(sums)))
    return found


def verify_regressor(
    model: Model, stretches: Sequence[Stretch], target: Target, sources: Mapping[str, str] | None = None
) -> Outcome:
    """The time is the mean for one step, with its answer and any learning; or for one recording, if it is pooled.

    `sources` stands in for the model's own export, under the name "model".
    """
    readout = model.readout
    assert isinstance(readout, Stepwise | Overall)
    learner = Learner(readout) if isinstance(readout, Stepwise) and readout.learning else None
    host = _host_sums(model, stretches, learner)
    sums, ends = np.concatenate(host), np.cumsum([len(part) for part in host])

    def in_units(rows: Array) -> Array:
        return readout.targets.values(
            rows.reshape(len(rows), sums.shape[1] // len(readout.targets.names), len(readout.targets.names))
        )

    # Nothing is timed on the host, so there the conversions from and to the user's units are proven too.
    as_floats = target.family == "host"
    run = run_firmware(
        target,
        {**(sources or emit(model, "model")), "driver.c": (SUPPORT / "regressor_driver.c").read_text()},
        b"".join(_requests(model, stretch, as_floats) for stretch in stretches) + bytes([SHOW_MEMORY]),
        flags=["-DAS_FLOATS"] if as_floats else [],
        timeout=time_limit(model, sum(len(stretch.samples) for stretch in stretches)),
    )
    rows = whole_records(run.output, np.dtype((np.float32 if as_floats else sums.dtype, sums.shape[1:])))[
        : len(sums)
    ]
    answers = rows.reshape(in_units(sums[: len(rows)]).shape) if as_floats else in_units(rows)
    if as_floats:
        # Outputs that are equal in the user's units stand for equal sums; others for sums that far apart.
        gaps = (answers - in_units(sums[: len(rows)])).astype(np.float64) / readout.targets.step
        rows = sums[: len(rows)] + gaps.reshape(rows.shape)
    wrong = differing_rows(rows, sums)

    costs = run.costs
    stepwise = isinstance(readout, Stepwise)
    details: dict[str, Any] = {"steps": len(sums), "mismatched_steps": int(wrong.sum())} if stepwise else {}
    details |= {
        f"mean_{name}": round(costs[slot].mean, 1)
        for slot, name in enumerate(["", "push", "answer", "learn"])
        if slot and slot in costs
    }
    slots = (PUSH, ANSWER, LEARN) if stepwise else (PUSH,)
    report = conclude(
        target,
        run,
        np.array([part.any() for part in np.split(wrong, ends[:-1])]),
        exact=model.integer,
        cost=sum(cost.total for cost in costs.values()) / len(sums) if costs else None,
        worst_push=sum(costs[slot].worst for slot in slots if slot in costs) or None,
        sample_rate=model.signal.sample_rate,
        model_bytes=memory_bytes(learner.readout) if learner else None,
        details=details,
    )
    if learner:
        weights = np.column_stack([learner.weights, learner.bias])
        kept = whole_records(run.output[sums.nbytes :], np.dtype((weights.dtype, weights.shape[1:])))
        details["memory_matches"] = not differing_rows(kept, weights).any()
        if not details["memory_matches"]:
            report = replace(
                report, problems=[*report.problems, "the chip's final weights differ from the host's."]
            )
    return Outcome(report, np.split(answers, ends[:-1]))
