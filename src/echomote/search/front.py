"""The models that a search offers, from the cheapest to the best, and the one of them that it keeps."""

from collections.abc import Sequence

import numpy as np

from echomote.model import Array
from echomote.search.trials import Record

COSTS = ("flash_bytes", "ram_bytes", "cost")
MOST_ROWS = 10
WORTH_A_ROW = 0.9  # of the next one's cost
WIDEST_GAP = 0.3  # in quality, from the best row


def quality(record: Record) -> float:
    """What people are shown: a point of accuracy is 0.01, as is a point of a regressor's R^2."""
    return float(record["accuracy"] if "accuracy" in record else -record.get("nmse", -record["score"]))


def merit(record: Record) -> tuple[float, float]:
    """Accuracies often tie, and then the smooth score decides."""
    return quality(record), record["score"]


def _expenses(records: Sequence[Record]) -> Array:
    """Each cost counts as its share of the largest. Without a chip, the cost is the number of units."""
    costs = np.array(
        [
            [each[name] for name in COSTS if name in each] or [np.sum(each["params"].get("units") or 0)]
            for each in records
        ]
    )
    return (costs / np.maximum(costs.max(axis=0), 1)).sum(axis=1)


def by_cost(records: Sequence[Record]) -> list[Record]:
    return [records[index] for index in np.argsort(_expenses(records), kind="stable")]


def choose(offered: Sequence[Record], tolerance: float) -> tuple[list[Record], Record]:
    """The front, on which each costs more and is better than the last; and the cheapest of those that is within
    `tolerance` points of the best."""
    front: list[Record] = []
    for record in by_cost(sorted(offered, key=merit, reverse=True)):
        if not front or merit(record) > merit(front[-1]):
            front.append(record)
    enough = quality(front[-1]) - tolerance / 100 - 1e-12
    kept = next(each for each in front if quality(each) >= enough) if tolerance else front[-1]
    rows = [front[-1]]
    *expenses, dearer = _expenses(front)
    for each, expense in zip(front[-2::-1], expenses[::-1], strict=True):
        is_useful = quality(each) > quality(front[-1]) - WIDEST_GAP
        if each is kept or (is_useful and expense < WORTH_A_ROW * dearer):
            rows, dearer = [each, *rows], expense
    while len(rows) > MOST_ROWS:
        spare = [index for index in range(1, len(rows) - 1) if rows[index] is not kept]
        del rows[min(spare, key=lambda index: quality(rows[index]) - quality(rows[index - 1]))]
    return rows, kept
