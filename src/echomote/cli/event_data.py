"""Reads the recordings for a model of events, which may be of one class, and which a window does not cut."""

import warnings
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Any

from echomote.cli.files import read_data
from echomote.cli.output import tell
from echomote.cli.training import Training

if TYPE_CHECKING:
    from echomote.data import Dataset

_SPANS = ("window", "hop")
_MANY_NAMES, _FEW_A_NAME = 10, 4
_LASTING = 10  # windows in a recording of a lasting activity, each of which is then an example of it


def read_events(path: Path, task: str | None, reading: dict[str, Any]) -> "tuple[Dataset, dict[str, Any]]":
    """With the reading options as they then apply."""
    whole = {name: value for name, value in reading.items() if name not in _SPANS}
    data = read_data(path, task=task, **whole)
    if _is_one_class(data, path, whole):
        tell(
            f"all of {path} is taken as one event, {path.resolve().name}. --labels-from name parts it.",
            "note",
        )
        data = _again(path, task, whole := whole | {"labels_from": "folder"})
    if not (spans := _in_samples(reading, data.sample_rate)):
        return data, whole
    if data.options.task == "classify" and median(map(len, data.X[:1000])) < _LASTING * spans["window"]:
        return data, whole
    return _again(path, task, whole | reading), whole | reading


def with_windows(
    training: Training, asked: dict[str, Any], rate: float | None, lowered: float | None
) -> Training:
    """Hands the model any window and hop that did not cut the data. That was read at `rate`, and may be `lowered`."""
    factor = (lowered or 1) / (rate or 1)
    settings = [f"{name}={max(1, round(span * factor))}" for name, span in _in_samples(asked, rate).items()]
    return replace(training, settings=[*(training.settings or ()), *settings]) if settings else training


def _in_samples(reading: dict[str, Any], rate: float | None) -> dict[str, int]:
    from echomote.data.options import ReadOptions, in_samples

    options = ReadOptions(window=reading.get("window"), hop=reading.get("hop"))
    return {name: in_samples(name, span, rate) for name in _SPANS if (span := getattr(options, name))}


def _again(path: Path, task: str | None, reading: dict[str, Any]) -> "Dataset":
    from echomote.data import read

    with warnings.catch_warnings(action="ignore"):  # the first reading gave them
        return read(path, task=task, **reading)


def _is_one_class(data: "Dataset", path: Path, reading: dict[str, Any]) -> bool:
    """Whether it is a folder of one event, whose files' names are no labels, but speakers or serial numbers."""
    is_flat = path.is_dir() and all("/" not in name for name in data.names or ())
    if not is_flat or reading.keys() & {"labels", "labels_from", "label_column", "name_pattern"}:
        return False
    counts = list(data.classes.values())
    return not counts or (len(counts) >= _MANY_NAMES and sum(counts) < _FEW_A_NAME * len(counts))
