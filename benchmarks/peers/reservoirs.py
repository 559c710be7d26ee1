"""ReservoirPy and rclib as regressors on one series, each built from the same five settings."""

import warnings
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
import optuna
import scipy.stats

from echomote.search.nearby import Nearby, stays_nearby
from echomote.search.steps import CLEAR_SKEW
from echomote.training.regress.bounds import helpful_sides

ALPHAS = np.logspace(2, -11, 14)
WEIGHTS_A_UNIT = 10
DRAWS = 8
FIRST_GUESSES = (  # the same as echomote's
    (0.85, 0.1, 1.0, 0.3, 0),
    (0.95, 0.01, 1.0, 0.5, 0),
    (0.6, 0.6, 0.75, 0.3, 1),
    (0.9, 0.1, 0.25, 0.3, 0),
    (0.75, 0.005, 1.0, 0.6, 0),
)


class Peer(ABC):
    """Inputs and targets are (time, 1). Callers standardise them, as neither library does."""

    def __init__(
        self,
        units: int,
        seed: int,
        radius: float = 0.9,
        scaling: float = 0.3,
        leak: float = 1.0,
        bias: float = 0.3,
    ) -> None:
        self.units, self.seed, self.radius, self.scaling, self.leak, self.bias = (
            units,
            seed,
            radius,
            scaling,
            leak,
            bias,
        )

    @abstractmethod
    def fit(self, x: np.ndarray, y: np.ndarray, washout: int, alpha: float) -> Any:
        """The library's own fitted model."""

    @abstractmethod
    def predict(self, model: Any, x: np.ndarray) -> np.ndarray:
        """From a state of rest."""

    @abstractmethod
    def states(self, x: np.ndarray) -> np.ndarray:
        """(time, units) from a state of rest."""


class ReservoirPy(Peer):
    def _reservoir(self) -> Any:
        from reservoirpy.nodes import Reservoir

        bias = np.random.default_rng(self.seed).uniform(-self.bias, self.bias, self.units)
        return Reservoir(
            self.units,
            lr=self.leak,
            sr=self.radius,
            input_scaling=self.scaling,
            input_connectivity=1.0,
            rc_connectivity=WEIGHTS_A_UNIT / self.units,
            bias=bias,
            seed=self.seed,
        )

    def fit(self, x: np.ndarray, y: np.ndarray, washout: int, alpha: float) -> Any:
        from reservoirpy.nodes import Ridge

        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of ill-conditioned matrices
            return (self._reservoir() >> Ridge(ridge=alpha)).fit(x, y, warmup=washout)

    def predict(self, model: Any, x: np.ndarray) -> np.ndarray:
        model.reset()
        return np.asarray(model.run(x))

    def states(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(self._reservoir().run(x))


class Rclib(Peer):
    """Its own bias has no scale, so a constant second input gives it one."""

    def _model(self, alpha: float) -> Any:
        from rclib import ESN, readouts, reservoirs

        model = ESN()
        density = WEIGHTS_A_UNIT / self.units
        model.add_reservoir(
            reservoirs.RandomSparse(self.units, self.radius, density, self.leak, self.scaling, seed=self.seed)
        )
        model.set_readout(readouts.Ridge(alpha, include_bias=True, solver="cholesky"))
        return model

    def _inputs(self, x: np.ndarray) -> np.ndarray:
        return np.column_stack([x, np.full(len(x), self.bias / self.scaling)])

    def fit(self, x: np.ndarray, y: np.ndarray, washout: int, alpha: float) -> Any:
        model = self._model(alpha)
        model.fit(self._inputs(x), y, washout_len=washout)
        return model

    def predict(self, model: Any, x: np.ndarray) -> np.ndarray:
        return np.asarray(model.predict(self._inputs(x)))

    def states(self, x: np.ndarray) -> np.ndarray:
        self._kept.reset_reservoirs()
        advance = self._kept.get_reservoir(0).advance
        return np.array([np.array(advance(row)) for row in self._inputs(x)[:, None]])[:, 0]

    @cached_property
    def _kept(self) -> Any:
        """Two reservoirs from one seed differ slightly, which is enough to spoil a readout moved between them."""
        return self._model(1.0)


PEERS: dict[str, type[Peer]] = {"ReservoirPy": ReservoirPy, "rclib": Rclib}


def tuned_nmse(
    kind: type[Peer],
    parts: list[tuple[np.ndarray, np.ndarray]],
    units: int,
    washout: int,
    trials: int,
    seed: int,
) -> float:
    """Searches as echomote does, and scores the library's own fit and prediction on the last of the three parts.

    Each trial also gets the best of ALPHAS for free, and the best settings DRAWS reservoirs, as in echomote.
    A skewed input may be shifted by once or twice its skewness, which is the heart of echomote's `compression`.
    Its predictions are held to each side of the training range that helps on validation, by echomote's own rule.
    """
    (x_mean, x_size), (y_mean, y_size) = ((each.mean(), each.std()) for each in parts[0])
    train, validation, test = (
        ((x[:, None] - x_mean) / x_size, (y[:, None] - y_mean) / y_size) for x, y in parts
    )

    skew = float(scipy.stats.skew(parts[0][0]))

    def objective(trial: optuna.Trial) -> float:
        peer = kind(
            units,
            trial.user_attrs.get("draw", seed),
            trial.suggest_float("radius", 0.4, 1.1),
            trial.suggest_float("scaling", 0.005, 1.5, log=True),
            trial.suggest_float("leak", 0.1, 1.0),
            trial.suggest_float("bias", 0.05, 1.5, log=True),
        )
        shift = skew * trial.suggest_categorical("shift", [0, 1, 2]) if abs(skew) >= CLEAR_SKEW else 0
        learnt, later = (peer.states(x + shift)[washout:] for x, _ in (train, validation))
        mean, wanted = learnt.mean(axis=0), train[1][washout:]
        left, sizes, right = np.linalg.svd(learnt - mean, full_matrices=False)
        weights = right.T @ (sizes[:, None] / (sizes[:, None] ** 2 + ALPHAS) * (left.T @ wanted))
        errors = np.square((later - mean) @ weights + wanted.mean() - validation[1][washout:]).mean(axis=0)
        trial.set_user_attr("alpha", float(ALPHAS[errors.argmin()]))
        return float(np.log(errors.min()))

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    tpe = optuna.samplers.TPESampler(seed=seed, n_startup_trials=8)
    study = optuna.create_study(sampler=tpe)
    for guess in FIRST_GUESSES:
        study.enqueue_trial(dict(zip(("radius", "scaling", "leak", "bias", "shift"), guess, strict=True)))
    for number in range(trials):
        study.sampler = Nearby(study.best_trial, seed * trials + number) if stays_nearby(number) else tpe
        study.optimize(objective, n_trials=1)
    for draw in range(seed + 1, seed + DRAWS):
        study.enqueue_trial(study.best_params, {"draw": draw})
    study.optimize(objective, n_trials=DRAWS - 1)
    best = study.best_params
    shift = skew * best.pop("shift", 0)
    train, validation, test = ((x + shift, y) for x, y in (train, validation, test))
    peer = kind(units, study.best_trial.user_attrs.get("draw", seed), **best)

    def error(model: Any, part: tuple[np.ndarray, np.ndarray]) -> float:
        return float(np.square(peer.predict(model, part[0]) - part[1])[washout:].mean())

    # The libraries solve normal equations, which may need a stronger penalty than the trials' SVD.
    fits = [peer.fit(*train, washout, study.best_trial.user_attrs["alpha"] * 10**more) for more in range(4)]
    model = min(fits, key=lambda each: error(each, validation))
    predicted, validated = (peer.predict(model, x)[washout:] * y_size + y_mean for x, _ in (test, validation))
    learnt, checked, truth = (y[:, None] for _, y in parts)
    ends = learnt.min(axis=0), learnt.max(axis=0)
    sides = helpful_sides([(validated[:, None], checked[washout:, None])], *ends)
    predicted = np.clip(predicted, *np.where(sides, ends, [[-np.inf], [np.inf]]))
    return float(np.square(predicted - truth[washout:]).mean() / truth[washout:].var())
