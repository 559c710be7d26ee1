"""What a stream would cut from scenes and from the background, with the answer that each should get."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from echomote import engine
from echomote.engine import Recordings
from echomote.engine.cutting import make_cutter, stretches
from echomote.model import Array, Signal
from echomote.model.stream import Trigger, Windows
from echomote.training.events.scenes import Scene, Stage

OFF_CENTRE = 0.1  # of a window, within which an event's middle must lie; but a hop at least
WHOLE, CUT_OFF = (
    0.7,
    0.55,
)  # shares of the most of an event that a cut can hold: it is there, or is not to be reported
TURNS = 2  # the windows of each kind from a scene


@dataclass(frozen=True)
class Lessons:
    recordings: Recordings
    classes: Array
    sources: Array  # the recording that each came from; below 0, a stretch of the background

    def __len__(self) -> int:
        return len(self.classes)

    def subset(self, places: Array) -> Self:
        own = self.recordings
        return type(self)(
            stretches(own.values, own.starts[places], own.lengths[places]),
            self.classes[places],
            self.sources[places],
        )

    @classmethod
    def joined(cls, parts: Sequence["Lessons"]) -> Self:
        columns = [
            (each.recordings.values, each.recordings.lengths, each.classes, each.sources) for each in parts
        ]
        values, lengths, classes, sources = map(np.concatenate, zip(*columns, strict=True))
        return cls(Recordings(values, lengths), classes, sources)


@dataclass(frozen=True)
class Cutting:
    """A way to cut the stream, with its thresholds in the terms of `signal`."""

    cut: Windows | Trigger
    signal: Signal
    nothing: int  # the class

    def of_scenes(self, stage: Stage, rows: Array, rng: np.random.Generator) -> Lessons:
        parts = []
        for row in rows.tolist():
            scene = stage.scene(row, self.cut.longest, rng)
            recordings, is_whole = (self._windows if isinstance(self.cut, Windows) else self._triggered)(
                scene, rng
            )
            own = np.where(is_whole, stage.classes[row], self.nothing)
            parts.append(Lessons(recordings, own, np.full(len(own), row)))
        return Lessons.joined(parts)

    def shares(self, scene: Scene, ends: Array, lengths: Array | int) -> Array:
        """Of the event, in the cuts that these steps end."""
        delay, gathered = getattr(self.cut, "lead", 0), scene.gathered
        most = (gathered[self.cut.longest :] - gathered[: -self.cut.longest]).max()
        last, first = (gathered.take(ends + 1 - delay - back, mode="clip") for back in (0, lengths))
        return (last - first) / most  # type: ignore[no-any-return]

    def _windows(self, scene: Scene, rng: np.random.Generator) -> tuple[Recordings, Array]:
        assert isinstance(self.cut, Windows)
        length, starts = self.cut.length, np.arange(len(scene.steps) - self.cut.length + 1)
        shares, off = (
            self.shares(scene, starts + length - 1, length),
            np.abs(starts + length // 2 - scene.middle),
        )
        reach = max(OFF_CENTRE * length, self.cut.hop)
        centred = starts[((off <= reach) & (shares >= WHOLE)) | (shares == shares.max()) & (off <= 2 * reach)]
        cut_off = starts[(shares <= CUT_OFF) & (off <= 0.75 * length)]
        picked = [rng.choice(each, TURNS * bool(len(each))) for each in (centred, cut_off)]
        is_whole = np.repeat([True, False], list(map(len, picked)))
        return stretches(scene.steps, np.concatenate(picked), length), is_whole

    def _triggered(self, scene: Scene, rng: np.random.Generator) -> tuple[Recordings, Array]:
        ends, _, recordings = make_cutter(self.cut, self.signal).feed(scene.steps)
        shares = self.shares(scene, ends, recordings.lengths)
        clear = np.flatnonzero((shares >= WHOLE) | (shares <= CUT_OFF / 2))
        return stretches(recordings.values, recordings.starts[clear], recordings.lengths[clear]), shares[
            clear
        ] >= WHOLE

    def of_background(self, rest: Recordings, rng: np.random.Generator) -> Iterator[Lessons]:
        """A bounded number at a time. Each call has its windows in other places."""
        number, waiting, size = 0, list[Lessons](), 0
        for batch in engine.batches(rest):
            for steps in batch:
                number, first = number + 1, rng.integers(getattr(self.cut, "hop", 1))
                recordings = make_cutter(self.cut, self.signal).feed(steps[first:]).recordings
                waiting.append(
                    Lessons(recordings, *np.full((2, len(recordings)), [[self.nothing], [-number]]))
                )
                if (size := size + recordings.values.size) >= engine.recordings.BATCH_VALUES // 2:
                    yield Lessons.joined(waiting)
                    waiting, size = [], 0
        if size:
            yield Lessons.joined(waiting)


def highest(scored: Iterable[tuple[Lessons, Array]], count: int) -> Lessons | None:
    """So many with the highest scores, in that order."""
    kept, scores = list[Lessons](), np.zeros(0)
    for lessons, own in scored:
        best = np.argsort(-own, kind="stable")[:count]
        scores = np.append(scores, own[best])
        order = np.argsort(-scores, kind="stable")[:count]
        kept, scores = [Lessons.joined([*kept, lessons.subset(best)]).subset(order)], scores[order]
    return kept[0] if kept else None
