"""A classifier's predictions for held-out target rows, on which every threshold rests."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from easyadapt._core import Rows, as_rows, check_n_jobs, meta, read_stacked
from easyadapt._resampling import (
    check_enough_groups,
    make_folds,
    predict_out_of_fold,
    relate,
    with_classes_of,
)

_N_FOLDS = 5


def read_for(name: str, model: Any, X: Any, y: Any, sample_domain: Any, **per_row: Any) -> Rows:
    _check_model(model)
    sample_domain = meta.domains_for(model, X, sample_domain)
    options = meta.convention_for(model, sample_domain) | per_row
    options |= {"task": "classification", "multi_label": True}
    read = read_stacked(name, X, y, sample_domain, estimator=meta.convention_of(model), **options)
    return with_classes_of(model, as_rows(X), relate(*read)[0])


@dataclass(frozen=True)
class HeldOut:
    rows: Rows
    y: np.ndarray
    predicted: np.ndarray
    proba: np.ndarray
    related: np.ndarray
    assumption: str = ""  # on which the model says that they rest

    @classmethod
    def predict(cls, model: Any, X: Any, rows: Rows, n_jobs: int | None = None) -> "HeldOut":
        """No row is predicted if there are not even two to share out."""
        check_n_jobs(n_jobs)
        tested = np.flatnonzero(rows.testable)
        if rows.groups is not None and len(tested):
            check_enough_groups(rows.clusters[tested], "randomly labelled target rows")
        if len(np.unique(rows.clusters[tested])) < 2:
            return cls(rows, rows.y[:0], rows.y[:0], np.zeros((0, rows.n_classes)), tested[:0])
        folds = make_folds(rows, tested, _N_FOLDS, np.random.default_rng(0))
        model, methods = meta.configured(model, seed=0), ["predict", "predict_proba"]
        tested, responses = predict_out_of_fold(model, as_rows(X), rows, folds, methods, n_jobs)
        return cls(
            rows,
            rows.labels_of(tested),
            responses["predict"],
            responses["predict_proba"],
            rows.clusters[tested],
            getattr(meta.convention_of(model), "_assumption", ""),
        )

    @property
    def n_chosen(self) -> int:
        return int((self.rows.chosen & self.rows.is_target).sum())


def _check_model(model: Any) -> None:
    last = meta.final_step(model)
    if not (meta.is_estimator(last) and is_classifier(last)):
        raise ValueError(
            f"model must be a classifier; got {model!r:.100}. For numbers, the self-tuning "
            "regressors have predict_interval."
        )
    if not hasattr(model, "predict_proba"):
        raise ValueError(
            f"The threshold is a probability, but this {type(last).__name__} has no predict_proba. "
            "Use AutoAdaptClassifier, loss='log_loss' or a learner with probabilities."
        )
    if not any(map(meta.needs_fitting, meta.steps_of(model)[-1:])):
        raise ValueError(
            "A frozen model cannot be refitted in folds, so it would be judged on rows that it "
            "may have learnt. Pass the model itself."
        )
