"""Sentences given as one id per row: priors for their tags, and exact BIO inference."""

import re
from collections import defaultdict
from typing import Any

import numpy as np

from easyadapt._core import as_array, check_length, check_number, find_labeled, list_values
from easyadapt.bootstrap._label_priors import (
    check_table_size,
    coarse_prior,
    read_columns,
    read_distributions,
    sort_classes,
)

_BIO_TAG = re.compile(r"O|[BI](-.+)?")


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
    ndarray of shape (n_samples, n_classes)
        The prior of each row. Columns are in sorted class order.

    See Also
    --------
    CWBPPClassifier : Learns from the result, as ``label_prior``.
    coarse_prior : The same for any grouping of the classes.

    References
    ----------
    He, Zhang, Ning and Roth (2021). Foreseeing the benefits of incidental supervision. EMNLP.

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
    ndarray of shape (n_samples, n_classes)
        The prior of each row. Columns are in sorted class order.

    See Also
    --------
    CWBPPClassifier : Learns from the result, as ``label_prior``.
    easyadapt.pabi.kgram_uniqueness : How often the rule holds in labelled text.

    References
    ----------
    He, Zhang, Ning and Roth (2021). Foreseeing the benefits of incidental supervision. EMNLP.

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
    columns = read_columns(labels, classes, unlabeled_label)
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


def decode_bio(probabilities: Any, classes: Any, sequence_id: Any) -> np.ndarray:
    """Find each sentence's most probable tags in which ``I-X`` follows ``B-X`` or ``I-X``.

    Parameters
    ----------
    probabilities : array-like of shape (n_samples, n_classes)
        Each token's probabilities, in sorted class order. A zero forbids a tag, so multiplying
        by a :func:`partial_prior` holds the known tags fixed.
    classes : array-like of shape (n_classes,)
        ``"O"``, ``"B-X"`` and ``"I-X"`` for any types X, or plain ``"B"`` and ``"I"``.
    sequence_id : array-like of shape (n_samples,)
        The sentence of each token. A sentence's rows are adjacent and in reading order.

    Returns
    -------
    ndarray of shape (n_samples,)
        The tag of each token, by the Viterbi algorithm.

    See Also
    --------
    CWBPPClassifier : Decodes in this way when it is given ``sequence_id``.
    partial_prior : Holds the known tags fixed.

    Examples
    --------
    >>> probabilities = [[0.4, 0.0, 0.6], [0.1, 0.8, 0.1]]  # token by token: O, I
    >>> decode_bio(probabilities, ["B", "I", "O"], sequence_id=[0, 0]).tolist()
    ['B', 'I']
    """
    classes = sort_classes(classes, probabilities=probabilities)
    probabilities = read_distributions("probabilities", probabilities, classes)
    chain = BioChain(classes, Sentences(sequence_id, len(probabilities)))
    with np.errstate(divide="ignore"):
        return classes[chain.viterbi(np.log(probabilities))]


def are_bio_tags(classes: np.ndarray) -> bool:
    return all(isinstance(tag, str) and _BIO_TAG.fullmatch(tag) for tag in classes.tolist())


def resemble_bio_tags(classes: np.ndarray) -> bool:
    """Whether they mark where entities begin, if in another spelling or scheme, such as BIOES."""
    return any(re.match(r"[BI][-_].", str(tag), re.IGNORECASE) for tag in classes.tolist())


def require_bio_tags(classes: np.ndarray) -> None:
    if not are_bio_tags(classes):
        raise ValueError(
            "The classes must be BIO tags ('O', 'B-X', 'I-X', or plain 'B' and 'I'); got "
            f"{list_values(classes)}."
        )


class Sentences:
    """Where each sentence starts and ends among the rows."""

    def __init__(self, sequence_id: Any, n_rows: int) -> None:
        self.ids = ids = as_array(sequence_id)
        if ids.ndim != 1:
            raise ValueError(f"sequence_id must hold one id per row; got shape {ids.shape}.")
        check_length("sequence_id", len(ids), n_rows)
        if not find_labeled(sequence_id).all():
            raise ValueError("sequence_id has missing values. Every row needs a sentence.")
        self.starts = np.flatnonzero(np.r_[True, ids[1:] != ids[:-1]][:n_rows])
        self.lengths = np.diff(self.starts, append=n_rows)
        if len(set(ids[self.starts].tolist())) < len(self.starts):
            raise ValueError(
                "The rows of each sentence must be adjacent, but an id in sequence_id comes back "
                "after another. Do not shuffle tokens, and do not reuse ids across domains."
            )

    def rows_after_first(self) -> list[np.ndarray]:
        """The rows of all second tokens, of all third tokens, and so on."""
        positions = np.arange(len(self.ids)) - np.repeat(self.starts, self.lengths)
        order = np.argsort(positions, kind="stable")
        return np.split(order, np.bincount(positions).cumsum()[:-1])[1:]


class BioChain:
    """Dynamic programmes over legal tag sequences, for all sentences at once.

    Only an I tag restricts what precedes it, so a step costs n_classes, not its square.
    """

    def __init__(self, classes: np.ndarray, sentences: Sentences) -> None:
        require_bio_tags(classes)
        tags = classes.tolist()
        self._is_inside = np.char.startswith(classes, "I")
        self._inside = np.flatnonzero(self._is_inside)
        openers = ["B" + tags[tag][1:] for tag in self._inside]
        if lacking := sorted(set(openers) - set(tags)):
            raise ValueError(
                f"The classes lack {list_values(lacking)}, so the matching I tags could never "
                "occur. Open every entity with a B tag, or add those to classes=."
            )
        self._begin = np.searchsorted(classes, openers)
        self._sentences = sentences
        self._steps = sentences.rows_after_first()

    def viterbi(self, log_scores: np.ndarray) -> np.ndarray:
        """The column of each row on its sentence's best legal path."""
        best = self._forward(log_scores, np.maximum)
        may_precede = np.tile(~self._is_inside[:, None], len(self._is_inside))
        may_precede[self._inside, self._inside] = may_precede[self._inside, self._begin] = True
        path = best.argmax(axis=1)  # final for last tokens; the others are traced back below
        for rows in reversed(self._steps):
            legal = np.where(may_precede[path[rows]], best[rows - 1], -np.inf)
            path[rows - 1] = legal.argmax(axis=1)
        return path

    def log_marginals(self, log_scores: np.ndarray) -> np.ndarray:
        """Up to a constant per row, the log total score of the legal paths through each tag."""
        backward = np.zeros_like(log_scores)
        for rows in reversed(self._steps):
            ahead = log_scores[rows] + backward[rows]
            free = np.logaddexp.reduce(ahead[:, ~self._is_inside], axis=1, keepdims=True)
            step = np.repeat(free, ahead.shape[1], axis=1)
            step[:, self._begin] = step[:, self._inside] = np.logaddexp(
                free, ahead[:, self._inside]
            )
            backward[rows - 1] = step
        return self._forward(log_scores, np.logaddexp) + backward

    def _forward(self, log_scores: np.ndarray, combine: np.ufunc) -> np.ndarray:
        """The best or the total score of the legal paths that end in each row and tag."""
        table = log_scores.astype(np.float64)
        table[np.ix_(self._sentences.starts, self._inside)] = -np.inf
        for rows in self._steps:
            before = table[rows - 1]
            step = np.repeat(combine.reduce(before, axis=1, keepdims=True), table.shape[1], axis=1)
            step[:, self._inside] = combine(before[:, self._begin], before[:, self._inside])
            table[rows] += step
        stuck = np.isneginf(table).all(axis=1)
        if stuck.any():
            raise ValueError(
                f"No legal BIO tags fit what is known of sentence "
                f"{list_values(self._sentences.ids[stuck][:1])} (row {stuck.argmax()}): I-X must "
                "follow B-X or I-X. Correct the tags or soften the prior, and cross-validate "
                "with a splitter that keeps sentences whole, such as GroupKFold."
            )
        return table
