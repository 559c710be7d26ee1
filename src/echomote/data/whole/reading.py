"""`read_logs`: from a path or a frame to whole logs."""

import os
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from echomote.data.assemble import common_channels, common_rate, warn_of_repairs
from echomote.data.checks import missing_marker
from echomote.data.dataset import Dataset
from echomote.data.like import read_like
from echomote.data.logs import find_files, frame_logs, path_logs
from echomote.data.options import NONE, ReadOptions, flag
from echomote.data.pieces import BadRow, Job, Piece
from echomote.data.repairs import RATE_TOLERANCE, fill_missing
from echomote.data.sample import scattered
from echomote.data.sounds.mixing import mix_sounds
from echomote.data.sources import close_archives
from echomote.data.stored import counted, mapped
from echomote.data.whole.log import Interval, Log, Logs
from echomote.data.whole.store import DiskStore
from echomote.errors import InputError, warn_of

_CHECKED_LOGS, _CHECKED_VALUES = 16, 2**18


def read_logs(source: Any, *, like: ReadOptions | None = None, **options: Any) -> Logs:
    """Reads logs whole: with no windows, not cut where the label changes, and with their unlabelled stretches.

    It takes the sources and the keywords of `read`, but for `window` and `hop`. The samples stay in a temporary
    file until they are sliced. With `like`, data at another rate is converted to the model's.

    >>> for log in read_logs("logs/", like=data.options):  # doctest: +SKIP
    ...     print(log.name, log.samples[:100].shape, log.intervals)
    """
    given = {name: value for name, value in options.items() if value is not None and name != "lazy"}
    for name in sorted(given.keys() & {"window", "hop"}, reverse=True):
        raise InputError(f"{flag(name)} is for windows, but these logs are read whole. Leave it out.")
    try:
        if like is None:
            logs = _read(source, Job(ReadOptions.from_dict(given), task_given=True))
        else:
            logs = _read_like(source, like, given)
    except OSError as error:
        raise InputError(
            f"cannot keep the logs in {tempfile.gettempdir()}: {error.strerror or error}. "
            "Make room there, or set TMPDIR to another folder."
        ) from error
    warn_of(logs.warnings)
    return logs


def _read_like(source: Any, like: ReadOptions, given: dict[str, Any]) -> Logs:
    """Logs are seldom laid out as the training data was, so how that was cut and labelled hardly counts."""
    kept = replace(like, window=None, hop=None, labels=None, labels_from=None)
    if like.layout in ("ucr", "lines") or like.label_column == NONE:
        kept = replace(kept, label_column=None)
    unlabelled = replace(kept, label_column=None, group_column=None, name_pattern=None)
    if like.layout == "ucr":  # any table can be read so
        kept, unlabelled = (replace(each, layout=None, axes=None) for each in (kept, unlabelled))
    try:
        return read_like(partial(_read, source), like, kept.to_dict(), given)
    except InputError as error:
        if unlabelled == kept or isinstance(error, BadRow):
            raise
        try:
            return read_like(partial(_read, source), like, unlabelled.to_dict(), given)
        except InputError:
            raise error from None


def _read(source: Any, job: Job) -> Logs:
    if job.options.task not in ("classify", "anomaly"):
        raise InputError(
            f"Logs are read whole to classify or to find anomalies, not for the task {job.options.task}."
        )
    # Every guess is made as for windows: a file is a log, and no table of examples.
    job.options, job.store = replace(job.options, window=1), DiskStore(job)
    pieces = job.kept(_pieces(source, job))
    mix_sounds(pieces, job)
    channels = common_channels(pieces, job)
    for piece in pieces:
        fill_missing(piece, job)
    rate = _common_rate(pieces, job)
    warn_of_repairs(job)
    logs = Logs(_log(piece, rate, job) for piece in job.kept(pieces))
    logs.channels, logs.sample_rate, logs.left_out = channels, rate, job.notes.left_out()
    logs.warnings = (*job.notes.warnings, *filter(None, [_missing_marker(logs)]))
    return logs


def _pieces(source: Any, job: Job) -> list[Piece]:
    if not isinstance(source, str | os.PathLike):
        return frame_logs(source, job)
    path = Path(source).expanduser()
    try:
        return path_logs(*find_files(path, job), path, job)
    finally:
        close_archives()


def _common_rate(pieces: list[Piece], job: Job) -> float | None:
    """A model counts time in samples, so its rate is not left to the user."""
    options, wanted = job.options, job.model_rate
    if not wanted:
        return common_rate(pieces, job)
    rates = [(piece, options.sample_rate or piece.rate) for piece in pieces if not piece.recorded_rate]
    odd = [(piece, rate) for piece, rate in rates if rate and abs(rate / wanted - 1) > RATE_TOLERANCE]
    if not isinstance(options.resample, bool) and abs(options.resample / wanted - 1) > RATE_TOLERANCE:
        raise InputError(f"Logs are converted to the model's {wanted:g} Hz. Leave out --resample-to.")
    if odd and not (options.resample and job.given("resample")):
        others = f", and {len(odd) - 1:,} more at other rates than the model's" * (len(odd) > 1)
        job.notes.warn(
            f"{odd[0][0].name} is sampled at {odd[0][1]:.4g} Hz{others}. "
            f"The data was converted to the model's {wanted:g} Hz."
        )
        job.options = replace(options, resample=True)
    labelled = list(map(_count_of_intervals, pieces))
    rate = common_rate(pieces, job)
    for piece, count in zip(pieces, labelled, strict=True):
        if lost := count - _count_of_intervals(piece):
            job.notes.leave_out("intervals shorter than a converted sample", f"{piece.name}, {lost:,}")
    return rate


def _count_of_intervals(piece: Piece) -> int:
    return sum(bool(label) for _, _, label in piece.marks.intervals()) if piece.marks else 0


def _log(piece: Piece, rate: float | None, job: Job) -> Log:
    length, offset, times, label = len(piece.values), piece.offset, piece.times, piece.label
    label = int(label) if isinstance(label, float) and label.is_integer() else label
    runs = piece.marks.intervals() if piece.marks else [(0, length, "" if label is None else str(label))]
    intervals = [Interval(*run) for run in runs if run[2] and job.options.labels_from != NONE]
    if times is None and rate:
        times = mapped(counted(length), lambda _, steps: (offset + steps) / rate)
    return Log(piece.name, piece.values, tuple(intervals), piece.group, piece.part, times)


def _missing_marker(logs: Logs) -> str | None:
    some = scattered(len(logs), _CHECKED_LOGS)
    steps = max(1, _CHECKED_VALUES // len(some) // len(logs.channels))
    return missing_marker(Dataset(X=[logs[at].samples[:steps] for at in some], channels=logs.channels))
