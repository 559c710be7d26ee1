"""The array library that the reference engine runs on: NumPy, or PyTorch on one of its devices."""

import importlib.util
import sys
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from echomote.errors import InputError, ToolError
from echomote.model import Array

GPU_STATES = 1 << 25  # so that each operation outlasts its launch


@dataclass(frozen=True)
class Backend:
    """Code that uses `xp` keeps to what the array API standard defines and both libraries provide."""

    library: str = "numpy"
    device: Any = None
    states_at_once: int = 1 << 17  # units times recordings

    @property
    def xp(self) -> Any:
        return sys.modules[self.library]

    def put(self, array: Array) -> Any:
        return array if self.xp is np else self.xp.asarray(np.array(array, order="C"), device=self.device)

    def get(self, array: Any) -> Array:
        return array if self.xp is np else array.cpu().numpy()  # type: ignore[no-any-return]

    def full(self, shape: tuple[int, ...], value: float, dtype: type) -> Any:
        return self.xp.full(shape, value, dtype=getattr(self.xp, dtype.__name__), device=self.device)


NUMPY = Backend()


@cache
def torch_backend(name: str) -> Backend:
    """Tries the device out, so that one which is missing is refused before any work is done."""
    if importlib.util.find_spec("torch") is None:
        raise ToolError(f"the device {name!r} needs PyTorch. Install echomote's `torch` extra.")
    import torch

    try:
        device = torch.device(name)
    except RuntimeError:
        raise InputError(f"there is no device {name!r}. Give 'cuda', 'cuda:N' or 'cpu'.") from None
    cure = "Leave the device out to use this machine's cores."
    if device.type == "cuda" and (found := torch.cuda.device_count()) <= (device.index or 0):
        raise ToolError(
            f"the device {name!r} is not here: PyTorch {torch.__version__} finds {found} CUDA GPU(s). {cure}"
        )
    try:
        torch.ones(1, dtype=torch.float64, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError, TypeError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise ToolError(f"PyTorch cannot compute in float64 on {name!r} ({cause}). {cure}") from error
    return Backend("torch", device, 1 << 20 if device.type == "cpu" else GPU_STATES)
