"""Keeps a memory-mapped array from filling memory as it is read."""

import mmap
from collections.abc import Iterable
from typing import Any

import numpy as np


def mapping_of(array: object) -> mmap.mmap | None:
    """None too for a copy-on-write mapping, whose changes exist nowhere but in memory."""
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap):
            return None if array.mode == "c" else array.base
        array = array.base
    return None


def release(arrays: Iterable[object]) -> None:
    """Hands back the pages that reading these arrays mapped in. They stay in the system's file cache."""
    if hasattr(mmap, "MADV_DONTNEED"):
        for mapping in set(map(mapping_of, arrays)):
            if mapping is not None:
                mapping.madvise(mmap.MADV_DONTNEED)


def detached(array: Any) -> Any:
    """For scattered reads, each of which can map in megabytes around it."""
    if mapping_of(array) is None:
        return array
    copy = np.array(array)
    release([array])
    return copy
