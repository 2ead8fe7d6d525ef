"""Whatever holds the rows, the model is the same."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from easyadapt import EasyAdapt, EasyAdaptClassifier, EasyAdaptRegressor, stack_domains
from easyadapt._core import as_array, category_columns, score_rows, split_column
from easyadapt.baselines import LinInt

pytestmark = pytest.mark.filterwarnings("error")

X = np.random.default_rng(0).normal(size=(12, 2))
Y = ["no", "yes"] * 5 + [None] * 2
DOMAIN = ["source"] * 6 + ["target"] * 6
LAST_TWO = np.arange(12) >= 10
COLUMNS = {
    "masked": lambda values: np.ma.array([v or "no" for v in values], mask=pd.isna(values)),
    "Arrow": pa.array,
    "chunked": lambda values: pa.chunked_array([values[:5], values[5:]]),
    "dictionary": lambda values: pa.array(values).dictionary_encode(),
    "chunked dictionary": lambda values: pa.chunked_array([values]).dictionary_encode(),
    "pandas on Arrow": lambda values: pd.Series(values, dtype=pd.ArrowDtype(pa.string())),
    "pandas categories": pd.Categorical,
    "polars categories": lambda values: pl.Series(values, dtype=pl.Categorical),
}
if hasattr(getattr(np, "dtypes", None), "StringDType"):
    COLUMNS["NumPy strings"] = lambda v: np.array(v, np.dtypes.StringDType(na_object=None))
FRAMES = [pd.DataFrame, pl.DataFrame, pa.table, pa.RecordBatch.from_pydict]


def fit(X=X, y=Y, domain=DOMAIN, weights=None, **settings):
    return EasyAdaptClassifier(**settings).fit(X, y, weights, sample_domain=domain)


@pytest.mark.parametrize("kind", COLUMNS)
def test_labels_and_domains_keep_their_missing_values(kind):
    column = COLUMNS[kind]
    assert_allclose(fit(X, column(Y), column(DOMAIN)).coef_, fit().coef_)
    _, y, _ = stack_domains(source=(X[:6], column(Y[:6])), target=(X[6:], column(Y[6:])))
    assert y.tolist() == Y
    with pytest.raises(ValueError, match="missing value"):
        fit(domain=column([None, *DOMAIN[1:]]))


@pytest.mark.parametrize("make", [pa.array, pl.Series, lambda y: pd.Series(y, dtype="Int64")])
def test_large_integer_labels_stay_apart_beside_missing_values(make):
    y = make([2**60, 2**60 + 1] * 5 + [None] * 2)
    assert fit(y=y).classes_.tolist() == [2**60, 2**60 + 1]


@pytest.mark.parametrize("dtype", [float, np.float32, int])
def test_masked_features_and_weights_are_missing(dtype):
    masked = np.ma.array(X.astype(dtype), mask=X > 1)
    with pytest.raises(ValueError, match="NaN"):
        fit(masked)
    with pytest.raises(ValueError, match="NaN"):
        fit().predict(masked)
    with pytest.raises(ValueError, match=r"sample_weight.*row 10"):
        fit(weights=np.ma.array(np.ones(12, dtype), mask=LAST_TWO))
    assert_allclose(fit(np.ma.array(X)).coef_, fit().coef_)


@pytest.mark.parametrize("frame", FRAMES)
def test_a_frame_is_read_by_its_column_names(frame):
    a, b = X.T
    model = fit(frame({"a": a, "site": DOMAIN, "b": b}), domain=None, domain_column="site")
    assert_allclose(model.predict_proba(frame({"a": a, "b": b})), fit().predict_proba(X))
    mixed = LinInt(LogisticRegression()).fit(frame({"a": a, "b": b}), Y, sample_domain=DOMAIN)
    for fitted in model, mixed:
        with pytest.raises(ValueError, match="order"):
            fitted.predict(frame({"b": b, "a": a}))
    with pytest.raises(ValueError, match="same order"):
        stack_domains(source=(frame({"a": a, "b": b}), Y), unlabeled=frame({"b": b, "a": a}))


def test_numbered_columns_beside_a_named_one():
    table = pd.DataFrame(X).assign(site=DOMAIN)
    model, expected = fit(table, domain=None, domain_column="site"), fit()
    assert_allclose(model.predict_proba(table), expected.predict_proba(X, sample_domain=DOMAIN))
    assert_allclose(model.predict_proba(table[[0, 1]]), expected.predict_proba(X))
    for columns in [1, 0], [1, 0, "site"]:
        with pytest.raises(ValueError, match="in that order"):
            model.predict(table[columns])
    with pytest.raises(ValueError, match="in that order"):
        fit(table[[0, 1]]).predict(table[[1, 0]])


@pytest.mark.filterwarnings("ignore:Local categoricals")
@pytest.mark.parametrize(
    ("frame", "categories"),
    [
        (pd.DataFrame, pd.Categorical),
        (pl.DataFrame, COLUMNS["polars categories"]),
        (pl.DataFrame, lambda values: pl.Series(values, dtype=pl.Enum(values))),
        (pa.table, COLUMNS["dictionary"]),
    ],
)
@pytest.mark.parametrize("both", [True, False])
def test_stacked_categories_keep_their_type_and_all_values(frame, categories, both):
    source = frame({"plan": categories(["free", "pro"]), "age": [1, 2]})
    target = frame({"plan": (categories if both else list)(["trial", "free"]), "age": [0.5, 3.0]})
    stacked, _, _ = stack_domains(source=(source, [0, 1]), unlabeled=target)
    assert category_columns(stacked) == [0]
    assert as_array(split_column(stacked, 0)[1]).tolist() == ["free", "pro", "trial", "free"]
    assert as_array(split_column(stacked, 1)[1]).tolist() == [1, 2, 0.5, 3]


@pytest.mark.parametrize("density", [0, 0.002, 0.5])
def test_few_sparse_rows_score_as_dense_ones(density):
    rng = np.random.default_rng(0)
    rows, weights = sparse.random(6, 500, density, "csr", random_state=0), rng.random((3, 4, 501))
    codes = np.array([0, 1, -1, 0, 0, 1])
    expected = np.einsum("if,iof->io", np.c_[rows.toarray(), np.ones(6)], weights[codes])
    assert_allclose(score_rows(rows, codes, weights), expected)
    with pytest.raises(ValueError, match="499 features"):
        score_rows(rows[:, 1:], codes, weights)


@pytest.mark.parametrize("kind", COLUMNS)
def test_the_transformer_sees_a_missing_value_among_the_domains(kind):
    with pytest.raises(ValueError, match="missing value"):
        EasyAdapt().fit(X, sample_domain=COLUMNS[kind]([None, *DOMAIN[1:]]))


def test_a_list_of_masked_rows_keeps_its_missing_values():
    with pytest.raises(ValueError, match="NaN"):
        fit(list(np.ma.masked_greater(X, 1)))


def test_outcomes_may_be_decimals():
    prices = [Decimal(row) / 4 for row in range(10)] + [None] * 2
    exact, plain = (
        EasyAdaptRegressor().fit(X, y, sample_domain=DOMAIN)
        for y in (pa.array(prices), np.array(prices, dtype=float))
    )
    assert_allclose(exact.coef_, plain.coef_)


def test_stacked_categories_keep_their_order_in_a_frame_and_in_a_series():
    few = pd.Series(pd.Categorical(["low", None], ["low"], ordered=True))
    many = pd.Series(pd.Categorical(["high", "low"], ["low", "high"], ordered=True))
    series = stack_domains(source=(few, [0, 1]), target=(many, [0, 1]))[0]
    frame = stack_domains(source=(few.to_frame(), [0, 1]), target=(many.to_frame(), [0, 1]))[0]
    for column in series, frame[0]:
        assert column.dtype == many.dtype
        assert column.cat.codes.tolist() == [0, -1, 1, 0]


def test_stacking_a_list_on_an_array_leaves_its_numbers_numbers():
    rows = stack_domains(source=([["a", 1.5]], [0]), target=(np.array([["b", 2]], object), [1]))[0]
    assert rows.tolist() == [["a", 1.5], ["b", 2]]


def test_a_list_of_nothing_but_missing_values_is_a_column_of_text_too():
    words = CountVectorizer(preprocessor=lambda text: text or "")
    frame = pd.DataFrame({"text": ["bad", "good"] * 6, "domain": DOMAIN})
    model = fit(frame, domain=None, domain_column="domain", preprocessor=words)
    assert_allclose(model.decision_function(np.array([None])), model.intercept_)
