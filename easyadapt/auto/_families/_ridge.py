"""EA by least squares in closed form, for dense rows: the work on the sources is shared."""

import hashlib
from typing import Any

import numpy as np
from scipy import linalg

from easyadapt._core import Rows, score_rows
from easyadapt.auto._families._coregularized import CoRegularized
from easyadapt.auto._families._linear import outcomes_of
from easyadapt.auto._family import Lesson, Setting
from easyadapt.auto._sources import Sources
from easyadapt.auto._views import View

#: With more columns, the native solver's passes are cheaper than a factorisation.
MOST_COLUMNS = 1200
_MOST_REMEMBERED = 8


class Ridge(CoRegularized):
    """The optimum of the squared loss, which for classes is fitted to ±1."""

    def __init__(self, rows: Rows, view: View, sources: Sources | None) -> None:
        super().__init__(rows, view, sources)
        self.name = "ridge regression" + " on vectors" * (sources is None)
        self._reduced: dict[Any, Any] = {}
        self._source_parts: dict[Any, Any] = {}

    def afterthoughts(self, best: Setting) -> list[Setting]:
        return super().afterthoughts(best) if self.rows.classes is None else []

    def fit(self, setting: Setting, lesson: Lesson, memo: Any) -> tuple[Any, Any]:
        if setting["unlabeled_weight"] and not lesson.inferred:
            return super().fit(setting, lesson, None)[0], None
        weights, in_target = self.weights_for(setting, lesson), self.rows.is_target
        scales = np.r_[self.column_scales(setting), 1.0]
        width, sharing = len(scales), setting["domain_scale"] ** 2
        penalty = (1 + sharing) / (2 * setting["C"])
        key = setting["scaling"], _digest(weights[~in_target])

        def reduce(mask: np.ndarray) -> np.ndarray:
            return self._reduce(np.flatnonzero(mask & (weights > 0)), lesson.y, weights, scales)

        def sources() -> dict[int, np.ndarray]:
            return {code: reduce(self.rows.codes == code) for code in setting["sources"]}

        def source_part() -> Any:
            eliminated = {
                code: _eliminate(reduced, sharing / penalty, width)
                for code, reduced in _remember(self._reduced, key, sources).items()
            }
            return eliminated, sum(rows[:, :width].T @ rows for rows in eliminated.values())

        eliminated, normal = _remember(self._source_parts, (*key, sharing, penalty), source_part)
        if self.rows.target is not None:
            own = _eliminate(reduce(in_target), sharing / penalty, width)
            eliminated = eliminated | {self.rows.n_sources: own}
            normal = normal + own[:, :width].T @ own
        gram = normal[:, :width] + (penalty + 1e-12 * np.trace(normal)) * np.eye(width)
        factor = linalg.cho_factor(gram, overwrite_a=True, check_finite=False)

        # The constant's own column stands for y = 1, so centring y needs no second solve.
        offset = 0.0
        if self.rows.classes is None and weights.any():
            offset = float(np.average(lesson.y, weights=weights))
        moved = offset - self._center()
        targets = normal[:, width:] - moved * normal[:, width - 1 : width]
        shared = linalg.cho_solve(factor, targets, check_finite=False)
        hypotheses = np.repeat(shared.T[None], len(self.rows.domains) + 1, axis=0)
        for code, rows in eliminated.items():
            residuals = (
                rows[:, width:] - moved * rows[:, width - 1 : width] - rows[:, :width] @ shared
            )
            hypotheses[code] += sharing / penalty * (residuals.T @ rows[:, :width])
        hypotheses *= scales
        hypotheses[..., -1] += offset
        return hypotheses, None

    def scores(self, model: Any, positions: np.ndarray) -> np.ndarray:
        if not isinstance(model, np.ndarray):
            return super().scores(model, positions)
        return score_rows(self.view.X[positions], self.rows.codes[positions], model)

    def weights(self, model: Any) -> np.ndarray:
        return model if isinstance(model, np.ndarray) else super().weights(model)

    def _center(self) -> float:
        """Something near the outcomes, which keeps their precision and cancels in the result."""
        return float(self.rows.y[0]) if self.rows.classes is None else 0.0

    def _reduce(
        self, positions: np.ndarray, y: np.ndarray, weights: np.ndarray, scales: np.ndarray
    ) -> np.ndarray:
        """One domain's weighted rows as ``[X, 1, outcomes]``, cut down to about a square."""
        outcomes = outcomes_of(y[positions], self.rows.classes) - self._center()
        rows = np.hstack([self.view.X[positions], np.ones((len(positions), 1)), outcomes])
        rows[:, : len(scales)] *= scales
        rows *= np.sqrt(weights[positions, None])
        if len(rows) > 1.5 * len(scales):
            gram = rows[:, : len(scales)].T @ rows
            square, margin = gram[:, : len(scales)], 1e-12 * np.trace(gram)
            root = linalg.cholesky(square + margin * np.eye(len(scales)), check_finite=False)
            rest = linalg.solve_triangular(root, gram[:, len(scales) :], trans="T")
            rows = np.hstack([root, rest])
        return rows


def _eliminate(rows: np.ndarray, freedom: float, width: int) -> np.ndarray:
    """Rows that say the same about the shared weights once the domain's own have adapted."""
    if not len(rows):  # older SciPy cannot solve an empty system
        return rows
    X = rows[:, :width]
    gram = freedom * (X @ X.T)
    gram[np.diag_indices_from(gram)] += 1 + 1e-12 * np.trace(gram)
    root = linalg.cholesky(gram, lower=True, overwrite_a=True, check_finite=False)
    return linalg.solve_triangular(root, rows, lower=True, check_finite=False)


def _remember(memory: dict[Any, Any], key: Any, compute: Any) -> Any:
    if (value := memory.get(key)) is None:
        if len(memory) >= _MOST_REMEMBERED:
            memory.clear()
        value = memory[key] = compute()
    return value


def _digest(weights: np.ndarray) -> bytes:
    return hashlib.sha256(weights.tobytes()).digest()
