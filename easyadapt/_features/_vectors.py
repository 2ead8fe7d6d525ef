"""A column with a vector in each cell, such as an embedding or a pair of coordinates."""

import re
from contextlib import suppress
from typing import Any

import numpy as np

from easyadapt._core import is_gap_word, is_missing


def read_vectors(name: str, values: np.ndarray, width: int | None = None) -> np.ndarray | None:
    """The cells as a matrix, with NaN for gaps. Without a ``width``, None if they are no vectors.

    Lists of whole numbers that differ in length are tags, and no vectors.
    """
    vectors = {}
    for row, value in enumerate(values if values.dtype.kind in "OU" or width else ()):
        if (vector := _as_vector(value)) is not None:
            vectors[row] = vector
        elif not (is_missing(value) or is_gap_word(value) or str(value).strip() == ""):
            if width is None:
                return None
            raise ValueError(
                f"The column {name!r} held vectors in fit, but now holds {value!r:.50}. Give each "
                f"row {width} numbers, or leave it empty."
            )
    if (
        len(
            {frozenset(values[row]) for row in vectors if isinstance(values[row], dict)}
            - {frozenset()}
        )
        > 1
    ):
        raise ValueError(
            f"The column {name!r} holds dicts with different keys. Give each key a column of its "
            "own, as pandas.json_normalize does."
        )
    lengths = {len(vector) for vector in vectors.values()} - {0} | ({width} if width else set())
    if len(lengths) != 1:
        if width is None and not any((vector % 1 > 0).any() for vector in vectors.values()):
            return None
        raise ValueError(
            f"The column {name!r} holds vectors of {min(lengths)} and of {max(lengths)} numbers. "
            "Give them one length, in fit and afterwards, or summarise each in a few columns."
        )
    matrix = np.full((len(values), lengths.pop()), np.nan)
    for row, vector in vectors.items():
        matrix[row] = vector if len(vector) else np.nan
    return matrix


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
