"""Sound files, with samples scaled to the range from -1 to 1."""

import io
import re
from collections.abc import Callable
from functools import partial
from typing import IO, Any

import numpy as np

from echomote.data.limits import MAX_FILE_BYTES, refuse_beyond
from echomote.data.pieces import EmptyFile, Job, Piece
from echomote.data.sounds.conversion import convert
from echomote.data.sounds.rates import asked_rate
from echomote.data.sources import File
from echomote.data.stored import blocks
from echomote.errors import InputError

SOUNDS = {".wav", ".flac", ".ogg", ".oga", ".opus", ".aif", ".aiff", ".mp3"}


def read_sound(content: bytes, file: str, job: Job) -> Piece:
    return sound_piece(io.BytesIO(content), partial(all_samples, file), file, job)


def all_samples(file: str, sound: Any) -> np.ndarray:
    size = 8 * sound.frames * sound.channels
    refuse_beyond(MAX_FILE_BYTES, size, "bytes unpacked", file, "Split it into shorter files.")
    return sound.read(dtype="float64", always_2d=True)


def sound_piece(stream: IO[bytes], samples: Callable[[Any], Any], file: str, job: Job) -> Piece:
    """`samples` takes them from the open SoundFile."""
    import soundfile

    try:
        with soundfile.SoundFile(stream) as sound:
            values, rate = samples(sound), sound.samplerate
            promised = re.search(r"data : (\d+) \(should be (\d+)\)", sound.extra_info)
    except soundfile.LibsndfileError as error:
        raise InputError(f"cannot read {file} as sound: {error.error_string} Save it again.") from error
    if (
        promised and int(promised[2]) < int(promised[1]) < 2**31 - 2**12
    ):  # a stream's header promises the most
        job.notes.warn(f"{file} is cut short: it has {int(promised[2]) / int(promised[1]):.0%} of its sound.")
    if not len(values) and stream.seek(0, io.SEEK_END) > 1000:
        raise InputError(
            f"{file} was never closed: its header says that it is empty. Import it as raw sound."
        )
    if not len(values):
        raise EmptyFile(f"{file} is empty. Record it again.")
    rate = _true_rate(rate, job)
    piece = Piece(values, file, rate=rate, recorded_rate=rate, file=file)
    _lower_at_once(piece, rate, job)
    return piece


def rate_and_width(file: File, job: Job) -> tuple[float, int] | None:
    """From the header alone. None for a damaged file, which is reported when it is read."""
    import soundfile

    try:
        with file.seekable() as stream, soundfile.SoundFile(stream) as sound:
            return _true_rate(sound.samplerate, job), sound.channels
    except (soundfile.LibsndfileError, InputError, OSError):
        return None


def _true_rate(stated: float, job: Job) -> float:
    corrected = job.options.corrected_rate
    return float(corrected[1] if corrected[:1] == (stated,) and not job.options.sample_rate else stated)


def _lower_at_once(piece: Piece, rate: float, job: Job) -> None:
    """So that a folder is never in memory at its full rate. The filter would smear a missing value."""
    options, lower = job.options, asked_rate(job)
    must_wait = job.counts_steps or options.sample_rate or options.missing
    finite = (np.isfinite(block).all() for _, block in blocks(piece.values))
    if lower and lower < rate and not must_wait and all(finite):
        convert(piece, lower)
