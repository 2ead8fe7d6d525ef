"""A smooth learner of a table: linear, plus radial basis functions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.metrics.pairwise import rbf_kernel

from easyadapt._core import meta
from easyadapt._stored import stored_as
from easyadapt.auto._inputs import Inputs, Space
from easyadapt.auto._members._trees import TableLearner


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
        return cls(landmarks, gamma, vectors[:, values > 1e-4] / np.sqrt(values[values > 1e-4]))

    def at(self, points: np.ndarray) -> np.ndarray:
        return rbf_kernel(points, self.landmarks, gamma=self.gamma) @ self.whitening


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

    def _fit_rows(self, data: Inputs, rows: np.ndarray, y: np.ndarray, weights: Any) -> Any:
        inputs = data.take(rows)
        self.space_ = Space.fit(inputs.ordered, data.importances)
        drawn = np.random.default_rng(self.random_state).permutation(len(rows))
        points = self.space_.transform(inputs.ordered[drawn[: 5 * self.n_landmarks]])
        # Each landmark is the centre of three neighbours, so that the model keeps no source row.
        closeness = rbf_kernel(points[: min(self.n_landmarks, 1 + len(rows) // 3)], points)
        landmarks = points[np.argsort(-closeness, axis=1, kind="stable")[:, :3]].mean(axis=1)
        self.basis_ = RadialBasis.around(landmarks, self.gamma)
        self.n_domains_ = int(inputs.domain.max()) + 1
        model = RidgeCV(np.logspace(-2, 4, 7))
        if self.n_classes_:
            model = meta.logistic_regression(self.C, solver="lbfgs", tol=1e-3, max_iter=1000)
        return model.fit(self._features(inputs), y, sample_weight=weights)

    def _features(self, data: Inputs) -> np.ndarray:
        domains = data.domain[:, None] == np.arange(self.n_domains_)
        basis = self.basis_scale * self.basis_.at(self.space_.transform(data.ordered))
        return np.hstack([data.linear, domains, basis])
