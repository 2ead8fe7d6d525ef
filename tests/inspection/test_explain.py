"""Explanations are Shapley values of the user's own columns or words, and shap can plot them."""

import math
import sys
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
import shap
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import easyadapt as ea
from easyadapt.baselines import Pooled
from easyadapt.datasets import make_reviews
from easyadapt.inspection import _explain, explain


class Formula:
    def __init__(self, predict):
        self.predict = predict


def assert_adds_up(explanation, expected):
    sums = np.array([values.sum(axis=0) for values in explanation.values])
    assert sums.shape == expected.shape
    assert_allclose(sums + explanation.base_values, expected, atol=1e-6)


def exact_shapley(worth, n):
    values = np.zeros(n)
    for size in range(n):
        for coalition in map(set, combinations(range(n), size)):
            for j in set(range(n)) - coalition:
                gain = worth(coalition | {j}) - worth(coalition)
                values[j] += gain / (n * math.comb(n - 1, size))
    return values


@pytest.fixture(scope="module")
def table():
    rng, n = np.random.default_rng(0), 160
    X = pd.DataFrame(
        {
            "size": np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n)),
            "colour": rng.choice(np.array(["red", "blue", None]), n),
            "sold": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 700, n), "D"),
            "grade": pd.Categorical(rng.choice(["a", "b"], n)),
            "rooms": pd.array(rng.choice(np.array([1, 2, 3, None]), n), dtype="Int64"),
            "new": rng.random(n) < 0.5,
            "site": np.repeat(["source", "target"], n // 2),
        },
        index=rng.permutation(n) // 2,
    )
    X.iloc[-1, :3] = [np.nan, None, pd.NaT]
    y = (5 * X["colour"].isin(["red"]) + X["size"].fillna(0)).to_numpy()
    return X, y, ea.EnsembleAdaptRegressor(domain_column="site").fit(X, y)


@pytest.fixture(scope="module")
def reviews():
    texts, y = make_reviews(120, domain="books", random_state=0)
    return list(texts), np.asarray(y), np.repeat(["source", "target"], 60)


@pytest.mark.parametrize(("power", "tolerance"), [(0, 1e-12), (1, 0.05)])
def test_values_are_those_of_all_coalitions(power, tolerance):
    """Exactly, while no more than two columns interact."""
    X = np.random.default_rng(0).uniform(0, 2, size=(22, 5))
    model = Formula(lambda X: np.sin(X[:, 3]) + X[:, 0] * X[:, 1] * X[:, 2] ** power)
    for x, values in zip(X, explain(model, X[:2], background=X[2:]).values, strict=False):

        def worth(shown, x=x):
            return model.predict(np.where(np.isin(range(5), [*shown]), x, X[2:])).mean()

        assert_allclose(values, exact_shapley(worth, 5), atol=tolerance)
        assert values[4] == 0


@pytest.mark.parametrize(
    "container", [np.array, np.ndarray.tolist, sparse.csr_matrix, sparse.coo_array, pd.DataFrame]
)
def test_a_linear_model_in_each_domain(container, make_problem, monkeypatch):
    monkeypatch.setattr(_explain, "_BATCH_CELLS", 5000)
    X, y, domain = make_problem(n_classes=0)
    model = ea.CoRegularizedRegressor().fit(container(X), y, sample_domain=domain)
    rows, background = container(X[:2]), container(X[-30:])
    found = explain(model, rows, background=background, sample_domain=["source", "target"])
    assert_allclose(found.values, model.domain_coef_ * (X[:2] - X[-30:].mean(axis=0)), atol=1e-12)
    assert_allclose(found.base_values[1], model.predict(background).mean())
    assert_array_equal(found.data, X[:2])


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (ea.CoRegularizedClassifier(), "decision_function"),
        (ea.EasyAdaptClassifier(), "predict_proba"),
        (ea.AutoAdaptClassifier(), "predict_proba"),
        (ea.EnsembleAdaptClassifier(), "predict_proba"),
        (Pooled(LogisticRegression()), "predict_proba"),
    ],
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_classifiers_add_up(model, method, n_classes, make_problem):
    X, y, domain = make_problem(n_classes=n_classes, n_unlabeled=0)
    model = clone(model).fit(X, np.array(list("abc"))[y.astype(int)], sample_domain=domain)
    explanation = explain(model, X[:n_classes], background=X[:5])
    assert_adds_up(explanation, getattr(model, method)(X[:n_classes]))
    if explanation.values.ndim == 3:
        assert_array_equal(explanation[:, :, "b"].values, explanation.values[:, :, 1])


def test_several_labels_keep_their_names(make_problem):
    X, _, domain = make_problem()
    y = pd.DataFrame({"late": X[:, 0] > 0, "broken": X[:, 3] > 0}).astype(int)
    model = ea.AutoAdaptClassifier().fit(X, y, sample_domain=domain)
    explanation = explain(model, X[:9], background=X[:20])
    assert_adds_up(explanation, model.predict_proba(X[:9]))
    assert np.abs(explanation[:, :, "broken"].values).mean(axis=0).argmax() == 3


def test_a_raw_table_is_explained_by_its_columns(table):
    X, _, model = table
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    explanation = explain(model, X[-4:], background=X)
    assert_adds_up(explanation, model.predict(X[-4:]))
    assert explanation.feature_names == list(X.columns)
    assert np.abs(explanation.values).mean(axis=0).argmax() == 1
    assert explanation.data[0, 2] == f"{X['sold'].iloc[-4]:%Y-%m-%d}"
    assert explanation.data[-1, 1:3].tolist() == ["missing", "missing"]
    assert_allclose(explain(model, X[-1:], background=X).values, explanation.values[-1:], atol=1e-9)
    assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_each_container_gives_the_same_values(table):
    X, _, model = table
    rows, background = X[-2:], X[-12:-2]
    expected = explain(model, rows, background=background).values
    for pair in [
        (pl.from_pandas(rows), pl.from_pandas(background)),
        (pl.from_pandas(rows).to_arrow(), pl.from_pandas(background).to_arrow()),
        (rows.to_dict("records"), pl.from_pandas(background)),
        (rows, background.iloc[:, ::-1].assign(label=1)),
    ]:
        found = explain(model, pair[0], background=pair[1]).values
        assert_allclose(found, expected, atol=1e-9)
    record = [{"colour": "red", "size": 1.0}]
    assert_adds_up(explain(model, record, background=background), model.predict(record))


def test_a_pipeline_and_an_adapter_of_it(table):
    X, y, _ = table
    X, y = X[["rooms", "grade", "new"]].fillna({"rooms": 0}), X["grade"] == "a"
    encode = make_column_transformer((OneHotEncoder(), ["grade"]), (StandardScaler(), ["rooms"]))
    pipeline = make_pipeline(encode, ea.EasyAdaptClassifier())
    pipeline.fit(X, y, easyadaptclassifier__sample_domain="target")
    for model in ea.ModelAdaptClassifier(pipeline).fit(X[:30], y[:30]), pipeline:
        explanation = explain(model, X[:3], background=X[:10])
        assert_adds_up(explanation, model.predict_proba(X[:3]))
        assert (np.abs(explanation.values).argmax(axis=1) == 1).all()
    assert_allclose(explanation[:, "new"].values, 0, atol=1e-12)


def test_a_model_that_reads_dicts_gets_dicts():
    X = [{"a": 1.0, "kind": "x"}, {"a": 3.0}, {"a": 2.0, "kind": "y"}]
    model = ea.CoRegularizedRegressor(preprocessor=DictVectorizer())
    model.fit(X, [1, 2, 4], sample_domain="target")
    explanation = explain(model, X[1:2], background=X)
    assert explanation.feature_names == ["a", "kind"]
    assert_allclose(explanation.values[0], [model.coef_[0], -model.coef_[1:].sum() / 3])


def test_each_word_of_a_bag_of_words_gets_its_weight(reviews):
    texts, y, domain = reviews
    model = ea.CoRegularizedClassifier(preprocessor=CountVectorizer())
    model.fit(texts, y, sample_domain=domain)
    weights = dict(zip(model.preprocessor_.get_feature_names_out(), model.coef_[0], strict=True))
    a, b = list(weights)[:2]
    new = [texts[0], f"  {a},{b.upper()}!\n{a}", "", "हिन्दी don't 好书"]
    explanation = explain(model, new)
    assert_allclose(explanation.base_values, model.intercept_[0])
    for text, row in zip(new, explanation, strict=True):
        assert "".join(row.data) == text
        expected = [weights.get(word.lower(), 0) for word in row.feature_names]
        assert_allclose(row.values, expected, atol=1e-12)
    assert explanation.feature_names[-1] == ["हिन्दी", "don't", "好", "书"]


def test_raw_text_in_any_container(reviews):
    texts, y, domain = reviews
    frame = pd.DataFrame({"site": domain, "text": texts}, index=range(120, 0, -1))
    model = ea.AutoAdaptClassifier(domain_column="site").fit(frame, y)
    frame = frame[-2:].assign(text=[texts[0][:40], None])
    polars = pl.from_pandas(frame)
    for X in (
        frame,
        polars,
        frame[["text"]],
        frame["text"],
        polars["text"],
        frame.to_dict("records"),
    ):
        explanation = explain(model, X)
        assert_adds_up(explanation, model.predict_proba(frame))
        assert "".join(explanation.data[0]) == texts[0][:40]
    source = frame[:1].assign(site="source")
    assert_adds_up(explain(model, source), model.predict_proba(source))


def test_a_text_beside_its_domain_in_an_array(reviews):
    texts, y, domain = reviews
    X = np.array([texts, domain], dtype=object).T
    model = ea.CoRegularizedClassifier(domain_column=-1, preprocessor=CountVectorizer()).fit(X, y)
    assert_adds_up(explain(model, X[[0, -1]]), model.decision_function(X[[0, -1]]))


def test_a_text_among_other_columns_is_one_of_them(reviews):
    texts, y, domain = reviews
    X = pd.DataFrame({"text": texts, "noise": np.random.default_rng(0).normal(size=len(y))})
    model = ea.AutoAdaptClassifier().fit(X, y, sample_domain=domain)
    explanation = explain(model, X[:3], background=X[:8])
    assert_adds_up(explanation, model.predict_proba(X[:3]))
    assert explanation.feature_names == ["text", "noise"]
    with pytest.raises(ValueError, match="needs background="):
        explain(model, X[:3])


def test_shap_plots_them(table, reviews):
    from matplotlib import pyplot as plt

    X, _, model = table
    explanation = explain(model, X[-6:], background=X[-10:])
    axes = shap.plots.waterfall(explanation[-1], show=False)
    assert "missing = colour" in [label.get_text() for label in axes.get_yticklabels()]
    for plot, part in [
        (shap.plots.bar, explanation),
        (shap.plots.bar, explanation[0]),
        (shap.plots.beeswarm, explanation),
        *((shap.plots.scatter, explanation[:, name]) for name in ("size", "colour", "sold")),
    ]:
        plt.close("all")
        plot(part, show=False)
        assert plt.gcf().axes
    texts, y, _ = reviews
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, y)
    for new in ["one two", "three four"], ["one two", "three"], ["one two three"]:
        words = explain(model, new)
        assert "two" in shap.plots.text(words, display=False)
        shap.plots.waterfall(words[0, :, 1], show=False)
        shap.plots.bar(words[:, :, 1].mean(0), show=False)
    plt.close("all")


def test_errors_name_the_fix(table, monkeypatch):
    X, _, model = table
    for background in None, X[:0]:
        with pytest.raises(ValueError, match="needs background="):
            explain(model, X[:1], background=background)
    with pytest.raises(ValueError, match="background lacks the columns 'sold'"):
        explain(model, X[:1], background=X.drop(columns="sold"))
    with pytest.raises(ValueError, match="no rows"):
        explain(model, X[:0], background=X)
    with pytest.raises(ValueError, match="single text or row in a list"):
        explain(model, "a text")
    with pytest.raises(ValueError, match="must predict numbers"):
        explain(StandardScaler(), X[:1], background=X)
    with pytest.raises(NotFittedError):
        explain(clone(model), X[:1], background=X)
    monkeypatch.setitem(sys.modules, "shap", None)
    with pytest.raises(ImportError, match="pip install shap"):
        explain(model, X[:1], background=X)
