"""Label mapping: how the sources' classes map onto the target's, as its labels show it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax

from easyadapt._core import Rows, list_values, same_names
from easyadapt._resampling import per_class

_EM_STEPS = 10
#: Scores that are no log-odds are scaled to this typical margin between a row's best two.
_TYPICAL_MARGIN = 2.0
#: The names agree with the labels on the whole, or contradict them, from so many standard errors.
_AGREEMENT = 1.5
#: If they agree, it takes so many rows to overrule a name; in doubt, so many over all classes.
_ROWS_AGAINST_A_NAME = 10.0
#: A source class that this many rows speak for counts half.
_ROWS_FOR_HALF = 0.5
#: Smaller proportions of a source class are taken for confusion, not for a split.
_SMALLEST_SHARE = 0.15


def learn_mapping(
    proba: np.ndarray, y: np.ndarray, weights: np.ndarray, is_same: np.ndarray
) -> np.ndarray:
    """The share of each source class (a row) that goes to each target class (a column).

    ``proba`` is what a model of the sources says of target rows with the labels ``y``, and
    ``is_same`` marks equal names. A row sums to less than 1 as far as its class is in doubt.
    """
    if not weights.any():
        return is_same.astype(float)
    truth = (y[:, None] == np.arange(is_same.shape[1])) * weights[:, None]
    counts = _count_pairs(proba, y, truth)
    excess = counts - np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    named = is_same & ~_is_overruled(proba, truth, excess, is_same)[:, None]
    # A class that keeps its name may still be split with a new one, but not with a named one.
    support = np.maximum(excess, 0) * ~np.outer(named.any(axis=1), named.any(axis=0))
    support[named] = counts[named] + _ROWS_AGAINST_A_NAME
    proportions = _normalize(support**2)
    proportions = _normalize(
        proportions * (proportions >= np.minimum(_SMALLEST_SHARE, proportions.max(1))[:, None])
    )
    n_rows = np.sum(support * proportions, axis=1)
    return proportions * np.where(named.any(axis=1), 1, n_rows / (n_rows + _ROWS_FOR_HALF))[:, None]


def _count_pairs(proba: np.ndarray, y: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """How many rows of each target class belong to each source class.

    EM finds each target class as a mixture of source classes. It reads likelihood ratios, not
    probabilities, so label shift is not mistaken for a change of meaning.
    """
    weights = truth.sum(axis=1)
    ratios = proba / (weights @ proba + 0.5) + 1e-12
    counts = np.ones((proba.shape[1], truth.shape[1]))
    for _ in range(_EM_STEPS):
        counts = _normalize(ratios * (counts.T[y] + 1e-3)).T @ truth
    return counts


def _is_overruled(
    proba: np.ndarray, truth: np.ndarray, excess: np.ndarray, is_same: np.ndarray
) -> np.ndarray:
    """Mark the source classes whose rows avoid the target class of their name, for another."""
    weights = truth.sum(axis=1)
    products = ((proba - weights @ proba / weights.sum()) @ is_same) * (
        truth - np.outer(weights, truth.sum(axis=0) / weights.sum())
    )
    agreement = products.sum(axis=1)
    evidence = agreement.sum() / (np.linalg.norm(agreement) or 1)
    # By classes too, or one large class that kept its name by chance would speak for all.
    is_named = truth.any(axis=0) & is_same.any(axis=0)
    do_most_agree = 2 * np.sum(products.sum(axis=0)[is_named] > 0) >= is_named.sum()
    do_agree = evidence > _AGREEMENT and do_most_agree
    n_needed = _ROWS_AGAINST_A_NAME / (1 if do_agree else is_same.shape[1])
    is_below_chance = np.sum((proba @ is_same) * truth) < weights.sum() / 2 / len(is_same)
    n_needed *= not (evidence < -_AGREEMENT and is_below_chance)
    is_overruled = (is_same @ products.sum(axis=0) <= 0) & (excess.max(axis=1) > n_needed)
    # A labelled class that no other would take over was only confused, as neighbours often are.
    while do_most_agree:
        taken = excess[is_overruled | ~is_same.any(axis=1)].argmax(axis=1)
        is_left = truth.any(axis=0) & ~np.isin(np.arange(truth.shape[1]), taken)
        if not (is_kept := is_overruled & is_same[:, is_left].any(axis=1)).any():
            break
        is_overruled &= ~is_kept
    return is_overruled


def _normalize(table: np.ndarray) -> np.ndarray:
    return table / np.maximum(table.sum(axis=1, keepdims=True), 1e-300)


def scale_of_scores(scores: np.ndarray) -> float:
    """What turns scores of any size into plausible log-odds."""
    best = np.sort(per_class(scores), axis=1)[:, -2:]
    return _TYPICAL_MARGIN / (float(np.mean(np.diff(best))) or _TYPICAL_MARGIN)


@dataclass(frozen=True)
class Relabeller:
    """Gives source rows the target's classes, by the mapping that some of its labels show."""

    rows: Rows  # with each domain's labels as they were given
    source_classes: np.ndarray
    classes: np.ndarray
    proba: np.ndarray  # of the source classes, for each labelled target row

    @classmethod
    def fit(
        cls,
        rows: Rows,
        classes: np.ndarray,
        fit_and_score: Callable[[Rows, np.ndarray], np.ndarray],
    ) -> "Relabeller":
        """``fit_and_score`` fits a model to some rows' labels, and scores the rows at positions."""
        source_classes = np.unique(rows.labels_of(~rows.is_target))
        tested = np.flatnonzero(rows.labeled_target)
        proba = np.ones((len(tested), len(source_classes)))
        if len(tested) and len(source_classes) > 1:
            sources = replace(rows.without_labels(rows.is_target), classes=source_classes)
            scores = fit_and_score(sources, tested)
            proba = softmax(per_class(scores) * scale_of_scores(scores), axis=1)
        return cls(rows, source_classes, classes, proba)

    def mapping(self, weights: np.ndarray) -> np.ndarray:
        """By the target's labels that have some of these weights, one for each row."""
        tested = self.rows.labeled_target
        y = np.searchsorted(self.classes, self.rows.labels_of(tested))
        is_same = same_names(self.source_classes, self.classes)
        return learn_mapping(self.proba, y, weights[tested], is_same)

    def relabel(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each source row's position among the target's classes, and how far to believe it."""
        given = np.searchsorted(self.source_classes, self.rows.labels_of(~self.rows.is_target))
        ends = np.cumsum(self.mapping(weights), axis=1)[given]
        # The rows of a class that is split are dealt out evenly, the same way in every fold.
        places = (np.arange(len(given)) * (5**0.5 - 1) / 2 % 1) * ends[:, -1]
        return np.argmax(ends > places[:, None], axis=1), ends[:, -1]


def describe_mapping(
    mapping: np.ndarray, source_classes: np.ndarray, classes: np.ndarray
) -> tuple[dict[Any, dict[Any, float]], list[str]]:
    """``class_mapping_``, and sentences on the classes that do not simply keep their name."""
    proportions, is_same = _normalize(mapping), same_names(source_classes, classes)
    table = {
        source: {name: share for name, share in zip(classes.tolist(), row, strict=True) if share}
        for source, row in zip(source_classes.tolist(), proportions.round(2).tolist(), strict=True)
    }
    is_kept = np.sum(proportions * is_same, axis=1) == 1
    moves = [
        f"{source!r} to {' and '.join(map(repr, table[source]))}"
        for source in source_classes[~is_kept & proportions.any(axis=1)].tolist()
    ]
    sentences = []
    if moves:
        more = f"; and {len(moves) - 10} more, in class_mapping_" if len(moves) > 10 else ""
        sentences.append(f"The labels map the source's classes: {'; '.join(moves[:10])}{more}.")
    if len(unused := source_classes[~proportions.any(axis=1)]):
        sentences.append(f"No target class was found for the source's {list_values(unused)}.")
    if len(new := classes[~proportions.any(axis=0)]):
        sentences.append(f"Only the target's labels can teach the classes {list_values(new)}.")
    return table, sentences
