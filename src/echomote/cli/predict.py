"""`echomote predict`."""

from typing import Annotated, Any

import typer

from echomote.cli.events import Listening, event_columns
from echomote.cli.files import open_model, read_for
from echomote.cli.options import AsJson, DataPath, ModelFile, Part, with_flags
from echomote.cli.output import print_csv, print_json
from echomote.cli.reading import reading_keywords


@with_flags(listening=Listening, reading=reading_keywords)
def predict(
    model: ModelFile,
    path: DataPath,
    *,
    part: Part = None,
    steps: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Forecast so many steps past the end of the data.")
    ] = None,
    as_json: AsJson = False,
    listening: Listening,
    reading: dict[str, Any],
) -> None:
    """Print a model's answers as CSV: a row a recording, a window of a log, a step of a series, or an event."""
    estimator, task = open_model(model)
    if listening.events and steps is None:
        hearing = listening.hear(estimator, path, reading, part)
        count, columns = len(hearing.logs), event_columns(hearing)
    else:
        data = read_for(estimator, path, reading, part)
        count = len(data)
        columns = task.predict(estimator, data) if steps is None else task.forecast(estimator, data, steps)
    if as_json:
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        print_json({"recordings": count, "predictions": rows})
    else:
        print_csv(columns)
