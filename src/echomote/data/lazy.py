"""A folder with one recording a file, left on disk and read a file at a time."""

from dataclasses import replace
from functools import partial

import numpy as np

from echomote.data.assemble import column, common_channels, common_rate, finish
from echomote.data.dataset import Dataset, LazyRecordings
from echomote.data.edge_impulse import Entry
from echomote.data.formats import read_file
from echomote.data.limits import LAZY_FOLDER_BYTES
from echomote.data.naming import Origin, give_labels
from echomote.data.pieces import Job, Notes, Piece
from echomote.data.repairs import fill_missing
from echomote.data.sources import File
from echomote.errors import InputError

_FILES_TRIED = 8


def read_lazily(files: list[File], found: list[Origin], index: dict[str, Entry], job: Job) -> Dataset | None:
    """None where the data is small or has another layout, unless reading lazily was asked for."""
    options = job.options
    if options.lazy is False or (
        options.lazy is None and sum(file.size for file in files) < LAZY_FOLDER_BYTES
    ):
        return None
    suits = (
        not job.alone
        and not files[0].archive
        and not options.window
        and options.task in ("classify", "anomaly")
    )
    suits = suits and not any(entry.label and entry.label.labels for entry in index.values())
    tried = replace(job, notes=Notes())
    pieces: list[Piece] = []
    for file in files[:: max(1, len(files) // _FILES_TRIED)] if suits else []:
        held = read_file(file, tried)
        suits = len(held) <= 1 and not any(piece.label or piece.group or piece.is_table for piece in held)
        pieces += held
        if not suits:
            break
    if not suits or not pieces:
        if options.lazy:
            raise InputError(
                f"{job.source_name}: --lazy needs a folder with one recording in each file, "
                "labelled by folder or by name, and no --window. Leave it out."
            )
        return None
    job.notes.guesses.update(tried.notes.guesses)
    job.notes.omissions.update(tried.notes.omissions)
    job.notes.layout("a file a recording, read when needed")
    if options.lazy is None:
        job.notes.guess("reading", "lazily, as the folder is large", "--no-lazy")
    suffix = next(file.suffix for file in files if file.name == pieces[0].file)
    chosen = [at for at, file in enumerate(files) if file.suffix == suffix]
    for at in sorted(set(range(len(files))).difference(chosen)):
        job.notes.leave_out("other files", files[at].name)
    files, found = [files[at] for at in chosen], [found[at] for at in chosen]
    if index and options.labels_from is None:
        for file, origin in zip(files, found, strict=True):
            if entry := index.get(file.name):
                origin.label, origin.part = entry.single_label, entry.part or origin.part
    else:
        give_labels(found, False, job)
    labels = [origin.label or None for origin in found]
    if None in labels and any(labels):
        raise InputError(
            f"{files[labels.index(None)].name} has no label, but other files have. Move or rename it."
        )
    channels, rate = common_channels(pieces, job), common_rate(pieces, job)
    settled = replace(options, channels=channels, resample=options.resample and (rate or False))
    each = replace(job, options=settled, remembered=job.remembered | {"channels", "resample"}, notes=Notes())
    dataset = Dataset(
        X=LazyRecordings(partial(_load, replace(each, channels_from=pieces[0].name)), files),
        y=column(labels),
        names=[file.name for file in files],
        groups=column([origin.subject for origin in found]),
        parts=column([origin.part for origin in found], "train"),
    )
    return finish(dataset, channels, rate, job)


def _load(job: Job, file: File) -> np.ndarray:
    job = replace(job, notes=Notes())
    pieces = read_file(file, job)
    if len(pieces) != 1:
        raise InputError(
            f"{file.name} holds {len(pieces)} recordings, not one. Remove it, or pass --join or --no-lazy."
        )
    common_channels(pieces, job)
    fill_missing(pieces[0], job)
    common_rate(pieces, job)
    return pieces[0].values
