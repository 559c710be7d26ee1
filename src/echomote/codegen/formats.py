"""Lays a model's C out as plain files, an Arduino library, or a CMake library and ESP-IDF component."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

from echomote.codegen.rendering import render
from echomote.errors import InputError
from echomote.model import Model

Files: TypeAlias = Mapping[str, str]


def _plain(model: Model, name: str, sources: Files) -> Files:
    return sources


def _arduino(model: Model, name: str, sources: Files) -> Files:
    """The Arduino tools want a sketch in a folder of its own name."""
    example = f"{name}_serial"
    self_test = f"{name}_self_test.h" in sources
    return {f"{name}/src/{file}": text for file, text in sources.items()} | {
        f"{name}/library.properties": render("templates/formats/library.properties.j2", model, name),
        f"{name}/examples/{example}/{example}.ino": render(
            "templates/formats/serial.ino.j2", model, name, self_test=self_test
        ),
    }


def _cmake(model: Model, name: str, sources: Files) -> Files:
    compiled = [file for file in sources if file.endswith(".c")]
    files = {f"{name}/{'' if file in compiled else 'include/'}{file}": text for file, text in sources.items()}
    lists = render("templates/formats/CMakeLists.txt.j2", model, name, compiled=compiled)
    return files | {f"{name}/CMakeLists.txt": lists}


FORMATS: dict[str, Callable[[Model, str, Files], Files]] = {"c": _plain, "arduino": _arduino, "cmake": _cmake}


def lay_out(model: Model, name: str, sources: Files, format: str) -> Files:
    """The text of every file, by its path within the output folder."""
    if format not in FORMATS:
        raise InputError(f"there is no format {format!r}. The formats are: {', '.join(FORMATS)}.")
    return FORMATS[format](model, name, sources)
