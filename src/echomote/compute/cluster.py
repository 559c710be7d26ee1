"""Spreads jobs over the workers of a Dask scheduler."""

import pickle
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

from distributed import Client, Future, KilledWorker, WorkerPlugin, get_worker

from echomote import version
from echomote.compute.allocator import reusing_memory
from echomote.compute.threads import serial_blas
from echomote.errors import InputError, ToolError

CONNECT_SECONDS = 5
WORKERLESS_SECONDS = 30  # time for a worker to start, or to start again
MAX_SHARED_BYTES = 2_000_000_000  # what one of Dask's messages holds
PREFIX = "echomote "

Setting = Callable[[], AbstractContextManager[None]]  # what a worker runs each job within
Mapper = Callable[[Callable[[Any, Any], Any], Iterable[Any]], Iterator[Any]]


class Shared(WorkerPlugin):
    """What all the jobs need. The scheduler keeps it, and hands it once to each worker, whenever that joins."""

    def __init__(self, pickled: bytes, setting: Setting) -> None:
        self.pickled, self.setting, self.version = pickled, setting, version.__version__

    def setup(self, worker: Any) -> None:
        self.undo = ExitStack()
        if self.version != version.__version__:
            raise ToolError(f"it has echomote {version.__version__}, not {self.version}")
        self.value = pickle.loads(self.pickled)
        self.pickled = b""
        self.undo.enter_context(serial_blas())
        self.undo.enter_context(reusing_memory())

    def teardown(self, worker: Any) -> None:
        self.undo.close()


def _run(name: str, function: Callable[[Any, Any], Any], pickled_job: bytes) -> Any:
    shared: Any = get_worker().plugins[name]
    with shared.setting():
        return function(shared.value, pickle.loads(pickled_job))


class Cluster:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.name = f"the Dask scheduler at {client.scheduler.address}"

    def threads(self) -> int:
        """Of all the workers together. It waits a while for the first."""
        deadline = time.monotonic() + WORKERLESS_SECONDS
        with self._explained():
            while not (count := sum(self.client.nthreads().values())):
                if time.monotonic() > deadline:
                    raise ToolError(
                        f"{self.name} has had no worker for {WORKERLESS_SECONDS} s. "
                        f"Start one: dask worker {self.client.scheduler.address}"
                    )
                time.sleep(0.2)
        return int(count)

    @contextmanager
    def sharing(self, value: Any, setting: Setting, ahead: int | None) -> Iterator[Mapper]:
        """Gives `map(function, jobs)`, which yields each `function(value, job)` in order.

        `ahead` bounds the jobs in flight. The scheduler keeps each, so those of a worker that dies go to another.
        """
        pickled = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        if len(pickled) > MAX_SHARED_BYTES:
            raise InputError(
                f"each worker would need {len(pickled) / 1e9:.1f} GB of data; at most "
                f"{MAX_SHARED_BYTES / 1e9:g} GB can be sent. Search on a part of it, or leave the scheduler out."
            )
        self.threads()
        name = f"{PREFIX}{self.client.id} {uuid.uuid4().hex}"
        try:
            self._share(name, Shared(pickled, setting))
            del pickled
            yield partial(self._map, name, ahead)
        finally:
            if self.client.status == "running":
                with suppress(OSError, ValueError, KeyError):
                    self.client.unregister_worker_plugin(name)

    def _share(self, name: str, shared: Shared) -> None:
        def orphans(dask_scheduler: Any) -> list[str]:
            """The data of clients that were killed. A local function, so that it travels by value."""
            ours = (name for name in dask_scheduler.worker_plugins if name.startswith(PREFIX))
            return [name for name in ours if name.split()[1] not in dask_scheduler.clients]

        try:
            for orphan in self.client.run_on_scheduler(orphans):
                with suppress(ValueError, KeyError):
                    self.client.unregister_worker_plugin(orphan)
            self.client.register_plugin(shared, name=name)
        except Exception as error:
            raise ToolError(
                f"a worker of {self.name} could not take the job: {error}. "
                f"Each needs echomote {version.__version__}, with the same Python."
            ) from error

    def _map(
        self, name: str, ahead: int | None, function: Callable[[Any, Any], Any], jobs: Iterable[Any]
    ) -> Iterator[Any]:
        flying: deque[Future] = deque()
        try:
            for job in jobs:
                with self._explained(), warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "Sending large graph")
                    # Dask would search the job's lists and tuples for tasks of its own.
                    pickled = pickle.dumps(job, pickle.HIGHEST_PROTOCOL)
                    key = f"echomote-{uuid.uuid4().hex}"
                    flying.append(self.client.submit(_run, name, function, pickled, key=key))
                if len(flying) == ahead:
                    yield self._result(flying.popleft())
            while flying:
                yield self._result(flying.popleft())
        finally:
            for future in flying:
                future.release()

    def _result(self, future: Future) -> Any:
        with self._explained():
            while True:
                with suppress(TimeoutError):
                    return future.result(timeout=2)
                self.threads()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker as error:
            raise ToolError(
                f"one job killed several workers of {self.name}. Give them more memory, or use fewer units."
            ) from error
        except Exception as error:
            if isinstance(error, CancelledError | OSError) or self.client.status != "running":
                raise ToolError(f"lost {self.name}. Start it again; a study keeps its trials.") from error
            raise


@contextmanager
def connected(scheduler: Any) -> Iterator[Cluster]:
    """A client that the user made stays open."""
    if isinstance(scheduler, Client):
        if scheduler.status != "running":
            raise ToolError("the Dask client is closed. Make a new one.")
        yield Cluster(scheduler)
        return
    if not isinstance(scheduler, str) or not scheduler.rpartition(":")[2].isdigit():
        raise InputError(f"the scheduler must be tcp://HOST:PORT or a Dask client, not {scheduler!r}.")
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise InputError(
            f"{scheduler} is not a scheduler's address ({error}). Give tcp://HOST:PORT."
        ) from error
    except OSError as error:
        raise ToolError(
            f"no Dask scheduler answered at {scheduler} within {CONNECT_SECONDS} s. "
            "Check the address, or start one with `dask scheduler`."
        ) from error
    try:
        yield Cluster(client)
    finally:
        with suppress(OSError):
            client.close()
