"""Makes an empty kernel perceptron from its settings: the attributes' ranges, the tables and the capacity."""

import math
from dataclasses import dataclass, replace

import numpy as np

from echomote.model import Array, Counts
from echomote.model import kernel as spec
from echomote.model.kernel import Grid, Kernel, Perceptron, Quantiser, Schedule, Vectors
from echomote.model.signal import COUNT_RANGE

FEW_ROWS = 30  # too few to show an attribute's range, or to compare settings on
_OUTLYING_SHARE = 0.004  # at each end of an attribute's range
_LONGEST_PERIOD = 2047  # keeps the count of updates within 15 bits
_SAMPLED_ROWS = 20_000
_SCALED_SPAN = 16_384  # counts, for data that does not come as counts


@dataclass(frozen=True)
class Design:
    """Everything that is chosen on the training data."""

    rule: str
    bits: int  # 0 for float
    size: int  # vectors, or a grid's centres along each attribute
    width: float
    patience: int = 4  # updates for each vector or centre before the step first halves


@dataclass(frozen=True)
class Ranges:
    """Each attribute's range in the perceptron's inputs, which are counts where there is a conversion."""

    low: Array
    span: Array
    counts: Counts | None
    inputs: Array | None = None  # some of those that it was found from, sorted by column

    def narrowed(self, bits: int) -> "Ranges":
        """Spends few codes where the rows are: half a code's share of them saturates at each end."""
        share = 0.5 ** (bits + 1)
        if self.inputs is None or share <= _OUTLYING_SHARE:
            return self
        outside = int(share * len(self.inputs))
        low, high = self.inputs[outside].astype(int), self.inputs[-1 - outside].astype(int)
        low, span = np.where(low < high, [low, high - low + 1], [self.low, self.span])
        return Ranges(low, span, self.counts)


def find_ranges(rows: Array, given: tuple[Array, Array] | None, integer: bool) -> Ranges:
    ranges = _whole_ranges(rows, given, integer)
    if given or ranges.counts is None or len(rows) < FEW_ROWS:
        return ranges
    sample = rows[:: len(rows) // _SAMPLED_ROWS + 1]
    return replace(ranges, inputs=np.sort(ranges.counts.of(sample), axis=0))


def _whole_ranges(rows: Array, given: tuple[Array, Array] | None, integer: bool) -> Ranges:
    low, high = given or _usual_range(rows)
    if not integer:
        return Ranges(low.astype(np.float32), np.maximum(high - low, 1e-29).astype(np.float32), None)
    ones = np.ones(len(low), np.float32)
    ends = np.vstack([rows, low, high])
    whole = (ends == np.rint(ends)).all() and ends.min() >= COUNT_RANGE[0] and ends.max() <= COUNT_RANGE[1]
    # A few rows may be whole by chance; rounding later ones then does harm only if the range is short.
    if whole and (len(rows) >= FEW_ROWS or (high - low).min() >= 255):
        return Ranges(low, np.minimum(high - low + 1, spec.MAX_SPAN), Counts(0 * ones, ones))
    scale = _SCALED_SPAN / np.maximum(high - low, 1e-29)
    counts = Counts(((low + high) / 2).astype(np.float32), scale.astype(np.float32))
    return Ranges(-_SCALED_SPAN / 2 * ones, _SCALED_SPAN * ones, counts)


def _usual_range(rows: Array) -> tuple[Array, Array]:
    low = np.quantile(rows, _OUTLYING_SHARE, axis=0, method="lower").astype(float)
    high = np.quantile(rows, 1 - _OUTLYING_SHARE, axis=0, method="higher").astype(float)
    low, high = np.where(low < high, [low, high], [rows.min(axis=0), rows.max(axis=0)])
    margin = np.where(low < high, 0, np.maximum(np.abs(low), 1))
    return low - margin, high + margin


def empty_perceptron(design: Design, ranges: Ranges, classes: int, *, drift: bool, seed: int) -> Perceptron:
    attributes = len(ranges.low)
    memory: Grid | Vectors
    if design.rule == "grid":
        places = design.size**attributes
        levels = design.size * spec.grid_spacing(design.size, design.bits)
        kernel = integer_kernel(design.width, levels, spec.GRID_PEAK)
        first, last = (0, 1) if drift else (0, 5)
        memory = Grid(design.size, np.zeros((places, spec.grid_outputs(classes)), np.int8))
    else:
        places, levels, ranges = design.size, 1 << design.bits, ranges.narrowed(design.bits)
        kernel = (
            integer_kernel(design.width, levels, spec.VECTOR_PEAK) if design.bits else Kernel(design.width)
        )
        first, last = (1, 2) if drift else (2, 6)
        codes = np.zeros((0, attributes), np.uint8 if design.bits else np.float32)
        rule = "pull" if design.rule == "pull" else "random"
        memory = Vectors(rule, design.size, codes, np.zeros(0, np.uint8), seed)  # type: ignore[arg-type]
    schedule = Schedule(first, last, min(design.patience * places, _LONGEST_PERIOD))
    return Perceptron(classes, _quantiser(ranges, design.bits, levels), kernel, schedule, seed, memory)


def integer_kernel(width: float, levels: int, peak: int) -> Kernel:
    """A table with 8 to 16 entries for each fall by e, each taken at its interval's middle."""
    Kernel(width)  # refuses a width that the arithmetic below could not take
    in_codes = width * levels**2
    shift = min(max(0, math.floor(math.log2(in_codes / 8))), 31)
    middles = (np.arange(255) << shift) + ((1 << shift) - 1) / 2
    table = np.rint(peak * np.exp(-middles / in_codes)).astype(np.uint8)
    return Kernel(width, table[table > 0], shift)


def _quantiser(ranges: Ranges, bits: int, levels: int) -> Quantiser:
    if not bits:
        return Quantiser(ranges.low, ranges.span, 0)
    # Where only `levels` of the 2^bits codes are used, the span stretches so that those cover the range.
    span = np.minimum(np.ceil(ranges.span * (1 << bits) / levels), spec.MAX_SPAN)
    uncovered = np.maximum(ranges.span - span * levels / (1 << bits), 0)
    return Quantiser((ranges.low + uncovered // 2).astype(np.int32), span.astype(np.int32), bits, levels - 1)
