"""Selective classification: which predictions are safe to act on, judged on held-out rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from easyadapt._core import Report, as_floats, check_number, list_values
from easyadapt.labeling._evidence import (
    Evidence,
    HeldOut,
    certify,
    estimate_labels_needed,
    fewest_labels,
    read_evidence,
)

_SHARES_SHOWN = (0.25, 0.5, 0.75, 1.0)
_MOST_CLASSES_SHOWN = 10


def review_threshold(
    model: Any,
    X: Any,
    y: Any,
    sample_domain: Any = None,
    *,
    accuracy: float = 0.95,
    confidence: float = 0.9,
    chosen: Any = None,
    groups: Any = None,
    times: Any = None,
    weak_labels: Any = None,
    n_jobs: int | None = None,
) -> "ReviewThreshold":
    """Find the probability above which predictions are accurate enough to act on unreviewed.

    This is selective classification. Clones of the model predict the labelled target rows in five
    folds. Exact binomial tests then go from the surest predictions to ever more of them, and stop
    at the first that fails.

    The guarantee is for the model fitted on all rows: among new target rows whose top probability
    reaches the threshold, ``predict`` is right at least ``accuracy`` of the time. It holds with
    about the probability ``confidence``, if the target's labelled rows are a random sample.

    Parameters
    ----------
    model : classifier with ``predict_proba``
        One of this library's, also in a Pipeline or a search. It need not be fitted, and is left
        as it is.
    X : texts, data frame, array-like or sparse matrix with n_samples rows
        The rows of all domains, stacked.
    y : array-like of shape (n_samples,) or (n_samples, n_labels)
        The labels, missing (NaN or ``None``) on unlabelled target rows. A 0/1 matrix gives several
        labels per row, if the model takes one.
    sample_domain : array-like of shape (n_samples,), default=None
        The domain of each row. Needed unless the model has a ``domain_column``.
    accuracy : float, default=0.95
        How often the predictions that you act on must be right.
    confidence : float, default=0.9
        How sure of that you want to be.
    chosen : array-like of bool of shape (n_samples,), default=None
        The rows whose labels a model asked for. They train, but are no evidence.
    groups : array-like of shape (n_samples,), default=None
        Each row's person, order or ticket. A group's rows are never on both sides of a fold,
        and count as less evidence. The guarantee is then for new groups.
    times : array-like of shape (n_samples,), default=None
        Each row's date, or a number that orders the rows. Each fold then trains on earlier rows
        alone, and the guarantee is for later rows.
    weak_labels : array-like of shape (n_samples,) or (n_samples, n_labelers), default=None
        Imperfect labels for a self-tuning classifier to learn from, missing where a labeller
        abstains. Only the gold labels in ``y`` are ever tested.
    n_jobs : int, default=None
        Number of folds fitted in parallel.

    Returns
    -------
    ReviewThreshold
        The threshold, and the share of the rows that reach it. If the labels cannot show the
        accuracy, the threshold is infinite and the coverage 0.

    See Also
    --------
    flag_threshold : Guarantee the recall or the precision of one class instead.
    ReviewThresholdDisplay : Draw the accuracy against the coverage.
    suggest_labels : Choose the rows to label next.

    References
    ----------
    Angelopoulos et al. (2021). Learn then Test: calibrating predictive algorithms to achieve risk
    control. arXiv:2110.01052.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from easyadapt import EasyAdaptClassifier
    >>> from easyadapt.datasets import make_shifted_domains
    >>> from easyadapt.labeling import review_threshold
    >>> X, y, sample_domain = make_shifted_domains(n_target=300, random_state=0)
    >>> model = EasyAdaptClassifier(LogisticRegression())
    >>> review = review_threshold(model, X, y, sample_domain, accuracy=0.95)
    >>> round(review.threshold, 2), round(review.coverage, 2), round(review.overall_accuracy, 2)
    (0.92, 0.61, 0.91)
    """
    check_number("accuracy", accuracy, above=0, below=1)
    check_number("confidence", confidence, above=0, below=1)
    per_row = {"chosen": chosen, "groups": groups, "times": times, "weak_labels": weak_labels}
    rows = read_evidence("review_threshold", model, X, y, sample_domain, **per_row)
    return make_record(HeldOut.predict(model, X, rows, n_jobs), accuracy, confidence)


@dataclass(frozen=True, repr=False, eq=False)
class ReviewThreshold(Report):
    """The result of :func:`review_threshold`. Print it; ``to_frame()`` gives its whole curve.

    Parameters
    ----------
    threshold : float
        Act on the predictions whose top probability is at least this. It is 0 if that holds for
        all of them, and infinite if the labels show it for none.
    coverage : float
        About what share of the target's rows reach the threshold.
    accuracy, confidence : float
        The guarantee that was asked for.
    overall_accuracy : float
        The held-out accuracy on all rows; NaN if there was none to hold out.
    overall_interval : tuple of float
        An exact two-sided interval for it, at the level ``confidence``.
    n_labels : int
        How many target rows were labelled at random. They are the only evidence.
    n_labels_needed : int or None
        If the threshold is infinite, roughly how many such rows it would take in all. ``None`` if
        it is finite, or if even the surest predictions seem to fall short.
    _evidence : object
        Private: the held-out accuracy at each threshold.
    _n_chosen : int
        Private: how many target labels were chosen.
    _is_multilabel : bool
        Private: whether each row has several labels.
    _class_counts : dict
        Private: the counts behind ``class_recalls``.
    _assumption : str
        Private: a note to print.

    See Also
    --------
    review_threshold : Returns this record.
    ReviewThresholdDisplay : Draws it.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from easyadapt import EasyAdaptClassifier
    >>> from easyadapt.datasets import make_shifted_domains
    >>> from easyadapt.labeling import review_threshold
    >>> X, y, sample_domain = make_shifted_domains(n_target=300, random_state=0)
    >>> model = EasyAdaptClassifier(LogisticRegression())
    >>> review = review_threshold(model, X, y, sample_domain, accuracy=0.95)
    >>> review.needs_review([[0.01, 0.99], [0.48, 0.52]]).tolist()
    [False, True]
    """

    threshold: float
    coverage: float
    accuracy: float
    confidence: float
    overall_accuracy: float
    overall_interval: tuple[float, float]
    n_labels: int
    n_labels_needed: int | None
    _evidence: Evidence
    _n_chosen: int
    _is_multilabel: bool
    _class_counts: dict[Any, tuple[int, int]] | None = None
    _assumption: str = ""

    @property
    def class_recalls(self) -> dict[Any, float]:
        """Of each class's held-out rows that would be acted on, the share that is found."""
        return {label: found / n for label, (n, found) in (self._class_counts or {}).items()}

    @property
    def dismissed_classes(self) -> tuple[Any, ...]:
        """The classes whose recall is below a half. :func:`flag_threshold` is for finding those."""
        return tuple(label for label, recall in self.class_recalls.items() if recall < 0.5)

    def needs_review(self, probabilities: Any) -> np.ndarray:
        """Mark the rows to send to a person.

        Parameters
        ----------
        probabilities : array-like of shape (n_samples, n_classes)
            What ``predict_proba`` returns for new target rows, from the model fitted on all rows.

        Returns
        -------
        ndarray of bool of shape (n_samples,)
            True where the top probability is below ``threshold``.
        """
        proba = read_probabilities(probabilities)
        return top_probability(proba, self._is_multilabel) < self.threshold

    def _title(self) -> str:
        if not (dismissed := self.dismissed_classes) or self._class_counts is None:
            return self._guarantee()
        n_rows, n_found = np.sum([self._class_counts[label] for label in dismissed], axis=0)
        return (
            f"{self._guarantee()} But that dismisses the class{'es' * (len(dismissed) > 1)} "
            f"{list_values(dismissed, 5)}: of {n_rows:,} such rows among them, "
            f"{n_rows - n_found:,} would be taken for something else, unreviewed. If they matter, "
            "use flag_threshold."
        )

    def _guarantee(self) -> str:
        guarantee = f"right at least {percent(self.accuracy)} of the time"
        sure = f"with {percent(self.confidence)} confidence"
        if self.coverage == 0:
            return (
                f"Send every prediction to a person: none can be shown to be {guarantee}, {sure}."
            )
        if self.coverage == 1:
            return f"Act on all predictions. They are {guarantee}, {sure}."
        return (
            f"Act on the predictions whose top probability is at least "
            f"{show_threshold(self.threshold)}, about {self.coverage:.0%} of the rows, and send "
            f"the rest to a person. Those that you act on are {guarantee}, {sure}."
        )

    def _cells(self) -> list[list[str]]:
        evidence, header = self._evidence, ["surest rows", "probability from", "held-out accuracy"]
        shares = [*_SHARES_SHOWN, self.coverage or 1] if len(evidence.coverages) else []
        return [header] + [
            [
                f"{evidence.coverages[i]:.0%}"
                + " (act)" * int(evidence.coverages[i] == self.coverage),
                show_threshold(evidence.thresholds[i]),
                f"{1 - evidence.error_rates[i]:.1%}",
            ]
            for i in np.unique(np.searchsorted(evidence.coverages, shares))
        ]

    def _notes(self) -> list[str]:
        fewest, notes = fewest_labels(self.accuracy, self.confidence), []
        if np.isnan(self.overall_accuracy):
            all_chosen = "All or nearly all target labels are chosen"
            cause = all_chosen if self._n_chosen else "Too few target rows have a label"
            return [
                f"{cause}, so the target's accuracy cannot be estimated. Label at least {fewest:,} "
                "target rows drawn at random."
            ]
        low, high = self.overall_interval
        notes.append(
            f"On all rows the accuracy is {self.overall_accuracy:.1%} ({percent(self.confidence)} "
            f"interval: {low:.1%} to {high:.1%})."
        )
        if recalls := sorted(self.class_recalls.items(), key=lambda pair: pair[1]):
            listed = ", ".join(f"{x:.0%} of {c!r}" for c, x in recalls[:_MOST_CLASSES_SHOWN])
            lowest = ", from the lowest" * (len(recalls) > _MOST_CLASSES_SHOWN)
            notes.append(f"Each class's recall among the rows acted on{lowest}: {listed}.")
        if self.n_labels_needed:
            notes.append(
                f"The labels are too few. It would take about {self.n_labels_needed:,} random "
                "target labels in all, if the surest predictions are as good as they look."
            )
        elif self.coverage == 0:
            notes.append(
                "Even the surest predictions do not look accurate enough, so more labels will "
                "help only as far as they improve the model. Try a lower accuracy."
            )
        notes.append(
            f"This rests on {self.n_labels:,} labelled target rows, which must be a random sample."
            + f" The {self._n_chosen:,} chosen rows only trained." * bool(self._n_chosen)
            + " Related rows among them count as less evidence."
            * int(self._evidence.n_rows[-1] < self.n_labels)
        )
        if self._is_multilabel:
            notes.append(
                "A row is right if all its labels are, and its top probability is that of its "
                "least sure yes or no."
            )
        return [*filter(None, [*notes, self._assumption])]

    def _records(self) -> list[dict[str, Any]]:
        evidence = self._evidence
        columns = {
            "threshold": evidence.thresholds,
            "coverage": evidence.coverages,
            "accuracy": 1 - evidence.error_rates,
            "lowest_accuracy": evidence.lowest_accuracies(self.confidence),
        }
        rows = np.column_stack(list(columns.values())).tolist() or [[np.inf, 0, np.nan, 0]]
        return [dict(zip(columns, row, strict=True)) for row in rows]


def make_record(held_out: HeldOut, accuracy: float, confidence: float) -> ReviewThreshold:
    # It is predict that is acted on, and with class offsets it is not the most probable class.
    rows, is_right = held_out.rows, held_out.predicted == held_out.y
    top_proba = top_probability(held_out.proba, rows.is_multilabel)
    evidence = Evidence.collect(
        top_proba, is_right.all(axis=1) if rows.is_multilabel else is_right, held_out.related
    )
    last, has_rows = certify(evidence, accuracy, confidence), len(evidence.n_rows) > 0
    threshold, coverage, n_needed = np.inf, 0.0, None
    if last is None:
        n_needed = estimate_labels_needed(evidence, accuracy, confidence)
    else:
        coverage = float(evidence.coverages[last])
        threshold = float(evidence.thresholds[last]) if coverage < 1 else 0.0
    return ReviewThreshold(
        threshold,
        coverage,
        float(accuracy),
        float(confidence),
        float(1 - evidence.error_rates[-1]) if has_rows else np.nan,
        evidence.overall_interval(confidence) if has_rows else (0.0, 1.0),
        len(held_out.y) or int(rows.testable.sum()),
        n_needed,
        evidence,
        int(np.sum(rows.chosen & rows.is_target)),
        rows.is_multilabel,
        _count_classes(held_out, top_proba >= threshold),
        held_out.assumption,
    )


def _count_classes(held_out: HeldOut, is_acted_on: np.ndarray) -> dict[Any, tuple[int, int]]:
    """For each class, how many of the rows acted on have it, and how many of those were found."""
    classes, truth = np.asarray(held_out.rows.classes), held_out.y[is_acted_on]
    is_right = held_out.predicted[is_acted_on] == truth
    has_class = truth > 0 if truth.ndim == 2 else truth[:, None] == classes
    n_found = np.sum(has_class & (is_right if truth.ndim == 2 else is_right[:, None]), axis=0)
    counts = zip(classes.tolist(), has_class.sum(axis=0).tolist(), n_found.tolist(), strict=True)
    return {label: (n_rows, found) for label, n_rows, found in counts if n_rows}


def top_probability(proba: np.ndarray, is_multilabel: bool) -> np.ndarray:
    """With several labels per row, a row is only as sure as its least sure label."""
    return np.maximum(proba, 1 - proba).min(axis=1) if is_multilabel else proba.max(axis=1)


def percent(share: float) -> str:
    return f"{100 * share:.10g}%"


def show_threshold(probability: float, round_off: Any = np.ceil) -> str:
    """With enough digits to tell it from 0 and 1, and rounded so that it can be copied safely."""
    if not 0 < probability < 1:
        return f"{probability:g}"
    digits = int(np.clip(2 - np.floor(np.log10(min(probability, 1 - probability))), 3, 15))
    return f"{round_off(probability * 10**digits) / 10**digits:.{digits}f}"


def read_probabilities(probabilities: Any) -> np.ndarray:
    proba = as_floats("probabilities", probabilities)
    if proba.ndim != 2 or proba.shape[1] < 2 or not ((proba >= 0) & (proba <= 1 + 1e-6)).all():
        raise ValueError(
            "probabilities must be what predict_proba returns: a row for each prediction and "
            "a column for each class, with values from 0 to 1."
        )
    return proba
