"""The native solver's data term, summed over blocks that stay on the workers.

Tasks change nothing. What ``DataTerm`` remembers of the current point, a score for each term, is
the result of a task here, which Dask can recompute from the rows and the weights.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from dask.delayed import Delayed
from dask.sizeof import sizeof

from easyadapt.distributed._graphs import keep, merge_in_tree, share, task

if TYPE_CHECKING:
    from easyadapt._solver import Problem


@dataclass(frozen=True)
class Shard:
    """A block's share of the objective, for all outputs."""

    problem: "Problem"

    def __sizeof__(self) -> int:  # Dask places tasks and spills to disk by this
        problem, design = self.problem, self.problem.design
        parts = design.matrix.X, design.rows, design.kinds, problem.outcomes, problem.costs
        return sum(map(sizeof, parts))


class BlockwiseDataTerm:
    """Σ costᵢ ℓ(labelᵢ, zᵢ) over all shards, for one output: a ``Differentiable``."""

    def __init__(self, shards: list[Delayed], output: int) -> None:
        self.shards, self.output = shards, output

    def move_to(self, W: np.ndarray) -> tuple[float, np.ndarray]:
        self.scores = self._score(W)
        value, gradient = merge_in_tree(_add_pairs, self._map(_value_and_gradient, self.scores))
        return value, gradient.copy(order="K")  # the caller adds to it

    def hessian_product(self, V: np.ndarray) -> np.ndarray:
        return merge_in_tree(_add, self._map(_hessian_product, self.scores, self._repeat(V)))

    def hessian_diagonal(self) -> np.ndarray:
        return merge_in_tree(_add, self._map(_hessian_diagonal, self.scores))

    def slope_along(self, direction: np.ndarray) -> Callable[[float], float]:
        changes = self._score(direction)
        return lambda t: merge_in_tree(_add, self._map(partial(_slope, t=t), self.scores, changes))

    def _score(self, W: np.ndarray) -> list[Delayed]:
        return keep(self._map(_score, self._repeat(W)))

    def _repeat(self, W: np.ndarray) -> list[Delayed]:
        return [share(W)] * len(self.shards)

    def _map(self, function: Callable[..., Any], *arguments: list[Delayed]) -> list[Delayed]:
        """A task for each shard: ``function`` of its ``DataTerm`` and its entry of each list."""
        call = partial(_call, function, self.output)
        return [task(call, *row) for row in zip(self.shards, *arguments, strict=True)]


# What follows runs on the workers.


def _call(function: Callable[..., Any], output: int, shard: Shard, *arguments: Any) -> Any:
    return function(shard.problem.data_term(output), *arguments)


def _score(term: Any, W: np.ndarray) -> np.ndarray:
    return term.score(W)


def _value_and_gradient(term: Any, scores: np.ndarray) -> tuple[float, np.ndarray]:
    term.set_scores(scores)
    return term.value, term.gradient()


def _hessian_product(term: Any, scores: np.ndarray, V: np.ndarray) -> np.ndarray:
    term.set_scores(scores)
    return term.hessian_product(V)


def _hessian_diagonal(term: Any, scores: np.ndarray) -> np.ndarray:
    term.set_scores(scores)
    return term.hessian_diagonal()


def _slope(term: Any, scores: np.ndarray, change: np.ndarray, t: float) -> float:
    return term.slope(scores + t * change, change)


def _add(*parts: Any) -> Any:
    return sum(parts[1:], parts[0])


def _add_pairs(*pairs: tuple[float, np.ndarray]) -> tuple[float, np.ndarray]:
    values, gradients = zip(*pairs, strict=True)
    return _add(*values), _add(*gradients)
