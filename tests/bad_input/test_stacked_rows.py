"""The same bad ``X, y, sample_domain``, given to everything that takes them."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import get_config
from sklearn.base import clone

from tests.bad_input.catalogue import (
    CLASSIFIERS,
    DISTINCT,
    ESTIMATORS,
    ON_RAW_TABLES,
    ON_STACKED_ROWS,
    PREDICTORS,
    fitted,
    stacked,
)

EVERYTHING = [*DISTINCT, *ON_STACKED_ROWS]
TRANSFORMERS = {"EasyAdapt", "EasyAdaptPlusPlus"}
#: They pick rows, and never look at the features.
MOVE_ROWS = {"duplicate_unlabeled", "TargetKFold"}
TAKE_GAPS = MOVE_ROWS | TRANSFORMERS | ON_RAW_TABLES
LEAVE_X_TO_THE_LEARNER = {
    *("SourceOnly", "TargetOnly", "Pooled", "Weighted", "LinInt", "CWBPPClassifier"),
    *("compare_methods", "target_learning_curve", "rank_sources"),
}
GIVEN_A_FITTED_MODEL = {"make_domain_scorer", "model_bounds"}
#: The complexity of a class depends on which rows have labels, and not on their values.
IGNORE_LABELS = TRANSFORMERS | {"rademacher_complexity"}


def call(name, X, y, domain, **options):
    if name in ESTIMATORS:
        return clone(ESTIMATORS[name]).set_params(**options).fit(X, y, sample_domain=domain)
    return ON_STACKED_ROWS[name](X, y, domain, **options)


def all_but(*exempt):
    return [name for name in EVERYTHING if not any(name in names for names in exempt)]


def put(values, value, rows=(0, 13)):
    """Spoil a source row and a target row."""
    values = values.astype(float if isinstance(value, float) and values.ndim == 2 else object)
    for row in rows:
        values[row] = value
    return values


X, Y, DOMAIN = stacked()
# The spoilt arguments, what the error must say, and who has no reason to mind.
FAULTS = {
    "NaN in X": ({"X": put(X, np.nan)}, "NaN", TAKE_GAPS),
    "NaN in sparse X": ({"X": sparse.csr_array(put(X, np.nan))}, "NaN", TAKE_GAPS),
    "infinity in X": ({"X": put(X, np.inf)}, "infinity", MOVE_ROWS | ON_RAW_TABLES),
    "text in X": ({"X": put(X, "a")}, "string|text", MOVE_ROWS | ON_RAW_TABLES),
    "pandas.NA in X": (
        {"X": put(X, pd.NA)},
        "pandas.NA",
        MOVE_ROWS | LEAVE_X_TO_THE_LEARNER | ON_RAW_TABLES,
    ),
    "complex X": ({"X": X * 1j}, "Complex", MOVE_ROWS),
    "flat X": ({"X": X[:, 0]}, "2D|dimension", MOVE_ROWS),
    "no columns": ({"X": X[:, :0]}, "0 feature|features", MOVE_ROWS),
    "no X": ({"X": None}, "X must be", ()),
    "one text as X": ({"X": "a" * 24}, "X must be", ()),
    "no rows": ({"X": X[:0], "y": Y[:0], "domain": DOMAIN[:0]}, "0 sample|no .*rows", ()),
    "short y": ({"y": Y[1:]}, "23.*24", ()),
    "long y": ({"y": np.r_[Y, 1]}, "25.*24", ()),
    "no y": ({"y": None}, "y is None", TRANSFORMERS),
    "one value as y": ({"y": 1}, r"\by\b", ()),
    "two columns in y": ({"y": np.c_[Y, Y + 1]}, "1d array|only 0 and 1", TRANSFORMERS),
    "infinity in y": ({"y": put(Y, np.inf)}, "infinity", IGNORE_LABELS),
    "mixed labels": ({"y": put(Y, "a").tolist()}, "mixes", IGNORE_LABELS),
    "blank label": ({"y": put(Y.astype(str), "")}, "empty string", IGNORE_LABELS),
    "no labels": ({"y": Y * np.nan}, "missing|label", ()),
    "unlabelled source rows": (
        {"y": put(Y, None, rows=(0, 1))},
        "2 in 'source'.*drop",
        TRANSFORMERS | {"make_domain_scorer"},
    ),
    "short domains": ({"domain": DOMAIN[1:]}, "23.*24", ()),
    "long domains": ({"domain": [*DOMAIN, "target"]}, "25.*24", ()),
    "None as a domain": ({"domain": put(DOMAIN, None)}, "missing value", ()),
    "NaN as a domain": ({"domain": put(DOMAIN, np.nan).tolist()}, "missing value", ()),
    "blank domain": ({"domain": put(DOMAIN, " ")}, "missing value", ()),
    "mixed domains": ({"domain": put(DOMAIN, 1).tolist()}, "mixes strings and integers", ()),
    "fractional domains": ({"domain": X[:, 0]}, "strings or integers", ()),
    "two columns of domains": ({"domain": np.c_[DOMAIN, DOMAIN]}, "one-dimensional", ()),
    "row ids as domains": ({"domain": np.arange(24)}, "row ids", GIVEN_A_FITTED_MODEL),
}


@pytest.mark.parametrize(
    ("name", "fault"), [(name, fault) for fault in FAULTS for name in all_but(FAULTS[fault][2])]
)
def test_bad_rows_get_an_error_that_names_the_cause(name, fault):
    spoilt, message, _ = FAULTS[fault]
    with pytest.raises(ValueError, match=message):
        call(name, **{"X": X, "y": Y, "domain": DOMAIN} | spoilt)


@pytest.mark.parametrize(
    "name", [*CLASSIFIERS, *sorted(set(ON_STACKED_ROWS) - GIVEN_A_FITTED_MODEL - IGNORE_LABELS)]
)
@pytest.mark.parametrize(
    ("y", "message"),
    [(Y * 0, "one class"), (X[:, 0], "continuous"), ((Y + 1) * 1e19, "continuous")],
    ids=["one class", "fractions", "beyond integers"],
)
def test_labels_that_are_not_classes_are_refused(name, y, message):
    with pytest.raises(ValueError, match=message):
        call(name, X, y, DOMAIN)


@pytest.mark.parametrize("name", all_but(GIVEN_A_FITTED_MODEL, {"TargetKFold"}))
def test_a_target_in_other_spellings_is_the_target(name):
    y = Y if name == "EasyAdapt" else put(Y, np.nan, [23])  # which only a target row may lack
    call(name, X, y, ["source"] * 12 + ["Target"] * 11 + [" target"])


@pytest.mark.parametrize("name", sorted(GIVEN_A_FITTED_MODEL))
def test_a_domain_that_the_given_model_never_saw_lists_the_known_ones(name):
    with pytest.raises(ValueError, match=r"'sauce'.*known domains are 'source', 'target'"):
        call(name, X, Y, put(DOMAIN, "sauce"))


@pytest.mark.parametrize("name", PREDICTORS)
def test_bad_weights_are_refused_by_fit_and_score(name):
    model, ones = fitted(name), np.ones(24)
    spoilt = [put(ones, value) for value in (np.nan, np.inf, -1, "a", None)]
    for weights in [*spoilt, ones[1:], np.c_[ones, ones], ones * 0, ones * 1j, {0: 1, 1: 2}]:
        for method in (clone(model).fit, model.score):
            with pytest.raises(ValueError, match="sample_weight"):
                method(X, Y, sample_weight=weights, sample_domain=DOMAIN)


def unsorted_csr(X):
    """With indices out of order, as vectorisers leave them; SciPy is quick to sort in place."""
    columns = np.tile([2, 1, 0], len(X))
    return sparse.csr_matrix((X[:, ::-1].ravel(), columns, 3 * np.arange(len(X) + 1)))


@pytest.mark.parametrize("name", [*ESTIMATORS, *ON_STACKED_ROWS])
@pytest.mark.parametrize("container", [np.array, unsorted_csr])
def test_inputs_and_global_state_stay_untouched(name, container):
    X, y, domain = stacked(0 if name in TRANSFORMERS else 6)
    given = container(X), y, domain
    unseeded = name in ESTIMATORS and "random_state" in ESTIMATORS[name].get_params()
    unseeded |= name in ("compare_methods", "target_learning_curve", "rank_sources")
    options = {"random_state": None} if unseeded else {}

    def state():
        rows = (given[0].data, given[0].indices) if sparse.issparse(given[0]) else given[0]
        random = np.random.get_state()  # noqa: NPY002
        return pickle.dumps(copy.deepcopy((rows, y, domain.tolist(), random, get_config())))

    before = state()
    call(name, *given, **options)
    assert state() == before
