"""Measures that are counted from tagged sentences."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from easyadapt._core import find_labeled, is_frame, list_values
from easyadapt.pabi._forms import check_count, log_n_tags, reduction_score

#: A tag as its prefix and entity type. The prefix of an unknown tag is None.
_Tag = tuple[str | None, str]


def partial_bio_labels(tags: Any, n_types: int) -> float:
    """Score partly tagged sentences under the BIO rule: S² = 1 − Σ ln(completions) / (n ln L).

    The sum is over sentences, n is the number of tokens in all and L = 2T + 1.

    Parameters
    ----------
    tags : list of lists
        The tags of each sentence: ``"O"``, ``"B-X"`` and ``"I-X"`` (or plain ``"B"`` and ``"I"``),
        with ``None`` or NaN where the tag is unknown.
    n_types : int
        Number of entity types, T, whether or not they all occur.

    Returns
    -------
    score : float
        S, in [0, 1].

    Examples
    --------
    >>> from easyadapt import pabi
    >>> round(pabi.partial_bio_labels([["B-PER", None, None, "O", None]], n_types=1), 4)
    0.7037
    """
    check_count("n_types", n_types)
    sentences = [_parse_tags(sentence) for sentence in _read_sentences("tags", tags)]
    types = {kind for sentence in sentences for prefix, kind in sentence if prefix in ("B", "I")}
    if len(types) > n_types:
        raise ValueError(
            f"n_types={n_types}, but the tags name {len(types)} entity types: "
            f"{list_values(sorted(types))}."
        )
    log_counts = [_log_completions(sentence, int(n_types)) for sentence in sentences]
    if -math.inf in log_counts:
        raise ValueError(
            f"Sentence {log_counts.index(-math.inf)} has no valid completion: an I-X tag must "
            "follow B-X or I-X. Correct that tag, or mark it as unknown with None."
        )
    n_tokens = sum(map(len, sentences))
    return reduction_score(math.fsum(log_counts), n_tokens * log_n_tags(n_types))


def _parse_tags(sentence: list[Any]) -> list[_Tag]:
    parsed: list[_Tag] = []
    for tag, known in zip(sentence, find_labeled(sentence), strict=True):
        if not known:
            parsed.append((None, ""))
        elif isinstance(tag, str) and (tag in ("B", "I", "O") or tag.startswith(("B-", "I-"))):
            parsed.append((tag[0], tag[2:]))
        else:
            raise ValueError(
                f"{tag!r} is not a BIO tag. Use 'O', 'B-X' and 'I-X', and None for an unknown tag."
            )
    return parsed


def _log_completions(sentence: list[_Tag], n_types: int) -> float:
    """The forward pass: ln of the number of valid tag sequences that keep the known tags."""
    # Track the share of the prefixes so far that end inside an entity of each type. All types have
    # the same share, except the one named by the last known tag.
    log_count, last_type, inside_last, inside_other = 0.0, "", 0.0, 0.0
    for prefix, kind in sentence:
        if prefix is None:
            growth = 1 + n_types + inside_last + (n_types - 1) * inside_other
            inside_last, inside_other = (1 + inside_last) / growth, (1 + inside_other) / growth
        else:
            growth = 1.0 if prefix != "I" else inside_last if kind == last_type else inside_other
            last_type, inside_last, inside_other = kind, float(prefix != "O"), 0.0
        if growth == 0:
            return -math.inf
        log_count += math.log(growth)
    return log_count


def kgram_uniqueness(tokens: Any, labels: Any, k: int, *, min_count: int = 1) -> float:
    """Return the share of k-gram occurrences whose k-gram always has the same labels (table 2).

    This is a share, not a score: it is the ``probability`` of :func:`cross_sentence_constraint`.

    Parameters
    ----------
    tokens : list of lists
        The words, or tags of another task, of each sentence. No k-gram spans two sentences.
    labels : list of lists
        The label of each token.
    k : int
        Length of the k-grams.
    min_count : int, default=1
        Count a k-gram as unique only if it occurs this often. One seen once is trivially unique,
        so the paper's experiments use 2. Rarer k-grams stay in the denominator.

    Returns
    -------
    share : float
        In [0, 1].

    Examples
    --------
    >>> from easyadapt import pabi
    >>> tokens = [["a", "b", "c"], ["a", "b", "d"], ["c", "b"]]
    >>> labels = [["X", "Y", "O"], ["X", "Y", "O"], ["X", "Y"]]
    >>> pabi.kgram_uniqueness(tokens, labels, k=1)
    0.75
    >>> pabi.kgram_uniqueness(tokens, labels, k=2, min_count=2)
    0.4
    """
    check_count("k", k)
    check_count("min_count", min_count)
    tokens, labels = _read_sentences("tokens", tokens), _read_sentences("labels", labels)
    _check_aligned(tokens, labels)
    if k > max(map(len, tokens)):
        raise ValueError(f"No sentence has k={k} tokens; the longest has {max(map(len, tokens))}.")
    try:
        counts = Counter(
            (tuple(words[start : start + k]), tuple(tags[start : start + k]))
            for words, tags in zip(tokens, labels, strict=True)
            for start in range(len(words) - k + 1)
        )
    except TypeError as error:
        raise ValueError(f"tokens and labels must be strings or numbers: {error}.") from error
    n_labelings = Counter(kgram for kgram, _ in counts)
    unique = (n for (kgram, _), n in counts.items() if n_labelings[kgram] == 1 and n >= min_count)
    return sum(unique) / counts.total()


def _check_aligned(tokens: list[list[Any]], labels: list[list[Any]]) -> None:
    if len(tokens) != len(labels):
        raise ValueError(f"tokens has {len(tokens)} sentences but labels has {len(labels)}.")
    for position, (words, tags) in enumerate(zip(tokens, labels, strict=True)):
        n_labels = find_labeled(tags).sum()
        if not len(words) == len(tags) == n_labels:
            raise ValueError(
                f"Sentence {position} has {len(words)} tokens but {n_labels} labels. Give one "
                "label per token, with none missing."
            )


def _read_sentences(name: str, sentences: Any) -> list[list[Any]]:
    def as_list(values: Any) -> list[Any]:
        # Iterating over these would silently yield characters, keys or column names.
        misread = isinstance(values, str | bytes | Mapping) or is_frame(values)
        if misread or not isinstance(values, Iterable):
            raise ValueError(
                f"{name} must be a list of sentences, each a list with one entry per token; found "
                f"a {type(values).__name__} in place of a list. Put a single sentence in a list."
            )
        return list(values)

    read = [as_list(sentence) for sentence in as_list(sentences)]
    if not any(read):
        raise ValueError(f"{name} is empty; at least one token is needed.")
    return read
