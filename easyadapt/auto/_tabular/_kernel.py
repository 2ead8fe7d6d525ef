"""A smooth learner of a table: linear, plus radial basis functions."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import RidgeCV
from sklearn.metrics.pairwise import rbf_kernel

from easyadapt._core import meta
from easyadapt._resampling import per_class
from easyadapt._stored import stored_as
from easyadapt.auto._tabular._inputs import Inputs, Space
from easyadapt.auto._tabular._learner import TableLearner


@stored_as("radial basis")
@dataclass(frozen=True)
class RadialBasis:
    """Features whose products approximate a Gaussian kernel (Nystroem's method)."""

    landmarks: np.ndarray
    gamma: float
    whitening: np.ndarray

    @classmethod
    def around(cls, landmarks: np.ndarray, gamma: float) -> "RadialBasis":
        values, vectors = np.linalg.eigh(rbf_kernel(landmarks, gamma=gamma))
        whitening = vectors[:, values > 1e-4] / np.sqrt(values[values > 1e-4])
        return cls(landmarks, gamma, whitening.astype(np.float32))

    def at(self, points: np.ndarray) -> np.ndarray:
        # Written out, since for one row rbf_kernel's checks take longer than its sums.
        squares = np.sum(points**2, axis=1)[:, None] + np.sum(self.landmarks**2, axis=1)
        return np.exp(-self.gamma * (squares - 2 * points @ self.landmarks.T)) @ self.whitening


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
        # Each landmark is the centre of three neighbours, so that the model keeps no source row.
        closeness = rbf_kernel(points[: min(self.n_landmarks, 1 + len(y) // 3)], points)
        landmarks = points[np.argsort(-closeness, axis=1, kind="stable")[:, :3]].mean(axis=1)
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
