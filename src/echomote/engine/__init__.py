"""Runs models: the NumPy reference, and the native kernels behind the same functions."""

from echomote.engine.native import available_engines, engine_name
from echomote.engine.recordings import Recordings, batches, pack
from echomote.engine.run import features, scores, states
from echomote.engine.threads import thread_count

__all__ = [
    "Recordings",
    "available_engines",
    "batches",
    "engine_name",
    "features",
    "pack",
    "scores",
    "states",
    "thread_count",
]
