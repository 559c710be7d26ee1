"""What a search needs to know of a task, and the sizing of a model to a budget."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from dataclasses import dataclass, field
from typing import Any

from sklearn.base import clone

from echomote.errors import ToolError
from echomote.model import Array
from echomote.search.budget import Budget
from echomote.search.space import Params, Range, Space
from echomote.targets.costs import Footprint
from echomote.targets.verification import Verification

FIRST_STRIDE = 60  # units
# Standard errors by which a trial must beat the default. It is the best of many, so chance alone gives it about two.
NEEDED_GAIN = 3.0
NEEDED_GAIN_OVER_GUESS = 1.5  # for a default that was not tuned on many data sets, as the full bank was


@dataclass(frozen=True)
class Score:
    """How one reservoir did on held-out data. Higher is better."""

    parts: Array  # nearly independent, and the same ones for every setting; their mean is the score
    figures: dict[str, float] = field(default_factory=dict)  # for people, such as the accuracy

    def lead_over(self, other: "Score") -> float:
        """In standard errors of the paired difference."""
        gain = self.parts - other.parts
        return float(gain.mean() * len(gain) ** 0.5 / max(gain.std(ddof=1), 1e-12)) if len(gain) > 1 else 0.0


class Problem(ABC):
    """`params` are always changes to the estimator's own parameters."""

    has_subset = False  # whether `score` can make a quick first estimate on part of the data
    subset_share = 1.0
    needed_gain = NEEDED_GAIN
    default: Params | None = None  # the likeliest winner, so work on it is worth keeping for the last fit
    draws = 0  # random reservoirs to choose among, once the settings are chosen

    def __init__(self, estimator: Any, budget: Budget | None) -> None:
        self.estimator, self.budget = estimator, budget

    def configured(self, params: Params) -> Any:
        return clone(self.estimator).set_params(**params)

    @abstractmethod
    def space(self) -> Space:
        """Under a budget, `units` is the range within which the largest size that fits is taken."""

    def starts(self) -> list[Params]:
        """Settings to try first, after the space's defaults."""
        return []

    def complete(self, params: Params) -> Params:
        """Adds what follows from the chosen settings, the data and the chip."""
        return params

    def trusts(self, default: Params) -> bool:
        """Whether the default is known to be good, so that rivals with no lead over it may be dropped early."""
        return False

    def promise(self, params: Params) -> float:
        """Ranks settings that fit a budget, where there is no search to score them."""
        return 0.0

    def sizes(self, params: Params, units: Range) -> list[int]:
        """The sizes that are worth trying, smallest first."""
        return list(range(int(units.low), int(units.high) + 1))

    @abstractmethod
    def reservoirs(self) -> int:
        """How many random reservoirs it takes to judge a setting."""

    @abstractmethod
    def score(self, params: Params, seed: int, subset: bool = False) -> Score:
        """Runs on one thread, beside other calls."""

    @abstractmethod
    def fit(self, params: Params) -> Any:
        """The fitted estimator."""

    @abstractmethod
    def estimate(self, params: Params) -> Footprint:
        """By the cost model."""

    @abstractmethod
    def measure(self, estimator: Any) -> Footprint:
        """By building and running its firmware."""

    def largest_fitting(
        self, params: Params, units: Range | None, room: float = 1.0
    ) -> tuple[Params, Footprint]:
        """The largest size whose estimate is within `room` times the budget, or else the smallest of all."""
        assert self.budget is not None
        if units is None:
            return self.complete(params), self.estimate(self.complete(params))
        sizes, known = self.sizes(params, units), dict[int, tuple[Params, Footprint]]()

        def load(index: int) -> float:
            assert self.budget is not None
            if index not in known:
                chosen = self.complete(params | {"units": sizes[index]})
                known[index] = chosen, self.estimate(chosen)
            return self.budget.load(known[index][1]) / room

        # Costs are nearly linear in the size, and large models are slow to draw: so interpolate, not bisect.
        low, high, other = 0, len(sizes) - 1 if load(0) <= 1 else 0, None
        while low < high:
            guess = sizes[low] + FIRST_STRIDE
            if other is not None:
                slope = max((load(other) - load(low)) / (sizes[other] - sizes[low]), 1e-9)
                guess = min(sizes[low] + int((1 - load(low)) / slope), 8 * sizes[low])
            index = min(max(bisect_right(sizes, guess) - 1, low + 1), high)
            low, high, other = (index, high, low) if load(index) <= 1 else (low, index - 1, index)
        return known[low]

    def footprint_of(self, result: Verification, time_factor: float = 1.0) -> Footprint:
        assert self.budget is not None
        if not result.passed and result.ram_bytes <= self.budget.target.ram_bytes:
            raise ToolError(f"the firmware for {result.target} failed: {' '.join(result.problems)}")
        cost = (result.cycles or result.instructions or 0) * time_factor
        return Footprint(result.flash_bytes, result.ram_bytes, round(cost), result.worst_push or 0)
