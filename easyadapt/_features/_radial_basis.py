"""Features for kernel models, which keep none of the rows that they were made from."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel

from easyadapt._stored import stored_as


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


def centers_of_three(seeds: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The mean of the three points nearest to each seed: a landmark that is nobody's row."""
    distances = euclidean_distances(seeds, points, squared=True)
    nearest = np.argpartition(distances, min(2, len(points) - 1), axis=1)[:, :3]
    return points[nearest].mean(axis=1)
