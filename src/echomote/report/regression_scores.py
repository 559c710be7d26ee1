"""A regressor's scores in words and tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np

BASELINES = {"last_value": "last value", "linear": "linear model", "mean": "training mean"}


def figure(value: float | None) -> str:
    """An NMSE is missing where the truth never varies."""
    return "-" if value is None else f"{value:.4g}"


def nmse_in_words(scores: dict[str, Any]) -> str:
    baselines = {BASELINES[name]: value for name, value in scores["baselines"].items() if value is not None}
    words = ", ".join(f"{name} {figure(value)}" for name, value in baselines.items())
    if baselines and min(baselines.values()) <= scores["nmse"]:
        words += f"; the reservoir does not beat the {min(baselines, key=lambda name: baselines[name])}"
    return words


def score_table(rows: Sequence[dict[str, Any]], key: str, most: int) -> tuple[list[str], list[list[str]]]:
    """A header and at most `most` evenly spread rows, for `by_target` or `by_horizon`."""
    header = [
        key.capitalize(),
        "RMSE",
        "MAE",
        "NMSE",
        *(BASELINES[name].capitalize() for name in rows[0]["baselines"]),
    ]
    shown = [rows[index] for index in np.unique(np.linspace(0, len(rows) - 1, most).round().astype(int))]
    return header, [
        [str(row[key]), *map(figure, [row["rmse"], row["mae"], row["nmse"], *row["baselines"].values()])]
        for row in shown
    ]
