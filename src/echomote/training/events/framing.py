"""How a stream is cut so that events show: the windows' length and hop, and when they may be passed over."""

import math
from itertools import chain

import numpy as np

from echomote.data.sample import scattered
from echomote.engine.cutting import ranges
from echomote.engine.mapped import detached
from echomote.model import Array, Signal
from echomote.model.probability import CERTAIN
from echomote.model.stream import Events, Stream, Trigger, Windows
from echomote.training.events.scenes import Stage

HOPS = 8  # in a window, roughly
ROOM, SOUND_ROOM = (
    1.15,
    1.3,
)  # of a window, against a long recording and its event; a word's faint ends count too
SHORTEST_WINDOW = 8
EXAMINED = 500  # recordings
GENTLE, STIR = 0.02, 1 / 3  # an event at this quantile passes the thresholds so many times over
CALM, TELLING = 0.2, 5  # the quantile of a channel's ranges that is noise; and an event's range against that
HOLD, WAIT = 0.55, 0.4  # of a window


def some(stage: Stage) -> list[list[int]]:
    """Of each class of events."""
    members = [np.flatnonzero(stage.classes == label) for label in range(stage.classes.max())]
    return [rows[:: -(-len(rows) // max(EXAMINED // len(members), 8))].tolist() for rows in members]


def natural_windows(stage: Stage) -> Windows:
    """They suit most events, and the usual one of each class. Frames of several lengths divide the hop."""
    spans = [[(np.ptp(stage.core(row)) + 1, len(stage.read(row))) for row in rows] for rows in some(stage)]
    longest = np.max(
        [np.quantile([*chain(*spans)], 0.9, axis=0), *(np.median(own, axis=0) for own in spans)], axis=0
    )
    wanted = max((longest * (SOUND_ROOM if stage.bands else ROOM, ROOM)).min(), SHORTEST_WINDOW)
    hop = natural_hop(wanted)
    return Windows(hop * round(wanted / hop), hop)


def briefest(stage: Stage) -> float:
    """The usual length of the shortest class of events."""
    return float(min(np.median([np.ptp(stage.core(row)) + 1 for row in rows]) for rows in some(stage)))


def natural_hop(length: float) -> int:
    return 1 << max(0, round(math.log2(length / HOPS)))


def with_stir(windows: Windows, stage: Stage) -> Windows:
    """Its thresholds are in the data's units. No event may be passed over, so a still one leaves it with none."""
    hop = windows.hop

    def swings(steps: Array) -> Array:
        padded = np.pad(steps, ((0, max(hop + 1 - len(steps), 0)), (0, 0)), mode="edge")
        return ranges(padded, np.append(np.arange(hop, len(padded), hop), len(padded) - 1), hop)

    classes = [[swings(stage.read(row)) for row in rows] for rows in some(stage)]
    peaks = [np.array([each.max(axis=0) for each in own]) for own in classes]
    usual = np.max([np.quantile(own, 0.9, axis=0) for own in peaks], axis=0)
    rest = [swings(detached(stage.rest[at])) for at in scattered(len(stage.rest), 100).tolist()]
    noise = np.min(
        [np.quantile(np.vstack(each), CALM, axis=0) for each in (rest, [*chain(*classes)])], axis=0
    )
    # A channel that events hardly move would keep it awake with its noise.
    shares = [own / np.where(usual > TELLING * noise, usual, np.inf) for own in peaks]
    gentlest = min(np.quantile(own.max(axis=1), GENTLE) for own in shares)
    stir = np.where(usual > TELLING * noise, STIR * gentlest * usual, 2 * TELLING * noise).astype(np.float32)
    return Windows(windows.length, hop, stir if gentlest > 0 else None, keep_samples=True)


def stream_of(cut: Windows | Trigger, signal: Signal, classes: int, smoothing: int = 1) -> Stream:
    """From a cut whose thresholds are in the data's units. The threshold of events is yet to be set."""
    if signal.counts and cut.threshold is not None and cut.threshold.dtype.kind == "f":
        counts = np.minimum(np.ceil(cut.threshold * signal.counts.scale), 1 << 17).astype(np.int32)
        cut = cut.with_threshold(counts)
    windows = cut.length / cut.hop if isinstance(cut, Windows) else 0
    # One gesture's beginning may look like another, so among several classes it is worth waiting.
    events = Events(classes, CERTAIN, int(HOLD * windows), int(WAIT * windows) * (classes > 1))
    return Stream(cut, smoothing, events=events)
