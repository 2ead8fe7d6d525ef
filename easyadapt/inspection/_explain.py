"""SHAP values for the columns of a raw table, or the words of a text."""

import re
import string
import warnings
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from easyadapt._core import (
    as_array,
    as_rows,
    column_names,
    count_rows,
    frame_library,
    is_frame,
    is_missing,
    list_values,
    meta,
    read_records,
    stack_rows,
    take_rows,
    without_saved_index,
)

_MOST_BACKGROUND_ROWS, _MOST_PAIRS_OF_ORDERS = 100, 32
#: What one row may cost, unless the fewest orders cost more.
_PREDICTIONS_PER_ROW, _WORDS_PER_TEXT = 5_000, 30_000
#: The model is given about so many cells or words at a time.
_BATCH_CELLS = 2**22
# Not \W, which would cut words at their combining marks. Chinese and Japanese go by character.
_APART = re.escape(string.punctuation) + "\u2010-\u205e¡¿«»،؛؟।\u3001-\u9fff\uff01-\uff1f"
_WORD = re.compile(rf"\s*(?:[^\s{_APART}]+(?:['’][^\s{_APART}]+)*|\S)\s*")


def explain(model: Any, X: Any, *, background: Any = None, sample_domain: Any = None) -> Any:
    """Attribute each prediction to the columns of ``X``, or to the words of a text.

    A column's SHAP value is how far it moves the prediction from the average over the
    ``background`` rows. The model is treated as a black box, so the values are about your own
    columns, with their strings, dates and missing values, whatever features it makes of them.
    Needs the extra ``explain``, which installs shap.

    Parameters
    ----------
    model : fitted estimator or Pipeline
        Its ``predict_proba`` is explained; without that its ``decision_function``, or a
        regressor's ``predict``.
    X : texts, data frame, list of dicts, array-like or sparse matrix with n_samples rows
        The rows to explain, as ``predict`` takes them. A table is explained by columns, of which
        a text or the domain is one. A table of one text column, besides the domain's, is explained
        by words unless there is a ``background``.
    background : table with the columns of ``X``, default=None
        Typical rows to compare with, such as the target's unlabelled rows. Of more than 100, a
        fixed random sample of 100 is used. A table needs it. A list of texts does not use it: each
        is compared with the empty text.
    sample_domain : array-like of shape (n_samples,), str or int, default=None
        Domain of each row of ``X``, whose model also scores the background; the target by default.

    Returns
    -------
    shap.Explanation
        Its ``values`` has shape (n_samples, n_columns), with a last axis for the classes or labels
        if the explained method has one. For texts, each row has an entry for each word. With
        ``base_values``, a row's values sum to its prediction. In ``data``, which labels the plots,
        a column that is not numeric is written as text, with "missing" for a missing value.

    See Also
    --------
    easyadapt.model_selection.column_shifts : How each column differs between the domains.
    sklearn.inspection.permutation_importance : How much the score owes to each column.

    Notes
    -----
    These are interventional Shapley values, estimated by permutation sampling: the columns of a
    background row are replaced by the explained row's in a random order, and each is credited with
    the change in the prediction. The sum is exact. So is each value for an additive model, and
    otherwise it has a sampling error. The orders are seeded, so a row always gets the same values.

    A row takes about 5,000 predictions, or 100 for each column if that is more. A text takes at
    least two for each word. The values describe the model, and not causes in the world.

    References
    ----------
    Štrumbelj and Kononenko (2014). Explaining prediction models and individual predictions with
    feature contributions. Knowledge and Information Systems 41.

    Lundberg and Lee (2017). A unified approach to interpreting model predictions. NeurIPS.

    Examples
    --------
    >>> import pandas as pd
    >>> from easyadapt import CoRegularizedRegressor
    >>> from easyadapt.inspection import explain
    >>> flats = pd.DataFrame({"rooms": [1, 2, 3, 2], "floor": [0, 4, 2, 2]})
    >>> rent = 300 * flats["rooms"] + 10 * flats["floor"]
    >>> model = CoRegularizedRegressor(alpha=1e-6).fit(flats, rent, sample_domain="target")
    >>> explanation = explain(model, flats[:1], background=flats)
    >>> explanation.feature_names
    ['rooms', 'floor']
    >>> explanation.base_values.round(), explanation.values.round()
    (array([620.]), array([[-300.,  -20.]]))
    """
    try:
        from shap import Explanation
    except ImportError as error:
        raise ImportError("explain needs shap. Install it with: pip install shap") from error

    method = meta.choose_method(model, for_classes=True)
    if method is None or (method == "predict" and hasattr(model, "classes_")):
        raise ValueError(
            f"model must predict numbers, probabilities or scores; got {model!r:.100}."
        )
    masker = _choose_masker(model, X, background)
    meta.call_model(model, method, X, sample_domain)  # refuses a bad row under its own number
    domains = np.broadcast_to(as_array(sample_domain), len(masker.data)).tolist()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # they would be about made-up rows
        rows = [_sample_shapley(model, method, masker, *row) for row in enumerate(domains)]
    values, base_values = zip(*rows, strict=True)
    last = meta.fitted_steps(model)[-1]
    outputs = [*map(str, getattr(last, "_label_names", ()) or getattr(last, "classes_", ()))]
    return Explanation(
        np.array(values, dtype=object if len(set(map(len, values))) > 1 else float),
        np.array(base_values),
        masker.data,
        feature_names=masker.feature_names,
        output_names=outputs if base_values[0].shape == (len(outputs),) else None,
    )


def _sample_shapley(model: Any, method: str, masker: Any, row: int, domain: Any) -> tuple[Any, Any]:
    """One row's mean marginal contributions over random paths, and their mean starting point.

    ``masker.paths`` gives each path's start, and the features in which that differs from the row.
    Step k of a path has the first k of those from the row, and ``masker.mix`` builds it.
    """
    starts, differs = masker.paths(row)
    n_paths, width = differs.shape
    keys = np.random.default_rng(0).random((n_paths, width))
    keys[1::2] = 1 - keys[:-1:2]  # an order and its reverse err in opposite directions
    order = np.where(differs, keys, np.inf).argsort(axis=1)
    rank = order.argsort(axis=1)
    path, step = np.nonzero(np.arange(width + 1) <= differs.sum(axis=1, keepdims=True))

    outputs = []
    for at in np.array_split(np.arange(len(path)), 1 + len(path) * width // _BATCH_CELLS):
        mixed = masker.mix(row, starts[path[at]], rank[path[at]] < step[at, None])
        outputs.append(meta.call_model(model, method, mixed, domain))
    predicted, moves = np.concatenate(outputs, dtype=float), np.flatnonzero(step)
    values = np.zeros((width, *predicted.shape[1:]))
    np.add.at(values, order[path[moves], step[moves] - 1], predicted[moves] - predicted[moves - 1])
    return values / n_paths, predicted[step == 0].mean(axis=0)


def _choose_masker(model: Any, X: Any, background: Any) -> "_TableMasker | _TextMasker":
    first = meta.fitted_steps(model)[0]
    read = getattr(first, "_as_later_rows", as_rows)  # ours make a frame of dicts, as in predict
    if not count_rows(X := without_saved_index(read(X))):
        raise ValueError("X has no rows to explain.")
    cells = _read_cells(X)
    if cells.ndim == 1 and _is_text(cells):
        return _TextMasker(X, cells, None)
    if background is not None and count_rows(background := read(background)):
        return _TableMasker(X, background)
    domain = getattr(first, "_domain_position", None)
    is_beside_domain = cells.shape[1:] == (2,) and domain in (0, 1)
    column = int(is_beside_domain and domain == 0)
    if (is_beside_domain or cells.shape[1:] == (1,)) and _is_text(cells[:, column]):
        return _TextMasker(X if is_frame(X) else cells, cells[:, column], column)
    raise ValueError(
        "A table needs background=: rows to compare with, whose values stand in for a hidden "
        "column. Pass typical target rows, such as the unlabelled ones."
    )


class _TableMasker:
    """Hides a column behind a background row's value. All rows are stacked, to share each type."""

    def __init__(self, X: Any, background: Any) -> None:
        self.as_dicts = isinstance(X, list) and isinstance(X[0], dict)
        sample = np.random.default_rng(0).permutation(count_rows(background))
        background = take_rows(background, np.sort(sample[:_MOST_BACKGROUND_ROWS]))
        if is_frame(X) and is_frame(background):
            X, background = _align(X, background)
        table = read_records(stack_rows({"X": X, "background": background}))
        self.table: Any = as_array(table) if isinstance(table, list) else table
        self.cells, names = _read_cells(self.table), column_names(table)
        self.feature_names = [*map(str, names)] or [f"x{j}" for j in range(self.cells.shape[1])]
        self.data = _for_plots(self.cells)[: count_rows(X)]

    def paths(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        starts = np.arange(len(self.data), len(self.cells))
        n_pairs = _PREDICTIONS_PER_ROW // (2 * self.cells[starts].size)
        starts = starts.repeat(2 * min(n_pairs, _MOST_PAIRS_OF_ORDERS) or 1)
        return starts, self.cells[starts] != self.cells[row]

    def mix(self, row: int, starts: np.ndarray, shown: np.ndarray) -> Any:
        if sparse.issparse(self.table):
            mask, others = sparse.csr_matrix(shown), self.table[starts]
            return others - others.multiply(mask) + mask.multiply(self.table[[row]])
        if not is_frame(self.table):
            return np.where(shown, self.table[row], self.table[starts])
        frame, rows = nw.from_native(self.table), np.where(shown, row, starts[:, None])
        columns = [nw.maybe_reset_index(frame[:, [j]][at]) for j, at in enumerate(rows.T)]
        mixed = nw.concat(columns, how="horizontal")
        if not self.as_dicts:
            return mixed.to_native()
        return [{k: v for k, v in r.items() if not is_missing(v)} for r in mixed.rows(named=True)]


class _TextMasker:
    """Leaves words out of a list of texts, or of one ``column`` of a table."""

    def __init__(self, X: Any, cells: np.ndarray, column: int | None) -> None:
        self.X, self.column = X, column
        texts = ["" if is_missing(text) else str(text) for text in cells]
        # Each piece keeps the spaces around its word, so that the pieces join into the text.
        self.data = tuple(np.array(_WORD.findall(text) or [text], dtype=object) for text in texts)
        self.feature_names = [[piece.strip() for piece in pieces] for pieces in self.data]

    def paths(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        n_words = len(self.data[row])
        n_paths = 2 * np.clip(_WORDS_PER_TEXT // n_words**2, 1, _MOST_PAIRS_OF_ORDERS)
        return np.full(n_paths, row), np.ones((n_paths, n_words), dtype=bool)

    def mix(self, row: int, starts: np.ndarray, shown: np.ndarray) -> Any:
        texts = ["".join(np.where(at, self.data[row], " ")) if at.any() else "" for at in shown]
        if self.column is None:
            return texts
        if not is_frame(rows := take_rows(self.X, starts)):
            return np.where(np.arange(rows.shape[1]) == self.column, as_array(texts)[:, None], rows)
        frame = nw.maybe_reset_index(nw.from_native(rows))
        column = nw.new_series(frame.columns[self.column], texts, backend=frame.implementation)
        return frame.with_columns(column).to_native()


def _is_text(cells: np.ndarray) -> bool:
    return cells.dtype.kind in "OU" and all(isinstance(x, str) or is_missing(x) for x in cells)


def _align(X: Any, background: Any) -> tuple[Any, Any]:
    """Give the background the columns of ``X``, in one library."""
    names, offered = column_names(X), column_names(background)
    if lacking := [name for name in names if name not in offered]:
        raise ValueError(f"background lacks the columns {list_values(lacking)}, which X has.")
    background = nw.from_native(background)[:, [*map(offered.index, names)]].to_native()
    if frame_library(X) == frame_library(background):
        return X, background
    return nw.from_native(X).to_pandas(), nw.from_native(background).to_pandas()


def _read_cells(X: Any) -> np.ndarray:
    """An array whose entries can be compared, which ``pandas.NA`` cannot."""
    X = X.toarray() if sparse.issparse(X) else X
    cells = as_array(nw.from_native(X).rows() if is_frame(X) else X)
    if cells.dtype != object:
        return cells
    return np.where(np.vectorize(is_missing, otypes=[bool])(cells), np.nan, cells)


def _for_plots(cells: np.ndarray) -> np.ndarray:
    """shap's plots need each column to be all numbers or all strings."""
    if cells.dtype != object:
        return cells
    data = cells.copy()
    for column in data.T:
        if all(isinstance(x, Real) for x in column):
            column[:] = list(column.astype(float))
        else:
            column[:] = ["missing" if x != x else str(x).removesuffix(" 00:00:00") for x in column]
    return data if any(isinstance(x, str) for x in data[0]) else data.astype(float)
