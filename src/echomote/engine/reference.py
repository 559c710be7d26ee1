"""The reservoir in NumPy: the oracle for every other implementation, and the engine where none is built.

Floats are float32 and are added in one fixed order, so they too can be matched bit for bit.
"""

from collections.abc import Iterator

import numpy as np

from echomote.engine.recordings import Recordings
from echomote.model import Array, Block, Format, Reservoir, Signal, Tap, formats

LOWEST_PEAK = -1e30


def rounded_shift(value: Array, shift: int) -> Array:
    """The one rounding rule: to nearest, halves upward."""
    return (value + (1 << (shift - 1))) >> shift


def working_type(number_format: Format) -> type:
    return np.int32 if number_format.integer else np.float32


def float_tanh(drive: Array) -> Array:
    value = np.clip(drive, -formats.TANH_RANGE, formats.TANH_RANGE)
    square = value * value

    def polynomial(terms: tuple[float, ...]) -> Array:
        return ((square * terms[3] + terms[2]) * square + terms[1]) * square + terms[0]

    return value * polynomial(formats.TANH_NUMERATOR) / polynomial(formats.TANH_DENOMINATOR)


def table_tanh(value: Array, number_format: Format) -> Array:
    table, bits = number_format.tanh_table.astype(np.int32), number_format.interval_bits
    size = np.minimum(np.abs(value), (4 << number_format.fraction) - 1)
    low, high = table[size >> bits], table[(size >> bits) + 1]
    return np.sign(value) * (low + rounded_shift((high - low) * (size & ((1 << bits) - 1)), bits))


class TapState:
    """Turns samples into scaled frames, for a batch of recordings: arrays are (channels, batch)."""

    def __init__(self, tap: Tap, number_format: Format, batch: int) -> None:
        self.tap, self.format = tap, number_format
        self.total = np.zeros((len(tap.scale), batch), working_type(number_format))
        self.before: Array | None = None if tap.centre is None else tap.centre[:, None]
        self.filled = 0

    def push(self, sample: Array) -> Array | None:
        self.total = self.total + sample
        self.filled += 1
        if self.filled < self.tap.frame:
            return None
        total, self.total, self.filled = self.total, np.zeros_like(self.total), 0
        value = total - (total if self.before is None else self.before)
        if self.tap.difference:
            self.before = total
        scale = self.tap.scale[:, None]
        if self.format.integer:
            product = np.clip(value, -scale, scale) * self.format.input_gain(scale)
            return rounded_shift(product, 32 - self.format.bits)
        with np.errstate(over="ignore"):
            return np.clip(value * scale, -formats.FLOAT_INPUT_LIMIT, formats.FLOAT_INPUT_LIMIT)


class BlockState:
    """The units of one block, for a batch of recordings: arrays are (units, batch)."""

    def __init__(self, block: Block, width: int, number_format: Format, batch: int) -> None:
        self.block, self.format = block, number_format
        dtype = working_type(number_format)
        sources, weights = block.recurrent_rows()
        self.input_terms = list(
            zip(block.input_sources(width).T, block.input_weights.T.astype(dtype), strict=True)
        )
        self.recurrent_terms = list(zip(sources.T, weights.T.astype(dtype), strict=True))
        self.bias = block.bias.astype(dtype)[:, None] * number_format.one
        self.state = self.previous = np.zeros((block.units, batch), dtype)

    def step(self, inputs: Array) -> Array:
        block, number_format, state = self.block, self.format, self.state
        drive = self.bias
        for values, terms in ((inputs, self.input_terms), (state, self.recurrent_terms)):
            for sources, weights in terms:
                drive = drive + weights[:, None] * values[sources]
        if number_format.integer:
            value, one = rounded_shift(drive, block.shift), number_format.one
            target = (
                table_tanh(value, number_format) if block.activation == "tanh" else np.clip(value, -one, one)
            )
            moved = state + rounded_shift((target - state) * int(block.leak), number_format.fraction)
        else:
            squash = {
                "tanh": float_tanh,
                "hardtanh": lambda value: np.clip(value, -1, 1),
                "linear": np.asarray,
            }
            target = squash[block.activation](drive)
            moved = target if block.leak == 1 else state + (target - state) * np.float32(block.leak)
        self.previous, self.state = state, moved
        return moved


class ReservoirState:
    """A whole reservoir, fed a sample at a time."""

    def __init__(self, signal: Signal, reservoir: Reservoir, batch: int = 1) -> None:
        self.counts, self.chains = signal.counts, reservoir.chains()
        self.taps = [TapState(tap, reservoir.format, batch) for tap in reservoir.taps]
        self.blocks = [
            BlockState(block, reservoir.input_width(index), reservoir.format, batch)
            for index, block in enumerate(reservoir.blocks)
        ]

    def push(self, samples: Array) -> list[int]:
        """Takes (batch, channels) float32 in the user's units; returns the blocks that stepped."""
        values = (samples if self.counts is None else self.counts.of(samples)).T
        frames = [tap.push(values) for tap in self.taps]
        stepped = []
        for tap, chain in self.chains:
            if (inputs := frames[tap]) is not None:
                for index in chain:
                    inputs = self.blocks[index].step(inputs)
                stepped.extend(chain)
        return stepped


class Pool:
    """The running sums of one block. `frames` is how many each recording of the batch pools."""

    def __init__(self, units: BlockState, skipped: int, frames: Array) -> None:
        self.units, self.frames, self.position = units, frames, -skipped
        self.kinds = units.block.spans
        self.sums = np.zeros((len(self.kinds), *units.state.shape), units.state.dtype)
        if "max" in self.kinds:
            self.sums[self.kinds.index("max")] = -units.format.one if units.format.integer else LOWEST_PEAK

    def add(self) -> None:
        position, state, segments = self.position, self.units.state, self.units.block.segments
        self.position += 1
        if position < 0:
            return
        segment = 0
        for kind, sums in zip(self.kinds, self.sums, strict=True):
            live = position < self.frames
            if kind == "last":
                np.copyto(sums, state, where=live)
            elif kind == "max":
                np.maximum(sums, state, out=sums, where=live)
            elif kind == "positive":
                np.add(sums, state > 0, out=sums, where=live)
            elif kind == "change":
                np.add(sums, np.abs(state - self.units.previous), out=sums, where=live)
            else:
                if kind == "segments":
                    start, end = self.frames * segment // segments, self.frames * (segment + 1) // segments
                    live, segment = (start <= position) & (position < end), segment + 1
                np.add(sums, state, out=sums, where=live)


def pooled_sums(signal: Signal, reservoir: Reservoir, recordings: Recordings) -> Array:
    """(recordings, features): the sums, counts and extremes that pooling has gathered at each one's end."""
    sums = np.empty((len(recordings), reservoir.features), working_type(reservoir.format))
    for rows in _similar_lengths(recordings.lengths, max(1, (1 << 17) // reservoir.units)):
        starts, lengths = recordings.starts[rows], np.minimum(recordings.lengths[rows], reservoir.max_steps)
        running = ReservoirState(signal, reservoir, len(rows))
        pools = [
            Pool(units, reservoir.washout // frame, reservoir.pooled_frames(lengths, frame))
            for units, frame in zip(running.blocks, reservoir.block_frames(), strict=True)
        ]
        for step in range(lengths.max()):
            for index in running.push(recordings.values[starts + np.minimum(step, lengths - 1)]):
                pools[index].add()
        sums[rows] = np.concatenate([pool.sums.reshape(-1, len(rows)) for pool in pools]).T
    return sums


def _similar_lengths(lengths: Array, most: int) -> Iterator[Array]:
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        size = np.count_nonzero(2 * lengths[order[:most]] >= lengths[order[0]])
        yield order[:size]
        order = order[size:]


def states(signal: Signal, reservoir: Reservoir, recording: Array) -> Array:
    """(time, units) in the model's own format. A block holds its state until its next frame ends."""
    history = np.empty((len(recording), reservoir.units), reservoir.format.dtype)
    return run_into(history, ReservoirState(signal, reservoir), recording)


def run_into(history: Array, running: ReservoirState, recording: Array) -> Array:
    for row, sample in zip(history, recording, strict=True):
        running.push(sample[None])
        row[:] = np.concatenate([units.state[:, 0] for units in running.blocks])
    return history
