"""Linear models that choose how to adapt by themselves."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from easyadapt._core import (
    Domain,
    LinearModel,
    Rows,
    check_flag,
    check_memory,
    check_model_size,
    count_rows,
    meta,
)
from easyadapt._features import (
    RecordFeatures,
    TunedFeatures,
    check_tunable,
    choose_text_features,
)
from easyadapt._resampling import make_folds, may_train
from easyadapt.auto import _defaults as defaults
from easyadapt.auto._base import Features, SelfTuning
from easyadapt.auto._cross_validation import CrossValidation
from easyadapt.auto._feature_priors import discount_misled_network, discount_weak_features
from easyadapt.auto._fine_tuning import TunedEncoder, fine_tune
from easyadapt.auto._first_labels import mix_with_source_model
from easyadapt.auto._linear_members import list_linear_members
from easyadapt.auto._member import Family, Labels
from easyadapt.auto._members import LinearMember, add_networks, sum_weights
from easyadapt.auto._outliers import find_outlying_rows
from easyadapt.auto._report import describe_columns
from easyadapt.auto._sources import screen_sources
from easyadapt.auto._stack import Stack, fit_stack
from easyadapt.auto._views import View, as_matrix, make_views

#: At its peak a fit holds about this many models' weights, in single precision.
_MODELS_AT_ONCE = 8


@dataclass(frozen=True)
class _Matrices:
    views: list[View]
    sources: tuple[int, ...]  # that passed the screening
    width: int
    tuned: TunedEncoder | None


class _AutoAdapt(SelfTuning, LinearModel):
    fine_tune: bool
    preprocessor_: Any
    _scores = LinearModel._linear_scores

    def _fit_preprocessor(self, X: Any, rows: Rows | None) -> Any:
        self.__dict__.pop("column_kinds_", None)
        check_flag("fine_tune", self.fine_tune)
        if self.fine_tune:
            check_tunable(self.encoder)
        own = self.preprocessor is None and choose_text_features(X, self.encoder, self.verbose)
        if not own and self.encoder is not None:
            raise ValueError(
                "encoder= adds to the features made from raw text, so X must hold at least one "
                "column of text and preprocessor must be None. To combine vectors with features of "
                "your own, put easyadapt.SentenceEncoder in a FeatureUnion or ColumnTransformer."
            )
        if not own or rows is None:
            return super()._fit_preprocessor(X, rows)
        self.preprocessor_, self._preprocessed = own, None
        X = own.fit_transform(X, domains=rows.codes, identifier=rows.identifier)
        if isinstance(own, RecordFeatures):
            self.column_kinds_ = own.kinds_
        return X

    def _read_features(self, X: Any, sample_domain: Any) -> tuple[Any, Any]:
        if not hasattr(self, "column_kinds_"):
            return super()._read_features(X, sample_domain)
        X, sample_domain = self._split_later_input(X, sample_domain)
        codes = self._encode_domains(sample_domain, count_rows(X))
        return self.preprocessor_.transform(X, domains=codes), sample_domain

    def _text_features(self) -> list[Any]:
        return list(getattr(self.preprocessor_, "texts", {}).values())

    def _make_features(self, X: Any, rows: Rows, rng: np.random.Generator) -> Features:
        reserved, notes = np.zeros(len(rows.codes), dtype=bool), []
        if hasattr(self.preprocessor, "fit") and meta.needs_labels(self.preprocessor):
            reserved = _rows_for_preprocessor(rows, rng)
            notes.append(
                f"The preprocessor needs labels, so it learnt from {reserved.sum():,} rows that "
                "were never held out."
            )
        raw, X = X, self._fit_preprocessor(X, rows.without_labels(~reserved) if notes else rows)
        if hasattr(self, "column_kinds_"):
            notes.append(describe_columns(self.column_kinds_))
        X, blocks = self._check_features(X), getattr(self.preprocessor_, "blocks_", {})
        n_outputs = rows.n_outputs
        check_model_size(len(rows.domains), X.shape[1], n_outputs)
        X = as_matrix(X)
        if not blocks and (outlying := find_outlying_rows(X, rows)).any():
            X, rows, reserved = X[~outlying], rows.subset(~outlying), reserved[~outlying]
            notes.append(
                f"{outlying.sum()} row{'s' * int(outlying.sum() > 1)} held a value far beyond "
                "the rest of its column, and played no part. If it is a code for a gap, fill it in."
            )
        views = make_views(X, rows, blocks)
        n_columns = X.shape[1] + _MODELS_AT_ONCE / 2 * sum(len(view.columns) for view in views)
        check_memory(
            f"Self-tuning with {len(rows.domains)} domains, {X.shape[1]} features and {n_outputs} "
            "outputs",
            8 * (len(rows.domains) + 1) * n_columns * n_outputs,
            "Use fewer features, or merge small domains.",
        )
        features = self._map_classes(
            Features(None, rows, reserved, tuple(notes)), partial(_score_by_sources, views)
        )
        views = [replace(view, rows=features.rows) for view in views]
        sources, findings = screen_sources(views)
        is_left_out, tuned = ~rows.is_target & ~np.isin(rows.codes, sources), None
        if self.fine_tune:
            encoder, texts = self._text_features()[0].encoder_, self.preprocessor_.read_texts(raw)
            labels, seed = Labels.of(features.rows, features.relabeller), int(rng.integers(2**31))
            tuned = fine_tune(encoder, texts, rows, labels, ~is_left_out, seed)
            is_left_out |= tuned.reserved
        return replace(
            features,
            data=_Matrices(views, sources, X.shape[1], tuned),
            reserved=features.reserved | is_left_out,
            notes=(*features.notes, *findings),
        )

    def _list_members(
        self, features: Features, cv: CrossValidation, rng: np.random.Generator
    ) -> list[Family]:
        data = features.data
        families = list_linear_members(data.views, data.sources, data.tuned)
        return [discount_misled_network(cv, own) for own in discount_weak_features(cv, families)]

    def _fit_stack(
        self, cv: CrossValidation, families: list[Family], class_prior: np.ndarray | None
    ) -> Stack:
        return mix_with_source_model(fit_stack(cv, families, class_prior), families, class_prior)

    def _keep(self, stack: Stack, features: Features) -> list[str]:
        data, notes = features.data, list[str]()
        linear = [term for term in stack.terms if isinstance(term.member, LinearMember)]
        weights = sum_weights(linear, features.rows, data.width)
        if data.tuned is not None:
            weights, networks, notes = add_networks(weights, stack.terms, data.tuned)
            if networks:
                self.preprocessor_ = TunedFeatures(self.preprocessor_, networks)
        weights[..., -1] += stack.offsets + stack.decision_offsets
        self._weights = weights
        return notes


def _score_by_sources(views: list[View], rows: Rows, tested: np.ndarray) -> np.ndarray:
    """What each view's first member, untuned, makes of some rows when it has these labels alone."""
    scores = []
    for view in (replace(own, rows=rows, cache={}) for own in views):
        member = list_linear_members([view], tuple(range(rows.n_sources)))[0].member
        scores.append(member.fit(view, Labels.of(rows)).scores(view, tested))
    return np.sum(scores, axis=0)


def _rows_for_preprocessor(rows: Rows, rng: np.random.Generator) -> np.ndarray:
    """The labelled rows that no fold will need: the sources', or else half of all."""
    tested = rows.testable
    if tested.sum() < defaults.FEWEST_TO_VALIDATE:
        tested = rows.labeled
    n_others, tested = np.sum(rows.labeled & ~tested), np.flatnonzero(tested)
    if n_others < len(tested) and len(tested) > 3:
        tested = make_folds(rows, tested, 2, rng)[-1].test
    reserved = rows.labeled & may_train(rows, tested)
    if not reserved.any():
        raise ValueError(
            "This preprocessor needs labels, but no labelled row can be spared from the held-out "
            "ones. Use one that needs no labels, or label more rows."
        )
    return reserved


class AutoAdaptClassifier(ClassifierMixin, _AutoAdapt):
    """A linear classifier for the target that needs no settings, for text and vectors.

    It takes raw text, a frame with columns of text, or numeric features. It tries several kinds of
    linear model, how much each shares with the sources, and self-training on the unlabelled rows.
    It cross-validates each on the labelled target rows, and averages them by that evidence,
    starting from a strong default. The result is one linear model, with calibrated log-odds.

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
        while ``predict_proba`` stays calibrated. With ``None``, ``"accuracy"``,
        ``"neg_log_loss"``, ``"neg_brier_score"``, ``"roc_auc"`` or ``"average_precision"``,
        ``predict`` is the most probable class.
    pos_label : str or number, default=None
        The class that ``scoring="f1"`` is about. By default 1, ``True`` or "yes", or else the
        rarer class; ``pos_label_`` says which.
    target_classes : array-like, default=None
        The classes that the target can take; the sources' are then mapped onto them. By default
        those of all domains, unless the target's labels show two or more classes and none of the
        sources' names. See :ref:`own-classes`.
    class_prior : array-like of shape (n_classes,) or dict of {class: share}, default=None
        The class shares where the model will run, in sorted class order. By default those of
        the labelled target rows, so give it when they are no random sample.
    n_jobs : int, default=None
        How many fits run side by side, in threads unless joblib is configured otherwise. The
        result does not depend on it.
    verbose : int, default=0
        Above 0, draw a progress bar.
    random_state : int, RandomState instance or None, default=0
        Seeds the folds.
    target_domain, domain_column, preprocessor, unlabeled_label, handle_unknown
        See :ref:`convention-parameters`.

    Attributes
    ----------
    decisions_ : list of str
        What was tried, what helped and what to do next, in words.
    candidates_ : list of dict
        Each model evaluated in full, with its ``"family"``, settings, held-out error (NaN if it was
        not measured) and ``"weight"`` in the result. ``pandas.DataFrame`` takes it.
    class_mapping_ : dict of {source class: {target class: share}} or None
        Where each source class went, if the target has classes of its own or lists them.
    class_prior_ : ndarray of shape (n_classes,) or None
        The class shares that the model was fitted for; ``None`` with several labels per row.
    pool_shares_ : ndarray of shape (n_classes,) or None
        The estimated class shares of the unlabelled rows, if there are any.
    pool_mismatch_ : bool
        Whether those clearly differ from ``class_prior_``; ``fit`` then warns.
    preprocessor_ : transformer or None
        Makes the features that ``coef_`` refers to, and names them in ``get_feature_names_out``.
    column_kinds_ : dict of {str: str}
        For a frame with text: how each column was read, as in :class:`EnsembleAdaptClassifier`.
    classes_, domains_, target_domain_
        As in :class:`EasyAdaptClassifier`.

    Examples
    --------
    >>> from easyadapt import AutoAdaptClassifier
    >>> from easyadapt.datasets import make_shifted_domains
    >>> X, y, sample_domain = make_shifted_domains(random_state=0)
    >>> model = AutoAdaptClassifier().fit(X, y, sample_domain=sample_domain)
    >>> model.predict_proba(X[-3:]).shape
    (3, 2)
    >>> print(model.decisions_[-1])
    Of ... models tried, the result averages ...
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
    """A linear regressor for the target that needs no settings, for text and vectors.

    It works as :class:`AutoAdaptClassifier` does, without guessing labels. With many domains and
    no target, it is tuned for all of them.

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
        How many fits run side by side, in threads unless joblib is configured otherwise. The
        result does not depend on it.
    verbose : int, default=0
        Above 0, draw a progress bar.
    random_state : int, RandomState instance or None, default=0
        Seeds the folds.
    target_domain, domain_column, preprocessor, unlabeled_label, handle_unknown
        See :ref:`convention-parameters`.

    Attributes
    ----------
    decisions_, candidates_, domains_, target_domain_, preprocessor_, column_kinds_
        As in :class:`AutoAdaptClassifier`.

    Examples
    --------
    >>> from easyadapt import AutoAdaptRegressor
    >>> from easyadapt.datasets import make_shifted_domains
    >>> X, y, sample_domain = make_shifted_domains(task="regression", random_state=0)
    >>> model = AutoAdaptRegressor().fit(X, y, sample_domain=sample_domain)
    >>> model.coef_.shape == (X.shape[1],)
    True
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
