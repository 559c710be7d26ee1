"""The chips that echomote knows, and the tools that each one needs."""

import difflib
import math
import os
import shlex
import shutil
from dataclasses import dataclass, replace
from typing import Literal

from echomote.errors import InputError, ToolError

KB = 1024
MB = 1024 * KB
# A cautious allowance for loads, branches and flash wait states, where only instructions can be counted.
CYCLES_PER_INSTRUCTION = 2

# The Debian and Ubuntu packages behind each program.
PACKAGES = {
    "aarch64-linux-gnu-gcc": "gcc-aarch64-linux-gnu libc6-dev-arm64-cross",
    "arduino-builder": "arduino-builder arduino-core-avr",
    "arm-none-eabi-gcc": "gcc-arm-none-eabi",
    "avr-gcc": "gcc-avr avr-libc",
    "qemu-system-aarch64": "qemu-system-arm",
    "qemu-system-arm": "qemu-system-arm",
    "qemu-system-riscv32": "qemu-system-misc",
    "qemu-system-xtensa": "qemu-system-misc",
    "riscv64-unknown-elf-gcc": "gcc-riscv64-unknown-elf",
    "simavr": "simavr libsimavr-dev libelf-dev",
    "xtensa-lx106-elf-gcc": "gcc-xtensa-lx106",
}
HOST_PACKAGES = "gcc libc6-dev binutils"


@dataclass(frozen=True, kw_only=True)
class Target:
    """One chip. Sizes are in bytes and the clock is in hertz."""

    name: str
    description: str
    family: Literal["avr", "cortex-m", "riscv", "xtensa", "aarch64", "host"]
    flash_bytes: int
    ram_bytes: int
    clock_hz: int
    toolchain: str | None  # the prefix of gcc and size; None where echomote cannot build
    flags: tuple[str, ...] = ()
    simulator: str | None = None
    machine: str | None = None  # the simulator's name for the board or the core
    has_multiplier: bool = True
    has_fpu: bool = False
    has_simd: bool = False  # the DSP instructions of a Cortex-M4
    tables_in_ram: bool = False  # constant data takes RAM as well as flash
    unit: Literal["cycles", "instructions"] | None = "instructions"

    @property
    def runnable(self) -> bool:
        """Whether firmware can be built and run, given the tools."""
        return self.toolchain is not None

    @property
    def compiler(self) -> list[str]:
        """The command that compiles for this chip; empty if there is none."""
        if self.family == "host":
            return host_compiler()
        return [f"{self.toolchain}gcc"] if self.runnable else []

    def work_in(self, seconds: float) -> float:
        """The cycles, or instructions, that fit in that time."""
        return self.clock_hz * seconds / (1 if self.unit == "cycles" else CYCLES_PER_INSTRUCTION)

    def missing_tools(self, *, simulator: bool = True) -> list[str]:
        """The programs that are not installed. Building alone needs no `simulator`."""
        programs = self.compiler[:1]
        if simulator and self.simulator:
            programs.append(self.simulator)
        if simulator and self.family == "avr":
            programs.append(host_compiler()[0])  # builds the program that drives libsimavr
        return [program for program in programs if not shutil.which(program)]

    def require_tools(self, *, simulator: bool = True) -> None:
        if not self.runnable:
            raise InputError(
                f"{self.name} is not simulated: it is a target for budgets and export only. "
                "Verify on xtensa-lx106 or rv32imc, its nearest relatives, "
                "or run the exported self-test on the board."
            )
        require(self.missing_tools(simulator=simulator), f"the {self.name} target")


def _avr(name: str, description: str, mcu: str, flash: int, ram: int, megahertz: int) -> Target:
    return Target(
        name=name,
        description=description,
        family="avr",
        flash_bytes=flash,
        ram_bytes=ram,
        clock_hz=megahertz * 1_000_000,
        toolchain="avr-",
        flags=(f"-mmcu={mcu}",),
        simulator="simavr",
        machine=mcu,
        has_multiplier=mcu.startswith("atmega"),
        unit="cycles",
    )


_ALL = (
    _avr("attiny2313", "ATtiny2313", "attiny2313", 2 * KB, 128, 4),
    _avr("attiny85", "ATtiny85", "attiny85", 8 * KB, 512, 8),
    _avr("uno", "ATmega328P (Arduino Uno, Nano)", "atmega328p", 32_256, 2 * KB, 16),
    Target(
        name="cortex-m0",
        description="Cortex-M0 (micro:bit v1)",
        family="cortex-m",
        flash_bytes=256 * KB,
        ram_bytes=16 * KB,
        clock_hz=16_000_000,
        toolchain="arm-none-eabi-",
        flags=("-mcpu=cortex-m0", "-mthumb"),
        simulator="qemu-system-arm",
        machine="microbit",
    ),
    Target(
        name="cortex-m4",
        description="Cortex-M4F (Arduino Nano 33 BLE)",
        family="cortex-m",
        flash_bytes=MB,
        ram_bytes=256 * KB,
        clock_hz=64_000_000,
        toolchain="arm-none-eabi-",
        flags=("-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"),
        simulator="qemu-system-arm",
        machine="mps2-an386",
        has_simd=True,
        has_fpu=True,
    ),
    Target(
        name="rv32imc",
        description="RISC-V RV32IMC (ESP32-C3)",
        family="riscv",
        flash_bytes=4 * MB,
        ram_bytes=400 * KB,
        clock_hz=160_000_000,
        toolchain="riscv64-unknown-elf-",
        flags=("-march=rv32imc", "-mabi=ilp32"),
        simulator="qemu-system-riscv32",
        machine="virt-riscv",
    ),
    Target(
        name="xtensa-lx106",
        description="Xtensa LX106 (ESP8266)",
        family="xtensa",
        flash_bytes=MB,
        ram_bytes=80 * KB,
        clock_hz=80_000_000,
        toolchain="xtensa-lx106-elf-",
        flags=("-mlongcalls", "-mtext-section-literals"),
        simulator="qemu-system-xtensa",
        machine="sim-lx106",
        tables_in_ram=True,
    ),
    Target(
        name="esp32",
        description="Xtensa LX6 (ESP32); not simulated",
        family="xtensa",
        flash_bytes=4 * MB,
        ram_bytes=320 * KB,
        clock_hz=240_000_000,
        toolchain=None,
        has_fpu=True,
        unit=None,
    ),
    Target(
        name="cortex-a53",
        description="Cortex-A53 (Raspberry Pi 3B+)",
        family="aarch64",
        flash_bytes=256 * MB,
        ram_bytes=512 * MB,
        clock_hz=1_400_000_000,
        toolchain="aarch64-linux-gnu-",
        flags=("-mcpu=cortex-a53", "-fno-pie", "-no-pie"),
        simulator="qemu-system-aarch64",
        machine="virt-a53",
        has_fpu=True,
    ),
    Target(
        name="host",
        description="this computer",
        family="host",
        flash_bytes=1024 * MB,
        ram_bytes=1024 * MB,
        clock_hz=2_000_000_000,
        toolchain="",
        has_fpu=True,
        unit=None,
    ),
)
TARGETS = {target.name: target for target in _ALL}


def get_target(name: str | Target, clock: float | None = None) -> Target:
    """The chip of that name, in any letter case, running at `clock` hertz if that is given."""
    target = name if isinstance(name, Target) else TARGETS.get(str(name).strip().lower())
    if target is None:
        word = str(name).strip().lower()
        near = [t.name for t in _ALL if word and word in t.description.lower()]
        near += difflib.get_close_matches(word, TARGETS, n=1)
        hint = f" Did you mean {near[0]}?" if near else ""
        raise InputError(f"unknown target {name!r}.{hint} The targets are {', '.join(TARGETS)}.")
    if clock is None:
        return target
    if not (math.isfinite(clock) and clock >= 10_000):
        raise InputError(f"a clock of {clock:g} Hz is not plausible. Give hertz: 16 MHz is 16000000.")
    return replace(target, clock_hz=round(clock))


def host_compiler() -> list[str]:
    return shlex.split(os.environ.get("CC", "")) or ["cc"]


def install_line(programs: list[str]) -> str:
    """The shell command that installs these programs on Debian or Ubuntu."""
    packages = dict.fromkeys(PACKAGES.get(program, HOST_PACKAGES) for program in programs)
    return "sudo apt-get install --no-install-recommends " + " ".join(packages)


def require(programs: list[str], purpose: str) -> None:
    if missing := [program for program in programs if not shutil.which(program)]:
        raise ToolError(
            f"{purpose} needs {' and '.join(missing)}, not found on the PATH. On Debian or Ubuntu:\n"
            f"  {install_line(missing)}"
        )
