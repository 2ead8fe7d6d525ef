"""Predict block by block, on the workers."""

from copy import deepcopy
from typing import Any

import dask.array as da
import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted

from easyadapt._core import check_option, count_rows, meta
from easyadapt.distributed._collections import (
    check_order,
    declared_sizes,
    measure,
    regroup,
    split_rows,
    split_values,
)
from easyadapt.distributed._graphs import share, task

_METHODS = ("predict", "decision_function", "predict_proba", "predict_log_proba")


def predict(
    estimator: BaseEstimator, X: Any, *, sample_domain: Any = None, method: str = "predict"
) -> da.Array:
    """Apply a fitted estimator to each block of a Dask collection, lazily.

    Parameters
    ----------
    estimator : classifier or regressor
        Any fitted estimator of this library, however it was fitted.
    X : Dask array or data frame of shape (n_samples, n_features)
        Rows to predict, as for :func:`fit`. A frame that was merged, sorted or shuffled must be
        persisted, or the order of its rows is not fixed.
    sample_domain : Dask array or series, array-like, str or int, default=None
        Domain of each row; the target by default. To match one domain per row to blocks of
        unknown size, the blocks are computed once at this call, and counted.
    method : str, default="predict"
        Or ``"decision_function"``, ``"predict_proba"`` or ``"predict_log_proba"``.

    Returns
    -------
    Dask array of shape (n_samples,) or (n_samples, n_classes)
        What the method returns, with one block for each block of rows.

    See Also
    --------
    fit : Fit EA++ on Dask collections.

    Examples
    --------
    >>> import dask.array as da
    >>> from easyadapt import CoRegularizedClassifier, distributed
    >>> model = CoRegularizedClassifier().fit([[-1], [1]], ["no", "yes"], sample_domain="target")
    >>> X = da.from_array([[-4.0], [3.0], [5.0]], chunks=2)
    >>> distributed.predict(model, X).compute().tolist()
    ['no', 'yes', 'yes']
    """
    check_is_fitted(estimator)
    check_option("method", method, [name for name in _METHODS if hasattr(estimator, name)])
    blocks, domains = split_rows(X), split_values(sample_domain, "sample_domain")
    check_order({"X": blocks, "sample_domain": domains}, together=False)
    sizes = declared_sizes(X, len(blocks))
    if domains:
        sizes, domain_sizes = measure((X, blocks), (sample_domain, domains))
        domains = regroup(domains, domain_sizes, sizes, "sample_domain")
    domains = domains or [sample_domain] * len(blocks)

    model = share(deepcopy(estimator))  # the user may refit it before computing
    empty = _no_predictions(estimator, method)
    parts = [
        da.from_delayed(
            task(_predict_block, model, method, block, domain), (size, *empty.shape[1:]), meta=empty
        )
        for block, domain, size in zip(blocks, domains, sizes, strict=True)
    ]
    return da.concatenate(parts)


def _no_predictions(estimator: BaseEstimator, method: str) -> np.ndarray:
    """The result for no rows, which has the type and the columns of any other."""
    if not is_classifier(estimator):
        return np.empty(0)
    n_classes = len(estimator.classes_)
    if getattr(meta.convention_of(estimator), "_is_multilabel", False):
        return np.empty((0, n_classes), dtype=np.int64 if method == "predict" else float)
    if method == "predict":
        return estimator.classes_[:0]
    return np.empty(0 if method == "decision_function" and n_classes == 2 else (0, n_classes))


def _predict_block(estimator: BaseEstimator, method: str, X: Any, sample_domain: Any) -> np.ndarray:
    empty = _no_predictions(estimator, method)
    if not count_rows(X):
        return empty
    metadata = {} if sample_domain is None else {"sample_domain": sample_domain}
    return np.asarray(getattr(estimator, method)(X, **metadata), dtype=empty.dtype)
