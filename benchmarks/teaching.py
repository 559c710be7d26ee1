"""Teaching new classes, spotting the unknown, and adapting to a wearer, on the simulated Uno."""

import copy
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

import echomote as em
from benchmarks.common import parser, show, table
from benchmarks.datasets import classification, letter_split, letters
from echomote.model.dump import OVERHEAD

UNO = {"target": "uno", "max_ram": 1536}
SEEDS = range(20)
NEW_LETTERS = SHOTS = 5
ANOMALY_SETS = ("BasicMotions", "Epilepsy", "RacketSports")
ADAPTING_WINDOWS = 3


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


def wearers(folder: Path, most: int) -> str:
    data = em.read(folder / "continuous" / "watch_exercises.csv.gz", window=150, hop=75)
    estimator, rows, results = None, [], []
    for subject in np.unique(data.groups):
        others, own = data.subset(data.groups != subject), data.subset(data.groups == subject)
        if estimator is None:
            teachable = em.ESNClassifier(teachable=len(data.classes), window=150, hop=75)
            model = estimator = sized(teachable, others, groups=others.groups, sample_rate=data.sample_rate)
        else:
            model = clone(estimator).fit(
                others.X, others.y, groups=others.groups, sample_rate=data.sample_rate
            )
        logs = [np.flatnonzero(own.sources == own.sources[own.y == label][0]) for label in own.classes]
        spread = (np.arange(ADAPTING_WINDOWS) + 1) / (ADAPTING_WINDOWS + 1)
        lessons = own.subset(np.concatenate([log[(spread * len(log)).astype(int)] for log in logs]))
        test = own.subset(~np.isin(own.sources, lessons.sources))
        adapted = copy.copy(model).partial_fit(lessons.X, lessons.y)
        rows.append([model.score(test.X, test.y), adapted.score(test.X, test.y)])
        results.append(on_chip(model, test.X, most // 4, lessons))
    before, after = np.transpose(rows)
    counts = [int(each.sum()) for each in (after > before, after == before, after < before)]
    header = ["Not adapted", "Adapted", "Subjects better", "The same", "Worse"]
    return (
        f"{table(header, [[f'{before.mean():.2%}', f'{after.mean():.2%}', *counts]])}\n\n{footprint(results)}"
    )


def main() -> None:
    parts = {"letters": new_letters, "anomalies": anomalies, "wearers": wearers}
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
