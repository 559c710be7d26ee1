"""PyTorch as the reference engine's array library."""

import importlib.util
import sys
from functools import cache
from typing import Any

import numpy as np

from echomote.engine.backend import Backend
from echomote.errors import InputError, ToolError
from echomote.model import Array

GPU_STATES = 1 << 25  # so that each operation outlasts its launch


class TorchBackend(Backend):
    @property
    def xp(self) -> Any:
        return sys.modules["torch"]

    def put(self, array: Array) -> Any:
        return self.xp.asarray(np.array(array, order="C"), device=self.device)

    def get(self, array: Any) -> Array:
        return array.cpu().numpy()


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
    return TorchBackend(device, 1 << 20 if device.type == "cpu" else GPU_STATES)
