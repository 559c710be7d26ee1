"""The flags that say where `train` works."""

import functools
from dataclasses import dataclass
from typing import Annotated, Any

from echomote.cli.options import Command, Flags, option
from echomote.cli.output import err

PANEL = "Large jobs"


@dataclass(frozen=True, kw_only=True)
class ResourceFlags(Flags):
    scheduler: Annotated[
        str | None, option("ADDRESS", "Use this Dask scheduler's workers: tcp://HOST:PORT.", PANEL)
    ] = None
    device: Annotated[str | None, option("cuda[:N]", "Run reservoirs through PyTorch.", PANEL)] = None


def with_resources(command: Command) -> Command:
    """Runs a command where its parameter `resources` says. A missing GPU or scheduler shows before data is read."""

    @functools.wraps(command)
    def wrapper(*, resources: ResourceFlags, **values: Any) -> Any:
        from echomote.compute.resources import using

        device = resources.device and resources.device.lower()
        with using(device=device, scheduler=resources.scheduler, progress=err.is_terminal):
            return command(resources=resources, **values)

    return wrapper
