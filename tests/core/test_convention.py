"""The data convention, as every estimator's user meets it."""

import copy
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline

from easyadapt import EasyAdaptClassifier, stack_domains

pytestmark = pytest.mark.filterwarnings("error")

X6 = np.array([[-2.0], [2.0], [-1.0], [1.0], [0.5], [-0.5]])
DOMAIN6 = ["source"] * 2 + ["target"] * 4
CONTAINERS = [list, lambda v: np.array(v, dtype=object), pd.Series]


def fit(X, y, sample_domain, **settings):
    return EasyAdaptClassifier(**settings).fit(X, y, sample_domain=sample_domain)


def test_stacks_named_sources_of_unequal_size_in_the_order_given():
    sources = {"b": (["x"] * 3, [0, 1, 0]), "a": (["y"], [1]), "c": (["z"] * 2, [1, 0])}
    X, y, domain = stack_domains(source=sources, target=(["t"], [1]), unlabeled=["u", "v"])
    assert list("xxxyzztuv") == X
    assert_array_equal(y, [0, 1, 0, 1, 1, 0, 1, np.nan, np.nan])
    assert domain.tolist() == [*"bbbacc", "target", "target", "target"]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [([True, False], [1.0, 0.0, np.nan]), (["a", "b"], ["a", "b", None])],
)
def test_stacked_labels_mark_unlabelled_rows(labels, expected):
    _, y, _ = stack_domains(source=([[1], [2]], labels), unlabeled=[[3]])
    assert_array_equal(y, np.array(expected))


def test_stacking_keeps_huge_integer_labels_apart():
    _, y, _ = stack_domains(source=([[1], [2]], [2**60, 2**60 + 1]), unlabeled=[[3]])
    assert y[1] - y[0] == 1


@pytest.mark.parametrize(
    "make", [np.array, sparse.csr_matrix, sparse.coo_array, pd.DataFrame, pl.DataFrame]
)
def test_stacking_keeps_the_kind_of_container(make):
    block = make(np.array([[1.0, 2.0, 0.0], [0.0, 3.0, 4.0]]))
    X, _, _ = stack_domains(source=(block, [0, 1]), unlabeled=block)
    assert sparse.issparse(X) if sparse.issparse(block) else type(X) is type(block)
    assert_array_equal(X.toarray() if sparse.issparse(X) else X, [[1, 2, 0], [0, 3, 4]] * 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"source": ["a text", "another"]}, "pair"),
        ({"source": (["a", "b"], [1])}, "length 1"),
        ({"source": {"target": (["a"], [1])}}, "other than 'target'"),
        ({"source": (["a"], [1]), "target": (["b"], ["yes"])}, "mix strings and numbers"),
        ({"source": (["a"], [1]), "unlabeled": "one text"}, "in a list"),
        ({"source": ([[1, 2]], [1]), "unlabeled": [[1]]}, "same features"),
        (
            {
                "source": (pd.DataFrame({"a": [1], "b": [2]}), [1]),
                "unlabeled": pd.DataFrame({"b": [1], "a": [2]}),
            },
            "same order",
        ),
    ],
)
def test_stacking_refuses_what_would_not_line_up(arguments, message):
    with pytest.raises(ValueError, match=message):
        stack_domains(**arguments)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    ("marker", "unlabeled_label"), [(None, None), (np.nan, None), (pd.NA, None), (-1, -1), ("", "")]
)
def test_every_marker_of_a_missing_label_gives_the_same_model(container, marker, unlabeled_label):
    y = container(["a", "b", "a", "b", marker, marker])
    model = fit(X6, y, DOMAIN6, unlabeled_label=unlabeled_label)
    assert model.predict([[-3], [3]]).tolist() == ["a", "b"]
    assert_allclose(model.coef_, fit(X6, [0, 1, 0, 1, np.nan, np.nan], DOMAIN6).coef_)


@pytest.mark.parametrize(
    "y",
    [
        pd.Series([0, 1, 0, 1, None, None], dtype="Int64"),
        pd.Series([0, 1, 0, 1, None, None], dtype="category"),
        pl.Series([0, 1, 0, 1, None, None]),
        np.array([0, 1, 0, 1, None, None]),
    ],
)
def test_whole_number_labels_come_back_as_integers(y):
    predicted = fit(X6, y, DOMAIN6).predict([[-3], [3]])
    assert predicted.dtype.kind == "i"
    assert predicted.tolist() == [0, 1]


def test_minus_one_is_an_ordinary_class():
    assert fit(X6, [-1, 1, -1, 1, 1, -1], DOMAIN6).classes_.tolist() == [-1, 1]


@pytest.mark.parametrize("y", [[0, 1, 0, 1, -1, -1], np.array(["a", "b", "a", "b", -1, -1])])
def test_minus_one_is_refused_where_it_looks_like_a_marker(y):
    with pytest.raises(ValueError, match="unlabeled_label="):
        fit(X6, y, DOMAIN6)
    assert len(fit(X6, y, DOMAIN6, unlabeled_label=-1).classes_) == 2


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", "b", "a", "b", -1, -1], "unlabeled_label=-1"),
        (["a", "b", "a", "b", "", " "], "2 rows have an empty string"),
        (["a", None, "a", "b", "b", None], "1 in 'source'.*drop them"),
    ],
)
def test_doubtful_labels_are_errors(y, message):
    with pytest.raises(ValueError, match=message):
        fit(X6, y, DOMAIN6)


def test_classes_are_the_union_and_those_the_target_lacks_are_named():
    with pytest.warns(UserWarning, match="lack the classes 'c'"):
        model = fit(X6, ["a", "c", "a", "b", "b", "a"], DOMAIN6)
    assert model.classes_.tolist() == ["a", "b", "c"]


def test_the_only_negative_domain_is_the_target():
    model = fit(X6, [0, 1] * 3, [7, 7, -1, -1, 2, 2])
    assert model.domains_.tolist() == [2, 7, -1]
    assert_allclose(model.predict_proba(X6), model.predict_proba(X6, sample_domain=-1))


def test_two_negative_domains_need_target_domain():
    X, y, domain = np.tile([[-1.0], [1.0]], (4, 1)), [0, 1] * 4, np.repeat([1, 2, -1, -2], 2)
    model = fit(X, y, domain)
    assert model.predict(X, sample_domain=domain).tolist() == y
    with pytest.raises(ValueError, match="target_domain="):
        model.predict(X)
    with pytest.raises(AttributeError, match="target_domain="):
        _ = model.coef_
    named = fit(X, y, domain, target_domain=-2)
    assert named.domains_.tolist() == [-1, 1, 2, -2]
    assert named.predict(X).tolist() == y


def test_a_target_without_rows_has_a_block_and_a_warning():
    with pytest.warns(UserWarning, match="'book' has no rows.*'books', 'dvd'"):
        model = fit(X6, [0, 1] * 3, ["books"] * 2 + ["dvd"] * 4, target_domain="book")
    assert model.domains_.tolist() == ["books", "dvd", "book"]
    assert_allclose(model.coef_, model.shared_coef_)


def test_forgotten_domains_warn():
    with pytest.warns(UserWarning, match="No sample_domain"):
        assert fit(X6, [0, 1] * 3, None).domains_.tolist() == ["target"]


@pytest.mark.parametrize(
    ("y", "domain"),
    [
        ([0, 1, None, None, None, None], DOMAIN6),
        ([0, 1, 0, 1, 1, 0], DOMAIN6),
        ([0, 1, 0, 1, None, None], "target"),
    ],
    ids=["no target labels", "nothing unlabelled", "no source"],
)
def test_fits_when_a_part_is_absent(y, domain):
    assert fit(X6, y, domain).predict([[-3], [3]]).tolist() == [0, 1]


def test_an_unseen_domain_is_an_error_or_uses_the_shared_weights():
    y = [0, 1, 0, 1, None, None]
    with pytest.raises(ValueError, match=r"'new'.*known domains are 'source', 'target'"):
        fit(X6, y, DOMAIN6).predict(X6, sample_domain="new")
    model = fit(X6, y, DOMAIN6, handle_unknown="shared", fit_intercept=False)
    assert_allclose(model.decision_function(X6, sample_domain="new"), X6 @ model.shared_coef_[0])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("column", ["site", 1, -2])
def test_domain_column_matches_sample_domain(make_problem, frame, column):
    X, y, domain = make_problem(n_features=2)
    table = frame({"a": X[:, 0], "site": domain.tolist(), "b": X[:, 1]})
    model, expected = fit(table, y, None, domain_column=column), fit(X, y, domain)
    assert_allclose(model.predict_proba(table), expected.predict_proba(X, sample_domain=domain))
    assert_allclose(model.predict_proba(table[["a", "b"]]), expected.predict_proba(X))
    with pytest.raises(ValueError, match="in that order"):
        model.predict(table[["b", "a"]])
    with pytest.raises(ValueError, match="disagrees"):
        model.predict(table, sample_domain="source")


@pytest.mark.parametrize("make", [np.array, sparse.csr_matrix, np.ndarray.tolist])
def test_domain_column_of_a_numeric_matrix_survives_cross_val_predict(make_problem, make):
    X, y, domain = make_problem(n_unlabeled=0)
    signs = np.where(domain == "target", -1, 1)
    train, test = np.arange(0, len(y), 2), np.arange(1, len(y), 2)
    predicted = cross_val_predict(
        EasyAdaptClassifier(domain_column=0),
        make(np.column_stack([signs, X])),
        y,
        cv=[(train, test), (test, train)],
        method="decision_function",
    )
    expected = fit(X[train], y[train], signs[train])
    assert_allclose(predicted[test], expected.decision_function(X[test], sample_domain=signs[test]))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    "preprocessor", [TfidfVectorizer(), make_column_transformer((TfidfVectorizer(), "text"))]
)
def test_the_preprocessor_sees_each_row_once_and_no_domain(frame, preprocessor):
    texts = ["bad film", "good film", "bad book", "good book", "good plot", "bad plot twist"]
    y = [0, 1, 0, 1, None, None]
    table = frame({"text": texts, "site": DOMAIN6})
    model = fit(table, y, None, domain_column="site", preprocessor=preprocessor)
    expected = fit(TfidfVectorizer().fit_transform(texts), y, DOMAIN6)
    assert_allclose(model.coef_, expected.coef_, atol=1e-12)
    assert model.predict(frame({"text": ["bad", "good"]})).tolist() == [0, 1]


def test_a_domain_column_dropped_by_an_earlier_step_points_to_preprocessor():
    model = make_pipeline(TfidfVectorizer(), EasyAdaptClassifier(domain_column="site"))
    with pytest.raises(ValueError, match="preprocessor="):
        model.fit(["bad film", "good film"], [0, 1])


def test_fit_changes_none_of_its_inputs(make_problem):
    X, y, domain = make_problem()
    inputs = [sparse.csr_matrix(X), np.where(np.isnan(y), -1, y), np.ones(len(y)), domain]
    before = copy.deepcopy(inputs)
    learner = LogisticRegression(class_weight="balanced")
    model = EasyAdaptClassifier(learner, unlabeled_label=-1, target_weight=3, domain_scale=2)
    model.fit(*inputs[:3], sample_domain=domain)
    assert_array_equal(inputs[0].toarray(), X)
    for now, then in zip(inputs[1:], before[1:], strict=True):
        assert_array_equal(now, then)
    assert (learner.fit_intercept, learner.class_weight) == (True, "balanced")


@pytest.mark.parametrize(
    ("domain", "settings", "advice"),
    [
        (DOMAIN6, {"target_domain": "targets"}, "target_domain='target'"),
        (["source"] * 2 + ["tagret"] * 4, {}, "target_domain='tagret'"),
        (["dvd"] * 2 + ["books"] * 4, {}, "target_domain='books'"),
    ],
)
def test_a_misnamed_target_is_blamed_and_not_its_unlabelled_rows(domain, settings, advice):
    with warnings.catch_warnings(), pytest.raises(ValueError, match=advice) as error:  # noqa: PT012
        warnings.simplefilter("ignore")
        fit(X6, [0, 1, 0, 1, None, None], domain, **settings)
    assert "drop" not in str(error.value)
