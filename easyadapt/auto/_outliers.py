"""Rows with a value so far out that it would swamp all the others."""

from typing import Any

import numpy as np
from scipy import sparse

from easyadapt._core import Rows
from easyadapt.auto._member import Labels

#: A value is an outlier this many times beyond what its column otherwise holds.
_OUTLIER_WHEN_DENSE, _OUTLIER_WHEN_SPARSE, _OUTLIER_OUTCOME = 30, 200, 20


def find_outlying_outcomes(rows: Rows) -> np.ndarray:
    """Mark the few outcomes that lie far beyond all others, or all the target's others."""
    outlying = np.zeros(len(rows.codes), dtype=bool)
    for among in (rows.labeled, rows.labeled_target) if rows.classes is None else ():
        if len(np.unique(y := rows.labels_of(among))) >= 10:
            distances = np.abs(y - np.median(y))
            # Where nearly all outcomes are zero, the few others are what there is to learn.
            others = np.sort(distances[distances > 0])
            largest = others[-2 - max(len(others) // 100, len(others) > 30) :]
            if len(gaps := np.flatnonzero(largest[1:] > _OUTLIER_OUTCOME * largest[:-1])):
                outlying[among] |= distances > largest[gaps[0]]
    return outlying


def find_outlying_rows(X: Any, rows: Rows) -> np.ndarray:
    """Mark the few rows with a value, such as 999999 for a gap, that would swamp its column."""
    n_rows = X.shape[0]
    if sparse.issparse(X):
        sizes = np.log(np.abs(X.data))
        counts = np.bincount(X.indices, minlength=X.shape[1])
        # The other entries of the column, and one typical of all columns for a rare one.
        totals = np.bincount(X.indices, sizes, X.shape[1]) + (np.median(sizes[::7]) if X.nnz else 0)
        usual = (totals[X.indices] - sizes) / counts[X.indices]
        entries = np.flatnonzero(
            (sizes - usual > np.log(_OUTLIER_WHEN_SPARSE)) & (counts > 2)[X.indices]
        )
        outlying = np.zeros(n_rows, dtype=bool)
        outlying[np.searchsorted(X.indptr, entries, side="right") - 1] = True
    else:
        if n_rows < 20:
            return np.zeros(n_rows, dtype=bool)
        sample = np.sort(X[:: 1 + n_rows // 5000], axis=0).astype(np.float64)
        n_spared = max(1, len(sample) // 50)
        low, high = sample[n_spared], sample[-1 - n_spared]
        margin = np.where(high > low, _OUTLIER_WHEN_DENSE * (high - low), np.inf)
        outlying = ((low - margin > X) | (high + margin < X)).any(axis=1)
    return outlying & (0 < outlying.mean() <= 0.05 and _are_accidents(outlying, rows))


def _are_accidents(outlying: np.ndarray, rows: Rows) -> bool:
    """Outliers that mark a domain, a class or an extreme outcome are what there is to learn."""
    labels, is_marked = Labels.of(rows).y[rows.labeled], outlying[rows.labeled]
    groups = [rows.codes[rows.labeled] == code for code in np.unique(rows.codes[outlying])]
    if rows.classes is None:
        distances = np.abs(labels - np.median(labels))
        groups.append(distances > 10 * np.quantile(distances, 0.9))
    elif labels.ndim == 2:
        groups += list(labels.T > 0)
    else:
        groups += [labels == label for label in np.unique(labels[is_marked])]
    return not any(
        is_marked[group].sum() > max(0.1 * group.sum(), min(1, group.sum() - 1)) for group in groups
    )
