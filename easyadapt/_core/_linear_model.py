"""One linear hypothesis per domain: predicting with it, and exporting it to scikit-learn."""

from copy import deepcopy
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import linear_model
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from easyadapt._core import meta
from easyadapt._core._base import DomainEstimator
from easyadapt._core._containers import as_one_column
from easyadapt._core._domains import Domain, as_domain, no_target_message


class ScoringModel(DomainEstimator):
    """Predicts by scores: one for two classes or numbers, else one for each class or label."""

    def _scores(self, X: Any, sample_domain: Any) -> np.ndarray:
        raise NotImplementedError

    @available_if(is_classifier)
    def decision_function(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """Score each row for each class.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows to predict.
        sample_domain : array-like of shape (n_samples,), str or int, default=None
            The domain of each row; the target by default.

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or (n_samples,)
            A score for each of ``classes_``; with two classes, for the second alone.
        """
        scores = self._scores(X, sample_domain)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """Predict each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows to predict.
        sample_domain : array-like of shape (n_samples,), str or int, default=None
            The domain of each row; the target by default.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_labels)
            The label or outcome of each row; for several labels per row, a 0/1 matrix.
        """
        if not is_classifier(self):
            return self._scores(X, sample_domain)[:, 0]
        scores = self.decision_function(X, sample_domain=sample_domain)
        if self._is_multilabel:
            return (scores > 0).astype(np.int64)
        return pick_classes(scores, self.classes_)


class LinearModel(ScoringModel):
    """Holds ``_weights`` of shape (n_domains + 1, n_outputs, n_features + 1).

    The shared hypothesis comes after the domains', and each intercept after its weights.
    """

    _weights: np.ndarray

    def _scores(self, X: Any, sample_domain: Any) -> np.ndarray:
        scores = score_rows(*self._read_new_rows(X, sample_domain), self._weights)
        return scores + getattr(self, "y_offset_", 0.0)

    def _shaped_hypotheses(self) -> tuple[np.ndarray, np.ndarray]:
        """The weights and intercepts of each domain, then the shared, in scikit-learn's shapes."""
        check_is_fitted(self)
        weights = self._weights
        if is_classifier(self):
            return weights[..., :-1], weights[..., -1]
        return weights[:, 0, :-1], weights[:, 0, -1] + getattr(self, "y_offset_", 0.0)

    def _of_target(self, per_domain: np.ndarray, name: str) -> Any:
        if self.target_domain_ is None:
            raise AttributeError(no_target_message(name, self.domains_))
        return per_domain[-1]

    @property
    def coef_(self) -> np.ndarray:
        """Weights of the target hypothesis: (1 or n_classes, n_features), or (n_features,)."""
        return self._of_target(self.domain_coef_, "coef_")

    @property
    def intercept_(self) -> Any:
        """Intercept of the target hypothesis: (1 or n_classes,), or a float."""
        return self._of_target(self.domain_intercept_, "intercept_")

    @property
    def domain_coef_(self) -> np.ndarray:
        """One ``coef_`` for each entry of ``domains_``."""
        return self._shaped_hypotheses()[0][:-1]

    @property
    def domain_intercept_(self) -> np.ndarray:
        """One ``intercept_`` for each entry of ``domains_``."""
        return self._shaped_hypotheses()[1][:-1]

    @property
    def shared_coef_(self) -> np.ndarray:
        """The part of ``coef_`` that all domains share, which unknown domains use."""
        return self._shaped_hypotheses()[0][-1]

    def to_sklearn(self, domain: Domain | None = None) -> Any:
        """Return one domain's model as scikit-learn objects, which run without easyadapt.

        Once the domain is fixed, an adapted linear model is an ordinary one, whose weights are the
        shared ones plus that domain's. The result is a copy that pickles without a mention of
        easyadapt, and that skl2onnx converts.

        Parameters
        ----------
        domain : str or int, default=None
            One of ``domains_``; the target by default. With ``handle_unknown="shared"``, any other
            name gives the shared weights.

        Returns
        -------
        fitted estimator or Pipeline
            A linear model, behind the steps of the preprocessor if there is one. It takes ``X`` as
            ``fit`` did, without the domain column. Its class only carries the weights, so fitting
            it again would discard the adaptation.

        Raises
        ------
        ValueError
            If the learner is not linear, as trees are not, or the features are easyadapt's own,
            as AutoAdapt's are for raw text without a ``preprocessor``.

        See Also
        --------
        easyadapt.inspection.explain : Attribute predictions to columns or words.

        Notes
        -----
        ``predict`` and ``decision_function`` are this model's. So is ``predict_proba``, but for two
        cases. The class offsets of a ``scoring`` such as ``"f1"`` join the intercepts, so they move
        the exported probabilities, which are then no longer calibrated. And one-vs-rest
        probabilities differ on a row for which all of them underflow to zero.

        Examples
        --------
        >>> from easyadapt import CoRegularizedRegressor
        >>> model = CoRegularizedRegressor(alpha=1e-3).fit(
        ...     [[0], [1], [0], [1]], [0, 1, 5, 7], sample_domain=["old", "old", "target", "target"]
        ... )
        >>> model.to_sklearn()
        LinearRegression()
        >>> model.to_sklearn().predict([[2]]).round(1)
        array([9.])
        >>> model.to_sklearn("old").predict([[2]]).round(1)
        array([2.])
        """
        check_is_fitted(self)
        if domain is None and self.target_domain_ is None:
            raise ValueError(no_target_message("to_sklearn without domain=", self.domains_))
        code = self._encode_domains(None if domain is None else as_domain(domain, "domain"), 1)[0]
        names = list(self._input_feature_names(0)) if hasattr(self, "feature_names_in_") else []
        blank_row = as_one_column([""], names[0] if names else 0, self._frame_library)
        is_one_column = getattr(self, "n_features_in_", 0) == 1 + (self.domain_column is not None)
        steps = copy_steps(self.preprocessor_, blank_row if is_one_column else None)

        head, classes = self._choose_head()
        coef, intercept = (part[code] for part in self._shaped_hypotheses())
        if self._is_multilabel:
            head = for_each_label(head, coef, intercept)
        else:
            head = with_weights(head, coef, intercept, classes)
        names = self._preprocessed[1] if self._preprocessed else [] if steps else names
        if names and all(isinstance(name, str) for name in names):
            for part in [head, *getattr(head, "estimators_", ())]:
                part.feature_names_in_ = np.array(names, dtype=object)
        return make_pipeline(*steps, head) if steps else head

    def _choose_head(self) -> tuple[Any, np.ndarray | None]:
        """The scikit-learn estimator that turns scores into the same predictions; its classes."""
        classes = getattr(self, "classes_", None)
        one_vs_rest = not meta.tunes_itself(self) and classes is not None and len(classes) > 2
        return list_heads(self, one_vs_rest)[0], classes

    def _forget_fit(self) -> None:
        super()._forget_fit()
        self.__dict__.pop("_weights", None)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_weights")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def score_rows(X: Any, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Score each row with its domain's hypothesis; the code of an unknown one is -1, the shared."""
    if X.shape[1] + 1 != weights.shape[2]:
        raise ValueError(f"X has {X.shape[1]} features, but fit saw {weights.shape[2] - 1}.")
    if len(codes) and (codes == codes[0]).all():
        return _score(X, weights[codes[0]])
    scores = np.empty((len(codes), weights.shape[1]))
    for code in np.unique(codes):
        rows = np.flatnonzero(codes == code)
        scores[rows] = _score(X[rows], weights[code])
    return scores


def _score(X: Any, weights: np.ndarray) -> np.ndarray:
    coef = weights[:, :-1]
    if sparse.issparse(X) and X.format == "csr" and X.nnz < X.shape[1]:
        # SciPy copies the weights that it multiplies, so give it only those that the rows use.
        coef, values = coef[:, X.indices[: X.nnz]], X.data[: X.nnz]
        if X.shape[0] == 1:
            return (coef @ values + weights[:, -1])[None]
        entries = values, np.arange(X.nnz, dtype=X.indptr.dtype), X.indptr
        X = sparse.csr_matrix(entries, shape=(X.shape[0], X.nnz))
    return X @ coef.T + weights[:, -1]


def positive_classes(classes: np.ndarray) -> np.ndarray:
    """The class that each one-vs-rest problem singles out; two classes make one problem."""
    return classes[len(classes) == 2 :]


def pick_classes(scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    return classes[scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(np.intp)]


def list_heads(model: Any, one_vs_rest: bool) -> list[Any]:
    """Unfitted estimators, one for each link from linear scores to predictions like ``model``'s."""
    if not is_classifier(model):
        return [linear_model.LinearRegression(), linear_model.PoissonRegressor()]
    if not hasattr(model, "predict_proba"):
        return [LinearSVC()]
    # SGDClassifier normalises the classes' separate probabilities; LogisticRegression's is softmax.
    normalized = [linear_model.SGDClassifier(loss=loss) for loss in ("log_loss", "modified_huber")]
    return normalized if one_vs_rest else [linear_model.LogisticRegression(), *normalized]


def with_weights(head: Any, coef: np.ndarray, intercept: Any, classes: Any) -> Any:
    """Make ``head`` a fitted estimator; ``classes`` is None for a regressor."""
    if classes is None:
        head.fit([[0.0]], [1.0])  # sets up the link
        head.coef_, head.intercept_ = np.array(coef, dtype=float).ravel(), np.ravel(intercept)[0]
    else:
        head.coef_, head.intercept_ = np.array(coef, dtype=float), np.array(intercept, dtype=float)
        head.classes_ = np.array(classes)
    head.n_features_in_ = coef.shape[-1]
    return head


def for_each_label(head: Any, coef: np.ndarray, intercept: np.ndarray) -> OneVsRestClassifier:
    """A fitted multilabel classifier, with a copy of ``head`` for each row of ``coef``."""
    model = OneVsRestClassifier(head).fit([[0.0], [1.0]], [[0] * len(coef), [1] * len(coef)])
    for label, binary in enumerate(model.estimators_):
        with_weights(binary, coef[[label]], intercept[[label]], [0, 1])
    model.n_features_in_ = coef.shape[1]
    return model


def read_weights(learner: Any) -> tuple[np.ndarray, np.ndarray]:
    """The 2-D ``coef_`` and the intercepts of a linear learner, also in a search or behind scalers.

    Any other raises ``AttributeError``.
    """
    *scalers, last = meta.fitted_steps(learner)
    coef = np.atleast_2d(last.coef_.toarray() if sparse.issparse(last.coef_) else last.coef_)
    for step in scalers:
        if not isinstance(step, MaxAbsScaler | StandardScaler) or getattr(step, "with_mean", False):
            raise AttributeError(f"A learner behind {type(step).__name__} has no coef_.")
        coef = coef if step.scale_ is None else coef / step.scale_
    return coef, np.broadcast_to(getattr(last, "intercept_", 0.0), len(coef))


def find_head(learner: Any, one_vs_rest: bool) -> Any:
    """The head that predicts as a fitted learner does, given its weights.

    They are compared on random rows, since a ``coef_`` may also be one-vs-one or for centred rows.
    """
    try:
        coef, intercept = read_weights(learner)
    except AttributeError:
        heads = []
    else:
        X = np.random.default_rng(0).normal(size=(4, coef.shape[1])) / (np.linalg.norm(coef) or 1)
        names = ["decision_function", "predict_proba"] if is_classifier(learner) else ["predict"]
        expected = {name: getattr(learner, name)(X) for name in names if hasattr(learner, name)}
        heads = list_heads(learner, one_vs_rest)
    for head in heads:
        with_weights(head, coef, intercept, getattr(learner, "classes_", None))
        pairs = [(getattr(head, name)(X), theirs) for name, theirs in expected.items()]
        if pairs and all(a.shape == b.shape and np.allclose(a, b, atol=1e-6) for a, b in pairs):
            return head
    steps = " then ".join(type(step).__name__ for step in meta.fitted_steps(learner))
    raise ValueError(
        f"to_sklearn exports one weight for each feature and class, and {steps} does not predict "
        "from such weights alone. Use a linear learner such as LogisticRegression, LinearSVC or "
        "Ridge, with any transformers in preprocessor=. Or save this model with joblib, and "
        "install easyadapt where it runs."
    )


def copy_steps(preprocessor: Any, blank_row: Any) -> list[Any]:
    """A fitted preprocessor's steps. A vectoriser gets its column, if ``blank_row`` is a table."""
    steps = meta.fitted_steps(preprocessor)
    for part in (part for step in steps for part in meta.parts_of(step)):
        if type(part).__module__.startswith("easyadapt."):
            raise ValueError(
                f"to_sklearn cannot export {type(part).__name__}: these features are easyadapt's "
                "own, and scikit-learn has no equal. Fit with a scikit-learn preprocessor, such as "
                "preprocessor=TfidfVectorizer() or a ColumnTransformer. Or save this model with "
                "joblib, and install easyadapt where it runs."
            )
    steps = deepcopy(steps)
    if steps and blank_row is not None and meta.takes_text(steps[0]):
        # Given the table itself, it would read the header as the only text.
        picker = ColumnTransformer([("text", FrozenEstimator(steps[0]), 0)]).fit(blank_row)
        picker.transformers = picker.transformers_ = [("text", steps[0], 0)]
        steps[0] = picker
    return steps
