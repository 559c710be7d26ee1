"""Teaching new classes, spotting the unknown, and adapting to a wearer, on the simulated Uno."""

import copy
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

import echomote as em
from benchmarks.common import parser, show, table
from benchmarks.datasets import HAPT_RATE, HAPT_WINDOW, classification, hapt, letter_split, letters
from echomote.model.dump import OVERHEAD

UNO = {"target": "uno", "max_ram": 1536}
SEEDS = range(20)
NEW_LETTERS = SHOTS = 5
ANOMALY_SETS = ("BasicMotions", "Epilepsy", "RacketSports")
ADAPTING_WINDOWS, MANY_WINDOWS = 3, 10


def sized(estimator: Any, data: em.Dataset, **fit_params: Any) -> Any:
    """What `train --target uno --max-ram 1536 --trials 0` gives."""
    return em.ESNSearch(estimator, n_trials=0, **UNO).fit(data.X, data.y, **fit_params).best_estimator_


def on_chip(model: Any, X: Sequence[Any], most: int, lessons: em.Dataset | None = None) -> Any:
    """Verifies on at most `most` of the recordings, evenly spread; 0 takes them all."""
    chosen = X[:: -(-len(X) // most) if most else 1]
    result = em.verify(model, chosen, target="uno", learn=None if lessons is None else (lessons.X, lessons.y))
    if not result.passed:
        raise SystemExit(" ".join(result.problems))
    return result


def footprint(results: Sequence[Any]) -> str:
    flash, ram, memory = (
        max(getattr(each, f"{name}_bytes") for each in results) for name in ("flash", "ram", "model")
    )
    return (
        f"At most {flash:,} B of flash, {ram:,} B of RAM and {2 * (memory + OVERHEAD):,} B of EEPROM. "
        f"{sum(each.mismatches for each in results)} mismatches in {sum(each.recordings for each in results):,} "
        "recordings on the chip."
    )


def new_letters(folder: Path, most: int) -> str:
    data, rows, results = letters(folder), [], []
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        train, _, test = (data.subset(part) for part in letter_split(data.y, seed))
        new = np.sort(rng.choice(np.unique(data.y), NEW_LETTERS, replace=False))
        shots = train.subset(
            np.concatenate([rng.choice(np.flatnonzero(train.y == each), SHOTS, False) for each in new])
        )
        model = sized(
            em.ESNClassifier(teachable=NEW_LETTERS, random_state=seed), train.subset(~np.isin(train.y, new))
        )
        unseen = np.isin(test.y, new)
        novelty = roc_auc_score(unseen, model.novelty_score(test.X))
        right = copy.copy(model).partial_fit(shots.X, shots.y).predict(test.X) == test.y
        results += [on_chip(model, test.X, most // 4), on_chip(model, test.X, most, shots)]
        # One recording is both taught and classified, so that the costs compare.
        alone = on_chip(model, shots.X[:1], 0)
        cost = alone.details["teach_cycles"], alone.cycles
        rows.append([right[unseen].mean(), right[~unseen].mean(), novelty, *cost])
    header = [
        f"{len(SEEDS)} seeds",
        "New letters",
        "Old letters",
        "AUROC before teaching",
        "Cycles to teach",
        "Cycles to classify",
    ]
    formats = (".2%", ".2%", ".4f", ",.0f", ",.0f")
    named = [(summary.__name__, summary(rows, axis=0)) for summary in (np.mean, np.min, np.max)]
    return f"{table(header, [[name, *map(format, row, formats)] for name, row in named])}\n\n{footprint(results)}"


def statistics(X: Sequence[np.ndarray]) -> np.ndarray:
    return np.array([np.concatenate([x.mean(0), x.std(0), x.min(0), x.max(0)]) for x in X])


def anomalies(folder: Path, most: int) -> str:
    rows, results = [], []
    for name in ANOMALY_SETS:
        train, test = classification(folder, name)
        classes = [train.subset(train.y == label) for label in train.classes]
        first = sized(em.ESNAnomalyDetector(false_alarm_rate=0.05), classes[0])
        detectors, figures = [clone(first).fit(normal.X) for normal in classes], []
        for detector, elsewhere, normal in zip(
            detectors, [*detectors[1:], detectors[0]], classes, strict=True
        ):
            odd, blank = test.y != normal.y[0], copy.copy(elsewhere).relearn()
            forest = IsolationForest(n_estimators=300, random_state=0).fit(statistics(normal.X))
            scores = [
                forest.score_samples(statistics(test.X)),
                detector.score_samples(test.X),
                copy.copy(blank).partial_fit(normal.X).score_samples(test.X),
            ]
            alarms = detector.predict(test.X) < 0
            figures.append(
                [*(roc_auc_score(odd, -each) for each in scores), alarms[~odd].mean(), alarms[odd].mean()]
            )
            results.append(on_chip(detector, test.X, most // 4))
        results.append(on_chip(blank, test.X, most // 4, normal))
        rows.append(np.mean(figures, axis=0))
    header = [
        "Data",
        "IsolationForest",
        "echomote",
        "echomote, relearnt on the chip",
        "False alarms",
        "Detected",
    ]
    formats = (".3f", ".3f", ".3f", ".1%", ".1%")
    named = zip([*ANOMALY_SETS, "mean"], [*rows, np.mean(rows, axis=0)], strict=True)
    return f"{table(header, [[name, *map(format, row, formats)] for name, row in named])}\n\n{footprint(results)}"


def lessons_from(own: em.Dataset, labels: Sequence[Any], count: int, logs: int = 1) -> np.ndarray:
    """Places of windows that are evenly spread over the first logs of each of these classes."""
    spread, places = (np.arange(count) + 1) / (count + 1), []
    for label in labels:
        for source in list(dict.fromkeys(own.sources[own.y == label]))[:logs]:
            log = np.flatnonzero((own.sources == source) & (own.y == label))
            places.append(log[(spread * len(log)).astype(int)])
    return np.concatenate(places)


def adaptations(own: em.Dataset) -> dict[str, tuple[list[np.ndarray], np.ndarray]]:
    """For each way to adapt, the sets of lessons to try in turn, and the windows to score."""
    labels, few = list(own.classes), ADAPTING_WINDOWS
    usual, of_both = (lessons_from(own, labels, few, logs) for logs in (1, 2))
    other_logs = ~np.isin(own.sources, own.sources[usual])

    def apart_from(lessons: np.ndarray) -> np.ndarray:
        """Windows overlap their neighbours."""
        return np.abs(np.arange(len(own))[:, None] - lessons).min(axis=1) > 1

    def of_some(count: int) -> list[np.ndarray]:
        return [lessons_from(own, np.roll(labels, turn)[:count], few) for turn in range(len(labels))]

    return {
        f"{few} of each class": ([usual], other_logs),
        f"{MANY_WINDOWS} of each class": ([lessons_from(own, labels, MANY_WINDOWS)], other_logs),
        f"{few} of one class": (of_some(1), other_logs),
        f"{few} of three classes": (of_some(3), other_logs),
        f"{few} of each, scored on the same log": ([usual], ~other_logs & apart_from(usual)),
        f"{few} of each from two logs, scored on all": ([of_both], apart_from(of_both)),
    }


def adapting(folds: Iterable[tuple[em.Dataset, em.Dataset]], most: int, window: int, rate: float) -> str:
    """Trains on each fold's first part, and adapts to each subject of its second. The model is sized once."""
    estimator, figures, results, cautious = None, defaultdict(list), [], []
    for train, tested in folds:
        known = {"groups": train.groups, "sample_rate": rate}
        if estimator is None:
            teachable = em.ESNClassifier(teachable=len(train.classes), window=window, hop=window // 2)
            model = estimator = sized(teachable, train, **known)
        else:
            model = clone(estimator).fit(train.X, train.y, **known)
        replacing = clone(estimator).set_params(teach_prior=0).fit(train.X, train.y, **known)
        cautious.append(model.model_.readout.cautious)
        for subject in np.unique(tested.groups):
            own = tested.subset(tested.groups == subject)
            ways = adaptations(own)
            for name, (tries, scored) in ways.items():
                test, lessons = own.subset(scored), [own.subset(each) for each in tries]
                hits = [hits_after(each, lessons, test) for each in (model, replacing)]
                figures[name].append(np.array([(model.predict(test.X) == test.y).sum(), *hits]) / len(test))
            (usual,), scored = next(iter(ways.values()))
            results.append(on_chip(model, own.subset(scored).X, most // 4, own.subset(usual)))
    rows = []
    for name, subjects in figures.items():
        before, after, replaced = np.transpose(subjects)
        counts = [int(each.sum()) for each in (after > before, after == before, after < before)]
        rows.append([name, f"{before.mean():.2%}", f"{after.mean():.2%}", *counts, f"{replaced.mean():.2%}"])
    header = [
        "Lessons",
        "Not adapted",
        "Adapted",
        "Subjects better",
        "The same",
        "Worse",
        "With `teach_prior=0`",
    ]
    return (
        f"{table(header, rows)}\n\nCautious models: {sum(cautious)} of {len(cautious)}. {footprint(results)}"
    )


def hits_after(model: Any, tries: Sequence[em.Dataset], test: em.Dataset) -> float:
    taught = (copy.copy(model).partial_fit(lessons.X, lessons.y) for lessons in tries)
    return float(np.mean([(each.predict(test.X) == test.y).sum() for each in taught]))


def wearers(folder: Path, most: int) -> str:
    data = em.read(folder / "continuous" / "watch_exercises.csv.gz", window=150, hop=75)
    held_out = (data.groups == subject for subject in np.unique(data.groups))
    return adapting(((data.subset(~own), data.subset(own)) for own in held_out), most, 150, data.sample_rate)


def phone_wearers(folder: Path, most: int) -> str:
    return adapting([hapt(folder)], most, HAPT_WINDOW, HAPT_RATE)


def main() -> None:
    parts = {"letters": new_letters, "anomalies": anomalies, "wearers": wearers, "hapt": phone_wearers}
    options = parser(__doc__)
    options.add_argument("--only", choices=parts)
    options.add_argument(
        "--on-chip", type=int, default=24, help="test recordings for each simulated run; 0 for all"
    )
    arguments = options.parse_args()
    warnings.simplefilter("ignore", em.EchomoteWarning)
    for name, part in parts.items():
        if arguments.only in (None, name):
            show(f"teaching-{name}", part(Path(arguments.data), arguments.on_chip), arguments.publish)


if __name__ == "__main__":
    main()
