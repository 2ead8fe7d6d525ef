"""Generated numeric domains whose inputs and labelling rules both differ."""

from typing import Any

import numpy as np

from easyadapt._core import SOURCE, check_array_size, check_number, check_option, stack_domains
from easyadapt.datasets._random import make_generator


def make_shifted_domains(
    *,
    n_source: int = 300,
    n_target: int = 30,
    n_unlabeled: int = 300,
    n_test: int = 0,
    n_sources: int = 1,
    n_features: int = 10,
    task: str = "classification",
    n_classes: int = 2,
    shift: float = 0.5,
    noise: float = 0.3,
    random_state: Any = None,
) -> tuple[np.ndarray, ...]:
    """Generate stacked rows from related linear problems.

    Each domain has Gaussian features around a mean of its own, and weights that are the shared
    ones plus a change of its own. The outcome is the noisy linear score, or for classification
    the class with the highest one.

    Parameters
    ----------
    n_source : int, default=300
        Labelled rows in each source.
    n_target : int, default=30
        Labelled target rows.
    n_unlabeled : int, default=300
        Unlabelled target rows.
    n_test : int, default=0
        Further labelled target rows, returned apart. They do not change the other rows.
    n_sources : int, default=1
        One source is called ``"source"``; several are ``"source_1"``, ``"source_2"``, ...
    n_features : int, default=10
        Columns of ``X``.
    task : {"classification", "regression"}, default="classification"
        The kind of outcome.
    n_classes : int, default=2
        The classes are 0, 1, ... and need not be equally common. Ignored in regression.
    shift : float, default=0.5
        The length of each domain's mean, and of its change to the weights, beside features and
        shared weights of scale 1. At 0 all domains have one distribution.
    noise : float, default=0.3
        The standard deviation of the noise on the scores, which have a scale of 1.
    random_state : int, RandomState, Generator or None, default=None
        Pass an integer for the same data on every call.

    Returns
    -------
    X : ndarray of shape (n_samples, n_features)
        The source, labelled target and unlabelled target rows, in that order.
    y : ndarray of shape (n_samples,)
        NaN on the unlabelled rows.
    sample_domain : ndarray of shape (n_samples,)
        The source names and ``"target"``.
    X_test : ndarray of shape (n_test, n_features)
        Only if ``n_test`` is above 0.
    y_test : ndarray of shape (n_test,)
        Only if ``n_test`` is above 0.

    Examples
    --------
    >>> from easyadapt.datasets import make_shifted_domains
    >>> X, y, sample_domain = make_shifted_domains(n_sources=2, random_state=0)
    >>> X.shape, sorted(set(sample_domain.tolist()))
    ((930, 10), ['source_1', 'source_2', 'target'])
    """
    check_option("task", task, ("classification", "regression"))
    for name, count, least in [
        ("n_source", n_source, 1),
        ("n_target", n_target, 0),
        ("n_unlabeled", n_unlabeled, 0),
        ("n_test", n_test, 0),
        ("n_sources", n_sources, 1),
        ("n_features", n_features, 1),
        ("n_classes", n_classes, 2),
    ]:
        check_number(name, count, at_least=least, integer=True)
    check_number("shift", shift, at_least=0)
    check_number("noise", noise, at_least=0)
    n_scores = n_classes if task == "classification" else 1
    n_rows = n_sources * n_source + n_target + n_unlabeled + n_test
    n_values = max(n_rows * n_features, n_rows * n_scores, n_features * n_scores)
    check_array_size("The generated data", 8 * n_values, "Ask for fewer rows or features.")

    rng = make_generator(random_state)
    shared = _unit_columns(rng, n_features, n_scores)
    if n_scores == 2:
        shared[:, 1] = -shared[:, 0]  # two random directions could all but coincide

    def new_domain() -> tuple[np.ndarray, np.ndarray]:
        mean = shift * _unit_columns(rng, n_features, 1).ravel()
        return mean, shared + shift * _unit_columns(rng, n_features, n_scores)

    def draw(n: int, mean: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        X = mean + rng.standard_normal((n, n_features))
        scores = X @ weights + noise * rng.standard_normal((n, n_scores))
        return X, scores.argmax(axis=1) if task == "classification" else scores.ravel()

    target = new_domain()
    names = [SOURCE] if n_sources == 1 else [f"{SOURCE}_{i + 1}" for i in range(n_sources)]
    stacked = stack_domains(
        source={name: draw(n_source, *new_domain()) for name in names},
        target=draw(n_target, *target) if n_target else None,
        unlabeled=draw(n_unlabeled, *target)[0] if n_unlabeled else None,
    )
    return (*stacked, *draw(n_test, *target)) if n_test else stacked


def _unit_columns(rng: np.random.Generator, n_rows: int, n_columns: int) -> np.ndarray:
    columns = rng.standard_normal((n_rows, n_columns))
    return columns / np.linalg.norm(columns, axis=0)
