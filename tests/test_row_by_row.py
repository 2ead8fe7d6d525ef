"""A row's result, and its refusal, depend on that row alone: for every estimator."""

import inspect
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import BaseEstimator, is_regressor
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import easyadapt as ea
from easyadapt import baselines

pytestmark = pytest.mark.filterwarnings("ignore:The column .* fit never saw")

METHODS = ("transform", "predict", "predict_proba", "decision_function", "predict_interval")
N, RNG, ROLES = 120, np.random.default_rng(0), {"domain_column": "site", "target_domain": "new"}
NUMBERS = pd.DataFrame(RNG.normal(size=(N, 2)), columns=["a", "b"])
NUMBERS["site"] = np.repeat(["old", "new"], N // 2)
OUTCOME = NUMBERS["a"].to_numpy() + RNG.normal(0, 0.3, N)
DAYS = pd.Timestamp("2022") + pd.to_timedelta(RNG.integers(700, size=N), "D")
TABLE = NUMBERS.assign(
    price=[f"{x:,.2f}" for x in 2000 + 500 * OUTCOME],
    share=[f"{x:.0f}%" for x in RNG.uniform(2, 60, N)],
    day=DAYS,
    written=DAYS.strftime("%d/%m/%Y"),
    sex=RNG.choice(["Male", "Female"], N),
    note=[" ".join(RNG.choice(["late", "box", "kind", "wet", "fast"], 4)) for _ in range(N)],
)
#: Cells of which a batch could change the reading.
ODD_CELLS = {
    "b": ["1,200", "12,5", "840", "#DIV/0!", None, "tall"],
    "price": ["12,5", "1,200", "$7", 3],
    "share": [0.5, 20, "0.5%", 0],
    "day": ["03/04/2022", "25/04/2022", "03.04.2022"],
    "written": ["03/04/2022", "04/25/2022", "2022-04-03"],
    "sex": ["M", "X", "other", "MALE", None],
    "note": [None, "", "all new words"],
}


class Letters:
    def encode(self, texts):
        return [[text.count(letter) for letter in "aeiou"] for text in texts]


def make(kind):
    if kind.__name__.startswith("ModelAdapt"):
        learner, y = (Ridge(), OUTCOME)
        if kind is ea.ModelAdaptClassifier:
            learner, y = LogisticRegression(), OUTCOME > 0
        columns = make_column_transformer(("passthrough", ["a"]))
        return kind(make_pipeline(columns, learner).fit(NUMBERS[["a"]], y))
    if kind.__module__ == baselines.__name__ or kind is ea.CWBPPClassifier:
        return kind(LogisticRegression(), **ROLES)
    return kind(**ROLES)


def fit(model, X):
    X = X if getattr(model, "domain_column", None) else X.drop(columns="site")
    return model.fit(X, OUTCOME if is_regressor(model) else OUTCOME > 0), X


def ask(model, method, X):
    result = getattr(model, method)(X)
    return result.toarray() if sparse.issparse(result) else np.asarray(result, dtype=float)


def methods_of(model):
    return [method for method in METHODS if hasattr(model, method)]


PUBLIC = [getattr(module, name) for module in (ea, baselines) for name in module.__all__]
KINDS = [kind for kind in PUBLIC if inspect.isclass(kind) and issubclass(kind, BaseEstimator)]
KINDS.remove(ea.SentenceEncoder)


@pytest.mark.parametrize("kind", KINDS)
def test_a_batch_equals_its_rows_and_their_dicts(kind):
    model, X = fit(make(kind), NUMBERS)
    for method in methods_of(model):
        batch = X[-4:] if method == "predict_interval" else X.iloc[[3, -1, 7, -2]]
        expected = ask(model, method, batch)
        rows = [ask(model, method, batch[row : row + 1]) for row in range(4)]
        assert_allclose(np.concatenate(rows), expected, atol=1e-5)
        records = batch.to_dict("records")
        records[0] = {"request": 1} | dict(reversed(records[0].items()))
        records[1].pop("site", None)  # a target row
        assert_allclose(ask(model, method, records), expected, atol=1e-5)
        assert_allclose(ask(model, method, records[1:2]), expected[1:2], atol=1e-5)


@pytest.mark.parametrize(
    "kind", [kind for kind in KINDS if re.match("Auto|Ensemble|Model", kind.__name__)]
)
def test_odd_cells_are_read_or_refused_alike_in_any_batch(kind):
    model, X = fit(make(kind), TABLE)
    method = "predict" if is_regressor(model) else "predict_proba"
    accepted, refused, usual = [], [], X[-1:].to_dict("records")[0]
    for column, cells in ODD_CELLS.items():
        for row in (usual | {column: cell} for cell in cells):
            try:
                accepted.append((row, ask(model, method, pd.DataFrame([row]))))
            except ValueError as error:
                refused.append((row, column, str(error)))
    assert len(accepted) > 20 > len(refused) > 4
    rows, alone = zip(*accepted, strict=True)
    for batch in pd.DataFrame(rows), list(rows):
        assert_allclose(ask(model, method, batch), np.concatenate(alone), atol=1e-5)
    for row, column, message in refused:
        assert re.search(f"column '{column}'.* in row 0", message)
        with pytest.raises(ValueError, match=f"column '{column}'.* in row {len(rows)}"):
            ask(model, method, pd.DataFrame([*rows, row]))


@pytest.mark.parametrize(
    "model", [ea.AutoAdaptClassifier(), ea.EnsembleAdaptClassifier(), ea.SentenceEncoder(Letters())]
)
def test_a_text_is_read_alone(model):
    domains = {} if hasattr(model, "transform") else {"sample_domain": "target"}
    model.fit(TABLE["note"].tolist(), OUTCOME > 0, **domains)
    texts = ["wet box", None, "", "17", "late " * 200]
    for method in methods_of(model):
        rows = [ask(model, method, [text]) for text in texts]
        assert_allclose(np.concatenate(rows), ask(model, method, texts), atol=1e-5)


def test_dicts_may_be_fitted_on_and_may_lack_keys():
    X = TABLE[["a", "b", "sex", "site"]]
    model = ea.EnsembleAdaptRegressor(**ROLES).fit(X.to_dict("records"), OUTCOME)
    expected = ea.EnsembleAdaptRegressor(**ROLES).fit(X, OUTCOME).predict(X[-1:].assign(sex=None))
    assert_allclose(model.predict([{"A": X["a"].iloc[-1], "b": X["b"].iloc[-1]}]), expected)
    with pytest.raises(ValueError, match="Row 1 of X has none of the keys 'a'"):
        model.predict([{"a": 1}, {"data": {"a": 1}}])


def test_a_preprocessor_gets_dicts_as_it_reads_them():
    records, results = TABLE[["a", "sex"]].to_dict("records"), []
    for step in (
        DictVectorizer(),
        make_column_transformer(("passthrough", ["a"]), (OneHotEncoder(), ["sex"])),
    ):
        model = ea.EasyAdaptRegressor(Ridge(solver="lsqr", tol=1e-9), preprocessor=step)
        results.append(model.fit(records, OUTCOME, sample_domain="target").predict(records))
    assert_allclose(*results, atol=1e-5)


def test_a_source_model_of_dicts_gets_dicts():
    records = TABLE[["a", "sex"]].to_dict("records")
    source = make_pipeline(DictVectorizer(), Ridge()).fit(records, OUTCOME)
    new = [records[0], {"a": 1.0}]
    assert_allclose(
        ea.ModelAdaptRegressor(source).fit(records, None).predict(new), source.predict(new)
    )


def test_a_source_under_another_header_is_refused_in_any_batch():
    model, X = fit(make(ea.EnsembleAdaptRegressor), NUMBERS)
    X = X.rename(columns={"site": "place"})[-3:]
    assert_allclose(model.predict(X), model.predict(X[["a", "b"]]))
    with pytest.raises(ValueError, match="'place' holds domains, such as 'old' in row 2"):
        model.predict(X.assign(place=["new", "elsewhere", "old"]))
