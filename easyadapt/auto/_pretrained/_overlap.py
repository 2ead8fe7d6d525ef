"""Whether a source model was trained on the labelled rows, which makes them useless as a test."""

import numpy as np
from scipy.stats import rankdata

from easyadapt._core import Rows

ASSUMPTION = (
    "This assumes that source_model was not trained on the labelled rows. If it was, held-out "
    "errors, intervals and thresholds are too optimistic."
)
#: The evidence that it takes: in standard errors, and as the chance of being the surer row.
_CLEAR_EVIDENCE, _CLEAR_EFFECT = 3.5, 0.07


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
        n_right += np.unique(rows.labels_of(among & tested), return_counts=True)[1].max()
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
