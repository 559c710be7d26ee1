"""How a stream is cut so that events show: the windows' length and hop, and when they may be passed over."""

import math

import numpy as np

from echomote.engine import Recordings
from echomote.engine.cutting import ranges
from echomote.model import Array, Signal
from echomote.model.probability import CERTAIN
from echomote.model.stream import Events, Stream, Trigger, Windows
from echomote.training.events.scenes import Stage

HOPS = 8  # in a window, roughly
ROOM, MOST_ROOM = 1.3, 1.15  # of a window, against a long event and against a long recording
SHORTEST_WINDOW = 8
EXAMINED = 500  # recordings
GENTLE, STIR = 0.02, 1 / 3  # an event at this quantile passes the thresholds so many times over
HOLD, WAIT = 0.55, 0.4  # of a window


def some(rows: Array) -> Array:
    return rows[:: -(-len(rows) // EXAMINED)]


def natural_windows(stage: Stage) -> Windows:
    """The hop is a power of two, so that frames of several lengths divide it."""
    rows = some(stage.events)
    spans = [np.ptp(stage.core(row)) + 1 for row in rows]
    wanted = min(
        ROOM * np.quantile(spans, 0.9),
        MOST_ROOM * np.quantile([len(stage.read(row)) for row in rows], 0.9),
    )
    wanted = max(float(wanted), SHORTEST_WINDOW)
    hop = natural_hop(wanted)
    return Windows(hop * round(wanted / hop), hop)


def natural_hop(length: float) -> int:
    return 1 << max(0, round(math.log2(length / HOPS)))


def with_stir(windows: Windows, events: Recordings) -> Windows:
    """Its thresholds are in the data's units. No event may be passed over, so a still one leaves it with none."""
    hop, peaks = windows.hop, []
    for steps in events:
        padded = np.pad(steps, ((hop, hop), (0, 0)), mode="edge")
        peaks.append(ranges(padded, np.arange(hop, len(padded), hop), hop).max(axis=0))
    usual = np.quantile(peaks, 0.9, axis=0)
    gentlest = np.quantile((peaks / np.maximum(usual, 1e-30)).max(axis=1), GENTLE)
    stir = (STIR * gentlest * usual).astype(np.float32) if gentlest > 0 else None
    return Windows(windows.length, hop, stir, keep_samples=True)


def stream_of(cut: Windows | Trigger, signal: Signal, classes: int, smoothing: int = 1) -> Stream:
    """From a cut whose thresholds are in the data's units. The threshold of events is yet to be set."""
    if signal.counts and cut.threshold is not None and cut.threshold.dtype.kind == "f":
        counts = np.minimum(np.ceil(cut.threshold * signal.counts.scale), 1 << 17).astype(np.int32)
        cut = cut.with_threshold(counts)
    windows = cut.length / cut.hop if isinstance(cut, Windows) else 0
    # One gesture's beginning may look like another, so among several classes it is worth waiting.
    events = Events(classes, CERTAIN, int(HOLD * windows), int(WAIT * windows) * (classes > 1))
    return Stream(cut, smoothing, events=events)
