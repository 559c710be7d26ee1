"""Lays out a kernel perceptron's C. Its kernels take any row of small integers, so a reservoir can feed them too."""

from typing import Any

import numpy as np

from echomote.codegen.text import c_type, unsigned_type
from echomote.model import kernel as spec
from echomote.model.kernel import Grid, Perceptron


def perceptron_context(perceptron: Perceptron) -> dict[str, Any]:
    """What runtime/kernel_*.c.j2 and templates/kernel_memory.h.j2 read."""
    perceptron = perceptron.bounded()
    context = {
        "perceptron": perceptron,
        "field_types": {name: c_type(value.dtype) for name, value in perceptron.remembered().items()},
        "class_type": unsigned_type(perceptron.classes),
        "attribute_type": unsigned_type(perceptron.attributes),
    }
    if not perceptron.integer:
        return context | {"ranges": np.column_stack([perceptron.quantiser.low, perceptron.quantiser.gain])}
    kind = _grid_context if isinstance(perceptron.memory, Grid) else _vector_context
    return context | _quantiser_context(perceptron) | kind(perceptron)


def _quantiser_context(perceptron: Perceptron) -> dict[str, Any]:
    """Where all attributes share one range, it is a literal; where its span is a power of two, a shift."""
    ranges = np.column_stack([perceptron.quantiser.low & 0xFFFF, perceptron.quantiser.span])
    shared, span = bool((ranges == ranges[0]).all()), int(ranges[0, 1])
    shift = span.bit_length() - 1 - perceptron.bits
    shifts = shared and span.bit_count() == 1 and shift >= 0
    return {"ranges": ranges, "shared_range": shared, "code_shift": shift if shifts else None}


def _vector_context(perceptron: Perceptron) -> dict[str, Any]:
    kernel, top = perceptron.kernel, perceptron.quantiser.top
    assert kernel.table is not None
    farthest = perceptron.attributes * top**2
    shift = min(kernel.shift, farthest.bit_length())
    stride = spec.vector_bits(perceptron.attributes, perceptron.bits, perceptron.classes)
    stride //= 8 if perceptron.bits == 8 else 1
    return {
        "table": kernel.table[: (farthest >> shift) + 1],
        "table_shift": shift,
        "farthest": farthest,
        "squares": np.arange(top + 1) ** 2,
        "stride": stride,
        "label_bits": spec.label_bits(perceptron.bits, perceptron.classes),
        "position_type": unsigned_type(stride * perceptron.capacity + 1),
        "score_type": unsigned_type(max(spec.VECTOR_PEAK * perceptron.capacity + 1, 256)),
    }


def _grid_context(perceptron: Perceptron) -> dict[str, Any]:
    grid, kernel = perceptron.memory, perceptron.kernel
    assert isinstance(grid, Grid) and kernel.table is not None
    terms = np.arange(perceptron.quantiser.top + 1) ** 2 >> kernel.shift
    terms = terms[terms < len(kernel.table)]
    # Along any axis the k-th nearest centre is at least k half spacings away, which bounds the kernel's sum.
    gaps = np.arange(grid.side) * perceptron.spacing // 2
    indices = sum(np.ix_(*[gaps**2 >> kernel.shift] * perceptron.attributes))
    ceiling = np.append(np.maximum.accumulate(kernel.table[::-1])[::-1], 0)
    reach = int(ceiling.take(indices, mode="clip").sum()) * 128 + spec.GRID_MARGIN
    outputs = grid.weights.shape[1]
    return {
        "table": kernel.table,
        "terms": terms,
        "outputs": outputs,
        "strides": [outputs * grid.side**power for power in reversed(range(perceptron.attributes))],
        "score_type": "int16_t" if reach < 1 << 15 else "int32_t",
    }
