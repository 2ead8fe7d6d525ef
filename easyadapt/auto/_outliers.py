"""Rows with a value so wild that it would swamp all the others."""

from typing import Any

import numpy as np
from scipy import sparse

from easyadapt._core import Rows
from easyadapt.auto._member import Labels

#: A value is wild this many times beyond what its column otherwise holds.
_WILD_WHEN_DENSE, _WILD_WHEN_SPARSE, _WILD_OUTCOME = 30, 200, 20


def find_wild_outcomes(rows: Rows) -> np.ndarray:
    """Mark the few outcomes that lie far beyond all others, or all the target's others."""
    wild = np.zeros(len(rows.codes), dtype=bool)
    for among in (rows.labeled, rows.labeled_target) if rows.classes is None else ():
        if len(np.unique(y := rows.labels_of(among))) >= 10:
            distances = np.abs(y - np.median(y))
            largest = np.sort(distances)[-2 - max(len(y) // 100, len(y) > 30) :]
            if len(gaps := np.flatnonzero(largest[1:] > _WILD_OUTCOME * largest[:-1])):
                wild[among] |= distances > largest[gaps[0]]
    return wild


def find_wild_rows(X: Any, rows: Rows) -> np.ndarray:
    """Mark the few rows with a value, such as 999999 for a gap, that would swamp its column."""
    n_rows = X.shape[0]
    if sparse.issparse(X):
        sizes = np.log(np.abs(X.data))
        counts = np.bincount(X.indices, minlength=X.shape[1])
        # The other entries of the column, and one typical of all columns for a rare one.
        totals = np.bincount(X.indices, sizes, X.shape[1]) + (np.median(sizes[::7]) if X.nnz else 0)
        usual = (totals[X.indices] - sizes) / counts[X.indices]
        entries = np.flatnonzero(
            (sizes - usual > np.log(_WILD_WHEN_SPARSE)) & (counts > 2)[X.indices]
        )
        wild = np.zeros(n_rows, dtype=bool)
        wild[np.searchsorted(X.indptr, entries, side="right") - 1] = True
    else:
        if n_rows < 20:
            return np.zeros(n_rows, dtype=bool)
        sample = np.sort(X[:: 1 + n_rows // 5000], axis=0).astype(np.float64)
        n_spared = max(1, len(sample) // 50)
        low, high = sample[n_spared], sample[-1 - n_spared]
        margin = np.where(high > low, _WILD_WHEN_DENSE * (high - low), np.inf)
        wild = ((low - margin > X) | (high + margin < X)).any(axis=1)
    return wild & (0 < wild.mean() <= 0.05 and _are_accidents(wild, rows))


def _are_accidents(wild: np.ndarray, rows: Rows) -> bool:
    """Wild values that mark a domain, a class or a wild outcome are what there is to learn."""
    labels, is_wild = Labels.of(rows).y[rows.labeled], wild[rows.labeled]
    groups = [rows.codes[rows.labeled] == code for code in np.unique(rows.codes[wild])]
    if rows.classes is None:
        distances = np.abs(labels - np.median(labels))
        groups.append(distances > 10 * np.quantile(distances, 0.9))
    elif labels.ndim == 2:
        groups += list(labels.T > 0)
    else:
        groups += [labels == label for label in np.unique(labels[is_wild])]
    return not any(
        is_wild[group].sum() > max(0.1 * group.sum(), min(1, group.sum() - 1)) for group in groups
    )
