"""Line 2 of Algorithm 1: turn a weak signal into each row's prior over the classes."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from easyadapt._core import (
    as_rows,
    check_length,
    check_number,
    count_rows,
    find_labeled,
    read_labels,
)
from easyadapt.bootstrap._inputs import check_table_size, columns_of, sort_classes
from easyadapt.bootstrap._sequences import Sentences, require_bio_tags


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
    label_prior : ndarray of shape (n_samples, n_classes)
        Columns are in sorted class order.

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
        η, the chance that a given label is wrong, in [0, 1].
    unlabeled_label : str or number, default=None
        A further marker of an unknown label, such as -1.

    Returns
    -------
    label_prior : ndarray of shape (n_samples, n_classes)
        Columns are in sorted class order.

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
    label_prior : ndarray of shape (n_samples, n_classes)
        Columns are the sorted keys of ``coarse_of``.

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


def detection_prior(labels: Any, classes: Any, *, unlabeled_label: Any = None) -> np.ndarray:
    """Build the prior of entities whose spans are marked but whose types are not.

    Parameters
    ----------
    labels : array-like of shape (n_samples,)
        ``"B"``, ``"I"`` or ``"O"``, with ``None`` or NaN where there is none.
    classes : array-like of shape (n_classes,)
        All the typed BIO tags.
    unlabeled_label : str or number, default=None
        A further marker of an unknown label, such as -1.

    Returns
    -------
    label_prior : ndarray of shape (n_samples, n_classes)
        Columns are in sorted class order.

    Examples
    --------
    >>> detection_prior(["B", "O"], ["B-LOC", "B-PER", "I-LOC", "I-PER", "O"])
    array([[0.5, 0.5, 0. , 0. , 0. ],
           [0. , 0. , 0. , 0. , 1. ]])
    """
    classes = sort_classes(classes)
    require_bio_tags(classes)
    untyped = {tag: tag[0] for tag in classes.tolist()}
    return coarse_prior(labels, untyped, unlabeled_label=unlabeled_label)


def kgram_prior(
    tokens: Any,
    labels: Any,
    classes: Any,
    sequence_id: Any,
    *,
    k: int = 1,
    min_count: int = 2,
    unlabeled_label: Any = None,
) -> np.ndarray:
    """Build the prior of the rule that the same k tokens take the same labels everywhere.

    A k-gram votes when it occurs fully labelled at least ``min_count`` times, always with the
    same labels. A token's prior is the share of the votes of the k-grams that cover it: one-hot
    when they agree, and uniform when there are none.

    Parameters
    ----------
    tokens : array-like of shape (n_samples,)
        Words, parts of speech or any other symbols.
    labels : array-like of shape (n_samples,)
        The labels to learn the k-grams from, with ``None`` or NaN elsewhere. Leave out the
        labels of rows that will be used for validation.
    classes : array-like of shape (n_classes,)
        All the classes.
    sequence_id : array-like of shape (n_samples,)
        The sentence of each token. No k-gram crosses from one sentence to the next.
    k : int, default=1
        Number of tokens in a k-gram.
    min_count : int, default=2
        Labelled occurrences needed. A k-gram seen once has one labelling trivially.
    unlabeled_label : str or number, default=None
        A further marker of an unknown label, such as -1.

    Returns
    -------
    label_prior : ndarray of shape (n_samples, n_classes)
        Columns are in sorted class order.

    Examples
    --------
    >>> tokens = ["Oslo", "Oslo", "to", "Oslo"]
    >>> kgram_prior(tokens, ["B", "B", None, None], ["B", "O"], sequence_id=[0, 1, 2, 2])[2:]
    array([[0.5, 0.5],
           [1. , 0. ]])
    """
    check_number("k", k, at_least=1, integer=True)
    check_number("min_count", min_count, at_least=1, integer=True)
    classes = sort_classes(classes)
    columns = _read_columns(labels, classes, unlabeled_label)
    symbols = np.array(tokens, dtype=object)
    if symbols.ndim != 1 or any(isinstance(symbol, list) for symbol in symbols):
        raise ValueError("tokens must hold one token per row; put the sentences end to end.")
    if not find_labeled(symbols).all():
        raise ValueError(
            "tokens has missing values. pandas reads words such as 'null' as missing unless "
            "given keep_default_na=False."
        )
    check_length("labels", len(columns), len(symbols))
    check_table_size(len(symbols), len(classes))
    sentences = Sentences(sequence_id, len(symbols))

    occurrences = defaultdict(list)
    for start, length in zip(sentences.starts.tolist(), sentences.lengths.tolist(), strict=True):
        for row in range(start, start + length - k + 1):
            occurrences[tuple(symbols[row : row + k])].append(row)
    votes = np.zeros((len(symbols), len(classes)))
    for first_rows in occurrences.values():
        if len(first_rows) >= min_count:
            rows = np.add.outer(first_rows, np.arange(k))
            seen = columns[rows][(columns[rows] >= 0).all(axis=1)]
            if len(seen) >= min_count and (seen == seen[0]).all():
                np.add.at(votes, (rows, seen[0]), 1)
    votes[~votes.any(axis=1)] = 1
    return votes / votes.sum(axis=1, keepdims=True)


def _look_up(labels: Any, names: np.ndarray, priors: np.ndarray, marker: Any) -> np.ndarray:
    """Give each row the prior of its label, one of ``names``, or a uniform one."""
    columns, n_classes = _read_columns(labels, names, marker), priors.shape[1]
    check_table_size(len(columns), n_classes)
    return np.vstack([priors, np.full(n_classes, 1 / n_classes)])[columns]


def _read_columns(labels: Any, names: np.ndarray, marker: Any) -> np.ndarray:
    """The position of each row's label among ``names``, or -1 where it has none."""
    n_rows = count_rows(as_rows(labels, "labels"))
    known, values = read_labels(labels, n_rows, "classification", marker)
    columns = np.full(n_rows, -1)
    columns[known] = columns_of(values, names, "labels")
    return columns
