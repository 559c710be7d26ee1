"""The ways in which a unit's states become features. docs/arithmetic.md is the specification."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from echomote.model.stage import Array


@dataclass(frozen=True, kw_only=True)
class Pooling:
    """Something that is gathered for each unit, frame by frame."""

    # From the array library, what is held so far, the unit's new state and its old one.
    gather: Callable[[Any, Array, Array, Array], Array]
    member: str  # of a unit's cell in C
    # `gather` in C, where {type} is the member's, `x` the new state and `old` the old one.
    statement: str = ""
    # What is added up, to be divided by the frames at the end. None where it holds a state.
    sums: Literal["states", "distances", "ones"] | None = None
    start: int = 0  # -1 or 1 to start from the lowest or the highest state
    segmented: bool = False  # gives a feature for each equal part of the recording
    native_bit: int | None = None  # in native/kernels.hpp; without one, NumPy runs the model
    in_assembly: bool = False  # in runtime/ring_avr.c.j2; without that, an AVR runs the C


# In the order of a block's features, which model files rely on. The segmented one stays last.
POOLINGS = {
    "last": Pooling(gather=lambda xp, held, x, old: x, member="x", native_bit=0, in_assembly=True),
    "mean": Pooling(
        gather=lambda xp, held, x, old: held + x,
        member="sum",
        statement="cell->sum = ({type})(cell->sum + x);",
        sums="states",
        native_bit=1,
        in_assembly=True,
    ),
    "max": Pooling(
        gather=lambda xp, held, x, old: xp.maximum(held, x),
        member="peak",
        statement="if (x > cell->peak) cell->peak = (Value)x;",
        start=-1,
        native_bit=2,
        in_assembly=True,
    ),
    "positive": Pooling(
        gather=lambda xp, held, x, old: held + (x > 0),
        member="positives",
        statement="if (x > 0) ++cell->positives;",
        sums="ones",
        native_bit=3,
        in_assembly=True,
    ),
    "change": Pooling(
        gather=lambda xp, held, x, old: held + xp.abs(x - old),
        member="change",
        statement="cell->change = ({type})(cell->change + distance(x, old));",
        sums="distances",
        native_bit=4,
        in_assembly=True,
    ),
    "segments": Pooling(
        gather=lambda xp, held, x, old: held + x,
        member="segment",
        statement="cell->segment = ({type})(cell->segment + x);",
        sums="states",
        segmented=True,
        native_bit=5,
        in_assembly=True,
    ),
}


def is_segmented(kinds: Iterable[str]) -> bool:
    return any(POOLINGS[kind].segmented for kind in kinds)
