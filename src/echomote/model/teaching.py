"""A readout that a device can be taught: recordings become points, and classes are places among them.

docs/teaching.md is the specification.
"""

from collections.abc import Mapping, Sequence
from itertools import count as counting
from typing import Any, Self

import numpy as np

from echomote.errors import InputError
from echomote.model.formats import rounded_shift
from echomote.model.kernel import Perceptron, Vectors
from echomote.model.limits import MAX_CLASSES
from echomote.model.means import POINT_LIMIT, Means
from echomote.model.readout import Engine, Label, Linear, Readout, Work
from echomote.model.reservoir import Reservoir
from echomote.model.signal import Signal
from echomote.model.stage import Array, Stage, changed, require
from echomote.model.stream import ABSENT

MAX_SLOTS = 200
MAX_DIMENSIONS = 64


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

    def points(self, features: Array) -> Array:
        points = rounded_shift(self.linear.scores(features), self.shift)
        return np.clip(points, -POINT_LIMIT, POINT_LIMIT).astype(np.int16)


class Teachable(Readout, frozen=True):
    """The first `trained` classes come from training, and up to `slots` more can be taught."""

    embedding: Embedding
    trained: int
    slots: int
    head: Means | Perceptron
    untaught: Vectors | None = None  # a perceptron's memory as training left it

    template = "teachable"
    may_reject = True

    @property
    def detects(self) -> bool:
        """An anomaly detector has one class, normal, which its one slot adapts."""
        return bool(getattr(self.head, "spread", 0))

    @property
    def cautious(self) -> bool:
        """An adapted class keeps its trained mean, and lessons count only close to them."""
        return bool(getattr(self.head, "caution", 0))

    @property
    def outputs(self) -> int:
        return self.trained if self.detects else self.trained + self.slots

    @property
    def projection(self) -> Linear:
        return self.embedding.linear

    @property
    def perceptron(self) -> Any:
        return getattr(self.head, "perceptron", None)

    def present(self) -> Array:
        """The classes that an answer can name."""
        return self.head.present()

    @property
    def label_with_room(self) -> int:
        """A class that can be taught even if no slot is free."""
        return max(int(self.remembered().get("owners", np.zeros(1)).max()) - 1, 0)

    def scores(self, inputs: Array, engine: Engine) -> Array:
        return self.point_scores(self.embedding.points(inputs), engine)

    def point_scores(self, points: Array, engine: Engine) -> Array:
        present = np.isin(np.arange(self.outputs), self.present())
        return np.where(present, self.head.scores(points, engine)[:, : self.outputs], ABSENT)

    def taught(self, inputs: Array, lessons: Array, engine: Engine) -> tuple[Self, Array]:
        head, _ = self.head.taught(self.embedding.points(inputs), lessons, engine)
        return changed(self, head=head), np.zeros(len(lessons), np.int16)

    def without(self, label: int | None) -> Self:
        """Drops all that the class was taught, or with None all that any was."""
        if isinstance(self.head, Means):
            return changed(self, head=self.head.without(label))
        if label is not None and label < self.trained:
            raise InputError(
                "a perceptron cannot forget one trained class. Forget everything taught instead."
            )
        if label is None or (head := self.head.without(label)).empty:
            head = changed(self.head, memory=self.untaught)
        return changed(self, head=head)

    def remembered(self) -> dict[str, Array]:
        return self.head.remembered() if self.slots else {}

    def with_memory(self, members: Mapping[str, Array]) -> Self:
        return changed(self, head=self.head.with_memory(members))

    def work(self) -> Work:
        """With its slots as they are before teaching."""
        dimensions = self.embedding.dimensions
        return Work(
            time={"gap": (self.head.capacity + 2) * dimensions},
            code={"points": 1, "teaching": self.slots > 0},
            stack={"head calls": 1, "byte": 2 * dimensions + 4 * self.outputs},
            table_bytes=self.memory_bytes if self.perceptron else 2 * self.trained * dimensions,
        )

    def named(self, labels: Sequence[Label], count: int | None = None) -> tuple[Label, ...]:
        """Makes up those that are missing: a number among numbers, once the class is there, and otherwise a text."""
        end = count or max(self.present().max() + 1, self.trained)
        names: list[Any] = list(labels)[:end]
        for position in range(len(names), end):
            if count or isinstance(names[0], str):
                choices = (f"taught {number}" for number in counting(position - self.trained + 1, self.slots))
                names.append(next(name for name in choices if name not in names))
            else:
                names.append(max(names) + 1)
        return tuple(names)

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
