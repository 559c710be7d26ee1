"""Runs models: the NumPy reference, and the native kernels behind the same functions."""

from echomote.engine.kernel import perceptron_scores, teach_perceptron
from echomote.engine.native import available_engines, engine_name
from echomote.engine.recordings import Recordings, batches, pack
from echomote.engine.series import states, sum_products

__all__ = [
    "Recordings",
    "available_engines",
    "batches",
    "engine_name",
    "pack",
    "perceptron_scores",
    "states",
    "sum_products",
    "teach_perceptron",
]
