"""Turns a model into C99 that needs no heap, libc or libm."""

from collections.abc import Callable

from echomote.codegen.classifier import emit_classifier
from echomote.model import Linear, Model

_EMITTERS: dict[type, Callable[[Model, str], dict[str, str]]] = {Linear: emit_classifier}


def emit(model: Model, name: str) -> dict[str, str]:
    """The text of NAME.h and NAME.c, by file name."""
    return _EMITTERS[type(model.readout)](model, name)
