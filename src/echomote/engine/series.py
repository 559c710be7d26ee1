"""Runs a reservoir along a series of any length, a piece at a time, and reads out every step."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from echomote.engine import native, reference
from echomote.model import Array, Model, Reservoir, Signal, changed
from echomote.model.formats import POOLED_FRACTION
from echomote.model.regression import Bounds, Overall, Stepwise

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
        self._memories: Array = (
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
        vars(twin).update(vars(self), done=self.done.copy(), _memories=copy.deepcopy(self._memories))
        return twin

    @staticmethod
    def join(forks: Sequence["Runner"]) -> "Runner":
        joined = forks[0].fork()
        joined.done = np.concatenate([fork.done for fork in forks])
        joined._memories = np.concatenate([fork._memories for fork in forks])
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
            self._kernel.run(self._memories, self.done, np.ascontiguousarray(values), states.view(np.int32))
        else:
            for running, rows, series in zip(self._memories, states, values, strict=True):
                reference.run_into(rows, running, series)
        self.done += steps
        return states

    def advance(self, values: Array) -> Array:
        """From (time, channels) float32 to (time, units)."""
        return self.advance_all(values[None])[0]

    def pieces(self, values: Array) -> Iterator[tuple[slice, Array]]:
        """Advances through the values, and yields each piece's place and states."""
        stride = max(8, CACHED_STATES // self.size)
        for start in range(0, len(values), stride):
            rows = slice(start, start + stride)
            yield rows, self.advance(values[rows])


class Reader:
    """A Stepwise readout, with each sum added up in the chip's order and precision."""

    def __init__(self, model: Model) -> None:
        assert isinstance(model.readout, Stepwise) and model.reservoir is not None
        self.readout, self._engine = model.readout, native.engine_name()
        self._widening = POOLED_FRACTION - model.reservoir.format.fraction if model.integer else 0
        self._centre = self.readout.centre.astype(self.readout.bias.dtype)
        outputs, units = self.readout.weights.shape
        self._columns = np.zeros((units, outputs + -outputs % PADDED_OUTPUTS), self.readout.bias.dtype)
        self._columns[:, :outputs] = self.readout.weights.T
        self._limits = (
            np.tile(self.readout.limits(), len(self.readout.leads)) if self.readout.bounds else None
        )

    def features(self, states: Array) -> Array:
        return (states << self._widening if self._widening else states) - self._centre

    def sums(self, states: Array) -> Array:
        """From (rows, units) to (rows, outputs)."""
        return self.bounded(self._free_sums(states))

    def bounded(self, sums: Array) -> Array:
        """Takes (..., outputs)."""
        return (
            sums if self._limits is None else np.minimum(np.maximum(sums, self._limits[0]), self._limits[1])
        )

    def _free_sums(self, states: Array) -> Array:
        readout, features = self.readout, self.features(states)
        if self._engine == "numpy":
            return (
                np.stack([sum_products(features, row, readout.shift) for row in readout.weights], -1)
                + readout.bias
            )
        sums = np.empty((len(states), readout.outputs), features.dtype)
        shift = readout.shift if readout.integer else -1
        native.extension().sum_products(
            self._engine, features.view(np.int32), self._columns.view(np.int32), shift, sums.view(np.int32)
        )
        return sums + readout.bias

    def values(self, sums: Array) -> Array:
        """From (rows, outputs) to (rows, leads, targets), in the user's units."""
        return self.readout.targets.values(sums.reshape(len(sums), len(self.readout.leads), -1))

    def along(self, runner: Runner, series: Array) -> Array:
        """The sums after each sample of a float32 series."""
        sums = np.empty((len(series), self.readout.outputs), self.readout.bias.dtype)
        for rows, states in runner.pieces(series):
            sums[rows] = self.sums(states)
        return sums


def with_bounds(model: Model, bounds: Bounds) -> Model:
    return changed(model, readout=changed(model.readout, bounds=bounds))  # type: ignore[no-any-return]


def scoring_part(model: Model) -> Model:
    """The model whose scores are the sums of an Overall readout."""
    assert isinstance(model.readout, Overall)
    return Model(model.signal, model.reservoir, model.readout.linear, None)


def sum_products(features: Array, weights: Array, shift: int) -> Array:
    """Over the last axis and in order, which `sum` would not promise for floats."""
    products = features * weights
    terms = products >> shift if products.dtype.kind == "i" else products
    return np.add.accumulate(terms, axis=-1, dtype=terms.dtype)[..., -1]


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
        path[:, step] = reader.values(reader.sums(runner.advance_all(samples)[:, 0]))[:, 0]
    return path


def states(signal: Signal, reservoir: Reservoir, recording: Array) -> Array:
    """(time, units) of one float32 recording, in the model's own number format."""
    return Runner(signal, reservoir).advance(recording).astype(reservoir.format.dtype, copy=False)
