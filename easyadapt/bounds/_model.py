"""Theorems 4.1 to 4.3 for a fitted linear model."""

from collections.abc import Callable
from dataclasses import asdict, astuple
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.preprocessing import add_dummy_feature
from sklearn.svm import LinearSVC, LinearSVR
from sklearn.utils.validation import check_is_fitted

from easyadapt._core import (
    Domain,
    check_number,
    check_numeric,
    meta,
    read_domain_scales,
    weigh_rows,
)
from easyadapt.bounds._complexity import split_rows
from easyadapt.bounds._kernels import linear_blocks
from easyadapt.bounds._records import ModelBounds
from easyadapt.bounds._theorems import adaptation_bound, domain_gap_bound, generalization_bound
from easyadapt.bounds._traces import Penalty, complexity_of_blocks

#: Pooling is λ = ∞. Scales this small give a finite λ, and a class that is barely larger.
_POOLED_SQUARED_SCALE = 1e-12


def model_bounds(
    model: BaseEstimator,
    X: Any,
    y: ArrayLike,
    sample_domain: ArrayLike | None = None,
    *,
    divergence: float,
    eta_source: float,
    nu_source: float,
    nu_target: float,
    sample_weight: ArrayLike | None = None,
    source_domain: Domain | None = None,
    loss_scale: float = 1.0,
    delta: float = 0.05,
    method: str = "auto",
    n_probes: int = 16,
    random_state: int | np.random.RandomState | np.random.Generator | None = 0,
) -> ModelBounds:
    """Apply Theorems 4.1 to 4.3 to a fitted linear model and the rows it was fitted on.

    The λs follow from the model's objective. Errors are measured by a loss in [0, 1] with
    Lipschitz constant ``1 / loss_scale``: for two classes the ramp
    ``clip(1 - y h(x) / loss_scale, 0, 1)``, which is never below the 0-1 loss, and for regression
    ``min(1, |y - h(x)| / loss_scale)``.

    Parameters
    ----------
    model : estimator
        A fitted `CoRegularizedClassifier` or `CoRegularizedRegressor`; an `EasyAdaptClassifier` or
        `EasyAdaptRegressor` around ``LinearSVC``, ``LinearSVR``, ``LogisticRegression``, ``Ridge``
        or ``RidgeClassifier`` with an L2 penalty; or a Pipeline that ends in one of those.
        A classifier must have two classes.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows that were given to ``fit``.
    y : array-like of shape (n_samples,)
        The labels that were given to ``fit``.
    sample_domain : array-like of shape (n_samples,), default=None
        The domains that were given to ``fit``. Needed unless the model has a ``domain_column``.
    divergence : float
        The assumed HΔH-distance d between the domains, in [0, 2]. `proxy_a_distance` suggests a
        value but does not bound it.
    eta_source : float
        The assumed loss η_s between the two domains' true labelling functions on the source, in [0,
        1].
    nu_source : float
        The assumed loss ν_s of the best target hypothesis against the target's labelling function
        on the source, in [0, 1].
    nu_target : float
        The same loss on the target, ν_t, in [0, 1].
    sample_weight : array-like of shape (n_samples,), default=None
        The weights that were given to ``fit``. They shape the hypothesis class, not the errors.
    source_domain : str or int, default=None
        The source to use. Needed when there are several.
    loss_scale : float, default=1.0
        The margin that has no loss, or for regression the error, in units of ``y``, that has a
        loss of 1. Choose it before seeing the result.
    delta : float, default=0.05
        The probability that a bound fails, for each bound alone.
    method : {"auto", "exact", "stochastic"}, default="auto"
        How the term for the unlabelled rows is found: by factorising a system of equations, or from
        random probes in little memory. ``"auto"`` is exact up to 5,000 equations.
    n_probes : int, default=16
        The number of probes for each class. The standard error falls with its square root.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the probes.

    Returns
    -------
    ModelBounds
        Print it for every term.

    See Also
    --------
    adaptation_bound : Theorem 4.3, for numbers of your own.
    easyadapt.model_selection.compare_methods : Measure the error by cross-validation.

    Notes
    -----
    The mean length of the source rows stands in for its expectation. The theorems take the rows as
    independent draws and the class as fixed beforehand, so they do not charge for preprocessing or
    hyperparameters that were fitted to the same rows.

    A minimiser does no worse than h = 0, so the λs are the model's penalties divided by its data
    term at h = 0. For n rows of weight 1, labels ±1 and the default scales:

    ============= ============== =========================
    Loss          λ₁ = λ₂ = λ    λᵤ / ``unlabeled_weight``
    ============= ============== =========================
    squared       alpha / 3n     2/n
    squared hinge 1 / 6Cn        1/n
    hinge         1 / 6Cn        0
    logistic      1 / (6Cn ln 2) 0
    ============= ============== =========================

    Hinge and logistic copies grow more slowly than any square, so the theorems credit them with no
    reduction. ``agreement="squared"`` gives λᵤ = 2/n, or 2/(n ln 2) for logistic loss.

    References
    ----------
    Daumé III, Kumar and Saha (2010). Co-regularization based semi-supervised domain adaptation.
    NIPS.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from easyadapt import EasyAdaptRegressor, stack_domains
    >>> from easyadapt.bounds import model_bounds
    >>> X, y, sample_domain = stack_domains(
    ...     source=([[1, 0], [0, 1], [1, 1]], [1, -1, 1]),
    ...     target=([[1, 2], [2, -1], [1, 1]], [-1, 1, 1]),
    ...     unlabeled=[[1, -1], [2, 1]],
    ... )
    >>> model = EasyAdaptRegressor(Ridge(alpha=9), fit_intercept=False)
    >>> model = model.fit(X, y, sample_domain=sample_domain)
    >>> bounds = model_bounds(
    ...     model, X, y, sample_domain, divergence=0.2, eta_source=0, nu_source=0.1, nu_target=0.1
    ... )
    >>> round(bounds.lambdas["lambda_diff"], 3), bounds.adaptation.vacuous
    (0.5, True)
    """
    check_number("loss_scale", loss_scale, above=0)
    *transformers, last = meta.steps_of(model) or [model]
    C, loss_at_zero, curvature = _read_objective(last)
    for step in transformers:
        X = meta.call_model(step, "transform", X, sample_domain)
    if sample_domain is None and last.domain_column is None:
        raise ValueError("Say which rows are source rows: pass the sample_domain given to fit.")
    X, rows = last._read_batch(X, y, sample_domain, sample_weight, None, None, first=False)
    X = check_numeric(X).astype(np.float64, copy=False)
    S, T, U = split_rows(rows, source_domain)
    pair = rows.codes[[S[0], T[0]]]
    h = last._weights[pair, 0].astype(np.float64)  # each intercept comes last
    h_source, h_target = np.roll(h, 1, axis=1) if last.fit_intercept else h[:, :-1]
    X = add_dummy_feature(X) if last.fit_intercept else X

    class_weight = getattr(last._plain_learner(), "class_weight", None)
    costs = C * weigh_rows(rows, last.target_weight, last.unlabeled_weight, class_weight)
    outcomes = np.zeros(len(costs))  # what the hypotheses were fitted to
    if rows.classes is None:
        outcomes[rows.labeled] = rows.y - last.y_offset_
        loss = f"min(1, |y - h(x)| / {loss_scale:g})"
    else:
        outcomes[rows.labeled] = np.where(rows.y == rows.classes[1], 1, -1)
        loss = f"clip(1 - y h(x) / {loss_scale:g}, 0, 1)"
    # The unlabelled rows' mean cost goes into λ_u, and what is left into their lengths.
    mean_cost, unlabeled = costs[U].sum() / max(len(U), 1), X[U]
    if mean_cost:
        unlabeled = sparse.diags(np.sqrt(costs[U] / mean_cost), format="csr") @ unlabeled
    budget = (costs * rows.labeled) @ loss_at_zero(outcomes)
    scales = read_domain_scales(last.domain_scale, rows.domains)[pair]
    penalty = _derive_penalty(float(budget), float(curvature * mean_cost), scales)
    _check_in_class(penalty, h_source, h_target, unlabeled)

    def error(part: np.ndarray, h: np.ndarray) -> float:
        """By a distance cut off at 1, which obeys the triangle inequality of Theorem 4.2."""
        y, score = outcomes[part], X[part] @ h / loss_scale
        distance = y / loss_scale - score if rows.classes is None else y - np.clip(score, -1, 1)
        return float(np.minimum(np.abs(distance), 1).mean())

    blocks = linear_blocks(X[S], X[T], unlabeled)
    distance = float(np.linalg.norm(h_source - h_target))
    gap_inputs = {
        "hypothesis_distance": distance,
        "mean_source_norm": float(np.sqrt(blocks["A"].diagonal()).mean()),
        "divergence": divergence,
        "eta_source": eta_source,
        "nu_source": nu_source,
        "nu_target": nu_target,
        "lipschitz": 1 / loss_scale,
    }
    domain_gap, errors = domain_gap_bound(**gap_inputs), (error(S, h_source), error(T, h_target))
    complexity = complexity_of_blocks(blocks, penalty, method, n_probes, None, random_state)
    target_only = generalization_bound(
        empirical_error=errors[1],
        complexity=complexity.target.upper,
        n_samples=len(T),
        lipschitz=1 / loss_scale,
        delta=delta,
    )
    adaptation = adaptation_bound(
        source_error=errors[0],
        target_error=errors[1],
        source_complexity=complexity.source.upper,
        target_complexity=complexity.target.upper,
        n_source=len(S),
        n_target=len(T),
        delta=delta,
        **gap_inputs,
    )
    bounds = target_only, domain_gap, adaptation
    return ModelBounds(asdict(penalty), complexity, loss, *errors, distance, *bounds)


def _derive_penalty(budget: float, agreement: float, scales: np.ndarray) -> Penalty:
    """The λs of Eq. 4.3, given the source's and the target's scale.

    A minimiser does no worse than h = 0, so its penalties sum to at most the data term there,
    the ``budget``. A squared disagreement on an unlabelled row costs ``agreement``.
    """
    if budget == 0:
        raise ValueError(
            "h = 0 has no loss on these rows (is y constant?), so the hypothesis class holds "
            "nothing else and has no lambdas."
        )
    a, b = np.square(scales).tolist() if scales.any() else [_POOLED_SQUARED_SCALE] * 2
    lambda_diff = 1 / (2 * budget * (a + b + a * b))
    return Penalty(b * lambda_diff, a * lambda_diff, lambda_diff, agreement / budget)


def _check_in_class(penalty: Penalty, h_source: Any, h_target: Any, unlabeled: Any) -> None:
    gap = h_source - h_target
    squares = [v @ v for v in (h_source, h_target, gap, unlabeled @ gap)]
    if (value := np.dot(astuple(penalty), squares)) > 1 + 1e-6:  # Eq. 4.3
        raise ValueError(
            f"The model lies outside the hypothesis class derived from these rows (its penalty is "
            f"{value:.3g}, over 1). Pass the very X, y, sample_domain and sample_weight that it "
            "was fitted on, and make sure that the fit converged."
        )


def _read_objective(model: Any) -> tuple[float, Callable[[np.ndarray], np.ndarray], float]:
    """C, ℓ(y, 0) and the curvature of A in ½‖g‖² + C Σ wᵢ ℓ(yᵢ, h(xᵢ)) + C Σ wᵢ A(zᵢ).

    The curvature is the largest c with A(z) − A(0) >= cz², where A is the cost of a disagreement z.
    """
    if isinstance(model, type) or "EA" not in getattr(model, "_method_names", ()):
        raise ValueError(
            f"No lambdas can be derived for {type(model).__name__}. Pass an EasyAdaptClassifier, "
            "EasyAdaptRegressor, CoRegularizedClassifier or CoRegularizedRegressor, or a Pipeline "
            "that ends in one; for a search, pass its best_estimator_."
        )
    check_is_fitted(model)
    if (n_classes := len(getattr(model, "classes_", ()))) not in (0, 2):
        raise ValueError(
            f"The theorems are about two classes or regression, but the model has {n_classes} "
            "classes. Fit one class against the rest and bound that model."
        )
    learner = model._plain_learner()
    kind = type(learner)  # subclasses, such as LogisticRegressionCV, minimise something else
    is_squared = getattr(model, "agreement", None) == "squared"
    if kind in (Ridge, RidgeClassifier) and (alpha := np.asarray(learner.alpha).item()):
        return 1 / (2 * alpha), np.square, 2
    if kind is LinearSVR:
        power, epsilon = 1 + learner.loss.startswith("squared"), learner.epsilon
        curvature = 2 if power == 2 and epsilon == 0 else 0
        return learner.C, lambda y: np.maximum(np.abs(y) - epsilon, 0) ** power, curvature
    if kind is LinearSVC and learner.penalty == "l2":
        return learner.C, np.ones_like, 2 if is_squared else int(learner.loss == "squared_hinge")
    if kind is LogisticRegression and (C := meta.inverse_l2_penalty(learner)):
        return C, lambda y: np.full_like(y, np.log(2)), 2 if is_squared else 0
    raise ValueError(
        f"No lambdas can be derived for the learner {learner!r}: the theorems need a linear model "
        "that minimises a loss plus an L2 penalty on every weight. Use LinearSVC, LinearSVR, "
        "LogisticRegression, Ridge or RidgeClassifier with that penalty, or give "
        "rademacher_complexity lambdas of your own."
    )
