"""Makes one Dataset from the recordings of every file: the same channels, one rate, windows, labels."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import replace
from statistics import median_low
from typing import Any

import numpy as np

from echomote.data.channels import align
from echomote.data.dataset import Dataset
from echomote.data.limits import MAX_CHANNELS, refuse_beyond
from echomote.data.pieces import Job, Piece, default_channels
from echomote.data.repairs import RATE_TOLERANCE, fill_missing
from echomote.data.resampling import resample
from echomote.data.sounds.conversion import convert
from echomote.data.sounds.mixing import mix_sounds
from echomote.data.sounds.rates import Recorded, choose_rate
from echomote.data.windows import cut_windows, window_and_hop
from echomote.errors import InputError


def assemble(logs: list[Piece], job: Job) -> Dataset:
    mix_sounds(logs, job)
    pieces = [piece for log in logs for piece in _recordings(log)]
    task = job.options.task
    if task == "classify" and all(piece.is_table for piece in pieces):
        job.notes.guess("task", "rows: each is one example", "--window, --layout lines")
        task = "rows"
    elif task == "classify" and isinstance(pieces[0].label, float) and not job.task_given:
        task = "regress"
    job = replace(job, options=replace(job.options, task=task))
    if task in ("classify", "anomaly"):
        pieces = _labelled_only(pieces, job)
    channels = common_channels(pieces, job)
    for piece in pieces:
        fill_missing(piece, job)
    if task == "rows":
        return finish(_rows(pieces, job), channels, None, job)
    rate = common_rate(pieces, job)
    fields: dict[str, Any] = {
        "X": [piece.values for piece in pieces],
        "y": _targets(pieces, job)
        if task == "regress"
        else None
        if task == "forecast"
        else _labels(pieces, job),
        "names": [piece.name for piece in pieces],
        "groups": column([piece.group for piece in pieces]),
        "parts": column([piece.part for piece in pieces], "train"),
        "targets": pieces[0].target_names
        or ("target",) * (task == "regress" and pieces[0].label is not None),
    }
    if task == "forecast":
        fields["targets"] = job.notes.columns.get("label_column", ())
    dataset = Dataset(**fields)
    return finish(
        cut_windows(dataset, pieces, rate, job) if job.options.window else dataset, channels, rate, job
    )


def _recordings(log: Piece) -> list[Piece]:
    """One for each labelled interval, and for each stretch between them."""
    if log.marks is None:
        return [log]
    pieces, unmarked = [], replace(log, marks=None)
    for start, end, label in log.marks.intervals():
        pieces.append(piece := unmarked.cut(start, end))
        piece.label = label
    return pieces


def column(values: list[Any], absent: str = "") -> np.ndarray | None:
    if all(value is None for value in values):
        return None
    return np.array([absent if value is None else value for value in values])


def common_channels(pieces: list[Piece], job: Job) -> tuple[str, ...]:
    first = next((piece for piece in pieces if piece.channels), pieces[0])
    count = first.values.shape[1]
    refuse_beyond(MAX_CHANNELS, count, "channels", first.name, "Are the time and channel axes swapped?")
    wanted, origin = first.channels or default_channels(count), first.name
    if job.options.channels and "channels" in job.remembered:
        wanted, origin = job.options.channels, job.channels_from
    elif job.options.channels and not first.chosen:
        wanted, origin = job.options.channels, "--channels"
    names = wanted
    if origin == "--channels" and first.channels is None and first.columns:
        # New data may have other ids and labels around them, so a model remembers the columns themselves.
        columns = dict(zip(default_channels(count), first.columns, strict=False))
        names = tuple(f"column {columns[name] + 1}" if name in columns else name for name in wanted)
    for piece in pieces:
        align(piece, wanted, origin, job)
        piece.channels = names
    return names


def common_rate(pieces: list[Piece], job: Job) -> float | None:
    """The rate of the data. Sound is converted unasked, unless it is trained on among other data."""
    for piece in pieces if job.options.sample_rate else []:
        piece.rate = job.options.sample_rate
    sounds = [piece for piece in pieces if piece.recorded_rate]
    others = [piece for piece in pieces if not piece.recorded_rate]
    if not sounds or (others and not job.model_rate):
        return _usual_rate(pieces, job)
    rate = choose_rate([Recorded(each.name, each.recorded_rate or 0, each.label) for each in sounds], job)
    for sound in sounds:
        convert(sound, rate)
    return _usual_rate(others, job) if others else rate


def _usual_rate(pieces: list[Piece], job: Job) -> float | None:
    """After resampling, if that was asked for."""
    options, untimed = job.options, [piece for piece in pieces if not piece.rate]
    if untimed and options.untimed_rate and options.resample:
        job.notes.warn(
            f"{untimed[0].name} has no times. It is taken to be at {options.untimed_rate:g} Hz, as the training files "
            "were, and converted. If it has another rate, pass --sample-rate."
        )
        for piece in untimed:
            piece.rate = options.untimed_rate
    rates = [piece.rate for piece in pieces if piece.rate]
    if not rates:
        if options.resample and "resample" not in job.remembered:
            raise InputError(
                "The data has no times, so it cannot be resampled. Give its rate with --sample-rate."
            )
        return job.model_rate
    rate = options.sample_rate or float(f"{median_low(rates):.4g}")
    if not options.sample_rate:
        job.notes.guess("sample rate", f"{rate:g} Hz", "--sample-rate")
    if options.resample:
        rate = (job.model_rate or rate) if options.resample is True else options.resample
        for piece in pieces:
            resample(piece, rate)
    elif job.model_rate and abs(rate / job.model_rate - 1) > RATE_TOLERANCE:
        job.notes.warn(
            f"The data is sampled at {rate:g} Hz, but the model was trained at {job.model_rate:g} Hz. "
            "Pass --resample to convert it."
        )
    elif odd := [piece for piece in pieces if _is_off(piece, rate)]:
        job.notes.warn(
            f"{len(odd)} of {len(pieces)} recordings are not sampled at {rate:g} Hz: {odd[0].name} is at "
            f"{odd[0].rate:.4g} Hz. Pass --resample to convert them."
        )
    return rate


def _is_off(piece: Piece, rate: float) -> bool:
    """A rate that the file states is exact; one from its times is not."""
    return abs((piece.rate or rate) / rate - 1) > (0.01 if piece.times is None else 2 * RATE_TOLERANCE)


def _labelled_only(pieces: list[Piece], job: Job) -> list[Piece]:
    """Where some recordings have a label, the others are left out."""
    unlabelled = [piece for piece in pieces if piece.label in (None, "")]
    if any(piece.is_table for piece in pieces):
        table = next(piece for piece in pieces if piece.is_table)
        raise InputError(
            f"{table.name} is a plain table of rows, but other files hold recordings. Read them apart."
        )
    if not unlabelled or len(unlabelled) == len(pieces):
        return pieces
    for piece in unlabelled:
        what = (
            "stretches between the labelled intervals"
            if piece.is_partly_labelled
            else "recordings with no label"
        )
        job.notes.leave_out(what, piece.name)
    if unexpected := [piece for piece in unlabelled if not piece.is_partly_labelled]:
        job.notes.warn(
            f"{sum(len(piece.values) for piece in unexpected):,} steps have no label and were left out, first at "
            f"{unexpected[0].name}. Label them to use them."
        )
    return [piece for piece in pieces if piece.label not in (None, "")]


def _labels(pieces: list[Piece], job: Job) -> np.ndarray | None:
    labels = [piece.label for piece in pieces]
    if labels[0] in (None, "") or job.options.labels_from == "none":
        return None
    if any(isinstance(label, float) and not label.is_integer() for label in labels):
        raise InputError(f"{pieces[0].name} has a number to predict, not a class. Pass --task regress.")
    return np.array([int(label) if isinstance(label, float) else label for label in labels])


def _label_as_number(piece: Piece) -> float | None:
    try:
        return None if piece.label is None else float(piece.label)
    except ValueError:
        return None


def _targets(pieces: list[Piece], job: Job) -> Any:
    if all(piece.targets is not None for piece in pieces):
        return [piece.targets for piece in pieces]
    values = list(map(_label_as_number, pieces))
    if None not in values:
        numbers = np.array(values, np.float64)
        if not np.isfinite(numbers).all():
            raise InputError(
                f"{pieces[np.isfinite(numbers).argmin()].name}: the target is missing. Delete the line."
            )
        return numbers
    if job.remembered:
        return None
    if all(piece.label not in (None, "") for piece in pieces):
        piece = pieces[values.index(None)]
        raise InputError(
            f"{piece.name} has no target to predict, as its label {piece.label!r} is no number. "
            "Name a column with --label-column, or use --task classify."
        )
    piece = next(piece for piece in pieces if piece.targets is None)
    raise InputError(
        f"{piece.name} has no target to predict. Name it with --label-column; "
        f"the columns are {', '.join(piece.channels or ())}. For one number a file, use --labels or --labels-from."
    )


def _rows(pieces: list[Piece], job: Job) -> Dataset:
    job.notes.layouts.clear()
    job.notes.layout("a plain table of rows")
    if not pieces[0].file and pieces[0].step_labels is None and len(pieces) > 1:
        raise InputError(
            f"{pieces[0].name} is a recording, not a row of a table. Use a reservoir, or save it as CSV."
        )
    counts = [len(piece.values) for piece in pieces]

    def by_row(own: list[Any], shared: list[Any]) -> np.ndarray | None:
        filled = [
            np.repeat(b, n) if a is None and b else a for a, b, n in zip(own, shared, counts, strict=True)
        ]
        return None if any(values is None for values in filled) else np.concatenate(filled)

    labels = by_row([piece.step_labels for piece in pieces], [piece.label for piece in pieces])
    sources = offsets = None
    if any(piece.starts for piece in pieces) or len(pieces) > len({piece.part for piece in pieces}):
        lengths = np.concatenate([np.diff([*(p.starts or [0]), len(p.values)]) for p in pieces])
        sources = np.repeat(np.arange(len(lengths)), lengths)
        offsets = np.arange(len(sources)) - (np.cumsum(lengths) - lengths)[sources]
    return Dataset(
        sources=sources,
        offsets=offsets,
        X=pieces[0].values if len(pieces) == 1 else np.concatenate([piece.values for piece in pieces]),
        y=np.array(labels.tolist()) if labels is not None and labels.dtype == object else labels,
        groups=by_row([piece.step_groups for piece in pieces], [piece.group for piece in pieces]),
        parts=by_row([None] * len(pieces), [piece.part for piece in pieces]),
    )


def finish(dataset: Dataset, channels: tuple[str, ...], rate: float | None, job: Job) -> Dataset:
    """Adds the account of the reading, and the options with which to read new data alike."""
    notes, options = job.notes, job.options
    warn_of_repairs(job)
    _warn_of_near_labels(dataset, job)
    settled: dict[str, Any] = {"channels": channels, "sample_rate": rate, "lazy": None, "labels": None}
    for option, names in notes.columns.items():
        settled[option] = names if option == "label_column" else names[0]
    if options.sample_rate not in (None, rate) and not notes.corrected_rate:
        settled["untimed_rate"] = options.sample_rate
    if notes.corrected_rate:
        settled["corrected_rate"] = notes.corrected_rate
    if job.wide and job.wide.layout == "lines":
        settled |= {"layout": "lines", "axes": job.wide.axes}
    if options.window:
        settled["window"], settled["hop"] = window_and_hop(rate, job)
    return replace(
        dataset,
        channels=channels,
        sample_rate=rate,
        layout=", ".join(notes.layouts) or "one log",
        guesses=tuple(notes.guesses),
        left_out=notes.left_out(),
        warnings=tuple(notes.warnings),
        options=replace(options, **settled),
    )


def warn_of_repairs(job: Job) -> None:
    notes = job.notes
    if notes.filled:
        counts = ", ".join(f"{name} {count:,}" for name, count in notes.filled.items())
        notes.warn(f"Missing values were filled ({job.options.fill}): {counts}.")
    if notes.bad_rows:
        notes.warn(f"{notes.bad_rows:,} bad row{'s were' if notes.bad_rows > 1 else ' was'} left out.")


def _warn_of_near_labels(dataset: Dataset, job: Job) -> None:
    alike = defaultdict(list)
    for label in dataset.classes if job.options.task != "regress" else ():
        alike[re.sub(r"^#(?=\D)|[\s.]+$", "", unicodedata.normalize("NFKC", label).casefold())].append(label)
    for key, labels in alike.items():
        if len(labels) > 1 and len(key) > 1:
            job.notes.warn(
                f"The labels {' and '.join(map(repr, labels))} are different classes. "
                "If they are one, spell them alike."
            )
