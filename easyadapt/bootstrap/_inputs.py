"""Reading gold and weak rows, classes, tables with one column per class, and class proportions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array

from easyadapt._core import (
    TARGET,
    Domain,
    Rows,
    as_rows,
    check_array_size,
    column_names,
    find_domains,
    list_values,
    read_batch,
    read_classes,
    read_rows,
)


def sort_classes(classes: Any, **tables: Any) -> np.ndarray:
    """Return the sorted classes, unless that leaves the order of a table's columns in doubt."""
    if np.ndim(classes) != 1:
        raise ValueError(f"classes must be a list of class labels; got {classes!r}.")
    ordered = read_classes(classes)
    if len(ordered) != len(classes):
        raise ValueError(
            "classes must list two or more labels, each once and none missing; got "
            f"{list_values(classes)}."
        )
    for name, table in tables.items():
        is_by_position = np.ndim(table) > 0 and set(column_names(table)) != set(ordered.tolist())
        if is_by_position and ordered.tolist() != list(classes):
            raise ValueError(
                f"classes is not sorted, so {name} could be in either order. Put it in sorted "
                f"order ({list_values(ordered)}), as the helpers for priors and predict_proba do, "
                "and pass sorted(classes)."
            )
    return ordered


def columns_of(labels: np.ndarray, classes: np.ndarray, name: str) -> np.ndarray:
    """The position of each label among the classes."""
    column = {label: position for position, label in enumerate(classes.tolist())}
    distinct, inverse = np.unique(labels, return_inverse=True)
    if unknown := [label for label in distinct.tolist() if label not in column]:
        raise ValueError(
            f"{name} holds {list_values(unknown)}, which is not among {list_values(classes)}. "
            "Spell the labels alike, and mark unknown ones with None or NaN."
        )
    return np.array([column[label] for label in distinct.tolist()], dtype=np.intp)[inverse]


def check_table_size(n_rows: int, n_classes: int) -> None:
    what = f"A table of {n_rows} rows by {n_classes} classes"
    check_array_size(what, 8 * n_rows * n_classes, "Use fewer rows or classes.")


def read_distributions(
    name: str, table: Any, classes: np.ndarray, ignored: np.ndarray | None = None
) -> np.ndarray:
    """Return a new table whose rows sum to 1. The ``ignored`` rows come back uniform."""
    shape = np.shape(table)
    if (
        len(shape) != 2
        or shape[0] == 0
        or shape[1] != len(classes)
        or (ignored is not None and shape[0] != len(ignored))
    ):
        raise ValueError(
            f"{name} must have shape ({'n_samples' if ignored is None else len(ignored)}, "
            f"{len(classes)}): a row for every sample, gold ones too, and a column for each of "
            f"{list_values(classes)}; got {shape}. If a class is lacking, list all in classes=."
        )
    check_table_size(*shape)
    values = check_array(
        table.toarray() if sparse.issparse(table) else as_rows(table, name),
        dtype=np.float64,
        ensure_all_finite=False,
        copy=True,
        input_name=name,
    )
    if set(column_names(table)) == set(classes.tolist()):
        values = values[:, [column_names(table).index(label) for label in classes.tolist()]]
    if ignored is not None:
        values[ignored] = 1
    totals = values.sum(axis=1)
    invalid = ~np.isfinite(totals) | (values < 0).any(axis=1) | (totals == 0)
    if invalid.any():
        raise ValueError(
            f"Each row of {name} must be finite, not negative and not all zero; row "
            f"{invalid.argmax()} is {list_values(values[invalid.argmax()])}. Give a row that says "
            "nothing equal values."
        )
    return values / totals[:, None]


def read_roles(
    n_rows: int,
    y: Any,
    sample_domain: Any,
    *,
    classes: np.ndarray | None,
    target_domain: Domain | None,
    warn: bool,
    **options: Any,
) -> Rows:
    """The data convention, where having no domains is usual and gold rows may lack a class."""
    if sample_domain is None:
        sample_domain = TARGET if target_domain is None else target_domain
    if classes is None:
        options |= {"task": "classification", "target_domain": target_domain, "warn": warn}
        try:
            return read_rows(n_rows, y, sample_domain, **options)
        except ValueError as error:
            if "only one class" not in str(error):
                raise
            raise ValueError(f"{error} If weak rows hold others, list all in classes=.") from None
    domains, target, _ = find_domains(sample_domain, n_rows, target_domain, warn=warn)
    options |= {"domains": domains, "target": target, "classes": classes, "is_whole": True}
    rows = read_batch(n_rows, y, sample_domain, **options)
    if not rows.weights[rows.labeled].any():
        raise ValueError("At least one labelled row with a non-zero weight is needed.")
    return rows


def read_prior(label_prior: Any, rows: Rows, classes: np.ndarray) -> np.ndarray:
    """The prior of every training row: uniform if none is given, and one-hot on gold rows."""
    shape = len(rows.labeled), len(classes)
    table = np.broadcast_to(1.0, shape) if label_prior is None else label_prior
    prior = read_distributions("label_prior", table, classes, ignored=rows.labeled)
    prior[rows.labeled] = rows.y[:, None] == classes
    return prior


def read_class_shares(class_shares: Any, rows: Rows, classes: np.ndarray) -> np.ndarray | None:
    """One share per class, from "gold", ``{class: share}`` or a list in sorted class order."""
    if class_shares is None:
        return None
    if isinstance(class_shares, str) and class_shares == "gold":
        gold = rows.labeled_target if rows.weights[rows.labeled_target].any() else rows.labeled
        totals = rows.weights[gold] @ (rows.labels_of(gold)[:, None] == classes)
        return totals / totals.sum()
    values = class_shares
    if hasattr(values, "to_dict"):  # value_counts() is ordered by count, not by class
        values = values.to_dict()
    if isinstance(values, Mapping) and set(values) == set(classes.tolist()):
        values = [values[label] for label in classes.tolist()]
    shares = np.asarray(values)
    if (
        shares.shape != classes.shape
        or shares.dtype.kind not in "iuf"
        or (shares < 0).any()
        or not np.isclose(shares.sum(), 1, atol=1e-6)
    ):
        raise ValueError(
            f"class_shares must be None, 'gold', or one share for each of {list_values(classes)}, "
            f"none negative and summing to 1; got {class_shares!r}."
        )
    return shares.astype(np.float64)
