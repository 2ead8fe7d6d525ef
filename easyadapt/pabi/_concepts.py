"""From a sample of models to a distribution over concepts, which the three forms can score."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from easyadapt._core import find_labeled, list_values
from easyadapt.pabi._forms import read_masses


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
    probabilities : ndarray of shape (n_concepts,)
        One for each distinct row of ``predictions``, in order of first appearance.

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
    try:
        concepts = [numbers.setdefault(tuple(row), len(numbers)) for row in table.tolist()]
    except TypeError as error:
        raise ValueError(f"predictions must be strings or numbers: {error}.") from error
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
