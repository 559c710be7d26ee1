"""Runs a front end, on whole recordings or on a stream."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from echomote.engine import front_end_reference as reference
from echomote.engine import native
from echomote.engine.recordings import Recordings
from echomote.errors import InputError
from echomote.model import Array, Counts
from echomote.model import front_end as spec
from echomote.model.front_end import FrontEnd, Octaves, Spectrum

FRAMES_AT_ONCE = 2048
SAMPLES_AT_ONCE = 1 << 19

Kernel = Callable[[slice], None]
Ringing = dict[str, Any]  # what the octaves' filters keep from one call to the next, in the engine's own form


def require_spectra(
    front_end: FrontEnd, lengths: Array, first: int, names: Sequence[str] | None = None
) -> None:
    """Of the recordings from number `first` on."""
    if (shortest := lengths.min()) < front_end.span:
        number = first + int(lengths.argmin())
        raise InputError(
            f"{names[number] if names else f'recording {number}'} has {shortest:,} samples, but the {front_end.name} "
            f"front end needs {front_end.span:,} for its first spectrum. Leave it out, or record longer."
        )


def spectra(
    front_end: FrontEnd,
    counts: Counts,
    recordings: Recordings,
    spread: Callable[..., Any] = map,
    ringing: Ringing | None = None,
) -> Recordings:
    """Each recording's spectra. `spread` is a `map` that may use threads. One recording may go on from `ringing`."""
    lengths = front_end.spectra_in(recordings.lengths)
    found = Recordings(np.empty((lengths.sum(), front_end.width), np.float32), lengths)
    if isinstance(front_end, Spectrum):
        kernel, count, size = (
            _fft_kernel(front_end, counts, recordings, found),
            len(found.values),
            FRAMES_AT_ONCE,
        )
    else:
        assert isinstance(front_end, Octaves)
        kernel, count = _octave_kernel(front_end, counts, recordings, found, ringing), len(found)
        size = max(1, SAMPLES_AT_ONCE * count // recordings.values.size)
    list(spread(kernel, [slice(start, start + size) for start in range(0, count, size)]))
    return found


def _native_tables(front_end: FrontEnd, counts: Counts) -> tuple[Array, ...]:
    return np.array([counts.offset, counts.scale]), front_end.curves.astype(np.int32)


def _fft_kernel(front_end: Spectrum, counts: Counts, recordings: Recordings, found: Recordings) -> Kernel:
    """It takes a slice of all the spectra."""
    size, engine = front_end.size, native.engine_name()
    starts = np.repeat(recordings.starts - front_end.hop * found.starts, found.lengths)
    starts += front_end.hop * np.arange(len(starts))
    places = front_end.places.astype(np.int32)
    tables = (
        *_native_tables(front_end, counts),
        spec.window(size),
        spec.turns(size),
        spec.bit_reversal(size // 2),
        places,
    )

    def kernel(part: slice) -> None:
        if engine == "numpy":
            frames = sliding_window_view(recordings.values, size, axis=0)[starts[part]]
            found.values[part] = reference.fft_spectra(
                front_end, counts.of(frames.swapaxes(1, 2)).swapaxes(1, 2)
            )
        else:
            native.extension().fft_spectra(
                engine, recordings.values, starts[part], *tables, found.values[part]
            )

    return kernel


def _octave_kernel(
    front_end: Octaves, counts: Counts, recordings: Recordings, found: Recordings, ringing: Ringing | None
) -> Kernel:
    """It takes a slice of the recordings."""
    engine, hop, tables = native.engine_name(), front_end.hop, _native_tables(front_end, counts)
    words = front_end.channels * spec.OCTAVES * (4 + 2 * len(spec.RESONANCES))

    def kernel(part: slice) -> None:
        kept = {} if ringing is None else ringing
        starts, lengths, rows = recordings.starts[part], found.lengths[part], found.starts[part]
        if engine != "numpy":
            resumes = "memories" in kept
            memories = kept["memories"] if resumes else np.zeros(len(starts) * words, np.int32)
            run = (hop, found.values[rows[0] :], memories, resumes)
            native.extension().octave_spectra(engine, recordings.values, starts, lengths, *tables, *run)
            kept["memories"] = memories
            return
        filters = kept.setdefault("filters", reference.OctaveFilters(front_end))
        for step in range(lengths.max()):
            samples = recordings.values.take(
                starts + step * hop + np.arange(hop)[:, None], axis=0, mode="clip"
            )
            found.values[(rows + step)[step < lengths]] = filters.spectrum(counts.of(samples))[step < lengths]

    return kernel


class Listener:
    """A front end that is fed any number of samples at a time."""

    def __init__(self, front_end: FrontEnd, counts: Counts) -> None:
        self._front_end, self._counts = front_end, counts
        self._waiting = np.zeros((0, front_end.channels), np.float32)
        self._ringing: Ringing = {}

    def feed(self, samples: Array) -> Array:
        """The spectra that these samples end."""
        front_end, self._waiting = self._front_end, np.concatenate([self._waiting, samples])
        if len(self._waiting) < front_end.span:
            return np.zeros((0, front_end.width), np.float32)
        whole = Recordings(self._waiting, np.array([len(self._waiting)]))
        found = spectra(front_end, self._counts, whole, ringing=self._ringing).values
        self._waiting = self._waiting[len(found) * front_end.hop :].copy()
        return found
