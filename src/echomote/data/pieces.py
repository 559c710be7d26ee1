"""What each format's reader is given, and what it hands over."""

import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np

from echomote.data.dataset import Guess
from echomote.data.options import ReadOptions, flag
from echomote.data.sources import File
from echomote.data.stored import Runs, cut
from echomote.errors import InputError

_LISTED_PLACES = 3


class NoRecordings(InputError):
    """A file holds no data: an error on its own, a stray in a folder."""


class EmptyFile(NoRecordings):
    """It holds nothing, or only a header."""

    @classmethod
    def named(cls, file: str) -> "EmptyFile":
        return cls(f"{file} has no rows of data. Record or export it again.")


class BadRow(InputError):
    """One line is damaged, whatever the others hold."""


class OtherFiles(InputError):
    """A table of labels is about other files than these."""


class Marks(NamedTuple):
    """A text at each step, such as its label. Two codes may have one text; "" stands for none."""

    codes: Any  # an array, or Runs
    texts: list[str]

    def changes(self) -> list[int]:
        if isinstance(self.codes, Runs):
            return self.codes.starts[1:].tolist()
        return (np.flatnonzero(self.codes[1:] != self.codes[:-1]) + 1).tolist()

    def intervals(self) -> list[tuple[int, int, str]]:
        """The first step, the step after the last, and the text, of each run."""
        edges = pairwise([0, *self.changes(), len(self.codes)])
        return [(start, end, self.texts[self.codes[start]]) for start, end in edges]

    def at(self, steps: slice | np.ndarray) -> "Marks":
        return Marks(self.codes[steps], self.texts)


@dataclass(slots=True)
class Piece:
    """A whole log, a recording cut from one, or the rows of a plain table. Missing values are NaN.

    Where the job has a `store`, the values, times and lines are `Stored`.
    """

    values: np.ndarray
    name: str
    channels: tuple[str, ...] | None = None  # None where the file names none
    label: str | int | float | None = None  # "" where others of its file have one
    marks: Marks | None = None  # the labelled intervals of a log
    is_partly_labelled: bool = False  # a table of intervals is not expected to cover it
    targets: np.ndarray | None = None
    target_names: tuple[str, ...] = ()
    group: str | None = None
    part: str | None = None
    sensor: str = ""  # where one file holds the logs of several
    times: np.ndarray | None = None  # seconds
    epoch: float = 0.0  # what was taken from the times, for dates and clocks
    tick: float = 1.0  # the seconds in one unit of the file's own times
    first_tick: float | None = None  # where the file has times of an unknown unit
    rate: float | None = None
    recorded_rate: float | None = None  # only for a sound file: its rate before any conversion
    offset: int = 0  # its first step within the log that it was cut from
    file: str = ""
    lines: np.ndarray | None = None  # of each step in a text file
    row: int | None = None  # of its first step in a table
    columns: list[int] | None = None  # of each channel in a table
    remarks: dict[str, Marks] | None = None  # columns of text that could be labels
    chosen: bool = False  # its channels are already those that were asked for
    is_table: bool = False
    step_labels: np.ndarray | None = None
    step_groups: np.ndarray | None = None
    starts: list[int] | None = None  # for rows that follow one another in time: where each recording begins

    def place(self, step: int) -> str:
        if self.lines is not None:
            return f"{self.file}, line {self.lines[step]}"
        if self.row is not None:
            return f"{self.file}, row {self.row + step + 1}"
        return f"{self.name}, step {step + 1}"

    def column_name(self, channel: int) -> str:
        """For messages. With no header, it is the channel's place in the file."""
        if self.channels:
            return self.channels[channel]
        return f"column {(self.columns[channel] if self.columns else channel) + 1}"

    def channels_option(self, channels: Iterable[int]) -> str:
        """The advice that reads just these."""
        names = map(self.column_name, channels)
        return typed("channels", ",".join(n if self.channels else n.removeprefix("column ") for n in names))

    def cut(self, start: int, end: int) -> "Piece":
        """Some steps, as views."""
        steps = slice(start, end)
        return replace(
            self,
            values=cut(self.values, start, end),
            name=self.place(start) if end - start < len(self.values) else self.name,
            marks=self.marks and self.marks.at(steps),
            remarks=self.remarks and {name: marks.at(steps) for name, marks in self.remarks.items()},
            targets=cut(self.targets, start, end),
            times=cut(self.times, start, end),
            lines=cut(self.lines, start, end),
            row=None if self.row is None else self.row + start,
            offset=self.offset + start,
        )

    def parted(self, starts: Iterable[int]) -> "list[Piece]":
        """As logs of their own, which begin at these steps."""
        edges = [0, *sorted(starts), len(self.values)]
        logs = [self.cut(start, end) for start, end in pairwise(edges)] if len(edges) > 2 else [self]
        for log in logs:
            log.offset = 0
        return logs


@dataclass
class Notes:
    """Collects the account of one reading. What many files share is said once."""

    guesses: dict[Guess, None] = field(default_factory=dict)
    omissions: dict[str, list[str]] = field(default_factory=dict)
    warnings: dict[str, None] = field(default_factory=dict)
    layouts: dict[str, None] = field(default_factory=dict)
    columns: dict[str, tuple[str, ...]] = field(default_factory=dict)  # option -> the columns found for it
    filled: Counter[str] = field(default_factory=Counter)
    bad_rows: int = 0
    corrected_rate: tuple[float, ...] = ()  # as in ReadOptions
    refusals: list[str] = field(default_factory=list)  # why files held no recordings

    def guess(self, what: str, value: str, option: str) -> None:
        self.guesses[Guess(what, value, option)] = None

    def leave_out(self, what: str, place: str) -> None:
        self.omissions.setdefault(what, []).append(place)

    def warn(self, message: str) -> None:
        self.warnings[message] = None

    def layout(self, description: str) -> None:
        self.layouts[description] = None

    def adopt(self, trial: "Notes") -> None:
        """Adds the account of a file that was read aside."""
        for what, places in trial.omissions.items():
            self.omissions.setdefault(what, []).extend(places)
        self.guesses |= trial.guesses
        self.warnings |= trial.warnings
        self.layouts |= trial.layouts
        self.columns |= trial.columns
        self.bad_rows += trial.bad_rows

    def left_out(self) -> tuple[str, ...]:
        return tuple(f"{what}: {_places(places)}" for what, places in self.omissions.items())


class Store(Protocol):
    """Keeps the steps of logs out of memory."""

    def read(self, file: File, job: "Job") -> list[Piece] | None:
        """A file's logs, a portion at a time; None if it is to be read in the usual way."""

    def keep(self, piece: Piece) -> Piece: ...


@dataclass
class Job:
    """One call of `read`."""

    options: ReadOptions
    notes: Notes = field(default_factory=Notes)
    remembered: frozenset[str] = frozenset()  # the options that come from a model, not from the user
    like: ReadOptions | None = None  # the model's
    channels_from: str = "the model"
    task_given: bool = False
    alone: bool = True  # the source is a single file
    source_name: str = ""
    counts_steps: bool = False  # labels may be given by sample, so a file must keep its rate until it is cut
    wide: ReadOptions | None = None  # how the wide tables were found to be laid out
    plain_dialects: dict[str | None, Any] = field(default_factory=dict)  # of earlier files, by header
    store: Store | None = None  # only where logs are read whole

    @property
    def model_rate(self) -> float | None:
        return self.like.sample_rate if self.like else None

    def given(self, option: str) -> bool:
        """Whether the user set an option in this call."""
        return getattr(self.options, option) not in (None, ()) and option not in self.remembered

    def aside(self) -> "Job":
        """For a trial that leaves no note."""
        return replace(self, notes=Notes(), plain_dialects={})

    def kept(self, pieces: list[Piece]) -> list[Piece]:
        return list(map(self.store.keep, pieces)) if self.store else pieces

    def cut_off(self, place: str) -> None:
        """A capture begins and ends in the middle of a line."""
        self.notes.leave_out("lines that are cut off", place)
        self.notes.warn("A first or last line is cut off, and was left out.")

    def bad_row(self, place: str, problem: str, cure: str) -> None:
        if not self.options.skip_bad_rows:
            raise BadRow(f"{place}: {problem}. {cure}, or pass --skip-bad-rows.")
        self.notes.leave_out("bad rows", place)
        self.notes.bad_rows += 1


def _places(places: list[str]) -> str:
    """Names a file once: "a.csv, line 1; line 4"."""
    file = places[0].partition(", ")[0]
    return listed([places[0], *(place.removeprefix(f"{file}, ") for place in places[1:])])


def listed(items: list[str], most: int = _LISTED_PLACES) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return "; ".join(items[:most]) + more


def typed(option: str, value: object) -> str:
    """An option with its value, as advice that can be pasted into a shell."""
    return f"{flag(option)} {shlex.quote(str(value))}"


def clean_label(text: str) -> str:
    """Strips a label, and spells a whole number one way, so that 1 and 1.0 are one class in every file."""
    text = unicodedata.normalize("NFC", text).strip("\0").strip()
    if (
        re.fullmatch(r"[+-]?(0|[1-9]\d*)(\.0*|\.\d+[eE][+-]?\d{1,2})|\+\d+", text)
        and float(text).is_integer()
    ):
        return str(int(float(text)))
    return text


def without_padding(values: np.ndarray, place: str) -> np.ndarray:
    """Drops the steps of NaN with which short recordings are padded."""
    if len(values) and values[-1, 0] == values[-1, 0]:
        return values
    present = np.flatnonzero(~np.isnan(values).all(axis=1))
    if not len(present):
        raise InputError(f"{place}: the recording is empty. Delete the line.")
    return values[: present[-1] + 1]


@lru_cache(maxsize=16)
def default_channels(count: int) -> tuple[str, ...]:
    return tuple(f"ch{number}" for number in range(1, count + 1))
