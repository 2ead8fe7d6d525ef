"""Labels and domains as people really write them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.naive_bayes import GaussianNB

from easyadapt import (
    EasyAdaptClassifier,
    EasyAdaptRegressor,
    EnsembleAdaptClassifier,
    stack_domains,
)
from easyadapt._core import choose_positive
from easyadapt.model_selection import compare_methods, cross_val_predict_target

pytestmark = pytest.mark.filterwarnings("error")

X = np.tile([[-1.0], [1.0]], (20, 1)) + np.random.default_rng(0).normal(0, 0.1, (40, 1))
Y = np.tile(["no", "Yes"], 20).astype(object)
DOMAIN = np.repeat(["source", "target"], 20).astype(object)


def fit(y=Y, domain=DOMAIN, **settings):
    return EasyAdaptClassifier(**settings).fit(X, y, sample_domain=domain)


def respell(values, spellings):
    values = values.copy()
    values[list(spellings)] = list(spellings.values())
    return values


MESSY_Y = respell(Y, {1: "yes ", 21: " YES", 22: "No", 23: "Yes\u00a0"})
MESSY_DOMAIN = respell(DOMAIN, {0: "Source", 20: "TARGET", 39: "target "})


@pytest.mark.parametrize("holder", [list, pd.Series, pd.Categorical, pl.Series])
def test_spellings_of_one_label_or_domain_are_joined(holder):
    y, domain = (holder(values.tolist()) for values in (MESSY_Y, MESSY_DOMAIN))
    model = fit(y, domain)
    assert model.classes_.tolist() == ["Yes", "no"]
    assert model.domains_.tolist() == ["source", "target"]
    assert_allclose(model.domain_coef_, fit().domain_coef_)
    assert model.score(X, [label.upper() for label in Y], sample_domain="Source ") == 1


def test_they_are_joined_in_folds_streams_and_settings():
    rows, predicted = cross_val_predict_target(EasyAdaptClassifier(), X, MESSY_Y, MESSY_DOMAIN)
    assert predicted.tolist() == Y[rows].tolist()
    stream = EasyAdaptClassifier(SGDClassifier(random_state=0), target_domain="Target")
    stream.partial_fit(X, MESSY_Y, classes=["yes", "no"], sample_domain=MESSY_DOMAIN)
    assert stream.predict([[1]]).tolist() == ["yes"]
    assert fit(respell(np.tile(["0", "1"], 20).astype(object), {21: "1.0"})).classes_.size == 2


@pytest.mark.parametrize(
    "declare",
    [
        lambda y: pd.Series(pd.Categorical(y, ordered=True)),
        lambda y: pd.Categorical(y, ordered=True),
        lambda y: pl.Series(y, dtype=pl.Enum(sorted(set(y)))),
    ],
)
def test_an_ordered_category_keeps_its_values_apart(declare):
    y, domain = declare(["a", "A"] * 20), declare(["b"] * 20 + ["B"] * 20)
    model = fit(y, domain, target_domain="B")
    assert (model.classes_.tolist(), model.domains_.tolist()) == (["A", "a"], ["b", "B"])
    assert model.score(X, ["a", "A"] * 20) == 1
    comparison = compare_methods(
        LogisticRegression(), X, y, domain, target_domain="B", methods=["EA"]
    )
    assert comparison["EA"].score == 1
    assert fit(stack_domains(source=(X, y))[1]).classes_.size == 2
    assert fit(declare(["?", "!"] * 20)).classes_.size == 2


@pytest.mark.parametrize(
    "marker",
    ["NA", "?", "n/a ", "NULL", "nan", "None", "unknown", "-", "unlabelled", "TBD", "#VALUE!"],
)
def test_a_missing_mark_on_target_rows_is_refused_until_it_is_declared(marker):
    y = respell(Y, dict.fromkeys(range(30, 40), marker))
    with pytest.raises(ValueError, match="looks like a mark for a missing label"):
        fit(y)
    declared = fit(y, unlabeled_label=marker.strip().upper())
    assert_allclose(declared.coef_, fit(respell(Y, dict.fromkeys(range(30, 40)))).coef_)


@pytest.mark.parametrize("classes", [["EU", "NA"], ["None", "mild"], ["unknown", "known"]])
def test_such_a_word_is_a_class_where_it_is_used_as_one(classes):
    assert set(fit(classes * 20).classes_) == set(classes)


def test_a_missing_mark_is_not_scored_as_a_mistake():
    with pytest.raises(ValueError, match="'NA' looks like"):
        fit().score(X, respell(Y, {3: "NA"}))


@pytest.mark.parametrize("code", [999999, -999, 9999.99])
def test_a_code_for_a_missing_outcome_is_refused_until_it_is_declared(code):
    y = respell(X[:, 0], {25: code})
    with pytest.raises(ValueError, match=f"y holds {code}"):
        EasyAdaptRegressor().fit(X, y, sample_domain=DOMAIN)
    model = EasyAdaptRegressor(unlabeled_label=code).fit(X, y, sample_domain=DOMAIN)
    assert model.score(X, y) > 0.95
    EasyAdaptRegressor().fit(X, respell(code * X[:, 0] / 3, {25: code}), sample_domain=DOMAIN)


@pytest.mark.parametrize("ids", [np.arange(1000), [f"T{i}" for i in range(1000)]])
def test_row_ids_are_refused_before_the_features_are_read(ids):
    with pytest.raises(ValueError, match="row ids"):
        EnsembleAdaptClassifier().fit([[1j]] * 1000, ids, sample_domain="target")


def test_prices_are_no_classes_and_many_codes_are():
    rng = np.random.default_rng(0)
    X, prices = rng.normal(size=(120, 2)), 1000 * rng.integers(100, 400, 120)
    with pytest.raises(ValueError, match="such as a price, use EasyAdaptRegressor"):
        EasyAdaptClassifier().fit(X, prices, sample_domain="target")
    model = EasyAdaptClassifier(GaussianNB()).fit(X, np.arange(120) % 77, sample_domain="target")
    assert len(model.classes_) == 77


@pytest.mark.parametrize(
    ("classes", "positive"),
    [
        ([0, 1], 1),
        ([-1, 1], 1),
        ([False, True], True),
        (["Yes", "no"], "Yes"),
        (["no", "yes"], "yes"),
        (["fraud", "ok"], "fraud"),
        ([1, 2], 1),
    ],
)
def test_the_positive_class_is_the_usual_one_or_else_the_rarer(classes, positive):
    assert classes[choose_positive(np.array(classes), np.array([0.1, 0.9]))] == positive


@pytest.mark.parametrize(
    ("source", "target", "n_classes"),
    [
        (["Co", "CO", "Ni", "Ni"], ["Co", "CO ", "Ni", "Ni"], 3),
        (["n", "N", "y", "x"], ["n", "N", "y", "x"], 4),
        (["Co", "Ni"] * 2, ["CO", "NI"] * 2, 2),
        (["no", "No", "NO", "yes"], ["no", "Yes"] * 2, 2),
        (["y", "Y", "n", "N"], ["y", "n"] * 2, 2),
        (["cat", "Cat", "dog", "dog"], ["cat", "dog"] * 2, 2),
    ],
)
def test_short_classes_stay_apart_if_each_recurs_in_one_domain(source, target, n_classes):
    model = fit(source * 5 + target * 5)
    assert len(model.classes_) == n_classes
    assert model.score(X[:1], model.predict(X[:1]).tolist()) == 1


def test_one_slip_of_case_makes_no_class_and_declared_classes_stay_apart():
    assert fit(["CO", *["Ni", "Co"] * 19, "Ni"]).classes_.tolist() == ["Co", "Ni"]
    stream = EasyAdaptClassifier(SGDClassifier(random_state=0))
    stream.partial_fit(X, ["a", "A"] * 20, classes=["a", "A"], sample_domain=DOMAIN)
    assert stream.predict([[-1], [1]]).tolist() == ["a", "A"]
