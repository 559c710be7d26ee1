"""Runs recordings through a model, on the device or the threads at hand."""

from echomote.compute import device
from echomote.compute.resources import current
from echomote.compute.threads import run_parts
from echomote.engine import native, reference
from echomote.engine.readout import finish_pooling, linear_scores
from echomote.engine.recordings import Recordings
from echomote.engine.teaching import embed, point_scores
from echomote.model import Array, Linear, Model, Reservoir, Signal
from echomote.model.teaching import Teachable


def features(signal: Signal, reservoir: Reservoir, recordings: Recordings, threads: int = 1) -> Array:
    """(recordings, features): float32, or int32 in Q1.14."""
    if current().device is not None:
        sums = device.pooled_sums(signal, reservoir, recordings)
    elif native.engine_name() == "numpy":
        sums = reference.pooled_sums(signal, reservoir, recordings)
    else:
        sums = native.pooled_sums(signal, reservoir, recordings, threads, run_parts)
    return finish_pooling(reservoir, sums, recordings.lengths)


def scores(model: Model, recordings: Recordings, threads: int = 1) -> Array:
    """(recordings, outputs): what the exported C computes, float32 or int32."""
    assert model.reservoir is not None
    readout, pooled = model.readout, features(model.signal, model.reservoir, recordings, threads)
    if isinstance(readout, Teachable):
        return point_scores(readout, embed(readout.embedding, pooled))
    assert isinstance(readout, Linear)
    return linear_scores(readout, pooled)
