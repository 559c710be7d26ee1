"""A few rows of a long table that show what all would: the roles of its columns are cast on these, once."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echomote.data.tables.roles import MOST_CLASSES
from echomote.data.tables.table import Table, sampled_rows

_FIRST_ROWS = 10_000
_STRETCH, _STRIDE = 50, 20_011  # rows together, as an id's runs must show
_DATE_LENGTH = 11


@dataclass
class Outline(Table):
    """It reports no bad rows, as each portion does that."""

    sampled: Table | None = None  # the rows that the whole table would look at
    as_numbers: dict[int, None] = field(default_factory=dict)  # the columns that were asked for so

    def reject(self, row: int, problem: str, cure: str = "") -> None:
        pass

    def numbers(self, column: int) -> np.ndarray:
        self.as_numbers[column] = None
        return super().numbers(column)

    def kind(self, column: int) -> str:
        kind = self.sampled.kind(column) if self.sampled else "missing"
        return super().kind(column) if kind == "missing" else kind

    def some(self, column: int) -> set[str]:
        return self.sampled.some(column) if self.sampled else super().some(column)


class Outliner:
    """Takes the first rows, stretches from all through, and the first row with each value of a column."""

    def __init__(self) -> None:
        self.rows = 0
        self._taken: list[Table] = []
        self._seen: dict[int, set[str]] = {}
        self._dated: set[int] = set()

    def add(self, table: Table) -> None:
        rows = np.arange(self.rows, self.rows + len(table))
        wanted = (rows < _FIRST_ROWS) | (rows % _STRIDE < _STRETCH)
        for column in range(len(table.columns)):
            wanted[self._with_new_values(table, column)] = True
        self.rows += len(table)
        if wanted.any():
            self._taken.append(table.take(np.flatnonzero(wanted)))

    def _with_new_values(self, table: Table, column: int) -> list[int]:
        seen, values = self._seen.setdefault(column, set()), table.columns[column]
        if len(seen) > MOST_CLASSES:
            return []
        if isinstance(values, np.ndarray):
            values = pa.array(values)
        elif column in self._dated or (len(seen) < 2 and table.kind(column) == "stamp"):
            self._dated.add(column)  # any day may be the one that tells days from months
            values = pc.utf8_slice_codeunits(values, 0, _DATE_LENGTH)
        distinct = pc.unique(values)[: MOST_CLASSES + 1]
        texts = distinct.cast(pa.string()).to_pylist()
        new = [at for at, text in enumerate(texts) if text not in seen][: MOST_CLASSES + 1 - len(seen)]
        seen.update(texts[at] for at in new)
        return pc.index_in(distinct.take(new), value_set=values).to_pylist() if new else []

    def has_many_values(self, column: int) -> bool:
        return len(self._seen[column]) > MOST_CLASSES

    def outline(self, tables: Iterable[Table]) -> Outline:
        """`tables` are those that were added, again."""
        outline = Outline(**vars(stacked_tables(self._taken)))
        if not all(isinstance(column, np.ndarray) for column in outline.columns):
            rows, sampled = sampled_rows(self.rows), []
            for table in tables:
                sampled.append(table.take(rows[(rows >= 0) & (rows < len(table))]))
                rows = rows - len(table)
            outline.sampled = stacked_tables(sampled)
        return outline


def stacked_tables(tables: list[Table]) -> Table:
    """A column that is text in one portion is text in all, as it would be in the whole."""
    first = tables[0]

    def as_text(part: Any) -> list[pa.Array]:
        if isinstance(part, np.ndarray):
            return [pc.replace_substring(pa.array(part).cast(pa.string()), ".", first.decimal or ".")]
        return getattr(part, "chunks", [part])

    columns = [
        np.concatenate(parts)
        if all(isinstance(part, np.ndarray) for part in parts)
        else pa.chunked_array([chunk for part in parts for chunk in as_text(part)], pa.string())
        for parts in zip(*(table.columns for table in tables), strict=True)
    ]
    return Table(first.file, first.job, first.names, columns, rate=first.rate, decimal=first.decimal)
