"""From the λs of the paper's objective to the estimators' parameters."""

from typing import Any

import numpy as np

from easyadapt._core import Domain, as_label_column, check_number, read_rows


def parameters_from_lambdas(
    y: Any,
    sample_domain: Any,
    *,
    lambda_source: float = 1 / 6,
    lambda_target: float = 1 / 6,
    lambda_diff: float = 1 / 6,
    lambda_unlabeled: float = 0.5,
    alpha: float = 0.5,
    task: str = "classification",
    target_domain: Domain | None = None,
    unlabeled_label: Any = None,
) -> dict[str, Any]:
    """Return the parameters that make a CoRegularized estimator minimise Eq. 4.2.

    That objective (Daumé, Kumar and Saha 2010) is α ε_s(h_s) + (1 − α) ε_t(h_t) + λ₁‖h_s‖² +
    λ₂‖h_t‖² + λ‖h_s − h_t‖² + λ_u Σ (h_s·x − h_t·x)², with ε the mean loss on a domain's labelled
    rows and the sum over the unlabelled rows.

    Parameters
    ----------
    y, sample_domain : array-like of shape (n_samples,)
        The training set's labels and domains, with one source. Only the rows are counted.
    lambda_source : float, default=1/6
        The penalty λ₁ on the source hypothesis.
    lambda_target : float, default=1/6
        The penalty λ₂ on the target hypothesis. One of these two may be 0.
    lambda_diff : float, default=1/6
        The penalty λ on their difference, above 0.
    lambda_unlabeled : float, default=0.5
        The penalty λ_u on their disagreement on unlabelled rows; 0 is EA.
    alpha : float, default=0.5
        The source's share α of the loss, in (0, 1].
    task : {"classification", "regression"}, default="classification"
        Which of the two estimators the parameters are for.
    target_domain : str or int, default=None
        The name of the target domain. By default ``"target"``, or else the only negative integer
        among the domains.
    unlabeled_label : str or number, default=None
        A label that marks unlabelled rows, such as -1, besides NaN and ``None``.

    Returns
    -------
    dict
        For the estimator's constructor or ``set_params``.

    See Also
    --------
    easyadapt.CoRegularizedClassifier : Takes these parameters, as the regressor does.
    easyadapt.bounds.model_bounds : Derives the λs of a fitted model.

    References
    ----------
    Daumé III, Kumar and Saha (2010). Co-regularization based semi-supervised domain adaptation.
    NIPS.

    Examples
    --------
    >>> from easyadapt import CoRegularizedClassifier
    >>> from easyadapt.linear import parameters_from_lambdas
    >>> parameters = parameters_from_lambdas([0, 1, 0, 1], ["source"] * 2 + ["target"] * 2)
    >>> CoRegularizedClassifier(**parameters).C
    0.25
    """
    check_number("lambda_source", lambda_source, at_least=0)
    check_number("lambda_target", lambda_target, at_least=0)
    check_number("lambda_source + lambda_target", lambda_source + lambda_target, above=0)
    check_number("lambda_diff", lambda_diff, above=0)
    check_number("lambda_unlabeled", lambda_unlabeled, at_least=0)
    check_number("alpha", alpha, above=0, at_most=1)
    y = as_label_column(y)
    if not len(y) or sample_domain is None:
        raise ValueError("y and sample_domain must give each training row's label and domain.")
    rows = read_rows(
        len(y),
        y,
        sample_domain,
        task=task,
        target_domain=target_domain,
        unlabeled_label=unlabeled_label,
    )
    rows.require_target("Eq. 4.2")
    if rows.n_sources != 1:
        raise ValueError(f"Eq. 4.2 has one source domain, but the rows have {rows.n_sources}.")
    n_source, n_target = int(np.sum(~rows.is_target)), int(rows.labeled_target.sum())

    # With squared scales a and b the penalty is ½(b‖h_s‖² + a‖h_t‖² + ‖h_s − h_t‖²)/(a + b + ab).
    a, b = lambda_target / lambda_diff, lambda_source / lambda_diff
    C = alpha / n_source / (2 * lambda_diff * (a + b + a * b))
    strength = {"C": C, "agreement": "squared"} if task == "classification" else {"alpha": 0.5 / C}
    return strength | {
        "domain_scale": dict(zip(rows.domains.tolist(), (a**0.5, b**0.5), strict=True)),
        "target_weight": (1 - alpha) / alpha * n_source / max(n_target, 1),
        "unlabeled_weight": lambda_unlabeled * n_source / (2 * alpha),
        "target_domain": target_domain,
        "unlabeled_label": unlabeled_label,
    }
