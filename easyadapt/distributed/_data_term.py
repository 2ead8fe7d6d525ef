"""The native solver's data term, summed over blocks that stay on the workers.

Tasks change nothing. What ``DataTerm`` remembers of the current point, a score for each term, is
the result of a task here, which Dask can recompute from the rows and the weights.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from dask.delayed import Delayed
from dask.sizeof import sizeof

from easyadapt._core import Rows
from easyadapt._solver import Basis, DataTerm, Terms, label_terms
from easyadapt.distributed._graphs import keep, merge_in_tree, share, task


@dataclass(frozen=True)
class Shard:
    """A block's share of the objective, for all outputs."""

    X: Any
    rows: Rows
    terms: Terms

    def __sizeof__(self) -> int:  # Dask places tasks and spills to disk by this
        return sum(map(sizeof, (self.X, *vars(self.rows).values(), *self.terms)))


class BlockwiseDataTerm:
    """Σ costᵢ ℓ(labelᵢ, zᵢ) over all shards, for one output: a ``Differentiable``.

    ``outcome`` turns the ``y`` of labelled rows into that output's labels, and ``settings`` are
    the keywords of ``DataTerm``.
    """

    def __init__(
        self,
        shards: list[Delayed],
        outcome: Callable[[np.ndarray], np.ndarray],
        basis: Basis,
        settings: dict[str, Any],
    ) -> None:
        self.shards, self.basis = shards, basis
        self.make_term = partial(DataTerm, basis=basis, **settings)
        self.labels = keep(task(_label, shard, outcome) for shard in shards)

    def move_to(self, W: np.ndarray) -> tuple[float, np.ndarray]:
        self.scores = self._score(W)
        value, gradient = merge_in_tree(_add_pairs, self._map(_value_and_gradient, self.scores))
        return value, gradient.copy(order="K")  # the caller adds to it

    def hessian_product(self, V: np.ndarray) -> np.ndarray:
        return merge_in_tree(_add, self._map(_hessian_product, self.scores, self._repeat(V)))

    def hessian_diagonal(self) -> np.ndarray:
        return merge_in_tree(_add, self._map(_hessian_diagonal, self.scores))

    def hessian_parts(self) -> dict[int, np.ndarray]:
        raise TypeError("A Hessian is too large to send; use cost_of_factorizing=inf.")

    def slope_along(self, direction: np.ndarray) -> Callable[[float], float]:
        changes = self._score(direction)
        return lambda t: merge_in_tree(_add, self._map(partial(_slope, t=t), self.scores, changes))

    def _score(self, W: np.ndarray) -> list[Delayed]:
        return keep(self._map(DataTerm.score, self._repeat(W)))

    def _repeat(self, W: np.ndarray) -> list[Delayed]:
        return [share(W)] * len(self.shards)

    def _map(self, function: Callable[..., Any], *arguments: list[Delayed]) -> list[Delayed]:
        """A task for each shard: ``function`` of its ``DataTerm`` and its entry of each list."""
        call = partial(_call, function, self.make_term)
        return [task(call, *row) for row in zip(self.shards, self.labels, *arguments, strict=True)]


# What follows runs on the workers.


def _label(shard: Shard, outcome: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    return label_terms(shard.terms, shard.rows, outcome(shard.rows.y))


def _call(
    function: Callable[..., Any], make_term: Any, shard: Shard, labels: np.ndarray, *arguments: Any
) -> Any:
    return function(make_term(shard.X, shard.terms, labels), *arguments)


def _value_and_gradient(term: DataTerm, scores: np.ndarray) -> tuple[float, np.ndarray]:
    term.set_scores(scores)
    return term.value, term.gradient()


def _hessian_product(term: DataTerm, scores: np.ndarray, V: np.ndarray) -> np.ndarray:
    term.set_scores(scores)
    return term.hessian_product(V)


def _hessian_diagonal(term: DataTerm, scores: np.ndarray) -> np.ndarray:
    term.set_scores(scores)
    return term.hessian_diagonal()


def _slope(term: DataTerm, scores: np.ndarray, change: np.ndarray, t: float) -> float:
    return term.slope(scores + t * change, change)


def _add(*parts: Any) -> Any:
    return sum(parts[1:], parts[0])


def _add_pairs(*pairs: tuple[float, np.ndarray]) -> tuple[float, np.ndarray]:
    values, gradients = zip(*pairs, strict=True)
    return _add(*values), _add(*gradients)
