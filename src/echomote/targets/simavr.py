"""The program that drives libsimavr, compiled once for each user."""

import hashlib
import os
import platform
import shutil
import tempfile
from pathlib import Path

from echomote.errors import ToolError
from echomote.targets.chips import Target, host_compiler, install_line
from echomote.targets.processes import SUPPORT, failure, run_tool

HARNESS, _CORE = SUPPORT / "simavr_harness.c", SUPPORT / "simavr_core.h"


def command(target: Target, elf: Path, static_ram_bytes: int, source: Path = HARNESS) -> list[str | Path]:
    stack_room = target.ram_bytes - static_ram_bytes
    return [_harness(source), elf, str(target.machine), str(target.clock_hz), str(stack_room)]


def _harness(source: Path) -> Path:
    simavr = Path(shutil.which("simavr") or "/usr/bin/simavr").resolve()
    # A new simavr may lay its structures out differently, so its date is part of the key.
    key = f"{source.read_text()} {_CORE.read_text()} {platform.machine()} {simavr.stat().st_mtime_ns}"
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "echomote"
    harness = cache / f"simavr-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    if harness.exists():
        return harness
    prefix = simavr.parent.parent
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            library = [f"-I{prefix}/include/simavr", f"-L{prefix}/lib", "-lsimavr", "-lelf"]
            build = [*host_compiler(), "-O2", "-iquote", str(SUPPORT), str(source), "-o", "harness", *library]
            result = run_tool(build, Path(folder), check=False)
            if result.returncode:
                raise ToolError(
                    f"{failure(result)}\nsimavr's library and headers are needed. On Debian or Ubuntu:\n"
                    f"  {install_line(['simavr'])}"
                )
            Path(folder, "harness").replace(harness)
    except OSError as error:
        raise ToolError(
            f"cannot write to {cache}: {error.strerror}. Set XDG_CACHE_HOME to a writable folder."
        ) from error
    return harness
