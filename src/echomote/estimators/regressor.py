"""ESNRegressor: numbers for every step of a series, or for a whole recording."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from echomote import compute
from echomote.compute.resources import using
from echomote.compute.threads import serial_blas
from echomote.errors import InputError
from echomote.estimators import inputs
from echomote.estimators.base import seed_of
from echomote.estimators.iterators import spill_series
from echomote.estimators.regressor_answers import FittedRegressor
from echomote.estimators.series_inputs import (
    as_numbers,
    as_series,
    as_targets,
    is_one_number_each,
    leads_of,
)
from echomote.model import Model
from echomote.model.regression import Learning, Overall, Stepwise
from echomote.training.pooled.features import extract
from echomote.training.regress import scores as regress_scores
from echomote.training.regress.bounds import given_bounds, is_automatic
from echomote.training.regress.frame import SPECTRAL_RADIUS, Frame, draw_frame
from echomote.training.regress.overall import (
    Measured,
    blank_overall,
    overall_model,
    overall_notes,
    solve_overall,
)
from echomote.training.regress.rows import Rows
from echomote.training.regress.series import Series
from echomote.training.regress.sums import Recursive, validate
from echomote.training.reservoir.settings import PerLayer, Settings
from echomote.training.rules import between, one_of, positive

CHIP_FORGETTING = 0.998


class ESNRegressor(FittedRegressor):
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
    output_range : "auto", None or (low, high)
        Bounds on the answers at every step, in the targets' units; either end may be None. "auto" keeps each side
        of each target's training range that validation shows to help, unless the model goes on learning.
    online : "nlms" or "rls", optional
        Lets `stream()` and the exported C go on learning. RLS needs floats, and RAM of 2 * units^2 bytes.
    learning_rate : float
        The share of each error that NLMS removes.
    forgetting : float, optional
        What a step's weight is multiplied by at each later step. By default 0.998 for RLS on a chip, and 1 for
        `partial_fit`.
    include_input : bool
        The readout also sees the input.
    compression : float
        For skewed inputs, such as intensities and counts: about 1 makes the units tell the crowded values apart
        more finely than those in the long tail, as a logarithm would.
    pooling : str or list of str, optional
        For numbers that describe a whole recording. Setting it lets `y` be (recordings, targets).
    All the others
        As in ESNClassifier. For an answer at every step, the default is 200 tanh units at the full rate, with
        an input_scaling of 0.1, and 16-bit states if they are integers.
    device : str, optional
        A PyTorch device, such as "cuda", to work on in the place of the native engine. See docs/scale.md.
    scheduler : str or distributed.Client, optional
        A Dask scheduler, whose workers share the batches of a large fit.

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

    _going_on: tuple[Rows, Recursive] | None  # where `partial_fit` carries on from

    def __init__(
        self,
        *,
        topology: str = "bank",
        units: PerLayer[int] | None = None,
        spectral_radius: PerLayer[float] | None = SPECTRAL_RADIUS,
        input_scaling: PerLayer[float] | None = None,
        bias_scaling: PerLayer[float] = 0.3,
        compression: float = 0.0,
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
        output_range: str | Sequence[float | None] | None = "auto",
        online: str | None = None,
        learning_rate: float = 0.5,
        forgetting: float | None = None,
        precision: str = "float",
        state_bits: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        device: str | None = None,
        scheduler: Any = None,
    ) -> None:
        self.topology = topology
        self.units = units
        self.spectral_radius = spectral_radius
        self.input_scaling = input_scaling
        self.bias_scaling = bias_scaling
        self.compression = compression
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
        self.output_range = output_range
        self.online = online
        self.learning_rate = learning_rate
        self.forgetting = forgetting
        self.precision = precision
        self.state_bits = state_bits
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.scheduler = scheduler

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
        with using(device=self.device, scheduler=self.scheduler):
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
        series: Sequence[Any]
        wanted: Sequence[Any] | None
        if isinstance(X, Iterator):
            if y is not None:
                raise InputError(
                    "an iterator brings its own targets: let it yield (X, y) pairs, and leave out y."
                )
            series, wanted, flat = spill_series(X)
        else:
            series, lone = as_series(X)
            if self.pooling is not None or (not lone and is_one_number_each(y)):
                if self.horizon is not None or self.online is not None or validation is not None:
                    raise InputError(
                        "horizon, online and validation need a target for every step, not one a recording."
                    )
                if given_bounds(self.output_range, 1):
                    raise InputError("output_range needs a target for every step, not one a recording.")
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
        given_bounds(self.output_range, 1)
        positive(1).check("learning_rate", self.learning_rate)
        return Settings.of(vars(self) | {"washout": 0 if self.washout is None else self.washout})

    def _frame(self, series: Series) -> Frame:
        rate = self.learning_rate if self.online == "nlms" else self.forgetting or CHIP_FORGETTING
        learning = Learning("nlms" if self.online == "nlms" else "rls", float(rate)) if self.online else None
        frame = draw_frame(series, self._settings(), seed_of(self.random_state), learning)
        return replace(frame, bounds=given_bounds(self.output_range, len(frame.names)))

    def _chooses_bounds(self) -> bool:
        return is_automatic(self.output_range) and self.online is None

    def _blank(self, examples: Measured) -> Model:
        return blank_overall(examples, self._settings(), seed_of(self.random_state))

    def _fit(self, examples: Series | Measured, notes: dict[str, Any]) -> Self:
        threads, going_on = compute.thread_count(self.n_jobs), None
        with serial_blas():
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
                held_out_linear, linear = regress_scores.fit_linear(examples)
                held_out = frame.model(validated.held_out, validated.gram)
                found, bounds = regress_scores.held_out_notes(
                    examples, held_out, held_out_linear, self._chooses_bounds()
                )
                model = replace(frame, bounds=bounds).model(coefficients, validated.gram)
                found |= {"alpha": validated.alpha, "linear": linear}
                found |= {"target_low": examples.low.tolist(), "target_high": examples.high.tolist()}
                going_on = (
                    rows,
                    Recursive(coefficients, validated.alpha * validated.penalties, validated.gram),
                )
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
        self._going_on = None

    def partial_fit(self, X: Any, y: Any = None, *, reset: bool = False) -> Self:
        """Learns further steps by recursive least squares; the scaling, alpha and intervals stay.

        A lone `X` continues the series that was last learnt, unless `reset`. The first call is `fit`.
        Automatic bounds are dropped, as they would keep the model from following a drift.
        """
        if not hasattr(self, "model_"):
            return self.fit(X, y)
        self._settings()
        readout, lone = self._stepwise("partial_fit"), as_series(X)[1]
        pairs = list(self._pairs(X, y))  # all is checked before anything is learnt
        mean, deviation = (np.array(self.notes_[name]) for name in ("target_mean", "target_deviation"))
        frame, coefficients = Frame.behind(self.model_, mean, deviation)
        frame = replace(frame, bounds=given_bounds(self.output_range, len(frame.names)))
        if self._going_on:
            rows, recursive = self._going_on
        else:
            rows = frame.rows()
            recursive = Recursive(coefficients, self.alpha_ * rows.sparing_inputs(), None)
        with serial_blas():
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.target_tags.multi_output = True
        tags.target_tags.required = False
        return tags
