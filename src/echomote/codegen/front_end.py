"""The tables of a front end's C, which runtime/front_end/ holds, and their sizes."""

from typing import Any

import numpy as np

from echomote.codegen.structs import Field
from echomote.model import Array, FrontEnd
from echomote.model import front_end as spec
from echomote.model.front_end import Spectrum

OCTAVE_KNOTS = 33  # no sum of magnitudes reaches the others


def tables(front_end: FrontEnd) -> dict[str, Array]:
    """By their names in the C, and in their types."""
    if not isinstance(front_end, Spectrum):
        return {"curves": front_end.curves[:, :OCTAVE_KNOTS]}
    size, (band, share) = front_end.size, np.divmod(front_end.places, 256)
    angles = [
        np.outer(np.arange(quarter) * (size // 4 // quarter), (2, 1, 3)).ravel()
        for quarter in spec.quarters(size)
        if quarter > 1
    ]
    cosine, sine = spec.turns(size)[np.concatenate([*angles, np.arange(size // 4, size // 2) + 1])].T
    places = np.uint8 if size <= 512 else np.uint16
    return {
        "curves": front_end.curves,
        "hann": spec.window(size).astype(np.int16),
        "turns": ((cosine & 0xFFFF) | (sine << 16)).astype(np.uint32),
        "bin_places": spec.bit_reversal(size // 2)[1:].astype(places),
        "bin_shares": share.astype(np.uint8),
        "slope_bins": np.bincount(band)[:-1].astype(places),
    }


def front_end_context(front_end: FrontEnd) -> dict[str, Any]:
    is_fft = isinstance(front_end, Spectrum)
    return {
        "front_tables": tables(front_end),
        "gathered": front_end.span if is_fft else spec.BLOCK,
        "quarters": spec.quarters(front_end.span) if is_fft else [],
    }


def state_bytes(front_end: FrontEnd | None) -> int:
    if front_end is None:
        return 0
    if isinstance(front_end, Spectrum):
        return 4 + 2 * front_end.size * front_end.channels
    octave = 8 + len(spec.RESONANCES) * 12
    return 4 + (2 * spec.BLOCK + spec.OCTAVES * octave) * front_end.channels


def fields(front_end: FrontEnd | None, aligned: bool) -> list[Field]:
    """What it adds to NAME_t. Its counters take a word, or on an AVR just their bytes."""
    padding = 0 if aligned else 2 if isinstance(front_end, Spectrum) else 1
    return [Field("{name}_front_end_t front_end", state_bytes(front_end) - padding, 4)] if front_end else []
