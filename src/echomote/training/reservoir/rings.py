"""The small integer rings that a grown model is made of. A few numbers name each, and the seed does the rest."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from echomote.errors import InputError
from echomote.model import INT8, POOLINGS, Array, Block, Ring, limits
from echomote.model.pooling import is_segmented
from echomote.training.reservoir.settings import Settings
from echomote.training.reservoir.topologies import BANK_INPUT_SCALING, BANK_LEAKS, Source
from echomote.training.rules import is_sequence

UNITS = 4  # fill two 32-bit registers, and leave enough for their sums
FAN_IN = 2
SHIFT = 4  # one for all rings, so that a ring's weights do not depend on its company
CYCLES = (0.0, 0.55, 1.0, -1.0)  # times the spectral radius
STREAMED_POOLING = ("mean", "max", "positive", "change")

# What these rings can honour, where that is not every value.
ALLOWED: dict[str, Callable[[Any], object]] = {
    "topology": lambda value: value == "bank",
    "ring_size": lambda value: value is None,
    "activation": lambda value: value in (None, "hardtanh"),
    "state_bits": lambda value: value in (None, 8),
    "precision": lambda value: value == "int",
    "standardize": bool,
    "compression": lambda value: not value,
    "leak_rate": lambda value: value is None or value >= 0.1,
    "spectral_radius": lambda value: value is not None and value <= 2,
    "bias_scaling": lambda value: value <= 4,
    "input_scaling": lambda value: value is None or 0.05 <= value <= 4,
}


def honours(name: str, value: Any) -> bool:
    return name not in ALLOWED or (not is_sequence(value) and bool(ALLOWED[name](value)))


class Chosen(NamedTuple):
    """Some features of one ring. A `draw` below zero is no ring, but the plain statistics of a few channels."""

    source: Source
    draw: int
    kept: tuple[int, ...]  # among the values that it would gather with every pooling on offer

    @classmethod
    def of(cls, row: Sequence[int]) -> "Chosen":
        return cls(Source(int(row[0]), bool(row[1])), int(row[2]), tuple(map(int, row[3:])))

    def row(self) -> list[int]:
        """As `chosen_rings` lists it."""
        return [self.source.frame, int(self.source.difference), self.draw, *self.kept]


def first_features(chosen: Sequence[Chosen], count: int) -> list[Chosen]:
    """The list is in the order of choice, so any beginning of it is a good model for its size."""
    found = []
    for each in chosen:
        if count > 0:
            found.append(each._replace(kept=each.kept[:count]))
        count -= len(each.kept)
    return found


class Rings:
    """All the rings that these settings and this seed can give."""

    def __init__(self, settings: Settings, channels: int, seed: int) -> None:
        self.settings, self.channels, self.seed = settings, channels, seed
        self.fan_in = min(channels, int(settings.at("input_fan_in", 0, FAN_IN)))
        offered = settings.poolings([*STREAMED_POOLING, *["segments"] * settings.keep_frames])
        # The poolings that one kernel gathers together, and their places among all the values.
        self.families: dict[tuple[str, ...], range] = {}
        self.width = 0
        for segmented, parts in ((False, 1), (True, settings.segments)):
            if kinds := tuple(kind for kind in offered if POOLINGS[kind].segmented == segmented):
                self.families[kinds] = range(self.width, self.width + UNITS * len(kinds) * parts)
                self.width = self.families[kinds].stop

    def listed(self) -> list[Chosen]:
        """Those of the settings' `chosen_rings`."""
        for name in ALLOWED:
            if not honours(name, value := getattr(self.settings, name)):
                raise InputError(f"chosen_rings cannot be used with {name}={value!r}. Leave one of them out.")
        found = [Chosen.of(row) for row in self.settings.chosen_rings or ()]
        for each in found:
            if not (
                all(0 <= place < self.width for place in each.kept)
                and 1 <= each.source.frame <= limits.MAX_FRAME
            ):
                raise InputError(f"chosen_rings holds {each.row()}, which is no ring of these settings.")
        return found

    def blocks(self, chosen: Sequence[Chosen]) -> list[Chosen]:
        """Joins the features of one ring that begin in one family, and puts the blocks in the order of their taps."""
        joined: dict[tuple[int, bool, int, int], set[int]] = {}
        for source, draw, kept in chosen:
            family = sum(kept[0] >= places.stop for places in self.families.values())
            joined.setdefault((source.frame, source.difference, family, draw), set()).update(kept)
        return [
            Chosen(Source(frame, difference), draw, tuple(sorted(kept)))
            for (frame, difference, _, draw), kept in sorted(joined.items())
        ]

    def inputs(self, source: Source, draw: int) -> Array:
        """The channels that it reads. Successive draws take the channels in turn, each with others by chance."""
        if draw < 0:
            return np.sort(((-1 - draw) * self.fan_in + np.arange(self.fan_in)) % self.channels)
        return _inputs((self.seed, source.frame, source.difference, draw), self.channels, self.fan_in)

    def block(self, ring: Chosen, tap: int, full_scale: Array) -> Block:
        """`full_scale` is each channel's largest input, in deviations."""
        inputs = self.inputs(ring.source, ring.draw)
        draw = _statistics if ring.draw < 0 else self._drawn
        weights, bias, cycle, leak = draw(ring, full_scale[inputs])
        bias, cycle = np.rint(bias * (1 << SHIFT)), round(cycle * (1 << SHIFT))
        dense = np.zeros((UNITS, self.channels), np.int8)
        dense[:, inputs] = _within_bounds(weights * (1 << SHIFT), np.abs(bias) + abs(cycle))
        families = {
            kinds: span for kinds, span in self.families.items() if any(each in span for each in ring.kept)
        }
        pooling, gathered = sum(families, ()), [place for span in families.values() for place in span]
        return Block(
            tap,
            dense,
            bias.astype(np.int8),
            Ring(float(cycle)),
            float(round(leak * (1 << INT8.fraction))),
            "hardtanh",
            pooling,
            int(self.settings.segments) * is_segmented(pooling),
            shift=SHIFT,
            kept=None
            if len(ring.kept) == len(gathered)
            else np.searchsorted(gathered, ring.kept).astype(np.uint16),
        )

    def _drawn(self, ring: Chosen, full_scale: Array) -> tuple[Array, Array, float, float]:
        settings, name = self.settings, (self.seed, ring.source.frame, ring.source.difference, ring.draw)
        weights, bias, cycle, leak = _chance(name, self.fan_in)
        return (
            weights * settings.at("input_scaling", 0, BANK_INPUT_SCALING) * full_scale,
            bias * settings.at("bias_scaling", 0),
            cycle * settings.at("spectral_radius", 0),
            settings.at("leak_rate", 0, leak),
        )


# Both are asked again for each estimate of a cost. A ring's name is its seed, frame, differencing and draw.
@lru_cache(maxsize=4096)
def _chance(name: tuple[int, ...], fan_in: int) -> tuple[Array, Array, float, float]:
    rng = np.random.default_rng([*name, 0])
    gain = 2 ** rng.uniform(-1, 1) / math.sqrt(fan_in)
    weights, bias = gain * rng.standard_normal((UNITS, fan_in)), rng.uniform(-1, 1, UNITS)
    return weights, bias, CYCLES[rng.integers(len(CYCLES))], BANK_LEAKS[rng.integers(len(BANK_LEAKS))]


@lru_cache(maxsize=4096)
def _inputs(name: tuple[int, ...], channels: int, fan_in: int) -> Array:
    _, frame, _, draw = name
    others = 1 + np.random.default_rng([*name, 1]).choice(channels - 1, fan_in - 1, replace=False)
    first = draw * fan_in + draw // channels + frame.bit_length()
    return np.sort((first + np.append(others, 0)) % channels)


def _statistics(ring: Chosen, full_scale: Array) -> tuple[Array, Array, float, float]:
    """Each channel as it is, and negated for its minimum. A lone one also gets its two halves, rectified."""
    count = len(full_scale)
    weights, bias, units = np.zeros((UNITS, count)), np.zeros(UNITS), np.arange(UNITS)
    weights[units, units % count] = (-1.0) ** (units // count)
    if count == 1:
        weights[2:] *= full_scale
        bias[2:] = -1
    return weights, bias, 0.0, 1.0


def _within_bounds(weights: Array, other_weights: Array) -> Array:
    """Weakens a unit whose weights would pass a byte, or its drive two. It saturates either way."""
    sizes = np.abs(weights)
    room = (INT8.largest_drive - (1 << SHIFT)) // INT8.one - other_weights
    excess = np.maximum(sizes.max(axis=1) / INT8.one, (sizes + 0.5).sum(axis=1) / room)
    return np.where(excess[:, None] > 1, np.trunc(weights / np.maximum(excess, 1)[:, None]), np.rint(weights))
