"""The report's sections for whole logs that were run as streams."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from echomote import compute, engine
from echomote.estimators.hearing import Hearing
from echomote.model.probability import CERTAIN, as_threshold
from echomote.report import Section
from echomote.report.event_scores import brief, class_table
from echomote.report.figures import ACCENT, ALARM, MUTED, drawing, embed, short
from echomote.training.events.scores import FALSE_ALARM, FOUND, MISSED, REPEAT, WRONG

_THRESHOLDS = expit(np.arange(-4, 11.1, 0.5))
_LISTED, _DRAWN, _LOGS_DRAWN = 12, 6, 12
_POINTS_DRAWN, _CHANNELS_DRAWN = 900, 10
_MARKS = {FOUND: ("|", ACCENT), MISSED: ("o", "#bf8700"), WRONG: ("s", "#8250df"), REPEAT: ("+", "#57606a")}
_MARKS[FALSE_ALARM] = ("x", ALARM)


class _Moment(NamedTuple):
    outcome: str
    log: int
    sample: int
    label: str
    confidence: float


def event_sections(hearing: Hearing, scores: dict[str, Any]) -> list[Section]:
    header, rows = class_table(scores)
    moments = _moments(hearing)
    sections = [Section("Events", "Each labelled event is found, missed or wrong.", header=header, rows=rows)]
    sections += [_trade(hearing, scores)] * all(answer >= 0 for answer in hearing.labels)
    return [*sections, _time_line(hearing, moments), _worst(hearing, moments)]


def _trade(hearing: Hearing, scores: dict[str, Any]) -> Section:
    assert hearing.model.stream is not None
    thresholds = _THRESHOLDS[hearing.model.stream.min_confidence <= _THRESHOLDS]
    swept = [replace(hearing, threshold=as_threshold(each)).scores() for each in thresholds]
    key = "false_alarms_per_hour" if scores["background_hours"] else "false_alarms"
    alarms, title = (
        [each[key] for each in swept],
        "false alarms" + " an hour" * bool(scores["background_hours"]),
    )

    def lost(of: dict[str, Any]) -> float:
        return 100 * (1 - of["found"] / max(of["events"], 1))  # type: ignore[no-any-return]

    with drawing(3.2) as figure:
        panel = figure.subplots()
        if scores["events"]:
            panel.plot(alarms, list(map(lost, swept)), ".-", color=MUTED)
            panel.plot(scores[key], lost(scores), "o", color=ACCENT, label="as it was run", clip_on=False)
            panel.set(xlabel=title, ylabel="% of the events not found", ylim=(0, None))
            panel.set_xscale("symlog", linthresh=(least := min(filter(None, alarms), default=1)))
            panel.set_xlim(-least / 10, 1.3 * max(*alarms, 10 * least))
            panel.xaxis.set_major_formatter("{x:g}")
            panel.legend()
        else:
            panel.plot(thresholds, alarms, ".-", color=MUTED)
            panel.set(xlabel="threshold", ylabel=title, xscale="logit", ylim=(0, None))
        plot = embed(figure)
    rows = [
        [
            f"{threshold:.5f}",
            f"{as_threshold(threshold):,}",
            f"{100 - lost(each):.1f}%" if each["events"] else "-",
            brief(each[key]),
        ]
        for threshold, each in list(zip(thresholds, swept, strict=True))[::2]
    ]
    text = "A higher threshold gives fewer false alarms and more misses. Pick one on other logs than those you quote."
    return Section("The threshold", text, [plot], ["Threshold", "In C", "Found", title.capitalize()], rows)


def _moments(hearing: Hearing) -> list[_Moment]:
    moments = []
    for number, (own, matching) in enumerate(zip(hearing.verdicts, hearing.matchings(), strict=True)):
        for sample, _, answer, chance, outcome in zip(*hearing.reported(own), matching.reports, strict=True):
            moments.append(
                _Moment(outcome, number, int(sample), str(hearing.labels[answer]), chance / CERTAIN)
            )
        for start, end, answer, outcome in zip(*matching.truth[:3], matching.outcomes, strict=True):
            if outcome == MISSED:
                near = slice(*own.samples.searchsorted([start, end + hearing.span]))
                best = own.chances[near][own.answers[near] == answer].max(initial=0)
                moments.append(
                    _Moment(MISSED, number, int(end) - 1, str(hearing.labels[answer]), best / CERTAIN)
                )
    return moments


def _time_line(hearing: Hearing, moments: list[_Moment]) -> Section:
    rate = hearing.model.signal.sample_rate
    faults = np.bincount([each.log for each in moments if each.outcome != FOUND], minlength=len(hearing.logs))
    drawn = np.sort(np.argsort(-faults, kind="stable")[:_LOGS_DRAWN]).tolist()
    unit = 60 * rate if rate else 1
    with drawing(0.3 * len(drawn) + 1.1) as figure:
        panel = figure.subplots()
        panel.hlines(range(len(drawn)), 0, [len(hearing.logs[log].samples) / unit for log in drawn], MUTED)
        for outcome, (marker, colour) in _MARKS.items():
            if own := [
                (each.sample / unit, drawn.index(each.log))
                for each in moments
                if each.outcome == outcome and each.log in drawn
            ]:
                points = np.transpose(own[:: -(-len(own) // _POINTS_DRAWN)])
                panel.plot(*points, marker, color=colour, fillstyle="none", label=outcome)
        panel.set_yticks(range(len(drawn)), [short(hearing.logs[log].name) for log in drawn])
        panel.set(xlabel="minutes" if rate else "samples", ylim=(len(drawn) - 0.5, -0.5))
        if panel.get_legend_handles_labels()[0]:
            figure.legend(loc="outside upper right", ncols=5)
        plot = embed(figure)
    text = (
        f"The {len(drawn)} logs with the most faults."
        if len(drawn) < len(hearing.logs)
        else "A line for each log."
    )
    return Section("Time line", text, [plot])


def _worst(hearing: Hearing, moments: list[_Moment]) -> Section:
    """The surest false reports and the clearest misses, in turn."""
    false = sorted(
        (each for each in moments if each.outcome in (FALSE_ALARM, WRONG)), key=lambda each: -each.confidence
    )
    missed = sorted((each for each in moments if each.outcome == MISSED), key=lambda each: each.confidence)
    ranked = sorted([*enumerate(false), *enumerate(missed)], key=lambda pair: pair[0])
    if not (worst := [moment for _, moment in ranked[:_LISTED]]):
        return Section("Worst moments", "There were no false alarms, and no event was missed or wrong.")
    drawn = worst[:_DRAWN]
    rows = -(-len(drawn) // 3)
    with drawing(2.3 * rows + 0.3) as figure:
        for moment, part in zip(drawn, figure.subfigures(rows, 3, squeeze=False).ravel(), strict=False):
            _draw(hearing, moment, *part.subplots(2, sharex=True, height_ratios=(2, 1)))
        plot = embed(figure)
    table = [
        [
            hearing.logs[each.log].name,
            _when(hearing, each),
            each.outcome,
            each.label,
            f"{each.confidence:.2%}",
        ]
        for each in worst
    ]
    text = "The signal, and under it the probability of the likeliest answer. Labelled events are shaded."
    return Section("Worst moments", text, [plot], ["Log", "At", "What", "Class", "Probability"], table)


def _when(hearing: Hearing, moment: _Moment) -> str:
    seconds = hearing.seconds(hearing.logs[moment.log], moment.sample)
    return f"sample {moment.sample:,}" if seconds is None else f"{seconds:,.1f} s"


def _draw(hearing: Hearing, moment: _Moment, above: Any, below: Any) -> None:
    model, log, own = hearing.model, hearing.logs[moment.log], hearing.verdicts[moment.log]
    start, end = max(moment.sample - 2 * hearing.span, 0), min(moment.sample + hearing.span, len(log.samples))
    samples, rate = log.samples[start:end], model.signal.sample_rate or 1
    edges = ((start - moment.sample) / rate, (end - moment.sample) / rate)
    if model.front_end and len(samples) >= model.front_end.span:
        levels = compute.steps(model, engine.pack([samples])).values
        above.imshow(levels.T, "magma", aspect="auto", origin="lower", extent=(*edges, 0, 1))
    else:
        values = samples[:: -(-len(samples) // _POINTS_DRAWN), :_CHANNELS_DRAWN]
        spread = values.std(axis=0)
        above.plot(
            np.linspace(*edges, len(values)), (values - values.mean(axis=0)) / np.where(spread, spread, 1)
        )
    near = slice(*own.samples.searchsorted([start, end]))
    below.plot((own.samples[near] - moment.sample) / rate, own.chances[near] / CERTAIN, ".-", color=ACCENT)
    if threshold := hearing.threshold or (model.events and model.events.threshold):
        below.axhline(threshold / CERTAIN, color=ALARM, linestyle=":")
    for first, last in zip(*hearing.truth(log)[:2], strict=True):
        if first < end and last > start:
            below.axvspan(
                (first - moment.sample) / rate,
                (last - moment.sample) / rate,
                color=MUTED,
                alpha=0.3,
                linewidth=0,
            )
    above.set_yticks([])
    above.set_title(
        f"{moment.outcome}: {short(moment.label)}\n{short(log.name)}, {_when(hearing, moment)}", loc="left"
    )
    below.set(xlim=edges, ylim=(-0.05, 1.05), xlabel="seconds" if model.signal.sample_rate else "samples")
