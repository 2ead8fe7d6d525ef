"""The Rademacher complexity of the hypothesis classes of EA and EA++."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from easyadapt._core import (
    Domain,
    Rows,
    as_domain,
    as_label_column,
    as_rows,
    check_numeric,
    encode_domains,
    list_values,
    read_labels,
    read_rows,
    split_domain_column,
)
from easyadapt.bounds._kernels import read_blocks, read_kernel
from easyadapt.bounds._records import Complexity
from easyadapt.bounds._traces import Penalty, complexity_of_blocks


def rademacher_complexity(
    X: Any,
    y: ArrayLike,
    sample_domain: ArrayLike | None = None,
    *,
    kernel: str | Callable[..., Any] = "linear",
    kernel_params: Mapping[str, Any] | None = None,
    lambda_source: float = 1 / 6,
    lambda_target: float = 1 / 6,
    lambda_diff: float = 1 / 6,
    lambda_unlabeled: float = 0.5,
    source_domain: Domain | None = None,
    target_domain: Domain | None = None,
    unlabeled_label: str | float | None = None,
    domain_column: str | int | None = None,
    method: str = "auto",
    n_probes: int = 16,
    n_draws: int | None = None,
    random_state: int | np.random.RandomState | np.random.Generator | None = 0,
) -> Complexity:
    """Bound the Rademacher complexity of the source and target classes (Theorems 4.4, 4.5).

    The classes hold the pairs of hypotheses with
    ``λ₁‖h_s‖² + λ₂‖h_t‖² + λ‖h_s − h_t‖² + λ_u Σ (h_s(x) − h_t(x))² <= 1``, the sum being over the
    unlabelled rows. The default λs are the paper's; `model_bounds` derives a fitted model's.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The stacked rows, or with ``kernel="precomputed"`` their kernel matrix (Eq. 4.6), of shape
        (n_samples, n_samples). The rows may come in any order.
    y : array-like of shape (n_samples,)
        Classes or numbers. All that matters is which are missing.
    sample_domain : array-like of shape (n_samples,), default=None
        The domain of each row. Needed unless ``domain_column`` is given.
    kernel : str or callable, default="linear"
        A name from `sklearn.metrics.pairwise.kernel_metrics`, ``"precomputed"``, or a function
        from two tables of rows to the matrix between them, as `sklearn.svm.SVC` takes.
        Definiteness is checked on up to 4,000 evenly spaced rows of a matrix, and 200 for a
        function.
    kernel_params : dict, default=None
        Keyword arguments of the kernel, such as ``{"gamma": 0.1}``.
    lambda_source : float, default=1/6
        The penalty λ₁ on the source hypothesis.
    lambda_target : float, default=1/6
        The penalty λ₂ on the target hypothesis.
    lambda_diff : float, default=1/6
        The penalty λ on their difference. One of these three may be 0.
    lambda_unlabeled : float, default=0.5
        The penalty λ_u on their disagreement on unlabelled rows; 0 is EA.
    source_domain : str or int, default=None
        The source to use. Needed when there are several; the others are ignored.
    target_domain : str or int, default=None
        The target, if it is not called ``"target"``.
    unlabeled_label : str or number, default=None
        A value of ``y`` that marks unlabelled rows, besides NaN and None.
    domain_column : str or int, default=None
        The column of ``X`` that holds the domains.
    method : {"auto", "exact", "stochastic"}, default="auto"
        ``"exact"`` factorises a system with one equation for each unlabelled row or, if the kernel
        is linear and they are fewer, each feature. It refuses one of over 4 GiB. ``"stochastic"``
        estimates the trace from random probes without holding F. ``"auto"`` is exact up to 5,000
        equations.
    n_probes : int, default=16
        The number of probes for each class. The standard error falls with its square root.
    n_draws : int, default=None
        If given, also estimate the complexity itself from this many draws of random signs.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the probes and the draws.

    Returns
    -------
    Complexity
        Its ``source`` and ``target`` each have ``lower``, ``upper``, ``c_squared``, the traces and
        the ``reduction`` due to the unlabelled rows.

    See Also
    --------
    rademacher_complexity_from_blocks : The same, from blocks of a kernel matrix.
    generalization_bound : Turn a complexity into a bound on the error.

    References
    ----------
    Daumé III, Kumar and Saha (2010). Co-regularization based semi-supervised domain adaptation.
    NIPS.

    Examples
    --------
    >>> from easyadapt import stack_domains
    >>> from easyadapt.bounds import rademacher_complexity
    >>> X, y, sample_domain = stack_domains(
    ...     source=([[1, 0], [0, 1], [1, 1]], [1, -1, 1]),
    ...     target=([[1, 2], [2, -1], [1, 1]], [-1, 1, 1]),
    ...     unlabeled=[[1, -1], [2, 1]],
    ... )
    >>> target = rademacher_complexity(X, y, sample_domain).target
    >>> round(target.c_squared, 3), round(target.reduction, 3), round(target.upper, 3)
    (37.804, 10.196, 4.099)
    """
    penalty = Penalty(lambda_source, lambda_target, lambda_diff, lambda_unlabeled)
    X, sample_domain = split_domain_column(as_rows(X), domain_column, sample_domain)
    if sample_domain is None:
        raise ValueError("Say which rows are source rows: pass sample_domain or domain_column.")
    # The labels may be of either task: they are checked, and only their presence is kept.
    X, y = check_numeric(X), as_label_column(y)
    has_text = any(isinstance(label, str) and label != unlabeled_label for label in y.tolist())
    task = "classification" if has_text else "regression"
    y = np.where(read_labels(y, X.shape[0], task, unlabeled_label)[0], 0.0, np.nan)
    rows = read_rows(len(y), y, sample_domain, task="regression", target_domain=target_domain)
    blocks = read_kernel(X, kernel, kernel_params, split_rows(rows, source_domain))
    return complexity_of_blocks(blocks, penalty, method, n_probes, n_draws, random_state)


def rademacher_complexity_from_blocks(
    A: Any,
    B: Any,
    D: Any = None,
    E: Any = None,
    F: Any = None,
    *,
    lambda_source: float = 1 / 6,
    lambda_target: float = 1 / 6,
    lambda_diff: float = 1 / 6,
    lambda_unlabeled: float = 0.5,
    method: str = "auto",
    n_probes: int = 16,
    n_draws: int | None = None,
    random_state: int | np.random.RandomState | np.random.Generator | None = 0,
) -> Complexity:
    """Bound the Rademacher complexities from the blocks of the kernel matrix of Eq. 4.6.

    The source and target classes hold the pairs of hypotheses with
    ``λ₁‖h_s‖² + λ₂‖h_t‖² + λ‖h_s − h_t‖² + λ_u Σ (h_s(x) − h_t(x))² <= 1``, the sum being over the
    unlabelled rows (Theorems 4.4 and 4.5).

    Parameters
    ----------
    A : array-like or sparse matrix of shape (n_source, n_source)
        The kernel among the source rows.
    B : array-like or sparse matrix of shape (n_target, n_target)
        The kernel among the labelled target rows.
    D : array-like or sparse matrix of shape (n_source, n_unlabeled), default=None
        The kernel between source and unlabelled rows. Leave out D, E and F for EA.
    E : array-like or sparse matrix of shape (n_target, n_unlabeled), default=None
        The kernel between labelled target and unlabelled rows.
    F : array-like or sparse matrix of shape (n_unlabeled, n_unlabeled), default=None
        The kernel among the unlabelled rows.
    lambda_source : float, default=1/6
        The penalty λ₁ on the source hypothesis.
    lambda_target : float, default=1/6
        The penalty λ₂ on the target hypothesis.
    lambda_diff : float, default=1/6
        The penalty λ on their difference. One of these three may be 0.
    lambda_unlabeled : float, default=0.5
        The penalty λ_u on their disagreement on unlabelled rows; 0 is EA.
    method : {"auto", "exact", "stochastic"}, default="auto"
        How the term for the unlabelled rows is found: by factorising a system of equations, or from
        random probes in little memory. ``"auto"`` is exact up to 5,000 equations.
    n_probes : int, default=16
        The number of probes for each class. The standard error falls with its square root.
    n_draws : int, default=None
        If given, also estimate the complexity itself from this many draws of random signs.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the probes and the draws.

    Returns
    -------
    Complexity
        Its ``source`` and ``target`` each have ``lower``, ``upper``, ``c_squared``, the traces and
        the ``reduction`` due to the unlabelled rows.

    See Also
    --------
    rademacher_complexity : The same, from stacked rows and a kernel.

    References
    ----------
    Daumé III, Kumar and Saha (2010). Co-regularization based semi-supervised domain adaptation.
    NIPS.

    Examples
    --------
    >>> from easyadapt.bounds import rademacher_complexity_from_blocks
    >>> result = rademacher_complexity_from_blocks(A=[[1]], B=[[4]], D=[[1]], E=[[2]], F=[[1]])
    >>> round(result.target.c_squared, 3), round(result.target.reduction, 3)
    (13.333, 2.667)
    """
    penalty = Penalty(lambda_source, lambda_target, lambda_diff, lambda_unlabeled)
    blocks = read_blocks(A=A, B=B, D=D, E=E, F=F)
    return complexity_of_blocks(blocks, penalty, method, n_probes, n_draws, random_state)


def split_rows(rows: Rows, source_domain: Domain | None) -> list[np.ndarray]:
    """The positions of the one source's rows, the labelled target rows and the unlabelled rows."""
    rows.require_target("The complexity")
    sources, source = rows.domains[: rows.n_sources], 0
    if rows.is_target.all():
        raise ValueError("There are no source rows, so block A of the kernel matrix is empty.")
    if source_domain is not None:
        source = encode_domains(
            as_domain(source_domain, "source_domain"), 1, sources, None, "shared"
        )[0]
    if source < 0 or (source_domain is None and len(sources) > 1):
        raise ValueError(
            f"The theorems are about one source, and {source_domain!r} is not among the sources, "
            f"{list_values(sources)}. Name one with source_domain=."
        )
    if source not in rows.codes:
        raise ValueError(f"The source {list_values(sources[[source]])} has no rows in X.")
    if not rows.labeled_target.any():
        raise ValueError(
            f"The target domain {rows.target!r} has no labelled rows, so block B of the kernel "
            "matrix is empty. Label some, or check target_domain=."
        )
    return [np.flatnonzero(m) for m in (rows.codes == source, rows.labeled_target, ~rows.labeled)]
