"""Checks of arguments that several modules share. Each failure is a ``ValueError``."""

import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array

from easyadapt._core._containers import as_array

_IS_STRICT = ContextVar("is_strict", default=True)


@contextmanager
def without_refusals() -> Iterator[None]:
    """Read doubtful cells in the likeliest way, and unreadable ones as missing.

    This is for describing a table, and for held-out rows: a stray word is no fault of the table
    just because one fold holds its only row.
    """
    token = _IS_STRICT.set(False)
    try:
        yield
    finally:
        _IS_STRICT.reset(token)


def refuse(message: str) -> None:
    """Raise the error about a cell, except within ``without_refusals``."""
    if _IS_STRICT.get():
        raise ValueError(message)


def warn_of_unseen(column: str) -> None:
    """The message names no value, so that a server logs it once and without its users' data."""
    if _IS_STRICT.get():
        warnings.warn(
            f"The column {column!r} holds values that fit never saw, which count as an unknown "
            "category. If they are known ones written in another way, write them as in fit.",
            stacklevel=2,
        )


def check_number(
    name: str,
    value: Any,
    *,
    at_least: float | None = None,
    above: float | None = None,
    at_most: float | None = None,
    below: float | None = None,
    integer: bool = False,
) -> None:
    """Require a finite number within the given limits."""
    is_number = isinstance(value, Integral if integer else Real) and not isinstance(value, bool)
    valid = (
        is_number
        and abs(value) < np.inf
        and (at_least is None or value >= at_least)
        and (above is None or value > above)
        and (at_most is None or value <= at_most)
        and (below is None or value < below)
    )
    if not valid:
        limits = {">=": at_least, ">": above, "<=": at_most, "<": below}
        wanted = " and".join(f" {sign} {x:g}" for sign, x in limits.items() if x is not None)
        kind = "an integer" if integer else "a finite number"
        raise ValueError(f"{name} must be {kind}{wanted}; got {value!r}.")


def check_option(name: str, value: Any, options: Collection[Any]) -> None:
    """Require one of a few strings, booleans or ``None``."""
    if not isinstance(value, str | bool | np.bool_ | None) or value not in options:
        raise ValueError(f"{name} must be one of {list_values(options)}; got {value!r}.")


def check_flag(name: str, value: Any) -> None:
    check_option(name, value, (True, False))


def check_n_jobs(n_jobs: Any) -> None:
    if n_jobs is not None:
        check_number("n_jobs", n_jobs, integer=True)


def check_length(name: str, n_values: int, n_rows: int) -> None:
    if n_values != n_rows:
        raise ValueError(
            f"{name} has length {n_values} but X has {n_rows} rows (inconsistent numbers of "
            "samples). Give one entry per row, in the same order."
        )


def as_floats(name: str, values: Any) -> np.ndarray:
    """Return real numbers of any shape as a new array."""
    try:
        array = np.asarray(values if isinstance(values, list | tuple) else as_array(values))
        if array.dtype.kind == "c":
            raise TypeError("they are complex")
        return array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}.") from error


def check_numeric(X: Any, estimator: Any = None, *, allow_nan: bool = False) -> Any:
    """Return ``X`` as a float array or CSR matrix, keeping float32."""
    # The usual case, which check_array takes longer to pass than a row takes to predict.
    values = X.data if sparse.issparse(X) and X.format == "csr" else X
    is_plain = type(values) is np.ndarray and values.dtype in (np.float64, np.float32)
    if is_plain and X.ndim == 2 and 0 < values.size < 10**5 and np.isfinite(values).all():
        return X
    try:
        return check_array(
            as_array(X) if np.ma.isMaskedArray(X) else X,
            accept_sparse="csr",
            dtype=(np.float64, np.float32),
            ensure_all_finite="allow-nan" if allow_nan else True,
            estimator=estimator,
            input_name="X",
        )
    except TypeError as error:
        if "NAType" not in str(error):
            raise
        raise ValueError(
            "X holds pandas.NA in a column of objects. Fill those cells, or make them NaN with "
            "X.astype('Float64')."
        ) from error
    except ValueError as error:
        if "could not convert string" not in str(error):
            raise
        raise ValueError(
            f"X must be numeric here, but it holds text ({str(error)[:100]}). Vectorise it first, "
            "in a Pipeline or with preprocessor=, and name a column of domains in domain_column=. "
            "EnsembleAdaptClassifier and EnsembleAdaptRegressor take a table as it is."
        ) from error


def check_sample_weight(sample_weight: Any, n_rows: int) -> np.ndarray:
    """Return one finite, non-negative weight per row, as a new array."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = as_floats("sample_weight", sample_weight)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must be one-dimensional; got shape {weights.shape}.")
    check_length("sample_weight", len(weights), n_rows)
    invalid = ~np.isfinite(weights) | (weights < 0)
    if invalid.any():
        row = invalid.argmax()
        raise ValueError(
            f"sample_weight must be finite and not negative, on unlabelled rows too; row {row} "
            f"has {weights[row]}."
        )
    return weights


def make_rng(random_state: Any) -> np.random.Generator:
    """A generator from scikit-learn's ``random_state``; ``None`` leaves the global one alone."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(np.iinfo(np.int32).max))
    if not isinstance(random_state, np.random.Generator | None):
        check_number("random_state", random_state, at_least=0, integer=True)
    return np.random.default_rng(random_state)


def list_values(values: Iterable[Any], at_most: int = 20) -> str:
    """Spell out values for a message, as the user would type them."""
    plain = [value.item() if isinstance(value, np.generic) else value for value in values]
    more = f" and {len(plain) - at_most} more" if len(plain) > at_most else ""
    return ", ".join(map(repr, plain[:at_most])) + more
