"""Linear models that choose how to adapt by themselves."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from easyadapt._core import Domain, LinearModel
from easyadapt.auto._base import SelfTuning
from easyadapt.auto._linear import LinearBackend


class _AutoAdapt(SelfTuning, LinearModel):
    fine_tune: bool

    def _make_backend(self, X: Any) -> LinearBackend:
        return LinearBackend(self.preprocessor, self.encoder, self.fine_tune, self.verbose)

    @property
    def preprocessor_(self) -> Any:
        """The fitted transformer that makes the features which ``coef_`` refers to, or None."""
        return self._predictor.features

    @property
    def _preprocessed(self) -> Any:
        return self._predictor.output_columns

    @property
    def _weights(self) -> np.ndarray:  # type: ignore[override]
        return self._predictor.weights


class AutoAdaptClassifier(ClassifierMixin, _AutoAdapt):
    """A linear classifier for the target that tunes itself, for text and vectors.

    It takes raw text, a frame with columns of text, or numeric features. It tries several kinds of
    linear model, how much each shares with the sources, and self-training on the unlabelled rows.
    It cross-validates each on the labelled target rows, and averages them by that evidence,
    starting from a strong default. The result is one linear model, with calibrated log-odds.
    Where numeric readings have moved between sensors or people, it also aligns the domains.

    For several labels per row, ``y`` is a 0/1 matrix whose unlabelled rows are all NaN.

    Parameters
    ----------
    encoder : str, object or transformer, default=None
        Adds pretrained sentence vectors to the features of raw text: a sentence-transformers
        model's name or folder, an object with ``encode(list_of_str)``, or a transformer such as
        :class:`SentenceEncoder`. At ``None``, nothing is downloaded.
    fine_tune : bool, default=False
        Also train a copy of the encoder, which takes minutes on a CPU; see :ref:`fine-tuning`.
    scoring : str, default=None
        What you will judge by. With ``"balanced_accuracy"``, ``"f1"``, ``"f1_macro"`` or (for
        several labels) ``"f1_micro"``, class offsets move ``predict`` and ``decision_function``,
        while ``predict_proba`` stays calibrated. With ``None``, ``"accuracy"``, ``"neg_log_loss"``,
        ``"neg_brier_score"``, ``"roc_auc"`` or ``"average_precision"``, ``predict`` is the most
        probable class.
    pos_label : str or number, default=None
        The class that ``scoring="f1"`` is about. By default 1, ``True`` or "yes", or else the rarer
        class; ``pos_label_`` says which.
    target_classes : array-like, default=None
        The classes that the target can take; the sources' are then mapped onto them. By default
        those of all domains, unless the target's labels show two or more classes and none of the
        sources' names. See :ref:`label-mapping`.
    class_prior : array-like of shape (n_classes,) or dict of {class: proportion}, default=None
        The class proportions where the model will run, in sorted class order. By default those of
        the labelled target rows, so give it when they are no random sample.
    n_jobs : int, default=None
        How many fits run side by side, in threads unless joblib is configured otherwise. The result
        does not depend on it.
    verbose : int, default=0
        Above 0, draw a progress bar.
    random_state : int, RandomState instance or None, default=0
        Seeds the folds and every model that is tried.
    target_domain : str or int, default=None
        The name of the target domain. By default ``"target"``, or else the only negative integer
        among the domains.
    domain_column : str or int, default=None
        The name or position of a column of ``X`` that holds the domains, in place of
        ``sample_domain``. It is not used as a feature.
    preprocessor : transformer, default=None
        Turns ``X`` into features, in place of the built-in reading of text. It is fitted on all
        rows, or on the labelled ones if it needs ``y``.
    unlabeled_label : str or number, default=None
        A label that marks unlabelled rows, such as -1, besides NaN and ``None``.
    handle_unknown : {"error", "shared"}, default="error"
        Whether a domain that ``fit`` did not see is an error, or gets what the domains share.

    Attributes
    ----------
    decisions_ : list of str
        What was tried, what helped and what to do next, in words.
    candidates_ : list of dict
        Each model evaluated in full, with its ``"family"``, hyperparameters, held-out error (NaN if
        it was not measured) and ``"weight"`` in the result. ``pandas.DataFrame`` takes it.
    classes_ : ndarray of shape (n_classes,)
        The classes that the model can predict, in sorted order.
    class_mapping_ : dict of {source class: {target class: proportion}} or None
        Where each source class went, if the target has classes of its own or lists them.
    class_prior_ : ndarray of shape (n_classes,) or None
        The class proportions that the model was fitted for; ``None`` with several labels per row.
    pool_shares_ : ndarray of shape (n_classes,) or None
        The estimated class proportions of the unlabelled rows, if there are any.
    pool_mismatch_ : bool
        Whether those clearly differ from ``class_prior_``; ``fit`` then warns.
    pos_label_ : str or number
        With ``scoring="f1"``, the class that it is about.
    labelers_ : list of dict
        For each column of ``weak_labels``: its coverage, its accuracy on the gold rows with an
        interval, and its informativeness. ``pandas.DataFrame`` takes it.
    domains_ : ndarray of shape (n_domains,)
        The sources in sorted order, then the target.
    target_domain_ : str, int or None
        The domain of rows for which none is given.
    n_features_in_ : int
        Number of columns seen in ``fit``. Absent for a list of texts.
    feature_names_in_ : ndarray of str
        Their names, if ``X`` had any.

    See Also
    --------
    EnsembleAdaptClassifier : For a table of mixed columns, or effects that are not linear.
    ModelAdaptClassifier : For a fitted source model without its rows.
    easyadapt.model_selection.compare_methods : Whether adapting helps on your data.

    Examples
    --------
    >>> from easyadapt import AutoAdaptClassifier
    >>> books = ["a gripping story", "a dull story", "great plot", "poor plot"] * 5
    >>> kitchen = ["great pan", "poor pan", "sharp knife", "blunt knife"] * 3
    >>> y = ["good", "bad"] * 14 + [None] * 4
    >>> sample_domain = ["books"] * 20 + ["target"] * 12
    >>> model = AutoAdaptClassifier().fit(books + kitchen, y, sample_domain=sample_domain)
    >>> model.predict(["sharp scissors", "dull scissors"]).tolist()
    ['good', 'bad']
    """

    def __init__(
        self,
        *,
        encoder: Any = None,
        fine_tune: bool = False,
        scoring: str | None = None,
        pos_label: Any = None,
        target_classes: Any = None,
        class_prior: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = 0,
        target_domain: Domain | None = None,
        domain_column: str | int | None = None,
        preprocessor: Any = None,
        unlabeled_label: Any = None,
        handle_unknown: str = "error",
    ) -> None:
        self.encoder = encoder
        self.fine_tune = fine_tune
        self.scoring = scoring
        self.pos_label = pos_label
        self.target_classes = target_classes
        self.class_prior = class_prior
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state
        self.target_domain = target_domain
        self.domain_column = domain_column
        self.preprocessor = preprocessor
        self.unlabeled_label = unlabeled_label
        self.handle_unknown = handle_unknown

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class AutoAdaptRegressor(RegressorMixin, _AutoAdapt):
    """A linear regressor for the target that tunes itself, for text and vectors.

    It takes raw text, a frame with columns of text, or numeric features. It tries several kinds of
    linear model and how much each shares with the sources, cross-validates each on the labelled
    target rows, and averages them by that evidence. The result is one linear model, with prediction
    intervals. With many domains and no target, it is tuned for all of them.

    Parameters
    ----------
    encoder : str, object or transformer, default=None
        Adds pretrained sentence vectors to the features of raw text: a sentence-transformers
        model's name or folder, an object with ``encode(list_of_str)``, or a transformer such as
        :class:`SentenceEncoder`. At ``None``, nothing is downloaded.
    fine_tune : bool, default=False
        Also train a copy of the encoder, which takes minutes on a CPU; see :ref:`fine-tuning`.
    scoring : str, default=None
        What you will judge by. With ``"neg_mean_absolute_error"`` or
        ``"neg_median_absolute_error"``, models are chosen by absolute errors and centred on the
        median. ``None``, ``"neg_mean_squared_error"``, ``"neg_root_mean_squared_error"`` and
        ``"r2"`` all mean squared errors.
    n_jobs : int, default=None
        How many fits run side by side, in threads unless joblib is configured otherwise. The result
        does not depend on it.
    verbose : int, default=0
        Above 0, draw a progress bar.
    random_state : int, RandomState instance or None, default=0
        Seeds the folds and every model that is tried.
    target_domain : str or int, default=None
        The name of the target domain. By default ``"target"``, or else the only negative integer
        among the domains.
    domain_column : str or int, default=None
        The name or position of a column of ``X`` that holds the domains, in place of
        ``sample_domain``. It is not used as a feature.
    preprocessor : transformer, default=None
        Turns ``X`` into features, in place of the built-in reading of text. It is fitted on all
        rows, or on the labelled ones if it needs ``y``.
    unlabeled_label : str or number, default=None
        A label that marks unlabelled rows, such as -1, besides NaN and ``None``.
    handle_unknown : {"error", "shared"}, default="error"
        Whether a domain that ``fit`` did not see is an error, or gets what the domains share.

    Attributes
    ----------
    decisions_ : list of str
        What was tried, what helped and what to do next, in words.
    candidates_ : list of dict
        Each model evaluated in full, with its ``"family"``, hyperparameters, held-out error (NaN if
        it was not measured) and ``"weight"`` in the result. ``pandas.DataFrame`` takes it.
    domains_ : ndarray of shape (n_domains,)
        The sources in sorted order, then the target.
    target_domain_ : str, int or None
        The domain of rows for which none is given.
    n_features_in_ : int
        Number of columns seen in ``fit``. Absent for a list of texts.
    feature_names_in_ : ndarray of str
        Their names, if ``X`` had any.

    See Also
    --------
    EnsembleAdaptRegressor : For a table of mixed columns, or effects that are not linear.
    ModelAdaptRegressor : For a fitted source model without its rows.
    easyadapt.model_selection.compare_methods : Whether adapting helps on your data.

    Examples
    --------
    >>> from easyadapt import AutoAdaptRegressor
    >>> X = [[x] for x in range(40)] + [[x] for x in range(0, 40, 4)]
    >>> y = [2 * x for x in range(40)] + [2 * x + 10 for x in range(0, 40, 4)]
    >>> model = AutoAdaptRegressor().fit(X, y, sample_domain=["old"] * 40 + ["target"] * 10)
    >>> model.predict([[21]]).round()
    array([52.])
    """

    def __init__(
        self,
        *,
        encoder: Any = None,
        fine_tune: bool = False,
        scoring: str | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = 0,
        target_domain: Domain | None = None,
        domain_column: str | int | None = None,
        preprocessor: Any = None,
        unlabeled_label: Any = None,
        handle_unknown: str = "error",
    ) -> None:
        self.encoder = encoder
        self.fine_tune = fine_tune
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state
        self.target_domain = target_domain
        self.domain_column = domain_column
        self.preprocessor = preprocessor
        self.unlabeled_label = unlabeled_label
        self.handle_unknown = handle_unknown
