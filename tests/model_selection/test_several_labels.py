"""A 0/1 matrix of labels goes through the splitter, the scorer and the comparison."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.svm import LinearSVC

from easyadapt import EasyAdaptClassifier
from easyadapt.model_selection import (
    TargetKFold,
    compare_methods,
    cross_val_predict_target,
    make_domain_scorer,
    target_learning_curve,
)

DOMAIN = np.repeat(["source", "target"], [60, 50])


def problem(n_labels):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(110, 4))
    Y = (X[:, :n_labels] + 0.5 * rng.normal(size=(110, n_labels)) > 0.4).astype(float)
    Y[96:] = np.nan
    return X, Y


def test_the_folds_share_out_a_rare_label():
    X, Y = problem(3)
    Y[60:96, 2] = np.arange(36) < 4
    splits = list(TargetKFold(4).split(X, pd.DataFrame(Y), DOMAIN))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(60, 96))
    assert [Y[test, 2].sum() for _, test in splits] == [1] * 4


@pytest.mark.parametrize("n_labels", [2, 3])
@pytest.mark.parametrize(
    ("scoring", "by_hand"),
    [
        (None, lambda Y, P: f1_score(Y, P > 0.5, average="micro")),
        ("accuracy", lambda Y, P: accuracy_score(Y, P > 0.5)),
        ("roc_auc", roc_auc_score),
        ("neg_log_loss", lambda Y, P: np.log(np.where(Y, P, 1 - P)).mean()),
    ],
)
def test_a_method_is_fitted_once_per_label(n_labels, scoring, by_hand):
    X, Y = problem(n_labels)
    train, test = split = next(TargetKFold(2).split(X, Y, DOMAIN))
    options = {"methods": ["EA++"], "cv": [split], "scoring": scoring}
    row = compare_methods(LogisticRegression(), X, Y, DOMAIN, **options)[0]
    model = EasyAdaptClassifier(LogisticRegression())
    fits = (model.fit(X[train], y, sample_domain=DOMAIN[train]) for y in Y[train].T)
    P = np.column_stack([fit.predict_proba(X[test])[:, 1] for fit in fits])
    assert row.score == pytest.approx(by_hand(Y[test], P))

    plain = MultiOutputClassifier(LogisticRegression()).fit(X[:60], Y[:60].astype(int))
    P = np.column_stack([proba[:, 1] for proba in plain.predict_proba(X[60:96])])
    score = make_domain_scorer(scoring or "f1_micro")(plain, X[60:], Y[60:])
    assert score == pytest.approx(by_hand(Y[60:96], P))


@pytest.mark.parametrize("scoring", ["f1_micro", "roc_auc", "neg_log_loss"])
def test_labels_that_never_vary_or_that_the_target_lacks_are_no_obstacle(scoring):
    X, Y = problem(4)
    Y[:96, 2], Y[60:96, 3] = 0, 0
    methods = ["pooled", "target only", "constant"]
    options = {"methods": methods, "cv": 2, "scoring": scoring}
    pooled, target_only, constant = compare_methods(LinearSVC(), X, Y, DOMAIN, **options)
    assert target_only.score > constant.score
    assert np.isfinite(pooled.score)


def test_out_of_fold_predictions_and_the_learning_curve_take_a_matrix():
    X, Y = problem(3)
    options = {"methods": ["target only"], "cv": 2, "n_labels": [3, 18]}
    assert target_learning_curve(LinearSVC(), X, Y, DOMAIN, **options).gain("target only")[0] > 0
    data, model = (X[:96], Y[:96], DOMAIN[:96]), OneVsRestClassifier(LogisticRegression())
    rows, P = cross_val_predict_target(model, *data, cv=2, method="predict_proba")
    train, test = next(TargetKFold(2).split(*data))
    assert_allclose(P[np.isin(rows, test)], model.fit(X[train], Y[train]).predict_proba(X[test]))
