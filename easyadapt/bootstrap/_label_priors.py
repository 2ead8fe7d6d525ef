"""Line 2 of Algorithm 1: turn a weak signal into each row's prior over the classes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array

from easyadapt._core import (
    as_rows,
    check_array_size,
    check_number,
    column_names,
    count_rows,
    list_values,
    read_classes,
    read_labels,
)


def partial_prior(labels: Any, classes: Any, *, unlabeled_label: Any = None) -> np.ndarray:
    """Build the prior of labels that are right where given: one-hot there, else uniform.

    Parameters
    ----------
    labels : array-like of shape (n_samples,)
        The known labels, with ``None`` or NaN elsewhere.
    classes : array-like of shape (n_classes,)
        All the classes.
    unlabeled_label : str or number, default=None
        A further marker of an unknown label, such as -1.

    Returns
    -------
    ndarray of shape (n_samples, n_classes)
        The prior of each row. Columns are in sorted class order.

    See Also
    --------
    CWBPPClassifier : Learns from the result, as ``label_prior``.
    noisy_prior : For labels that may be wrong.

    References
    ----------
    He, Zhang, Ning and Roth (2021). Foreseeing the benefits of incidental supervision. EMNLP.

    Examples
    --------
    >>> partial_prior(["spam", None], ["ham", "spam"])
    array([[0. , 1. ],
           [0.5, 0.5]])
    """
    return noisy_prior(labels, classes, noise_rate=0.0, unlabeled_label=unlabeled_label)


def noisy_prior(
    labels: Any, classes: Any, noise_rate: float, *, unlabeled_label: Any = None
) -> np.ndarray:
    """Build the prior of noisy labels: 1 − η on the given label, η/(L − 1) on each other.

    Rows without a label are uniform, so this is also the prior of the mixed signal, in which
    labels are both partial and noisy.

    Parameters
    ----------
    labels : array-like of shape (n_samples,)
        The noisy labels, with ``None`` or NaN where there is none.
    classes : array-like of shape (n_classes,)
        All the classes.
    noise_rate : float
        The chance η that a given label is wrong, in [0, 1].
    unlabeled_label : str or number, default=None
        A further marker of an unknown label, such as -1.

    Returns
    -------
    ndarray of shape (n_samples, n_classes)
        The prior of each row. Columns are in sorted class order.

    See Also
    --------
    CWBPPClassifier : Learns from the result, as ``label_prior``.
    partial_prior : For labels that are right where given.

    References
    ----------
    He, Zhang, Ning and Roth (2021). Foreseeing the benefits of incidental supervision. EMNLP.

    Examples
    --------
    >>> noisy_prior([2, None], [0, 1, 2], noise_rate=0.2).round(2)
    array([[0.1 , 0.1 , 0.8 ],
           [0.33, 0.33, 0.33]])
    """
    check_number("noise_rate", noise_rate, at_least=0, at_most=1)
    classes = sort_classes(classes)
    check_table_size(len(classes), len(classes))
    given_label = np.full((len(classes), len(classes)), noise_rate / (len(classes) - 1))
    np.fill_diagonal(given_label, 1 - noise_rate)
    return _look_up(labels, classes, given_label, unlabeled_label)


def coarse_prior(
    labels: Any, coarse_of: Mapping[Any, Any], *, unlabeled_label: Any = None
) -> np.ndarray:
    """Build the prior of coarse labels: uniform over the classes in each row's group.

    Parameters
    ----------
    labels : array-like of shape (n_samples,)
        The coarse labels, with ``None`` or NaN where there is none.
    coarse_of : dict
        The coarse label of every class.
    unlabeled_label : str or number, default=None
        A further marker of an unknown label, such as -1.

    Returns
    -------
    ndarray of shape (n_samples, n_classes)
        The prior of each row. Columns are the sorted keys of ``coarse_of``.

    See Also
    --------
    CWBPPClassifier : Learns from the result, as ``label_prior``.
    detection_prior : The case of entities without their types.

    References
    ----------
    He, Zhang, Ning and Roth (2021). Foreseeing the benefits of incidental supervision. EMNLP.

    Examples
    --------
    >>> coarse_prior(["pet", "tree"], {"cat": "pet", "dog": "pet", "oak": "tree"})
    array([[0.5, 0.5, 0. ],
           [0. , 0. , 1. ]])
    """
    if not isinstance(coarse_of, Mapping):
        raise ValueError(f"coarse_of must be a dict of class: coarse label; got {coarse_of!r}.")
    classes = sort_classes(list(coarse_of))
    coarse = [coarse_of[label] for label in classes.tolist()]
    grouped, groups = read_labels(coarse, len(classes), "classification")
    if not grouped.all():
        raise ValueError("coarse_of has a missing value. Give every class a coarse label.")
    names = np.unique(groups)
    members = names[:, None] == groups
    return _look_up(labels, names, members / members.sum(axis=1, keepdims=True), unlabeled_label)


def _look_up(labels: Any, names: np.ndarray, priors: np.ndarray, marker: Any) -> np.ndarray:
    """Give each row the prior of its label, one of ``names``, or a uniform one."""
    columns, n_classes = read_columns(labels, names, marker), priors.shape[1]
    check_table_size(len(columns), n_classes)
    return np.vstack([priors, np.full(n_classes, 1 / n_classes)])[columns]


def read_columns(labels: Any, names: np.ndarray, marker: Any) -> np.ndarray:
    """The position of each row's label among ``names``, or -1 where it has none."""
    n_rows = count_rows(as_rows(labels, "labels"))
    known, values = read_labels(labels, n_rows, "classification", marker)
    column, columns = {name: at for at, name in enumerate(names.tolist())}, np.full(n_rows, -1)
    if unknown := [label for label in np.unique(values).tolist() if label not in column]:
        raise ValueError(
            f"labels holds {list_values(unknown)}, which is not among {list_values(names)}. "
            "Spell the labels alike, and mark unknown ones with None or NaN."
        )
    columns[known] = [column[label] for label in values.tolist()]
    return columns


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


def check_table_size(n_rows: int, n_classes: int) -> None:
    what = f"A table of {n_rows} rows by {n_classes} classes"
    check_array_size(what, 8 * n_rows * n_classes, "Use fewer rows or classes.")


def read_distributions(
    name: str, table: Any, classes: np.ndarray, ignored: np.ndarray | None = None
) -> np.ndarray:
    """Return a new table whose rows sum to 1. The ``ignored`` rows come back uniform."""
    shape = np.shape(table)
    is_table = len(shape) == 2 and shape[0] > 0 and shape[1] == len(classes)
    if not is_table or (ignored is not None and shape[0] != len(ignored)):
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
