"""Matches channels by name, whatever their order, letter case or spacing."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from echomote.data.pieces import Job, Piece, default_channels
from echomote.errors import InputError

_UNIT = re.compile(r"\s*[(\[][^()\[\]]*[)\]]\s*$")


@lru_cache(maxsize=4096)
def _key(name: str) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def find_name(wanted: str, names: Sequence[str]) -> int | None:
    """The position of a name. A unit may be left off on one side, but two different units never match."""
    if wanted in names:
        return names.index(wanted)
    key, bare = _key(wanted), _key(_UNIT.sub("", wanted))
    alike = [at for at, name in enumerate(names) if _key(name) == key] or [
        at for at, name in enumerate(names) if _key(name) == bare or _key(_UNIT.sub("", name)) == key
    ]
    return alike[0] if len(alike) == 1 else None


def find_column(wanted: str, names: Sequence[str]) -> int | None:
    """By name, else by number, counted from 1."""
    found = find_name(wanted, names)
    if found is None and wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    return found


def align(piece: Piece, wanted: tuple[str, ...], origin: str, job: Job) -> None:
    """Puts a recording's channels in the wanted order. `origin` says whose those are."""
    if piece.channels == wanted:
        return
    count = piece.values.shape[1]
    names = piece.channels or default_channels(count)
    chosen = "channels" not in job.remembered and job.options.channels is not None
    order = [(find_column if chosen else find_name)(name, names) for name in wanted]
    unnamed = piece.channels is None or wanted == default_channels(len(wanted))
    if unnamed and not chosen and (count != len(wanted) or None in order):
        if count != len(wanted):
            swapped = " Are the time and channel axes swapped?" * (len(piece.values) == len(wanted))
            raise InputError(
                f"{piece.name} has {count} channels, but {origin} has {len(wanted)} "
                f"({_some(wanted)}).{swapped} Name the columns to use with --channels."
            )
        job.notes.guess("channels", "matched by position, as one side has no names", "--channels")
        return
    absent = [name for name, at in zip(wanted, order, strict=True) if at is None]
    if absent:
        raise InputError(
            f"{piece.name} has no channel {_some(absent)}, which {origin} has. Its channels are "
            f"{_some(names)}. Rename the columns, or list the ones to use, in order, with --channels."
        )
    extra = [name for at, name in enumerate(names) if at not in order]
    if extra and job.options.channels is None:
        raise InputError(
            f"{piece.name} has the channel {_some(extra)}, which {origin} lacks. Choose with --channels."
        )
    for name in extra:
        job.notes.leave_out(f"column {name} (not among the channels)", piece.file or piece.name)
    if order != list(range(count)):
        piece.values = piece.values[:, order].copy()  # type: ignore[index]


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:12]) + ", ..." * (len(names) > 12)
