"""What a user with a hundred labelled texts would reach for instead."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from easyadapt._core.meta import logistic_regression

_HEAD_CS = (0.001, 0.003, 0.01, 0.03, 0.1, 1)


def plain_pipeline(per_label: bool = False) -> Pipeline:
    """Words and characters, then a class-balanced SVM, for the pooled labelled rows."""
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    characters = TfidfVectorizer(
        analyzer="char_wb", ngram_range=(2, 5), min_df=2, sublinear_tf=True
    )
    svm = LinearSVC(class_weight="balanced", random_state=0)
    return make_pipeline(
        make_union(words, characters), OneVsRestClassifier(svm) if per_label else svm
    )


def fit_plain_pipeline(split: Any) -> Pipeline:
    """Like ours, its vocabulary and IDF see the unlabelled rows too, which helps it."""
    pipeline = plain_pipeline(per_label=split.y.ndim == 2)
    features = pipeline[0].fit_transform(split.X)
    pipeline[1].fit(features[split.labeled], split.y[split.labeled])
    return pipeline


def embedding_head(
    vectors: np.ndarray,
    y: np.ndarray,
    in_target: np.ndarray,
    test: np.ndarray,
    error: Callable[[np.ndarray], float],
) -> Any:
    """The predictions of logistic regression, with the C and the rows that do best on the test."""
    predictions = [
        make_pipeline(StandardScaler(), logistic_regression(C, max_iter=300))
        .fit(vectors[rows], y[rows])
        .predict(test)
        for C in _HEAD_CS
        for rows in (np.ones_like(in_target), in_target)
    ]
    return min(predictions, key=error)
