"""The figures to report on a target, by cross-fitted prediction-powered inference."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import softmax

from easyadapt._core import (
    TARGET,
    Report,
    Rows,
    as_rows,
    check_n_jobs,
    check_number,
    meta,
    take_rows,
)
from easyadapt._resampling import (
    Fold,
    effective_size,
    fit_clone,
    read_for,
    relate,
    respond,
    run_folds,
    target_folds,
    wilson_interval,
    with_classes_of,
)
from easyadapt.auto import weak_log_likelihood

_N_FOLDS = 5
#: The model has learnt part of what the weak labels say, so they count for less beside it.
_WEIGHT_OF_VOTES = 0.7
#: The chance of finding that unlabelled rows differ which were drawn like the labelled ones.
_FALSE_ALARM_RATE = 0.005
#: A gain from the predictions is half believed when the rarer outcome occurs so many times.
_ROWS_FOR_HALF = 2.0

Interval = tuple[float, float]


def estimate_target(
    model: Any,
    X: Any,
    y: Any,
    sample_domain: Any = None,
    *,
    weak_labels: Any = None,
    confidence: float = 0.9,
    chosen: Any = None,
    groups: Any = None,
    times: Any = None,
    n_jobs: int | None = None,
) -> "TargetEstimate":
    """Estimate a model's accuracy, and the class proportions or mean outcome, with intervals.

    Clones of the model predict every target row in five folds. The predictions and weak labels of
    the many unlabelled rows narrow each interval, while the gold rows correct their bias, so the
    interval is valid however poor the model or the labellers are.

    Parameters
    ----------
    model : classifier, regressor or Pipeline
        It need not be fitted, and is left as it is.
    X : texts, data frame, array-like or sparse matrix with n_samples rows
        The rows of all domains, stacked.
    y : array-like of shape (n_samples,)
        Gold labels, missing on unlabelled target rows. The target's must be a random sample.
    sample_domain : array-like of shape (n_samples,), default=None
        Domain of each row. Without it or the model's ``domain_column``, all are target rows.
    weak_labels : array-like of shape (n_samples,) or (n_samples, n_labelers), default=None
        Imperfect labels, missing where a labeller abstains. They sharpen the estimates, and go to
        the model if it takes them.
    confidence : float, default=0.9
        Level of each interval.
    chosen : array-like of bool of shape (n_samples,), default=None
        The rows whose labels a model asked for. They train, but are no evidence.
    groups : array-like of shape (n_samples,), default=None
        Each row's person, order or ticket. A group's rows share a fold and count as related.
    times : array-like of shape (n_samples,), default=None
        Each row's date or place in order. Each fold then trains on earlier rows alone.
    n_jobs : int, default=None
        Number of folds fitted in parallel.

    Returns
    -------
    TargetEstimate
        The estimates, for the population from which the target's rows were drawn. Print it.

    See Also
    --------
    compare_methods : Whether the model beats the alternatives.
    easyadapt.labeling.review_threshold : Which of its predictions are safe to act on.

    References
    ----------
    Angelopoulos, Duchi and Zrnic, "PPI++: Efficient Prediction-Powered Inference", 2023.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from easyadapt.datasets import make_shifted_domains
    >>> from easyadapt.model_selection import estimate_target
    >>> X, y, sample_domain = make_shifted_domains(n_target=100, random_state=0)
    >>> estimate = estimate_target(LogisticRegression(), X, y, sample_domain)
    >>> [round(end, 2) for end in estimate.share_intervals[1]]
    [0.38, 0.51]
    """
    meta.check_predictor("model", model)
    check_number("confidence", confidence, above=0, below=1)
    check_n_jobs(n_jobs)
    convention = meta.convention_for(model)
    if sample_domain is None and convention["domain_column"] is None:
        sample_domain = convention["target_domain"] or TARGET
    per_row = {"chosen": chosen, "groups": groups, "times": times, "weak_labels": weak_labels}
    read = read_for("estimate_target", model, X, y, sample_domain, multi_label=False, **per_row)
    rows, X = relate(*read)[0], as_rows(X)
    takes_votes = rows.weak if meta.tunes_itself(model) else None
    rows = replace(with_classes_of(model, X, replace(rows, weak=takes_votes)), weak=rows.weak)

    folds, model = _fold_all_rows(rows), meta.configured(model, seed=0)
    found = run_folds((partial(_predict, model, X, rows, fold) for fold in folds), n_jobs)
    tested = np.concatenate([fold.test for fold in folds])
    predicted = np.concatenate([predictions for predictions, _ in found])[rows.labeled[tested]]
    # Centred in each fold, so that the folds' models need not agree on their level.
    proxies = np.vstack([proxies - proxies.mean(axis=0) for _, proxies in found])
    sample = _Sample(rows.labeled[tested], rows.clusters[tested], confidence)
    if differs := sample.differs(proxies):
        proxies = 0 * proxies
    truth = rows.labels_of(tested[sample.is_gold])
    record = partial(
        TargetEstimate,
        confidence=float(confidence),
        n_labels=len(truth),
        unlabeled_differ=differs,
        _assumption=getattr(meta.convention_of(model), "_assumption", ""),
    )
    if rows.classes is None:
        mean, interval, worth = sample.mean(truth, proxies[:, 0])
        return record(*sample.root_mean((truth - predicted) ** 2), {}, {}, mean, interval, worth)
    classes = {
        c: sample.proportion(truth == c, proxies[:, k]) for k, c in enumerate(rows.classes.tolist())
    }
    total = sum(share for share, _, _ in classes.values())
    shares = {c: share / total for c, (share, _, _) in classes.items()}
    intervals = {c: interval for c, (_, interval, _) in classes.items()}
    worth = sum(share / total * n_rows for share, _, n_rows in classes.values())
    score, interval, _ = sample.proportion(predicted == truth, proxies[:, -1])
    return record(score, interval, shares, intervals, None, None, worth)


def _fold_all_rows(rows: Rows) -> list[Fold]:
    """Hold out the unlabelled rows too, or their predictions would not be like the gold rows'."""
    rng, clusters = np.random.default_rng(0), rows.clusters
    folds = target_folds(rows, _N_FOLDS, rng)
    fold_of = rng.integers(len(folds), size=clusters.max() + 1)
    fold_of[clusters[rows.labeled]] = -1
    for number, fold in enumerate(folds):
        fold_of[clusters[fold.test]] = number
    held = [~rows.labeled & (fold_of[clusters] == number) for number in range(len(folds))]
    return [
        Fold(fold.train & ~mask, np.r_[fold.test, np.flatnonzero(mask)])
        for fold, mask in zip(folds, held, strict=True)
    ]


def _predict(model: Any, X: Any, rows: Rows, fold: Fold) -> tuple[np.ndarray, np.ndarray]:
    """The fold's predictions, and its proxies: for each class, then for being right."""
    fitted = fit_clone(model, take_rows(X, fold.train), rows.subset(fold.train))
    tested = take_rows(X, fold.test), rows.classes, rows.sample_domain[fold.test]
    predicted = respond(fitted, "predict", *tested)
    if rows.classes is None:
        return predicted, predicted.reshape(-1, 1)
    proba = is_predicted = predicted.astype(rows.classes.dtype)[:, None] == rows.classes
    if hasattr(fitted, "predict_proba"):
        proba = respond(fitted, "predict_proba", *tested)
    scores = np.log(proba + 0.01)
    if rows.weak:
        y = np.zeros(len(rows.codes), dtype=np.intp)
        y[rows.labeled_target] = np.searchsorted(rows.classes, rows.labels_of(rows.labeled_target))
        scores += (
            _WEIGHT_OF_VOTES * weak_log_likelihood(rows, y, rows.testable & fold.train)[fold.test]
        )
    proba = softmax(scores, axis=1)
    return predicted, np.c_[proba, np.sum(proba * is_predicted, axis=1)]


@dataclass(frozen=True)
class _Sample:
    """The target's rows. An outcome is known on the gold ones, and its centred proxy on all."""

    is_gold: np.ndarray
    clusters: np.ndarray
    confidence: float

    def mean(self, y: np.ndarray, proxy: np.ndarray) -> tuple[float, Interval, float]:
        """The estimate, its interval, and how many gold labels alone would give one as narrow."""
        estimate, variance = self._powered(y, proxy)
        reach = self._quantile() * variance**0.5
        return (
            estimate,
            (estimate - reach, estimate + reach),
            float(y.var() / variance if variance else len(y)),
        )

    def proportion(self, y: np.ndarray, proxy: np.ndarray) -> tuple[float, Interval, float]:
        """Like ``mean``, by Wilson's interval, which holds for rare classes too."""
        (estimate, variance), plain = (
            self._powered(1.0 * y, proxy),
            self._powered(1.0 * y, 0 * proxy)[1],
        )
        n_rows = effective_size(np.ones(len(y)), self.clusters[self.is_gold])
        if n_rarer := min(y.sum(), len(y) - y.sum()):
            gain = (n_rarer + _ROWS_FOR_HALF) / (n_rarer * variance / (plain or 1) + _ROWS_FOR_HALF)
            n_rows = min(len(y), y.var() / (plain or np.inf) or n_rows) * gain
        n_rows *= (stats.norm.ppf((1 + self.confidence) / 2) / self._quantile()) ** 2
        estimate = float(np.clip(estimate, 0, 1))
        return estimate, wilson_interval(estimate, n_rows, self.confidence), float(n_rows)

    def root_mean(self, squares: np.ndarray) -> tuple[float, Interval]:
        """On the scale of logarithms, since squared errors are skewed."""
        mean, variance = self._powered(squares, np.zeros(len(self.is_gold)))
        factor = float(np.exp(self._quantile() * variance**0.5 / (2 * mean or 1)))
        return mean**0.5, (mean**0.5 / factor, mean**0.5 * factor)

    def differs(self, proxies: np.ndarray) -> bool:
        """Whether the gold rows' proxies are further from the others' than a random sample's."""
        weights = self.is_gold / self.is_gold.sum() - 1 / len(self.is_gold)
        errors = [self._variance(weights * proxy) ** 0.5 for proxy in proxies.T]
        errors = np.maximum(errors, proxies.std(axis=0) * np.linalg.norm(weights))
        limit = stats.norm.isf(_FALSE_ALARM_RATE / 2 / proxies.shape[1])
        return bool((np.abs(weights @ proxies) > limit * errors + 1e-9).any())

    def _powered(self, y: np.ndarray, proxy: np.ndarray) -> tuple[float, float]:
        """The mean, less the part that the gold rows' unusual proxies explain; and its variance."""
        known = proxy[self.is_gold] - proxy[self.is_gold].mean()
        slope = float(np.clip(known @ y / (known @ known or 1), 0, 2))
        influence = slope * proxy / len(proxy)
        influence[self.is_gold] += (y - y.mean() - slope * known) / len(y)
        return float(y.mean() - slope * proxy[self.is_gold].mean()), self._variance(influence)

    def _variance(self, influence: np.ndarray) -> float:
        """Of a sum over rows, with a cluster's rows related in any way."""
        n_clusters = self._freedom() + 2
        return float(
            np.sum(np.bincount(self.clusters, influence) ** 2) * n_clusters / (n_clusters - 2)
        )

    def _freedom(self) -> float:
        return max(effective_size(np.ones(self.is_gold.sum()), self.clusters[self.is_gold]) - 2, 1)

    def _quantile(self) -> float:
        return float(stats.t.ppf((1 + self.confidence) / 2, self._freedom()))


@dataclass(frozen=True, repr=False, eq=False)
class TargetEstimate(Report):
    """The result of :func:`estimate_target`. Print it, or call ``to_frame()``.

    Parameters
    ----------
    score : float
        The accuracy, or the root mean squared error, of the model fitted on all rows.
    score_interval : tuple of float
        Its lower and upper end.
    shares : dict of {class: float}
        The class proportions; empty for a regressor.
    share_intervals : dict of {class: tuple of float}
        Their intervals.
    mean : float or None
        The mean outcome; ``None`` for a classifier.
    mean_interval : tuple of float or None
        Its interval.
    n_effective : float
        How many gold labels alone would give the proportions or the mean as precisely.
    confidence : float
        The level of each interval.
    n_labels : int
        How many gold labels it rests on.
    unlabeled_differ : bool
        Whether the unlabelled rows clearly differ from the labelled ones. If so, they were not
        used, and the estimates describe rows like the labelled ones only.
    _assumption : str
        Private: a note to print.

    See Also
    --------
    estimate_target : Makes this record.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from easyadapt.datasets import make_shifted_domains
    >>> from easyadapt.model_selection import estimate_target
    >>> data = make_shifted_domains(n_target=50, task="regression", random_state=0)
    >>> estimate = estimate_target(Ridge(), *data)
    >>> estimate.n_labels, estimate.n_effective > 100
    (50, True)
    """

    score: float
    score_interval: Interval
    shares: dict[Any, float]
    share_intervals: dict[Any, Interval]
    mean: float | None
    mean_interval: Interval | None
    n_effective: float
    confidence: float
    n_labels: int
    unlabeled_differ: bool
    _assumption: str = ""

    def _title(self) -> str:
        return f"Estimates for the target, with {100 * self.confidence:.10g}% intervals."

    def _records(self) -> list[dict[str, Any]]:
        found = [("accuracy" if self.shares else "RMSE", self.score, self.score_interval)]
        found += [(f"share of {c!r}", x, self.share_intervals[c]) for c, x in self.shares.items()]
        if self.mean is not None and self.mean_interval:
            found.append(("mean", self.mean, self.mean_interval))
        return [{"of": of, "estimate": x, "low": low, "high": high} for of, x, (low, high) in found]

    def _cells(self) -> list[list[str]]:
        show = ("{:.1%}" if self.shares else "{:.4g}").format
        lines = (record.values() for record in self._records())
        return [["", "estimate", "low", "high"], *([of, *map(show, x)] for of, *x in lines)]

    def _notes(self) -> list[str]:
        what = "the class proportions" if self.shares else "the mean"
        note = (
            f"This rests on {self.n_labels:,} gold labels, which must be a random sample. For "
            f"{what}, it is worth about {self.n_effective:,.0f} gold labels."
        )
        if self.unlabeled_differ:
            note += (
                " The unlabelled rows clearly differ from the labelled ones, so they were not "
                "used, and the estimates hold only for rows like the labelled ones."
            )
        return [*filter(None, [note, self._assumption])]
