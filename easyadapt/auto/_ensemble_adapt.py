"""Ensembles for tables that choose how to adapt by themselves."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import Tags, gen_batches
from sklearn.utils.metaestimators import available_if

from easyadapt._core import (
    Domain,
    Rows,
    check_array_size,
    check_no_domain_column,
    column_names,
    find_columns,
    make_rng,
    meta,
    pick_classes,
    split_domain_column,
    without_saved_index,
)
from easyadapt._features import (
    EncodedTable,
    PassedTable,
    TableFeatures,
    TextFeatures,
    as_table,
    with_column,
)
from easyadapt._resampling import Residuals
from easyadapt.auto import _defaults as defaults
from easyadapt.auto._base import Features
from easyadapt.auto._cross_validation import CrossValidation
from easyadapt.auto._given_learners import TakesLearners
from easyadapt.auto._later_rows import LaterRows
from easyadapt.auto._member import Family
from easyadapt.auto._members import Correction, GivenLearner
from easyadapt.auto._report import describe_columns
from easyadapt.auto._shared import SharedModel
from easyadapt.auto._stack import Stack
from easyadapt.auto._table_members import list_table_members, score_by_sources

#: Rows are scored so many at a time, which bounds the memory that kernels take.
_BATCH_SIZE = 20_000
_BYTES_PER_SCORE = 32
_MOST_DATES = 3


class _EnsembleAdapt(TakesLearners):
    _features: Any  # TableFeatures, or what stands in for them
    _shared: SharedModel | None  # None if the members read the encoded table itself
    _passed: PassedTable | None = None  # set if a learner reads the columns itself
    _named_domain: str | None = None  # the domain column's name, if a learner refers to it

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _check_features(self, X: Any) -> Any:
        return as_table(X)[0]

    def _split_later_input(self, X: Any, sample_domain: Any) -> tuple[Any, Any]:
        """Unlike a linear model's, a frame's columns may come in any order."""
        X = self._as_later_rows(X)
        if not (column_names(X) and self._features.matches_by_name_):
            return super()._split_later_input(X, sample_domain)
        if self._domain_name is None:
            return X, sample_domain
        wanted = [self._domain_name, *self.column_kinds_]
        position, *others = find_columns(column_names(X), wanted)
        if position is None and sample_domain is None:
            check_no_domain_column(X, others, self.domains_, self._domain_name)
        return split_domain_column(X, position, sample_domain)

    def _split_first_input(self, X: Any, sample_domain: Any) -> tuple[Any, Any]:
        split = super()._split_first_input(X, sample_domain)
        names = column_names(without_saved_index(self._as_first_rows(X)))
        position = self._domain_position
        self._domain_name = str(names[position]) if names and position is not None else None
        return split

    def _text_features(self) -> list[TextFeatures]:
        return list(self._features.texts.values())

    def _make_features(self, X: Any, rows: Rows, rng: np.random.Generator) -> Features:
        self._features, self.preprocessor_ = TableFeatures(encoder=self.encoder), None
        table = self._features.fit_encode(X, rows.codes, rows.identifier)
        self._fit_passed(X)
        table = self._with_passed(table, X, rows.codes)
        self.column_kinds_ = self._features.kinds_
        if self.encoder is not None and "text" not in self.column_kinds_.values():
            warnings.warn(
                "The encoder is unused, since no column was read as free text: see column_kinds_.",
                stacklevel=4,
            )
        if len(spare := rng.permutation(np.flatnonzero(~rows.labeled))[defaults.MOST_UNLABELED :]):
            kept = np.isin(np.arange(len(rows.labeled)), spare, invert=True)
            table, rows = table.take(kept), rows.subset(kept)
        check_array_size(
            f"The shared models' scores for {len(rows.labeled)} rows and {rows.n_classes} classes",
            _BYTES_PER_SCORE * len(rows.labeled) * rows.n_classes,
            "Use fewer source rows, or merge rare classes.",
        )
        features = Features(table, rows, notes=(describe_columns(self.column_kinds_),))
        return self._map_classes(
            features, partial(score_by_sources, table, self._features.categorical_)
        )

    def _fit_passed(self, X: Any) -> None:
        readers = [*filter(meta.reads_columns, self._check_learners().values())]
        self._passed = PassedTable.fit(X) if readers else None
        name = self._domain_name or self._former_domain_column
        is_named = column_names(X) and any(meta.names_column(own, str(name)) for own in readers)
        self._named_domain = name if is_named else None

    def _with_passed(self, table: EncodedTable, X: Any, codes: np.ndarray) -> EncodedTable:
        if self._passed is None:
            return table
        X = self._passed.restore(as_table(X)[0])
        if self._named_domain:  # a row of an unknown domain passes for the last one's
            X = with_column(X, self._named_domain, self.domains_[codes])
        return replace(table, passed=X)

    def _list_members(
        self, features: Features, cv: CrossValidation, rng: np.random.Generator
    ) -> list[Family]:
        self._shared, families = self._list_table_members(features.data, cv, rng)
        return families

    def _list_table_members(
        self, table: EncodedTable, cv: CrossValidation, rng: np.random.Generator
    ) -> tuple[SharedModel, list[Family]]:
        given = [
            GivenLearner(name=name, learner=learner, domain_column=self._named_domain)
            for name, learner in self._check_learners().items()
        ]
        return list_table_members(table, self._features.categorical_, cv, rng, given)

    def _keep(self, stack: Stack, features: Features) -> list[str]:
        self._terms = [(term.factor, term.member) for term in stack.terms]
        corrections = [own for _, own in self._terms if isinstance(own, Correction)]
        # One without `learners` corrects a source model's answers, and reads no shared score.
        used = {position for own in corrections for position in own.learners or ()}
        self._shared = self._shared and self._shared.only(used)
        self._offsets, notes = stack.offsets, []
        if (scale := getattr(stack.candidates[0].member, "scale", None)) and scale.power != 1:
            notes.append(
                "The outcome's errors grow with its size, so its "
                f"{'square root' if scale.power else 'logarithm'} was modelled. Predictions are in "
                "the outcome's own units."
            )
        # Any of the dates may be the one along which new rows will lie beyond the labels.
        found = [
            LaterRows.fit(
                date, self._list_table_members, features.data, stack.cv, make_rng(self.random_state)
            )
            for date in self._features.list_dates()[:_MOST_DATES]
        ]
        self._later_rows = [*filter(None, found)]
        if self._later_rows:
            names = " or ".join(repr(later.name) for later in self._later_rows)
            notes.append(
                f"Rows whose {names} is later than every label's get intervals from the errors of "
                "predicting forward in time. times= names another order."
            )
        return notes

    def _encode(self, X: Any, sample_domain: Any) -> tuple[EncodedTable, np.ndarray]:
        X, codes = self._read_new_rows(X, sample_domain)
        return self._with_passed(self._features.encode(X, codes), X, codes), codes

    def _term_scores(self, table: EncodedTable, codes: np.ndarray) -> np.ndarray:
        """Each member's own scores, of shape (members, rows, outputs)."""
        scores = []
        for rows in gen_batches(len(codes), _BATCH_SIZE):
            batch = table.take(rows)
            inputs = self._shared.read(batch, codes[rows]) if self._shared else batch
            scores.append([member.scores(inputs) for _, member in self._terms])
        return np.concatenate(scores, axis=1)

    def _blend(self, table: EncodedTable, codes: np.ndarray) -> np.ndarray:
        total = np.tensordot(
            [factor for factor, _ in self._terms], self._term_scores(table, codes), 1
        )
        return total + self._offsets + self._decision_offsets

    def _scores(self, X: Any, sample_domain: Any) -> np.ndarray:
        return self._blend(*self._encode(X, sample_domain))

    def _intervals(
        self, X: Any, sample_domain: Any, residuals: Residuals, coverage: float
    ) -> np.ndarray:
        table, codes = self._encode(X, sample_domain)
        predicted = self._blend(table, codes)[:, 0]
        intervals = residuals.interval(predicted, coverage)
        widths = np.full(len(predicted), -1.0)  # a row that is later by two dates gets the wider
        for later in self._later_rows:
            if len(rows := np.flatnonzero(later.mark(table))):
                own = later.residuals.interval(predicted[rows], coverage)
                is_wider = np.ptp(own, axis=1) > widths[rows]
                intervals[rows[is_wider]] = own[is_wider]
                widths[rows] = np.ptp(intervals[rows], axis=1)
        return intervals

    def _committee_scores(self, X: Any) -> list[tuple[float, np.ndarray]]:
        """The weight and the scores of each member, for target rows."""
        scores = self._term_scores(*self._encode(X, None))
        total = sum(factor for factor, _ in self._terms)
        return [
            (factor / total, total * own + self._offsets)
            for (factor, _), own in zip(self._terms, scores, strict=True)
        ]

    def _features_for_labeling(self, X: Any, sample_domain: Any) -> Any:
        return self._encode(X, sample_domain)[0].linear()

    @available_if(is_classifier)
    def decision_function(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """Return scores of shape (n_samples, n_classes), or (n_samples,) for two classes."""
        scores = self._scores(X, sample_domain)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """Return the label or outcome of each row, which by default is a target row."""
        scores = self._scores(X, sample_domain)
        scores = scores[:, 0] if scores.shape[1] == 1 else scores
        return pick_classes(scores, self.classes_) if is_classifier(self) else scores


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
