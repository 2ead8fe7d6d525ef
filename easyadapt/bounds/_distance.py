"""The proxy A-distance: how well a classifier tells two samples apart."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, is_classifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.validation import FLOAT_DTYPES, check_array

from easyadapt._core import as_rows, check_number, count_rows, make_rng, meta, stack_rows, take_rows
from easyadapt._resampling import Table, find_copies

_N_FOLDS = 5


def proxy_a_distance(
    X_a: Any,
    X_b: Any,
    *,
    estimator: BaseEstimator | None = None,
    max_samples: int | None = 5000,
    random_state: int | np.random.RandomState | np.random.Generator | None = 0,
) -> float:
    """Measure how different two samples are, from 0 (alike) to 2 (separable).

    The distance is ``2 (1 - 2 err)``, clipped to [0, 2], where ``err`` is the five-fold held-out
    error of a classifier that guesses which sample a row came from. Each fold trains on equally
    many rows of both, and both weigh equally in ``err``, so their sizes may differ. Copies
    of a row share a fold.

    Parameters
    ----------
    X_a, X_b : array-like or sparse matrix of shape (n_samples, n_features), or list of str
        The two samples, without labels. Both have the same columns, or both are texts.
    estimator : classifier, default=None
        Tells the samples apart, and is given the rows as they are. The default is logistic
        regression, on TF-IDF for texts and otherwise on rescaled columns, so that their units
        do not matter. It sees linear differences only.
    max_samples : int or None, default=5000
        A larger sample is cut to this many random rows. ``None`` uses them all.
    random_state : int, RandomState, Generator or None, default=0
        Chooses the rows and the folds.

    Returns
    -------
    float
        The distance. Its standard error is at most about ``sqrt(1 / n_a + 1 / n_b)``.

    See Also
    --------
    easyadapt.model_selection.column_shifts : Which columns show the covariate shift.
    easyadapt.pabi.rank_sources : How much each source tells about the target's labels.

    References
    ----------
    Ben-David, Blitzer, Crammer and Pereira (2006). Analysis of representations for domain
    adaptation. NIPS.

    Examples
    --------
    >>> import numpy as np
    >>> from easyadapt.bounds import proxy_a_distance
    >>> X = np.random.default_rng(0).normal(size=(1100, 3))
    >>> proxy_a_distance(X[:1000], X[1000:]) < 0.3
    True
    >>> proxy_a_distance(X[:1000], X[1000:] + 10)
    2.0
    """
    if max_samples is not None:
        check_number("max_samples", max_samples, at_least=2, integer=True)
    if estimator is not None and not (meta.is_estimator(estimator) and is_classifier(estimator)):
        raise ValueError(f"estimator must be a scikit-learn classifier; got {estimator!r}.")
    generator = make_rng(random_state)
    samples = {"X_a": as_rows(X_a, "X_a"), "X_b": as_rows(X_b, "X_b")}
    for name, X in samples.items():
        if count_rows(X) < 2:
            raise ValueError(f"{name} has {count_rows(X)} rows; each sample needs at least 2.")
    # Compare the columns while they still have their names.
    stack_rows({name: take_rows(X, np.arange(1)) for name, X in samples.items()})
    if estimator is None:
        samples, estimator = _with_default_classifier(samples)
    a, b = (
        take_rows(X, generator.permutation(count_rows(X))[:max_samples]) for X in samples.values()
    )
    error = _held_out_error(estimator, stack_rows({"X_a": a, "X_b": b}), count_rows(a), generator)
    return float(np.clip(2 * (1 - 2 * error), 0, 2))


def _held_out_error(
    estimator: BaseEstimator, X: Any, n_a: int, generator: np.random.Generator
) -> float:
    """The balanced error at telling the first ``n_a`` of some shuffled rows from the others."""
    position = np.arange(count_rows(X))
    in_b = position >= n_a
    fold = position % min(_N_FOLDS, n_a, len(position) - n_a)
    # A copy in training would give its twin away.
    with_copies = fold[find_copies(Table.read(X))]
    if all(np.ptp(with_copies[side]) for side in (~in_b, in_b)):
        fold = with_copies
    wrong = np.empty(len(position), dtype=bool)
    for held_out in (fold == k for k in np.unique(fold)):
        samples = [position[~held_out & side] for side in (~in_b, in_b)]
        n_each = min(map(len, samples))
        train = np.concatenate([generator.permutation(rows)[:n_each] for rows in samples])
        model = meta.fit_classifier(estimator, take_rows(X, train), in_b[train].astype(int))
        predicted = meta.call_model(model, "predict", take_rows(X, held_out))
        wrong[held_out] = predicted != in_b[held_out]
    return float(wrong[~in_b].mean() + wrong[in_b].mean()) / 2


def _with_default_classifier(samples: dict[str, Any]) -> tuple[dict[str, Any], Pipeline]:
    learner = meta.logistic_regression(C=10, max_iter=1000)
    if all((texts := {name: _as_texts(X) for name, X in samples.items()}).values()):
        words = TfidfVectorizer(sublinear_tf=True, token_pattern=r"\w+")
        return texts, make_pipeline(words, learner)
    try:
        numbers = {
            k: check_array(X, "csr", dtype=FLOAT_DTYPES, input_name=k) for k, X in samples.items()
        }
    except (TypeError, ValueError) as error:
        raise ValueError(
            "Both samples must be tables of finite numbers, or texts with none missing "
            f"({str(error).splitlines()[0][:100]}). For other data, pass a Pipeline that encodes "
            "it as estimator=."
        ) from error
    return numbers, make_pipeline(_UnitFreeScaler(), learner)


def _as_texts(X: Any) -> list[str] | None:
    """The strings of a list or a lone column that holds nothing else."""
    if sparse.issparse(X) or getattr(X, "shape", ())[1:] not in ((), (1,)):
        return None
    values = X if isinstance(X, list) else np.asarray(X).ravel().tolist()
    return values if all(isinstance(value, str) for value in values) else None


class _UnitFreeScaler(TransformerMixin, BaseEstimator):
    """Removes each column's unit, alike for sparse and dense input.

    Standardising would fill a sparse matrix, inflate its rarest words and shrink the columns that
    separate the samples best. Here a mostly zero column is divided by its mean non-zero magnitude
    and weighted by its IDF; any other is centred and divided by its mean deviation within samples.
    """

    def fit(self, X: Any, y: np.ndarray) -> "_UnitFreeScaler":
        X = X.astype(np.float64)
        centred = _column_means(X != 0) > 1 / 3
        self.offset_ = centred * _column_means(X)
        within = sum(_mean_deviation(X[y == side], centred) for side in (0, 1)) / 2
        # The floor is for a column that is constant within each sample.
        deviation = np.maximum(within, _mean_deviation(X, centred) / 10)
        varies = deviation > 0
        density = np.where(centred | ~varies, 1, _column_means(X != 0))
        weight = varies * (1 - np.log(density))
        # Rows get a length near 1, so that one regularisation strength suits any width.
        row_length = np.sqrt(max(density @ weight**2, 1))
        self.factor_ = weight * density / row_length / np.where(varies, deviation, 1)
        return self

    def transform(self, X: Any) -> Any:
        return _subtract(X, self.offset_) @ sparse.diags(self.factor_)


def _mean_deviation(X: Any, centred: np.ndarray) -> np.ndarray:
    return _column_means(abs(_subtract(X, centred * _column_means(X))))


def _subtract(X: Any, offset: np.ndarray) -> Any:
    if sparse.issparse(X):
        return X - sparse.kron(np.ones((X.shape[0], 1)), sparse.csr_matrix(offset), "csr")
    return X - offset


def _column_means(X: Any) -> np.ndarray:
    return np.asarray(X.sum(axis=0)).ravel() / X.shape[0]
