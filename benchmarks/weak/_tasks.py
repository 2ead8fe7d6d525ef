"""The Weak protocol's splits, and the rivals that need only scikit-learn."""

from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks._common import make_vectorizer
from easyadapt._core.meta import logistic_regression
from easyadapt.datasets._download import find_data_home

TASKS = ("politeness", "crowd_news", "yelp", "trec", "hausa", "youtube")
_MOST_GIVEN, _MOST_TESTED, _GOLD_WEIGHT = 3000, 2000, 5


@dataclass(frozen=True)
class Split:
    """``y`` has gold labels for the first rows, and ``y_true`` for all."""

    X: np.ndarray
    y: np.ndarray
    weak: pd.DataFrame
    y_true: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    weak_test: pd.DataFrame


@cache
def load(task: str, home: Path | None = None) -> pd.DataFrame:
    path = find_data_home(home) / "incidental" / f"{task}.csv"
    return pd.read_csv(path, dtype=str, keep_default_na=False, na_values=[""])


def draw(task: str, seed: int, n_gold: int = 100, *, data_home: Path | None = None) -> Split:
    table = load(task, data_home)
    order = np.random.default_rng(seed).permutation(len(table))
    n_given = min(2 * len(table) // 3, _MOST_GIVEN)
    given, tested = table.iloc[order[:n_given]], table.iloc[order[n_given:][:_MOST_TESTED]]
    X, y, X_test, y_test = (
        part[column].to_numpy(dtype=object)
        for part in (given, tested)
        for column in ("text", "label")
    )
    weak, weak_test = (part.filter(like="weak_").reset_index(drop=True) for part in (given, tested))
    return Split(
        X,
        np.where(np.arange(n_given) < n_gold, y, np.array(None)),
        weak,
        y,
        X_test,
        y_test,
        weak_test,
    )


def majority_vote(weak: pd.DataFrame) -> np.ndarray:
    """None where nobody votes, or on a tie."""
    names = pd.unique(weak.stack().dropna())
    votes = np.array([(weak == name).sum(axis=1) for name in names]).T
    is_clear = (votes == votes.max(axis=1, keepdims=True)).sum(axis=1) == 1
    return np.where(is_clear, np.asarray(names, dtype=object)[votes.argmax(axis=1)], np.array(None))


def plain_errors(split: Split, labels: Any) -> dict[str, float]:
    """Of TF-IDF and logistic regression, on gold labels where known and these elsewhere."""
    is_gold, vectorizer = pd.notna(split.y), make_vectorizer()
    y, X = np.where(is_gold, split.y, labels), vectorizer.fit_transform(split.X)
    known, X_test, errors = pd.notna(y), vectorizer.transform(split.X_test), {}
    for C, balance in product([0.1, 1], [None, "balanced"]):
        model = logistic_regression(C, class_weight=balance, max_iter=300)
        model.fit(X[known], y[known], np.where(is_gold, _GOLD_WEIGHT, 1)[known])
        errors[f"C={C}, {balance}"] = float(np.mean(model.predict(X_test) != split.y_test))
    return errors
