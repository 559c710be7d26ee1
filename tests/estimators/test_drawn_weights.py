"""The quick ways of drawing a layer give a seed the same weights as the plain ones."""

import numpy as np
import pytest

from echomote.training.reservoir import weights


@pytest.mark.parametrize(
    ("units", "terms"), [(1, 1), (2, 2), (9, 1), (9, 9), (64, 10), (65, 65), (10_050, 3)]
)
def test_sources_are_those_of_a_choice_for_each_unit(units, terms, monkeypatch):
    quick = weights.random_recurrence(units, terms / units, None, np.random.default_rng(units))
    monkeypatch.setattr(weights, "MOST_CHOSEN_AT_ONCE", -1)
    plain = weights.random_recurrence(units, terms / units, None, np.random.default_rng(units))
    np.testing.assert_array_equal(quick.sources, plain.sources)
    np.testing.assert_array_equal(quick.weights, plain.weights)


@pytest.mark.parametrize("terms", [1, 2, 10])
def test_the_estimated_radius_changes_no_weight(terms, monkeypatch):
    def drawn():
        rngs = map(np.random.default_rng, range(3))
        return [weights.random_recurrence(200, terms / 200, 0.9, rng).weights for rng in rngs]

    quick = drawn()
    monkeypatch.setattr(weights, "SMALLEST_ESTIMATED", 10**6)
    np.testing.assert_array_equal(quick, drawn())


def test_most_random_layers_need_not_all_their_eigenvalues(monkeypatch):
    slow = []
    monkeypatch.setattr(weights, "spectral_radius", lambda *_: slow.append(True) or 1.0)
    for seed in range(8):
        weights.random_recurrence(300, 1 / 30, 0.9, np.random.default_rng(seed))
    assert len(slow) <= 2
