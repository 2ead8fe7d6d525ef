"""Rows are matched by position, but Dask's shuffles leave them in the order of their arrival.

A merge, a sort or a removal of duplicates may thus give another order each time it is computed.
Columns of one frame stay together, since they are computed together. Nothing else is sure to.
"""

import re
from collections.abc import Iterable

from dask.delayed import Delayed

_UNORDERED_SHUFFLE = re.compile(r"diskshuffle|p2pshuffle|shuffle[-_](collect|p2p)|hash-?join")


def check_order(arguments: dict[str, list[Delayed]], *, together: bool) -> None:
    """Refuse shuffled rows, unless all are computed ``together`` and share their shuffles."""
    shuffles = {name: _shuffles(blocks) for name, blocks in arguments.items() if blocks}
    shared = set.intersection(*shuffles.values()) if together else set()
    if apart := [name for name, own in shuffles.items() if own - shared]:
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
