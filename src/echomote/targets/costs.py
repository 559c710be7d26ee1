"""Predicts a model's flash, RAM and time on a chip, with no tool chain.

Tables and state are counted exactly. Code, stack and time are counts from workload.py times the prices in
support/prices.json, which `python -m benchmarks.costs --calibrate` fits to simulated firmware.
"""

import json
import math
from dataclasses import dataclass
from functools import cache

from echomote.codegen.classifier import linear_bytes
from echomote.codegen.layout import Layout
from echomote.codegen.memory import memory_size
from echomote.model import Linear, Model
from echomote.model.stream import Trigger
from echomote.model.teaching import Means, Teachable
from echomote.targets import workload
from echomote.targets.chips import Target
from echomote.targets.processes import SUPPORT

PRICES = SUPPORT / "prices.json"
STREAM_PRICES = {
    "avr": (240, 60, 700),
    "other": (160, 25, 60),
}  # code; time for a window's push; for a division
STREAM_STACK = HEAD_STACK = 24
HEAD_PRICES = {"avr": (1900, 40), "other": (1100, 14)}  # code; time for one dimension of a distance


@dataclass(frozen=True)
class Footprint:
    flash_bytes: int
    ram_bytes: int
    cost: int  # of one recording, in the target's cycles or instructions
    worst_push: int


class Prices:
    """One chip's prices, for one number format."""

    def __init__(self, target: Target, bits: int) -> None:
        self._prices = _all_prices()[priced_as(target, bits)][str(bits)]

    def time(self, counts: workload.Counts) -> float:
        return self._total("time", counts)

    def code(self, counts: workload.Counts) -> float:
        return self._total("code", counts)

    def stack(self, counts: workload.Counts) -> float:
        return self._total("stack", counts)

    def _total(self, kind: str, counts: workload.Counts) -> float:
        return float(sum(self._prices[kind].get(name, 0) * count for name, count in counts.items()))


@cache
def _all_prices() -> dict[str, dict[str, dict[str, dict[str, float]]]]:
    return json.loads(PRICES.read_text())  # type: ignore[no-any-return]


def priced_as(target: Target, bits: int) -> str:
    """The chip whose prices stand for this one's: itself, or its nearest relative that was measured."""
    if target.name in _all_prices():
        return target.name
    if target.family == "avr":
        return "uno" if target.has_multiplier else "attiny85"
    if target.has_fpu and bits == 32:
        return "cortex-m4"
    return {"xtensa": "xtensa-lx106", "riscv": "rv32imc", "cortex-m": "cortex-m0"}.get(
        target.family, "cortex-a53"
    )


def estimate(model: Model, target: Target, steps: float) -> Footprint:
    """`steps` is the mean length of a recording."""
    readout = model.readout
    assert model.reservoir is not None and isinstance(readout, Linear | Teachable)
    linear = readout.embedding.linear if isinstance(readout, Teachable) else readout
    footprint = projection_footprint(Layout(model.reservoir), linear, target, steps)
    if isinstance(readout, Teachable):
        footprint = with_head(footprint, readout, target)
    return streamed(footprint, model, readout.outputs, target, steps) if model.stream else footprint


def with_head(embedding: Footprint, readout: Teachable, target: Target) -> Footprint:
    """Adds what a teachable readout needs beyond its embedding, with its slots as they are before teaching."""
    code, per_gap = HEAD_PRICES["avr" if target.family == "avr" else "other"]
    head, dimensions = readout.head, readout.embedding.dimensions
    memory = memory_size(readout) if readout.slots else 0
    tables, rows = (
        (head.trained.nbytes, readout.trained) if isinstance(head, Means) else (memory, head.capacity)
    )
    buffers = 2 * dimensions + 4 * readout.outputs + HEAD_STACK
    return Footprint(
        embedding.flash_bytes + tables + (code if readout.slots else code // 3),
        embedding.ram_bytes + memory + buffers + tables * target.tables_in_ram,
        embedding.cost + (rows + 2) * dimensions * per_gap,
        embedding.worst_push,
    )


def streamed(one: Footprint, model: Model, scores: int, target: Target, steps: float) -> Footprint:
    """From the footprint of one recording, that of a stream: every open window holds a state and takes each
    sample, and one push also gives the answer."""
    assert model.reservoir is not None and model.stream is not None
    layout, stream, cut = Layout(model.reservoir), model.stream, model.stream.cut
    prices, channels = Prices(target, layout.format.bits), model.reservoir.channels
    code, push, division = STREAM_PRICES["avr" if target.family == "avr" else "other"]
    divisions = (stream.smoothing > 1) + (stream.min_confidence > 0)
    ram = (cut.overlap - 1) * layout.state_bytes(target.family != "avr") + 2 * cut.overlap + STREAM_STACK
    ram += 4 * scores * (stream.smoothing > 1)
    if isinstance(cut, Trigger):
        ram += channels * (4 + cut.lead * (2 if model.integer else 4))
        code, push = 2 * code, push * (1 + 2 * channels)
    deciding = divisions * scores * division
    answering = one.cost - steps * prices.time(workload.push_work(layout)) + deciding
    # Windows end their longest frames together only where the hop is a multiple of the frame.
    frame = layout.rates[-1].frame
    together = 1 if isinstance(cut, Trigger) else -(-cut.overlap * math.gcd(cut.hop, frame) // frame)
    pushing = together * one.worst_push + (cut.overlap - together) * prices.time(workload.push_work(layout))
    return Footprint(
        one.flash_bytes + code * (1 + divisions),
        one.ram_bytes + ram,
        round(one.cost + steps * push + deciding),
        round(pushing + cut.overlap * push + answering),
    )


def projection_footprint(layout: Layout, linear: Linear, target: Target, steps: float) -> Footprint:
    prices, aligned = Prices(target, layout.format.bits), target.family != "avr"
    tables = layout.table_bytes() + linear_bytes(linear)
    stack = prices.stack(workload.stack_parts(layout, linear.outputs, aligned))
    return Footprint(
        round(tables + prices.code(workload.code_parts(layout, linear.outputs))),
        round(layout.state_bytes(aligned) + stack + tables * target.tables_in_ram),
        round(prices.time(recording_work(layout, linear, steps))),
        round(prices.time(workload.push_work(layout, worst=True))),
    )


def recording_work(layout: Layout, linear: Linear, steps: float) -> workload.Counts:
    return workload.scaled(workload.push_work(layout), steps) + workload.answer_work(layout, linear, steps)
