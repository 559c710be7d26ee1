"""Emits a reservoir with a linear readout on its pooled features."""

from typing import Any

import numpy as np

from echomote.codegen.layout import FEATURES_AT_ONCE, LONGEST_UNROLLED, OUTPUTS_AT_ONCE, Layout
from echomote.codegen.rendering import render
from echomote.model import Linear, Model, formats, stream


def reservoir_context(model: Model) -> dict[str, Any]:
    """What the reservoir's templates read."""
    assert model.reservoir is not None
    layout = Layout(model.reservoir)
    return {
        "layout": layout,
        "reservoir": model.reservoir,
        "format": layout.format,
        "formats": formats,
        "stream_spec": stream,
        "longest_unrolled": LONGEST_UNROLLED,
    }


def projection_context(model: Model, linear: Linear) -> dict[str, Any]:
    """What runtime/projection.c.j2 reads as well: the readout's tables, in the order that the C walks them."""
    context = reservoir_context(model)
    batches = context["layout"].feature_batches
    order, standardiser = np.concatenate(batches), linear.standardiser
    starts = range(0, linear.outputs, OUTPUTS_AT_ONCE)
    groups = [linear.weights[start : start + OUTPUTS_AT_ONCE] for start in starts]
    return context | {
        "groups": [len(group) for group in groups],
        "outputs_at_once": OUTPUTS_AT_ONCE,
        "linear": linear,
        "features_at_once": FEATURES_AT_ONCE,
        "standardiser_table": np.column_stack([standardiser.centre, standardiser.gain])[order],
        "readout_table": np.concatenate([group[:, batch].T.ravel() for batch in batches for group in groups]),
        "table_bytes": context["layout"].table_bytes() + linear_bytes(linear),
    }


def linear_bytes(linear: Linear) -> int:
    return int(linear.weights.nbytes + linear.bias.nbytes + 2 * linear.standardiser.gain.nbytes)


def emit_classifier(model: Model, name: str) -> dict[str, str]:
    assert isinstance(model.readout, Linear)
    context = projection_context(model, model.readout)
    return {
        f"{name}.{kind}": render(f"templates/classifier.{kind}.j2", model, name, **context) for kind in "hc"
    }
