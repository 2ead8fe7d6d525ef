"""Six simple rivals, each about ten lines of scikit-learn. All weigh target rows ten times."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from benchmarks._common import run_peer
from benchmarks.shift._tasks import TARGET, Split

_TARGET_WEIGHT = 10.0
#: The training rows and the test rows, as a rival reads them.
Features = tuple[np.ndarray, np.ndarray]


def standardize_together(split: Split) -> Features:
    scaler = StandardScaler().fit(split.X)
    return scaler.transform(split.X), scaler.transform(split.X_test)


def standardize_each(split: Split) -> Features:
    X, scalers = np.empty_like(split.X), {}
    for domain in np.unique(split.sample_domain):
        rows, scalers[domain] = split.sample_domain == domain, StandardScaler()
        X[rows] = scalers[domain].fit_transform(split.X[rows])
    return X, scalers[TARGET].transform(split.X_test)


def coral(split: Split) -> Features:
    """Give the standardised sources the target's covariance (Sun, Feng and Saenko 2016)."""
    (X, X_test), in_target = standardize_each(split), split.sample_domain == TARGET

    def power(rows: np.ndarray, exponent: float) -> np.ndarray:
        values, vectors = np.linalg.eigh(np.cov(rows.T) + np.eye(rows.shape[1]))
        return vectors * values**exponent @ vectors.T

    X[~in_target] = X[~in_target] @ power(X[~in_target], -0.5) @ power(X[in_target], 0.5)
    return X, X_test


def _linear(split: Split) -> Any:
    if split.is_regression:
        return RidgeCV(np.logspace(-3, 4, 15))
    return LogisticRegression(C=min(1, 30 / split.X.shape[1]), max_iter=1000)


def _kernel(split: Split) -> Any:
    return SVR(C=3) if split.is_regression else SVC(C=3)


def _trees(split: Split) -> Any:
    kind = ExtraTreesRegressor if split.is_regression else ExtraTreesClassifier
    return kind(200, random_state=0)


ALONE = "linear, target alone"
RIVALS: dict[str, tuple[Callable[[Split], Features], Callable[[Split], Any]]] = {
    "linear, standardised together": (standardize_together, _linear),
    "linear, standardised apart": (standardize_each, _linear),
    "linear, CORAL": (coral, _linear),
    ALONE: (standardize_each, _linear),
    "RBF machine": (standardize_each, _kernel),
    "extra trees": (standardize_each, _trees),
}
LINEAR_RIVALS = [name for name, (_, learner) in RIVALS.items() if learner is _linear]


def fit_predict(
    learner: Any, features: Features, split: Split, weights: Any = 1.0
) -> np.ndarray | None:
    """The predictions for the test rows; None if there are too few labels to learn from."""
    weights = weights * np.where(split.sample_domain == TARGET, _TARGET_WEIGHT, 1)
    used = ~np.isnan(split.y) & (weights > 0)
    (X, X_test), y = features, split.y[used]
    if len(np.unique(y)) < 2:
        return None
    # A support vector machine's margin is in the outcome's units.
    center, scale = (y.mean(), y.std()) if split.is_regression else (0, 1)
    learner.fit(X[used], (y - center) / scale, sample_weight=weights[used])
    return learner.predict(X_test) * scale + center


def predict_rival(name: str, split: Split) -> np.ndarray | None:
    prepare, make_learner = RIVALS[name]
    weights = split.sample_domain == TARGET if name == ALONE else 1.0
    return fit_predict(make_learner(split), prepare(split), split, weights)


def predict_skada(python: Path, splits: list[Split]) -> list[dict[str, np.ndarray | None]]:
    """Each of skada's methods before the RBF machine, for splits that differ in their labels."""
    X, X_test = standardize_together(splits[0])
    in_target = splits[0].sample_domain == TARGET
    adapted = run_peer(python, "skada_measurements", X=X, X_test=X_test, in_target=in_target)

    def predict(name: str, split: Split) -> np.ndarray | None:
        weights = adapted[f"{name}/weights"]
        weights = np.where(in_target, 1, weights / weights[~in_target].mean())
        features = adapted[f"{name}/X"], adapted[f"{name}/X_test"]
        return fit_predict(_kernel(split), features, split, weights)

    names = [key.removesuffix("/X") for key in adapted if key.endswith("/X")]
    return [{f"skada {name}": predict(name, split) for name in names} for split in splits]
