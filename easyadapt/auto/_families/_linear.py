"""What the linear families share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from easyadapt._core import Rows
from easyadapt.auto._family import Family, Setting
from easyadapt.auto._views import View

AS_GIVEN, EQUALIZED, NAIVE_BAYES = "as given", "equalised", "naive Bayes"
#: ``C`` is for rows of unit mean square length.
C_LADDER = (4.0 ** np.arange(-6, 13)).tolist()
SHARING_LADDER = (0.35 * 3.0 ** np.arange(-3, 3)).tolist()
_MAX_ITER = 300


@dataclass(frozen=True)
class Hypotheses:
    """Weights with the intercept last: (outputs, features + 1) for the target, and the others."""

    target: np.ndarray
    shared: np.ndarray


class LinearFamily(Family):
    """Models that are linear in a view. Their settings have the same names."""

    def __init__(self, rows: Rows, view: View) -> None:
        super().__init__(rows)
        self.view, self.self_trains = view, rows.classes is not None and not rows.is_multilabel

    def starts(self, leader: Setting | None) -> list[Setting]:
        assert leader is not None
        return [self.default(leader["sources"])]

    def default(self, sources: tuple[int, ...]) -> Setting:
        return {
            "sources": sources,
            "scaling": AS_GIVEN if self.view.is_wide else EQUALIZED,
            "C": 1.0,
            "domain_scale": SHARING_LADDER[3],
            "unlabeled_weight": 0.0,
        }

    def scores(self, model: Any, positions: np.ndarray) -> np.ndarray:
        X, in_target = self.view.X[positions], self.rows.is_target[positions]
        scores = X @ model.target[:, :-1].T + model.target[:, -1]
        if not in_target.all():
            scores[~in_target] = X[~in_target] @ model.shared[:, :-1].T + model.shared[:, -1]
        return scores.astype(np.float64)

    def weights(self, model: Any) -> np.ndarray:
        """The hypothesis of each domain for the view, then the shared one."""
        weights = np.repeat(model.shared[None], len(self.rows.domains) + 1, axis=0)
        weights[self.rows.n_sources : -1] = model.target
        return weights

    def column_scales(self, setting: Setting) -> np.ndarray:
        """A factor for each column, such that the rows keep a mean square length of 1."""
        if setting["scaling"] != EQUALIZED:
            return np.ones(len(self.view.spreads))
        scales = 1 / np.where(self.view.spreads > 0, self.view.spreads, np.inf)
        return scales / (np.linalg.norm(scales * np.sqrt(self.view.mean_squares)) or 1)


def one_hot(y: np.ndarray, weights: np.ndarray, n_classes: int) -> Any:
    """A sparse matrix (classes, rows) that sums each class's rows, with their weights."""
    used = np.flatnonzero(weights)
    entries = weights[used].astype(np.float32), (y[used], used)
    return sparse.csr_matrix(entries, shape=(n_classes, len(y)))


def outcomes_of(y: np.ndarray, classes: np.ndarray | None) -> np.ndarray:
    """A column for each output: the outcome, or ±1."""
    if classes is None:
        return y[:, None]
    truth = y if y.ndim == 2 else y[:, None] == np.arange(len(classes) == 2, len(classes))
    return np.where(truth, np.float32(1), np.float32(-1))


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
    if rows.classes is None and costs[rows.labeled].any():
        offset = float(np.average(outcomes[:, 0], weights=costs[rows.labeled]))
    # The errors of many outputs average out, and their passes are dear.
    tol = (
        0.01
        if rows.classes is None
        else 0.2
        if sparse.issparse(X) and outcomes.shape[1] > 1
        else 0.05
    )
    fit = fit_linear(
        X,
        rows,
        outcomes - offset,
        # Dividing keeps a hypothesis as free as it was, so that the scale sets only the sharing.
        costs / (1 + domain_scale**2),
        domain_scales=np.full(len(rows.domains), float(domain_scale)),
        loss="squared" if rows.classes is None else "squared_hinge",
        feature_scales=scales,
        tol=tol,
        max_iter=_MAX_ITER,
        start=start,
        dtype=np.float32 if rows.classes is not None else np.float64,
    )
    return fit, offset
