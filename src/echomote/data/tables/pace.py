"""The sample rate in a column of times, through jitter, coarse clocks, stalls and bursts."""

from typing import NamedTuple

import numpy as np

PAUSE_STEPS = 10
STEPS_EXAMINED = 100_000
_SHORT, _LONG = 0.45, 1.55  # of the median step
_LARGEST_BATCH = 64


class Pace(NamedTuple):
    step: float  # the mean step between samples
    long_step: float  # a step that is ordinary even where times are coarse, or come in bursts


def pace(steps: np.ndarray, shortest_pause: float = 0) -> Pace | None:
    """From the differences of a time column, ignoring pauses and restarts."""
    ordered = np.sort(steps := steps[:STEPS_EXAMINED])
    if len(ordered) and not ordered[len(ordered) // 2] and len(beats := np.flatnonzero(steps > 0)) > 1:
        ordered = np.sort(steps[beats[0] + 1 : beats[-1] + 1])  # whole beats of a coarse clock
    if len(ordered) and 0 < ordered[-1] < _LONG * ordered[0]:
        return Pace(float(ordered.sum()) / len(ordered), float(ordered[3 * (len(ordered) - 1) // 4]))
    ordered = ordered[ordered.searchsorted(0) : ordered.searchsorted(np.inf)]
    forward = ordered[ordered.searchsorted(0, "right") :]
    if not len(forward):
        return None
    median, long_step = ordered[(len(ordered) - 1) // 2], forward[3 * (len(forward) - 1) // 4]
    near = ordered[ordered.searchsorted(_SHORT * median) : ordered.searchsorted(_LONG * median, "right")]
    running = ordered[: ordered.searchsorted(max(PAUSE_STEPS * long_step, shortest_pause), "right")]
    # Samples that are stamped a batch at a time are mostly close together, but the time passes between batches.
    batched = near.sum() < running.sum() / 2 and len(near) < (1 - 1 / _LARGEST_BATCH) * len(running)
    chosen = running if batched or not median or len(near) < 0.8 * len(ordered) else near
    step = float(chosen.sum()) / len(chosen)
    return Pace(step, max(float(long_step), step))


def caught_up(steps: np.ndarray, first: np.ndarray) -> np.ndarray:
    """Spreads each stall over the burst of late samples that follows it. No sample was lost there.

    The `first` steps of the log show what is usual.
    """
    examined = first[:STEPS_EXAMINED]
    if not len(steps) or examined.max() < 2 * examined.min():
        return steps
    usual = np.median(examined)
    short = (steps >= 0) & (steps < _SHORT * usual)
    stalls = np.flatnonzero((steps[:-1] > 3 * usual) & short[1:])
    if not len(stalls):
        return steps
    steps, ends = steps.copy(), np.flatnonzero(np.append(~short, True))
    for stall, end in zip(stalls, ends[ends.searchsorted(stalls, "right")], strict=True):
        if 2 * (end - stall) * usual > steps[stall]:
            steps[stall:end] = steps[stall:end].mean()
    return steps
