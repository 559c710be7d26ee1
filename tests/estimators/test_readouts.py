"""The solvers against scikit-learn, and their held-out shortcuts against real refits."""

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge

from echomote.training.classify.discriminant import choose_discriminant
from echomote.training.classify.logistic import fit_logistic
from echomote.training.folds import grouped_folds, stratified_folds
from echomote.training.ridge import Moments, RidgePath


def table(rows, columns):
    rng = np.random.default_rng(0)
    classes = np.arange(rows) % 3
    features = rng.standard_normal((rows, columns)) + rng.standard_normal((3, columns))[classes] + 2
    return features, classes, np.eye(3)[classes], rng.uniform(0.5, 2, rows)


@pytest.mark.parametrize("shape", [(40, 8), (15, 30)])
def test_ridge_and_its_held_out_predictions(shape):
    features, classes, targets, weights = table(*shape)
    path = RidgePath(features, targets, weights)

    def refitted(folds):
        predictions = np.zeros_like(targets)
        for rows in folds:
            rest = np.delete(np.arange(len(features)), rows)
            predictions[rows] = (
                Ridge(2.0).fit(features[rest], targets[rest], weights[rest]).predict(features[rows])
            )
        return predictions - path.target_mean

    np.testing.assert_allclose(
        path.coefficients(2.0), Ridge(2.0).fit(features, targets, weights).coef_.T, atol=1e-9
    )
    np.testing.assert_allclose(
        path.leave_one_out([2.0])[0], refitted(np.arange(len(features))[:, None]), atol=1e-8
    )
    folds = stratified_folds(classes, 3, 0)
    np.testing.assert_allclose(path.leave_folds_out(2.0, folds), refitted(folds), atol=1e-8)


def test_moments_of_batches_give_the_same_ridge():
    features, _, targets, weights = table(60, 8)
    first, second = (
        Moments.of(features[rows], targets[rows], weights[rows]) for rows in (slice(25), slice(25, 60))
    )
    summed, whole = (
        RidgePath(features[:10], targets[:10], weights[:10], first + second),
        RidgePath(features, targets, weights),
    )
    np.testing.assert_allclose(summed.coefficients(0.5), whole.coefficients(0.5), atol=1e-9)
    np.testing.assert_allclose(summed.leave_one_out([0.5])[0], whole.leave_one_out([0.5])[0][:10], atol=1e-9)


def test_lda_is_shrinkage_lda():
    features, classes, targets, _ = table(50, 8)
    weights, bias = choose_discriminant(
        RidgePath(features, targets, np.ones(50)), classes, "lda", 10.0
    ).solve()
    scatter = sum(np.square(features[classes == k] - features[classes == k].mean(0)).sum() for k in range(3))
    covariance = type("Shrunk", (), {})()

    def fit(rows):
        centred = rows - rows.mean(0)
        covariance.covariance_ = (centred.T @ centred / len(rows) + 10 / 50 * np.eye(8)) / (
            1 + 10 * 8 / scatter
        )

    covariance.fit = fit
    expected = LinearDiscriminantAnalysis("lsqr", covariance_estimator=covariance).fit(features, classes)
    ours, theirs = features @ weights.T + bias, expected.decision_function(features)
    np.testing.assert_allclose(ours - ours[:, :1], theirs - theirs[:, :1], atol=1e-7)


def test_logistic_regression_recovers_the_true_odds():
    rng = np.random.default_rng(0)
    features = rng.standard_normal((20_000, 2)) * [1, 2] + 1
    classes = (rng.logistic(size=20_000) < features @ [1.5, -0.5] + 0.3).astype(int)
    weights, bias = fit_logistic(features, np.eye(2)[classes], np.ones(20_000))
    np.testing.assert_allclose([*(weights[1] - weights[0]), bias[1] - bias[0]], [1.5, -0.5, 0.3], atol=0.08)


def test_grouped_folds_keep_groups_whole_and_spread_each_class():
    groups = np.repeat(np.arange(12), 5)
    folds = grouped_folds(groups // 4, groups, 4)
    assert sorted(np.concatenate(folds)) == list(range(60))
    assert [np.bincount(groups[rows] // 4).tolist() for rows in folds] == [[5, 5, 5]] * 4
    assert sum(len(set(groups[rows])) for rows in folds) == 12
