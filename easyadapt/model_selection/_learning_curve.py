"""How many more rows should be labelled? The score against the number of target labels."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from easyadapt._core import (
    Domain,
    Report,
    Rows,
    check_number,
    check_option,
    choose_decimals,
    list_values,
)
from easyadapt.model_selection._evaluation import Outcome, evaluate
from easyadapt.model_selection._experiment import read_experiment
from easyadapt.model_selection._intervals import Noise, Scores

_DEFAULT_METHODS = ("target only", "pooled", "EA", "EA++", "auto")
_HALVINGS = 4
_FEWEST_LABELS = 4


def target_learning_curve(
    estimator: Any,
    X: Any,
    y: Any,
    sample_domain: Any = None,
    *,
    n_labels: Any = None,
    methods: Any = None,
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
) -> "TargetLearningCurve":
    """Score methods as if fewer target rows had been labelled.

    In each fold, the target's training rows keep their labels in one random order that preserves
    the class proportions, and the rest become unlabelled rows. The test rows are the same at every
    size, so the gain from one size to the next is paired.

    Parameters
    ----------
    estimator : classifier, regressor or Pipeline
        A self-tuning estimator, or the learner for the other methods. The earlier steps of a
        Pipeline are fitted on each fold's training rows, and all methods share their output.
    X : texts, data frame, array-like or sparse matrix with n_samples rows
        The rows of all domains, stacked.
    y : array-like of shape (n_samples,) or (n_samples, n_labels)
        The labels, missing (NaN or ``None``) on unlabelled target rows. A 0/1 matrix gives several
        labels per row, if the model takes one.
    sample_domain : array-like of shape (n_samples,), default=None
        The domain of each row. Needed unless the model has a ``domain_column``.
    n_labels : array-like of int, default=None
        Numbers of target labels to train on, from 0 to as many as every fold has. By default
        that many, halved up to four times.
    methods : list or dict, default=None
        Names among ``"source only"``, ``"target only"``, ``"pooled"``, ``"weighted"``,
        ``"PRED"``, ``"LinInt"``, ``"EA"``, ``"EA++"``, ``"auto"``, ``"constant"``,
        ``"class-balanced pooling"`` and ``"pooled boosting"``, and pairs ``(name, estimator)``;
        or ``{name: estimator}``. By default target only, pooled, EA, EA++ and auto; for a
        ``ModelAdapt*``, its source model, itself and the rivals that need no source rows.
    cv : int, TargetKFold or list of (train, test), default=5
        A number of shuffled folds of the labelled target rows, a splitter, or pairs of row
        positions. Only labelled target rows may be tested.
    scoring : str or callable, default=None
        One scorer or its name. By default a self-tuning estimator's own ``scoring``, or else
        accuracy, micro-F1 for several labels, or R².
    confidence : float, default=0.95
        Level of each interval.
    sample_weight : array-like of shape (n_samples,), default=None
        Weight of each row, in fitting the methods and in scoring them.
    chosen : array-like of bool, of shape (n_samples,), default=None
        The rows whose labels a model asked for. They keep their labels at every size and are
        never tested; ``n_labels`` counts the random labels beside them.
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
        Seeds the folds, the order of the labels, and each ``random_state`` that the estimators
        leave at ``None``.
    n_jobs : int, default=None
        Number of jobs run in parallel. The result does not depend on it.
    verbose : int, default=0
        Progress messages from joblib.

    Returns
    -------
    TargetLearningCurve
        Each method's score at each number of labels, with confidence intervals. Print it.

    See Also
    --------
    TargetLearningCurveDisplay : Draw the result.
    compare_methods : Compare the methods with all labels.
    easyadapt.labeling.suggest_labels : Choose the rows to label next.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from easyadapt.datasets import make_shifted_domains
    >>> from easyadapt.model_selection import target_learning_curve
    >>> data = make_shifted_domains(n_target=50, task="regression", random_state=0)
    >>> curve = target_learning_curve(Ridge(), *data, methods=["EA"])
    >>> curve.n_labels
    array([ 5, 10, 20, 40])
    >>> curve.scores["EA"].round(2)
    array([0.66, 0.8 , 0.92, 0.91])
    """
    check_number("confidence", confidence, above=0, below=1)
    experiment = read_experiment(
        estimator,
        X,
        y,
        sample_domain,
        methods=methods,
        usual_methods=_DEFAULT_METHODS,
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
    rows, rng = experiment.rows, np.random.default_rng([experiment.seed, 1])
    orders = [_labelling_order(rows, fold.train, rng) for fold in experiment.folds]
    sizes = _read_sizes(n_labels, min(map(len, orders)))
    hidden = [[order[size:] for size in sizes] for order in orders]
    target, results = rows.domains[-1].item(), evaluate(experiment, hidden, n_jobs, verbose)
    return TargetLearningCurve(sizes, experiment.scoring_name, target, confidence, *results)


def _labelling_order(rows: Rows, train: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Shuffle the random target labels in ``train`` so that each prefix is stratified."""
    shuffled = rng.permutation(np.flatnonzero(train & rows.testable))
    _, first, group_of = np.unique(rows.clusters[shuffled], return_index=True, return_inverse=True)
    if len(first) < len(shuffled):  # fewer labels would mean fewer people, not fewer rows of each
        return shuffled[np.argsort(first[group_of], kind="stable")]
    if rows.classes is None or rows.is_multilabel:
        return shuffled
    labels, turn = rows.labels_of(shuffled), np.empty(len(shuffled))
    for label, count in zip(*np.unique(labels, return_counts=True), strict=True):
        turn[labels == label] = (np.arange(count) + 0.5) / count
    return shuffled[np.argsort(turn, kind="stable")]


def _read_sizes(n_labels: Any, available: int) -> np.ndarray:
    if n_labels is None:
        halved = available // 2 ** np.arange(_HALVINGS + 1)
        return np.unique([available // 2, available, *halved[halved >= _FEWEST_LABELS]])
    sizes = np.asarray(n_labels)
    valid = sizes.ndim == 1 and len(sizes) and sizes.dtype.kind in "iu"
    if not valid or sizes.min() < 0 or sizes.max() > available:
        raise ValueError(
            f"n_labels must list whole numbers from 0 to {available}, the labelled target rows "
            f"that every fold can train on; got {n_labels!r}."
        )
    return np.unique(sizes)


@dataclass(frozen=True, repr=False, eq=False)
class TargetLearningCurve(Report):
    """Each method's score at each number of target labels, from :func:`target_learning_curve`.

    It prints as a table, and says what the last labels gained.

    Parameters
    ----------
    n_labels : ndarray of shape (n_sizes,)
        The numbers of target labels trained on, in increasing order.
    scoring : str
        The name of the score.
    target_domain : str or int
        The target's name.
    confidence : float
        Level of each interval.
    _outcomes : list of dict
        Private: at each size, each method's scores or why it did not run.
    _noise : object
        Private: turns the scores into intervals.
    _remarks : tuple of str
        Private: notes to print.

    See Also
    --------
    target_learning_curve : Returns this record.
    TargetLearningCurveDisplay : Draws it.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from easyadapt.datasets import make_shifted_domains
    >>> from easyadapt.model_selection import target_learning_curve
    >>> data = make_shifted_domains(n_target=50, task="regression", random_state=0)
    >>> curve = target_learning_curve(Ridge(), *data, methods=["EA"], n_labels=[10, 40])
    >>> [round(x, 2) for x in curve.gain("EA", 10, 40)]
    [0.11, 0.01, 0.22]
    """

    n_labels: np.ndarray
    scoring: str
    target_domain: Domain
    confidence: float
    _outcomes: list[dict[str, Outcome]] = field(repr=False)
    _noise: Noise = field(repr=False)
    _remarks: tuple[str, ...] = field(default=(), repr=False)

    @property
    def methods(self) -> tuple[str, ...]:
        """The names of the methods."""
        return tuple(self._outcomes[0])

    @property
    def best(self) -> str:
        """The method that leads over the two largest sizes."""
        # The winner at the last size alone would flatter its own last gain.
        scores = self.scores
        return max(self._scored(-1), key=lambda name: np.nanmean(scores[name][-2:]))

    @property
    def fold_scores(self) -> dict[str, np.ndarray]:
        """For each method, scores of shape (n_sizes, n_splits); NaN where it did not run."""
        missing = np.full(len(next(iter(self._scored(-1).values())).folds), np.nan)
        return {
            name: np.array([getattr(at[name], "folds", missing) for at in self._outcomes])
            for name in self.methods
        }

    @property
    def scores(self) -> dict[str, np.ndarray]:
        """For each method, the mean over the folds, of shape (n_sizes,)."""
        return {
            name: np.array([getattr(at[name], "mean", np.nan) for at in self._outcomes])
            for name in self.methods
        }

    @property
    def intervals(self) -> dict[str, np.ndarray]:
        """For each method, the two ends of each score's interval, of shape (n_sizes, 2)."""
        return {
            name: np.array([self._interval(at[name]) for at in self._outcomes])
            for name in self.methods
        }

    def gain(
        self, method: str, start: int | None = None, stop: int | None = None
    ) -> tuple[float, float, float]:
        """Return the change in score from ``start`` to ``stop`` labels, and its paired interval.

        Parameters
        ----------
        method : str
            The name of a method that ran.
        start : int, default=None
            One of ``n_labels``; by default the one before ``stop``.
        stop : int, default=None
            One of ``n_labels``; by default the largest.

        Returns
        -------
        tuple of float
            The change, and the low and high end of its confidence interval.
        """
        check_option("method", method, self.methods)
        sizes = self.n_labels.tolist()
        stop = sizes[-1] if stop is None else stop
        if start is None:
            start = max((size for size in sizes if size < stop), default=None)
        if start not in sizes or stop not in sizes:
            raise ValueError(f"start and stop must be two of n_labels ({list_values(sizes)}).")
        before, after = (self._outcomes[sizes.index(size)][method] for size in (start, stop))
        if isinstance(before, str) or isinstance(after, str):
            return np.nan, np.nan, np.nan
        return self._noise.difference(after, before, self.confidence)

    def _scored(self, position: int) -> dict[str, Scores]:
        return {name: o for name, o in self._outcomes[position].items() if isinstance(o, Scores)}

    def _interval(self, outcome: Outcome) -> tuple[float, float]:
        if isinstance(outcome, str):
            return np.nan, np.nan
        return self._noise.interval(outcome, self.confidence)[1:]

    @property
    def _digits(self) -> int:
        return choose_decimals(list(self.scores.values()))

    def _title(self) -> str:
        return (
            f"{self.scoring} on {self._noise.n_tested:,} labelled rows of {self.target_domain!r}, "
            "by the number of target labels trained on"
        )

    def _cells(self) -> list[list[str]]:
        digits = self._digits
        return [["method", *(f"{size:,}" for size in self.n_labels)]] + [
            [name, *("-" if np.isnan(score) else f"{score:.{digits}f}" for score in scores)]
            for name, scores in self.scores.items()
        ]

    def _records(self) -> list[dict[str, Any]]:
        scores, intervals = self.scores, self.intervals
        return [
            {"method": name, "n_labels": size, "score": mean, "low": low, "high": high}
            | {"reason": at[name] if isinstance(at[name], str) else None}
            | {f"split{i}_score": score for i, score in enumerate(folds)}
            for name, table in self.fold_scores.items()
            for size, mean, folds, (low, high), at in zip(
                self.n_labels.tolist(),
                scores[name],
                table,
                intervals[name],
                self._outcomes,
                strict=True,
            )
        ]

    def _notes(self) -> list[str]:
        notes = [*self._verdict(), *self._remarks]
        for name in self.methods:
            failed = [i for i, at in enumerate(self._outcomes) if isinstance(at[name], str)]
            if failed:
                everywhere = len(failed) == len(self.n_labels)
                where = "" if everywhere else f" at {list_values(self.n_labels[failed])} labels"
                notes.append(f"{name!r} was not run{where}: {self._outcomes[failed[-1]][name]}.")
        return notes

    def _verdict(self) -> list[str]:
        best, digits = self.best, self._digits
        sizes = self.n_labels[~np.isnan(self.scores[best])].tolist()
        if len(sizes) < 2:
            return []
        notes, rises = [], []
        for start in sorted({sizes[0], sizes[-2]}):
            gain, low, high = self.gain(best, start, sizes[-1])
            rises.append(low > 0)
            notes.append(
                f"From {start:,} to {sizes[-1]:,} labels, {best!r} changes by {gain:+.{digits}f} "
                f"({100 * self.confidence:g}% interval {low:+.{digits}f} to {high:+.{digits}f})."
            )
        if rises[-1]:
            return [*notes, "The curve is still rising, so more labels are likely to help."]
        if high < 0:
            return [*notes, "The score fell, through mistakes in the last labels or by chance."]
        if rises[0]:
            return [*notes, "Labels have helped, but the last step alone is within noise."]
        return [*notes, "These rows cannot show that more labels would help."]
