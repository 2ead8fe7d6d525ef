"""EnsembleAdapt with the user's own learners."""

import pickle
from typing import ClassVar

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

from easyadapt import EasyAdaptRegressor, EnsembleAdaptClassifier, EnsembleAdaptRegressor
from easyadapt._core import meta
from easyadapt.auto._tabular._given import GivenLearner
from easyadapt.datasets import make_reviews
from easyadapt.model_selection import compare_methods

ROLES = {"domain_column": "site", "target_domain": "new"}


def make_table(seed=0, n_source=150, n_target=40):
    """An outcome that is a quick wave in one column, which no built-in learner can follow."""
    rng, n = np.random.default_rng(seed), n_source + n_target
    site = np.repeat(["old", "new"], [n_source, n_target])
    plan = np.where(site == "old", rng.choice(["a", "b", None], n), rng.choice([*"abz"], n))
    X = pd.DataFrame({"x": rng.uniform(0, 100, n), "site": site, "plan": plan})
    X["gaps"] = np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n))
    return X, 5 * np.sin(X["x"]) + (plan == "a") + 3 * (site == "new") + rng.normal(0, 0.1, n)


def make_wave():
    columns = (FunctionTransformer(np.sin), ["x"]), (OneHotEncoder(), ["plan"])
    return make_pipeline(make_column_transformer(*columns), LinearRegression())


def weights_of(model):
    return {own["family"]: own["weight"] for own in model.candidates_}


class Spy(RegressorMixin, BaseEstimator):
    fits: ClassVar = []

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y, sample_weight=None):
        self.fits.append((X, y, sample_weight, self.random_state))
        return self

    def predict(self, X):
        return np.zeros(len(X))


@pytest.fixture(scope="module")
def fitted():
    learners = [("wave", make_wave()), DummyRegressor()]
    return EnsembleAdaptRegressor(estimators=learners, **ROLES).fit(*make_table())


def test_a_pipeline_that_knows_the_columns_is_corrected_for_the_target_and_wins(fitted):
    X, y = make_table(1, 0, 200)
    assert weights_of(fitted)["wave"] > 0.9
    assert weights_of(fitted)["dummyregressor"] == 0
    pooled = make_wave().fit(*make_table())
    assert fitted.score(X, y) > 0.98 > 0.7 > pooled.score(X, y)
    assert not hasattr(fitted.estimators[0][1][-1], "coef_")
    assert fitted.estimators[0][1][0].transformers[1][1].handle_unknown == "error"


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_it_gets_its_columns_however_they_come_later_also_once_saved(fitted):
    X = make_table(1, 0, 20)[0]
    other = X[["gaps", "plan", "x"]].rename(columns=str.upper).assign(more=1).set_axis([7] * 20)
    other = other.assign(X=other["X"].map(str), PLAN=other["PLAN"].str.upper())
    assert_allclose(fitted.predict(X.to_numpy()), fitted.predict(X))
    assert_allclose(pickle.loads(pickle.dumps(fitted)).predict(other), fitted.predict(X))
    assert_allclose(fitted.predict(pl.from_pandas(X)), fitted.predict(X))


def test_codes_that_were_strings_may_come_as_numbers():
    X, y = make_table()
    X["plan"] = X["plan"].map({"a": "1", "b": "2", "z": "3"}).fillna("4")
    model = EnsembleAdaptRegressor(estimators=[make_wave()], **ROLES).fit(X, y)
    assert_allclose(model.predict(X.astype({"plan": float})), model.predict(X))


def test_only_a_learner_that_names_the_domain_column_gets_it_also_in_a_comparison(models):
    is_new = FunctionTransformer(lambda sites: (sites == "new") * 1.0)
    columns = make_column_transformer((FunctionTransformer(np.sin), ["x"]), (is_new, ["site"]))
    learners = [("named", make_pipeline(columns, Ridge())), ("other", make_wave())]
    model = EnsembleAdaptRegressor(estimators=learners, **ROLES)
    assert compare_methods(model, *make_table(), methods=["auto"], cv=2)["auto"].score > 0.9
    assert models["named"][-1].coef_[1] == pytest.approx(3, abs=0.5)
    assert models["other"].feature_names_in_.tolist() == ["x", "plan", "gaps"]


def test_a_vectoriser_gets_the_texts(models):
    texts, y = make_reviews(120, random_state=0)
    words = make_pipeline(TfidfVectorizer(), LogisticRegression())
    EnsembleAdaptClassifier(estimators=[words]).fit(texts, y, sample_domain=[1] * 90 + [-1] * 30)
    assert models["pipeline"].score(texts, y) > 0.8


def test_a_learner_without_weight_is_not_kept(fitted):
    assert b"constant_" not in pickle.dumps(fitted._predictor.shared)


def test_positions_do_not_count_the_domain_column():
    X, y = make_table()
    X = np.c_[X["site"] == "new", X["gaps"].fillna(0), X["x"]]
    wave = make_pipeline(make_column_transformer((FunctionTransformer(np.sin), [1])), Ridge())
    model = EnsembleAdaptRegressor(estimators=[wave], domain_column=0, target_domain=1).fit(X, y)
    assert weights_of(model)["pipeline"] > 0.8


def test_it_is_fitted_pooled_and_on_the_sources_with_weights_and_outcomes_as_given():
    (X, y), weights = make_table(), np.linspace(1, 3, 190)
    y, Spy.fits = np.exp(y / 3), []
    learners = [Spy(), KNeighborsRegressor(), PoissonRegressor()]
    model = EnsembleAdaptRegressor(estimators=learners, **ROLES).fit(X, y, weights)
    assert any("modelled" in sentence for sentence in model.decisions_)
    seen = [np.abs(own[1][:, None] - y.to_numpy()).argmin(axis=1) for own in Spy.fits]
    for (features, outcomes, given, seed), rows in zip(Spy.fits, seen, strict=True):
        assert np.isfinite(features).all()
        assert_array_equal(outcomes, y[rows])
        assert_allclose(given, weights[rows] / 2)
        assert seed is not None
    n_target_rows = sorted((rows >= 150).sum() for rows in seen)
    assert n_target_rows[0] == 0 < n_target_rows[1]
    assert len(seen) == 5
    assert meta.takes_weights(model)


def test_a_learner_that_memorises_earns_nothing_on_noise():
    X, y = make_table()
    y = np.random.default_rng(0).normal(size=len(y))
    model = EnsembleAdaptRegressor(estimators=[("near", KNeighborsRegressor(1))], **ROLES).fit(X, y)
    assert min(own["held_out_error"] for own in model.candidates_) > 0.8 * y[150:].std()


def make_classes():
    X, y = make_table()
    y = np.select([X["plan"] == "a", X["gaps"] > 0], ["first", "second"], "third")
    y[0] = "once"
    return X, y


@pytest.fixture
def models(monkeypatch):
    """The last pooled fit of each learner, by name."""
    found, fit = {}, GivenLearner._fit_rows

    def record(self, *arguments):
        model = fit(self, *arguments)
        if self.uses_target:
            found[self.name] = model
        return model

    monkeypatch.setattr(GivenLearner, "_fit_rows", record)
    return found


@pytest.mark.filterwarnings("ignore:The labelled target rows lack", "ignore:The least populated")
def test_boosting_libraries_are_told_the_categories_and_others_get_numbers(models):
    search = GridSearchCV(HistGradientBoostingClassifier(max_iter=5), {"max_depth": [2]}, cv=2)
    learners = {
        "light": LGBMClassifier(n_estimators=10, min_child_samples=3, verbose=-1, n_jobs=1),
        "extreme": XGBClassifier(n_estimators=5, n_jobs=1),
        "search": search,
        "trees": GradientBoostingClassifier(n_estimators=3),
        "forest": RandomForestClassifier(5),
        "margins": LinearSVC(),
        "named": make_pipeline(StandardScaler(), LogisticRegression(class_weight={"first": 2})),
    }
    X, y = make_classes()
    model = EnsembleAdaptClassifier(estimators=[*learners.items()], **ROLES).fit(X, y)
    errors = {own["family"]: own["held_out_error"] for own in model.candidates_}
    assert max(errors[name] for name in learners) < 0.2
    is_category = [False, True, False, False, True]  # x, plan, gaps, and two for the domain
    assert_array_equal(models["search"].best_estimator_.is_categorical_, is_category)
    assert models["extreme"].estimator_.feature_types == [*"qcqqc"]
    assert models["light"].booster_.params["categorical_column"] == [1, 4]


@pytest.mark.filterwarnings("ignore:The labelled target rows lack")
@pytest.mark.parametrize("settings", [{}, {"cat_features": ["plan"]}])
def test_catboost_gets_categories_or_keeps_its_own(settings, models):
    catboost = pytest.importorskip("catboost")
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    learner, (X, y) = catboost.CatBoostClassifier(10, 0.5, **quiet, **settings), make_classes()
    X = X.fillna({"plan": "none"}) if settings else X
    model = clone(EnsembleAdaptClassifier(estimators=[learner], **ROLES)).fit(X, y)
    found = models["catboostclassifier"].get_cat_feature_indices()
    assert found == ([1] if settings else [1, 4])
    assert max(own["held_out_error"] for own in model.candidates_) < 0.2
    assert not learner.is_fitted()


def test_settings_are_reached_by_name():
    learners = [Ridge(), ("wave", make_wave()), Ridge()]
    model = clone(EnsembleAdaptRegressor(estimators=learners))
    model.set_params(**{"ridge-2__alpha": 5}, wave__linearregression__positive=True, verbose=1)
    assert [model.estimators[at].alpha for at in (0, 2)] == [1, 5]
    assert model.get_params()["wave__linearregression__positive"]
    before = model.estimators
    model.set_params(wave=Ridge(), wave__alpha=3)
    assert clone(model).get_params()["wave__alpha"] == 3
    assert hasattr(before[1][1], "steps")
    assert model.set_params(estimators=[Ridge()], ridge__alpha=7).estimators[0].alpha == 7
    with pytest.raises(ValueError, match="Invalid parameter 'wave'"):
        model.set_params(wave__alpha=1)


@pytest.mark.parametrize(
    ("estimators", "message"),
    [
        (Ridge(), "Put a single one in a list"),
        ([LogisticRegression()], "regressor.*'logisticregression' is"),
        ([Ridge], "must be an instance of a scikit-learn regressor"),
        (["catboost"], "must be an instance of a scikit-learn regressor"),
        ([EasyAdaptRegressor(Ridge())], "adapts already"),
        ([("a", Ridge()), ("a", Ridge())], "'a' cannot be a name"),
        ([("scoring", Ridge())], "'scoring' cannot be a name"),
        ([FrozenEstimator(Ridge().fit([[0]], [0]))], "ModelAdaptRegressor"),
        ([("mine", Ridge(alpha=-1))], "'mine' in estimators= failed.*alpha"),
        ([("far", KNeighborsRegressor(999))], "'far' in estimators= failed.*n_neighbors"),
    ],
)
def test_a_bad_learner_is_named(estimators, message):
    with pytest.raises(ValueError, match=message):
        EnsembleAdaptRegressor(estimators=estimators, **ROLES).fit(*make_table(0, 20, 12))


def test_intervals_for_later_rows_are_those_of_the_model_with_the_learner():
    X, y = make_table(0, 80, 60)
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(len(X)), "D")
    model = EnsembleAdaptRegressor(estimators=[make_wave()], **ROLES).fit(X, y)
    later = make_table(1, 0, 20)[0].assign(day=pd.Timestamp("2025-01-01"))
    assert any("forward in time" in sentence for sentence in model.decisions_)
    assert np.ptp(model.predict_interval(later), axis=1).mean() < y.std()
