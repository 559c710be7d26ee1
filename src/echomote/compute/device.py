"""Runs the reference engine on a PyTorch device, where few wide operations beat many narrow ones.

So blocks that are alike, of one reservoir or of several, first become one wide block.
"""

import pickle
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import msgspec
import numpy as np

from echomote.compute.resources import current, using
from echomote.engine import reference
from echomote.engine.recordings import Recordings
from echomote.model import Array, Block, Reservoir, Signal, changed, limits
from echomote.model.reservoir import Sparse

Member = tuple[Block, Array]  # a block, and the columns of its sums as (spans, units)


class Wide(Block, frozen=True, kw_only=True):
    """Blocks side by side. Each unit keeps its own terms in their order, so even floats do not change."""

    sources: Array

    def input_sources(self, width: int) -> Array:
        return self.sources


def pooled_sums(signal: Signal, reservoir: Reservoir, recordings: Recordings) -> Array:
    """As `reference.pooled_sums`."""
    ready = current().ready
    found = ready.get(_key(reservoir, recordings)) if ready else None
    return _sums_of_all(signal, [reservoir], recordings)[0] if found is None else found.copy()


@contextmanager
def run_together(signal: Signal, reservoirs: Sequence[Reservoir], recordings: Recordings) -> Iterator[None]:
    """Runs draws of one setting in one pass. Within the block, `pooled_sums` finds their sums ready."""
    alike = [each for each in reservoirs if each.bits == reservoirs[0].bits]
    room = min(limits.MAX_UNITS // alike[0].units, limits.MAX_FEATURES // max(alike[0].gathered, 1))
    sums = _sums_of_all(signal, alike[:room], recordings)
    with using(ready={_key(each, recordings): part for each, part in zip(alike, sums, strict=False)}):
        yield


def _key(reservoir: Reservoir, recordings: Recordings) -> tuple[int, bytes]:
    return id(recordings), pickle.dumps(reservoir)


def _sums_of_all(signal: Signal, reservoirs: Sequence[Reservoir], recordings: Recordings) -> list[Array]:
    backend = current().backend
    wide, columns = fuse(reservoirs)
    try:
        sums = reference.pooled_sums(signal, wide, recordings, backend)
    except backend.xp.cuda.OutOfMemoryError as error:
        raise MemoryError(f"the device {backend.device} is out of memory.") from error
    return np.split(sums.take(np.argsort(columns), axis=1), len(reservoirs), axis=1)


def fuse(reservoirs: Sequence[Reservoir]) -> tuple[Reservoir, Array]:
    """One reservoir for several that share their taps, and where each of its sums lies among theirs."""
    kinds: dict[object, list[list[Member]]] = defaultdict(list)
    column = 0
    for reservoir in reservoirs:
        for _, chain in reservoir.chains():
            members = []
            for block in reservoir.blocks[chain.start : chain.stop]:
                members.append((block, column + np.arange(block.gathered).reshape(-1, block.units)))
                column += block.gathered
            kinds[tuple(_kind(block) for block, _ in members)].append(members)
    blocks, columns = [], []
    for chains in kinds.values():
        widths, starts = [reservoirs[0].channels] * len(chains), [0] * len(chains)
        for layer in zip(*chains, strict=True):
            parts = [block for block, _ in layer]
            blocks.append(_side_by_side(parts, widths, starts))
            columns.append(np.hstack([places for _, places in layer]).ravel())
            widths = [block.units for block in parts]
            starts = _starts(parts)
    return changed(reservoirs[0], blocks=tuple(blocks)), np.concatenate(columns)


def _kind(block: Block) -> tuple[object, ...]:
    terms = block.recurrent_rows()[0].shape[1]
    return block.tap, block.fan_in, terms, block.leak, block.activation, block.shift, block.spans


def _starts(blocks: Sequence[Block]) -> list[int]:
    return np.cumsum([0] + [block.units for block in blocks[:-1]]).tolist()  # type: ignore[no-any-return]


def _side_by_side(blocks: Sequence[Block], widths: Sequence[int], starts: Sequence[int]) -> Wide:
    """Each block's inputs are `width` of the wide block's, from `start` on."""
    rows = [block.recurrent_rows() for block in blocks]
    links = np.vstack([sources + start for (sources, _), start in zip(rows, _starts(blocks), strict=True)])
    inputs = [
        block.input_sources(width) + start for block, width, start in zip(blocks, widths, starts, strict=True)
    ]
    joined: dict[str, Any] = {
        "input_weights": np.vstack([block.input_weights for block in blocks]),
        "bias": np.concatenate([block.bias for block in blocks]),
        "recurrence": Sparse(links, np.vstack([weights for _, weights in rows])) if links.size else None,
        "first_input": 0,
        "kept": None,
    }
    return Wide(**msgspec.structs.asdict(blocks[0]) | joined, sources=np.vstack(inputs))
