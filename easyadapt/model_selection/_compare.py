"""Did adaptation help? The baselines and the adapted models, on the same target folds."""

from typing import Any

import numpy as np

from easyadapt._core import Domain, check_number, check_option
from easyadapt.model_selection._comparison import MethodComparison
from easyadapt.model_selection._evaluation import Outcome, evaluate
from easyadapt.model_selection._experiment import Experiment, read_experiment
from easyadapt.model_selection._intervals import Noise
from easyadapt.model_selection._methods import METHODS


def compare_methods(
    estimator: Any,
    X: Any,
    y: Any,
    sample_domain: Any = None,
    *,
    methods: Any = None,
    reference: str | None = None,
    cv: Any = 5,
    scoring: Any = None,
    confidence: float = 0.95,
    sample_weight: Any = None,
    target_domain: Domain | None = None,
    domain_column: str | int | None = None,
    unlabeled_label: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> MethodComparison:
    """Score the baselines and the adapted models on the same labelled target rows.

    A method that cannot apply is listed with the reason. Nothing is tuned, except that
    ``"auto"`` chooses its own settings, on each fold's training rows.

    Parameters
    ----------
    estimator : classifier, regressor or Pipeline
        The learner. The earlier steps of a Pipeline are fitted once on each fold's training
        rows, and all methods share their output. From one of this library's estimators, the
        learner, the preprocessor and the settings are taken.
    X : array-like, sparse matrix or list of str, of length n_samples
        Stacked rows of all domains.
    y : array-like of shape (n_samples,)
        Labels, missing on unlabelled target rows.
    sample_domain : array-like of shape (n_samples,), default=None
        Domain of each row, unless ``domain_column`` is set.
    methods : list or dict, default=None
        Names among ``"source only"``, ``"target only"``, ``"pooled"``, ``"weighted"``,
        ``"PRED"``, ``"LinInt"``, ``"EA"``, ``"EA++"`` and ``"auto"`` (by default all), and pairs
        ``(name, estimator)``; or ``{name: estimator}``. Each such estimator takes the place of
        the last step. One that takes no ``sample_domain`` is fitted on all labelled rows.
    reference : str, default=None
        The method that differences refer to: ``"pooled"``, or without it the first that ran.
    cv : int, TargetKFold or list of (train, test), default=5
        A number of shuffled folds of the labelled target rows, a splitter, or pairs of row
        positions. One pair is a held-out test. Only labelled target rows may be tested.
    scoring : str or callable, default=None
        One scorer or its name. By default accuracy, or R² for a regressor.
    confidence : float, default=0.95
        Level of each interval.
    sample_weight : array-like of shape (n_samples,), default=None
        Weight of each row, in fitting the methods and in scoring them.
    target_domain, domain_column, unlabeled_label
        See :ref:`convention-parameters`. The column is removed before the first step.
    random_state : int, RandomState instance or None, default=0
        Seeds the folds, and each ``random_state`` that the estimators leave at ``None``.
    n_jobs : int, default=None
        Number of folds fitted in parallel. The result does not depend on it.
    verbose : int, default=0
        Progress messages from joblib; 10 reports each fold.

    Returns
    -------
    comparison : MethodComparison
        Print it, index it by method, or call its ``to_frame()``.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from easyadapt.datasets import make_shifted_domains
    >>> from easyadapt.model_selection import compare_methods
    >>> data = make_shifted_domains(n_target=60, task="regression", random_state=0)
    >>> comparison = compare_methods(Ridge(), *data, methods=["pooled", "EA"])
    >>> comparison["EA"].verdict
    'better'
    """
    check_number("confidence", confidence, above=0, below=1)
    experiment = read_experiment(
        estimator,
        X,
        y,
        sample_domain,
        methods=METHODS if methods is None else methods,
        cv=cv,
        scoring=scoring,
        sample_weight=sample_weight,
        random_state=random_state,
        target_domain=target_domain,
        domain_column=domain_column,
        unlabeled_label=unlabeled_label,
    )
    if reference is not None:
        check_option("reference", reference, experiment.methods)
    nothing_hidden = [[np.empty(0, dtype=np.intp)]] * len(experiment.splits)
    (outcomes,) = evaluate(experiment, nothing_hidden, n_jobs, verbose)
    return _summarize(experiment, outcomes, reference, confidence)


def _summarize(
    experiment: Experiment, outcomes: dict[str, Outcome], reference: str | None, confidence: float
) -> MethodComparison:
    ran = [name for name, outcome in outcomes.items() if not isinstance(outcome, str)]
    if reference is None:
        reference = "pooled" if "pooled" in ran else ran[0]
    if reference not in ran:
        raise ValueError(
            f"The reference {reference!r} was not run: {outcomes[reference]}. Choose another."
        )
    noise = Noise.of_splits(experiment.splits, experiment.rows)
    target = experiment.rows.domains[-1].item()
    return MethodComparison(reference, experiment.scoring_name, target, confidence, outcomes, noise)
