"""Refusing a fit that would run out of memory, before it starts."""

import os
from pathlib import Path
from typing import Any

from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.svm import LinearSVC, LinearSVR

from easyadapt._core.meta import steps_of

#: No single dense array that the library builds for itself may be larger.
MAX_ARRAY_BYTES = 4 * 2**30
#: Less than this is not worth asking the system about.
_SMALL_BYTES = 2**26


def check_array_size(what: str, n_bytes: float, advice: str) -> None:
    """Refuse to allocate more than ``MAX_ARRAY_BYTES`` at once."""
    if n_bytes > MAX_ARRAY_BYTES:
        raise ValueError(
            f"{what} would take {n_bytes / 2**30:.1f} GiB of memory, over the limit of "
            f"{MAX_ARRAY_BYTES / 2**30:g} GiB. {advice}"
        )


def check_model_size(n_domains: int, n_features: int, n_outputs: int) -> None:
    check_array_size(
        f"The weights of {n_domains} domains, {n_features} features and {n_outputs} outputs",
        8 * (n_domains + 1) * (n_features + 1) * n_outputs,
        "Use fewer features, or merge small domains.",
    )


def check_memory(what: str, n_bytes: float, advice: str) -> None:
    """Refuse work whose arrays together exceed the memory that this process may still take."""
    if n_bytes > _SMALL_BYTES and n_bytes > (limit := memory_left()):
        raise ValueError(
            f"{what} would take about {n_bytes / 2**30:.1f} GiB of memory, over the limit of "
            f"{limit / 2**30:.1f} GiB that is left to this process. {advice}"
        )


def memory_left() -> float:
    """The least that the machine, the container and ``ulimit -v`` leave, as far as Linux tells."""
    sizes = Path("/proc/self/statm")
    if not sizes.exists():
        return float("inf")
    import resource

    page = os.sysconf("SC_PAGE_SIZE")
    mapped, resident = (page * int(size) for size in sizes.read_text().split()[:2])
    left = [page * os.sysconf("SC_PHYS_PAGES") - resident]
    container = Path("/sys/fs/cgroup/memory.max")
    if container.exists() and (text := container.read_text().strip()).isdigit():
        left.append(int(text) - resident)
    if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        left.append(address_space - mapped)
    return min(left)


def learner_bytes(
    learner: Any, shape: tuple[int, int], n_entries: int, n_classes: int, *, is_sparse: bool
) -> float:
    """About what a learner allocates to fit a matrix with ``n_entries`` non-zeros, beyond it."""
    (n_rows, n_columns), (*transformers, last) = shape, steps_of(learner)
    copy = 12.0 * n_entries if is_sparse else 8.0 * n_rows * n_columns
    if transformers:
        return copy  # how much they leave of the matrix is unknown
    n_outputs = n_classes if n_classes > 2 else 1
    coef, scores = 8.0 * n_outputs * n_columns, 8.0 * n_outputs * n_rows
    solver = getattr(last, "solver", None)
    if isinstance(last, LinearSVC | LinearSVR) or solver == "liblinear":
        return 16.0 * n_entries + 2 * coef  # liblinear keeps an index beside each value
    if isinstance(last, LogisticRegression):
        hessian = 2 * coef**2 / 8 if solver == "newton-cholesky" else 0
        return (35 if solver == "lbfgs" else 4) * coef + 2 * scores + hessian
    if isinstance(last, Ridge | RidgeClassifier | LinearRegression):
        is_direct = solver == "cholesky" or (not is_sparse and solver in ("auto", "svd", None))
        return copy + 2 * (coef + scores) + is_direct * 16.0 * min(shape) ** 2
    if isinstance(last, RandomForestClassifier | ExtraTreesClassifier):
        is_full = last.max_depth is last.max_leaf_nodes is None and last.min_samples_leaf == 1
        # A full tree counts every class in each node. With many classes, few rows share a leaf.
        n_nodes = max(2 * n_classes, n_rows * min(1, n_classes / 200))
        return copy / 2 + is_full * 8.0 * last.n_estimators * n_nodes * n_classes
    if isinstance(last, HistGradientBoostingClassifier | HistGradientBoostingRegressor):
        # A byte for each value, and a copy if it splits off rows to stop early.
        splits = n_rows > 10_000 if last.early_stopping == "auto" else last.early_stopping
        return copy * (splits + 1 / 8) + 2 * scores
    if hasattr(last, "min_samples_leaf"):
        return copy / 2  # trees work in single precision
    return coef if hasattr(last, "fit_intercept") else 0.0
