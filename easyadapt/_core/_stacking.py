"""Build the stacked ``X, y, sample_domain`` that every estimator takes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from easyadapt._core._checks import check_length
from easyadapt._core._containers import as_rows, column_names, count_rows, is_frame, stack_rows
from easyadapt._core._domains import SOURCE, TARGET
from easyadapt._core._labels import as_label_column, find_labeled
from easyadapt._core._names import Verbatim, fold_text

_LARGEST_EXACT_FLOAT_INTEGER = 2**53


def stack_domains(
    *, source: Any, target: Any = None, unlabeled: Any = None
) -> tuple[Any, np.ndarray, np.ndarray]:
    """Stack source, target and unlabelled target rows, in that order.

    Parameters
    ----------
    source : tuple (X, y) or dict of {str: (X, y)}
        Labelled rows from one other domain, or from several named ones. Each ``X`` is a list of
        texts, an array, a sparse matrix or a data frame. Each ``y`` has a label for each row,
        or is a 0/1 matrix with a column for each label.
    target : tuple (X, y), default=None
        Labelled rows from the domain where the model will run.
    unlabeled : list, array, sparse matrix or data frame, default=None
        Rows from the target domain that have no label.

    Returns
    -------
    X : list, array, sparse matrix or data frame
        All rows. A pandas index is replaced by 0, 1, 2, ...
    y : ndarray of shape (n_samples,) or (n_samples, n_labels)
        With unlabelled rows: floats with NaN for numbers and booleans, objects with ``None``
        for strings.
    sample_domain : ndarray of shape (n_samples,)
        ``"source"`` (or the given names) and ``"target"``.

    See Also
    --------
    EasyAdaptClassifier : Fits EA or EA++ to the result, with any learner.
    AutoAdaptClassifier : Fits a self-tuning model to it.

    Examples
    --------
    >>> from easyadapt import stack_domains
    >>> X, y, sample_domain = stack_domains(
    ...     source=(["gripping film", "dull film"], [1, 0]),
    ...     target=(["gripping book"], [1]),
    ...     unlabeled=["dull book"],
    ... )
    >>> y
    array([ 1.,  0.,  1., nan])
    >>> sample_domain.tolist()
    ['source', 'source', 'target', 'target']
    """
    pairs = dict(source) if isinstance(source, Mapping) else {SOURCE: source}
    for name in pairs:
        if not isinstance(name, str) or fold_text(name) == TARGET:
            raise ValueError(f"A source's name must be a string other than 'target'; got {name!r}.")
    if target is not None:
        pairs[TARGET] = target

    blocks, labels, names = {}, [], list(pairs)
    for name, pair in pairs.items():
        if not isinstance(pair, tuple | list) or len(pair) != 2 or isinstance(pair[1], str):
            raise ValueError(f"The domain {name!r} must be given as a pair (X, y).")
        block = blocks[repr(name)] = as_rows(pair[0], f"X of {name!r}")
        labels.append(as_label_column(pair[1], multi_label=True))
        check_length(f"y of {name!r}", len(labels[-1]), count_rows(block))
    shape = _shape_of_labels(pairs, labels)
    if unlabeled is not None:
        block = blocks["unlabeled"] = as_rows(unlabeled, "unlabeled")
        labels.append(np.full((count_rows(block), *shape), None))
        names.append(TARGET)

    X = stack_rows(blocks)
    return X, _stack_labels(labels), np.repeat(names, [len(part) for part in labels])


def _shape_of_labels(pairs: dict[str, Any], labels: list[np.ndarray]) -> tuple[int, ...]:
    """The shape of one row's labels, which all domains must share."""
    shapes = {part.shape[1:] for part in labels if len(part)}
    names = {tuple(column_names(y)) for _, y in pairs.values() if is_frame(y) and y.shape[1] > 1}
    if len(shapes) > 1 or len(names) > 1:
        raise ValueError(
            "The domains' y differ in their columns. Give each one label per row, or each a 0/1 "
            "matrix with the same labels in the same order."
        )
    return shapes.pop() if shapes else ()


def _stack_labels(parts: list[np.ndarray]) -> np.ndarray:
    y = np.concatenate([part.astype(object) for part in parts if len(part)])
    labeled = find_labeled(y)
    labels = y[labeled].tolist()
    is_text = {isinstance(label, str) for label in labels}
    if len(is_text) > 1:
        raise ValueError(
            "The labels mix strings and numbers. Use one kind in all domains, and give rows "
            "without a label as unlabeled=."
        )
    if labeled.all() and not any(isinstance(label, Verbatim) for label in labels):
        return np.array(labels).reshape(y.shape)
    y[~labeled] = None
    if True in is_text:
        return y
    if any(isinstance(x, int) and abs(x) > _LARGEST_EXACT_FLOAT_INTEGER for x in labels):
        return y  # as floats, different labels would merge
    return y.astype(np.float64)
