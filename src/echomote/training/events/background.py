"""Signal in which nothing should be reported, parted into what is learnt from and what sets the threshold."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from echomote.data import Log
from echomote.model import Array
from echomote.training.events.scores import HOUR

SHORT_LOG = 4  # times an event's length; such logs are joined end to end
MANY_LOGS = 10  # fewer may each be another kind of background, so each is parted in time
LEAST_HELD_OUT, MOST_HELD_OUT = 0.25, 0.5
TELLING_ALARMS = 30  # that the held-out part should be allowed


@dataclass(frozen=True)
class Part:
    """Some samples of a log."""

    log: Log
    start: int
    end: int

    @classmethod
    def whole(cls, log: Log) -> "Part":
        return cls(log, 0, len(log.samples))

    def __len__(self) -> int:
        return self.end - self.start


class Run:
    """Parts that are played one after another."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts, self._edges = parts, np.cumsum([0, *map(len, parts)])

    def __len__(self) -> int:
        return int(self._edges[-1])

    def __getitem__(self, rows: slice) -> Array:
        start, stop, _ = rows.indices(len(self))
        first, last = int(self._edges.searchsorted(start, "right")) - 1, int(self._edges.searchsorted(stop))
        pieces = [
            part.log.samples[part.start + max(start - edge, 0) : part.start + min(stop - edge, len(part))]
            for part, edge in zip(self.parts[first:last], self._edges[first:last].tolist(), strict=True)
        ]
        return np.concatenate(pieces)


@dataclass(frozen=True)
class Background:
    recorded: list[Run]  # the part that is learnt from
    held_out: list[Run]
    rate: float
    parted_by: str  # "subject", "log" or "time"
    idle: Sequence[Run] = ()  # the recordings of classes that mean nothing

    @property
    def learnt(self) -> list[Run]:
        return [*self.recorded, *self.idle]

    def hours(self, runs: Sequence[Run]) -> float:
        return sum(map(len, runs)) / self.rate / HOUR

    def with_idle(self, parts: list[Part], event_length: int) -> "Background":
        return replace(self, idle=_runs(parts, event_length))

    def stretches(self, length: int) -> Iterator[Array]:
        """All that is learnt from, in pieces of about this length."""
        for run in self.learnt:
            edges = np.linspace(0, len(run), max(1, len(run) // length) + 1).astype(int).tolist()
            yield from (run[start:end] for start, end in pairwise(edges))

    def clips(self, count: int, length: int) -> list[Array]:
        """Evenly spread over the recorded part."""
        whole = Run([part for run in self.recorded for part in run.parts])
        starts = np.unique(np.linspace(0, max(len(whole) - length, 0), count).astype(int) // length) * length
        return [whole[start : start + length] for start in starts.tolist() if len(whole)]


def without_events(logs: Sequence[Log], events: Collection[str]) -> list[Part]:
    """What lies outside the intervals whose labels are events."""
    parts = []
    for log in logs:
        edges = [edge for each in log.intervals if each.label in events for edge in each[:2]]
        edges = [0, *edges, len(log.samples)]
        parts += [
            Part(log, start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if end > start
        ]
    return parts


def part_background(parts: list[Part], rate: float, alarms_an_hour: float, event_length: int) -> Background:
    """The same parts are always parted alike, so a fit on more events is still set on signal that it never learnt."""
    total = sum(map(len, parts))
    share = float(
        np.clip(TELLING_ALARMS / (alarms_an_hour * total / rate / HOUR), LEAST_HELD_OUT, MOST_HELD_OUT)
    )
    ways: dict[str, list[Any]] = {"subject": [part.log.subject for part in parts]}
    if len({id(part.log) for part in parts}) >= MANY_LOGS:
        ways["log"] = [id(part.log) for part in parts]
    for way, owners in ways.items():
        if (held := _whole_owners(owners, [len(part) for part in parts], share)) is not None:
            sides = [
                [part for part, is_held in zip(parts, held, strict=True) if is_held == side]
                for side in (0, 1)
            ]
            return Background(_runs(sides[0], event_length), _runs(sides[1], event_length), rate, way)
    cuts = [part.end - round(share * len(part)) for part in parts]
    earlier = [replace(part, end=cut) for part, cut in zip(parts, cuts, strict=True)]
    later = [replace(part, start=cut) for part, cut in zip(parts, cuts, strict=True)]
    return Background(_runs(earlier, event_length), _runs(later, event_length), rate, "time")


def _whole_owners(owners: list[Any], lengths: list[int], share: float) -> Array | None:
    """Which to hold out; None if whole owners cannot come near the share."""
    numbers = {owner: number for number, owner in enumerate(dict.fromkeys(owners))}
    own = np.array([numbers[owner] for owner in owners])
    shares, held, taken = np.bincount(own, lengths) / sum(lengths), np.zeros(len(numbers), bool), 0.0
    for number in np.random.default_rng(0).permutation(len(numbers)):
        if taken + shares[number] / 2 <= share:
            held[number], taken = True, taken + shares[number]
    return held[own] if share / 2 <= taken <= 1.5 * share else None


def _runs(parts: list[Part], event_length: int) -> list[Run]:
    """Short ones are shuffled, as the clips of a folder lie in the order of their kinds."""

    def is_short(part: Part) -> bool:
        return len(part) < SHORT_LOG * event_length

    runs: list[list[Part]] = []
    for are_short, alike in groupby(sorted(filter(len, parts), key=is_short), is_short):
        own = list(alike)
        order = np.random.default_rng(0).permutation(len(own))
        runs += [[own[place] for place in order]] if are_short else [[part] for part in own]
    return list(map(Run, runs))
