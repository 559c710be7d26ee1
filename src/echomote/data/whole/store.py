"""Moves the steps of each log to a temporary file as soon as it is read."""

import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

import numpy as np

from echomote.data import stored
from echomote.data.formats.choice import READABLE, TEXTS
from echomote.data.formats.sound import SOUNDS, all_samples, sound_piece
from echomote.data.pieces import Job, Marks, Piece
from echomote.data.sounds.rates import asked_rate
from echomote.data.sources import File
from echomote.data.stored import Runs, Stored, blocks
from echomote.data.whole import portions
from echomote.data.whole.long_table import read_long_table
from echomote.data.whole.spool import Spool

_USUAL_PACKING = 8


class DiskStore:
    def __init__(self, job: Job) -> None:
        self._spool = Spool()
        self._sound_type = np.float64 if job.options.missing else np.float32  # a marker must stay as it is

    def read(self, file: File, job: Job) -> list[Piece] | None:
        if file.suffix in SOUNDS:
            with _seekable(file) as stream:
                return [sound_piece(stream, partial(self._samples, file.name, job), file.name, job)]
        is_text = file.sheet is None and (file.suffix in TEXTS or file.suffix not in READABLE)
        return read_long_table(file, self._spool, job) if is_text and _is_long(file) else None

    def keep(self, piece: Piece) -> Piece:
        piece.values = self._kept(piece.values, self._sound_type if piece.recorded_rate else None)
        piece.times, piece.lines = self._kept(piece.times), self._kept(piece.lines)
        piece.marks = piece.marks and _as_runs(piece.marks)
        piece.remarks = piece.remarks and {name: _as_runs(marks) for name, marks in piece.remarks.items()}
        return piece

    def _kept(self, values: Any, dtype: Any = None) -> Any:
        if values is None or (isinstance(values, Stored) and values.home is self._spool):
            return values
        return self._spool.add((block for _, block in blocks(values)), dtype)

    def _samples(self, file: str, job: Job, sound: Any) -> Any:
        frames = max(1, stored.BLOCK_VALUES // sound.channels)
        if sound.frames <= frames or sound.format == "MP3":  # libsndfile garbles an MP3 between two reads
            return all_samples(file, sound)
        # What is about to be lowered goes to a file of its own, which is then freed.
        spool = Spool() if (asked_rate(job) or np.inf) < sound.samplerate else self._spool
        return spool.add(_sound_blocks(sound, frames, np.dtype(self._sound_type).name))


def _sound_blocks(sound: Any, frames: int, dtype: str) -> Iterator[np.ndarray]:
    """Until the samples end, as a header may promise more."""
    while True:
        yield (block := sound.read(frames, dtype, always_2d=True))
        if len(block) < frames:
            return


def _as_runs(marks: Marks) -> Marks:
    return Marks(Runs.of(marks.codes), marks.texts)


def _is_long(file: File) -> bool:
    return file.size * (_USUAL_PACKING if file.is_gzipped else 1) > 2 * portions.PORTION_BYTES


@contextmanager
def _seekable(file: File) -> Iterator[IO[bytes]]:
    if not _is_long(file):
        yield io.BytesIO(file.read())
    elif file.archive or file.is_gzipped:
        with tempfile.TemporaryFile() as unpacked:
            unpacked.writelines(file.blocks(portions.PORTION_BYTES))
            unpacked.seek(0)
            yield unpacked
    else:
        with file.seekable() as stream:
            yield stream
