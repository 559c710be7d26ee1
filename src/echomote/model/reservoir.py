"""The fixed part of a model: taps that frame and scale the signal, and the blocks of units they drive."""

from functools import lru_cache
from typing import Literal

import numpy as np

from echomote.model import limits
from echomote.model.formats import FORMATS, Format
from echomote.model.pooling import POOLINGS, is_segmented
from echomote.model.stage import Array, Stage, require, require_array

Activation = Literal["tanh", "hardtanh", "linear"]


class Tap(Stage, frozen=True):
    """Sums `frame` samples and subtracts `centre`, or the frame before when there is no centre.

    Float models multiply the result by `scale`. Integer models saturate it at +-`scale`, which becomes +-1.
    """

    frame: int
    centre: Array | None
    scale: Array

    @property
    def difference(self) -> bool:
        return self.centre is None

    def check(self, number_format: Format) -> None:
        dtype = np.int32 if number_format.integer else np.float32
        require(1 <= self.frame <= limits.MAX_FRAME, f"a frame has 1 to {limits.MAX_FRAME} samples.")
        require_array("a tap's scale", self.scale, dtype, (None,))
        if self.centre is not None:
            require_array("a tap's centre", self.centre, dtype, self.scale.shape)
        if number_format.integer:
            reach = self.frame << 16
            require(((self.scale >= 1) & (self.scale <= reach)).all(), "a tap's scale is out of range.")
            if self.centre is not None:
                require((np.abs(self.centre.astype(int)) <= reach).all(), "a tap's centre is out of range.")


class Ring(Stage, frozen=True):
    """Unit i feeds unit i + 1, round a cycle. With a `jump`, every jump-th unit also feeds its like both ways."""

    weight: float
    jump: int = 0
    jump_weight: float = 0.0

    def hubs(self, units: int) -> Array:
        return np.arange(0, units, self.jump) if self.jump else np.arange(0)

    def wraps(self, units: int) -> bool:
        """Two hubs are linked already, and are not linked twice."""
        return bool(self.jump) and units % self.jump == 0 and units > 2 * self.jump

    def rows(self, units: int, dtype: type) -> tuple[Array, Array]:
        sources = np.zeros((units, 3 if self.jump else 1), np.uint16)
        weights: Array = np.zeros(sources.shape, dtype)
        sources[:, 0], weights[:, 0] = np.arange(-1, units - 1) % units, self.weight
        if self.jump:
            hubs = self.hubs(units)
            sources[hubs, 1], sources[hubs, 2] = np.roll(hubs, 1), np.roll(hubs, -1)
            weights[hubs, 1:] = self.jump_weight
            if not self.wraps(units):
                weights[hubs[0], 1] = weights[hubs[-1], 2] = 0
        return sources, weights

    def check(self, units: int, number_format: Format) -> None:
        require(
            self.jump == 0 or 2 <= self.jump < units, f"jump must be from 2 to {units - 1}, not {self.jump}."
        )
        for weight in (self.weight, self.jump_weight):
            whole = abs(weight) < 2 ** (number_format.bits - 1) and float(weight).is_integer()
            require(whole if number_format.integer else abs(weight) < 1e6, "a ring's weight is out of range.")


class Sparse(Stage, frozen=True):
    """Unit i is fed by the units `sources[i]` with `weights[i]`. Shorter rows end in zero weights."""

    sources: Array
    weights: Array

    def rows(self, units: int, dtype: type) -> tuple[Array, Array]:
        return self.sources, self.weights

    def check(self, units: int, number_format: Format) -> None:
        require_array("the recurrent sources", self.sources, np.uint16, (units, None))
        require_array("the recurrent weights", self.weights, number_format.dtype, self.sources.shape)
        require(self.sources.max() < units, "a recurrent weight comes from a unit that does not exist.")


@lru_cache(maxsize=256)
def _spans(pooling: tuple[str, ...], segments: int) -> tuple[str, ...]:
    return tuple(kind for kind in pooling for _ in range(segments if POOLINGS[kind].segmented else 1))


class Block(Stage, frozen=True):
    """One reservoir, which steps once a frame: x += leak * (f(bias + W_in u + W x) - x).

    Its input is a tap, or the block before it where `tap` is None. With fewer input weights than inputs, the
    units take the inputs in turn from `first_input` on, so sparse wiring needs no table.
    Integer weights have `shift` fraction bits, and an integer `leak` has as many as a state.

    Each pooling gathers a value for each unit, or `segments` of them. `kept` lists those that are features, if not all.
    """

    tap: int | None
    input_weights: Array
    bias: Array
    recurrence: Ring | Sparse | None
    leak: float
    activation: Activation
    pooling: tuple[str, ...] = ()
    segments: int = 0
    first_input: int = 0
    shift: int = 0
    kept: Array | None = None

    @property
    def units(self) -> int:
        return len(self.bias)

    @property
    def fan_in(self) -> int:
        return int(self.input_weights.shape[1])

    @property
    def spans(self) -> tuple[str, ...]:
        """The pooling behind each run of `units` gathered values."""
        return _spans(self.pooling, self.segments)

    def parts(self, kind: str) -> int:
        return self.segments if POOLINGS[kind].segmented else 1

    @property
    def gathered(self) -> int:
        return self.units * len(self.spans)

    @property
    def features(self) -> int:
        return self.gathered if self.kept is None else len(self.kept)

    def feature_places(self) -> Array:
        """Where each feature lies among the gathered values."""
        return np.arange(self.gathered) if self.kept is None else self.kept

    def feature_poolings(self) -> Array:
        return np.array(self.spans, str)[self.feature_places() // self.units]

    def input_sources(self, width: int) -> Array:
        turns = self.first_input + np.arange(self.input_weights.size)
        return (turns % width).reshape(self.input_weights.shape)

    def recurrent_rows(self) -> tuple[Array, Array]:
        """Sources and weights, (units, weights a unit), in the order in which every engine adds them."""
        if self.recurrence is None:
            return np.zeros((self.units, 0), np.uint16), np.zeros((self.units, 0), self.bias.dtype)
        return self.recurrence.rows(self.units, self.bias.dtype.type)

    def weight_bound(self) -> float:
        """The largest sum of weight magnitudes into one unit."""
        weights = np.column_stack([self.bias, self.input_weights, self.recurrent_rows()[1]])
        return float(np.abs(weights.astype(np.float64)).sum(axis=1).max())

    def check(self, width: int, number_format: Format) -> None:
        require_array("a block's bias", self.bias, number_format.dtype, (None,))
        require_array("a block's input weights", self.input_weights, number_format.dtype, (self.units, None))
        require(self.fan_in <= width, "a unit has more input weights than there are inputs.")
        require(0 <= self.first_input < (width if self.fan_in < width else 1), "first_input is out of range.")
        require(
            self.pooling == tuple(k for k in POOLINGS if k in self.pooling),
            "a pooling is unknown, or out of order.",
        )
        allowed = range(2, limits.MAX_SEGMENTS + 1) if is_segmented(self.pooling) else [0]
        require(self.segments in allowed, f"segments must be from 2 to {limits.MAX_SEGMENTS}.")
        if self.kept is not None:
            require_array("the kept features", self.kept, np.uint16, (None,))
            rising = (self.kept[1:] > self.kept[:-1]).all()
            require(rising and int(self.kept[-1]) < self.gathered, "the kept features must rise, and exist.")
        if self.recurrence is not None:
            self.recurrence.check(self.units, number_format)
        require(self.activation != "linear" or self.recurrence is None, "a linear block cannot be recurrent.")
        if number_format.integer:
            require(1 <= self.shift <= number_format.fraction, "a block's shift is out of range.")
            require(self.leak in range(1, number_format.one + 2), "a block's leak is out of range.")
            drive = self.weight_bound() * number_format.one + (1 << (self.shift - 1))
            require(drive <= number_format.largest_drive, "a unit's drive could overflow.")
        else:
            require(0 < self.leak <= 1 and self.shift == 0, "leak_rate must be above 0 and at most 1.")
            require(self.weight_bound() < 1e12, "a unit's drive could overflow.")


class Reservoir(Stage, frozen=True):
    """`bits` is 8 or 16 for integer states, 32 for float.

    Pooling skips the frames that end within the first `washout` samples, and samples past `max_steps` are
    ignored: that bound is what sizes the sums on a chip. `keep_frames` changes no answer: the chip stores the
    frames, and runs one block after another at the end, as it must for segments.
    """

    bits: Literal[8, 16, 32]
    taps: tuple[Tap, ...]
    blocks: tuple[Block, ...]
    max_steps: int
    washout: int = 0
    keep_frames: bool = False

    def __post_init__(self) -> None:
        require(self.taps and self.blocks and self.blocks[0].tap is not None, "a reservoir needs an input.")
        for tap in self.taps:
            tap.check(self.format)
            require(len(tap.scale) == self.channels, "the taps differ in their number of channels.")
        used = {block.tap for block in self.blocks} - {None}
        require(used == set(range(len(self.taps))), "the blocks and the taps do not match.")
        for index, block in enumerate(self.blocks):
            block.check(self.input_width(index), self.format)
        pools = any(block.pooling for block in self.blocks)
        for _, chain in self.chains():
            blocks = self.blocks[chain.start : chain.stop]
            require(
                len({block.segments for block in blocks} - {0}) <= 1,
                "a chain's blocks differ in their segments.",
            )
            require(blocks[-1].pooling or not pools, "the last block of a chain gives no feature.")
        require(not self.keep_frames or self.features, "only a model that pools can keep its frames.")
        require(self.units <= limits.MAX_UNITS, f"a model has at most {limits.MAX_UNITS:,} units.")
        require(
            self.gathered <= limits.MAX_FEATURES, f"a model has at most {limits.MAX_FEATURES:,} features."
        )
        require(
            0 <= self.washout < self.max_steps <= limits.MAX_STEPS, "washout or max_steps is out of range."
        )
        frames = self.max_steps // min(tap.frame for tap in self.taps)
        require(
            not self.format.integer or frames <= limits.MAX_INTEGER_FRAMES, "a pooled sum could overflow."
        )

    @property
    def format(self) -> Format:
        return FORMATS[self.bits]

    @property
    def channels(self) -> int:
        return len(self.taps[0].scale)

    @property
    def units(self) -> int:
        return sum(block.units for block in self.blocks)

    @property
    def features(self) -> int:
        return sum(block.features for block in self.blocks)

    @property
    def gathered(self) -> int:
        return sum(block.gathered for block in self.blocks)

    def input_width(self, index: int) -> int:
        return self.channels if self.blocks[index].tap is not None else self.blocks[index - 1].units

    def chains(self) -> list[tuple[int, range]]:
        """Each tap-driven block with those that follow from it: (the tap's index, the blocks' indices)."""
        heads = [(block.tap, index) for index, block in enumerate(self.blocks) if block.tap is not None]
        ends = [index for _, index in heads[1:]] + [len(self.blocks)]
        return [(tap, range(start, end)) for (tap, start), end in zip(heads, ends, strict=True)]

    def block_frames(self) -> list[int]:
        """The frame length of each block."""
        return [self.taps[tap].frame for tap, chain in self.chains() for _ in chain]

    def pooled_frames(self, steps: Array, frame: int | Array) -> Array:
        return np.maximum(np.minimum(steps, self.max_steps) // frame - self.washout // frame, 0)
