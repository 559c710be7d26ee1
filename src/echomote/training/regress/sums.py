"""Ridge regression from sums gathered along series, validated forward in time.

A row is [features, 1, standardised targets], so one Gram matrix holds all that a fit or a score needs.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from echomote.model import Array
from echomote.training.regress.batches import Stretches, sum_stretches
from echomote.training.regress.rows import Rows
from echomote.training.regress.series import Series
from echomote.training.ridge import eigen, require_memory

CUTS = (0.6, 0.8)  # of the rows: each later part is predicted from all that came before it
ALPHAS = np.logspace(1, -15, 33)  # for each row
NEAR_BEST = 1.01  # the strongest regularisation within this factor of the least error is taken
LOADED_PRIOR = 0.1  # how firmly a loaded model's weights are held, as the sums behind them are not saved


def gather(series: Series, rows: Rows, cuts: Iterable[float]) -> list[Array]:
    """The Gram matrix of each stretch of the rows."""
    side = rows.features.size + 1 + series.outputs
    cuts = list(cuts)
    require_memory((len(cuts) + 12) * side**2, f"a readout of {rows.features.size:,} units")
    total = int(series.rows.sum())
    edges = [0, *(int(cut * total) for cut in cuts), total]
    return sum_stretches(series, Stretches(rows, edges, side))


class Solver:
    """Every ridge solution for one Gram matrix. Coefficients are (size + 1, outputs), with the intercept last."""

    def __init__(self, gram: Array, penalties: Array) -> None:
        size, scales = len(penalties), penalties[:, None] ** -0.5
        means = gram[size] / gram[size, size]
        centred = gram[:size] - np.outer(gram[size, :size], means)
        self.feature_mean, self._target_mean = means[:size], means[size + 1 :]
        self._values, vectors = eigen(centred[:, :size] * scales * scales.T)
        self._vectors = vectors * scales
        self._loadings = self._vectors.T @ centred[:, size + 1 :]

    def coefficients(self, alpha: float, rounding: Callable[[Array], Array] = np.asarray) -> Array:
        weights = rounding(self._vectors @ (self._loadings / (self._values + alpha)[:, None]))
        return np.vstack([weights, self._target_mean - self.feature_mean @ weights])


def squared_errors(gram: Array, coefficients: Array) -> Array:
    """For each output, the sum over the rows behind the Gram matrix."""
    edge = len(coefficients)
    fitted = gram[:edge, :edge] @ coefficients - 2 * gram[:edge, edge:]
    return np.maximum((coefficients * fitted).sum(axis=0) + np.diag(gram)[edge:], 0)


@dataclass
class Validated:
    """The regularisation that predicts later rows best, and what it scored there."""

    penalties: Array  # each feature's, as a share of alpha
    gram: Array  # of all the rows that are learnt from
    alpha: float
    shares: Array  # each piece's part of the NMSE, which is the mean over the outputs
    held_out: Array  # the coefficients that never saw the last stretch

    def coefficients(self) -> Array:
        return Solver(self.gram, self.penalties).coefficients(self.alpha)


def validate(
    series: Series,
    rows: Rows,
    alpha: float | None = None,
    rounding: Callable[[Array], Array] = np.asarray,
    parts: int = 1,
) -> Validated:
    """`rounding` gives weights as the model will hold them, so that no alpha wins with precision it will lack.

    Each fold is scored in `parts` pieces. The rows are left at the end of the last series, where more may be added.
    """
    size, count = rows.features.size, len(CUTS) * parts
    if series.validation:
        folds = [gather(series.validation, rows, np.arange(1, count) / count)]
        learnt = gather(series, rows, ())
    else:
        first, *pieces = gather(series, rows, np.linspace(CUTS[0], 1, count, endpoint=False))
        folds = [pieces[start : start + parts] for start in range(0, count, parts)]
        learnt = list(accumulate((sum(fold[1:], fold[0]) for fold in folds), initial=first))
    later = [sum(fold[1:], fold[0]) for fold in folds]
    steps = sum(gram[size, size] for gram in later)
    mean = sum(gram[size, size + 1 :] for gram in later) / steps
    variance = sum(np.diag(gram)[size + 1 :] for gram in later) / steps - mean**2
    # A target that stands still while it is validated is judged by its variance in training, which is 1.
    scale = 1 / (steps * np.where(variance > 1e-9, variance, 1))

    def errors(solvers: list[Solver], each: float, grams: Sequence[Sequence[Array]]) -> Array:
        """(pieces, outputs), which add up to each output's NMSE."""
        fits = [solver.coefficients(each, rounding) for solver in solvers]
        return scale * np.array(
            [squared_errors(g, fit) for fit, fold in zip(fits, grams, strict=True) for g in fold]
        )

    alphas = ALPHAS * learnt[-1][size, size] if alpha is None else [alpha]
    whole = [[gram] for gram in later]

    def best_with(penalties: Array) -> tuple[float, Validated]:
        solvers = [Solver(gram, penalties) for gram in learnt[: len(folds)]]
        # Logarithms give an output that is easy to predict as much say as a hard one.
        level = np.array([np.log(errors(solvers, each, whole).sum(axis=0) + 1e-12).mean() for each in alphas])
        chosen = float(alphas[np.argmax(level <= level.min() + np.log(NEAR_BEST))])
        shares = errors(solvers, chosen, folds).mean(axis=1)
        return level.min(), Validated(penalties, learnt[-1], chosen, shares, solvers[-1].coefficients(chosen))

    choices = [np.ones(size)]
    if rows.inputs and alpha is None:
        choices.append(rows.sparing_inputs())
    return min(map(best_with, choices), key=lambda found: found[0])[1]


class Recursive:
    """Recursive least squares in information form, which takes any number of rows at once and cannot wind up.

    With nothing forgotten, it gives the ridge solution for all the rows so far.
    """

    def __init__(self, coefficients: Array, penalties: Array, gram: Array | None) -> None:
        edge = len(coefficients)
        self.coefficients, self.penalties = coefficients, penalties
        self.information = LOADED_PRIOR * np.eye(edge) if gram is None else gram[:edge, :edge].copy()

    def learn(self, rows: Array, forgetting: float) -> None:
        edge = len(self.coefficients)
        rows = rows * np.sqrt(forgetting ** np.arange(len(rows) - 1, -1, -1))[:, None]
        features, targets = rows[:, :edge], rows[:, edge:]
        self.information *= forgetting ** len(rows)
        self.information += features.T @ features
        held = self.information + np.diag([*self.penalties, 0])
        self.coefficients += np.linalg.solve(held, features.T @ (targets - features @ self.coefficients))
