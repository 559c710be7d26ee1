"""A readout that a device can be taught: recordings become points, and classes are places among them.

docs/teaching.md is the specification.
"""

import numpy as np

from echomote.model.kernel import Perceptron, Vectors
from echomote.model.limits import MAX_CLASSES
from echomote.model.readout import Linear
from echomote.model.reservoir import Reservoir
from echomote.model.signal import Signal
from echomote.model.stage import Array, Stage, require, require_array

MAX_SLOTS = 200
MAX_DIMENSIONS = 64
POINT_LIMIT = 2047  # so that a squared distance in MAX_DIMENSIONS stays under 2^30
MEAN_FRACTION = 4  # a slot's mean has this many more bits than a point
MOST_EXAMPLES = 64  # a slot's count stops here, so a new example always has 1/64 of the say

USUAL_SCORE = 256  # what a detector gives, negated, at the mean distance of normal data
FARTHEST = (1 << 22) - 1  # a detector's distances saturate here, so that they can be scaled in 32 bits
LEAST_SPREAD = 64


class Embedding(Stage, frozen=True):
    """point = (linear >> shift), rounded, and saturated at +-POINT_LIMIT."""

    linear: Linear
    shift: int

    def __post_init__(self) -> None:
        require(1 <= self.shift <= 24, "the embedding's shift is out of range.")
        require(self.dimensions <= MAX_DIMENSIONS, f"a point has at most {MAX_DIMENSIONS} dimensions.")

    @property
    def dimensions(self) -> int:
        return self.linear.outputs


class Slots(Stage, frozen=True):
    """What teaching changes. `owners` holds each slot's class plus one; a free slot is all zeros."""

    means: Array
    owners: Array
    counts: Array
    spreads: Array | None = None  # a detector's mean distance

    @classmethod
    def free(cls, count: int, dimensions: int, with_spreads: bool) -> "Slots":
        means, spreads = np.zeros((count, dimensions), np.int16), np.zeros(count, np.int32)
        return cls(
            means, np.zeros(count, np.uint16), np.zeros(count, np.uint8), spreads if with_spreads else None
        )


class Means(Stage, frozen=True):
    """A class's score is minus the squared distance to its mean: its slot's if it has one, or else the trained one.

    A trained mean counts as `prior` examples. With a `spread`, distances are measured in its units.
    """

    trained: Array
    prior: int
    slots: Slots
    spread: int = 0

    def check(self, trained: int, slot_count: int, dimensions: int) -> None:
        slots = self.slots
        require_array("the trained means", self.trained, np.int16, (trained, dimensions))
        require_array("the slots' means", slots.means, np.int16, (slot_count, dimensions))
        require_array("the slots' classes", slots.owners, np.uint16, (slot_count,))
        require_array("the slots' counts", slots.counts, np.uint8, (slot_count,))
        for means, limit in ((self.trained, POINT_LIMIT), (slots.means, POINT_LIMIT << MEAN_FRACTION)):
            require((np.abs(means.astype(int)) <= limit).all(), "a class's mean is out of range.")
        require(max(self.prior, slots.counts.max(initial=0)) <= MOST_EXAMPLES, "a count is out of range.")
        require(self.prior >= 0, "the prior is negative.")
        owners = slots.owners[slots.owners > 0].tolist()
        require(len(set(owners)) == len(owners), "two slots hold the same class.")
        require((slots.spreads is None) != bool(self.spread), "the slots do not suit the model.")
        if slots.spreads is not None:
            require_array("the slots' spreads", slots.spreads, np.int32, (slot_count,))
            spreads = np.append(slots.spreads[slots.owners > 0], self.spread)
            require(spreads.min() >= LEAST_SPREAD and spreads.max() <= FARTHEST, "a spread is out of range.")


class Teachable(Stage, frozen=True):
    """The first `trained` classes come from training, and up to `slots` more can be taught."""

    embedding: Embedding
    trained: int
    slots: int
    head: Means | Perceptron
    untaught: Vectors | None = None  # a perceptron's memory as training left it

    @property
    def detects(self) -> bool:
        """An anomaly detector has one class, normal, which its one slot adapts."""
        return isinstance(self.head, Means) and self.head.spread > 0

    @property
    def outputs(self) -> int:
        return self.trained if self.detects else self.trained + self.slots

    def present(self) -> Array:
        """The classes that an answer can name."""
        if isinstance(self.head, Means):
            owners = self.head.slots.owners
            return np.union1d(np.arange(self.trained), owners[owners > 0].astype(int) - 1)
        assert isinstance(self.head.memory, Vectors)
        return np.unique(self.head.memory.owners).astype(int)

    def check(self, signal: Signal, reservoir: Reservoir | None, classes: int) -> None:
        require(signal.counts is not None, "a teachable model must be an integer one.")
        self.embedding.linear.check(signal, reservoir, 0)
        require(self.trained >= 1 and 0 <= self.slots <= MAX_SLOTS, "the number of slots is out of range.")
        require(
            self.outputs <= MAX_CLASSES, f"a model has at most {MAX_CLASSES:,} classes, taught ones included."
        )
        head, dimensions = self.head, self.embedding.dimensions
        if isinstance(head, Means):
            head.check(self.trained, self.slots, dimensions)
            require(
                not self.detects or self.trained == self.slots == 1, "a detector has one class and one slot."
            )
        else:
            suits = isinstance(head.memory, Vectors) and head.bits == 8 and self.untaught is not None
            shape = (head.attributes, head.classes)
            require(suits and shape == (dimensions, self.outputs), "the perceptron does not suit the points.")
            require(not head.empty, "the perceptron knows no class.")
        require(
            max(self.present().max() + 1, self.trained) <= classes <= self.outputs, "a class has no label."
        )


def taught_name(readout: Teachable, position: int) -> str:
    """What a class is called until someone names it."""
    return f"taught {position - readout.trained + 1}"
