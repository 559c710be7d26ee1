"""BudgetKernelPerceptron as an estimator."""

import contextlib

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, make_moons
from sklearn.utils.estimator_checks import parametrize_with_checks

import echomote as em
from echomote import BudgetKernelPerceptron
from echomote.engine.kernel_reference import kernel_values, next_random
from echomote.model.kernel import VECTOR_PEAK, Kernel
from echomote.training.perceptron.design import integer_kernel

X, Y = make_moons(1500, noise=0.15, random_state=0)
RULES = ["random", "pull", "grid"]


@pytest.mark.filterwarnings("ignore::echomote.EchomoteWarning")
@parametrize_with_checks([BudgetKernelPerceptron(), BudgetKernelPerceptron(precision="float", budget=40)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_with_no_budget_it_is_the_textbook_kernel_perceptron():
    rows, signs, width = (X[:400] + 2) / 5, 2 * Y[:400] - 1, 0.1
    held = []
    for index, (row, sign) in enumerate(zip(rows, signs, strict=True)):
        if sign * (signs[held] @ np.exp(-((rows[held] - row) ** 2).sum(axis=1) / width)) <= 0:
            held.append(index)
    model = BudgetKernelPerceptron(rule="random", precision="float", kernel_width=width, input_range=(-2, 3))
    model.partial_fit(X[:400], Y[:400])
    np.testing.assert_allclose(model.model_.readout.memory.codes, rows[held], atol=1e-6)
    exact = np.exp(-((rows[:, None] - rows[held]) ** 2).sum(axis=2) / width) @ signs[held]
    np.testing.assert_allclose(model.decision_function(X[:400]), exact, atol=1e-4)


@pytest.mark.parametrize("width", [2.0**-9, 2.0**-6, 0.3, 4.0])
def test_the_kernels_are_close_to_the_gaussian(width):
    distances = np.arange(2 * 255**2)
    exact = np.exp(-distances / 256**2 / width)
    table = kernel_values(integer_kernel(width, 256, VECTOR_PEAK), distances) / VECTOR_PEAK
    assert np.abs(table - exact).max() < 0.063
    assert np.abs(kernel_values(Kernel(width), np.float32(distances / 256**2)) - exact).max() < 1e-5


@pytest.mark.parametrize("rule", ["auto", *RULES])
@pytest.mark.parametrize("columns", [2, 9])
def test_any_few_bytes_hold_a_model_or_are_refused(rule, columns):
    rows, fitted = np.resize(X[:200].T, (2 if rule == "grid" else columns, 200)).T, []
    for size in range(1, 10):
        with contextlib.suppress(em.BudgetError):
            model = BudgetKernelPerceptron(rule=rule, model_bytes=size).fit(rows, Y[:200])
            assert 0 < model.model_bytes_ <= size
            fitted.append(size)
    assert fitted == list(range(fitted[0], 10))


def test_the_generator_visits_every_state():
    state, seen = 1, set()
    for _ in range(65_535):
        seen.add(state := next_random(state))
    assert len(seen) == 65_535


@pytest.mark.parametrize("rule", RULES)
def test_learning_does_not_depend_on_batches_or_on_saving(rule, tmp_path):
    whole, pieces = (
        BudgetKernelPerceptron(rule=rule, model_bytes=40).partial_fit(X[:100], Y[:100]) for _ in range(2)
    )
    whole.partial_fit(X[100:], Y[100:])
    for part in np.array_split(np.arange(100, 1500), 9):
        em.save(pieces, tmp_path / "m.mote")
        pieces = em.load(tmp_path / "m.mote").partial_fit(X[part], Y[part])
    np.testing.assert_array_equal(pieces.scores(X), whole.scores(X))
    assert whole.model_bytes_ <= 40


@pytest.mark.parametrize("rule", ["pull", "grid"])
def test_the_better_rules_beat_random_replacement_in_the_same_bytes(rule):
    rows, labels = make_moons(4000, noise=0.3, random_state=1)

    def accuracy(name):
        models = (
            BudgetKernelPerceptron(rule=name, model_bytes=70, bits=6, random_state=seed) for seed in range(3)
        )
        return np.mean(
            [model.fit(rows[:3000], labels[:3000]).score(rows[3000:], labels[3000:]) for model in models]
        )

    assert accuracy(rule) > accuracy("random") + 0.02


def test_many_classes_and_attributes():
    rows, labels = load_digits(return_X_y=True)
    model = BudgetKernelPerceptron(model_bytes=2000).fit(rows[::2], labels[::2])
    assert model.rule_ == "pull" and model.score(rows[1::2], labels[1::2]) > 0.92
    assert model.model_.signal.counts.raw  # whole numbers reach the chip as they are


@pytest.mark.parametrize("rule", ["pull", "grid"])
def test_drift_follows_a_boundary_that_turns(rule):
    random = np.random.default_rng(0)
    rows = random.uniform(-1, 1, (24_000, 2))
    angles = np.maximum(np.arange(len(rows)) - 20_000, 0) * np.pi / 4000
    labels = (rows[:, 0] * np.cos(angles) + rows[:, 1] * np.sin(angles) > 0) ^ (
        random.random(len(rows)) < 0.05
    )

    def late_accuracy(drift):
        model = BudgetKernelPerceptron(rule=rule, model_bytes=70, kernel_width=2**-6, drift=drift)
        model.partial_fit(rows[:500], labels[:500]).partial_fit(rows[500:20_000], labels[500:20_000])
        hits = []
        for part in np.split(np.arange(20_000, 24_000), 80):
            hits.append(model.score(rows[part], labels[part]))
            model.partial_fit(rows[part], labels[part])
        return np.mean(hits)

    assert late_accuracy(True) > max(0.75, late_accuracy(False) + 0.05)


def test_one_row_at_a_time_from_the_first():
    model = BudgetKernelPerceptron(model_bytes=70, input_range=([-1.5, -1], [2.5, 1.5]))
    for row, label in zip(X[:600], Y[:600], strict=True):
        model.partial_fit([row], [["no", "yes"][label]], classes=["no", "yes"])
    assert np.mean((model.predict(X[600:]) == "yes") == Y[600:]) > 0.95
    with pytest.warns(em.EchomoteWarning, match="input_range"):
        BudgetKernelPerceptron().partial_fit(X[:1], Y[:1], classes=[0, 1])


@pytest.mark.parametrize("precision", ["int", "float"])
def test_values_out_of_range_saturate(precision):
    model = BudgetKernelPerceptron(budget=20, precision=precision, input_range=(-1, 2)).fit(X, Y)
    np.testing.assert_array_equal(
        model.scores([[1e300, -1e300], [-7, 0.5]]), model.scores([[2, -1], [-1, 0.5]])
    )


def test_bad_rows_and_labels_are_named_and_change_nothing():
    model = BudgetKernelPerceptron(budget=20).fit(X, Y)
    before = model.model_
    with pytest.raises(em.InputError, match="label 2 was never declared"):
        model.partial_fit(X[:2], [1, 2])
    with pytest.raises(em.InputError, match="row 1, column 0 is NaN"):
        model.partial_fit([[0, 0], [np.nan, 0]], [0, 1])
    assert model.model_ is before
    with pytest.raises(em.InputError, match="'colour' holds text"):
        model.fit(pd.DataFrame({"size": [1, 2], "colour": ["red", "blue"]}), [0, 1])
    with pytest.raises(em.InputError, match="at most 4 attributes"):
        BudgetKernelPerceptron(rule="grid").fit(np.eye(6), [0, 1] * 3)
