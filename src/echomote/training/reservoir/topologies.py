"""Lays out the layers of each topology, and draws them as blocks."""

import math
from dataclasses import dataclass

import numpy as np

from echomote.errors import InputError
from echomote.model import Block, Ring, Sparse, limits
from echomote.model.pooling import is_segmented
from echomote.training.reservoir import weights
from echomote.training.reservoir.settings import Settings
from echomote.training.rules import is_sequence

RING_SIZE = 16
INPUT_SCALING = 0.5
BANK_INPUT_SCALING = 0.7
FEWEST_FRAMES = 12  # of a typical recording, that the slowest ring still sees
BANK_UNITS = 512
LAYER_UNITS = 200
DEEP_LAYERS = 3
FAN_IN = 10  # recurrent weights a unit, where no density is given
DEEP_FAN_IN = 8  # weights from the layer before: a dense matrix there costs more than all the rest
BANK_LEAKS = (1.0, 0.5, 0.25)
DEFAULT_POOLING: tuple[str, ...] = ("max", "positive", "change")
PASS_THROUGH_GAIN = 0.25  # shows four deviations of the input within +-1


@dataclass(frozen=True)
class Source:
    """A tap that a layer needs."""

    frame: int
    difference: bool = False


@dataclass(frozen=True)
class Layer:
    kind: str  # "ring", "crj", "random" or "input"
    units: int
    source: Source | None  # None: the layer before
    fan_in: int
    first_input: int = 0
    leak: float = 1.0
    input_gain: float = 1.0


def lay_out(settings: Settings, channels: int, typical_steps: int) -> list[Layer]:
    """The structure of the reservoir, which no random draw changes."""
    sizes = _sizes(settings)
    layers: list[Layer] = []
    turn, all_units = 0, sum(sizes)
    for index, units in enumerate(sizes):
        source: Source | None = Source(settings.frame or 1)
        kind, leak, gain = settings.topology, 0.3, 1.0
        if kind == "bank":
            kind, source, leak, gain = "ring", *_ring_role(settings, index, typical_steps)
        elif kind == "deep":
            kind, source = settings.at("layer_topology", index), None if index else source
        width = channels if source else sizes[index - 1]
        # However sparse the wiring, every input reaches some unit.
        readers = all_units if settings.topology == "bank" else units
        wanted = settings.at("input_fan_in", index, width if source else DEEP_FAN_IN)
        fan_in = min(width, max(int(wanted), -(-width // readers)))
        first_input = turn % width if fan_in < width else 0
        layers.append(
            Layer(kind, units, source, fan_in, first_input, settings.at("leak_rate", index, leak), gain)
        )
        turn += units * fan_in
    if settings.include_input:
        layers.append(Layer("input", channels, Source(settings.frame or 1), 1))
    _refuse_oversize(settings, layers)
    return layers


def _sizes(settings: Settings) -> list[int]:
    listed, topology = settings.listed_layers(), settings.topology
    if topology in ("random", "crj") and (listed or 1) > 1:
        raise InputError(f"topology={topology!r} has one layer. For a list of settings, use topology='deep'.")
    if is_sequence(settings.units):
        return [int(settings.at("units", index)) for index in range(listed or 0)]
    if topology == "bank":
        size = settings.ring_size or RING_SIZE
        total = int(settings.at("units", 0, listed * size if listed else BANK_UNITS))
        count = listed or max(1, round(total / size))
    else:
        total = int(settings.at("units", 0, LAYER_UNITS))
        count = listed or (min(DEEP_LAYERS, total) if topology == "deep" else 1)
    if total < count:
        raise InputError(f"{total} units cannot fill {count} layers. Raise units.")
    return [total // count + (index < total % count) for index in range(count)]


def _ring_role(settings: Settings, index: int, typical_steps: int) -> tuple[Source, float, float]:
    """A ring's tap, leak and input gain. The first few rings already differ in all three."""
    frame = settings.frame or 1
    rates = settings.rates or max(1, (typical_steps // (FEWEST_FRAMES * frame)).bit_length())
    rates = min(rates, (limits.MAX_FRAME // frame).bit_length())
    pair, difference = divmod(index, 2) if settings.differences else (index, 0)
    lap, rate = divmod(pair, rates)
    leak = BANK_LEAKS[(lap + rate + difference + 1) % len(BANK_LEAKS)]
    golden_turn = (0.5 + index * (math.sqrt(5) - 1) / 2) % 1
    return Source(frame << rate, bool(difference)), leak, 2 ** (2 * golden_turn - 1)


def _density(settings: Settings, index: int, units: int) -> float:
    return float(settings.at("density", index, min(1, FAN_IN / units)))


def _refuse_oversize(settings: Settings, layers: list[Layer]) -> None:
    units = sum(layer.units for layer in layers)
    count = sum(
        layer.units
        * (layer.fan_in + (_density(settings, i, layer.units) * layer.units if layer.kind == "random" else 1))
        for i, layer in enumerate(layers)
    )
    if units > limits.MAX_UNITS or count > limits.MAX_WEIGHTS:
        raise InputError(
            f"a reservoir of {units:,} units and {count:,.0f} weights is too large: the limits are "
            f"{limits.MAX_UNITS:,} and {limits.MAX_WEIGHTS:,}. Lower units, density or input_fan_in."
        )


def usual_input_scaling(topology: str) -> float:
    return BANK_INPUT_SCALING if topology == "bank" else INPUT_SCALING


def draw(settings: Settings, layer: Layer, index: int, tap: int | None, seed: int) -> Block:
    """Each layer has a random stream of its own, so a larger bank starts with the rings of a smaller one."""
    pooling = settings.poolings(DEFAULT_POOLING)
    segments = settings.segments if is_segmented(pooling) else 0
    shape = (layer.units, layer.fan_in)
    if layer.kind == "input":
        gains = np.full(shape, PASS_THROUGH_GAIN, np.float32)
        return Block(tap, gains, np.zeros(layer.units, np.float32), None, 1.0, "linear", pooling, segments)

    rng = np.random.default_rng([seed, index])
    if layer.kind == "crj":
        signs = weights.pi_signs(layer.units * (layer.fan_in + 1))
        inputs, bias = signs[: -layer.units].reshape(shape), signs[-layer.units :]
    else:
        inputs, bias = rng.standard_normal(shape), rng.uniform(-1, 1, layer.units)
    usual = usual_input_scaling(settings.topology) if layer.source else 1.0
    scaling = settings.at("input_scaling", index, usual) * layer.input_gain
    return Block(
        tap,
        (inputs * scaling / math.sqrt(layer.fan_in)).astype(np.float32),
        (bias * settings.at("bias_scaling", index)).astype(np.float32),
        _recurrence(settings, layer, index, rng),
        weights.as_float32(layer.leak),
        str(settings.at("activation", index, "hardtanh" if settings.topology == "bank" else "tanh")),  # type: ignore[arg-type]
        pooling,
        int(segments),
        layer.first_input,
    )


def _recurrence(settings: Settings, layer: Layer, index: int, rng: np.random.Generator) -> Ring | Sparse:
    radius, cycle_weight = settings.at("spectral_radius", index), settings.at("cycle_weight", index)
    if layer.kind == "random":
        return weights.random_recurrence(layer.units, _density(settings, index, layer.units), radius, rng)
    if layer.kind == "ring":
        return Ring(weights.as_float32(cycle_weight if radius is None else radius))
    jump = int(settings.at("jump", index, max(2, math.isqrt(layer.units) // 2) if layer.units > 2 else 0))
    if jump >= layer.units:
        raise InputError(f"jump must be below the layer's {layer.units} units, not {jump}.")
    return weights.cycle_with_jumps(
        layer.units, jump, cycle_weight, settings.at("jump_weight", index), radius
    )
