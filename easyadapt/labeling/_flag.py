"""Which rows to flag in a hunt for one class, with a guarantee of recall or of precision."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import binom

from easyadapt._core import Report, check_number, find_class
from easyadapt._resampling import effective_size
from easyadapt.labeling._evidence import (
    Evidence,
    HeldOut,
    allowed_mistakes,
    certify,
    estimate_labels_needed,
    fewest_labels,
    read_evidence,
    round_up,
)
from easyadapt.labeling._record import percent, read_probabilities, show_threshold

_RECALLS_SHOWN = (0.25, 0.5, 0.75, 1.0)


def flag_threshold(
    model: Any,
    X: Any,
    y: Any,
    sample_domain: Any = None,
    *,
    pos_label: Any,
    recall: float | None = None,
    precision: float | None = None,
    confidence: float = 0.9,
    chosen: Any = None,
    groups: Any = None,
    times: Any = None,
    weak_labels: Any = None,
    n_jobs: int | None = None,
) -> "FlagThreshold":
    """Find the probability from which to flag rows of one class, such as fraud, for a person.

    Clones of the model predict the labelled target rows in five folds. Exact binomial tests then
    go through the thresholds in a fixed order, and stop at the first that fails.

    The guarantee is for the model fitted on all rows, on new target rows. It holds with about the
    probability ``confidence``, if the target's labelled rows are a random sample.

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
    pos_label : str or number
        The class to find. With several labels per row, the position of its column in ``y``.
    recall : float, default=None
        The share of that class's rows that must be flagged.
    precision : float, default=None
        The share of the flagged rows that must be of that class. Give one of the two.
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
    FlagThreshold
        If the labels cannot show the guarantee, its threshold is 0 for a recall, so that every row
        is flagged, and infinite for a precision.

    See Also
    --------
    review_threshold : Guarantee the accuracy of the surest predictions instead.
    FlagThresholdDisplay : Draw the precision against the recall.

    References
    ----------
    Angelopoulos et al. (2021). Learn then Test: calibrating predictive algorithms to achieve risk
    control. arXiv:2110.01052.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from easyadapt import EasyAdaptClassifier
    >>> from easyadapt.datasets import make_shifted_domains
    >>> from easyadapt.labeling import flag_threshold
    >>> X, y, sample_domain = make_shifted_domains(n_target=300, random_state=0)
    >>> model = EasyAdaptClassifier(LogisticRegression())
    >>> flags = flag_threshold(model, X, y, sample_domain, pos_label=1, recall=0.9)
    >>> round(flags.threshold, 2), round(flags.share_flagged, 2), round(flags.precision, 2)
    (0.47, 0.5, 0.87)
    """
    if (recall is None) == (precision is None):
        raise ValueError("Give either recall or precision: one threshold can guarantee only one.")
    promised, wanted = ("precision", precision) if recall is None else ("recall", recall)
    check_number(promised, wanted, above=0, below=1)
    check_number("confidence", confidence, above=0, below=1)
    per_row = {"chosen": chosen, "groups": groups, "times": times, "weak_labels": weak_labels}
    rows = read_evidence("flag_threshold", model, X, y, sample_domain, **per_row)
    column = find_class("pos_label", pos_label, np.asarray(rows.classes))
    return make_flags(HeldOut.predict(model, X, rows, n_jobs), column, promised, wanted, confidence)  # type: ignore[arg-type]


def make_flags(
    held_out: HeldOut, column: int, promised: str, wanted: float, confidence: float
) -> "FlagThreshold":
    label, scores = np.asarray(held_out.rows.classes).tolist()[column], held_out.proba[:, column]
    is_positive = held_out.y[:, column] > 0 if held_out.y.ndim == 2 else held_out.y == label
    evidence = Evidence.collect(scores, is_positive, held_out.related)
    if promised == "recall":
        ranked, related = np.sort(scores[is_positive]), held_out.related[is_positive]
        threshold, n_needed = _for_recall(ranked, related, len(scores), wanted, confidence)
    else:
        threshold, n_needed = _for_precision(scores, evidence, wanted, confidence)
    precisions = 1 - evidence.error_rates
    recalls = precisions * evidence.coverages * len(scores) / max(is_positive.sum(), 1)
    is_flagged = scores >= threshold
    found = np.sum(is_flagged & is_positive)
    recall = float(found / is_positive.sum()) if is_positive.any() else np.nan
    precision = float(found / is_flagged.sum()) if is_flagged.any() else np.nan
    return FlagThreshold(
        label,
        threshold,
        float(is_flagged.mean()) if len(scores) else float(threshold == 0),
        promised,
        float(wanted) if promised == "recall" else recall,
        float(wanted) if promised == "precision" else precision,
        float(confidence),
        len(scores),
        int(is_positive.sum()),
        n_needed,
        column,
        np.array([evidence.thresholds, evidence.coverages, recalls, precisions]),
        held_out.assumption,
    )


def _for_recall(
    ranked: np.ndarray, related: np.ndarray, n_labels: int, recall: float, confidence: float
) -> tuple[float, int | None]:
    """Misses only grow with the threshold, so it is one of the positives' ``ranked`` scores."""
    fewest = fewest_labels(recall, confidence)
    if not len(ranked):
        return 0.0, round_up(fewest * (n_labels + 1))
    n_rows = np.floor(effective_size(np.ones(len(ranked)), related) + 1e-9)
    if (allowed := allowed_mistakes(n_rows, recall, confidence)) < 0:
        return 0.0, round_up(n_labels * fewest / n_rows)
    return float(ranked[int(allowed * len(ranked) / n_rows + 1e-9)]), None


def _for_precision(
    scores: np.ndarray, evidence: Evidence, precision: float, confidence: float
) -> tuple[float, int | None]:
    """The tests start where the probabilities alone make a pass the likeliest."""
    if not len(scores):
        return np.inf, fewest_labels(precision, confidence)
    ends = np.round(evidence.coverages * len(scores)).astype(int)
    expected = np.cumsum(np.sort(scores)[::-1])[ends - 1] / ends
    allowed = allowed_mistakes(evidence.n_rows, precision, confidence)
    chances = binom.cdf(allowed, evidence.n_rows, np.clip(1 - expected, (1 - precision) / 2, 1))
    first_share = evidence.coverages[np.argmax(chances >= min(chances.max(), 0.95))]
    if (last := certify(evidence, precision, confidence, first_share)) is not None:
        return float(evidence.thresholds[last]) if evidence.coverages[last] < 1 else 0.0, None
    return np.inf, estimate_labels_needed(evidence, precision, confidence, first_share=0.0)


@dataclass(frozen=True, repr=False, eq=False)
class FlagThreshold(Report):
    """The result of :func:`flag_threshold`. Print it; ``to_frame()`` gives its whole curve.

    Parameters
    ----------
    pos_label : str or number
        The class to find.
    threshold : float
        Flag the rows whose probability of ``pos_label`` is at least this.
    share_flagged : float
        About what share of the target's rows reach the threshold.
    promised : {"recall", "precision"}
        Which of the two is guaranteed.
    recall, precision : float
        The guaranteed one as it was asked for, and the other as the held-out rows show it.
    confidence : float
        How sure the guarantee is.
    n_labels, n_positives : int
        How many held-out target rows it rests on, and how many of them are of the class.
    n_labels_needed : int or None
        If they cannot show the guarantee, roughly how many random labels it would take in all.
        ``None`` if they can, or if even the likeliest rows seem to fall short of the precision.
    _column : int
        Private: the position of ``pos_label`` among the classes.
    _curve : ndarray
        Private: the held-out recall and precision at each threshold.
    _assumption : str
        Private: a note to print.

    See Also
    --------
    flag_threshold : Returns this record.
    FlagThresholdDisplay : Draws it.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from easyadapt import EasyAdaptClassifier
    >>> from easyadapt.datasets import make_shifted_domains
    >>> from easyadapt.labeling import flag_threshold
    >>> X, y, sample_domain = make_shifted_domains(n_target=300, random_state=0)
    >>> model = EasyAdaptClassifier(LogisticRegression())
    >>> flags = flag_threshold(model, X, y, sample_domain, pos_label=1, recall=0.9)
    >>> flags.is_flagged([[0.95, 0.05], [0.3, 0.7]]).tolist()
    [False, True]
    """

    pos_label: Any
    threshold: float
    share_flagged: float
    promised: str
    recall: float
    precision: float
    confidence: float
    n_labels: int
    n_positives: int
    n_labels_needed: int | None
    _column: int
    _curve: np.ndarray  # a row each of thresholds, shares flagged, recalls and precisions
    _assumption: str = ""

    def is_flagged(self, probabilities: Any) -> np.ndarray:
        """Mark the rows to flag.

        Parameters
        ----------
        probabilities : array-like of shape (n_samples, n_classes)
            What ``predict_proba`` returns for new target rows, from the model fitted on all rows.

        Returns
        -------
        ndarray of bool of shape (n_samples,)
            True where the probability of ``pos_label`` is at least ``threshold``.
        """
        return read_probabilities(probabilities)[:, self._column] >= self.threshold

    def _title(self) -> str:
        label, sure = repr(self.pos_label), f"with {percent(self.confidence)} confidence"
        guarantee = f"at least {percent(self.precision)} of the flagged rows are {label}"
        if self.promised == "recall":
            guarantee = f"at least {percent(self.recall)} of the {label} rows are flagged"
        if self.n_labels_needed or self.threshold == np.inf:
            which = "every" if self.threshold == 0 else "no"
            return f"Flag {which} row: no other threshold can show that {guarantee}, {sure}."
        shown = show_threshold(self.threshold, np.floor if self.promised == "recall" else np.ceil)
        return (
            f"Flag the rows whose probability of {label} is at least {shown}, about "
            f"{self.share_flagged:.1%} of all. Then {guarantee}, {sure}."
        )

    def _cells(self) -> list[list[str]]:
        thresholds, shares, recalls, precisions = self._curve
        shown = [
            *np.searchsorted(recalls + 1e-9, _RECALLS_SHOWN),
            *np.flatnonzero(shares == self.share_flagged),
        ]
        return [["rows flagged", "probability from", "held-out recall", "held-out precision"]] + [
            [
                f"{shares[i]:.1%}" + " (flag)" * int(shares[i] == self.share_flagged),
                show_threshold(thresholds[i]),
                f"{recalls[i]:.0%}",
                f"{precisions[i]:.0%}",
            ]
            for i in sorted(set(shown) - {len(shares)})
        ]

    def _notes(self) -> list[str]:
        other = "precision" if self.promised == "recall" else "recall"
        note = f"The {other} is then about {getattr(self, other):.0%}, which is no guarantee."
        if self.n_labels_needed:
            note = (
                f"The labels are too few. It would take about {self.n_labels_needed:,} random "
                "target labels in all."
            )
        elif self.threshold == np.inf:
            note = "Even the likeliest rows do not look precise enough. Try a lower precision."
        return [
            note,
            f"This rests on {self.n_labels:,} labelled target rows, {self.n_positives:,} of them "
            f"{self.pos_label!r}, which must be a random sample. {self._assumption}".strip(),
        ]

    def _records(self) -> list[dict[str, Any]]:
        names = "threshold", "share_flagged", "recall", "precision"
        rows = self._curve.T.tolist() or [[np.inf, 0, 0, np.nan]]
        return [dict(zip(names, row, strict=True)) for row in rows]
