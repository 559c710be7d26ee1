"""Chooses the reader for one file, and sets aside the files of a folder that hold no recordings."""

import io
import re

from echomote.data.archives import read_arff, read_ts
from echomote.data.delimited import read_delimited
from echomote.data.dialect import sample_lines
from echomote.data.edge_impulse import INDEX_NAME, read_sample
from echomote.data.npz import read_npy, read_npz
from echomote.data.pieces import Job, NoRecordings, Piece
from echomote.data.serial_log import is_log, read_log, strip_prefixes
from echomote.data.sources import File
from echomote.data.table import Table, from_frame
from echomote.data.tabular import table_pieces
from echomote.errors import InputError

_TABLES = {".csv", ".tsv", ".tab"}
_PARQUET = {".parquet", ".pq"}
_DATA = {*_TABLES, *_PARQUET, ".txt", ".log", ".dat", ".data", ".json", ".ts", ".arff", ".npz", ".npy"}
_UNREAD = {".xlsx": "CSV", ".xls": "CSV", ".ods": "CSV", ".cbor": "JSON", ".mat": "CSV", ".wav": "CSV"}
_PAPERWORK = re.compile(
    r"(?:read[-_ ]?me|licen[cs]e|copying|changelog|requirements)(?:[-_. ].*)?", re.IGNORECASE
)


def data_files(files: list[File], job: Job) -> list[File]:
    kept = []
    has_ts = any(file.suffix == ".ts" for file in files)  # the archives ship each set in several formats
    for file in files:
        hidden = any(
            part.startswith((".", "__MACOSX", "~$")) or part == "meta" for part in file.name.split("/")
        )
        if file.name.endswith(INDEX_NAME):
            continue
        if file.suffix in _UNREAD and not hidden:
            job.notes.warn(
                f"{file.suffix} files cannot be read, and were left out. Save them as {_UNREAD[file.suffix]}."
            )
        if hidden or _PAPERWORK.fullmatch(file.stem) or file.suffix not in ({".ts"} if has_ts else _DATA):
            job.notes.leave_out("other files", file.name)
        else:
            kept.append(file)
    return kept


def read_file(file: File, job: Job) -> list[Piece]:
    """The recordings of one file; none if it is a stray among others."""
    try:
        return _pieces(file, job)
    except NoRecordings as error:
        if job.alone:
            raise InputError(str(error)) from None
        job.notes.leave_out("files with no recording", file.name)
        if file.suffix in _TABLES:
            job.notes.warn(f"{error} It was left out.")
        return []


def _pieces(file: File, job: Job) -> list[Piece]:
    suffix = file.suffix
    if suffix in _UNREAD:
        raise InputError(f"{file.name}: {suffix} files cannot be read. Save it as {_UNREAD[suffix]}.")
    if suffix == ".npz":
        job.notes.layout("NumPy arrays")
        return read_npz(file.read(), file.name, job.options.task)
    if suffix == ".npy":
        return read_npy(file.read(), file.name)
    if suffix in _PARQUET:
        return table_pieces(_parquet(file, job))
    content = file.utf8(job.options.encoding)
    if suffix in (".ts", ".arff"):
        job.notes.layout(f"a recording a line ({suffix})")
        pieces = (read_ts if suffix == ".ts" else read_arff)(content.decode(), file.name)
        if not pieces:
            raise InputError(f"{file.name} has no recordings below its @data line.")
        return pieces
    if suffix == ".json":
        return [read_sample(content, file.name)]
    table = _text_table(content, file, job)
    del content
    return table_pieces(table)


def _parquet(file: File, job: Job) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        frame = pq.ParquetFile(io.BytesIO(file.read())).read().to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file.name} is not a whole Parquet file ({error}). Save it again.") from error
    return from_frame(frame, file.name, job)


def _text_table(content: bytes, file: File, job: Job) -> Table:
    options = job.options
    if options.skip_rows:  # emptied rather than removed, so that line numbers stay true
        *skipped, rest = content.split(b"\n", options.skip_rows)
        content = b"\n" * len(skipped) + rest * (len(skipped) == options.skip_rows)
    sample = sample_lines(content)
    if not sample and (job.alone or file.suffix in _TABLES) and content.strip().count(b"\n") == 0:
        if job.alone:
            raise InputError(f"{file.name} has no rows of data. Record or export it again.")
        job.bad_row(file.name, "the recording is empty", "Delete the file")
    content, arrivals = strip_prefixes(content, sample)
    sample = sample if arrivals is None else sample_lines(content)
    if options.layout == "log" or (options.layout is None and is_log(sample)):
        job.notes.layout("a serial log")
        table = read_log(content, file.name, job)
    else:
        table = read_delimited(content, sample, file.name, job)
    if arrivals is not None and table.lines is not None and options.time_column != "none":
        table.arrivals = arrivals[table.lines - 1]
    return table
