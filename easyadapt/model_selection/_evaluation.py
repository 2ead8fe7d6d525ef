"""Fit and score every method on every fold."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.parallel import delayed

from easyadapt._core import (
    check_n_jobs,
    check_number,
    fit_on_partly_labeled,
    list_values,
    meta,
    read_labels,
    take_rows,
    transform_rows,
)
from easyadapt.model_selection._experiment import Experiment
from easyadapt.model_selection._intervals import Noise, Scores, deal_groups
from easyadapt.model_selection._methods import (
    SELF_TUNING,
    features_for_baselines,
    find_essential,
    makes_own_features,
)
from easyadapt.model_selection._metrics import Predictions, UndefinedScore, limits_of
from easyadapt.model_selection._rivals import Calibrated
from easyadapt.model_selection._split import Split
from easyadapt.model_selection._validation import run_folds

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
    tests = [test for _, test in experiment.splits]
    groups = deal_groups(tests, experiment.copies, np.random.default_rng(experiment.seed))
    jobs = (
        delayed(_run_fold)(experiment, split, hidden_sets, groups)
        for split, hidden_sets in zip(experiment.splits, hidden, strict=True)
    )
    outcomes = [
        {name: _join([fold[name] for fold in run]) for name in experiment.methods}
        for run in zip(*run_folds(jobs, n_jobs, verbose), strict=True)
    ]
    _check_something_ran(experiment, outcomes[-1])
    scores = np.array([o.folds for at in outcomes for o in at.values() if isinstance(o, Scores)])
    return outcomes, _measure_noise(experiment, scores), tuple(_remark(experiment, scores))


def _run_fold(
    experiment: Experiment, split: Split, hidden_sets: Sequence[np.ndarray], groups: np.ndarray
) -> list[dict[str, Any]]:
    (train, test), rows, results, given = split, experiment.rows, [], None
    per_row = {
        "sample_domain": rows.domains[rows.codes[train]],
        "sample_weight": rows.weights[train],
        "chosen": rows.chosen[train] if rows.chosen.any() else None,
    }
    truth = rows.labels_of(test), None if (rows.weights == 1).all() else rows.weights[test]
    models = {name: m for name, m in experiment.methods.items() if not isinstance(m, str)}
    is_raw = {name: makes_own_features(model) for name, model in models.items()}
    for hidden in hidden_sets:
        y = experiment.y[train]
        y[np.isin(train, hidden)] = None
        if given is None or any(map(meta.needs_labels, experiment.steps)):
            X = [take_rows(experiment.X, part) for part in split]
            given = numbers = _transform(experiment.steps, *X, y=y, task=experiment.task)
            if not all(is_raw.values()):
                steps = features_for_baselines(experiment.last, given[0])
                numbers = _transform(steps, *given, y=y, task=experiment.task)
        results.append(dict(experiment.methods))
        for name, model in models.items():
            X_train, X_test = given if is_raw[name] else numbers
            try:
                fitted = meta.fit_model(clone(model), X_train, y, **per_row)
            except _REFUSALS as error:
                results[-1][name] = _as_reason(error)
            else:
                predictions = Predictions(fitted, X_test, *truth)
                results[-1][name] = _score(predictions, experiment, groups[test], groups.max() + 1)
    return results


def _transform(steps: list[Any], X_train: Any, X_test: Any, *, y: Any, task: str) -> list[Any]:
    """Fit clones of the steps on the training rows, and transform both sets of rows."""
    labeled, labels = read_labels(y, len(y), task, multi_label=True)
    for step in map(clone, steps):
        X_train = fit_on_partly_labeled(step, X_train, labels, labeled, declared=False)
        X_test = transform_rows(step, X_test)
    return [X_train, X_test]


def _score(predictions: Predictions, experiment: Experiment, groups: Any, n_groups: int) -> Any:
    """The score on all test rows and then without each group; or why there is none."""
    try:
        score = float(predictions.score(experiment.scorer))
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
                scores[1 + group] = predictions.score(experiment.scorer, groups != group)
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
        own = "auto" if isinstance(experiment.last, SELF_TUNING) else "pooled"
        name = own if own in names else names[0]
        raise ValueError(f"The methods could not be scored. For {name!r}: {outcomes[name]}.")


def _measure_noise(experiment: Experiment, scores: np.ndarray) -> Noise:
    splits, rows = experiment.splits, experiment.rows
    tested = np.unique(np.concatenate([test for _, test in splits]))
    reused = np.mean([np.isin(tested, train).mean() for train, _ in splits])
    # Two classifiers may agree on every tested row and still differ, so allow for rows not
    # seen: one won by each, in the manner of Agresti and Min (2005).
    weights = np.bincount(experiment.copies[tested], rows.weights[tested])
    one_row = np.sum(weights**2) / np.sum(weights) ** 2
    floor = 0.0 if rows.classes is None else 2 * one_row**2
    looks_like_share = rows.classes is not None and 0 <= np.nanmin(scores) <= np.nanmax(scores) <= 1
    limits = limits_of(experiment.scorer) or ((0.0, 1.0) if looks_like_share else Noise.limits)
    return Noise(len(tested), float(1 + reused), float(floor), limits)


def _remark(experiment: Experiment, scores: np.ndarray) -> list[str]:
    """What was done to the folds and the methods, that the numbers do not show."""
    copies, remarks = experiment.copies, []
    tested = np.unique(np.concatenate([test for _, test in experiment.splits]))
    if n_copied := np.count_nonzero(np.bincount(copies)[copies[tested]] > 1):
        leaks = any(np.isin(copies[b], copies[a]).any() for a, b in experiment.splits)
        fate = "the given splits train on" if leaks else "were kept out of their folds' training"
        remarks.append(f"{n_copied:,} tested rows have copies, which {fate}.")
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
