"""`read`: from a path or a frame to a Dataset."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from echomote.data.assemble import assemble
from echomote.data.checks import missing_marker, quality_warnings
from echomote.data.dataset import Dataset
from echomote.data.lazy import read_lazily
from echomote.data.like import read_like
from echomote.data.logs import find_files, frame_logs, path_logs
from echomote.data.options import ReadOptions
from echomote.data.pieces import Job
from echomote.data.sources import close_archives
from echomote.errors import warn


def read(source: Any, *, like: ReadOptions | None = None, **options: Any) -> Dataset:
    """Reads recordings from a file, a folder, a .zip or a pandas frame, and finds their layout.

    The keywords are the fields of `ReadOptions`; each overrides a guess. The commonest:
        task: "classify" (the default), "anomaly", "rows", "regress" or "forecast".
        label_column, group_column: the columns of labels and of subjects, by name or number.
        window, hop: cut windows, in samples (150) or as a time ("1.5s").
        like: the `options` of a Dataset read earlier. The new data gets the same channels and windows,
            may lack labels, and is checked against that sample rate. Sound is converted to it.

    >>> data = read("log.csv", window="2s", group_column="subject")  # doctest: +SKIP
    >>> new = read("today.csv", like=data.options)  # doctest: +SKIP
    """
    options = {name: value for name, value in options.items() if value is not None}
    if like is None:
        dataset = _read(source, Job(ReadOptions.from_dict(options), task_given="task" in options))
    else:
        dataset = read_like(partial(_read, source), like, like.to_dict(), options)
    found = quality_warnings(dataset) if like is None else filter(None, [missing_marker(dataset)])
    dataset = replace(dataset, warnings=(*dataset.warnings, *found))
    for message in dataset.warnings:
        warn(message)
    return dataset


def _read(source: Any, job: Job) -> Dataset:
    if not isinstance(source, str | os.PathLike):
        return assemble(frame_logs(source, job), job)
    path = Path(source).expanduser()
    try:
        files, index = find_files(path, job)
        lazy = read_lazily(files, index, job)
        return assemble(path_logs(files, index, path, job), job) if lazy is None else lazy
    finally:
        close_archives()
