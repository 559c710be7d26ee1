"""Turns the arguments of `ESNClassifier.fit` into the job of spotting events."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from echomote.data import Log
from echomote.data.dataset import LazyRecordings
from echomote.data.sample import scattered
from echomote.engine.recordings import as_recording
from echomote.errors import InputError, warn, warn_of
from echomote.estimators import inputs
from echomote.estimators.logs import as_logs, texts_of
from echomote.model import Array, Label, Signal
from echomote.training.events.background import Background, Part, part_background, without_events
from echomote.training.events.job import Spotting
from echomote.training.events.likeness import unlikeness
from echomote.training.events.threshold import Demand
from echomote.training.job import Parameters
from echomote.training.pooled.examples import Examples
from echomote.training.reservoir.draw import column_names
from echomote.training.rules import is_sequence

NOTHING = "nothing"
_MEANS_NOTHING = re.compile(
    r"background(noise)?|idle|neg(ative)?|no(gesture|motion|event)|noise|none|nothing|null|others?|rest|silence|still|unknown"
)
FEWEST_CLIPS, MOST_CLIPS = 100, 1000  # of the background, beside the events
CLIPS_A_GROUP = 10
LEAST_BACKGROUND = 8  # times an event's length


def nothing_among(labels: Sequence[Label], named: Any) -> list[Label]:
    """The classes that mean nothing: those that were named, or by default those whose names say so."""
    if named is None:
        return [
            each for each in labels if _MEANS_NOTHING.fullmatch(re.sub(r"[\W_]", "", str(each).casefold()))
        ]
    known = {str(label): label for label in labels}
    names = list(map(str, named if is_sequence(named) else [named]))
    for name in names:
        if name not in known:
            raise InputError(
                f"there is no class {name!r} to mean nothing. The classes are: {', '.join(known)}."
            )
    return [known[name] for name in names]


def spotting(
    parameters: Parameters, recordings: Sequence[Any], y: Any, background: Any, about: dict[str, Any]
) -> Spotting:
    _check(parameters, background, about)
    classes, positions = inputs.encode_labels(y, len(recordings), fewest=1)
    idle = nothing_among(classes.tolist(), parameters["nothing"])
    events = [label for label in classes.tolist() if label not in idle]
    if not events:
        raise InputError(
            "every class means nothing, so there is no event to report. Name fewer with nothing."
        )
    if background is None and not idle:
        raise InputError(
            "events need something to be told from. Give a background, or a class that means nothing."
        )
    codes = np.array([events.index(label) if label in events else len(events) for label in classes.tolist()])[
        positions
    ]

    def read(row: int) -> Array:
        return as_recording(recordings[row], row, None)

    own = np.flatnonzero(codes < len(events))
    length = int(np.median([len(read(row)) for row in own[scattered(len(own), 64)].tolist()]))
    channels = column_names("channel", about.get("channels"), read(0).shape[1])
    signal = Signal(channels, None, about.get("sample_rate"), origin=about["origin"])
    logs = [] if background is None else as_logs(background, signal, "the background")
    parted = _parted(logs, signal, events, length, Demand.of(parameters).rate)
    clips = parted.clips(int(np.clip(len(own), FEWEST_CLIPS, MOST_CLIPS)), length)
    if clips:
        warn_of([unlikeness([read(row) for row in own[scattered(len(own), 200)].tolist()], clips, channels)])
    # Where a labelled log is its own background, its rest must not be learnt from twice, or none would be held out.
    shared = {
        _mark(log.samples, *each[:2])
        for log in logs
        for each in log.intervals
        if each.label in texts_of(idle)
    }
    rests = {row: read(row) for row in np.flatnonzero(codes == len(events)).tolist()}
    rests = {row: each for row, each in rests.items() if _mark(each, 0, len(each)) not in shared}
    idling, kept = (
        [Part.whole(Log("", each)) for each in rests.values()],
        np.union1d(own, [*rests]).astype(int),
    )

    weights = inputs.class_weights(parameters["class_weight"], classes[positions])
    given = Examples(recordings, positions, tuple(classes.tolist()), weights, **about)
    warn_of(given.faults)
    count, added = len(codes), np.arange(len(clips))
    groups = np.unique(np.arange(count) if given.groups is None else given.groups, return_inverse=True)[1]
    examples = given.replaced(
        LazyRecordings(partial(_either, recordings, clips), np.append(kept, count + added)),  # type: ignore[arg-type]
        np.append(codes[kept], np.full(len(clips), len(events))),
        np.append(weights[kept], np.ones(len(clips))),
        np.append(groups[kept], groups.max() + 1 + added // CLIPS_A_GROUP),
        (*events, _nothing_label(events)),
    )
    notes = {"table_width": None, "nothing": idle}
    return Spotting(examples, notes, background=parted.with_idle(idling, length))


def _mark(samples: Any, start: int, end: int) -> tuple[int, bytes]:
    return end - start, np.asarray(samples[start : min(start + 16, end)], np.float32).tobytes()


def _either(first: Sequence[Any], second: Any, row: int) -> Any:
    return first[int(row)] if row < len(first) else second[row - len(first)]


def _nothing_label(events: list[Any]) -> Label:
    if not isinstance(events[0], str):
        return min(0, *events) - 1  # type: ignore[no-any-return]
    return NOTHING + " (no event)" * (NOTHING in events)


def _check(parameters: Parameters, background: Any, about: dict[str, Any]) -> None:
    if Demand.of(parameters).false_alarms_per_hour and background is None:
        raise InputError(
            "false alarms are counted on signal in which nothing happens. Give a background (--background)."
        )
    if background is not None and not about.get("sample_rate"):
        raise InputError(
            "false alarms are counted by the hour, which needs the sample rate. Give it (--sample-rate)."
        )
    for name in ("teachable", "false_alarm_rate"):
        if parameters[name]:
            raise InputError(
                f"a model of events cannot have {name}. Leave it out, or the background and nothing."
            )


def _parted(logs: list[Log], signal: Signal, events: list[Label], length: int, rate: float) -> Background:
    if not logs:
        return Background([], [], signal.sample_rate or 1, "")
    names = texts_of(events)
    if marked := [log.name for log in logs for each in log.intervals if each.label in names]:
        warn(
            f"{len(marked):,} stretch(es) of the background are labelled as events, and were left out; "
            f"the first is in {marked[0]}."
        )
    parts = without_events(logs, names)
    if (total := sum(map(len, parts))) < LEAST_BACKGROUND * length:
        raise InputError(
            f"the background has {total:,} samples, which is under {LEAST_BACKGROUND} events' length. "
            + (
                "If one of its labels means nothing, name it with --nothing."
                if marked
                else "Record minutes or hours."
            )
        )
    return part_background(parts, signal.sample_rate or 1, rate, length)
