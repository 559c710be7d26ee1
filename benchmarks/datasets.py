"""The public data sets that the benchmarks share. Where one is absent, aeon's loader downloads it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.model_selection import train_test_split

from benchmarks.common import CACHE
from echomote.data import Dataset, read
from echomote.data.pieces import default_channels

CLASSIFICATION = (
    "BasicMotions",
    "CricketX",
    "ECG200",
    "ERing",
    "Epilepsy",
    "GunPoint",
    "JapaneseVowels",
    "Libras",
    "NATOPS",
    "PickupGestureWiimoteZ",
    "RacketSports",
    "SonyAIBORobotSurface2",
    "UWaveGestureLibrary",
)
MORE_CLASSIFICATION = (
    "ACSF1",
    "ArrowHead",
    "CBF",
    "Car",
    "Computers",
    "EOGVerticalSignal",
    "Fungi",
    "GestureMidAirD2",
    "ItalyPowerDemand",
    "Lightning2",
    "MelbournePedestrian",
    "PigCVP",
    "Plane",
    "ShapeletSim",
    "ToeSegmentation1",
    "WordSynonyms",
    "Worms",
)
ALL_SETS = tuple(sorted(CLASSIFICATION + MORE_CLASSIFICATION))
HAPT_ACTIVITIES = ("walking", "upstairs", "downstairs", "sitting", "standing", "lying")
HAPT_TEST_SUBJECTS = (2, 4, 9, 10, 12, 13, 18, 20, 24)
HAPT_WINDOW = 128
HAPT_RATE = 50


def _download(name: str, split: str | None) -> Dataset:
    from aeon.datasets import load_classification

    X, y = load_classification(
        name, split=split, extract_path=str(CACHE / "aeon"), load_equal_length=False, load_no_missing=False
    )
    recordings = [np.ascontiguousarray(x.T, dtype=float) for x in X]
    return Dataset(X=recordings, y=np.asarray(y, dtype=str), channels=default_channels(len(X[0])))


def classification(folder: Path, name: str) -> tuple[Dataset, Dataset]:
    """The official (train, test) parts of one of the 30 sets."""
    path = Path(folder) / ("classification" if name in CLASSIFICATION else "classification_more") / name
    if not path.is_dir():
        return _download(name, "train"), _download(name, "test")
    split = read(path).official_split()
    if split is None:
        raise SystemExit(f"{path} needs both {name}_TRAIN and {name}_TEST.")
    return split


def letters(folder: Path, padded: bool = False) -> Dataset:
    """Character Trajectories. UCI's rows of zeros give the label away, so they come only on request."""
    path = Path(folder) / "character_trajectories"
    file = path / "CharacterTrajectories.ts"
    data = read(file) if file.exists() else _download("CharacterTrajectories", None)
    if not file.exists():
        data = replace(data, X=[_without_padding(x) for x in data.X])
    if not padded:
        return data
    if not (path / "padding.csv").exists():
        raise SystemExit(f"The padded letters need {path / 'padding.csv'}.")
    padding = np.loadtxt(path / "padding.csv", delimiter=",", skiprows=1, dtype=int)
    return replace(data, X=[np.pad(x, (rows, (0, 0))) for x, rows in zip(data.X, padding, strict=True)])


def _without_padding(recording: np.ndarray) -> np.ndarray:
    written = np.flatnonzero(np.nan_to_num(recording).any(axis=1))
    return recording[written[0] : written[-1] + 1]


def letter_split(y: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Stratified (train, validation, test) positions: 55%, 25% and 20%."""
    y = np.asarray(y)
    rest, test = train_test_split(np.arange(len(y)), test_size=0.2, stratify=y, random_state=seed)
    train, validation = train_test_split(rest, test_size=0.25 / 0.8, stratify=y[rest], random_state=seed)
    return train, validation, test


def hapt(folder: Path) -> tuple[Dataset, Dataset]:
    """The six activities in windows of 128 samples every 64, as (training subjects, test subjects)."""
    path, windows, labels, subjects, logs = Path(folder) / "continuous" / "hapt", [], [], [], []
    if not path.is_dir():
        raise SystemExit(f"This needs the logs of UCI's data set 341 in {path}.")
    intervals = np.loadtxt(next(path.glob("labels.txt*")), dtype=int)
    for log, subject in np.unique(intervals[:, :2], axis=0):
        files = (next(path.glob(f"{sensor}_exp{log:02}_*")) for sensor in ("acc", "gyro"))
        samples = np.hstack([np.loadtxt(file, dtype=np.float32) for file in files])
        for activity, first, last in intervals[(intervals[:, 0] == log) & (intervals[:, 2] <= 6), 2:]:
            for start in range(first - 1, last - HAPT_WINDOW + 1, HAPT_WINDOW // 2):
                windows.append(samples[start : start + HAPT_WINDOW])
                labels.append(HAPT_ACTIVITIES[activity - 1])
                subjects.append(subject)
                logs.append(log)
    origins = {"groups": np.array(subjects), "sources": np.array(logs)}
    data = Dataset(X=windows, y=np.array(labels), channels=default_channels(6), **origins)
    tested = np.isin(subjects, HAPT_TEST_SUBJECTS)
    return data.subset(np.flatnonzero(~tested)), data.subset(np.flatnonzero(tested))
