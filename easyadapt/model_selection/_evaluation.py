"""Fit and score every method on every fold."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from easyadapt._core import (
    Rows,
    check_n_jobs,
    check_number,
    fit_on_partly_labeled,
    list_values,
    meta,
    take_rows,
    transform_rows,
)
from easyadapt._features import sharing_text_features
from easyadapt._resampling import Fold, effective_size, fit_clone, run_folds
from easyadapt.model_selection._experiment import Experiment
from easyadapt.model_selection._intervals import Noise, Scores, deal_groups
from easyadapt.model_selection._methods import (
    domain_column_of,
    features_for_baselines,
    find_essential,
    makes_features,
)
from easyadapt.model_selection._rivals import Calibrated
from easyadapt.model_selection._scoring import Predictions, UndefinedScore

#: A method's scores, or the reason why it has none.
Outcome = Scores | str
#: How estimators and scorers refuse.
_REFUSALS = (ValueError, TypeError, AttributeError)


def evaluate(
    experiment: Experiment, hidden: Sequence[Sequence[np.ndarray]], n_jobs: int | None, verbose: int
) -> tuple[list[dict[str, Outcome]], Noise, tuple[str, ...]]:
    """Score the methods once for each set of rows in ``hidden[fold]``, without their labels.

    Also return what turns the scores into intervals, and remarks for the reader.
    """
    check_n_jobs(n_jobs)
    if not isinstance(verbose, bool):
        check_number("verbose", verbose, at_least=0, integer=True)
    groups = deal_groups(experiment.folds, experiment.rows, np.random.default_rng(experiment.seed))
    jobs = (
        partial(_run_fold, experiment, fold, hidden_sets, groups)
        for fold, hidden_sets in zip(experiment.folds, hidden, strict=True)
    )
    outcomes = [
        {name: _join([fold[name] for fold in run]) for name in experiment.methods}
        for run in zip(*run_folds(jobs, n_jobs, verbose), strict=True)
    ]
    _check_something_ran(experiment, outcomes[-1])
    scores = np.array([o.folds for at in outcomes for o in at.values() if isinstance(o, Scores)])
    return outcomes, _measure_noise(experiment, scores), tuple(_remark(experiment, scores))


@sharing_text_features()
def _run_fold(
    experiment: Experiment, fold: Fold, hidden_sets: Sequence[np.ndarray], groups: np.ndarray
) -> list[dict[str, Any]]:
    rows, test, results, given = experiment.rows, fold.test, [], None
    truth = rows.labels_of(test), None if (rows.weights == 1).all() else rows.weights[test]
    models = {name: m for name, m in experiment.methods.items() if not isinstance(m, str)}
    is_raw = {name: makes_features(model) for name, model in models.items()}
    for hidden in hidden_sets:
        train = rows.without_labels(np.isin(np.arange(len(rows.codes)), hidden)).subset(fold.train)
        if given is None or any(map(meta.needs_labels, experiment.steps)):
            X = [take_rows(experiment.X, part) for part in (fold.train, test)]
            with_column = _transform(experiment.steps[:-1], *X, rows=train)
            given = numbers = _transform(experiment.steps[-1:], *with_column, rows=train)
            if not all(is_raw.values()):
                numbers = features_for_baselines(experiment.last, *given, rows=train)
        results.append(dict(experiment.methods))
        for name, model in models.items():
            X_train, X_test = given if is_raw[name] else numbers
            if domain_column_of(model) is not None:
                X_train, X_test = with_column
            try:
                fitted = fit_clone(model, X_train, train)
            except _REFUSALS as error:
                results[-1][name] = _as_reason(error)
            else:
                predictions = Predictions(fitted, X_test, *truth)
                results[-1][name] = _score(predictions, experiment, groups[test], groups.max() + 1)
    return results


def _transform(steps: list[Any], X_train: Any, X_test: Any, *, rows: Rows) -> list[Any]:
    """Fit clones of the steps on the training rows, and transform both sets of rows."""
    for step in map(clone, steps):
        X_train = fit_on_partly_labeled(step, X_train, rows.y, rows.labeled, declared=False)
        X_test = transform_rows(step, X_test)
    return [X_train, X_test]


def _score(predictions: Predictions, experiment: Experiment, groups: Any, n_groups: int) -> Any:
    """The score on all test rows and then without each group; or why there is none."""
    try:
        score = float(predictions.score(experiment.metric))
    except UndefinedScore as error:
        return error
    except _REFUSALS as error:
        return f"it was fitted, but the scoring failed: {_as_reason(error)}"
    if not np.isfinite(score):
        fix = "Use fewer folds, or another scoring" if len(groups) < 10 else "Check the scorer"
        return f"the score is undefined ({score}) on a fold of {len(groups)} test rows. {fix}"
    scores = np.full(1 + n_groups, score)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # these would be about rows left out here, not by the user
        for group in np.unique(groups):
            try:
                scores[1 + group] = predictions.score(experiment.metric, groups != group)
            except (ValueError, ZeroDivisionError):  # no row is left, or one class only
                scores[1 + group] = np.nan
    return scores


def _as_reason(error: Exception) -> str:
    reason = " ".join(str(error).split()).rstrip(".") or type(error).__name__
    if reason.startswith("could not convert string"):
        return (
            f"X holds text, but the learner needs numbers ({reason[:80]}). Put a vectoriser or "
            "an encoder before it, or pass an AutoAdapt estimator for text, an EnsembleAdapt one "
            "for a table"
        )
    return reason


def _join(folds: list[Any]) -> Outcome:
    # A mean over the folds that a method happened to pass could not be paired with the others.
    # Labels that allow no score leave a fold out for all methods alike.
    scored = [fold for fold in folds if isinstance(fold, np.ndarray)]
    reasons = [fold for fold in folds if isinstance(fold, str)]
    if reasons or not scored:
        return str([*reasons, *folds][0])
    blank = np.full_like(scored[0], np.nan)
    return Scores.of_folds(np.array([f if isinstance(f, np.ndarray) else blank for f in folds]))


def _check_something_ran(experiment: Experiment, outcomes: dict[str, Outcome]) -> None:
    """Raise if the fault is in the learner, the data or the scorer, and not in one method."""
    names = find_essential(experiment.methods, experiment.last)
    if all(isinstance(outcomes[name], str) for name in names):
        usual = "auto" if meta.tunes_itself(experiment.last) else "pooled"
        name = usual if usual in names else names[0]
        raise ValueError(f"The methods could not be scored. For {name!r}: {outcomes[name]}.")


def _measure_noise(experiment: Experiment, scores: np.ndarray) -> Noise:
    rows, tested = experiment.rows, experiment.tested
    reused = np.mean([fold.train[tested].mean() for fold in experiment.folds])
    # Two classifiers may agree on every tested row and still differ, so allow for rows not
    # seen: one won by each, in the manner of Agresti and Min (2005).
    one_row = 1 / effective_size(rows.weights[tested], rows.clusters[tested])
    floor = 0.0 if rows.classes is None else 2 * one_row**2
    # Without a name to go by, a classifier's score is taken for a share or a loss if it looks so.
    usual = [(0.0, 1.0), (-np.inf, 0.0)] * (rows.classes is not None)
    fitting = (
        ends for ends in usual if ends[0] <= np.nanmin(scores) <= np.nanmax(scores) <= ends[1]
    )
    limits = experiment.metric.limits or next(fitting, Noise.limits)
    return Noise(len(tested), float(1 + reused), float(floor), limits)


def _remark(experiment: Experiment, scores: np.ndarray) -> list[str]:
    """What was done to the folds and the methods, that the numbers do not show."""
    remarks = list(experiment.notes)
    if experiment.rows.times is not None:
        remarks.append("Each fold trained on earlier rows alone.")
    if (positive := experiment.metric.positive) is not None:
        remarks.append(f"The score is that of the class {positive!r}.")
    if n_chosen := np.count_nonzero(experiment.rows.chosen & experiment.rows.is_target):
        remarks.append(f"{n_chosen:,} chosen rows were trained on as well, and never tested.")
    if n_blank := np.isnan(scores[0]).sum():
        remarks.append(f"{n_blank} folds test only one class, so they have no score.")
    calibrated = [
        name
        for name, model in experiment.methods.items()
        if any(isinstance(part, Calibrated) for part in meta.parts_of(model))
    ]
    if calibrated:
        remarks.append(
            "For want of predict_proba, scores were calibrated on held-out target rows: "
            f"{list_values(calibrated)}."
        )
    return remarks
