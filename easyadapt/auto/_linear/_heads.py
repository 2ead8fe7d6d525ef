"""A network with a linear head: fitting the head, and tuning the network to suit it."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.linear_model import Ridge

from easyadapt._core import same_names
from easyadapt._features import Network, SentenceEncoder
from easyadapt._resampling import as_outputs, log_loss, per_class
from easyadapt.auto._stacking import Labels, learn_mapping

#: The log-odds of a class that the network has never seen.
_UNSEEN = -3.0
#: The usual values, which were not searched. The rate is divided by the vectors' width.
_BATCH_SIZE, _LEARNING_RATE = 32, 0.0384


@dataclass(frozen=True)
class HeadedNetwork:
    """A network with a linear head, of shape (outputs, width + 1), intercept last."""

    network: Network
    head: np.ndarray
    classes: np.ndarray | None = None  # of the head, if each row has one

    def head_for(self, labels: Labels, used: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """The head in a fit's classes: each takes the mean weights of those that map onto it.

        The ``used`` target rows, which have these vectors, show the mapping if one is needed.
        """
        if self.classes is None or labels.rows.classes is None:
            return self.head
        mapping = same_names(self.classes, labels.rows.classes)
        if labels.relabeller is not None:
            proba = softmax(per_class(vectors @ self.head[:, :-1].T + self.head[:, -1]), axis=1)
            mapping = learn_mapping(proba, labels.y[used], labels.weights[used], mapping)
        weights, totals = per_class(self.head.T).T, mapping.sum(axis=0)[:, None]
        weights = mapping.T @ (weights - weights.mean(axis=0)) / np.where(totals, totals, 1)
        weights[totals[:, 0] == 0, -1] = _UNSEEN
        return as_outputs(weights)


@dataclass(frozen=True)
class Examples:
    """Some rows to learn from, with the vectors that the network gives them so far."""

    texts: list[str]
    vectors: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    are_numbers: bool


def fit_head(prior: np.ndarray, examples: Examples, C: float = 1.0) -> np.ndarray:
    """Logistic or ridge regression, shrunk toward ``prior``: a shared head plus a specific one."""
    y, weights = examples.y, examples.weights
    if not len(y):
        return prior
    X = np.c_[examples.vectors, np.ones(len(y))]
    offsets = X @ prior.T
    if examples.are_numbers:
        ridge = Ridge(1 / C).fit(examples.vectors, y - offsets[:, 0], weights)
        return prior + np.r_[ridge.coef_, ridge.intercept_]

    def cost_and_gradient(specific: np.ndarray) -> tuple[float, np.ndarray]:
        loss, slopes = log_loss(offsets + X @ specific.reshape(prior.shape).T, y, weights)
        return loss + specific @ specific / (2 * C), (slopes.T @ X).ravel() + specific / C

    best = minimize(cost_and_gradient, np.zeros(prior.size), jac=True, method="L-BFGS-B", tol=1e-5)
    return prior + best.x.reshape(prior.shape)


def probe_and_tune(
    encoder: SentenceEncoder,
    start: HeadedNetwork,
    examples: Examples,
    n_epochs: int,
    seed: int,
    step: float = 1.0,
) -> HeadedNetwork:
    """Fit the head, then tune the network under it, which distorts less (Kumar et al., 2022).

    ``step`` scales the size of a batch and the learning rate.
    """
    head, y, weights = fit_head(start.head, examples), examples.y, examples.weights
    coef, variance = head[:, :-1], float(np.var(y)) or 1.0

    def gradient(vectors: np.ndarray, rows: np.ndarray) -> np.ndarray:
        scores = vectors @ coef.T + head[:, -1]
        if examples.are_numbers:
            return (weights[rows] * (scores[:, 0] - y[rows]) / variance)[:, None] @ coef
        return log_loss(scores, y[rows], weights[rows])[1] @ coef

    rng, n_batches = np.random.default_rng(seed), np.ceil(len(y) / step / _BATCH_SIZE)
    epochs = [np.array_split(rng.permutation(len(y)), int(n_batches)) for _ in range(n_epochs)]
    batches = [batch for epoch in epochs for batch in epoch]
    rate = step * _LEARNING_RATE / coef.shape[1]
    return HeadedNetwork(start.network.tune(encoder, examples.texts, batches, gradient, rate), head)
