"""Row and column access that is the same for lists, arrays, sparse matrices and data frames."""

import re
import sys
from collections.abc import Collection, Sequence
from itertools import compress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies
from scipy import sparse


def is_missing(value: Any) -> bool:
    if value is None or value is np.ma.masked:
        return True
    if isinstance(value, float | np.floating):
        return bool(value != value)
    pandas = sys.modules.get("pandas")
    return pandas is not None and (value is pandas.NA or value is pandas.NaT)


def is_frame(X: Any) -> bool:
    # These look-ups are far quicker than narwhals' full test, which counts when predicting one row.
    return hasattr(X, "columns") and (
        dependencies.is_pandas_dataframe(X) or dependencies.is_into_dataframe(X)
    )


def _is_series(X: Any) -> bool:
    return not isinstance(X, np.ndarray) and dependencies.is_into_series(X)


def column_names(X: Any) -> list[Any]:
    """The names of a frame's columns, which pandas lets be numbers; none for anything else."""
    if not is_frame(X):
        return []
    names = X.column_names if hasattr(type(X), "column_names") else X.columns
    return names.tolist() if hasattr(names, "tolist") else list(names)


def category_columns(X: Any) -> list[int]:
    """The positions of a frame's columns whose type says that they hold categories."""
    kinds = nw.from_native(X, eager_only=True).schema.values() if is_frame(X) else ()
    return [place for place, kind in enumerate(kinds) if kind in (nw.Categorical, nw.Enum)]


def declared_categories(column: Any) -> tuple[Any, ...] | None:
    """The categories of an ordered categorical column, none of an unordered one, and else None."""
    if hasattr(column, "categories"):  # pandas' Categorical, which is no Series
        return tuple(column.categories) if column.ordered else ()
    if not _is_series(column := _chunked(column)):
        return None
    series = nw.from_native(column, series_only=True)
    if series.dtype not in (nw.Categorical, nw.Enum):
        return None
    if hasattr(getattr(column, "dtype", None), "pyarrow_dtype"):  # pandas gives these no `cat`
        return declared_categories(dependencies.get_pyarrow().array(column))
    # Older polars calls any category ordered, by where its values first appear.
    is_polars = series.implementation.is_polars()
    is_ordered = series.dtype == nw.Enum if is_polars else nw.is_ordered_categorical(series)
    return tuple(series.cat.get_categories().to_list()) if is_ordered else ()


def without_saved_index(X: Any, keep: Collection[Any] = ()) -> Any:
    """Drop the columns in which Arrow and Parquet keep a pandas frame's unnamed index."""
    saved = [name for name in column_names(X) if re.fullmatch(r"__index_level_\d+__", str(name))]
    saved = [name for name in saved if name not in keep]
    return nw.from_native(X).drop(saved).to_native() if saved else X


def as_array(values: Any) -> np.ndarray:
    """Return anything as a plain array, whose missing values are ``None``, NaN or ``pandas.NA``."""
    if isinstance(values, list | tuple):
        return np.array(values, dtype=object)  # else ["a", -1, nan] would become three strings
    values = _chunked(values)
    if _is_series(values):
        series = nw.from_native(values, series_only=True)
        # NumPy would round large integers, and fill an Arrow dictionary's nulls with a category.
        if not series.dtype.is_float() and series.null_count():
            return np.array(series.to_list(), dtype=object)
    if np.ma.isMaskedArray(values) and values.mask.any():
        is_real = values.dtype.kind == "f" or (values.dtype.kind in "biu" and values.ndim == 2)
        missing: Any = np.nan if is_real else None
        return np.where(
            values.mask, missing, values.data if is_real else values.data.astype(object)
        )
    array = np.asarray(values)
    return array.astype(object) if array.dtype.kind == "T" else array


def as_rows(X: Any, name: str = "X") -> Any:
    """Return ``X`` in a form whose rows can be counted and taken, copying only if needed."""
    if sparse.issparse(X):
        _check_sparse_structure(X, name)
        return X
    if isinstance(X, list | tuple):
        if X and np.ma.isMaskedArray(X[0]):  # joined into a matrix, the rows would lose their masks
            return list(map(as_array, X))
        return list(X) if isinstance(X, tuple) else X
    X = _chunked(X)
    # An Arrow column yields wrapped values, which no vectoriser reads.
    if is_frame(X) or (_is_series(X) and not dependencies.is_pyarrow_chunked_array(X)):
        return X
    if hasattr(X, "__array__") and (array := as_array(X)).ndim > 0:
        return array
    raise ValueError(
        f"{name} must be a list, array, sparse matrix or data frame with one entry per row, "
        f"not {type(X).__name__}. Put a single text or row in a list."
    )


def _chunked(X: Any) -> Any:
    """Of Arrow's containers, narwhals knows only the chunked ones; and views cannot give rows."""
    arrow = dependencies.get_pyarrow()
    if arrow is None:
        return X
    if isinstance(X, arrow.RecordBatch):
        X = arrow.Table.from_batches([X])
    elif isinstance(X, arrow.Array):
        X = arrow.chunked_array([X])
    if isinstance(X, arrow.ChunkedArray) and "string_view" in str(X.type):
        is_dictionary = arrow.types.is_dictionary(X.type)
        plain = arrow.chunked_array([X.to_pylist()], arrow.large_string())
        return plain.dictionary_encode() if is_dictionary else plain
    if isinstance(X, arrow.Table) and "string_view" in str(X.schema.types):
        return arrow.table(list(map(_chunked, X.columns)), names=X.column_names)
    return X


def _check_sparse_structure(X: Any, name: str) -> None:
    """SciPy's routines and our kernels trust the indices, and would read out of bounds."""

    def within(indices: np.ndarray, size: int) -> bool:
        return indices.dtype.kind == "i" and (
            not len(indices) or (indices.min() >= 0 and indices.max() < size)
        )

    valid = X.ndim == 2
    if valid and X.format == "coo":
        valid = within(X.row, X.shape[0]) and within(X.col, X.shape[1])
        valid = valid and X.row.shape == X.col.shape == X.data.shape
    elif valid and X.format in ("csr", "csc", "bsr"):
        shape = np.floor_divide(X.shape, getattr(X, "blocksize", 1))
        n_major, n_minor = shape[::-1] if X.format == "csc" else shape
        valid = (
            X.indptr.shape == (n_major + 1,)
            and X.indices.shape == X.data.shape[:1]
            and within(X.indptr, len(X.indices) + 1)
            and X.indptr[0] == 0
            and not (X.indptr[1:] < X.indptr[:-1]).any()
            and within(X.indices[: X.indptr[-1]], n_minor)
        )
    if not valid:
        raise ValueError(
            f"{name} is a malformed sparse matrix: it must have two dimensions, with indices that "
            f"fit its shape {X.shape} and its data. Rebuild it, and check it with check_format()."
        )


def count_rows(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: np.ndarray) -> Any:
    """Select rows by position or boolean mask, keeping the kind of container."""
    if rows.dtype == bool:
        rows = np.flatnonzero(rows)
    if sparse.issparse(X):
        return X.tocsr()[rows]
    if isinstance(X, list):
        return [X[row] for row in rows]
    if hasattr(X, "iloc"):  # narwhals would refuse columns of the same name
        return X.iloc[rows]
    return nw.to_native(nw.from_native(X, pass_through=True)[rows], pass_through=True)


def split_column(X: Any, position: int) -> tuple[Any, Any]:
    """Return the other columns of a two-dimensional ``X``, and the one at ``position``."""
    if is_frame(X):
        frame = nw.from_native(X, eager_only=True)
        name = frame.columns[position]
        return frame.drop(name).to_native(), as_rows(frame.get_column(name).to_native())
    others = np.delete(np.arange(X.shape[1]), position)
    if sparse.issparse(X):
        X = X.tocsr()
        return X[:, others], X[:, [position]].toarray().ravel()
    return X[:, others], X[:, position]


def frame_library(X: Any) -> str | None:
    """The name of the library that made a frame, for ``as_one_column``."""
    return nw.get_native_namespace(X).__name__ if is_frame(X) else None


def as_one_column(values: Any, name: Any, library: str | None) -> Any:
    """Make a frame of one column; without a ``library``, an array."""
    if library is None:
        return as_array(values).astype(object)[:, None]
    column = nw.new_series(name, as_array(values).tolist(), backend=library)  # type: ignore[arg-type]
    return column.to_frame().to_native()


def stack_rows(parts: dict[str, Any]) -> Any:
    """Stack named blocks of rows, refusing blocks whose columns would not line up."""
    parts = {name: without_saved_index(X) for name, X in parts.items() if count_rows(X)}
    if not parts:
        raise ValueError("There are no rows to stack.")
    _check_same_columns(parts)
    blocks = list(parts.values())
    if len({frame_library(block) for block in blocks}) == 1 and is_frame(blocks[0]):
        return _stack_frames(blocks)
    if all(map(dependencies.is_pandas_series, blocks)):
        stacked = dependencies.get_pandas().concat(blocks, ignore_index=True)
        return _as_category(stacked, [block.dtype for block in blocks])
    if any(map(sparse.issparse, blocks)):
        blocks = [b if sparse.issparse(b) else sparse.csr_matrix(np.asarray(b)) for b in blocks]
        return sparse.vstack(blocks, format="csr")
    if all(isinstance(block, np.ndarray) for block in blocks):
        return np.concatenate(blocks)
    if all(isinstance(block, list) for block in blocks) or not _row_shape(blocks[0]):
        return [row for block in blocks for row in block]
    # NumPy would turn the numbers of a list's row into text, if the row also holds some.
    arrays = [as_array(b) if np.asarray(b).dtype.kind == "U" else np.asarray(b) for b in blocks]
    return np.concatenate(arrays)


def _stack_frames(blocks: list[Any]) -> Any:
    """Stack frames of one library, widening types and joining their categories.

    Outside pandas, a column whose types have no common one is written as text.
    """
    library = nw.get_native_namespace(blocks[0])
    if dependencies.is_pandas_like_dataframe(blocks[0]):
        stacked = library.concat(blocks, ignore_index=True)
        for place, dtypes in enumerate(zip(*(block.dtypes for block in blocks), strict=True)):
            if any(dtype.name == "category" for dtype in dtypes):
                stacked.isetitem(place, _as_category(stacked.iloc[:, place], dtypes))
        return stacked
    frames = [nw.from_native(block, eager_only=True) for block in blocks]
    categories = []
    for name in frames[0].columns:
        kinds = [frame.schema[name] for frame in frames]
        if all(kind == kinds[0] for kind in kinds):
            continue
        is_filled = [frame[name].null_count() < len(frame) for frame in frames]
        filled = list(compress(kinds, is_filled))
        if is_category := any(kind in (nw.Categorical, nw.Enum) for kind in kinds):
            categories.append(name)
        if is_category or not _have_common_type(filled):
            frames = [frame.with_columns(_as_text(frame[name])) for frame in frames]
        elif filled and filled[0] not in (nw.Unknown, nw.Object):
            for at in np.flatnonzero(np.logical_not(is_filled)):
                frames[at] = frames[at].with_columns(nw.lit(None, filled[0]).alias(name))
    blocks = [frame.to_native() for frame in frames]
    if not dependencies.is_pyarrow_table(blocks[0]):
        stacked = library.concat(blocks, how="vertical_relaxed")
        return stacked.cast(dict.fromkeys(categories, library.Categorical))
    stacked = library.concat_tables(blocks, promote_options="permissive")
    for name in categories:
        place = stacked.column_names.index(name)
        stacked = stacked.set_column(place, name, stacked[name].dictionary_encode())
    return stacked


def _have_common_type(kinds: list[Any]) -> bool:
    zones = {getattr(kind, "time_zone", None) for kind in kinds}
    is_one_type = len(set(map(type, kinds))) < 2 and len(zones) < 2
    return is_one_type or all(kind.is_numeric() for kind in kinds)


def _as_text(column: nw.Series) -> nw.Series:
    texts = [None if value is None or value != value else str(value) for value in column.to_list()]
    return nw.new_series(column.name, texts, nw.String, backend=column.implementation)


def _as_category(column: Any, kinds: Sequence[Any]) -> Any:
    """Undo what pandas does to stacked columns whose categories differ; an order is kept too."""
    categories = [kind for kind in kinds if kind.name == "category"]
    for kind in categories:
        if kind.ordered and column.dropna().isin(kind.categories).all():
            return column.astype(kind)
    return column.astype("category") if categories else column


def _row_shape(X: Any) -> Sequence[int]:
    return tuple(X.shape[1:]) if hasattr(X, "shape") else np.shape(X[0])


def _check_same_columns(parts: dict[str, Any]) -> None:
    def describe(X: Any) -> str:
        if is_frame(X):
            return f"a data frame with columns {column_names(X)}"
        shape = _row_shape(X)
        return f"{' x '.join(map(str, shape))} unnamed columns" if shape else "one value per row"

    (first_name, first), *others = parts.items()
    for name, part in others:
        if describe(part) != describe(first):
            raise ValueError(
                f"The rows of {first_name} are {describe(first)}, but those of {name} are "
                f"{describe(part)}. Give every domain the same features in the same order."
            )
