"""The members of the structs that a caller owns. One list gives both their C and their exact size."""

from collections.abc import Sequence
from typing import NamedTuple

from echomote.codegen.text import size_of


class Field(NamedTuple):
    """In its declaration, `{name}`, `{NAME}` and `{WIDTH}` are filled in when it is written out."""

    declaration: str
    size: int
    alignment: int  # on a 32-bit chip; an AVR has none
    note: str = ""

    @classmethod
    def of(cls, kind: str, declarator: str, count: int = 1, note: str = "") -> "Field":
        """`count` values of a type that C defines."""
        return cls(f"{kind} {declarator}", count * size_of(kind), size_of(kind), note)


def packed_size(fields: Sequence[Field]) -> int:
    return sum(each.size for each in fields)


def as_field(declaration: str, fields: Sequence[Field], aligned: bool, count: int = 1) -> Field:
    """So many structs of these fields."""
    size, alignment = 0, max(each.alignment for each in fields) if aligned else 1
    for each in fields:
        size += -size % each.alignment * aligned + each.size
    return Field(declaration, count * (size + -size % alignment), alignment)


class Store(NamedTuple):
    """A member of NAME_t that keeps frames."""

    name: str
    frame: int
    width: int
    differences: Sequence[int]  # their places in a frame
