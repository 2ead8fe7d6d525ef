"""The intervals against a formula, and against the known truth of simulated problems.

Run this file as a script for the coverage over more and larger problems.
"""

import numpy as np
import pytest
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.linear_model import LogisticRegression, Ridge

from easyadapt.model_selection import TargetKFold, compare_methods


class QuickRidge(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.coef_ = np.linalg.solve(X.T @ X + np.eye(X.shape[1]), X.T @ y)
        return self

    def predict(self, X):
        return X @ self.coef_


class QuickSign(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_, self.coef_ = np.unique(y), QuickRidge().fit(X, y).coef_
        return self

    def predict(self, X):
        return np.sign(X @ self.coef_)


def neg_squared_error(model, X, y):
    return -np.mean((model.predict(X) - y) ** 2)


def share_right(model, X, y):
    return np.mean(model.predict(X) == y)


def coverage(classify, n_labels, n_features, n_runs, noise=0.5):
    """How often the interval of target only − pooled holds the folds' true difference."""
    rng, hits = np.random.default_rng(0), 0
    domain = np.repeat(["source", "target"], [200, n_labels])
    learner, scoring = (QuickSign(), share_right) if classify else (QuickRidge(), neg_squared_error)
    for seed in range(n_runs):
        source, change = rng.normal(size=(2, n_features)) / np.sqrt(n_features)
        w = source + 0.4 * change
        X = rng.normal(size=(len(domain), n_features))
        y = np.where(domain == "target", X @ w, X @ source) + noise * rng.normal(size=len(X))
        y = np.sign(y) if classify else y
        splits = list(
            TargetKFold(shuffle=True, random_state=seed, task="regression").split(X, y, domain)
        )
        methods = ["pooled", "target only"]
        row = compare_methods(learner, X, y, domain, methods=methods, cv=splits, scoring=scoring)[1]
        truth = 0
        for train, _ in splits:
            for sign, rows in ((1, train[200:]), (-1, train)):
                h = learner.fit(X[rows], y[rows]).coef_
                cosine = h @ w / np.sqrt((h @ h) * (w @ w + noise**2))
                risk = np.arccos(cosine) / np.pi if classify else np.sum((h - w) ** 2)
                truth -= sign * risk / len(splits)
        hits += row.difference_low <= truth <= row.difference_high
    return hits / n_runs


@pytest.mark.parametrize("classify", [False, True])
def test_intervals_cover_the_true_difference(classify):
    assert coverage(classify, n_labels=50, n_features=8, n_runs=60) >= 0.95


@pytest.mark.parametrize("classify", [False, True])
def test_a_held_out_split_gives_the_paired_t_interval(make_problem, classify):
    X, y, domain = make_problem(n_classes=2 * classify, n_target=50, n_unlabeled=0)
    train, test = np.arange(60), np.arange(60, 90)
    learner, scoring = (
        (LogisticRegression(), share_right) if classify else (Ridge(), neg_squared_error)
    )
    options = {"methods": ["pooled", "source only"], "scoring": scoring, "confidence": 0.9}
    row = compare_methods(learner, X, y, domain, cv=[(train, test)], **options)[1]
    source, pooled = ((learner.fit(X[:n], y[:n]).predict(X[test]) - y[test]) ** 2 for n in (40, 60))
    gains = pooled - source
    margin = stats.t.ppf(0.95, 29) * np.sqrt(stats.sem(gains) ** 2 + classify * 2 / 30**2)
    expected = (gains.mean() - margin, gains.mean() + margin)
    assert (row.difference_low, row.difference_high) == pytest.approx(expected)


def test_testing_the_same_rows_again_does_not_narrow_the_interval(make_problem):
    X, y, domain = make_problem(n_classes=0, n_target=70)
    splits = list(TargetKFold(task="regression").split(X, y, domain))
    options = {"methods": ["pooled", "target only"], "scoring": neg_squared_error}
    once, thrice = (
        compare_methods(QuickRidge(), X, y, domain, cv=splits * n, **options)[1] for n in (1, 3)
    )
    assert thrice.difference_low == pytest.approx(once.difference_low)


def test_folds_of_one_row_and_classes_of_one_row_a_fold_have_intervals(make_problem):
    X, y, domain = make_problem(n_target=12, n_unlabeled=0)
    y[40:] = [1] * 3 + [0] * 9
    for options in ({"cv": 12}, {"cv": 3, "scoring": "roc_auc"}):
        row = compare_methods(LogisticRegression(), X, y, domain, methods=["pooled"], **options)[0]
        assert -np.inf < row.low < row.score < row.high < np.inf


@pytest.mark.parametrize("scoring", [None, "f1_macro", share_right])
def test_intervals_stay_within_the_values_that_a_score_can_take(scoring):
    X = np.random.default_rng(0).normal(size=(46, 1))
    domain = np.repeat(["source", "target"], [40, 6])
    X[40:, 0] = [-2.1, 2.2, -2.3, 2.4, -2.5, 0.01]
    y = (X[:, 0] > 0) ^ (domain == "source")
    options = {"methods": ["source only", "target only"], "cv": 3, "scoring": scoring}
    comparison = compare_methods(LogisticRegression(), X, y, domain, **options)
    assert all(0 <= row.low <= row.score <= row.high <= 1 for row in comparison)
    assert comparison[1].difference_high == 1
    assert comparison.difference("source only", "target only")[1] == -1


if __name__ == "__main__":
    for classify in (True, False):
        for n_labels, n_features in ((30, 10), (100, 10), (100, 50), (200, 10)):
            share = coverage(classify, n_labels, n_features, n_runs=400)
            task = "accuracy" if classify else "squared error"
            print(f"{task}, {n_labels} labels, {n_features} features: {share:.1%}")
