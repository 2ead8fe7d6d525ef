"""Read the arguments of a comparison once: rows, feature steps, methods, folds and scorer."""

from collections.abc import Sequence
from dataclasses import dataclass
from inspect import isfunction
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.preprocessing import FunctionTransformer

from easyadapt._core import (
    DomainEstimator,
    Rows,
    as_rows,
    check_number,
    make_rng,
    meta,
    read_target_classes,
    split_domain_column,
    verbatim,
    without_saved_index,
)
from easyadapt._resampling import Fold, find_testable, read_for, relate
from easyadapt.baselines import Pooled
from easyadapt.model_selection._methods import build_methods, default_methods
from easyadapt.model_selection._scoring import Metric, _DomainScorer
from easyadapt.model_selection._split import CONVENTION, TargetKFold, read_splits


@dataclass(frozen=True)
class Experiment:
    """Everything that a fold needs. Short-lived: never stored on a result."""

    X: Any
    rows: Rows
    steps: list[Any]  # among them one that drops the domain column, if there is one
    last: Any  # the user's estimator, without those steps
    methods: dict[str, Any]  # an unfitted model, or the reason why there is none
    folds: list[Fold]
    metric: Metric
    seed: int
    notes: list[str]  # on the rows that belong together
    maps_labels: bool  # the target has classes that the sources lack

    @property
    def scoring_name(self) -> str:
        name = self.metric.name or getattr(self.metric.scorer, "__name__", "score")
        return name if name.isidentifier() else "score"

    @property
    def tested(self) -> np.ndarray:
        return np.unique(np.concatenate([fold.test for fold in self.folds]))


def read_experiment(
    estimator: Any,
    X: Any,
    y: Any,
    sample_domain: Any,
    *,
    methods: Any,
    cv: Any,
    scoring: Any,
    random_state: Any,
    usual_methods: Sequence[str] | None = None,
    **options: Any,
) -> Experiment:
    """Check the arguments that ``compare_methods`` and ``target_learning_curve`` share."""
    meta.check_predictor("estimator", estimator)
    *steps, last = meta.steps_of(estimator)
    _check_parts(steps, last)
    last = last if meta.reads_domains(last) else Pooled(last)
    seed = int(make_rng(random_state).integers(2**31))

    given_X, sample_domain = as_rows(X), meta.domains_for(last, X, sample_domain)
    options |= {name: _agreed(name, options, last) for name in CONVENTION}
    column, options["domain_column"] = options["domain_column"], None  # it is removed here
    X, sample_domain, steps = _separate_domains(given_X, sample_domain, column, steps, last)
    X, rows = read_for("Comparing methods", last, X, y, sample_domain, **options)
    if not (rows.n_sources or rows.weak or meta.adapts_source_model(last)):
        raise ValueError(
            f"All rows are in the target {rows.target!r}, so there is nothing to adapt from. "
            "Check the domains."
        )
    find_testable(rows)
    mapped = rows.for_target(read_target_classes(last)) if hasattr(last, "target_classes") else None
    if mapped is not None:  # or a fit on a few labels would fall back on the sources' classes
        last = clone(last).set_params(target_classes=verbatim(np.asarray(mapped.classes)))
    metric = _read_scoring(scoring, last, mapped or rows)

    if isinstance(cv, Integral):
        check_number("cv", cv, at_least=2, integer=True)
        cv = TargetKFold(int(cv), shuffle=True)
    if isinstance(cv, TargetKFold):
        _check_same_target(cv, rows)
        rows, notes = cv._relate(X, rows)
        folds = cv._deal(rows, seed)
    else:
        if hasattr(cv, "split") and not isinstance(cv, str):
            cv = cv.split(given_X, y, sample_domain if rows.groups is None else rows.groups)
        rows, notes = relate(X, rows)
        folds = read_splits(cv, rows)
        if n_strays := sum(np.count_nonzero(~rows.labeled_target[fold.test]) for fold in folds):
            raise ValueError(
                f"The splits of cv test {n_strays} rows that are not labelled rows of the target "
                f"{rows.target!r}. Use a number of folds, or TargetKFold."
            )

    inner_steps, last = last._split_steps()
    steps = [meta.configured(step, seed) for step in steps + inner_steps]
    methods = default_methods(last, X, rows, usual_methods) if methods is None else methods
    maps_labels = False
    if mapped is not None and rows.n_sources:
        maps_labels = not set(np.asarray(mapped.classes)) <= set(rows.labels_of(~rows.is_target))
    is_kept = isinstance(column, str) and getattr(steps[-1], "func", None) is _drop
    models = build_methods(last, methods, rows, metric, seed, column if is_kept else None)
    X = without_saved_index(given_X)
    return Experiment(X, rows, steps, last, models, folds, metric, seed, notes, maps_labels)


def _check_parts(steps: list[Any], last: Any) -> None:
    for step in steps:
        if not hasattr(step, "transform"):
            raise ValueError(f"Each step before the last must be a transformer; got {step!r}.")
        if meta.takes_domains(step):
            raise ValueError(
                f"The step {type(step).__name__} adapts already, so the baselines would not be "
                "baselines. Leave it out of the Pipeline: EA and EA++ are among the methods."
            )
    if meta.takes_domains(last) and not isinstance(last, DomainEstimator):
        raise ValueError(
            f"The baselines cannot be built from this {type(last).__name__}. Pass a plain learner "
            "as estimator, and add this one with methods=['pooled', ('mine', model)]."
        )


def _agreed(name: str, given: dict[str, Any], last: Any) -> Any:
    """A parameter of the convention, from the call or from the estimator."""
    value = getattr(last, name, None)
    if value is not None and given[name] is not None and value != given[name]:
        raise ValueError(
            f"{name}={given[name]!r} disagrees with the estimator's {value!r}. Give only one of "
            "them."
        )
    return value if given[name] is None else given[name]


def _separate_domains(
    X: Any, sample_domain: Any, column: Any, steps: list[Any], last: Any
) -> tuple[Any, Any, list[Any]]:
    drop = [] if column is None else [FunctionTransformer(_drop, kw_args={"column": column})]
    if not steps or last.domain_column is None:
        return *split_domain_column(X, column, sample_domain), drop + steps
    # The earlier steps expect the column, and hand it on to the last one.
    if isinstance(column, str):
        sample_domain = split_domain_column(X, column, sample_domain)[1]
    elif sample_domain is None:
        raise ValueError(
            f"domain_column={column!r} counts the columns that the earlier steps put out, so the "
            "folds cannot be drawn from it. Pass sample_domain= too."
        )
    return X, sample_domain, steps + drop


def _drop(X: Any, column: str | int) -> Any:
    return split_domain_column(X, column, None)[0]


def _read_scoring(scoring: Any, last: Any, rows: Rows) -> Metric:
    if isinstance(scoring, _DomainScorer):  # only labelled target rows are tested here anyway
        scoring = scoring.scoring
    if scoring is None:
        scoring = getattr(last, "scoring", None)
    if scoring is None:
        scoring = "r2" if rows.classes is None else "f1_micro" if rows.is_multilabel else "accuracy"
    if not (isinstance(scoring, str) or callable(scoring)):
        raise ValueError(f"scoring must be one scorer or its name; got {scoring!r}.")
    if isfunction(scoring) and meta.takes(scoring, "y_true"):
        raise ValueError("scoring is a metric, not a scorer. Wrap it in make_scorer.")
    positive = getattr(last, "pos_label", None)
    return Metric.read(scoring, rows.positive if positive is None else positive)


def _check_same_target(cv: TargetKFold, rows: Rows) -> None:
    if cv.target_domain not in (None, rows.target):
        raise ValueError(
            f"cv has target_domain={cv.target_domain!r}, but the target is {rows.target!r}. "
            "Pass the same target_domain= to this call."
        )
