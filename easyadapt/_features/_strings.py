"""Finding raw text in whatever holds it."""

from typing import Any

import numpy as np
from scipy import sparse

from easyadapt._core import as_array, as_rows, is_missing


def is_raw_text(X: Any, or_numerals: bool = False) -> bool:
    """Whether ``X`` is one column that holds strings, other than numbers written out."""
    strings = [value for value in _only_column(X) or [] if isinstance(value, str)]
    return bool(strings) and (or_numerals or not all(map(_is_numeral, strings)))


def _is_numeral(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def read_texts(X: Any) -> list[str]:
    """Return the one column of ``X`` as strings, with a missing value as the empty string."""
    column = _only_column(as_rows(X))
    if column is None:
        raise ValueError(
            f"X must be one column of text here, but it has the shape {np.shape(X)}. Pass the "
            "texts alone, as a list."
        )
    for row, value in enumerate(column):
        if not isinstance(value, str) and not is_missing(value):
            raise ValueError(
                f"X must hold only text or missing values here, but row {row} holds {value!r:.60}. "
                "Convert the column to strings, and decode bytes."
            )
    return [value if isinstance(value, str) else "" for value in column]


def _only_column(X: Any) -> list[Any] | None:
    if sparse.issparse(X) or getattr(X, "shape", ())[1:] not in ((), (1,)):
        return None
    values = as_array(X)
    return values.ravel().tolist() if values.shape[1:] in ((), (1,)) else None
