"""The parameters `device` and `scheduler`, which say where an estimator works and are no part of its model."""

import copy
from typing import Any

RESOURCES = ("device", "scheduler")


class UsesResources:
    """A Dask client can be neither copied nor pickled: clones share it, and pickles keep its address."""

    device: Any = None
    scheduler: Any = None

    def __sklearn_clone__(self) -> Any:
        bare = object.__new__(type(self))
        vars(bare).update(vars(self), scheduler=None)
        twin = super(UsesResources, bare).__sklearn_clone__()  # type: ignore[misc]
        if "scheduler" in vars(self):
            twin.scheduler = self.scheduler
        return twin

    def __getstate__(self) -> dict[str, Any]:
        state: Any = copy.copy(super().__getstate__())
        if hasattr(self.scheduler, "scheduler"):
            state["scheduler"] = getattr(self.scheduler.scheduler, "address", None)
        return state  # type: ignore[no-any-return]
