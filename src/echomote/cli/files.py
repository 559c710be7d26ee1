"""Opens a command's model and data, and checks where it is to write before any work is done."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from echomote.cli.output import counted, tell
from echomote.cli.tasks import Task, task_name_of, task_named
from echomote.errors import InputError, warn

if TYPE_CHECKING:
    from echomote.data import Dataset, Logs, ReadOptions


def open_model(path: Path) -> tuple[Any, Task]:
    from echomote.api import load

    estimator = load(path)
    return estimator, task_named(task_name_of(estimator))


def read_data(path: Path, **reading: Any) -> "Dataset":
    from echomote.data import read

    data = read(path, **reading)
    for line in data.left_out:
        tell(f"left out: {line}", "note")
    return data


def read_whole(path: Path, **reading: Any) -> "Logs":
    from echomote.data import read_logs

    logs = read_logs(path, **reading)
    for line in logs.left_out:
        tell(f"left out: {line}", "note")
    return logs


def _remembered(estimator: Any) -> "ReadOptions":
    from echomote.data import ReadOptions
    from echomote.estimators.frames import is_numbered

    signal, remembered = estimator.model_.signal, estimator.notes_.get("reading")
    like = remembered or {"task": task_name_of(estimator), "sample_rate": signal.sample_rate}
    is_plain_table = estimator.task == "rows" and not hasattr(estimator, "feature_names_in_")
    if not remembered and not is_numbered(signal.channels, "x" if is_plain_table else "channel_"):
        like["channels"] = signal.channels
    elif not remembered and estimator.model_.front_end and len(signal.channels) == 1:
        like["channels"] = ("ch1",)  # so that stereo files are mixed down
    return ReadOptions.from_dict(like)


def _in_part(parts: Sequence[str | None] | None, part: str, path: Path) -> list[int]:
    if part not in ("train", "test"):
        raise InputError(f"--part is train or test, not {part!r}.")
    if not (places := [place for place, each in enumerate(parts or ()) if each == part]):
        raise InputError(f"{path} has no {part} part of its own. Leave --part out.")
    return places


def read_for(estimator: Any, path: Path, reading: dict[str, Any], part: str | None = None) -> "Dataset":
    """Reads data as the model's training data was read, and by any flags given."""
    data = without_short(estimator, read_data(path, like=_remembered(estimator), **reading))
    if not len(data):
        raise InputError(f"{path} has no recording that is long enough for the model. Record longer.")
    if part is None:
        return data
    return data.subset(_in_part(None if data.parts is None else data.parts.tolist(), part, path))


def read_logs_for(estimator: Any, path: Path, reading: dict[str, Any], part: str | None = None) -> "Logs":
    """As `read_for`, but each log stays whole."""
    if estimator.model_.stream is None:
        raise InputError(
            "--events needs a model with a stream. Train one with --background, --window or --trigger."
        )
    logs = read_whole(path, like=_remembered(estimator), **reading)
    if part is not None:
        logs[:] = [logs[place] for place in _in_part([log.part for log in logs], part, path)]
    return logs


def without_short(estimator: Any, data: "Dataset") -> "Dataset":
    """The chip has no answer for a recording that ends before its first spectrum."""
    import numpy as np

    if (front_end := estimator.model_.front_end) is None or data.lazy:
        return data
    short = np.array([len(each) < front_end.span for each in data.X], bool)
    if not short.any():
        return data
    place = int(short.argmax())
    first = data.names[place] if data.names else f"number {place + 1}"
    warn(
        f"left out {counted(short.sum(), data.unit)} of under {front_end.span:,} samples, too short "
        f"for a spectrum; the first is {first}."
    )
    return data.subset(~short)


def require_labels(data: "Dataset", path: Path) -> None:
    if data.y is None and data.options.task not in ("forecast", "anomaly"):
        raise InputError(
            f"{path} has no labels. Name their column with --label-column, or keep each class in a folder or "
            "file of its own; `echomote inspect` shows how the data was understood."
        )


def check_output(path: Path, flag: str, inputs: Iterable[Path | None]) -> None:
    """Refuses a file that cannot be written, or that would replace one of the inputs."""
    place, suffix = path.resolve(), ".html" if flag == "--report" else ".mote"
    if place.is_dir():
        raise InputError(
            f"{flag} {path} is a folder. Give a file's name, such as {path / ('model' + suffix)}."
        )
    for source in (each.resolve() for each in inputs if each):
        is_data_inside = place.exists() and source in place.parents and place.suffix != suffix
        if (
            place == source
            or is_data_inside
            or (place.exists() and source.exists() and place.samefile(source))
        ):
            raise InputError(
                f"{flag} {path} would overwrite a file that this command uses. Choose another name."
            )
    folder = next(parent for parent in place.parents if parent.exists())
    if not folder.is_dir():
        raise InputError(f"cannot write {path}: {folder} is not a folder.")
    try:
        with tempfile.TemporaryFile(dir=folder):
            pass
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}. Choose another folder.") from error
