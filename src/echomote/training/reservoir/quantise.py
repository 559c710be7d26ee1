"""Maps float blocks and readouts to integer ones, fixing every width and shift."""

import numpy as np

from echomote.errors import InputError
from echomote.model import Array, Block, Format, Ring, Sparse, changed
from echomote.model.formats import FEATURE_LIMIT

SCORE_LIMIT = 1 << 29
COARSEST_SHIFT = 3  # with fewer fraction bits, 8-bit weights are no longer those that were drawn
MOST_WEAKENING = 4


def quantise_blocks(
    blocks: list[Block], full_scales: list[Array], number_format: Format
) -> list[Block] | None:
    """The blocks with the finest weights whose drives cannot overflow, or None if there are none.

    `full_scales` are the real values of each block's inputs at their largest. All the blocks get one shift, which
    lets them share one kernel on the chip.
    """
    groups = _alike(blocks, full_scales)
    tables = [
        _weight_table([blocks[i] for i in group], [full_scales[i] for i in group], number_format)
        for group in groups
    ]
    shift = number_format.fraction
    for table in tables:
        while not _fits(table, shift, number_format):
            shift -= 1
            if not shift:
                return None
    rounded = list(blocks)
    for group, table in zip(groups, tables, strict=True):
        narrowed: Array = np.rint(table * (1 << shift)).astype(number_format.dtype)
        for index, rows in zip(group, narrowed, strict=True):
            rounded[index] = _with_weights(blocks[index], rows, shift, number_format)
    return rounded


def _alike(blocks: list[Block], full_scales: list[Array]) -> list[list[int]]:
    """The places of blocks of one shape, which are worked on as one array: a bank can have thousands."""
    groups: dict[object, list[int]] = {}
    for index, (block, scale) in enumerate(zip(blocks, full_scales, strict=True)):
        shape = (block.input_weights.shape, block.recurrent_rows()[1].shape, scale.shape, scale.dtype)
        groups.setdefault(shape, []).append(index)
    return list(groups.values())


def _weight_table(blocks: list[Block], full_scales: list[Array], number_format: Format) -> Array:
    """(blocks, units, weights): each unit's bias, input weights and recurrent weights."""
    bias = np.array([block.bias for block in blocks])
    inputs = np.array([block.input_weights for block in blocks])
    recurrent = np.array([block.recurrent_rows()[1] for block in blocks])
    turns = np.array([[block.first_input] for block in blocks]) + np.arange(inputs[0].size)
    scales = np.take_along_axis(np.array(full_scales), turns % len(full_scales[0]), axis=1)
    inputs = inputs * scales.reshape(inputs.shape)
    if number_format.bits == 8:
        inputs = _reined_in(inputs, np.abs(bias) + np.abs(recurrent).sum(axis=2), number_format)
    return np.concatenate([bias[..., None], inputs, recurrent], axis=2, dtype=np.float64)


def _fits(table: Array, shift: int, number_format: Format) -> bool:
    sizes = np.abs(np.rint(table * (1 << shift)))
    drive = sizes.sum(axis=2).max() * number_format.one + (1 << (shift - 1))
    return bool(sizes.max() < 1 << (number_format.bits - 1) and drive <= number_format.largest_drive)


def _with_weights(block: Block, table: Array, shift: int, number_format: Format) -> Block:
    inputs, recurrent = table[:, 1 : 1 + block.fan_in], table[:, 1 + block.fan_in :]
    recurrence = block.recurrence
    if isinstance(recurrence, Ring):
        weight, jump_weight = (
            float(round(w * (1 << shift))) for w in (recurrence.weight, recurrence.jump_weight)
        )
        recurrence = Ring(weight, recurrence.jump, jump_weight)
    elif recurrence is not None:
        recurrence = Sparse(recurrence.sources, np.ascontiguousarray(recurrent))
    return changed(  # type: ignore[no-any-return]
        block,
        input_weights=np.ascontiguousarray(inputs),
        bias=table[:, 0].copy(),
        recurrence=recurrence,
        leak=float(max(1, round(block.leak * (1 << number_format.fraction)))),
        shift=shift,
    )


def _reined_in(inputs: Array, other_weights: Array, number_format: Format) -> Array:
    """Weakens the few units whose input weights would force a coarse shift on all. They saturate either way."""
    count = 2.0**-COARSEST_SHIFT
    sizes = np.abs(inputs)
    # Rounding adds about a quarter of a count to each weight.
    room = (
        number_format.largest_drive // number_format.one - 2 - inputs.shape[2] / 4
    ) * count - other_weights
    excess = np.maximum(
        sizes.max(axis=2) / (number_format.one * count), sizes.sum(axis=2) / np.maximum(room, count)
    )
    excess[2 * np.count_nonzero(excess > 2, axis=1) > inputs.shape[1]] = 1  # then they are meant to be large
    return inputs / np.clip(excess, 1, MOST_WEAKENING)[..., None]


def is_faithful(block: Block, quantised: Block) -> bool:
    """Whether 8 bits leave the block much as it was drawn: few weights lost, and states that still move."""
    if block.leak < 0.1:
        return False
    drawn, kept = (
        np.count_nonzero(each.input_weights) + np.count_nonzero(each.recurrent_rows()[1])
        for each in (block, quantised)
    )
    return quantised.shift >= COARSEST_SHIFT and bool(2 * kept >= drawn)


def quantise_scores(weights: Array, bias: Array, bits: int) -> tuple[Array, Array, float]:
    """Integer weights and biases for features within +-FEATURE_LIMIT, and the counts to one unit of score."""
    if not (np.isfinite(weights).all() and np.isfinite(bias).all()):
        raise InputError("the readout could not be solved. Raise alpha.")
    reach = (np.abs(weights).sum(axis=1) * FEATURE_LIMIT + np.abs(bias)).max()
    scale = min(((1 << (bits - 1)) - 1) / max(np.abs(weights).max(), 1e-30), SCORE_LIMIT / max(reach, 1e-12))
    whole = np.rint(weights * scale).astype(np.int8 if bits == 8 else np.int16)
    return whole, np.rint(bias * scale).astype(np.int32), float(scale)
