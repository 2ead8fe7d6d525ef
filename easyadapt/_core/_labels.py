"""Reading ``y``: which rows have a label, and what the labels are."""

import re
from collections import Counter
from collections.abc import Collection
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import column_or_1d

from easyadapt._core._checks import check_length, list_values
from easyadapt._core._containers import as_array, is_missing
from easyadapt._core._names import (
    MISSING_MARKS,
    Verbatim,
    as_names,
    fold_text,
    is_error_mark,
    is_missing_word,
    is_short_code,
    join_spellings,
    name_key,
)

_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)
#: Pairs of classes of which everyone takes the second for the positive one.
_NEGATIVE_AND_POSITIVE = [
    *(("0", "1"), ("-1", "1"), ("-1", "+1"), ("false", "true"), ("no", "yes"), ("n", "y")),
    *(("negative", "positive"), ("neg", "pos")),
]

#: What people write for a missing label, beside the words for any missing value.
_NOT_LABELED = re.compile(r"(un|not )label+ed|tbd|to ?do|nil|(-9+|99+)(\.0)?")


def find_labeled(y: Any, unlabeled_label: Any = None) -> np.ndarray:
    """Mark the entries of ``y`` that hold a label."""
    values = as_array(y)
    if values.dtype == object:
        missing = np.fromiter(map(is_missing, values.flat), bool).reshape(values.shape)
    else:
        missing = values != values
    if not is_missing(unlabeled_label):
        if not isinstance(unlabeled_label, str | Real):
            raise ValueError(
                f"unlabeled_label must be one string or number; got {unlabeled_label!r}."
            )
        # NumPy and CSV readers turn the -1 of ["a", "b", -1] into "-1".
        present, marker = values[~missing].astype(object), fold_text(str(unlabeled_label))
        is_marker = present == unlabeled_label
        if values.dtype.kind in "OU":
            texts = {x for x in present.tolist() if type(x) is str}
            for spelling in {str(unlabeled_label), *(x for x in texts if fold_text(x) == marker)}:
                is_marker |= present == spelling
        missing[~missing] = is_marker
    return ~missing


def read_labels(
    y: Any,
    n_rows: int,
    task: str,
    unlabeled_label: Any = None,
    *,
    multi_label: bool = False,
    classes: Any = (),
    domains: np.ndarray | int = 0,
    counts: np.ndarray | int = 1,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mask of labelled rows, and their labels as numbers, booleans or strings.

    Spellings that differ in case or spacing are one label, spelt as in ``classes`` if it is there.
    But short codes stay apart if each recurs in one of the ``domains``, where a row stands for
    ``counts`` rows.
    """
    values = as_label_column(y, multi_label=multi_label and task == "classification")
    check_length("y", len(values), n_rows)
    labeled = find_labeled(values, unlabeled_label)
    if values.ndim == 2:
        return _read_label_matrix(values, labeled)
    labels = _narrow_labels(values[labeled])
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise ValueError("Input y contains infinity. Use NaN to mark an unlabelled row.")
    if task == "regression":
        if labels.dtype.kind == "U":
            word = min(labels.tolist(), key=lambda label: any(map(str.isdigit, label)))
            raise ValueError(
                f"Regression needs numbers in y; found the text {word!r}. Convert y to numbers, "
                "with NaN on unlabelled rows."
            )
        return labeled, labels.astype(np.float64)
    if labels.dtype.kind == "U":
        texts = [x if isinstance(x, Verbatim) else str(x) for x in values[labeled].tolist()]
        sizes, known = Counter(texts), np.asarray(classes).tolist()
        known += _find_short_codes(texts, domains, counts, labeled, known)
        joined = join_spellings(list(sizes), sizes.values(), known)
        labels = np.array(list(map(dict(zip(sizes, joined, strict=True)).get, texts)))
    if labels.dtype.kind == "f":
        if ((labels != np.round(labels)) | (np.abs(labels) >= 2.0**63)).any():
            raise ValueError(
                "Unknown label type: continuous. Class labels must be whole numbers or strings; "
                "for a numeric outcome use a regressor, such as AutoAdaptRegressor (or "
                "task='regression')."
            )
        labels = labels.astype(np.int64)
    return labeled, labels


def _find_short_codes(
    labels: list[str], domains: Any, counts: Any, labeled: np.ndarray, known: list[Any]
) -> list[str]:
    """The spellings, such as Co and CO, that one domain uses side by side."""
    names, taken = set(labels), set(map(name_key, known))
    codes = {name for name in names if is_short_code(name, names) and name_key(name) not in taken}
    if len(set(map(fold_text, codes))) == len(codes):
        return []
    domains, counts = (np.broadcast_to(x, labeled.shape)[labeled] for x in (domains, counts))
    sizes = Counter[tuple[int, str]]()
    for label, domain, count in zip(labels, domains, counts, strict=True):
        sizes[domain, label.strip()] += count * (label in codes)
    recurring = [pair for pair, n in sizes.most_common() if n > 1]
    n_spellings = Counter((domain, fold_text(name)) for domain, name in recurring)
    return [name for domain, name in recurring if n_spellings[domain, fold_text(name)] > 1]


def _read_label_matrix(values: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    labeled = np.asarray(known.all(axis=1))
    partial = np.flatnonzero(known.any(axis=1) & ~labeled)
    if len(partial):
        raise ValueError(
            f"{len(partial)} rows of y are partly missing, the first being row {partial[0]}. Give "
            "a row 0 or 1 for every label, or NaN for all of them if it is unlabelled."
        )
    labels = values[labeled]
    odd = labels[(labels.astype(object) != 0) & (labels.astype(object) != 1)]
    if len(odd):
        raise ValueError(
            f"With several labels per row, y must hold only 0 and 1; found {list_values(odd[:1])}. "
            "Make a column for each label, as MultiLabelBinarizer does."
        )
    return labeled, labels.astype(np.int64)


def read_classes(classes: Any) -> np.ndarray:
    """Sort classes that the user declares, typed as the labels will be."""
    if np.ndim(classes) != 1:
        raise ValueError("classes must be passed on the first call, as a list of all the labels.")
    return check_classes(read_labels(classes, len(classes), "classification", counts=2)[1])


def read_target_classes(estimator: Any) -> np.ndarray | None:
    if (declared := getattr(estimator, "target_classes", None)) is None:
        return None
    is_list = isinstance(declared, Collection) and not isinstance(declared, str)
    if not is_list or len(declared) < 2 or np.ndim(declared := list(declared)) != 1:
        raise ValueError(f"target_classes must list two classes or more; got {declared!r}.")
    return read_classes(declared)


def check_classes(labels: np.ndarray) -> np.ndarray:
    classes = np.unique(labels) if labels.ndim == 1 else np.arange(labels.shape[1])
    if len(classes) < 2:
        raise ValueError(
            f"The labelled rows hold only one class ({list_values(classes)}); at least two "
            "classes are needed."
        )
    return classes


def as_label_column(y: Any, *, multi_label: bool = False) -> np.ndarray:
    """Return ``y`` as a column; with ``multi_label``, a matrix of several columns stays one."""
    if y is None:
        raise ValueError("This call requires y to be passed, but the target y is None.")
    if sparse.issparse(y):
        if not multi_label or y.shape[-1] == 1:
            raise ValueError("y must be a dense column of labels, not a sparse matrix.")
        y = y.toarray()
    values = as_names(y)
    if values.dtype == object and any(isinstance(item, _COLLECTIONS) for item in values.flat):
        raise ValueError(
            "Unknown label type: y holds lists or sets. For several labels per row, make a 0/1 "
            "matrix, as MultiLabelBinarizer does, with a row of NaN for each unlabelled row."
        )
    if values.ndim == 2 and values.shape[1] > 1 and not multi_label:
        raise ValueError(
            f"y should be a 1d array with one label per row; got shape {values.shape}. For "
            "several labels per row, as a 0/1 matrix, use AutoAdaptClassifier."
        )
    if values.ndim == 1 or (values.ndim == 2 and values.shape[1] > 1):
        return values
    # Let scikit-learn word the warning about a column vector, or the error about other shapes.
    return values.ravel()[: len(column_or_1d(np.empty(values.shape), warn=True))]


def _narrow_labels(labels: np.ndarray) -> np.ndarray:
    if labels.dtype.kind == "O":
        items = [float(item) if isinstance(item, Decimal) else item for item in labels.tolist()]
        kinds = set(map(type, items))
        numeric = all(issubclass(kind, Real | np.bool_) for kind in kinds)
        if not numeric and not all(issubclass(kind, str) for kind in kinds):
            examples = {type(item): item for item in items}.values()
            raise ValueError(
                f"Unknown label type: y must hold only strings or only numbers, but it mixes "
                f"types or holds others ({list_values(examples)}). Mark unlabelled rows with "
                "None or NaN, or name your marker, as in unlabeled_label=-1. If the domains name "
                "their classes in different types, write all as strings."
            )
        labels = np.array(items)
    if labels.dtype.kind == "c":
        raise ValueError("Complex data not supported in y.")
    if labels.dtype.kind not in "biufU":
        raise ValueError(f"Unknown label type: y holds {labels.dtype}, not strings or numbers.")
    if labels.dtype.kind == "U" and (n_blank := np.count_nonzero(np.char.strip(labels) == "")):
        raise ValueError(
            f"{n_blank} rows have an empty string as their label. Mark unlabelled rows with None "
            "or NaN, or set unlabeled_label=''."
        )
    return labels


def check_comparable(labels: np.ndarray, classes: Any) -> None:
    """Refuse to score strings against numbers, which would never be equal."""
    if isinstance(labels[0], str) != isinstance(classes[0], str):
        raise ValueError(
            f"y holds {list_values(labels[:1])}, but the classes are {list_values(classes)}. "
            "Use strings in both, or numbers in both."
        )
    if labels.dtype.kind == "U":
        check_no_missing_mark(np.union1d(labels, np.asarray(classes, str)), known=classes)


def check_no_missing_mark(
    classes: np.ndarray, of_sources: Any = (), known: Any = (), source_model: Any = None
) -> None:
    """Refuse a class, other than the ``known`` ones, that marks a missing label.

    A word such as "unknown" does so if only the target has it, and not the sources' labels or a
    ``source_model``'s classes.
    """
    is_comparable = len(of_sources) and len(classes) > 2
    if source_model is not None:
        of_sources = np.ravel(getattr(source_model, "classes_", ())).tolist()
        is_comparable = classes.tolist() != [-1, 1]
    n_negative = sum(str(label).startswith("-") for label in classes.tolist())
    for label in np.setdiff1d(classes, np.asarray(known, classes.dtype)).tolist():
        word = fold_text(str(label))
        # Among "EU" and "APAC", "NA" is a region.
        is_code = label == "NA" and all(str(c).isupper() and c != "NO" for c in classes.tolist())
        is_new = is_comparable and label not in of_sources
        is_marker = is_missing_word(word) or (word == "-1" and n_negative == 1)
        is_marker |= bool(_NOT_LABELED.fullmatch(word)) and (word[0] != "9" or len(classes) < 10)
        is_certain = (word in MISSING_MARKS and not is_code) or is_error_mark(word)
        if is_certain or (is_marker and is_new):
            rename = "an ordered categorical dtype" if isinstance(label, str) else "other numbers"
            raise ValueError(
                f"The label {label!r} looks like a mark for a missing label. If so, set "
                f"unlabeled_label={label!r}, or make it None. If it is a class, give y {rename}."
            )


def check_are_classes(labels: np.ndarray, counts: np.ndarray | None, estimator: Any) -> str:
    """Refuse row ids and quantities, of which most occur once. If in doubt, return a warning."""
    classes, codes = np.unique(labels, return_inverse=True)
    sizes, name = np.bincount(codes, counts), type(estimator).__name__
    n_alone, doubt = np.count_nonzero(sizes == 1), ""
    is_many = classes.dtype.kind in "iuf" and len(classes) > 20 and 10 * n_alone >= len(classes)
    # Codes are few, or lie close together.
    if is_many and (len(classes) > 100 or np.ptp(classes.astype(float)) > 2 * len(classes)):
        regressor = "a regressor, such as AutoAdaptRegressor"
        if name.endswith("Classifier") and name != "CWBPPClassifier":
            regressor = name.replace("Classifier", "Regressor")
        found = f"y holds {len(classes)} different numbers"
        fix = f"To predict a quantity such as a price, use {regressor}."
        if 2 * n_alone > len(classes):
            raise ValueError(
                f"{found}, most of them once, so they look like row ids or a quantity. {fix} If "
                "they are classes, give them as strings."
            )
        doubt = f"{found}, many of them once, and each becomes a class. {fix}"
    if n_alone > max(100, sizes.sum() / 2):
        raise ValueError(
            f"y holds {len(classes)} different labels in {sizes.sum():.0f} rows, which looks like "
            "a column of row ids. Pass the column of classes, or merge the rare ones."
        )
    return doubt


def check_no_sentinel(outcomes: np.ndarray) -> None:
    """Refuse an outcome such as 999999 or -999 that lies far beyond all the others."""
    for code in {outcomes.min(), outcomes.max()} if len(outcomes) > 10 else ():
        others = outcomes[outcomes != code]
        is_nines = abs(code) >= 99 and set(f"{abs(code):.10g}") <= {"9", "."}
        if not is_nines or len(np.unique(others)) < 2 or len(others) < 10:
            continue
        if np.abs(others - code).min() > 5 * np.ptp(others):
            raise ValueError(
                f"y holds {code:.10g}, while its other values lie from {others.min():.6g} to "
                f"{others.max():.6g}. If it marks a missing outcome, make it NaN or set "
                f"unlabeled_label={code:.10g}. If it is real, model the logarithm of y."
            )


def find_class(name: str, label: Any, classes: np.ndarray) -> int:
    """The position of the class that the argument ``name`` gives."""
    known = classes.tolist()
    is_label = isinstance(label, str | Real | np.bool_)
    if not is_label or (label := join_spellings([label], [1], classes)[0]) not in known:
        raise ValueError(f"{name} must be one of the classes {list_values(known)}; got {label!r}.")
    return known.index(label)


def choose_positive(classes: np.ndarray, shares: np.ndarray) -> int:
    """Which of two classes F1 and its kin are about: "yes" or 1, or else the rarer one."""
    words = tuple(fold_text(str(label)).removesuffix(".0") for label in classes.tolist())
    if words[::-1] in _NEGATIVE_AND_POSITIVE:
        return 0
    return int(words in _NEGATIVE_AND_POSITIVE or shares[1] <= shares[0])
