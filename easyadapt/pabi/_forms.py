"""The three definitions of PABI, which every other measure specialises, and their concepts."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr, rel_entr

from easyadapt._core import as_floats, check_flag, check_number, find_labeled, list_values

#: Differences this small are rounding, which a square root would blow up into a false sign.
ROUNDING = 1e-13
#: How far from 1 the sum of a distribution may be; float32 probabilities stay within it.
SUM_TOLERANCE = 1e-6


def signed_root(squared_score: float) -> float:
    """S from S², as −√|S²| for a misleading signal."""
    if abs(squared_score) < ROUNDING:
        return 0.0
    return math.copysign(math.sqrt(abs(squared_score)), squared_score)


def reduction_score(after: float, before: float) -> float:
    """S = √(1 − after/before), from the uncertainty with and without the signal."""
    return signed_root(1 - after / before)


def entropy(probabilities: ArrayLike) -> float:
    return float(entr(probabilities).sum())


def log_n_tags(n_types: int) -> float:
    """ln L for BIO tags: O, and B and I for each type."""
    return math.log(2 * int(n_types) + 1)


def check_rate(name: str, value: float) -> None:
    check_number(name, value, at_least=0, at_most=1)


def check_count(name: str, value: int, at_least: int = 1) -> None:
    check_number(name, value, at_least=at_least, integer=True)


def read_masses(name: str, values: Any, ndim: int = 1) -> np.ndarray:
    """Return probabilities or counts as a float array."""
    masses = as_floats(name, values)
    if masses.ndim != ndim or not masses.size:
        raise ValueError(
            f"{name} must be a non-empty {ndim}-dimensional array; got shape {masses.shape}."
        )
    if not np.isfinite(masses).all() or (masses < 0).any():
        raise ValueError(
            f"{name} must hold finite numbers that are not negative, with none missing."
        )
    return masses


def _read_distributions(**named: Any) -> list[np.ndarray]:
    arrays = {name: read_masses(name, values) for name, values in named.items()}
    for name, masses in arrays.items():
        if abs(masses.sum() - 1) > SUM_TOLERANCE:
            raise ValueError(f"{name} must sum to 1, not {masses.sum():.7g}. Divide it by its sum.")
    lengths = {name: len(masses) for name, masses in arrays.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"The distributions must cover the same concepts; lengths are {lengths}.")
    return [masses / masses.sum() for masses in arrays.values()]


def counting_form(n_remaining: float, n_concepts: float, *, log: bool = False) -> float:
    """Score a signal that rules concepts out: S² = 1 − ln|C̃| / ln|C| (appendix A.1).

    Parameters
    ----------
    n_remaining : int or float
        Number of concepts (possible labellings) that agree with the signal.
    n_concepts : int or float
        Number of concepts without it. Python integers of any size are fine.
    log : bool, default=False
        Whether both numbers are logarithms, to the same base.

    Returns
    -------
    float
        S, in [0, 1].

    See Also
    --------
    entropy_form : Score a change of belief without knowing the truth.
    kl_form : Score a change of belief when the truth is known.

    References
    ----------
    He, Zhang, Ning and Roth (2021). Foreseeing the benefits of incidental supervision. EMNLP.

    Examples
    --------
    >>> from easyadapt import pabi
    >>> round(pabi.counting_form(8, 64), 4)
    0.7071
    """
    check_flag("log", log)
    one_concept = 0 if log else 1
    check_number("n_concepts", n_concepts, above=one_concept)
    check_number("n_remaining", n_remaining, at_least=one_concept)
    if n_remaining > n_concepts:
        raise ValueError("n_remaining exceeds n_concepts, but a signal can only rule concepts out.")
    if log:
        return reduction_score(n_remaining, n_concepts)
    return reduction_score(math.log(n_remaining), math.log(n_concepts))


def kl_form(*, gold: ArrayLike, prior: ArrayLike, informed_prior: ArrayLike) -> float:
    """Score a signal that moves the prior: S² = 1 − KL(π*‖π̃₀) / KL(π*‖π₀) (appendix A.1).

    Parameters
    ----------
    gold : array-like of shape (n_concepts,)
        The distribution π* that gold labels lead to; one-hot when the truth is known.
    prior : array-like of shape (n_concepts,)
        The belief π₀ without the signal.
    informed_prior : array-like of shape (n_concepts,)
        The belief π̃₀ with it.

    Returns
    -------
    float
        S, at most 1. A misleading signal, which moves the prior away from ``gold``, scores
        −√|S²|; one that rules out the truth scores ``-inf``.

    See Also
    --------
    entropy_form : Score a change of belief without knowing the truth.
    concept_probabilities : Turn sampled models into a belief about labellings.

    References
    ----------
    He, Zhang, Ning and Roth (2021). Foreseeing the benefits of incidental supervision. EMNLP.

    Examples
    --------
    >>> from easyadapt import pabi
    >>> beliefs = {"prior": [0.25] * 4, "informed_prior": [0.7, 0.1, 0.1, 0.1]}
    >>> round(pabi.kl_form(gold=[1, 0, 0, 0], **beliefs), 4)
    0.8618
    >>> round(pabi.kl_form(gold=[0, 1, 0, 0], **beliefs), 4)
    -0.813
    """
    gold, prior, informed_prior = _read_distributions(
        gold=gold, prior=prior, informed_prior=informed_prior
    )
    before, after = (float(rel_entr(gold, belief).sum()) for belief in (prior, informed_prior))
    if before == math.inf:
        raise ValueError("prior is 0 on a concept that gold allows. Give each of those some mass.")
    if before < ROUNDING:
        raise ValueError("prior already equals gold, so there is nothing for a signal to add.")
    return reduction_score(after, before)


def entropy_form(*, prior: ArrayLike, informed_prior: ArrayLike) -> float:
    """Score a signal without knowing the truth: S² = 1 − H(π̃₀) / H(π₀) (appendix A.3).

    This form rewards certainty, right or wrong; only :func:`kl_form` can tell the two apart.

    Parameters
    ----------
    prior : array-like of shape (n_concepts,)
        The belief π₀ without the signal.
    informed_prior : array-like of shape (n_concepts,)
        The belief π̃₀ with it.

    Returns
    -------
    float
        S, at most 1; −√|S²| if the signal adds uncertainty.

    See Also
    --------
    kl_form : Score a change of belief when the truth is known.
    concept_probabilities : Turn sampled models into a belief about labellings.

    References
    ----------
    He, Zhang, Ning and Roth (2021). Foreseeing the benefits of incidental supervision. EMNLP.

    Examples
    --------
    >>> from easyadapt import pabi
    >>> round(pabi.entropy_form(prior=[0.25] * 4, informed_prior=[0.7, 0.1, 0.1, 0.1]), 4)
    0.5671
    """
    before, after = map(entropy, _read_distributions(prior=prior, informed_prior=informed_prior))
    if before == 0:
        raise ValueError("prior is already certain, so there is nothing for a signal to add.")
    return reduction_score(after, before)


def finite_signal(score: float, n_covered: int, n_inputs: int) -> float:
    """Discount a signal that covers only some inputs: S² becomes (m̃/N) S² (appendix A.5).

    Parameters
    ----------
    score : float
        S of the signal if it covered every input, from any other measure. Its sign is kept.
    n_covered : int
        Number of inputs that carry the signal, m̃.
    n_inputs : int
        Number of inputs in all, N. To compare offers of different sizes, any N that is the same
        for all of them gives the same order.

    Returns
    -------
    float
        The discounted S, with the sign of ``score``.

    See Also
    --------
    partial_labels : Score labels of which some are missing.

    References
    ----------
    He, Zhang, Ning and Roth (2021). Foreseeing the benefits of incidental supervision. EMNLP.

    Examples
    --------
    >>> from easyadapt import pabi
    >>> round(pabi.finite_signal(pabi.partial_labels(0.5), n_covered=1, n_inputs=4), 4)
    0.3536
    """
    check_number("score", score, at_most=1)
    check_count("n_covered", n_covered, 0)
    check_count("n_inputs", n_inputs)
    if n_covered > n_inputs:
        raise ValueError(f"n_covered={n_covered} must not exceed n_inputs={n_inputs}.")
    return float(score) * math.sqrt(n_covered / n_inputs)


def concept_probabilities(predictions: ArrayLike, weights: ArrayLike | None = None) -> np.ndarray:
    """Merge models that label every input alike, and add up their probabilities (appendix A.2).

    This turns a belief about a model's parameters into the belief about labellings that
    :func:`kl_form` and :func:`entropy_form` take. Draw models with any sampler, and call this once
    for each belief, with the same ``predictions`` and that belief's ``weights``.

    The sample must be large enough for the likely labellings to recur, so keep the inputs few:
    n models can show no entropy above ln n.

    Parameters
    ----------
    predictions : array-like of shape (n_models, n_inputs)
        The class that each model gives each input.
    weights : array-like of shape (n_models,), default=None
        Each model's probability, up to a factor; by default they are equal. For draws from the
        prior, the likelihood of a signal gives the informed prior. For a stack of samples, one
        from each belief, mark the belief's own rows with 1 and the others with 0.

    Returns
    -------
    ndarray of shape (n_concepts,)
        The probability of each distinct row of ``predictions``, in order of first appearance.

    See Also
    --------
    kl_form : Score a change of belief when the truth is known.
    entropy_form : Score a change of belief without knowing the truth.

    References
    ----------
    He, Zhang, Ning and Roth (2021). Foreseeing the benefits of incidental supervision. EMNLP.

    Examples
    --------
    >>> from easyadapt import pabi
    >>> predictions = [[0, 0], [0, 1], [0, 0], [1, 1]]
    >>> prior = pabi.concept_probabilities(predictions)
    >>> prior.tolist()
    [0.5, 0.25, 0.25]
    >>> informed = pabi.concept_probabilities(predictions, weights=[0, 1, 0, 1])
    >>> round(pabi.entropy_form(prior=prior, informed_prior=informed), 4)
    0.5774
    """
    concepts = _number_concepts(predictions)
    weights = np.ones(len(concepts)) if weights is None else read_masses("weights", weights)
    if len(weights) != len(concepts) or not weights.any():
        raise ValueError(
            f"weights needs one entry for each of the {len(concepts)} models (rows of "
            f"predictions), not all 0; got {len(weights)}, of which {np.count_nonzero(weights)} "
            "are above 0."
        )
    masses = np.bincount(concepts, weights / weights.max())  # scaled so that no sum overflows
    return masses / masses.sum()


def _number_concepts(predictions: Any) -> list[int]:
    """The number of each model's labelling, counted in order of first appearance."""
    table: np.ndarray = np.ma.asarray(predictions, dtype=object)
    if table.ndim != 2 or not table.size:
        raise ValueError(
            "predictions must be a dense table with a row for each model and a column for each "
            f"input; got shape {table.shape}."
        )
    numbers: dict[tuple[Any, ...], int] = {}
    concepts = [numbers.setdefault(tuple(row), len(numbers)) for row in table.tolist()]
    classes = list(set().union(*numbers))
    if not find_labeled(classes).all():
        raise ValueError("predictions has missing values. Every model must label every input.")
    scores = [value for value in classes if isinstance(value, float | np.floating) and value % 1]
    if scores:
        raise ValueError(
            f"predictions must be classes, not scores such as {list_values(scores[:1])}. Pass "
            "the output of predict."
        )
    return concepts
