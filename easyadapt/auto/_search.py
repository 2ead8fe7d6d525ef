"""Leave the default recipe only as far as the held-out rows give reason to."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from easyadapt._core import per_class, score_rows
from easyadapt.auto._recipes import Problem, Recipe, fit_recipe
from easyadapt.auto._validation import Validation, Verdict

#: Held-out likelihood overstates the evidence, since the folds share their training rows.
_TRUST = 0.5
# What each departure from the default must earn, in trusted log-likelihood.
_STEP_COST, _STEP_COST_ON_TEXT, _SCALING_COST, _DROPPING_COST = 0.4, 1.0, 1.0, 1.0
#: A gain in log-likelihood too small to follow further.
_PLATEAU = 0.2
_LADDERS = {
    "C": 4.0 ** np.arange(-6, 13),
    "domain_scale": 0.35 * 3.0 ** np.arange(-3, 3),
}
LEAST_SHARING = float(_LADDERS["domain_scale"][-1])


class Candidate(NamedTuple):
    recipe: Recipe
    verdict: Verdict
    prior_cost: float
    fit: Callable[[], np.ndarray]  # on all rows
    bootstrapped: bool = False

    @property
    def cost(self) -> float:
        """The negative logarithm of its weight in the average, up to a constant."""
        return _TRUST * self.verdict.loss + self.prior_cost


class Search:
    """Climbs one setting at a time, remembering every recipe that it has judged."""

    def __init__(self, validation: Validation, defaults: list[Recipe], tunes_sharing: bool) -> None:
        self.tunes_sharing = tunes_sharing
        self.validation, self.defaults, self.problem = validation, defaults, validation.labeled
        self.candidates: dict[Recipe, Candidate] = {}

    @property
    def best(self) -> Candidate:
        return min(self.candidates.values(), key=lambda candidate: candidate.cost)

    def climb(self, recipe: Recipe) -> None:
        """Move from ``recipe`` to one that no change of a single setting improves."""
        while True:
            start = recipe
            recipe = min(
                (recipe._replace(scaling=s) for s in self.problem.scalings), key=self._cost
            )
            recipe = self._walk(recipe, "C")
            if self.tunes_sharing and recipe.sources:
                recipe = self._walk(recipe, "domain_scale")
            if recipe == start:
                return

    def _walk(self, recipe: Recipe, setting: str) -> Recipe:
        ladder, rung = _LADDERS[setting].tolist(), _rung(recipe, setting)
        for onward in ladder[rung + 1 :], ladder[:rung][::-1]:
            start = previous = recipe
            for value in onward:
                step = recipe._replace(**{setting: value})
                recipe = min(recipe, step, key=self._cost)
                # Go on while the fit improves at all, since a later step may repay this one.
                if self._loss(step) > self._loss(previous) - _PLATEAU:
                    break
                previous = step
            if recipe != start:
                break
        return recipe

    def _loss(self, recipe: Recipe) -> float:
        return self.candidates[recipe].verdict.loss

    def _cost(self, recipe: Recipe) -> float:
        if recipe not in self.candidates:
            fit, folds = partial(fit_recipe, self.problem, recipe), self.validation.folds
            verdict = self.validation.judge(lambda fold: fit(folds[fold]))
            prior_cost = min(self._prior_cost(recipe, default) for default in self.defaults)
            self.candidates[recipe] = Candidate(recipe, verdict, prior_cost, fit)
        return self.candidates[recipe].cost

    def _prior_cost(self, recipe: Recipe, default: Recipe) -> float:
        settings = _LADDERS if recipe.sources else ["C"]  # without a source, nothing is shared
        steps = sum(abs(_rung(recipe, name) - _rung(default, name)) for name in settings)
        return (
            steps * (_STEP_COST_ON_TEXT if self.problem.is_like_text else _STEP_COST)
            + (recipe.scaling != default.scaling) * _SCALING_COST
            + (recipe.sources != default.sources) * _DROPPING_COST
        )


def _rung(recipe: Recipe, setting: str) -> int:
    return int(np.abs(_LADDERS[setting] - getattr(recipe, setting)).argmin())


def screen_sources(labeled: Problem, recipe: Recipe) -> np.ndarray:
    """How well each source's own model follows the target's labels, in standard errors."""
    rows = labeled.rows
    X, y = labeled.X[rows.is_target], rows.y[rows.is_target]
    truth = y[:, None] if rows.classes is None else y[:, None] == rows.classes
    truth = truth - truth.mean(axis=0)
    evidence = np.zeros(rows.n_sources)
    for source in np.unique(rows.codes[~rows.is_target]):
        alone = labeled.subset(rows.codes == source).as_one_domain()
        scores = score_rows(X, np.zeros(len(y), dtype=np.intp), fit_recipe(alone, recipe))
        scores = scores if rows.classes is None else per_class(scores)
        agreement = np.sum((scores - scores.mean(axis=0)) * truth, axis=1)
        evidence[source] = agreement.sum() / (np.linalg.norm(agreement) or 1)
    return evidence
