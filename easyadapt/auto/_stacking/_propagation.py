"""Label propagation: soft labels for the target's rows, under which each class is coherent.

In each round a row's label is predicted from the labels of all the others, by a linear model and
by its nearest neighbours. Leaving the row's own label out is what lets a wrong guess be undone.
Nothing holds the classes to any proportions, so label shift is kept.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import entr
from sklearn.metrics.pairwise import euclidean_distances

#: What multiplies the scores, which lie between 0 and 1, before the softmax of each round.
_SHARPNESS = np.geomspace(10, 15, 20).tolist()
_N_NEIGHBORS = 7


def neighbor_weights(points: np.ndarray) -> np.ndarray:
    """A symmetric graph of nearest neighbours, with each row's weights summing to one."""
    distances, k = euclidean_distances(points, squared=True), min(_N_NEIGHBORS, len(points) - 1)
    np.fill_diagonal(distances, np.inf)
    nearest = np.argpartition(distances, k, axis=1)[:, :k]
    distances, graph = np.take_along_axis(distances, nearest, 1), np.zeros_like(distances)
    reach = distances.max(axis=1, keepdims=True, initial=1e-9)
    np.put_along_axis(graph, nearest, np.exp(-2 * distances / reach), 1)
    graph += graph.T
    graph /= np.sqrt(graph.sum(axis=0) + 1e-9)  # a hub speaks less loudly
    return graph / (graph.sum(axis=1, keepdims=True) + 1e-9)


def realign(coef: np.ndarray, X: np.ndarray, Y: np.ndarray, target: Any, known: Any) -> np.ndarray:
    """A linear model's scores for ``X[target]``, without the label shift that aligning took away.

    The target is given the means and variances that the sources would have at its class
    proportions, which are estimated in turn. ``Y`` has the sources' weighted, one-hot labels.
    """
    counts = Y.sum(axis=0) + 1e-6
    means, squares = Y.T @ X / counts[:, None], Y.T @ X**2 / counts[:, None]
    usual = proportions = counts / counts.sum()

    def spreads(proportions: np.ndarray) -> np.ndarray:
        return np.sqrt(
            np.abs(proportions @ squares - (proportions @ means) ** 2) + 0.01 / len(coef)
        )

    for _ in range(15):
        stretch = spreads(proportions) / spreads(usual)
        moved = (X[target] * stretch + (proportions - usual) @ means) @ coef
        proportions = _fill_in(known, _SHARPNESS[0] * moved).mean(axis=0)
    return moved


def propagate(
    smooth: Callable, start: np.ndarray, known: np.ndarray, anchor: float
) -> tuple[np.ndarray, float]:
    """Return soft labels, and how well they fit.

    ``smooth`` scores each row from the others' labels. The scores ``start`` keep the weight
    ``anchor`` in every round. A row of ``known`` is one-hot, or zero if it has no label.
    """
    soft = _fill_in(known, _SHARPNESS[0] * start)
    for sharpness in _SHARPNESS:
        scores = anchor * start + (1 - anchor) * smooth(soft)
        # Least squares underrate a small class, which would dwindle from round to round.
        typical = (np.sum(soft * scores, axis=0) + 0.01) / (soft.sum(axis=0) + 0.02)
        typical = np.maximum(typical, 0.05)
        soft = _fill_in(known, sharpness * np.sqrt(typical.mean() / typical) * scores)
    return soft, _fit_of(scores, soft.argmax(axis=1))


def _fill_in(known: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return known + ~known.any(axis=1, keepdims=True) * _softmax(scores)


def _fit_of(scores: np.ndarray, labels: np.ndarray) -> float:
    """The mean log-likelihood. One class for all is easy to predict, so entropy earns a bonus."""
    entropy = entr(np.bincount(labels) / len(labels)).sum()
    likelihoods = _softmax(4 * scores)[np.arange(len(labels)), labels]
    return float(np.log(likelihoods).mean() + 0.3 * entropy)


def _softmax(scores: np.ndarray) -> np.ndarray:
    """With a floor, since denormal numbers would slow the next product down many times."""
    odds = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -25))
    return odds / odds.sum(axis=1, keepdims=True)
