"""Puts sections together as one HTML page that needs no other file, no script and no network."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from echomote.files import write_atomically
from echomote.report import Section
from echomote.report.training import training_sections
from echomote.version import __version__

_HEADLINES = ("Right", "Found", "Accuracy", "NMSE")


def write_report(
    path: Path, title: str, facts: Mapping[str, object], sections: Sequence[Section], notes: dict[str, Any]
) -> None:
    """`sections` are the task's own. Those on the search and the chip come from the model's `notes`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("echomote.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("page.html.j2").render(
        title=title,
        version=__version__,
        headlines={name: facts[name] for name in _HEADLINES if name in facts},
        facts={name: value for name, value in facts.items() if value and name not in _HEADLINES},
        sections=[*sections, *training_sections(notes)],
    )
    write_atomically({path: page.encode(errors="replace")})
