"""Banks of 8-bit rings of four units, which have a kernel of their own, and inputs that no unit weighs."""

import needs
import numpy as np
import pytest

from echomote import compute, engine
from echomote.engine import native
from echomote.model import POOLINGS, Block, Counts, Reservoir, Ring, Signal, Tap


def bank(rng, channels, segments, washout, units):
    taps = [
        Tap(frame, centre, rng.integers(1, 3000 * frame, channels, np.int32))
        for frame in (1, 3, 128)
        for centre in (None, rng.integers(-500, 500, channels, np.int32))
    ]
    blocks = []
    for index in range(18):
        weights = rng.integers(-40, 40, (units, channels), np.int8)
        weights[:, rng.permutation(channels)[index % 4 :]] = 0
        pooling = tuple(kind for kind in POOLINGS if index < 6 or kind == "mean" or rng.random() < 0.5)
        pooling = tuple(kind for kind in pooling if segments or kind != "segments")
        blocks.append(
            Block(
                index % len(taps),
                weights,
                rng.integers(-9, 9, units, np.int8),
                Ring(float(rng.choice([-127, -30, 0, 50, 127]))),
                float(rng.choice([128, 127, 64, 32, 1])),
                "hardtanh",
                pooling,
                segments * ("segments" in pooling),
                shift=int(rng.integers(1, 8)),
            )
        )
    return Reservoir(8, tuple(taps), tuple(blocks), 600, washout)


@pytest.mark.parametrize(
    ("channels", "segments", "washout", "units"),
    [(1, 4, 0, 4), (7, 16, 0, 4), (3, 0, 300, 4), (2, 3, 5, 4), (7, 4, 5, 5)],
)
def test_every_instruction_set_equals_the_reference(channels, segments, washout, units, monkeypatch):
    needs.unless(native.extension(), "the native engine is not built")
    rng = np.random.default_rng(channels)
    reservoir = bank(rng, channels, segments, washout, units)
    signal = Signal(
        tuple("abcdefg"[:channels]), Counts(np.zeros(channels, np.float32), np.ones(channels, np.float32))
    )
    lengths = [700, 512, 512, 385, 384, *rng.integers(350, 600, 24), 129, 128, 127, *range(1, 10)]
    recordings = [1000 * rng.standard_normal((length, channels)) for length in lengths]
    recordings[1][:], recordings[2][::2], recordings[2][1::2] = 1e9, 1e9, -1e9  # the largest sums
    packed = engine.pack([recordings[index] for index in rng.permutation(len(recordings))])
    monkeypatch.setenv("ECHOMOTE_ENGINE", "numpy")
    expected = compute.features(signal, reservoir, packed)
    for name in engine.available_engines()[:-1]:
        monkeypatch.setenv("ECHOMOTE_ENGINE", name)
        np.testing.assert_array_equal(compute.features(signal, reservoir, packed), expected, err_msg=name)
