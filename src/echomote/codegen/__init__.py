"""Turns a model into C99 that needs no heap, libc or libm. Choices are made here, and templates fill in values."""

from typing import Any

from echomote.codegen import front_end
from echomote.codegen.bank import Bank
from echomote.codegen.bank_tables import bank_context
from echomote.codegen.layout import Layout
from echomote.codegen.perceptron import perceptron_context
from echomote.codegen.projection import projection_context
from echomote.codegen.rendering import render
from echomote.codegen.stream import StreamLayout, state_fields
from echomote.codegen.structs import as_field, packed_size
from echomote.model import Model


def emit(model: Model, name: str, buffer: int | None = None) -> dict[str, str]:
    """The text of NAME.h and NAME.c, by file name. `buffer` is the samples that its chip must be able to queue."""
    readout, reservoir = model.readout, model.reservoir
    members, memory = readout.remembered(), f"{name}_memory" if reservoir else name
    context: dict[str, Any] = {
        "readout": readout,
        "linear": readout.projection,
        "endless": readout.answers_each == "step",
        "fields": members,
        "learns": bool(members),
        "starts_taught": any(value.any() for value in members.values()),
        "memory_type": f"{memory}_t",
        "memory_reset": f"{memory}_reset",
        "memory_bytes": readout.memory_bytes,
        "buffer_samples": buffer,
        "front_end": model.front_end,
        # What the reservoir's C calls the values of a step, and what a stream's C starts and pushes with.
        "WIDTH": f"{name.upper()}_{'LEVELS' if model.front_end else 'CHANNELS'}",
        "start_step": "start_recording" if model.front_end else f"{name}_reset",
        "push_step": "push_spectrum" if model.front_end else f"{name}_push",
    }
    if model.front_end:
        context |= front_end.front_end_context(model.front_end)
    if reservoir and (layout := layout_of(model)):
        context |= {"layout": layout, "reservoir": reservoir, "format": reservoir.format}
        fields = {aligned: state_fields(model, layout, aligned) for aligned in (True, False)}
        context |= {"table_bytes": table_bytes(model, layout), "state_fields": fields[True]}
        context["state_sizes"] = [as_field("", each, aligned).size for aligned, each in fields.items()]
        context |= StreamLayout.of(model, layout).context() if model.stream else {}
        if linear := readout.projection:
            context |= (
                bank_context(layout, linear)
                if isinstance(layout, Bank)
                else projection_context(layout, linear)
            )
    if readout.perceptron:
        context |= perceptron_context(readout.perceptron)
    return {
        f"{name}.{end}": render(f"templates/{readout.template}.{end}.j2", model, name, **context)
        for end in "hc"
    }


def layout_of(model: Model) -> Bank | Layout | None:
    """A bank's quicker C where it serves, and otherwise the general one."""
    if model.reservoir is None:
        return None
    return (model.readout.projection and Bank.of(model.reservoir)) or Layout(model.reservoir)


def table_bytes(model: Model, layout: Bank | Layout | None, aligned: bool = True) -> int:
    """The constant data of a model's firmware."""
    linear = model.readout.projection
    parts = (
        layout and layout.table_bytes(aligned),
        linear and linear.table_bytes,
        model.readout.work().table_bytes,
        model.front_end and sum(table.nbytes for table in front_end.tables(model.front_end).values()),
    )
    return sum(part or 0 for part in parts)


def state_bytes(model: Model, layout: Bank | Layout, aligned: bool = True) -> int:
    """The size of NAME_t, but for padding."""
    return packed_size(layout.fields(aligned)) + front_end.state_bytes(model.front_end)
