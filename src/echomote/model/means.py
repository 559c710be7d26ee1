"""Classes as means among points, and the slots in which a device learns more. docs/teaching.md is the specification."""

from collections.abc import Mapping
from typing import Self

import numpy as np

from echomote.errors import InputError
from echomote.model.formats import rounded_shift
from echomote.model.readout import Engine
from echomote.model.stage import Array, Stage, changed, require, require_array

POINT_LIMIT = 2047  # so that a squared distance in 64 dimensions stays under 2^30
MEAN_FRACTION = 4  # a slot's mean has this many more bits than a point
MOST_EXAMPLES = 64  # a slot's count stops here, so a new example always has 1/64 of the say
MOST_CAUTION = 4  # so that a distance times this fits 32 bits

USUAL_SCORE = 256  # what a detector gives, negated, at the mean distance of normal data
FARTHEST = (1 << 22) - 1  # a detector's distances saturate here, so that they can be scaled in 32 bits
LEAST_SPREAD = 64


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

    A trained mean counts as `prior` examples. With a `spread`, distances are measured in its units. A new class
    scores `head_start` more, as the embedding was not fitted to keep it close together.

    With `caution`, an adapted class keeps its trained mean too. Its distance is then the lesser of that to the trained
    mean and `caution` times that to its slot's, so lessons count only for recordings that are much like them.
    """

    trained: Array
    prior: int
    slots: Slots
    spread: int = 0
    head_start: int = 0
    caution: int = 0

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
        require(0 <= self.head_start <= FARTHEST * (not self.spread), "the head start is out of range.")
        require(0 <= self.caution <= MOST_CAUTION * (not self.spread), "the caution is out of range.")
        owners = slots.owners[slots.owners > 0].tolist()
        require(len(set(owners)) == len(owners), "two slots hold the same class.")
        require((slots.spreads is None) != bool(self.spread), "the slots do not suit the model.")
        if slots.spreads is not None:
            require_array("the slots' spreads", slots.spreads, np.int32, (slot_count,))
            spreads = np.append(slots.spreads[slots.owners > 0], self.spread)
            require(spreads.min() >= LEAST_SPREAD and spreads.max() <= FARTHEST, "a spread is out of range.")

    @property
    def capacity(self) -> int:
        """The means that a point is compared with before any teaching."""
        return len(self.trained)

    def present(self) -> Array:
        owners = self.slots.owners
        return np.union1d(np.arange(len(self.trained)), owners[owners > 0].astype(int) - 1)

    def remembered(self) -> dict[str, Array]:
        spreads = {} if self.slots.spreads is None else {"spreads": self.slots.spreads}
        return spreads | {"means": self.slots.means, "owners": self.slots.owners, "counts": self.slots.counts}

    def with_memory(self, members: Mapping[str, Array]) -> Self:
        return changed(self, slots=Slots(**members))

    def scores(self, points: Array, engine: Engine) -> Array:
        """A column for each trained class and each slot. Those of classes that are not present are 0."""
        slots, trained = self.slots, len(self.trained)
        scores = np.zeros((len(points), trained + len(slots.owners)), np.int32)
        scores[:, :trained] = _scores(points, self.trained, self.spread)
        for slot in np.flatnonzero(slots.owners):
            spread = 0 if slots.spreads is None else int(slots.spreads[slot])
            label = int(slots.owners[slot]) - 1
            taught = _scores(points, _coarse(slots.means[[slot]]), spread)[:, 0]
            if label >= trained:
                taught += self.head_start
            elif self.caution:
                taught = np.maximum(scores[:, label], self.caution * taught)
            scores[:, label] = taught
        return scores

    def taught(self, points: Array, labels: Array, engine: Engine) -> tuple[Self, Array]:
        slots = Slots(**self._copied())
        for point, label in zip(points.astype(np.int32), labels.tolist(), strict=True):
            slot = self._claim(slots, label)
            count = int(slots.counts[slot])
            if slots.spreads is not None and count:
                distance = min(int(np.square(point - _coarse(slots.means[slot])).sum()), FARTHEST)
                spread = slots.spreads[slot] + _share(distance - slots.spreads[slot], count)
                slots.spreads[slot] = max(spread, LEAST_SPREAD)
            slots.counts[slot] = count = min(count + 1, MOST_EXAMPLES)
            gap = (point << MEAN_FRACTION) - slots.means[slot]
            slots.means[slot] = slots.means[slot] + _share(gap, count)
        return changed(self, slots=slots), np.zeros(len(labels), np.int16)

    def without(self, label: int | None) -> Self:
        """Frees the class's slot, or with None every slot."""
        members = self._copied()
        for array in members.values():
            array[slice(None) if label is None else self.slots.owners == label + 1] = 0
        return self.with_memory(members)

    def relearning(self) -> Self:
        """A detector in which training counts for nothing, once the next examples come."""
        slots = self.without(None).slots
        slots.counts[self._claim(slots, 0)] = 0
        return changed(self, slots=slots)

    def _copied(self) -> dict[str, Array]:
        return {name: array.copy() for name, array in self.remembered().items()}

    def _claim(self, slots: Slots, label: int) -> int:
        """The class's slot; or else the first free one, started from what training knew of the class."""
        if label + 1 in slots.owners:
            return int(np.argmax(slots.owners == label + 1))
        if slots.owners.all():
            raise no_room(len(slots.owners))
        slot = int(slots.owners.argmin())
        slots.owners[slot] = label + 1
        if label < len(self.trained):
            slots.means[slot], slots.counts[slot] = self.trained[label] << MEAN_FRACTION, self.prior
        if slots.spreads is not None:
            slots.spreads[slot] = self.spread
        return slot


def no_room(slots: int) -> InputError:
    return InputError(
        f"all {slots} slot(s) are taken, so nothing was learnt. Each new or adapted class needs one: "
        "forget a class, or train with a larger teachable."
    )


def squared_distances(points: Array, means: Array) -> Array:
    """(points, means). Whole numbers of this size are exact in float64, so BLAS can add them up."""
    points, means = points.astype(np.float64), means.astype(np.float64)
    return np.square(points).sum(axis=1)[:, None] - 2 * points @ means.T + np.square(means).sum(axis=1)


def _scores(points: Array, means: Array, spread: int) -> Array:
    distances = squared_distances(points, means).astype(np.int64)
    return -(np.minimum(distances, FARTHEST) * USUAL_SCORE // spread if spread else distances)


def _coarse(means: Array) -> Array:
    return rounded_shift(means.astype(np.int32), MEAN_FRACTION)


def _share(gap: Array, count: int) -> Array:
    """gap / count to the nearest, with halves away from zero, so that a mean has no drift."""
    return np.sign(gap) * ((np.abs(gap) + count // 2) // count)
