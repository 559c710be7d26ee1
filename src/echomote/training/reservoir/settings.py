"""The settings that describe a reservoir before it is drawn. ESNClassifier's docstring explains each."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias, TypeVar

from echomote.errors import InputError
from echomote.model import POOLINGS, limits
from echomote.training.rules import Picked, Rule, between, is_sequence, one_of, positive, whole

Value = TypeVar("Value")
PerLayer: TypeAlias = Value | Sequence[Value]

TOPOLOGIES = ("bank", "random", "crj", "deep")


@dataclass(frozen=True)
class Settings(Picked):
    """None means the topology's own default. A sequence gives each layer or ring a value of its own."""

    topology: str = "bank"
    units: PerLayer[int] | None = None
    spectral_radius: PerLayer[float] | None = 0.9
    input_scaling: PerLayer[float] | None = None
    bias_scaling: PerLayer[float] = 0.3
    compression: float = 0.0
    leak_rate: PerLayer[float] | None = None
    activation: PerLayer[str] | None = None
    input_fan_in: PerLayer[int] | None = None
    density: PerLayer[float] | None = None
    jump: PerLayer[int] | None = None
    cycle_weight: PerLayer[float] = 1.0
    jump_weight: PerLayer[float] = 0.5
    layer_topology: PerLayer[str] = "random"
    ring_size: int | None = None
    frame: int | None = None
    rates: int | None = None
    differences: bool = True
    pooling: str | Sequence[str] | None = None
    segments: int = 3
    washout: int = 0
    include_input: bool = False
    standardize: bool = True
    precision: str = "float"
    state_bits: int | None = None
    max_steps: int | None = None
    keep_frames: bool = False
    chosen_rings: Sequence[Sequence[int]] | None = None

    def __post_init__(self) -> None:
        for name, rule in _RULES.items():
            given = getattr(self, name)
            if given is None and (name in _OPTIONAL or getattr(Settings, name) is None):
                continue
            several = name in _PER_LAYER | {"pooling"} and is_sequence(given) and len(given) > 0
            for value in given if several else [given]:
                rule.check(name, value)

    def poolings(self, default: Sequence[str]) -> tuple[str, ...]:
        chosen = [self.pooling] if isinstance(self.pooling, str) else self.pooling
        return tuple(kind for kind in POOLINGS if kind in (default if chosen is None else chosen))

    def listed_layers(self) -> int | None:
        """How many layers the settings that are sequences speak of."""
        counts = {
            name: len(getattr(self, name)) for name in sorted(_PER_LAYER) if is_sequence(getattr(self, name))
        }
        if len(set(counts.values())) > 1:
            listed = ", ".join(f"{name} has {count}" for name, count in counts.items())
            raise InputError(f"lists of settings need one value for each layer or ring, but {listed}.")
        return next(iter(counts.values()), None)

    def at(self, name: str, layer: int, default: Any = None) -> Any:
        value = getattr(self, name)
        return default if value is None else value[layer] if is_sequence(value) else value


def _lists_rings(rows: Any) -> bool:
    listed = is_sequence(rows) and len(rows) > 0 and all(is_sequence(row) and len(row) > 3 for row in rows)
    return listed and all(isinstance(number, Integral) for row in rows for number in row)


_LAYER_RULES = {
    "units": whole(1, limits.MAX_UNITS),
    "spectral_radius": between(0, 100),
    "input_scaling": positive(1000),
    "bias_scaling": between(0, 100),
    "leak_rate": positive(1),
    "activation": one_of("tanh", "hardtanh"),
    "input_fan_in": whole(1, limits.MAX_UNITS),
    "density": positive(1),
    "jump": whole(2, limits.MAX_UNITS),
    "cycle_weight": positive(100),
    "jump_weight": between(0, 100),
    "layer_topology": one_of("random", "crj", "ring"),
}
_PER_LAYER = set(_LAYER_RULES)
_OPTIONAL = {"spectral_radius"}
_RULES = _LAYER_RULES | {
    "topology": one_of(*TOPOLOGIES),
    "compression": between(0, 10),
    "ring_size": whole(1, limits.MAX_UNITS),
    "frame": whole(1, limits.MAX_FRAME),
    "rates": whole(1, 11),
    "differences": one_of(True, False),
    "pooling": Rule(one_of(*POOLINGS).wording, lambda kind: isinstance(kind, str) and kind in POOLINGS),
    "segments": whole(2, limits.MAX_SEGMENTS),
    "washout": whole(0, limits.MAX_STEPS - 1),
    "include_input": one_of(True, False),
    "keep_frames": one_of(True, False),
    "standardize": one_of(True, False),
    "precision": one_of("float", "int"),
    "state_bits": one_of(8, 16),
    "max_steps": whole(1, limits.MAX_STEPS),
    "chosen_rings": Rule("the list of rings that ESNSearch gave", _lists_rings),
}
