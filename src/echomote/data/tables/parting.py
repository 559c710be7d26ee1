"""Finds the rows at which one recording of a table ends and the next begins."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from echomote.data.stored import Stored, blocks
from echomote.data.tables.clock import Times
from echomote.data.tables.pace import PAUSE_STEPS, STEPS_EXAMINED, Pace, caught_up, pace
from echomote.data.tables.table import Table
from echomote.errors import InputError

_SHORTEST_PAUSE = 0.5  # seconds
_JITTER_STEPS = 5
_LONGEST_BURST = 20_000  # samples, of a log that is not in memory

_Steps = Iterable[tuple[int, np.ndarray]]  # in blocks, each with its first row


def log_starts(table: Table, times: Times | None, known: set[int]) -> tuple[set[int], Pace | None]:
    """The rows that begin a log, with the `known` ones where a subject or the like changes; and the pace."""
    steps: _Steps = ()
    found = None
    if times is not None:
        between = [row - 1 for row in (*known, *table.markers) if 0 < row < len(table)]
        later = _steps(times.values, STEPS_EXAMINED + len(between))
        _, first = next(later)
        steps, between = chain([(0, first)], later), [row for row in between if row < len(first)]
        found = pace(np.delete(first, between) if between else first, _SHORTEST_PAUSE * times.in_seconds)
    return known | _other_starts(table, times, steps, found, known), found


def _steps(times: np.ndarray, count: int) -> Iterator[tuple[int, np.ndarray]]:
    count, first = count if isinstance(times, Stored) else len(times), None
    for start in range(0, len(times), count):
        some = times[start : start + count + _LONGEST_BURST + 1]
        steps = some[1:] - some[:-1]
        first = steps if first is None else first
        yield start, caught_up(steps, first)[:count]


def _other_starts(
    table: Table, times: Times | None, steps: _Steps, pace: Pace | None, known: set[int]
) -> set[int]:
    options = table.job.options
    reasons: dict[str, list[int]] = {}
    if not options.join:
        reasons["marker rows or repeated headers"] = table.markers
        reasons["empty rows"] = _parting_blanks(table, times, pace)
    if times is not None:
        explained = known.union(*reasons.values())
        reasons["restarts of time"] = _restarts(table, times.values, pace, explained)
    if times is not None and pace is not None:
        longest = options.gap or max(PAUSE_STEPS * pace.long_step, _SHORTEST_PAUSE * times.in_seconds)
        pauses = [row for start, some in steps for row in _rows_after(some > longest, start)]
        reasons[f"pauses over {longest:.2g}{' s' * times.in_seconds}"] = pauses
    starts: set[int] = set()
    for reason, rows in ({} if options.join else reasons).items():
        if new := {row for row in rows if 0 < row < len(table)} - starts - known:
            table.job.notes.guess(
                "recordings parted by", reason, "--gap, --join" if "pauses" in reason else "--join"
            )
            starts |= new
    return starts


def _rows_after(steps: np.ndarray, start: int) -> list[int]:
    return (steps.nonzero()[0] + (start + 1)).tolist()


def _parting_blanks(table: Table, times: Times | None, pace: Pace | None) -> list[int]:
    inside = {row: count for row, count in table.blanks.items() if 0 < row < len(table)}
    if len(inside) > 1 and len(inside) >= 0.9 * (len(table) - 1):  # double spacing: only a wider space parts
        usual = sorted(inside.values())[len(inside) // 2]
        inside = {row: count for row, count in inside.items() if count > usual}
    if times is None or pace is None:
        return list(inside)
    return [
        row for row in inside if not 0 <= times.values[row] - times.values[row - 1] <= 2.5 * pace.long_step
    ]


def _restarts(table: Table, times: np.ndarray, pace: Pace | None, explained: set[int]) -> list[int]:
    """Time that goes back a long way, or to where it began, is a restart. A small step back is jitter."""
    backward = [row for start, some in blocks(times, 1) for row in _rows_after(some[1:] < some[:-1], start)]
    unexplained = [row for row in backward if row not in explained]
    if unexplained and (
        table.job.options.task in ("regress", "forecast") or len(unexplained) > len(times) / 2
    ):
        raise InputError(
            f"{table.place(unexplained[0])}: time runs backwards. Sort the rows by time, or, if a new series "
            "starts here, put an empty row before it."
        )
    restarts, began = [], times[0]
    for row in backward:
        if (
            pace is None
            or times[row] <= began
            or times[row - 1] - times[row] > _JITTER_STEPS * pace.long_step
        ):
            restarts.append(row)
            began = times[row]
        elif row not in explained:
            table.job.notes.warn(
                f"{table.file}: time steps back a little in places. The rows keep the file's order."
            )
    return restarts
