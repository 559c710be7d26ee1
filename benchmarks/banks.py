"""Untrained banks of rings with random weights, shaped like those that are grown to a budget."""

from collections.abc import Sequence

import numpy as np

import echomote as em
from echomote.model import Block, Decision, Linear, Model, Reservoir, Ring, Signal, Standardiser, Tap
from echomote.model.signal import Counts

WHOLE = ("mean", "max", "positive", "change")


def random_bank(
    seed: int,
    *,
    channels: int = 3,
    steps: int = 60,
    max_steps: int | None = None,
    classes: int = 5,
    taps: Sequence[tuple[int, bool]] = ((1, False), (2, True), (4, False), (4, True)),
    rings: int = 8,
    units: int = 4,
    inputs: int = 2,
    segmented: float = 0.4,
    pooling: tuple[str, ...] = WHOLE,
    kept: float = 0.45,
    leaks: Sequence[int] = (128, 64, 32),
    shift: int = 5,
    keep_frames: bool = True,
    amplitude: float = 4000,
    readout_bits: int = 8,
) -> tuple[em.ESNClassifier, list[np.ndarray]]:
    """A classifier and two recordings. `taps` are frames, each plain or differenced; `segmented` is the share of
    rings that pool by segments, and `kept` that of the features."""
    rng, taps = np.random.default_rng(seed), taps[:rings]
    waves = np.sin(np.arange(steps)[:, None] * rng.uniform(0.02, 0.5, (2, 1, channels)))
    X = list(np.rint(amplitude * (waves + 0.3 * rng.standard_normal(waves.shape))).clip(-32768, 32767))

    def tap(frame: int, differenced: bool) -> Tap:
        limit = (amplitude * frame * rng.uniform(1.5, 2, channels)).clip(1, frame << 16).astype(np.int32)
        centre = (limit * rng.uniform(-0.1, 0.1, channels)).astype(np.int32)
        return Tap(frame, None if differenced else centre, limit)

    def block(index: int) -> Block:
        weights, count = np.zeros((units, channels), np.int8), min(inputs, channels)
        sizes = rng.integers(1, min(40, 2 << shift), (units, count))
        weights[:, rng.choice(channels, count, replace=False)] = sizes * rng.choice([-1, 1], sizes.shape)
        by_segments = rng.random() < segmented
        chosen = rng.random(units * (4 if by_segments else len(pooling))) < kept
        chosen[rng.integers(len(chosen))] = True
        return Block(
            tap=index,
            input_weights=weights,
            bias=rng.integers(-12, 13, units).astype(np.int8),
            recurrence=Ring(float(int(rng.choice([0, 0.5, 0.9, -0.9]) * 2**shift))),
            leak=float(rng.choice(leaks)),
            activation="hardtanh",
            pooling=("segments",) if by_segments else pooling,
            segments=4 * by_segments,
            shift=shift,
            kept=None if chosen.all() else np.flatnonzero(chosen).astype(np.uint16),
        )

    drivers = sorted([*range(len(taps)), *rng.integers(len(taps), size=rings - len(taps)).tolist()])
    reservoir = Reservoir(
        8, tuple(tap(*each) for each in taps), tuple(map(block, drivers)), max_steps or steps, 0, keep_frames
    )
    features, largest = reservoir.features, 2 ** (readout_bits - 1) if readout_bits == 8 else 2000
    centre, gain = rng.integers([[0], [100]], [[4000], [600]], (2, features)).astype(np.int16)
    weights = rng.integers(-largest, largest, (classes, features)).astype(f"int{readout_bits}")
    linear = Linear(Standardiser(centre, gain), weights, rng.integers(-9999, 9999, classes).astype(np.int32))
    counts = Counts(np.zeros(channels, np.float32), np.ones(channels, np.float32))
    signal = Signal(tuple(f"channel_{index}" for index in range(channels)), counts)
    model = Model(signal, reservoir, linear, Decision(tuple(range(classes))))
    return em.ESNClassifier().adopt(model, {}), X
