"""The flags that say where `train` works."""

import functools
from dataclasses import dataclass
from typing import Annotated, Any

from echomote.cli.options import Command, Flags, option
from echomote.cli.output import err

PANEL = "Large jobs"


@dataclass(frozen=True, kw_only=True)
class Placing(Flags):
    scheduler: Annotated[
        str | None, option("ADDRESS", "Use this Dask scheduler's workers: tcp://HOST:PORT.", PANEL)
    ] = None
    device: Annotated[str | None, option("cuda[:N]", "Run reservoirs through PyTorch.", PANEL)] = None


def in_place(command: Command) -> Command:
    """Runs a command where its parameter `placing` says. A missing GPU or scheduler shows before data is read."""

    @functools.wraps(command)
    def wrapper(*, placing: Placing, **values: Any) -> Any:
        from echomote.engine.placement import placed

        device = placing.device and placing.device.lower()
        with placed(device=device, scheduler=placing.scheduler, progress=err.is_terminal):
            return command(placing=placing, **values)

    return wrapper
