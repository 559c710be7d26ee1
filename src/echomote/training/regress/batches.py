"""Adds up the Gram matrices of a regressor's rows, here or, a few series at a time, on a cluster's workers."""

import copy
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from echomote.compute.resources import current, progress_bar
from echomote.engine.mapped import detached
from echomote.engine.recordings import BATCH_VALUES
from echomote.model import Array
from echomote.training.pooled.batches import PARTS_A_THREAD
from echomote.training.regress.rows import Rows
from echomote.training.regress.series import Series

MANY_ROWS = 100_000  # fewer are summed before a worker or a progress bar could start
MAX_SENT_VALUES = 8 * BATCH_VALUES  # of one series

# The rows before it, and consecutive series with their targets
Run = tuple[int, Iterable[tuple[Array, Array]]]


@dataclass(frozen=True)
class Stretches:
    rows: Rows
    edges: list[int]
    side: int

    def sum(self, run: Run, advance: Callable[[int], None] = lambda count: None) -> Array:
        """(stretches, side, side)"""
        (done, pairs), backend = run, current().backend
        grams = backend.full((len(self.edges) - 1, self.side, self.side), 0, np.float64)
        for pair in pairs:
            self.rows.restart()
            for block in map(backend.put, self.rows.take(*pair)):
                for gram, (start, stop) in zip(grams, pairwise(self.edges), strict=True):
                    if len(part := block[max(start - done, 0) : max(stop - done, 0)]):
                        gram += part.T @ part
                done += len(block)
                advance(len(block))
        return backend.get(grams)

    def sum_apart(self, run: Run) -> Array:
        """A worker's threads share this object, and the rows hold a reservoir's state."""
        return replace(self, rows=copy.deepcopy(self.rows)).sum(run)


def sum_stretches(series: Series, stretches: Stretches) -> list[Array]:
    """The last series is always run here, which leaves the rows at its end."""
    cluster, many, count = current().cluster, stretches.edges[-1] >= MANY_ROWS, len(series.inputs)
    before = np.cumsum([0, *series.rows]).tolist()
    values = series.lengths * ((series.channels or 0) + (series.width or 0))
    first, total = 0, np.zeros(())
    with progress_bar("Fitting", before[-1], many) as advance:
        if cluster and many and count > 1 and values.max() <= MAX_SENT_VALUES:
            ahead, first = PARTS_A_THREAD * cluster.threads(), count - 1
            spans = list(_spans(values[:first], min(BATCH_VALUES, values.sum() // ahead)))
            runs = (
                (before[span.start], [tuple(map(detached, series.pair(n))) for n in span]) for span in spans
            )
            with current().sharing(stretches, ahead) as spread:
                for grams, span in zip(spread(Stretches.sum_apart, runs), spans, strict=True):
                    total = total + grams
                    advance(before[span.stop] - before[span.start])
        return list(total + stretches.sum((before[first], map(series.pair, range(first, count))), advance))


def _spans(values: Array, enough: int) -> Iterator[range]:
    start = held = 0
    for number, size in enumerate(values.tolist(), 1):
        held += size
        if held >= enough or number == len(values):
            yield range(start, number)
            start, held = number, 0
