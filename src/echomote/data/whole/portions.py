"""Parses a long text table a run of lines at a time, in the dialect that the file shows as a whole."""

import mmap
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import IO, Any

from echomote.data.formats.delimited import Portion, read_portion
from echomote.data.formats.dialect import MOST_TITLE_LINES, find_dialect, sample_lines
from echomote.data.formats.text import emptied, has_open_quotes, is_delimited
from echomote.data.pieces import Job
from echomote.data.sources import File
from echomote.data.tables.table import Table
from echomote.errors import InputError

PORTION_BYTES = 2**21
_LAST_BYTES = 64  # stay in one portion, which can then tell a row of totals


class Unsettled(Exception):
    """Portions might give another result than the file as a whole."""


def parsed_portions(file: File, job: Job) -> Iterator[Table]:
    """Some may have no rows."""
    with tempfile.TemporaryFile() as text:
        _unpack(file, text, job)
        size, sample = text.tell(), _sample(text)
        if not is_delimited(sample, job):
            raise Unsettled
        text.seek(0)
        head = list(islice(text, (job.options.skip_rows or 0) + MOST_TITLE_LINES))
        dialect = find_dialect(b"".join(head), sample, file.name, job)
        top = sum(map(len, head[: dialect.first_line]))
        lines = 0
        for start, content in _portions(text, top, size):
            if b"\x1b" in content or has_open_quotes(content):
                raise Unsettled
            portion = Portion(lines, start + len(content) == size, partial(_holds, text, top, start))
            yield read_portion(content, portion, dialect, file.name, job)
            lines += content.count(b"\n") + (not start)


def _unpack(file: File, text: IO[bytes], job: Job) -> None:
    skipped = job.options.skip_rows or 0
    try:
        for block in file.utf8_blocks(job.options.encoding, PORTION_BYTES):
            text.write(emptied(block, skipped) if skipped else block)
            skipped = skipped and max(skipped - block.count(b"\n"), 0)
    except InputError:
        if job.options.encoding:  # UTF-16 with no byte-order mark can be decoded only at once
            raise Unsettled from None
        raise
    text.flush()


def _sample(text: IO[bytes]) -> list[str]:
    if not text.tell():
        return []
    with mmap.mmap(text.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        content: Any = mapped if len(mapped) > mmap.PAGESIZE else mapped[:]
        return sample_lines(content)


def _portions(text: IO[bytes], top: int, size: int) -> Iterator[tuple[int, bytes]]:
    """Each with its offset. The first takes in the `top` bytes above the data, and each ends before a line end."""
    start = 0
    while start < size:
        text.seek(max(start, top) + PORTION_BYTES)
        end = text.tell() + len(text.readline()) - 1
        end = size if end > size - _LAST_BYTES else end
        text.seek(start)
        yield start, text.read(end - start)
        start = end


def _holds(text: IO[bytes], top: int, end: int, word: bytes) -> bool:
    return any(word in content[0 if start else top :] for start, content in _portions(text, top, end))
