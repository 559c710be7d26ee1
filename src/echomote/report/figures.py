"""Plots, as images that sit inside the page."""

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from echomote.model import Array

ACCENT, MUTED, ALARM = "#1f6feb", "#9aa4af", "#d1242f"
CHANNELS_DRAWN = 10
_POINTS_DRAWN = 600
_LONGEST_TITLE = 34
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "xtick.color": "#57606a",
    "ytick.color": "#57606a",
    "legend.frameon": False,
    "lines.linewidth": 1.0,
    "svg.fonttype": "none",  # the browser draws the text, so it has every script's letters
    "svg.hashsalt": "echomote",
    "text.parse_math": False,
    "text.usetex": False,
}


@contextmanager
def drawing(height: float, width: float = 9.0) -> Iterator[Figure]:
    """A figure in the report's style, in inches. Call `embed` inside the block."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield Figure((width, height), layout="constrained")


def embed(figure: Figure) -> str:
    """The source of an <img>, in which nothing can run."""
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def short(text: object) -> str:
    """Users' text, brief enough for a plot, and without the control characters that XML forbids."""
    printable = "".join(letter if letter.isprintable() else " " for letter in str(text))
    return printable if len(printable) <= _LONGEST_TITLE else printable[: _LONGEST_TITLE - 1] + "…"


def recordings(
    titled: Sequence[tuple[str, Array]], channels: Sequence[str], sample_rate: float | None
) -> str:
    """A panel a recording. Channels are scaled alike in all panels, so that both shape and size compare."""
    columns = 3 if len(titled) != 4 else 4
    rows = -(-len(titled) // columns)
    drawn = [values[:: -(-len(values) // _POINTS_DRAWN), :CHANNELS_DRAWN] for _, values in titled]
    pooled = np.concatenate(drawn)
    centre, spread = pooled.mean(axis=0), pooled.std(axis=0)
    with drawing(1.65 * rows + 0.6) as figure:
        panels = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
        for panel, (title, whole), values in zip(panels, titled, drawn, strict=False):
            time = np.linspace(0, len(whole) - 1, len(values)) / (sample_rate or 1)
            scaled = (values - centre) / np.where(spread > 0, spread, 1)
            lines = panel.plot(time, scaled, marker="." if len(values) < 3 else "")
            panel.set_title("\n".join(map(short, title.split("\n", 1))), loc="left")
        for panel in panels[len(titled) :]:
            panel.remove()
        figure.supxlabel("seconds" if sample_rate else "samples", fontsize=9)
        names = [short(name) for name in channels[:CHANNELS_DRAWN]]
        figure.legend(lines, names, loc="outside upper right", ncols=6)
        return embed(figure)
