"""The trained part of a model. The other layers ask a readout what it gives, remembers and costs; never what it is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Protocol, Self, TypeAlias

import numpy as np

from echomote.errors import InputError
from echomote.model.formats import FEATURE_LIMIT, POOLED_FRACTION, rounded_shift
from echomote.model.pooling import POOLINGS
from echomote.model.reservoir import Reservoir
from echomote.model.signal import Signal
from echomote.model.stage import Array, Stage, require, require_array

Label: TypeAlias = bool | int | float | str
# What one answer is for. The readout's input is then pooled features, a state in Q1.14 or float, or a row's counts.
Span: TypeAlias = Literal["recording", "step", "row"]


class Engine(Protocol):
    """The loops of a readout that have native kernels. The package `echomote.engine` is one."""

    def sum_products(self, features: Array, weights: Array, shift: int) -> Array: ...

    def perceptron_scores(self, perceptron: Any, inputs: Array) -> Array: ...

    def teach_perceptron(self, perceptron: Any, inputs: Array, labels: Array) -> tuple[Any, Array]: ...


class Learner(Protocol):
    """A readout with what it has learnt on a chip. Every readout is its own, until it is taught."""

    def scores(self, inputs: Array, engine: Engine) -> Array: ...

    def taught(self, inputs: Array, lessons: Array, engine: Engine) -> "tuple[Learner, Array]": ...

    def remembered(self) -> dict[str, Array]: ...


@dataclass(frozen=True)
class Work:
    """What a readout's firmware does and holds, beside its projection and its memory. targets/prices.py prices it."""

    time: Mapping[str, float] = field(default_factory=dict)  # for one answer
    code: Mapping[str, float] = field(default_factory=dict)
    stack: Mapping[str, float] = field(default_factory=dict)
    table_bytes: int = 0


class Readout(Stage, frozen=True):
    """A kind of model. Subclasses are listed in `Model.readout`, which is how a model file finds them."""

    template: ClassVar[str]  # its C is codegen/templates/TEMPLATE.c.j2 and .h.j2
    answers_each: ClassVar[Span] = "recording"
    may_reject: ClassVar[bool] = False  # whether a low best score means that the input is like no class

    @property
    def outputs(self) -> int:
        """How many scores it gives."""
        raise NotImplementedError

    @property
    def projection(self) -> "Linear | None":
        """The linear stage that pooled features go through first."""
        return None

    @property
    def perceptron(self) -> Any:
        """The kernel perceptron that it is or holds, if any."""
        return None

    def check(self, signal: Signal, reservoir: Reservoir | None, classes: int) -> None:
        """Raises unless it suits the rest of the model."""
        raise NotImplementedError

    def scores(self, inputs: Array, engine: Engine) -> Array:
        """(inputs, outputs): what the exported C computes, int32 or float32."""
        raise NotImplementedError

    def work(self) -> Work:
        return Work()

    def remembered(self) -> dict[str, Array]:
        """What learning changes on a chip: the members of a C struct, widest first, so that none is padded."""
        return {}

    @property
    def memory_bytes(self) -> int:
        return sum(value.nbytes for value in self.remembered().values())

    @property
    def model_bytes(self) -> int:
        """The figure that users are given for what it learns."""
        return self.memory_bytes

    def with_memory(self, members: Mapping[str, Array]) -> Self:
        """The readout that answers as a chip with this memory does."""
        raise NotImplementedError

    def taught(self, inputs: Array, lessons: Array, engine: Engine) -> tuple[Learner, Array]:
        """Learns a label's position, or a row of targets, for each input in turn. Also gives the C's replies."""
        raise InputError("this model does not learn on the chip.")

    def named(self, labels: Sequence[Label], count: int | None = None) -> tuple[Label, ...]:
        """The labels of the classes that it has now, or of the first `count` that it can have."""
        return tuple(labels)


class Standardiser(Stage, frozen=True):
    """z = (feature - centre) * gain, saturated at +-FEATURE_LIMIT. Integer gains have 16 fraction bits."""

    centre: Array
    gain: Array

    def of(self, features: Array) -> Array:
        scaled = features - self.centre
        scaled *= self.gain
        if scaled.dtype.kind == "i":
            scaled = rounded_shift(scaled, 16)
        return np.clip(scaled, -FEATURE_LIMIT, FEATURE_LIMIT, out=scaled)

    def check(self, reservoir: Reservoir) -> None:
        dtype = np.int16 if reservoir.format.integer else np.float32
        require_array("the features' centre", self.centre, dtype, (reservoir.features,))
        require_array("the features' gain", self.gain, dtype, (reservoir.features,))
        if reservoir.format.integer:
            # Keeps feature - centre within 16 bits: mean distances span [0, 2), all else (-1, 1).
            kinds = np.concatenate([block.feature_poolings() for block in reservoir.blocks])
            distances = np.isin(kinds, [kind for kind, each in POOLINGS.items() if each.sums == "distances"])
            inside = np.abs(self.centre.astype(int)) <= 1 << POOLED_FRACTION
            valid = np.where(distances, self.centre >= 0, inside)
            require(valid.all() and self.gain.min() >= 0, "a feature's centre or gain is out of range.")


class Linear(Readout, frozen=True):
    """scores = bias + weights @ z, on the standardised features of a whole recording."""

    standardiser: Standardiser
    weights: Array  # (outputs, features): float32, int8 or int16
    bias: Array  # float32 or int32

    template = "classifier"

    @classmethod
    def blank(cls, reservoir: Reservoir, outputs: int, bits: int) -> "Linear":
        """All zeros. Its shape is all that its cost depends on."""
        types = ("int16", f"int{bits}", "int32") if reservoir.format.integer else ("float32",) * 3
        zeros = np.zeros(reservoir.features, types[0])
        weights = np.zeros((outputs, len(zeros)), types[1])
        return cls(Standardiser(zeros, zeros), weights, np.zeros(outputs, types[2]))

    @property
    def outputs(self) -> int:
        return len(self.bias)

    @property
    def projection(self) -> "Linear":
        return self

    @property
    def table_bytes(self) -> int:
        return int(self.weights.nbytes + self.bias.nbytes + 2 * self.standardiser.gain.nbytes)

    def scores(self, inputs: Array, engine: Engine | None = None) -> Array:
        """Integer products are exact in float64, so BLAS can add them up."""
        standardised = self.standardiser.of(inputs).astype(np.float64)
        return (standardised @ self.weights.T.astype(np.float64) + self.bias).astype(self.bias.dtype)

    def check(self, signal: Signal, reservoir: Reservoir | None, classes: int) -> None:
        require(reservoir is not None, "a linear readout needs a reservoir.")
        assert reservoir is not None
        self.standardiser.check(reservoir)
        integer = reservoir.format.integer
        require_array(
            "the readout's bias", self.bias, np.int32 if integer else np.float32, (classes or None,)
        )
        dtype = np.float32 if not integer else np.int8 if self.weights.itemsize == 1 else np.int16
        require_array("the readout's weights", self.weights, dtype, (self.outputs, reservoir.features))
        reach = np.abs(self.weights.astype(float)).sum(axis=1) * FEATURE_LIMIT
        reach += np.abs(self.bias.astype(float))
        # Half the range of int32, so that the difference of two scores fits as well.
        require(reach.max() < (1 << 30 if integer else 1e30), "a score could overflow.")
