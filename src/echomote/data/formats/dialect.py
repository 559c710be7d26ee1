"""Works out how a text table is written: its separator, its columns' kinds, its header and its first row."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice, pairwise

from echomote.data.pieces import Job, NoRecordings, typed
from echomote.data.tables import cells
from echomote.data.tables.table import HEXADECIMAL
from echomote.data.tables.vocabulary import RATE, words
from echomote.errors import InputError

COMMENTS = ("#", "//", "%", "```")
CONTINUED = "//"  # stands for a line that a quoted cell ran on into
_HASH_LABEL = re.compile(r"#[^\s,;|]+ ?[,;|\t].*\d")
_STATED_RATE = re.compile(
    r"(?P<name>[a-z][a-z _]*?)(?P<unit>[(\[]k?hz[)\]])?[\s:=,;\"']+"
    r"(?P<rate>\d{1,3}(?:[, ]\d{3}(?!\d))+|\d+(?:[.,]\d+)?(?:e[-+]?\d)?)(?:,(?=k?hz))? *(?P<after>[a-z/]*)",
    re.IGNORECASE,
)
_HERTZ = {"": 1, "hz": 1, "khz": 1000, "sps": 1, "ksps": 1000, "samples/s": 1}
_SPREADSHEET_ERROR = re.compile(r"#(?:DIV/0|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!)")
_RATE_IN_HZ = re.compile(r"^(?:rate|freq|frequency)$|\b(?:sampled|recorded|logged) at$")
_SAMPLED_LINES = 12
_SHORT_FILE_BYTES = 2000
MOST_TITLE_LINES = 1000
_SEPARATOR_NAMES = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
_UNIT = re.compile(r"|-|[(\[].*[)\]]|[mµμunk]?[sgtvam]|sec|hz|deg|rad|dps|%|°\w?|h?pa|units?|\S+/\S+", re.I)
_NO_NAME = re.compile(r"-*|[\w ]+[:=] *-?\d[\d.]*")  # a marker, or a reading
_DIGIT = re.compile(r"\d")
_SPACED_DECIMAL_COMMAS = re.compile(
    r"\s*(?:[^\s,]+ +)*-?\d+,\d+(?: +[^\s,]+)* +-?\d+,\d+(?: +[^\s,]+(?:,\d+)?)*\s*"
)


@dataclass(frozen=True)
class Dialect:
    separator: str
    kinds: list[str]  # of each column, as `cells.kind` names them
    decimal: str | None
    names: list[str] | None
    header: str | None  # as written, to recognise it when it is repeated
    first_line: int  # of the data, counted from 0
    rate: float | None  # as the lines above the data state it


def sample_lines(content: bytes) -> list[str]:
    """Lines with a digit from all through a file, so that neither a long title nor a footer misleads."""
    if len(content) < _SHORT_FILE_BYTES:
        lines = content.split(b"\n")
    else:
        found = {}
        for position in range(0, len(content), len(content) // _SAMPLED_LINES):
            start, end = content.rfind(b"\n", 0, position) + 1, content.find(b"\n", position)
            found[start] = content[start : end if end >= 0 else None]
        lines = list(found.values())
    texts = [line.decode() for line in lines]
    return [text for text in texts if _DIGIT.search(text) and not is_comment(text, "text")]


def is_comment(line: str, first_kind: str) -> bool:
    """Where the first column holds text, a line may begin with a label such as #1."""
    if not line.lstrip().startswith(COMMENTS):
        return False
    return not (_SPREADSHEET_ERROR.match(line) or (first_kind == "text" and _HASH_LABEL.match(line)))


def stated_rate(lines: list[str]) -> float | None:
    """From such as "Sample rate: 50 Hz". A bare "rate" needs its unit, as it could be the baud rate."""
    for found in (found for line in lines for found in _STATED_RATE.finditer(line[:1000])):
        name, unit = words(found["name"]), (found["unit"] or found["after"]).lower().strip("([])")
        is_rate = RATE.fullmatch(" ".join(name.removesuffix(" hz").split()[-2:])) or (
            unit and _RATE_IN_HZ.search(name)
        )
        number = cells.to_number(found["rate"], ".") or cells.to_number(found["rate"], ",")
        if is_rate and number and unit in (*_HERTZ, "ms"):
            return 1000 / number if unit == "ms" else number * _HERTZ[unit]
    return None


def split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = line.replace("\t", " ").strip()
    if '"' not in line:
        return line.split(None if separator == " " else separator)
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return line.split(separator)


def _row(line: str, separator: str) -> list[str]:
    return [cells.tidy(cell) for cell in split(line, separator)]


def _used(row: list[str]) -> int:
    """The cells up to the last that holds something."""
    return next((len(row) - back for back, cell in enumerate(reversed(row)) if cell), 0)


def _separator(lines: list[str], decimal: str | None) -> str | None:
    """The first mark that parts most lines into cells with a number among them. None: there is one column."""
    for mark in _SEPARATOR_NAMES:
        holding = [line for line in lines if mark in line.strip(" ,;" if mark != "," else " ")]
        if 2 * len(holding) < len(lines) or (mark == "\t" and re.search(r"[,;]\t", holding[-1])):
            continue
        spaced = " " in holding[-1].strip() and all(
            map(_SPACED_DECIMAL_COMMAS.fullmatch, holding[1:] or holding)
        )
        if mark == "," and (spaced or (decimal == "," and '"' not in holding[-1])):
            continue
        fitting = 0
        for line in holding:
            if mark == " ":
                kinds = [cells.kind(cell) for cell in _row(line, mark)]
                fitting += "number" in kinds and 2 * kinds.count("text") <= len(kinds)
            else:
                fitting += any(cells.is_number(cells.tidy(cell)) for cell in split(line, mark))
            if 2 * fitting >= len(lines):
                return mark
    return None


def _column_kinds(rows: list[list[str]]) -> list[str]:
    kinds = []
    for column in zip(*rows, strict=True):
        if cells.is_number(column[-1]) and cells.is_number(column[len(column) // 2]):
            kinds.append("number")
            continue
        found = [cells.kind(cell) for cell in column]
        best = max(("number", "stamp", "text"), key=found.count)
        kinds.append(best if best in found else "missing")
    return kinds


def find_dialect(content: bytes, lines: list[str], file: str, job: Job) -> Dialect:
    """`lines` are the `sample_lines` of the content."""
    options = job.options
    separator = options.separator or (lines and _separator(lines, options.decimal)) or None
    dialect = _dialect(content, lines, separator, file, job)
    one_name = dialect.names is not None and len(dialect.names) == 1
    if separator == "," and one_name and len(dialect.kinds) == 2 and not options.separator:
        dialect, separator = _dialect(content, lines, None, file, job), None
    if separator and not options.separator:
        job.notes.guess("separator", _SEPARATOR_NAMES[separator], "--separator")
    if dialect.decimal == "," and not options.decimal:
        job.notes.guess("decimal mark", "comma", "--decimal")
    if options.header is None:
        job.notes.guess("header", "yes" if dialect.names else "none", "--header, --no-header")
    return dialect


def _dialect(content: bytes, lines: list[str], separator: str | None, file: str, job: Job) -> Dialect:
    separator = separator or ";"  # a single column: any mark will do that numbers do not hold
    rows = [row for line in lines if any(map(cells.is_number, row := _row(line, separator)))]
    if not rows or 3 * len(rows) < len(lines):
        raise NoRecordings(_why_no_rows(lines, file))
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda count: (widths[count], count))
    rows = [row for row in rows if len(row) == width]
    kinds = _column_kinds(rows)
    decimal = job.options.decimal
    if decimal is None and (separator != "," or '"' in lines[-1]):
        decimal = cells.decimal_mark(cell for row in rows for cell in row if cells.is_number(cell))
        decimal = decimal or ("," if separator == ";" else None)
        if separator in ";\t" and _could_be_grouped(rows):
            decimal = ","  # the columns with points are then read as text, and asked about
    head = _head(content, separator, kinds, job)
    at, names = _header(head, separator, kinds, rows, job)
    first = _first_data_line(head, at, separator, kinds)
    for number, line in enumerate(head[:first]):
        if number != at and line.strip(' \t",;') and line != CONTINUED:
            job.notes.leave_out("title, unit and comment lines", f"{file}, line {number + 1}")
    return Dialect(
        separator, kinds, decimal, names, None if at is None else head[at], first, stated_rate(head[:first])
    )


def _could_be_grouped(rows: list[list[str]]) -> bool:
    dotted = [cell for row in rows for cell in row if "." in cell and cells.is_number(cell)]
    return all(map(cells.could_be_thousands, dotted)) and any(
        map(cells.could_be_whole, zip(*rows, strict=True))
    )


def _why_no_rows(lines: list[str], file: str) -> str:
    if cells.are_hexadecimal({cell for line in lines for cell in re.findall(r"\w+", line)}):
        return f"{file} {HEXADECIMAL}"
    for mark in set(re.findall(r"(?<=\d)[!-*/:<-@\\^_~](?=-?\d)", "".join(lines[-1:]))):
        if all(map(cells.is_number, _row(lines[-1], mark))):
            return f"{file} holds no rows of numbers. If {mark} parts its values, pass {typed('separator', mark)}."
    return f"{file} holds no rows of numbers."


def _head(content: bytes, separator: str, kinds: list[str], job: Job) -> list[str]:
    """The lines up to and including the first that is plainly data."""
    head: list[str] = []
    expected = [(column, kind) for column, kind in enumerate(kinds) if kind in ("number", "stamp")]
    for raw in islice(io.BytesIO(content), (job.options.skip_rows or 0) + MOST_TITLE_LINES):
        head.append(line := raw.decode().rstrip("\n"))
        row = _row(line, separator) + [""] * len(kinds)
        if job.options.header and len([text for text in head if text.strip()]) < 2:
            continue
        found = [cells.kind(row[column]) for column, _ in expected]
        agreeing = sum(kind == wanted for kind, (_, wanted) in zip(found, expected, strict=True))
        plain = 2 * agreeing > len(expected) and "text" not in found and not is_comment(line, kinds[0])
        if plain and (job.options.header is False or len(head) > 1 or not _numbered(row, content)):
            return head
    return [*head, ""]


def _numbered(row: list[str], content: bytes) -> bool:
    """Whether a first row is the 0, 1, 2... with which pandas heads columns that have no names."""
    names = row[not row[0] : _used(row)]
    counted = len(names) > 1 and names == [str(number) for number in range(len(names))]
    return counted and b"." in content[:_SHORT_FILE_BYTES]


def _names(line: str, separator: str) -> list[str]:
    line = line.lstrip("#%/ ") if line.lstrip().startswith(COMMENTS) else line
    if separator == " " and '"' not in line:
        return re.findall(r"\S+(?: [(\[][^)\]]*[)\]])?", line)
    names = [name.strip(' \t",;') for name in split(line, separator)]
    return names[: _used(names)]


def _header(
    head: list[str], separator: str, kinds: list[str], rows: list[list[str]], job: Job
) -> tuple[int | None, list[str] | None]:
    """The last line above the data that has a name for each column, and is no row of units."""
    if job.options.header is False:
        return None, None
    width = _used([kind if kind != "missing" else "" for kind in kinds])
    fitting, misfits = [], []
    for at, line in enumerate(head[:-1]):
        names = _names(line, separator)
        numbers = sum(cells.is_number(name) for name in names)
        numbered = numbers and (_counts_up(names) or (kinds[0] != "text" and _are_bands(names)))
        if _NO_NAME.fullmatch("".join(names)) or (numbers and not job.options.header and not numbered):
            continue
        exact = separator == " " or line.lstrip().startswith(COMMENTS)
        if width <= len(names) <= len(kinds):
            fitting.append((at, names))
        elif len(names) == width - 1 and not exact and _row_names(rows, kinds):
            fitting.append((at, ["", *names]))
        elif not exact and at == len(head) - 2 and _could_be_names(names, job):
            misfits.append((at, names))
    named = [(at, names) for at, names in fitting if not all(map(_UNIT.fullmatch, names))]
    best = (
        [entry for entry in named if len(set(entry[1])) == len(entry[1])] or named or fitting[:1] or misfits
    )
    return best[-1] if best else (None, None)


def _counts_up(names: list[str]) -> bool:
    numbers = [name for name in names if cells.is_number(name)]
    return len(numbers) > 1 and any(
        numbers == [str(first + step) for step in range(len(numbers))] for first in (0, 1)
    )


def _are_bands(names: list[str]) -> bool:
    """A name, and then rising numbers such as wavelengths."""
    bands = [cells.to_number(name, ".") or 0 for name in names[1:]]
    return len(bands) > 5 and names[0][:1].isalpha() and all(a < b for a, b in pairwise(bands))


def _could_be_names(names: list[str], job: Job) -> bool:
    return bool(job.options.header) or not any(re.search("[ =:]", name.split(" (")[0]) for name in names)


def _row_names(rows: list[list[str]], kinds: list[str]) -> bool:
    """R writes a first column of row names or numbers, and no heading for it."""
    first = [row[0] for row in rows]
    if kinds[0] != "number":
        return len(set(first)) == len(first)
    rising = all(map(str.isdecimal, first)) and all(int(a) < int(b) for a, b in pairwise(first))
    return rising and (len(kinds) > 2 or any("." in row[1] for row in rows))


def _first_data_line(head: list[str], header: int | None, separator: str, kinds: list[str]) -> int:
    """A damaged row at the top is data too, so that it is reported and not passed over as a title."""
    for at in range(0 if header is None else header + 1, len(head) - 1):
        row = _row(head[at], separator)
        found = [cells.kind(cell) for cell in row]
        whole = len(row) == len(kinds) and (header is not None or 2 * found.count("number") >= len(kinds) > 2)
        has_value = any(
            cell.strip("-") and what != "text" for cell, what in zip(row, found[: len(kinds)], strict=False)
        )
        begins_as_data = header is not None and found[:1] in (["number"], ["stamp"])
        if (
            has_value
            and (whole or begins_as_data or "text" not in found)
            and not is_comment(head[at], kinds[0])
        ):
            return at
    return len(head) - 1


def check_header(dialect: Dialect, file: str) -> list[str] | None:
    """A name for each column. A header that fits no row is an error, as the columns could be shifted."""
    names, width = dialect.names, len(dialect.kinds)
    if names is None or names == [str(column) for column in range(width)]:
        return None
    if len(names) > width or any(kind != "missing" for kind in dialect.kinds[len(names) :]):
        raise InputError(
            f"{file}, line {dialect.first_line + 1}: {width} values, but the header has {len(names)} "
            f"({', '.join(names[:12])}). Name each column, or pass --no-header if that line is a title."
        )
    return names + [""] * (width - len(names))
