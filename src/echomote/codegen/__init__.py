"""Turns a model into C99 that needs no heap, libc or libm."""

from collections.abc import Callable

from echomote.codegen.classifier import emit_classifier
from echomote.codegen.perceptron import emit_perceptron
from echomote.codegen.regressor import emit_regressor
from echomote.codegen.teaching import emit_teachable
from echomote.model import Linear, Model
from echomote.model.kernel import Perceptron
from echomote.model.regression import Overall, Stepwise
from echomote.model.teaching import Teachable

_EMITTERS: dict[type, Callable[[Model, str], dict[str, str]]] = {
    Linear: emit_classifier,
    Teachable: emit_teachable,
    Perceptron: emit_perceptron,
    Stepwise: emit_regressor,
    Overall: emit_regressor,
}


def emit(model: Model, name: str) -> dict[str, str]:
    """The text of NAME.h and NAME.c, by file name."""
    return _EMITTERS[type(model.readout)](model, name)
