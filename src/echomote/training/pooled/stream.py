"""Makes a model's stream from its settings, and calibrates a trigger on the training recordings."""

import math
from dataclasses import dataclass
from itertools import count, takewhile

import numpy as np
from scipy.signal import lfilter

from echomote.engine import Recordings, pack
from echomote.errors import InputError, warn
from echomote.model import Array, Signal, changed, limits
from echomote.model import stream as spec
from echomote.model.front_end import COMPRESSION
from echomote.model.stream import Stream, Trigger, Windows
from echomote.training.rules import Picked, between, one_of, positive, whole

CALIBRATION_RECORDINGS = 500
LONGEST_LEAD = 32  # samples that wait in RAM
NOISE_MARGIN = 5.0  # deviations of a sensor's noise that never count as motion
_QUARTILE_OF_NOISE = 0.78  # of the size of second differences, for white noise of unit deviation

FEWEST_FRAMES, USUAL_FRAMES = 6, 24  # in a window

SOUND_LEAD, SOUND_QUIET, LEAST_SOUND = 3, 10, 4  # spectra; a word's own pauses are shorter than 200 ms
FAINTEST = 0.4  # of a gentle recording's highest level, which is 32 dB under it


@dataclass(frozen=True)
class StreamSettings(Picked):
    """ESNClassifier's docstring explains each."""

    window: int | None = None
    hop: int | None = None
    trigger: bool | float = False
    smoothing: int = 1
    min_confidence: float | None = None
    keep_samples: bool | None = None

    def __post_init__(self) -> None:
        for name in ("window", "hop"):
            whole(1, limits.MAX_STEPS).check_given(name, getattr(self, name))
        whole(1, spec.MAX_SMOOTHING).check("smoothing", self.smoothing)
        between(0, spec.MAX_CONFIDENCE).check_given("min_confidence", self.min_confidence)
        one_of(True, False).check_given("keep_samples", self.keep_samples)
        if self.trigger:
            positive(100).check("trigger", self.trigger)
        if self.trigger and self.window:
            raise InputError("a stream is cut by windows or by a trigger. Leave one of them out.")
        if not self.window and (self.hop or self.smoothing > 1):
            raise InputError(f"{'hop' if self.hop else 'smoothing'} works on windows. Give window too.")
        if self.min_confidence and not (self.window or self.trigger):
            raise InputError("min_confidence works on a stream. Give window or trigger too.")

    @property
    def overlaps_much(self) -> bool:
        """Whether windows had better share what they keep, than each have a state."""
        return bool(self.window and self.hop and self.window > 2 * self.hop)

    def make(self, signal: Signal, recordings: Recordings, of_spectra: bool = False) -> Stream | None:
        cut: Windows | Trigger
        if self.window:
            if (longest := int(recordings.lengths.max())) > self.window:
                raise InputError(
                    "a recording is longer than the window. Cut the data as the device will, with `read`'s window."
                    if of_spectra
                    else f"a recording has {longest:,} steps, but the window has {self.window:,}. "
                    f"Cut the data as the device will: echomote.read(path, window={self.window})."
                )
            cut = Windows(int(self.window), int(self.hop or self.window))
            if self.overlaps_much if self.keep_samples is None else self.keep_samples:
                cut = changed(cut, keep_samples=True)
        elif self.trigger and of_spectra:
            threshold = np.full(recordings.channels, _faintest(recordings, float(self.trigger)), np.int32)
            cut = Trigger(
                threshold, SOUND_LEAD, SOUND_QUIET, 1, int(recordings.lengths.max()), LEAST_SOUND, True
            )
        elif self.trigger:
            cut = calibrate_trigger(signal, recordings, float(self.trigger))
        else:
            return None
        return Stream(cut, int(self.smoothing), float(self.min_confidence or 0))


def _faintest(spectra: Recordings, firmness: float) -> int:
    peaks = np.maximum.reduceat(spectra.values, spectra.starts).max(axis=1)
    return round(FAINTEST * firmness**COMPRESSION * float(np.quantile(peaks, 0.1)))


def framed_as_triggered(spectra: Recordings, firmness: float) -> Recordings:
    """About the part of each that a trigger would pass on."""
    threshold, parts = _faintest(spectra, firmness), []
    for levels in spectra:
        floor = np.sort(levels, axis=0)[len(levels) // 6]
        loud = np.flatnonzero((levels > np.maximum(1.5 * floor, threshold)).any(axis=1))
        is_heard = len(loud) >= LEAST_SOUND
        parts.append(
            levels[max(0, loud[0] - SOUND_LEAD) : loud[-1] + 1 + SOUND_QUIET - SOUND_LEAD]
            if is_heard
            else levels
        )
    return pack(parts)


def calibrate_trigger(signal: Signal, recordings: Recordings, firmness: float) -> Trigger:
    """Finds thresholds that the gentlest gestures cross, and margins that frame a gesture as the data does."""
    rows = np.unique(np.linspace(0, len(recordings) - 1, CALIBRATION_RECORDINGS).astype(int))
    gestures = [
        (signal.counts.of(recordings[row]) if signal.counts else recordings[row]).astype(float)
        for row in rows
    ]
    departures = [_departures(gesture) for gesture in gestures]
    vigour = np.maximum(np.quantile(np.concatenate(departures), 0.9, axis=0), 1e-30)
    gentlest = np.quantile([(departure / vigour).max() for departure in departures], 0.05)
    threshold = firmness * np.maximum(vigour * min(gentlest, 1) / 3, NOISE_MARGIN * _noise(gestures))
    moving = [np.flatnonzero((departure > threshold).any(axis=1)) for departure in departures]
    seen = [(steps, len(gesture)) for steps, gesture in zip(moving, gestures, strict=True) if len(steps)]
    if not seen:
        raise InputError("no recording moves enough to set off a trigger. Lower trigger, or use windows.")
    if len(seen) < 0.9 * len(gestures):
        warn(
            f"{1 - len(seen) / len(gestures):.0%} of the recordings are too still to set off the trigger. "
            "Lower trigger; or, if a class is meant to be still, use windows."
        )
    lead = min(int(np.median([steps[0] for steps, _ in seen])), LONGEST_LEAD)
    tail = int(np.median([length - 1 - steps[-1] for steps, length in seen]))
    pause = int(np.quantile([np.diff(steps).max(initial=1) for steps, _ in seen], 0.95))
    return Trigger(
        np.minimum(np.ceil(threshold), 1 << 17).astype(np.int32)
        if signal.counts
        else threshold.astype(np.float32),
        lead=lead,
        quiet=max(pause + 1, lead + tail, 2),
        shortest=int(np.quantile(recordings.lengths, 0.05)),
        longest=int(recordings.lengths.max()),
        least_motion=max(1, int(np.quantile([len(steps) for steps, _ in seen], 0.05) / 2)),
    )


def _departures(gesture: Array) -> Array:
    """Each sample's distance from the resting level, which starts at the first."""
    return np.abs(lfilter([1, -1], [1, 2.0**-spec.REST_SHIFT - 1], gesture - gesture[0], axis=0))


def _noise(gestures: list[Array]) -> Array | float:
    bends = np.abs(np.concatenate([np.diff(gesture, 2, axis=0) for gesture in gestures]))
    return np.quantile(bends, 0.25, axis=0) / _QUARTILE_OF_NOISE if len(bends) else 0.0


def aligned_frames(window: int, hop: int, frame: int | None = None) -> tuple[int, int]:
    """The shortest frame and the number of doublings, such that all divide the hop and windows can share them."""
    slowest = max(1, window // FEWEST_FRAMES)

    def rates(first: int) -> int:
        return sum(
            hop % each == 0 for each in takewhile(lambda each: each <= slowest, (first << n for n in count()))
        )

    def merit(first: int) -> tuple[int, float]:
        return rates(first), -abs(math.log(first * USUAL_FRAMES / window))

    first = frame or max(
        (each for each in range(1, min(hop, slowest, limits.MAX_FRAME) + 1, 2) if hop % each == 0), key=merit
    )
    return first, max(1, min(rates(first), (limits.MAX_FRAME // first).bit_length()))
