"""Asking a fitted model that is not ours to change, and checking what it answers."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.exceptions import NotFittedError
from sklearn.utils import gen_batches

from easyadapt._core import (
    DomainEstimator,
    as_array,
    column_names,
    count_rows,
    find_columns,
    is_missing,
    list_values,
    meta,
    same_names,
    select_columns,
    take_rows,
)
from easyadapt._features import EncodedTable
from easyadapt._resampling import find_identical_rows, per_class
from easyadapt._stored import stored_as
from easyadapt.auto._class_mapping import scale_of_scores
from easyadapt.auto._members import as_log_odds

_BATCH_SIZE = 1000
PROBABILITIES, SCORES, LABELS, NUMBERS = "probabilities", "scores", "labels", "numbers"


@stored_as("answer format")
@dataclass(frozen=True)
class AnswerFormat:
    """How a source model answered in ``fit``, which is how it is read from then on."""

    method: str
    kind: str
    classes: np.ndarray | None = None
    scale: float = 1.0  # from scores to log-odds, or from numbers to a spread of 1
    center: float = 0.0
    columns: tuple[Any, ...] = ()  # of the frame that it was asked about
    headers: tuple[Any, ...] = ()  # of the frame that it returned

    @classmethod
    def find(
        cls, model: Any, X: Any, classes: np.ndarray | None
    ) -> tuple["AnswerFormat", np.ndarray]:
        """Ask about ``X``, and also return the answers. ``classes`` are the target's so far."""
        methods = ["predict_proba", "decision_function"] * (classes is not None) + ["predict"]
        method = next((name for name in methods if hasattr(model, name)), None)
        if method is None or isinstance(model, type):
            raise ValueError(
                f"source_model must be a fitted object with {' or '.join(methods)}; got "
                f"{model!r:.100}."
            )
        given, headers = _ask(model, method, X, tuple(getattr(model, "classes_", ())))
        if classes is None:
            numbers = _as_numbers(model, method, given)
            form = cls(
                method, NUMBERS, None, 1 / (float(numbers.std()) or 1), float(numbers.mean())
            )
        elif method == "predict" and _are_labels(given):
            seen = np.unique(given.tolist())
            # A class that it never named in these rows may still be one that it knows.
            is_unseen = ~same_names(seen, classes).any(axis=0)
            if 0 < is_unseen.sum() < len(classes) and classes.dtype.kind == seen.dtype.kind:
                seen = np.union1d(seen, classes)
            form = cls(method, LABELS, np.asarray(getattr(model, "classes_", seen)))
        else:
            numbers = _as_numbers(model, method, given)
            width = max(numbers.shape[1], 2)
            unnamed = classes if len(classes) == width else np.arange(width)
            names = np.asarray(getattr(model, "classes_", headers or unnamed))
            # A regression on 0 and 1 strays a little beyond them.
            is_share = numbers.shape[1] == 1 and np.quantile(abs(numbers - 0.5), 0.9) < 0.8
            if method == "predict_proba" or (
                method == "predict" and (is_share or _are_probabilities(numbers))
            ):
                form = cls(method, PROBABILITIES, names)
            else:
                form = cls(method, SCORES, names, scale_of_scores(numbers))
        form = replace(form, columns=tuple(column_names(X)), headers=headers)
        return form, form._read(model, given)

    def ask(self, model: Any, X: Any) -> np.ndarray:
        """The probability of each of the source's classes, or one column of numbers."""
        now: Any = getattr(model, "classes_", self.classes)
        if self.classes is not None and not np.array_equal(now, self.classes):
            raise ValueError(
                f"{_name(model)} had the classes {list_values(self.classes)} in fit, and now has "
                f"{list_values(now)}. Fit the adapter again."
            )
        # Some models go by position, so a frame's columns are put as they were in fit.
        if self.columns and (names := column_names(X)) and tuple(names) != self.columns:
            positions: Any = find_columns(names, [*map(str, self.columns)])
            X = X if None in positions else select_columns(X, positions, [*self.columns])
        return self._read(model, _ask(model, self.method, X, self.headers)[0])

    def add_to(self, table: EncodedTable, answers: np.ndarray) -> EncodedTable:
        """The table with the answers, which the target's own learners may read as columns too."""
        if self.classes is None:
            columns = np.clip(self.scale * (answers - self.center), -6, 6)
        else:
            columns = as_log_odds(answers) / 2
        trees, narrow = (
            np.hstack([own, columns], dtype="f4") for own in (table.trees, table.narrow)
        )
        return EncodedTable(trees, narrow, table.wide, answers)

    def _read(self, model: Any, given: np.ndarray) -> np.ndarray:
        if self.classes is not None and self.kind == LABELS:
            labels, label_of = np.unique(given.ravel().tolist(), return_inverse=True)
            is_named = same_names(labels, self.classes)[label_of]
            # A label that fit never saw says nothing.
            return np.where(is_named.any(axis=1, keepdims=True), is_named, 1 / len(self.classes))
        numbers = _as_numbers(model, self.method, given)
        width = 1 if self.classes is None else len(self.classes)
        if max(numbers.shape[1], 1 + (self.classes is not None)) != width:
            wanted = "one number" if width == 1 else f"a number for each of its {width} classes"
            raise ValueError(
                f"{_name(model)} must answer each row with {wanted}, but {self.method} gave "
                f"{numbers.shape[1]}."
            )
        if self.kind == SCORES:
            return softmax(self.scale * per_class(numbers), axis=1)
        if self.kind == NUMBERS:
            return numbers
        if self.method == "predict" and numbers.shape[1] == 1:
            numbers = np.clip(numbers, 0, 1)
        if not _are_probabilities(numbers):
            raise ValueError(
                f"{_name(model)} gave answers in {self.method} that are not probabilities which "
                "sum to 1. It must choose one class for each row; give other scores by "
                "decision_function."
            )
        return np.c_[1 - numbers, numbers] if numbers.shape[1] == 1 else numbers


def _ask(model: Any, method: str, X: Any, order: tuple) -> tuple[np.ndarray, tuple]:
    """Ask once for each distinct row, in batches.

    If it answers with frames, also return their headers: in this ``order``, or else the first's.
    """
    first = find_identical_rows(X) if count_rows(X) > 1 else np.zeros(1, dtype=np.intp)
    distinct, copy_of = np.unique(first, return_inverse=True)
    answers: list[np.ndarray] = []
    for batch in gen_batches(len(distinct), _BATCH_SIZE):
        rows = distinct[batch]
        try:
            answer = _call(model, method, X if len(rows) == len(first) else take_rows(X, rows))
        except NotFittedError as error:
            raise NotFittedError(
                f"{_name(model)} is not fitted. Fit it first; in a search's grid, wrap it in "
                "FrozenEstimator."
            ) from error
        except Exception as error:
            raise ValueError(
                f"{_name(model)} failed in {method}: {type(error).__name__}: {error}"
            ) from error
        values, headers = as_array(answer), column_names(answer)
        if set(headers) == set(order) and headers:
            values = values[:, [headers.index(name) for name in order]]
        else:
            order = tuple(headers)
        answers.append(values)
        is_even = values.ndim in (1, 2) and values.shape[1:] == answers[0].shape[1:]
        if not (is_even and len(values) == len(rows)):
            raise ValueError(
                f"{_name(model)} was asked about {len(rows)} rows, but {method} gave the shape "
                f"{values.shape}. It must give a value, or a row of them, for each."
            )
        if values.dtype.kind == "f":
            is_gap = ~np.isfinite(values)
        else:
            is_gap = np.reshape([*map(is_missing, values.flat)], values.shape)
        if is_gap.any():
            raise ValueError(
                f"{_name(model)} gave NaN, infinity or nothing in {method}, first for the row "
                f"{take_rows(X, rows[np.nonzero(is_gap)[0][:1]])!r:.200}."
            )
    return np.concatenate(answers)[copy_of], order


def _call(model: Any, method: str, X: Any) -> Any:
    *transformers, last = meta.fitted_steps(model) if meta.is_estimator(model) else [model]
    if not (isinstance(last, DomainEstimator) and getattr(last, "target_domain_", "") is None):
        return getattr(model, method)(X)
    # Ours, for many domains: a new one gets what they all share.
    for step in transformers:
        X = step.transform(X)
    shared = copy(last)
    shared.handle_unknown = "shared"
    has_column = last.domain_column in column_names(X) or isinstance(last.domain_column, int)
    return getattr(shared, method)(X, sample_domain=None if has_column else "a new domain")


def _as_numbers(model: Any, method: str, given: np.ndarray) -> np.ndarray:
    try:
        return given.astype(np.float64).reshape(len(given), -1)
    except (TypeError, ValueError):
        raise ValueError(
            f"{_name(model)} must give numbers in {method}, but gave {given.flat[0]!r:.100}."
        ) from None


def _are_labels(given: np.ndarray) -> bool:
    values = np.array(given.ravel().tolist())
    return given.size == len(given) and (values.dtype.kind != "f" or not (values % 1).any())


def _are_probabilities(numbers: np.ndarray) -> bool:
    is_whole = numbers.shape[1] == 1 or np.abs(numbers.sum(axis=1) - 1).max() < 0.05
    return bool(is_whole and numbers.min() >= 0 and numbers.max() <= 1 + 1e-6)


def _name(model: Any) -> str:
    return f"The source_model, a {type(model).__name__},"
