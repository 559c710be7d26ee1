"""Where work runs. It changes no model, so it is set around a job and not handed down through every call."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import Progress

from echomote.compute.pytorch import torch_backend
from echomote.engine.backend import NUMPY, Backend
from echomote.errors import ToolError
from echomote.model import Array

if TYPE_CHECKING:
    from echomote.compute.cluster import Cluster


@dataclass(frozen=True)
class Resources:
    device: str | None = None
    cluster: "Cluster | None" = None
    progress: bool = False
    ready: Mapping[object, Array] = field(default_factory=dict)  # sums that `device.run_together` made early

    @property
    def backend(self) -> Backend:
        return NUMPY if self.device is None else torch_backend(self.device)

    def sharing(self, value: Any, ahead: int | None = None) -> Any:
        """As `Cluster.sharing`, with this device on every worker."""
        assert self.cluster is not None
        return self.cluster.sharing(value, partial(using, device=self.device), ahead)


_CURRENT: ContextVar[Resources | None] = ContextVar("resources", default=None)


def current() -> Resources:
    return _CURRENT.get() or Resources()


@contextmanager
def using(*, device: Any = None, scheduler: Any = None, **changes: Any) -> Iterator[None]:
    """Holds for this thread. What is not given stays as the job around this one set it."""
    with ExitStack() as stack:
        if device is not None:
            torch_backend(str(device))
            changes["device"] = str(device)
        if scheduler is not None:
            if find_spec("distributed") is None:
                raise ToolError("a scheduler needs Dask. Install echomote's `cluster` extra.")
            from echomote.compute.cluster import connected

            changes["cluster"] = stack.enter_context(connected(scheduler))
        stack.callback(_CURRENT.reset, _CURRENT.set(replace(current(), **changes)))
        yield


@contextmanager
def progress_bar(description: str, total: int, worthwhile: bool = True) -> Iterator[Callable[[int], None]]:
    """Gives a function that takes how much more is done."""
    if not (worthwhile and current().progress):
        yield lambda amount: None
        return
    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(description, total=total)
        yield lambda amount: bar.advance(task, amount)
