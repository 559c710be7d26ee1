"""`echomote evaluate`."""

from functools import partial
from typing import Any

from echomote.cli.describe_model import model_facts, model_summary
from echomote.cli.events import Listening, print_event_scores, warn_of_other_labels
from echomote.cli.files import check_output, open_model, read_for, require_labels
from echomote.cli.options import AsJson, DataPath, ModelFile, Part, ReportFile, with_flags
from echomote.cli.output import counted, print_facts, print_json, tell
from echomote.cli.reading import reading_keywords


@with_flags(listening=Listening, reading=reading_keywords)
def evaluate(
    model: ModelFile,
    path: DataPath,
    *,
    part: Part = None,
    report: ReportFile = None,
    as_json: AsJson = False,
    listening: Listening,
    reading: dict[str, Any],
) -> None:
    """Score a model on labelled data; or with --events, on whole logs with labelled intervals or none."""
    from echomote.report.event_scores import event_facts

    if report:
        check_output(report, "--report", [model, path])
    estimator, task = open_model(model)
    parts: Any
    if listening.events:
        hearing = listening.hear(estimator, path, reading, part)
        scores, tested, parts = (
            hearing.scores(),
            counted(len(hearing.logs), "logs"),
            [log.part for log in hearing.logs],
        )
        warn_of_other_labels(scores, hearing.logs)
        about = {"recordings": len(hearing.logs), "channels": estimator.model_.signal.channels}
        facts, sections, print_scores = (
            event_facts(scores),
            partial(_event_sections, hearing),
            print_event_scores,
        )
    else:
        data = read_for(estimator, path, reading, part)
        require_labels(data, path)
        scores, tested, parts = task.score(estimator, data), counted(len(data), data.unit), data.parts
        about = {"recordings": len(data), "channels": data.channels, "classes": data.classes}
        facts, sections, print_scores = (
            task.headline(scores),
            partial(task.sections, estimator, data),
            task.print_scores,
        )
    if parts is not None and len(set(parts)) > 1:
        tell("this scores the data's training part too. Pass --part test to leave it out.", "note")
    facts |= {"Tested on": f"{tested} from {path.resolve().name}"}
    if report:
        from echomote.report.page import write_report

        described = model_facts(model_summary(estimator, task)) | facts
        write_report(report, model.name, described, sections(scores), estimator.notes_)
    if as_json:
        print_json(about | scores)
        return
    print_facts(facts | {"Report": report})
    print_scores(scores)


def _event_sections(hearing: Any, scores: dict[str, Any]) -> Any:
    from echomote.report.events import event_sections

    return event_sections(hearing, scores)
