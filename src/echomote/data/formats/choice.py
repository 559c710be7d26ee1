"""Chooses the reader for each file."""

import io

from echomote.data.formats.arff import read_arff
from echomote.data.formats.documents import DOCUMENTS, read_document
from echomote.data.formats.npz import read_npy, read_npz
from echomote.data.formats.sound import SOUNDS, read_sound
from echomote.data.formats.text import text_table
from echomote.data.formats.ts import read_ts
from echomote.data.pieces import EmptyFile, Job, NoRecordings, Piece, typed
from echomote.data.sources import WORKBOOKS, File
from echomote.data.tables.lines import could_be_lines, find_layout
from echomote.data.tables.table import Table, from_frame
from echomote.data.tables.tabular import table_pieces
from echomote.errors import InputError

TABLES = {".csv", ".tsv", ".tab"}
TEXTS = {*TABLES, ".txt", ".log", ".dat", ".data"}
_PARQUET = {".parquet", ".pq"}
READABLE = {*TEXTS, *_PARQUET, *DOCUMENTS, *SOUNDS, *WORKBOOKS, ".ts", ".arff", ".npz", ".npy"}

Held = list[tuple[File, list[Piece]]]


def read_files(files: list[File], job: Job) -> Held:
    """The logs of each file that holds some. Among several, the others are listed as left out."""
    found = [(file, _read_or_leave(file, job, len(files) > 1)) for file in files]
    waiting = [content for _, content in found if isinstance(content, Table)]
    if waiting and job.wide is None:
        job.wide = find_layout(waiting, job)
    held = [(file, job.kept(table_pieces(c)) if isinstance(c, Table) else c) for file, c in found]
    return [(file, pieces) for file, pieces in held if pieces]


def _read_or_leave(file: File, job: Job, has_company: bool) -> list[Piece] | Table:
    try:
        found = (job.store and file.size and job.store.read(file, job)) or _read(file, job)
        return found if isinstance(found, Table) else job.kept(found)
    except NoRecordings as error:
        if job.alone:
            raise InputError(str(error)) from None
        is_empty = isinstance(error, EmptyFile)
        job.notes.leave_out("empty files" if is_empty else "files with no recording", file.name)
        job.notes.refusals.append(str(error))
        if file.suffix in TABLES and not is_empty:
            job.notes.warn(f"{error} It was left out.")
        return []
    except InputError as error:
        if has_company and "--" not in str(error):
            error.args = (f"{error} To go on without this file, pass {typed('exclude', file.name)}.",)
        raise


def _read(file: File, job: Job) -> list[Piece] | Table:
    suffix = file.suffix
    if not file.size:
        raise EmptyFile.named(file.name)
    if suffix == ".npz":
        return read_npz(file.read(), file.name, job)
    if suffix == ".npy":
        return read_npy(file.read(), file.name, job)
    if suffix in SOUNDS:
        return [read_sound(file.read(), file.name, job)]
    if suffix in DOCUMENTS:
        return read_document(file, job)
    if suffix in (".ts", ".arff"):
        text = file.utf8(job.options.encoding).decode()
        pieces = read_ts(text, file.name, job) if suffix == ".ts" else read_arff(text, file.name, job)
        if not pieces:
            raise InputError(f"{file.name} has no recordings below its @data line.")
        return pieces
    if suffix in _PARQUET:
        return table_pieces(_parquet(file, job))
    table = text_table(file.utf8(job.options.encoding), file.name, job)
    return table if could_be_lines(table) else table_pieces(table)


def _parquet(file: File, job: Job) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        frame = pq.ParquetFile(io.BytesIO(file.read())).read().to_pandas()
    except (pa.ArrowException, OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{file.name} is not a whole Parquet file ({error}). Save it again.") from error
    return from_frame(frame, file.name, job)
