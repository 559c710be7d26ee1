"""A whole log, whose samples may stay on disk, with its labelled intervals."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np


class Rows(Protocol):
    """An array, or anything else that gives one for a slice."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice, /) -> np.ndarray: ...


class Interval(NamedTuple):
    start: int
    end: int  # the sample after its last
    label: str


@dataclass(frozen=True, eq=False)
class Log:
    """An unbroken signal. `samples[a:b]` is a (time, channels) array, and `times[a:b]` its seconds, if it has any.

    The intervals are in order and do not overlap. A label of the whole log is one interval.
    """

    name: str
    samples: Rows
    intervals: tuple[Interval, ...] = ()
    subject: str | None = None
    part: str | None = None
    times: Rows | None = None


class Logs(list[Log]):
    """The logs of a source. The attributes are as those of a `Dataset`."""

    channels: tuple[str, ...] = ()
    sample_rate: float | None = None
    left_out: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
