"""Did adaptation help? The baselines and the adapted models, on the same target folds."""

from dataclasses import replace
from typing import Any

import numpy as np

from easyadapt._core import Domain, check_number, check_option, choose_decimals, list_values, meta
from easyadapt.model_selection._comparison import MethodComparison
from easyadapt.model_selection._evaluation import evaluate
from easyadapt.model_selection._experiment import read_experiment
from easyadapt.model_selection._methods import CONSTANT, GOLD_ONLY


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
    chosen: Any = None,
    groups: Any = None,
    times: Any = None,
    weak_labels: Any = None,
    target_domain: Domain | None = None,
    domain_column: str | int | None = None,
    unlabeled_label: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> MethodComparison:
    """Score the baselines and the adapted models on the same labelled target rows.

    Nothing is tuned, except that ``"auto"`` chooses its hyperparameters, on each fold's training
    rows. A method that cannot apply, or that fails on any fold, is listed with the reason.

    Parameters
    ----------
    estimator : classifier, regressor or Pipeline
        A self-tuning estimator, or the learner for the other methods. The earlier steps of a
        Pipeline are fitted once on each fold's training rows, and all methods share their output;
        a step that needs labels sees the labelled rows. See the Notes.
    X : array-like, sparse matrix, data frame or list of str, of length n_samples
        Stacked rows of all domains, in any form that ``estimator`` takes.
    y : array-like of shape (n_samples,) or (n_samples, n_labels)
        Labels, missing on unlabelled target rows. Given a 0/1 matrix, each method that takes
        none is fitted once per label.
    sample_domain : array-like of shape (n_samples,), default=None
        Domain of each row, unless ``domain_column`` is set.
    methods : list or dict, default=None
        Names among ``"source only"``, ``"target only"``, ``"pooled"``, ``"weighted"``,
        ``"PRED"``, ``"LinInt"``, ``"EA"``, ``"EA++"``, ``"auto"`` and the rivals ``"constant"``,
        ``"class-balanced pooling"`` and ``"pooled boosting"``, and pairs ``(name, estimator)``;
        or ``{name: estimator}``. By default the first nine, and for a self-tuning estimator the
        rivals that suit the data. Each estimator in a pair takes the place of the last step. One
        that takes no ``sample_domain`` is fitted on all labelled rows.
    reference : str, default=None
        The method that differences refer to: ``"pooled"``, or without it the first that ran. If
        the target has classes of its own, which pooling cannot map, it is ``"target only"``.
    cv : int, TargetKFold or list of (train, test), default=5
        A number of shuffled folds of the labelled target rows, a splitter, or pairs of row
        positions. One pair is a held-out test. Only labelled target rows may be tested, and
        the rows that belong with them are left out of training.
    scoring : str or callable, default=None
        One scorer or its name. By default a self-tuning estimator's own ``scoring``, or else
        accuracy, micro-F1 for several labels, or R². Folds that lack a class are scored as in
        :func:`make_domain_scorer`. If it reads probabilities, a method that has only scores is
        calibrated on target rows held out within each fold, which takes three more fits.
    confidence : float, default=0.95
        Level of each interval.
    sample_weight : array-like of shape (n_samples,), default=None
        Weight of each row, in fitting the methods and in scoring them.
    chosen : array-like of bool, of shape (n_samples,), default=None
        The rows whose labels a model asked for. They train in every fold and are never tested,
        and the flag goes to each estimator that takes it.
    groups : array-like of shape (n_samples,), default=None
        Each row's person, order or ticket. A group's rows are never on both sides of a fold,
        and the intervals count them as related evidence.
    times : array-like of shape (n_samples,), default=None
        Each row's date, or a number that orders the rows. Each fold then trains on earlier rows
        alone, so the earliest rows are not tested.
    weak_labels : array-like of shape (n_samples,) or (n_samples, n_labelers), default=None
        Imperfect labels for a self-tuning classifier to learn from, missing where a labeller
        abstains. Only the gold labels in ``y`` are ever tested.
    target_domain : str or int, default=None
        The name of the target domain. By default the estimator's, or ``"target"``, or else the
        only negative integer among the domains.
    domain_column : str or int, default=None
        The name or position of a column of ``X`` that holds the domains, in place of
        ``sample_domain``. It is not used as a feature. By default the estimator's.
    unlabeled_label : str or number, default=None
        A label that marks unlabelled rows, such as -1, besides NaN and ``None``. By default the
        estimator's.
    random_state : int, RandomState instance or None, default=0
        Seeds the folds, and each ``random_state`` that the estimators leave at ``None``.
    n_jobs : int, default=None
        Number of folds fitted in parallel. The result does not depend on it.
    verbose : int, default=0
        Progress messages from joblib; 10 reports each fold.

    Returns
    -------
    MethodComparison
        Each method's score and its difference from the reference, with confidence intervals.
        Print it, index it by method, or call its ``to_frame()``.

    See Also
    --------
    MethodComparisonDisplay : Draw the result.
    target_learning_curve : The same scores with fewer target labels.
    estimate_target : The figures to report for one model.

    Notes
    -----
    If the last step is one of this library's estimators, its ``preprocessor``, ``domain_column``,
    ``target_domain`` and ``unlabeled_label`` apply to all methods.

    - A self-tuning one is the row ``"auto"``. The others use ``LinearSVC()`` or ``Ridge()``, on
      the words, characters, scaled columns and encoder vectors that it would make of raw data.
      The native solver fits the classifiers, to a tolerance of 0.01.
    - A ``ModelAdapt*`` is ``"auto"`` too, and gets the target's rows alone. ``"source only"`` is
      then its source model, and ``"target only"`` the self-tuning estimator that suits the rows.
    - The parameters of an ``EasyAdapt*`` or ``CoRegularized*`` apply to EA and EA++. The
      baselines use its learner, or the matching ``LinearSVC``, ``LogisticRegression`` or ``Ridge``.
    - A baseline lends its learner to the others, and keeps its parameters in its own row.

    An interval's variance comes from recomputing the score without one of up to 50 groups of test
    rows at a time. Rows tested in one fold train the others, so it is multiplied by one plus the
    share of tested rows that a fold trains on: a rule checked by simulation, not a theorem. Two
    classifiers can agree on all n tested rows and still differ, so 2/n² is added for them.
    Intervals are cut to the values that the score can take.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from easyadapt.datasets import make_shifted_domains
    >>> from easyadapt.model_selection import compare_methods
    >>> data = make_shifted_domains(n_target=60, task="regression", random_state=0)
    >>> comparison = compare_methods(Ridge(), *data, methods=["pooled", "EA"])
    >>> [(row.method, round(row.score, 2), row.verdict) for row in comparison]
    [('pooled', 0.73, 'reference'), ('EA', 0.93, 'better')]
    """
    check_number("confidence", confidence, above=0, below=1)
    experiment = read_experiment(
        estimator,
        X,
        y,
        sample_domain,
        methods=methods,
        cv=cv,
        scoring=scoring,
        sample_weight=sample_weight,
        chosen=chosen,
        groups=groups,
        times=times,
        weak_labels=weak_labels,
        random_state=random_state,
        target_domain=target_domain,
        domain_column=domain_column,
        unlabeled_label=unlabeled_label,
    )
    if reference is not None:
        check_option("reference", reference, experiment.methods)
    nothing_hidden = [[np.empty(0, dtype=np.intp)]] * len(experiment.folds)
    (outcomes,), noise, remarks = evaluate(experiment, nothing_hidden, n_jobs, verbose)
    ran = [name for name, outcome in outcomes.items() if not isinstance(outcome, str)]
    if reference is None:
        usual = "target only" if experiment.maps_labels else "pooled"
        usual = GOLD_ONLY if GOLD_ONLY in ran else usual
        reference = usual if usual in ran else ran[0]
    if reference not in ran:
        raise ValueError(
            f"The reference {reference!r} was not run: {outcomes[reference]}. Choose another."
        )
    target, scoring = experiment.rows.domains[-1].item(), experiment.scoring_name
    comparison = MethodComparison(reference, scoring, target, confidence, outcomes, noise)
    if meta.tunes_itself(experiment.last) and "auto" in ran:
        remarks = (*_judge_auto(comparison, ran), *remarks)
    if assumption := getattr(experiment.last, "_assumption", ""):
        remarks = (*remarks, assumption)
    return replace(comparison, _remarks=remarks)


def _judge_auto(comparison: MethodComparison, ran: list[str]) -> list[str]:
    """Say so when the user's self-tuning estimator is not the one to use."""
    leads = {name: comparison.difference(name, "auto") for name in ran if name != "auto"}
    winners = [name for name, (_, low, _) in leads.items() if low > 0]
    best, remarks = comparison.best, []
    digits = choose_decimals([comparison[name].score for name in ran])
    if winners:
        most = max(leads[name][0] for name in winners)
        remarks.append(
            f"Your estimator, 'auto', loses to {list_values(winners)} by more than noise: up to "
            f"{most:.{digits}f}."
        )
    elif best != "auto" and round(leads[best][0], digits):
        remarks.append(
            f"Your estimator, 'auto', scores {leads[best][0]:.{digits}f} below {best!r}, which is "
            "within noise."
        )
    if CONSTANT in leads and CONSTANT not in winners and leads[CONSTANT][2] >= 0:
        remarks.append("'auto' is not shown to beat a constant prediction.")
    return remarks
