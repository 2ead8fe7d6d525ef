"""What the two native estimators share: from rows and parameters to weights."""

import warnings
from threading import Event
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.parallel import Parallel, delayed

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
    read_domain_scales,
    weigh_rows,
)


class CoRegularizedModel(LinearModel):
    """Fits each output of the EA++ objective with the native solver."""

    unlabeled_weight: float
    target_weight: float
    domain_scale: Any
    fit_intercept: bool
    solver: str
    tol: float
    max_iter: int
    warm_start: bool
    random_state: Any

    def _loss_settings(self) -> tuple[float, dict[str, Any]]:
        """Check the parameters of the loss; return C and the keywords of ``DataTerm``."""
        raise NotImplementedError

    def _outcomes(self, rows: Rows, weights: np.ndarray) -> list[np.ndarray]:
        """The labels of the labelled rows, for each output."""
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
        """
        with self._unfitted_on_failure():
            self._check_parameters()
            self._fit_rows(*self._read_training_set(X, y, sample_domain, sample_weight))
        return self

    def _check_parameters(self) -> None:
        self._loss_settings()
        check_shared_parameters(self)
        check_option("solver", self.solver, ("auto", "cd", "newton"))
        check_number("tol", self.tol, at_least=0)
        check_number("max_iter", self.max_iter, at_least=1, integer=True)
        check_flag("warm_start", self.warm_start)
        check_n_jobs(getattr(self, "n_jobs", None))

    def _fit_rows(self, X: Any, rows: Rows) -> None:
        from easyadapt._solver import DataTerm, Result, label_terms, make_basis, make_terms, solve

        C, settings = self._loss_settings()
        class_weight = getattr(self, "class_weight", None)
        weights = weigh_rows(rows, self.target_weight, self.unlabeled_weight, class_weight)
        check_some_weight(rows, weights)
        outcomes = self._outcomes(rows, weights)
        check_model_size(len(rows.domains), X.shape[1], len(outcomes))
        basis = make_basis(read_domain_scales(self.domain_scale, rows.domains))
        terms = make_terms(rows, C * weights)
        X = X if sparse.issparse(X) else np.ascontiguousarray(X)
        starts = self._starting_points(basis, len(outcomes), X.shape[1])
        seed, interrupted = make_rng(self.random_state).integers(2**32), Event()

        def fit_output(outcome: np.ndarray, W: Any, pulls: Any) -> Result:
            data = DataTerm(X, terms, label_terms(terms, rows, outcome), basis, **settings)
            return solve(
                data,
                solver=self.solver,
                tol=self.tol,
                max_iter=self.max_iter,
                W=W,
                pulls=pulls,
                rng=np.random.default_rng(seed),
                interrupted=interrupted,
            )

        n_jobs = getattr(self, "n_jobs", None) if len(outcomes) > 1 else 1
        try:
            results = Parallel(n_jobs=n_jobs, require="sharedmem")(
                delayed(fit_output)(outcome, *start)
                for outcome, start in zip(outcomes, starts, strict=True)
            )
        finally:
            interrupted.set()  # Ctrl-C reaches the main thread only
        self._keep(basis, [result.solution for result in results])
        self.solver_ = "cd" if all(result.solver == "cd" for result in results) else "newton"
        self._pulls = [result.pulls if self.warm_start else None for result in results]

    def _starting_points(self, basis: Any, n_outputs: int, n_features: int) -> list[Any]:
        if not (self.warm_start and hasattr(self, "_weights")):
            return [(None, None)] * n_outputs
        if self._weights.shape != (basis.n_domains + 1, n_outputs, n_features + 1):
            raise ValueError(
                "warm_start needs as many domains, classes and features as the previous fit. "
                "Set warm_start=False, or clone the estimator."
            )
        kept = np.r_[np.ones(n_features), self.fit_intercept]
        return [
            (basis.weights(self._weights[:, output] * kept), pulls)
            for output, pulls in enumerate(self._pulls)
        ]

    def _keep(self, basis: Any, solutions: list[Any]) -> None:
        """Store the solution of each output as the fitted model."""
        n_columns = solutions[0].W.shape[1]
        weights = np.empty((basis.n_domains + 1, len(solutions), n_columns))
        for output, solution in enumerate(solutions):
            weights[:, output] = basis.hypotheses(solution.W)
        if not np.isfinite(weights).all():
            raise ValueError(
                "The weights overflowed. Rescale the features, call X.sum_duplicates() if X is "
                "sparse, or use solver='auto'."
            )
        self._weights, self._pulls = weights, [None] * len(solutions)
        self.n_iter_ = max(solution.n_iter for solution in solutions)
        if not all(solution.converged for solution in solutions):
            warnings.warn(
                f"The solver stopped at max_iter={self.max_iter}, short of tol={self.tol:g}. "
                "Raise max_iter, regularise more, or scale the features.",
                ConvergenceWarning,
                stacklevel=4,
            )
