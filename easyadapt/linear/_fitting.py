"""What the two native estimators share: from rows and parameters to weights."""

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning

from easyadapt._core import (
    LinearModel,
    Rows,
    check_flag,
    check_model_size,
    check_n_jobs,
    check_number,
    check_option,
    check_shared_parameters,
    check_some_weight,
    make_rng,
    mean_outcome,
    positive_classes,
    read_domain_scales,
    weigh_rows,
)

if TYPE_CHECKING:
    from easyadapt._solver import LinearFit


class CoRegularizedModel(LinearModel):
    """Fits each output of the EA++ objective with the native solver."""

    _method_names = "EA", "EA++"
    unlabeled_weight: float
    target_weight: float
    domain_scale: Any
    fit_intercept: bool
    solver: str
    tol: float
    max_iter: int
    warm_start: bool
    random_state: Any
    _duals: Any = None  # plain arrays, so that loading a model does not import the solver

    def _loss_parameters(self) -> tuple[float, dict[str, Any]]:
        """Check the parameters of the loss; return C and the keywords of ``fit_linear`` for it."""
        raise NotImplementedError

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, sample_domain: Any = None
    ) -> "CoRegularizedModel":
        """Fit the hypotheses of all domains together.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Stacked rows. CSR matrices and C-ordered arrays of floats are read in place.
        y : array-like of shape (n_samples,)
            Labels, missing (NaN or ``None``) on unlabelled target rows.
        sample_weight : array-like of shape (n_samples,), default=None
            Weight of each row, unlabelled ones included.
        sample_domain : array-like of shape (n_samples,), str or int, default=None
            Domain of each row.

        Returns
        -------
        self
            The fitted estimator.
        """
        with self._unfitted_on_failure():
            self._check_parameters()
            self._fit_rows(*self._read_training_set(X, y, sample_domain, sample_weight))
        return self

    def _check_parameters(self) -> None:
        self._loss_parameters()
        check_shared_parameters(self)
        check_option("solver", self.solver, ("auto", "cd", "newton"))
        check_number("tol", self.tol, at_least=0)
        check_number("max_iter", self.max_iter, at_least=1, integer=True)
        check_flag("warm_start", self.warm_start)
        check_n_jobs(getattr(self, "n_jobs", None))

    def _fit_rows(self, X: Any, rows: Rows) -> None:
        from easyadapt._solver import Duals, fit_linear

        costs = self._weigh(rows, getattr(self, "class_weight", None))
        self._prepare(rows, costs, X.shape[1])
        start_weights = self._start_weights(X.shape[1])
        has_duals = start_weights is not None and self._duals is not None
        fit = fit_linear(
            X,
            rows,
            self._outcomes(rows),
            costs,
            **self._objective(),
            tol=self.tol,
            max_iter=self.max_iter,
            solver=self.solver,
            start=Duals(**self._duals) if has_duals else None,
            start_weights=start_weights,
            dtype=np.float32 if self._n_outputs > 4 else np.float64,  # then cache misses dominate
            seed=int(make_rng(self.random_state).integers(2**32)),
            n_jobs=getattr(self, "n_jobs", 1),
        )
        self._keep(fit, stacklevel=4)

    def _weigh(self, rows: Rows, class_weight: Any) -> np.ndarray:
        """The cost of each row."""
        weights = weigh_rows(rows, self.target_weight, self.unlabeled_weight, class_weight)
        return self._loss_parameters()[0] * weights

    def _prepare(self, rows: Rows, costs: np.ndarray, n_features: int) -> None:
        """Check the training set as a whole, and note the outcome's mean."""
        check_some_weight(rows, costs)
        check_model_size(len(rows.domains), n_features, self._n_outputs)
        if rows.classes is None:
            self.y_offset_ = mean_outcome(rows, costs) if self.fit_intercept else 0.0

    @property
    def _n_outputs(self) -> int:
        return len(positive_classes(self.classes_)) if is_classifier(self) else 1

    def _outcomes(self, rows: Rows) -> np.ndarray:
        """What each output is to predict for each labelled row."""
        if rows.classes is None:
            return rows.y[:, None] - self.y_offset_
        return np.where(rows.y[:, None] == positive_classes(rows.classes), np.int8(1), np.int8(-1))

    def _objective(self) -> dict[str, Any]:
        """The solver's keywords for the loss and the penalty."""
        scales = read_domain_scales(self.domain_scale, self.domains_)
        _, keywords = self._loss_parameters()
        return keywords | {"domain_scales": scales, "fit_intercept": self.fit_intercept}

    def _start_weights(self, n_features: int) -> np.ndarray | None:
        if not (self.warm_start and hasattr(self, "_weights")):
            return None
        if self._weights.shape != (len(self.domains_) + 1, self._n_outputs, n_features + 1):
            raise ValueError(
                "warm_start needs as many domains, classes and features as the previous fit. "
                "Set warm_start=False, or clone the estimator."
            )
        return self._weights

    def _keep(self, fit: "LinearFit", stacklevel: int) -> None:
        """Store the solution as the fitted model."""
        if not fit.is_finite:
            raise ValueError(
                "The weights overflowed. Rescale the features, call X.sum_duplicates() if X is "
                "sparse, or use solver='auto'."
            )
        self._weights, self.n_iter_, self.solver_ = fit.weights(), fit.n_iter, fit.solver
        self._duals = vars(fit.duals) if self.warm_start and fit.solver == "cd" else None
        if not fit.converged:
            warnings.warn(
                f"The solver stopped at max_iter={self.max_iter}, short of tol={self.tol:g}. "
                "Raise max_iter, regularise more, or scale the features.",
                ConvergenceWarning,
                stacklevel=stacklevel,
            )
