"""Theorems 4.1 to 4.3 as calculators."""

from math import log, sqrt

from easyadapt._core import check_number
from easyadapt.bounds._records import Bound


def generalization_bound(
    *,
    empirical_error: float,
    complexity: float,
    n_samples: int,
    lipschitz: float = 1.0,
    delta: float = 0.05,
) -> Bound:
    """Bound the expected error in one domain by its empirical error (Theorem 4.1).

    With probability 1 − δ, ``ε <= ε̂ + 2MR + (2 + 3 sqrt(ln(2/δ) / 2)) / sqrt(m)``.

    Parameters
    ----------
    empirical_error : float
        The mean ε̂ of a loss with values in [0, 1].
    complexity : float
        R, such as ``rademacher_complexity(...).target.upper``.
    n_samples : int
        The number m of labelled rows.
    lipschitz : float, default=1.0
        M, the Lipschitz constant of the loss. The 0-1 loss has none.
    delta : float, default=0.05
        The probability δ that the bound fails, in (0, 1).

    Returns
    -------
    Bound
        Its terms are ``empirical_error``, ``complexity`` and ``confidence``.

    See Also
    --------
    rademacher_complexity : Bounds the complexity R.
    adaptation_bound : A bound that uses both domains.

    References
    ----------
    Daumé III, Kumar and Saha (2010). Co-regularization based semi-supervised domain adaptation.
    NIPS.

    Examples
    --------
    >>> from easyadapt.bounds import generalization_bound
    >>> print(generalization_bound(empirical_error=0.1, complexity=0.05, n_samples=10_000))
    Theorem 4.1, with probability 0.95: expected error <= 0.2607
      empirical_error         0.1000
      complexity              0.1000
      confidence              0.0607
    """
    _check_sample(
        ("empirical_error", "complexity", "n_samples"), empirical_error, complexity, n_samples
    )
    check_number("lipschitz", lipschitz, above=0)
    check_number("delta", delta, above=0, below=1)
    terms = _sample_terms(empirical_error, complexity, n_samples, lipschitz, delta)
    return Bound(f"Theorem 4.1, with probability {1 - delta:.12g}: expected error", terms, {})


def domain_gap_bound(
    *,
    hypothesis_distance: float,
    mean_source_norm: float,
    divergence: float,
    eta_source: float,
    nu_source: float,
    nu_target: float,
    lipschitz: float = 1.0,
) -> Bound:
    """Bound how far the expected target error exceeds the source's (Theorem 4.2).

    ``ε_t − ε_s <= M ‖h_t − h_s‖ E_s[sqrt(k(x, x))] + d/2 + η_s + ν_s + ν_t``, for a loss in [0, 1]
    that obeys the triangle inequality. No sample reveals the last four, so they have no defaults.

    Parameters
    ----------
    hypothesis_distance : float
        The norm ‖h_t − h_s‖. It is at most ``lambda_diff ** -0.5`` throughout the class.
    mean_source_norm : float
        The expectation of ``sqrt(k(x, x))`` over the source; 1 for rows of unit length.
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
    lipschitz : float, default=1.0
        M, the Lipschitz constant of the loss.

    Returns
    -------
    Bound
        Its terms are ``hypothesis_distance``, ``divergence``, ``eta_source``, ``nu_source`` and
        ``nu_target``.

    See Also
    --------
    proxy_a_distance : Suggests a value for the divergence.
    adaptation_bound : Combines this with each domain's own bound.

    References
    ----------
    Daumé III, Kumar and Saha (2010). Co-regularization based semi-supervised domain adaptation.
    NIPS.

    Examples
    --------
    >>> from easyadapt.bounds import domain_gap_bound
    >>> assumed = dict(divergence=0.5, eta_source=0.0, nu_source=0.125, nu_target=0.125)
    >>> domain_gap_bound(hypothesis_distance=0.25, mean_source_norm=1, **assumed).value
    0.75
    """
    check_number("hypothesis_distance", hypothesis_distance, at_least=0)
    check_number("mean_source_norm", mean_source_norm, at_least=0)
    check_number("lipschitz", lipschitz, above=0)
    check_number("divergence", divergence, at_least=0, at_most=2)
    losses = {"eta_source": eta_source, "nu_source": nu_source, "nu_target": nu_target}
    for name, value in losses.items():
        check_number(name, value, at_least=0, at_most=1)
    assumed = {name: float(value) for name, value in {"divergence": divergence, **losses}.items()}
    distance = float(lipschitz * hypothesis_distance * mean_source_norm)
    terms = {"hypothesis_distance": distance, **assumed, "divergence": assumed["divergence"] / 2}
    assumed["mean_source_norm"] = float(mean_source_norm)
    return Bound("Theorem 4.2: expected target error - expected source error", terms, assumed)


def adaptation_bound(
    *,
    source_error: float,
    target_error: float,
    source_complexity: float,
    target_complexity: float,
    n_source: int,
    n_target: int,
    hypothesis_distance: float,
    mean_source_norm: float,
    divergence: float,
    eta_source: float,
    nu_source: float,
    nu_target: float,
    lipschitz: float = 1.0,
    delta: float = 0.05,
) -> Bound:
    """Bound the expected target error by both empirical errors (Theorem 4.3).

    The bound is half the sum of Theorem 4.1 on the source, Theorem 4.1 on the target and Theorem
    4.2. Each use of Theorem 4.1 may fail, so each gets δ/2: ln(4/δ) replaces the paper's ln(2/δ).

    Parameters
    ----------
    source_error, target_error : float
        The empirical errors, by a loss with values in [0, 1].
    source_complexity, target_complexity : float
        The Rademacher complexities of the two classes.
    n_source, n_target : int
        The numbers of labelled rows.
    hypothesis_distance : float
        The norm ‖h_t − h_s‖. It is at most ``lambda_diff ** -0.5`` throughout the class.
    mean_source_norm : float
        The expectation of ``sqrt(k(x, x))`` over the source; 1 for rows of unit length.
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
    lipschitz : float, default=1.0
        M, the Lipschitz constant of the loss.
    delta : float, default=0.05
        The probability δ that the bound fails, in (0, 1).

    Returns
    -------
    Bound
        Its terms are ``source_error``, ``source_complexity``, ``source_confidence``, the same
        three for the target, and those of `domain_gap_bound`.

    See Also
    --------
    model_bounds : Derives the measurable arguments from a fitted model.
    generalization_bound : The bound within one domain.

    References
    ----------
    Daumé III, Kumar and Saha (2010). Co-regularization based semi-supervised domain adaptation.
    NIPS.

    Examples
    --------
    >>> from easyadapt.bounds import adaptation_bound
    >>> bound = adaptation_bound(
    ...     source_error=0.1, source_complexity=0.02, n_source=100_000,
    ...     target_error=0.2, target_complexity=0.1, n_target=4000,
    ...     hypothesis_distance=0.1, mean_source_norm=1,
    ...     divergence=0.4, eta_source=0.05, nu_source=0.1, nu_target=0.1,
    ... )
    >>> round(bound.value, 3), bound.vacuous
    (0.606, False)
    """
    check_number("delta", delta, above=0, below=1)
    gap = domain_gap_bound(
        hypothesis_distance=hypothesis_distance,
        mean_source_norm=mean_source_norm,
        divergence=divergence,
        eta_source=eta_source,
        nu_source=nu_source,
        nu_target=nu_target,
        lipschitz=lipschitz,
    )
    samples = {
        "source": (source_error, source_complexity, n_source),
        "target": (target_error, target_complexity, n_target),
    }
    terms = {}
    for side, sample in samples.items():
        _check_sample((f"{side}_error", f"{side}_complexity", f"n_{side}"), *sample)
        for name, value in _sample_terms(*sample, lipschitz, delta / 2).items():
            terms[f"{side}_{name.removeprefix('empirical_')}"] = value
    return Bound(
        f"Theorem 4.3, with probability {1 - delta:.12g}: expected target error",
        {name: value / 2 for name, value in (terms | gap.terms).items()},
        gap.assumptions,
    )


def _sample_terms(
    error: float, complexity: float, n_samples: int, lipschitz: float, delta: float
) -> dict[str, float]:
    """The right-hand side of Theorem 4.1."""
    return {
        "empirical_error": float(error),
        "complexity": float(2 * lipschitz * complexity),
        "confidence": (2 + 3 * sqrt(log(2 / delta) / 2)) / sqrt(n_samples),
    }


def _check_sample(
    names: tuple[str, str, str], error: float, complexity: float, n_samples: int
) -> None:
    check_number(names[0], error, at_least=0, at_most=1)
    check_number(names[1], complexity, at_least=0)
    check_number(names[2], n_samples, at_least=1, integer=True)
