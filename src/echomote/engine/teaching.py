"""Runs and teaches a teachable readout, in the chip's own arithmetic."""

import msgspec
import numpy as np

from echomote.engine.kernel import perceptron_scores, teach_perceptron
from echomote.engine.readout import linear_scores
from echomote.engine.reference import rounded_shift
from echomote.errors import InputError
from echomote.model import Array, changed
from echomote.model import teaching as spec
from echomote.model.kernel import Vectors
from echomote.model.stream import ABSENT
from echomote.model.teaching import Embedding, Means, Slots, Teachable


def embed(embedding: Embedding, features: Array) -> Array:
    """(recordings, dimensions) points."""
    points = rounded_shift(linear_scores(embedding.linear, features), embedding.shift)
    return np.clip(points, -spec.POINT_LIMIT, spec.POINT_LIMIT).astype(np.int16)


def squared_distances(points: Array, means: Array) -> Array:
    """(points, means). Whole numbers of this size are exact in float64, so BLAS can add them up."""
    points, means = points.astype(np.float64), means.astype(np.float64)
    return np.square(points).sum(axis=1)[:, None] - 2 * points @ means.T + np.square(means).sum(axis=1)


def point_scores(readout: Teachable, points: Array) -> Array:
    """(points, outputs) int32; ABSENT for a class that has not been taught."""
    head = readout.head
    if not isinstance(head, Means):
        return np.where(
            np.isin(np.arange(readout.outputs), readout.present()), perceptron_scores(head, points), ABSENT
        )
    scores = np.full((len(points), readout.outputs), ABSENT, np.int32)
    scores[:, : readout.trained] = _scores(points, head.trained, head.spread)
    for slot in np.flatnonzero(head.slots.owners):
        spread = 0 if head.slots.spreads is None else int(head.slots.spreads[slot])
        scores[:, [head.slots.owners[slot] - 1]] = _scores(points, _coarse(head.slots.means[[slot]]), spread)
    return scores


def _scores(points: Array, means: Array, spread: int) -> Array:
    distances = squared_distances(points, means).astype(np.int64)
    return -(np.minimum(distances, spec.FARTHEST) * spec.USUAL_SCORE // spread if spread else distances)


def _coarse(means: Array) -> Array:
    return rounded_shift(means.astype(np.int32), spec.MEAN_FRACTION)


def teach(readout: Teachable, points: Array, labels: Array) -> Teachable:
    """Learns the points in order. `labels` are the positions of their classes."""
    head = readout.head
    if not isinstance(head, Means):
        return changed(readout, head=teach_perceptron(head, points, labels)[0])
    slots = _copied(head.slots)
    for point, label in zip(points.astype(np.int32), labels.tolist(), strict=True):
        slot = _claim(readout, slots, label)
        count = int(slots.counts[slot])
        if slots.spreads is not None and count:
            distance = min(int(np.square(point - _coarse(slots.means[slot])).sum()), spec.FARTHEST)
            spread = slots.spreads[slot] + _share(distance - slots.spreads[slot], count)
            slots.spreads[slot] = max(spread, spec.LEAST_SPREAD)
        slots.counts[slot] = count = min(count + 1, spec.MOST_EXAMPLES)
        slots.means[slot] = slots.means[slot] + _share(
            (point << spec.MEAN_FRACTION) - slots.means[slot], count
        )
    return changed(readout, head=changed(head, slots=slots))


def _share(gap: Array, count: int) -> Array:
    """gap / count to the nearest, with halves away from zero, so that a mean has no drift."""
    return np.sign(gap) * ((np.abs(gap) + count // 2) // count)


def _copied(slots: Slots) -> Slots:
    return Slots(*(None if array is None else array.copy() for array in msgspec.structs.astuple(slots)))  # type: ignore[arg-type]


def _claim(readout: Teachable, slots: Slots, label: int) -> int:
    """The class's slot; or else the first free one, started from what training knew of the class."""
    head = readout.head
    assert isinstance(head, Means)
    if label + 1 in slots.owners:
        return int(np.argmax(slots.owners == label + 1))
    if slots.owners.all():
        raise no_room(readout)
    slot = int(slots.owners.argmin())
    slots.owners[slot] = label + 1
    if label < readout.trained:
        slots.means[slot], slots.counts[slot] = head.trained[label] << spec.MEAN_FRACTION, head.prior
    if slots.spreads is not None:
        slots.spreads[slot] = head.spread
    return slot


def no_room(readout: Teachable) -> InputError:
    return InputError(
        f"all {readout.slots} slot(s) are taken, so nothing was learnt. Each new or adapted class needs one: "
        "forget a class, or train with a larger teachable."
    )


def forget(readout: Teachable, label: int) -> Teachable:
    """Drops all that the class was taught."""
    head = readout.head
    if isinstance(head, Means):
        slots = _copied(head.slots)
        freed = slots.owners == label + 1
        for array in msgspec.structs.astuple(slots):
            if array is not None:
                array[freed] = 0
        return changed(readout, head=changed(head, slots=slots))
    if label < readout.trained:
        raise InputError("a perceptron cannot forget one trained class. Forget everything taught instead.")
    assert isinstance(head.memory, Vectors)
    kept = head.memory.owners != label
    if not kept.any():
        return untaught(readout)
    memory = changed(head.memory, codes=head.memory.codes[kept], owners=head.memory.owners[kept])
    return changed(readout, head=changed(head, memory=memory))


def untaught(readout: Teachable) -> Teachable:
    head = readout.head
    if not isinstance(head, Means):
        return changed(readout, head=changed(head, memory=readout.untaught))
    slots = Slots.free(readout.slots, readout.embedding.dimensions, readout.detects)
    return changed(readout, head=changed(head, slots=slots))


def relearning(readout: Teachable) -> Teachable:
    """A detector in which training counts for nothing, once the next examples come."""
    readout = untaught(readout)
    assert isinstance(readout.head, Means)
    slots = _copied(readout.head.slots)
    slots.counts[_claim(readout, slots, 0)] = 0
    return changed(readout, head=changed(readout.head, slots=slots))
