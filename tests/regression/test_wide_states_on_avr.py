"""The AVR assembly behind 16-bit states: exact at its extremes, and quick."""

import numpy as np
import pytest
from proofs import chip, verify_altered

import echomote as em
from echomote.model import Ring
from echomote.model.stage import changed

SHIFTS = (1, 7, 8, 9, 10, 11, 12, 14)  # either side of each change of method
LEAKS = (16384, 1, 8192, 16383, 4915, 2, 1024, 16384)


def extreme(block, shift, leak, activation, rng):
    """Its units: the widest weights; drives of exactly the lowest state, and just past it; and a live range."""
    live = min(2 << shift, 32767)
    bias, weights = rng.integers(-live, live, (2, block.units))
    bias[:4], weights[:4] = [-32768, 32767, -1 << shift, -1 << shift], [32767, -32768, 0, 1]
    return changed(
        block,
        bias=bias.astype(np.int16),
        input_weights=weights.astype(np.int16)[:, None],
        recurrence=Ring(-(1 << shift) // 2 if shift < 14 else 0),
        shift=shift,
        leak=leak,
        activation=activation,
    )


@pytest.mark.parametrize(("target", "flags"), [("uno", ()), ("uno", ("-O2", "-flto")), ("attiny85", ())])
@pytest.mark.parametrize("activation", ["hardtanh", "tanh"])
def test_every_shift_and_leak_is_exact_at_the_rails(activation, target, flags):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 1))
    settings = {"precision": "int", "state_bits": 16, "washout": 0, "include_input": False}
    estimator = em.ESNRegressor(units=48, ring_size=6, **settings).fit(X, X[:, 0])
    model = estimator.model_
    blocks = zip(model.reservoir.blocks, SHIFTS, LEAKS, strict=True)
    reservoir = changed(model.reservoir, blocks=tuple(extreme(*each, activation, rng) for each in blocks))
    series = np.vstack([X[:40], rng.choice([-1e9, 1e9], (30, 1))])
    estimator.model_ = changed(model, reservoir=reservoir)
    result = verify_altered(estimator, series, target=target, flags=flags)
    assert result.passed, result.problems


def test_a_unit_steps_in_300_cycles():
    X, y = np.random.default_rng(0).standard_normal((4, 20, 3)), [0, 1, 0, 1]
    settings = {"precision": "int", "state_bits": 16, "max_steps": 100}
    models = (em.ESNClassifier(units=[units], **settings).fit(X, y) for units in (16, 48))
    small, large = (em.verify(model, X[:1], target=chip("uno").name).worst_push for model in models)
    assert (large - small) / 32 <= 300
