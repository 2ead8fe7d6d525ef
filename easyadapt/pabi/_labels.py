"""PABI of weak labels: partial, noisy, from an auxiliary task, or from another domain."""

import math
import warnings

import numpy as np
from numpy.typing import ArrayLike

from easyadapt.pabi._forms import (
    ROUNDING,
    SUM_TOLERANCE,
    check_count,
    check_rate,
    entropy,
    log_n_tags,
    read_masses,
    reduction_score,
)


def _noise_score(noise_rate: float, n_labels: int) -> float:
    """S² = 1 − [h(η) + η ln(L − 1)] / ln L."""
    uncertainty = entropy([noise_rate, 1 - noise_rate]) + noise_rate * math.log(n_labels - 1)
    return reduction_score(uncertainty, math.log(n_labels))


def partial_labels(unlabeled_rate: float) -> float:
    """Score labels of which some are missing: S² = 1 − η_p.

    Parameters
    ----------
    unlabeled_rate : float
        Share of the labels that are missing, in [0, 1].

    Returns
    -------
    float
        S, in [0, 1].

    See Also
    --------
    noisy_labels : Score labels of which some are wrong.
    partial_noisy_labels : Score labels that are both partial and noisy.

    References
    ----------
    He, Zhang, Ning and Roth (2021). Foreseeing the benefits of incidental supervision. EMNLP.

    Examples
    --------
    >>> from easyadapt import pabi
    >>> round(pabi.partial_labels(0.4), 4)
    0.7746
    """
    check_rate("unlabeled_rate", unlabeled_rate)
    return math.sqrt(1 - unlabeled_rate)


def noisy_labels(noise_rate: float, n_labels: int) -> float:
    """Score labels of which some are wrong: S² = 1 − [h(η) + η ln(L − 1)] / ln L.

    Parameters
    ----------
    noise_rate : float
        Share of the labels that are swapped for one of the others at random, in [0, 1].
    n_labels : int
        Number of labels, L.

    Returns
    -------
    float
        S, in [0, 1]. It is 0 at the noise rate of a guess, (L − 1)/L. Beyond that it rises again,
        with a warning: such labels help only a learner that knows to avoid them.

    See Also
    --------
    partial_labels : Score labels of which some are missing.
    cross_domain : Score another domain from a model's two errors.

    References
    ----------
    He, Zhang, Ning and Roth (2021). Foreseeing the benefits of incidental supervision. EMNLP.

    Examples
    --------
    >>> from easyadapt import pabi
    >>> round(pabi.noisy_labels(0.2, n_labels=3), 4)
    0.6468
    """
    check_rate("noise_rate", noise_rate)
    check_count("n_labels", n_labels, 2)
    if noise_rate > (n_labels - 1) / n_labels + ROUNDING:
        warnings.warn(
            f"noise_rate={noise_rate:g} is worse than guessing among {n_labels} labels. Such "
            "labels are misleading at face value; the score holds only for a learner that is "
            "told the noise rate.",
            stacklevel=2,
        )
    return _noise_score(float(noise_rate), n_labels)


def partial_noisy_labels(unlabeled_rate: float, noise_rate: float, n_labels: int) -> float:
    """Score labels that are both partial and noisy: the product of the two scores.

    Parameters
    ----------
    unlabeled_rate : float
        Share of the labels that are missing, in [0, 1].
    noise_rate : float
        Share of the other labels that are wrong, in [0, 1].
    n_labels : int
        Number of labels.

    Returns
    -------
    float
        S, in [0, 1].

    See Also
    --------
    partial_labels : Score labels of which some are missing.
    noisy_labels : Score labels of which some are wrong.

    References
    ----------
    He, Zhang, Ning and Roth (2021). Foreseeing the benefits of incidental supervision. EMNLP.

    Examples
    --------
    >>> from easyadapt import pabi
    >>> round(pabi.partial_noisy_labels(0.4, 0.2, n_labels=3), 4)
    0.501
    """
    return partial_labels(unlabeled_rate) * noisy_labels(noise_rate, n_labels)


def detection_labels(outside_rate: float, n_types: int) -> float:
    """Score BIO spans without their types: S² = 1 − (1 − p_o) ln C / ln(2C + 1) (appendix A.6).

    Parameters
    ----------
    outside_rate : float
        Share of the tokens that are tagged ``O``, in [0, 1].
    n_types : int
        Number of entity types, C.

    Returns
    -------
    float
        S, in [0, 1].

    See Also
    --------
    coarse_labels : Score labels that name a group of classes.
    mutual_information : Score any auxiliary label, from its joint counts.

    References
    ----------
    He, Zhang, Ning and Roth (2021). Foreseeing the benefits of incidental supervision. EMNLP.

    Examples
    --------
    >>> from easyadapt import pabi
    >>> round(pabi.detection_labels(0.875, n_types=18), 4)
    0.9487
    """
    check_rate("outside_rate", outside_rate)
    check_count("n_types", n_types)
    return reduction_score((1 - outside_rate) * math.log(n_types), log_n_tags(n_types))


def coarse_labels(group_rates: ArrayLike, group_sizes: ArrayLike, n_labels: int) -> float:
    """Score labels that name a group of fine labels: S² = 1 − Σ p_g ln|g| / ln L (appendix A.6).

    Parameters
    ----------
    group_rates : array-like of shape (n_groups,)
        Share of the rows in each group. Groups of one fine label may be left out, so the shares
        can sum to less than 1.
    group_sizes : array-like of int of shape (n_groups,)
        Number of fine labels in each group.
    n_labels : int
        Number of fine labels in all, L.

    Returns
    -------
    float
        S, in [0, 1].

    See Also
    --------
    detection_labels : Score spans without their types.
    mutual_information : Score any auxiliary label, from its joint counts.

    References
    ----------
    He, Zhang, Ning and Roth (2021). Foreseeing the benefits of incidental supervision. EMNLP.

    Examples
    --------
    >>> from easyadapt import pabi
    >>> round(pabi.coarse_labels([0.02, 0.01, 0.92], [3, 4, 19], n_labels=37), 4)
    0.4898
    """
    rates, sizes = read_masses("group_rates", group_rates), read_masses("group_sizes", group_sizes)
    check_count("n_labels", n_labels, 2)
    if len(rates) != len(sizes):
        raise ValueError(
            f"There are {len(rates)} group_rates but {len(sizes)} group_sizes; give one of each "
            "per group."
        )
    if (sizes < 1).any() or (sizes % 1).any() or sizes.sum() > n_labels:
        raise ValueError(
            f"group_sizes must be whole numbers from 1 that sum to at most n_labels={n_labels}."
        )
    if rates.sum() > 1 + SUM_TOLERANCE:
        raise ValueError(f"group_rates must sum to at most 1, not {rates.sum():.7g}.")
    if sizes.sum() == n_labels and rates.sum() < 1 - SUM_TOLERANCE:
        raise ValueError(
            f"The groups hold all {n_labels} labels, so group_rates must sum to 1, not "
            f"{rates.sum():.7g}."
        )
    return reduction_score(float(rates @ np.log(sizes)) / max(rates.sum(), 1), math.log(n_labels))


def mutual_information(joint: ArrayLike) -> float:
    """Score any auxiliary label Ỹ of the label Y: S² = I(Y; Ỹ) / H(Y) (appendix A.6).

    Unlike :func:`detection_labels` and :func:`coarse_labels`, this gives no credit for what the
    class proportions already tell. They agree when the classes are equally frequent.

    Parameters
    ----------
    joint : array-like of shape (n_labels, n_auxiliary_labels)
        Joint probabilities or counts, with Y on the rows, as
        :func:`sklearn.metrics.cluster.contingency_matrix` returns for ``(y, auxiliary)``.

    Returns
    -------
    float
        S, in [0, 1].

    See Also
    --------
    coarse_labels : Score labels that name a group of classes.
    noisy_labels : Score labels of which some are wrong.

    References
    ----------
    He, Zhang, Ning and Roth (2021). Foreseeing the benefits of incidental supervision. EMNLP.

    Examples
    --------
    >>> from easyadapt import pabi
    >>> round(pabi.mutual_information([[40, 10], [20, 30]]), 4)
    0.3529
    """
    joint = read_masses("joint", joint, ndim=2)
    if np.count_nonzero(joint.sum(axis=1)) < 2:
        raise ValueError("joint needs at least two labels (rows) that occur.")
    joint = joint / joint.sum()
    conditional_entropy = entropy(joint) - entropy(joint.sum(axis=0))
    return float(np.clip(reduction_score(conditional_entropy, entropy(joint.sum(axis=1))), 0, 1))


def cross_domain(source_error: float, target_error: float, n_labels: int) -> float:
    """Score labels from another domain, language or modality (appendix A.7).

    The source's labelling rule is taken as a noisy copy of the target's. Its noise rate,
    η = (L − 1)(η₁ − η₂) / (1 − L(1 − η₁)), goes into :func:`noisy_labels`. For a task with
    constraints, measure both errors on predictions that are decoded under those constraints.

    Equal errors score 1 however large they are, so choose among sources with
    :func:`rank_sources`.

    Parameters
    ----------
    source_error : float
        The error η₁ of a model trained on the source, on held-out source rows.
    target_error : float
        The same model's error η₂ on gold target rows.
    n_labels : int
        Number of labels, L.

    Returns
    -------
    float
        S, in [0, 1].

    Warns
    -----
    UserWarning
        If η is clipped to [0, (L − 1)/L], or if the model is no better than chance on its own
        source, which scores 0.

    See Also
    --------
    rank_sources : Rank source domains from a few target labels.
    noisy_labels : Score labels of which some are wrong.

    References
    ----------
    He, Zhang, Ning and Roth (2021). Foreseeing the benefits of incidental supervision. EMNLP.

    Examples
    --------
    >>> from easyadapt import pabi
    >>> round(pabi.cross_domain(0.1, 0.26, n_labels=2), 4)
    0.5273
    """
    check_rate("source_error", source_error)
    check_rate("target_error", target_error)
    check_count("n_labels", n_labels, 2)
    score, why_clipped = score_transfer(float(source_error), float(target_error), n_labels)
    if why_clipped:
        warnings.warn(f"The score is clipped to {score:g}: {why_clipped}.", stacklevel=2)
    return score


def score_transfer(source_error: float, target_error: float, n_labels: int) -> tuple[float, str]:
    """The noisy-label score at η = (L − 1)(η₁ − η₂) / (1 − L(1 − η₁)), and why it is clipped."""
    chance = (n_labels - 1) / n_labels
    if source_error >= chance - ROUNDING:
        return (
            0.0,
            "the model is no better than chance on its own source, so its errors say nothing",
        )
    rate = (n_labels - 1) * (target_error - source_error) / (n_labels * (1 - source_error) - 1)
    if rate < -ROUNDING:
        return 1.0, "the model errs less on the target, which does not show that the source is good"
    if rate > chance + ROUNDING:
        return 0.0, "the model is worse than chance on the target, so the source is misleading"
    return _noise_score(min(max(rate, 0.0), chance), n_labels), ""
