"""The splitter, the scorer and the estimators inside scikit-learn's own searches."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, get_scorer, log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import LinearSVC

from easyadapt import EasyAdapt, EasyAdaptClassifier, EasyAdaptRegressor, stack_domains
from easyadapt.datasets import make_reviews
from easyadapt.model_selection import TargetKFold, cross_val_predict_target, make_domain_scorer


def reviews(labels=(0, 1), n_unlabeled=60):
    dvd, dvd_y = make_reviews(60, domain="dvd", random_state=0)
    books, books_y = make_reviews(30 + n_unlabeled, domain="books", random_state=1)
    names = np.array(labels)
    return stack_domains(
        source=(dvd, names[dvd_y]), target=(books[:30], names[books_y[:30]]), unlabeled=books[30:]
    )


def text_model(C=1.0):
    adapt = EasyAdaptClassifier(LinearSVC(C=C, dual=False))
    return Pipeline([("tfidf", TfidfVectorizer()), ("adapt", adapt)])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("labels", [(0, 1), ("bad", "good")])
@pytest.mark.parametrize("scoring", [None, "accuracy", "roc_auc"])
def test_a_search_over_raw_text_scores_as_a_loop_by_hand(routing, labels, scoring):
    X, y, domain = reviews(labels, n_unlabeled=810 if scoring is None else 60)
    cv = TargetKFold(2)
    search = GridSearchCV(text_model(), {"adapt__estimator__C": [0.1, 1]}, cv=cv, scoring=scoring)
    off = {"groups": domain, "adapt__sample_domain": domain}
    search.fit(X, y, **({"sample_domain": domain} if routing else off))

    X = np.array(X, dtype=object)
    for fold, (train, test) in enumerate(cv.split(X, y, domain)):
        with config_context(enable_metadata_routing=False):
            model = text_model(0.1).fit(X[train], y[train], adapt__sample_domain=domain[train])
        expected = get_scorer(scoring or "accuracy")(model, X[test], y[test].tolist())
        assert search.cv_results_[f"split{fold}_test_score"][0] == pytest.approx(expected)
    assert set(search.predict(X)) == set(labels)


def test_weights_and_domains_travel_together_through_a_search(routing):
    X, y, domain = reviews()
    weights = np.random.default_rng(0).random(len(y))
    search = GridSearchCV(text_model(), {"adapt__domain_scale": [1.0]}, cv=TargetKFold(2))
    if routing:
        if hasattr(search.estimator, "set_score_request"):  # scikit-learn 1.6 wants to be told
            search.estimator.set_score_request(sample_weight=True)
        search.fit(X, y, sample_domain=domain, sample_weight=weights)
    else:
        search.fit(X, y, groups=domain, adapt__sample_domain=domain, adapt__sample_weight=weights)
    expected = text_model()[-1].fit(
        TfidfVectorizer().fit_transform(X), y, weights, sample_domain=domain
    )
    assert_allclose(search.best_estimator_[-1].coef_, expected.coef_)
    assert np.isfinite(search.best_score_)


@pytest.mark.parametrize("model", [EasyAdaptClassifier(), make_pipeline(EasyAdapt(), LinearSVC())])
def test_an_integer_cv_copes_with_a_fold_without_target_rows(make_problem, routing, model):
    X, y, domain = make_problem(n_target=8, n_unlabeled=0)
    step = "easyadapt__" if isinstance(model, Pipeline) and not routing else ""
    with pytest.warns(UserWarning, match="has no rows"):
        scores = cross_val_score(
            model, X, y, cv=3, params={f"{step}sample_domain": domain}, error_score="raise"
        )
    assert scores.mean() > 0.6


def test_a_search_on_a_frame_needs_no_metadata():
    X, y, domain = reviews(("bad", "good"))
    table = pd.DataFrame({"text": X, "site": domain})
    model = EasyAdaptClassifier(domain_column="site", preprocessor=TfidfVectorizer())
    search = GridSearchCV(
        model,
        {"preprocessor__min_df": [1, 2]},
        cv=TargetKFold(2, domain_column="site"),
        scoring={"auc": make_domain_scorer("roc_auc", target_only=True)},
        refit="auc",
        return_train_score=True,
        error_score="raise",
    ).fit(table, pd.Series(y))
    assert search.cv_results_["mean_train_auc"].min() > search.cv_results_["mean_test_auc"].max()
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(table), search.predict(table))


@pytest.mark.parametrize("target_only", [False, True])
def test_the_scorer_skips_unlabelled_rows_and_uses_each_rows_domain(make_problem, target_only):
    X, y, domain = make_problem()
    weights = np.random.default_rng(0).random(len(y))
    model = EasyAdaptClassifier().fit(X, y, sample_domain=domain)
    rows = slice(40 if target_only else 0, 64)
    proba = model.predict_proba(X[rows], sample_domain=domain[rows])[:, 1]
    for scoring, expected in [
        (None, accuracy_score(y[rows], proba > 0.5, sample_weight=weights[rows])),
        ("roc_auc", roc_auc_score(y[rows], proba, sample_weight=weights[rows])),
        ("neg_log_loss", -log_loss(y[rows], proba, sample_weight=weights[rows])),
    ]:
        scorer = make_domain_scorer(scoring, target_only=target_only)
        assert scorer(model, X, y, domain, weights) == pytest.approx(expected)


def test_routing_hands_the_scorer_the_domains(make_problem):
    X, y, domain = make_problem(n_unlabeled=0)
    model, split = make_pipeline(EasyAdapt(), LogisticRegression()), [(np.arange(64),) * 2]
    with config_context(enable_metadata_routing=True):
        scoring, params = make_domain_scorer("neg_log_loss"), {"sample_domain": domain}
        [score] = cross_val_score(model, X, y, cv=split, scoring=scoring, params=params)
        proba = model.fit(X, y, **params).predict_proba(X, **params)
    assert score == pytest.approx(-log_loss(y, proba))


def test_out_of_fold_predictions_come_from_models_that_never_saw_the_row(make_problem, routing):
    X, y, domain = make_problem(n_classes=0, n_target=4)
    rows, predicted = cross_val_predict_target(EasyAdaptRegressor(), X, y, domain, cv=4)
    assert rows.tolist() == [40, 41, 42, 43]
    for row, value in zip(rows, predicted, strict=True):
        keep = np.arange(len(y)) != row
        model = EasyAdaptRegressor().fit(X[keep], y[keep], sample_domain=domain[keep])
        assert value == pytest.approx(model.predict(X[[row]])[0])


def test_out_of_fold_predictions_take_a_nested_search_over_text(routing):
    X, y, domain = reviews()
    search = GridSearchCV(text_model(), {"adapt__estimator__C": [1.0]}, cv=TargetKFold(2))
    nested, plain = (
        cross_val_predict_target(model, X, y, domain, cv=2, method="decision_function")[1]
        for model in (search, text_model())
    )
    assert_allclose(nested, plain)
    with pytest.raises(ValueError, match="more than once"):
        cross_val_predict_target(text_model(), X, y, domain, cv=TargetKFold(2, n_repeats=2))
