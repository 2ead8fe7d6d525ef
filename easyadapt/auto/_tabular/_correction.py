"""EasyAdapt's idea with any models as the shared part: their blend, plus a term for the target."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from easyadapt._features import RadialBasis
from easyadapt._resampling import log_loss
from easyadapt._stored import stored_as
from easyadapt.auto._stacking import Labels, Member, Selection, defaults
from easyadapt.auto._tabular._bayes import fit_classes, fit_numbers
from easyadapt.auto._tabular._inputs import Inputs, Space
from easyadapt.auto._tabular._outcome import OutcomeScale, typical_errors

#: What stands for the noise's variance on the scale of log-odds, for two classes and for more.
_NOISE_OF_TWO, _NOISE_OF_MANY = 3.0, 2.0
_MOST_SOURCE_ROWS, _MOST_WORK, _NOISE_ROWS = 5000, 4e8, 4


@stored_as("correction")
@dataclass(eq=False, repr=False)
class Correction(Member):
    """Corrects the shared scores' level and slope, single columns, and whole regions of rows."""

    #: That of the shared scores, in regression.
    scale: OutcomeScale | None = None
    predicts_median: bool = False
    #: The positions of the shared learners that it blends; None for all.
    learners: tuple[int, ...] | None = None
    #: In weighing the shared learners, all source rows count as at most this many target rows.
    source_votes: float = 600
    #: The prior precision of a learner's weight, around equal weights.
    weight_precision: float = 20
    #: Prior variances: of the slope on the blend, and on one learner's deviation from it;
    slope_variance: float = 0.01
    deviation_variance: float = 0.05
    #: and, as shares of the noise's, of the intercept, all columns, and the basis functions.
    intercept_variance: float = 1.0
    column_variance: float = 0.03
    basis_variance: float = 0.05
    n_landmarks: int = 120

    gives_log_odds: ClassVar = True

    def fit(self, data: Inputs, labels: Labels, warm_start: Any = None) -> "Correction":
        data, y, n_classes = self._select_learners(data), labels.y, labels.rows.n_classes
        is_usable = (labels.weights > 0) & ~np.isnan(data.shared[:, 0, 0])
        if self.scale is not None:
            y = self.scale.forward(np.where(is_usable, y, labels.rows.y[0]))
        sources = np.flatnonzero(is_usable & ~data.is_target)
        sources = sources[:: 1 + len(sources) // _MOST_SOURCE_ROWS]
        n_rows = np.clip(_MOST_WORK / (data.linear.shape[1] + self.n_landmarks) ** 2, 400, 3000)
        target = data.order[(is_usable & data.is_target)[data.order]][: int(n_rows)]
        votes = labels.weights[sources] * min(1, self.source_votes / max(len(sources), 1))
        voters, votes = np.r_[sources, target], np.r_[votes, labels.weights[target]]
        self.learner_weights_ = self._weigh_learners(data.shared[voters], y[voters], votes)
        usual = sources if len(sources) > 10 else voters
        errors = y[usual] - data.shared[usual, 0] @ self.learner_weights_
        self.source_errors_ = self.target_errors_ = self._errors_for_mean(errors)
        self.coef_: Any = None  # for each output: the intercept, each deviation, the common terms
        if len(target):
            noise = {0: np.var(errors) + 1e-8, 2: _NOISE_OF_TWO}.get(n_classes, _NOISE_OF_MANY)
            self.space_ = Space.fit(data.ordered[data.order[:_MOST_SOURCE_ROWS]], data.importances)
            self._correct(data.take(target), y[target], labels.weights[target], noise, n_classes)
        return self

    def scores(self, data: Inputs, rows: Selection = slice(None)) -> np.ndarray:
        data = self._select_learners(data.take(rows))
        scores, in_target = data.shared @ self.learner_weights_, data.is_target[:, None]
        if self.coef_ is not None:
            scores = scores + in_target * self._moves(data, scores)
        if self.scale is None:
            return scores
        outcomes = (self.scale.back(scores, e) for e in (self.target_errors_, self.source_errors_))
        return np.where(in_target, *outcomes)

    def _select_learners(self, data: Inputs) -> Inputs:
        positions = slice(None) if self.learners is None else [*self.learners]
        return replace(data, shared=data.shared[..., positions])

    def _moves(self, data: Inputs, blend: np.ndarray) -> np.ndarray:
        intercept, slopes, common = np.split(self.coef_, [1, 1 + data.shared.shape[2]], axis=1)
        moves = self._common_terms(data, blend) @ common.T + intercept.T
        return moves + np.sum(_deviations(data) * slopes, axis=-1)

    def _errors_for_mean(self, errors: np.ndarray) -> np.ndarray:
        """What to undo the outcome's scale with. A median survives the way back as it is."""
        return np.zeros(1) if self.predicts_median else typical_errors(errors)

    def _common_terms(self, data: Inputs, blend: np.ndarray) -> np.ndarray:
        basis = self.basis_.at(self.space_.transform(data.ordered))
        return np.hstack([blend, data.linear[:, self.columns_], basis])

    def _weigh_learners(self, scores: np.ndarray, y: np.ndarray, votes: np.ndarray) -> np.ndarray:
        equal = np.full(scores.shape[-1], 1 / scores.shape[-1])
        if not len(y):
            return equal
        noise = np.mean((y - scores[:, 0] @ equal) ** 2) + 1e-8

        def cost_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
            if self.scale is None:
                loss, derivatives = log_loss(scores @ weights, y, votes)
            else:
                errors = scores @ weights - y[:, None]
                loss = votes @ errors[:, 0] ** 2 / (2 * noise)
                derivatives = votes[:, None] * errors / noise
            away = weights - equal
            gradient = np.tensordot(derivatives, scores, 2) + self.weight_precision * away
            return loss + self.weight_precision * (away @ away) / 2, gradient

        return minimize(cost_and_gradient, equal, jac=True, bounds=[(0, 2)] * len(equal)).x

    def _correct(
        self, data: Inputs, y: np.ndarray, weights: np.ndarray, noise: float, n_classes: int
    ) -> None:
        blend, deviations = data.shared @ self.learner_weights_, _deviations(data)
        n_rows, n_outputs, n_learners = deviations.shape
        points, spreads = self.space_.transform(data.ordered), data.linear.var(axis=0, dtype=float)
        gamma = 0.5 / max(points.var(axis=0).sum(), 0.1)
        self.columns_ = np.flatnonzero(spreads > 1e-12)
        self.basis_ = RadialBasis.around(points[: self.n_landmarks], gamma)
        common, n_functions = self._common_terms(data, blend), self.basis_.whitening.shape[1]

        Xs = [np.c_[deviations[:, output], common] for output in range(n_outputs)]
        centers = np.array([X.mean(axis=0) for X in Xs])
        Xs = [np.c_[np.ones(n_rows), X - center] for X, center in zip(Xs, centers, strict=True)]
        variances = np.r_[
            noise * self.intercept_variance,
            [self.deviation_variance] * n_learners,
            [self.slope_variance] * n_outputs,
            [noise * self.column_variance / max(spreads.sum(), 1)] * len(self.columns_),
            [noise * self.basis_variance] * n_functions,
        ]
        groups = np.minimum(np.arange(len(variances)), len(variances) - n_functions)
        if n_classes:
            truth = y[:, None] == np.arange(n_classes)[-n_outputs:]
            coef = fit_classes(
                Xs, blend, truth, weights, np.tile(variances, (n_outputs, 1)), groups
            )
        else:
            coef, errors = fit_numbers(Xs[0], y - blend[:, 0], weights, variances, groups, noise)
            coef = coef[None]
            if n_rows >= 20:
                # Heavy-tailed noise centres the fit on the bulk, but the mean is wanted.
                coef[0, 0] += np.average(errors, weights=weights) * (not self.predicts_median)
                self.target_errors_ = self._errors_for_mean(errors)
        coef[:, 0] -= np.sum(coef[:, 1:] * centers, axis=1)
        self.coef_ = coef
        if (trust := defaults.trust_in_target(n_rows)) < 1:
            # Average with no correction at all, by the posterior odds that the target differs.
            corrected = blend + self._moves(data, blend)
            evidence = _log_likelihood_gain(blend, corrected, y, weights, noise, n_classes)
            evidence -= n_outputs * np.log1p(n_rows) / 2  # Schwarz's price for the intercepts
            self.coef_ = coef * expit(logit(trust) + evidence)


def _log_likelihood_gain(
    before: np.ndarray,
    after: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    noise: float,
    n_classes: int,
) -> float:
    if n_classes:
        return log_loss(before, y, weights)[0] - log_loss(after, y, weights)[0]
    # The target's noise is unknown, and the sources' counts as a few rows' worth of it.
    squares = [_NOISE_ROWS * noise + weights @ (y - each[:, 0]) ** 2 for each in (before, after)]
    return float((_NOISE_ROWS + weights.sum()) / 2 * np.log(squares[0] / squares[1]))


def _deviations(data: Inputs) -> np.ndarray:
    return data.shared - data.shared.mean(axis=-1, keepdims=True)
