"""Decides which of the columns that run in steps hold labels, subjects or ids, and which are measurements."""

import re
from collections import defaultdict
from collections.abc import Callable

from echomote.data.options import NONE, flag
from echomote.data.pieces import Job, Piece, typed
from echomote.data.tables.roles import PERHAPS_IDENTIFIER
from echomote.data.tables.runs import Stepped, doubtful_columns, stepped
from echomote.data.tables.vocabulary import PERHAPS_LABEL, words

_PathLabels = Callable[
    [], list[str] | None
]  # the labels that the paths would give, if they look like classes


def settle_columns(logs: list[Piece], path_labels: _PathLabels, job: Job) -> dict[int, list[Piece]]:
    """Returns the parts, by `id`, of each log in which a subject or an id changes."""
    kinds = defaultdict(list)
    for log in logs if job.options.task in ("classify", "anomaly") else []:
        if not log.chosen and not log.is_table:
            kinds[log.channels or log.values.shape[1]].append(log)
    parts: dict[int, list[Piece]] = {}
    for alike in kinds.values():
        columns = doubtful_columns(alike)
        if not any(column.could_be_label for column in columns):
            _suggest_label(alike, path_labels, job)
        if columns:
            parts |= _Settling(alike, columns, job).settle(path_labels)
    return parts


def _suggest_label(logs: list[Piece], path_labels: _PathLabels, job: Job) -> None:
    """Where nothing gives labels, a column that could is named, whatever its header or its place."""
    first, options = logs[0], job.options
    is_settled = first.marks or first.label or job.like or options.label_column or options.labels_from
    if is_settled or options.task != "classify":
        return
    for at in range(len(first.columns or ())):
        found = stepped(at, logs)
        if found and found.could_be_label and not found.is_drifting and not path_labels():
            advice = typed("label_column", found.option)
            job.notes.warn(
                f"{found.name} is a channel, but runs as labels do. If it holds them, pass {advice}."
            )


class _Settling:
    def __init__(self, logs: list[Piece], columns: list[Stepped], job: Job) -> None:
        self.logs, self.columns, self.job = logs, columns, job
        self.named = logs[0].channels is not None
        self.removed: list[Stepped] = []

    def settle(self, path_labels: _PathLabels) -> dict[int, list[Piece]]:
        if self.job.like and self.job.like.channels:
            self._as_the_model(len(self.job.like.channels))
            self._remove()
            return {}
        label = self._label(path_labels)
        subject, keys = None, []
        for column in self.columns:
            if column is label:
                continue
            if not subject and self._is_subject(column, label):
                subject = self._take(column, "subject", "group_column")
            elif column.channel is not None:
                self._leave_or_keep(column)
            keys += [column] * (column in self.removed and column.could_be_id)
        self._remove()
        parts = {}
        for at, log in enumerate(self.logs):
            log.marks = label.marks[at] if label else log.marks
            starts = sorted({step for key in keys for step in key.marks[at].changes()})
            parts[id(log)] = log.parted(starts)
            for start, part in zip([0, *starts], parts[id(log)], strict=True):
                part.group = (
                    subject.marks[at].texts[subject.marks[at].codes[start]] if subject else part.group
                )
        return parts

    def _as_the_model(self, channels: int) -> None:
        numbers = [column for column in self.columns if column.channel is not None]
        if not self.named and self.logs[0].values.shape[1] - len(numbers) == channels:
            for column in numbers:
                self._leave(column, "not among the channels")

    def _label(self, path_labels: _PathLabels) -> Stepped | None:
        options = self.job.options
        possible = [c for c in self.columns if c.could_be_label and words(c.name) not in PERHAPS_IDENTIFIER]
        if not possible or options.task != "classify" or options.label_column or options.labels:
            return None
        if options.labels_from not in (None, "column") or any(log.marks or log.label for log in self.logs):
            return None
        best = max(reversed(possible), key=lambda c: (c.channel is None, len(c.runs) / len(c.values)))
        paths = None if options.labels_from else path_labels()
        # Files named after people, say, that each hold several classes.
        outweighs = not best.is_steady and (best.channel is None or len(best.values) > 2)
        if paths and not (outweighs and len(set(paths)) == len(paths)):
            if best.channel is None and (not self.named or PERHAPS_LABEL.fullmatch(words(best.name))):
                self.job.notes.warn(
                    f"{self._doubt(best)} For the labels, pass {typed('label_column', best.option)}."
                )
            return None
        self._take(best, "label", "label_column")
        self.job.notes.layout("a long table")
        if best.channel is not None and not self.named:
            self.job.notes.warn(
                f"{self._doubt(best)} It was taken for the labels, which {typed('label_column', best.option)} "
                f"confirms. If it is a measurement, pass {self._all_channels()}."
            )
        return best

    def _is_subject(self, column: Stepped, label: Stepped | None) -> bool:
        if self.named or self.job.options.group_column or self.logs[0].group or len(column.values) < 2:
            return False
        if label is None and all(log.marks for log in self.logs):
            label = Stepped("", None, [log.marks for log in self.logs if log.marks])
        return label is not None and column.could_be_id and column.spans(label)

    def _leave_or_keep(self, column: Stepped) -> None:
        options = self.job.options
        is_label = "" if options.label_column else f"for the labels, {typed('label_column', column.option)}"
        is_measured = not column.is_steady and (options.label_column == NONE or options.task == "anomaly")
        if words(column.name) in PERHAPS_IDENTIFIER:
            if column.is_steady:
                self._leave(column, "a counter or an id")
        elif len(column.values) < 2:
            if not self.named and column.runs[0] in re.findall(r"\d{3,}", self.logs[0].file):
                self._leave(column, "an id")
        elif is_measured:
            return
        elif self._is_id(column) or (column.could_be_label and (column.is_steady or len(column.values) > 2)):
            self._leave(column, "a label or an id")
            cures = [
                f"To keep it as a channel, pass {self._all_channels()}",
                is_label * column.could_be_label,
            ]
            self.job.notes.warn(f"{self._doubt(column)} It was left out. {'; '.join(filter(None, cures))}.")
        elif column.could_be_label:
            cures = [f"If it is no measurement, pass {self._all_channels(column)}", is_label]
            self.job.notes.warn(
                f"{self._doubt(column)} It was kept as a channel. {'; '.join(filter(None, cures))}."
            )

    def _is_id(self, column: Stepped) -> bool:
        """A slow sensor, such as a thermometer, is mostly written last, and its values come again."""
        return column.could_be_id and (
            self.named or column.channel == 0 or len(column.runs) == len(column.values) > 2
        )

    def _doubt(self, column: Stepped) -> str:
        values = ", ".join(list(dict.fromkeys(column.runs))[:4]) + ", ..." * (len(column.values) > 4)
        name = column.name.capitalize() if not self.named else f"The column {column.name}"
        return f"{name} holds a few values in long runs ({values}), as labels and ids do."

    def _all_channels(self, but: Stepped | None = None) -> str:
        gone = {column.channel for column in (*self.removed[: -1 if but is None else None], but) if column}
        first = self.logs[0]
        return first.channels_option(at for at in range(first.values.shape[1]) if at not in gone)

    def _take(self, column: Stepped, what: str, option: str) -> Stepped:
        notes = self.job.notes
        notes.guess(f"{what} column", column.name, flag(option))
        notes.columns[option] = (column.name,)
        notes.omissions.pop(f"{self._title(column)} (text)", None)
        self.removed.append(column)
        return column

    def _leave(self, column: Stepped, reason: str) -> None:
        for file in dict.fromkeys(log.file for log in self.logs):
            self.job.notes.leave_out(f"{self._title(column)} ({reason})", file)
        self.removed.append(column)

    def _title(self, column: Stepped) -> str:
        return f"column {column.name}" if self.named else column.name

    def _remove(self) -> None:
        gone = {column.channel for column in self.removed} - {None}
        kept = [at for at in range(self.logs[0].values.shape[1]) if at not in gone]
        for log in self.logs if gone else ():
            log.values = log.values[:, kept].copy()
            log.channels = log.channels and tuple(log.channels[at] for at in kept)
            log.columns = log.columns and [log.columns[at] for at in kept]
