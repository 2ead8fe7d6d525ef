"""The estimators that adapt a fitted model."""

from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin

from easyadapt.auto._model_adapt import ModelAdapt


class ModelAdaptClassifier(ClassifierMixin, ModelAdapt):
    """Adapt a fitted classifier to the target, without the rows that it was fitted on.

    ``X`` is the target's raw text, table or vectors, and ``y`` its labels, of which any or all
    may be missing. The source model's answers are mapped onto the target's classes, corrected by
    its labels, and averaged with models of its own rows, by how each does on held-out ones. On
    text those models also learn from the answers for the unlabelled rows.

    Parameters
    ----------
    source_model : fitted object with ``predict_proba``, ``decision_function`` or ``predict``
        The first of those is called with rows of ``X`` as you gave them: in a fit, once for each
        distinct row, up to 1,000 at a time, and for at most 3,000 unlabelled rows. It is never
        refitted, copied or changed. Its ``classes_`` name its columns; see :ref:`source-models`.
    target_classes : array-like, default=None
        The classes that the target can take. By default the source model's and those in ``y``,
        unless ``y`` shows two or more classes and none of the source model's names.
    encoder, scoring, pos_label, class_prior, n_jobs, verbose, random_state
        As in :class:`AutoAdaptClassifier`.
    unlabeled_label
        See :ref:`convention-parameters`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    class_mapping_ : dict of {source class: {target class: share}} or None
        Where each of the source model's classes went; ``None`` if that model was of no use.
    decisions_, candidates_, class_prior_, pool_shares_, pool_mismatch_
        As in :class:`AutoAdaptClassifier`.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from easyadapt import ModelAdaptClassifier
    >>> product = LogisticRegression().fit([[-2], [-1], [1], [2]], ["low", "low", "high", "high"])
    >>> X = [[x / 10] for x in range(-20, 20)]
    >>> y = ["cold"] * 20 + ["warm"] * 20
    >>> ModelAdaptClassifier(product).fit(X, y).class_mapping_
    {'high': {'warm': 1.0}, 'low': {'cold': 1.0}}
    """

    def __init__(
        self,
        source_model: Any,
        *,
        target_classes: Any = None,
        encoder: Any = None,
        scoring: str | None = None,
        pos_label: Any = None,
        class_prior: Any = None,
        unlabeled_label: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = 0,
    ) -> None:
        self.source_model = source_model
        self.target_classes = target_classes
        self.encoder = encoder
        self.scoring = scoring
        self.pos_label = pos_label
        self.class_prior = class_prior
        self.unlabeled_label = unlabeled_label
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state


class ModelAdaptRegressor(RegressorMixin, ModelAdapt):
    """Adapt a fitted regressor to the target, without the rows that it was fitted on.

    It works as :class:`ModelAdaptClassifier` does. The source model may predict in other units.

    Parameters
    ----------
    source_model : fitted object with ``predict``
        It is asked as in :class:`ModelAdaptClassifier`, but a fit asks about no unlabelled row.
    encoder, scoring, n_jobs, verbose, random_state
        As in :class:`AutoAdaptRegressor`.
    unlabeled_label
        See :ref:`convention-parameters`.

    Attributes
    ----------
    decisions_, candidates_
        As in :class:`AutoAdaptClassifier`.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from easyadapt import ModelAdaptRegressor
    >>> product = LinearRegression().fit([[0], [1]], [0, 10])
    >>> X, y = [[x] for x in range(30)], [10 * x + 5 for x in range(30)]
    >>> ModelAdaptRegressor(product).fit(X, y).predict([[40]]).round()
    array([405.])
    """

    def __init__(
        self,
        source_model: Any,
        *,
        encoder: Any = None,
        scoring: str | None = None,
        unlabeled_label: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = 0,
    ) -> None:
        self.source_model = source_model
        self.encoder = encoder
        self.scoring = scoring
        self.unlabeled_label = unlabeled_label
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state
