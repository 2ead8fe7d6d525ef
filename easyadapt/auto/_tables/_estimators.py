"""Ensembles for tables that choose how to adapt by themselves."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import Tags, gen_batches
from sklearn.utils.validation import check_is_fitted

from easyadapt._core import (
    Domain,
    Rows,
    as_rows,
    column_names,
    make_rng,
    pick_classes,
    split_domain_column,
)
from easyadapt._features import TableFeatures, as_table
from easyadapt.auto._adaptation import Adaptation, Plan
from easyadapt.auto._base import SelfTuning
from easyadapt.auto._tables._family import TableFamily
from easyadapt.auto._tables._plan import plan_table_models

#: Rows are scored so many at a time, which bounds the memory that kernels take.
_BATCH_SIZE = 20_000


class _EnsembleAdapt(SelfTuning):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _choose_preprocessor(self, X: Any) -> None:
        return None

    def _check_features(self, X: Any) -> Any:
        return as_table(X)[0]

    def _split_later_input(self, X: Any, sample_domain: Any) -> tuple[Any, Any]:
        """Unlike a linear model's, a frame's columns may come in any order."""
        X = as_rows(X)
        if not (column_names(X) and self._features.matches_by_name_):
            return super()._split_later_input(X, sample_domain)
        names = [str(name) for name in column_names(X)]
        position = names.index(self._domain_name) if self._domain_name in names else None
        return split_domain_column(X, position, sample_domain)

    def _split_first_input(self, X: Any, sample_domain: Any) -> tuple[Any, Any]:
        split, names = super()._split_first_input(X, sample_domain), column_names(as_rows(X))
        position = self._domain_position
        self._domain_name = str(names[position]) if names and position is not None else None
        return split

    def _plan(self, X: Any, rows: Rows) -> Plan:
        self._features = TableFeatures(encoder=self.encoder)
        table, self.column_kinds_ = self._features.fit_encode(X, rows.codes), self._features.kinds_
        if self.encoder is not None and "text" not in self.column_kinds_.values():
            warnings.warn(
                "The encoder is unused, since no column was read as free text: see column_kinds_.",
                stacklevel=3,
            )
        return plan_table_models(self._features, table, rows, make_rng(self.random_state))

    def _keep(self, found: Adaptation, n_features: int) -> None:
        family = found.parts[0].family
        assert isinstance(family, TableFamily)
        self._shared, self._offsets = family.view.model, found.offsets
        self._parts = [(part.factor, part.model) for part in found.parts]

    def _part_scores(self, X: Any, sample_domain: Any) -> np.ndarray:
        """Each part's own scores, of shape (parts, rows, outputs)."""
        X, codes = self._read_new_rows(X, sample_domain)
        table, scores = self._features.encode(X, codes), []
        for rows in gen_batches(len(codes), _BATCH_SIZE):
            batch = self._shared.read(table.take(rows), codes[rows])
            scores.append([model.scores(batch) for _, model in self._parts])
        return np.concatenate(scores, axis=1)

    def _scores(self, X: Any, sample_domain: Any) -> np.ndarray:
        scores = self._part_scores(X, sample_domain)
        total = np.tensordot([factor for factor, _ in self._parts], scores, 1)
        return total + self._offsets + self._decision_offsets

    def _committee_scores(self, X: Any) -> list[tuple[float, np.ndarray]]:
        """The weight and the scores of each member, for target rows."""
        scores = self._part_scores(X, None)
        total = sum(factor for factor, _ in self._parts)
        return [
            (factor / total, total * own + self._offsets)
            for (factor, _), own in zip(self._parts, scores, strict=True)
        ]

    def _features_for_labeling(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._features.encode(self._read_features(X, None)[0]).linear()

    def predict(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """Return the label or outcome of each row, which by default is a target row."""
        scores = self._scores(X, sample_domain)
        scores = scores[:, 0] if scores.shape[1] == 1 else scores
        return pick_classes(scores, self.classes_) if is_classifier(self) else scores


class EnsembleAdaptClassifier(ClassifierMixin, _EnsembleAdapt):
    """A classifier for the target that needs no settings, for a table as it was read.

    ``X`` is a pandas, polars or Arrow frame, or an array, of numbers, strings, categories,
    booleans, dates and free text, with gaps. Boosting, extra trees and a kernel model learn what
    the domains share, and the target's labels correct their blend. That is averaged with simpler
    models, by how each does on held-out target rows. At ``predict``, a frame's columns are
    matched by name.

    The fitted model keeps its trees, the levels and words that recur, and the scaled features of
    up to 120 labelled target rows.

    Parameters
    ----------
    encoder : str, object or transformer, default=None
        Adds pretrained sentence vectors to the features of columns of free text.
    scoring, class_prior, n_jobs, verbose
        As in :class:`AutoAdaptClassifier`.
    random_state : int, RandomState instance or None, default=0
        Seeds the folds and the trees.
    target_domain, domain_column, unlabeled_label, handle_unknown
        See :ref:`convention-parameters`.

    Attributes
    ----------
    column_kinds_ : dict
        How each column was read: as "number", "category", "date" or "text", or ignored as
        "identifier" or "constant".
    decisions_, candidates_, class_prior_, pool_shares_, pool_mismatch_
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
        encoder: Any = None,
        scoring: str | None = None,
        class_prior: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = 0,
        target_domain: Domain | None = None,
        domain_column: str | int | None = None,
        unlabeled_label: Any = None,
        handle_unknown: str = "error",
    ) -> None:
        self.encoder = encoder
        self.scoring = scoring
        self.class_prior = class_prior
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state
        self.target_domain = target_domain
        self.domain_column = domain_column
        self.unlabeled_label = unlabeled_label
        self.handle_unknown = handle_unknown

    def decision_function(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """Return scores of shape (n_samples, n_classes), or (n_samples,) for two classes."""
        scores = self._scores(X, sample_domain)
        return scores[:, 0] if scores.shape[1] == 1 else scores


class EnsembleAdaptRegressor(RegressorMixin, _EnsembleAdapt):
    """A regressor for the target that needs no settings, for a table as it was read.

    It works as :class:`EnsembleAdaptClassifier` does. An outcome whose errors grow with its size,
    as a price's or a count's do, is modelled by its root or logarithm, and predicted as it is.

    Parameters
    ----------
    encoder : str, object or transformer, default=None
        Adds pretrained sentence vectors to the features of columns of free text.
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
        self.encoder = encoder
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state
        self.target_domain = target_domain
        self.domain_column = domain_column
        self.unlabeled_label = unlabeled_label
        self.handle_unknown = handle_unknown
