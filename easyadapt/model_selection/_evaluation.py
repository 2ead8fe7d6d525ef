"""Fit and score every method on every fold."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.parallel import Parallel, delayed

from easyadapt._core import check_n_jobs, check_number, take_rows
from easyadapt._core.meta import fit_model, needs_labels
from easyadapt.model_selection._experiment import Experiment
from easyadapt.model_selection._features import make_features
from easyadapt.model_selection._intervals import Scores, deal_groups
from easyadapt.model_selection._scoring import RESPONSES

#: A method's scores, or the reason why it has none.
Outcome = Scores | str


@dataclass(frozen=True)
class _TestRows:
    X: Any
    y: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray
    n_groups: int


def evaluate(
    experiment: Experiment, hidden: Sequence[Sequence[np.ndarray]], n_jobs: int | None, verbose: int
) -> list[dict[str, Outcome]]:
    """Score the methods once for each set of rows in ``hidden[fold]``, without their labels."""
    check_n_jobs(n_jobs)
    if not isinstance(verbose, bool):
        check_number("verbose", verbose, at_least=0, integer=True)
    tests = [test for _, test in experiment.splits]
    groups = deal_groups(tests, len(experiment.y), np.random.default_rng(experiment.seed))
    folds = Parallel(n_jobs=n_jobs, verbose=verbose)(
        delayed(_run_fold)(experiment, train, test, hidden_sets, groups)
        for (train, test), hidden_sets in zip(experiment.splits, hidden, strict=True)
    )
    outcomes = [
        {name: _join([fold[name] for fold in run]) for name in experiment.methods}
        for run in zip(*folds, strict=True)
    ]
    _check_something_ran(experiment, outcomes[-1])
    return outcomes


def _run_fold(
    experiment: Experiment,
    train: np.ndarray,
    test: np.ndarray,
    hidden_sets: Sequence[np.ndarray],
    groups: np.ndarray,
) -> list[dict[str, np.ndarray | str]]:
    rows, results, features = experiment.rows, [], None
    domains, weights = rows.domains[rows.codes[train]], rows.weights[train]
    test_weights = None if (rows.weights == 1).all() else rows.weights[test]
    for hidden in hidden_sets:
        y = experiment.y[train]
        y[np.isin(train, hidden)] = None
        if features is None or any(map(needs_labels, experiment.steps)):
            X_train, X_test = take_rows(experiment.X, train), take_rows(experiment.X, test)
            features = make_features(experiment.steps, X_train, y, X_test, experiment.task)
        training = {"X": features[0], "y": y, "sample_domain": domains, "sample_weight": weights}
        tested = _TestRows(
            features[1], rows.labels_of(test), test_weights, groups[test], groups.max() + 1
        )
        results.append(
            {
                name: _run_method(model, training, tested, experiment.scorer)
                for name, model in experiment.methods.items()
            }
        )
    return results


def _run_method(model: Any, training: dict[str, Any], tested: _TestRows, scorer: Any) -> Any:
    """The score on all test rows and then without each group; or why there is none."""
    if isinstance(model, str):
        return model
    try:
        remembered = _Remembered(fit_model(clone(model), **training), tested)
        score = remembered.evaluate(scorer, np.ones(len(tested.y), dtype=bool))
    except (ValueError, TypeError, AttributeError) as error:  # how estimators and scorers refuse
        return " ".join(str(error).split()).rstrip(".") or type(error).__name__
    if not np.isfinite(score):
        return (
            f"the score is undefined on a fold of {len(tested.y)} test rows. Use fewer folds, or "
            "another scoring"
        )
    scores = np.full(1 + tested.n_groups, score)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # these would be about rows left out here, not by the user
        for group in np.unique(tested.groups):
            try:
                scores[1 + group] = remembered.evaluate(scorer, tested.groups != group)
            except (ValueError, ZeroDivisionError):  # no row is left, or one class only
                scores[1 + group] = np.nan
    return scores


class _Remembered:
    """Stands in for a fitted model, predicting the test rows once however often it is scored."""

    def __init__(self, model: Any, tested: _TestRows) -> None:
        self._model, self._tested = model, tested
        self._responses: dict[str, np.ndarray] = {}

    def evaluate(self, scorer: Any, kept: np.ndarray) -> float:
        tested = self._tested
        self._kept, self._X = kept, take_rows(tested.X, kept)
        weights = {} if tested.weights is None else {"sample_weight": tested.weights[kept]}
        with config_context(enable_metadata_routing=False):
            return float(scorer(self, self._X, tested.y[kept], **weights))

    def __sklearn_tags__(self) -> Tags:  # scikit-learn 1.6 looks for it on the class
        return get_tags(self._model)

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._model, name)
        if name not in RESPONSES:
            return attribute

        def respond(X: Any, **arguments: Any) -> np.ndarray:
            if X is not self._X or arguments:
                return attribute(X, **arguments)
            if name not in self._responses:
                self._responses[name] = np.asarray(attribute(self._tested.X))
            return self._responses[name][self._kept]

        respond.__name__ = name  # scorers tell the methods apart by it
        return respond


def _join(folds: list[Any]) -> Outcome:
    # A mean over the folds that happened to work could not be paired with the others.
    reason = next((fold for fold in folds if isinstance(fold, str)), None)
    return Scores.of_folds(np.array(folds)) if reason is None else reason


def _check_something_ran(experiment: Experiment, outcomes: dict[str, Outcome]) -> None:
    """Raise if the fault is in the learner, the data or the scorer, and not in one method."""
    names = experiment.essential
    if all(isinstance(outcomes[name], str) for name in names):
        name = "pooled" if "pooled" in names else names[0]
        raise ValueError(f"The methods could not be scored. For {name!r}: {outcomes[name]}.")
