"""`echomote inspect`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from echomote.cli.describe_data import data_summary, print_data, read_to_inspect
from echomote.cli.describe_model import model_facts, model_summary, print_front, settings_in_words
from echomote.cli.files import open_model
from echomote.cli.options import AsJson, option, with_flags
from echomote.cli.output import print_facts, print_json
from echomote.cli.reading import reading_keywords


@with_flags(reading=reading_keywords)
def inspect(
    path: Annotated[Path, typer.Argument(metavar="DATA_OR_MODEL", help="Recordings, or a .mote file.")],
    *,
    task: Annotated[str | None, option("TASK", "Read the data as for this task.", None, "--task")] = None,
    as_json: AsJson = False,
    reading: dict[str, Any],
) -> None:
    """Say how data was understood, or what a model holds."""
    if _is_model(path):
        _inspect_model(path, as_json)
    elif as_json:
        print_json(data_summary(read_to_inspect(path, task, **reading)))
    else:
        print_data(read_to_inspect(path, task, **reading))


def _is_model(path: Path) -> bool:
    if path.suffix.lower() == ".mote" or not path.is_file():
        return path.suffix.lower() == ".mote"
    with path.open("rb") as file:
        return file.read(32)[8:].startswith(b'{"__metadata__"')


def _inspect_model(path: Path, as_json: bool) -> None:
    summary = model_summary(*open_model(path))
    if as_json:
        print_json(summary | summary.get("trained", {}))
        return
    trained = summary.get("trained", {})
    reading = {name: value for name, value in summary.get("reading", {}).items() if name != "channels"}
    facts = {
        "Accuracy": f"{trained['accuracy']:.1%} when it was trained" if "accuracy" in trained else "",
        "NMSE": f"{trained['nmse']:.4g} when it was trained" if "nmse" in trained else "",
        "Reads with": settings_in_words(reading),
    }
    print_facts(model_facts(summary) | facts)
    print_front(summary)
