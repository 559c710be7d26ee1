"""What `--events` adds to the commands that use a model: whole logs, run as the device runs them."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from echomote.cli.files import read_logs_for
from echomote.cli.options import Flags, flag_of, listed_labels, option
from echomote.cli.output import print_table, say
from echomote.errors import InputError, warn

if TYPE_CHECKING:
    from echomote.data import Log
    from echomote.estimators.hearing import Hearing

_PANEL = "Events"
_LABELS_LISTED = 8


@dataclass(frozen=True, kw_only=True)
class Listening(Flags):
    events: Annotated[
        bool, option(None, "Run each log as a stream, as the device does.", _PANEL, "--events")
    ] = False
    min_confidence: Annotated[
        float | None, option("P", "Try this threshold in the place of the model's.", _PANEL, min=0, max=1)
    ] = None
    nothing: Annotated[
        str | None, option("LABEL[,LABEL]", "Classes that are not to be reported.", _PANEL)
    ] = None

    def __post_init__(self) -> None:
        if self.given() and not self.events:
            raise InputError(f"{flag_of(next(iter(self.given())))} works on a stream. Pass --events too.")

    def hear(self, estimator: Any, path: Path, reading: dict[str, Any], part: str | None) -> "Hearing":
        logs = read_logs_for(estimator, path, reading, part)
        nothing = listed_labels(self.nothing, getattr(estimator, "classes_", ()))
        return estimator.hear(logs, self.min_confidence, nothing)  # type: ignore[no-any-return]


def event_columns(hearing: "Hearing") -> dict[str, Sequence[Any]]:
    from echomote.estimators.hearing import Event

    events, digits = hearing.events(), {"time": 6, "confidence": 5}
    columns = {name: [getattr(event, name) for event in events] for name in Event._fields}
    return columns | {
        name: [each and round(each, count) for each in columns[name]] for name, count in digits.items()
    }


def warn_of_other_labels(scores: dict[str, Any], logs: "Sequence[Log]") -> None:
    """A misspelt label would turn its events into false alarms. That of a whole log is mostly just its file's name."""
    events = list(scores["per_class"])
    inside = {
        each.label for log in logs for each in log.intervals if each.end - each.start < len(log.samples)
    }
    others = [
        label
        for label in scores["unseen_labels"]
        if label in inside or difflib.get_close_matches(label.casefold(), [*map(str.casefold, events)], 1)
    ]
    if others:
        listed = ", ".join(others[:_LABELS_LISTED]) + " and more" * (len(others) > _LABELS_LISTED)
        warn(f"these labels count as background: {listed}. The model's events are: {', '.join(events)}.")


def print_event_scores(scores: dict[str, Any]) -> None:
    from echomote.report.event_scores import class_table

    if len(scores["per_class"]) > 1 and scores["reported"] + scores["events"]:
        say()
        print_table(*class_table(scores))
