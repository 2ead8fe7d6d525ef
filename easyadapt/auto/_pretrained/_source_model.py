"""Querying a fitted model that is not ours to change, and checking what it returns."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import gen_batches

from easyadapt._core import (
    DomainEstimator,
    as_array,
    column_names,
    count_rows,
    is_missing,
    list_values,
    meta,
    same_names,
    take_rows,
)
from easyadapt._features import PassedTable
from easyadapt._resampling import find_identical_rows
from easyadapt._stored import stored_as
from easyadapt.auto._stacking import responses, scale_of_scores

_BATCH_SIZE = 1000


@stored_as("source format")
@dataclass(frozen=True)
class SourceFormat:
    """What a source model took and returned in ``fit``, which is how it is used from then on."""

    method: str
    kind: str
    classes: np.ndarray | None = None
    scale: float = 1.0  # from scores to log-odds, or from numbers to a spread of 1
    center: float = 0.0
    columns: PassedTable | None = None
    headers: tuple[Any, ...] = ()  # of the frame that it returned

    @classmethod
    def find(
        cls, model: Any, X: Any, classes: np.ndarray | None
    ) -> tuple["SourceFormat", np.ndarray]:
        """Query it on ``X``, and also return its predictions. ``classes`` are the target's."""
        method = meta.choose_method(model, for_classes=classes is not None)
        if method is None or isinstance(model, type):
            wanted = "predict_proba, decision_function or " * (classes is not None)
            raise ValueError(
                f"source_model must be a fitted object with {wanted}predict; got {model!r:.100}."
            )
        named = _classes_of(model)
        output, headers = _query(model, method, X, () if named is None else tuple(named))
        if classes is None:
            numbers = _as_numbers(model, method, output)
            scale = 1 / (float(numbers.std()) or 1)
            found = cls(method, responses.NUMBERS, None, scale, float(numbers.mean()))
        elif method not in responses.KINDS and _are_labels(output):
            seen = np.unique(output.tolist())
            # A class that it never named in these rows may still be one that it knows.
            is_unseen = ~same_names(seen, classes).any(axis=0)
            if 0 < is_unseen.sum() < len(classes) and classes.dtype.kind == seen.dtype.kind:
                seen = np.union1d(seen, classes)
            found = cls(method, responses.LABELS, seen if named is None else named)
        else:
            numbers = _as_numbers(model, method, output)
            width = max(numbers.shape[1], 2)
            if named is None:
                named = np.asarray(headers or (classes if len(classes) == width else range(width)))
            # A regression on 0 and 1 strays a little beyond them.
            is_share = numbers.shape[1] == 1 and np.quantile(abs(numbers - 0.5), 0.9) < 0.8
            if method == "predict_proba" or (
                method != "decision_function" and (is_share or _are_probabilities(numbers))
            ):
                found = cls(method, responses.PROBABILITIES, named)
            else:
                found = cls(method, responses.SCORES, named, scale_of_scores(numbers))
        found = replace(found, columns=PassedTable.fit(X), headers=headers)
        return found, found._read(model, output)

    def query(self, model: Any, X: Any) -> np.ndarray:
        """The probability of each of the source's classes, or one column of numbers."""
        now = _classes_of(model)
        if not (self.classes is None or now is None or np.array_equal(now, self.classes)):
            raise ValueError(
                f"{_name(model)} had the classes {list_values(self.classes)} in fit, and now has "
                f"{list_values(now)}. Fit the adapter again."
            )
        X = self.columns.restore(X) if self.columns else X
        return self._read(model, _query(model, self.method, X, self.headers)[0])

    def same_names(self, classes: np.ndarray | None) -> np.ndarray | None:
        """Which of its classes (rows) have the name of which of these; None for numbers."""
        return (
            None if self.classes is None or classes is None else same_names(self.classes, classes)
        )

    def _read(self, model: Any, output: np.ndarray) -> np.ndarray:
        if self.kind != responses.LABELS:
            output = _as_numbers(model, self.method, output)
            width = 1 if self.classes is None else len(self.classes)
            if max(output.shape[1], 1 + (self.classes is not None)) != width:
                wanted = "one number" if width == 1 else f"a number for each of its {width} classes"
                raise ValueError(
                    f"{_name(model)} must give each row {wanted}, but {self.method} gave "
                    f"{output.shape[1]}."
                )
        if self.classes is None:
            return output
        if self.kind == responses.PROBABILITIES:
            if self.method != "predict_proba" and output.shape[1] == 1:
                output = np.clip(output, 0, 1)
            if not _are_probabilities(output):
                raise ValueError(
                    f"{_name(model)} gave numbers in {self.method} that are not probabilities "
                    "which sum to 1. It must choose one class for each row; give other scores by "
                    "decision_function."
                )
        return responses.as_probabilities(output, self.kind, self.classes, self.scale)


def _classes_of(model: Any) -> np.ndarray | None:
    classes = getattr(model, "classes_", None)
    return np.asarray(classes) if classes is not None and len(classes) else None


def _query(model: Any, method: str, X: Any, order: tuple) -> tuple[np.ndarray, tuple]:
    """Call it once for each distinct row, in batches.

    If it returns frames, also return their headers: in this ``order``, or else the first's.
    """
    first = find_identical_rows(X) if count_rows(X) > 1 else np.zeros(1, dtype=np.intp)
    distinct, copy_of = np.unique(first, return_inverse=True)
    outputs: list[np.ndarray] = []
    for batch in gen_batches(len(distinct), _BATCH_SIZE):
        rows = distinct[batch]
        try:
            output = _call(model, method, X if len(rows) == len(first) else take_rows(X, rows))
        except NotFittedError as error:
            raise NotFittedError(
                f"{_name(model)} is not fitted. Fit it first; in a search's grid, wrap it in "
                "FrozenEstimator."
            ) from error
        except Exception as error:
            raise ValueError(
                f"{_name(model)} failed in {method}: {type(error).__name__}: {error}"
            ) from error
        if hasattr(output, "detach"):  # a PyTorch tensor, which NumPy may not be able to read
            output = output.detach().cpu().tolist()
        values, headers = as_array(output), column_names(output)
        if set(headers) == set(order) and headers:
            values = values[:, [headers.index(name) for name in order]]
        else:
            order = tuple(headers)
        outputs.append(values)
        is_even = values.ndim in (1, 2) and values.shape[1:] == outputs[0].shape[1:]
        if not (is_even and len(values) == len(rows)):
            raise ValueError(
                f"{_name(model)} was given {len(rows)} rows, but {method} gave the shape "
                f"{values.shape}. It must give a value, or a row of them, for each."
            )
        if values.dtype.kind == "f":
            is_bad = ~np.isfinite(values)
        else:
            is_bad = np.reshape([*map(is_missing, values.flat)], values.shape)
        if is_bad.any():
            raise ValueError(
                f"{_name(model)} gave NaN, infinity or nothing in {method}, first for the row "
                f"{take_rows(X, rows[np.nonzero(is_bad)[0][:1]])!r:.200}."
            )
    return np.concatenate(outputs)[copy_of], order


def _call(model: Any, method: str, X: Any) -> Any:
    if column_names(X) and meta.is_estimator(model) and meta.takes_dicts(model):
        rows = nw.from_native(X, eager_only=True).iter_rows(named=True)
        X = [{key: value for key, value in row.items() if not is_missing(value)} for row in rows]
    *transformers, last = meta.fitted_steps(model) if meta.is_estimator(model) else [model]
    if not (isinstance(last, DomainEstimator) and getattr(last, "target_domain_", "") is None):
        return meta.call_model(model, method, X)
    # One of ours, for many domains: a new one gets what they all share.
    for step in transformers:
        X = step.transform(X)
    shared = copy(last)
    shared.handle_unknown = "shared"
    has_column = last.domain_column in column_names(X) or isinstance(last.domain_column, int)
    return getattr(shared, method)(X, sample_domain=None if has_column else "a new domain")


def _as_numbers(model: Any, method: str, output: np.ndarray) -> np.ndarray:
    try:
        return output.astype(np.float64).reshape(len(output), -1)
    except (TypeError, ValueError):
        raise ValueError(
            f"{_name(model)} must give numbers in {method}, but gave {output.flat[0]!r:.100}."
        ) from None


def _are_labels(output: np.ndarray) -> bool:
    values = np.array(output.ravel().tolist())
    return output.size == len(output) and (values.dtype.kind != "f" or not (values % 1).any())


def _are_probabilities(numbers: np.ndarray) -> bool:
    is_whole = numbers.shape[1] == 1 or np.abs(numbers.sum(axis=1) - 1).max() < 0.05
    return bool(is_whole and numbers.min() >= 0 and numbers.max() <= 1 + 1e-6)


def _name(model: Any) -> str:
    return f"The source_model, a {type(model).__name__},"
