"""EA by least squares in closed form, for dense rows: the work on the sources is shared."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from easyadapt._core import Rows, score_rows
from easyadapt.auto._linear._member import EQUALIZED, LinearMember
from easyadapt.auto._linear._views import View
from easyadapt.auto._stacking import Labels, Selection, outcomes_of


@dataclass(eq=False, repr=False)
class Ridge(LinearMember):
    """The optimum of the squared loss, which for classes is fitted to ±1."""

    def fit(self, data: View, labels: Labels, warm_start: Any = None) -> "Ridge":
        rows, weights = labels.rows, self.row_weights(labels)
        scales = np.r_[data.column_scales(self.scaling == EQUALIZED), 1.0]
        width, sharing = len(scales), self.domain_scale**2
        penalty, in_source = (1 + sharing) / (2 * self.C), ~rows.is_target
        # Something near the outcomes, which keeps their precision and cancels in the result.
        center = float(rows.y[0]) if rows.classes is None else 0.0
        digest = hashlib.sha256(weights[in_source].tobytes() + labels.y[in_source].tobytes())
        key = self.scaling, digest.digest()

        def reduce(code: int) -> np.ndarray:
            used = np.flatnonzero((rows.codes == code) & (weights > 0))
            outcomes = outcomes_of(labels.y[used], rows.classes) - center
            return _reduce(data.X[used], outcomes, weights[used], scales)

        def source_part() -> Any:
            codes = np.unique(rows.codes[in_source & (weights > 0)]).tolist()
            reduced = data.remember(key, lambda: {code: reduce(code) for code in codes})
            eliminated = {
                c: _eliminate(block, sharing / penalty, width) for c, block in reduced.items()
            }
            nothing = np.zeros((width, width + outcomes_of(labels.y[:1], rows.classes).shape[1]))
            return eliminated, sum(
                (block[:, :width].T @ block for block in eliminated.values()), nothing
            )

        eliminated, normal = data.remember((*key, sharing, penalty), source_part)
        if rows.target is not None:
            block = _eliminate(reduce(rows.n_sources), sharing / penalty, width)
            eliminated, normal = (
                eliminated | {rows.n_sources: block},
                normal + block[:, :width].T @ block,
            )
        gram = normal[:, :width] + (penalty + 1e-12 * np.trace(normal)) * np.eye(width)
        factor = linalg.cho_factor(gram, overwrite_a=True, check_finite=False)

        # The constant's column stands for y = 1, so centring y needs no second solve.
        offset = 0.0
        if rows.classes is None and weights.any():
            offset = float(np.average(labels.y, weights=weights))
        targets = normal[:, width:] - (offset - center) * normal[:, width - 1 : width]
        shared = linalg.cho_solve(factor, targets, check_finite=False)
        self.weights_ = np.repeat(shared.T[None], len(rows.domains) + 1, axis=0)
        for code, block in eliminated.items():
            residuals = block[:, width:] - (offset - center) * block[:, width - 1 : width]
            residuals -= block[:, :width] @ shared
            self.weights_[code] += sharing / penalty * (residuals.T @ block[:, :width])
        self.weights_ *= scales
        self.weights_[..., -1] += offset
        return self

    def scores(self, data: View, rows: Selection = slice(None)) -> np.ndarray:
        return score_rows(data.X[rows], data.rows.codes[rows], self.weights_)

    def hypotheses(self, rows: Rows) -> np.ndarray:
        return self.weights_


def _reduce(
    X: np.ndarray, outcomes: np.ndarray, weights: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    """One domain's weighted rows as ``[X, 1, outcomes]``, cut down to about a square."""
    rows, width = np.hstack([X, np.ones((len(X), 1)), outcomes]), len(scales)
    rows[:, :width] *= scales
    rows *= np.sqrt(weights[:, None])
    if len(rows) <= 1.5 * width:
        return rows
    gram = rows[:, :width].T @ rows
    root = linalg.cholesky(
        gram[:, :width] + 1e-12 * np.trace(gram) * np.eye(width), check_finite=False
    )
    return np.hstack([root, linalg.solve_triangular(root, gram[:, width:], trans="T")])


def _eliminate(rows: np.ndarray, freedom: float, width: int) -> np.ndarray:
    """Rows that say the same about the shared weights once the specific ones have adapted."""
    if not len(rows):  # older SciPy cannot solve an empty system
        return rows
    X = rows[:, :width]
    gram = freedom * (X @ X.T)
    gram[np.diag_indices_from(gram)] += 1 + 1e-12 * np.trace(gram)
    root = linalg.cholesky(gram, lower=True, overwrite_a=True, check_finite=False)
    return linalg.solve_triangular(root, rows, lower=True, check_finite=False)
