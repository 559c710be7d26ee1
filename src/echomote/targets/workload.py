"""Counts what a reservoir's firmware does and holds. costs.py prices each count for a chip."""

from collections import Counter

from echomote.codegen.layout import FEATURES_AT_ONCE, LONGEST_UNROLLED, OUTPUTS_AT_ONCE, Kernel, Layout
from echomote.codegen.text import size_of
from echomote.model import Block, Linear, Ring

Counts = Counter[str]


def scaled(counts: Counts, factor: float) -> Counts:
    return Counter({name: count * factor for name, count in counts.items()})  # type: ignore[misc]


def _wiring(kernel: Kernel) -> str:
    if kernel.block.fan_in < kernel.width:
        return "one input" if kernel.block.fan_in == 1 else "inputs in turn"
    return "unrolled inputs" if kernel.block.fan_in <= LONGEST_UNROLLED else "looped inputs"


def _unit_work(layout: Layout, kernel: Kernel, block: Block) -> Counts:
    work = Counter({"unit": 1, _wiring(kernel): block.fan_in, "tanh": int(block.activation == "tanh")})
    work["leak"] = int(block.leak != 1 << layout.format.fraction or "leak" in kernel.arguments)
    if not kernel.hand_tuned:
        work.update(
            {"compiled unit": 1, "compiled input": block.fan_in, "compiled member": len(kernel.fields)}
        )
    if kernel.recurrence == "sparse":
        work.update({"sparse unit": 1, "sparse weight": block.recurrent_rows()[0].shape[1]})
    elif isinstance(block.recurrence, Ring) and block.recurrence.jump:
        work.update({"jumping unit": 1, "hub": 1 / block.recurrence.jump})  # type: ignore[arg-type]
    for member, kind in kernel.fields.items():
        if member != "x":
            work["sum" if member == "segment" else member] += 1
            work["wide sum"] += size_of(kind) == 4
    return work


def _block_work(layout: Layout, frame: int) -> Counts:
    work: Counts = Counter()
    for member in layout.placed:
        if member.frame == frame:
            work += scaled(_unit_work(layout, member.kernel, member.block), member.block.units)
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


def answer_work(layout: Layout, linear: Linear, steps: float) -> Counts:
    """Of the reset and the answer, for a recording of that many steps."""
    blocks, batches = layout.reservoir.blocks, len(layout.feature_batches)
    means = [[kind for kind in block.spans if kind not in ("last", "max")] for block in blocks]
    work = Counter(
        {
            "answer": 1,
            "output": linear.outputs,
            "feature": layout.reservoir.features,
            "mean": sum(len(kinds) * block.units for kinds, block in zip(means, blocks, strict=True)),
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
    return work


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
            "replay": len(layout.replays) * layout.replayed,
            "replayed block" if layout.replayed else "block": len(layout.placed),
            "run": len(layout.runs) * (not layout.replayed),
            "division": int(layout.pools("mean", "positive", "change", "segments")),
            "wide steps": int(layout.steps_type != "uint8_t"),
        }
    )
    for kernel in layout.kernels:
        parts.update({"kernel": 1, kernel.recurrence: 1, "tanh": int(kernel.block.activation == "tanh")})
        parts[_wiring(kernel)] += kernel.block.fan_in if _wiring(kernel) == "unrolled inputs" else 1
        parts["hand-tuned"] += kernel.hand_tuned
        parts["leak"] += "leak" in kernel.arguments or kernel.block.leak != 1 << layout.format.fraction
        parts["wide sum"] += sum(size_of(kind) == 4 for kind in kernel.fields.values())
        parts.update(kernel.block.pooling)
    return parts


def stack_parts(layout: Layout, outputs: int, aligned: bool) -> Counts:
    """The deeper of pushing and answering: its buffers, and the calls on the way."""
    value, channels = size_of(layout.value_type), layout.reservoir.channels
    copies = max(kernel.largest * value * (kernel.recurrence == "sparse") for kernel in layout.kernels)
    between = sum(kernel.largest * value for kernel in layout.kernels if kernel.feeds_next)
    pushing = channels * (max(2, value) + value * (not layout.replayed) + 4 * (layout.rates[0].frame == 1))
    answering = outputs * 4 + min(FEATURES_AT_ONCE, layout.reservoir.features) * (
        2 if layout.format.integer else 4
    )
    if layout.replayed:
        cells = max(sum(k.largest * k.cell_bytes(aligned) for k in kernels) for kernels in layout.replays)
        answering += cells + copies + between
    else:
        pushing += copies + between
    return Counter({"calls": 1, "buffers": max(pushing, answering), "replay": int(layout.replayed)})
