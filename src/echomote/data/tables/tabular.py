"""Turns a table into logs with their labelled intervals, or into the rows of a plain table."""

import re
from dataclasses import replace

import numpy as np

from echomote.data.limits import MAX_CHANNELS, refuse_beyond
from echomote.data.pieces import Marks, Piece
from echomote.data.stored import Runs
from echomote.data.tables.clock import Times, read_times
from echomote.data.tables.lines import could_be_lines, find_layout, is_archived, line_pieces
from echomote.data.tables.parting import log_starts
from echomote.data.tables.roles import Roles, cast_roles
from echomote.data.tables.table import Table
from echomote.data.tables.vocabulary import LABEL, SENSOR, words
from echomote.errors import InputError

_MOST_SENSORS = 32
_SENSOR_COLUMN = re.compile(r"sensor(?: ?(?:type|id|name))?")


def table_pieces(table: Table) -> list[Piece]:
    job = table.job
    if could_be_lines(table):
        wide = job.wide or find_layout([table], job)
        found = {"label_column"} if wide.label_column != job.options.label_column else set()
        table.job = replace(job, options=wide, remembered=job.remembered - found)
    if table.job.options.layout in ("ucr", "lines") or is_archived(table):
        return line_pieces(table)
    column = sensor_column(table)
    return _pieces(table) if column is None else _by_sensor(table, column)


def sensor_column(table: Table) -> int | None:
    """Where the rows of several sensors share a table, the column that says whose each is."""
    options = table.job.options
    for column, values in enumerate(table.columns if options.task != "rows" else ()):
        name = words(table.names[column]) if table.names else ""
        is_named = _SENSOR_COLUMN.fullmatch(name) is not None
        if isinstance(values, np.ndarray):
            if not is_named or name == "sensor":
                continue
        elif LABEL.fullmatch(name) or table.kind(column) != "text" or len(table.some(column)) > _MOST_SENSORS:
            continue
        marks = table.categories(column)
        if 1 < len(marks.texts) <= _MOST_SENSORS and table.name(column) not in options.label_columns:
            known = sum(SENSOR.search(text) is not None for text in marks.texts)
            take_turns = len(marks.changes()) > 4 * len(marks.texts) + len(table) / 100
            if (is_named and (known or take_turns)) or (take_turns and 2 * known > len(marks.texts)):
                return column
    return None


def _by_sensor(table: Table, column: int) -> list[Piece]:
    codes, names = table.categories(column)
    pieces = []
    for code, name in enumerate(names):
        own = table.take(np.flatnonzero(codes == code))
        if len(own) < 3:
            table.job.notes.leave_out("side logs", f"{table.file}, {name}")
            continue
        used = [at for at in range(len(own.columns)) if at != column and own.kind(at) != "missing"]
        own = own.select(used)
        pieces += [replace(piece, sensor=name) for piece in _pieces(own)]
    return pieces


def _pieces(table: Table) -> list[Piece]:
    roles = checked_roles(table)
    table, times = _sound_rows(table, roles)
    return cast_pieces(table, roles, table.matrix(roles.channels), times)


def checked_roles(table: Table) -> Roles:
    roles = cast_roles(table)
    cure = "If a row is a recording, pass --layout lines."
    refuse_beyond(MAX_CHANNELS, len(roles.channels), "channels", table.file, cure)
    return roles


def cast_pieces(table: Table, roles: Roles, values: np.ndarray, times: Times | None) -> list[Piece]:
    """Of a table with no bad rows, given the values of its channels."""
    job = table.job
    whole = Piece(
        values,
        table.file,
        channels=tuple(map(table.name, roles.channels)) if table.names or roles.chosen else None,
        chosen=roles.chosen,
        rate=table.rate,
        file=table.file,
        lines=table.lines,
        row=0,
        columns=roles.channels,
        remarks={table.name(column): table.categories(column) for column in roles.remarks} or None,
    )
    for option, columns in (("label_column", roles.labels), ("group_column", [roles.subject])):
        if columns and columns[0] is not None:
            job.notes.columns[option] = tuple(table.name(column or 0) for column in columns)
    if job.options.task == "regress" and roles.labels:
        whole.targets, whole.target_names = table.matrix(roles.labels), tuple(map(table.name, roles.labels))
    labelled = roles.labels and job.options.task not in ("regress", "forecast")
    labels = table.categories(roles.labels[0]) if labelled else None
    if job.options.task == "rows" or (
        times is None and labels and _is_plain(table, roles, whole, labels.codes)
    ):
        return [_rows(table, roles, whole, labels)]
    whole.marks = labels
    return _logs(table, roles, whole, times)


def _sound_rows(table: Table, roles: Roles) -> tuple[Table, Times | None]:
    """Converts the columns in use, drops the rows that fail, and gathers recordings that are interleaved."""
    options = table.job.options
    times = None if table.arrivals is None else Times(table.arrivals, True)
    if roles.time and options.task != "rows":
        times = read_times(table, roles.time, words(table.name(roles.time[0])))
    elif times is not None:
        table.job.notes.guess("time column", "the time before each line", "--time-column")
    for column in roles.channels + roles.labels * (options.task == "regress"):
        table.numbers(column)
    order = np.delete(np.arange(len(table)), list(table.bad_rows)) if table.bad_rows else None
    if order is not None and not len(order):
        raise InputError(f"{table.file} has no row that can be read.")
    key = roles.subject if roles.recording is None else roles.recording
    if key is not None and options.task != "rows" and (times is not None or roles.recording is not None):
        codes = table.categories(key)[0][slice(None) if order is None else order]
        if np.count_nonzero(codes[1:] != codes[:-1]) > max(len(codes) / 2, codes.max()):
            gathered = np.argsort(codes, kind="stable")
            order = gathered if order is None else order[gathered]
    if order is None:
        return table, times
    return table.take(order), times and times._replace(values=times.values[order])


def _is_plain(table: Table, roles: Roles, whole: Piece, codes: np.ndarray) -> bool:
    """Whether labelled rows with no times are separate examples, rather than the steps of recordings."""
    job = table.job
    if job.remembered or job.options.window or roles.recording is not None or job.options.task != "classify":
        return False
    runs = np.count_nonzero(codes[1:] != codes[:-1]) + 1
    plain = (runs > 1 and len(codes) < 4 * runs and len(codes) > 2 * len(table.blanks)) or runs > len(
        codes
    ) / 2 > 1
    if not plain and runs > 1 and job.alone and not job.task_given and runs == codes.max() + 1:
        # Sorted by class: in a log, but not in a table of examples, a row resembles the one before.
        longest = whole.values[codes == np.bincount(codes).argmax()]
        plain = not table.markers and np.diff(longest, axis=0).var(axis=0).sum() > longest.var(axis=0).sum()
    if plain and job.task_given:
        raise InputError(
            f"{table.file} is a plain table: it has no time column, and its label changes from row to row. "
            "Learn from rows with --model perceptron (task='rows'), "
            "or pass --layout lines if each row is a recording."
        )
    return bool(plain)


def _rows(table: Table, roles: Roles, whole: Piece, labels: Marks | None) -> Piece:
    whole.is_table = True
    if labels is not None:
        codes, names = labels
        if "" in names:
            place = table.place(int(np.argmax(codes == names.index(""))))
            raise InputError(f"{place}: no label. Give it one, or delete the row.")
        whole.step_labels = np.array(names)[codes]
    if roles.subject is not None:
        codes, names = table.categories(roles.subject)
        whole.step_groups = np.array(names)[codes]
    starts = {*table.markers, *table.blanks} - {0, len(table)}
    if roles.time or roles.recording is not None or table.arrivals is not None or starts:
        starts |= _key_changes(table, roles)
        if roles.time and table.kind(roles.time[0]) == "number":
            starts |= set((np.flatnonzero(np.diff(table.numbers(roles.time[0])) < 0) + 1).tolist())
        whole.starts = [0, *sorted(starts)]
    return whole


def _logs(table: Table, roles: Roles, whole: Piece, times: Times | None) -> list[Piece]:
    starts, pace = log_starts(table, times, _key_changes(table, roles))
    if times is not None and times.in_seconds:
        whole.times, whole.epoch, whole.tick = times.values, times.epoch, times.tick
        whole.rate = 1 / pace.step if pace else whole.rate
    elif times is not None:
        whole.first_tick = times.values[0]
    logs = whole.parted(starts)
    subjects = None if roles.subject is None else table.categories(roles.subject)
    for log in logs:
        log.group = subjects and subjects.texts[subjects.codes[log.row or 0]]
        log.marks = log.marks and _written_once(log.marks)
    if whole.marks or subjects:
        table.job.notes.layout("a long table")
    return logs


def _key_changes(table: Table, roles: Roles) -> set[int]:
    keys = [column for column in (roles.subject, roles.recording) if column is not None]
    return {row for column in keys for row in table.categories(column).changes()}


def _written_once(marks: Marks) -> Marks:
    """Carries down a label that stands on each recording's first row alone."""
    if "" not in marks.texts:
        return marks
    runs = marks.intervals()
    heads = [(start, label) for start, _, label in runs if label]
    once = all(end - start == 1 if label else start > 0 for start, end, label in runs)
    if len(runs) < 2 or not once or 2 * len(heads) > len(runs):
        return marks
    starts, labels = zip(*heads, strict=True)
    return Marks(Runs(np.array(starts), np.arange(len(heads)), len(marks.codes)), list(labels))
