"""`echomote targets`."""

from typing import Any

from echomote.cli.options import AsJson
from echomote.cli.output import print_json, print_table, say

_FIELDS = ("name", "description", "flash_bytes", "ram_bytes", "clock_hz", "unit")


def targets(as_json: AsJson = False) -> None:
    """List the chips, and which have their tools installed."""
    from echomote.targets.chips import TARGETS, install_line

    chips: list[dict[str, Any]] = [
        {field: getattr(chip, field) for field in _FIELDS}
        | {"simulated": chip.runnable, "missing_tools": chip.missing_tools()}
        | {"installed": chip.runnable and not chip.missing_tools()}
        for chip in TARGETS.values()
    ]
    if as_json:
        print_json({"targets": chips})
        return
    rows = []
    for chip in chips:
        figures = [_size(chip["flash_bytes"]), _size(chip["ram_bytes"]), f"{chip['clock_hz'] / 1e6:g}"]
        tools = "ready" if chip["installed"] else "missing" if chip["simulated"] else "-"
        rows.append(
            [chip["name"], chip["description"], *(["-"] * 3 if chip["name"] == "host" else figures), tools]
        )
    print_table(["Target", "Chip", "Flash", "RAM", "MHz", "Tools"], rows, left=(0, 1, 5))
    if missing := [program for chip in chips for program in chip["missing_tools"]]:
        say(f"\nOnly `verify` needs the tools. On Debian or Ubuntu:\n  {install_line(missing)}")


def _size(size: int) -> str:
    return f"{size} B" if size < 1 << 10 else f"{size / 1024:g} kB" if size < 1 << 20 else f"{size >> 20} MB"
