"""Reads a text table. Lines that are not data are set aside first, so that Arrow parses the rest at once."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv

from echomote.data.formats.dialect import CONTINUED, Dialect, check_header, find_dialect, is_comment, split
from echomote.data.pieces import Job, NoRecordings, listed
from echomote.data.tables import cells
from echomote.data.tables.roles import holds_names
from echomote.data.tables.table import Table
from echomote.errors import InputError

_TOTALS = re.compile(rb'\n[ \t",;]*(?:grand )?(?:totals?|sum|mean|average)"?[ :]*"?[,;\t ].*\s*\Z', re.I)
_READING = re.compile(r"([^\W\d][\w ]*?) *[:=] *-?\d+\.\d")
_BLOCK_BYTES = 2**22
_SMALL_BYTES = 2**16


class Portion(NamedTuple):
    """Where some lines lie in their file. A later portion begins with the line end that follows the one before."""

    lines_before: int = 0
    is_last: bool = True
    came_before: Callable[[bytes], bool] = lambda text: False


@dataclass
class _Body:
    """The data lines of a file, and where the others were."""

    content: Any
    lines: np.ndarray
    blank_lines: list[int] = field(default_factory=list)
    marker_lines: list[int] = field(default_factory=list)
    readings: dict[str, int] = field(default_factory=dict)  # the first marker line with each named value
    open_start: int = 0  # the first line, if no header is above it
    open_end: int = 0  # the last line, if no line end follows it


def read_as_before(content: bytes, file: str, job: Job) -> Table | None:
    """A small file of nothing but numbers, under a header that was met before, needs no second look."""
    if len(content) >= _SMALL_BYTES:
        return None
    first, _, rest = content.partition(b"\n")
    header = first.decode() if first[:1] not in b"-0123456789" else None
    dialect = job.plain_dialects.get(header)
    if dialect is None or first.startswith(b"0,1,"):
        return None
    body = (content if header is None else rest).rstrip(b"\n")
    lines = np.arange(dialect.first_line + 1, dialect.first_line + body.count(b"\n") + 2, dtype=np.uint32)
    columns = _small_numbers(body, len(lines), dialect) if body else None
    return Table(file, job, dialect.names, columns, lines, decimal=dialect.decimal) if columns else None


def read_delimited(content: bytes, sample: list[str], file: str, job: Job) -> Table:
    dialect = find_dialect(content, sample, file, job)
    names = check_header(dialect, file)
    table = read_portion(content, Portion(), dialect, file, job)
    if not len(table):
        raise NoRecordings(f"{file} holds no whole row of numbers.")
    plain = dialect.first_line == (dialect.header is not None) and dialect.names == names
    plain = plain and dialect.separator == "," and len(dialect.kinds) > 2 and not dialect.rate
    if plain and all(_numeric(dialect, names, job)):
        job.plain_dialects[dialect.header] = dialect
    if dialect.rate:
        job.notes.guess("stated sample rate", f"{dialect.rate:g} Hz, above the data", "--sample-rate")
    return table


def read_portion(content: bytes, portion: Portion, dialect: Dialect, file: str, job: Job) -> Table:
    """It may have no rows."""
    names = check_header(dialect, file)
    if dialect.separator == " ":
        content = _single_spaced(content)
    elif b' "' in content[:_BLOCK_BYTES]:
        content = re.sub(
            re.escape(dialect.separator).encode() + b' +"', dialect.separator.encode() + b'"', content
        )
    body = _data_lines(content, portion, dialect, file, job)
    _check_readings(body, dialect, file, job)
    numeric = _numeric(dialect, names, job)
    parsed = _parse(body, dialect, numeric)
    if parsed is None:
        _mend(body, dialect, file, job)
        parsed = _parse(body, dialect, numeric) or _parse(body, dialect, (False,) * len(numeric))
    if not len(body.lines):
        parsed = [np.empty(0)] * len(numeric)
    if parsed is None:
        raise InputError(f"{file}: the quotes do not pair up. Remove the stray ones.")
    table = Table(file, job, names, parsed, body.lines, rate=dialect.rate, decimal=dialect.decimal)
    table.mark(body.blank_lines, body.marker_lines)
    return table


def _numeric(dialect: Dialect, names: list[str] | None, job: Job) -> tuple[bool, ...]:
    return tuple(
        kind == "number" and not holds_names(names[column] if names else "", column, job.options)
        for column, kind in enumerate(dialect.kinds)
    )


def _check_readings(body: _Body, dialect: Dialect, file: str, job: Job) -> None:
    """Between the rows lie more measurements than in them: the table is only a part of the data."""
    if len(body.readings) > max(len(dialect.kinds), 2) and job.options.layout != "table":
        raise InputError(
            f"{file}, line {min(body.readings.values())}: single readings ({listed(list(body.readings))}) lie "
            "between blocks of samples, and one recording cannot hold both. Log each to a file of its own, "
            "with times; or pass --layout table to read the blocks alone."
        )


def _single_spaced(content: bytes) -> bytes:
    content = content.replace(b"\t", b" ")
    while b"  " in content:
        content = content.replace(b"  ", b" ")
    return content.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")


@lru_cache(maxsize=64)
def _unusual_lines(separator: str, column: int) -> re.Pattern[bytes]:
    """Finds the lines that have no digit at the start of the column, or that begin like a comment."""
    mark = re.escape(separator)
    before = f"(?![#%/])(?:[^{mark}\\n]*{mark}){{{column}}}" if column else ""
    return re.compile(f'\\n(?!{before}[-+ ".]*[0-9])([^\\n]*)'.encode())


def _data_lines(content: bytes, portion: Portion, dialect: Dialect, file: str, job: Job) -> _Body:
    start, above = 0, portion.lines_before or dialect.first_line
    for _ in range(1 if portion.lines_before else above):
        start = content.find(b"\n", start) + 1
    searched = 0 if portion.lines_before else start  # the first row of a file is known to be data
    last_line = max(searched, content.rfind(b"\n", 0, len(content) - 8))
    if portion.is_last and (footer := _TOTALS.search(content, last_line)):
        line = above + content.count(b"\n", start, footer.start() + 1) + 1
        word = footer[0].strip(b'\n \t",;')[:3]
        if word not in content[start : footer.start()] and not portion.came_before(word):
            job.notes.leave_out("a row of totals", f"{file}, line {line}")
            content = content[: max(footer.start(), start)]
    anchor = next((at for at, kind in enumerate(dialect.kinds) if kind == "number"), 0)
    body = _Body(None, np.empty(0))
    view, kept, removed = memoryview(content), [], []
    number, counted = above + 1, start
    for found in _unusual_lines(dialect.separator, anchor).finditer(content, searched):
        number += _line_ends(content, counted, found.start(1))
        counted = found.start(1)
        role = _role(found[1].decode(), dialect)
        if role == "data":
            continue
        kept.append(view[start : found.start(1)])
        start = found.end() + 1
        removed.append(number)
        if role == "comment" and found[1].decode() != CONTINUED:
            job.notes.leave_out("title, unit and comment lines", f"{file}, line {number}")
        elif role != "comment":
            (body.blank_lines if role == "blank" else body.marker_lines).append(number)
        if role == "marker":
            job.notes.leave_out("marker lines", f"{file}, line {number}")
            for name in _READING.findall(found[1][:200].decode(errors="replace")):
                body.readings.setdefault(name, number)
    kept = [part for part in (*kept, view[start:]) if len(part)]
    body.content = kept[0] if len(kept) == 1 else b"".join(kept)
    last = number + _line_ends(content, counted, len(content))
    body.open_end = last if portion.is_last else 0
    if removed == [last]:
        body.lines = np.arange(above + 1, last, dtype=np.uint32)
    else:
        lines = np.arange(above + 1, last + 1, dtype=np.uint32)
        body.lines = np.delete(lines, np.array(removed, np.intp) - above - 1)
    if len(body.lines) and not (portion.lines_before or dialect.names):
        body.open_start = int(body.lines[0])
    return body


def _line_ends(content: bytes, start: int, end: int) -> int:
    """On a long stretch, NumPy is several times quicker than `bytes.count`."""
    if end - start < _SMALL_BYTES // 8:
        return content.count(b"\n", start, end)
    codes = np.frombuffer(content, np.uint8)[start:end]
    blocks = (codes[at : at + _SMALL_BYTES] for at in range(0, len(codes), _SMALL_BYTES))
    return sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks)


def _role(line: str, dialect: Dialect) -> str:
    if not line.strip(' \t",;\0\x1a' + dialect.separator):
        return "blank"
    if dialect.header and line.strip("\ufeff ").lower() == dialect.header.strip().lower():
        return "header"
    row = [cells.tidy(cell) for cell in split(line, dialect.separator)]
    is_error = re.match(r"#[A-Z/0]+[!?]?$", row[0]) and len(row) == len(dialect.kinds)
    if is_comment(line, dialect.kinds[0]) and not is_error:
        return "comment"
    if len(row) > 1 and dialect.names and set(row) - {""} == set(dialect.names) - {""}:
        return (
            "header" if [cell for cell in row if cell] == [name for name in dialect.names if name] else "data"
        )
    values = [cell for cell, kind in zip(row, dialect.kinds, strict=False) if kind in ("number", "stamp")]
    has_value = any(cell.strip("-") and cells.kind(cell) != "text" for cell in values)
    if len(row) != len(dialect.kinds) and dialect.kinds[0] == "number" and cells.kind(row[0]) == "text":
        has_value = 2 * sum(map(cells.is_number, row)) > len(row)
    whole_with_text = len(row) == len(dialect.kinds) and "text" in dialect.kinds and not any(values)
    return "data" if has_value or whole_with_text or is_error or row[0][:1].isdigit() else "marker"


@lru_cache(maxsize=64)
def _arrow_options(separator: str, decimal: str, numeric: tuple[bool, ...], block: int) -> dict[str, Any]:
    types = {str(at): pa.float64() if number else pa.string() for at, number in enumerate(numeric)}
    return {
        "read_options": csv.ReadOptions(column_names=list(types), use_threads=False, block_size=block),
        "parse_options": csv.ParseOptions(delimiter=separator),
        "convert_options": csv.ConvertOptions(column_types=types, decimal_point=decimal, check_utf8=False),
    }


def _small_numbers(content: Any, rows: int, dialect: Dialect) -> list[np.ndarray] | None:
    """Arrow takes longer to start than NumPy takes to finish."""
    with suppress(ValueError):
        lines = str(content, "utf-8").split("\n")
        values = np.loadtxt(lines, delimiter=dialect.separator, comments=None, ndmin=2)
        if values.shape == (rows, len(dialect.kinds)):
            return list(values.T)
    return None


def _parse(body: _Body, dialect: Dialect, numeric: tuple[bool, ...]) -> list[Any] | None:
    """The columns, or None if a line or a value does not fit."""
    is_small = 0 < len(body.content) < _SMALL_BYTES and all(numeric) and dialect.decimal != ","
    if is_small and (columns := _small_numbers(body.content, len(body.lines), dialect)):
        return columns
    block = max(_BLOCK_BYTES, 64 * len(numeric))
    options = _arrow_options(dialect.separator, dialect.decimal or ".", numeric, block)
    try:
        parsed = csv.read_csv(pa.BufferReader(body.content), **options)
    except pa.ArrowInvalid:
        return None
    if parsed.num_rows != len(body.lines):
        return None
    return [column.to_numpy() if column.type == pa.float64() else column for column in parsed.itercolumns()]


def _mend(body: _Body, dialect: Dialect, file: str, job: Job) -> None:
    """Evens out stray separators at the ends of lines, and rejects the lines that are cut off or too long."""
    mark, width = dialect.separator.encode(), len(dialect.kinds)
    needed = max(at for at, kind in enumerate(dialect.kinds) if kind != "missing") + 1
    kept, numbers = [], []
    for number, line in zip(body.lines.tolist(), bytes(body.content).split(b"\n"), strict=False):
        if b'"' in line or line.count(mark) != width - 1:
            row = split(line.decode(), dialect.separator)
            unclosed = line.count(b'"') % 2 and re.search(b"(^|" + re.escape(mark) + b')"[^"]*$', line)
            if unclosed or len(row) < needed or any(map(cells.tidy, row[width:])):
                at_an_end = number in (body.open_start, body.open_end)
                if len(row) < needed and at_an_end and not unclosed:
                    job.cut_off(f"{file}, line {number}")
                    continue
                problem = "a quote is never closed" if unclosed else _misfit(len(row), needed, dialect)
                cure = "The line looks cut off. Delete it" if len(row) < needed else "Correct the line"
                job.bad_row(f"{file}, line {number}", problem, cure)
                continue
            line = (
                line + mark * (width - len(row))
                if len(row) <= width
                else line.rsplit(mark, len(row) - width)[0]
            )
        kept.append(line)
        numbers.append(number)
    body.content, body.lines = b"\n".join(kept), np.array(numbers, np.uint32)


def _misfit(count: int, needed: int, dialect: Dialect) -> str:
    values = f"{count} value{'s' * (count != 1)}"
    if dialect.names:
        names = [name for name in dialect.names if name]
        return f"{values}, but the header has {max(needed, len(names))} ({', '.join(names[:12])})"
    return f"{values}, but the other lines have {needed}"
