"""Which rows, labelled together, tell most about all the others."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.stats import chi2

from easyadapt._core import count_rows
from easyadapt._features import TableFeatures, TextFeatures, is_raw_text

#: With more columns than this, as with words and vectors, directions say more than distances.
_MANY_FEATURES = 100
#: The variance of a label's noise, beside a variance of 1 for what is unknown about its row.
_NOISE = 0.25
#: In a table, a row resembles about this share of the others.
_NEIGHBOURHOOD = 0.05
#: Rows whose kernel is within this of 1 are near copies.
_NEAR = 0.25


def similarities(features: Any) -> np.ndarray:
    """A kernel between the rows, whatever form they have. Its diagonal is at most 1."""
    X = _as_numbers(features) if count_rows(features) > 1 else np.zeros((1, 1))
    kernel = _cosines(X) if X.shape[1] > _MANY_FEATURES else _closeness(X)
    return kernel.astype(np.float32, copy=False)


def pick_batch(
    kernel: np.ndarray,
    n: int,
    appeal: np.ndarray,
    weights: np.ndarray,
    self_weights: np.ndarray,
    groups: np.ndarray,
    n_labels: np.ndarray,
) -> np.ndarray:
    """Pick ``n`` rows in turn, each for the variance that its label takes from the others.

    The unknown scores are a Gaussian process with this kernel. A label for row i lowers the
    variance of row j by cov(i, j)² / (var(i) + noise), whatever the label turns out to be. Summed
    with ``weights``, that is small for a row that is like no other, or like one already picked.
    A row counts for itself by ``self_weights``, and its ``appeal`` is added to the sum's logarithm.

    The near copies of a pick are marked down further. The process would average out the
    noise by asking again, but a person gives nearly the same row the same label.
    Only the ``groups`` with the fewest ``n_labels`` may be picked from, and picks are counted in.
    """
    weights, appeal = weights.astype(np.float32), appeal.copy()
    variances = kernel.diagonal().astype(float)
    totals = (np.square(kernel) @ weights).astype(float)
    least_gain = 1e-6 * totals.max() + 1e-30  # below it, rounding would decide
    # The covariance after the picks so far is kernel - factors.T @ factors.
    factors, picks = np.zeros((n, len(kernel)), dtype=np.float32), np.zeros(n, dtype=np.intp)
    novelty = np.ones(len(kernel))
    for turn in range(n):
        gains = (totals - (weights - self_weights) * variances**2) / (variances + _NOISE)
        merits = appeal + np.log(np.maximum(gains, least_gain) * novelty**2)
        counts = n_labels[groups]
        merits[counts > counts[appeal > -np.inf].min()] = -np.inf
        pick = picks[turn] = merits.argmax()
        n_labels[groups[pick]] += 1
        appeal[pick], earlier = -np.inf, factors[:turn]
        factors[turn] = kernel[pick] - earlier[:, pick] @ earlier
        factors[turn] /= np.sqrt(variances[pick] + _NOISE)
        factor, weighted = factors[turn], weights * factors[turn]
        spread = kernel @ weighted - (earlier @ weighted) @ earlier
        totals += factor * (factor * (weighted @ factor) - 2 * spread)
        variances -= factor**2
        novelty = np.clip((1 - kernel[pick]) / _NEAR, 1e-3, novelty)
    return picks


def _as_numbers(X: Any) -> Any:
    """Finite numbers. A learner that reads text or tables itself leaves them to be made here."""
    if sparse.issparse(X):
        X = sparse.csr_matrix(X, dtype=float, copy=True)
        X.data = np.nan_to_num(X.data)
        return X if X.shape[1] > _MANY_FEATURES else X.toarray()
    if is_raw_text(X):
        return _as_numbers(TextFeatures().fit_transform(X))
    values = np.asarray(X) if hasattr(X, "shape") else np.array(X, dtype=object)
    if values.ndim == 2 and values.dtype.kind in "biuf" and np.isfinite(values).all():
        return values.astype(float)
    if values.ndim == 2:
        return _as_numbers(TableFeatures("linear").fit_transform(X))
    return _as_numbers([str(row) for row in X])  # dicts of features, or lists of tokens


def _closeness(X: np.ndarray) -> np.ndarray:
    """A Gaussian kernel on standardised columns."""
    X = X - X.min(axis=0)
    X /= np.where(X.any(axis=0), X.max(axis=0), 1)
    # An indicator stays 0 or 1, or a rare category would make its rows look like outliers.
    X /= np.where(((X == 0) | (X == 1)).all(axis=0), 1, X.std(axis=0))
    # Between normal rows, square distances follow a chi-squared law.
    reach = 2 * chi2.ppf(_NEIGHBOURHOOD, max(X.var(axis=0).sum(), 1))
    X = ((X - X.mean(axis=0)) / np.sqrt(reach)).astype(np.float32)
    lengths = np.square(X).sum(axis=1)
    exponents = (2 * X) @ X.T
    exponents -= lengths
    exponents -= lengths[:, None]
    # Numbers too small for single precision would slow every later product down.
    return np.exp(np.clip(exponents, -15, 0, out=exponents), out=exponents)


def _cosines(X: Any) -> np.ndarray:
    """The cosines between centred rows."""
    if sparse.issparse(X):
        used, columns = np.unique(X.indices, return_inverse=True)
        X = sparse.csr_matrix((X.data, columns, X.indptr), (X.shape[0], max(len(used), 1)))
    entries = np.abs(X.data if sparse.issparse(X) else X.ravel())
    X = X / (np.median(entries[entries > 0]) if entries.any() else 1)
    # No column, such as a word count beside TF-IDF, may outweigh one full of typical entries.
    if sparse.issparse(X):
        spreads = np.sqrt(np.bincount(X.indices, X.data**2, X.shape[1]) / X.shape[0])
        X = (X @ sparse.diags(1 / np.maximum(spreads, 1))).tocsc()
        is_common = np.diff(X.indptr) > X.shape[0] / 20  # these multiply faster when dense
        common, rare = X[:, is_common].toarray(), X[:, ~is_common]
        products = common @ common.T + (rare @ rare.T).toarray()
        means = products.mean(axis=0)
        products -= means
        products -= (means - means.mean())[:, None]
    else:
        X = ((X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 1)).astype(np.float32)
        products = X @ X.T
    lengths = np.sqrt(np.maximum(products.diagonal(), 1e-9))
    products /= lengths
    products /= lengths[:, None]
    return products
