"""The readout leans on the time scales that tell the classes apart."""

import numpy as np
import pytest

import echomote as em
from echomote.training.pooled import emphasis


def faint_slow_wave(count, seed):
    """The class is the period of a wave that only long frames lift out of the noise."""
    rng = np.random.default_rng(seed)
    y = np.arange(count) % 2
    wave = np.sin(np.arange(800) / (30 + 15 * y[:, None]) + rng.uniform(0, 7, (count, 1)))
    return (0.35 * wave + rng.uniform(0.7, 1.3, (count, 1)) * rng.standard_normal(wave.shape))[:, :, None], y


def weight_by_frame(classifier):
    reservoir, weights = classifier.model_.reservoir, classifier.model_.readout.weights.astype(float)
    frames = np.repeat(reservoir.block_frames(), [block.features for block in reservoir.blocks])
    return {frame: np.abs(weights[0] - weights[1])[frames == frame].mean() for frame in set(frames)}


@pytest.mark.parametrize("precision", ["float", "int"])
def test_the_useful_time_scales_get_the_weight(precision):
    weights = weight_by_frame(em.ESNClassifier(precision=precision).fit(*faint_slow_wave(60, 0)))
    assert weights[32] > 4 * weights[1]


def test_it_beats_treating_all_features_alike(monkeypatch):
    def errors():
        fits = (em.ESNClassifier(random_state=seed).fit(*faint_slow_wave(30, seed)) for seed in range(4))
        unseen = faint_slow_wave(400, 9)
        return np.mean([1 - classifier.score(*unseen) for classifier in fits])

    emphasised = errors()
    monkeypatch.setattr(emphasis, "SHARPNESS", 0)
    assert emphasised < 0.9 * errors()


def test_families_hold_each_feature_once():
    classifier = em.ESNClassifier(units=100, rates=2, pooling=["max", "segments"])
    reservoir = classifier.fit(*faint_slow_wave(10, 0)).model_.reservoir
    families = emphasis.families(reservoir)
    assert len(families) == 2 * len(reservoir.taps) == 8
    assert sorted(np.concatenate(families)) == list(range(reservoir.features))
