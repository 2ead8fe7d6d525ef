"""The self-tuning estimators on raw input, beside their rivals."""

from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib import pyplot
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

from easyadapt import (
    AutoAdaptClassifier,
    AutoAdaptRegressor,
    EnsembleAdaptClassifier,
    EnsembleAdaptRegressor,
    stack_domains,
)
from easyadapt._features import TextFeatures
from easyadapt.datasets import make_reviews
from easyadapt.model_selection import (
    MethodComparisonDisplay,
    TargetKFold,
    TargetLearningCurveDisplay,
    TopFeaturesDisplay,
    compare_methods,
)
from easyadapt.model_selection._rivals import NativeSVC
from easyadapt.pabi import rank_sources

NINE = ("source only", "target only", "pooled", "weighted", "PRED", "LinInt", "EA", "EA++", "auto")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def reviews():
    texts, y = make_reviews(50, random_state=0)
    source = make_reviews(50, domain="dvd", random_state=0)
    return stack_domains(source=source, target=(texts[:36], y[:36]), unlabeled=texts[36:])


def text(report):
    return " ".join(repr(report).split())


def test_raw_text_gets_features_and_rivals(reviews):
    texts, y, domain = reviews
    train, test = split = next(TargetKFold(2).split(*reviews))
    model = AutoAdaptClassifier(scoring="f1_macro")
    comparison = compare_methods(model, *reviews, cv=[split])
    assert comparison.methods == (*NINE, "constant", "class-balanced pooling")
    assert [row.reason for row in comparison] == [None] * 11
    assert len(MethodComparisonDisplay(comparison).plot().errorbars_) == 11

    texts, labelled = np.array(texts, dtype=object), train[~np.isnan(y[train])]
    features = TextFeatures().fit(texts[train])
    balanced = LinearSVC(class_weight="balanced").fit(
        features.transform(texts[labelled]), y[labelled]
    )
    model.fit(texts[train], y[train], sample_domain=domain[train])
    for name, predicted in {
        "class-balanced pooling": balanced.predict(features.transform(texts[test])),
        "auto": model.predict(texts[test]),
    }.items():
        assert comparison[name].score == pytest.approx(
            f1_score(y[test], predicted, average="macro")
        )


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_native_baseline_is_liblinears_model(n_classes, class_weight):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(150, 120)) / 10, np.minimum(rng.geometric(0.6, 150), n_classes)
    weights = None if class_weight else rng.random(150)
    ours = NativeSVC(class_weight=class_weight).fit(X, y, weights)
    theirs = LinearSVC(class_weight=class_weight, tol=1e-8).fit(X, y, weights)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=0.02)


def test_a_fold_counts_its_terms_once_for_all_methods(reviews, monkeypatch):
    sizes, fit_terms = [], TextFeatures._fit_terms
    monkeypatch.setattr(
        TextFeatures, "_fit_terms", lambda self, X: sizes.append(len(X)) or fit_terms(self, X)
    )
    compare_methods(AutoAdaptClassifier(), *reviews, methods=["pooled", "auto"], cv=2)
    assert len(sizes) == 2


def test_each_text_is_encoded_once_over_all_folds_and_methods(reviews):
    seen = Counter()

    class Encoder:
        def encode(self, texts):
            seen.update(texts)
            return HashingVectorizer(n_features=8).transform(texts).toarray()

    model, methods = AutoAdaptClassifier(encoder=Encoder()), ["pooled", "auto", "pooled boosting"]
    *ran, boosting = compare_methods(model, *reviews, methods=methods, cv=2)
    assert [row.reason for row in ran] == [None, None]
    assert "raw text" in boosting.reason
    assert {seen[review] for review in reviews[0]} == {1}


def raw_table(frame):
    rng = np.random.default_rng(0)
    plan, age = rng.choice(["free", "pro"], 110), rng.normal(4e4, 1e4, 110)
    y = np.where(np.arange(110) < 100, (plan == "pro") + (age - 4e4) / 1e5, np.nan)
    age = [None if i % 9 == 0 else value for i, value in enumerate(age.tolist())]
    return frame({"plan": plan.tolist(), "age": age, "site": ["old"] * 70 + ["new"] * 40}), y


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_raw_frame_gets_features_and_rivals(frame):
    X, y = raw_table(frame)
    model = EnsembleAdaptClassifier(domain_column="site", target_domain="new")
    comparison = compare_methods(model, X, y.round(), cv=[(np.r_[:85, 100:110], np.r_[85:100])])
    assert comparison.methods == (*NINE, "constant", "class-balanced pooling", "pooled boosting")
    assert [row.method for row in comparison if row.score != 1] == ["constant"]


def test_the_curve_and_the_ranking_take_a_raw_frame_and_the_top_features_say_why_not():
    X, y = raw_table(pd.DataFrame)
    model = EnsembleAdaptRegressor(domain_column="site", target_domain="new")
    options = {
        "methods": ["pooled", "auto"],
        "cv": [(np.r_[:85], np.r_[85:100])],
        "n_labels": [0, 8],
    }
    curve = TargetLearningCurveDisplay.from_estimator(model, X, y, **options).curve
    assert np.min(list(curve.scores.values())) > 0.8
    assert rank_sources(model, X, y, n_splits=2, n_resamples=20)[0].score > 0.9
    with pytest.raises(ValueError, match="permutation_importance"):
        TopFeaturesDisplay.from_estimator(model.fit(X, y))


def test_the_table_says_when_boosting_wins():
    rng = np.random.default_rng(0)
    X, domain = rng.normal(size=(460, 2)), np.repeat(["source", "target"], [400, 60])
    y = np.abs(X[:, 0])
    comparison = compare_methods(AutoAdaptRegressor(), X, y, domain, cv=2)
    assert comparison.methods == (*NINE, "constant", "pooled boosting")
    assert "'auto', loses to 'pooled boosting'" in text(comparison)
    assert "not shown to beat a constant" in text(comparison)


def test_the_rivals_can_be_named_beside_any_learner_and_equal_their_fits_by_hand():
    rng = np.random.default_rng(0)
    domain, plan = np.repeat(["source", "target"], 150), rng.choice(["a", "b", "c"], 300)
    X = pd.DataFrame({"plan": plan, "size": rng.normal(size=300)})
    y = 2.0 * ((plan == "b") ^ (domain == "target"))  # pooling without the domain learns nothing
    train, test = np.arange(260), np.arange(260, 300)
    options = {"cv": [(train, test)], "scoring": "neg_mean_absolute_error"}
    methods = ["constant", "pooled boosting"]
    constant, boosting = compare_methods(Ridge(), X, y, domain, methods=methods, **options)
    assert constant.score == pytest.approx(-np.abs(y[test] - y[150:260].mean()).mean())
    table = X.assign(domain=domain).astype({"plan": "category", "domain": "category"})
    trees = HistGradientBoostingRegressor().fit(table[:260], y[train])
    by_hand = -np.abs(trees.predict(table[260:]) - y[test]).mean()
    assert boosting.score == pytest.approx(by_hand, abs=0.05)
    assert boosting.score > -0.1


def test_boosting_copes_with_a_class_of_one_row(make_problem):
    X, y, domain = make_problem()
    y[0] = 2
    options = {"methods": ["pooled boosting"], "cv": 2}
    with pytest.warns(UserWarning, match="lack the classes"):
        assert compare_methods(LogisticRegression(), X, y, domain, **options)[0].score > 0.4


def test_the_curve_the_top_features_and_the_ranking_take_raw_text(reviews):
    options = {"methods": ["pooled", "auto"], "cv": 2, "n_labels": [0, 18]}
    curve = TargetLearningCurveDisplay.from_estimator(AutoAdaptClassifier(), *reviews, **options)
    assert np.isfinite(list(curve.curve.scores.values())).all()
    assert rank_sources(AutoAdaptClassifier(), *reviews, n_splits=2, n_resamples=20)[0].score > 0

    model = AutoAdaptClassifier().fit(*reviews[:2], sample_domain=reviews[2])
    weights = dict(
        zip(model.preprocessor_.get_feature_names_out(), model.shared_coef_[0], strict=True)
    )
    bars = TopFeaturesDisplay.from_estimator(model, n_features=5).panels["Shared"]
    assert [weights[f"words__{word}"] for word, _ in bars] == [weight for _, weight in bars]
    assert len(bars) == 5


def test_two_labels_per_row_are_not_taken_for_two_classes(make_problem):
    X, y, domain = make_problem(n_target=40)
    Y = np.where(np.isnan(y)[:, None], np.nan, X[:, :2] > 0)
    options = {"methods": ["pooled", "auto"], "cv": 2, "scoring": "roc_auc"}
    chosen = np.arange(len(y)) % 5 == 0
    comparison = compare_methods(AutoAdaptClassifier(), X, Y, domain, chosen=chosen, **options)
    assert min(row.score for row in comparison) > 0.9
    model = AutoAdaptClassifier().fit(X, Y, sample_domain=domain)
    bars = TopFeaturesDisplay.from_estimator(model, n_features=2).panels["Shared"]
    assert {name for name, _ in bars} == {"x0 -> 0", "x1 -> 1"}


def test_a_subclass_is_fitted_by_its_own_method_with_plain_labels():
    seen = []

    class Spy(AutoAdaptRegressor):
        def fit(self, X, y, sample_weight=None, *, sample_domain=None):
            seen.append(y)
            return super().fit(X, y, sample_weight, sample_domain=sample_domain)

    X, domain = np.random.default_rng(0).normal(size=(60, 2)), np.resize([1, -1], 60)
    assert compare_methods(Spy(), X, X[:, 0], domain, methods=["auto"], cv=2)["auto"].score > 0.9
    assert [np.isin(y, X[:, 0]).sum() for y in seen] == [45, 45]


def test_sources_are_ranked_by_an_ensemble_whose_learner_names_the_domain_column():
    X, y = raw_table(pd.DataFrame)
    learner = make_pipeline(make_column_transformer((OneHotEncoder(), ["plan", "site"])), Ridge())
    model = EnsembleAdaptRegressor(estimators=[learner], domain_column="site", target_domain="new")
    assert rank_sources(model, X, y, n_splits=2, n_resamples=20)[0].score > 0.8
