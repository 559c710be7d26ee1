"""`read_logs`: from a path or a frame to whole logs."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from echomote.data.assemble import common_channels, common_rate
from echomote.data.like import read_like
from echomote.data.logs import find_files, frame_logs, path_logs
from echomote.data.options import NONE, ReadOptions, flag
from echomote.data.pieces import Job, Piece
from echomote.data.repairs import fill_missing
from echomote.data.sounds.mixing import mix_sounds
from echomote.data.sources import close_archives
from echomote.data.whole.log import Interval, Log, Logs
from echomote.errors import InputError, warn_of


def read_logs(source: Any, *, like: ReadOptions | None = None, **options: Any) -> Logs:
    """Reads logs whole: with no windows, not cut where the label changes, and with their unlabelled stretches."""
    given = {name: value for name, value in options.items() if value is not None and name != "lazy"}
    for name in sorted(given.keys() & {"window", "hop"}, reverse=True):
        raise InputError(f"{flag(name)} is for windows, but these logs are read whole. Leave it out.")
    if like is None:
        logs = _read(source, Job(ReadOptions.from_dict(given), task_given=True))
    else:
        logs = read_like(partial(_read, source), like, _for_logs(like), given)
    warn_of(logs.warnings)
    return logs


def _for_logs(like: ReadOptions) -> dict[str, Any]:
    """Without the options that say how the training data was cut and labelled."""
    like = replace(like, window=None, hop=None, labels=None, labels_from=None)
    if like.layout in ("ucr", "lines"):
        like = replace(like, layout=None, axes=None, label_column=None)
    return replace(like, label_column=None if like.label_column == NONE else like.label_column).to_dict()


def _read(source: Any, job: Job) -> Logs:
    job.options = replace(job.options, window=1)
    pieces = _pieces(source, job)
    mix_sounds(pieces, job)
    channels = common_channels(pieces, job)
    for piece in pieces:
        fill_missing(piece, job)
    lengths = [len(piece.values) for piece in pieces]
    if job.model_rate and any(p.rate and abs(p.rate / job.model_rate - 1) > 0.05 for p in pieces):
        job.options = replace(job.options, resample=True)
    rate = common_rate(pieces, job)
    logs = Logs(_log(piece, length, rate) for piece, length in zip(pieces, lengths, strict=True))
    logs.channels, logs.sample_rate = channels, rate
    logs.left_out, logs.warnings = job.notes.left_out(), tuple(job.notes.warnings)
    return logs


def _pieces(source: Any, job: Job) -> list[Piece]:
    if not isinstance(source, str | os.PathLike):
        return frame_logs(source, job)
    path = Path(source).expanduser()
    try:
        return path_logs(*find_files(path, job), path, job)
    finally:
        close_archives()


def _log(piece: Piece, length: int, rate: float | None) -> Log:
    runs = piece.marks.intervals() if piece.marks else [(0, length, str(piece.label or ""))]
    ratio = len(piece.values) / length
    intervals = tuple(Interval(round(a * ratio), round(b * ratio), label) for a, b, label in runs if label)
    times = np.arange(len(piece.values)) / rate if piece.times is None and rate else piece.times
    return Log(piece.name, piece.values, intervals, piece.group, piece.part, times)
