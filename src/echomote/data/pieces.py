"""What each format's reader hands over, before the files of a source become one Dataset."""

import re
from dataclasses import dataclass, field

import numpy as np

from echomote.data.dataset import Guess

_LISTED_PLACES = 3


@dataclass(slots=True)
class Piece:
    """One recording. Missing values are NaN."""

    values: np.ndarray
    name: str
    channels: tuple[str, ...] | None = None  # None where the file names none
    label: str | int | float | None = None
    step_labels: np.ndarray | None = None  # a label a step: str objects, None where there is none
    targets: np.ndarray | None = None
    target_names: tuple[str, ...] = ()
    group: str | None = None
    part: str | None = None
    times: np.ndarray | None = None  # seconds
    rate: float | None = None
    file: str = ""
    lines: np.ndarray | None = None  # of each step in a text file

    def place(self, step: int) -> str:
        if self.lines is not None:
            return f"{self.file}, line {self.lines[step]}"
        return f"{self.name}, step {step + 1}"


@dataclass
class Notes:
    """Collects the account of one reading. What many files share is said once."""

    guesses: dict[Guess, None] = field(default_factory=dict)
    omissions: dict[str, list[str]] = field(default_factory=dict)
    warnings: dict[str, None] = field(default_factory=dict)
    layouts: dict[str, None] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)  # option -> the column found for it

    def guess(self, what: str, value: str, option: str) -> None:
        self.guesses[Guess(what, value, option)] = None

    def leave_out(self, what: str, place: str) -> None:
        self.omissions.setdefault(what, []).append(place)

    def warn(self, message: str) -> None:
        self.warnings[message] = None

    def layout(self, description: str) -> None:
        self.layouts[description] = None

    def left_out(self) -> tuple[str, ...]:
        return tuple(f"{what}: {listed(places)}" for what, places in self.omissions.items())


def listed(items: list[str], most: int = _LISTED_PLACES) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return "; ".join(items[:most]) + more


def clean_label(text: str) -> str:
    """Strips a label, and spells a whole number one way, so that 1 and 1.0 are one class in every file."""
    text = text.strip()
    if (
        re.fullmatch(r"[+-]?(0|[1-9]\d*)(\.0*|\.\d+[eE][+-]?\d{1,2})|\+\d+", text)
        and float(text).is_integer()
    ):
        return str(int(float(text)))
    return text


def default_channels(count: int) -> tuple[str, ...]:
    return tuple(f"ch{number}" for number in range(1, count + 1))
