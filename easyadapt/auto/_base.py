"""What the self-tuning estimators share: their fit, and their probabilities."""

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
    DomainEstimator,
    Rows,
    as_floats,
    check_n_jobs,
    count_rows,
    list_values,
    make_rng,
    per_class,
    take_rows,
)
from easyadapt._features import share_encoder
from easyadapt.auto._adaptation import Adaptation, Plan, adapt
from easyadapt.auto._intervals import Misses
from easyadapt.auto._judge import workers
from easyadapt.auto._report import explain, list_candidates
from easyadapt.auto._scoring import Scoring


class SelfTuning(DomainEstimator):
    """Runs the stages. A subclass makes the plan, keeps the result, and scores new rows."""

    __metadata_request__fit: ClassVar = {"chosen": True}

    encoder: Any
    scoring: str | None
    n_jobs: int | None
    verbose: int
    random_state: Any
    #: What ``scoring`` adds to the calibrated scores.
    _decision_offsets: np.ndarray | float = 0.0
    _misses: Misses | None = None

    def _plan(self, X: Any, rows: Rows) -> Plan:
        """Make the views and name the families, for rows that all have some weight."""
        raise NotImplementedError

    def _keep(self, found: Adaptation, n_features: int) -> None:
        """Store the parts and both kinds of offsets, plainly."""
        raise NotImplementedError

    def _scores(self, X: Any, sample_domain: Any) -> np.ndarray:
        """A column for each output, with the decision offsets."""
        raise NotImplementedError

    def __sklearn_clone__(self) -> Any:
        without_encoder = object.__new__(type(self))
        without_encoder.__dict__ = vars(self) | {"encoder": None}
        twin = super(SelfTuning, without_encoder).__sklearn_clone__()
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

        Returns
        -------
        self
        """
        with self._unfitted_on_failure():
            check_n_jobs(self.n_jobs)
            if not isinstance(self.verbose, Integral) or self.verbose < 0:
                raise ValueError(f"verbose must be an integer >= 0; got {self.verbose!r}.")
            rng = make_rng(self.random_state)
            X, rows = self._read_training_set(X, y, sample_domain, sample_weight, chosen)
            scoring = Scoring.read(self.scoring, rows)
            class_prior = _read_class_prior(getattr(self, "class_prior", None), rows)
            used = rows.weights > 0
            if not used.all():
                X, rows = take_rows(X, used), rows.subset(used)
            rows = replace(rows, weights=rows.weights / rows.weights[rows.labeled].mean())
            with workers(self.n_jobs, self.verbose) as run:
                plan = self._plan(X, rows)
                found = adapt(plan, scoring, class_prior, run, rng)
            self._keep(found, X.shape[1])
            self._decision_offsets = found.decision_offsets
            self.candidates_, self.decisions_ = list_candidates(found), explain(plan, found)
            if is_classifier(self):
                self.class_prior_ = found.shares
                self.pool_shares_ = found.pool and found.pool.shares
                self.pool_mismatch_ = bool(found.pool and found.pool.is_lopsided)
            else:
                self._misses = Misses.measure(found.judge, found.blend.verdict.scores[:, 0])
        _warn(found)
        return self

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
        those errors do. The promise is for the rows on the whole, not for each kind of row.
        """
        check_is_fitted(self)
        if self._misses is None:
            raise ValueError("This model was saved before it could give intervals. Fit it again.")
        size = self._misses.size_for(coverage)
        features, domains = self._split_later_input(X, sample_domain)
        if self.target_domain_ is not None and np.any(
            self._encode_domains(domains, count_rows(features)) != len(self.domains_) - 1
        ):
            raise ValueError(
                f"The errors were measured on the target {self.target_domain_!r} alone, so there "
                "are no intervals for rows of other domains. Pass only target rows."
            )
        predicted = self.predict(X, sample_domain=sample_domain)
        return predicted[:, None] + np.outer(self._misses.scale(predicted), [-size, size])


def _warn(found: Adaptation) -> None:
    rows = found.judge.rows
    if found.pool and found.pool.is_lopsided:
        warnings.warn(
            "The unlabelled rows seem to have other class shares (pool_shares_) than the "
            "model is fitted for (class_prior_), and were treated accordingly. If new rows "
            "will be like the unlabelled ones, give their shares as class_prior=."
            + " Choosing rows from a small pool can cause this, and calls for no change."
            * bool(rows.chosen.any()),
            stacklevel=3,
        )
    if not found.judge.is_on_target and (rows.chosen & rows.is_target).any():
        warnings.warn(
            "All or nearly all target labels are chosen, so the target's error, class shares and "
            "calibration cannot be estimated. Also label some target rows drawn at random.",
            stacklevel=3,
        )
    if not all(getattr(part.model, "converged", True) for part in found.parts):
        warnings.warn(
            "The solver did not converge for a model in the result. Rescale the features.",
            ConvergenceWarning,
            stacklevel=3,
        )


def _read_class_prior(class_prior: Any, rows: Rows) -> np.ndarray | None:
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
