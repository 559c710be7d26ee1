"""Rows and columns, whether they came from text, Parquet or a pandas frame."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echomote.data.channels import find_column
from echomote.data.options import flag
from echomote.data.pieces import Job, Marks, clean_label
from echomote.data.tables import cells
from echomote.errors import InputError

_SAMPLED_CELLS = 200
_COPIED_ROWS = 4096
HEXADECIMAL = "holds hexadecimal numbers, whose width and sign the file does not tell. Save them in decimal."


@dataclass
class Table:
    """Each column is a float array, or an Arrow array of text or time stamps that is converted on request."""

    file: str
    job: Job
    names: list[str] | None
    columns: list[Any]
    lines: np.ndarray | None = None  # each row's line in a text file
    blanks: dict[int, int] = field(default_factory=dict)  # row -> the empty lines before it
    markers: list[int] = field(default_factory=list)  # rows that follow a marker or a repeated header
    arrivals: np.ndarray | None = None  # seconds at which a serial monitor got each row
    rate: float | None = None  # as a comment states it
    decimal: str | None = None
    dotted: bool = False  # decimal commas have already been replaced
    bad_rows: set[int] = field(default_factory=set)
    _kinds: dict[int, str] = field(default_factory=dict)
    _categories: dict[int, Marks] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.columns[0])

    def name(self, column: int) -> str:
        return (self.names and self.names[column]) or f"column {column + 1}"

    def place(self, row: int) -> str:
        return f"{self.file}, " + (f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}")

    def reject(self, row: int, problem: str, cure: str = "Correct it") -> None:
        self.job.bad_row(self.place(row), problem, cure)
        self.bad_rows.add(row)

    def mark(self, blank_lines: list[int], marker_lines: list[int]) -> None:
        """Notes the rows that follow these lines."""
        if self.lines is not None:
            self.blanks = Counter(self.lines.searchsorted(np.array(blank_lines, self.lines.dtype)).tolist())
            self.markers = self.lines.searchsorted(marker_lines).tolist() if marker_lines else []

    def take(self, rows: np.ndarray) -> "Table":
        """These rows. Empty and marker lines keep their meaning only while the order stays."""
        columns = [column.take(rows) for column in self.columns]
        table = Table(self.file, self.job, self.names, columns, rate=self.rate)
        table.decimal, table.dotted = self.decimal, self.dotted
        table.lines, table.arrivals = (a if a is None else a[rows] for a in (self.lines, self.arrivals))
        if (rows[1:] > rows[:-1]).all():
            table.blanks = {int(rows.searchsorted(row)): count for row, count in self.blanks.items()}
            table.markers = rows.searchsorted(self.markers).tolist()
        return table

    def select(self, columns: list[int]) -> "Table":
        names = self.names and [self.names[column] for column in columns]
        kept = [self.columns[column] for column in columns]
        return replace(self, names=names, columns=kept, _kinds={}, _categories={})

    def column(self, wanted: str, option: str) -> int:
        """The one that an option names."""
        names = [self.name(column) for column in range(len(self.columns))]
        found = find_column(wanted, names)
        if found is None:
            columns = ", ".join(names[:30])
            raise InputError(f"{self.file} has no column {wanted!r} for {flag(option)}. It has: {columns}.")
        return found

    def matrix(self, columns: list[int]) -> np.ndarray:
        numbers = [self.numbers(column) for column in columns]
        matrix = np.empty((len(self), len(columns)))
        for start in range(0, len(self), _COPIED_ROWS):  # in blocks that stay in the cache
            block = matrix[start : start + _COPIED_ROWS]
            for at, values in enumerate(numbers):
                block[:, at] = values[start : start + _COPIED_ROWS]
        return matrix

    def kind(self, column: int) -> str:
        """What most of a column's values are: "number", "stamp" or "text"; "missing" if it has none."""
        if column not in self._kinds:
            self._kinds[column] = _kind(self.columns[column])
        return self._kinds[column]

    def some(self, column: int) -> set[str]:
        """The tidy cells of a few rows from all through a column of text."""
        return {cells.tidy(str(text or "")) for text in _sample(self.columns[column])}

    def numbers(self, column: int) -> np.ndarray:
        if not isinstance(self.columns[column], np.ndarray):
            self.columns[column] = self._converted(column)
        return self.columns[column]

    def categories(self, column: int) -> Marks:
        """A code for each row, and each code's text; "" stands for a missing value."""
        if column not in self._categories:
            self._categories[column] = self._coded(self.columns[column])
        return self._categories[column]

    def _coded(self, values: Any) -> Marks:
        codes, texts = distinct(
            pa.array(values, from_pandas=True) if isinstance(values, np.ndarray) else values
        )
        # "none" and "null" are common names for the idle class, so they are not taken for missing.
        absent = ("", "nan", "n/a", "#n/a", "na", "?")
        cleaned = ["" if text.strip(' ",;').lower() in absent else clean_label(_bare(text)) for text in texts]
        merged = {text: code for code, text in enumerate(dict.fromkeys(cleaned))}
        return Marks(np.array([merged[text] for text in cleaned], np.int32)[codes], list(merged))

    def _converted(self, column: int) -> np.ndarray:
        codes, texts = distinct(self.columns[column])
        texts = [cells.tidy(text) for text in texts]
        decimal = self._decimal_mark(column, codes, texts)
        parsed = [cells.to_number(text, decimal) for text in texts]
        failed = np.flatnonzero(np.array([number is None for number in parsed])[codes])
        if len(failed) and cells.are_hexadecimal(texts):
            raise InputError(f"{self.place(failed[0])}: {self.name(column)} {HEXADECIMAL}")
        for row in failed.tolist():
            problem = f"{texts[codes[row]][:40]!r} in {self.name(column)} is not a number"
            if len(failed) > max(len(self) / 2, 3):
                raise InputError(f"{self.place(row)}: {problem}, nor are most of its values. Correct them.")
            self.reject(row, problem)
        return np.array(parsed, np.float64)[codes]

    def _decimal_mark(self, column: int, codes: np.ndarray, texts: list[str]) -> str:
        if self.dotted or self.job.options.decimal:
            return "." if self.dotted else str(self.job.options.decimal)
        numbers = [text for text in texts if cells.is_number(text)]
        doubtful = [text for text in numbers if cells.could_be_thousands(text)]
        if any("," in text or "." in text for text in set(numbers).difference(doubtful)):
            mark = cells.decimal_mark(numbers) or "."
        elif all(("," if self.decimal == "," else ".") in text for text in doubtful):
            mark = self.decimal or "."
        else:
            row = int(np.argmax(codes == texts.index(doubtful[0])))
            raise InputError(
                f"{self.place(row)}: the mark in {doubtful[0]} ({self.name(column)}) could be decimal, "
                "or part thousands. Say which is the decimal mark: --decimal , or --decimal ."
            )
        if mark == ",":
            self.job.notes.guess("decimal mark", "comma", "--decimal")
        return mark


def _bare(text: str) -> str:
    text = text.strip().rstrip(",;")
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] == '"' else text


def distinct(column: Any) -> tuple[np.ndarray, list[str]]:
    """A code for each row, and the text of each code."""
    encoded = pc.dictionary_encode(column, null_encoding="encode")
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    texts = ["" if value is None else str(value) for value in encoded.dictionary.to_pylist()]
    return encoded.indices.to_numpy(), texts


def sampled_rows(count: int) -> np.ndarray:
    return np.arange(0, count, -(-count // _SAMPLED_CELLS) | 1)  # an odd stride, as rows may take turns


def _sample(column: Any) -> list[Any]:
    return column.take(sampled_rows(len(column))).to_pylist()


def _kind(column: Any) -> str:
    if isinstance(column, np.ndarray):
        return "number" if column[0] == column[0] or not np.isnan(column).all() else "missing"
    if pa.types.is_temporal(column.type):
        return "stamp"
    sample = _sample(column)
    for rest in (False, True):
        kinds: Counter[str] = Counter()
        for text, count in Counter(pc.unique(column).to_pylist() if rest else sample).items():
            kinds[cells.kind(cells.tidy(text or ""))] += count
        del kinds["missing"]
        if kinds:
            # A column of garbled numbers must give an error, not be left out as text.
            return "number" if 4 * kinds["number"] >= kinds.total() else kinds.most_common(1)[0][0]
    return "missing"


def from_frame(frame: Any, file: str, job: Job) -> Table:
    """An index that has a name, or holds times, becomes a column."""
    if frame.empty:
        raise InputError(f"{file} has no rows.")
    numbered = list(frame.columns) == list(range(frame.shape[1]))
    if any(frame.index.names) or frame.index.dtype.kind in "mM":
        frame = frame.rename_axis([name or "time" for name in frame.index.names])
        frame, numbered = frame.reset_index(allow_duplicates=True), False
    columns = []
    for _, series in frame.items():
        if series.dtype.kind in "iuf":
            columns.append(series.to_numpy(np.float64, na_value=np.nan))
        else:
            columns.append(pa.array(series if series.dtype.kind in "mM" else series.astype("string")))
    return Table(file, job, None if numbered else [str(name).strip() for name in frame.columns], columns)
