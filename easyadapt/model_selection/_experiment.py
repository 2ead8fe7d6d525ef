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
    Rows,
    as_rows,
    check_number,
    make_rng,
    meta,
    read_stacked,
    read_target_classes,
    split_domain_column,
    verbatim,
)
from easyadapt._resampling import Fold, find_testable, relate
from easyadapt.auto import ModelAdapt, SelfTuning
from easyadapt.model_selection._methods import build_methods, default_methods, open_up
from easyadapt.model_selection._metrics import Metric
from easyadapt.model_selection._scoring import _DomainScorer
from easyadapt.model_selection._split import CONVENTION, TargetKFold, read_splits


@dataclass(frozen=True)
class Experiment:
    """Everything that a fold needs. Short-lived: never stored on a result."""

    X: Any  # without its domain column
    rows: Rows
    steps: list[Any]
    last: Any  # the user's estimator, without those steps
    methods: dict[str, Any]  # an unfitted model, or the reason why there is none
    folds: list[Fold]
    metric: Metric
    seed: int
    notes: list[str]  # on the rows that belong together
    has_own_classes: bool  # the target, beside the sources' classes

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
    task, seed = meta.task_of(last), int(make_rng(random_state).integers(2**31))

    given_X, sample_domain = as_rows(X), meta.domains_for(last, X, sample_domain)
    options |= {name: _setting(name, options, last) for name in CONVENTION}
    column = options.pop("domain_column")
    X, sample_domain, steps = _separate_domains(given_X, sample_domain, column, steps, last)
    X, rows = read_stacked(
        "Comparing methods",
        X,
        y,
        sample_domain,
        task=task,
        multi_label=True,
        estimator=last,
        **options,
    )
    if not (rows.n_sources or isinstance(last, ModelAdapt)):
        raise ValueError(
            f"All rows are in the target {rows.target!r}, so there is nothing to adapt from. "
            "Check the domains."
        )
    find_testable(rows)
    own = rows.for_target(read_target_classes(last)) if hasattr(last, "target_classes") else None
    if own is not None:  # or a fit on a few labels would fall back on the sources' classes
        last = clone(last).set_params(target_classes=verbatim(np.asarray(own.classes)))
    metric = _read_scoring(scoring, last, own or rows)

    if isinstance(cv, Integral):
        check_number("cv", cv, at_least=2, integer=True)
        cv = TargetKFold(int(cv), shuffle=True)
    if isinstance(cv, TargetKFold):
        _check_same_target(cv, rows)
        rows, notes = cv._relate(X, rows)
        folds = cv._completed(task, random_state=seed)._deal(rows)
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

    inner_steps, last = open_up(last)
    steps = [meta.configured(step, seed) for step in steps + inner_steps]
    if methods is None:
        has_own = usual_methods is None or isinstance(last, ModelAdapt)
        methods = default_methods(last, X) if has_own else usual_methods
    has_own_classes = False
    if own is not None and rows.n_sources:
        has_own_classes = not set(np.asarray(own.classes)) <= set(rows.labels_of(~rows.is_target))
    models = build_methods(last, methods, rows, metric, seed)
    return Experiment(X, rows, steps, last, models, folds, metric, seed, notes, has_own_classes)


def _check_parts(steps: list[Any], last: Any) -> None:
    for step in steps:
        if not hasattr(step, "transform"):
            raise ValueError(f"Each step before the last must be a transformer; got {step!r}.")
        if meta.takes_domains(step):
            raise ValueError(
                f"The step {type(step).__name__} adapts already, so the baselines would not be "
                "baselines. Leave it out of the Pipeline: EA and EA++ are among the methods."
            )
    is_ours = meta.reads_domains(last) and "preprocessor" in last.get_params(deep=False)
    if meta.takes_domains(last) and not (is_ours or isinstance(last, SelfTuning)):
        raise ValueError(
            f"The baselines cannot be built from this {type(last).__name__}. Pass a plain learner "
            "as estimator, and add this one with methods=['pooled', ('mine', model)]."
        )


def _setting(name: str, given: dict[str, Any], last: Any) -> Any:
    """A setting of the convention, from the call or from the estimator."""
    own = getattr(last, name, None) if meta.reads_domains(last) else None
    if own is not None and given[name] is not None and own != given[name]:
        raise ValueError(
            f"{name}={given[name]!r} disagrees with the estimator's {own!r}. Give only one of them."
        )
    return own if given[name] is None else given[name]


def _separate_domains(
    X: Any, sample_domain: Any, column: Any, steps: list[Any], last: Any
) -> tuple[Any, Any, list[Any]]:
    if not steps or getattr(last, "domain_column", None) is None:
        return *split_domain_column(X, column, sample_domain), steps
    # The earlier steps expect the column, and hand it on to the last one.
    if isinstance(column, str):
        sample_domain = split_domain_column(X, column, sample_domain)[1]
    elif sample_domain is None:
        raise ValueError(
            f"domain_column={column!r} counts the columns that the earlier steps put out, so the "
            "folds cannot be drawn from it. Pass sample_domain= too."
        )
    return X, sample_domain, [*steps, FunctionTransformer(_drop, kw_args={"column": column})]


def _drop(X: Any, column: str | int) -> Any:
    return split_domain_column(X, column, None)[0]


def _read_scoring(scoring: Any, last: Any, rows: Rows) -> Metric:
    if isinstance(scoring, _DomainScorer):  # only labelled target rows are tested here anyway
        scoring = scoring.scoring
    if scoring is None and isinstance(last, SelfTuning):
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
