"""Parks batches that can be read only once in a temporary file.

The scaling comes from a sample of all the recordings, and the sums need the scaling, so a fit reads them twice.
"""

import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import numpy as np

from echomote import engine
from echomote.errors import InputError
from echomote.estimators.inputs import as_recordings
from echomote.model import Array


class Parked(NamedTuple):
    recordings: engine.Recordings
    y: list[Any]
    groups: list[Any] | None


def park(batches: Iterator[Any], y: Any, groups: Any) -> Parked:
    """Each batch is (X, y) or (X, y, groups)."""
    if y is not None or groups is not None:
        raise InputError(
            "an iterator brings its own labels: let it yield (X, y) or (X, y, groups) batches, and pass it alone."
        )
    lengths: list[Array] = []
    columns: list[list[Any]] = []
    channels = None
    with tempfile.TemporaryFile(buffering=0) as file, _writer(file) as write:
        for number, batch in enumerate(batches):
            sizes = [len(columns) + 1] if columns else [2, 3]
            if not isinstance(batch, tuple | list) or len(batch) not in sizes:
                raise InputError(f"batch {number} must be (X, y) or (X, y, groups), as all must be alike.")
            X, *given = batch
            columns = columns or [[] for _ in given]
            try:
                recordings = as_recordings(X)[0] if len(X) else ()
                for column, values in zip(columns, given, strict=True):
                    if np.ndim(values) == 0 or len(values) != len(recordings):
                        raise InputError(
                            f"its {len(recordings)} recordings need as many labels (and groups)."
                        )
                    column += values.tolist() if hasattr(values, "tolist") else values
                for packed in engine.batches(recordings, channels) if len(recordings) else ():
                    channels = packed.channels
                    lengths.append(packed.lengths)
                    write(packed.values)
            except InputError as error:
                raise InputError(f"in batch {number}, {error}") from error
        if channels is None:
            raise InputError("the iterator gave no recordings. One that was used before is empty.")
        write(None)
        values = np.asarray(np.memmap(file, np.float32, "r")).reshape(-1, channels)
    parked = engine.Recordings(values, np.concatenate(lengths))
    return Parked(parked, columns[0], columns[1] if len(columns) > 1 else None)


@contextmanager
def _writer(file: IO[bytes]) -> Iterator[Callable[[Array | None], None]]:
    """Writes each array while the iterator makes the next. None waits for the last."""
    with ThreadPoolExecutor(1) as thread:
        writing = thread.submit(file.flush)

        def write(values: Array | None) -> None:
            nonlocal writing
            try:
                writing.result()
            except OSError as error:
                raise InputError(
                    f"the recordings do not fit in {tempfile.gettempdir()} ({error}). Set TMPDIR to a larger disk."
                ) from error
            if values is not None:
                writing = thread.submit(values.tofile, file)

        yield write
