"""The figures of events and of a stream, in words for the terminal and the report."""

from collections.abc import Mapping
from typing import Any

from echomote.model import Model
from echomote.model.probability import CERTAIN
from echomote.model.stream import Windows
from echomote.report.scores import wilson_interval


def duration(hours: float) -> str:
    return (
        f"{hours:,.1f} hours"
        if hours >= 1
        else f"{60 * hours:.1f} minutes"
        if hours >= 1 / 60
        else f"{3600 * hours:.2g} s"
    )


def brief(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 10 else f"{rate:.2g}"


def found_in_words(found: int, events: int) -> str:
    low, high = wilson_interval(found, events)
    return f"{found:,} of {events:,} events, {found / events:.1%} (95% interval {low:.1%} to {high:.1%})"


def event_facts(scores: Mapping[str, Any]) -> dict[str, str]:
    facts = {}
    if "time_right" in scores:
        hourly = f", {brief(scores['flickers_per_hour'])} an hour" if scores["flickers_per_hour"] else ""
        facts["Right"] = f"{scores['time_right']:.1%} of the labelled time"
        facts["Flickers"] = f"{scores['flickers']:,} changes to a wrong answer{hourly}"
    if scores["events"]:
        facts["Found"] = found_in_words(scores["found"], scores["events"])
        facts["Others"] = (
            f"{scores['missed']:,} missed, {scores['wrong']:,} of the wrong class; {scores['repeats']:,} repeated"
        )
    if scores["latency_s"] is not None:
        facts["Latency"] = (
            f"{scores['latency_s']:.2f} s is the median, and {scores['worst_latency_s']:.2f} s the longest"
        )
    if hours := scores["background_hours"]:
        low, high = map(brief, scores["false_alarms_per_hour_interval"])
        facts["False alarms"] = (
            f"{brief(scores['false_alarms_per_hour'])} an hour (95% interval {low} to {high}): "
            f"{scores['false_alarms']:,} in {duration(hours)}"
        )
    elif hours is None:
        facts["False alarms"] = (
            f"{scores['false_alarms']:,}; to count them by the hour, train with --sample-rate"
        )
    else:
        facts["False alarms"] = "unknown, as every sample belongs to an event"
    return facts


def class_table(scores: Mapping[str, Any]) -> tuple[list[str], list[list[str]]]:
    names = ("events", "found", "missed", "wrong", "false_alarms")
    rows = [[label, *(f"{row[name]:,}" for name in names)] for label, row in scores["per_class"].items()]
    return ["Class", *(name.replace("_", " ").capitalize() for name in names)], rows


def stream_summary(model: Model, notes: Mapping[str, Any]) -> dict[str, Any]:
    """JSON, with lengths in samples."""
    assert model.stream is not None and model.decision is not None
    cut, stream = model.stream.cut, dict[str, Any]()
    stream["cut"] = "windows" if isinstance(cut, Windows) else "trigger"
    if isinstance(cut, Windows):
        stream |= {
            "window": model.samples_for(cut.length),
            "hop": model.samples_for(cut.hop + 1) - model.samples_for(1),
        }
    if events := model.events:
        stream |= {"events": list(map(str, model.decision.labels[: events.classes]))}
        stream |= {
            "nothing": list(map(str, notes.get("nothing", ()))),
            "threshold": events.threshold / CERTAIN,
        }
    background = notes.get("background")
    return {"stream": stream, "background": background if events and isinstance(background, dict) else None}


def stream_facts(summary: Mapping[str, Any]) -> dict[str, str]:
    stream, background = summary["stream"], summary["background"]
    cut = (
        f"windows of {stream['window']:,} samples, every {stream['hop']:,}"
        if "hop" in stream
        else "a trigger"
    )
    facts = {"Stream": cut}
    if "events" in stream:
        digits = 3 if stream["threshold"] < 0.99 else 5
        facts["Stream"] += (
            f"; one report for each event whose probability reaches {stream['threshold']:.{digits}g}"
        )
        facts["Events"] = ", ".join(stream["events"])
        facts["Nothing"] = ", ".join(stream["nothing"] + ["the background"] * bool(background))
    if not background:
        cure = "`evaluate --events` measures them" + ", and `train --background` keeps them down" * (
            summary["task"] == "classify"
        )
        return facts | {"False alarms": f"unknown. {cure}"}
    asked, lowest = background["false_alarms_per_hour"], background["lowest_supported"]
    facts["False alarms"] = (
        f"set for {asked:g} an hour; it gave {background['held_out_false_alarms']:,} in "
        f"{duration(background['held_out_hours'])} of background, held out by {background['held_out_by']}"
    ) + f". That is too little: it supports {brief(lowest)} an hour" * (lowest > asked)
    return facts
