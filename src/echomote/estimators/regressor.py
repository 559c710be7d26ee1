"""ESNRegressor: numbers for every step of a series, or for a whole recording."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from echomote import engine
from echomote.engine.series import Reader, Runner, scoring_part
from echomote.engine.threads import blas_threads
from echomote.errors import InputError
from echomote.estimators import forecasting, inputs
from echomote.estimators.base import ReservoirEstimator, seed_of
from echomote.estimators.forecasting import Interval
from echomote.estimators.series_inputs import (
    as_numbers,
    as_series,
    as_targets,
    is_one_number_each,
    leads_of,
    spool,
)
from echomote.estimators.series_stream import OverallStream, SeriesStream
from echomote.model import Array, Model
from echomote.model.regression import Learning, Overall, Stepwise
from echomote.training import regress_scores
from echomote.training.classifier import extract
from echomote.training.regress_data import Series, as_float32, checked, paired
from echomote.training.regress_overall import (
    Measured,
    blank_overall,
    overall_model,
    overall_notes,
    solve_overall,
)
from echomote.training.regress_scores import LEVELS, Tally, ahead, at_level
from echomote.training.regress_sums import Recursive, Rows, validate
from echomote.training.regressor import SPECTRAL_RADIUS, Frame, draw_frame
from echomote.training.settings import PerLayer, Settings, between, one_of, positive

CHIP_FORGETTING = 0.998
LOADED_PRIOR = 0.1  # how firmly a loaded model's weights are held, as the sums behind them are not saved


class ESNRegressor(RegressorMixin, ReservoirEstimator):  # type: ignore[misc]
    """An Echo State Network that gives numbers: at every step of a series, ahead of it, or for a whole recording.

    `X` is one series, (time, channels) or (time,), or a list of them. `y` has the same form, with a target or
    a row of targets for each step; leave it out to forecast `X` itself. With one number for each recording in a
    list, the model pools its states as ESNClassifier does.

    Parameters
    ----------
    horizon : int or list of int, optional
        Predict the targets 1 to `horizon` steps ahead, or at the listed steps.
    washout : int, optional
        Steps at the start of each series that are neither learnt from nor scored. By default a tenth of the
        shortest series, and at most 100.
    alpha : float, optional
        The ridge regularisation. By default it is chosen on later steps than those that were learnt.
    online : "nlms" or "rls", optional
        Lets `stream()` and the exported C go on learning. RLS needs floats, and RAM of 2 * units^2 bytes.
    learning_rate : float
        The share of each error that NLMS removes.
    forgetting : float, optional
        What a step's weight is multiplied by at each later step. By default 0.998 for RLS on a chip, and 1 for
        `partial_fit`.
    include_input : bool
        The readout also sees the input.
    pooling : str or list of str, optional
        For numbers that describe a whole recording. Setting it lets `y` be (recordings, targets).
    topology, units, spectral_radius, input_scaling, bias_scaling, leak_rate, activation, input_fan_in, density, \
jump, cycle_weight, jump_weight, layer_topology, ring_size, rates, differences, frame, segments, max_steps, standardize, \
precision, state_bits, random_state, n_jobs
        As in ESNClassifier. For an answer at every step the defaults are 200 tanh units at the full rate, and
        16-bit integer states.

    Attributes
    ----------
    model_ : the description that prediction, saving and export all use.
    alpha_, washout_ : what was chosen.
    validation_ : as `evaluate` gives, for training steps that the readout had not yet learnt.

    Examples
    --------
    >>> import echomote as em
    >>> series = em.mackey_glass(3000)
    >>> model = em.ESNRegressor().fit(series[:2950])
    >>> bool(abs(model.forecast(series[:2950], 50) - series[2950:]).max() < 0.05)
    True
    """

    def __init__(
        self,
        *,
        topology: str = "bank",
        units: PerLayer[int] | None = None,
        spectral_radius: PerLayer[float] | None = SPECTRAL_RADIUS,
        input_scaling: PerLayer[float] | None = None,
        bias_scaling: PerLayer[float] = 0.3,
        leak_rate: PerLayer[float] | None = None,
        activation: PerLayer[str] | None = None,
        input_fan_in: PerLayer[int] | None = None,
        density: PerLayer[float] | None = None,
        jump: PerLayer[int] | None = None,
        cycle_weight: PerLayer[float] = 1.0,
        jump_weight: PerLayer[float] = 0.5,
        layer_topology: PerLayer[str] = "random",
        ring_size: int | None = None,
        rates: int | None = None,
        differences: bool = False,
        frame: int | None = None,
        pooling: str | Sequence[str] | None = None,
        segments: int = 3,
        max_steps: int | None = None,
        horizon: int | Sequence[int] | None = None,
        washout: int | None = None,
        include_input: bool = True,
        standardize: bool = True,
        alpha: float | None = None,
        online: str | None = None,
        learning_rate: float = 0.25,
        forgetting: float | None = None,
        precision: str = "float",
        state_bits: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.topology = topology
        self.units = units
        self.spectral_radius = spectral_radius
        self.input_scaling = input_scaling
        self.bias_scaling = bias_scaling
        self.leak_rate = leak_rate
        self.activation = activation
        self.input_fan_in = input_fan_in
        self.density = density
        self.jump = jump
        self.cycle_weight = cycle_weight
        self.jump_weight = jump_weight
        self.layer_topology = layer_topology
        self.ring_size = ring_size
        self.rates = rates
        self.differences = differences
        self.frame = frame
        self.pooling = pooling
        self.segments = segments
        self.max_steps = max_steps
        self.horizon = horizon
        self.washout = washout
        self.include_input = include_input
        self.standardize = standardize
        self.alpha = alpha
        self.online = online
        self.learning_rate = learning_rate
        self.forgetting = forgetting
        self.precision = precision
        self.state_bits = state_bits
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        validation: Any = None,
        groups: Any = None,
        channels: Sequence[str] | None = None,
        targets: Sequence[str] | None = None,
        sample_rate: float | None = None,
    ) -> Self:
        """`X` may also be a memory-mapped array, a lazy sequence of series, or an iterator of X or (X, y) batches.

        `validation=(X, y)` is used to choose alpha and to size the intervals, in the place of the later training
        steps. `groups` keeps related recordings together when each has one number. The names of `channels` and
        `targets`, and `sample_rate`, are kept in the model, and show in the exported header.
        """
        return self._fit(*self._examples(X, y, groups, channels, sample_rate, targets, validation))

    def _examples(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        channels: Sequence[str] | None = None,
        sample_rate: float | None = None,
        targets: Sequence[str] | None = None,
        validation: Any = None,
    ) -> tuple[Series | Measured, dict[str, Any]]:
        """The checked training data, and the notes that say what form it came in."""
        self._settings()
        if isinstance(X, Iterator):
            if y is not None:
                raise InputError(
                    "an iterator brings its own targets: let it yield (X, y) pairs, and leave out y."
                )
            series, wanted, flat = spool(X)
        else:
            series, lone = as_series(X)
            if self.pooling is not None or (not lone and is_one_number_each(y)):
                if self.horizon is not None or self.online is not None or validation is not None:
                    raise InputError(
                        "horizon, online and validation need a target for every step, not one a recording."
                    )
                recordings, groups = (
                    inputs.as_recordings(X)[0],
                    None if groups is None else np.asarray(groups),
                )
                measured = Measured(recordings, as_numbers(y), groups, channels, targets, sample_rate)
                return measured, {"flat": np.ndim(y) == 1}
            wanted = as_targets(y, lone)
            flat = len(shown := series if wanted is None else wanted) > 0 and np.ndim(shown[0]) == 1
        leads = leads_of(self.horizon, wanted is not None)
        data = Series(series, wanted, leads, self.washout, channels, targets, sample_rate)
        if validation is not None:
            later_X, later_y = validation if isinstance(validation, tuple) else (validation, None)
            if (later_y is None) != (wanted is None):
                raise InputError("validation must be (X, y) where y is given, and X alone where it is not.")
            later, lone = as_series(later_X)
            data.validation = Series(
                later,
                as_targets(later_y, lone),
                leads,
                data.washout,
                channels=data.channels,
                width=data.width,
            )
        return data, {"flat": flat, "own_targets": wanted is None}

    def _settings(self) -> Settings:
        if self.alpha is not None:
            positive(1e12).check("alpha", self.alpha)
        if self.online is not None:
            one_of("nlms", "rls").check("online", self.online)
        if self.forgetting is not None:
            between(0.5, 1).check("forgetting", self.forgetting)
        positive(1).check("learning_rate", self.learning_rate)
        return Settings.of(vars(self) | {"washout": 0 if self.washout is None else self.washout})

    def _frame(self, series: Series) -> Frame:
        rate = self.learning_rate if self.online == "nlms" else self.forgetting or CHIP_FORGETTING
        learning = Learning(self.online, float(rate)) if self.online else None
        return draw_frame(series, self._settings(), seed_of(self.random_state), learning)

    def _blank(self, examples: Measured) -> Model:
        return blank_overall(examples, self._settings(), seed_of(self.random_state))

    def _fit(self, examples: Series | Measured, notes: dict[str, Any]) -> Self:
        threads, going_on = engine.thread_count(self.n_jobs), None
        with blas_threads(threads):
            if isinstance(examples, Measured):
                features = extract(examples, self._settings(), seed_of(self.random_state), threads)
                solved = solve_overall(examples, features, self.alpha)
                model, found = (
                    overall_model(examples, features, solved.alpha),
                    overall_notes(examples, solved),
                )
            else:
                frame = self._frame(examples)
                rows = frame.rows()
                validated = validate(examples, rows, self.alpha, frame.rounded)
                coefficients = validated.coefficients()
                model = frame.model(coefficients, validated.gram)
                held_out_linear, linear = regress_scores.fit_linear(examples)
                held_out = frame.model(validated.held_out, validated.gram)
                found = regress_scores.held_out_notes(examples, held_out, held_out_linear)
                found |= {"alpha": validated.alpha, "linear": linear}
                found |= {"target_low": examples.low.tolist(), "target_high": examples.high.tolist()}
                going_on = rows, Recursive(coefficients, validated.alpha, validated.gram)
        found |= {"target_mean": examples.mean.tolist(), "target_deviation": examples.deviation.tolist()}
        self._adopt(model, notes | found)
        self._going_on = going_on
        return self

    def _adopt(self, model: Model, notes: dict[str, Any]) -> None:
        if not isinstance(model.readout, Stepwise | Overall):
            raise InputError("its readout is not a regressor's.")
        super()._adopt(model, notes)
        self.alpha_, self.validation_, self.washout_ = (
            notes["alpha"],
            notes["validation"],
            self._reservoir.washout,
        )
        self.n_features_in_ = len(model.signal.channels)
        self._going_on: tuple[Rows, Recursive] | None = None

    def partial_fit(self, X: Any, y: Any = None, *, reset: bool = False) -> Self:
        """Learns further steps by recursive least squares; the scaling, alpha and intervals stay.

        A lone `X` continues the series that was last learnt, unless `reset`. The first call is `fit`.
        """
        if not hasattr(self, "model_"):
            return self.fit(X, y)
        self._settings()
        readout, lone = self._stepwise("partial_fit"), as_series(X)[1]
        pairs = list(self._pairs(X, y))  # all is checked before anything is learnt
        mean, deviation = (np.array(self.notes_[name]) for name in ("target_mean", "target_deviation"))
        frame, coefficients = Frame.behind(self.model_, mean, deviation)
        rows, recursive = self._going_on or (
            frame.rows(),
            Recursive(coefficients, max(self.alpha_, LOADED_PRIOR), None),
        )
        with blas_threads(engine.thread_count(self.n_jobs)):
            for x, wanted in pairs:
                if reset or not lone:
                    rows.restart()
                for block in rows.take(x, wanted):
                    recursive.learn(block, self.forgetting or 1.0)
        self.model_, self._going_on = (
            frame.model(recursive.coefficients, None, readout.centre),
            (rows, recursive),
        )
        return self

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
        """`nmse`, `rmse` and `mae` past the washout, the NMSE of the `baselines`, and those `by_target` and `by_horizon`."""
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
        elif lone and series[0].ndim == 2 and channels not in series[0].shape[1:]:
            raise InputError(
                f"X has {series[0].shape[1]} features, but {type(self).__name__} is expecting {channels} features as "
                "input. A series is (time, channels)."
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
            model, threads = scoring_part(self.model_), engine.thread_count(self.n_jobs)
            return np.vstack(
                [engine.scores(model, batch, threads) for batch in engine.batches(self._inputs(X))]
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.target_tags.multi_output = True
        tags.target_tags.required = False
        return tags
