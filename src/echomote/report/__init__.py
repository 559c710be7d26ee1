"""Scores, plots, and the HTML page that shows them."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Section:
    """One part of a report. All text is escaped; a figure is what `figures.embed` returns."""

    title: str
    text: str = ""
    figures: Sequence[str] = ()
    header: Sequence[str] = ()
    rows: Sequence[Sequence[object]] = ()
    shades: Sequence[Sequence[float]] = ()  # for each cell of `rows`: from -1 (bad) through 0 to 1 (good)
