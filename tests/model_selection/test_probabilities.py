"""Scores of probabilities, where a fold lacks a class or the learner has no probabilities."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import StackingClassifier
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, get_scorer_names, log_loss, make_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC

from easyadapt import EasyAdaptClassifier
from easyadapt.baselines import Pooled
from easyadapt.model_selection import (
    TargetKFold,
    compare_methods,
    cross_val_predict_target,
    make_domain_scorer,
    target_learning_curve,
)

DOMAIN = np.repeat(["source", "target"], [120, 30])
SCORERS = ["neg_log_loss", "neg_brier_score", "d2_log_loss_score", "d2_brier_score"]
SCORERS += ["roc_auc_ovr", "roc_auc_ovo_weighted", "average_precision", "top_k_accuracy"]


def with_rare_class(n_classes=3, n_rare=1):
    """The last class has ``n_rare`` target rows, so most folds lack it."""
    rng = np.random.default_rng(0)
    y = np.r_[np.arange(120) % n_classes, np.arange(30) % (n_classes - 1)]
    y[len(y) - n_rare :] = n_classes - 1
    return 1.5 * np.eye(n_classes)[y] + rng.normal(size=(150, n_classes)), y


def folds(X, y, n_splits=3):
    for train, test in TargetKFold(n_splits).split(X, y, DOMAIN):
        yield y[test], LogisticRegression().fit(X[train], y[train]).predict_proba(X[test])


def compare(X, y, scoring, learner=None, cv=3):
    options = {"methods": ["pooled"], "cv": TargetKFold(cv), "scoring": scoring}
    return compare_methods(learner or LogisticRegression(), X, y, DOMAIN, **options)


@pytest.mark.filterwarnings("error:The labelled target rows lack")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("names", [[1, 2, 3], ["a", "b", "c"]])
def test_every_entry_point_gives_the_log_loss_over_all_classes(n_classes, names):
    X, y = with_rare_class(n_classes)
    expected = [np.log(proba[np.arange(len(t)), t]).mean() for t, proba in folds(X, y)]
    y, cv = np.array(names)[y], TargetKFold(3)
    own = make_scorer(log_loss, greater_is_better=False, response_method="predict_proba")
    for scoring in ("neg_log_loss", own, make_domain_scorer("neg_log_loss")):
        row = compare(X, y, scoring)[0]
        assert_allclose(row.fold_scores, expected)
        assert -np.inf < row.low < row.score < row.high <= 0
    curve = target_learning_curve(
        LogisticRegression(), X, y, DOMAIN, n_labels=[4, 20], methods=["pooled"], cv=cv, scoring=own
    )
    assert_allclose(curve.fold_scores["pooled"][-1], expected)
    search = GridSearchCV(
        LogisticRegression(), {"tol": [1e-4]}, cv=cv, scoring=make_domain_scorer(own)
    )
    assert search.fit(X, y, groups=DOMAIN).best_score_ == pytest.approx(np.mean(expected))


def test_the_brier_score_of_a_fold_of_one_class_is_that_of_the_right_class():
    X, y = with_rare_class(2)
    expected = [-np.mean((proba[:, 1] - truth) ** 2) for truth, proba in folds(X, y)]
    for labels in (y + 1, np.array(["a", "b"])[y]):
        assert_allclose(compare(X, labels, "neg_brier_score")[0].fold_scores, expected)


@pytest.mark.parametrize("n_classes", [3, 4])
@pytest.mark.parametrize("name", [name for name in SCORERS if name in get_scorer_names()])
def test_each_scorer_scores_every_fold_and_is_unchanged_on_a_complete_one(name, n_classes):
    X, y = with_rare_class(n_classes)
    train, test = next(s for s in TargetKFold(3).split(X, y, DOMAIN) if 149 in s[1])
    try:
        complete = get_scorer(name)(LogisticRegression().fit(X[train], y[train]), X[test], y[test])
    except ValueError:
        pytest.skip("this scikit-learn has the score for two classes only")
    scores = compare(X, y, name)[0].fold_scores
    assert np.isfinite(scores).all()
    assert complete in map(pytest.approx, scores)


def test_the_auc_is_taken_among_the_classes_of_the_fold():
    X, y = with_rare_class(3)
    found = compare(X, y, "roc_auc_ovr")[0].fold_scores
    for score, (truth, proba) in zip(found, folds(X, y), strict=True):
        if 2 not in truth:
            assert score == pytest.approx(roc_auc_score(truth, proba[:, 1] / proba[:, 0]))


@pytest.mark.parametrize("name", ["roc_auc", "average_precision"])
def test_a_fold_of_one_class_has_no_ranking_score_and_the_others_count(name):
    X, y = with_rare_class(2, n_rare=2)
    comparison = compare(X, y, name)
    assert np.isnan(comparison[0].fold_scores).sum() == 1
    assert comparison[0].score == pytest.approx(np.nanmean(comparison[0].fold_scores))
    assert "only one class" in repr(comparison)
    with pytest.warns(UndefinedMetricWarning, match="no more folds"):
        assert np.isnan(make_domain_scorer(name)(LogisticRegression().fit(X, y), X[:1], y[:1]))


def test_a_class_that_a_fold_never_trains_on_has_probability_zero():
    X, y = with_rare_class(3)
    y[:120] %= 2
    y = np.array([0, 2, 1])[y]  # the lone class is the middle column
    methods = ["predict", "predict_proba", "decision_function"]
    rows, found = cross_val_predict_target(EasyAdaptClassifier(), X, y, DOMAIN, method=methods)
    assert rows[-1] == 149
    assert found["predict_proba"][-1, 1] == 0
    assert_allclose(found["predict_proba"].sum(axis=1), 1)
    for method in methods[1:]:
        assert found[method].argmax(axis=1).tolist() == found["predict"].tolist()
    assert -2 < compare(X, y, "neg_log_loss")[0].score < -1.2  # one row of 30 costs 36


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_learner_without_probabilities_is_calibrated_and_the_table_says_so(n_classes):
    X, y = with_rare_class(n_classes, n_rare=10)
    calibrated = compare(X, y, "neg_log_loss", LinearSVC(C=0.001))
    assert calibrated[0].score == pytest.approx(compare(X, y, "neg_log_loss")[0].score, abs=0.12)
    assert "calibrated on held-out target rows" in " ".join(repr(calibrated).split())
    assert "calibrated" not in repr(compare(X, y, "accuracy", LinearSVC()))


def test_a_given_model_without_probabilities_is_refused_with_the_fix():
    X, y = with_rare_class()
    model = Pooled(LinearSVC()).fit(X, y, sample_domain=DOMAIN)
    with pytest.raises(ValueError, match=r"predict_proba.*CalibratedClassifierCV"):
        make_domain_scorer("neg_log_loss")(model, X, y)
    with pytest.raises(ValueError, match=r"predict_proba.*CalibratedClassifierCV"):
        cross_val_predict_target(model, X, y, DOMAIN, method="predict_proba")


@pytest.mark.filterwarnings("ignore:The labelled target rows lack")
def test_a_scorer_that_lists_the_classes_gets_a_column_for_one_that_training_lacked():
    X, y = with_rare_class(2, n_rare=10)
    y[-1] = 2  # its only row
    listing = make_scorer(
        log_loss, greater_is_better=False, response_method="predict_proba", labels=[0, 1, 2]
    )
    lacking = next(split for split in TargetKFold(3).split(X, y, DOMAIN) if 149 in split[1])
    train, test = lacking
    proba = LogisticRegression().fit(X[train], y[train]).predict_proba(X[test])
    expected = -log_loss(y[test], np.c_[proba, np.zeros(len(test))], labels=[0, 1, 2])
    options = {"methods": ["pooled"], "cv": [lacking], "scoring": listing}
    row = compare_methods(LogisticRegression(), X, y, DOMAIN, **options)[0]
    assert row.score == pytest.approx(expected)


def test_a_stack_is_asked_for_its_methods_only_once_it_is_fitted():
    X, y = with_rare_class(2, n_rare=10)
    stack = StackingClassifier([("adapted", EasyAdaptClassifier())], cv=2)
    rows, proba = cross_val_predict_target(stack, X, y, DOMAIN, cv=2, method="predict_proba")
    assert roc_auc_score(y[rows], proba[:, 1]) > 0.8
