"""Lays the records of a table of labels on the logs, once it is clear what their starts and ends count."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np

from echomote.data.folders.label_records import Record
from echomote.data.folders.label_tables import Index
from echomote.data.folders.takes import Take
from echomote.data.options import SECONDS
from echomote.data.pieces import Job, Marks, Piece
from echomote.data.stored import Runs, blocks, counted, mapped, stacked
from echomote.errors import InputError

_SAMPLES = "samples"
_OWN, _CLOCK = "the recording's own times", "seconds on the recording's clock"
_SECONDS, _MS = "seconds from the start", "ms from the start"
# How starts and ends may be meant, the likeliest first, for each unit of a `Record`.
_READINGS = {
    "sample": (_SAMPLES,),
    "index": (_SAMPLES,),  # from 0
    "period": (_SAMPLES, _MS),  # Edge Impulse's tools count samples, though its manual says milliseconds
    "own": (_OWN, _SAMPLES),
    "s": (_CLOCK, _SECONDS),
    "clock s": (_CLOCK,),
    "elapsed s": (_SECONDS,),
    "time": (_OWN, _SECONDS, _MS),
    None: (_SAMPLES, _OWN, _SECONDS, _MS),
}
_CLOSED = ("index", "period", "own")  # the units of tools, which include the end
_HEADERS = {
    _SAMPLES: "start_sample",
    _CLOCK: "start_clock_s",
    _SECONDS: "start_elapsed_s",
    _MS: "start_elapsed_ms",
}
_DAY = SECONDS["d"]


class _Labelled(NamedTuple):
    logs: list[Piece]  # of one file
    records: list[Record]

    def scale(self, reading: str, job: Job) -> Any:
        """What each step would be called in a table that counts this way; None if it cannot."""
        first, steps = self.logs[0], counted(sum(len(log.values) for log in self.logs))
        rate, per_second = (
            job.options.sample_rate or first.rate or job.model_rate,
            1000 if reading == _MS else 1,
        )
        if reading == _SAMPLES:
            return steps
        if first.times is None:
            if not rate or reading == _OWN:
                return None
            return mapped(steps, lambda _, some: some / rate * per_second)
        times = mapped(stacked([log.times for log in self.logs]), lambda _, some: some + first.epoch)
        began = times[0]
        if reading in (_SECONDS, _MS):
            return mapped(times, lambda _, some: (some - began) * per_second)
        if reading == _OWN:
            return mapped(times, lambda _, some: some / first.tick)
        is_time_of_day = self.records[0].end < _DAY < began
        return mapped(times, lambda _, some: some - is_time_of_day * (began // _DAY * _DAY))


def has_intervals(index: Index) -> bool:
    return any(record.start is not None for records in index.values() for record in records)


def apply_index(index: Index, takes: list[Take], job: Job) -> None:
    tables, owners = defaultdict(list), Counter[tuple[str, ...]]()
    for take in takes:
        file = next((file for file in take.files if file in index), None)
        records = index[file] if file else []
        logs = [log for log in take.logs if file and log.file.startswith(file.name)] or take.logs
        take.part = next((record.part for record in records if record.part), take.part)
        take.subject = next((record.subject for record in records if record.subject), take.subject)
        if job.options.labels_from is not None:
            continue
        if timed := [record for record in records if record.start is not None]:
            owners[timed[0].file] += 1
            tables[timed[0].file[0], timed[0].unit].append(_Labelled(logs, timed))
        elif job.options.labels or not any(log.marks for log in logs):
            take.label = take.label or _only_label(records, take)
    for (table, *named), count in owners.items():
        if count > 1 and not named:
            raise InputError(
                f"{table} does not say which file each interval is in. Give it a column of the files' names, "
                "or keep a table beside each recording, under the same name."
            )
    for (table, _), files in tables.items():
        if job.options.task == "rows":
            raise InputError(
                f"{table} labels intervals of recordings, not rows. Give the files a column of labels."
            )
        _lay(files, table, job)


def _only_label(records: list[Record], take: Take) -> str:
    labels = list(dict.fromkeys(record.label for record in records if record.label))
    if len(labels) > 1:
        raise InputError(
            f"{records[-1].place}: {take.name} is both {labels[0]} and {labels[1]}. If these are intervals, "
            "head their columns start and end, with a unit, as in start_s."
        )
    return labels[0] if labels else ""


def _reach(labelled: _Labelled, scale: np.ndarray | None) -> tuple[float, float]:
    """Where the intervals begin and end, as shares of the log."""
    if scale is None or scale[-1] <= scale[0]:
        return -np.inf, np.inf
    span = (scale[-1] - scale[0]) * len(scale) / (len(scale) - 1)
    first, last = min(record.start or 0 for record in labelled.records), max(r.end for r in labelled.records)
    return (first - scale[0]) / span, (last - scale[0]) / span


def _reading(files: list[_Labelled], table: str, job: Job) -> str:
    """Of those under which the intervals lie within their logs, the one that reaches furthest."""
    records = [record for labelled in files for record in labelled.records]
    unit, readings = records[0].unit, _READINGS[records[0].unit]
    if unit is None and any((record.start or 0) % 1 or record.end % 1 for record in records):
        readings = (_OWN, _SECONDS, _MS) if records[0].headed else (_SECONDS, _OWN)
    examined = files[:: -(-len(files) // 20)]
    reaches = {
        reading: np.median([_reach(labelled, labelled.scale(reading, job)) for labelled in examined], axis=0)
        for reading in readings
    }
    fitting = {reading: last for reading, (first, last) in reaches.items() if first > -0.02 and last < 1.1}
    begun = [reading for reading, (first, _) in reaches.items() if -0.02 < first < 1]
    if not fitting and unit and begun:
        return begun[0]
    if not fitting:
        log = files[0].logs[0]
        untimed = files[0].scale(_SECONDS, job) is None
        cure = (
            "If they are times, pass --sample-rate."
            if untimed
            else "Check that it is this recording's table."
        )
        raise InputError(
            f"{table}: its intervals do not lie within {log.file or log.name}, of "
            f"{sum(len(log.values) for log in files[0].logs):,} samples. {cure}"
        )
    best = max(fitting, key=lambda reading: fitting[reading] * (3 if reading == readings[0] and unit else 1))
    # One that differs only in where time starts is no less likely for reaching less far.
    best = next(reading for reading in fitting if _same_unit(reaches[reading], reaches[best]))
    step = 1 / sum(len(log.values) for log in files[0].logs)
    rivals = [reading for reading in fitting if abs(fitting[reading] - fitting[best]) > 1.5 * step]
    rivals = [
        reading for reading in rivals if fitting[best] < 0.9 or _same_unit(reaches[reading], reaches[best])
    ]
    if rivals and unit not in _CLOSED and (records[0].headed or best == _SAMPLES):
        own = "start_clock_" + ("ms" if files[0].logs[0].tick < 1 else "s")
        job.notes.warn(
            f"{table}: starts and ends were read as {best}, but could be {rivals[0]}. Say which in its header: "
            f"{_HEADERS.get(best, own)} or {_HEADERS.get(rivals[0], own)}."
        )
    return best


def _same_unit(one: np.ndarray, other: np.ndarray) -> bool:
    return bool(np.isclose(np.ptp(one), np.ptp(other), rtol=0.02))


def _counting(files: list[_Labelled]) -> tuple[int, bool]:
    """For samples: the number of the first, and whether an interval includes its end."""
    records = [record for labelled in files for record in labelled.records]
    shares_edges = any(
        {r.start for r in f.records} & {r.end for r in f.records if r.end != r.start} for f in files
    )
    if records[0].unit in _CLOSED:
        return 0, True
    from_one = not shares_edges and all(record.start for record in records)
    ends_last = any(max(r.end for r in f.records) == sum(len(log.values) for log in f.logs) for f in files)
    has_header = any(record.unit for record in records) or records[0].headed
    base = int(from_one and (not has_header or ends_last or any(record.start == 1 for record in records)))
    return base, not shares_edges and not records[0].has_duration and (bool(base) or not ends_last)


def _lay(files: list[_Labelled], table: str, job: Job) -> None:
    """A later interval overrides an earlier one."""
    reading = _reading(files, table, job)
    base, closed = _counting(files) if reading == _SAMPLES else (0, files[0].records[0].unit in _CLOSED)
    how = f", counted from {base}, {'with' if closed else 'without'} the end" * (reading == _SAMPLES)
    job.notes.guess("starts and ends", reading + how, "a header such as start_s")
    job.notes.layout("logs with labelled intervals")
    for labelled in files:
        scale = labelled.scale(reading, job)
        highest = None if scale is None else _highest(scale)
        if highest is None:
            raise InputError(
                f"{labelled.logs[0].file} has no times that run on from start to end, so the intervals of {table} "
                "cannot be placed. Count them in samples."
            )
        marks, start = _marks(labelled, scale, highest, base, closed, table, job), 0
        for log in labelled.logs:
            log.marks, log.is_partly_labelled = marks.at(slice(start, start + len(log.values))), True
            start += len(log.values)


def _highest(scale: Any) -> float | None:
    """None if it steps back far."""
    found = [(some.min(), some.max(), np.diff(some).min(initial=0)) for _, some in blocks(scale, 1)]
    (lowest, _, back), highest = np.min(found, axis=0), np.max(found, axis=0)[1]
    return None if back < -0.01 * (highest - lowest) else highest


def _steps_below(scale: Any, base: int, limits: np.ndarray) -> np.ndarray:
    """How many steps pass before the scale, counted from `base`, first reaches each limit."""
    counts, reached = np.zeros(limits.shape, np.intp), -np.inf
    for _, some in blocks(scale):
        some = np.maximum(np.maximum.accumulate(some) + base, reached)
        counts += some.searchsorted(limits)
        reached = some[-1]
    return counts


def _marks(
    labelled: _Labelled, scale: Any, highest: float, base: int, closed: bool, table: str, job: Job
) -> Marks:
    records, end = labelled.records, highest + base
    span = end - (scale[0] + base)
    slack = 1e-3 * span / len(scale)
    limits = [((record.start or 0) - slack, record.end + (slack if closed else -slack)) for record in records]
    firsts, lasts = _steps_below(scale, base, np.array(limits)).T
    befores = np.maximum(firsts - [record.unit == "period" for record in records], 0)
    edges = np.unique(np.concatenate([[0], befores, firsts, lasts]))
    codes, texts = np.zeros(len(edges), np.int32), [""]  # of the steps from each edge on
    for record, before, first, last in zip(
        records, *edges.searchsorted([befores, firsts, lasts]), strict=True
    ):
        if record.end < (record.start or 0):
            raise InputError(f"{record.place}: the interval ends before it starts. Correct it.")
        if record.end > end + 0.05 * span + 2e3 * slack:
            job.notes.warn(f"{table} has intervals that run past the end of {labelled.logs[0].file}.")
        if record.start == record.end and record.unit not in ("index", "period"):
            job.notes.leave_out("labels of one instant", record.place)
            continue
        # Laid over its own label, an interval adds to it; beside it, it is another recording, unless a period.
        under = np.unique(codes[before:last]).tolist()
        codes[first:last] = next((code for code in under if texts[code] == record.label), len(texts))
        texts.append(record.label)
    return Marks(Runs(edges, codes, len(scale)), texts)
