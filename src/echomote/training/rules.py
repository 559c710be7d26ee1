"""Checks the values of settings, and says in words what is allowed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from echomote.errors import InputError


def is_sequence(value: object) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1)


@dataclass(frozen=True)
class Rule:
    wording: str
    accepts: Callable[[Any], object]

    def check(self, name: str, value: object) -> None:
        if not self.accepts(value):
            raise InputError(f"{name} must be {self.wording}, not {value!r}.")

    def check_given(self, name: str, value: object) -> None:
        """None leaves the setting open."""
        if value is not None:
            self.check(name, value)


def one_of(*choices: object) -> Rule:
    wording = (
        " or ".join(map(repr, choices)) if len(choices) < 3 else "one of " + ", ".join(map(repr, choices))
    )
    return Rule(wording, lambda value: np.isscalar(value) and value in choices)


def whole(low: int, high: int) -> Rule:
    return Rule(
        f"a whole number from {low} to {high:,}", lambda n: isinstance(n, Integral) and low <= int(n) <= high
    )


def positive(high: float) -> Rule:
    return Rule(f"above 0 and at most {high:g}", lambda x: isinstance(x, Real) and 0 < float(x) <= high)


def between(low: float, high: float) -> Rule:
    return Rule(
        f"a number from {low:g} to {high:g}", lambda x: isinstance(x, Real) and low <= float(x) <= high
    )


@dataclass(frozen=True)
class Picked:
    """Settings whose fields are some of an estimator's parameters."""

    @classmethod
    def of(cls, parameters: Mapping[str, Any]) -> Self:
        return cls(**{each.name: parameters[each.name] for each in fields(cls) if each.name in parameters})
