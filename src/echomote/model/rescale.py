"""Folds a sensor's calibration into a model, so that it takes the sensor's raw counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from echomote.errors import InputError, warn
from echomote.model.description import Model
from echomote.model.reservoir import Tap
from echomote.model.signal import COUNT_RANGE, Counts, Signal
from echomote.model.stage import Array, changed

PerChannel: TypeAlias = float | Sequence[float] | Array
_MOST_GAIN = 4  # before a front end; counts have room for 2 to 4 times the training range
_FEWEST_COUNTS = 16  # across a channel's range; with fewer, rounding changes its gain by several percent


@dataclass(frozen=True)
class _Change:
    """new input = old input * gain + shift, for each channel."""

    gain: Array
    shift: Array
    signal: Signal

    def levels(self, old: Array, frame: int = 1) -> Array:
        new = old * self.gain + frame * self.shift
        if self.signal.counts:
            self._require_16_bits((new >= frame * COUNT_RANGE[0]) & (new <= frame * COUNT_RANGE[1]))
        return self._stored(new)

    def distances(self, old: Array, frame: int = 1) -> Array:
        new = old * self.gain
        if self.signal.counts:
            self._require_16_bits(new < frame << 16)
            new = np.maximum(new, 1)
        return self._stored(new)

    def warn_if_coarse(self, ranges: Array) -> None:
        coarse = (ranges >= _FEWEST_COUNTS) & (ranges * self.gain < _FEWEST_COUNTS)
        if self.signal.counts and coarse.any():
            message = (
                f"at this input scale, {self.signal.channels[coarse.argmax()]} spans under {_FEWEST_COUNTS} "
                "counts. The scale is counts to one unit, such as 16384 for 1 g; is it inverted?"
            )
            warn(message)

    def _stored(self, values: Array) -> Array:
        return np.rint(values).astype(np.int32) if self.signal.counts else values.astype(np.float32)

    def _require_16_bits(self, fits: Array) -> None:
        if not fits.all():
            raise InputError(
                f"at this input scale and offset, the training data of {self.signal.channels[fits.argmin()]} "
                "would not fit 16 bits. Check them, or shift the sensor's counts right and lower the scale."
            )


def for_sensor(model: Model, scale: PerChannel | None, offset: PerChannel | None) -> Model:
    """The model for a sensor whose counts are value * scale + offset.

    An integer model still converts the training data's units itself. A float model has no such step, so its
    `signal.sensor` tells callers how to.
    """
    if scale is None and offset is None:
        return model
    signal = model.signal
    gain = _per_channel("input_scale", 1.0 if scale is None else scale, signal)
    zero = _per_channel("input_offset", 0.0 if offset is None else offset, signal)
    zero = zero + gain * (signal.origin or 0.0)  # a sensor's counts still have it in them
    if not (gain >= 1e-12).all():
        raise InputError(
            "input_scale must be above zero. For a flipped axis, negate its counts in the firmware."
        )
    sensor = Counts((-zero / gain + 0.0).astype(np.float32), gain.astype(np.float32))
    if signal.counts:
        change = _Change(gain / signal.counts.scale, signal.counts.offset * gain + zero, signal)
        parts: dict[str, Any] = {"signal": changed(signal, counts=sensor)}
    else:
        change, parts = _Change(gain, zero, signal), {"signal": changed(signal, sensor=sensor)}

    if model.front_end is not None:
        return _before_front_end(model, change, sensor)
    if model.reservoir is not None:
        change.warn_if_coarse(np.max([tap.scale for tap in model.reservoir.taps], axis=0))
        taps = tuple(_rescaled_tap(tap, change) for tap in model.reservoir.taps)
        parts["reservoir"] = changed(model.reservoir, taps=taps)
    else:
        old = model.readout.perceptron.quantiser
        change.warn_if_coarse(old.span)
        quantiser = changed(old, low=change.levels(old.low), span=change.distances(old.span))
        parts["readout"] = changed(model.readout, quantiser=quantiser)
    stream = model.stream
    if stream is not None and (threshold := stream.cut.threshold) is not None:
        parts["stream"] = changed(stream, cut=stream.cut.with_threshold(change.distances(threshold)))
    rescaled: Model = changed(model, **parts)
    return rescaled


def _before_front_end(model: Model, change: _Change, sensor: Counts) -> Model:
    """It removes any offset, and its curves take up the gain, so that the spectra stay as they were."""
    assert model.front_end is not None
    change.levels(np.zeros_like(change.gain))  # refuses an offset beyond 16 bits
    change.warn_if_coarse(np.full_like(change.gain, COUNT_RANGE[1] // _MOST_GAIN))
    if (change.gain > _MOST_GAIN).any():
        raise InputError(
            f"at this input scale, most of the range of {model.signal.channels[change.gain.argmax()]} "
            "would not fit 16 bits. Shift the sensor's counts right, and lower the scale."
        )
    front_end = model.front_end.rescaled(change.gain)
    return changed(model, signal=changed(model.signal, counts=sensor), front_end=front_end)  # type: ignore[no-any-return]


def _rescaled_tap(tap: Tap, change: _Change) -> Tap:
    centre = None if tap.centre is None else change.levels(tap.centre, tap.frame)
    if change.signal.counts:
        return Tap(tap.frame, centre, change.distances(tap.scale, tap.frame))
    return Tap(tap.frame, centre, (tap.scale / change.gain).astype(np.float32))


def _per_channel(name: str, given: PerChannel, signal: Signal) -> Array:
    try:
        values = np.broadcast_to(np.asarray(given, np.float64), len(signal.channels))
    except (TypeError, ValueError):
        channels = ", ".join(signal.channels)
        raise InputError(f"{name} takes one number, or one for each channel: {channels}.") from None
    if not (np.abs(values) <= 1e12).all():
        raise InputError(f"{name} must be finite, and at most 1e12.")
    return values
