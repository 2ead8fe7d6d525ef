"""Theorems 4.1 to 4.3 for a fitted linear model."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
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
    Rows,
    check_number,
    check_numeric,
    make_rng,
    meta,
    read_domain_scales,
    weigh_rows,
)
from easyadapt._core.meta import call_model, final_step, steps_of
from easyadapt.augmentation import EasyAdaptClassifier, EasyAdaptRegressor
from easyadapt.bounds._blocks import linear_blocks
from easyadapt.bounds._complexity import choose_source, split_rows
from easyadapt.bounds._records import ModelBounds
from easyadapt.bounds._theorems import (
    adaptation_bound,
    domain_gap_bound,
    generalization_bound,
    read_assumptions,
)
from easyadapt.bounds._traces import Options, Penalty, complexity_of_blocks
from easyadapt.linear import CoRegularizedClassifier, CoRegularizedRegressor

#: For each loss: its value at h = 0 given y, and the largest c with A(z) − A(0) >= cz², where A is
#: the loss of an unlabelled row's two copies.
_LOSSES: dict[str, tuple[Callable[[np.ndarray], np.ndarray], float]] = {
    "squared": (np.square, 2),
    "squared_hinge": (np.ones_like, 1),
    "hinge": (np.ones_like, 0),
    "log_loss": (lambda y: np.full_like(y, np.log(2)), 0),
}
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
    y, sample_domain, sample_weight : array-like of shape (n_samples,)
        As they were given to ``fit``. The weights shape the hypothesis class, not the errors.
    divergence, eta_source, nu_source, nu_target : float
        The terms that no sample reveals; see `domain_gap_bound`.
    source_domain : str or int, default=None
        The source to use. Needed when there are several.
    loss_scale : float, default=1.0
        The margin that has no loss, or for regression the error, in units of ``y``, that has a
        loss of 1. Choose it before seeing the result.
    delta : float, default=0.05
        The probability that a bound fails, for each bound alone.
    method, n_probes, random_state
        As in `rademacher_complexity`.

    Returns
    -------
    bounds : ModelBounds
        Print it for every term.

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
    assumed = read_assumptions(divergence, eta_source, nu_source, nu_target)
    check_number("loss_scale", loss_scale, above=0)
    check_number("delta", delta, above=0, below=1)
    options = Options(method, n_probes, None, make_rng(random_state))
    last = final_step(model)
    if isinstance(last, BaseEstimator):
        check_is_fitted(last)
    objective = read_objective(last)
    X, rows = _read_training_rows(model, X, y, sample_domain, sample_weight)
    source = choose_source(rows, source_domain)
    source_rows, target_rows, unlabeled_rows = split_rows(rows, source)

    weights = weigh_rows(rows, last.target_weight, last.unlabeled_weight, objective.class_weight)
    outcomes = np.zeros(len(weights))
    outcomes[rows.labeled] = _signed_outcomes(last, rows)
    scales = read_domain_scales(last.domain_scale, rows.domains)[[source, -1]]
    penalty = objective.penalty(outcomes[rows.labeled], weights[rows.labeled], scales)
    penalty, unlabeled = _absorb_weights(penalty, X[unlabeled_rows], weights[unlabeled_rows])

    h_source, h_target = _hypotheses(last)[[source, -1]]
    _check_in_class(penalty, h_source, h_target, unlabeled)
    blocks = linear_blocks(X[source_rows], X[target_rows], unlabeled)
    complexity = complexity_of_blocks(blocks, penalty, options)

    ramp = rows.classes is not None
    formula = "clip(1 - y h(x) / {:g}, 0, 1)" if ramp else "min(1, |y - h(x)| / {:g})"
    source_error, target_error = (
        float(_bounded_loss(outcomes[part], X[part] @ h, loss_scale, ramp=ramp).mean())
        for part, h in ((source_rows, h_source), (target_rows, h_target))
    )
    gap_inputs = {
        "hypothesis_distance": float(np.linalg.norm(h_target - h_source)),
        "mean_source_norm": float(np.sqrt(blocks.A.diagonal()).mean()),
        "lipschitz": 1 / loss_scale,
        **assumed,
    }
    return ModelBounds(
        lambdas=asdict(penalty),
        complexity=complexity,
        loss=formula.format(loss_scale),
        source_error=source_error,
        target_error=target_error,
        hypothesis_distance=gap_inputs["hypothesis_distance"],
        target_only=generalization_bound(
            empirical_error=target_error,
            complexity=complexity.target.upper,
            n_samples=len(target_rows),
            lipschitz=1 / loss_scale,
            delta=delta,
        ),
        domain_gap=domain_gap_bound(**gap_inputs),
        adaptation=adaptation_bound(
            source_error=source_error,
            target_error=target_error,
            source_complexity=complexity.source.upper,
            target_complexity=complexity.target.upper,
            n_source=len(source_rows),
            n_target=len(target_rows),
            delta=delta,
            **gap_inputs,
        ),
    )


def _read_training_rows(
    model: BaseEstimator, X: Any, y: Any, sample_domain: Any, sample_weight: Any
) -> tuple[Any, Rows]:
    """The features that the hypotheses act on, with any constant column, and the rows' roles."""
    *transformers, model = steps_of(model)
    for step in transformers:
        X = call_model(step, "transform", X, sample_domain)
    classes = getattr(model, "classes_", None)
    if classes is not None and len(classes) != 2:
        raise ValueError(
            f"The theorems are about two classes or regression, but the model has {len(classes)} "
            "classes. Fit one class against the rest and bound that model."
        )
    if sample_domain is None and model.domain_column is None:
        raise ValueError("Say which rows are source rows: pass the sample_domain given to fit.")
    X, rows = model._read_batch(X, y, sample_domain, sample_weight, None, None, first=False)
    X = check_numeric(X).astype(np.float64, copy=False)
    return add_dummy_feature(X) if model.fit_intercept else X, rows


def _signed_outcomes(model: BaseEstimator, rows: Rows) -> np.ndarray:
    """What the hypotheses were fitted to: ±1, or the centred outcome."""
    if rows.classes is None:
        return rows.y - model.y_offset_
    return np.where(rows.y == rows.classes[1], 1.0, -1.0)


def _hypotheses(model: BaseEstimator) -> np.ndarray:
    """One row for each domain: the weight of the constant column if any, then the others."""
    coef = np.reshape(model.domain_coef_, (len(model.domains_), -1)).astype(np.float64)
    if not model.fit_intercept:
        return coef
    return np.column_stack([model.domain_intercept_ - getattr(model, "y_offset_", 0.0), coef])


def _absorb_weights(penalty: Penalty, unlabeled: Any, weights: np.ndarray) -> tuple[Penalty, Any]:
    """Move the unlabelled rows' mean weight into λ_u, and what is left into their lengths."""
    if not weights.any():
        return replace(penalty, lambda_unlabeled=0.0), unlabeled
    penalty = replace(penalty, lambda_unlabeled=penalty.lambda_unlabeled * float(weights.mean()))
    return penalty, sparse.diags(np.sqrt(weights / weights.mean()), format="csr") @ unlabeled


def _check_in_class(
    penalty: Penalty, h_source: np.ndarray, h_target: np.ndarray, unlabeled: Any
) -> None:
    value = penalty.of(h_source, h_target, unlabeled)
    if value > 1 + 1e-6:
        raise ValueError(
            f"The model lies outside the hypothesis class derived from these rows (its penalty is "
            f"{value:.3g}, over 1). Pass the very X, y, sample_domain and sample_weight that it "
            "was fitted on, and make sure that the fit converged."
        )


def _bounded_loss(y: np.ndarray, score: np.ndarray, scale: float, *, ramp: bool) -> np.ndarray:
    """A distance cut off at 1, so it obeys the triangle inequality that Theorem 4.2 needs."""
    distance = np.abs(y - np.clip(score / scale, -1, 1)) if ramp else np.abs(y - score) / scale
    return np.minimum(distance, 1)


@dataclass(frozen=True)
class Objective:
    """½‖g‖² + C Σ wᵢ ℓ(yᵢ, h(xᵢ)) + C Σ wᵢ A(h_s(xᵢ) − h_t(xᵢ)), as far as the λs depend on it."""

    C: float
    loss_at_zero: Callable[[np.ndarray], np.ndarray]
    curvature: float
    class_weight: Any = None

    def penalty(self, y: np.ndarray, weights: np.ndarray, scales: np.ndarray) -> Penalty:
        """The λs of Eq. 4.3, given the labelled rows and the source's and target's scales.

        The minimiser does no worse than h = 0, so its penalties sum to at most the data term at 0.
        """
        budget = self.C * float(weights @ self.loss_at_zero(y))
        if budget == 0:
            raise ValueError(
                "h = 0 has no loss on these rows (is y constant?), so the hypothesis class holds "
                "nothing else and has no lambdas."
            )
        a, b = np.square(scales).tolist() if scales.any() else [_POOLED_SQUARED_SCALE] * 2
        lambda_diff = 1 / (2 * budget * (a + b + a * b))
        return Penalty(
            b * lambda_diff, a * lambda_diff, lambda_diff, self.C * self.curvature / budget
        )


def read_objective(model: BaseEstimator) -> Objective:
    """Recognise the objective of a fitted estimator of ours, or refuse the estimator."""
    if isinstance(model, CoRegularizedRegressor):
        return _ridge(model.alpha)
    if isinstance(model, CoRegularizedClassifier):
        loss_at_zero, curvature = _LOSSES[model.loss]
        curvature = 2 if model.agreement == "squared" else curvature
        return Objective(model.C, loss_at_zero, curvature, model.class_weight)
    if isinstance(model, EasyAdaptClassifier | EasyAdaptRegressor):
        # The fitted clone has lost its class weights to the rows.
        return _of_learner(model.estimators_[0], getattr(model.estimator, "class_weight", None))
    raise ValueError(
        f"No lambdas can be derived for {type(model).__name__}. Pass an EasyAdaptClassifier, "
        "EasyAdaptRegressor, CoRegularizedClassifier or CoRegularizedRegressor, or a Pipeline that "
        "ends in one; for a search, pass its best_estimator_."
    )


def _of_learner(learner: BaseEstimator, class_weight: Any) -> Objective:
    # Subclasses, such as LogisticRegressionCV, minimise something else.
    kind = type(learner)
    if kind in (Ridge, RidgeClassifier):
        return _ridge(np.asarray(learner.alpha).item(), class_weight)
    if kind is LinearSVR:
        power = 2 if learner.loss == "squared_epsilon_insensitive" else 1
        return Objective(
            learner.C,
            lambda y: np.maximum(np.abs(y) - learner.epsilon, 0) ** power,
            curvature=2 if power == 2 and learner.epsilon == 0 else 0,
        )
    if kind is LinearSVC and learner.penalty == "l2":
        return Objective(learner.C, *_LOSSES[learner.loss], class_weight)
    if kind is LogisticRegression and (C := meta.inverse_l2_penalty(learner)):
        return Objective(C, *_LOSSES["log_loss"], class_weight)
    raise ValueError(
        f"No lambdas can be derived for the learner {learner!r}: the theorems need a linear model "
        "that minimises a loss plus an L2 penalty on every weight. Use LinearSVC, LinearSVR, "
        "LogisticRegression, Ridge or RidgeClassifier with that penalty, or give "
        "rademacher_complexity lambdas of your own."
    )


def _ridge(alpha: float, class_weight: Any = None) -> Objective:
    if alpha == 0:
        raise ValueError(
            "No lambdas can be derived for alpha=0: without a penalty, they are all 0."
        )
    return Objective(1 / (2 * alpha), *_LOSSES["squared"], class_weight)
