"""What a preprocessor gets and returns."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, Normalizer

from easyadapt import CoRegularizedClassifier, EasyAdaptClassifier

pytestmark = pytest.mark.filterwarnings("error")

TEXTS = ["bad film", "good film", "good plot twist", "bad book", "good book", "a plot"]
Y = [0, 1, None, 0, 1, None]
DOMAIN = ["source"] * 2 + ["target"] * 4
READERS = {
    "union": make_union(TfidfVectorizer(), CountVectorizer(analyzer="char")),
    "union in a Pipeline": make_pipeline(make_union(TfidfVectorizer()), Normalizer()),
    "after passthrough": make_pipeline("passthrough", TfidfVectorizer()),
    "frozen": FrozenEstimator(make_pipeline(CountVectorizer(), Normalizer()).fit(TEXTS)),
}


def fit(X, preprocessor, estimator=EasyAdaptClassifier, **settings):
    return estimator(preprocessor=preprocessor, **settings).fit(X, Y, sample_domain=DOMAIN)


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_text_is_the_same_in_a_list_and_in_a_table(name, frame):
    on_list = fit(TEXTS, READERS[name])
    on_table = fit(frame({"site": DOMAIN, "text": TEXTS}), READERS[name], domain_column="site")
    expected = on_list.decision_function(TEXTS)
    for model in on_list, on_table:
        for X in TEXTS, np.array(TEXTS), pd.Series(TEXTS), pa.array(TEXTS), frame({"text": TEXTS}):
            assert_allclose(model.decision_function(X), expected, atol=1e-12)
    with pytest.raises(ValueError, match="one value per row"):
        on_list.predict(frame({"site": DOMAIN, "text": TEXTS}))


def test_a_step_that_hides_the_vectoriser_gets_what_it_was_fitted_on():
    by_name = make_column_transformer((TfidfVectorizer(), "text"))
    assert fit(pd.DataFrame({"text": TEXTS}), by_name).predict(["good"]).tolist() == [1]
    lower = make_pipeline(FunctionTransformer(lambda X: [x.lower() for x in X]), TfidfVectorizer())
    assert fit(TEXTS, lower).predict(pd.DataFrame({"bad": ["GOOD"]})).tolist() == [1]


def test_lists_of_tokens_are_no_table():
    model = fit([text.split() for text in TEXTS], CountVectorizer(analyzer=list))
    assert model.predict([["good"], ["bad"]]).tolist() == [1, 0]


@pytest.mark.parametrize("estimator", [EasyAdaptClassifier, CoRegularizedClassifier])
def test_a_wrong_number_of_rows_or_columns_is_refused(estimator):
    table = pd.DataFrame({"text": TEXTS})
    with pytest.raises(ValueError, match=r"given 6 rows and returned 1.*not \['text'\]"):
        fit(table, make_column_transformer((TfidfVectorizer(), ["text"])), estimator)
    model = fit(np.eye(6), FunctionTransformer(lambda X: X[X.any(axis=1)]), estimator)
    with pytest.raises(ValueError, match="given 2 rows and returned 1"):
        model.predict(np.array([[0] * 6, [1] * 6]))
    model = fit(table, FunctionTransformer(pd.get_dummies), estimator)
    for other in table[:3], table + "!":
        with pytest.raises(ValueError, match="must learn its columns"):
            model.predict(other)


def test_a_step_that_needs_labels_is_fitted_on_the_labelled_rows():
    model = fit(TEXTS, make_pipeline(CountVectorizer(), SelectKBest(chi2, k=2)))
    assert "twist" in model.preprocessor_[0].vocabulary_
    assert model.preprocessor_.get_feature_names_out().tolist() == ["bad", "good"]
    by_hand = CountVectorizer(vocabulary=["bad", "good"])
    assert_allclose(model.domain_coef_, fit(TEXTS, by_hand).domain_coef_, atol=1e-12)
