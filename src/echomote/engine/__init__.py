"""Runs models: the NumPy reference, and the native kernels behind the same functions."""

from echomote.engine.native import available_engines, engine_name
from echomote.engine.recordings import Recordings, batches, pack
from echomote.engine.series import states

__all__ = ["Recordings", "available_engines", "batches", "engine_name", "pack", "states"]
