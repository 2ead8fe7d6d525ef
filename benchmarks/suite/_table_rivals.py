"""What someone with a table would try first. Only pandas and scikit-learn prepare its columns."""

from typing import Any

import numpy as np
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.suite._tasks import Split
from easyadapt import EnsembleAdaptClassifier, EnsembleAdaptRegressor
from easyadapt._core.meta import logistic_regression

RIVALS = ("boosting", "forest", "linear", "CatBoost")
OURS, WITH_CATBOOST = "EnsembleAdapt", "with CatBoost"


def is_regression(split: Split) -> bool:
    return split.y_test.dtype.kind == "f"


def make_rival(name: str, regression: bool, seed: int) -> Any:
    if name == "constant":
        return DummyRegressor() if regression else DummyClassifier()
    if name == "CatBoost":
        from catboost import CatBoostClassifier, CatBoostRegressor

        kind = CatBoostRegressor if regression else CatBoostClassifier
        return kind(thread_count=1, verbose=0, allow_writing_files=False, random_seed=seed)
    if name == "boosting":
        kind = HistGradientBoostingRegressor if regression else HistGradientBoostingClassifier
        return kind(early_stopping=True, categorical_features="from_dtype", random_state=seed)
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    levels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(
        (levels, make_column_selector(dtype_include="category")), remainder=numbers
    )
    if name == "forest":
        kind = ExtraTreesRegressor if regression else ExtraTreesClassifier
        return make_pipeline(columns, kind(300, min_samples_leaf=2, random_state=seed))
    if regression:
        return make_pipeline(columns, RidgeCV(np.logspace(-2, 4, 13)))
    search = GridSearchCV(
        Pipeline([("model", LogisticRegression())]),
        {"model": [logistic_regression(C, max_iter=500) for C in np.logspace(-2, 1, 4)]},
        scoring="neg_log_loss",
        cv=StratifiedKFold(3, shuffle=True, random_state=seed),
    )
    return make_pipeline(columns, search)


def fit_method(
    name: str, split: Split, seed: int, rows: np.ndarray | None = None, test_domain: Any = "target"
) -> tuple[Any, Any]:
    """Return a fitted model, and the test rows as it takes them. A rival learns from ``rows``."""
    X, X_test = split.X.assign(domain=split.sample_domain), split.X_test.assign(domain=test_domain)
    if name in (OURS, WITH_CATBOOST):
        kind = EnsembleAdaptRegressor if is_regression(split) else EnsembleAdaptClassifier
        model = kind(domain_column="domain", random_state=seed)
        if name == WITH_CATBOOST:
            model.set_params(estimators=[make_rival("CatBoost", is_regression(split), seed)])
        return model.fit(X, split.y), X_test
    rows = split.labeled if rows is None else rows
    X = X[rows].dropna(axis="columns", how="all")
    if name == "CatBoost":
        gaps = dict.fromkeys(X.select_dtypes(exclude="number"), "missing")  # it takes none
        model = make_rival(name, is_regression(split), seed)
        model.fit(X.fillna(gaps), split.y[rows], cat_features=list(gaps))
        return model, X_test[X.columns].fillna(gaps)
    for column in X.select_dtypes(exclude="number"):  # scikit-learn's boosting takes no more
        X[column] = X[column].where(X[column].isin(X[column].value_counts().index[:250]))
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    X_test = X_test[X.columns]
    for column in X.select_dtypes("category"):
        known = X_test[column].isin(X[column].cat.categories)
        X_test[column] = X_test[column].where(known).astype(X[column].dtype)
    return make_rival(name, is_regression(split), seed).fit(X, split.y[rows]), X_test
