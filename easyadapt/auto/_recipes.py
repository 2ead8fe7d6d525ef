"""One candidate model: how it scales the features, what it learns from, and fitting it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from easyadapt._core import Rows, binary_outcomes, mean_outcome

AS_GIVEN, EQUALIZED, NAIVE_BAYES = "as given", "equalised", "naive Bayes"
#: Below this share of non-zeros, features are handled as sparse, whatever holds them.
_SPARSE_DENSITY = 0.35
_MANY_FEATURES = 100
#: Candidates need only be solved well enough to predict well.
_ACCURACY: dict[str, dict[str, Any]] = {
    "squared_hinge": {"tol": 0.05, "solver": "cd first"},
    "squared": {"tol": 3e-3},
}
_MAX_ITER = 300


class Recipe(NamedTuple):
    scaling: str
    sources: tuple[int, ...]  # the codes of those that are used
    domain_scale: float
    C: float = 1.0  # for rows of unit mean square length
    unlabeled_weight: float = 0.0

    @property
    def favours_target(self) -> bool:
        return not self.sources or self.domain_scale > 1


@dataclass(frozen=True)
class Problem:
    """Rows ready for many fits: sparse, or dense and centred."""

    X: Any
    rows: Rows
    center: np.ndarray
    mean_squares: np.ndarray  # of each column of X
    spreads: np.ndarray  # what equalising divides each column by
    presence: Any  # which entries are non-zero, if the features are like counts; else None

    @property
    def is_like_text(self) -> bool:
        return self.presence is not None and self.X.shape[1] > _MANY_FEATURES

    @property
    def scalings(self) -> list[str]:
        """The scalings that apply, the most promising first."""
        if self.is_like_text:
            return [NAIVE_BAYES, AS_GIVEN, EQUALIZED]
        return [AS_GIVEN, EQUALIZED] if self.X.shape[1] > _MANY_FEATURES else [EQUALIZED, AS_GIVEN]

    def default_recipe(self, sources: tuple[int, ...]) -> Recipe:
        # With few features, a few target rows soon overfit their own block, so share more.
        return Recipe(
            self.scalings[0], sources, domain_scale=0.35 / (1 if self.is_like_text else 3)
        )

    def subset(self, chosen: np.ndarray) -> "Problem":
        if chosen.all():
            return self
        presence = None if self.presence is None else self.presence[chosen]
        return replace(self, X=self.X[chosen], rows=self.rows.subset(chosen), presence=presence)

    def as_one_domain(self) -> "Problem":
        """The same rows as the target, with no source."""
        rows = self.rows
        return replace(self, rows=replace(rows, domains=rows.domains[-1:], codes=0 * rows.codes))

    def uncentered(self, weights: np.ndarray) -> np.ndarray:
        """The same hypotheses, for the user's own features."""
        weights = weights.copy()
        weights[..., -1] -= weights[..., :-1] @ self.center
        return weights


def make_problem(X: Any, rows: Rows) -> Problem:
    """Drop the rows of weight zero, and measure the columns."""
    used = rows.weights > 0
    if not used.all():
        X, rows = X[used], rows.subset(used)
    rows = replace(rows, weights=rows.weights / rows.weights[rows.labeled].mean())
    n_rows, n_features = X.shape
    n_nonzero = X.count_nonzero() if sparse.issparse(X) else np.count_nonzero(X)
    if n_features > _MANY_FEATURES and n_nonzero < _SPARSE_DENSITY * n_rows * n_features:
        X = sparse.csr_matrix(X, dtype=np.float64)
        mean_squares = np.bincount(X.indices, X.data**2, n_features) / n_rows
        largest = np.zeros(n_features)
        np.maximum.at(largest, X.indices, np.abs(X.data))
        counts = rows.classes is not None and (X.data >= 0).all()
        presence = _with_entries(X, np.sign(X.data)) if counts else None
        return Problem(X, rows, np.zeros(n_features), mean_squares, largest, presence)
    X = np.array(X.toarray() if sparse.issparse(X) else X, dtype=np.float64, order="C")
    center = np.where(np.ptp(X, axis=0) > 0, X.mean(axis=0), X[0])  # constants become exactly 0
    X -= center
    mean_squares = np.einsum("ij,ij->j", X, X) / n_rows
    return Problem(X, rows, center, mean_squares, np.sqrt(mean_squares), None)


def fit_recipe(problem: Problem, recipe: Recipe, held_out: np.ndarray | None = None) -> np.ndarray:
    """Return the weights of a ``LinearModel`` for ``problem.X``, leaving out a mask of rows."""
    from easyadapt._solver import DataTerm, label_terms, make_basis, make_terms, solve

    rows = problem.rows
    weights = rows.weights * (rows.is_target | np.isin(rows.codes, recipe.sources))
    weights[~rows.labeled] *= recipe.unlabeled_weight
    if held_out is not None:
        weights[held_out] = 0
    basis = make_basis(np.full(len(rows.domains), recipe.domain_scale))
    # Dividing keeps a hypothesis as free as it was, so that the scale sets only the sharing.
    terms = make_terms(rows, weights * recipe.C / (1 + recipe.domain_scale**2))
    if rows.classes is None:
        offset = mean_outcome(rows, weights)
        outcomes, loss = [rows.y - offset], "squared"
    else:
        offset, outcomes, loss = 0.0, binary_outcomes(rows.y, rows.classes), "squared_hinge"

    hypotheses, X = [], None
    for outcome in outcomes:
        if X is None or recipe.scaling == NAIVE_BAYES:
            scales = _feature_scales(problem, recipe.scaling, outcome, weights)
            X = _scale_columns(problem.X, scales)
        labels = label_terms(terms, rows, outcome)
        data = DataTerm(X, terms, labels, basis, loss=loss, agreement="copies", fit_intercept=True)
        result = solve(data, max_iter=_MAX_ITER, rng=np.random.default_rng(0), **_ACCURACY[loss])
        hypotheses.append(basis.hypotheses(result.solution.W) * np.r_[scales, 1])
    fitted = np.stack(hypotheses, axis=1)
    fitted[..., -1] += offset
    return fitted


def _feature_scales(
    problem: Problem, scaling: str, outcome: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """A factor for each column, such that the rows have a mean square length of 1."""
    scales = np.ones(problem.X.shape[1])
    if scaling == EQUALIZED:
        scales /= np.where(problem.spreads > 0, problem.spreads, np.inf)
    elif scaling == NAIVE_BAYES:
        signs = np.zeros(len(weights))
        signs[problem.rows.labeled] = outcome
        # A word's polarity differs between domains, so the target's rows count double.
        weights = weights * np.where(problem.rows.is_target, 1, 0.5)
        scales = np.sqrt(np.abs(log_count_ratio(problem.presence, signs, weights)))
    return scales / (np.sqrt(scales**2 @ problem.mean_squares) or 1)


def log_count_ratio(presence: Any, signs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Naive Bayes' evidence for each feature, as Wang and Manning (2012) scale features by."""
    positive, negative = (presence.T @ (weights * (signs == sign)) + 0.5 for sign in (1, -1))
    return np.log(positive / negative * (negative.sum() / positive.sum()))


def _scale_columns(X: Any, scales: np.ndarray) -> Any:
    return _with_entries(X, X.data * scales.take(X.indices)) if sparse.issparse(X) else X * scales


def _with_entries(X: Any, entries: np.ndarray) -> Any:
    return sparse.csr_matrix((entries, X.indices, X.indptr), shape=X.shape)
