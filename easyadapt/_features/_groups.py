"""Each column of a table as a few named groups of rows, for a reader to compare."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from scipy.stats import binom
from sklearn.feature_extraction.text import CountVectorizer

from easyadapt._core import without_refusals, without_saved_index
from easyadapt._features._categories import name_categories
from easyadapt._features._cells import Cells, RawColumn, as_table, raw_columns, read_vectors
from easyadapt._features._encoding import choose_readers
from easyadapt._features._numbers import parse_number

_N_RANGES, _N_CATEGORIES, _N_WORDS = 10, 20, 100


@dataclass(frozen=True)
class ColumnGroups:
    """``members`` marks each row's group; for text, each of the common words that it holds."""

    column: str
    kind: str
    names: list[str]
    members: sparse.csr_matrix


def group_columns(X: Any, domains: np.ndarray, in_target: np.ndarray) -> list[ColumnGroups]:
    """Identifiers and constant columns are skipped."""
    found: list[ColumnGroups] = []
    with without_refusals():
        for raw in raw_columns(as_table(without_saved_index(X))[0], domains):
            vectors = None
            with suppress(ValueError):  # lengths that differ show as a change of words
                vectors = read_vectors(raw)
            if vectors is None:
                found += _group(raw.cells(), in_target)
            for i, values in enumerate(() if vectors is None else vectors.T):
                found += _group(RawColumn(f"{raw.name}[{i}]", values, domains).cells(), in_target)
    return found


def _group(cells: Cells, in_target: np.ndarray) -> Iterator[ColumnGroups]:
    kind, readers = choose_readers(cells)
    if kind == "text":
        yield ColumnGroups(cells.name, kind, *_by_word(cells))
    elif kind != "identifier":
        if kind == "category":
            labels, groups = _by_category(cells, in_target)
        else:
            labels, groups = _by_value(cells, readers[0].read(cells)[cells.name])
        # Missing values come first, so that they are named when one domain lacks the column.
        marks = np.ones(len(groups)), (np.arange(len(groups)), groups + 1)
        members = sparse.csr_matrix(marks, shape=(len(groups), 1 + len(labels)))
        if np.ptp(groups):
            yield ColumnGroups(cells.name, kind, ["(missing)", *labels], members)


def _by_category(cells: Cells, in_target: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The commonest categories, the rarer ones that are mostly a small target's, and the rest."""
    names = cells.map(name_categories(cells, cells.counts()).get)
    groups = np.full(len(in_target), -1)
    is_filled = names.astype(bool)
    categories, codes, sizes = np.unique(names[is_filled], return_inverse=True, return_counts=True)
    commonest = np.argsort(-sizes, kind="stable")[:_N_CATEGORIES]
    group_of = np.full(len(categories), len(commonest))
    group_of[commonest] = np.arange(len(commonest))
    # Among many rare categories some are the target's by chance, so together they must be far more.
    share, is_rare = in_target[is_filled].mean(), group_of == len(commonest)
    most = np.floor(sizes * (1 + share) / 2)
    is_local = is_rare & (np.bincount(codes, in_target[is_filled]) > most)
    chance = is_rare * binom.sf(most, sizes, share)
    if sizes @ is_local > sizes @ chance + 5 * np.sqrt(sizes**2 @ (chance * (1 - chance)) + 1):
        group_of[is_local] += 1
    groups[is_filled] = group_of[codes]
    local = categories[is_local][0] if is_local.sum() == 1 else "(the target's own categories)"
    return [*categories[commonest], "(other)", local], groups


def _by_value(cells: Cells, values: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Ranges of the numbers or dates, and each other unit that the column has."""
    are_dates, is_read = values.dtype.kind == "M", values == values
    values = (values - np.datetime64(0, "D")) / np.timedelta64(1, "D") if are_dates else values
    groups = np.full(len(values), -1)
    labels, groups[is_read] = _by_range(values[is_read], are_dates) if is_read.any() else ([], -1)
    if cells.values.dtype == object:
        units = np.where(is_read, "", cells.map(_name_unit))
        for unit in sorted(set(filter(None, units)))[:_N_CATEGORIES]:
            groups[units == unit] = len(labels)
            labels.append(unit)
    return labels, groups


def _name_unit(value: Any) -> str | None:
    unit = parse_number(value)[2]
    return f"in {unit}" if unit else None


def _by_range(values: np.ndarray, are_dates: bool) -> tuple[list[str], np.ndarray]:
    def spell(value: float) -> str:
        return str(np.datetime64(int(np.floor(value)), "D")) if are_dates else f"{value:.5g}"

    distinct, ordered = np.unique(values), np.sort(values)
    tops = distinct
    if len(distinct) > _N_RANGES:
        tops = np.unique(ordered[np.arange(1, _N_RANGES + 1) * len(values) // _N_RANGES - 1])
    starts = np.r_[0, np.searchsorted(distinct, tops, side="right")]
    ends = [(spell(distinct[start]), spell(distinct[stop - 1])) for start, stop in pairwise(starts)]
    labels = [low if low == high else f"{low} to {high}" for low, high in ends]
    return labels, np.searchsorted(tops, values)


def _by_word(cells: Cells) -> tuple[list[str], sparse.csr_matrix]:
    texts = ["" if text is None else text for text in cells.map(str)]
    words = CountVectorizer(binary=True, max_features=_N_WORDS, token_pattern=r"\w+|\S")
    holds = words.fit_transform(texts)
    is_empty = np.array([[not text] for text in texts], dtype=float)
    names = [f"the word {word!r}" for word in words.get_feature_names_out()]
    return ["(missing)", *names], sparse.hstack([sparse.csr_matrix(is_empty), holds], "csr")
