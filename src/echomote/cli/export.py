"""`echomote export`."""

from pathlib import Path
from typing import Annotated

import typer

from echomote.cli.options import AsJson, Firmware, ModelFile, option, with_flags
from echomote.cli.output import print_json, say


@with_flags(firmware=Firmware)
def export(
    model: ModelFile,
    *,
    output: Annotated[Path, option("DIR", "The folder to write into.", None, "--output", "-o")] = Path(),
    name: Annotated[
        str | None,
        option("NAME", "Names the files and functions. Default: the model file's.", None, "--name"),
    ] = None,
    format: Annotated[
        str, option("c|arduino|cmake", "Two plain files, or a library in DIR/NAME (cmake: ESP-IDF too).")
    ] = "c",
    self_test: Annotated[
        bool,
        typer.Option("--self-test", help="Add NAME_self_test(), to check known answers on a real board."),
    ] = False,
    as_json: AsJson = False,
    firmware: Firmware,
) -> None:
    """Write a model as dependency-free C."""
    from echomote import api
    from echomote.codegen.text import safe_name

    name = safe_name(model.stem) if name is None else name
    paths = api.export(
        api.load(model), output, name=name, format=format.lower(), self_test=self_test, **firmware.keywords()
    )
    if as_json:
        print_json({"name": name, "files": [str(path) for path in paths]})
    else:
        say("\n".join(map(str, paths)))
