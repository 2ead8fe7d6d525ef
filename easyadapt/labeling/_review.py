"""Which predictions are safe to act on, judged on held-out target rows."""

from typing import Any

from easyadapt._core import check_number
from easyadapt.labeling._held_out import HeldOut, read_for
from easyadapt.labeling._record import ReviewThreshold, make_record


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
    n_jobs: int | None = None,
) -> ReviewThreshold:
    """Find the probability above which predictions are accurate enough to act on unreviewed.

    Clones of the model predict the labelled target rows in five folds. Exact binomial tests then
    go from the surest predictions to ever more of them, and stop at the first that fails.

    The promise is for the model fitted on all rows: among new target rows whose top probability
    reaches the threshold, ``predict`` is right at least ``accuracy`` of the time. It holds with
    about the probability ``confidence``, if the target's labelled rows are a random sample.

    Parameters
    ----------
    model : classifier with ``predict_proba``
        One of this library's, also in a Pipeline or a search. It need not be fitted, and is left
        as it is.
    X, y, sample_domain
        The stacked training set. ``sample_domain`` is not needed with ``domain_column``.
    accuracy : float, default=0.95
        How often the predictions that you act on must be right.
    confidence : float, default=0.9
        How sure of that you want to be.
    chosen : array-like of bool of shape (n_samples,), default=None
        The rows whose labels a model asked for. They train, but are no evidence.
    groups, times : array-like of shape (n_samples,), default=None
        See :ref:`related-rows`. The promise is then for new groups, or for later rows.
    n_jobs : int, default=None
        Number of folds fitted in parallel.

    Returns
    -------
    ReviewThreshold
        If the labels cannot show the accuracy, its threshold is infinite and its coverage 0.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from easyadapt import EasyAdaptClassifier
    >>> from easyadapt.datasets import make_shifted_domains
    >>> from easyadapt.labeling import review_threshold
    >>> X, y, sample_domain = make_shifted_domains(n_target=300, random_state=0)
    >>> model = EasyAdaptClassifier(LogisticRegression())
    >>> review_threshold(model, X, y, sample_domain, accuracy=0.8)
    Act on ...
    """
    check_number("accuracy", accuracy, above=0, below=1)
    check_number("confidence", confidence, above=0, below=1)
    per_row = {"chosen": chosen, "groups": groups, "times": times}
    rows = read_for("review_threshold", model, X, y, sample_domain, **per_row)
    return make_record(HeldOut.predict(model, X, rows, n_jobs), accuracy, confidence)
