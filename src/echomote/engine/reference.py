"""The reservoir in NumPy: the oracle for every other implementation, and the engine where none is built.

Floats are float32 and are added in one fixed order, so they too can be matched bit for bit.
Given a `Backend`, the same code runs on another array library.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from echomote.engine.backend import NUMPY, Backend
from echomote.engine.recordings import Recordings
from echomote.model import POOLINGS, Array, Block, Format, Reservoir, Signal, Tap, formats
from echomote.model.formats import rounded_shift


def working_type(number_format: Format) -> type:
    return np.int32 if number_format.integer else np.float32


def float_tanh(drive: Array, xp: Any = np) -> Array:
    value = xp.clip(drive, -formats.TANH_RANGE, formats.TANH_RANGE)
    square = value * value

    def polynomial(terms: tuple[float, ...]) -> Array:
        return ((square * terms[3] + terms[2]) * square + terms[1]) * square + terms[0]

    return value * polynomial(formats.TANH_NUMERATOR) / polynomial(formats.TANH_DENOMINATOR)


def table_tanh(value: Array, table: Array, number_format: Format, xp: Any) -> Array:
    bits = number_format.interval_bits
    size = xp.clip(xp.abs(value), 0, (4 << number_format.fraction) - 1)
    low, high = table[size >> bits], table[(size >> bits) + 1]
    return xp.sign(value) * (low + rounded_shift((high - low) * (size & ((1 << bits) - 1)), bits))


class TapState:
    """Turns samples into scaled frames, for a batch of recordings: arrays are (channels, batch)."""

    def __init__(self, tap: Tap, number_format: Format, batch: int, backend: Backend = NUMPY) -> None:
        self.tap, self.format, self.backend = tap, number_format, backend
        self.zero = self.total = backend.full((len(tap.scale), batch), 0, working_type(number_format))
        self.before: Array | None = None if tap.centre is None else backend.put(tap.centre[:, None])
        gain = number_format.input_gain(tap.scale) if number_format.integer else tap.scale
        self.scale, self.gain = backend.put(tap.scale[:, None]), backend.put(gain[:, None])
        self.filled = 0

    def push(self, sample: Array) -> Array | None:
        self.total = self.total + sample
        self.filled += 1
        if self.filled < self.tap.frame:
            return None
        total, self.total, self.filled = self.total, self.zero, 0
        value = total - (total if self.before is None else self.before)
        if self.tap.difference:
            self.before = total
        xp = self.backend.xp
        if self.format.integer:
            product = xp.clip(value, -self.scale, self.scale) * self.gain
            return rounded_shift(product, 32 - self.format.bits)
        with np.errstate(over="ignore"):
            return xp.clip(value * self.gain, -formats.FLOAT_INPUT_LIMIT, formats.FLOAT_INPUT_LIMIT)


class BlockState:
    """The units of one block, for a batch of recordings: arrays are (units, batch)."""

    def __init__(
        self, block: Block, width: int, number_format: Format, batch: int, backend: Backend = NUMPY
    ) -> None:
        self.block, self.format, self.backend = block, number_format, backend
        dtype, put = working_type(number_format), backend.put

        def terms(sources: Array, weights: Array) -> list[tuple[Array, Array]]:
            return list(zip(put(sources.T.astype(np.int64)), put(weights.T.astype(dtype)), strict=True))

        self.input_terms = terms(block.input_sources(width), block.input_weights)
        self.recurrent_terms = terms(*block.recurrent_rows())
        self.bias = put(block.bias.astype(dtype)[:, None] * number_format.one)
        self.table = put(number_format.tanh_table.astype(dtype))
        self.state = self.previous = backend.full((block.units, batch), 0, dtype)

    def step(self, inputs: Array) -> Array:
        block, number_format, state, xp = self.block, self.format, self.state, self.backend.xp
        drive = self.bias
        for values, terms in ((inputs, self.input_terms), (state, self.recurrent_terms)):
            for sources, weights in terms:
                drive = drive + weights[:, None] * values[sources]
        if number_format.integer:
            value, one = rounded_shift(drive, block.shift), number_format.one
            target = (
                table_tanh(value, self.table, number_format, xp)
                if block.activation == "tanh"
                else xp.clip(value, -one, one)
            )
            moved = state + rounded_shift((target - state) * int(block.leak), number_format.fraction)
        else:
            squash = {
                "tanh": lambda value: float_tanh(value, xp),
                "hardtanh": lambda value: xp.clip(value, -1, 1),
                "linear": lambda value: value,
            }
            target = squash[block.activation](drive)
            moved = target if block.leak == 1 else state + (target - state) * float(block.leak)
        self.previous, self.state = state, moved
        return moved


class ReservoirState:
    """A whole reservoir, fed a sample at a time."""

    def __init__(
        self, signal: Signal, reservoir: Reservoir, batch: int = 1, backend: Backend = NUMPY
    ) -> None:
        self.counts, self.chains = signal.counts, reservoir.chains()
        self.taps = [TapState(tap, reservoir.format, batch, backend) for tap in reservoir.taps]
        self.blocks = [
            BlockState(block, reservoir.input_width(index), reservoir.format, batch, backend)
            for index, block in enumerate(reservoir.blocks)
        ]

    def push(self, samples: Array) -> list[int]:
        """Takes (batch, channels) float32 in the user's units; returns the blocks that stepped."""
        return self.push_converted((samples if self.counts is None else self.counts.of(samples)).T)

    def push_converted(self, values: Array) -> list[int]:
        """Takes (channels, batch), which for an integer model are counts."""
        frames = [tap.push(values) for tap in self.taps]
        stepped: list[int] = []
        for tap, chain in self.chains:
            if (inputs := frames[tap]) is not None:
                for index in chain:
                    inputs = self.blocks[index].step(inputs)
                stepped.extend(chain)
        return stepped


class Pool:
    """The running sums of one block. `frames` is how many each recording of the batch pools."""

    def __init__(self, units: BlockState, skipped: int, frames: Array) -> None:
        self.units, self.position = units, -skipped
        block, number_format = units.block, units.format
        self.poolings, self.fewest = [POOLINGS[kind] for kind in block.spans], int(frames.min())
        self.sums = [
            units.backend.full(
                units.state.shape, each.start * number_format.extreme, working_type(number_format)
            )
            for each in self.poolings
        ]
        # For each sum, the positions from which and up to which each recording adds to it.
        self.stretches = [
            (units.backend.put(frames * part // parts), units.backend.put(frames * (part + 1) // parts))
            for kind in block.pooling
            for parts in [block.parts(kind)]
            for part in range(parts)
        ]

    def add(self) -> None:
        position, state, xp = self.position, self.units.state, self.units.backend.xp
        self.position += 1
        if position < 0:
            return
        for index, (pooling, sums, (start, end)) in enumerate(
            zip(self.poolings, self.sums, self.stretches, strict=True)
        ):
            added = pooling.gather(xp, sums, state, self.units.previous)
            if pooling.segmented or position >= self.fewest:
                added = xp.where((start <= position) & (position < end), added, sums)
            self.sums[index] = added


def pooled_sums(
    signal: Signal, reservoir: Reservoir, recordings: Recordings, backend: Backend = NUMPY
) -> Array:
    """(recordings, gathered): the sums, counts and extremes that pooling has gathered at each one's end."""
    sums: Array = np.empty((len(recordings), reservoir.gathered), working_type(reservoir.format))
    values = backend.put(recordings.values if signal.counts is None else signal.counts.of(recordings.values))
    for rows in _similar_lengths(recordings.lengths, max(1, backend.states_at_once // reservoir.units)):
        starts, lengths = recordings.starts[rows], np.minimum(recordings.lengths[rows], reservoir.max_steps)
        running = ReservoirState(signal, reservoir, len(rows), backend)
        pools = [
            Pool(units, reservoir.washout // frame, reservoir.pooled_frames(lengths, frame))
            for units, frame in zip(running.blocks, reservoir.block_frames(), strict=True)
        ]
        firsts, lasts, xp = backend.put(starts), backend.put(starts + lengths - 1), backend.xp
        for step in range(lengths.max()):
            for index in running.push_converted(values[xp.minimum(firsts + step, lasts)].T):
                pools[index].add()
        sums[rows] = backend.get(xp.concat([part for pool in pools for part in pool.sums])).T
    return sums


def _similar_lengths(lengths: Array, most: int) -> Iterator[Array]:
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        size = np.count_nonzero(2 * lengths[order[:most]] >= lengths[order[0]])
        yield order[:size]
        order = order[size:]


def states(signal: Signal, reservoir: Reservoir, recording: Array) -> Array:
    """(time, units) in the model's own format. A block holds its state until its next frame ends."""
    history: Array = np.empty((len(recording), reservoir.units), reservoir.format.dtype)
    return run_into(history, ReservoirState(signal, reservoir), recording)


def run_into(history: Array, running: ReservoirState, recording: Array) -> Array:
    for row, sample in zip(history, recording, strict=True):
        running.push(sample[None])
        row[:] = np.concatenate([units.state[:, 0] for units in running.blocks])
    return history
