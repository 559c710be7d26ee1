"""Builds a C program for any target, runs it there, and measures it. support/probe.h is the C side."""

import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from echomote.errors import BudgetError
from echomote.targets import qemu, simavr
from echomote.targets.chips import Target, get_target
from echomote.targets.processes import SUPPORT, failure, run_tool

RUN_SECONDS = 600.0

# As Arduino builds, less link-time optimisation, which would move work across the probe's marks.
# No flag keeps floats from being fused: the exported C must see to that itself.
_FLAGS = ("-std=gnu99", "-Os", "-ffunction-sections", "-fdata-sections", "-fno-common")
_BARE_FLAGS = ("-fno-stack-protector", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
_DOES_NOT_FIT = re.compile(r"overflowed|will not fit|not within region|relocation truncated|is too large")

# A run logs pairs of little-endian uint32: a slot and its ticks, or one of these tags and its value.
_OVERHEAD, _STACK, _ENDING = 0xFD, 0xFE, 0xFF

Fault = Literal["crash", "stack overflow"]


@dataclass(frozen=True)
class Sizes:
    flash_bytes: int
    static_ram_bytes: int


@dataclass(frozen=True)
class Cost:
    """What one slot measured, in the target's unit."""

    each: np.ndarray  # in the order of the calls

    @property
    def calls(self) -> int:
        return len(self.each)

    @property
    def total(self) -> int:
        return int(self.each.sum())

    @property
    def worst(self) -> int:
        return int(self.each.max())

    @property
    def mean(self) -> float:
        return self.total / self.calls


@dataclass(frozen=True)
class Run(Sizes):
    stack_bytes: int
    output: bytes
    costs: Mapping[int, Cost]  # by slot; empty on a target with no unit
    fault: Fault | None

    @property
    def ram_bytes(self) -> int:
        return self.static_ram_bytes + self.stack_bytes


class TooBigError(BudgetError):
    """A firmware that the chip cannot hold. `sizes` is None if even its tables could not be compiled."""

    def __init__(self, message: str, sizes: Sizes | None = None) -> None:
        super().__init__(message)
        self.sizes = sizes


def build_firmware(target: Target | str, sources: Mapping[str, str], *, flags: Sequence[str] = ()) -> Sizes:
    """The sizes of the firmware made of `sources`, which maps file names to C text."""
    chip = get_target(target)
    chip.require_tools(simulator=False)
    with tempfile.TemporaryDirectory(prefix="echomote-") as name:
        return _build(chip, sources, flags, Path(name))


def run_firmware(
    target: Target | str,
    sources: Mapping[str, str],
    input: bytes = b"",
    *,
    flags: Sequence[str] = (),
    timeout: float = RUN_SECONDS,
) -> Run:
    """Builds `sources` and runs `probe_main` until it returns or reads past the end of `input`."""
    chip = get_target(target)
    chip.require_tools()
    with tempfile.TemporaryDirectory(prefix="echomote-") as name:
        folder = Path(name)
        sizes = _build(chip, sources, flags, folder)
        for stream, content in {"input": input, "output": b"", "log": b""}.items():
            (folder / stream).write_bytes(content)
        simulator = _simulator(chip, folder / "firmware.elf", sizes)
        result = run_tool(simulator, folder, timeout=timeout, check=False)
        log = np.fromfile(folder / "log", "<u4")
        output = (folder / "output").read_bytes()
    if not log.size and result.returncode > 0 and chip.family != "host":
        raise failure(result)  # the simulator refused to start
    tags, values = log[: log.size // 2 * 2].reshape(-1, 2).T
    stack_bytes = int(values[tags == _STACK].max(initial=0))
    fault: Fault | None = None
    if sizes.static_ram_bytes + stack_bytes > chip.ram_bytes:
        fault = "stack overflow"
    elif values[tags == _ENDING].tolist() != [0]:
        fault = "crash"
    costs = _costs(chip, tags, values)
    return Run(sizes.flash_bytes, sizes.static_ram_bytes, stack_bytes, output, costs, fault)


def measure_sizes(target: Target, files: Sequence[Path]) -> Sizes:
    """Sums the sections of a linked program, or of object files, leaving out the probe's."""
    folder = files[0].parent
    if target.family == "host":
        rows = run_tool(["size", *files], folder).stdout.splitlines()[1:]
        text, data, zeroed = np.array([row.split()[:3] for row in rows], int).sum(axis=0).tolist()
        return Sizes(text + data, data + zeroed)
    listing = run_tool([f"{target.toolchain}size", "-A", *files], folder).stdout
    flash = ram = 0
    for kind, size in re.findall(
        r"^\.(text|progmem|rodata|data|bss|noinit)\S*\s+(\d+)", listing, re.MULTILINE
    ):
        if kind not in ("bss", "noinit"):
            flash += int(size)
        copied = kind == "rodata" and (target.tables_in_ram or target.family == "avr")
        if copied or kind in ("data", "bss", "noinit"):
            ram += int(size)
    return Sizes(flash, ram)


def _build(target: Target, sources: Mapping[str, str], flags: Sequence[str], folder: Path) -> Sizes:
    for name, text in sources.items():
        (folder / name).write_text(text, encoding="utf-8")
    units = [folder / name for name in sources if name.endswith(".c")]
    objects = [unit.with_suffix(".o") for unit in units]
    compiler = [*target.compiler, *target.flags, *_FLAGS, *_BARE_FLAGS, "-iquote", str(SUPPORT)]
    if target.family not in ("avr", "host"):
        compiler.append("-ffreestanding")
    compiler += flags

    result = run_tool([*compiler, "-c", *(f"./{unit.name}" for unit in units)], folder, check=False)
    if _does_not_fit(result):
        raise TooBigError(
            f"a table of the firmware is larger than {target.name} can address; "
            f"the chip has {target.flash_bytes:,} B of flash. Use a smaller model or a larger chip."
        )
    elf = folder / "firmware.elf"
    linking = _link_arguments(target, compiler, folder)
    result = run_tool([*compiler, *objects, "-o", elf, *linking], folder, check=False)
    linked = not _does_not_fit(result)
    sizes = measure_sizes(target, [elf] if linked and target.family != "host" else objects)
    if sizes.flash_bytes > target.flash_bytes or sizes.static_ram_bytes > target.ram_bytes:
        raise _too_big(target, sizes, "" if linked else "about ")
    if not linked:
        raise failure(result)
    return sizes


def _link_arguments(target: Target, compiler: list[str], folder: Path) -> list[str | Path]:
    if target.family == "host":
        return [SUPPORT / "probe.c", SUPPORT / "board_host.c"]
    if target.family == "avr":
        # Lifting the linker's limits lets an oversized firmware link, which gives its exact size.
        limits = [f"-Wl,--defsym=__{region}_REGION_LENGTH__=0xff00" for region in ("TEXT", "DATA")]
        return ["-Wl,--gc-sections", *limits]
    return ["-Wl,--gc-sections", *qemu.link_arguments(target, compiler, folder)]


def _does_not_fit(result: subprocess.CompletedProcess[str]) -> bool:
    """Whether a tool gave up for lack of room. Any other failure is raised."""
    if result.returncode and not _DOES_NOT_FIT.search(result.stderr):
        raise failure(result)
    return result.returncode != 0


def _too_big(target: Target, sizes: Sizes, about: str) -> TooBigError:
    return TooBigError(
        f"the firmware does not fit {target.name}: it needs {about}{sizes.flash_bytes:,} B of flash and "
        f"{sizes.static_ram_bytes:,} B of RAM before the stack, and the chip has {target.flash_bytes:,} B "
        f"and {target.ram_bytes:,} B. Use a smaller model or a larger chip.",
        sizes,
    )


def _simulator(target: Target, elf: Path, sizes: Sizes) -> list[str | Path]:
    if target.family == "host":
        return [elf]
    if target.family == "avr":
        return simavr.command(target, elf, sizes.static_ram_bytes)
    return qemu.command(target, elf)


def _costs(target: Target, tags: np.ndarray, ticks: np.ndarray) -> dict[int, Cost]:
    if target.unit is None:
        return {}
    rate = 1.0 if target.unit == "cycles" else qemu.machine_of(target).ticks_per_instruction
    counts = np.rint(ticks / rate).astype(np.int64)
    counts -= counts[tags == _OVERHEAD].max(initial=0)
    return {int(slot): Cost(counts[tags == slot]) for slot in np.unique(tags[tags < _OVERHEAD])}
