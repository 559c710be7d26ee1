"""Keeps a table that arrives in pieces, and may be larger than memory, in a temporary file."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import IO

import numpy as np

from echomote.errors import InputError
from echomote.model import Array


class Spill:
    """Each piece is written while the caller makes the next."""

    def __init__(self, file: IO[bytes], thread: Executor, dtype: type) -> None:
        self._file, self._thread, self._dtype = file, thread, dtype
        self._writing, self._columns = thread.submit(file.flush), 0

    def append(self, rows: Array) -> None:
        piece: Array = np.array(rows, self._dtype, order="C")  # a copy, as the caller may fill its array anew
        self._wait()
        self._writing, self._columns = self._thread.submit(piece.tofile, self._file), piece.shape[1]

    def table(self) -> Array:
        """All the rows, mapped into memory. They outlive the spill."""
        self._wait()
        return np.asarray(np.memmap(self._file, self._dtype, "r")).reshape(-1, self._columns)

    def _wait(self) -> None:
        try:
            self._writing.result()
        except OSError as error:
            raise InputError(
                f"the recordings do not fit in {tempfile.gettempdir()} ({error}). Set TMPDIR to a larger disk."
            ) from error


@contextmanager
def spill(dtype: type) -> Iterator[Spill]:
    with tempfile.TemporaryFile(buffering=0) as file, ThreadPoolExecutor(1) as thread:
        yield Spill(file, thread, dtype)
