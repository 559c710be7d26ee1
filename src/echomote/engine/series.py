"""Runs a reservoir along a series of any length, a piece at a time, and reads out every step."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from echomote.engine import native, reference
from echomote.model import Array, Model, Reservoir, Signal, changed
from echomote.model.formats import POOLED_FRACTION
from echomote.model.online import ordered_products
from echomote.model.regression import Bounds, Stepwise

CACHED_STATES = 1 << 16  # a piece's states stay in the second-level cache
WORK_AT_ONCE = 1 << 26  # weights times steps: some tens of milliseconds, after which Ctrl-C is seen
PADDED_OUTPUTS = 16  # the lanes of the widest vector


class Runner:
    """The state of a reservoir along one series, or after `join` along several. States are float32 or int32."""

    def __init__(self, signal: Signal, reservoir: Reservoir) -> None:
        self.signal, self.reservoir, self.engine = signal, reservoir, native.engine_name()
        self.size, self._dtype = reservoir.units, reference.working_type(reservoir.format)
        self._weights = sum(b.input_weights.size + b.recurrent_rows()[1].size for b in reservoir.blocks)
        self._arrange()
        self.reset()

    def _arrange(self) -> None:
        self._kernel: Any = None
        if self.engine != "numpy":
            self._kernel = native.extension().Series(
                native.make_plan(self.signal, self.reservoir), self.engine
            )

    def reset(self) -> None:
        self.done = np.zeros(1, np.int64)
        self.memories: Array = (
            np.zeros((1, self._kernel.memory_size), np.int32)
            if self._kernel
            else np.array([reference.ReservoirState(self.signal, self.reservoir)])
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kernel": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self.engine != "numpy":
            self.engine = native.engine_name()
        self._arrange()

    def fork(self) -> "Runner":
        """A copy that goes its own way."""
        twin = object.__new__(Runner)
        vars(twin).update(vars(self), done=self.done.copy(), memories=copy.deepcopy(self.memories))
        return twin

    @staticmethod
    def join(forks: Sequence["Runner"]) -> "Runner":
        joined = forks[0].fork()
        joined.done = np.concatenate([fork.done for fork in forks])
        joined.memories = np.concatenate([fork.memories for fork in forks])
        return joined

    def advance_all(self, values: Array) -> Array:
        """From (series, time, channels) float32 to (series, time, units)."""
        count, steps, _ = values.shape
        stride = max(1, WORK_AT_ONCE // (self._weights * count))
        if steps > stride:
            return np.hstack(
                [self.advance_all(values[:, at : at + stride]) for at in range(0, steps, stride)]
            )
        states: Array = np.empty((count, steps, self.size), self._dtype)
        if self._kernel:
            self._kernel.run(self.memories, self.done, np.ascontiguousarray(values), states.view(np.int32))
        else:
            for running, rows, series in zip(self.memories, states, values, strict=True):
                reference.run_into(rows, running, series)
        self.done += steps
        return states

    def advance(self, values: Array) -> Array:
        """From (time, channels) float32 to (time, units)."""
        return self.advance_all(values[None])[0]

    def widened(self, states: Array) -> Array:
        """As a readout takes them."""
        return (
            states << POOLED_FRACTION - self.reservoir.format.fraction if self.reservoir.bits == 8 else states
        )

    def pieces(self, values: Array) -> Iterator[tuple[slice, Array]]:
        """Advances through the values, and yields each piece's place and states."""
        stride = max(8, CACHED_STATES // self.size)
        for start in range(0, len(values), stride):
            rows = slice(start, start + stride)
            yield rows, self.advance(values[rows])


class Products:
    """A readout's weights, laid out for the vector kernels. Each sum is added up in the chip's order and precision."""

    def __init__(self, weights: Array, shift: int) -> None:
        self._weights, self._engine, integer = weights, native.engine_name(), weights.dtype.kind == "i"
        self._shift, (outputs, units) = shift if integer else -1, weights.shape
        padded = outputs + -outputs % PADDED_OUTPUTS
        self._columns = np.zeros((units, padded), np.int32 if integer else np.float32)
        self._columns[:, :outputs] = weights.T

    def of(self, features: Array) -> Array:
        if self._engine == "numpy":
            return np.stack([ordered_products(features, row, self._shift) for row in self._weights], -1)
        sums = np.empty((len(features), len(self._weights)), features.dtype)
        rows, columns, results = (each.view(np.int32) for each in (features, self._columns, sums))
        native.extension().sum_products(self._engine, rows, columns, self._shift, results)
        return sums


def sum_products(features: Array, weights: Array, shift: int) -> Array:
    """From (rows, units) to (rows, outputs)."""
    return Products(weights, shift).of(features)


class Reader:
    """A Stepwise readout that is asked many times, and so lays its weights out once."""

    def __init__(self, model: Model) -> None:
        self.readout = readout = model.readout_as(Stepwise)
        self._products = Products(readout.weights, readout.shift)
        self._centre = readout.centre.astype(readout.bias.dtype)
        self.values = readout.targets.by_lead

    def sums(self, runner: Runner, states: Array) -> Array:
        """From (rows, units) to (rows, outputs)."""
        products = self._products.of(runner.widened(states) - self._centre)
        return self.readout.bounded(products + self.readout.bias)

    def along(self, runner: Runner, series: Array) -> Array:
        """The sums after each sample of a float32 series."""
        sums = np.empty((len(series), self.readout.outputs), self.readout.bias.dtype)
        for rows, states in runner.pieces(series):
            sums[rows] = self.sums(runner, states)
        return sums


def with_bounds(model: Model, bounds: Bounds) -> Model:
    return model.with_readout(changed(model.readout, bounds=bounds))


def close_loop(reader: Reader, runner: Runner, first: Array, known: Array) -> Array:
    """Feeds predictions back in, and returns them: (series, steps, targets).

    `first` is each series' next value as predicted already. `known` is (series, steps, channels), and gives the
    channels that no target feeds.
    """
    path = np.empty((*known.shape[:2], first.shape[1]), np.float32)
    path[:, 0], feeds = first, list(reader.readout.feeds)
    for step in range(1, known.shape[1]):
        samples = known[:, step - 1 : step].copy()
        samples[:, 0, feeds] = path[:, step - 1]
        path[:, step] = reader.values(reader.sums(runner, runner.advance_all(samples)[:, 0]))[:, 0]
    return path


def states(signal: Signal, reservoir: Reservoir, recording: Array) -> Array:
    """(time, units) of one float32 recording, in the model's own number format."""
    return Runner(signal, reservoir).advance(recording).astype(reservoir.format.dtype, copy=False)
