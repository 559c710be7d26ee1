"""Reads new data by the options that a model remembers."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from echomote.data.options import ReadOptions
from echomote.data.pieces import Job
from echomote.errors import InputError

_DIALECT = ("separator", "decimal", "header", "skip_rows", "encoding", "layout", "axes")


class _HasChannels(Protocol):
    @property
    def channels(self) -> tuple[str, ...]: ...


_Data = TypeVar("_Data", bound=_HasChannels)


def read_like(
    read: Callable[[Job], _Data], like: ReadOptions, kept: dict[str, Any], given: dict[str, Any]
) -> _Data:
    """`kept` are those of the model's options that apply, and `given` are the user's."""
    kept.pop("sample_rate", None)
    if "layout" in given:
        kept.pop("axes", None)
    if "window" in given:
        kept.pop("hop", None)

    def attempt(remembered: dict[str, Any]) -> _Data:
        options = ReadOptions.from_dict(remembered | given)
        names = frozenset({"task", *remembered.keys() - given.keys()})
        return read(Job(options, remembered=names, like=like, task_given=True))

    # A new file may be saved another way, so the remembered dialect is only the second try.
    tries = [{name: value for name, value in kept.items() if name not in _DIALECT}, kept]
    if kept.get("layout") == "ucr":
        tries.reverse()
    try:
        data = attempt(tries[0])
    except InputError as error:
        if tries[0] == tries[1]:
            raise
        try:
            data = attempt(tries[1])
        except InputError:
            raise error from None
    if like.channels and len(data.channels) != len(like.channels):
        raise InputError(
            f"--channels names {len(data.channels)} channels, but the model has {len(like.channels)} "
            f"({', '.join(like.channels)})."
        )
    return data
