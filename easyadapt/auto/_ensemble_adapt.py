"""Ensembles for tables that choose how to adapt by themselves."""

from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from easyadapt._core import Domain
from easyadapt.auto._given_learners import TakesLearners
from easyadapt.auto._tabular import TabularBackend


class _EnsembleAdapt(TakesLearners):
    def _make_backend(self, X: Any) -> TabularBackend:
        domain_column = self._domain_name
        return TabularBackend(
            self.encoder, self.random_state, self._check_learners(), domain_column
        )

    def _reads_as_table(self, X: Any) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


class EnsembleAdaptClassifier(ClassifierMixin, _EnsembleAdapt):
    """A classifier for the target that tunes itself, for a table as it was read.

    ``X`` is a pandas, polars or Arrow frame, or an array, of numbers, strings, categories,
    booleans, dates and free text, with missing values. Gradient boosting and a kernel model learn
    what the domains share, and the target's labels correct their blend. That is averaged with
    simpler models, by how each does on held-out target rows. At ``predict``, a frame's columns are
    matched by name.

    Where readings have moved between sensors, instruments or people, the domains are aligned, and
    the unlabelled target rows are learnt from. That needs no target label.

    The fitted model keeps its trees, the categories and words that recur, and the scaled features
    of up to 120 labelled target rows; and whatever the fits of your own learners keep.

    Parameters
    ----------
    estimators : list of estimators or of (name, estimator) pairs, default=None
        Learners of your own, such as CatBoost's or a tuned Pipeline. Each is fitted on the sources
        and pooled, corrected on the target, and averaged with the built-in models. A bare one is
        named as in ``make_pipeline``. Its hyperparameters can be set as ``<name>__<parameter>``.
    encoder : str, object or transformer, default=None
        Adds pretrained sentence vectors to the features of raw text: a sentence-transformers
        model's name or folder, an object with ``encode(list_of_str)``, or a transformer such as
        :class:`SentenceEncoder`. At ``None``, nothing is downloaded.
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
    AutoAdaptClassifier : One linear model, for text and vectors.
    ModelAdaptClassifier : For a fitted source model without its rows.
    easyadapt.model_selection.compare_methods : Whether adapting helps on your data.

    Examples
    --------
    >>> import pandas as pd
    >>> from easyadapt import EnsembleAdaptClassifier
    >>> table = pd.DataFrame({"plan": ["free", "pro"] * 20, "age": [31, None, 58, 44] * 10})
    >>> stays = table["plan"] == "pro"
    >>> table["shop"] = ["old"] * 28 + ["new"] * 12
    >>> model = EnsembleAdaptClassifier(domain_column="shop", target_domain="new").fit(table, stays)
    >>> model.predict(pd.DataFrame({"age": [35, 35], "plan": ["pro", "free"]}))
    array([ True, False])
    """

    def __init__(
        self,
        *,
        estimators: Any = None,
        encoder: Any = None,
        scoring: str | None = None,
        pos_label: Any = None,
        target_classes: Any = None,
        class_prior: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = 0,
        target_domain: Domain | None = None,
        domain_column: str | int | None = None,
        unlabeled_label: Any = None,
        handle_unknown: str = "error",
    ) -> None:
        self.estimators = estimators
        self.encoder = encoder
        self.scoring = scoring
        self.pos_label = pos_label
        self.target_classes = target_classes
        self.class_prior = class_prior
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state
        self.target_domain = target_domain
        self.domain_column = domain_column
        self.unlabeled_label = unlabeled_label
        self.handle_unknown = handle_unknown


class EnsembleAdaptRegressor(RegressorMixin, _EnsembleAdapt):
    """A regressor for the target that tunes itself, for a table as it was read.

    ``X`` is a pandas, polars or Arrow frame, or an array, of numbers, strings, categories,
    booleans, dates and free text, with missing values. Gradient boosting and a kernel model learn
    what the domains share, and the target's labels correct their blend. That is averaged with
    simpler models, by how each does on held-out target rows. At ``predict``, a frame's columns are
    matched by name.

    Where readings have moved between instruments, the domains are aligned, even without labels.
    An outcome whose errors grow with its size, as a price's or a count's do, is modelled by its
    root or logarithm, and predicted as it is.

    The fitted model keeps its trees, the categories and words that recur, and the scaled features
    of up to 120 labelled target rows; and whatever the fits of your own learners keep.

    Parameters
    ----------
    estimators : list of estimators or of (name, estimator) pairs, default=None
        Learners of your own, such as CatBoost's or a tuned Pipeline. Each is fitted on the sources
        and pooled, corrected on the target, and averaged with the built-in models. A bare one is
        named as in ``make_pipeline``. Its hyperparameters can be set as ``<name>__<parameter>``.
    encoder : str, object or transformer, default=None
        Adds pretrained sentence vectors to the features of raw text: a sentence-transformers
        model's name or folder, an object with ``encode(list_of_str)``, or a transformer such as
        :class:`SentenceEncoder`. At ``None``, nothing is downloaded.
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
    AutoAdaptRegressor : One linear model, for text and vectors.
    ModelAdaptRegressor : For a fitted source model without its rows.
    easyadapt.model_selection.compare_methods : Whether adapting helps on your data.

    Examples
    --------
    >>> import pandas as pd
    >>> from easyadapt import EnsembleAdaptRegressor
    >>> table = pd.DataFrame({"room": ["single", "double"] * 30, "town": ["a"] * 40 + ["b"] * 20})
    >>> price = [50, 80] * 20 + [60, 90] * 10
    >>> model = EnsembleAdaptRegressor(domain_column="town", target_domain="b").fit(table, price)
    >>> model.predict(pd.DataFrame({"room": ["single", "double"]})).round()
    array([60., 90.])
    """

    def __init__(
        self,
        *,
        estimators: Any = None,
        encoder: Any = None,
        scoring: str | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = 0,
        target_domain: Domain | None = None,
        domain_column: str | int | None = None,
        unlabeled_label: Any = None,
        handle_unknown: str = "error",
    ) -> None:
        self.estimators = estimators
        self.encoder = encoder
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state
        self.target_domain = target_domain
        self.domain_column = domain_column
        self.unlabeled_label = unlabeled_label
        self.handle_unknown = handle_unknown
