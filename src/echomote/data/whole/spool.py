"""A temporary file of arrays."""

import os
import tempfile
import threading
import weakref
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from echomote.data.stored import Stored


class Spool:
    """It is read without a memory map, whose pages would count as used. It goes when its last array does."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._size, self._lock = 0, threading.Lock()
        weakref.finalize(self, self._file.close)

    def add(self, blocks: Iterable[np.ndarray], dtype: Any = None) -> Any:
        """The blocks end to end, as a `Stored`. There must be one, and making them must add nothing here."""
        offset, rows = self._size, 0
        for block in blocks:
            block = np.ascontiguousarray(block, dtype)
            dtype, rows, rest = block.dtype, rows + len(block), _bytes(block)
            with self._lock:
                self._file.seek(self._size)
                self._size += len(rest)
                while len(rest):
                    rest = rest[self._file.write(rest) :]
        return Stored(
            (rows, *block.shape[1:]), partial(self._rows, offset, block.shape[1:], dtype), home=self
        )

    def _rows(self, offset: int, shape: tuple[int, ...], dtype: Any, start: int, end: int) -> np.ndarray:
        rows = np.empty((end - start, *shape), dtype)
        rest, offset = _bytes(rows), offset + start * rows[:1].nbytes
        while len(rest):
            count = self._read_into(rest, offset)
            if not count:
                raise OSError("the temporary file of the logs is cut short")
            rest, offset = rest[count:], offset + count
        return rows

    def _read_into(self, buffer: Any, offset: int) -> int:
        if hasattr(os, "preadv"):  # a forked worker shares its parent's place in the file
            return os.preadv(self._file.fileno(), [buffer], offset)
        with self._lock:
            self._file.seek(offset)
            return self._file.readinto(buffer)


def _bytes(array: np.ndarray) -> Any:
    return array.reshape(-1).view(np.uint8)
