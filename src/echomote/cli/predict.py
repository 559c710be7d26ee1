"""`echomote predict`."""

from typing import Any

from echomote.cli.files import open_model, read_for
from echomote.cli.options import AsJson, DataPath, ModelFile, Part
from echomote.cli.output import print_csv, print_json
from echomote.cli.reading import with_reading_options


@with_reading_options
def predict(
    model: ModelFile, path: DataPath, *, part: Part = None, as_json: AsJson = False, reading: dict[str, Any]
) -> None:
    """Print a model's answers as CSV: a row a recording, or a window of a log."""
    estimator, task = open_model(model)
    data = read_for(estimator, path, reading, part)
    columns = task.predict(estimator, data)
    if as_json:
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        print_json({"recordings": len(data), "predictions": rows})
    else:
        print_csv(columns)
