"""No sample is on both sides of a split, and no class leaves training."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from echomote.data import Dataset, holdout, read, validation_groups


def windows(runs, window, hop, subjects=None):
    """A log whose one channel is the number of the sample; `runs` are (label, length)."""
    labels = np.repeat(*zip(*runs, strict=True))
    log = pd.DataFrame({"x": np.arange(len(labels)), "label": labels})
    if subjects:
        log["subject"] = np.repeat(subjects, [length for _, length in runs])
    return read(log, window=window, hop=hop)


def samples(data, indices):
    return {value for index in indices for value in data.X[index].ravel()}


@pytest.mark.filterwarnings("ignore::echomote.errors.EchomoteWarning")
@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(
    runs=st.lists(st.tuples(st.sampled_from("abc"), st.integers(20, 300)), min_size=1, max_size=8),
    window=st.integers(2, 20),
    hop=st.integers(1, 25),
    seed=st.integers(0, 99),
)
def test_windows_never_straddle(runs, window, hop, seed):
    data = windows(runs, window, hop)
    train, test = holdout(data, 0.25, seed)
    assert not samples(data, train) & samples(data, test)
    assert set(data.y[train]) == set(data.y)
    groups = validation_groups(data)
    each = [samples(data, np.flatnonzero(groups == group)) for group in set(groups) - {-1}]
    assert sum(map(len, each)) == len(set().union(*each))


def test_one_log_a_class_is_split_by_time():
    data = windows([("a", 1000), ("b", 1000)], 20, 10)
    train, test = holdout(data, 0.2, 0)
    assert set(data.y[test]) == {"a", "b"}
    assert len(test) / len(data) == pytest.approx(0.2, abs=0.05)
    assert len(train) / len(data) > 0.7


def test_subjects_stay_whole():
    data = windows([("a", 100), ("b", 100)] * 10, 20, 10, subjects=list(np.repeat(range(10), 2)))
    train, test = holdout(data, 0.2, 3)
    assert len(set(data.groups[test])) == 2
    assert not set(data.groups[test]) & set(data.groups[train])


def test_independent_recordings_are_stratified():
    data = Dataset(X=[np.zeros((1, 1))] * 53, y=np.repeat(["many", "two", "one"], [50, 2, 1]))
    train, test = holdout(data, 0.2, 0)
    assert validation_groups(data) is None
    assert data.subset(test).classes == {"many": 10, "two": 1}
    assert sorted([*train, *test]) == list(range(53))
    assert test.tolist() == holdout(data, 0.2, 0)[1].tolist() != holdout(data, 0.2, 1)[1].tolist()
