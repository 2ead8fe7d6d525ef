"""The first pass: read each block, and sum up what the data convention needs to know of all.

Rows with the same domain and class are counted as one group. The groups are a training set in
miniature, which has the domains, classes, total weights and mean outcome of the whole, and so
draws the same warnings and errors.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from dask.delayed import Delayed
from dask.sizeof import sizeof
from scipy import sparse
from sklearn.base import clone, is_classifier

from easyadapt._core import (
    Rows,
    check_sample_weight,
    factorize_domains,
    list_values,
    meta,
    read_labels,
    read_rows,
)
from easyadapt.distributed._collections import (
    check_order,
    measure,
    regroup,
    split_rows,
    split_values,
)
from easyadapt.distributed._graphs import keep, merge_in_tree, share, task
from easyadapt.linear import CoRegularizedClassifier, CoRegularizedRegressor

NativeModel = CoRegularizedClassifier | CoRegularizedRegressor

#: More pairs of a domain and a class are refused, or row ids would all end up on the driver.
MAX_GROUPS = 100_000


@dataclass(frozen=True)
class Census:
    """What some blocks hold, in a size that does not grow with their rows."""

    #: For each (domain, label): rows, their weight, and their weighted sum of outcomes. The label
    #: is None on unlabelled rows, and 0 on the labelled rows of a regression.
    groups: dict[tuple[Any, Any], np.ndarray]
    n_features: int
    is_sparse: bool
    input_attributes: dict[str, Any]  # what reading X leaves on an estimator

    def __post_init__(self) -> None:
        _check_few_groups(len(self.groups))

    @property
    def columns(self) -> list[Any]:
        numbered = self.input_attributes["_numbered_columns"]
        return list(self.input_attributes.get("feature_names_in_", numbered or [self.n_features]))


@dataclass(frozen=True)
class Block:
    """Checked features, with the per-row arguments as the user gave them."""

    X: Any
    y: np.ndarray
    sample_domain: Any
    sample_weight: Any
    census: Census

    def __sizeof__(self) -> int:  # Dask places tasks and spills to disk by this
        return sum(map(sizeof, (self.X, self.y, self.sample_domain, self.sample_weight)))


def read_blocks(
    estimator: NativeModel, X: Any, y: Any, sample_domain: Any, sample_weight: Any
) -> tuple[list[Delayed], Census]:
    """Keep a ``Block`` on the workers for each block of ``X`` that has rows."""
    arguments = {"y": y, "sample_domain": sample_domain, "sample_weight": sample_weight}
    parts = {"X": split_rows(X)} | {name: split_values(v, name) for name, v in arguments.items()}
    check_order(parts, together=True)
    # Started together, so that the tasks they have in common run once.
    started = iter(keep(block for blocks in parts.values() for block in blocks))
    features, *others = ([next(started) for _ in blocks] for blocks in parts.values())
    sizes, *other_sizes = measure(*((None, blocks) for blocks in (features, *others)))
    if not any(sizes):
        read_rows(0, y, sample_domain, task=meta.task_of(estimator))  # raises
    columns = [
        regroup(blocks, old_sizes, sizes, name) if blocks else [arguments[name]] * len(sizes)
        for name, blocks, old_sizes in zip(arguments, others, other_sizes, strict=True)
    ]
    reader = share(clone(estimator))
    blocks = keep(
        task(_read_block, reader, number, *block)
        for number, block in enumerate(zip(features, *columns, strict=True))
        if sizes[number]
    )
    return blocks, merge_in_tree(_merge, [task(getattr, block, "census") for block in blocks])


def read_groups(estimator: NativeModel, census: Census) -> Rows:
    """Apply the data convention to one row for each group, which carries the group's weight."""
    domains, labels = map(list, zip(*census.groups, strict=True))
    counts, weights, sums = np.transpose(list(census.groups.values()))
    if not is_classifier(estimator):
        means = sums / np.where(weights > 0, weights, 1)
        labels = np.where([label is None for label in labels], np.nan, means).tolist()
    return read_rows(
        len(counts),
        labels,
        None if domains[0] is None else domains,
        task=meta.task_of(estimator),
        target_domain=estimator.target_domain,
        sample_weight=weights,
        counts=counts,
    )


def _read_block(
    estimator: NativeModel, number: int, X: Any, y: Any, sample_domain: Any, weights: Any
) -> Block:
    reader = clone(estimator)  # the threads of a worker share the original
    try:
        X, sample_domain = reader._split_first_input(X, sample_domain)
        X = reader._check_features(reader._fit_preprocessor(X, None))
        groups = _count_groups(reader, X.shape[0], y, sample_domain, weights)
    except ValueError as error:
        raise ValueError(f"{error} (In block {number} of X.)") from error
    # Older versions of Dask do not know the size of a sparse array.
    X = sparse.csr_matrix(X) if sparse.issparse(X) else np.ascontiguousarray(X)
    attributes = {
        name: value for name, value in vars(reader).items() if name not in vars(estimator)
    }
    census = Census(groups, X.shape[1], sparse.issparse(X), attributes)
    return Block(X, y, sample_domain, weights, census)


def _count_groups(
    estimator: NativeModel, n_rows: int, y: Any, sample_domain: Any, sample_weight: Any
) -> dict[tuple[Any, Any], np.ndarray]:
    names: list[Any] = [None]
    domain_codes = np.zeros(n_rows, dtype=np.intp)
    if sample_domain is not None:
        names, domain_codes = factorize_domains(sample_domain, n_rows)
    # Short codes stay apart for now, since only all blocks together show whether they recur.
    task, marker = meta.task_of(estimator), estimator.unlabeled_label
    labeled, labels = read_labels(y, n_rows, task, marker, domains=domain_codes, counts=2)
    weights = check_sample_weight(sample_weight, n_rows)

    outcomes, label_codes = np.zeros(n_rows), np.zeros(n_rows, dtype=np.intp)
    if not is_classifier(estimator):
        outcomes[labeled], labels = labels, np.zeros(len(labels))
    classes, positions = np.unique(labels, return_inverse=True)
    label_codes[labeled], kinds = positions + 1, [None, *classes]

    codes, members = np.unique(domain_codes * len(kinds) + label_codes, return_inverse=True)
    _check_few_groups(len(codes))
    totals = np.transpose([np.bincount(members, x) for x in (None, weights, weights * outcomes)])
    keys = [(names[code // len(kinds)], kinds[code % len(kinds)]) for code in codes.tolist()]
    return dict(zip(keys, totals, strict=True))


def _merge(first: Census, *others: Census) -> Census:
    groups = dict(first.groups)
    for other in others:
        if other.columns != first.columns or other.n_features != first.n_features:
            raise ValueError(
                f"The blocks of X differ in their columns: {list_values(first.columns)} against "
                f"{list_values(other.columns)}. Give all the same features in the same order."
            )
        for key, totals in other.groups.items():
            groups[key] = groups.get(key, 0) + totals
    return Census(groups, first.n_features, first.is_sparse, first.input_attributes)


def _check_few_groups(n_groups: int) -> None:
    if n_groups > MAX_GROUPS:
        raise ValueError(
            f"There are over {MAX_GROUPS:,} different pairs of a domain and a class, which looks "
            "like a column of row ids. Check sample_domain and y."
        )
