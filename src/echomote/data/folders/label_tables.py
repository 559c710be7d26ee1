"""Finds the tables of labels in a folder, and the files that each of their records is about."""

import posixpath
import re
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote

from echomote.data.folders.label_formats import records_of
from echomote.data.folders.label_records import Record
from echomote.data.formats.choice import TEXTS
from echomote.data.formats.workbook import sheets
from echomote.data.pieces import Job, OtherFiles
from echomote.data.sources import WORKBOOKS, File, list_files
from echomote.data.tables.vocabulary import words
from echomote.errors import InputError

LABEL_SUFFIXES = {".labels", ".dcli", ".dai"}
_NAMED_AS_LABELS = re.compile(
    r"(?:.* )?(?:labels?|annotations?|segments|intervals|manifest|metadata|ground truth)(?: .*)?"
)
_SIDECAR_ENDING = re.compile(r"[-_. ]+(?:labels?|annotations?|segments|events)$", re.IGNORECASE)
_UPLOAD_PREFIX = re.compile(r"^[\da-f]{8}-")
_SPEAKS_OF_LABELS = re.compile(
    rb"(?:start|begin|onset).{0,60}(?:end|stop|offset|duration)|\w\.(?:csv|txt|wav|flac|ogg|npy|mat)\b|file_?name",
    re.IGNORECASE | re.DOTALL,
)
_LARGEST_UNNAMED, _MOST_UNNAMED = 2**21, 20
_HEAD_BYTES = 2**17

Index = dict[File, list[Record]]


def _key(name: str) -> str:
    return name.lower().replace(" ", "_").removesuffix(".gz")


class _Files:
    """Looks a file up as a table names it: by the end of its path, by a folder, or by the numbers in its name."""

    def __init__(self, files: list[File]) -> None:
        self.files = files
        self.by_ending: dict[str, list[File]] = defaultdict(list)
        self.by_numbers: dict[tuple[int, ...], list[File]] = defaultdict(list)
        self.by_folder: dict[str, list[File]] = defaultdict(list)
        for file in files:
            for path in {f"/{file.name}", "/".join(["", *file.folders, file.stem])}:
                for ending in _endings(_key(path)):
                    self.by_ending[ending].append(file)
            for folder in {*file.folders, *file.name.split("/")[:-1], "/" + "/".join(file.folders)}:
                self.by_folder[_key(folder)].append(file)
            numbers = tuple(
                map(int, re.findall(r"\d{1,18}", file.stem) or re.findall(r"\d{1,18}", file.name))
            )
            for count in range(1, min(len(numbers), 4) + 1):
                self.by_numbers[numbers[:count]].append(file)

    def named(self, reference: tuple[str, ...], table: File) -> list[File]:
        if not reference:  # it is about the file of its own name, or about those of its folder
            beside = (
                self.by_folder.get(_key("/" + "/".join(table.folders)), []) if table.folders else self.files
            )
            return self._at(_SIDECAR_ENDING.sub("", table.stem), table) or beside
        path = re.sub(r".*\?d=", "", unquote(reference[0])).replace("\\", "/")
        found = self._at(path, table) or self._at(_UPLOAD_PREFIX.sub("", posixpath.basename(path)), table)
        if found and len(reference) == 1:
            if found[0].folders != found[-1].folders:
                raise InputError(
                    f"{table.name}: {reference[0]} could be {found[0].name} or {found[-1].name}. Write its folder too."
                )
            return found
        if all(map(str.isdecimal, reference)):
            return self.by_numbers.get(tuple(map(int, reference)), [])
        return self.by_folder.get(_key(posixpath.basename(path)), [])

    def _at(self, path: str, table: File) -> list[File]:
        whole = posixpath.normpath(posixpath.join("/", *table.folders, path))
        return next((self.by_ending[end] for end in _endings(_key(whole)) if end in self.by_ending), [])


def _endings(path: str) -> list[str]:
    """The longest first."""
    parts = path.split("/")
    return ["/".join(parts[at:]) for at in range(len(parts))]


def _could_be_tables(files: list[File]) -> list[File]:
    """By their names, as the twin of a recording, or as the odd file that speaks of starts and ends, or of files."""
    readable = [file for file in files if file.suffix in (*TEXTS, ".json", *LABEL_SUFFIXES)]
    stems = {file.stem for file in files if file.suffix != ".txt"}
    sound = {file.stem for file in files if file.suffix not in (*TEXTS, ".json")}
    shapes = [re.sub(r"\d+|\..*", "", file.stem) for file in readable]
    uses = Counter(shapes)
    named = {
        shape for shape in uses if _NAMED_AS_LABELS.fullmatch(words(shape)) or shape.startswith("project-")
    }
    odd = sum(count == 1 for count in uses.values()) <= _MOST_UNNAMED
    return [
        file
        for file, shape in zip(readable, shapes, strict=True)
        if file.suffix in LABEL_SUFFIXES
        or shape in named
        or _SIDECAR_ENDING.search(file.stem)
        or file.stem in (stems if file.suffix == ".txt" else sound)
        or (
            odd
            and uses[shape] == 1
            and file.size < _LARGEST_UNNAMED
            and _SPEAKS_OF_LABELS.search(file.read()[:2000])
        )
    ]


def _given_tables(job: Job) -> list[File]:
    files = list_files(Path(str(job.options.labels)).expanduser())
    return [table for file in files for table in (sheets(file) if file.suffix in WORKBOOKS else [file])]


def find_labels(files: list[File], job: Job) -> tuple[list[File], Index]:
    """The files that are no tables of labels, and the records about each."""
    given = _given_tables(job) if job.options.labels else []
    contents = {(table.stem, table.size) for table in given}
    found = {}
    for table in _could_be_tables(files) if len(files) > 1 else []:
        if records := _plausible_records(table, job):
            found[table] = records
        elif table.suffix in LABEL_SUFFIXES:
            job.notes.leave_out("other files", table.name)
    files = [
        file
        for file in files
        if file not in found and file.suffix not in LABEL_SUFFIXES and (file.stem, file.size) not in contents
    ]
    if given:
        for table in (table for table in found if (table.stem, table.size) not in contents):
            job.notes.leave_out("other tables of labels", table.name)
        found = {table: records_of(table.utf8(job.options.encoding), table.name, job) for table in given}
        if not any(map(_is_labelled, found.values())):
            raise InputError(
                f"{job.options.labels} holds no labels: it needs a column of labels, and one of files, or two of "
                "starts and ends."
            )
    return files, _index(found, _Files(files), job) if found and files else {}


def _plausible_records(table: File, job: Job) -> list[Record]:
    if job.store and _begins_as_a_long_log(table, job):
        return []
    try:
        return _if_plausible(records_of(table.utf8(job.options.encoding), table.name, job))
    except InputError:
        if table.suffix in LABEL_SUFFIXES or re.search(
            "label|annotation|interval|segment", table.stem.lower()
        ):
            raise
        return []


def _begins_as_a_long_log(table: File, job: Job) -> bool:
    """Such as night_events.csv, which is too long to hold."""
    if table.suffix not in TEXTS or table.size < _LARGEST_UNNAMED:
        return False
    try:
        head = next(table.utf8_blocks(job.options.encoding, _HEAD_BYTES)).rpartition(b"\n")[0]
        return head.count(b"\n") > 100 and not _if_plausible(records_of(head, table.name, job.aside()))
    except InputError:
        return False


def _if_plausible(records: list[Record]) -> list[Record]:
    """A recording may be named like a table of labels; read as one, its intervals would overlap."""
    timed = sorted((record.file, record.start, record.end) for record in records if record.start is not None)
    overlaps = sum(a[0] == b[0] and a[2] > b[1] for a, b in pairwise(timed))
    fractions = any(re.fullmatch(r"-?\d+\.\d+", record.label) for record in records if not record.headed)
    return [] if fractions or overlaps > max(len(timed) / 2, 3) else records


def _index(tables: dict[File, list[Record]], files: _Files, job: Job) -> Index:
    index: Index = defaultdict(list)
    for table, records in tables.items():
        about = {name: files.named(name, table) for name in {record.file for record in records}}
        absent = sorted(" ".join(name) for name, found in about.items() if not found)
        if len(absent) == len(about) and job.options.labels and len(tables) == 1:
            raise OtherFiles(
                f"{table.name} names no file that is here: it has {absent[0] or 'none'}, and the files are named like "
                f"{files.files[0].name}. Give it a column of the files' names."
            )
        if len(absent) == len(about):
            job.notes.leave_out("tables that name no file here", table.name)
            continue
        if absent and not (job.options.include or job.options.exclude):
            job.notes.warn(f"{table.name} lists {len(absent)} files that are not there, such as {absent[0]}.")
        if job.options.labels is None and job.options.labels_from is None:
            job.notes.guess(
                "labels from",
                table.name if len(tables) == 1 else "tables of labels",
                "--labels, --labels-from",
            )
        earlier = {file for found in about.values() for file in found if _is_labelled(index.get(file, []))}
        for record in records:
            for file in about[record.file]:
                if file not in earlier or (record.start is not None and index[file][0].start is None):
                    index[file].append(replace(record, file=(table.name, *record.file)))
    return dict(index)


def _is_labelled(records: list[Record]) -> bool:
    return any(record.label for record in records)
