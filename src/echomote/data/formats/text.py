"""From a text file to a table: evens out its lines, then reads it as delimited text or as a serial log."""

import re
from collections import Counter

from echomote.data.formats.delimited import read_as_before, read_delimited
from echomote.data.formats.dialect import CONTINUED, sample_lines
from echomote.data.formats.serial_log import has_prefixes, is_log, read_log, strip_prefixes
from echomote.data.pieces import EmptyFile, Job
from echomote.data.tables.lines import WIDE
from echomote.data.tables.table import Table

_NEITHER_QUOTE_NOR_LINE_END = bytes(set(range(256)) - set(b'"\n'))
_QUOTED = re.compile(rb'(?<![^,;|\t\n ])"(?:[^"]|"")*+"(?![^,;|\t\n ])')
_ROW_OF_NUMBERS = re.compile(rb"\n(?:[^\n]*[,;|\t])? *-?[\d.]+ *[,;|\t] *-?[\d.]+")
_VALUE = re.compile(r"[^\s,;|]+")


def text_table(content: bytes, file: str, job: Job) -> Table:
    options = job.options
    if not options.skip_rows and (table := read_as_before(content, file, job)):
        return table
    if options.skip_rows:
        content = emptied(content, options.skip_rows)
    if has_open_quotes(content):
        content = _a_line_a_row(content)
    sample = sample_lines(content)
    if not sample and content.strip().count(b"\n") == 0:
        raise EmptyFile.named(file)
    content, arrivals = strip_prefixes(content, sample)
    sample = sample if arrivals is None else sample_lines(content)
    if options.layout == "log" or (options.layout is None and is_log(sample)):
        job.notes.layout("a serial log")
        table = read_log(content, file, job)
    else:
        if _is_ragged(sample, job):
            content = _padded(content, sample[-1], job)
            sample = sample_lines(content)
        table = read_delimited(content, sample, file, job)
    if arrivals is not None and table.lines is not None and options.time_column != "none":
        table.arrivals = arrivals[table.lines - 1]
    return table


def emptied(content: bytes, lines: int) -> bytes:
    """Skipped lines are not removed, so that line numbers stay true."""
    *skipped, rest = content.split(b"\n", lines)
    return b"\n" * len(skipped) + rest * (len(skipped) == lines)


def has_open_quotes(content: bytes) -> bool:
    """Whether a line ends between quotes."""
    return b'"' in content and b'"' in content.translate(None, _NEITHER_QUOTE_NOR_LINE_END).replace(
        b'""', b""
    )


def is_delimited(sample: list[str], job: Job) -> bool:
    """Whether `text_table` would take the lines as they are, as a row each."""
    if not sample or job.options.layout not in (None, "table") or has_prefixes(sample):
        return False
    return job.options.layout == "table" or not (is_log(sample) or _is_ragged(sample, job))


def _a_line_a_row(content: bytes) -> bytes:
    """Makes spaces of the line breaks in quoted cells. Two stray quotes with rows between them are no cell."""

    def flattened(cell: re.Match[bytes]) -> bytes:
        return cell[0] if _ROW_OF_NUMBERS.search(cell[0]) else cell[0].replace(b"\n", b"\r")

    rows = _QUOTED.sub(flattened, content).split(b"\n")
    return b"\n".join(row.replace(b"\r", b" ") + f"\n{CONTINUED}".encode() * row.count(b"\r") for row in rows)


def _is_ragged(sample: list[str], job: Job) -> bool:
    """Whether the lines are recordings of several lengths."""
    asked = job.options.layout in ("lines", "ucr")
    if not sample or not (asked or (job.options.layout is None and len(sample[-1]) > 2 * WIDE)):
        return False
    if not asked and len(_VALUE.findall(sample[-1])) <= WIDE:
        return False
    widths = Counter(
        len(re.findall(r"[;|\t]" if ";" in line else r"[,|\t]|(?<=\d) +", line)) for line in sample
    )
    return asked or max(widths.values()) <= len(sample) / 2


def _padded(content: bytes, example: str, job: Job) -> bytes:
    mark = (job.options.separator or next((mark for mark in "\t;|," if mark in example), " ")).encode()
    lines = [line.rstrip(b" " + mark) for line in content.split(b"\n")]
    widths = [len(line.split(None if mark == b" " else mark)) for line in lines]
    most = max(widths)
    is_data = re.compile(rb"\d[^\d]{1,3}\d").search
    for at, (line, width) in enumerate(zip(lines, widths, strict=True)):
        if width < most and is_data(line[-64:]):
            end = line.rfind(mark) if re.search(rb"[^\d.]", line[-1:]) else len(line)  # a label may come last
            lines[at] = line[:end] + (mark + b"nan") * (most - width) + line[end:]
    return b"\n".join(lines)
