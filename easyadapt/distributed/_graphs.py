"""Running tasks. Nothing is scattered, so Dask can recompute whatever a dead worker held."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import dask
from dask.delayed import Delayed, delayed

#: How many results one task of a tree merges, and so has in memory at once.
_FAN_IN = 8


def share(value: Any) -> Delayed:
    """Put a value in the graph once, however many tasks read it."""
    return delayed(value, traverse=False, pure=False)


def task(function: Callable[..., Any], *arguments: Any) -> Delayed:
    return delayed(function, pure=False)(*arguments)


def keep(tasks: Iterable[Delayed]) -> list[Delayed]:
    """Start tasks, whose results stay on the workers for as long as they are referred to."""
    return list(dask.persist(*tasks, optimize_graph=False))


def merge_in_tree(merge: Callable[..., Any], parts: list[Delayed]) -> Any:
    """Return ``merge(*parts)``. The order is fixed, so rounding does not depend on the cluster."""
    while len(parts) > 1:
        parts = [task(merge, *parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
    return parts[0].compute(optimize_graph=False)


@contextmanager
def sending_models() -> Iterator[None]:
    """Silence Dask's advice to scatter large weights: a worker's death would lose them."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield
