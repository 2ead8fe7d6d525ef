"""Input that looks odd but follows the convention, given to every estimator."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone, is_classifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from easyadapt.model_selection import TargetKFold
from tests.bad_input.catalogue import (
    ALIKE,
    CLASSIFIERS,
    ESTIMATORS,
    ON_RAW_TABLES,
    PREDICTORS,
    respond,
    stacked,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, Y, DOMAIN = stacked()
WEIGHTS = np.linspace(1, 2, 30)
TEXTS = ["good fine" if label else "bad poor" for label in Y]
#: For the slower tests, which also leave out those that differ in their learning alone.
LEFT_OUT = ALIKE | {"AutoAdaptRegressor", "EnsembleAdaptRegressor", "Pred"}
SOME_PREDICTORS = [name for name in PREDICTORS if name not in LEFT_OUT]
SOME_CLASSIFIERS = [name for name in CLASSIFIERS if name not in LEFT_OUT]


def make(name, **parameters):
    return clone(ESTIMATORS[name]).set_params(**parameters)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_signed_domains_and_unseen_ones(name):
    model = make(name, target_domain=-2, handle_unknown="shared")
    model.fit(X, Y, sample_domain=np.repeat([1, 2, -1, -2], [4, 6, 2, 12]))
    assert model.domains_.tolist() == [-1, 1, 2, -2]
    np.testing.assert_array_equal(respond(model, X), respond(model, X, sample_domain=-2))
    assert len(respond(model, X, sample_domain=9)) == 24


@pytest.mark.parametrize(
    "name", sorted(set(ESTIMATORS) - {"TargetOnly", "Weighted", "Pred", "LinInt"})
)
def test_fits_without_a_target(name):
    domain = np.repeat([1, 2, -1, -2], 6)
    model = make(name).fit(X, Y, sample_domain=domain)
    assert model.target_domain_ is None
    assert len(respond(model, X, sample_domain=domain)) == 24
    if name not in ("Pooled", "SourceOnly", "CWBPPClassifier"):  # one model for all domains
        with pytest.raises(ValueError, match="target_domain="):
            respond(model, X)


@pytest.mark.parametrize("name", SOME_CLASSIFIERS)
@pytest.mark.parametrize(
    ("container", "pair", "marker"),
    [
        (list, ("a", "b"), -1),
        (lambda y: pd.Series(y, dtype="Int64"), (-1, 1), pd.NA),
        (pl.Series, (False, True), None),
    ],
)
def test_labels_come_back_in_their_own_type(name, container, pair, marker):
    X, _, domain = stacked(6)
    y = container([*pair * 12, *[marker] * 6])
    model = make(name, unlabeled_label=-1 if isinstance(marker, int) else None)
    predicted = model.fit(X, y, sample_domain=domain).predict(X)
    assert model.classes_.tolist() == list(pair)
    assert predicted.dtype.kind in ("U" if pair[0] == "a" else "ib")
    assert model.score(X, y) == np.mean(predicted[:24] == np.array(pair * 12)) > 0.8


@pytest.mark.parametrize("name", PREDICTORS)
@pytest.mark.parametrize("absent", ["source rows", "target labels", "target rows"])
def test_fits_when_a_part_is_absent(name, absent):
    X, y, domain = stacked(6)
    rows = {
        "source rows": np.r_[12:30],
        "target labels": np.r_[:12, 24:30],
        "target rows": np.r_[:12],
    }[absent]
    if name == "TargetOnly" and absent != "source rows":
        with pytest.raises(ValueError, match="no labelled target row"):
            make(name).fit(X[rows], y[rows], sample_domain=domain[rows])
    else:
        model = make(name).fit(X[rows], y[rows], sample_domain=domain[rows])
        assert pickle.loads(pickle.dumps(model)).score(X, y) > 0.5


@cache
def fit_with_weights(name):
    X, y, domain = stacked(6)
    return make(name).fit(X, y, WEIGHTS, sample_domain=domain)


@pytest.mark.parametrize("name", SOME_PREDICTORS)
def test_weights_and_domains_reach_the_model_through_a_search(name, routing):
    X, y, domain = stacked(6)
    classifies = is_classifier(ESTIMATORS[name])
    search = GridSearchCV(
        Pipeline([("first", FunctionTransformer()), ("last", make(name))]),
        {"last__handle_unknown": ["error"]},
        cv=TargetKFold(2, task="classification" if classifies else "regression"),
        error_score="raise",
    )
    if routing and hasattr(search.estimator, "set_score_request"):  # scikit-learn 1.6
        search.estimator.set_score_request(sample_weight=True)
    metadata = {"sample_domain": domain, "sample_weight": WEIGHTS}
    by_step = {f"last__{key}": value for key, value in metadata.items()} | {"groups": domain}
    search.fit(X, y, **metadata if routing else by_step)
    direct = fit_with_weights(name)
    method = "decision_function" if hasattr(direct, "decision_function") else "predict"
    np.testing.assert_allclose(getattr(search, method)(X), getattr(direct, method)(X))
    assert search.best_score_ > 0


@pytest.mark.parametrize("name", SOME_CLASSIFIERS)
def test_text_beside_a_domain_column_survives_string_scorers(name, routing):
    frame = pl.DataFrame if routing else pd.DataFrame
    table = frame({"site": DOMAIN.tolist(), "text": TEXTS})
    vectoriser = {} if name in ON_RAW_TABLES else {"preprocessor": TfidfVectorizer()}
    model = make(name, domain_column="site", **vectoriser)
    cv = TargetKFold(2, domain_column="site")
    result = cross_validate(
        model, table, Y, cv=cv, scoring="roc_auc", return_estimator=True, params={}
    )
    assert result["test_score"].tolist() == [1, 1]
    assert result["estimator"][0].predict(table[["text"]]).tolist() == Y.tolist()


@pytest.mark.parametrize("name", ["Pooled", "LinInt", "CWBPPClassifier"])
def test_a_learner_of_raw_text_gets_the_column_and_not_its_name(name):
    learner = make_pipeline(TfidfVectorizer(), LogisticRegression())
    table = pd.DataFrame({"site": DOMAIN, "text": TEXTS})
    model = make(name, estimator=learner, domain_column="site").fit(table, Y)
    assert model.predict(table).tolist() == Y.tolist()
