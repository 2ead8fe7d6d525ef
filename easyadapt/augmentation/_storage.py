"""Whether the augmented matrix is dense or sparse, and whether the fit has room for it."""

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

from easyadapt._core import MAX_ARRAY_BYTES, Rows, check_memory, memory_left, meta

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


def check_room(size: Size, learners: list[Any], n_classes: int, is_sparse: bool) -> None:
    n_outputs = max(len(learners), n_classes - 1)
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
