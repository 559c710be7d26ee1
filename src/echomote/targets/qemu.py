"""The QEMU boards that stand in for 32- and 64-bit chips, and how firmware is laid out on them.

Each board has more memory than the chip. The stack and the probe's buffers live in the surplus, so a
firmware that needs too much RAM still runs to its end and shows how much it needs.
"""

from dataclasses import dataclass
from pathlib import Path

from echomote.targets.chips import Target
from echomote.targets.processes import SUPPORT, run_tool

# With `-icount shift=8` every instruction takes 256 ns of simulated time. A timer that ticks at least
# four times in that span therefore counts instructions exactly, after rounding.
_ICOUNT = ("-icount", "shift=8,sleep=off")
_NANOSECONDS_PER_INSTRUCTION = 256

_LARGER_NRF51 = ("-global", "nrf51-soc.sram-size=0x40000", "-global", "nrf51-soc.flash-size=0x80000")
_SURPLUS_STACK = 64 * 1024
_LARGEST_STACK = 1024 * 1024


@dataclass(frozen=True)
class Machine:
    options: tuple[str, ...]
    flash_origin: int
    ram_origin: int
    ticks_per_instruction: float
    sources: tuple[str, ...]


def _ticks(timer_megahertz: float) -> float:
    return _NANOSECONDS_PER_INSTRUCTION * timer_megahertz / 1000


MACHINES = {
    "microbit": Machine(
        ("-M", "microbit", *_LARGER_NRF51, *_ICOUNT),
        0x0,
        0x2000_0000,
        _ticks(16),
        ("board_cortex_m.c",),
    ),
    "mps2-an386": Machine(
        ("-M", "mps2-an386", *_ICOUNT), 0x0, 0x2000_0000, _ticks(25), ("board_cortex_m.c",)
    ),
    "virt-riscv": Machine(
        ("-M", "virt", "-bios", "none", "-icount", "shift=0,sleep=off"),
        0x8000_0000,
        0x8200_0000,
        1.0,
        ("board_riscv.c",),
    ),
    "sim-lx106": Machine(
        ("-M", "sim", "-cpu", "lx106", *_ICOUNT),
        0x6000_0000,
        0x6200_0000,
        _ticks(40),
        ("board_xtensa.c", "rom_lx106.c"),
    ),
    "virt-a53": Machine(
        ("-M", "virt", "-cpu", "cortex-a53", "-m", "1G", "-nic", "none", *_ICOUNT),
        0x4020_0000,
        0x5200_0000,
        _ticks(62.5),
        ("board_aarch64.c",),
    ),
}


def machine_of(target: Target) -> Machine:
    return MACHINES[str(target.machine)]


def link_arguments(target: Target, compiler: list[str], folder: Path) -> list[str | Path]:
    """Compiles the probe into the one object that the linker script sets apart, and says how to link it."""
    machine = machine_of(target)
    sources = [SUPPORT / name for name in ("probe.c", *machine.sources)]
    run_tool([*compiler, "-nostdlib", "-r", *sources, "-o", "probe-support.o"], folder)
    symbols = {
        "flash_origin": machine.flash_origin,
        "ram_origin": machine.ram_origin,
        "stack_size": min(target.ram_bytes + _SURPLUS_STACK, _LARGEST_STACK),
    }
    return [
        *("probe-support.o", SUPPORT / "memory.c"),
        *(f"-Wl,--defsym=probe_{name}={value:#x}" for name, value in symbols.items()),
        *("-nostdlib", "-static", "-Wl,--build-id=none", "-T", SUPPORT / "firmware.ld", "-lgcc"),
    ]


def command(target: Target, elf: Path) -> list[str | Path]:
    """The command that runs `elf`, from its folder."""
    load = ["-kernel", elf.name]
    if target.family == "xtensa":  # whose -kernel ignores the entry point
        load = ["-device", f"loader,file={elf.name},cpu-num=0"]
    return [
        str(target.simulator),
        *machine_of(target).options,
        *("-display", "none", "-monitor", "none", "-serial", "none"),
        *("-semihosting-config", "enable=on,target=native", *load),
    ]
