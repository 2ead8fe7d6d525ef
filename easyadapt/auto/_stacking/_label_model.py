"""What each labeller's votes say of the true class, as the gold rows show it (Dawid and Skene)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import gammaln, logsumexp, softmax

from easyadapt._core import Rows, check_classes, same_names
from easyadapt._resampling import effective_size, wilson_interval
from easyadapt.auto._stacking import _defaults as defaults
from easyadapt.auto._stacking._member import Labels
from easyadapt.pabi import mutual_information

#: The prior chances that a labeller is useless, means the classes that it names, or has another
#: relation to them, as reversed or coarser classes do; and as how many rows each prior counts.
_CHANCES, _PRIOR_ROWS = np.array([0.3, 0.5, 0.2]), np.array([1e4, 4.0, 1.5])
#: The prior odds that a labeller which means its names is right, and not wrong in any way.
_ODDS_OF_A_NAME = 4.0
_CLEAR_EVIDENCE = 2.0


@dataclass(frozen=True)
class Confusion:
    """One labeller's Dirichlet posterior. Its last possible vote is an abstention."""

    votes: np.ndarray
    truth: np.ndarray  # each row's weight in its gold class, (rows, classes)
    pseudo_counts: np.ndarray  # (hypotheses, classes, votes)
    log_evidence: np.ndarray  # of each hypothesis, with its prior chance

    @classmethod
    def fit_each(cls, rows: Rows, y: np.ndarray, is_gold: np.ndarray) -> list["Confusion"]:
        weak, classes, found = rows.weak, np.asarray(rows.classes), []
        truth = (y[:, None] == np.arange(len(classes))) * is_gold[:, None].astype(float)
        for values, votes in zip(weak.values, weak.votes.T, strict=True) if weak else ():
            votes = votes % (len(values) + 1)
            usual = np.bincount(votes[rows.is_target | is_gold], minlength=len(values) + 1) + 1e-6
            is_same = np.c_[same_names(classes, values), np.zeros(len(classes))]
            tilt = (_ODDS_OF_A_NAME * max(len(classes) - 1, 1)) ** (
                is_same - is_same.any(axis=0) / 2
            )
            prior = usual * np.array([0 * tilt + 1, tilt, 0 * tilt + 1])
            prior *= _PRIOR_ROWS[:, None, None] / prior.sum(axis=2, keepdims=True)
            counts = prior + [np.bincount(votes, column, len(usual)) for column in truth.T]
            found.append(
                cls(votes, truth, counts, np.log(_CHANCES) + _log_beta(counts) - _log_beta(prior))
            )
        return found

    @property
    def log_odds_of_use(self) -> float:
        """By how much the gold rows favour its being of use, as a log Bayes factor."""
        return float(logsumexp(self.log_evidence) - self.log_evidence[0] + np.log(_CHANCES[0]))

    def log_likelihood(self) -> np.ndarray:
        """log P(vote | class) for each row. A gold row's own label is left out of its counts."""
        chances = np.zeros_like(self.truth)
        for belief, counts in zip(softmax(self.log_evidence), self.pseudo_counts, strict=True):
            chances += (
                belief * (counts.T[self.votes] - self.truth) / (counts.sum(axis=1) - self.truth)
            )
        return np.log(chances)

    def joint(self) -> np.ndarray:
        """The probability of each class and vote."""
        given_class = self.pseudo_counts / self.pseudo_counts.sum(axis=2, keepdims=True)
        joint = np.tensordot(softmax(self.log_evidence), given_class, 1)
        return joint * (self.truth.sum(axis=0)[:, None] + 0.5)


def _log_beta(counts: np.ndarray) -> np.ndarray:
    return gammaln(counts).sum(axis=(1, 2)) - gammaln(counts.sum(axis=2)).sum(axis=1)


def weak_log_likelihood(
    rows: Rows, y: np.ndarray, is_gold: np.ndarray, support: np.ndarray | float = 0.0
) -> np.ndarray:
    """Of all votes on a row, under each class, as if the labellers were independent.

    ``support`` is further evidence against each labeller's being useless, as a log Bayes factor.
    """
    found = Confusion.fit_each(rows, y, is_gold)
    for confusion, against in zip(found, np.broadcast_to(support, len(found)), strict=True):
        confusion.log_evidence[0] -= against
    return np.sum([confusion.log_likelihood() for confusion in found], axis=0)


def find_support(rows: Rows, predicted: np.ndarray) -> np.ndarray | None:
    """Each labeller's ``support``, or None if the weak labels are of no use.

    A hundred gold rows can make a fair labeller look random. But votes that go with a gold-trained
    model's ``predicted`` classes for thousands of unlabelled rows cannot be.
    """
    y = Labels.of(rows).y
    y[~rows.labeled] = predicted
    by_gold, by_model = (
        np.array([each.log_odds_of_use for each in Confusion.fit_each(rows, y, among)])
        for among in (rows.testable, ~rows.labeled)
    )
    odds = by_gold + (support := np.maximum(by_model, 0))
    is_of_use = max(odds.sum(), odds.max() - np.log(len(odds))) > _CLEAR_EVIDENCE
    return support if is_of_use else None


def vote_for_lack_of_gold(rows: Rows, declared: np.ndarray | None) -> tuple[Rows, list[str]]:
    """With too few gold labels to validate on, label the rows by a majority of the labellers.

    Those that the gold labels speak against have no vote.
    """
    if (weak := rows.weak) is None or rows.testable.sum() >= defaults.FEWEST_TO_VALIDATE:
        return rows, []
    classes, heard = np.asarray(rows.classes), np.ones(len(weak.names), dtype=bool)
    if len(classes):
        evidence = np.array([each.log_evidence for each in _fit_on_gold(rows, rows.labeled)])
        heard = evidence.argmax(axis=1) == 1
    for values in weak.values if declared is None and rows.is_target.all() else ():
        if not len(classes):
            classes = values
        elif values.dtype.kind == classes.dtype.kind:  # so few gold labels may lack a class
            classes = np.union1d(classes, values[~same_names(values, classes).any(axis=1)])
    voted = rows.with_majority_vote(classes if declared is None else declared, heard)
    voted = voted.with_classes(check_classes(voted.y))
    if not (n_voted := np.sum(voted.labeled & ~rows.labeled)):
        return voted, ["No labeller that the gold labels support names a class, so none was used."]
    note = f"With so few gold labels, the labellers' majority vote labelled {n_voted:,} rows."
    return replace(voted, is_voted=True), [note]


def _fit_on_gold(rows: Rows, is_gold: np.ndarray) -> list[Confusion]:
    return Confusion.fit_each(rows, Labels.of(rows).y, is_gold & (rows.weights > 0))


def describe_labelers(rows: Rows) -> tuple[list[dict[str, Any]], list[str]]:
    """``labelers_``, and a sentence on each."""
    if rows.weak is None:
        return [], []
    weak, records, sentences = rows.weak, [], []
    is_known = len(np.unique(rows.labels_of(rows.testable))) > 1
    confusions, y = _fit_on_gold(rows, rows.testable) if is_known else [], Labels.of(rows).y
    for j, (name, votes) in enumerate(zip(weak.names, weak.votes.T, strict=True)):
        accuracy, interval, informativeness = np.nan, (0.0, 1.0), np.nan
        coverage, tested = float(np.mean(votes[rows.is_target] >= 0)), rows.testable & (votes >= 0)
        sentence = f"The labeller {name!r} votes on {coverage:.0%} of the rows"
        if is_known and tested.any():
            is_right = same_names(weak.values[j], np.asarray(rows.classes))
            if not is_right.any():  # in other classes, each true one has its likeliest vote
                is_right = (joint := confusions[j].joint()[:, :-1].T) == joint.max(axis=0)
            weights = rows.weights[tested] + 1e-300
            accuracy = float(np.average(is_right[votes[tested], y[tested]], weights=weights))
            interval = wilson_interval(accuracy, effective_size(weights, rows.clusters[tested]))
            sentence += f", and is right on {accuracy:.0%} ({interval[0]:.0%} to {interval[1]:.0%})"
        if is_known:
            informativeness = mutual_information(confusions[j].joint())
            sentence += f". Its PABI informativeness is {informativeness:.2f}"
        records.append(
            {"name": name, "coverage": coverage, "accuracy": accuracy}
            | {"accuracy_interval": interval, "informativeness": informativeness}
        )
        sentences.append(f"{sentence}.")
    return records, sentences
