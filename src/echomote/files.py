"""Writes files whole or not at all."""

import os
import uuid
from collections.abc import Mapping
from pathlib import Path

from echomote.errors import InputError


def write_atomically(contents: Mapping[Path, bytes | str]) -> None:
    """Writes every file beside its place first, so a full disk leaves all the old ones as they were."""
    staged: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            if path.is_dir():
                raise InputError(f"{path} is a folder. Give the name of a file.")
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
            with draft.open("xb") as file:
                staged[path] = draft
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
        for path, draft in staged.items():
            draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}.") from error
    finally:
        for draft in staged.values():
            draft.unlink(missing_ok=True)
