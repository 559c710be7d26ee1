"""The budget kernel perceptron: a readout that goes on learning. docs/perceptron.md is the specification."""

import math
from collections.abc import Mapping
from typing import Literal, Self

import numpy as np

from echomote.model.readout import Engine, Readout, Work
from echomote.model.reservoir import Reservoir
from echomote.model.signal import COUNT_RANGE, Signal
from echomote.model.stage import Array, Stage, changed, require, require_array

MAX_VECTORS = 65_535  # also the capacity of a perceptron with no budget
MAX_LABELS = 256
MAX_GRID_ATTRIBUTES = 4
MAX_GRID_WEIGHTS = 16_384
MAX_SPAN = 65_535

VECTOR_PEAK = 255  # the integer kernel at distance 0
GRID_PEAK = 31  # few bits, because chips without a multiplier take one addition for each
GRID_MARGIN = 512
GRID_WEIGHT_LIMIT = 127

FLOAT_CUTOFF = 20.0  # the float kernel is 0 past exp(-20) ...
FLOAT_VOTE = 2.0**-30  # ... and the nearest vector's extra vote is smaller than that


class Quantiser(Stage, frozen=True):
    """Maps each attribute from [low, low + span) onto the codes below 2^bits, saturating at 0 and `top`.

    A float perceptron has `bits` 0, and maps onto [0, 1].
    """

    low: Array
    span: Array
    bits: int
    top: int = 1

    def __post_init__(self) -> None:
        dtype = np.int32 if self.bits else np.float32
        require(0 <= self.bits <= 8, f"bits must be from 1 to 8, not {self.bits}.")
        require(1 <= self.top < max(1 << self.bits, 2), "the largest code is out of range.")
        require_array("the attributes' lower ends", self.low, dtype, (None,))
        require_array("the attributes' spans", self.span, dtype, self.low.shape)
        require((self.span >= 1e-30).all(), "an attribute's span must be above zero.")
        if self.bits:
            inside = (self.low >= COUNT_RANGE[0]) & (self.low <= COUNT_RANGE[1]) & (self.span <= MAX_SPAN)
            require(inside.all(), "an attribute's range does not fit 16 bits.")

    @property
    def gain(self) -> Array:
        """What a float perceptron multiplies by."""
        return np.float32(1) / self.span

    def codes(self, values: Array) -> Array:
        if not self.bits:
            with np.errstate(over="ignore"):
                scaled = (values.astype(np.float32) - self.low) * self.gain
            return np.ascontiguousarray(np.clip(scaled, 0, 1) + np.float32(0))  # no negative zeros
        codes = ((values.astype(np.int32) - self.low) << self.bits) // self.span
        return np.ascontiguousarray(np.clip(codes, 0, self.top), np.uint8)


class Kernel(Stage, frozen=True):
    """exp(-distance / width), for a squared distance between rows whose attributes each span [0, 1].

    An integer perceptron reads `table[distance >> shift]`, with the distance in codes; past its end is 0.
    """

    width: float
    table: Array | None = None
    shift: int = 0

    def __post_init__(self) -> None:
        require(1e-9 <= self.width <= 1e9, f"kernel_width must be from 1e-9 to 1e9, not {self.width}.")
        require(0 <= self.shift <= 31, "the kernel's shift is out of range.")
        if self.table is not None:
            require_array("the kernel's table", self.table, np.uint8, (None,))
            require(len(self.table) <= 255, "the kernel's table is too long.")

    @property
    def gain(self) -> np.float32:
        """What a float perceptron multiplies distances by."""
        return np.float32(1 / self.width)


class Schedule(Stage, frozen=True):
    """Steps are 2^-first at first. They halve after `period` updates, 2 periods, 4 ..., down to 2^-last."""

    first: int
    last: int
    period: int

    def __post_init__(self) -> None:
        require(0 <= self.first < self.last <= 7, "the step's shifts are out of range.")
        require(self.period >= 1 and self.oldest < 1 << 15, "the step's period is out of range.")

    @property
    def oldest(self) -> int:
        """The count of updates at which the step stops shrinking, and so the count stops too."""
        return self.period << (self.last - self.first - 1)

    def shift(self, age: int) -> int:
        return self.first + (age // self.period).bit_length()


class Vectors(Stage, frozen=True):
    """Support vectors: `codes` is (held, attributes), and `owners` holds the class of each."""

    rule: Literal["random", "pull"]
    capacity: int
    codes: Array
    owners: Array
    random: int  # the generator's state
    age: int = 0


class Grid(Stage, frozen=True):
    """`side` centres along each attribute, the last running fastest; `weights` is (centres, outputs).

    Two classes share one output, which is the second one's score.
    """

    side: int
    weights: Array
    age: int = 0


class Perceptron(Readout, frozen=True):
    """A class's score is the sum of the kernel over its vectors, or over the grid's centres with weights."""

    classes: int
    quantiser: Quantiser
    kernel: Kernel
    schedule: Schedule
    seed: int  # the generator's state in an empty perceptron
    memory: Vectors | Grid

    template = "perceptron"
    answers_each = "row"

    def __post_init__(self) -> None:
        require(
            2 <= self.classes <= MAX_LABELS,
            f"a perceptron has 2 to {MAX_LABELS} classes, not {self.classes}.",
        )
        require((self.kernel.table is None) != self.integer, "the kernel and the codes differ in precision.")
        require(0 < self.seed < 1 << 16, "the seed is out of range.")
        require(0 <= self.memory.age <= self.schedule.oldest, "the count of updates is out of range.")
        if isinstance(self.memory, Grid):
            self._check_grid(self.memory)
        else:
            self._check_vectors(self.memory)

    def _check_grid(self, grid: Grid) -> None:
        require(
            self.kernel.table is not None and self.kernel.table.max() <= GRID_PEAK,
            "a grid's kernel is wrong.",
        )
        require(self.attributes <= MAX_GRID_ATTRIBUTES, "a grid has too many attributes.")
        require(2 <= grid.side <= 1 << self.bits, "the grid's side is out of range.")
        require(self.quantiser.top + 1 == grid.side * self.spacing, "the codes do not match the grid.")
        shape = (grid.side**self.attributes, grid_outputs(self.classes))
        require_array("the grid's weights", grid.weights, np.int8, shape)
        require(grid.weights.size <= MAX_GRID_WEIGHTS, "the grid is too large.")
        require(grid.weights.min() >= -GRID_WEIGHT_LIMIT, "a grid's weight is out of range.")

    def _check_vectors(self, vectors: Vectors) -> None:
        held = vectors.owners.size
        require(self.quantiser.top == max((1 << self.bits) - 1, 1), "the vectors must use every code.")
        require(max(held, 1) <= vectors.capacity <= MAX_VECTORS, "the capacity is out of range.")
        dtype = np.uint8 if self.integer else np.float32
        require_array("the vectors", vectors.codes, dtype, (held, self.attributes))
        require_array("the vectors' classes", vectors.owners, np.uint8, (held,))
        require(
            ((vectors.codes >= 0) & (vectors.codes <= self.quantiser.top)).all(), "a vector is out of range."
        )
        require(int(vectors.owners.max(initial=0)) < self.classes, "a vector's class does not exist.")
        require(0 < vectors.random < 1 << 16, "the generator's state is out of range.")

    def check(self, signal: Signal, reservoir: Reservoir | None, classes: int) -> None:
        inputs = len(signal.channels) if reservoir is None else reservoir.features
        require(inputs == self.attributes, "the perceptron has the wrong number of attributes.")
        require(classes == self.classes, "the perceptron has the wrong number of classes.")
        require((signal.counts is not None) == self.integer, "the signal and perceptron differ in precision.")

    @property
    def outputs(self) -> int:
        return self.classes

    @property
    def perceptron(self) -> Self:
        return self

    @property
    def attributes(self) -> int:
        return len(self.quantiser.low)

    @property
    def bits(self) -> int:
        return self.quantiser.bits

    @property
    def integer(self) -> bool:
        return self.bits > 0

    @property
    def rule(self) -> str:
        return "grid" if isinstance(self.memory, Grid) else self.memory.rule

    @property
    def capacity(self) -> int:
        """Vectors, or a grid's centres."""
        return len(self.memory.weights) if isinstance(self.memory, Grid) else self.memory.capacity

    @property
    def empty(self) -> bool:
        return not (self.memory.age if isinstance(self.memory, Grid) else self.memory.owners.size)

    @property
    def spacing(self) -> int:
        """Codes from one of a grid's centres to the next."""
        assert isinstance(self.memory, Grid)
        return grid_spacing(self.memory.side, self.bits)

    @property
    def model_bytes(self) -> int:
        """The RAM for vectors or weights. With no budget, that of the vectors held so far."""
        if isinstance(self.memory, Grid):
            return self.memory.weights.size
        return math.ceil(self.bounded().capacity * vector_bits(self.attributes, self.bits, self.classes) / 8)

    def present(self) -> Array:
        """The classes that have a vector."""
        return np.unique(self.vectors.owners).astype(int)

    @property
    def vectors(self) -> Vectors:
        assert isinstance(self.memory, Vectors)
        return self.memory

    def scores(self, inputs: Array, engine: Engine) -> Array:
        return engine.perceptron_scores(self, inputs)

    def taught(self, inputs: Array, lessons: Array, engine: Engine) -> tuple[Self, Array]:
        """The replies are its answers just before it learnt each row."""
        return engine.teach_perceptron(self, inputs, lessons)

    def without(self, label: int) -> Self:
        kept = self.vectors.owners != label
        return self._with(codes=self.vectors.codes[kept], owners=self.vectors.owners[kept])

    def bounded(self) -> Self:
        """The same perceptron as a chip must have it: with no budget, the vectors held become the budget."""
        if self.rule == "grid" or self.capacity < MAX_VECTORS:
            return self
        return self._with(capacity=max(self.vectors.owners.size, 1))

    def emptied(self) -> Self:
        if isinstance(self.memory, Grid):
            return self._with(weights=np.zeros_like(self.memory.weights), age=0)
        return self._with(codes=self.memory.codes[:0], owners=self.memory.owners[:0], random=self.seed, age=0)

    def _with(self, **fields: object) -> Self:
        return changed(self, memory=changed(self.memory, **fields))

    def work(self) -> Work:
        """Its time is about the mean for a row, learnt or answered, once it is full."""
        time: dict[str, float] = {"row": 1, "encoded value": self.attributes, "compared score": self.classes}
        if isinstance(self.memory, Grid):
            assert self.kernel.table is not None
            reach = math.sqrt(len(self.kernel.table) << self.kernel.shift) / self.spacing
            centres = min(2 * reach, self.memory.side) ** self.attributes
            time |= {"centre": centres, "centre weight": centres * grid_outputs(self.classes)}
        else:
            kind = {0: "float", 8: "byte"}.get(self.bits, "packed")
            held = self.bounded().capacity
            time |= {f"{kind} vector": held, f"{kind} code": held * self.attributes}
        code = {"grid" if self.rule == "grid" else "vectors": 1, "float vectors": not self.integer}
        fixed, an_attribute, a_class = (0, 3, 2) if self.integer else (32, 8, 4)
        stack = {
            "perceptron calls": 1,
            "byte": fixed + an_attribute * self.attributes + a_class * self.classes,
        }
        return Work(time, code, stack, self.memory_bytes + 4 * self.attributes)

    def remembered(self) -> dict[str, Array]:
        memory, age = self.bounded().memory, np.array(self.memory.age, "<u2")
        if isinstance(memory, Grid):
            return {"age": age, "weights": memory.weights.ravel()}
        members = {"random": np.array(memory.random, "<u2")} | ({"age": age} if memory.rule == "pull" else {})
        members["held"] = np.array(len(memory.owners), "u1" if memory.capacity < 256 else "<u2")
        if self.integer:
            fields = np.column_stack([memory.codes, memory.owners])
            bits = np.unpackbits(fields[:, :, None], axis=2, bitorder="little")[:, self._stored_bits()]
            packed = np.packbits(bits, bitorder="little")
            return members | {"vectors": np.pad(packed, (0, self.model_bytes - len(packed)))}
        room = memory.capacity - len(memory.owners)
        vectors = np.pad(memory.codes, ((0, room), (0, 0))).ravel()
        return {"vectors": vectors, **members, "owners": np.pad(memory.owners, (0, room))}

    def with_memory(self, members: Mapping[str, Array]) -> Self:
        age, capacity = int(members.get("age", 0)), self.bounded().capacity
        if isinstance(self.memory, Grid):
            return self._with(weights=members["weights"].reshape(self.memory.weights.shape), age=age)
        held = min(int(members["held"]), capacity)
        if self.integer:
            stored = self._stored_bits()
            bits, stride = np.zeros((held, *stored.shape), np.uint8), int(stored.sum())
            unpacked = np.unpackbits(members["vectors"], count=held * stride, bitorder="little")
            bits[:, stored] = unpacked.reshape(held, stride)
            fields = np.packbits(bits, axis=2, bitorder="little")[:, :, 0]
            codes, owners = fields[:, :-1].copy(), fields[:, -1].copy()
        else:
            codes, owners = members["vectors"].reshape(-1, self.attributes)[:held], members["owners"][:held]
        return self._with(
            capacity=capacity, codes=codes, owners=owners, random=int(members["random"]), age=age
        )

    def _stored_bits(self) -> Array:
        """(attributes + 1, 8): which bits a chip keeps of each code, and then of the class."""
        widths = [self.bits] * self.attributes + [label_bits(self.bits, self.classes)]
        return np.arange(8) < np.array(widths)[:, None]


def label_bits(bits: int, classes: int) -> int:
    """Beside floats or whole bytes a label takes a byte, so that nothing needs unpacking."""
    return 8 if bits in (0, 8) else (classes - 1).bit_length()


def vector_bits(attributes: int, bits: int, classes: int) -> int:
    return attributes * (bits or 32) + label_bits(bits, classes)


def grid_outputs(classes: int) -> int:
    return 1 if classes == 2 else classes


def grid_spacing(side: int, bits: int) -> int:
    return 1 << (bits - (side - 1).bit_length())
