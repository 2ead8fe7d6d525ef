"""The wrapper changes its learner's columns, and nothing else."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import ensemble, linear_model, preprocessing, svm
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.dummy import DummyRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

from easyadapt import EasyAdaptClassifier, EasyAdaptRegressor
from easyadapt._core import _memory
from easyadapt.augmentation import _storage

RNG = np.random.default_rng(0)
X, NOISE = RNG.normal(size=(400, 3)), RNG.normal(size=400)
DOMAIN = np.repeat(["source", "target"], 200)
SITES = np.arange(400) % 10 - 1


def wrap(learner, **settings):
    return (EasyAdaptClassifier if is_classifier(learner) else EasyAdaptRegressor)(
        learner, **settings
    )


def booster(library, **settings):
    """A small boosted regressor from scikit-learn, or from a library that may be absent."""
    if library == "sklearn":
        return ensemble.HistGradientBoostingRegressor(max_iter=25, learning_rate=0.4, **settings)
    module = pytest.importorskip(library)
    settings |= {"n_estimators": 25, "learning_rate": 0.4, "n_jobs": 1}
    if library == "xgboost":
        return module.XGBRegressor(**settings)
    return module.LGBMRegressor(verbose=-1, **settings)


# Dense or sparse


@pytest.mark.parametrize(
    ("learner", "stays_small"),
    [
        (linear_model.Ridge(), True),
        (linear_model.RidgeClassifier(), True),
        (linear_model.LogisticRegression(), True),
        (linear_model.Lasso(0.01, tol=1e-10, max_iter=10**5), True),
        (linear_model.SGDClassifier(random_state=0), True),
        (svm.LinearSVC(), True),
        (svm.SVR(tol=1e-8), True),
        (ensemble.RandomForestRegressor(3, min_samples_leaf=10, random_state=0), True),
        (ensemble.ExtraTreesClassifier(3, random_state=0), True),
        (ensemble.GradientBoostingRegressor(n_estimators=3, random_state=0), True),
        ("lightgbm", True),
        ("xgboost", False),
        (linear_model.SGDClassifier(penalty="l1", random_state=0), False),
        (linear_model.LinearRegression(), False),
        (linear_model.RidgeCV(), False),
        (linear_model.Ridge(solver="svd"), False),
    ],
    ids=str,
)
def test_many_domains_are_stored_sparsely_only_if_the_answer_is_the_same(learner, stays_small):
    learner = booster(learner) if isinstance(learner, str) else learner
    y = X[:, 0] + SITES * X[:, 1] / 5 + NOISE
    y, method = (y > 0, "decision_function") if is_classifier(learner) else (y, "predict")
    method = method if hasattr(learner, method) else "predict_proba"
    auto, dense = (
        wrap(learner, sparse_output=form).fit(X, y, sample_domain=SITES) for form in ("auto", False)
    )
    assert auto._is_sparse == stays_small
    assert_allclose(getattr(auto, method)(X), getattr(dense, method)(X), atol=1e-5)


@pytest.mark.parametrize(("n_sites", "unit"), [(10, 1e4), (10, 1e9), (500, 10)])
def test_a_ridge_is_solved_exactly_whatever_the_units(n_sites, unit):
    rng = np.random.default_rng(0)
    sites = np.arange(3 * n_sites + 300) % n_sites
    X = rng.normal(3, 1, (len(sites), 3))
    X, y = X * [unit, 1, 1], X.sum(axis=1)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(An i|I)ll-conditioned")
        auto, dense = (
            EasyAdaptRegressor(sparse_output=form).fit(X, y, sample_domain=sites)
            for form in ("auto", False)
        )
    assert_allclose(*(model.predict(X, sample_domain=sites) for model in (auto, dense)), rtol=1e-5)


def test_rows_to_predict_are_stored_as_the_learner_needs_them():
    gaps = np.where(X > 1.5, np.nan, X)
    tree = DecisionTreeRegressor(max_depth=3, random_state=0)
    auto, dense = (
        wrap(tree, sparse_output=form).fit(X, X[:, 0], sample_domain=SITES)
        for form in ("auto", False)
    )
    assert_allclose(auto.predict(gaps), dense.predict(gaps))
    model = wrap(booster("sklearn")).fit(X, X[:, 0], sample_domain=DOMAIN)
    assert_allclose(model.predict(sparse.csr_matrix(X)), model.predict(X))


def test_a_sparse_matrix_as_the_last_resort_is_announced(monkeypatch):
    monkeypatch.setattr(_storage, "MAX_ARRAY_BYTES", 1000)
    monkeypatch.setattr(_storage.meta, "takes_sparse", lambda _: True)  # no tag says so in 1.6.0
    with pytest.warns(UserWarning, match="LinearRegression gets a sparse one"):
        wrap(linear_model.LinearRegression()).fit(X, NOISE, sample_domain=SITES)


# Memory


@pytest.mark.parametrize("sparse_output", [False, True])
def test_a_matrix_is_refused_if_it_lacks_room_and_admitted_if_not(sparse_output, monkeypatch):
    X, domain = np.random.default_rng(0).normal(size=(4000, 50)), np.resize([1, -1], 4000)
    model, y = EasyAdaptRegressor(DummyRegressor(), sparse_output=sparse_output), X[:, 0]
    tracemalloc.start()
    clone(model).fit(X, y, sample_domain=domain)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    monkeypatch.setattr(_memory, "_SMALL_BYTES", 0)
    monkeypatch.setattr(_memory, "memory_left", lambda: 1.5 * peak)
    clone(model).fit(X, y, sample_domain=domain)
    monkeypatch.setattr(_memory, "memory_left", lambda: 0.5 * peak)
    with pytest.raises(ValueError, match="over the limit"):
        clone(model).fit(X, y, sample_domain=domain)


# Steps inside the learner


@pytest.mark.parametrize(
    "step",
    [
        preprocessing.StandardScaler(),
        preprocessing.MinMaxScaler(),
        preprocessing.RobustScaler(),
        preprocessing.MaxAbsScaler(),
        SimpleImputer(),
        make_column_transformer((preprocessing.StandardScaler(), [0, 2])),
    ],
    ids=str,
)
def test_steps_that_prepare_columns_come_before_the_augmentation(step):
    rows = np.where(X > 2, np.nan, X + 5) if isinstance(step, SimpleImputer) else X + 5
    y = np.where(np.arange(400) < 350, X[:, 0] + NOISE > 1.5, np.nan)
    inside = wrap(make_pipeline(step, linear_model.LogisticRegression()), domain_scale=0.3)
    outside = EasyAdaptClassifier(preprocessor=step, domain_scale=0.3)
    assert_allclose(
        *(m.fit(rows, y, sample_domain=DOMAIN).predict_proba(rows) for m in (inside, outside))
    )


@pytest.mark.parametrize("step", [preprocessing.StandardScaler(), PCA(6)], ids=str)
def test_a_step_that_centres_keeps_the_base_rate(step):
    y = X[:, 0] + NOISE > 1.8
    model = wrap(make_pipeline(step, linear_model.LogisticRegression())).fit(
        X, y, sample_domain=DOMAIN
    )
    assert model.predict_proba(X, sample_domain=DOMAIN)[:, 1].mean() == pytest.approx(
        y.mean(), abs=0.02
    )


def test_the_learner_may_start_from_text():
    model = wrap(make_pipeline(TfidfVectorizer(), svm.LinearSVC()))
    model.fit(
        ["bad", "good", "bad one", "good one", "one"],
        [0, 1, 0, 1, None],
        sample_domain=[1, 1, -1, -1, -1],
    )
    assert model.predict(["good", "bad"]).tolist() == [1, 0]


# Settings for single columns


@pytest.mark.parametrize(
    ("library", "setting"),
    [
        ("sklearn", {"monotonic_cst": [0, 1, 0]}),
        ("sklearn", {"monotonic_cst": {"b": 1}}),
        ("xgboost", {"monotone_constraints": (0, 1)}),
        ("xgboost", {"monotone_constraints": "(0,1,0)"}),
        ("xgboost", {"monotone_constraints": {"b": 1}}),
        ("lightgbm", {"monotone_constraints": [0, 1, 0]}),
    ],
)
@pytest.mark.parametrize("nest", [lambda learner: learner, TransformedTargetRegressor])
def test_a_monotone_constraint_holds_in_every_domain(library, setting, nest):
    y = X[:, 1] + np.sin(5 * X[:, 1]) + NOISE / 3
    model = wrap(nest(booster(library, **setting)))
    model.fit(pd.DataFrame(X, columns=list("abc")), y, sample_domain=DOMAIN)
    line = pd.DataFrame({"a": 0, "b": np.linspace(-2, 2, 100), "c": 0})
    for domain in "source", "target":
        predicted = model.predict(line, sample_domain=domain)
        assert np.diff(predicted).min() >= -1e-6
        assert np.ptp(predicted) > 2


@pytest.mark.parametrize(
    ("library", "setting"),
    [
        ("sklearn", {"interaction_cst": [{0}, {1}, {2}]}),
        ("xgboost", {"interaction_constraints": "[[0], [1], [2]]"}),
        ("lightgbm", {"interaction_constraints": [[0], [1], [2]]}),
    ],
)
def test_columns_that_may_not_interact_do_not(library, setting):
    y = X[:, 0] * X[:, 1] + X[:, 0]
    model = wrap(booster(library, **setting)).fit(X, y, sample_domain=DOMAIN)
    a, b, c, d = model.predict(np.array([[1, 1, 0], [1, -1, 0], [-1, 1, 0], [-1, -1, 0]]))
    assert a - b == pytest.approx(c - d, abs=1e-5)
    assert a + b > c + d + 2


@pytest.mark.parametrize(
    ("library", "setting", "message"),
    [
        ("sklearn", {"monotonic_cst": [0] * 12}, "12 entries, but X has 3"),
        ("sklearn", {"interaction_cst": [[0, 4]]}, "names 4, which is not a column"),
        ("sklearn", {"categorical_features": [7]}, "names 7, which is not a column"),
        ("xgboost", {"feature_types": ["q"] * 11 + ["c"]}, "12 entries, but X has 3"),
    ],
)
def test_parameters_written_for_the_augmented_columns_are_refused(library, setting, message):
    with pytest.raises(ValueError, match=message):
        wrap(booster(library, **setting)).fit(X, NOISE, sample_domain=DOMAIN)


def test_settings_that_cannot_be_followed_are_refused():
    grid = {"monotonic_cst": [[1, 0, 0]]}
    pick = make_column_transformer(("passthrough", [0]))
    for learner, name in [
        (GridSearchCV(booster("sklearn"), grid), "monotonic_cst"),
        (CalibratedClassifierCV(make_pipeline(pick, svm.LinearSVC())), "ColumnTransformer"),
    ]:
        with pytest.raises(ValueError, match=f"{name} refers to columns"):
            wrap(learner).fit(X, NOISE > 0, sample_domain=DOMAIN)


@pytest.mark.parametrize(
    ("library", "setting", "frame"),
    [
        ("sklearn", {}, "pandas"),
        ("sklearn", {}, "polars"),
        ("sklearn", {"categorical_features": ["plan"]}, "pandas"),
        ("sklearn", {"categorical_features": [False, True]}, "pandas"),
        ("xgboost", {"enable_categorical": True}, "pandas"),
        ("lightgbm", {"min_data_per_group": 5}, "pandas"),
    ],
)
# LightGBM 4.6 invents names for an array's columns, and then misses them.
@pytest.mark.filterwarnings("error::UserWarning", "ignore:.*LGBMRegressor was fitted with feature")
def test_categories_stay_categories(library, setting, frame):
    def table(plans):
        if frame == "polars":
            return pl.DataFrame({"age": 0.0, "plan": pl.Series(plans, dtype=pl.Categorical)})
        return pd.DataFrame({"age": 0.0, "plan": pd.Categorical(plans)})

    # Stumps need a split for each level of a number, but only one for a category.
    plans = np.resize(list("abcdefgh"), 400)
    y = np.isin(plans, list("aceg")) * 1.0
    learner = booster(library, max_depth=1, **setting)
    model = wrap(learner, domain_scale=0.3).fit(table(plans), y, sample_domain=DOMAIN)
    assert_allclose(model.predict(table(["h", "c"])), [0, 1], atol=0.01)
    assert np.isfinite(model.predict(table(["new", None]))).all()


@pytest.mark.skipif(
    "categorical_features" not in DecisionTreeRegressor().get_params(), reason="new in 1.10"
)
def test_a_tree_reads_categories_however_many_domains_there_are():
    table = pd.DataFrame({"plan": pd.Categorical(np.repeat(list("abcdefgh"), 50))})
    y = table.plan.isin(list("aceg")) * 1.0
    stump = DecisionTreeRegressor(max_depth=1, categorical_features="from_dtype")
    assert wrap(stump).fit(table, y, sample_domain=SITES).score(table, y) == pytest.approx(1)


# Outcomes


@pytest.mark.parametrize(
    "learner",
    [
        ("xgboost", "count:poisson"),
        ("xgboost", "reg:squaredlogerror"),
        ("xgboost", "reg:tweedie"),
        ("lightgbm", "tweedie"),
        ("lightgbm", "mape"),
        linear_model.GammaRegressor(alpha=0.1),
        linear_model.LinearRegression(positive=True, fit_intercept=True),
        GridSearchCV(DecisionTreeRegressor(), {"criterion": ["poisson"]}, cv=2),
        ensemble.VotingRegressor([("glm", linear_model.PoissonRegressor())]),
    ],
    ids=str,
)
def test_the_level_of_y_survives(learner):
    learner = booster(learner[0], objective=learner[1]) if isinstance(learner, tuple) else learner
    y = np.exp(2 + X[:, 0] / 3)
    model = wrap(learner).fit(X + 3, y, sample_domain=DOMAIN)
    assert (
        model.score(X + 3, y, sample_domain=DOMAIN)
        > clone(learner).fit(X + 3, y).score(X + 3, y) - 0.05
    )


def test_a_quantile_is_not_pulled_to_the_mean():
    model = wrap(linear_model.QuantileRegressor(quantile=0.9)).fit(X, NOISE, sample_domain=DOMAIN)
    assert np.mean(model.predict(X) > NOISE) == pytest.approx(0.9, abs=0.02)
