"""Emits a reservoir whose outputs are numbers: after every sample, or for a whole recording."""

from typing import Any

import numpy as np

from echomote.codegen.classifier import projection_context, reservoir_context
from echomote.codegen.layout import Layout
from echomote.codegen.rendering import render
from echomote.model import Array, Model, regression
from echomote.model.regression import Overall, Stepwise


def unit_order(layout: Layout) -> list[tuple[int, int, int]]:
    """Runs of cells as (kernel, first cell, count), in the order of the readout's weights."""
    runs: list[tuple[int, int, int]] = []
    for member in layout.placed:
        kernel, first, count = member.kernel.index, member.first_cell, member.block.units
        if runs and runs[-1][0] == kernel and sum(runs[-1][1:]) == first:
            _, first, before = runs.pop()
            count += before
        runs.append((kernel, first, count))
    return runs


def stepwise_bytes(readout: Stepwise) -> int:
    limits = 2 * len(readout.bounds) * readout.bias.itemsize
    return int(readout.weights.nbytes + readout.bias.nbytes + readout.centre.nbytes + limits)


def memory_bytes(readout: Stepwise) -> int:
    """The size of NAME_memory_t, whose members all have 32 bits."""
    if readout.learning is None:
        return 0
    size = len(readout.centre) + 1
    return 4 * (readout.outputs * size + (size * (size + 1) // 2 if readout.learning.rule == "rls" else 0))


def _target_table(targets: regression.Targets) -> Array:
    return np.column_stack([targets.offset, targets.step])


def emit_regressor(model: Model, name: str) -> dict[str, str]:
    readout = model.readout
    assert isinstance(readout, Stepwise | Overall)
    context: dict[str, Any]
    if isinstance(readout, Overall):
        context = projection_context(model, readout.linear) | {"stepwise": None, "leads": (0,)}
    else:
        context = reservoir_context(model)
        context |= {
            "stepwise": readout,
            "leads": readout.leads,
            "endless": True,
            "spec": regression,
            "runs": unit_order(context["layout"]),
            "table_bytes": context["layout"].table_bytes() + stepwise_bytes(readout),
            "memory_bytes": memory_bytes(readout),
        }
    context |= {"targets": readout.targets, "target_table": _target_table(readout.targets)}
    context["learning"] = getattr(readout, "learning", None)
    return {
        f"{name}.{kind}": render(f"templates/regressor.{kind}.j2", model, name, **context) for kind in "hc"
    }
