"""Chooses the channels of a set of sound files, and mixes a file down to one."""

import re

import numpy as np

from echomote.data.channels import align
from echomote.data.pieces import Job, Piece, default_channels, typed
from echomote.data.repairs import fill_missing
from echomote.data.stored import Stored, blocks, mapped
from echomote.errors import InputError

_MONO = default_channels(1)
_NUMBERED = re.compile(r"(?:ch|channel)?[\s_]*0*([1-9]\d*)", re.IGNORECASE)
_SILENT = 1e-3  # of the loudest channel's power
_OPPOSED = -0.5  # correlation

Widths = dict[str, int]  # each file's count of channels


def mix_sounds(logs: list[Piece], job: Job) -> None:
    """Among other data, sound is changed only to suit a model."""
    sounds = [log for log in logs if log.recorded_rate and log.channels is None]
    if not sounds or (len(sounds) < len(logs) and "channels" not in job.remembered):
        return
    widths = {sound.name: sound.values.shape[1] for sound in sounds}
    names = choose_channels(widths, job)
    for sound in sounds:
        give_channels(sound, names, job)


def choose_channels(widths: Widths, job: Job) -> tuple[str, ...]:
    """The names say how a file is read: ch1 alone is a mix of all, and other numbers pick channels."""
    wanted, most = job.options.channels, max(widths.values())
    if wanted and job.given("channels"):
        return _as_picked(wanted, most)
    if wanted:
        _check_for_model(widths, wanted, job)
        return wanted
    if min(widths.values()) < most:
        _note_mix(widths, "as the files differ in their channels", job)
        _warn_of_axes(widths, job)
        return _MONO
    return default_channels(most)


def _as_picked(names: tuple[str, ...], width: int) -> tuple[str, ...]:
    """The first few channels need other names than those of a file that has no more."""
    if len(names) < width and names == default_channels(len(names)):
        return tuple(f"channel {at + 1}" for at in range(len(names)))
    return names


def _picked(names: tuple[str, ...], width: int) -> list[int] | None:
    numbers = [int(found[1]) - 1 for name in names if (found := _NUMBERED.fullmatch(name))]
    are_picked = len(numbers) == len(names) and names != default_channels(len(names))
    return numbers if are_picked and max(numbers) < width else None


def _check_for_model(widths: Widths, wanted: tuple[str, ...], job: Job) -> None:
    narrowest = min(widths, key=widths.__getitem__)
    if widths[narrowest] == 1 < len(wanted):
        raise InputError(
            f"{narrowest} is mono, but {job.channels_from} has {len(wanted)} channels. "
            "Record all the channels that the model was trained on, or train on one."
        )
    if len(wanted) == 1:
        mixed = {name: width for name, width in widths.items() if not _picked(wanted, width)}
        _note_mix(mixed, "as the model has one", job)


def _note_mix(widths: Widths, reason: str, job: Job) -> None:
    if count := sum(width > 1 for width in widths.values()):
        job.notes.guess(
            "channels", f"{count:,} file{'s' * (count > 1)} mixed to mono, {reason}", "--channels"
        )


def _warn_of_axes(widths: Widths, job: Job) -> None:
    """More than two channels are seldom a microphone's."""
    widest, narrowest = (pick(widths, key=widths.__getitem__) for pick in (max, min))
    if 2 * sum(width > 2 for width in widths.values()) > len(widths):
        job.notes.warn(
            f"The {widths[widest]} channels of files such as {widest} were mixed to mono, as {narrowest} has "
            f"{widths[narrowest]}. If they are a sensor's axes, pass {typed('exclude', narrowest)}."
        )


def give_channels(sound: Piece, names: tuple[str, ...], job: Job) -> None:
    """What does not fit is left for `align` to refuse."""
    width, asked = sound.values.shape[1], job.options.channels
    if asked and job.given("channels"):
        align(sound, tuple(name.removeprefix("channel ") for name in asked), "--channels", job)
        sound.channels, sound.chosen = names, True
    elif picked := _picked(names, width):
        sound.values, sound.channels = sound.values[:, picked].copy(), names
    elif len(names) == 1 < width:
        fill_missing(sound, job)
        sound.values = _mixed(sound.values)


def _mixed(values: np.ndarray) -> np.ndarray:
    """The mean, but a silent channel would halve it and one of opposite polarity would cancel it."""
    covariance = _covariance(values)
    power = covariance.diagonal()
    heard = power >= _SILENT * power.max()
    lead = heard.argmax()
    opposed = covariance[lead] < _OPPOSED * np.sqrt(power[lead] * power)
    weights = np.where(opposed, -1.0, 1.0) * heard / heard.sum()
    return mapped(values, lambda _, block: (block @ weights)[:, None])


def _covariance(values: np.ndarray) -> np.ndarray:
    if not isinstance(values, Stored):
        return np.cov(values.T, bias=True)
    origin, sums, products = values[0].astype(np.float64), 0, 0
    for _, block in blocks(values):
        block = block - origin
        sums, products = sums + np.ones(len(block)) @ block, products + block.T @ block
    return products / len(values) - np.outer(sums, sums) / len(values) ** 2
