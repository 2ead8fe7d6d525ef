import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.pipeline import make_pipeline

from benchmarks._common import make_vectorizer
from benchmarks.source_ranking import RepeatedTerms, judge_doubt, judge_forecast
from easyadapt.datasets import make_reviews

RANKING = pd.DataFrame(
    {
        "domain": ["a", "b", "c"],
        "tied_with": [(), ("c",), ("b",)],
        "target_error": [0.1, 0.2, 0.3],
        "pabi": 1.0,
        "clipped": True,
        "ea_test": [0.9, 0.7, 0.8],
        "target": "t",
        "seed": 0,
    }
)


def test_counting_terms_once_gives_the_features_of_training_rows_alone():
    texts, _ = make_reviews(60, random_state=0)
    counts = CountVectorizer(analyzer=make_vectorizer().build_analyzer(), min_df=2).fit_transform(
        texts
    )
    features = make_pipeline(RepeatedTerms(), TfidfTransformer(sublinear_tf=True)).fit(counts[:30])
    expected = make_vectorizer().fit(texts[:30]).transform(texts[30:])
    assert abs(features.transform(counts[30:]) - expected).max() < 1e-12


def test_a_forecast_that_ties_is_judged_as_a_random_choice():
    assert judge_forecast(RANKING, "target_error", -1) == pytest.approx(
        {"spearman": 0.5, "loss": 0}
    )
    assert judge_forecast(RANKING, "pabi", 1) == pytest.approx({"spearman": 0, "loss": 10})


def test_sure_and_tied_pairs_are_counted_apart():
    doubt = judge_doubt(RANKING)
    assert doubt["Whole order called sure"] == "0 of 1"
    assert doubt["Best source called sure"] == "1 of 1"
    assert doubt["... and in EA's order"] == "2 of 2"
    assert doubt["Tied pairs in EA's order"] == "0 of 1"
