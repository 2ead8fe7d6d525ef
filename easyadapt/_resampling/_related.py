"""Which rows belong together: the user's groups, copies, and what can be guessed safely."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from easyadapt._core import Rows
from easyadapt._features import (
    MANY_GROUPS,
    SMALL_GROUP,
    Tokens,
    count_tokens,
    names_a_key,
    read_header,
)
from easyadapt._resampling._copies import Table, find_copies, find_resubmissions, first_equal

#: The user's groups must fill this many folds; a guess is dropped if it leaves fewer than the rest.
FEWEST_GROUPS, _FEWEST_GUESSED_GROUPS = 5, 10
#: Further names and values that are a reason to keep rows together.
_HINT = re.compile(r"id$|nummer$|^(ssn|order|ticket|session|speaker|worker)$", re.IGNORECASE)
_CODE = re.compile(r"(?=.*[a-zA-Z])(?=.*\d)([a-zA-Z][\w-]*|[\w-]{16,})|\S+@\S+")
#: Each column is compared with at most so many others, which keeps the search linear in them.
_SAMPLED_ROWS, _SAMPLED_COLUMNS = 2000, 100

_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_]+")  # kana and Han put no spaces between words
_TAG = re.compile(r"</?[a-z][^<>]*>")
_WITH_DIGITS = re.compile(r"(?<![\w-])[\w-]*\d[\w-]*")
_MOST_CHARACTERS = 600
#: Shorter texts, such as "where is my card", recur by themselves.
_FEWEST_WORDS = 5
#: The share of their pairs of words that near copies have in common (Jaccard's index).
_SIMILARITY = 0.6
#: A pair of words in more texts than this share and number is a template's, and shows nothing.
_TEMPLATE_SHARE, _TEMPLATE_TEXTS = 0.05, 20
#: Two texts of that similarity agree on both hashes in one of so many bands 99.5% of the time.
_N_BANDS = 12


def relate(X: Any, rows: Rows) -> tuple[Rows, list[str]]:
    """Fill in ``rows.related``, unless that is done. Also say what was found, in sentences."""
    if rows.related is not None:
        return rows, []
    tested = rows.testable if rows.testable.sum() >= _FEWEST_GUESSED_GROUPS else rows.labeled
    related, notes = find_related(X, rows.codes, rows.groups, rows.labeled, tested)
    return replace(rows, related=related), notes


def find_related(
    X: Any, domains: np.ndarray, groups: np.ndarray | None, among: np.ndarray, tested: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """For each row, the first that belongs with it; and sentences on that.

    Copies are sought for the rows in the mask ``among``, and the ``tested`` ones must stay in
    enough groups.
    """
    table, positions = Table.read(X), np.arange(len(domains))
    related, notes = positions, []
    for is_guess, links, what in _find_links(table, domains, groups, among):
        graph = np.ones(len(positions) + links.shape[1]), np.c_[[positions, related], links]
        graph = sparse.csr_matrix(graph, shape=(len(positions), len(positions)))
        joined = first_equal(connected_components(graph, directed=False)[1].tolist())
        before, sizes = len(np.unique(related[tested])), np.bincount(joined[tested], minlength=1)
        is_too_coarse = np.count_nonzero(sizes) < min(before, _FEWEST_GUESSED_GROUPS)
        if is_guess and (is_too_coarse or sizes.max() > max(tested.sum() / 2, 1)):
            continue
        has_grown = np.bincount(joined)[joined] > np.bincount(related)[related]
        if n_rows := np.count_nonzero(has_grown & among):
            notes.append(f"{n_rows:,} rows {what}, and were kept together when rows were held out.")
        related = joined
    return related, notes


def check_enough_groups(related: np.ndarray, what: str, fewest: int = FEWEST_GROUPS) -> None:
    if (n_groups := len(np.unique(related))) < fewest:
        raise ValueError(
            f"The {len(related)} {what} are in only {n_groups} groups, and it takes {fewest} to "
            "estimate anything for new groups. Add rows of more groups, or leave groups= out."
        )


def effective_size(weights: np.ndarray, related: np.ndarray) -> float:
    """How many independent rows these are worth, if a group's rows all say the same (Kish)."""
    return float(weights.sum() ** 2 / np.sum(np.bincount(related, weights) ** 2))


def _find_links(
    table: Table, domains: np.ndarray, groups: np.ndarray | None, among: np.ndarray
) -> Iterator[tuple[bool, np.ndarray, str]]:
    """Whether each finding is a guess, the pairs of rows that it joins, and its description."""

    def to_first(first: np.ndarray) -> np.ndarray:
        return np.array([np.arange(len(first)), first])

    yield False, to_first(find_copies(table, among)), "are copies of others"
    if groups is not None:
        yield False, to_first(first_equal(groups.tolist())), "share a group"
    elif identifier := _guess_identifier(table, domains):
        yield True, to_first(identifier[1]), f"share an identifier in the column {identifier[0]!r}"
    yield True, to_first(find_resubmissions(table, among)), "are copies but for a number or a time"
    for position in range(len(table.columns)):
        example, is_alone = table.example(position), len(table.columns) == 1
        is_phrase = isinstance(example, str) and (is_alone or example.count(" ") > 3)
        is_text = is_phrase or (isinstance(example, str) and table.holds_prose[position])
        # A description that many rows of a table share is a category, not their own text.
        if is_text and table.count_distinct(position) > len(among) / 10:
            texts = [text if isinstance(text, str) else "" for text in table.columns[position]]
            yield True, link_near_copies(texts), "have texts that are near copies"


def _guess_identifier(table: Table, domains: np.ndarray) -> tuple[str, np.ndarray] | None:
    """The one column that seems to name a row's person or order, and each row's first by it."""
    if not table.names:
        return None
    found, sample = [], table.codes[:, :: -(-table.codes.shape[1] // _SAMPLED_COLUMNS)]
    for position, name in enumerate(table.names):
        codes, example = table.codes[:, position], table.example(position)
        is_person, is_numbered = read_header(name)
        is_text = isinstance(example, str) and not table.holds_dates(position)
        is_whole = isinstance(example, int) or table.holds_whole_numbers(position)
        is_other = table.columns[position].dtype == object and names_a_key(name)
        if not (is_text or is_whole or is_other):
            continue
        sizes = np.bincount(codes)[1:]
        sizes = sizes[sizes > 0]
        if len(sizes) < MANY_GROUPS or not 1.05 < sizes.mean() <= SMALL_GROUP:
            continue
        is_hinted = _HINT.search(name) or (is_text and _CODE.fullmatch(example))
        if is_person or is_numbered or is_hinted or _fixes_other_columns(codes, sample):
            # The code 0 stands for zero as well as for a missing value, which joins no rows.
            is_alone = (codes == 0) & (table.columns[position].dtype.kind not in "iu")
            # New rows will be about other people, but about shops that the sources know.
            is_alone |= (domains != domains.max()) & (not is_person)
            first = first_equal(np.where(is_alone, -1 - np.arange(len(codes)), codes).tolist())
            rank = is_person, _count_shared_columns(sample, first), names_a_key(name)
            # Codes that merely happen to recur leave many rows alone.
            found.append(((*rank, is_numbered, sizes[sizes > 1].sum(), len(sizes)), name, first))
    return max(found, key=lambda one: one[0])[1:] if found else None


def _count_shared_columns(table: np.ndarray, first: np.ndarray) -> int:
    """In how many columns the rows of a group nearly always agree."""
    later = np.flatnonzero(first != np.arange(len(first)))[:_SAMPLED_ROWS]
    agreements = np.sum(table[later] == table[first[later]], axis=0)
    return int(np.sum(agreements > 0.9 * len(later)))


def _fixes_other_columns(codes: np.ndarray, table: np.ndarray) -> bool:
    """Whether each value's rows lie together and agree on two more columns, as a person's do."""
    continues = codes[1:] == codes[:-1]
    if np.count_nonzero(~continues) > 1.1 * len(np.unique(codes)):
        return False
    is_same = table[1:] == table[:-1]
    is_fixed = is_same[continues].all(axis=0) & (is_same[~continues].mean(axis=0) < 0.9)
    return bool(is_fixed.sum() > 2)


def link_near_copies(texts: list[str]) -> np.ndarray:
    """Pairs of positions, of shape (2, pairs), that connect all near copies, found by MinHash.

    Near copies differ in a reference number, a greeting or a few words.
    """
    words = Tokens.read(_TAG.sub(" ", text[:_MOST_CHARACTERS]).split() for text in texts)
    words = words.split(lambda word: _WORD.findall(_WITH_DIGITS.sub("0", word).casefold()))
    n_words = np.bincount(words.rows, (words.names != "0")[words.codes], len(texts))
    long = np.flatnonzero(n_words >= _FEWEST_WORDS)
    starts = np.searchsorted(words.rows, range(len(texts) + 1))
    first = long[first_equal(words.codes[starts[row] : starts[row + 1]].tobytes() for row in long)]
    distinct = np.unique(first)
    shingles = _without_templates(count_tokens(*words.ngrams(2, " "))[0][distinct])
    sizes = np.diff(shingles.indptr)
    distinct, shingles = distinct[sizes >= _FEWEST_WORDS], shingles[sizes >= _FEWEST_WORDS]
    if not len(distinct):
        return np.array([long, first])
    a, b = _candidate_pairs(shingles)
    common = np.ravel(shingles[a].multiply(shingles[b]).sum(axis=1))
    sizes = np.diff(shingles.indptr)
    is_near = common >= _SIMILARITY * (sizes[a] + sizes[b] - common)
    return np.c_[[long, first], [distinct[a[is_near]], distinct[b[is_near]]]]


def _without_templates(shingles: sparse.csr_matrix) -> sparse.csr_matrix:
    """From the counts of each text's pairs of words to marks of the telling ones."""
    most = max(_TEMPLATE_SHARE * shingles.shape[0], _TEMPLATE_TEXTS)
    shingles.data[:] = (np.bincount(shingles.indices) <= most)[shingles.indices]
    shingles.eliminate_zeros()
    return shingles


def _candidate_pairs(shingles: sparse.csr_matrix) -> np.ndarray:
    """Each text with the next that shares its smallest hashes in a band: linear in the texts."""
    rng, pairs = np.random.default_rng(0), []
    for _ in range(_N_BANDS):
        hashes = rng.integers(2**31, size=(2, shingles.shape[1])).take(shingles.indices, axis=1)
        first, second = np.minimum.reduceat(hashes, shingles.indptr[:-1], axis=1)
        order = np.argsort(keys := first * 2**31 + second, kind="stable")
        pairs.append(np.array([order[:-1], order[1:]])[:, np.diff(keys[order]) == 0])
    return np.unique(np.hstack(pairs), axis=1)
