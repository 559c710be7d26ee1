"""Maps float blocks and readouts to integer ones, fixing every width and shift."""

import numpy as np

from echomote.errors import InputError
from echomote.model import Array, Block, Format, Ring, Sparse, changed
from echomote.model.formats import FEATURE_LIMIT

SCORE_LIMIT = 1 << 29


def quantise_block(block: Block, full_scale: Array, number_format: Format, finest: int) -> Block | None:
    """The block with the finest weights whose drive cannot overflow, or None if there is none.

    `full_scale` is the real value of each input at its largest, and `finest` the most fraction bits wanted.
    """
    inputs = block.input_weights * full_scale[block.input_sources(len(full_scale))]
    sources, recurrent = block.recurrent_rows()
    weights = np.column_stack([block.bias, inputs, recurrent]).astype(np.float64)
    for shift in range(finest, 0, -1):
        whole = np.rint(weights * (1 << shift))
        drive = np.abs(whole).sum(axis=1).max() * number_format.one + (1 << (shift - 1))
        if np.abs(whole).max() < 1 << (number_format.bits - 1) and drive <= number_format.largest_drive:
            break
    else:
        return None
    narrowed: Array = whole.astype(number_format.dtype)
    bias, inputs, recurrent = np.split(narrowed, [1, 1 + block.fan_in], axis=1)
    recurrence = block.recurrence
    if isinstance(recurrence, Ring):
        weight, jump_weight = (
            float(round(w * (1 << shift))) for w in (recurrence.weight, recurrence.jump_weight)
        )
        recurrence = Ring(weight, recurrence.jump, jump_weight)
    elif recurrence is not None:
        recurrence = Sparse(sources, np.ascontiguousarray(recurrent))
    return changed(  # type: ignore[no-any-return]
        block,
        input_weights=np.ascontiguousarray(inputs),
        bias=bias[:, 0].copy(),
        recurrence=recurrence,
        leak=float(max(1, round(block.leak * (1 << number_format.fraction)))),
        shift=shift,
    )


def is_faithful(block: Block, quantised: Block) -> bool:
    """Whether 8 bits leave the block much as it was drawn: few weights lost, and states that still move."""
    if block.leak < 0.1:
        return False
    drawn, kept = (
        np.column_stack([each.input_weights, each.recurrent_rows()[1]]) for each in (block, quantised)
    )
    return quantised.shift >= 3 and bool(2 * np.count_nonzero(kept) >= np.count_nonzero(drawn))


def quantise_scores(weights: Array, bias: Array, bits: int) -> tuple[Array, Array, float]:
    """Integer weights and biases for features within +-FEATURE_LIMIT, and the counts to one unit of score."""
    if not (np.isfinite(weights).all() and np.isfinite(bias).all()):
        raise InputError("the readout could not be solved. Raise alpha.")
    reach = (np.abs(weights).sum(axis=1) * FEATURE_LIMIT + np.abs(bias)).max()
    scale = min(((1 << (bits - 1)) - 1) / max(np.abs(weights).max(), 1e-30), SCORE_LIMIT / max(reach, 1e-12))
    whole = np.rint(weights * scale).astype(np.int8 if bits == 8 else np.int16)
    return whole, np.rint(bias * scale).astype(np.int32), float(scale)
