"""What a chip learns, as the members of a C struct and back again. Saved memory is these bytes."""

import numpy as np

from echomote.codegen.perceptron import memory_fields as perceptron_fields
from echomote.codegen.regressor import memory_bytes as regressor_bytes
from echomote.errors import InputError
from echomote.model import Array, Model, changed
from echomote.model.kernel import Grid, Perceptron, label_bits, vector_bits
from echomote.model.regression import Stepwise
from echomote.model.teaching import Means, Slots, Teachable


def memory_fields(readout: object) -> dict[str, Array]:
    """The members and their values, widest first, so that no padding comes between them."""
    if isinstance(readout, Perceptron):
        return perceptron_fields(readout)
    if isinstance(readout, Teachable) and readout.slots:
        if not isinstance(readout.head, Means):
            return perceptron_fields(readout.head)
        slots = readout.head.slots
        spreads = {} if slots.spreads is None else {"spreads": slots.spreads}
        return spreads | {"means": slots.means, "owners": slots.owners, "counts": slots.counts}
    raise InputError("this model does not learn on the chip, so it has no memory to save or load.")


def memory_bytes(readout: object) -> bytes:
    return b"".join(value.tobytes() for value in memory_fields(readout).values())


def memory_size(readout: object) -> int:
    if isinstance(readout, Stepwise) and readout.learning:
        return regressor_bytes(readout)
    return len(memory_bytes(readout))


def with_memory(model: Model, content: bytes) -> object:
    """The model's readout, with the bytes of a chip's memory in it."""
    readout, fields, offset = model.readout, {}, 0
    if isinstance(readout, Stepwise):
        # Answers need only the weights' upper halves, and nothing of a covariance.
        rows = np.frombuffer(content, readout.bias.dtype, readout.outputs * (len(readout.centre) + 1))
        rows = rows.reshape(readout.outputs, -1)
        weights = rows[:, :-1] >> 16 if readout.integer else rows[:, :-1]
        return changed(readout, weights=weights.astype(readout.weights.dtype), bias=rows[:, -1].copy())
    for name, like in memory_fields(readout).items():
        fields[name] = np.frombuffer(content, like.dtype, like.size, offset).reshape(like.shape).copy()
        offset += like.nbytes
    if isinstance(readout, Perceptron):
        return _perceptron_with(readout, fields)
    assert isinstance(readout, Teachable)
    if isinstance(readout.head, Means):
        return changed(readout, head=changed(readout.head, slots=Slots(**fields)))
    return changed(readout, head=_perceptron_with(readout.head, fields))


def _perceptron_with(perceptron: Perceptron, fields: dict[str, Array]) -> Perceptron:
    perceptron = perceptron.bounded()
    memory, age = perceptron.memory, int(fields.get("age", 0))
    if isinstance(memory, Grid):
        weights = fields["weights"].reshape(memory.weights.shape)
        return changed(perceptron, memory=changed(memory, weights=weights, age=age))
    held, attributes, bits = min(int(fields["held"]), memory.capacity), perceptron.attributes, perceptron.bits
    if perceptron.integer:
        stride, owner_bits = (
            vector_bits(attributes, bits, perceptron.classes),
            label_bits(bits, perceptron.classes),
        )
        rows = np.unpackbits(fields["vectors"], count=held * stride, bitorder="little").reshape(held, stride)
        codes = np.packbits(rows[:, :-owner_bits].reshape(held, attributes, bits), axis=2, bitorder="little")[
            :, :, 0
        ]
        owners = np.packbits(rows[:, -owner_bits:], axis=1, bitorder="little")[:, 0]
    else:
        codes, owners = fields["vectors"].reshape(-1, attributes)[:held], fields["owners"][:held]
    learnt = changed(memory, codes=codes, owners=owners, random=int(fields["random"]), age=age)
    return changed(perceptron, memory=learnt)
