"""What a chip is asked to do, as a list of operations. driver.c obeys it there, and interpreter.py on the host."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from enum import IntEnum

import numpy as np

from echomote.engine import Recordings, pack
from echomote.engine.rest import SETTLING, with_rest
from echomote.model import Array, Model
from echomote.model.stream import Windows
from echomote.targets.pace import block_of

LESSON, JOINED = -1, -2  # the owners of operations that belong to none of the user's recordings
JOINED_RECORDINGS = 4
JOINED_HOPS = 4


class Op(IntEnum):
    """As in driver.c, which says what each takes and replies."""

    RESET = 0
    PUSH = 1
    ANSWER = 2
    TEACH = 3
    FORGET = 4
    SAVE = 5
    RESTART = 6
    FEED = 7


@dataclass(frozen=True)
class Script:
    """A model that pools is asked and taught only at a recording's end.

    Behind a front end, a row of `samples` is a whole block of them.
    """

    ops: Array
    owners: Array  # for each operation, the number of its recording
    samples: Array = field(default_factory=lambda: np.zeros(0))  # float32, a row for each PUSH and FEED
    # For each TEACH and FORGET: a label, or targets.
    lessons: Array = field(default_factory=lambda: np.zeros(0))

    def __add__(self, other: "Script") -> "Script":
        pairs = ((getattr(self, each.name), getattr(other, each.name)) for each in fields(self))
        filled = ([part for part in pair if len(part)] or pair[1:] for pair in pairs)
        return Script(*map(np.concatenate, filled))

    def where(self, *ops: Op) -> Array:
        return np.isin(self.ops, ops)


def asking(model: Model, recordings: Recordings, lessons: Sequence[Array] = ()) -> Script:
    """Asks about each recording. `lessons` are, for each, the targets to learn after its first answers."""
    if model.stream is None:
        return _through(model, recordings, np.arange(len(recordings)), True, lessons)
    streams = [with_rest(model, recording) for recording in recordings]
    joined = _in_blocks(model, pack([*streams, _joined(model, streams)]))
    owners = np.repeat(np.append(np.arange(len(streams)), JOINED), joined.lengths + 1)
    ops = np.insert(np.full(len(joined.values), Op.FEED, np.uint8), joined.starts, Op.RESTART)
    return Script(ops, owners, joined.values)


def teaching(model: Model, recordings: Recordings, lessons: Sequence[Array] | Array) -> Script:
    """`lessons` has each recording's label, as its position; or the targets for its first steps."""
    asks = model.readout.answers_each == "step"
    return _through(model, recordings, np.full(len(recordings), LESSON), asks, lessons)


def saving(model: Model) -> Script:
    """Fetches the memory; and where classes can be forgotten, does so again without the last one."""
    if model.readout.answers_each != "recording":
        return Script(np.array([Op.SAVE], np.uint8), np.array([LESSON]))
    ops = np.array([Op.SAVE, Op.FORGET, Op.SAVE], np.uint8)
    return Script(ops, np.full(len(ops), LESSON), lessons=np.array([model.readout.outputs - 1]))


def _through(
    model: Model, recordings: Recordings, owners: Array, asks: bool, lessons: Sequence[Array] | Array
) -> Script:
    each_step, recordings = model.readout.answers_each == "step", _in_blocks(model, recordings)
    done = np.zeros((len(recordings.values), Op.TEACH + 1), bool)  # by sample and operation
    done[recordings.starts, Op.RESET], done[:, Op.PUSH] = model.reservoir is not None, True
    done[slice(None) if each_step else recordings.lasts, Op.ANSWER] = asks
    if each_step and len(lessons):
        for start, targets in zip(recordings.starts, lessons, strict=True):
            done[start : start + len(targets), Op.TEACH] = True
        lessons = np.concatenate(list(lessons))
    elif len(lessons):
        done[recordings.lasts, Op.TEACH] = True
    ops = np.broadcast_to(np.arange(Op.TEACH + 1, dtype=np.uint8), done.shape)[done]
    counts = np.add.reduceat(done.sum(axis=1), recordings.starts)
    return Script(ops, np.repeat(owners, counts), recordings.values, np.asarray(lessons))


def _in_blocks(model: Model, recordings: Recordings) -> Recordings:
    """What is left over could not end a spectrum."""
    if (block := block_of(model)) == 1:
        return recordings
    whole = np.concatenate([each[: len(each) // block * block] for each in recordings])
    return Recordings(whole.reshape(-1, block * recordings.channels), recordings.lengths // block)


def _joined(model: Model, streams: list[Array]) -> Array:
    """The first few as one more, so that windows overlap even where each recording is a single window."""
    assert model.stream is not None
    cut, joined = model.stream.cut, np.concatenate(streams[:JOINED_RECORDINGS])
    if not isinstance(cut, Windows):
        return joined[: model.samples_for(JOINED_RECORDINGS * (2 * cut.longest + cut.quiet + SETTLING))]
    return joined[np.arange(model.samples_for(cut.length + JOINED_HOPS * cut.hop)) % len(joined)]
