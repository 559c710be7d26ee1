"""Counts what a reservoir's firmware does and holds. prices.py prices each count for a chip."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from echomote.codegen import projection
from echomote.codegen.kernels import Kernel
from echomote.codegen.layout import Layout
from echomote.codegen.projection import FEATURES_AT_ONCE, OUTPUTS_AT_ONCE
from echomote.codegen.text import size_of
from echomote.model import POOLINGS, Block, Linear, Readout, Ring

Counts = Counter[str]


@dataclass(frozen=True)
class Workload:
    time: Counts  # of one answer, with its reset and pushes
    push: Counts  # the mean one
    worst_push: Counts
    code: Counts
    stack: Counts


def count(layout: Layout, readout: Readout, aligned: bool, steps: float) -> Workload:
    linear, push = readout.projection, push_work(layout)
    return Workload(
        time=recording_work(layout, linear, steps) if linear else push,
        push=push,
        worst_push=push_work(layout, worst=True),
        code=code_parts(layout, linear.outputs if linear else 1),
        stack=stack_parts(layout, (linear or readout).outputs, aligned),
    )


def scaled(counts: Counts, factor: float) -> Counts:
    return Counter({name: count * factor for name, count in counts.items()})  # type: ignore[misc]


def _unit_work(kernel: Kernel, block: Block) -> Counts:
    work = Counter({"unit": 1, f"{kernel.wiring} inputs": block.fan_in})
    work["tanh"] = block.activation == "tanh"
    work["leak"] = kernel.leaky
    if not kernel.hand_tuned:
        work.update(
            {"compiled unit": 1, "compiled input": block.fan_in, "compiled member": len(kernel.fields)}
        )
    if kernel.recurrence == "sparse":
        work.update({"sparse unit": 1, "sparse weight": block.recurrent_rows()[0].shape[1]})
    elif isinstance(block.recurrence, Ring) and block.recurrence.jump:
        work.update({"jumping unit": 1, "hub": 1 / block.recurrence.jump})  # type: ignore[arg-type]
    work.update(block.pooling)
    work["wide sum"] = sum(size_of(kind) == 4 for member, kind in kernel.fields.items() if member != "x")
    return work


def _block_work(layout: Layout, frame: int) -> Counts:
    work: Counts = Counter()
    for member in layout.members:
        if member.frame == frame:
            work += scaled(_unit_work(member.kernel, member.block), member.block.units)
            work["block"] += 1
    return work


def push_work(layout: Layout, worst: bool = False) -> Counts:
    """Of the mean push, or of one that ends a frame of every length."""
    channels = layout.reservoir.channels
    work = Counter({"push": 1, "pushed value": channels})
    for rate in layout.rates:
        if rate.frame > 1:
            work.update({"rate": 1, "summed value" if channels <= 4 else "looped value": channels})
        ending = Counter({"tap": len(rate.taps), "scaled value": len(rate.taps) * channels})
        ending.update({"differenced value": rate.differenced * channels, "frame value": channels})
        if not layout.replayed:
            ending += _block_work(layout, rate.frame)
        work += ending if worst else scaled(ending, 1 / rate.frame)
    return work


def recording_work(layout: Layout, linear: Linear, steps: float) -> Counts:
    """Of the reset, that many pushes, and the answer."""
    blocks, batches = layout.reservoir.blocks, sum(1 for _ in projection.batches(layout))
    averaged = sum(_averaged(block) for block in blocks)
    work = Counter(
        {
            "answer": 1,
            "output": linear.outputs,
            "feature": layout.reservoir.features,
            "averaged feature": averaged,
            "masked value": sum(block.gathered for block in blocks if block.kept is not None),
            "weight" if linear.weights.itemsize != 2 else "wide weight": linear.weights.size,
            "batch": batches,
            "weighed feature": layout.reservoir.features * -(-linear.outputs // OUTPUTS_AT_ONCE),
            "dot": batches * linear.outputs,
            "division": sum(block.segments + 1 for block in blocks) if layout.replayed else len(layout.runs),
            "cleared member": sum(kernel.units * len(kernel.fields) for kernel in layout.kernels),
        }
    )
    for rate in layout.rates if layout.replayed else []:
        work += scaled(_block_work(layout, rate.frame), steps / rate.frame)
    return work + scaled(push_work(layout), steps)


def _averaged(block: Block) -> int:
    summed = np.array([POOLINGS[kind].sums is not None for kind in block.spans], bool)
    return int(summed[block.feature_places() // block.units].sum())


def code_parts(layout: Layout, outputs: int) -> Counts:
    """The pieces of code in the firmware. Tables are counted exactly, elsewhere."""
    summing = [rate for rate in layout.rates if rate.frame > 1]
    parts = Counter(
        {
            "firmware": 1,
            "output": min(outputs, OUTPUTS_AT_ONCE)
            + (outputs % OUTPUTS_AT_ONCE) * (outputs > OUTPUTS_AT_ONCE),
            "rate": len(summing),
            "odd rate": sum(rate.counted for rate in summing),
            "unrolled sum": len(summing) * layout.reservoir.channels * (layout.reservoir.channels <= 4),
            "tap": len(layout.reservoir.taps),
            "differences": int(any(rate.differenced for rate in layout.rates)),
            "replay": len(projection.replays(layout)),
            "replayed block" if layout.replayed else "block": len(layout.members),
            "run": len(layout.runs) * (not layout.replayed),
            "division": int(layout.averages),
            "wide steps": int(layout.steps_type != "uint8_t"),
        }
    )
    for kernel in layout.kernels:
        parts.update({"kernel": 1, kernel.recurrence: kernel.block.recurrence is not None})
        parts.update({"masks": kernel.block.kept is not None, "tanh": kernel.block.activation == "tanh"})
        parts[f"{kernel.wiring} inputs"] += kernel.block.fan_in if kernel.wiring == "unrolled" else 1
        parts["hand-tuned"] += kernel.hand_tuned
        parts["leak"] += kernel.leaky
        parts["wide sum"] += sum(size_of(kind) == 4 for kind in kernel.fields.values())
        parts.update(kernel.block.pooling)
    return parts


def stack_parts(layout: Layout, outputs: int, aligned: bool) -> Counts:
    """The deeper of pushing and answering: its buffers, and the calls on the way."""
    value, channels = size_of(layout.value_type), layout.reservoir.channels
    copies = max(kernel.largest * value * (kernel.recurrence == "sparse") for kernel in layout.kernels)
    between = sum(kernel.largest * value for kernel in layout.kernels if kernel.feeds_next)
    pushing = channels * (max(2, value) + value * (not layout.replayed) + 4 * (layout.rates[0].frame == 1))
    feature = 2 if layout.format.integer else 4
    answering = outputs * 4 + min(FEATURES_AT_ONCE, layout.reservoir.features) * feature
    if layout.replayed:
        cells = max(
            sum(k.largest * k.cell_bytes(aligned) for k in each.kernels)
            for each in projection.replays(layout).values()
        )
        answering += cells + copies + between
    else:
        pushing += copies + between
    return Counter({"calls": 1, "buffers": max(pushing, answering), "replay": int(layout.replayed)})
