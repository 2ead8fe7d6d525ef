"""The estimators that adapt a fitted model."""

from contextlib import suppress
from copy import copy
from typing import Any, TypeVar

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from easyadapt._core import (
    TARGET,
    Rows,
    count_rows,
    make_rng,
    meta,
    read_rows,
    read_target_classes,
)
from easyadapt._features import is_raw_text
from easyadapt.auto._base import SelfTuning
from easyadapt.auto._pretrained import (
    ASSUMPTION,
    Probe,
    SourceFormat,
    Watch,
    describe_source_mapping,
    follow_source_model,
    make_backend,
    query_training_rows,
)
from easyadapt.auto._stacking import Scoring

Self = TypeVar("Self", bound="ModelAdapt")


class ModelAdapt(SelfTuning):
    target_domain = domain_column = None
    handle_unknown = "error"
    #: Printed with every result that rests on held-out rows.
    _assumption = ASSUMPTION

    source_model: Any
    _source_format: SourceFormat
    _watch: Watch
    #: While it is detached: what will test a source model.
    _probe: Probe | None = None

    def _read_rows(self, X: Any, y: Any, sample_domain: Any, **per_row: Any) -> tuple[Any, Rows]:
        """Return ``X`` as it was given, since that is how the source model gets it."""
        self._forget_fit()
        X = self._as_first_rows(X)
        self._split_first_input(X, None)
        n_rows, self.target_domain_ = count_rows(X), meta.only_domain(sample_domain, count_rows(X))
        rows = read_rows(
            n_rows,
            np.full(n_rows, np.nan) if y is None else y,
            TARGET,
            task=meta.task_of(self),
            unlabeled_label=self.unlabeled_label,
            estimator=self,
            **per_row,
        )
        self.domains_ = np.array([self.target_domain_])
        return X, rows

    def _reads_as_table(self, X: Any) -> bool:
        return not is_raw_text(X)

    def _fit_rows(self, X: Any, rows: Rows) -> None:
        # Predictions may be paid for, so a mistake is refused first.
        Scoring.read(None if self.scoring == "f1" else self.scoring, rows)
        X, rows, self._source_format, self._watch = query_training_rows(
            self.source_model, X, rows, read_target_classes(self), make_rng(self.random_state)
        )
        if rows.labeled.sum() < 2:
            self._follow_source_model(X, rows)
        else:
            super()._fit_rows(X, rows)
        if not self._predictor.uses_source:
            notes = ["Held-out rows did better without the source model, so it is left out."]
        else:
            mapping, notes = describe_source_mapping(rows, self._source_format)
            notes += [self._assumption] * bool(self.candidates_)
            if is_classifier(self):
                self.class_mapping_ = mapping
        self.decisions_[-2:-2] = notes  # before the advice and the outcome

    def _make_backend(self, X: Any) -> Any:
        return make_backend(X, self._source_format, self.encoder, self.verbose, self.random_state)

    def _follow_source_model(self, X: Any, rows: Rows) -> None:
        """Without two labels nothing can be held out, so the predictions stand as they are."""
        _, scoring, class_prior = self._read_goal(rows)
        backend = self._make_backend(X)
        training = backend.fit_features(X, rows, make_rng(self.random_state))
        found = follow_source_model(training.rows, self._source_format, scoring, class_prior)
        self._predictor = backend.follow_source(
            found.member, found.offsets + found.decision_offsets
        )
        self._decision_offsets, self.candidates_ = found.decision_offsets, []
        self.decisions_ = [
            *backend.notes,
            "With fewer than 2 labels, it predicts as the source model does.",
            "Next: label at least 10 rows drawn at random, and better 100.",
        ]
        if is_classifier(self):
            self._describe_classes(training, scoring, found.class_prior, found.shift)

    def _read_features(self, X: Any, sample_domain: Any) -> tuple[Any, Any]:
        features, sample_domain = super()._read_features(X, sample_domain)
        if self._predictor.uses_source:
            features = self._predictor.add_source(
                features, self._predict_by_source(self._as_later_rows(X))
            )
        return features, sample_domain

    def _predict_by_source(self, X: Any) -> np.ndarray:
        if self._probe is not None:
            raise ValueError("This adapter is detached. Use adapter.attach(source_model) instead.")
        return self._watch.predict(self.source_model, X, self._query)

    def _query(self, X: Any) -> np.ndarray:
        return self._source_format.query(self.source_model, X)

    def detach(self: Self, X: Any) -> Self:
        """Return the adapter without its source model, to be saved alone.

        Parameters
        ----------
        X : texts, data frame, array-like or sparse matrix
            A few dozen varied rows. The result keeps their columns that ``fit`` saw, with the
            source model's predictions, for :meth:`attach` to check. Use this customer's rows, or
            made-up ones.

        Returns
        -------
        estimator
            A copy whose ``source_model`` is ``None``.
        """
        check_is_fitted(self)
        if not count_rows(X := self._as_later_rows(X)):
            raise ValueError("X has no rows, so attach could check nothing. Give a few dozen.")
        probe = Probe.to_store(X, self._predict_by_source(X), self._source_format.columns)
        if probe.count_changed(self._query):
            raise ValueError(
                "source_model's predictions changed on a second call. It may be random, or depend "
                "on categories that these rows do not use, which a part does not store. Seed it, "
                "give rows that use every category, or save the adapter whole."
            )
        return self._with_source(None, probe)

    def attach(self: Self, source_model: Any) -> Self:
        """Join a detached adapter to its source model again.

        Parameters
        ----------
        source_model : object
            The fitted model. It is refused unless it predicts as it did for the rows given to
            :meth:`detach`.

        Returns
        -------
        estimator
            A copy that can predict.
        """
        if self._probe is None:
            raise ValueError("This adapter is not detached. To change its source_model, refit it.")
        whole = self._with_source(source_model, None)
        if n_changed := self._probe.count_changed(whole._predict_by_source):
            raise ValueError(
                f"This source_model's predictions for {n_changed} of the "
                f"{len(self._probe.predictions)} rows given to detach differ from those of the "
                "model that the adapter was fitted on. Attach that one, or fit the adapter again."
            )
        return whole

    def _with_source(self: Self, source_model: Any, probe: Probe | None) -> Self:
        twin = copy(self)
        twin.source_model, twin._watch, twin._probe = source_model, Watch(source_model), probe
        return twin

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters.

        Parameters
        ----------
        deep : bool, default=True
            Include the encoder's. Never those of ``source_model``, which does not change.

        Returns
        -------
        dict
            Parameter names and their values.
        """
        parameters = super().get_params(deep)
        return {k: value for k, value in parameters.items() if not k.startswith("source_model__")}

    def set_params(self, **params: Any) -> Any:
        """Set parameters.

        With another ``source_model``, the adapter must be fitted again.

        Parameters
        ----------
        **params : dict
            Parameter names and their new values.

        Returns
        -------
        self
            This estimator.
        """
        if inner := [name for name in params if name.startswith("source_model__")]:
            raise ValueError(f"The source_model is never changed, so {inner[0]} cannot be set.")
        if params.get("source_model", self.source_model) is not self.source_model:
            self._forget_fit()
        return super().set_params(**params)

    def _forget_fit(self) -> None:
        super()._forget_fit()
        for name in "_watch", "_probe":
            self.__dict__.pop(name, None)

    def __getstate__(self) -> dict[str, Any]:
        """Of the watch, a file holds only whether the source model had changed by then."""
        state = super().__getstate__()
        if state.pop("_watch", None):
            state["_source_has_changed"] = False
            with suppress(ValueError):  # a model that fails now may work again once it is loaded
                state["_source_has_changed"] = self._watch.has_changed(
                    self.source_model, self._query
                )
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.__sklearn_is_fitted__():
            self._watch = Watch(self.source_model, self.__dict__.pop("_source_has_changed", False))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


class ModelAdaptClassifier(ClassifierMixin, ModelAdapt):
    """Adapt a fitted classifier to the target, without the rows that it was fitted on.

    ``X`` is the target's raw text, table or vectors, and ``y`` its labels, of which any or all may
    be missing. The source model's predictions are mapped onto the target's classes, corrected by
    its labels, and averaged with models of the target's rows, by how each does on held-out ones. On
    text those models also learn from its predictions for the unlabelled rows.

    Parameters
    ----------
    source_model : fitted object with ``predict_proba``, ``decision_function`` or ``predict``
        The first of those is called with rows of ``X`` as you gave them: in a fit, once for each
        distinct row, up to 1,000 at a time, and for at most 3,000 unlabelled rows. It is never
        refitted, copied or changed, and must not have been trained on the labelled rows. Its
        ``classes_`` name its columns; see :ref:`source-models`.
    target_classes : array-like, default=None
        The classes that the target can take. By default the source model's and those in ``y``,
        unless ``y`` shows two or more classes and none of the source model's names.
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
    class_prior : array-like of shape (n_classes,) or dict of {class: proportion}, default=None
        The class proportions where the model will run, in sorted class order. By default those of
        the labelled target rows, so give it when they are no random sample.
    unlabeled_label : str or number, default=None
        A label that marks unlabelled rows, such as -1, besides NaN and ``None``.
    n_jobs : int, default=None
        How many fits run side by side, in threads unless joblib is configured otherwise. The result
        does not depend on it.
    verbose : int, default=0
        Above 0, draw a progress bar.
    random_state : int, RandomState instance or None, default=0
        Seeds the folds and every model that is tried.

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
        Where each of the source model's classes went; ``None`` if that model is left out.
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
    n_features_in_ : int
        Number of columns seen in ``fit``. Absent for a list of texts.
    feature_names_in_ : ndarray of str
        Their names, if ``X`` had any.

    See Also
    --------
    AutoAdaptClassifier : For text and vectors, when you have the source's rows.
    EnsembleAdaptClassifier : For tables, when you have the source's rows.
    easyadapt.model_selection.compare_methods : Whether adapting helps on your data.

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

    ``X`` is the target's raw text, table or vectors, and ``y`` its outcomes, of which any or all
    may be missing. The source model's predictions, which may be in other units, are corrected by
    those outcomes and averaged with models of the target's rows, by how each does on held-out ones.

    Parameters
    ----------
    source_model : fitted object with ``predict``
        It is called with rows of ``X`` as you gave them: in a fit, once for each distinct labelled
        row, up to 1,000 at a time. It is never refitted, copied or changed, and must not have been
        trained on the labelled rows. See :ref:`source-models`.
    encoder : str, object or transformer, default=None
        Adds pretrained sentence vectors to the features of raw text: a sentence-transformers
        model's name or folder, an object with ``encode(list_of_str)``, or a transformer such as
        :class:`SentenceEncoder`. At ``None``, nothing is downloaded.
    scoring : str, default=None
        What you will judge by. With ``"neg_mean_absolute_error"`` or
        ``"neg_median_absolute_error"``, models are chosen by absolute errors and centred on the
        median. ``None``, ``"neg_mean_squared_error"``, ``"neg_root_mean_squared_error"`` and
        ``"r2"`` all mean squared errors.
    unlabeled_label : str or number, default=None
        A label that marks unlabelled rows, such as -1, besides NaN and ``None``.
    n_jobs : int, default=None
        How many fits run side by side, in threads unless joblib is configured otherwise. The result
        does not depend on it.
    verbose : int, default=0
        Above 0, draw a progress bar.
    random_state : int, RandomState instance or None, default=0
        Seeds the folds and every model that is tried.

    Attributes
    ----------
    decisions_ : list of str
        What was tried, what helped and what to do next, in words.
    candidates_ : list of dict
        Each model evaluated in full, with its ``"family"``, hyperparameters, held-out error (NaN if
        it was not measured) and ``"weight"`` in the result. ``pandas.DataFrame`` takes it.
    n_features_in_ : int
        Number of columns seen in ``fit``. Absent for a list of texts.
    feature_names_in_ : ndarray of str
        Their names, if ``X`` had any.

    See Also
    --------
    AutoAdaptRegressor : For text and vectors, when you have the source's rows.
    EnsembleAdaptRegressor : For tables, when you have the source's rows.
    easyadapt.model_selection.compare_methods : Whether adapting helps on your data.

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
