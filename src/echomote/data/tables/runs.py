"""Finds the columns that hold a few values in long runs, as labels and ids do.

So may a sensor at rest, which is why all the logs are looked at together.
"""

from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from echomote.data.pieces import Marks, Piece, clean_label
from echomote.data.stored import Runs
from echomote.data.tables.roles import PERHAPS_IDENTIFIER
from echomote.data.tables.vocabulary import PERHAPS_LABEL, words

_SHORTEST_RUN = 8  # on average
_MOST_CLASSES = 100
_LARGEST_FIRST_CODE = 10


@dataclass(eq=False)
class Stepped:
    name: str
    channel: int | None  # None for text
    marks: list[Marks]  # in each log

    def __post_init__(self) -> None:
        self.runs = [text for marks in self.marks for _, _, text in marks.intervals()]
        self.values = set(self.runs)
        self.is_steady = len(self.runs) == len(self.marks)

    @property
    def option(self) -> str:
        return self.name.removeprefix("column ")

    @property
    def could_be_label(self) -> bool:
        if not 1 < len(self.values) <= _MOST_CLASSES:
            return False
        if self.channel is None or min(abs(float(value)) for value in self.values) <= _LARGEST_FIRST_CODE:
            return True
        # Larger numbers could be a coarse sensor's, unless each log has several, and they come again in the others.
        come_again = len(self.marks) == 1 or len(self.runs) >= 2 * len(self.values)
        return (
            len(self.values) > 2
            and len(self.runs) >= 2 * len(self.marks)
            and come_again
            and not self.is_drifting
        )

    @property
    def is_drifting(self) -> bool:
        """A coarse sensor goes to and fro between its values; a label mostly comes once in each log."""
        return any(len(marks.changes()) >= 2 * len(marks.texts) for marks in self.marks)

    @property
    def could_be_id(self) -> bool:
        return self.is_steady or len(self.runs) == len(self.values)

    def spans(self, label: "Stepped") -> bool:
        """Whether its values come with several labels each, as subjects do."""
        pairs = {
            (own.texts[own.codes[step]], other.texts[other.codes[step]])
            for own, other in zip(self.marks, label.marks, strict=True)
            for step in (0, *own.changes(), *other.changes())
        }
        return len(pairs) >= 1.5 * len(self.values)


def stepped(channel: int, logs: list[Piece]) -> Stepped | None:
    marks = []
    for log in logs:
        values = log.values[:, channel]
        if not values[0].is_integer() or 3 * np.count_nonzero(np.diff(values[:100])) > len(values[:100]):
            return None
        runs = Runs.of(values, most=max(len(values) / _SHORTEST_RUN, 1))
        if runs is None or (runs.values % 1 != 0).any():
            return None
        distinct, codes = np.unique(runs.values, return_inverse=True)
        texts = [clean_label(f"{value:.0f}") for value in distinct]
        marks.append(Marks(Runs(runs.starts, codes, len(runs)), texts))
    return Stepped(logs[0].column_name(channel), channel, marks)


def doubtful_columns(logs: list[Piece]) -> list[Stepped]:
    """Text; and numbers under a name that leaves a doubt or, with no header, before or after the measurements."""
    first, steps = logs[0], sum(len(log.values) for log in logs)
    if first.columns is None or steps < _SHORTEST_RUN * len(logs):
        return []
    texts = []
    for name in first.remarks or {}:
        text = Stepped(name, None, [log.remarks[name] for log in logs if log.remarks and name in log.remarks])
        if len(text.marks) == len(logs) and len(text.values) > 1 and _SHORTEST_RUN * len(text.runs) <= steps:
            texts.append(text)
    channels, numbers = range(len(first.columns)), []
    if first.channels:
        names = map(words, first.channels)
        doubted = [
            at for at, name in enumerate(names) if name in PERHAPS_IDENTIFIER or PERHAPS_LABEL.fullmatch(name)
        ]
        numbers = [column for at in doubted if (column := stepped(at, logs))]
    else:
        for side in (channels, reversed(channels)):
            numbers += filter(None, takewhile(bool, (stepped(at, logs) for at in side)))
    return texts + (numbers if len(numbers) < len(channels) else [])
