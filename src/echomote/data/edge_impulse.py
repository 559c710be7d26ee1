"""Edge Impulse's data acquisition format (JSON) and the `info.labels` of its exports."""

import posixpath
from typing import Any

import msgspec
import numpy as np

from echomote.data.pieces import Job, NoRecordings, Piece, clean_label
from echomote.data.sources import File
from echomote.errors import InputError

INDEX_NAME = "info.labels"


class _Sensor(msgspec.Struct):
    name: str


class _Payload(msgspec.Struct):
    interval_ms: float
    sensors: list[_Sensor]
    values: list[list[float | None] | float | None]


class _Sample(msgspec.Struct):
    payload: _Payload


class _Period(msgspec.Struct, rename="camel"):
    label: str
    start_index: float
    end_index: float


class _Label(msgspec.Struct):
    type: str = "unlabeled"
    label: str | None = None
    labels: list[_Period] = []


class Entry(msgspec.Struct):
    path: str
    category: str | None = None
    label: _Label | None = None

    @property
    def part(self) -> str | None:
        return {"training": "train", "validation": "train", "testing": "test"}.get(self.category or "")

    @property
    def single_label(self) -> str | None:
        return clean_label(self.label.label) if self.label and self.label.label else None


class _Index(msgspec.Struct):
    files: list[Entry]


def _decode(content: bytes, kind: type, file: str) -> Any:
    try:
        return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(
            f"{file} does not follow Edge Impulse's format: {error}. Export it again."
        ) from error


def read_sample(content: bytes, file: str) -> Piece:
    if b'"payload"' not in content and content.rstrip().endswith((b"}", b"]")):
        raise NoRecordings(f"{file} is JSON, but not an Edge Impulse sample. Save the data as CSV.")
    payload = _decode(content, _Sample, file).payload
    names = tuple(sensor.name.strip() for sensor in payload.sensors)
    rows = [row if isinstance(row, list) else [row] for row in payload.values]
    if not rows or not names or payload.interval_ms <= 0:
        raise InputError(f"{file}: the recording has no values, no sensors or no interval. Delete the file.")
    for step, row in enumerate(rows):
        if len(row) != len(names):
            raise InputError(
                f"{file}, step {step + 1}: {len(row)} values for {len(names)} sensors. Export it again."
            )
    return Piece(np.array(rows, np.float64), file, channels=names, rate=1000 / payload.interval_ms, file=file)


def read_index(files: list[File], job: Job) -> dict[str, Entry]:
    """The entries of every `info.labels`, by the name of their file."""
    entries = {}
    for file in files:
        if posixpath.basename(file.name) == INDEX_NAME:
            for entry in _decode(file.utf8(None), _Index, file.name).files:
                entries[posixpath.normpath("/".join([*file.folders, entry.path.replace("\\", "/")]))] = entry
    if entries:
        job.notes.layout("an Edge Impulse export")
        if absent := sorted(entries.keys() - {file.name for file in files}):
            job.notes.warn(f"{INDEX_NAME} lists {len(absent)} files that are not there, such as {absent[0]}.")
    return entries


def labelled(piece: Piece, entry: Entry) -> list[Piece]:
    """The recording with its label; with several labels, a recording for each period."""
    periods = entry.label.labels if entry.label else []
    if not periods:
        piece.label = entry.single_label or ""
        return [piece]
    # Periods cover the recording. The format's page counts them in milliseconds and its name suggests
    # samples, so take the unit in which they end nearer to the recording's end.
    steps, end = len(piece.values), max(period.end_index for period in periods) + 1
    scale = min((1.0, (piece.rate or 1000) / 1000), key=lambda scale: abs(end * scale - steps))
    parts, done = [], 0
    for period in sorted(periods, key=lambda period: period.start_index):
        first, last = (
            int(np.clip(np.ceil(at * scale), 0, steps)) for at in (period.start_index, period.end_index + 1)
        )
        parts += [(done, first, ""), (first, last, clean_label(period.label))]
        done = max(done, last)
    pieces = []
    for first, last, label in [*parts, (done, steps, "")]:
        if last > first:
            pieces.append(piece.cut(first, last))
            pieces[-1].name, pieces[-1].label = f"{piece.name}, step {first + 1}", label
    return pieces
