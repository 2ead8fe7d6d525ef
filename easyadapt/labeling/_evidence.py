"""A classifier's predictions for held-out target rows, and what they show of its accuracy."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import beta, binom
from sklearn.base import is_classifier

from easyadapt._core import Rows, as_rows, check_n_jobs, meta
from easyadapt._resampling import (
    check_enough_groups,
    make_folds,
    predict_out_of_fold,
    read_for,
    relate,
    with_classes_of,
)
from easyadapt._stored import stored_as

_N_FOLDS = 5

#: The tests start at this share of the rows, or once one could pass with so many mistakes.
#: Earlier, a single unlucky row would end them; later, a small sure share would go unnoticed.
_FIRST_SHARE, _MISTAKES_AT_THE_START = 0.15, 20
#: The chance of success that an estimate of the labels needed aims at.
_GOOD_ODDS = 0.7


def read_evidence(name: str, model: Any, X: Any, y: Any, domains: Any, **per_row: Any) -> Rows:
    """The rows on which the function ``name`` will test a classifier's probabilities."""
    _check_model(model)
    rows = relate(*read_for(name, model, X, y, domains, **per_row))[0]
    return with_classes_of(model, as_rows(X), rows)


@dataclass(frozen=True)
class HeldOut:
    rows: Rows
    y: np.ndarray
    predicted: np.ndarray
    proba: np.ndarray
    related: np.ndarray
    assumption: str = ""  # on which the model says that they rest

    @classmethod
    def predict(cls, model: Any, X: Any, rows: Rows, n_jobs: int | None = None) -> "HeldOut":
        """No row is predicted if there are not even two to share out."""
        check_n_jobs(n_jobs)
        tested = np.flatnonzero(rows.testable)
        if rows.groups is not None and len(tested):
            check_enough_groups(rows.clusters[tested], "randomly labelled target rows")
        if len(np.unique(rows.clusters[tested])) < 2:
            return cls(rows, rows.y[:0], rows.y[:0], np.zeros((0, rows.n_classes)), tested[:0])
        folds = make_folds(rows, tested, _N_FOLDS, np.random.default_rng(0))
        model, methods = meta.configured(model, seed=0), ["predict", "predict_proba"]
        tested, responses = predict_out_of_fold(model, as_rows(X), rows, folds, methods, n_jobs)
        assumption = getattr(meta.convention_of(model), "_assumption", "")
        y, related = rows.labels_of(tested), rows.clusters[tested]
        return cls(rows, y, responses["predict"], responses["predict_proba"], related, assumption)


def _check_model(model: Any) -> None:
    last = meta.final_step(model)
    if not (meta.is_estimator(last) and is_classifier(last)):
        raise ValueError(
            f"model must be a classifier; got {model!r:.100}. For numbers, the self-tuning "
            "regressors have predict_interval."
        )
    if not hasattr(model, "predict_proba"):
        raise ValueError(
            f"The threshold is a probability, but this {type(last).__name__} has no predict_proba. "
            "Use AutoAdaptClassifier, loss='log_loss' or a learner with probabilities."
        )
    if not any(map(meta.needs_fitting, meta.steps_of(model)[-1:])):
        raise ValueError(
            "A frozen model cannot be refitted in folds, so it would be judged on rows that it "
            "may have learnt. Pass the model itself."
        )


@stored_as("evidence")
@dataclass(frozen=True)
class Evidence:
    """The rows at or above each threshold, for each probability that occurs, from the highest."""

    thresholds: np.ndarray
    coverages: np.ndarray
    error_rates: np.ndarray
    n_rows: np.ndarray  # how many independent rows they are worth

    @classmethod
    def collect(
        cls, top_proba: np.ndarray, is_right: np.ndarray, related: np.ndarray
    ) -> "Evidence":
        """Rows with the same entry in ``related`` all count in a rate, but are less evidence."""
        order = np.argsort(-top_proba, kind="stable")
        top_proba, related, counts = top_proba[order], related[order], np.arange(1, len(order) + 1)
        by_group = np.argsort(related, kind="stable")
        n_earlier = np.empty_like(counts)
        n_earlier[by_group] = counts - 1 - np.searchsorted(related[by_group], related[by_group])
        effective = counts**2 // np.cumsum(2 * n_earlier + 1)  # Kish's effective sample size
        ends = np.flatnonzero(np.diff(top_proba, append=-np.inf))  # no threshold splits a tie
        error_rates = np.cumsum(~is_right[order]) / counts
        return cls(top_proba[ends], counts[ends] / len(order), error_rates[ends], effective[ends])

    @property
    def n_wrong(self) -> np.ndarray:
        return np.ceil(self.n_rows * self.error_rates - 1e-9)

    def lowest_accuracies(self, confidence: float) -> np.ndarray:
        """Clopper and Pearson's exact lower bound at each threshold, taken alone."""
        n_right = self.n_rows - self.n_wrong
        return np.nan_to_num(beta.ppf(1 - confidence, n_right, self.n_wrong + 1))

    def overall_interval(self, confidence: float) -> tuple[float, float]:
        """Clopper and Pearson's two-sided interval for the accuracy on all rows."""
        tail, n_wrong = (1 - confidence) / 2, self.n_wrong[-1]
        highest = beta.isf(tail, self.n_rows[-1] - n_wrong + 1, n_wrong) if n_wrong else 1.0
        return float(self.lowest_accuracies(1 - tail)[-1]), float(highest)


def certify(
    evidence: Evidence, accuracy: float, confidence: float, first_share: float = _FIRST_SHARE
) -> int | None:
    """The last threshold to pass in a sequence of exact binomial tests, or ``None``.

    The sequence depends on the probabilities alone, and ends at the first failure. A wrong
    guarantee thus needs the first threshold that lacks the accuracy to pass, and one test's risk
    covers all.
    """
    allowed = allowed_mistakes(evidence.n_rows, accuracy, confidence)
    # A test that allows no more mistakes than the one before could only end the sequence early.
    is_tested = np.diff(np.maximum.accumulate(allowed), prepend=-1) > 0
    is_tested &= (evidence.coverages >= first_share) | (allowed >= _MISTAKES_AT_THE_START)
    is_tested[-1:] = True
    sequence = np.flatnonzero(is_tested)
    n_passed = np.argmin(np.r_[evidence.n_wrong[sequence] <= allowed[sequence], False])
    return int(sequence[n_passed - 1]) if n_passed else None


def allowed_mistakes(n_rows: np.ndarray, accuracy: float, confidence: float) -> np.ndarray:
    """The most mistakes among so many rows that still show the accuracy; -1 if none do."""
    most = binom.ppf(1 - confidence, n_rows, 1 - accuracy)
    return most - (binom.cdf(most, n_rows, 1 - accuracy) > 1 - confidence)


def fewest_labels(accuracy: float, confidence: float) -> int:
    """How many rows it takes if all of them are right."""
    return int(np.ceil(np.log(1 - confidence) / np.log(accuracy)))


def estimate_labels_needed(
    evidence: Evidence, accuracy: float, confidence: float, first_share: float = _FIRST_SHARE
) -> int | None:
    """Roughly how many labels would show the accuracy; ``None`` if it seems out of reach."""
    fewest = fewest_labels(accuracy, confidence)
    if not len(evidence.n_rows):
        return fewest
    # Half a mistake is added, since the best-looking threshold owes some of its looks to luck.
    rates = (evidence.n_wrong + 0.5) / (evidence.n_rows + 1 / (1 - accuracy))
    promising = np.flatnonzero((evidence.coverages >= first_share) & (rates < 1 - accuracy))
    promising = promising[:: len(promising) // 50 + 1]
    totals = np.ceil(max(1.25 * evidence.n_rows[-1], fewest) * 1.2 ** np.arange(26))
    n_rows = np.floor(totals[:, None] * evidence.coverages[promising])
    chances = binom.cdf(allowed_mistakes(n_rows, accuracy, confidence), n_rows, rates[promising])
    enough = totals[(chances >= _GOOD_ODDS).any(axis=1)]
    return round_up(enough[0]) if len(enough) else None


def round_up(number: float) -> int:
    """To two digits, for an estimate."""
    unit = 10 ** max(int(np.log10(number)) - 1, 0)
    return int(np.ceil(number / unit) * unit)
