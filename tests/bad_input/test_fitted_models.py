"""Bad input to a model that is already fitted."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import SGDClassifier
from sklearn.utils.validation import check_is_fitted

from easyadapt import EasyAdaptClassifier
from easyadapt.model_selection import make_domain_scorer
from tests.bad_input.catalogue import (
    CLASSIFIERS,
    DISTINCT,
    ESTIMATORS,
    ON_RAW_TABLES,
    PREDICTORS,
    fitted,
    respond,
    stacked,
)

X, Y, DOMAIN = stacked()
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
METHODS = ("transform", "predict", "predict_proba", "predict_log_proba", "decision_function")

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")


def fit(name, X, **parameters):
    return clone(ESTIMATORS[name]).set_params(**parameters).fit(X, Y, sample_domain=DOMAIN)


def methods_of(model):
    return [getattr(model, method) for method in METHODS if hasattr(model, method)]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_method_refuses_rows_unlike_those_of_fit(name):
    faults = [
        (FRAME.rename(columns={"c": "d"}), None, "feature names|lacks the columns"),
        (X[:, :2], None, "2 features.*3 features"),
        (np.c_[X, X], None, "6 features.*3 features"),
        (X[0], None, "Reshape"),
        (FRAME[:0], None, "0 sample|0 rows"),
        (FRAME, "sauce", "'sauce'.*known domains are 'source', 'target'"),
        (FRAME, 1, "known domains are 'source', 'target'"),
        (FRAME, DOMAIN[1:], "23.*24"),
        (FRAME, [None] * 24, "missing value"),
    ]
    if name not in ON_RAW_TABLES:
        faults.append((abs(FRAME) * np.inf, None, "infinity"))
        faults.append((FRAME[["b", "a", "c"]], None, "same order"))
    if name in PREDICTORS and name not in ON_RAW_TABLES:
        faults.append((FRAME * np.nan, None, "NaN"))
    for method in methods_of(fit(name, FRAME)):
        for rows, domain, message in faults:
            with pytest.raises(ValueError, match=message):
                method(rows, sample_domain=domain)


@pytest.mark.parametrize("name", DISTINCT)
def test_columns_are_checked_with_and_without_the_domain_column(name):
    frame = FRAME.assign(site=DOMAIN)
    model = fit(name, frame, domain_column="site")
    reordered = [["b", "a", "c", "site"], ["site", "a", "b", "c"], ["b", "a", "c"]]
    for columns in [["a", "b"], *([] if name in ON_RAW_TABLES else reordered)]:
        with pytest.raises(ValueError, match=r"feature names|lacks the columns"):
            respond(model, frame[columns])
    with pytest.raises(ValueError, match="disagrees"):
        respond(model, frame, sample_domain="target")
    with pytest.raises(ValueError, match="row ids"):
        model.fit(frame.assign(site=range(24)), Y)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_score_refuses_labels_that_cannot_be_compared(name):
    model = fitted(name)
    for y, message in [(Y[1:], "23.*24"), (Y * np.nan, "missing"), (Y.astype(str), "string")]:
        with pytest.raises(ValueError, match=message):
            model.score(X, y)
    with pytest.raises(ValueError, match="strings in both"):
        make_domain_scorer()(model, X, Y.astype(str))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_unfitted_model_says_so(name):
    for method in methods_of(clone(ESTIMATORS[name])):
        with pytest.raises(NotFittedError):
            method(X)


@pytest.mark.parametrize("name", DISTINCT)
@pytest.mark.parametrize("fault", ["features", "labels", "parameter"])
def test_a_failed_refit_leaves_no_model_rather_than_half_of_one(name, fault):
    model = fitted(name)
    spoilt = X * 1j if name in ON_RAW_TABLES else X * np.inf
    rows = spoilt if fault == "features" else X
    y = Y[1:] if fault == "labels" else Y + 5
    model.set_params(handle_unknown="wrong" if fault == "parameter" else "error")
    with pytest.raises(ValueError, match=r"infinity|Complex|length|handle_unknown"):
        model.fit(rows, y, sample_domain=["a"] * 6 + ["b"] * 6 + ["target"] * 12)
    for method in [*methods_of(model), lambda _: check_is_fitted(model)]:
        with pytest.raises(NotFittedError):
            method(X)
    if fault == "features":  # the one that gets furthest
        model.fit(X, Y, sample_domain=DOMAIN)
        np.testing.assert_array_equal(respond(model, X), respond(fitted(name), X))


def test_a_refused_batch_leaves_a_stream_as_it_was():
    model = EasyAdaptClassifier(SGDClassifier(random_state=0))
    expected = clone(model).partial_fit(X, Y, [0, 1], sample_domain=DOMAIN).decision_function(X)
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(X[:, :2] * np.nan, Y + 5, [5, 6], sample_domain=DOMAIN)
    model.partial_fit(X, Y, [0, 1], sample_domain=DOMAIN)
    for rows, y, domain in [(X * np.nan, Y, DOMAIN), (X, Y + 5, DOMAIN), (X, Y, "other")]:
        with pytest.raises(ValueError, match=r"NaN|declared classes|Unknown domain"):
            model.partial_fit(rows, y, sample_domain=domain)
    np.testing.assert_array_equal(model.decision_function(X), expected)
