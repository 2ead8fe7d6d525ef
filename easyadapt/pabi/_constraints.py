"""PABI of constraints on sequences and other outputs. Counts are kept as logarithms."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import compress
from typing import Any

from scipy.special import betaln

from easyadapt._core import find_labeled, is_frame, list_values
from easyadapt.pabi._forms import check_count, check_rate, entropy, log_n_tags, reduction_score


def bio_constraint(length: int, n_types: int) -> float:
    """Score the rule that ``I-X`` follows ``B-X`` or ``I-X``: S² = 1 − ln aₙ / (n ln(2T + 1)).

    aₙ counts the valid tag sequences: a₀ = 1, a₁ = T + 1 and aₙ = (T + 2)aₙ₋₁ − aₙ₋₂. This
    corrects the sum printed in appendix A.6.

    Parameters
    ----------
    length : int
        Number of tokens in a sentence, n.
    n_types : int
        Number of entity types, T.

    Returns
    -------
    float
        S, in [0, 1].

    See Also
    --------
    partial_bio_labels : Score the BIO rule with some known tags.

    References
    ----------
    He, Zhang, Ning and Roth (2021). Foreseeing the benefits of incidental supervision. EMNLP.

    Examples
    --------
    >>> from easyadapt import pabi
    >>> round(pabi.bio_constraint(19, n_types=1), 4)
    0.3734
    """
    check_count("length", length)
    check_count("n_types", n_types)
    return reduction_score(_log_bio_count(int(length), int(n_types)), length * log_n_tags(n_types))


def _log_bio_count(length: int, n_types: int) -> float:
    """ln aₙ, from aₙ = (rⁿ⁺¹ + r⁻ⁿ)/(r + 1) with r the larger root of r² = (T + 2)r − 1."""
    root = (n_types + 2 + math.sqrt(n_types * (n_types + 4))) / 2
    return (length + 1) * math.log(root) + math.log1p(root ** -(2 * length + 1)) - math.log1p(root)


def assignment_constraint(n_agents: int, n_tasks: int) -> float:
    """Score the rule that no two agents share a task: S² = 1 − ln(d′!/(d′ − d)!) / (d ln d′).

    Appendix A.6 prints a binomial coefficient, which leaves out who takes which task.

    Parameters
    ----------
    n_agents : int
        Number of agents, d.
    n_tasks : int
        Number of tasks, d′; at least 2 and at least ``n_agents``.

    Returns
    -------
    float
        S, in [0, 1].

    See Also
    --------
    ranking_constraint : Score the transitivity of pairwise orders.
    counting_form : Score a signal that rules labellings out.

    References
    ----------
    He, Zhang, Ning and Roth (2021). Foreseeing the benefits of incidental supervision. EMNLP.

    Examples
    --------
    >>> from easyadapt import pabi
    >>> round(pabi.assignment_constraint(3, 5), 4)
    0.3899
    """
    check_count("n_agents", n_agents)
    check_count("n_tasks", n_tasks, 2)
    if n_agents > n_tasks:
        raise ValueError(
            f"n_agents={n_agents} cannot each have one of n_tasks={n_tasks}. Pass the smaller "
            "side as n_agents."
        )
    if n_agents == 1:
        return 0.0
    # A difference of two log-factorials would lose its digits when there are many tasks.
    log_count = math.lgamma(n_agents) - float(betaln(n_agents, n_tasks - n_agents + 1))
    return reduction_score(log_count, n_agents * math.log(n_tasks))


def ranking_constraint(n_items: int) -> float:
    """Score transitivity of pairwise orders: S² = 1 − ln t! / (t(t − 1)/2 · ln 2) (appendix A.6).

    Parameters
    ----------
    n_items : int
        Number of items to rank, t; at least 2.

    Returns
    -------
    float
        S, in [0, 1].

    See Also
    --------
    assignment_constraint : Score the rule that no two agents share a task.
    counting_form : Score a signal that rules labellings out.

    References
    ----------
    He, Zhang, Ning and Roth (2021). Foreseeing the benefits of incidental supervision. EMNLP.

    Examples
    --------
    >>> from easyadapt import pabi
    >>> round(pabi.ranking_constraint(4), 4)
    0.4856
    """
    check_count("n_items", n_items, 2)
    return reduction_score(math.lgamma(int(n_items) + 1), math.comb(n_items, 2) * math.log(2))


def cross_sentence_constraint(
    probability: float, n_labels: int, n_slots: int, n_groups: int
) -> float:
    """Score a soft rule that tokens of one group share their label (appendix A.6).

    S² = 1 − [h(p) + pK ln L + (1 − p) ln(Lᴺ − Lᴷ)] / (N ln L). The paper's shortcut S = √p holds
    only when K is far smaller than N.

    Parameters
    ----------
    probability : float
        Probability that the rule holds, p; :func:`kgram_uniqueness` estimates it.
    n_labels : int
        Number of labels, L.
    n_slots : int
        Number of tokens to label, N.
    n_groups : int
        Number of groups that they fall into, K; at most ``n_slots``.

    Returns
    -------
    float
        S, in [0, 1].

    See Also
    --------
    kgram_uniqueness : Estimate how often repeated k-grams share their labels.

    References
    ----------
    He, Zhang, Ning and Roth (2021). Foreseeing the benefits of incidental supervision. EMNLP.

    Examples
    --------
    >>> from easyadapt import pabi
    >>> round(pabi.cross_sentence_constraint(0.9, n_labels=2, n_slots=8, n_groups=2), 4)
    0.7853
    """
    check_rate("probability", probability)
    check_count("n_labels", n_labels, 2)
    check_count("n_slots", n_slots)
    check_count("n_groups", n_groups)
    if n_groups > n_slots:
        raise ValueError(f"n_groups={n_groups} must not exceed n_slots={n_slots}.")
    if n_groups == n_slots:
        if probability < 1:
            raise ValueError(
                "With one slot in each group the rule always holds, so probability must be 1; "
                f"got {probability!r}. Use fewer groups than slots."
            )
        return 0.0
    p = float(probability)
    log_all, log_obeying = n_slots * math.log(n_labels), n_groups * math.log(n_labels)
    log_breaking = log_all + math.log1p(-math.exp(log_obeying - log_all))
    return reduction_score(entropy([p, 1 - p]) + p * log_obeying + (1 - p) * log_breaking, log_all)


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
    float
        S, in [0, 1].

    See Also
    --------
    bio_constraint : Score the BIO rule alone.
    partial_labels : Score labels of which some are missing.

    References
    ----------
    He, Zhang, Ning and Roth (2021). Foreseeing the benefits of incidental supervision. EMNLP.

    Examples
    --------
    >>> from easyadapt import pabi
    >>> round(pabi.partial_bio_labels([["B-PER", None, None, "O", None]], n_types=1), 4)
    0.7037
    """
    check_count("n_types", n_types)
    sentences = _read_sentences("tags", tags)
    known = {tag for sentence in sentences for tag in compress(sentence, find_labeled(sentence))}
    if odd := [tag for tag in known - {"O"} if str(tag)[:2] not in ("B", "I", "B-", "I-")]:
        raise ValueError(
            f"{odd[0]!r} is not a BIO tag. Use 'O', 'B-X' and 'I-X', and None for an unknown tag."
        )
    types = {tag[2:] for tag in known - {"O"}}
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


def _log_completions(sentence: list[Any], n_types: int) -> float:
    """The forward pass: ln of the number of valid tag sequences that keep the known tags."""
    # Track the share of the prefixes so far that end inside an entity of each type. All types have
    # the same share, except the one named by the last known tag.
    log_count, last_type, inside_last, inside_other = 0.0, "", 0.0, 0.0
    for tag in sentence:
        if not isinstance(tag, str):
            growth = 1 + n_types + inside_last + (n_types - 1) * inside_other
            inside_last, inside_other = (1 + inside_last) / growth, (1 + inside_other) / growth
        else:
            prefix, kind = tag[0], tag[2:]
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
    float
        The share, in [0, 1].

    See Also
    --------
    cross_sentence_constraint : Score the rule that tokens of a group share a label.

    References
    ----------
    He, Zhang, Ning and Roth (2021). Foreseeing the benefits of incidental supervision. EMNLP.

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
