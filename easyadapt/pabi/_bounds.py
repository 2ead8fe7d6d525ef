"""The generalisation bounds behind PABI, for two classes."""

import math

from easyadapt._core import check_number
from easyadapt.pabi._forms import check_count, check_rate


def error_lower_bound(vc_dimension: int, n_samples: int) -> float:
    """Return an error that no learner can be sure to beat: (d − 1)/(32m) (Theorem A.1).

    For every learner there is a problem on which its error exceeds this with probability at least
    1/100. The proof needs m ≥ (d − 1)/4. A smaller sample can do no better than one of that size,
    so it gets that size's bound, where the formula would go on to claim errors above 1.

    Parameters
    ----------
    vc_dimension : int
        VC dimension of the concept class, d; at least 2.
    n_samples : int
        Number of labelled rows, m.

    Returns
    -------
    float
        The error rate, at most 1/8.

    See Also
    --------
    joint_training_bound : The target error after training on both domains.

    References
    ----------
    He, Zhang, Ning and Roth (2021). Foreseeing the benefits of incidental supervision. EMNLP.

    Examples
    --------
    >>> from easyadapt import pabi
    >>> pabi.error_lower_bound(vc_dimension=11, n_samples=100)
    0.003125
    """
    check_count("vc_dimension", vc_dimension, 2)
    check_count("n_samples", n_samples)
    return float((vc_dimension - 1) / 32 / max(n_samples, math.ceil((vc_dimension - 1) / 4)))


def weighted_error_bias(
    *, best_joint_error: float, disagreement_gap: float, alpha: float = 0.5
) -> float:
    """Bound the gap between a concept's weighted error and its target error (Lemma A.3).

    The weighted error is α times the expected target error plus 1 − α times the source's. It is
    within (1 − α)(Λ + τ) of the target error. Add :func:`weighted_error_deviation` to start from
    the errors on a sample.

    Parameters
    ----------
    best_joint_error : float
        The least sum Λ of source and target error of any concept in the class.
    disagreement_gap : float
        Take how often this concept disagrees with the one that attains Λ, on source inputs and on
        target inputs. This is the absolute difference τ, in [0, 1].
    alpha : float, default=0.5
        Weight of the target error, in [0, 1]; the source error gets the rest.

    Returns
    -------
    float
        The bound. It is not clipped: a value of 1 or more says nothing.

    See Also
    --------
    weighted_error_deviation : The gap between the weighted error and its estimate.
    joint_training_bound : The target error after training on both domains.

    References
    ----------
    He, Zhang, Ning and Roth (2021). Foreseeing the benefits of incidental supervision. EMNLP.

    Examples
    --------
    >>> from easyadapt import pabi
    >>> round(pabi.weighted_error_bias(best_joint_error=0.1, disagreement_gap=0.04), 4)
    0.07
    """
    check_number("best_joint_error", best_joint_error, at_least=0, at_most=2)
    check_rate("disagreement_gap", disagreement_gap)
    check_rate("alpha", alpha)
    return float((1 - alpha) * (best_joint_error + disagreement_gap))


def weighted_error_deviation(
    vc_dimension: int,
    n_samples: int,
    *,
    target_share: float,
    alpha: float = 0.5,
    delta: float = 0.05,
) -> float:
    """Bound the gap between the weighted training error and its expectation (Lemma A.4).

    The gap is at most 2 √(α²/β + (1 − α)²/(1 − β)) √((2d ln(2em/d) + 2 ln(4/δ))/m).

    Parameters
    ----------
    vc_dimension : int
        VC dimension of the concept class, d.
    n_samples : int
        Number of labelled rows, source and target together, m; at least ``vc_dimension``.
    target_share : float
        Share of those rows that are target rows, β; strictly between 0 and 1.
    alpha : float, default=0.5
        Weight of the target error, in [0, 1]; the source error gets the rest.
    delta : float, default=0.05
        Probability that the bound fails.

    Returns
    -------
    float
        The bound. It is not clipped: a value of 1 or more says nothing.

    See Also
    --------
    weighted_error_bias : The gap between the weighted error and the target error.
    joint_training_bound : The target error after training on both domains.

    References
    ----------
    He, Zhang, Ning and Roth (2021). Foreseeing the benefits of incidental supervision. EMNLP.

    Examples
    --------
    >>> from easyadapt import pabi
    >>> round(pabi.weighted_error_deviation(10, 10**6, target_share=0.1), 4)
    0.0551
    """
    check_count("vc_dimension", vc_dimension)
    check_count("n_samples", n_samples)
    if n_samples < vc_dimension:
        raise ValueError(
            f"The bound needs n_samples >= vc_dimension; got {n_samples} and {vc_dimension}."
        )
    check_number("target_share", target_share, above=0, below=1)
    check_rate("alpha", alpha)
    check_number("delta", delta, above=0, below=1)
    imbalance = alpha**2 / target_share + (1 - alpha) ** 2 / (1 - target_share)
    growth = vc_dimension * math.log(2 * math.e * n_samples / vc_dimension)
    return 2 * math.sqrt(imbalance * 2 * (growth + math.log(4 / delta)) / n_samples)


def joint_training_bound(
    vc_dimension: int,
    n_samples: int,
    *,
    target_share: float,
    noise_rate: float,
    delta: float = 0.05,
    best_target_error: float = 0.0,
    best_joint_error: float = 0.0,
) -> float:
    """Bound the target error of training on source and target, weighted alike (Theorem A.2).

    The error is at most η + 4 √(1/β + 1/(1 − β)) √((2d ln(2em/d) + 2 ln(8/δ))/m) + 3R + 3Λ. The
    theorem takes R = Λ = 0; its proof gives this general form.

    Parameters
    ----------
    vc_dimension : int
        VC dimension of the concept class, d.
    n_samples : int
        Number of labelled rows, source and target together, m; at least ``vc_dimension``.
    target_share : float
        Share of those rows that are target rows, β; strictly between 0 and 1.
    noise_rate : float
        The source error η of the concept that is best on the target. When that concept is perfect,
        this is how often the two domains' labelling rules disagree.
    delta : float, default=0.05
        Probability that the bound fails.
    best_target_error : float, default=0.0
        R, the least target error of any concept in the class.
    best_joint_error : float, default=0.0
        Λ, the least sum of source and target error of any concept in the class.

    Returns
    -------
    float
        The bound on the error rate. It is not clipped: a value of 1 or more says nothing.

    See Also
    --------
    weighted_error_deviation : The gap between the weighted error and its estimate.
    error_lower_bound : An error that no learner can be sure to beat.

    References
    ----------
    He, Zhang, Ning and Roth (2021). Foreseeing the benefits of incidental supervision. EMNLP.

    Examples
    --------
    >>> from easyadapt import pabi
    >>> round(pabi.joint_training_bound(10, 10**6, target_share=0.1, noise_rate=0.1), 4)
    0.3208
    """
    check_number("delta", delta, above=0, below=1)
    check_rate("noise_rate", noise_rate)
    check_rate("best_target_error", best_target_error)
    check_number("best_joint_error", best_joint_error, at_least=0, at_most=2)
    gap = weighted_error_deviation(
        vc_dimension, n_samples, target_share=target_share, delta=delta / 2
    )
    return float(noise_rate + 4 * gap + 3 * best_target_error + 3 * best_joint_error)
