"""Lays a recording that was cut out of a stream back between two rests, so that a stream can answer for it."""

import numpy as np

from echomote.model import Array, Model
from echomote.model.stream import Windows

PAUSE_POWER = 1e-3  # of a sound's loudest stretch, at most
SETTLING = 64  # samples after which a trigger's resting level has caught up with any step
LOG_SPANS = 4  # a recording that is so many times the longest cut is a log, with rests of its own


def is_log(model: Model, samples: int) -> bool:
    assert model.stream is not None
    return bool(samples >= LOG_SPANS * model.samples_for(model.stream.cut.longest))


def with_rest(model: Model, recording: Array) -> Array:
    """A trigger answers only once the sensor has come to rest, and an event must pass through a window."""
    assert model.stream is not None
    cut = model.stream.cut
    if is_log(model, len(recording)) or (isinstance(cut, Windows) and not model.stream.events):
        return recording
    if isinstance(cut, Windows):
        before = after = cut.length
    elif model.front_end:  # a sound must stand out from what came before
        before, after = cut.lead + 2, 2 * cut.quiet
    else:
        before, after = 0, max(cut.quiet + SETTLING, cut.shortest)
    if model.front_end is None:
        return np.pad(recording, ((before, after), (0, 0)), mode="edge")
    pause = _pause(recording, model.front_end.hop)
    return np.concatenate([np.tile(pause, (before, 1)), recording, np.tile(pause, (after, 1))])


def _pause(sound: Array, length: int) -> Array:
    stretches = sound[: len(sound) // length * length].reshape(-1, length, sound.shape[1])
    powers = stretches.var(axis=1).sum(axis=1)
    quietest, rest = stretches[powers.argmin()], sound.mean(axis=0)
    if powers.min() > PAUSE_POWER * powers.max():  # it was cut tightly, and has no pause of its own
        return rest + (quietest - rest) * np.sqrt(PAUSE_POWER * powers.max() / powers.min())
    return quietest
