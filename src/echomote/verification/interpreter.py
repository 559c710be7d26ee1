"""Runs a script on the host, and says what the chip should reply."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from echomote import compute, engine
from echomote.engine.cutting import make_cutter
from echomote.engine.stream import Debouncer, best_answers, chances, smooth, stream_answers
from echomote.errors import InputError
from echomote.model import Array, Model, Readout
from echomote.model.stream import Code
from echomote.targets.pace import block_of
from echomote.verification.script import Op, Script


@dataclass(frozen=True)
class Replies:
    answered: Array  # for each operation, whether it gives an answer
    codes: Array  # for each operation, what the C returns
    scores: Array  # a row for each answer
    memories: list[dict[str, Array]]  # one for each SAVE
    steps: Array  # of the recording behind each answer
    turns: Array  # of each answer on a stream, as in `Cuts`; those of two streams lie far apart


def interpret(model: Model, script: Script, start: Readout) -> Replies:
    """`start` is the readout as the chip's memory first has it. Like operations in a row are done at once."""
    starts = script.where(Op.RESET, Op.RESTART)
    recordings, seen, answered, turns = _recordings(model, script, starts)
    acts, inputs_before = np.where(answered, Op.ANSWER, script.ops), np.cumsum(seen) - 1
    lessons_before = np.cumsum(script.where(Op.TEACH, Op.FORGET)) - 1
    replies = np.isin(acts, (Op.ANSWER, Op.TEACH, Op.FORGET, Op.SAVE))
    places = np.flatnonzero(replies & ~_too_early(model, script, starts))
    codes, needed = np.where(script.ops == Op.FEED, Code.EMPTY, 0).astype(np.int16), inputs_before[places]
    learner: Any = start
    scores, memories, done = [], [], 0
    for inputs in compute.readout_inputs(model.behind_front_end, recordings, compute.thread_count(None)):
        first, last = np.searchsorted(needed, [done, done + len(inputs)])
        for run in _runs(places[first:last], acts):
            act, given = acts[run[0]], inputs[inputs_before[run] - done]
            if act == Op.ANSWER:
                scores.append(learner.scores(given, engine))
            elif act == Op.TEACH:
                learner, codes[run] = learner.taught(given, script.lessons[lessons_before[run]], engine)
            elif act == Op.FORGET:
                for label in script.lessons[lessons_before[run]].tolist():
                    learner = learner.without(label)
            else:
                memories += [learner.remembered()] * len(run)
        done += len(inputs)
    table = np.concatenate(scores)
    if model.stream:
        streams = np.split(table, np.flatnonzero(np.diff(np.cumsum(starts)[answered])) + 1)
        table = np.concatenate([smooth(model, None, each) for each in streams])
    codes[answered] = decide(model, table, turns)
    is_pooled = model.readout.answers_each == "recording"
    steps = recordings.lengths[inputs_before[answered]] if is_pooled else np.ones(len(table), int)
    return Replies(answered, codes, table, memories, steps, turns)


def decide(model: Model, scores: Array, turns: Array) -> Array | int:
    """The answers that go with these scores."""
    if model.decision is None:
        return 0
    answers = stream_answers(model, scores) if model.stream else best_answers(model, scores)
    if not model.events:
        return answers
    places, events, _ = Debouncer(model.events).reported(turns, answers, chances(model, scores, answers))
    codes = np.full(len(answers), Code.UNSURE, np.int64)
    codes[places] = events
    return codes


def _recordings(model: Model, script: Script, starts: Array) -> tuple[engine.Recordings, Array, Array, Array]:
    """What the reservoir runs on; the operations that bring the readout an input; those that answer; their turns."""
    pushes, answered = script.where(Op.PUSH, Op.FEED), script.ops == Op.ANSWER
    firsts = np.cumsum(pushes)[starts] if starts.any() else [0]
    block, lengths = block_of(model), np.diff(firsts, append=len(script.samples))
    samples = engine.Recordings(script.samples.reshape(block * len(script.samples), -1), block * lengths)
    recordings = compute.steps(model, samples, compute.thread_count(None))
    if model.readout.answers_each != "recording":
        return recordings, pushes, answered, np.zeros(0)
    if model.stream is None:
        return recordings, starts, answered, np.zeros(0)
    pieces, turns, push_places = list[Array](), list[Array](), np.flatnonzero(pushes)
    for op, first, steps in zip(script.ops[starts], firsts, recordings, strict=True):
        if op != Op.RESTART:
            pieces.append(steps)
            continue
        cuts = make_cutter(model.stream.cut, model.steps).feed(steps)
        answered[push_places[first + model.samples_for(cuts.ends + 1) // block - 1]] = True
        pieces += cuts.recordings
        turns.append(cuts.turns + (len(turns) << 32))
    if not (script.owners[answered] >= 0).any():
        raise InputError(
            "no recording fills a window or sets off the trigger, so there is nothing to compare."
        )
    return engine.pack(pieces), answered | (script.ops == Op.RESET), answered, np.concatenate(turns)


def _too_early(model: Model, script: Script, starts: Array) -> Array:
    """The lessons that a model of every step refuses, during its washout."""
    if model.reservoir is None or model.readout.answers_each != "step":
        return np.zeros(len(starts), bool)
    pushed = np.cumsum(script.ops == Op.PUSH)
    steps = pushed - np.maximum.accumulate(pushed * starts)
    return (script.ops == Op.TEACH) & (steps <= model.reservoir.washout)


def _runs(places: Array, acts: Array) -> Iterator[Array]:
    return filter(len, np.split(places, np.flatnonzero(np.diff(acts[places])) + 1))
