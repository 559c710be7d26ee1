"""Turns time columns into seconds."""

import re
import warnings
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echomote.data.options import SECONDS
from echomote.data.tables.behaviour import SINCE_1970
from echomote.data.tables.pace import pace
from echomote.data.tables.table import Table, distinct
from echomote.errors import InputError

_DAY = SECONDS["d"]
_SERIAL_DATES = (25_569, 73_051)  # a spreadsheet's days, from 1970 to 2100
_UNIT_WORDS = {
    "s": r"s|secs?|seconds?",
    "ms": r"ms|msecs?|millis|milliseconds?",
    "us": r"[uµμ]s|usecs?|micros|microseconds?",
    "ns": r"ns|nanos|nanoseconds?",
    "min": r"mins?|minutes?",
    "h": r"h|hrs?|hours?",
}
UNIT_IN_NAME = re.compile(r"\b(?:" + "|".join(f"(?P<{u}>{w})" for u, w in _UNIT_WORDS.items()) + r")\b")
_DATE_AND_CLOCK = (
    r'^[ "]*(?P<date>|.*?[ T_])(?P<h>\d+)[:.](?P<m>\d\d)(?:[:.](?P<s>\d\d))?(?:[.,:](?P<part>\d+))?'
    r' ?(?P<half>[AaPp][Mm])? ?(?:Z|[A-Z]{3,4})?(?:[-+]\d\d:?\d\d)?[ "]*$'
)
_NUMERIC_DATE = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d\d|\d{4})")


class Times(NamedTuple):
    values: np.ndarray
    in_seconds: bool  # False where the unit is unknown, or is years
    epoch: float = 0.0  # what was taken from dates and clocks
    tick: float = 1.0  # the seconds in one unit of the column


def past_midnight(seconds: np.ndarray) -> np.ndarray:
    """Times of day that run on through midnight."""
    return seconds + _DAY * np.cumsum(np.diff(seconds, prepend=seconds[0]) < -_DAY / 2)


def read_times(table: Table, columns: list[int], words: str) -> Times:
    """Of one column, or of a date column and a clock column. `words` is the first one's name in words."""
    if is_count(table, columns, words):
        times = _numeric(table, columns[0], words)
    else:
        seconds = moments(table, columns)
        epoch = seconds[np.isfinite(seconds).argmax()]
        times = Times(seconds - epoch, True, epoch)
    reject_untimed(table, columns, times.values)
    return times


def is_count(table: Table, columns: list[int], words: str) -> bool:
    """Whether times are plain numbers, rather than dates or times of day."""
    return len(columns) == 1 and table.kind(columns[0]) == "number" and words != "date"


def moments(table: Table, columns: list[int]) -> np.ndarray:
    """Dates and times of day, in seconds since 1970 or since the first midnight."""
    parts = [_stamps(table, column) for column in columns]
    return parts[0] if len(parts) == 1 else parts[0] // _DAY * _DAY + parts[1] % _DAY


def reject_untimed(table: Table, columns: list[int], times: np.ndarray) -> None:
    if not np.isfinite(times).all():
        for row in np.flatnonzero(~np.isfinite(times)):
            problem = f"{' or '.join(map(table.name, columns))} holds no time that can be read"
            table.reject(int(row), problem, "Correct it")


def _numeric(table: Table, column: int, words: str) -> Times:
    values, unit = table.numbers(column), table.job.options.time_unit
    if unit is None:
        named = UNIT_IN_NAME.search(words)
        unit = named.lastgroup if named else _likely_unit(values, words)
        table.job.notes.guess(f"unit of {table.name(column)}", unit or "unknown", "--time-unit")
    return Times(values * SECONDS[unit], True, tick=SECONDS[unit]) if unit else Times(values, False)


def _likely_unit(values: np.ndarray, words: str) -> str | None:
    """From the size of times since 1970, else from the step, as sensors run at about 1 Hz to 1 kHz."""
    if words in ("year", "month", "day"):
        return None
    for unit in ("s", "ms", "us", "ns"):
        if SINCE_1970 < values[0] * SECONDS[unit] < 2.5e9:
            return unit
    found = pace(values[1:50] - values[:-1][:49])
    if found and _are_days(values[0], found.step):
        return "d"
    if found is None or (found.step == 1 and "stamp" not in words):
        return None
    step = found.step
    return "s" if found.long_step < 0.99 else "ms" if step < 2400 else "us" if step < 2.4e6 else "ns"


def _are_days(first: float, step: float) -> bool:
    """A spreadsheet's serial dates or times of day: the step is round in seconds, and not as it is written."""
    if not (_SERIAL_DATES[0] < first < _SERIAL_DATES[1] or 0 <= first < 1):
        return False
    seconds = step * _DAY
    is_round = [abs(float(f"{x:.2g}") / x - 1) < 1e-3 for x in (step, 1 / step, seconds, 1 / seconds)]
    if first < 1:
        return seconds < 1.5 and any(is_round[2:]) and not any(is_round[:2])
    return seconds < 2.5 or (
        abs(seconds / 60 - round(seconds / 60)) < 1e-3 < seconds / 60 and not is_round[0]
    )


def _stamps(table: Table, column: int) -> np.ndarray:
    values = table.columns[column]
    if table.kind(column) == "number":
        numbers = table.numbers(column)
        if not 1e7 < numbers[0] < 1e8:
            return numbers * _DAY if numbers[0] < 1e5 else _numeric(table, column, "").values
        values = pa.array([f"{number:.0f}" for number in numbers])  # 20240131
    if pa.types.is_duration(values.type):
        return _floats(values.cast(pa.duration("ns")).cast(pa.int64())) / 1e9
    for zone in (None, "UTC"):
        try:
            return _floats(values.cast(pa.timestamp("ns", zone)).cast(pa.int64())) / 1e9
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            continue
    return _written_stamps(table, values.cast(pa.string()))


def _floats(values: pa.Array) -> np.ndarray:
    return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _written_stamps(table: Table, texts: pa.Array) -> np.ndarray:
    found = pc.extract_regex(texts, _DATE_AND_CLOCK)
    whole_dates = pc.match_substring_regex(texts, r'^[ "]*(\d\d?\.\d\d\.\d{4}|\d{4}\.\d\d\.\d\d)[ "]*$')
    if 2 * found.null_count > len(texts) or pc.any(whole_dates).as_py():
        return _dates(table, texts)
    fields = {name: pc.struct_field(found, name) for name in ("date", "h", "m", "s", "part", "half")}
    hours, minutes, seconds = (_floats(pc.utf8_lpad(fields[name], 1, "0")) for name in ("h", "m", "s"))
    fraction = _floats(pc.utf8_replace_slice(fields["part"], 0, 0, "0."))
    if pc.all(pc.match_substring_regex(texts, r'^[ "]*\d+:\d\d[.,]\d+[ "]*$')).as_py():  # minutes and seconds
        parts = pc.extract_regex(texts, r"(?P<s>\d\d)[.,](?P<part>\d+)")
        return (
            60 * hours + minutes + _floats(pc.utf8_replace_slice(pc.struct_field(parts, "part"), 0, 0, "0."))
        )
    codes, halves = distinct(pc.utf8_lower(fields["half"]))
    half = np.array(halves)[codes]
    hours = np.where(half == "", hours, hours % 12 + 12 * (half == "pm"))
    clock = 3600 * hours + 60 * minutes + seconds + fraction
    if not pc.any(pc.not_equal(fields["date"], "")).as_py():
        return past_midnight(clock)
    return _dates(table, fields["date"]) + clock


def _dates(table: Table, texts: pa.Array) -> np.ndarray:
    import pandas as pd

    codes, written = distinct(texts)
    dates = [text.strip(' "T_,') for text in written]

    def seconds(day_first: bool) -> np.ndarray:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            parsed = pd.to_datetime(dates, format="mixed", dayfirst=day_first, errors="coerce", utc=True)
        moments = parsed.tz_localize(None).to_numpy("datetime64[ms]")
        return ((moments - np.datetime64(0, "ms")) / np.timedelta64(1, "s"))[codes]

    numeric = [found for date in dates if (found := _NUMERIC_DATE.fullmatch(date))]
    day_first = table.job.options.day_first
    if day_first is not None or not numeric:
        return seconds(bool(day_first and numeric))
    if any(int(found[1]) > 12 or found[2] == "." for found in numeric):
        day_first = True
    elif any(int(found[3]) > 12 for found in numeric):
        day_first = False
    elif len(numeric) == 1 or len(codes) > 2 * len(numeric):
        # With several rows a day, consecutive days are far likelier than one day of each month.
        day_first = bool(np.nanstd(seconds(True)) <= np.nanstd(seconds(False)))
    else:
        raise InputError(
            f"{table.place(0)}: the date {numeric[0][0]} could have its day or its month first. "
            "Pass --day-first or --month-first."
        )
    table.job.notes.guess("dates", "day first" if day_first else "month first", "--day-first, --month-first")
    return seconds(day_first)
