"""What a fitted regressor does: predictions, intervals, forecasts and scores."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from echomote import compute, engine
from echomote.engine.series import Reader, Runner, scoring_part
from echomote.errors import InputError
from echomote.estimators import forecasting, inputs
from echomote.estimators.base import ReservoirEstimator
from echomote.estimators.forecasting import Interval
from echomote.estimators.series_inputs import (
    as_numbers,
    as_series,
    as_targets,
)
from echomote.estimators.series_stream import OverallStream, SeriesStream
from echomote.model import Array
from echomote.model.regression import Overall, Stepwise
from echomote.training.regress.scores import LEVELS, Tally, ahead, at_level
from echomote.training.regress.series import as_float32, checked, paired
from echomote.training.rules import between


class FittedRegressor(RegressorMixin, ReservoirEstimator):  # type: ignore[misc]
    n_jobs: int | None
    washout_: int

    def predict(self, X: Any) -> Any:
        """Shaped as `y` was, in float32. With a horizon, row t is the forecast for the furthest step ahead of t."""
        return self._in_form(X, [self._flat(values[:, -1]) for values in self._values(X)])

    def predict_horizons(self, X: Any) -> Any:
        """As `predict`, with an axis for the horizons after the one for time."""
        self._stepwise("predict_horizons")
        return self._in_form(X, [self._flat(values) for values in self._values(X)])

    def predict_interval(self, X: Any, *, level: float = 0.9) -> Interval:
        """(prediction, low, high), each as from `predict`. `level` is the share of validation errors within them."""
        between(LEVELS[0], LEVELS[-1]).check("level", level)
        parts = [values[:, -1] for values in self._values(X)]
        width = at_level(self.notes_["intervals"], level)[-1]
        return Interval(
            *(self._in_form(X, [self._flat(part + side * width) for part in parts]) for side in (0, -1, 1))
        )

    def forecast(
        self,
        history: Any,
        steps: int,
        *,
        level: float | None = None,
        method: str = "auto",
        future: Any = None,
    ) -> Any:
        """The next `steps` targets after one series; with a `level`, (prediction, low, high).

        `method` is "direct", which reaches as far as the horizon, "loop", which feeds each prediction back in, or
        "auto" for the first that will do. A loop takes the channels that are not predicted from `future`.
        """
        self._stepwise("forecast")
        between(LEVELS[0], LEVELS[-1]).check("level", 0.9 if level is None else level)
        series = list(self._inputs(history))
        if len(series) != 1:
            raise InputError(f"the history must be one series, not {len(series)}.")
        found = forecasting.forecast(self.model_, self.notes_, series[0], steps, method, future, level or 0.9)
        return self._flat(found.prediction) if level is None else Interval(*map(self._flat, found))

    def evaluate(self, X: Any, y: Any = None) -> dict[str, Any]:
        """`nmse`, `rmse`, `mae` and the `baselines`' NMSE, past the washout; also `by_target` and `by_horizon`."""
        check_is_fitted(self)
        readout = self._readout
        if isinstance(readout, Overall):
            tally, (predicted,) = Tally((0,), readout.targets.names), self._values(X)
            tally.add(
                self._numbers(y, len(predicted))[:, None],
                predicted,
                {"mean": np.array(self.notes_["target_mean"])},
            )
        else:
            tally = Tally(readout.leads, readout.targets.names)
            for x, wanted, predicted in self._answered(X, y):
                tally.add_series(x, wanted, predicted, self.washout_, self.notes_.get("linear"))
        return tally.summary()

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """R², over every target and horizon past the washout."""
        check_is_fitted(self)
        if isinstance(self._readout, Overall):
            return float(r2_score(y, self.predict(X), sample_weight=sample_weight))
        truth, predicted, weights = [], [], []
        for number, (_, wanted, values) in enumerate(self._answered(X, y)):
            truth.append(ahead(wanted, self._readout.leads, self.washout_).reshape(-1, self._readout.outputs))
            scored = slice(self.washout_, self.washout_ + len(truth[-1]))
            predicted.append(values[scored].reshape(truth[-1].shape))
            if sample_weight is not None:
                weights.append(
                    np.asarray(sample_weight if as_series(X)[1] else sample_weight[number])[scored]
                )
        return float(
            r2_score(
                np.vstack(truth), np.vstack(predicted), sample_weight=np.hstack(weights) if weights else None
            )
        )

    def states(self, X: Any) -> Any:
        """Every step's state: (time, units) for each series."""
        states = [self._states_of(series) for series in self._inputs(X)]
        return (
            states[0]
            if as_series(X)[1] and len(states) == 1
            else np.stack(states)
            if hasattr(X, "ndim") and X.ndim > 1
            else states
        )

    def stream(self) -> SeriesStream | OverallStream:
        """A state to push samples into, one at a time: the twin of the exported C."""
        check_is_fitted(self)
        return (
            SeriesStream(self.model_) if isinstance(self._readout, Stepwise) else OverallStream(self.model_)
        )

    @property
    def _readout(self) -> Stepwise | Overall:
        check_is_fitted(self)
        assert isinstance(self.model_.readout, Stepwise | Overall)
        return self.model_.readout

    def _stepwise(self, action: str) -> Stepwise:
        if not isinstance(self._readout, Stepwise):
            raise InputError(
                f"{action} needs a model that answers at every step; this one answers once a recording."
            )
        return self._readout

    def _inputs(self, X: Any) -> Iterator[Array]:
        channels, (series, lone) = self._reservoir.channels, as_series(X)
        if lone and isinstance(self._readout, Overall):
            if channels > 1 or series[0].ndim == 1 or series[0].shape[1] == 1:
                raise inputs.lone_recording_error(
                    series[0].shape, f"the model takes recordings of {channels} channel(s)."
                )
            series = series[0]
        elif lone and (found := series[0].shape[1] if series[0].ndim == 2 else 1) != channels:
            raise InputError(
                f"X has {found} features, but {type(self).__name__} is expecting {channels} features as "
                "input. Reshape your data: a series is (time, channels)."
            )
        return (as_float32(given, number, channels) for number, given in enumerate(series))

    def _knows_targets(self) -> bool:
        readout = self._stepwise("forecasting")
        return bool((readout.feeds and readout.leads[0]) or self.notes_.get("own_targets"))

    def _pairs(self, X: Any, y: Any) -> Iterator[tuple[Array, Array]]:
        """Checked series with their targets. A forecaster finds those among its inputs."""
        readout, (series, lone) = self._stepwise("learning"), as_series(X)
        wanted = as_targets(y, lone)
        if wanted is None and not self._knows_targets():
            raise InputError("this model requires y to be passed, but the target y is None.")
        if wanted is not None and len(wanted) != len(series):
            raise InputError(f"there are {len(series)} series, but targets for {len(wanted)}.")
        for number, x in enumerate(self._inputs(X)):
            given = (x[:, readout.feeds] if readout.feeds else x) if wanted is None else wanted[number]
            yield (
                x,
                checked(
                    paired(x, given, number, None, len(readout.targets.names))[1],
                    f"the target of series {number}",
                ),
            )

    def _answered(self, X: Any, y: Any) -> Iterator[tuple[Array, Array, Array]]:
        """Each series, its targets and its predictions. Some step must be left to score."""
        reader, runner, longest = Reader(self.model_), Runner(self.model_.signal, self._reservoir), 0
        for x, wanted in self._pairs(X, y):
            runner.reset()
            longest = max(longest, len(x))
            yield x, wanted, reader.values(reader.along(runner, x))
        if longest <= self.washout_ + reader.readout.leads[-1]:
            raise InputError(
                f"a series of {longest:,} steps is too short to score, after a washout of {self.washout_:,} and a "
                f"horizon of {reader.readout.leads[-1]:,}. Give a longer one."
            )

    def _numbers(self, y: Any, count: int) -> Array:
        values, shape = as_numbers(y), (count, len(self._readout.targets.names))
        if values.shape != shape:
            raise InputError(f"the targets have the shape {values.shape}, where {shape} is needed.")
        return values

    def _last_sums(self, X: Any) -> Array:
        """(series, outputs): the chip's scores at the end of each."""
        if isinstance(self._readout, Overall):
            model, threads = scoring_part(self.model_), compute.thread_count(self.n_jobs)
            return np.vstack(
                [compute.scores(model, batch, threads) for batch in engine.batches(self._inputs(X))]
            )
        reader, signal = Reader(self.model_), self.model_.signal
        return np.array([reader.along(Runner(signal, self._reservoir), x)[-1] for x in self._inputs(X)])

    def _values(self, X: Any) -> Iterator[Array]:
        """(time, leads, targets) for each series; or one (recordings, 1, targets) for them all."""
        if isinstance(self._readout, Overall):
            yield self._readout.targets.values(self._last_sums(X))[:, None]
            return
        reader, runner = Reader(self.model_), Runner(self.model_.signal, self._reservoir)
        for series in self._inputs(X):
            runner.reset()
            yield reader.values(reader.along(runner, series))

    def _flat(self, values: Array) -> Array:
        return values[..., 0] if self.notes_.get("flat") else values

    def _in_form(self, X: Any, parts: list[Array]) -> Any:
        if isinstance(self._readout, Overall) or as_series(X)[1]:
            return parts[0]
        return np.stack(parts) if getattr(X, "ndim", 0) == 3 else parts
