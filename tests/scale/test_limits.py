"""What docs/limits.md states is what the code holds, and beyond it comes a refusal rather than a long wait."""

from pathlib import Path

import numpy as np
import pytest
from strategies import waves

import echomote as em
from echomote.data import limits as data_limits
from echomote.model import kernel, limits, regression

X, y = waves(6)


def steps(count, channels=1):
    """Takes no memory until it is copied."""
    return np.broadcast_to(np.float32(1), (count, channels))


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("channels", limits.MAX_CHANNELS),
        ("units", limits.MAX_UNITS),
        ("features", limits.MAX_FEATURES),
        ("reservoir weights", limits.MAX_WEIGHTS),
        ("classes", limits.MAX_CLASSES),
        ("steps of a recording", limits.MAX_STEPS),
        ("frames of a recording, in an integer model", limits.MAX_INTEGER_FRAMES),
        ("outputs of a regressor", regression.MAX_OUTPUTS),
        ("vectors of a perceptron", kernel.MAX_VECTORS),
        ("classes of a perceptron", kernel.MAX_LABELS),
        ("files in a folder", data_limits.MAX_FILES),
        ("windows", data_limits.MAX_WINDOWS),
    ],
)
def test_the_manual_states_the_limit(name, limit):
    assert f"| {name} | {limit:,} |" in (Path(__file__).parents[2] / "docs" / "limits.md").read_text()


@pytest.mark.parametrize(
    ("settings", "recordings", "labels", "message"),
    [
        ({}, [steps(5000, 4097)] * 2, [0, 1], "at most 4096"),
        ({"units": 65_537}, X, y, "65,536"),
        ({"units": 30_000}, X, y, "65,536 features"),
        ({"units": 20_000, "topology": "random", "density": 0.5}, X, y, "50,000,000"),
        ({}, [steps(4)] * 1001, range(1001), "at most 1,000"),
        ({}, [steps(10**10)] * 2, [0, 1], "16,777,216"),
        ({"precision": "int"}, [steps(65_536)] * 2, [0, 1], "65,535"),
    ],
)
def test_a_classifier_refuses_what_is_beyond_a_limit(settings, recordings, labels, message):
    with pytest.raises(em.InputError, match=message):
        em.ESNClassifier(**settings).fit(recordings, list(labels))


def test_the_most_channels_and_classes_do_work():
    wide = np.random.default_rng(0).standard_normal((4, 6, 4096))
    assert em.ESNClassifier(units=16).fit(wide, [0, 1, 0, 1]).score(wide, [0, 1, 0, 1]) == 1
    many = np.random.default_rng(0).standard_normal((1000, 4, 1))
    assert (
        em.ESNClassifier(units=2, alpha=1, readout="ridge").fit(many, np.arange(1000)).scores(many[:1]).size
        == 1000
    )


@pytest.mark.parametrize(
    ("name", "size", "opener"), [("a.csv", 4 << 30, em.read), ("a.mote", 1 << 30, em.load)]
)
def test_a_file_that_is_too_large_is_not_read(name, size, opener, tmp_path):
    with (tmp_path / name).open("wb") as file:
        file.truncate(size + 1)  # sparse
    with pytest.raises(em.InputError, match=r"limit|at most"):
        opener(tmp_path / name)
