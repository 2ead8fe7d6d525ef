"""What the self-tuning estimators share: their fit, and their probabilities."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from scipy.special import log_expit, log_softmax
from sklearn.base import is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from easyadapt._core import (
    DomainEstimator,
    Rows,
    as_floats,
    check_n_jobs,
    count_rows,
    list_values,
    make_rng,
    read_target_classes,
    take_rows,
)
from easyadapt._features import SentenceEncoder, TextFeatures, share_encoder
from easyadapt._resampling import Residuals, natural_limits, per_class, relate
from easyadapt.auto import _defaults as defaults
from easyadapt.auto._blend import Blend
from easyadapt.auto._class_mapping import Relabeller, describe_mapping
from easyadapt.auto._cross_validation import CrossValidation
from easyadapt.auto._member import Family, Labels
from easyadapt.auto._outliers import find_outlying_outcomes
from easyadapt.auto._parallel import workers
from easyadapt.auto._report import explain, list_candidates
from easyadapt.auto._scoring import Scoring
from easyadapt.auto._stack import Stack, fit_stack


@dataclass(frozen=True)
class Features:
    """The training rows as an estimator's members read them."""

    data: Any
    rows: Rows  # without any that were left out
    #: Rows whose labels the features have seen, or that mislead: they are never held out.
    reserved: np.ndarray | bool = False
    notes: tuple[str, ...] = ()  # for the report
    relabeller: Relabeller | None = None


class SelfTuning(DomainEstimator):
    """Runs the stack. A subclass makes features, lists its members, and keeps the result."""

    __metadata_request__fit: ClassVar = {"chosen": True, "groups": True, "times": True}

    encoder: Any
    scoring: str | None
    n_jobs: int | None
    verbose: int
    random_state: Any
    #: What ``scoring`` adds to the calibrated scores.
    _decision_offsets: np.ndarray | float
    _residuals: Residuals | None

    def _make_features(self, X: Any, rows: Rows, rng: np.random.Generator) -> Features:
        """Fit the features to rows that all have some weight."""
        raise NotImplementedError

    def _list_members(
        self, features: Features, cv: CrossValidation, rng: np.random.Generator
    ) -> list[Family]:
        raise NotImplementedError

    def _fit_stack(
        self, cv: CrossValidation, families: list[Family], class_prior: np.ndarray | None
    ) -> Stack:
        return fit_stack(cv, families, class_prior)

    def _keep(self, stack: Stack, features: Features) -> list[str]:
        """Store the fitted members and the offsets, and return any notes for the report."""
        raise NotImplementedError

    def _scores(self, X: Any, sample_domain: Any) -> np.ndarray:
        """A column for each output, with the decision offsets."""
        raise NotImplementedError

    def _text_features(self) -> list[TextFeatures]:
        raise NotImplementedError

    def set_params(self, **params: Any) -> Any:
        """Set parameters. A fitted model follows ``encoder`` to a new folder, without a refit."""
        super().set_params(**params)
        if hasattr(self, "decisions_") and any(name.startswith("encoder") for name in params):
            for text in self._text_features() if self.encoder is not None else ():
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
            but never estimate an error, a calibration or a class share.
        groups : array-like of shape (n_samples,), default=None
            Each row's person, order or ticket. Estimates then hold for new groups.
        times : array-like of shape (n_samples,), default=None
            Each row's date or place in order. Estimates then hold for later rows. For both, and
            what is found without them, see :ref:`related-rows`.

        Returns
        -------
        self
        """
        with self._unfitted_on_failure():
            check_n_jobs(self.n_jobs)
            if not isinstance(self.verbose, Integral) or self.verbose < 0:
                raise ValueError(f"verbose must be an integer >= 0; got {self.verbose!r}.")
            per_row = {"chosen": chosen, "groups": groups, "times": times}
            X, rows = self._read_rows(X, y, sample_domain, sample_weight=sample_weight, **per_row)
            vars(self).pop("pos_label_", None)
            if is_classifier(self):
                self.class_mapping_: dict[Any, dict[Any, float]] | None = None
            stack = self._fit_rows(X, rows)
        if stack is not None:
            _warn(stack)
        return self

    def _map_classes(
        self, features: Features, score: Callable[[Rows, np.ndarray], np.ndarray]
    ) -> Features:
        """Put the sources' labels in the target's own classes; see ``Relabeller.fit``."""
        rows = features.rows
        if (classes := rows.target_classes) is None:
            return features
        self.classes_, own, in_source = classes, rows.with_classes(classes), ~rows.is_target
        if not in_source.any():
            return replace(features, rows=own)
        relabeller = Relabeller.fit(rows, classes, score)
        mapping = relabeller.mapping(rows.weights)
        if not mapping.any():
            raise ValueError(
                "No source class has a name in target_classes, and no target label shows what it "
                "maps to. Label some target rows of each class."
            )
        self.class_mapping_, notes = describe_mapping(mapping, relabeller.source_classes, classes)
        y, is_unmapped = Labels.of(own).y, np.zeros_like(in_source)
        y[in_source], beliefs = relabeller.relabel(rows.weights)
        is_unmapped[in_source] = beliefs == 0
        return replace(
            features,
            rows=replace(own, y=classes[y[rows.labeled]]),
            reserved=features.reserved | is_unmapped,
            notes=(*features.notes, *notes),
            relabeller=relabeller if notes else None,
        )

    def _fit_rows(self, X: Any, rows: Rows) -> Stack | None:
        if own := rows.for_target(read_target_classes(self)):
            rows = replace(rows, target_classes=own.classes)
        own = own or rows
        scoring = Scoring.read(self.scoring, own, getattr(self, "pos_label", None))
        class_prior = read_class_prior(getattr(self, "class_prior", None), own)
        fold_rng, rng = make_rng(self.random_state), make_rng(self.random_state)
        X, rows, notes = _usable_rows(X, rows)
        features = self._make_features(X, rows, rng)
        with workers(self.n_jobs, self.verbose) as run:
            offset_sd = 0.0 if class_prior is None else defaults.OFFSET_SD_FOR_OTHER_SHARES
            cv = CrossValidation(
                features.rows,
                scoring,
                run,
                fold_rng,
                reserved=features.reserved,
                least_offset_sd=offset_sd,
                relabeller=features.relabeller,
            )
            stack = self._fit_stack(cv, self._list_members(features, cv, rng), class_prior)
            self._decision_offsets = stack.decision_offsets
            self._residuals = None if is_classifier(self) else measure_residuals(cv, stack.blend)
            notes += self._keep(stack, features)
        self.candidates_ = list_candidates(stack)
        self.decisions_ = [*features.notes, *notes, *explain(stack)]
        if own.classes is not None:
            self.class_prior_ = stack.shares
            self.pool_shares_ = stack.pool and stack.pool.shares
            self.pool_mismatch_ = bool(stack.pool and stack.pool.is_shifted)
            if scoring.name == "f1":
                self.pos_label_ = own.classes.tolist()[scoring.positive]
        return stack

    @available_if(is_classifier)
    def predict_proba(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """Return calibrated probabilities of shape (n_samples, n_classes).

        With several labels per row, each column is the probability that the row has that label.
        """
        return np.exp(self.predict_log_proba(X, sample_domain=sample_domain))

    @available_if(is_classifier)
    def predict_log_proba(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """Return the logarithm of :meth:`predict_proba`."""
        scores = self._scores(X, sample_domain) - self._decision_offsets
        return log_expit(scores) if self._is_multilabel else log_softmax(per_class(scores), axis=1)

    @available_if(is_regressor)
    def predict_interval(
        self, X: Any, coverage: float = 0.9, *, sample_domain: Any = None
    ) -> np.ndarray:
        """Return the lower and upper end for each target row, of shape (n_samples, 2).

        About ``coverage`` of the outcomes of new target rows lie within them. The widths come from
        the held-out errors on the randomly labelled target rows, and follow the prediction if
        those errors do. The two sides may differ, and stop at a natural limit such as zero. The
        promise is for the rows on the whole, not for each kind of row.
        """
        check_is_fitted(self)
        if self._residuals is None:
            raise ValueError("This model was saved before it could give intervals. Fit it again.")
        features, domains = self._split_later_input(X, sample_domain)
        if self.target_domain_ is not None and np.any(
            self._encode_domains(domains, count_rows(features)) != len(self.domains_) - 1
        ):
            raise ValueError(
                f"The errors were measured on the target {self.target_domain_!r} alone, so there "
                "are no intervals for rows of other domains. Pass only target rows."
            )
        return self._intervals(X, sample_domain, self._residuals, coverage)

    def _intervals(
        self, X: Any, sample_domain: Any, residuals: Residuals, coverage: float
    ) -> np.ndarray:
        return residuals.interval(self.predict(X, sample_domain=sample_domain), coverage)


def measure_residuals(cv: CrossValidation, blend: Blend) -> Residuals:
    """Only rows drawn at random from where the model will run can say how far it misses."""
    serves_all = cv.rows.target is None and not cv.rows.chosen[cv.held_out].any()
    rows = slice(None if cv.is_on_target or serves_all else 0)
    predicted, limits = blend.evaluation.scores[rows, 0], natural_limits(cv.rows.y)
    residuals = Residuals.measure(predicted, cv.y[rows], cv.weights[rows], limits)
    if cv.rows.times is None or not len(predicted):
        return residuals
    periods = np.repeat(np.arange(len(cv.folds)), [len(fold.test) for fold in cv.folds])
    return residuals.widened(cv.y - predicted, predicted, periods)


def _usable_rows(X: Any, rows: Rows) -> tuple[Any, Rows, list[str]]:
    """The rows that have some weight and no outlying outcome, with those that belong together."""
    outlying, notes = find_outlying_outcomes(rows), []
    if outlying.any():
        notes.append(
            f"The outcomes {list_values(np.unique(rows.labels_of(outlying)), 5)} lie far beyond "
            "all others, so their rows played no part. If they are real, model the logarithm of y."
        )
    if not (used := (rows.weights > 0) & ~outlying).all():
        X, rows = take_rows(X, used), rows.subset(used)
    rows, found = relate(X, replace(rows, weights=rows.weights / rows.weights[rows.labeled].mean()))
    return X, rows, notes + found


def _warn(stack: Stack) -> None:
    rows = stack.cv.rows
    if stack.pool and stack.pool.is_shifted:
        warnings.warn(
            "The unlabelled rows seem to have other class shares (pool_shares_) than the "
            "model is fitted for (class_prior_), and were treated accordingly. If new rows "
            "will be like the unlabelled ones, give their shares as class_prior=."
            + " Choosing rows from a small pool can cause this, and calls for no change."
            * bool(rows.chosen.any()),
            stacklevel=3,
        )
    if not stack.cv.is_on_target and (rows.chosen & rows.is_target).any():
        warnings.warn(
            "All or nearly all target labels are chosen, so the target's error, class shares and "
            "calibration cannot be estimated. Also label some target rows drawn at random.",
            stacklevel=3,
        )
    if not all(term.member.converged_ for term in stack.terms):
        warnings.warn(
            "The solver did not converge for a model in the result. Rescale the features.",
            ConvergenceWarning,
            stacklevel=3,
        )


def read_class_prior(class_prior: Any, rows: Rows) -> np.ndarray | None:
    if class_prior is None or rows.classes is None:
        return None
    if rows.is_multilabel:
        raise ValueError("class_prior is for one label per row. With several, leave it at None.")
    shares, classes = class_prior, rows.classes
    if hasattr(shares, "items"):  # a dict, or a Series such as value_counts gives
        by_class = dict(shares.items())
        shares = [by_class.pop(label, np.nan) for label in classes.tolist()] + [0] * len(by_class)
    shares = as_floats("class_prior", shares)
    if shares.shape != classes.shape or not (shares > 0).all() or abs(shares.sum() - 1) > 0.011:
        raise ValueError(
            f"class_prior must give each of the classes {list_values(classes)} a share above 0, "
            f"summing to 1; got {class_prior!r}."
        )
    return shares / shares.sum()
