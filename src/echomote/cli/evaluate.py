"""`echomote evaluate`."""

from typing import Any

from echomote.cli.describe_model import model_facts, model_summary
from echomote.cli.files import check_output, open_model, read_for, require_labels
from echomote.cli.options import AsJson, DataPath, ModelFile, Part, ReportFile, with_flags
from echomote.cli.output import counted, print_facts, print_json, tell
from echomote.cli.reading import reading_keywords


@with_flags(reading=reading_keywords)
def evaluate(
    model: ModelFile,
    path: DataPath,
    *,
    part: Part = None,
    report: ReportFile = None,
    as_json: AsJson = False,
    reading: dict[str, Any],
) -> None:
    """Score a model on labelled data."""
    if report:
        check_output(report, "--report", [model, path])
    estimator, task = open_model(model)
    data = read_for(estimator, path, reading, part)
    require_labels(data, path)
    if data.parts is not None and len(set(data.parts)) > 1:
        tell("this scores the data's training part too. Pass --part test to leave it out.", "note")
    scores = task.score(estimator, data)
    facts = task.headline(scores) | {
        "Tested on": f"{counted(len(data), data.unit)} from {path.resolve().name}"
    }
    if report:
        from echomote.report.page import write_report

        about = model_facts(model_summary(estimator, task)) | facts
        write_report(report, model.name, about, task.sections(estimator, data, scores), estimator.notes_)
    if as_json:
        print_json({"recordings": len(data), "channels": data.channels, "classes": data.classes} | scores)
        return
    print_facts(facts | {"Report": report})
    task.print_scores(scores)
