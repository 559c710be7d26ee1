"""Checked training data, with all that can be done with it. This is what a search knows of any kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
from sklearn.utils import check_random_state

from echomote.errors import InputError
from echomote.model import Array, Model
from echomote.model.readout import Span

Parameters: TypeAlias = Mapping[str, Any]  # an estimator's


@dataclass(frozen=True)
class Score:
    """How one reservoir did on held-out data. Higher is better."""

    parts: Array  # nearly independent, and the same ones for every setting; their mean is the score
    figures: dict[str, float] = field(default_factory=dict)  # for people, such as the accuracy

    def lead_over(self, other: "Score") -> float:
        """In standard errors of the paired difference."""
        gain = self.parts - other.parts
        return float(gain.mean() * len(gain) ** 0.5 / max(gain.std(ddof=1), 1e-12)) if len(gain) > 1 else 0.0


class Fitted(NamedTuple):
    model: Model
    notes: dict[str, Any]
    unfinished: Any = None  # what `partial_fit` can go on from


class Job(ABC):
    answers_each: ClassVar[Span]

    @abstractmethod
    def fit(self, parameters: Parameters) -> Fitted: ...

    @abstractmethod
    def blank(self, parameters: Parameters) -> Model:
        """The model that `fit` would make, but untrained: enough to estimate its cost."""

    def score(self, parameters: Parameters, seed: int, folds: int, keep: bool) -> Score:
        """For the reservoir of this seed, on one thread, beside other calls. With `keep`, a fit is likely to follow."""
        raise NotImplementedError

    def contents(self) -> Iterator[object]:
        """The arrays and plain values that scores depend on, which tell one study's data from another's.

        They are as the user gave them, so that a study outlives a change in how faults are mended.
        """
        raise NotImplementedError

    def ways(self, parameters: Parameters) -> Iterator[tuple[Self, Parameters]]:
        """The job in each form that it may take, the best first, with the parameters that name that form."""
        yield self, {}

    def subset(self) -> tuple[Self, float] | None:
        """A part that is worth scoring trials on first, and the share of the evidence that it holds."""
        return None

    def together(self, parameters: Parameters, seeds: Sequence[int]) -> AbstractContextManager[None]:
        """Within it, a device may score these seeds in one pass."""
        return nullcontext()


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        if int(random_state) < 0:
            raise InputError(f"random_state must not be negative, as {random_state} is.")
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(1 << 31))
    return int(check_random_state(random_state).randint(1 << 31))
