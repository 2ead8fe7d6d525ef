"""What the self-tuning estimators share: their fit, and their predictions."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from scipy.special import log_expit, log_softmax
from sklearn.base import is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from easyadapt._core import (
    Rows,
    ScoringModel,
    check_n_jobs,
    check_no_domain_column,
    column_names,
    count_rows,
    find_columns,
    make_rng,
    read_target_classes,
    split_domain_column,
    take_rows,
)
from easyadapt._features import SentenceEncoder, share_encoder
from easyadapt._resampling import per_class, relate
from easyadapt.auto._stacking import (
    Backend,
    CrossValidation,
    LabelShift,
    Scoring,
    Stack,
    TrainingSet,
    defaults,
    describe_labelers,
    explain,
    fit_stack,
    list_candidates,
    mix_with_sources_alone,
    read_class_prior,
    vote_for_lack_of_gold,
    workers,
)


class SelfTuning(ScoringModel):
    """Fits a stack of the members that a backend offers, and keeps the predictor that it builds."""

    __metadata_request__fit: ClassVar = dict.fromkeys(
        ("chosen", "groups", "times", "weak_labels"), True
    )
    _method_names = ("auto",)

    encoder: Any
    scoring: str | None
    n_jobs: int | None
    verbose: int
    random_state: Any
    _predictor: Any
    #: What ``scoring`` adds to the calibrated scores.
    _decision_offsets: np.ndarray | float

    def _make_backend(self, X: Any) -> Backend:
        raise NotImplementedError

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        sample_domain: Any = None,
        chosen: Any = None,
        groups: Any = None,
        times: Any = None,
        weak_labels: Any = None,
    ) -> Any:
        """Choose and fit a model for the target.

        Parameters
        ----------
        X : texts, data frame, array-like or sparse matrix with n_samples rows
            The rows of all domains, stacked.
        y : array-like of shape (n_samples,)
            Labels, missing (NaN or ``None``) on unlabelled target rows.
        sample_weight : array-like of shape (n_samples,), default=None
            Weight of each row, unlabelled ones included.
        sample_domain : array-like of shape (n_samples,), str or int, default=None
            Domain of each row.
        chosen : array-like of bool of shape (n_samples,), default=None
            True where a label was asked for by a model, not drawn at random. Such rows train,
            but never estimate an error, a calibration or a class proportion.
        groups : array-like of shape (n_samples,), default=None
            Each row's person, order or ticket. Estimates then hold for new groups.
        times : array-like of shape (n_samples,), default=None
            Each row's date or place in order. Estimates then hold for later rows. For both, and
            what is found without them, see :ref:`related-rows`.
        weak_labels : array-like of shape (n_samples,) or (n_samples, n_labelers), default=None
            For a classifier: imperfect labels from LLMs, rules or a crowd, a column for each, with
            a missing value where one abstains. ``y`` then holds the gold labels only. Give the gold
            rows their weak labels too, which is how each labeller's errors are learnt.

        Returns
        -------
        self
            The fitted estimator.
        """
        with self._unfitted_on_failure():
            per_row = {
                "chosen": chosen,
                "groups": groups,
                "times": times,
                "weak_labels": weak_labels,
            }
            X, rows = self._read_rows(X, y, sample_domain, sample_weight=sample_weight, **per_row)
            labelers, notes = describe_labelers(rows)
            rows, on_the_vote = vote_for_lack_of_gold(rows, read_target_classes(self))
            self._fit_rows(X, rows)
        self.decisions_[:0] = notes + on_the_vote
        if is_classifier(self):
            self.labelers_ = labelers
        return self

    def _fit_rows(self, X: Any, rows: Rows) -> None:
        rows, scoring, class_prior = self._read_goal(rows)
        fold_rng, rng = make_rng(self.random_state), make_rng(self.random_state)
        X, rows, notes = _usable_rows(X, rows)

        backend = self._make_backend(X)
        training = backend.fit_features(X, rows, rng)
        with workers(self.n_jobs, self.verbose) as run:
            cv = CrossValidation(
                training.rows,
                scoring,
                run,
                fold_rng,
                reserved=training.reserved,
                least_offset_sd=0.0 if class_prior is None else defaults.OFFSET_SD_FOR_LABEL_SHIFT,
                relabeller=training.relabeller,
            )
            families = backend.prefit_families(cv, rng)
            stack = fit_stack(cv, families, class_prior)
            if backend.mixes_with_sources_alone:
                stack = mix_with_sources_alone(stack, families, class_prior)
            self._predictor = backend.fit_predictor(stack)

        self._decision_offsets = stack.decision_offsets
        self.candidates_ = list_candidates(stack)
        self.decisions_ = [*backend.notes, *notes, *explain(stack)]
        if is_classifier(self):
            self._describe_classes(training, scoring, stack.class_prior, stack.shift)
        _warn(stack)

    def _read_goal(self, rows: Rows) -> tuple[Rows, Scoring, np.ndarray | None]:
        """Check the parameters. The rows come back with the target's classes, if those differ."""
        check_n_jobs(self.n_jobs)
        if not isinstance(self.verbose, Integral) or self.verbose < 0:
            raise ValueError(f"verbose must be an integer >= 0; got {self.verbose!r}.")
        if of_target := rows.for_target(read_target_classes(self)):
            rows = replace(rows, target_classes=of_target.classes)
        scoring = Scoring.read(self.scoring, of_target or rows, getattr(self, "pos_label", None))
        return (
            rows,
            scoring,
            read_class_prior(getattr(self, "class_prior", None), of_target or rows),
        )

    def _describe_classes(
        self,
        training: TrainingSet,
        scoring: Scoring,
        class_prior: np.ndarray | None,
        shift: LabelShift | None,
    ) -> None:
        self.classes_ = np.asarray(training.rows.classes)
        self.class_mapping_, self.class_prior_ = training.class_mapping, class_prior
        self.pool_shares_ = shift and shift.proportions
        self.pool_mismatch_ = bool(shift and shift.is_shifted)
        self.__dict__.pop("pos_label_", None)
        if scoring.name == "f1":
            self.pos_label_ = self.classes_.tolist()[scoring.positive]

    @property
    def column_kinds_(self) -> dict[str, str]:
        """For a table, how each column was read.

        That is "number", "category", "date", "text" or "vector"; or ignored, as "identifier" or
        "constant".
        """
        if (kinds := self._predictor.column_kinds) is None:
            raise AttributeError("Only a model that has read a table has column_kinds_.")
        return kinds

    @property
    def _domain_name(self) -> str | None:
        names = self._numbered_columns or list(getattr(self, "feature_names_in_", ()))
        position = self._domain_position
        return str(names[position]) if names and position is not None else None

    def _split_later_input(self, X: Any, sample_domain: Any) -> tuple[Any, Any]:
        """Unlike a linear model's, a table's columns may come in any order."""
        if not (self._predictor.matches_by_name and column_names(X := self._as_later_rows(X))):
            return super()._split_later_input(X, sample_domain)
        if (name := self._domain_name) is None:
            return X, sample_domain
        position, *others = find_columns(column_names(X), [name, *self.column_kinds_])
        if position is None and sample_domain is None:
            check_no_domain_column(X, others, self.domains_, name)
        return split_domain_column(X, position, sample_domain)

    def _read_features(self, X: Any, sample_domain: Any) -> tuple[Any, Any]:
        check_is_fitted(self)
        X, sample_domain = self._split_later_input(X, sample_domain)
        codes = self._encode_domains(sample_domain, count_rows(X))
        return self._predictor.transform(X, codes), sample_domain

    def _scores(self, X: Any, sample_domain: Any) -> np.ndarray:
        features, codes = self._read_new_rows(X, sample_domain)
        return self._predictor.scores(features, codes)

    def _committee_scores(self, X: Any) -> list[tuple[float, np.ndarray]]:
        """For active learning: the weight and the scores of each member, on target rows."""
        members = self._predictor.member_scores(*self._read_new_rows(X, None))
        total = sum(factor for factor, _ in members)
        return [(f / total, total * scores + self._predictor.offsets) for f, scores in members]

    @available_if(is_classifier)
    def predict_proba(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """Predict calibrated probabilities.

        Parameters
        ----------
        X : texts, data frame, array-like or sparse matrix with n_samples rows
            New rows, in the form that ``fit`` saw.
        sample_domain : array-like of shape (n_samples,), str or int, default=None
            Domain of each row. By default the target.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of ``classes_``. With several labels per row, each column is the
            probability that the row has that label.
        """
        return np.exp(self.predict_log_proba(X, sample_domain=sample_domain))

    @available_if(is_classifier)
    def predict_log_proba(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """Predict the logarithms of calibrated probabilities.

        Parameters
        ----------
        X : texts, data frame, array-like or sparse matrix with n_samples rows
            New rows, in the form that ``fit`` saw.
        sample_domain : array-like of shape (n_samples,), str or int, default=None
            Domain of each row. By default the target.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of ``classes_``.
        """
        scores = self._scores(X, sample_domain) - self._decision_offsets
        return log_expit(scores) if self._is_multilabel else log_softmax(per_class(scores), axis=1)

    @available_if(is_regressor)
    def predict_interval(
        self, X: Any, coverage: float = 0.9, *, sample_domain: Any = None
    ) -> np.ndarray:
        """Predict a conformal interval for each target row.

        The widths come from the held-out errors on the randomly labelled target rows, and follow
        the prediction if those errors do. The two sides may differ, and stop at a natural limit
        such as zero. The guarantee is for the rows on the whole, not for each kind of row.

        Parameters
        ----------
        X : texts, data frame, array-like or sparse matrix with n_samples rows
            New rows, in the form that ``fit`` saw.
        coverage : float, default=0.9
            The proportion of new outcomes that should lie within their intervals.
        sample_domain : array-like of shape (n_samples,), str or int, default=None
            Domain of each row. By default the target.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and upper ends.
        """
        features, codes = self._read_new_rows(X, sample_domain)
        if self.target_domain_ is not None and np.any(codes != len(self.domains_) - 1):
            raise ValueError(
                f"The errors were measured on the target {self.target_domain_!r} alone, so there "
                "are no intervals for rows of other domains. Pass only target rows."
            )
        predicted = self._predictor.scores(features, codes)[:, 0]
        return self._predictor.intervals(features, predicted, coverage)

    def set_params(self, **params: Any) -> Any:
        """Set parameters.

        A fitted model follows ``encoder`` to a new folder, without a refit.

        Parameters
        ----------
        **params : dict
            Parameter names and their new values.

        Returns
        -------
        self
            This estimator.
        """
        super().set_params(**params)
        if self.__sklearn_is_fitted__() and any(name.startswith("encoder") for name in params):
            texts = getattr(self._predictor.features, "texts", {})
            for text in texts.values() if self.encoder is not None else ():
                if isinstance(text.encoder_, SentenceEncoder):
                    text.encoder_._follow(self.encoder)
        return self

    def __sklearn_clone__(self) -> Any:
        shared = {
            name: vars(self)[name] for name in ("encoder", "source_model") if name in vars(self)
        }
        without_them = object.__new__(type(self))
        without_them.__dict__ = vars(self) | dict.fromkeys(shared)
        twin = super(SelfTuning, without_them).__sklearn_clone__()
        vars(twin).update(shared)
        twin.encoder = share_encoder(self.encoder)
        return twin

    def _forget_fit(self) -> None:
        super()._forget_fit()
        self.__dict__.pop("_predictor", None)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_predictor")


def _usable_rows(X: Any, rows: Rows) -> tuple[Any, Rows, list[str]]:
    """The rows that have some weight, with those that belong together; and notes on the latter."""
    if not (used := rows.weights > 0).all():
        X, rows = take_rows(X, used), rows.subset(used)
    return X, *relate(X, replace(rows, weights=rows.weights / rows.weights[rows.labeled].mean()))


def _warn(stack: Stack) -> None:
    rows = stack.cv.rows
    if stack.shift and stack.shift.is_shifted and not rows.is_voted:
        warnings.warn(
            "The unlabelled rows seem to have other class proportions (pool_shares_) than the "
            "model is fitted for (class_prior_), and were treated accordingly."
            + " If new rows will be like those, give their proportions as class_prior=."
            * stack.shift.is_clear
            + " Choosing rows from a small set can cause this, and calls for no change."
            * bool(rows.chosen.any()),
            stacklevel=4,
        )
    if not stack.cv.is_on_target and (rows.chosen & rows.is_target).any():
        warnings.warn(
            "All or nearly all target labels are chosen, so the target's error, class proportions "
            "and calibration cannot be estimated. Also label some target rows drawn at random.",
            stacklevel=4,
        )
    if not all(term.member.converged_ for term in stack.terms):
        warnings.warn(
            "The solver did not converge for a model in the result. Rescale the features.",
            ConvergenceWarning,
            stacklevel=4,
        )
