"""The `.mote` file. docs/model-file.md is the specification."""

import hashlib
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from echomote.errors import InputError
from echomote.files import write_atomically
from echomote.model.description import Model, Saved
from echomote.model.limits import MAX_MODEL_FILE
from echomote.model.stage import Array, Stage

FORMAT_VERSION = 1
METADATA_KEY = "echomote"


def write_model_file(saved: Saved, path: Path) -> None:
    content, tensors = _flatten(saved)
    envelope = {"format": FORMAT_VERSION, "checksum": _checksum(content, tensors), "content": content}
    write_atomically({path: safetensors.numpy.save(tensors, {METADATA_KEY: _canonical(envelope).decode()})})


def read_model_file(path: Path) -> Saved:
    if not path.is_file():
        raise InputError(f"{path}: there is no such model file. `echomote train DATA -o MODEL` makes one.")
    if path.stat().st_size > MAX_MODEL_FILE:
        raise InputError(f"{path} is larger than any model file ({MAX_MODEL_FILE >> 30} GiB at most).")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            envelope = msgspec.json.decode((file.metadata() or {})[METADATA_KEY])
            version = int(envelope["format"])
            names = file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
    except (safetensors.SafetensorError, OSError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is cut off, damaged, or not a model file. Copy or train it again."
        ) from error
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has the newer format {version}; this echomote reads up to {FORMAT_VERSION}. Upgrade echomote."
        )
    if version < 1 or envelope.get("checksum") != _checksum(envelope.get("content"), tensors):
        raise InputError(f"{path} was altered or damaged: its checksum is wrong. Copy or train it again.")
    try:
        return msgspec.convert(envelope.get("content"), Saved, dec_hook=lambda _, name: tensors[name])
    except (msgspec.ValidationError, KeyError) as error:
        raise InputError(f"{path} holds no valid model: {error}") from error


def model_id(model: Model) -> int:
    """32 bits that tell this model from any other."""
    return int(_checksum(*_flatten(model))[:8], 16)


def _flatten(stage: Stage) -> tuple[Any, dict[str, Array]]:
    tensors: dict[str, Array] = {}

    def set_aside(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise InputError(f"a model file cannot hold a {type(value).__name__}.")
        name = str(len(tensors))
        tensors[name] = np.ascontiguousarray(value)
        return name

    return msgspec.to_builtins(stage, enc_hook=set_aside, str_keys=True), tensors


def _canonical(content: object) -> bytes:
    return msgspec.json.encode(content, order="sorted")


def _checksum(content: object, tensors: dict[str, Array]) -> str:
    digest = hashlib.sha256(_canonical(content))
    for name, tensor in sorted(tensors.items()):
        digest.update(_canonical([name, tensor.dtype.str, tensor.shape]))
        digest.update(tensor.tobytes())
    return digest.hexdigest()
