"""Whether a background comes from the same sensor as the events. If not, its rate of false alarms means nothing."""

from collections.abc import Sequence

import numpy as np

from echomote.model import Array

STEADY = 0.3  # a channel's level against its deviation, for the level to say something of the units
FAINT = 3  # times under the events' level, which the background then hardly ever reaches
OUTSIDE = 0.25  # the share of the background that may lie well beyond the events' range


def unlikeness(events: Sequence[Array], clips: Sequence[Array], channels: Sequence[str]) -> str | None:
    """A warning, from some recordings of each."""
    own, background = np.concatenate(events), np.concatenate(clips)
    if not np.ptp(background, axis=0).any():
        return "the background never changes, so it says nothing of false alarms. Check how it was recorded."
    levels = np.median([np.abs(np.median(each, axis=0)) for each in events], axis=0)
    swings = np.median([each.std(axis=0) for each in events], axis=0)
    is_faint = (levels > STEADY * swings) & (FAINT * np.quantile(np.abs(background), 0.999, axis=0) < levels)
    margin = np.where(np.ptp(own, axis=0) > 0, np.ptp(own, axis=0), np.inf)
    beyond = (background < own.min(axis=0) - margin) | (background > own.max(axis=0) + margin)
    is_outside = beyond.mean(axis=0) > OUTSIDE
    if not (odd := is_faint | is_outside).any():
        return None
    at = int(odd.argmax())
    spans = [
        " to ".join(f"{end:.3g}" for end in np.quantile(each[:, at], [0.05, 0.95]))
        for each in (background, own)
    ]
    return (
        f"{channels[at]} is mostly {spans[0]} in the background, but {spans[1]} in the events. If their units, offsets "
        "or mountings differ, the rate of false alarms will not hold."
    )
