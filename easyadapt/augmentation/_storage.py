"""Writing the augmented matrix out: dense or sparse, and only if there is room for it."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import ensemble, linear_model, naive_bayes, preprocessing, svm, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline

from easyadapt._core import (
    MAX_ARRAY_BYTES,
    Layout,
    Rows,
    check_array_size,
    check_memory,
    labeled_map,
    memory_left,
    meta,
    unlabeled_map,
)

#: From here on, at most a fifth of a dense augmented matrix is non-zero.
_MANY_DOMAINS = 9
#: They run the same algorithm on a sparse matrix, and read its empty entries as zeros. (Rounding
#: may break a regression tree's ties otherwise, as another seed would.)
_INDIFFERENT = (
    *(Pipeline, CalibratedClassifierCV, OneVsRestClassifier),
    *(FixedThresholdClassifier, TunedThresholdClassifierCV),
    *(preprocessing.MaxAbsScaler, preprocessing.Normalizer),
    *(svm.LinearSVC, svm.LinearSVR, svm.SVC, svm.SVR),
    *(linear_model.LogisticRegression, linear_model.ElasticNet, linear_model.HuberRegressor),
    *(linear_model.PoissonRegressor, linear_model.GammaRegressor, linear_model.TweedieRegressor),
    *(naive_bayes.MultinomialNB, naive_bayes.ComplementNB, naive_bayes.BernoulliNB),
    *(tree.DecisionTreeClassifier, tree.DecisionTreeRegressor),
    *(ensemble.RandomForestClassifier, ensemble.RandomForestRegressor),
    *(ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor),
    *(ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor),
)
_STOCHASTIC = (linear_model.SGDClassifier, linear_model.SGDRegressor, linear_model.Perceptron)
_RIDGES = (linear_model.Ridge, linear_model.RidgeClassifier)
#: The positions, blocks, factors, label and weight of an augmented row.
_BYTES_PER_ROW = 100


@dataclass(frozen=True)
class Size:
    """Of an augmented matrix that is yet to be built."""

    shape: tuple[int, int]
    n_entries: int
    itemsize: int

    @classmethod
    def of_training_set(cls, X: Any, rows: Rows, n_copies: int, add_constant: bool) -> "Size":
        repeats = np.where(rows.labeled, 1, n_copies * rows.n_sources)
        filled = np.diff(X.indptr) if sparse.issparse(X) else np.count_nonzero(X, axis=1)
        shape = int(repeats.sum()), (len(rows.domains) + 1) * (X.shape[1] + add_constant)
        return cls(shape, 2 * int(repeats @ (filled + add_constant)), X.dtype.itemsize)

    @property
    def dense_bytes(self) -> int:
        return self.shape[0] * self.shape[1] * self.itemsize

    def peak_bytes(self, is_sparse: bool) -> float:
        """The matrix, and what it takes to build it."""
        matrix = self.n_entries * (self.itemsize + 4) if is_sparse else self.dense_bytes
        return matrix + 1.5 * self.n_entries * self.itemsize + _BYTES_PER_ROW * self.shape[0]


def check_room(size: Size, n_outputs: int, is_sparse: bool) -> None:
    check_memory(
        "The augmented matrix and the weights of its columns",
        size.peak_bytes(is_sparse) + 8 * n_outputs * size.shape[1],
        f"Use {'' if is_sparse else 'sparse_output=True, '}fewer rows or classes, or a "
        "CoRegularized estimator, which never builds the matrix.",
    )


def choose_sparse(learner: Any, X: np.ndarray, n_domains: int, size: Size) -> bool:
    """Whether to augment dense ``X`` into a sparse matrix; a ridge is set up to match."""
    is_wasteful = n_domains >= _MANY_DOMAINS or size.dense_bytes > MAX_ARRAY_BYTES / 8
    if not is_wasteful or np.isnan(X).any():
        return False
    _keep_ridge_exact(meta.final_step(learner), X, size)
    if ignores_storage(learner):
        return True
    has_room = size.peak_bytes(is_sparse=False) < memory_left()
    if (has_room and size.dense_bytes <= MAX_ARRAY_BYTES) or not meta.takes_sparse(learner):
        return False
    warnings.warn(
        f"A dense augmented matrix would take {size.dense_bytes / 2**30:.1f} GiB, so "
        f"{type(meta.final_step(learner)).__name__} gets a sparse one, for which it may use "
        "another solver or read zeros as missing. Set sparse_output=True to accept that.",
        stacklevel=5,
    )
    return True


def ignores_storage(learner: Any) -> bool:
    """Whether the learner is known to find the same model in a sparse matrix as in a dense one."""
    return all(map(_is_indifferent, meta.parts_of(learner)))


def _is_indifferent(part: Any) -> bool:
    solver = getattr(part, "solver", None)
    # On sparse rows, stochastic solvers damp the intercept and delay an L1 penalty.
    if isinstance(part, _STOCHASTIC):
        return not part.fit_intercept and part.penalty in ("l2", None)
    if solver in ("sag", "saga"):
        return not getattr(part, "fit_intercept", True)
    if isinstance(part, _RIDGES):
        return part.positive or (solver not in ("auto", "svd") and not part.fit_intercept)
    if isinstance(part, preprocessing.StandardScaler):
        return not part.with_mean
    if type(part).__name__.startswith("LGBM"):
        return True
    return isinstance(part, _INDIFFERENT)


def _keep_ridge_exact(ridge: Any, X: np.ndarray, size: Size) -> None:
    """Left to itself, a ridge solves a dense system exactly but a sparse one to four digits."""
    if not isinstance(ridge, _RIDGES) or ridge.solver != "auto":
        return
    eps, alpha = float(np.finfo(X.dtype).eps), np.min(ridge.alpha)
    largest = max(len(X), float(np.einsum("ij,ij->j", X, X).max()))
    if ridge.positive or ridge.fit_intercept or not largest * eps < alpha / 100:
        return  # nearly singular: it may fall back on an SVD, which needs a dense matrix
    gram_bytes = 8 * min(size.shape) ** 2
    if gram_bytes < 2**24 or (largest > 1e8 * alpha and gram_bytes < MAX_ARRAY_BYTES / 8):
        ridge.set_params(solver="cholesky")
    else:
        ridge.set_params(solver="sparse_cg", tol=max(eps, 1e-12))


def augment(X: Any, layout: Layout, scales: np.ndarray, add_constant: bool, as_sparse: bool) -> Any:
    """Apply Φˢ, Φᵗ and, to the copies, Φᵘ."""
    blocks, factors = labeled_map(layout.codes, scales)
    copies = layout.is_copy
    blocks[copies], factors[copies] = unlabeled_map(layout.codes[copies], scales)
    if as_sparse and not sparse.issparse(X):
        X = sparse.csr_matrix(X)
    if add_constant:
        ones = np.ones((X.shape[0], 1), dtype=X.dtype)
        X = sparse.hstack([X, type(X)(ones)], "csr") if sparse.issparse(X) else np.c_[X, ones]
    place = _place_sparse if sparse.issparse(X) else _place_dense
    return place(X, layout.positions, blocks, factors.astype(X.dtype), len(scales) + 1)


def _place_dense(
    X: np.ndarray, positions: np.ndarray, blocks: np.ndarray, factors: np.ndarray, n_blocks: int
) -> np.ndarray:
    n_rows, width = len(positions), X.shape[1]
    check_array_size(
        "The dense augmented matrix",
        n_rows * n_blocks * width * X.itemsize,
        "Set sparse_output=True, or use a CoRegularized estimator, which never builds it.",
    )
    out = np.zeros((n_rows, n_blocks, width), dtype=X.dtype)
    for block, factor in zip(blocks.T, factors.T, strict=True):
        used = np.flatnonzero(factor)
        out[used, block[used]] = X[positions[used]] * factor[used, None]
    return out.reshape(n_rows, -1)


def _place_sparse(
    X: Any, positions: np.ndarray, blocks: np.ndarray, factors: np.ndarray, n_blocks: int
) -> Any:
    # Taking each row twice lays its entries out exactly as the result needs them. What is left
    # is to shift and scale them in place, and to join each pair of rows.
    used = factors != 0
    pieces = np.repeat(positions, used.sum(axis=1))
    lengths = np.diff(X.indptr)[pieces]
    check_array_size(
        "The entries of the sparse augmented matrix",
        int(lengths.sum()) * X.dtype.itemsize,
        "Use a CoRegularized estimator, which never builds it, or partial_fit.",
    )
    taken = X[pieces]
    n_columns = n_blocks * X.shape[1]
    # liblinear and the trees take 32-bit indices only.
    index_type = np.int32 if n_columns <= np.iinfo(np.int32).max else np.int64
    indices = taken.indices.astype(index_type, copy=False)
    indices += np.repeat((blocks[used] * X.shape[1]).astype(index_type), lengths)
    taken.data *= np.repeat(factors[used], lengths)
    indptr = taken.indptr[np.r_[0, np.cumsum(used.sum(axis=1))]].astype(index_type)
    return type(X)((taken.data, indices, indptr), shape=(len(positions), n_columns))
