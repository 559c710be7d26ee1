"""The settings that a search varies, and how users fix or bound them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, TypeAlias

import optuna

from echomote.errors import InputError

Params: TypeAlias = dict[str, Any]
WHOLE_NUMBERS = {"units", "jump", "frame", "rates", "ring_size", "segments", "washout", "input_fan_in"}


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    default: float
    log: bool = True

    def suggest(self, trial: optuna.Trial, name: str) -> Any:
        if name in WHOLE_NUMBERS:
            return trial.suggest_int(name, int(self.low), int(self.high), log=self.log)
        return float(f"{trial.suggest_float(name, self.low, self.high, log=self.log):.6g}")

    def nearest(self, value: Any) -> Any:
        """The point that Optuna knows `value` by."""
        return min(max(self.default if value is None else value, self.low), self.high)


@dataclass(frozen=True)
class Choice:
    """Optuna sees the options' positions, so they may be lists or None. The first is the default."""

    options: Sequence[Any]

    @property
    def default(self) -> Any:
        return self.options[0]

    def suggest(self, trial: optuna.Trial, name: str) -> Any:
        return self.options[trial.suggest_categorical(name, range(len(self.options)))]

    def nearest(self, value: Any) -> Any:
        return self.options.index(value) if value in self.options else 0


Space: TypeAlias = dict[str, Range | Choice]


def restrict(space: Space, estimator: Any, wishes: Mapping[str, Any] | None) -> Space:
    """Drops what the estimator has set for itself, then applies the user's values, ranges and choices."""
    given, defaults = estimator.get_params(), type(estimator)().get_params()
    space = {
        name: each
        for name, each in space.items()
        if name in given and repr(given[name]) == repr(defaults[name])
    }
    for name, wish in (wishes or {}).items():
        if name not in given:
            raise InputError(
                f"{type(estimator).__name__} has no setting {name!r}. It has: {', '.join(given)}."
            )
        space[name] = _dimension(name, wish, space.get(name))
    return space


def _dimension(name: str, wish: Any, usual: Range | Choice | None) -> Range | Choice:
    if isinstance(wish, list):
        if not wish:
            raise InputError(f"the list of choices for {name} is empty.")
        return Choice(sorted(wish, key=lambda option: usual is None or option != usual.default))
    if not (isinstance(wish, tuple) and all(isinstance(bound, Real) for bound in wish)):
        return Choice([wish])
    kind = Integral if name in WHOLE_NUMBERS else Real
    if len(wish) != 2 or wish[0] > wish[1] or not all(isinstance(bound, kind) for bound in wish):
        numbers = "whole numbers" if kind is Integral else "numbers"
        raise InputError(
            f"the range of {name} must be (low, high) in {numbers}, not {wish}. Give choices as a list."
        )
    low, high = wish
    middle = (low + high) // 2 if kind is Integral else (low + high) / 2
    bounded = Range(low, high, usual.default if isinstance(usual, Range) else middle, log=0 < 4 * low < high)
    return replace(bounded, default=bounded.nearest(None))
