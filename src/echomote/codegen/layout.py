"""How a reservoir is laid out in C: its types, its tables, and which blocks share a kernel.

It makes no numeric choice. The emitter and the cost model both read it.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from echomote.codegen.text import c_type, size_of, unsigned_type
from echomote.model import Array, Block, Reservoir, Ring, Sparse

FEATURES_AT_ONCE = 32  # standardised features wait on the stack until there are about this many
OUTPUTS_AT_ONCE = 4  # share one read of each feature
LONGEST_UNROLLED = 6  # input weights a unit


@dataclass
class Kernel:
    """Blocks that differ only in their weights and arguments share one step function and one array of cells."""

    index: int
    block: Block  # the first, which stands for them all
    width: int
    fields: dict[str, str]  # a cell's members and their types, widest first
    feeds_next: bool
    hand_tuned: bool  # whether runtime/ring_avr.c.j2 can step it
    members: list["Placed"] = field(default_factory=list)

    @property
    def recurrence(self) -> str:
        recurrence = self.block.recurrence
        if isinstance(recurrence, Ring):
            return "jumps" if recurrence.jump else "ring"
        return "none" if recurrence is None else "sparse"

    @property
    def pooling(self) -> list[str]:
        """The features that are ready only when a recording ends."""
        return [kind for kind in self.block.pooling if kind != "segments"]

    @cached_property
    def arguments(self) -> list[str]:
        """What differs between the members. All else is a literal."""
        names = ("units", "leak", "first_input")
        return [name for name in names if len({getattr(member.block, name) for member in self.members}) > 1]

    @property
    def units(self) -> int:
        return sum(member.block.units for member in self.members)

    @property
    def largest(self) -> int:
        return max(member.block.units for member in self.members)

    @property
    def cells_at_once(self) -> int:
        return FEATURES_AT_ONCE // max(1, len(self.pooling))

    @property
    def packed_offsets(self) -> dict[str, range]:
        """The bytes of each member within a cell, on a chip with no alignment."""
        ends = np.cumsum([size_of(kind) for kind in self.fields.values()]).tolist()
        return {
            name: range(start, end) for name, start, end in zip(self.fields, [0, *ends], ends, strict=False)
        }

    def cell_bytes(self, aligned: bool) -> int:
        sizes = [size_of(kind) for kind in self.fields.values()]
        return -(-sum(sizes) // max(sizes)) * max(sizes) if aligned else sum(sizes)


@dataclass
class Placed:
    """A block, and where its cells, weights and features lie."""

    index: int
    block: Block
    frame: int
    kernel: Kernel
    first_feature: int
    first_cell: int = 0

    @property
    def weights(self) -> Array:
        """For each unit: its bias, its input weights, then any sparse recurrent weights."""
        block, recurrence = self.block, self.block.recurrence
        sparse = [recurrence.weights] if isinstance(recurrence, Sparse) else []
        return np.column_stack([block.bias, block.input_weights, *sparse])

    def features(self, span: int) -> Array:
        return self.first_feature + span * self.block.units + np.arange(self.block.units)


@dataclass
class Rate:
    """The taps with one frame length, which share its sums."""

    frame: int
    taps: list[int]
    differenced: bool

    @property
    def counted(self) -> bool:
        """Whether it needs a counter of its own; a power of two is read off the step count."""
        return self.frame & (self.frame - 1) != 0


class Layout:
    def __init__(self, reservoir: Reservoir) -> None:
        self.reservoir, self.format = reservoir, reservoir.format
        self.value_type = c_type(self.format.dtype)
        self.steps_type = unsigned_type(reservoir.max_steps)
        # Equal parts of a recording are known only at its end, so the frames are kept and the blocks run then.
        self.replayed = reservoir.keep_frames or bool(reservoir.blocks[0].segments)
        self.rates = [
            Rate(frame, taps, any(reservoir.taps[tap].difference for tap in taps))
            for frame in sorted({tap.frame for tap in reservoir.taps})
            if (taps := [index for index, tap in enumerate(reservoir.taps) if tap.frame == frame])
        ]
        self.plain_taps = [index for index, tap in enumerate(reservoir.taps) if not tap.difference]
        self.kernels: list[Kernel] = []
        self.placed = self._place()
        self.chains = [(tap, [self.placed[index] for index in chain]) for tap, chain in reservoir.chains()]

    def _place(self) -> list[Placed]:
        reservoir, placed, feature = self.reservoir, [], 0
        known: dict[object, Kernel] = {}
        for index, (block, frame) in enumerate(zip(reservoir.blocks, reservoir.block_frames(), strict=True)):
            width, fields = reservoir.input_width(index), self._fields(block, frame)
            feeds_next = index + 1 < len(reservoir.blocks) and reservoir.blocks[index + 1].tap is None
            recurrence: object = index  # sparse weights and jumps get a kernel of their own
            if isinstance(block.recurrence, Ring) and not block.recurrence.jump:
                recurrence = ("ring", block.recurrence.weight)
            shape = (block.fan_in, block.activation, block.shift, block.pooling)
            key = (block.units < 256, width, tuple(fields.items()), feeds_next, recurrence, shape)
            if key not in known:
                plain_ring = recurrence != index and block.activation == "hardtanh" and not feeds_next
                bytes_suffice = self.format.bits == 8 and max(width, block.units) < 256
                hand_tuned = plain_ring and bytes_suffice and not reservoir.washout
                known[key] = Kernel(len(known), block, width, fields, feeds_next, hand_tuned)
            placed.append(Placed(index, block, frame, known[key], feature))
            known[key].members.append(placed[-1])
            feature += block.features
        self.kernels = list(known.values())
        for kernel in self.kernels:
            kernel.members.sort(key=lambda member: member.frame)
            for before, member in zip(kernel.members, kernel.members[1:], strict=False):
                member.first_cell = before.first_cell + before.block.units
        return placed

    def _fields(self, block: Block, frame: int) -> dict[str, str]:
        """Each sum gets the narrowest type that the longest recording cannot overflow."""
        frames, one = self.most_frames(frame), self.format.one

        def signed(count: int) -> str:
            return "float" if not self.format.integer else "int16_t" if count * one < 1 << 15 else "int32_t"

        change = "uint16_t" if 2 * one * frames < 1 << 16 else "uint32_t"
        wanted = {
            "mean": ("sum", signed(frames)),
            "max": ("peak", self.value_type),
            "positive": ("positives", unsigned_type(frames)),
            "change": ("change", change if self.format.integer else "float"),
            "segments": ("segment", signed(-(-frames // max(1, block.segments)))),
        }
        fields = [("x", self.value_type), *(wanted[kind] for kind in block.pooling if kind != "last")]
        return dict(sorted(fields, key=lambda member: -size_of(member[1])))

    def most_frames(self, frame: int) -> int:
        return max(1, self.reservoir.max_steps // frame)

    @cached_property
    def runs(self) -> list[list[Placed]]:
        """Neighbours in a kernel's array of cells that pool the same frames, and so are scored in one call."""
        return [
            [member for member in kernel.members if member.frame == frame]
            for kernel in self.kernels
            for frame in sorted({member.frame for member in kernel.members})
        ]

    @cached_property
    def replays(self) -> list[list[Kernel]]:
        """The distinct chains of kernels, each of which gets one replay function."""
        chains = {tuple(member.kernel.index for member in chain): None for _, chain in self.chains}
        return [[self.kernels[index] for index in chain] for chain in chains]

    def replay_of(self, chain: list[Placed]) -> int:
        wanted = [member.kernel.index for member in chain]
        return [[kernel.index for kernel in kernels] for kernels in self.replays].index(wanted)

    @cached_property
    def feature_batches(self) -> list[Array]:
        """The features in the order, and the batches, in which the C hands them to the readout."""

        def final(run: list[Placed]) -> list[Array]:
            kernel = run[0].kernel
            if not kernel.pooling:
                return []
            spans = range(len(kernel.pooling))
            cells = np.concatenate(
                [np.column_stack([member.features(span) for span in spans]) for member in run]
            )
            return [part.ravel() for part in _pieces(cells, kernel.cells_at_once)]

        if not self.replayed:
            return [batch for run in self.runs for batch in final(run)]
        batches: list[Array] = []
        for _, chain in self.chains:
            for segment in range(chain[0].block.segments):
                for member in chain:
                    batches += _pieces(
                        member.features(len(member.kernel.pooling) + segment), FEATURES_AT_ONCE
                    )
            batches += [batch for member in chain for batch in final([member])]
        return batches

    def state_bytes(self, aligned: bool = True) -> int:
        """The size of NAME_t, but for a few bytes of padding between its members."""
        reservoir, size = self.reservoir, size_of(self.steps_type)
        for rate in self.rates:
            size += 4 * reservoir.channels * ((rate.frame > 1) + rate.differenced)
            size += size_of(unsigned_type(rate.frame)) * rate.counted
        if self.replayed:
            frames = sum(self.most_frames(tap.frame) for tap in reservoir.taps)
            return size + frames * reservoir.channels * size_of(self.value_type)
        return size + sum(kernel.units * kernel.cell_bytes(aligned) for kernel in self.kernels)

    def tap_table(self, index: int) -> Array:
        """For each channel: the centre (0 for differences), an integer tap's limit, and the gain."""
        tap = self.reservoir.taps[index]
        centre = np.zeros_like(tap.scale) if tap.centre is None else tap.centre
        gain = [self.format.input_gain(tap.scale)] if self.format.integer else []
        return np.column_stack([centre, tap.scale, *gain])

    def source_type(self, block: Block) -> str:
        return unsigned_type(block.units - 1)

    def table_bytes(self) -> int:
        size = sum(self.tap_table(index).nbytes for index in range(len(self.reservoir.taps)))
        for member in self.placed:
            size += member.weights.nbytes
            if isinstance(member.block.recurrence, Sparse):
                size += member.block.recurrence.sources.size * size_of(self.source_type(member.block))
        return size + (self.format.tanh_table.nbytes if self.format.integer and self.uses("tanh") else 0)

    def uses(self, activation: str) -> bool:
        return any(block.activation == activation for block in self.reservoir.blocks)

    def pools(self, *kinds: str) -> bool:
        return any(kind in block.pooling for block in self.reservoir.blocks for kind in kinds)


def _pieces(rows: Array, size: int) -> list[Array]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]
