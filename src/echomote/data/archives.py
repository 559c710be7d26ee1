"""The formats of the time-series archives: .ts and .arff, one recording a line."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from echomote.data.pieces import Piece, clean_label
from echomote.errors import InputError


def _numbered_lines(text: str, comments: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.split("\n"), 1):
        line = line.strip()
        if line.strip(",;\t") and line[0] not in comments:
            yield number, line


def _numbers(cells: list[str], place: str) -> np.ndarray:
    try:
        return np.array(cells, dtype=np.float64)
    except ValueError:
        pass
    values = np.empty(len(cells))
    for step, cell in enumerate(cells):
        try:
            values[step] = "nan" if cell.strip() in ("?", "") else cell
        except ValueError:
            raise InputError(
                f"{place}, value {step + 1}: {cell[:40]!r} is not a number. Correct it, or delete the line."
            ) from None
    return values


def _recording(channels: list[np.ndarray], place: str) -> np.ndarray:
    lengths = [len(channel) for channel in channels]
    if len(set(lengths)) > 1:
        raise InputError(
            f"{place}: the channels differ in length ({', '.join(map(str, lengths))} steps). "
            "A recording needs a value of every channel at each step: resample them to one rate."
        )
    return without_padding(np.stack(channels, axis=1), place)


def without_padding(values: np.ndarray, place: str) -> np.ndarray:
    """Drops the steps of NaN with which the archives pad short recordings."""
    present = np.flatnonzero(~np.isnan(values).all(axis=1))
    if not len(present):
        raise InputError(f"{place}: the recording is empty. Delete the line.")
    return values[: present[-1] + 1]


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def _declared(label: str, classes: set[str], place: str) -> str:
    label = clean_label(_unquoted(label))
    if classes and label not in classes:
        raise InputError(
            f"{place}: the label {label[:40]!r} is not among the header's ({', '.join(sorted(classes))}). "
            "The line may be cut off: correct it, or delete it."
        )
    return label


def read_ts(text: str, file: str) -> list[Piece]:
    lines = _numbered_lines(text, "#%")
    header: dict[str, list[str]] = {}
    for _, line in lines:
        key, *words = line.split()
        if key.lower() == "@data":
            break
        header[key.lower()] = words
    else:
        raise InputError(f"{file}: no @data line. Check that this is a whole .ts file.")
    true = {key for key, words in header.items() if words and words[0].lower() == "true"}
    classes = {clean_label(word) for word in header.get("@classlabel", [])[1:]}
    pieces = []
    for number, line in lines:
        place = f"{file}, line {number}"
        label: str | float | None = None
        if true & {"@classlabel", "@targetlabel"}:
            line, colon, ending = line.rpartition(":")
            if not colon or ("," in ending and ending not in classes):
                raise InputError(f"{place}: no label ends the line. It looks cut off: delete it.")
            label = (
                _declared(ending, classes, place)
                if "@classlabel" in true
                else float(_numbers([ending], place)[0])
            )
        if "@timestamps" in true:
            cells = [re.findall(r",([^,()]*)\)", channel) for channel in re.split(r"(?<=\))\s*:", line)]
        else:
            cells = [channel.split(",") for channel in line.split(":")]
        pieces.append(Piece(_recording([_numbers(c, place) for c in cells], place), place, label=label))
    return pieces


@dataclass
class _ArffHeader:
    steps: int = 0
    relational: bool = False
    label: str | None = None  # "class" or "number"
    classes: set[str] = field(default_factory=set)


def _arff_header(lines: Iterator[tuple[int, str]], file: str) -> _ArffHeader:
    header, kinds, last_name = _ArffHeader(), [], ""
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        if found := re.match(r"""@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(.+)""", line, re.IGNORECASE):
            last_name = _unquoted(found[1]).lower()
            kinds.append(found[2])
    else:
        raise InputError(f"{file}: no @data line. Check that this is a whole .arff file.")
    numeric = [kind.lower().startswith(("numeric", "real", "integer")) for kind in kinds]
    header.relational = bool(kinds) and kinds[0].lower().startswith("relational")
    if not kinds or not all(numeric[header.relational : -1]):
        raise InputError(f"{file}: only numeric attributes, then one label, can be read. Remove the others.")
    if not numeric[-1]:
        header.label = "class"
        if kinds[-1].startswith("{"):
            names = next(csv.reader([kinds[-1].strip("{} ")], quotechar="'", skipinitialspace=True))
            header.classes = {clean_label(_unquoted(name)) for name in names}
    elif last_name.startswith(("target", "class", "label")):
        header.label = "number"
    header.steps = sum(numeric) - (header.label == "number")
    return header


def read_arff(text: str, file: str) -> list[Piece]:
    lines = _numbered_lines(text, "%")
    header = _arff_header(lines, file)
    pieces = []
    for number, line in lines:
        place = f"{file}, line {number}"
        label: str | float | None = None
        if header.label:
            quoted = line[-1] in "'\"" and line.rfind(line[-1], 0, -1)
            comma = line.rfind(",", 0, quoted or len(line))
            line, ending = line[:comma], line[comma + 1 :]
        channels = [channel.split(",") for channel in _unquoted(line).split("\\n")]
        for cells in channels:
            if len(cells) != header.steps:
                raise InputError(
                    f"{place}: {len(cells)} values, but the header declares {header.steps}. "
                    "The line looks cut off: delete it."
                )
        if header.label == "number":
            label = float(_numbers([ending], place)[0])
        elif header.label and ending.strip() != "?":
            label = _declared(ending, header.classes, place)
        pieces.append(Piece(_recording([_numbers(c, place) for c in channels], place), place, label=label))
    return pieces
