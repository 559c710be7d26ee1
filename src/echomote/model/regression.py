"""Readouts whose outputs are numbers. docs/regression.md specifies their arithmetic."""

from collections.abc import Mapping
from functools import cached_property
from typing import ClassVar, Self, TypeAlias

import numpy as np

from echomote.model.formats import POOLED_FRACTION
from echomote.model.limits import MAX_SAMPLE, MAX_STEPS
from echomote.model.online import BIAS_LIMIT, TARGET_LIMIT, Learning, Weights, product_shift
from echomote.model.readout import Engine, Linear, Readout, Work
from echomote.model.reservoir import Reservoir
from echomote.model.signal import Signal
from echomote.model.stage import Array, Stage, changed, require, require_array

MAX_OUTPUTS = 2048  # targets times horizons
MAX_RLS_UNITS = 512
FLOAT_LIMIT = 1e38  # stands for an open side of a float sum, as TARGET_LIMIT does for an integer one

Bounds: TypeAlias = tuple[tuple[float | None, float | None], ...]  # each target's low and high; None is open


class Targets(Stage, frozen=True):
    """value = offset + sum * step, in float32; one of each for a target."""

    names: tuple[str, ...]
    offset: Array
    step: Array

    def __post_init__(self) -> None:
        require_array("the targets' offset", self.offset, np.float32, (len(self.names),))
        require_array("the targets' step", self.step, np.float32, (len(self.names),))
        require(self.names and (self.step > 0).all(), "a target's step must be above zero.")

    def values(self, sums: Array) -> Array:
        """Takes (..., targets)."""
        return self.offset + sums.astype(np.float32, copy=False) * self.step

    def by_lead(self, sums: Array) -> Array:
        """From (rows, outputs) to (rows, leads, targets), in the user's units."""
        return self.values(sums.reshape(len(sums), sums.shape[1] // len(self.names), len(self.names)))


class Stepwise(Readout, frozen=True, dict=True):
    """sums = bias + weights @ (state - centre), after every sample. Outputs run lead by lead, then target by target.

    `leads` says how many steps ahead each group of outputs looks. `feeds` names, for each target, the channel
    whose next sample its first lead predicts, which is what lets a forecast close the loop. `bounds`, if any,
    are in the targets' own units, and the sums are clamped to the `limits` that follow from them.
    """

    targets: Targets
    centre: Array  # float32, or int16 in Q1.14
    weights: Array  # (outputs, units): float32 or int16
    bias: Array  # float32 or int32
    leads: tuple[int, ...] = (0,)
    feeds: tuple[int, ...] = ()
    learning: Learning | None = None
    bounds: Bounds = ()

    template = "regressor"
    answers_each = "step"

    @property
    def outputs(self) -> int:
        return len(self.bias)

    @property
    def integer(self) -> bool:
        return self.weights.dtype.kind == "i"

    @property
    def shift(self) -> int:
        return product_shift(len(self.centre))

    def scores(self, inputs: Array, engine: Engine) -> Array:
        return self.bounded(engine.sum_products(inputs - self.centre, self.weights, self.shift) + self.bias)

    def bounded(self, sums: Array) -> Array:
        """Takes (..., outputs)."""
        return np.minimum(np.maximum(sums, self._limits[0]), self._limits[1]) if self.bounds else sums

    def target_sums(self, values: Array) -> Array:
        """Targets in the user's units, as the sums that would give them."""
        with np.errstate(over="ignore"):
            sums = (values.astype(np.float32) - self.targets.offset) / self.targets.step
        return np.clip(sums, -TARGET_LIMIT, TARGET_LIMIT).astype(self.bias.dtype)

    def own_targets(self, series: Array) -> Array:
        """The channels that a forecaster predicts."""
        return series[:, self.feeds] if self.feeds else series

    def taught(self, inputs: Array, lessons: Array, engine: Engine) -> tuple["Adapted", Array]:
        return Adapted(self).taught(inputs, lessons, engine)

    def remembered(self) -> dict[str, Array]:
        return Adapted(self).remembered() if self.learning else {}

    def with_memory(self, members: Mapping[str, Array]) -> Self:
        """Answers need only the weights' upper halves, and nothing of a covariance."""
        weights, bias = members["weights"][:, :-1], members["weights"][:, -1].copy()
        weights = weights >> 16 if self.integer else weights
        return changed(self, weights=weights.astype(self.weights.dtype), bias=bias)

    def work(self) -> Work:
        """A term is a fetch, a product and a sum. Learning gathers, weighs again, and moves each weight."""
        learns, is_rls = bool(self.learning), bool(self.learning and self.learning.rule == "rls")
        terms = self.weights.size * (1 + 3.5 * learns) + is_rls * len(self.centre) ** 2
        terms += bool(self.bounds) * self.outputs
        return Work(
            time={"term" if self.integer else "float term": terms},
            code={"online learning": learns, "bounds": bool(self.bounds)},
            stack={"byte": self.centre.nbytes * (learns + is_rls)},
            table_bytes=self.weights.nbytes + self.bias.nbytes + self.centre.nbytes + 8 * len(self.bounds),
        )

    @cached_property
    def _limits(self) -> Array:
        return np.tile(self.limits(), len(self.leads))

    def limits(self) -> Array:
        """(2, targets): the lowest and highest sums, rounded inward so that no value passes its bound."""
        inward, targets = np.array([[1], [-1]], np.float32), self.targets
        ends = np.array(self.bounds, np.float32).T
        ends = np.where(np.isnan(ends), -inward * np.inf, ends)
        widest = TARGET_LIMIT if self.integer else FLOAT_LIMIT
        with np.errstate(over="ignore"):
            sums = (ends - targets.offset) / targets.step
            for _ in range(4):  # three roundings lie between a bound and its value
                outside = inward * targets.values(sums) < inward * ends
                sums = np.where(outside, np.nextafter(sums, inward * np.inf), sums)
        sums = np.clip(inward * np.ceil(inward * sums) if self.integer else sums, -widest, widest)
        return np.minimum(sums, sums[1]).astype(self.bias.dtype)

    def check(self, signal: Signal, reservoir: Reservoir | None, classes: int) -> None:
        require(reservoir is not None and not classes, "a regressor needs a reservoir, and has no classes.")
        assert reservoir is not None
        require(reservoir.features == 0, "a readout of every step pools nothing.")
        require(reservoir.max_steps > max(tap.frame for tap in reservoir.taps), "max_steps is out of range.")
        integer, count = reservoir.format.integer, len(self.targets.names)
        rising = self.leads == tuple(sorted(set(self.leads)))
        require(
            self.leads and rising and 0 <= self.leads[0] <= self.leads[-1] <= MAX_STEPS,
            "the leads must rise.",
        )
        shape = (len(self.leads) * count, reservoir.units)
        require(shape[0] <= MAX_OUTPUTS, f"a model has at most {MAX_OUTPUTS:,} outputs.")
        require_array("the states' centre", self.centre, np.int16 if integer else np.float32, shape[1:])
        require_array("the readout's weights", self.weights, self.centre.dtype.type, shape)
        require_array("the readout's bias", self.bias, np.int32 if integer else np.float32, shape[:1])
        fed = len(self.feeds) in (0, count) and all(0 <= c < len(signal.channels) for c in self.feeds)
        require(fed, "a target feeds a channel that does not exist.")
        limits = ((1 << POOLED_FRACTION) - 1, 32767, BIAS_LIMIT) if integer else (1e12, 1e12, 1e12)
        for values, limit in zip((self.centre, self.weights, self.bias), limits, strict=True):
            require(np.abs(values.astype(float)).max() <= limit, "an output could overflow.")
        require(len(self.bounds) in (0, count), "the bounds must be a pair for each target.")
        require(all(in_order(*pair) for pair in self.bounds), "a target's bounds are out of range.")
        if self.learning is not None:
            self._check_learning(self.learning)

    def _check_learning(self, learning: Learning) -> None:
        require(
            0 < learning.rate <= 1 and 0 < learning.floor <= 1 << 28, "the learning rate is out of range."
        )
        require(self.leads in ((0,), (1,)), "a chip learns from its latest state only, so horizon must be 1.")
        require(
            not self.integer or learning.floor == 2.0**learning.floor_bits >= 1, "the floor is out of range."
        )
        if learning.rule == "rls":
            require(
                not self.integer, "RLS needs precision='float'. An integer model learns with online='nlms'."
            )
            require(len(self.centre) <= MAX_RLS_UNITS, f"RLS on a chip takes at most {MAX_RLS_UNITS} units.")


class Adapted:
    """A Stepwise readout as it learns on a chip, with finer weights than a model's. It is taught in place."""

    def __init__(self, readout: Stepwise) -> None:
        assert readout.learning is not None
        self._readout, self._weights = readout, Weights(readout.learning, readout.weights, readout.bias)

    def scores(self, inputs: Array, engine: Engine) -> Array:
        sums = [self._weights.sums(row) for row in inputs - self._readout.centre]
        return self._readout.bounded(np.array(sums))

    def taught(self, inputs: Array, lessons: Array, engine: Engine) -> tuple[Self, Array]:
        sums = self._readout.target_sums(lessons)
        for row, wanted in zip(inputs - self._readout.centre, sums, strict=True):
            self._weights.learn(row, wanted)
        return self, np.zeros(len(lessons), np.int16)

    def remembered(self) -> dict[str, Array]:
        return self._weights.members()


class Overall(Readout, frozen=True):
    """Numbers for a whole recording: the sums of a linear readout on its pooled features."""

    targets: Targets
    linear: Linear

    template = "regressor"
    # As a Stepwise readout has them, so that what describes a regressor serves both.
    leads: ClassVar[tuple[int, ...]] = (0,)
    learning: ClassVar[None] = None
    bounds: ClassVar[Bounds] = ()

    @property
    def outputs(self) -> int:
        return self.linear.outputs

    @property
    def projection(self) -> Linear:
        return self.linear

    def scores(self, inputs: Array, engine: Engine) -> Array:
        return self.linear.scores(inputs)

    def check(self, signal: Signal, reservoir: Reservoir | None, classes: int) -> None:
        require(not classes, "a regressor has no classes.")
        self.linear.check(signal, reservoir, len(self.targets.names))


def in_order(low: float | None, high: float | None) -> bool:
    usable = all(end is None or abs(end) <= MAX_SAMPLE for end in (low, high))
    return usable and (low is None or high is None or low < high)


def bounds_in_words(low: float | None, high: float | None) -> str:
    sides = [f"at {side} {end:.7g}" for side, end in (("least", low), ("most", high)) if end is not None]
    return " and ".join(sides) or "unbounded"
