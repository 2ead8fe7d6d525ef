"""The guard against a stray value, such as a lone 999999, that would swamp all the others.

Values that recur, or that the rest of the row explains, are data however large they are.
"""

import re
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.preprocessing import MaxAbsScaler

from easyadapt._core import Rows, list_values
from easyadapt.auto._stacking._member import Labels

#: A value is extreme this many times beyond what its column otherwise holds.
_EXTREME_WHEN_DENSE, _EXTREME_WHEN_SPARSE, _EXTREME_OUTCOME = 30, 200, 20
#: Five like values move a mean by over two standard errors, so they are a tail and no accident.
_MOST_STRAYS = 4
_FEWEST_DISTINCT_OUTCOMES = 10


def find_outliers(X: Any, rows: Rows, in_features: bool = False) -> tuple[np.ndarray, list[str]]:
    """Mark the rows to leave out for their outcome or, if asked, for a value in the matrix ``X``.

    Also return sentences on them.
    """
    outliers, notes = find_extreme_outcomes(rows), []
    for row in np.flatnonzero(outliers).tolist():
        outliers[row] = not _is_predictable(X, rows, row)
    if outliers.any():
        notes.append(
            f"The outcomes {list_values(np.unique(rows.labels_of(outliers)), 5)} lie far beyond "
            "all others and no feature predicts them, so their rows played no part."
        )
    if in_features and (strays := _find_stray_values(X, rows)).any():
        outliers |= strays
        notes.append(
            f"{strays.sum()} row{'s' * int(strays.sum() > 1)} held a value far beyond the rest of "
            "its column, and played no part. If it stands for a missing value, impute it."
        )
    return outliers, notes


def find_extreme_outcomes(rows: Rows) -> np.ndarray:
    """Mark the few outcomes far beyond all others, with the target's on a scale of their own."""
    distances = np.zeros(len(rows.codes))
    for among in (rows.labeled, rows.labeled_target) if rows.classes is None else ():
        if len(np.unique(y := rows.labels_of(among))) >= _FEWEST_DISTINCT_OUTCOMES:
            deviations = np.abs(y - np.median(y))
            # Where nearly all outcomes are zero, the few others set the scale.
            distances[among] = deviations / np.median(deviations[deviations > 0])
    ordered = np.sort(distances[distances > 0])
    largest = ordered[-1 - min(1 + len(ordered) // 30, _MOST_STRAYS) :]
    jumps = np.flatnonzero(largest[1:] > _EXTREME_OUTCOME * largest[:-1])
    return distances > (largest[jumps[0]] if len(jumps) else np.inf)


def _is_predictable(X: Any, rows: Rows, row: int) -> bool:
    """Whether a ridge regression on the other rows gets at least halfway to this row's outcome."""
    others = np.setdiff1d(np.flatnonzero(rows.labeled), row)
    X = sparse.hstack([sparse.csr_matrix(X), rows.is_target[:, None]], "csr", float)
    X = MaxAbsScaler().fit(X[others]).transform(X)
    y, outcome = rows.labels_of(others), Labels.of(rows).y[row]
    predicted = Ridge(1e-3, solver="lsqr").fit(X[others], y).predict(X[row])[0]
    return abs(outcome - predicted) < abs(outcome - np.median(y)) / 2


def _find_stray_values(X: Any, rows: Rows) -> np.ndarray:
    """Mark the rows of each column's extreme values, if those are a few or a code of nines."""
    extremes, strays = _extreme_entries(X), np.zeros(X.shape[0], dtype=bool)
    for column in np.flatnonzero(np.diff(extremes.indptr)):
        found = extremes[:, column]
        is_code = all(re.fullmatch(r"-?9[9.]+0?", str(value)) for value in np.unique(found.data))
        is_marked = found.toarray()[:, 0] != 0
        if (is_code or found.nnz <= _MOST_STRAYS) and not _marks_a_group(is_marked, rows):
            strays |= is_marked
    return strays & (strays.mean() <= 0.05)


def _extreme_entries(X: Any) -> sparse.csc_matrix:
    if sparse.issparse(X):
        sizes = np.log(np.abs(X.data))
        counts = np.bincount(X.indices, minlength=X.shape[1])
        # The other entries of the column, and one typical of all columns for a rare one.
        totals = np.bincount(X.indices, sizes, X.shape[1]) + (np.median(sizes[::7]) if X.nnz else 0)
        usual = (totals[X.indices] - sizes) / counts[X.indices]
        at = np.flatnonzero(
            (sizes - usual > np.log(_EXTREME_WHEN_SPARSE)) & (counts > 2)[X.indices]
        )
        positions = np.searchsorted(X.indptr, at, side="right") - 1, X.indices[at]
        return sparse.csc_matrix((X.data[at], positions), X.shape)
    if len(X) < 20:
        return sparse.csc_matrix(X.shape)
    sample = np.sort(X[:: 1 + len(X) // 5000], axis=0).astype(np.float64)
    n_spared = max(1, len(sample) // 50)
    low, high = sample[n_spared], sample[-1 - n_spared]
    margin = np.where(high > low, _EXTREME_WHEN_DENSE * (high - low), np.inf)
    found = np.nonzero((low - margin > X) | (high + margin < X))
    return sparse.csc_matrix((X[found], found), X.shape)


def _marks_a_group(is_marked: np.ndarray, rows: Rows) -> bool:
    """Extreme values that mark a domain, a class or an extreme outcome are there to be learnt."""
    groups = [rows.codes[rows.labeled] == code for code in np.unique(rows.codes[is_marked])]
    labels, is_marked = Labels.of(rows).y[rows.labeled], is_marked[rows.labeled]
    if rows.classes is None:
        distances = np.abs(labels - np.median(labels))
        groups.append(distances > 10 * np.quantile(distances, 0.9))
    elif labels.ndim == 2:
        groups += list(labels.T > 0)
    else:
        groups += [labels == label for label in np.unique(labels[is_marked])]
    return any(
        is_marked[group].sum() > max(0.1 * group.sum(), min(1, group.sum() - 1)) for group in groups
    )
