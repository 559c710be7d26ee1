"""The array library that the reference engine runs on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from echomote.model import Array


@dataclass(frozen=True)
class Backend:
    """NumPy. Code that uses `xp` keeps to the array API standard, so that a subclass can bring another library."""

    device: Any = None
    states_at_once: int = 1 << 17  # units times recordings

    @property
    def xp(self) -> Any:
        return np

    def put(self, array: Array) -> Any:
        return array

    def get(self, array: Any) -> Array:
        return array

    def full(self, shape: tuple[int, ...], value: float, dtype: type) -> Any:
        return self.xp.full(shape, value, dtype=getattr(self.xp, dtype.__name__), device=self.device)


NUMPY = Backend()
