"""EasyAdapt's idea with trees as the shared part: a blend of them, plus the target's own part."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize

from easyadapt._core import log_loss
from easyadapt.auto._family import Lesson, Setting
from easyadapt.auto._tables._bayes import fit_classes, fit_numbers
from easyadapt.auto._tables._family import TableFamily
from easyadapt.auto._tables._learners import Bumps, Space
from easyadapt.auto._tables._outcome import OutcomeScale
from easyadapt.auto._tables._shared import Batch

#: In weighing the learners, all held-out source rows count as at most this many target rows.
_SOURCE_VOTES = 300
#: The prior precision of a learner's weight, around equal weights.
_BLEND_STIFFNESS = 30
#: Expected variances of the correction: of the slope on the blend, and on one learner's dissent;
_SLOPE, _DISSENT = 0.01, 0.05
#: and, as shares of the noise's variance, of the intercept, all columns together, and the bumps.
_INTERCEPT, _COLUMNS, _BUMPS = 1.0, 0.03, 0.05
#: What stands for the noise's variance on the scale of log-odds, for two classes and for more.
_NOISE_OF_TWO, _NOISE_OF_MANY = 3.0, 2.0
_MOST_LANDMARKS, _MOST_WORK = 120, 4e8


@dataclass(frozen=True)
class _Terms:
    """Makes what the correction is linear in."""

    columns: np.ndarray
    space: Space
    bumps: Bumps

    def common(self, batch: Batch, blend: np.ndarray) -> np.ndarray:
        bumps = self.bumps.at(self.space.place(batch.inputs.ordered))
        return np.hstack([blend, batch.inputs.linear[:, self.columns], bumps])


def _dissent(batch: Batch) -> np.ndarray:
    return batch.shared - batch.shared.mean(axis=-1, keepdims=True)


@dataclass(frozen=True)
class _Corrected:
    learner_weights: np.ndarray
    scale: OutcomeScale | None
    source_errors: np.ndarray
    target_errors: np.ndarray
    terms: _Terms | None = None
    coef: Any = None  # for each output: the intercept, each learner's dissent, the common terms

    def scores(self, batch: Batch) -> np.ndarray:
        scores, in_target = batch.shared @ self.learner_weights, batch.is_target[:, None]
        if self.terms is not None:
            intercept, own, common = np.split(self.coef, [1, 1 + len(self.learner_weights)], axis=1)
            moves = self.terms.common(batch, scores) @ common.T + intercept.T
            scores = scores + in_target * (moves + np.sum(_dissent(batch) * own, axis=-1))
        if self.scale is None:
            return scores
        outcomes = (self.scale.back(scores, e) for e in (self.target_errors, self.source_errors))
        return np.where(in_target, *outcomes)


class Correction(TableFamily):
    """Corrects the level and the slope of the blend, single columns, and whole regions."""

    name = "shared models corrected for the target"

    def fit(self, setting: Setting, lesson: Lesson, memo: Any) -> tuple[Any, Any]:
        view, target = self.view, self.target_rows(lesson)
        sources = np.flatnonzero(view.held_out & ~self.rows.is_target & (lesson.weights > 0))
        sources = sources[:: 1 + len(sources) // 5000]
        width = view.batch.inputs.linear.shape[1] + _MOST_LANDMARKS
        target = target[: int(np.clip(_MOST_WORK / width**2, 400, 3000))]
        votes = lesson.weights[sources] * min(1, _SOURCE_VOTES / max(len(sources), 1))
        voters = np.r_[sources, target]
        weights = self._weigh_learners(voters, np.r_[votes, lesson.weights[target]])
        usual = sources if len(sources) > 10 else voters
        errors = view.sample.y[usual] - view.batch.shared[usual, 0] @ weights
        typical = self.errors_for_mean(errors)
        model = _Corrected(weights, view.model.scale, typical, typical)
        if not len(target):
            return model, None
        noise = {0: np.var(errors) + 1e-8, 2: _NOISE_OF_TWO}.get(view.sample.n_classes)
        return self._correct(model, target, lesson.weights[target], noise or _NOISE_OF_MANY), None

    def _weigh_learners(self, rows: np.ndarray, votes: np.ndarray) -> np.ndarray:
        scores, y = self.view.batch.shared[rows], self.view.sample.y[rows]
        equal = np.full(scores.shape[-1], 1 / scores.shape[-1])
        if not len(rows):
            return equal
        noise = np.mean((y - scores[:, 0] @ equal) ** 2) + 1e-8

        def cost_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
            if self.view.sample.n_classes:
                loss, pulls = log_loss(scores @ weights, y, votes)
            else:
                errors = scores @ weights - y[:, None]
                loss, pulls = (
                    votes @ errors[:, 0] ** 2 / (2 * noise),
                    votes[:, None] * errors / noise,
                )
            away = weights - equal
            gradient = np.tensordot(pulls, scores, 2) + _BLEND_STIFFNESS * away
            return loss + _BLEND_STIFFNESS * (away @ away) / 2, gradient

        return minimize(cost_and_gradient, equal, jac=True, bounds=[(0, 2)] * len(equal)).x

    def _correct(
        self, model: _Corrected, rows: np.ndarray, weights: np.ndarray, noise: float
    ) -> _Corrected:
        batch, y, space = self.view.batch.take(rows), self.view.sample.y[rows], self.view.space
        blend, dissent = batch.shared @ model.learner_weights, _dissent(batch)
        (n_rows, n_outputs, n_learners), points = dissent.shape, space.place(batch.inputs.ordered)
        spreads = batch.inputs.linear.var(axis=0, dtype=float)
        bumps = Bumps.around(points[:_MOST_LANDMARKS], 0.5 / max(points.var(axis=0).sum(), 0.1))
        terms = _Terms(np.flatnonzero(spreads > 1e-12), space, bumps)
        common, n_columns, n_bumps = (
            terms.common(batch, blend),
            len(terms.columns),
            bumps.whitening.shape[1],
        )

        Xs = [np.c_[dissent[:, output], common] for output in range(n_outputs)]
        centers = np.array([X.mean(axis=0) for X in Xs])
        Xs = [np.c_[np.ones(n_rows), X - center] for X, center in zip(Xs, centers, strict=True)]
        of_column = noise * _COLUMNS / max(spreads.sum(), 1)
        expected = np.repeat(
            [noise * _INTERCEPT, _DISSENT, _SLOPE, of_column, noise * _BUMPS],
            [1, n_learners, n_outputs, n_columns, n_bumps],
        )
        groups = np.minimum(np.arange(len(expected)), len(expected) - n_bumps)
        if model.scale is None:
            truth = y[:, None] == np.arange(self.view.sample.n_classes)[-n_outputs:]
            coef = fit_classes(Xs, blend, truth, weights, np.tile(expected, (n_outputs, 1)), groups)
        else:
            own, errors = fit_numbers(Xs[0], y - blend[:, 0], weights, expected, groups, noise)
            coef = own[None]
            if n_rows >= 20:
                # Heavy-tailed noise centres the fit on the bulk, but the mean is wanted.
                coef[0, 0] += np.average(errors, weights=weights) * (not self.wants_median)
                model = replace(model, target_errors=self.errors_for_mean(errors))
        coef[:, 0] -= np.sum(coef[:, 1:] * centers, axis=1)
        return replace(model, terms=terms, coef=coef)
