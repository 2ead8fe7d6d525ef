"""The source model on the training rows: its predictions and classes, and whether it saw them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.stats import rankdata

from easyadapt._core import Rows, list_values, same_names, take_rows
from easyadapt._features import as_table
from easyadapt._resampling import as_outputs
from easyadapt.auto._pretrained._changes import Watch
from easyadapt.auto._pretrained._members import SourcePredictions
from easyadapt.auto._pretrained._source_model import SourceFormat
from easyadapt.auto._stacking import Labels, LabelShift, Scoring, defaults, describe_mapping

ASSUMPTION = (
    "This assumes that source_model was not trained on the labelled rows. If it was, held-out "
    "errors, intervals and thresholds are too optimistic."
)
#: The evidence that it takes: in standard errors, and as the chance of being the surer row.
_CLEAR_EVIDENCE, _CLEAR_EFFECT = 3.5, 0.07


def query_training_rows(
    model: Any, X: Any, rows: Rows, declared: np.ndarray | None, rng: np.random.Generator
) -> tuple[Any, Rows, SourceFormat, Watch]:
    """Predictions may be paid for, so the rows that no member would use are dropped first."""
    is_used = rows.weights > 0
    unlabeled = np.flatnonzero(~rows.labeled & is_used)
    is_used[rng.permutation(unlabeled)[defaults.MOST_UNLABELED :]] = False
    if not is_used.all():
        X, rows = take_rows(X, is_used), rows.subset(is_used)
    as_table(X)  # refuses what cannot be read
    classes = rows.classes if declared is None else declared
    is_queried = rows.labeled | (classes is not None or rows.labeled.sum() < 2)
    queried, watch = X if is_queried.all() else take_rows(X, is_queried), Watch(model)
    source, found = SourceFormat.find(model, queried, classes)
    watch.remember(model, queried, found)

    predictions = np.full((len(is_queried), found.shape[1]), source.center)
    predictions[is_queried] = found
    if source.classes is not None:
        rows = rows.with_classes(
            _join_classes(source.classes, rows) if declared is None else declared
        )
    rows = replace(rows, source_predictions=predictions)
    check_no_overlap(rows)
    return X, rows, source, watch


def _join_classes(of_source: np.ndarray, rows: Rows) -> np.ndarray:
    """The source model's classes and the labels', unless the labels have other names."""
    seen = np.unique(rows.y) if rows.classes is None else rows.classes
    is_new = ~same_names(of_source, seen).any(axis=1)
    if not len(seen):
        return np.unique(of_source.tolist())
    if not is_new.any() or (is_new.all() and len(seen) > 1):
        return seen
    others = np.array(of_source[is_new].tolist())
    if others.dtype.kind == "U" and seen.dtype.kind != "U":
        raise ValueError(
            f"y holds {list_values(seen)}, but the source model's classes are "
            f"{list_values(of_source)}. List the classes that y can take in target_classes."
        )
    return np.union1d(seen, others.astype(str if seen.dtype.kind == "U" else seen.dtype))


@dataclass(frozen=True)
class Followed:
    """What takes the place of a stack when there are too few labels for one."""

    member: SourcePredictions
    offsets: np.ndarray
    decision_offsets: np.ndarray
    class_prior: np.ndarray | None = None
    shift: LabelShift | None = None


def follow_source_model(
    rows: Rows, source: SourceFormat, scoring: Scoring, class_prior: np.ndarray | None
) -> Followed:
    """The source model as it is, moved only to the user's ``class_prior`` and ``scoring``."""
    member = SourcePredictions(is_same=source.same_names(rows.classes)).fit(rows, Labels.of(rows))
    if source.classes is None or rows.classes is None:
        return Followed(member, np.zeros(1), np.zeros(1))
    if rows.n_classes < 2:
        raise ValueError(
            f"The source model gave only {list_values(rows.classes)} for these rows. List all "
            "classes in target_classes."
        )
    if member.mapping_.any(axis=0).sum() < 2:
        raise ValueError(
            "Without labels, nothing says how the source model's classes "
            f"{list_values(source.classes)} map onto {list_values(rows.classes)}. Label some rows "
            "of each class."
        )
    scores = member.scores(rows)
    proportions = np.average(scoring.probabilities(scores), axis=0, weights=rows.weights)
    class_prior = proportions if class_prior is None else class_prior
    offsets, decision_offsets = as_outputs(np.log(class_prior / proportions)), np.zeros(1)
    if scoring.moves_decisions:
        decision_offsets = scoring.decision_offsets(scores + offsets, rows.weights)
    return Followed(member, offsets, decision_offsets, class_prior, LabelShift(proportions, False))


def describe_source_mapping(rows: Rows, source: SourceFormat) -> tuple[Any, list[str]]:
    """``class_mapping_``, and sentences on it."""
    if source.classes is None or rows.classes is None:
        return None, []
    member = SourcePredictions(is_same=source.same_names(rows.classes)).fit(rows, Labels.of(rows))
    return describe_mapping(member.mapping_, source.classes, rows.classes)


def check_no_overlap(rows: Rows) -> None:
    """Refuse a classifier that is surer of the labelled rows than of the unlabelled ones, and errs
    on under half as many of them as it expects to on those.

    A rank-sum test compares the rows within each predicted class, where label shift would make it
    surer of one class and less sure of another.
    """
    proba, tested, unlabeled = np.asarray(rows.source_predictions), rows.testable, ~rows.labeled
    if rows.classes is None or rows.is_voted or not (tested.any() and unlabeled.any()):
        return
    predicted, confidence = proba.argmax(axis=1), proba.max(axis=1).round(9)
    ranks, n_right, evidence = np.zeros(len(proba)), 0, []
    for label in np.unique(predicted[tested]):
        among = (predicted == label) & (tested | unlabeled)
        ranks[among] = rankdata(confidence[among]) / (among.sum() + 1) - 0.5
        n_right += int(np.unique(rows.labels_of(among & tested), return_counts=True)[1].max())
        evidence.append(_in_standard_errors(ranks[among], tested[among]))
    is_surer = (
        _in_standard_errors(ranks[tested | unlabeled], tested[tested | unlabeled]) > _CLEAR_EVIDENCE
        and ranks[tested].mean() - ranks[unlabeled].mean() > _CLEAR_EFFECT
        and min(evidence) > -2
    )
    accuracy, expected = n_right / tested.sum(), confidence[unlabeled].mean()
    if is_surer and 1 - accuracy < (1 - expected) / 2:
        raise ValueError(
            "source_model seems to have been trained on the labelled rows: it is far surer of them "
            f"than of the unlabelled ones, and right on {accuracy:.0%} where its probabilities for "
            f"those promise {expected:.0%}. No held-out error would hold. Label rows that it has "
            "never seen, or mark the seen ones with chosen=, so that they only train."
        )


def _in_standard_errors(ranks: np.ndarray, is_tested: np.ndarray) -> float:
    """The sum of the tested rows' centred ranks, against drawing as many at random."""
    variance = ranks.var() * is_tested.sum() * (1 - is_tested.mean())
    return float(ranks[is_tested].sum() / np.sqrt(variance)) if variance else 0.0
