"""Fits a kernel perceptron to a chip, measuring real firmware where the tools are installed."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sklearn.base import clone

from echomote.codegen.perceptron import memory_fields
from echomote.errors import BudgetError
from echomote.estimators.perceptron import BudgetKernelPerceptron
from echomote.model import Array
from echomote.model.kernel import MAX_GRID_ATTRIBUTES
from echomote.search.budget import Budget
from echomote.targets.firmware import TooBigError
from echomote.targets.verify_perceptron import verify_perceptron

LARGEST_DEFAULT = 4096  # bytes; a row's time grows with them, and accuracy hardly does
_MEASURED_ROWS = 8000
_ATTEMPTS = 6


@dataclass(frozen=True)
class _Needs:
    flash_bytes: int
    ram_bytes: int
    cost: float | None
    measured: bool


def fit_to_chip(
    estimator: BudgetKernelPerceptron, budget: Budget, X: Array, y: Array, channels: Sequence[str]
) -> BudgetKernelPerceptron:
    """A fitted copy within the budget. Settings that the estimator leaves open give way, and no others."""
    chip, sized = budget.target, estimator.budget or estimator.model_bytes
    room = budget.max_ram - _working_bytes(budget, X.shape[1], len(set(y)), estimator.precision == "int")
    if not sized and room < 1:
        raise BudgetError(
            f"no perceptron fits {chip.name}: it needs about {budget.max_ram - room:,} B of RAM "
            f"before its first vector, where {budget.max_ram:,} are allowed. "
            "Raise --max-ram, use fewer columns, or take a larger chip."
        )
    first_excess = ""
    for settings in _ever_less_code(estimator, X.shape[1]):
        size = estimator.model_bytes if sized else min(room, LARGEST_DEFAULT)
        for _ in range(_ATTEMPTS):
            try:
                fitted = (
                    clone(estimator).set_params(model_bytes=size, **settings).fit(X, y, channels=channels)
                )
            except BudgetError:
                if not first_excess:
                    raise
                break
            needs = _measure(fitted, budget, X, y)
            if not (excess := _excess(needs, budget)):
                fitted.notes_["budget"] = budget.notes() | vars(needs)
                return fitted
            first_excess = (
                first_excess or f"with {fitted.model_bytes_:,} B for what it learns, it needs {excess}"
            )
            if sized or needs.flash_bytes > budget.max_flash:
                break
            slowness = (needs.cost or 0) / budget.max_cycles if budget.max_cycles else 0
            size = fitted.model_bytes_ - max(needs.ram_bytes - budget.max_ram, 1)
            size = max(1, int(min(size, 0.95 * fitted.model_bytes_ / slowness) if slowness > 1 else size))
    cure = "Lower --budget or --model-bytes" if sized else "Raise the limit"
    raise BudgetError(
        f"the perceptron does not fit {chip.name}: {first_excess}. {cure}, or take a larger chip."
    )


def _ever_less_code(estimator: BudgetKernelPerceptron, attributes: int) -> Iterator[dict[str, Any]]:
    yield {}
    if estimator.precision == "int" and estimator.bits is None:
        yield {"bits": 6}  # a shorter table of squares
    if estimator.rule == "auto":
        if estimator.precision == "int" and attributes <= MAX_GRID_ATTRIBUTES:
            yield {"rule": "grid"}
        yield {"rule": "random"}


def _working_bytes(budget: Budget, attributes: int, classes: int, integer: bool) -> int:
    """A generous guess at the RAM beside the vectors: counters, a row, codes, scores and the stack."""
    frames = 48 if budget.target.family == "avr" else 288
    return frames + (3 * attributes + 2 * classes if integer else 32 + 8 * attributes + 4 * classes)


def _measure(fitted: BudgetKernelPerceptron, budget: Budget, X: Array, y: Array) -> _Needs:
    """The flash of a firmware that starts trained, and the RAM and time of one that learns from empty."""
    chip, perceptron = budget.target, fitted._perceptron
    memory = sum(value.nbytes for value in memory_fields(perceptron).values())
    ram = perceptron.model_bytes + _working_bytes(
        budget, perceptron.attributes, perceptron.classes, perceptron.integer
    )
    flash = memory + 4 * perceptron.attributes + (1000 if perceptron.rule == "grid" else 1900)
    flash += 0 if perceptron.integer else 1500
    if chip.runnable and not chip.missing_tools() and memory <= budget.max_ram:
        rows, labels = fitted._lessons(X[:_MEASURED_ROWS], y[:_MEASURED_ROWS])
        try:
            flash = verify_perceptron(fitted.model_, rows[:1], None, chip).flash_bytes
        except TooBigError as error:
            flash = error.sizes.flash_bytes if error.sizes else flash
        with suppress(TooBigError):
            run = verify_perceptron(fitted.model_, rows[: len(rows) // 4 + 1], None, chip, (rows, labels))
            # An overflow stops an AVR at the first byte too many, so there the guess says more.
            used = run.ram_bytes if run.ram_bytes <= chip.ram_bytes else max(run.ram_bytes, ram)
            return _Needs(flash, used, run.cycles or run.instructions, True)
    return _Needs(flash, ram, None, False)


def _excess(needs: _Needs, budget: Budget) -> str:
    measures = [
        (needs.flash_bytes, budget.max_flash, "B of flash"),
        (needs.ram_bytes, budget.max_ram, "B of RAM"),
        (needs.cost, budget.max_cycles, f"{budget.target.unit} a row"),
    ]
    return "; and ".join(
        f"{'' if needs.measured else 'about '}{used:,.0f} {unit}, where {limit:,} are allowed"
        for used, limit, unit in measures
        if used and limit and used > limit
    )
