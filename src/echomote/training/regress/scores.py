"""Scores a regressor beside two plain baselines, and measures the held-out errors that give its intervals."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from echomote.engine.series import Reader, Runner, close_loop, with_bounds
from echomote.model import Array, Model
from echomote.model.regression import Bounds, Stepwise
from echomote.training.regress.bounds import helpful_sides, kept_bounds, range_before
from echomote.training.regress.rows import ROWS_AT_ONCE, Rows
from echomote.training.regress.series import Series, Window, slices, spread_windows
from echomote.training.regress.sums import CUTS, validate

LEVELS = (0.5, 0.68, 0.8, 0.9, 0.95, 0.99)
MOST_LAGS = 32
MOST_LAG_FEATURES = 128
HELD_OUT_ROWS = 8192
WARM_UP = 1000  # steps run before a held-out window that starts within its series
LOOP_ORIGINS = 64
LOOP_STEPS = 200
LOOP_WORK = 1 << 23  # units times steps, over all the origins


class Lags:
    """The latest inputs, standardised: the features of a linear autoregression."""

    def __init__(self, lags: int, centre: Array, scale: Array) -> None:
        self.lags, self.centre, self.scale, self.size = lags, centre, scale, lags * len(centre)
        self.reset()

    def reset(self) -> None:
        self._past = np.zeros((self.lags - 1, len(self.centre)))

    def advance(self, values: Array) -> Array:
        recent = np.vstack([self._past, (values - self.centre) * self.scale])
        self._past = recent[len(values) :]
        return sliding_window_view(recent, self.lags, axis=0).reshape(len(values), -1)


def fit_linear(series: Series) -> tuple[dict[str, Any], dict[str, Any]]:
    """The linear baseline as JSON, in the user's units: without the held-out rows, and with them."""
    sample = series.statistics.recordings.values.astype(np.float64)
    channels, deviation = sample.shape[1], sample.std(axis=0)
    count = int(max(1, min(MOST_LAGS, MOST_LAG_FEATURES // channels, series.rows.sum() // (20 * channels))))
    lags = Lags(count, sample.mean(axis=0), 1 / np.where(deviation > 0, deviation, np.inf))
    validated = validate(series, Rows.of(series, lags))

    def described(coefficients: Array) -> dict[str, Any]:
        coefficients = coefficients * np.tile(series.deviation, len(series.leads))
        coefficients[-1] += np.tile(series.mean, len(series.leads))
        arrays = {"centre": lags.centre, "scale": lags.scale, "coefficients": coefficients}
        return {"lags": count} | {name: array.tolist() for name, array in arrays.items()}

    return described(validated.held_out), described(validated.coefficients())


def linear_predictions(linear: Mapping[str, Any], x: Array) -> Array:
    """(time, outputs)."""
    lags = Lags(linear["lags"], np.array(linear["centre"]), np.array(linear["scale"]))
    coefficients = np.array(linear["coefficients"])
    return (
        np.vstack([lags.advance(x[rows]) @ coefficients[:-1] for rows in slices(len(x), ROWS_AT_ONCE)])
        + coefficients[-1]
    )


def ahead(y: Array, leads: tuple[int, ...], start: int) -> Array:
    """(rows, leads, targets): the truth for each step from `start` on whose every lead lies within y."""
    count = max(len(y) - leads[-1] - start, 0)
    return np.stack([y[start + lead :][:count] for lead in leads], axis=1)


@dataclass
class Tally:
    """Sums of errors over any number of series. Each is (leads, targets)."""

    leads: tuple[int, ...]
    names: tuple[str, ...]
    rows: int = 0
    _origin: Array | None = None
    _sums: dict[str, Array] = field(default_factory=dict)

    def add(self, truth: Array, predicted: Array, baselines: dict[str, Array]) -> None:
        if not len(truth):
            return
        self._origin = truth[0] if self._origin is None else self._origin
        errors, shifted = predicted - truth, truth - self._origin
        terms = {"truth": shifted, "square": shifted**2, "model": errors**2, "absolute": np.abs(errors)}
        for name, term in (terms | {name: (each - truth) ** 2 for name, each in baselines.items()}).items():
            self._sums[name] = self._sums.get(name, 0) + term.sum(axis=0)
        self.rows += len(truth)

    def add_series(
        self, x: Array, y: Array, predicted: Array, start: int, linear: Mapping[str, Any] | None
    ) -> Array:
        """Scores the steps from `start` on, and returns their errors."""
        truth = ahead(np.asarray(y, np.float64), self.leads, start)
        steps = np.arange(start, start + len(truth))
        # What was last known: the step itself where a later one is forecast, and otherwise the one before.
        baselines = {"last_value": y[np.maximum(steps - (self.leads[0] == 0), 0), None]}
        if linear:
            baselines["linear"] = linear_predictions(linear, x).reshape(predicted.shape)[steps]
        self.add(truth, predicted[steps], baselines)
        return predicted[steps] - truth

    def summary(self) -> dict[str, Any]:
        """JSON. An NMSE is the mean over the outputs whose truth varies, and None if none does."""
        means = {name: total / self.rows for name, total in self._sums.items()}
        variance = means.pop("square") - means.pop("truth") ** 2
        absolute, squared = means.pop("absolute"), means.pop("model")

        def part(where: Any) -> dict[str, Any]:
            varies = variance[where] > 0

            def nmse(errors: Array) -> float | None:
                return (
                    float((errors[where][varies] / variance[where][varies]).mean()) if varies.any() else None
                )

            return {
                "nmse": nmse(squared),
                "rmse": float(np.sqrt(squared[where].mean())),
                "mae": float(absolute[where].mean()),
                "baselines": {name: nmse(errors) for name, errors in means.items()},
            }

        summary = part(np.s_[:]) | {"scored": self.rows}
        summary["by_target"] = [{"target": name} | part(np.s_[:, k]) for k, name in enumerate(self.names)]
        if self.leads != (0,):
            summary["by_horizon"] = [{"horizon": lead} | part(np.s_[h]) for h, lead in enumerate(self.leads)]
        return summary


def half_widths(errors: Array) -> list[Any]:
    """(levels, ...) from (rows, ...): split-conformal bounds on the size of an error."""
    ranks = np.minimum(np.ceil(np.array(LEVELS) * (len(errors) + 1)).astype(int), len(errors)) - 1
    return np.sort(np.abs(errors), axis=0)[ranks].tolist()  # type: ignore[no-any-return]


def at_level(widths: list[Any], level: float) -> Array:
    place = float(np.interp(level, LEVELS, range(len(LEVELS))))
    below, above = np.array(widths[int(place)]), np.array(widths[int(np.ceil(place))])
    return (below + place % 1 * (above - below)).astype(np.float32)


def held_out_notes(
    series: Series, model: Model, linear: dict[str, Any], choose_bounds: bool
) -> tuple[dict[str, Any], Bounds]:
    """The scores and intervals of a model and baseline that have not seen the last stretch of the rows.

    With them come the bounds for the model that learns all the rows: this one's, unless they are to be chosen.
    """
    readout, reservoir = model.readout_as(Stepwise), model.reservoir
    assert reservoir is not None
    source = series.validation or series
    total = int(source.rows.sum())
    cut = 0 if series.validation else int(CUTS[-1] * total)
    windows = spread_windows(source.rows, cut, total, HELD_OUT_ROWS, 4)
    reader, runner = Reader(model), Runner(model.signal, reservoir)
    stretches, sums, bounds = [], [], readout.bounds
    period = max(tap.frame for tap in reservoir.taps)
    for number, start, stop in windows:
        first = max(start - WARM_UP, 0) // period * period
        x, y = source.read(Window(number, first, series.washout + stop + series.leads[-1]))
        runner.reset()
        stretches.append((x, y, series.washout + start - first))
        sums.append(reader.along(runner, x))
    if choose_bounds:
        # What is judged is the range that this readout learnt from, which owes nothing to the steps that judge it.
        known = (series.low, series.high) if series.validation else range_before(series, cut)
        sides = helpful_sides(_answers(reader, stretches, sums), *known)
        reader = Reader(with_bounds(model, kept_bounds(sides, *known)))
        bounds = kept_bounds(sides, series.low, series.high)
    tally = Tally(readout.leads, readout.targets.names)
    errors = [
        tally.add_series(x, y, reader.values(reader.readout.bounded(each)), start, linear)
        for (x, y, start), each in zip(stretches, sums, strict=True)
    ]
    notes = {"validation": tally.summary(), "intervals": half_widths(np.concatenate(errors))}
    if readout.feeds:
        notes["loop_intervals"] = half_widths(_loop_errors(reader, runner, stretches))
    return notes, bounds


def _answers(
    reader: Reader, stretches: list[tuple[Array, Array, int]], sums: list[Array]
) -> Iterator[tuple[Array, Array]]:
    """Each stretch's predictions and truth, on the steps that are scored."""
    for (_, y, start), each in zip(stretches, sums, strict=True):
        truth = ahead(y, reader.readout.leads, start)
        yield reader.values(each)[start : start + len(truth)], truth


def _loop_errors(reader: Reader, runner: Runner, stretches: list[tuple[Array, Array, int]]) -> Array:
    """(origins, steps, targets): the errors of closed loops that start all along the held-out stretches."""
    lead = reader.readout.leads[0]
    rooms = np.array([len(y) - lead - start for _, y, start in stretches])
    steps = int(max(1, min(LOOP_STEPS, rooms.max() // 2, LOOP_WORK // (LOOP_ORIGINS * runner.size))))
    choices = np.maximum(rooms - steps + 1, 0)
    picks = np.unique(np.linspace(0, choices.sum() - 1, LOOP_ORIGINS).astype(int))
    forks, firsts, known, truth = [], [], [], []
    for (x, y, start), count, end in zip(stretches, choices, np.cumsum(choices), strict=True):
        runner.reset()
        for origin in start + picks[(end - count <= picks) & (picks < end)] - (end - count):
            state = runner.advance(x[runner.done[0] : origin + 1])[-1:]
            forks.append(runner.fork())
            firsts.append(reader.values(reader.sums(runner, state))[0, 0])
            known.append(x[np.minimum(origin + 1 + np.arange(steps), len(x) - 1)])
            truth.append(y[origin + lead :][:steps])
    return close_loop(reader, Runner.join(forks), np.array(firsts), np.array(known)) - truth
