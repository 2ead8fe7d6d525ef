"""Which rows belong together: the user's groups, copies, and what can be guessed safely."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from easyadapt._core import Rows
from easyadapt._features import MANY_GROUPS, SMALL_GROUP, names_a_key, read_header
from easyadapt._resampling._copies import Table, find_copies, find_resubmissions, first_equal
from easyadapt._resampling._near_copies import link_near_copies

#: The user's groups must fill this many folds; a guess is dropped if it leaves fewer than the rest.
FEWEST_GROUPS, _FEWEST_GUESSED_GROUPS = 5, 10
#: Further names and values that are a reason to keep rows together.
_HINT = re.compile(r"id$|nummer$|^(ssn|order|ticket|session|speaker|worker)$", re.IGNORECASE)
_CODE = re.compile(r"(?=.*[a-zA-Z])(?=.*\d)([a-zA-Z][\w-]*|[\w-]{16,})|\S+@\S+")
#: Each column is compared with at most so many others, which keeps the search linear in them.
_SAMPLED_ROWS, _SAMPLED_COLUMNS = 2000, 100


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
    related, notes, identifier = positions, [], _guess_identifier(table, domains)
    for is_guess, links, what in _find_links(table, identifier, groups, among):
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
    table: Table,
    identifier: tuple[str, np.ndarray] | None,
    groups: np.ndarray | None,
    among: np.ndarray,
) -> Iterator[tuple[bool, np.ndarray, str]]:
    """Whether each finding is a guess, the pairs of rows that it joins, and its description."""

    def to_first(first: np.ndarray) -> np.ndarray:
        return np.array([np.arange(len(first)), first])

    yield False, to_first(find_copies(table, among)), "are copies of others"
    if groups is not None:
        yield False, to_first(first_equal(groups.tolist())), "share a group"
    elif identifier:
        yield True, to_first(identifier[1]), f"share an identifier in the column {identifier[0]!r}"
    yield True, to_first(find_resubmissions(table, among)), "are copies but for a number or a time"
    for position in range(len(table.columns)):
        example, is_alone = table.example(position), len(table.columns) == 1
        if isinstance(example, str) and (
            table.holds_prose[position] or is_alone or example.count(" ") > 3
        ):
            texts = [text if isinstance(text, str) else "" for text in table.columns[position]]
            # A description that many rows of a table share is a category, not their own text.
            if table.count_distinct(position) > len(texts) / 10:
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
