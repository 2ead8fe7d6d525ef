"""Rows are matched by position, but Dask's shuffles leave them in the order of their arrival.

A merge, a sort or a removal of duplicates may thus give another order each time it is computed.
Columns of one frame stay together, since they are computed together. Nothing else is sure to.
"""

import re
import warnings
from collections.abc import Iterable

import dask
from dask.base import tokenize
from dask.delayed import Delayed

from easyadapt.distributed._graphs import keep, task

_UNORDERED_SHUFFLE = re.compile(r"diskshuffle|p2pshuffle|shuffle[-_](collect|p2p)|hash-?join")
_CAUSE = "a merge, sort or shuffle, whose order of rows can change each time Dask computes it"
_ADVICE = "Call table = table.persist() after that step, and take all columns from the result."


def keep_in_order(arguments: dict[str, list[Delayed]]) -> list[list[Delayed]]:
    """Start the blocks of ``X`` and of the per-row arguments, making sure that they line up."""
    apart = _shuffled_apart(arguments)
    before = {name: _fingerprints(arguments[name]) for name in apart}
    # Started together, so that the tasks they have in common run once.
    started = iter(keep(block for blocks in arguments.values() for block in blocks))
    kept = {name: [next(started) for _ in blocks] for name, blocks in arguments.items()}
    if apart:
        problem = f"{apart[0]} cannot be matched to the other arguments after {_CAUSE}"
        if any(_fingerprints(kept[name]) != before[name] for name in apart):
            raise ValueError(f"{problem}. {_ADVICE}")
        warnings.warn(f"{problem}, unless they are sorted by a unique key. {_ADVICE}", stacklevel=4)
    return list(kept.values())


def warn_of_unstable_order(arguments: dict[str, list[Delayed]]) -> None:
    """Lazy predictions are computed apart from the rows that they will be put beside."""
    shuffled = [name for name, blocks in arguments.items() if _shuffles(blocks)]
    if shuffled:
        warnings.warn(
            f"Predictions may not line up with your rows: {shuffled[0]} comes from {_CAUSE}. "
            f"{_ADVICE}",
            stacklevel=3,
        )


def _shuffled_apart(arguments: dict[str, list[Delayed]]) -> list[str]:
    """The arguments that went through a shuffle which some other did not."""
    shuffles = {name: _shuffles(blocks) for name, blocks in arguments.items() if blocks}
    common = set.intersection(*shuffles.values())
    return [name for name, own in shuffles.items() if own - common]


def _shuffles(blocks: list[Delayed]) -> set[str]:
    """The names of the unordered shuffles in a collection's graph, which all its blocks share."""
    keys: Iterable = blocks[0].dask if blocks else ()
    return set(filter(_UNORDERED_SHUFFLE.match, {str(k[0]) for k in keys if isinstance(k, tuple)}))


def _fingerprints(blocks: list[Delayed]) -> tuple[str, ...]:
    return dask.compute(*(task(tokenize, block) for block in blocks), optimize_graph=False)
