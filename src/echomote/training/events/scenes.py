"""Lays recorded events among surroundings, as a stream would meet them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d

from echomote.engine import Recordings
from echomote.engine.mapped import detached
from echomote.engine.recordings import as_recording
from echomote.model import Array

CORE = (0.025, 0.5, 0.975)  # the shares of an event's energy at its start, its middle and its end
FLOOR = 0.15  # the quantile of a recording's energy, or of a band, that is no part of the event
VARIED = 0.7  # the share of the scenes; were it all, the smoothness of interpolation would mark the events
PACE, GAIN = 0.1, 0.12  # deviations of their logarithms
WARP, TILT = 0.04, 0.08  # the same, for a spectrum's frequencies and for the levels at its two ends
AT_REST, NEAR_ANOTHER = 0.3, 0.25  # shares of the surroundings; the others are background
TRIMMED = 0.5  # the share of the sides that lose some of the recording's own margin
CUT_SHORT, MOST_CUT = 0.1, 0.12  # the share that lose all of it, and then up to so much of the event
OVERLAID, MOST_OVERLAID = (
    0.3,
    0.3,
)  # the share of movements made on top of the background, and its size against theirs
FADE = 1 / 4  # of the surroundings' length, at most


@dataclass(frozen=True)
class Scene:
    steps: Array
    gathered: Array  # the share of the event's energy before each step, and after the last
    middle: int


class Stage:
    """Knows where in a recording its event lies, and what may come before and after."""

    def __init__(self, recordings: Any, classes: Array, rest: Recordings, bands: int) -> None:
        """The last class is nothing, and `rest` is the background. Spectra have `bands` for each channel."""
        self.recordings, self.classes, self.rest, self.bands = recordings, classes, rest, bands
        self.events = np.flatnonzero(classes != classes.max())
        some = [self._departure(self.read(row)) for row in self.events[:: -(-len(self.events) // 200)]]
        self._weights = 1 / np.maximum(np.square(np.concatenate(some)).mean(axis=0), 1e-30)
        if bands:  # bands share a scale, and an empty one must not be blown up
            self._weights = np.ones_like(self._weights)

    def read(self, row: int) -> Array:
        return np.asarray(detached(as_recording(self.recordings[int(row)], row, None)), np.float32)

    def _departure(self, steps: Array) -> Array:
        if self.bands:
            return np.maximum(steps - np.sort(steps, axis=0)[int(FLOOR * len(steps))], 0)
        return steps.astype(np.float64) - uniform_filter1d(steps, len(steps) // 2 + 1, axis=0, mode="nearest")

    def energy(self, steps: Array) -> Array:
        energy = uniform_filter1d(np.square(self._departure(steps)) @ self._weights, len(steps) // 16 + 1)
        energy = np.maximum(energy - np.sort(energy)[int(FLOOR * len(energy))], 0)
        return energy / energy.sum() if energy.any() else np.full(len(energy), 1 / len(energy))

    def core(self, row: int) -> Array:
        """The steps of its start, its middle and its end."""
        return np.cumsum(self.energy(self.read(row))).searchsorted(CORE)

    def scene(self, row: int, room: int, rng: np.random.Generator) -> Scene:
        """With `room` steps of surroundings on each side."""
        steps = self._varied(self.read(row), rng) if rng.random() < VARIED else self.read(row)
        energy = self.energy(steps)
        start, _, end = np.cumsum(energy).searchsorted(CORE)
        core = 0 if self.bands else int(end - start)  # what is left of a word is too often another word
        margins = [_trimmed(int(each), core, rng) for each in (start, len(steps) - 1 - end)]
        kept = slice(margins[0], len(steps) - margins[1])
        steps, energy = steps[kept], energy[kept]
        before, after = self._side(steps[::-1], room, rng, True)[::-1], self._side(steps, room, rng, False)
        whole = np.concatenate([before, steps, after])
        if not self.bands and rng.random() < OVERLAID:
            under = self._stretch(len(whole), rng)
            under = under - under.mean(axis=0)
            sizes = [float(np.var(each, axis=0) @ self._weights) for each in (steps, under)]
            whole = whole + under * np.float32(
                min(1, MOST_OVERLAID * np.sqrt(sizes[0] / max(sizes[1], 1e-30)))
            )
        gathered = np.cumsum(np.pad(energy / energy.sum(), (room + 1, room)))
        return Scene(whole, gathered, int(gathered.searchsorted(0.5)))

    def _varied(self, steps: Array, rng: np.random.Generator) -> Array:
        """Spectra come from sounds that were varied in loudness and noise already, and get another voice."""
        paced = at_pace(steps, np.exp(rng.normal(0, PACE)))
        if not self.bands:
            level = np.median(steps, axis=0)
            return level + (paced - level) * np.float32(np.exp(rng.normal(0, GAIN)))
        places = np.minimum(np.arange(self.bands) * np.exp(rng.normal(0, WARP)), self.bands - 1)
        warped = _between(paced.reshape(-1, self.bands).T, places).T
        tilted = warped * np.exp(
            np.linspace(rng.normal(0, TILT), rng.normal(0, TILT), self.bands), dtype=np.float32
        )
        return np.rint(tilted).reshape(paced.shape)

    def _side(self, steps: Array, room: int, rng: np.random.Generator, backwards: bool) -> Array:
        """What follows these steps; if they run `backwards`, so does it."""
        rest = np.sort(steps, axis=0)[int(FLOOR * len(steps))] if self.bands else steps[-1]
        side, kind = np.tile(rest, (room, 1)), rng.random()
        if kind < AT_REST:
            return side
        if kind < AT_REST + NEAR_ANOTHER:  # only half of it, so that no window holds a second event
            row = int(rng.integers(len(self.recordings)))
            other, (_, middle, _) = self.read(row), self.core(row)
            other, pause = (
                other[middle:][::-1] if backwards else other[: middle + 1],
                int(rng.integers(room // 2 + 1)),
            )
            coming = np.pad(other, ((pause, room), (0, 0)), mode="edge")[:room]
        else:
            coming = self._stretch(room, rng)[:: -1 if backwards else 1]
        shares = np.minimum(np.arange(1, room + 1) / max(rng.uniform(0, FADE) * room, 1), 1).astype(
            np.float32
        )[:, None]
        return side + (coming - side) * shares

    def _stretch(self, length: int, rng: np.random.Generator) -> Array:
        stretch = self.rest[int(rng.integers(len(self.rest)))]
        first = rng.integers(max(len(stretch) - length, 0) + 1)
        found = detached(stretch[first : first + length])
        return (
            found if len(found) == length else np.pad(found, ((0, length - len(found)), (0, 0)), mode="edge")
        )


def _trimmed(margin: int, core: int, rng: np.random.Generator) -> int:
    """The steps to take from one side of a recording."""
    kind = rng.random()
    if kind < CUT_SHORT and core:
        return margin + int(core * rng.uniform(0, MOST_CUT))
    return int(margin * rng.uniform(0, 0.8)) if kind < TRIMMED else 0


def at_pace(steps: Array, pace: float) -> Array:
    return _between(steps, np.linspace(0, len(steps) - 1, max(1, round(len(steps) / pace))))


def _between(rows: Array, places: Array) -> Array:
    low = places.astype(int)
    gaps = rows.take(low + 1, axis=0, mode="clip") - rows[low]
    return rows[low] + gaps * (places - low).astype(np.float32)[:, None]  # type: ignore[no-any-return]
