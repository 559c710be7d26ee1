"""The binding to the vector kernels, and the choice of engine."""

import importlib
import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np

from echomote.engine.recordings import Recordings
from echomote.engine.reference import working_type
from echomote.errors import InputError
from echomote.model import POOLINGS, Array, Block, Reservoir, Ring, Signal, formats

ACTIVATIONS = ("tanh", "hardtanh", "linear")
WIDEST_LANES = 32
BRIEF_WORK = 2_000_000  # unit-steps that take less time than starting a thread is worth


@cache
def extension() -> Any:
    """The compiled module, or None where the package was installed without a compiler."""
    try:
        return importlib.import_module("echomote._native")
    except ModuleNotFoundError:
        return None


def available_engines() -> list[str]:
    """Every engine that runs on this machine, fastest first."""
    return [*(extension().instruction_sets() if extension() else []), "numpy"]


def engine_name() -> str:
    """The fastest engine, or the one that ECHOMOTE_ENGINE names."""
    engines = available_engines()
    wanted = os.environ.get("ECHOMOTE_ENGINE") or engines[0]
    if wanted not in engines:
        raise InputError(f"ECHOMOTE_ENGINE is {wanted!r}, but this machine has: {', '.join(engines)}.")
    return wanted


def can_pool(reservoir: Reservoir) -> bool:
    kinds = {kind for block in reservoir.blocks for kind in block.pooling}
    return engine_name() != "numpy" and all(POOLINGS[kind].native_bit is not None for kind in kinds)


def make_plan(signal: Signal, reservoir: Reservoir) -> Any:
    """The reservoir as the kernels read it. Each number is a 32-bit word: a float's bits, or an integer."""
    number_format = reservoir.format

    def words(values: object) -> Array:
        return np.ascontiguousarray(values, working_type(number_format)).view(np.int32).ravel()

    tanh = (formats.TANH_RANGE, *formats.TANH_NUMERATOR, *formats.TANH_DENOMINATOR)
    counts = [] if signal.counts is None else [signal.counts.offset, signal.counts.scale]
    plan = extension().Plan(
        reservoir.bits,
        reservoir.channels,
        reservoir.washout,
        np.array(counts, np.float32).ravel(),
        words(number_format.tanh_table if number_format.integer else tanh),
    )
    for tap in reservoir.taps:
        gain = number_format.input_gain(tap.scale) if number_format.integer else tap.scale
        limit = tap.scale if number_format.integer else np.full(len(gain), formats.FLOAT_INPUT_LIMIT)
        plan.add_tap(tap.frame, words([] if tap.centre is None else tap.centre), words(limit), words(gain))
    blocks = reservoir.blocks
    sources, weights = zip(*_recurrent_rows(blocks), strict=True)
    table = [_described(block, each.shape[1]) for block, each in zip(blocks, sources, strict=True)]
    plan.add_blocks(
        np.array(table, np.int32),
        words([block.leak for block in blocks]),
        words(np.concatenate([block.bias for block in blocks])),
        words(np.concatenate([block.input_weights.ravel() for block in blocks])),
        np.concatenate(sources, axis=None, dtype=np.int32),
        words(np.concatenate(weights, axis=None)),
    )
    return plan


def _recurrent_rows(blocks: Iterable[Block]) -> Iterator[tuple[Array, Array]]:
    """Each block's, made once for the many rings of a bank that are alike."""
    known: dict[object, tuple[Array, Array]] = {}
    for block in blocks:
        ring = block.recurrence
        if isinstance(ring, Ring) and not ring.jump:
            if (key := (block.units, float(ring.weight).hex())) not in known:  # hex tells -0.0 from 0.0
                known[key] = block.recurrent_rows()
            yield known[key]
        else:
            yield block.recurrent_rows()


def _described(block: Block, terms: int) -> tuple[int, ...]:
    """Its row of the table that `add_blocks` reads."""
    tap = -1 if block.tap is None else block.tap
    wiring = (tap, block.units, block.fan_in, terms, block.first_input)
    return (*wiring, block.shift, ACTIVATIONS.index(block.activation), _bits(block.pooling), block.segments)


@cache
def _bits(pooling: tuple[str, ...]) -> int:
    return sum(1 << bit for kind in pooling if (bit := POOLINGS[kind].native_bit) is not None)


def pooled_sums(
    signal: Signal, reservoir: Reservoir, recordings: Recordings, threads: int, run_parts: Callable[..., None]
) -> Array:
    """As `reference.pooled_sums`. Recordings of like length share a vector, and never affect one another.

    `run_parts(kernel, parts, threads)` spreads the work.
    """
    plan, engine = make_plan(signal, reservoir), engine_name()
    sums = np.zeros((len(recordings), reservoir.gathered), np.int32)
    lengths = np.minimum(recordings.lengths, reservoir.max_steps)
    order = np.argsort(-lengths, kind="stable")

    def kernel(rows: Array, stop: Array) -> None:
        plan.pool(engine, recordings.values, recordings.starts, lengths, rows, sums, stop)

    if int(lengths.sum()) * reservoir.units < BRIEF_WORK:
        kernel(order, np.zeros(1, np.uint8))
    else:
        size = WIDEST_LANES * max(1, len(order) // (WIDEST_LANES * 16 * threads))
        run_parts(kernel, [order[start : start + size] for start in range(0, len(order), size)], threads)
    return sums.view(working_type(reservoir.format))
