"""What the linear members share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from easyadapt._core import Rows
from easyadapt.auto._linear._views import View
from easyadapt.auto._stacking import Member, Selection, Term, outcomes_of

AS_GIVEN, EQUALIZED, NAIVE_BAYES = "as given", "equalised", "naive Bayes"
_MAX_ITER = 1000
#: Up to this many, a dense product sums the classes' rows faster than a sparse one.
_FEW_CLASSES = 12


@dataclass(eq=False, repr=False)
class LinearMember(Member):
    """A model that is linear in a view, so that a blend of such models is one too."""

    #: How the columns are scaled: as given, to equal spreads, or by what they tell of the class.
    scaling: str = AS_GIVEN
    #: The inverse strength of regularisation, for rows of unit mean square length.
    C: float = 1.0
    #: How far a domain may depart from the others.
    domain_scale: float = 0.35

    def scores(self, data: View, rows: Selection = slice(None)) -> np.ndarray:
        """By ``target_`` and ``shared_``, of shape (outputs, features + 1), intercept last."""
        X, in_target = data.X[rows], data.rows.is_target[rows]
        scores = X @ self.target_[:, :-1].T + self.target_[:, -1]
        if not in_target.all():
            scores[~in_target] = X[~in_target] @ self.shared_[:, :-1].T + self.shared_[:, -1]
        return scores.astype(np.float64)

    def hypotheses(self, rows: Rows) -> np.ndarray:
        """The weights of each domain, then the shared ones."""
        return stack_hypotheses(self.shared_, self.target_, rows)


def stack_hypotheses(shared: np.ndarray, target: np.ndarray, rows: Rows) -> np.ndarray:
    weights = np.repeat(shared[None], len(rows.domains) + 1, axis=0)
    weights[rows.n_sources : -1] = target
    return weights


def sum_weights(terms: Sequence[Term], rows: Rows, n_features: int) -> np.ndarray:
    """A blend's linear terms as one hypothesis for each domain and a shared one, intercept last."""
    weights = np.zeros((len(rows.domains) + 1, rows.n_outputs, n_features + 1))
    for term in terms:
        if isinstance(term.member, LinearMember):
            term.family.data.add_weights(weights, term.factor * term.member.hypotheses(rows))
    return weights


def one_hot(y: np.ndarray, weights: np.ndarray, n_classes: int) -> Any:
    """A sparse matrix (classes, rows) that sums each class's rows, with their weights."""
    used = np.flatnonzero(weights)
    entries = weights[used].astype(np.float32), (y[used], used)
    return sparse.csr_matrix(entries, shape=(n_classes, len(y)))


def sum_by_class(data: View, name: str, X: Any, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted sum of the rows of each class or label, of shape (classes, features).

    Most fits share their source rows, so those sums are remembered under the ``name`` of ``X``.
    """

    def add_up(rows: np.ndarray) -> np.ndarray:
        if y.ndim == 2:
            return (y[rows].T * weights[rows]).astype(np.float32) @ X[rows]
        members = one_hot(y[rows], weights[rows], data.rows.n_classes)
        if data.rows.n_classes > _FEW_CLASSES:
            return (members @ X[rows]).toarray()
        return np.ascontiguousarray(members.toarray() @ X[rows])

    in_target = data.rows.is_target
    sources, target = np.flatnonzero(weights * ~in_target), np.flatnonzero(weights * in_target)
    key = name, sources.tobytes(), y[sources].tobytes(), weights[sources].tobytes()
    return data.remember(key, lambda: add_up(sources)) + add_up(target)


def solve_roughly(
    X: Any,
    rows: Rows,
    y: np.ndarray,
    costs: np.ndarray,
    domain_scale: float,
    scales: np.ndarray | None,
    start: Any = None,
) -> tuple[Any, float]:
    """Run the native solver, well enough to predict well. Also return the mean that ``y`` lost."""
    from easyadapt._solver import fit_linear

    outcomes, offset = outcomes_of(y[rows.labeled], rows.classes), 0.0
    if is_soft := y.dtype.kind == "f" and y.ndim == 2:  # the expected ±1 of each class
        outcomes = (2 * y[:, -rows.n_outputs :] - 1).astype(np.float32)
    if rows.classes is None and costs[rows.labeled].any():
        offset = float(np.average(outcomes[:, 0], weights=costs[rows.labeled]))
    # The errors of many outputs average out, and their passes are expensive.
    tol = 0.01 if rows.classes is None else 0.2 if outcomes.shape[1] > 1 else 0.05
    fit = fit_linear(
        X,
        rows,
        outcomes - offset,
        # Dividing keeps a hypothesis as free as it was, so that the scale sets only the sharing.
        costs / (1 + domain_scale**2),
        domain_scales=np.full(len(rows.domains), float(domain_scale)),
        loss="squared" if rows.classes is None or is_soft else "squared_hinge",
        feature_scales=scales,
        tol=tol,
        max_iter=_MAX_ITER,
        start=start,
        dtype=np.float32 if rows.classes is not None else np.float64,
    )
    return fit, offset
