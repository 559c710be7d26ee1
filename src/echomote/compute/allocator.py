"""Lets a Dask worker reuse the memory that it frees, for as long as it works for echomote.

Dask tells glibc to hand every freed array back to the system, so each trial would fault its pages in anew.
"""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

TRIM_THRESHOLD, TOP_PAD, MMAP_THRESHOLD = -1, -2, -3  # mallopt's parameters
USUAL_BYTES = 128 << 10  # of all three
KEPT_BYTES = {TRIM_THRESHOLD: 128 << 20, TOP_PAD: 64 << 20, MMAP_THRESHOLD: 32 << 20}


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Does nothing where the allocator has settings other than Dask's one."""
    settings = [name for name in os.environ if name.startswith("MALLOC_")]
    if platform.libc_ver()[0] != "glibc" or settings != ["MALLOC_TRIM_THRESHOLD_"]:
        yield
        return
    libc, trim = ctypes.CDLL(None), int(os.environ["MALLOC_TRIM_THRESHOLD_"])
    for parameter, size in KEPT_BYTES.items():
        libc.mallopt(parameter, size)
    try:
        yield
    finally:
        for parameter in KEPT_BYTES:
            libc.mallopt(parameter, trim if parameter == TRIM_THRESHOLD else USUAL_BYTES)
        libc.malloc_trim(0)
