"""The kernel perceptron in NumPy: the oracle for the native kernels and the device C."""

import numpy as np

from echomote.model import Array
from echomote.model import kernel as spec
from echomote.model.kernel import Grid, Kernel, Perceptron, Vectors


def next_random(state: int) -> int:
    """Marsaglia's xorshift on 16 bits, which visits every state but 0."""
    state ^= (state << 7) & 0xFFFF
    state ^= state >> 9
    return state ^ ((state << 8) & 0xFFFF)


def kernel_values(kernel: Kernel, distances: Array) -> Array:
    if kernel.table is not None:
        return _look_up(kernel.table, distances >> kernel.shift)
    # exp(-t) = exp(-t / 32)^32, with Taylor's series inside: no two C libraries agree on expf.
    exponent = distances * kernel.gain
    small = np.minimum(exponent, np.float32(spec.FLOAT_CUTOFF)) * np.float32(-1 / 32)
    value = small * np.float32(1 / 24)
    for coefficient in (1 / 6, 1 / 2, 1):
        value = (value + np.float32(coefficient)) * small
    value += np.float32(1)
    for _ in range(5):
        value *= value
    return np.where(exponent < spec.FLOAT_CUTOFF, value, np.float32(0))


def _look_up(table: Array, index: Array) -> Array:
    return np.where(index < len(table), table.take(index, mode="clip"), 0).astype(np.int32)


class VectorLearner:
    """Changes `codes` and `owners` in place. They have room for every vector that may be added."""

    def __init__(self, perceptron: Perceptron, codes: Array, owners: Array) -> None:
        assert isinstance(perceptron.memory, Vectors)
        self.perceptron, self.codes, self.owners = perceptron, codes, owners
        self.held, self.random = len(perceptron.memory.owners), perceptron.memory.random
        self.age = perceptron.memory.age
        self.number = np.int32 if perceptron.integer else np.float32

    def scores(self, rows: Array, scores: Array) -> None:
        for index, row in enumerate(rows):
            scores[index] = self._scan(row)[0]

    def learn(self, rows: Array, labels: Array, answers: Array) -> None:
        for index, (row, label) in enumerate(zip(rows, labels, strict=True)):
            scores, distances = self._scan(row)
            answers[index] = scores.argmax() if self.held else -1
            own, rival = scores[label], np.delete(scores, label).max()
            if own > (rival + rival if self.perceptron.rule == "pull" else rival):
                continue
            friends = self.owners[: self.held] == label
            if self.perceptron.rule == "pull" and self.held == self.perceptron.capacity and friends.any():
                self._pull_and_push(row, friends, distances)
            else:
                self._store(row, label)

    def _scan(self, row: Array) -> tuple[Array, Array]:
        gaps = self.codes[: self.held].astype(self.number) - row
        distances = np.cumsum(gaps * gaps, axis=1, dtype=self.number)[:, -1]  # sums in the chip's order
        scores = np.zeros(self.perceptron.classes, self.number)
        np.add.at(scores, self.owners[: self.held], kernel_values(self.perceptron.kernel, distances))
        if self.held:
            scores[self.owners[distances.argmin()]] += 1 if self.perceptron.integer else spec.FLOAT_VOTE
        return scores, distances

    def _draw(self, bits: int) -> int:
        self.random = next_random(self.random)
        return self.random & ((1 << bits) - 1)

    def _store(self, row: Array, label: int) -> None:
        capacity = self.perceptron.capacity
        slot = self.held
        while slot >= capacity:
            slot = self._draw((capacity - 1).bit_length())
        self.codes[slot], self.owners[slot] = row, label
        self.held = min(self.held + 1, capacity)

    def _pull_and_push(self, row: Array, friends: Array, distances: Array) -> None:
        schedule = self.perceptron.schedule
        shift = schedule.shift(self.age)
        self.age = min(self.age + 1, schedule.oldest)
        dither = self._draw(shift) if self.perceptron.integer else 0
        for group, sign in ((friends, 1), (~friends, -1)):
            if group.any():
                nearest = np.flatnonzero(group)[distances[group].argmin()]
                vector = self.codes[nearest].astype(self.number)
                gap = row - vector
                if self.perceptron.integer:
                    step = np.sign(gap) * ((np.abs(gap) + dither) >> shift)
                else:
                    step = gap * np.float32(2.0**-shift)
                self.codes[nearest] = np.clip(vector + sign * step, 0, self.perceptron.quantiser.top)


class GridLearner:
    """Changes `weights` in place."""

    def __init__(self, perceptron: Perceptron, weights: Array) -> None:
        assert isinstance(perceptron.memory, Grid)
        self.perceptron, self.weights, self.age = perceptron, weights, perceptron.memory.age
        places = np.indices([perceptron.memory.side] * perceptron.attributes).reshape(
            perceptron.attributes, -1
        )
        self.centres = places.T * perceptron.spacing + perceptron.spacing // 2

    def scores(self, rows: Array, scores: Array) -> None:
        for index, row in enumerate(rows):
            scores[index] = self._scan(row)[0]

    def learn(self, rows: Array, labels: Array, answers: Array) -> None:
        schedule = self.perceptron.schedule
        for index, (row, label) in enumerate(zip(rows, labels, strict=True)):
            scores, nearness = self._scan(row)
            answers[index] = scores.argmax() if self.age else -1
            others = np.delete(np.arange(len(scores)), label)
            rival = others[scores[others].argmax()]
            if scores[label] - scores[rival] > spec.GRID_MARGIN:
                continue
            shift = schedule.shift(self.age)
            self.age = min(self.age + 1, schedule.oldest)
            signs = np.zeros(len(scores), int)
            signs[label], signs[rival] = 1, -1
            steps = np.outer((nearness + (1 << shift >> 1)) >> shift, signs[-self.weights.shape[1] :])
            self.weights[:] = np.clip(self.weights + steps, -spec.GRID_WEIGHT_LIMIT, spec.GRID_WEIGHT_LIMIT)

    def _scan(self, row: Array) -> tuple[Array, Array]:
        kernel = self.perceptron.kernel
        assert kernel.table is not None
        nearness = _look_up(kernel.table, ((self.centres - row) ** 2 >> kernel.shift).sum(axis=1))
        scores = np.zeros(self.perceptron.classes, np.int32)
        scores[-self.weights.shape[1] :] = nearness @ self.weights
        return scores, nearness
