"""Understands the forms that whole logs arrive in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from echomote.data import Interval, Log
from echomote.data.repairs import RATE_TOLERANCE
from echomote.engine.mapped import detached
from echomote.engine.recordings import as_recording
from echomote.errors import InputError
from echomote.estimators.frames import is_numbered, named, positions_of
from echomote.model import Array, Label, Signal
from echomote.model.limits import MAX_SAMPLE


@dataclass(frozen=True)
class _Checked:
    """A log's samples, in the model's order and less its origin."""

    log: Log
    columns: Any
    signal: Signal

    def __len__(self) -> int:
        return len(self.log.samples)

    def __getitem__(self, rows: slice) -> Array:
        values = np.asarray(detached(self.log.samples[rows]))[:, self.columns]
        if not (usable := np.abs(values) <= MAX_SAMPLE).all():
            step, channel = np.argwhere(~usable)[0]
            raise InputError(
                f"{self.log.name} holds {values[step, channel]:g} at step {(rows.start or 0) + step:,}, "
                f"channel {channel} (counted from 0). Fill or remove that value."
            )
        return values - np.array(self.signal.origin) if self.signal.origin else values


def as_logs(given: Any, signal: Signal, what: str = "X") -> list[Log]:
    """From what `read_logs` gave; a list of (time, channels) arrays or frames; or one of those."""
    if isinstance(given, str | bytes) or hasattr(given, "__fspath__") or hasattr(given, "X"):
        raise InputError(
            f"{what} must be logs. Read them first: echomote.read_logs(path, like=data.options)."
        )
    channels, rate = getattr(given, "channels", None), getattr(given, "sample_rate", None)
    if rate and signal.sample_rate and abs(rate / signal.sample_rate - 1) > RATE_TOLERANCE:
        raise InputError(
            f"{what} is at {rate:g} Hz, but the model is at {signal.sample_rate:g} Hz. "
            "Read it with like=, the training data's options, which converts it."
        )
    is_one = isinstance(given, Log) or getattr(given, "ndim", 3) < 3
    items: Sequence[Any] = [given] if is_one else given
    if not len(items):
        raise InputError(f"{what} holds no logs.")
    logs = []
    for number, item in enumerate(items):
        log = item if isinstance(item, Log) else Log(f"log {number}", item)
        if log is not item or isinstance(log.samples, np.ndarray | list) or hasattr(log.samples, "columns"):
            ordered = named([log.samples], {"channels": signal.channels}, "channels")[0]
            item = replace(log, samples=as_recording(ordered, number, len(signal.channels)))
        elif (width := np.shape(item.samples[:1])[1:]) != (len(signal.channels),):
            raise InputError(
                f"a sample of {item.name} has the shape {width}, but there are {len(signal.channels)} channels."
            )
        columns = slice(None) if channels is None else _columns(signal.channels, channels)
        logs.append(replace(item, samples=_Checked(item, columns, signal), intervals=_in_order(item)))
    return logs


def texts_of(labels: Sequence[Label]) -> set[str]:
    """As logs may spell them: a file gives "3" for 3.0."""
    return {*map(str, labels), *(f"{label:g}" for label in labels if isinstance(label, float))}


def _in_order(log: Log) -> tuple[Interval, ...]:
    intervals, free = (
        sorted(Interval(int(start), int(end), str(label)) for start, end, label in log.intervals),
        0,
    )
    for each in intervals:
        if not free <= each.start <= each.end <= len(log.samples):
            raise InputError(f"{log.name}: {each} overlaps another, or lies outside the samples. Correct it.")
        free = each.end
    return tuple(intervals)


def _columns(wanted: Sequence[str], found: Sequence[str]) -> Any:
    return (
        slice(None)
        if tuple(wanted) == tuple(found) or is_numbered(found, "ch", 1)
        else positions_of(wanted, list(found))
    )
