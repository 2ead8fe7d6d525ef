"""CatBoost, LightGBM and XGBoost as learners."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier
from xgboost.callback import EarlyStopping

from easyadapt import CWBPPClassifier, EasyAdaptClassifier, EnsembleAdaptClassifier
from easyadapt._core import meta
from easyadapt.baselines import LinInt, Pooled, Pred, SourceOnly
from easyadapt.pabi import rank_sources

pytestmark = pytest.mark.filterwarnings("ignore:.*valid feature names", "ignore:The labelled t")

rng = np.random.default_rng(0)
X = pd.DataFrame({"x": rng.normal(size=240), "kind": rng.choice([3, 5, 8], 240)})
DOMAIN = np.repeat(["source", "target"], [160, 80])
Y = np.array(["low", "mid", "top"])[np.digitize(X["x"] + 2 * (X["kind"] == 5), [0, 1.5])]


def booster(library, n=12, **parameters):
    if library == "catboost":
        quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1, "depth": 3}
        return pytest.importorskip("catboost").CatBoostClassifier(n, 0.7, **quiet, **parameters)
    if library == "lightgbm":
        parameters |= {"min_child_samples": 3, "min_data_per_group": 3, "verbose": -1}
    kind = LGBMClassifier if library == "lightgbm" else XGBClassifier
    return kind(n_estimators=n, learning_rate=0.7, n_jobs=1, **parameters)


def n_rounds(model):
    model = next(filter(meta.library_of, meta.parts_of(model)))
    if meta.library_of(model) == "xgboost":
        return model.get_booster().num_boosted_rounds()
    return getattr(model, "tree_count_", None) or model.n_estimators_


@pytest.mark.parametrize("wrapper", [EasyAdaptClassifier, Pooled, Pred, LinInt, CWBPPClassifier])
@pytest.mark.parametrize("library", ["catboost", "lightgbm", "xgboost"])
def test_three_named_classes_in_each_wrapper_and_its_clone(wrapper, library):
    learner = booster(library, **{"class_weights": [1, 2, 1]} if library == "catboost" else {})
    model = clone(wrapper(make_pipeline(StandardScaler(), learner)))
    predicted = model.fit(X, Y, sample_domain=DOMAIN).predict(X)
    assert predicted.shape == Y.shape
    assert np.mean(predicted == Y) > 0.85


@pytest.mark.parametrize(
    ("library", "parameters"),
    [
        ("catboost", {"early_stopping_rounds": 2}),
        ("catboost", {"use_best_model": True}),
        ("lightgbm", {"early_stopping_round": 2}),
        ("lightgbm", {"n_iter_no_change": 2}),
        ("xgboost", {"early_stopping_rounds": 2}),
        ("xgboost", {"callbacks": [EarlyStopping(rounds=2)]}),
    ],
)
@pytest.mark.parametrize(
    "nest",
    [
        lambda learner: learner,
        lambda learner: GridSearchCV(make_pipeline(StandardScaler(), learner), {}, cv=2),
        lambda learner: CalibratedClassifierCV(learner, cv=2, method="isotonic"),
    ],
)
def test_a_booster_stops_early_on_noise(library, parameters, nest):
    noise, weights = np.random.default_rng(1).choice([0, 1], 240), np.resize([1, 2], 240)
    model = Pooled(nest(booster(library, 60, **parameters)))
    model.fit(X, noise, weights, sample_domain=DOMAIN)
    assert n_rounds(model.estimator_) < 20
    assert pickle.loads(pickle.dumps(model)).predict_proba(X).shape == (240, 2)


@pytest.mark.parametrize(
    "make",
    [
        lambda: booster("catboost", class_weights=[1, 2, 3]),
        lambda: booster("catboost", class_names=["low", "mid", "top"]),
        lambda: booster("lightgbm", class_weight={"mid": 2}),
        lambda: booster("lightgbm", objective="multiclassova", num_classes=3),
        lambda: booster("xgboost", objective="multi:softmax", num_class=3),
        lambda: booster("xgboost", eval_metric="mlogloss", early_stopping_rounds=3),
        lambda: LogisticRegression(class_weight={"mid": 2}),
        lambda: LinearDiscriminantAnalysis(priors=[0.4, 0.2, 0.4]),
    ],
)
def test_parameters_may_name_a_class_that_the_sources_lack(make):
    kept = (Y != "mid") | (DOMAIN == "target")
    model = SourceOnly(make()).fit(X[kept], Y[kept], sample_domain=DOMAIN[kept])
    assert np.mean((model.predict(X) == Y)[Y != "mid"]) > 0.8
    assert model.predict_proba(X)[:, 1].mean() < 0.05


@pytest.mark.parametrize("wrapper", [EasyAdaptClassifier, Pooled, EnsembleAdaptClassifier])
@pytest.mark.parametrize("library", ["catboost", "lightgbm", "xgboost"])
def test_categories_may_come_in_another_dtype_or_be_new(wrapper, library):
    parameters = {
        "catboost": {"cat_features": ["kind"]},
        "lightgbm": {"fc": [1, 1]},
        "xgboost": {"enable_categorical": True, "monotone_constraints": (0, 0)},
    }
    learner, typed = booster(library, **parameters[library]), X.astype({"kind": "category"})
    if wrapper is Pooled and library == "xgboost":
        pytest.importorskip("xgboost", "3.1")  # before, it kept no categories
    model = (
        wrapper(estimators=[learner]) if wrapper is EnsembleAdaptClassifier else wrapper(learner)
    )
    expected = model.fit(typed, Y, sample_domain=DOMAIN).predict_proba(typed)
    assert model.score(typed, Y) > 0.85
    later = X.astype(float)
    later.loc[:1, "kind"] = np.nan, 4
    assert_allclose(model.predict_proba(later)[2:], expected[2:])
    assert_allclose(model.predict_proba(later[9:10]), expected[9:10])


@pytest.mark.parametrize(
    ("library", "parameters"),
    [
        ("lightgbm", {"mc": "1,0"}),
        ("catboost", {"monotone_constraints": "x:1"}),
        ("catboost", {"monotone_constraints": [1, 0], "ignored_features": [1]}),
    ],
)
def test_a_constraint_holds_in_the_augmented_columns(library, parameters):
    y = X["x"] + np.sin(5 * X["x"]) > 0
    model = EasyAdaptClassifier(booster(library, **parameters)).fit(X, y, sample_domain=DOMAIN)
    line = model.predict_proba(pd.DataFrame({"x": np.linspace(-2, 2, 50), "kind": 3}))[:, 1]
    assert np.diff(line).min() > -1e-6
    assert np.ptp(line) > 0.5


def test_a_search_over_catboost_is_told_the_categories():
    search = GridSearchCV(booster("catboost", 3), {"depth": [2]}, cv=2)
    meta.declare_categories(search, np.array([False, True]))
    meta.fit_model(search, X.to_numpy(), Y)
    assert search.best_score_ > 0.7
    assert search.best_estimator_.get_cat_feature_indices() == [1]
    assert np.mean(meta.call_model(search, "predict", X.to_numpy()) == Y) > 0.7


@pytest.mark.parametrize("library", ["lightgbm", "catboost"])
def test_the_categories_of_a_polars_frame_are_read(library):
    learner = booster(library, **{"cat_features": ["kind"]} if library == "catboost" else {})
    texts = X.astype({"kind": str})
    frames = (
        texts.astype({"kind": "category"}),
        pl.from_pandas(texts).cast({"kind": pl.Categorical}),
    )
    models = [Pooled(learner).fit(frame, Y, sample_domain=DOMAIN) for frame in frames]
    assert_allclose(
        models[1].predict_proba(frames[1][5:9]), models[0].predict_proba(frames[0][5:9])
    )


def test_a_source_that_lacks_a_named_class_is_ranked():
    kept = (Y != "mid") | (DOMAIN == "target")
    learner = booster("xgboost", objective="multi:softprob", num_class=3)
    ranking = rank_sources(learner, X[kept], Y[kept], DOMAIN[kept], n_splits=2, n_resamples=20)
    assert ranking[0].score > 0.4


def test_lightgbm_is_never_given_too_few_constraints():
    with pytest.raises(ValueError, match="mc has 3 entries, but the learner gets 2 columns"):
        meta.fit_model(LGBMRegressor(mc=[1, 0, 0]), X, X["x"])


def test_only_parameters_that_name_columns_count():
    assert meta.reads_columns(GridSearchCV(LGBMRegressor(), {"fp": [[1, 2]]}))
    assert not meta.reads_columns(XGBClassifier(interaction_constraints="[]", feature_types=()))
    assert meta.names_column(XGBClassifier(interaction_constraints=[["x", "site"]]), "site")


def test_a_fitted_or_loaded_catboost_is_copied_unfitted_wherever_it_is(tmp_path):
    fitted = booster("catboost", cat_features=[1]).fit(X, Y)
    fitted.save_model(tmp_path / "model")
    for learner in fitted, type(fitted)().load_model(tmp_path / "model"):
        twin = meta.unfitted_copy(make_pipeline("passthrough", learner))[-1]
        assert not twin.is_fitted()
        assert twin.get_params() == learner.get_params()
    twin = clone(EnsembleAdaptClassifier(estimators=[("mine", fitted)])).estimators[0][1]
    assert_array_equal(twin.fit(X, Y).predict_proba(X), fitted.predict_proba(X))
