"""The task "rows": a kernel perceptron on the rows of a table."""

from typing import Any

from echomote.cli.output import tell
from echomote.cli.train_classifier import Labelling
from echomote.cli.training import Training
from echomote.data import Dataset
from echomote.errors import BudgetError
from echomote.estimators.perceptron import BudgetKernelPerceptron
from echomote.search.budget import make_budget
from echomote.search.kernel import fit_to_chip
from echomote.targets.chips import get_target

_SETTINGS = ("rule", "precision", "bits", "budget", "model_bytes", "kernel_width", "drift")
_CHIP = ("target", "clock", "max_flash", "max_ram", "max_cycles")


class Rows(Labelling):
    flags = frozenset({*_SETTINGS, *_CHIP, "seed", "jobs", "trials"})

    def fit(self, data: Dataset, training: Training) -> Any:
        if training.trials is not None:
            tell(
                "--trials does not change the perceptron's short search; --rule and --bits narrow it.", "note"
            )
        estimator = _fit(data, training)
        if training.max_cycles and estimator.notes_["budget"]["cost"] is None:
            tell(f"nothing could be timed on {training.target}, so --max-cycles was not checked.", "warning")
        return estimator

    def refit(self, estimator: Any, data: Dataset, training: Training) -> Any:
        chosen = {"rule": estimator.rule_, "bits": estimator.bits_}
        try:
            return _fit(data, training, **chosen)
        except BudgetError:
            return None

    def describe(self, estimator: Any) -> dict[str, Any]:
        chosen = {"rule": estimator.rule_, "bits": estimator.bits_, "kernel_width": estimator.kernel_width_}
        chosen["vectors"] = estimator.n_vectors_
        settings = {name: value for name, value in (chosen | {"drift": estimator.drift}).items() if value}
        return chosen | {"model_bytes": estimator.model_bytes_, "settings": settings}


def _fit(data: Dataset, training: Training, **chosen: Any) -> BudgetKernelPerceptron:
    given = {name: value for name, value in training.given().items() if name in _SETTINGS}
    given = {name: value.lower() if isinstance(value, str) else value for name, value in given.items()}
    estimator = BudgetKernelPerceptron(random_state=training.seed, **given | chosen)
    flash, ram = training.max_flash, training.max_ram
    if training.target and (chip := get_target(training.target)).name == "attiny2313":
        flash, ram = flash or chip.flash_bytes, ram or chip.ram_bytes  # too small to share
    budget = make_budget(training.target, training.clock, flash, ram, training.max_cycles, None)
    if budget is None:
        return estimator.fit(data.X, data.y, channels=data.channels)
    return fit_to_chip(estimator, budget, data.X, data.y, data.channels)
