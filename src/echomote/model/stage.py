"""The base of every part of a model: frozen, validated when made, and stored field by field."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import msgspec
import numpy as np

from echomote.errors import InputError

Array: TypeAlias = np.ndarray


class Stage(
    msgspec.Struct,
    frozen=True,
    eq=False,
    tag_field="kind",
    tag=str.lower,
    forbid_unknown_fields=True,
    omit_defaults=True,  # so a field added later, with a default, changes no stored model's bytes
):
    """Class and field names are the model file's format: never rename one."""


def changed(stage: Any, **fields: object) -> Any:
    """A validated copy of a stage with some fields replaced."""
    return type(stage)(**{**msgspec.structs.asdict(stage), **fields})


def require(condition: object, fault: str) -> None:
    if not condition:
        raise InputError(fault)


def require_array(name: str, array: Array, dtype: type, shape: tuple[int | None, ...]) -> None:
    """`None` in `shape` stands for any size but zero."""
    if array.dtype != dtype:  # not through `require`: naming a dtype takes longer than all these checks
        raise InputError(f"{name} must hold {np.dtype(dtype)}, not {array.dtype}.")
    fits = array.ndim == len(shape) and all(
        size > 0 if wanted is None else size == wanted
        for size, wanted in zip(array.shape, shape, strict=True)
    )
    require(fits, f"{name} has the shape {array.shape}, where {shape} is needed.")
    require(array.dtype.kind != "f" or np.isfinite(array).all(), f"{name} holds NaN or infinity.")


def from_bytes(fields: Mapping[str, Array], content: bytes) -> dict[str, Array]:
    """A C struct with no padding, as arrays of these names, types and shapes."""
    layout = np.dtype([(name, value.dtype, value.shape) for name, value in fields.items()])
    return {name: np.array(np.frombuffer(content, layout, 1)[name][0]) for name in fields}
