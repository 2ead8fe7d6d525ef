"""The kernel models of a table: a smooth shared learner, and the member for measurements."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import RidgeCV

from easyadapt._core import meta
from easyadapt._features import RadialBasis, centers_of_three, compress_tails
from easyadapt._resampling import per_class
from easyadapt._stored import stored_as
from easyadapt.auto._stacking import AlignedModel, Labels, Selection, as_dense, kernel_points
from easyadapt.auto._tabular._inputs import Inputs, Space, TableLearner


@stored_as("kernel model")
@dataclass(eq=False, repr=False)
class KernelModel(TableLearner):
    """A linear model with an intercept for each domain, plus radial basis functions."""

    n_landmarks: int = 200
    gamma: float = 0.5
    #: The size of the basis functions, beside a scaled column's.
    basis_scale: float = 6.0
    #: For classes; for numbers the penalty is chosen by leaving one row out.
    C: float = 0.1

    def _fit_rows(self, data: Inputs, y: np.ndarray, weights: np.ndarray) -> Any:
        self.space_ = Space.fit(data.ordered, data.importances)
        drawn = np.random.default_rng(self.random_state).permutation(len(y))
        points = self.space_.transform(data.ordered[drawn[: 5 * self.n_landmarks]])
        landmarks = centers_of_three(points[: min(self.n_landmarks, 1 + len(y) // 3)], points)
        self.basis_ = RadialBasis.around(landmarks, self.gamma)
        self.n_domains_ = int(data.domain.max()) + 1
        model = RidgeCV(np.logspace(-2, 4, 7))
        if self.n_classes_:
            model = meta.logistic_regression(self.C, solver="lbfgs", tol=1e-3, max_iter=1000)
        basis = self.basis_scale * self.basis_.at(self.space_.transform(data.ordered))
        X = np.hstack([self._linear_terms(data), basis])
        return model.fit(X, y, sample_weight=weights if np.ptp(weights) else None)

    def _linear_terms(self, data: Inputs) -> np.ndarray:
        return np.hstack([data.linear, data.domain[:, None] == np.arange(self.n_domains_)])

    def _predict(self, data: Inputs) -> np.ndarray:
        linear = self._linear_terms(data)
        of_linear, of_basis = np.vsplit(np.atleast_2d(self.model_.coef_).T, linear.shape[1:])
        # With the coefficients folded in, a row costs one product for each landmark.
        basis = replace(self.basis_, whitening=self.basis_.whitening @ of_basis * self.basis_scale)
        scores = linear @ of_linear + basis.at(self.space_.transform(data.ordered))
        scores += self.model_.intercept_
        return self._of_all_classes(softmax(per_class(scores), 1)) if self.n_classes_ else scores


def read_columns(ordered: np.ndarray) -> np.ndarray:
    """Without the domain, and with most of their tails back: readings are linear out there too."""
    Z = as_dense(ordered[:, :-2])
    tails = np.sign(Z) * np.expm1(np.maximum(np.abs(Z) - 3, 0))
    return compress_tails(np.clip(Z, -3, 3) + tails, 12)


@stored_as("aligned kernel model")
@dataclass(eq=False, repr=False)
class AlignedKernel(AlignedModel):
    """The member for measurements, on radial basis functions."""

    def fit(self, data: Inputs, labels: Labels, warm_start: Any = None) -> "AlignedKernel":
        shared = data.measurements
        coef = np.hstack([*self._fit_coefficients(shared, shared.kernel, labels)]).astype(float)
        self.alignment_, self.for_classes_ = shared.alignment, bool(labels.rows.n_classes)
        # With the coefficients folded in, the basis gives the sources' scores and the target's.
        self.basis_ = replace(shared.basis, whitening=shared.basis.whitening @ coef[:-1])
        self.intercepts_ = coef[-1]
        return self

    def scores(self, data: Inputs, rows: Selection = slice(None)) -> np.ndarray:
        Z = self.alignment_.apply(read_columns(data.ordered[rows]), data.domain[rows])
        both = self.basis_.at(kernel_points(Z, self.for_classes_)) + self.intercepts_
        return np.where(~data.is_target[rows, None], *np.hsplit(both, 2))
