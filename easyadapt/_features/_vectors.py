"""A column with a vector in each cell, such as an embedding or a pair of coordinates."""

import re
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np

from easyadapt._core import is_missing, is_missing_word
from easyadapt._features._cells import RawColumn


def read_vectors(
    raw: RawColumn, width: int | None = None, keys: tuple[str, ...] | None = None
) -> np.ndarray | None:
    """The cells as a matrix, with NaN where missing. Without a ``width``, None if they are none.

    Lists of whole numbers that differ in length are tags, and no vectors.
    """

    def refuse(row: int, problem: str, fix: str) -> NoReturn:
        raise ValueError(f"The column {raw.name!r} {problem}, as in row {row}. {fix}")

    vectors = {}
    for row, value in enumerate(raw.values if raw.values.dtype.kind in "OU" or width else ()):
        if (vector := _as_vector(value)) is not None:
            vectors[row] = vector
        elif str(value).strip() and not (is_missing(value) or is_missing_word(value)):
            if width is None:
                return None
            problem = f"held vectors in fit, but now holds values such as {value!r:.50}"
            refuse(row, problem, f"Give each row {width} numbers, or leave it empty.")
    vectors = {row: vector for row, vector in vectors.items() if len(vector)}
    lengths = [len(vector) for vector in vectors.values()]
    is_even = width or len(set(lengths)) == 1
    if not (is_even or any((vector % 1 > 0).any() for vector in vectors.values())):
        return None
    keys = keys if width else find_keys(raw)
    matrix = np.full((len(raw.values), width := width or lengths[0]), np.nan)
    for row, vector in vectors.items():
        if keys and _keys(raw.values[row]) not in (None, keys):
            fix = "Give each key a column of its own, as pandas.json_normalize does."
            refuse(row, "holds dicts with different keys", fix)
        if len(vector) != width:
            problem = "holds vectors of {} and of {} numbers".format(*sorted([len(vector), width]))
            refuse(row, problem, "Give them one length, or summarise each in a few columns.")
        matrix[row] = vector
    return matrix


def find_keys(raw: RawColumn) -> tuple[str, ...] | None:
    """The keys of the column's first dict."""
    return next(filter(None, map(_keys, raw.values if raw.values.dtype == object else ())), None)


def _keys(value: Any) -> tuple[str, ...] | None:
    return tuple(sorted(map(str, value))) if isinstance(value, dict) else None


def _as_vector(value: Any) -> np.ndarray | None:
    if isinstance(value, str):
        value = _split_vector(value)
    elif isinstance(value, dict):
        value = [value[key] for key in sorted(value, key=str)]
    elif isinstance(value, list | tuple | np.ndarray) and any(
        isinstance(x, str) for x in value[:1]
    ):
        return None
    with suppress(ValueError, TypeError):
        if isinstance(value, list | tuple | np.ndarray):
            return np.asarray(value, dtype=float).ravel()
    return None


def _split_vector(text: str) -> list[str] | None:
    """The entries of a vector as a CSV file has it. "(1,200)" and "1.200,5" are single numbers."""
    if not (text[:1] in "[({-" or text[:1].isdecimal()):
        return None
    ends, bare = text[:1] + text[-1:], re.sub(r"np\.\w+|[][(){}]", "", text).strip()
    parts = re.split(r"\s*[,;]\s*|\s+", re.sub("null|None", "nan", bare))
    is_marked = ends in ("[]", "{}") or (ends == "()" and ", " in text)
    return parts if len(parts) > 1 and (is_marked or all("." in part for part in parts)) else None
