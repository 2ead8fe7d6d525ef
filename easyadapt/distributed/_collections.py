"""From Dask arrays, frames and series to blocks of whole rows that line up."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from scipy import sparse

from easyadapt._core import as_array, as_label_column, as_rows, check_length, count_rows
from easyadapt.distributed._graphs import share, task

_UNORDERED_SHUFFLE = re.compile(r"diskshuffle|p2pshuffle|shuffle[-_](collect|p2p)|hash-?join")


def split_rows(X: Any) -> list[Delayed]:
    """One task for each block of rows, with all its columns."""
    if not _is_collection(X) or X.ndim not in (1, 2):
        raise ValueError(
            "X must be a Dask array or data frame with one entry per row, not "
            f"{type(X).__name__}{getattr(X, 'shape', '')}. For rows in memory use the estimator's "
            "own methods, or dask.array.from_array."
        )
    # Optimising would repeat the tasks that X shares with y: a file would be read twice, and
    # a merge would put the rows in another order each time.
    if not isinstance(X, da.Array):
        keys = X.__dask_keys__()  # older versions of to_delayed optimise whatever they are told
        graph = HighLevelGraph.from_collections(keys[0][0], dict(X.__dask_graph__()))
        return [Delayed(key, graph, layer=keys[0][0]) for key in keys]
    grid = X.to_delayed(optimize_graph=False).reshape(X.numblocks[0], -1)
    return [row[0] if len(row) == 1 else task(_join_columns, *row) for row in grid]


def split_values(values: Any, name: str) -> list[Delayed]:
    """One task for each block of a per-row argument; none if it is one value for all rows."""
    if not _is_collection(values):
        if dask.is_dask_collection(values):
            raise ValueError(f"{name} must be a Dask array or series, or be computed first.")
        if name == "y":
            return [share(as_label_column(values))]
        values = as_array(values)
        if values.ndim == 0:
            return []
    elif name == "y" and values.ndim == 2:
        as_label_column(np.empty((1, values.shape[1])))  # warns of one column, refuses more
        values = values[:, 0] if isinstance(values, da.Array) else values.iloc[:, 0]
    if values.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional; got {values.ndim} dimensions.")
    return split_rows(values) if _is_collection(values) else [share(values)]


def declared_sizes(values: Any, n_blocks: int) -> list[Any]:
    """The number of rows in each block as far as Dask knows it, else NaN."""
    return list(values.chunks[0]) if isinstance(values, da.Array) else [np.nan] * n_blocks


def measure(*arguments: tuple[Any, list[Delayed]]) -> list[list[int]]:
    """The rows in each block of each collection, counted in one computation where unknown."""
    sizes = [
        [
            task(count_rows, block) if np.isnan(size) else size
            for block, size in zip(blocks, declared_sizes(values, len(blocks)), strict=True)
        ]
        for values, blocks in arguments
    ]
    return list(dask.compute(*sizes, optimize_graph=False))


def regroup(
    blocks: list[Delayed], sizes: list[int], new_sizes: list[int], name: str
) -> list[Delayed]:
    """Cut a per-row argument where ``X`` is cut; unlike ``rechunk``, for series too."""
    check_length(name, sum(sizes), sum(new_sizes))
    if sizes == new_sizes:  # uncut, blocks stay paired even if they come out anew in other sizes
        return [task(_cut, block, 0, None) for block in blocks]
    edges, new_edges = np.cumsum([0, *sizes]), np.cumsum([0, *new_sizes])
    groups = []
    for start, stop in pairwise(new_edges):
        overlapping = range(
            np.searchsorted(edges, start, "right") - 1, np.searchsorted(edges, stop)
        )
        pieces = [
            task(_cut, blocks[i], max(start - edges[i], 0), stop - edges[i])
            for i in overlapping
            if sizes[i]
        ]
        groups.append(pieces[0] if len(pieces) == 1 else task(_join_values, *pieces))
    return groups


def _is_collection(values: Any) -> bool:
    return dask.is_dask_collection(values) and all(
        hasattr(type(values), name) for name in ("to_delayed", "ndim")
    )


def _join_columns(*parts: Any) -> Any:
    parts = tuple(map(as_rows, parts))
    if any(map(sparse.issparse, parts)):
        return sparse.hstack(list(map(sparse.csr_matrix, parts)), format="csr")
    return np.hstack(parts)


def _cut(values: Any, start: int, stop: int | None) -> np.ndarray:
    return as_array(values)[start:stop]


def _join_values(*pieces: np.ndarray) -> np.ndarray:
    # NumPy would turn a piece of NaN beside a piece of strings into the label "nan".
    alike = len({piece.dtype.kind for piece in pieces}) == 1
    return np.concatenate(pieces or [[]], dtype=None if alike else object)


def check_order(arguments: dict[str, list[Delayed]], *, together: bool) -> None:
    """Refuse shuffled rows, unless all are computed ``together`` and share their shuffles.

    Rows are matched by position, but a merge, a sort or a removal of duplicates leaves them in
    the order of their arrival, which may differ each time. Only the columns of one frame are sure
    to stay together.
    """
    shuffles = {name: _shuffles(blocks) for name, blocks in arguments.items() if blocks}
    shared = set.intersection(*shuffles.values()) if together else set()
    if apart := [name for name, steps in shuffles.items() if steps - shared]:
        others = "the other arguments" if together else "its predictions"
        raise ValueError(
            f"{apart[0]} cannot be matched to {others} after a merge, sort or shuffle, whose "
            "order of rows can change each time Dask computes it. Call table = table.persist() "
            "after that step, and take all columns from the result."
        )


def _shuffles(blocks: list[Delayed]) -> set[str]:
    """The names of the unordered shuffles in a collection's graph, which all its blocks share."""
    keys: Iterable = blocks[0].dask
    return set(filter(_UNORDERED_SHUFFLE.match, {str(k[0]) for k in keys if isinstance(k, tuple)}))
