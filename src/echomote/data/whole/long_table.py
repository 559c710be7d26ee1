"""Reads a long text table into logs on disk. Its portions are parsed, then outlined, and only then converted."""

import pickle
import tempfile
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import IO

import numpy as np

from echomote.data.options import SECONDS
from echomote.data.pieces import BadRow, Job, Marks, Piece
from echomote.data.sources import File
from echomote.data.stored import Runs, Stored, stacked
from echomote.data.tables.clock import is_count, moments, read_times, reject_untimed
from echomote.data.tables.lines import could_be_lines, is_archived
from echomote.data.tables.table import Table
from echomote.data.tables.tabular import cast_pieces, checked_roles, sensor_column
from echomote.data.tables.vocabulary import words
from echomote.data.whole.outline import Outline, Outliner, stacked_tables
from echomote.data.whole.portions import Unsettled, parsed_portions
from echomote.data.whole.spool import Spool
from echomote.errors import InputError

_DAY = SECONDS["d"]
_SAME_MOMENT = 1e-5  # seconds


def read_long_table(file: File, spool: Spool, job: Job) -> list[Piece] | None:
    """None for a file that must be seen as a whole."""
    trial, outliner = job.aside(), Outliner()
    blanks, markers = Counter[int](), []
    try:
        with tempfile.TemporaryFile() as parsed:
            for table in parsed_portions(file, trial):
                blanks.update({outliner.rows + row: count for row, count in table.blanks.items()})
                markers += [outliner.rows + row for row in table.markers]
                if len(table):
                    outliner.add(table)
                    pickle.dump(replace(table, job=None, blanks={}, markers=[]), parsed, 5)  # type: ignore[arg-type]
            if not outliner.rows:
                return None
            logs = _logs(outliner, parsed, blanks, markers, spool, trial)
    except Unsettled:
        return None
    job.notes.adopt(trial.notes)
    return logs


def _logs(
    outliner: Outliner, parsed: IO[bytes], blanks: dict[int, int], markers: list[int], spool: Spool, job: Job
) -> list[Piece]:
    try:
        conversion = _Conversion(outliner.outline(_again(parsed, job)), outliner, spool)
        for table in _again(parsed, job):
            conversion.add(table)
    except BadRow:
        raise
    except InputError:  # the other rows may settle it
        raise Unsettled from None
    return conversion.logs(blanks, markers)


def _again(parsed: IO[bytes], job: Job) -> Iterator[Table]:
    end = parsed.seek(0, 2)
    parsed.seek(0)
    while parsed.tell() < end:
        yield replace(pickle.load(parsed), job=job)


@dataclass
class _Portion(Table):
    """Its columns are of the outline's kinds, and its numbers have the file's decimal mark."""

    outline: Outline | None = None

    def kind(self, column: int) -> str:
        return self.outline.kind(column) if self.outline else super().kind(column)

    def _decimal_mark(self, column: int, codes: np.ndarray, texts: list[str]) -> str:
        mark = super()._decimal_mark(column, codes, texts)
        if mark != (self.decimal or "."):
            raise Unsettled
        return mark


@dataclass
class _Coded:
    """A column of names, with the same codes in every portion."""

    codes: dict[str, int] = field(default_factory=dict)
    parts: list[Runs] = field(default_factory=list)

    def add(self, marks: Marks) -> None:
        shared = np.array([self.codes.setdefault(text, len(self.codes)) for text in marks.texts], np.int32)
        self.parts.append(Runs.of(shared[marks.codes]))

    def marks(self) -> Marks:
        return Marks(Runs.stacked(self.parts), list(self.codes))


@dataclass
class _Converted(Table):
    coded: dict[int, Marks] = field(default_factory=dict)

    def categories(self, column: int) -> Marks:
        return self.coded[column]


class _Clock:
    """Gives every portion the unit, the order of dates and the first moment that the outline shows."""

    def __init__(self, outline: Outline, columns: list[int]) -> None:
        job, name = outline.job, words(outline.name(columns[0]))
        self.outline, self.columns = outline, columns
        self.settled, self.is_count = read_times(outline, columns, name), is_count(outline, columns, name)
        orders = [guess.value == "day first" for guess in job.notes.guesses if guess.what == "dates"]
        self.job = replace(job, options=replace(job.options, day_first=orders[0])) if orders else job
        self.last: tuple[Table, float] | None = None  # the latest row with a time, and its seconds

    def seconds(self, table: Table) -> np.ndarray:
        if self.is_count:
            seconds = table.numbers(self.columns[0]) * self.settled.tick
        else:
            seconds = self._moments(table) - self.settled.epoch
        reject_untimed(table, self.columns, seconds)
        return seconds

    def _moments(self, table: Table) -> np.ndarray:
        """A portion is read below the row before it. That row keeps its time, but for the midnights since the first."""
        own = table.select(self.columns)
        rows = stacked_tables([self.last[0], own] if self.last else [own])
        rows = replace(rows, job=self.job, _kinds=dict(enumerate(map(self.outline.kind, self.columns))))
        seconds = moments(rows, list(range(len(self.columns))))
        if self.last:
            days = np.round((self.last[1] - seconds[0]) / _DAY) * (seconds[0] < 2 * _DAY)
            if not abs(seconds[0] + days * _DAY - self.last[1]) < _SAME_MOMENT:
                raise Unsettled
            seconds = seconds[1:] + days * _DAY
        if len(timed := np.flatnonzero(np.isfinite(seconds))):
            self.last = own.take(timed[-1:]), seconds[timed[-1]]
        return seconds


class _Conversion:
    """Does to each portion what `table_pieces` does to a table, up to the parting of its logs."""

    def __init__(self, outline: Outline, outliner: Outliner, spool: Spool) -> None:
        if could_be_lines(outline) or is_archived(outline) or sensor_column(outline) is not None:
            raise Unsettled
        self.outline, self.spool = outline, spool
        self.roles = roles = checked_roles(outline)
        roles.remarks = [column for column in roles.remarks if not outliner.has_many_values(column)]
        self.clock = _Clock(outline, roles.time) if roles.time else None
        named: Iterable[int | None] = (*roles.labels, *roles.remarks, roles.subject, roles.recording)
        self.coded = {column: _Coded() for column in named if column is not None}
        self.values: list[Stored] = []
        self.times: list[Stored] = []
        self.lines: list[Stored] = []
        self.bad_rows: list[int] = []
        self.rows = 0

    def add(self, table: Table) -> None:
        table = _Portion(**vars(table), outline=self.outline)
        for column in self.outline.as_numbers:
            table.numbers(column)
        times = self.clock.seconds(table) if self.clock else None
        for column in self.roles.channels:
            table.numbers(column)
        bad = sorted(table.bad_rows)
        self.bad_rows += [self.rows + row for row in bad]
        self.rows += len(table)
        if len(bad) == len(table):
            return
        if bad:
            good = np.delete(np.arange(len(table)), bad)
            table, times = table.take(good), None if times is None else times[good]
        self.values.append(self.spool.add([table.matrix(self.roles.channels)]))
        self.lines.append(self.spool.add([np.asarray(table.lines)]))
        self.times += [] if times is None else [self.spool.add([times])]
        for column, coded in self.coded.items():
            coded.add(table.categories(column))

    def logs(self, blanks: dict[int, int], markers: list[int]) -> list[Piece]:
        if not self.values:
            raise Unsettled
        outline, roles, lines = self.outline, self.roles, stacked(self.lines)
        table = _Converted(outline.file, outline.job, outline.names, [lines], lines, rate=outline.rate)
        table.coded = {column: coded.marks() for column, coded in self.coded.items()}
        table.blanks = {row - bisect_left(self.bad_rows, row): count for row, count in blanks.items()}
        table.markers = [row - bisect_left(self.bad_rows, row) for row in markers]
        key = roles.subject if roles.recording is None else roles.recording
        if key is not None and len(table.coded[key].codes.starts) > len(table) / 2:
            raise Unsettled  # recordings take turns, and must be gathered
        times = self.clock.settled._replace(values=stacked(self.times)) if self.clock else None
        return cast_pieces(table, roles, stacked(self.values), times)
