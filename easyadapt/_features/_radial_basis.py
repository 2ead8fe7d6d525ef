"""Features for kernel models, which keep none of the rows that they were made from."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel

from easyadapt._stored import stored_as

_ROWS_IN_CACHE = 256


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
        # With the squared lengths as two more columns, one product gives all the exponents.
        of_points, of_landmarks = (np.sum(x**2, 1, keepdims=True) for x in (points, self.landmarks))
        left = np.hstack([points, of_points, np.ones_like(of_points)])
        right = np.hstack([-2 * self.landmarks, np.ones_like(of_landmarks), of_landmarks])
        right = -self.gamma * right.T
        dtype = np.result_type(left, right, self.whitening)
        whitening = self.whitening.astype(dtype, copy=False)
        found = np.empty((len(points), whitening.shape[1]), dtype)
        for start in range(0, len(points), _ROWS_IN_CACHE):
            rows = slice(start, start + _ROWS_IN_CACHE)
            found[rows] = np.exp(left[rows] @ right) @ whitening
        return found


def centers_of_three(seeds: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The mean of the three points nearest to each seed: a landmark that is nobody's row."""
    distances = euclidean_distances(seeds, points, squared=True)
    nearest = np.argpartition(distances, min(2, len(points) - 1), axis=1)[:, :3]
    return points[nearest].mean(axis=1)
