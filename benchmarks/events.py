"""Events on an endless stream: found against false alarms, the cost of rest, shared windows, and long logs."""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import resample_poly
from sklearn.model_selection import train_test_split

import echomote as em
from benchmarks.common import best_time, parser, show, table
from benchmarks.datasets import HAPT_ACTIVITIES, HAPT_TEST_SUBJECTS, hapt
from echomote.report.event_scores import brief

RATES = (1, 10, 100)
SEEDS = range(3)
WAND_UNITS = np.repeat([9.80665, 180 / np.pi], 3)  # from g and radians a second
PAUSES = (50, 300)  # samples of rest between two gestures
STILL_ACTIVITIES = ("4", "5", "6")
WORD, WORD_SAMPLES = "zero", 8000
HOUR_ROWS = 360_000


@dataclass(frozen=True)
class Trial:
    events: em.Dataset
    background: list[em.Log]
    test: list[em.Log]  # the one with the events comes first
    target: str
    seed: int
    familiar: list[em.Log] | None = None  # the same without the kinds of background that training lacked

    def train(self, rate: float) -> Any:
        """What `train --background --false-alarms-per-hour --target` does with data that it does not hold out."""
        events, estimator = self.events, em.ESNClassifier(false_alarms_per_hour=rate, random_state=self.seed)
        about = {"groups": events.groups, "channels": events.channels, "sample_rate": events.sample_rate}
        search = em.ESNSearch(estimator, target=self.target)
        return search.fit(events.X, events.y, background=self.background, **about).best_estimator_


def hapt_logs(folder: Path, tested: bool) -> list[em.Log]:
    logs = em.read_logs(folder / "continuous" / "hapt")
    return [log for log in logs if (int(str(log.subject)[4:]) in HAPT_TEST_SUBJECTS) == tested]


def as_wand(log: em.Log) -> em.Log:
    samples = resample_poly(log.samples[:] * WAND_UNITS, 2, 1, padtype="line").astype(np.float32)
    intervals = tuple(em.Interval(2 * start, 2 * end, label) for start, end, label in log.intervals)
    return em.Log(log.name, samples, intervals, log.subject)


def joined(name: str, parts: list[tuple[np.ndarray, str]]) -> em.Log:
    ends = np.cumsum([len(samples) for samples, _ in parts]).tolist()
    intervals = (
        em.Interval(end - len(x), end, label) for (x, label), end in zip(parts, ends, strict=True) if label
    )
    return em.Log(name, np.concatenate([samples for samples, _ in parts], dtype=np.float32), tuple(intervals))


def wand(folder: Path, seed: int) -> Trial:
    data, rng = em.read(folder / "wild" / "edge_impulse_csv_wand"), np.random.default_rng(seed)
    places = train_test_split(np.arange(len(data)), test_size=0.25, stratify=data.y, random_state=seed)
    train, test = map(data.subset, places)
    idle = test.subset(test.y == "_idle").X

    def pause() -> tuple[np.ndarray, str]:
        return np.vstack([idle[place] for place in rng.integers(len(idle), size=2)])[
            : rng.integers(*PAUSES)
        ], ""

    gestures = [(x, str(label)) for x, label in zip(test.X, test.y, strict=True) if label[0] != "_"]
    parts = [part for at in rng.permutation(len(gestures)) for part in (pause(), gestures[at])]
    learnt, unseen = (list(map(as_wand, hapt_logs(folder, tested))) for tested in (False, True))
    return Trial(
        train, learnt, [joined("gestures", [*parts, (np.vstack(idle[:2]), "")]), *unseen], "uno", seed
    )


def unseen_words(words: list[str], seed: int) -> list[str]:
    return sorted(
        np.random.default_rng(seed).choice([word for word in words if word != WORD], 3, replace=False)
    )


def keyword(folder: Path, seed: int) -> Trial:
    train, test = em.read(folder / "sound" / "commands").official_split()
    unseen = unseen_words(list(train.classes), seed)
    others = train.subset(~np.isin(train.y, [WORD, *unseen]))
    background = [
        em.Log(*each[:2], subject=each[2]) for each in zip(others.names, others.X, others.groups, strict=True)
    ]
    spoken = [
        (np.pad(test.X[at], ((0, WORD_SAMPLES - len(test.X[at])), (0, 0))), str(test.y[at]))
        for at in np.random.default_rng(seed).permutation(len(test))
    ]
    silence = [(np.zeros((WORD_SAMPLES, 1)), "")]
    logs = [joined(", ".join(unseen), spoken + silence)]
    familiar = [joined("known words", [each for each in spoken if each[1] not in unseen] + silence)]
    return Trial(train.subset(train.y == WORD), background, logs, "cortex-m4", seed, familiar)


def proven(model: Any, logs: list[em.Log], target: str) -> Any:
    result = em.verify(model, [log.samples[:] for log in logs], target=target)
    if not result.passed or not result.keeps_up or result.details["events"] != len(model.events(logs)):
        raise SystemExit(f"the chip failed: {result}")
    return result


def alarms(scores: dict[str, Any]) -> str:
    low, high = map(brief, scores["false_alarms_per_hour_interval"])
    return f"{brief(scores['false_alarms_per_hour'])} ({low} to {high})"


def found(scores: dict[str, Any]) -> str:
    return f"{scores['found']} of {scores['events']}, {scores['found'] / scores['events']:.1%}"


def pooled(scores: list[dict[str, Any]], name: str) -> Any:
    return sum(each[name] for each in scores)


def load_when_still(model: Any, logs: list[em.Log], result: Any) -> float:
    """The mean load while people sit, stand or lie, from the share of the windows that are then scored."""
    spans = [(log, each) for log in logs for each in log.intervals if each.label in STILL_ACTIVITIES]
    hearing, hop = model.hear(logs), model.model_.stream.cut.hop
    verdicts = {id(log): each.samples for log, each in zip(logs, hearing.verdicts, strict=True)}
    scored = sum(np.ptp(verdicts[id(log)].searchsorted(each[:2])) for log, each in spans)
    share = scored * hop / sum(each.end - each.start for _, each in spans)
    return float(share * result.load + (1 - share) * result.details["load_at_rest"])


def gestures(folder: Path) -> str:
    rows, every = [], []
    for seed in SEEDS:
        trial, start = wand(folder, seed), time.perf_counter()
        model, seconds = trial.train(1), time.perf_counter() - start
        own, daily = model.score_events(trial.test[:1]), model.score_events(trial.test[1:])
        result = proven(model, trial.test[:3], trial.target)
        every.append(own | {"extra": own["reported"] - own["found"] - own["wrong"]})
        loads = (result.load, result.details["load_at_rest"], load_when_still(model, trial.test[1:], result))
        figures = [found(own), own["wrong"], every[-1]["extra"], alarms(daily), f"{own['latency_s']:.2f}"]
        costs = [f"{result.flash_bytes:,}", f"{result.ram_bytes:,}", *(f"{each:.2%}" for each in loads)]
        rows.append([seed, *figures, *costs, f"{seconds:.0f}", result.mismatches])
    header = ["Seed", "Found", "Wrong", "Extra", "False alarms an hour", "Latency, s", "Flash B", "RAM B"]
    header += ["Load in motion", "At rest", "People still", "Training, s", "Mismatches"]
    count = pooled(every, "events")
    return (
        f"{table(header, rows)}\n\nIn all, {pooled(every, 'found') / count:.1%} were found, with "
        f"{pooled(every, 'extra') / count:.1%} extra events. "
        f"The test background is {daily['background_hours']:.1f} hours."
    )


def found_at(model: Any, logs: list[em.Log], rate: float) -> float:
    """A point of the curve, which is no threshold that training could have set."""
    hearing = model.hear(logs)
    swept = (
        replace(hearing, threshold=int(each)).scores()
        for each in np.unique(hearing.verdicts[0].chances)[-2000:]
    )
    return max(each["found"] / each["events"] for each in swept if each["false_alarms_per_hour"] <= rate)


def keywords(folder: Path) -> str:
    rows, every, curve = [], [], []
    for seed in SEEDS:
        trial, start = keyword(folder, seed), time.perf_counter()
        model, seconds = trial.train(10), time.perf_counter() - start
        every.append(scores := model.score_events(trial.test))
        curve.append(found_at(model, trial.test, 10))
        result = proven(model, trial.test, trial.target)
        figures = [
            found(scores),
            scores["repeats"],
            alarms(scores),
            f"{curve[-1]:.1%}",
            f"{scores['latency_s']:.2f}",
        ]
        costs = [f"{result.flash_bytes:,}", f"{result.ram_bytes:,}", f"{result.load:.3f}"]
        rows.append([trial.test[0].name, *figures, *costs, f"{seconds:.0f}", result.mismatches])
    header = [
        "Never trained on",
        "Found",
        "Repeats",
        "False alarms an hour",
        "Found at 10 an hour",
        "Latency, s",
    ]
    header += ["Flash B", "RAM B", "Load", "Training, s", "Mismatches"]
    return (
        f"{table(header, rows)}\n\nIn all, {pooled(every, 'found') / pooled(every, 'events'):.1%} were found at "
        f"{pooled(every, 'false_alarms') / pooled(every, 'background_hours'):.1f} false alarms an hour, and "
        f"{np.mean(curve):.1%} at 10 on the curve."
    )


def rates(folder: Path) -> str:
    rows = []
    for name, trial in (("wand", wand(folder, 0)), ("zero", keyword(folder, 0))):
        for rate in RATES:
            model = trial.train(rate)
            scores, supported = model.score_events(trial.test), model.notes_["background"]["lowest_supported"]
            familiar = alarms(model.score_events(trial.familiar)) if trial.familiar else "-"
            threshold = f"{model.model_.events.threshold / 65535:.4f}"
            rows.append([name, rate, brief(supported), threshold, found(scores), alarms(scores), familiar])
    header = ["Data", "Asked", "Lowest supported", "Threshold", "Found", "Measured", "Among known words"]
    return table(header, rows)


def shared_windows(folder: Path) -> str:
    train, logs, rows = hapt(folder)[0], [], []
    for log in hapt_logs(folder, True):
        known = [each for each in log.intervals if int(each.label) <= len(HAPT_ACTIVITIES)]
        named = tuple(each._replace(label=HAPT_ACTIVITIES[int(each.label) - 1]) for each in known)
        logs.append(replace(log, intervals=named))
    for hop, smoothing in ((128, 1), (64, 1), (16, 1), (16, 8), (12, 1)):
        search = em.ESNSearch(em.ESNClassifier(window=128, hop=hop, smoothing=smoothing), target="uno")
        model = search.fit(train.X, train.y, groups=train.groups, sample_rate=50).best_estimator_
        scores, result = model.score_events(logs), em.verify(model, [logs[0].samples[:5000]], target="uno")
        figures = [f"{scores['time_right']:.1%}", brief(scores["flickers_per_hour"])]
        costs = [
            model.model_.reservoir.units,
            f"{result.ram_bytes:,}",
            f"{result.load:.2%}",
            result.mismatches,
        ]
        rows.append([hop, smoothing, *figures, *costs])
    return table(
        ["Hop", "Smoothing", "Time right", "Flickers an hour", "Units", "RAM B", "Load", "Mismatches"], rows
    )


def peak_megabytes(*arguments: Any) -> tuple[float, dict[str, Any]]:
    """A fresh interpreter starts it, as a child inherits its parent's peak."""
    measure = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); "
    measure += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
    command = [sys.executable, "-c", measure, sys.executable, "-m", "echomote", *map(os.fspath, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return int(done.stderr.split()[-1]) / 1024, json.loads(done.stdout)


def long_logs(folder: Path) -> str:
    trial, rows = wand(folder, 0), []
    windows = trial.train(1)
    trigger = em.ESNClassifier(trigger=True).fit(trial.events.X, trial.events.y, sample_rate=100)
    hour = np.vstack([log.samples for log in trial.test])[:HOUR_ROWS].round(3)
    with tempfile.TemporaryDirectory() as scratch:
        for hours in (1, 10):
            frame = pd.DataFrame(np.tile(hour, (hours, 1)), columns=trial.events.channels)
            frame.set_axis(10 * frame.index).to_csv(path := Path(scratch, "log.csv"), index_label="timestamp")
            reading, logs = best_time(lambda: em.read_logs(path), 1), em.read_logs(path)
            for name, model in (("the wand's, above", windows), ("512 float units with a trigger", trigger)):
                em.save(model, saved := Path(scratch, "model.mote"))
                seconds = best_time(lambda: model.score_events(logs))  # noqa: B023
                peak, scores = peak_megabytes("evaluate", saved, path, "--events", "--json")
                rows.append(
                    [name, scores["samples"] // HOUR_ROWS, f"{reading:.1f}", f"{seconds:.2f}", f"{peak:.0f}"]
                )
    return table(["Model", "Hours", "Reading, s", "After reading, s", "Peak memory, MB"], sorted(rows))


def main() -> None:
    parts = {
        "wand": gestures,
        "keyword": keywords,
        "rates": rates,
        "windows": shared_windows,
        "logs": long_logs,
    }
    options = parser(__doc__)
    options.add_argument("--only", choices=parts)
    arguments = options.parse_args()
    warnings.simplefilter("ignore", em.EchomoteWarning)
    for name, part in parts.items():
        if arguments.only in (None, name):
            show(f"events-{name}", part(Path(arguments.data)), arguments.publish)


if __name__ == "__main__":
    main()
