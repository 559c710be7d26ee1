"""Chooses the one rate of a set of sound files."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from echomote.data.pieces import Job, typed
from echomote.data.resampling import SAME_RATE

_TELLING_GAP = 0.2  # between two classes' shares of recordings with an empty top band
_BY_CHANCE = 0.05


class Recorded(NamedTuple):
    name: str
    rate: float  # before any conversion
    label: object


def asked_rate(job: Job) -> float | None:
    """The rate that is known before any file is read."""
    resample = job.options.resample
    return job.model_rate if isinstance(resample, bool) else resample


def choose_rate(sounds: Sequence[Recorded], job: Job) -> float:
    if true_rate := job.options.sample_rate:
        _remember_correction(sounds, true_rate, job)
        sounds = [sound._replace(rate=true_rate) for sound in sounds]
    counts = Counter(sound.rate for sound in sounds)
    commonest = max(sorted(counts), key=counts.__getitem__)
    if len(counts) == 1 and not true_rate:
        job.notes.guess("sample rate", f"{commonest:g} Hz", "--sample-rate")
    if rate := asked_rate(job):
        reason = ", the model's" * (rate == job.model_rate)
        _warn_of_empty_band(sounds, rate, job)
    else:
        rate = _fair_rate(sounds, commonest)
        reason = ", the commonest" if rate == commonest else ", as a higher rate would give a class away"
    others = sorted(other for other in counts if abs(other / rate - 1) >= SAME_RATE)
    if others:
        origins = ", ".join(f"{counts[other]:,} at {other:g} Hz" for other in others)
        job.notes.guess("converted to", f"{rate:g} Hz{reason} ({origins})", "--resample-to")
    return rate


def _remember_correction(sounds: Sequence[Recorded], true_rate: float, job: Job) -> None:
    """Else new files with the same wrong header would be converted from a rate that they do not have."""
    if wrong := Counter(sound.rate for sound in sounds if sound.rate != true_rate):
        job.notes.corrected_rate = (wrong.most_common(1)[0][0], true_rate)


def _are_slower(sounds: Sequence[Recorded], rate: float) -> np.ndarray:
    return np.array([sound.rate for sound in sounds]) <= rate * (1 - SAME_RATE)


def _fair_rate(sounds: Sequence[Recorded], highest: float) -> float:
    """The highest at which the empty top band of slower recordings says nothing of their labels."""
    rates = sorted({highest, *(sound.rate for sound in sounds if sound.rate < highest)}, reverse=True)
    return next(rate for rate in rates if not _follow_labels(_are_slower(sounds, rate), sounds))


def _follow_labels(slower: np.ndarray, sounds: Sequence[Recorded]) -> bool:
    if slower.all() or not slower.any():
        return False
    from scipy.special import chdtrc

    classes = np.unique([str(sound.label) for sound in sounds], return_inverse=True)[1]
    sizes, overall = np.bincount(classes), slower.mean()
    shares = np.bincount(classes, slower) / sizes
    chi_square = (sizes * (shares - overall) ** 2).sum() / (overall * (1 - overall))
    gap = np.ptp(shares)
    return bool(gap == 1 or (gap >= _TELLING_GAP and chdtrc(len(sizes) - 1, chi_square) < _BY_CHANCE))


def _warn_of_empty_band(sounds: Sequence[Recorded], rate: float, job: Job) -> None:
    slower = _are_slower(sounds, rate)
    if not slower.any():
        return
    slowest = min(sounds, key=lambda sound: sound.rate)
    cause = f"{slowest.name} is sampled at {slowest.rate:g} Hz"
    if slower.sum() > 1:
        cause += f" (the slowest of {slower.sum():,} such recordings)"
    missing = f"the top of the spectrum, above {slowest.rate / 2:g} Hz, is missing"
    if job.like:
        job.notes.warn(
            f"{cause}, below the model's {rate:g} Hz: {missing}. Record at {rate:g} Hz or more, "
            "or train at the lower rate."
        )
    elif _follow_labels(slower, sounds):
        advice = typed("resample_to", f"{_fair_rate(sounds, rate):g}")
        job.notes.warn(
            f"{cause}: {missing}. That is commoner in some classes, and a model could tell them by it. "
            f"Pass {advice}."
        )
