"""Runs a stream model's firmware as a stream, and compares every answer with that of the host's windows."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from echomote import compute, engine
from echomote.codegen import emit
from echomote.engine.stream import cut_stream, smooth, stream_answers
from echomote.errors import InputError
from echomote.model import Array, Model
from echomote.model.stream import Code, Windows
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

TIMED_SLOT, OTHER_SLOT = 1, 2
JOINED_RECORDINGS = 4
JOINED_HOPS = 4
SETTLING = 64  # samples after which the resting level has caught up with any step


def verify_stream(
    model: Model,
    batches: Sequence[engine.Recordings],
    y: Any,
    target: Target,
    sources: Mapping[str, str] | None = None,
) -> Verification:
    """Each recording is a stream of its own. The first few are then joined into one more, so that windows
    overlap even where each recording is a single window."""
    streams = [_with_rest(model, recording) for batch in batches for recording in batch]
    require_labels(y, len(streams))
    streams.append(_joined(model, streams))
    expected, owners = _host_records(model, streams)
    own = owners < len(streams) - 1
    if not own.any():
        raise InputError(
            "no recording fills a window or sets off the trigger, so there is nothing to compare."
        )
    timed, timed_answers = _timed_samples(model, streams, expected["end"], owners)
    as_floats = target.family == "host"
    run = run_firmware(
        target,
        {**(sources or emit(model, "model")), "driver.c": (SUPPORT / "stream_driver.c").read_text()},
        _encode(model, streams, timed, as_floats),
        flags=["-DPUSH_FLOAT"] if as_floats else [],
        timeout=time_limit(model, sum(map(len, streams))),
    )
    sent = whole_records(run.output, expected.dtype)
    records = sent[: len(expected)]
    differs = differing_rows(records["scores"], expected["scores"])
    differs[: len(records)] |= records["end"] != expected["end"][: len(records)]
    differs[: len(records)] |= records["answer"] != stream_answers(model, records["scores"])
    differs[-1] |= len(sent) > len(expected)
    wrong = np.zeros(len(streams) - 1, bool)
    wrong[np.where(own, owners, 0)[differs]] = True
    answers = records["answer"][own[: len(records)]]
    return conclude(
        target,
        run,
        wrong,
        exact=model.integer,
        cost=run.costs[TIMED_SLOT].total / timed_answers if run.costs.get(TIMED_SLOT) else None,
        worst_push=max((cost.worst for cost in run.costs.values()), default=None),
        sample_rate=model.signal.sample_rate,
        accuracy=None if y is None else _accuracy(model, answers, owners[: len(answers)], y),
        details={
            "samples": sum(map(len, streams[:-1])),
            "decisions": int(own.sum()),
            "unsure": int((answers == Code.UNSURE).sum()),
        },
    )


def _with_rest(model: Model, recording: Array) -> Array:
    """A trigger answers only once the sensor has come to rest."""
    assert model.stream is not None
    cut = model.stream.cut
    if isinstance(cut, Windows):
        return recording
    return np.pad(recording, ((0, max(cut.quiet + SETTLING, cut.shortest)), (0, 0)), mode="edge")


def _joined(model: Model, streams: list[Array]) -> Array:
    assert model.stream is not None
    cut, joined = model.stream.cut, np.concatenate(streams[:JOINED_RECORDINGS])
    if not isinstance(cut, Windows):
        return joined[: JOINED_RECORDINGS * (2 * cut.longest + cut.quiet + SETTLING)]
    return joined[np.arange(cut.length + JOINED_HOPS * cut.hop) % len(joined)]


def _host_records(model: Model, streams: list[Array]) -> tuple[Array, Array]:
    """What the driver should send but for the answers, and the stream that each record belongs to."""
    ends, recordings, owners = [], [], []
    for number, start in enumerate(accumulate(map(len, streams[:-1]), initial=0)):
        found, cut = cut_stream(model, streams[number])
        ends += [start + end for end in found]
        recordings += cut
        owners += [number] * len(found)
    if not recordings:
        return np.zeros(0), np.zeros(0, int)
    threads = compute.thread_count(None)
    scores = np.concatenate([compute.scores(model, batch, threads) for batch in engine.batches(recordings)])
    for row in np.flatnonzero(np.diff(owners) == 0):
        scores[row + 1] = smooth(model, scores[row], scores[row + 1])
    records = np.zeros(
        len(ends), [("end", "<u4"), ("answer", "<i2"), ("scores", scores.dtype, scores.shape[1:])]
    )
    records["end"], records["scores"] = ends, scores
    return records, np.array(owners)


def _timed_samples(model: Model, streams: list[Array], ends: Array, owners: Array) -> tuple[Array, int]:
    """The samples whose cost is that of a running stream, and the count of answers that they give.

    Windows are timed from one answer to the next, when all of them are open.
    """
    assert model.stream is not None
    timed = np.zeros(sum(map(len, streams)), bool)
    if not isinstance(model.stream.cut, Windows):
        timed[: -len(streams[-1])] = True
        return timed, int(np.count_nonzero(owners < len(streams) - 1))
    followed = np.flatnonzero(np.diff(owners) == 0)
    for row in followed:
        timed[ends[row] + 1 : ends[row + 1] + 1] = True
    return timed, len(followed)


def _encode(model: Model, streams: list[Array], timed: Array, as_floats: bool) -> bytes:
    counts, samples = None if as_floats else model.signal.counts, np.concatenate(streams)
    values = np.ascontiguousarray(counts.of(samples) if counts else samples).view(np.uint8)
    rows = np.insert(values, 0, np.where(timed, TIMED_SLOT, OTHER_SLOT), axis=1)
    return np.insert(rows.ravel(), np.cumsum([len(each) for each in streams]) * rows.shape[1], 0).tobytes()


def _accuracy(model: Model, answers: Array, owners: Array, y: Any) -> float:
    """The mean, over the recordings, of their share of right answers. One with no answer counts as wrong."""
    assert model.decision is not None
    labels, truths = dict(enumerate(model.decision.labels)), list(y)
    pairs = [
        (labels.get(answer), truths[owner]) for answer, owner in zip(answers.tolist(), owners, strict=True)
    ]
    right = [label == truth or str(label) == str(truth) for label, truth in pairs]
    given = np.bincount(owners, minlength=len(truths))
    return float(np.mean(np.bincount(owners, right, len(truths)) / np.maximum(given, 1)))
