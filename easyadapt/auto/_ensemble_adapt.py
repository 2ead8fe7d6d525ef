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
    """A classifier for the target that needs no settings, for a table as it was read.

    ``X`` is a pandas, polars or Arrow frame, or an array, of numbers, strings, categories,
    booleans, dates and free text, with gaps. Gradient boosting and a kernel model learn what
    the domains share, and the target's labels correct their blend. That is averaged with simpler
    models, by how each does on held-out target rows. At ``predict``, a frame's columns are
    matched by name.

    The fitted model keeps its trees, the levels and words that recur, and the scaled features of
    up to 120 labelled target rows; and whatever the fits of your own learners keep.

    Parameters
    ----------
    estimators : list of estimators or of (name, estimator) pairs, default=None
        Learners of your own, such as CatBoost's or a tuned Pipeline. Each is fitted on the sources
        and pooled, corrected on the target, and averaged with the built-in models. A bare one is
        named as in ``make_pipeline``. Its settings are parameters, as ``<name>__<setting>``.
    encoder : str, object or transformer, default=None
        Adds pretrained sentence vectors to the features of columns of free text.
    scoring, pos_label, target_classes, class_prior, n_jobs, verbose
        As in :class:`AutoAdaptClassifier`.
    random_state : int, RandomState instance or None, default=0
        Seeds the folds and the trees.
    target_domain, domain_column, unlabeled_label, handle_unknown
        See :ref:`convention-parameters`.

    Attributes
    ----------
    column_kinds_ : dict
        How each column was read: as "number", "category", "date", "text" or "vector", or ignored
        as "identifier" or "constant".
    decisions_, candidates_, class_mapping_, class_prior_, pool_shares_, pool_mismatch_
        As in :class:`AutoAdaptClassifier`.
    classes_, domains_, target_domain_
        As in :class:`EasyAdaptClassifier`.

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
    """A regressor for the target that needs no settings, for a table as it was read.

    It works as :class:`EnsembleAdaptClassifier` does. An outcome whose errors grow with its size,
    as a price's or a count's do, is modelled by its root or logarithm, and predicted as it is.

    Parameters
    ----------
    estimators, encoder
        As in :class:`EnsembleAdaptClassifier`.
    scoring, n_jobs, verbose
        As in :class:`AutoAdaptRegressor`.
    random_state : int, RandomState instance or None, default=0
        Seeds the folds and the trees.
    target_domain, domain_column, unlabeled_label, handle_unknown
        See :ref:`convention-parameters`.

    Attributes
    ----------
    column_kinds_, decisions_, candidates_, domains_, target_domain_
        As in :class:`EnsembleAdaptClassifier`.

    Examples
    --------
    >>> from easyadapt import EnsembleAdaptRegressor
    >>> from easyadapt.datasets import make_shifted_domains
    >>> X, y, sample_domain = make_shifted_domains(task="regression", random_state=0)
    >>> model = EnsembleAdaptRegressor().fit(X, y, sample_domain=sample_domain)
    >>> model.predict(X[-3:]).shape
    (3,)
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
