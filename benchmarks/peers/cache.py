"""Keeps results that take minutes to compute. Delete benchmarks/cache/peers to compute them afresh."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.common import CACHE
from echomote.files import write_atomically


def cached(compute: Callable[[], dict[str, Any]], kind: str, **settings: object) -> dict[str, Any]:
    """The numbers and arrays that `compute` returns, read from a file named after the settings."""
    name = "_".join(f"{key}-{value}" for key, value in settings.items())
    path = CACHE / "peers" / kind / f"{name}.npz"
    if not path.exists():
        content = io.BytesIO()
        np.savez(content, **compute())
        write_atomically({path: content.getvalue()})
    with np.load(path) as stored:
        return {key: value if value.ndim else value.item() for key, value in stored.items()}
