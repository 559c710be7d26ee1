"""Emits a teachable classifier or an anomaly detector."""

from echomote.codegen.classifier import projection_context
from echomote.codegen.memory import memory_fields
from echomote.codegen.perceptron import perceptron_context
from echomote.codegen.rendering import render
from echomote.model import Model
from echomote.model import teaching as spec
from echomote.model.teaching import Means, Teachable


def emit_teachable(model: Model, name: str) -> dict[str, str]:
    readout = model.readout
    assert isinstance(readout, Teachable) and model.decision is not None
    context = projection_context(model, readout.embedding.linear)
    fields, labels = memory_fields(readout) if readout.slots else {}, model.decision.labels
    by_means = isinstance(readout.head, Means)
    if isinstance(readout.head, Means):
        context["table_bytes"] += readout.head.trained.nbytes
    else:
        context |= perceptron_context(readout.head)
    context |= {
        "readout": readout,
        "teaching": spec,
        "by_means": by_means,
        "learns": readout.slots > 0,
        "starts_taught": any(value.any() for value in fields.values()),
        "fields": fields,
        "memory_type": f"{name}_memory_t",
        "memory_reset": f"{name}_memory_reset",
        "memory_bytes": sum(value.nbytes for value in fields.values()),
        "score_count": f"{name.upper()}_CLASSES",
        "labels": [
            *labels,
            *(spec.taught_name(readout, each) for each in range(len(labels), readout.outputs)),
        ],
    }
    return {
        f"{name}.{kind}": render(f"templates/teachable.{kind}.j2", model, name, **context) for kind in "hc"
    }
