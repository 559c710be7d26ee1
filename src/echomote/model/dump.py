"""Reads what NAME_save wrote. docs/teaching.md specifies the bytes."""

import struct
import zlib

from echomote.errors import InputError

FORMAT_VERSION = 1
_HEADER = struct.Struct("<BBIH")  # the sequence number, the format, the model's id, and a check of those two
_CHECKSUM = struct.Struct("<I")
OVERHEAD = _HEADER.size + _CHECKSUM.size


def newest_memory(dump: bytes, model_id: int, size: int) -> bytes:
    """The `size` bytes that NAME_restore would load from this storage."""
    length = size + OVERHEAD
    if len(dump) < 2 * length:
        raise InputError(
            f"the dump has {len(dump):,} B, but this model's storage takes {2 * length:,}. Dump all of it."
        )
    copies = [dump[:length], dump[length : 2 * length]]
    owners = [_owner(copy) for copy in copies]
    valid = [
        copy
        for copy, owner in zip(copies, owners, strict=True)
        if owner == (FORMAT_VERSION, model_id)
        and copy[-_CHECKSUM.size :] == _CHECKSUM.pack(zlib.crc32(copy[: -_CHECKSUM.size]))
    ]
    if valid:
        newest = valid[-1] if 0 < (valid[-1][0] - valid[0][0]) % 256 < 128 else valid[0]
        return newest[_HEADER.size : -_CHECKSUM.size]
    for version, other in filter(None, owners):
        if version != FORMAT_VERSION:
            raise InputError(
                f"the dump has format {version}; this echomote reads {FORMAT_VERSION}. Upgrade echomote."
            )
        if other != model_id:
            raise InputError(
                f"the dump is from model {other:08x}, and this one is {model_id:08x}. Load the model file that was "
                "exported, and give the same input_scale and input_offset."
            )
    if all(set(copy[: _HEADER.size]) in ({0}, {255}) for copy in copies):
        raise InputError("the dump is blank: the device has saved nothing there.")
    raise InputError("the dump is damaged, or is not the raw bytes from the storage's first address on.")


def _owner(copy: bytes) -> tuple[int, int] | None:
    _, version, model_id, check = _HEADER.unpack_from(copy)
    return (version, model_id) if zlib.crc32(copy[1:6]) & 0xFFFF == check else None


def stamp(model_id: int) -> bytes:
    """What follows the sequence number in each of a model's copies."""
    owner = struct.pack("<BI", FORMAT_VERSION, model_id)
    return owner + struct.pack("<H", zlib.crc32(owner) & 0xFFFF)
