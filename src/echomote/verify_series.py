"""`verify` for a regressor: says what the chip is to run and learn, and scores its answers."""

from dataclasses import replace
from typing import Any

import numpy as np

from echomote.errors import InputError
from echomote.estimators.regressor import ESNRegressor
from echomote.model import Array
from echomote.model.regression import Stepwise
from echomote.model.rescale import sensor_input
from echomote.targets.chips import Target
from echomote.targets.verification import Verification
from echomote.targets.verify_regressor import Stretch, verify_regressor
from echomote.training.regress.scores import Tally


def verify_series(
    estimator: ESNRegressor, X: Any, y: Any, chip: Target, learn: tuple[Any, Any] | None
) -> Verification:
    """A model that learns does so on `learn`; without that, on X itself, after each answer."""
    model, readout = estimator.model_, estimator._readout
    leads = readout.leads if isinstance(readout, Stepwise) else (0,)
    learns = isinstance(readout, Stepwise) and readout.learning is not None
    if learn is not None and not learns:
        raise InputError("this model does not learn on the chip. Leave out --learn, or train with --online.")

    def stretch(x: Array, targets: Array | None) -> Stretch:
        samples = np.asarray(sensor_input(model, [x])[0], np.float32)
        return Stretch(samples, None if targets is None else targets[leads[0] :])

    stepwise_truth = isinstance(readout, Stepwise) and (y is not None or estimator._knows_targets())
    pairs: list[tuple[Array, Any]]
    pairs = list(estimator._pairs(X, y)) if stepwise_truth else [(x, None) for x in estimator._inputs(X)]
    lessons = [stretch(*pair) for pair in estimator._pairs(*learn)] if learn else []
    stretches = [stretch(x, targets if learns and not learn else None) for x, targets in pairs]
    report, answers = verify_regressor(model, lessons + stretches, chip)

    tally, answers = Tally(leads, readout.targets.names), answers[len(lessons) :]
    if report.passed and stepwise_truth:
        for (x, targets), predicted in zip(pairs, answers, strict=True):
            tally.add_series(x, targets, predicted, estimator.washout_, None)
    elif report.passed and y is not None:
        tally.add(estimator._numbers(y, len(pairs))[:, None], np.concatenate(answers), {})
    return replace(report, recordings=len(pairs), nmse=tally.summary()["nmse"] if tally.rows else None)
