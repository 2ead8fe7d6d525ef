"""The copies of unlabelled rows that turn agreement into an ordinary loss (section 3.3)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from easyadapt._core import Domain, Layout, as_rows, count_rows, lay_out, read_rows, take_rows


@dataclass(frozen=True)
class CopyMarker:
    """The domain of a copy: a target row on which ``source`` must agree with ``target``."""

    source: Domain
    target: Domain | None


def label_copies(y: np.ndarray, layout: Layout, copy_labels: np.ndarray) -> np.ndarray:
    """Extend the labelled rows' ``y`` by giving the copies each of ``copy_labels`` in turn."""
    copies = np.tile(copy_labels, layout.is_copy.sum() // len(copy_labels))
    return np.concatenate([y, copies]) if len(y) else copies


def duplicate_unlabeled(
    X: Any,
    y: ArrayLike,
    sample_domain: ArrayLike,
    *,
    task: str = "classification",
    target_domain: Domain | None = None,
    unlabeled_label: str | float | None = None,
    sample_weight: ArrayLike | None = None,
) -> tuple[Any, ...]:
    """Replace each unlabelled row by one copy per label and source, for EA++ by hand.

    A step of a Pipeline cannot add rows, so this comes before a Pipeline that starts with
    :class:`EasyAdaptPlusPlus`. Vectorise first, since copies would distort IDF and ``min_df``;
    switch the learner's intercept off; and never cross-validate the copies. With more than two
    classes the copies suit multinomial learners only. :class:`EasyAdaptClassifier` sees to all
    of that itself.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        Stacked rows.
    y : array-like of shape (n_samples,)
        Labels, missing on unlabelled rows.
    sample_domain : array-like of shape (n_samples,)
        Domain of each row.
    task : {"classification", "regression"}, default="classification"
        For regression each source gets two copies with outcome 0, which weigh as much as the
        two copies of a binary problem.
    target_domain : str or int, default=None
        The target, if its name does not say so.
    unlabeled_label : str or int, default=None
        A label that marks unlabelled rows, besides NaN and ``None``.
    sample_weight : array-like of shape (n_samples,), default=None
        If given, the weights of the returned rows are returned as a fourth value.

    Returns
    -------
    X : array-like or sparse matrix of shape (n_rows, n_features)
        The labelled rows, then the copies.
    y : ndarray of shape (n_rows,)
        Their labels, none missing.
    sample_domain : ndarray of shape (n_rows,)
        Their domains, with the copies marked for :class:`EasyAdaptPlusPlus`. Treat it as opaque.

    See Also
    --------
    EasyAdaptPlusPlus : Augment the rows that this returns.
    EasyAdaptClassifier : EA++ in one estimator, which makes the copies itself.

    References
    ----------
    Daumé III, Kumar and Saha (2010). Co-regularization based semi-supervised domain adaptation.
    NIPS.

    Examples
    --------
    >>> from easyadapt import duplicate_unlabeled
    >>> X, y, domain = duplicate_unlabeled(
    ...     [[1.0], [2.0], [3.0]], [-1, 1, None], ["source", "source", "target"]
    ... )
    >>> X, y
    ([[1.0], [2.0], [3.0], [3.0]], array([-1,  1, -1,  1]))
    """
    X = as_rows(X)
    rows = read_rows(
        count_rows(X),
        y,
        sample_domain,
        task=task,
        target_domain=target_domain,
        unlabeled_label=unlabeled_label,
        sample_weight=sample_weight,
    )
    copy_labels = np.zeros(2) if rows.classes is None else rows.classes
    layout = lay_out(rows, len(copy_labels))
    names = rows.domains.astype(object)
    markers = np.array([CopyMarker(name, rows.target) for name in names])
    result = (
        take_rows(X, layout.positions),
        label_copies(rows.y, layout, copy_labels),
        np.where(layout.is_copy, markers[layout.codes], names[layout.codes]),
    )
    return result if sample_weight is None else (*result, rows.weights[layout.positions])
