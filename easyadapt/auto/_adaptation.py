"""The steps of automatic adaptation, from the rows to one averaged linear model."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax

from easyadapt._core import Rows, list_values, score_rows
from easyadapt.auto._pool import (
    Pool,
    bootstrap,
    compare_pool,
    guess_pool,
    smoothed_shares,
    to_proba,
)
from easyadapt.auto._recipes import Recipe, fit_recipe, make_problem
from easyadapt.auto._search import LEAST_SHARING, Candidate, Search, screen_sources
from easyadapt.auto._validation import MUCH_DOUBT, Validation

#: Fewer labelled target rows than the first cannot judge a model; with fewer than the second,
#: the sources help to set the default.
_FEWEST_TO_JUDGE, _ENOUGH_TO_TUNE = 10, 100
#: Evidence on a source counts from this many standard errors.
_CLEAR_EVIDENCE = 2.0
#: Bootstrapping nearly always helps on text, so there it has this head start.
_BOOTSTRAPPING_CREDIT_ON_TEXT = 3.0
#: A model whose cost is within this of the best may yet overtake it by bootstrapping.
_CLOSE_BEHIND = 3.0
#: Labels held to the right class shares already put the threshold in place.
_LITTLE_DOUBT = 0.1
#: With many sources and a large pool, agreement would take most of the time for little gain.
_MOST_EXTRA_AGREEMENTS = 500_000
_SMALLEST_WEIGHT = 0.03


class Adaptation:
    """Runs the search. ``decisions`` says in words what each step found."""

    def __init__(
        self, X: Any, rows: Rows, class_prior: np.ndarray | None, rng: np.random.Generator
    ) -> None:
        self.problem = make_problem(X, rows)
        self.labeled = self.problem.subset(self.problem.rows.labeled)
        self.class_prior, self.rng = class_prior, rng
        self.decisions: list[str] = []
        self.pool: Pool | None = None
        self.shares = None if rows.classes is None else self._target_shares(rows.classes)
        self.n_target = int(self.labeled.rows.is_target.sum())

    def run(self) -> np.ndarray:
        """Return the weights of the final ``LinearModel``."""
        search = self._search_labeled_rows()
        self.candidates = list(search.candidates.values())
        if not self.problem.rows.labeled.all():
            self._use_pool(search)
        return self.problem.uncentered(self._average(search.validation))

    def _target_shares(self, classes: np.ndarray) -> np.ndarray:
        if self.class_prior is not None:
            return self.class_prior
        rows = self.labeled.rows
        counted = rows.is_target | (rows.is_target.sum() < _FEWEST_TO_JUDGE)
        labels = np.searchsorted(classes, rows.y[counted])
        return smoothed_shares(labels, rows.weights[counted], len(classes))

    def _search_labeled_rows(self) -> Search:
        rows = self.labeled.rows
        sources, useful = self._screen()
        kept = rows.is_target | np.isin(rows.codes, sources)
        plain = self.labeled.default_recipe(sources)
        if self.n_target < _FEWEST_TO_JUDGE:
            self.decisions.append(
                f"With {self.n_target} labelled target rows, models were judged on held-out rows "
                "of all domains, which may flatter them."
            )
            # Less sharing would suit the sources, and leave the target little to go on.
            return self._climb(kept, [plain], tunes_sharing=rows.target is None)

        defaults = [plain]
        if sources and self.n_target < _ENOUGH_TO_TUNE:
            # How far several sources depart from each other is a guide for the target too.
            defaults.insert(0, self._climb(kept, [plain], len(sources) > 1).best.recipe)
        self.decisions.append(f"Models were judged on {self.n_target} held-out target rows.")
        search = self._climb(rows.is_target, defaults, tunes_sharing=True)
        doubtful = np.setdiff1d(sources, useful).astype(int)
        self._note_sources(
            doubtful, "predicts the labelled target rows no better than chance could"
        )
        if useful and useful != sources:
            search.climb(plain._replace(sources=useful))
        if sources:
            search.climb(plain._replace(sources=()))
        if sources and not self.problem.is_like_text:
            # Strong regularisation with much sharing, and the reverse, can both be local optima.
            search.climb(plain._replace(domain_scale=LEAST_SHARING))
        return search

    def _screen(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The sources that do not contradict the target, and those that clearly predict it."""
        rows = self.labeled.rows
        present = np.unique(rows.codes[~rows.is_target])
        evidence = np.zeros(len(present))
        if len(present) and self.n_target:
            evidence = screen_sources(self.labeled, self.labeled.default_recipe(()))[present]
        harmful = evidence < -_CLEAR_EVIDENCE
        self._note_sources(present[harmful], "contradicts the labelled target rows, so is left out")
        return tuple(present[~harmful].tolist()), tuple(
            present[evidence > _CLEAR_EVIDENCE].tolist()
        )

    def _climb(self, eligible: np.ndarray, defaults: list[Recipe], tunes_sharing: bool) -> Search:
        if eligible.sum() < 2:
            raise ValueError("There is only 1 sample with a label; at least 2 are needed.")
        validation = Validation(self.labeled, eligible, self.class_prior, self.rng)
        search = Search(validation, defaults, tunes_sharing)
        search.climb(defaults[0])
        return search

    def _note_sources(self, codes: np.ndarray, finding: str) -> None:
        if len(codes):
            names = list_values(self.problem.rows.domains[codes])
            self.decisions.append(f"{'Each of ' * (len(codes) > 1)}{names} {finding}.")

    def _use_pool(self, search: Search) -> None:
        """Add the candidates that learn from unlabelled rows, built on the best one so far."""
        best, validation = search.best, search.validation
        masks = [self._among_all_rows(fold) for fold in validation.folds]
        # Agreement is with every source, so it makes sense only if all of them are in use.
        n_sources, n_unlabeled = self.problem.rows.n_sources, np.sum(~self.problem.rows.labeled)
        is_affordable = (n_sources - 1) * n_unlabeled <= _MOST_EXTRA_AGREEMENTS
        if len(best.recipe.sources) == n_sources > 0 and is_affordable:
            self._add_agreement(best, validation, masks)
        if self.shares is not None:
            for start in self._starts_for_bootstrapping(search):
                self._add_bootstrapping(start, validation, masks, self.shares)

    def _starts_for_bootstrapping(self, search: Search) -> list[Candidate]:
        """The best model on the labelled rows alone need not be the one that bootstraps best."""
        best, default = search.best, search.candidates[search.defaults[0]]
        contenders = [c for c in search.candidates.values() if c.cost < best.cost + _CLOSE_BEHIND]
        if self.problem.is_like_text:
            return [default if default.cost < best.cost + _CLOSE_BEHIND else best]
        others = [c for c in contenders if c.recipe.favours_target != best.recipe.favours_target]
        return [best, *sorted(others, key=lambda candidate: candidate.cost)[:1]]

    def _add_agreement(self, best: Candidate, validation: Validation, masks: list[Any]) -> None:
        rows = self.problem.rows
        # Spread over the sources, and no heavier in all than the labelled rows.
        weight = min(1, rows.labeled.sum() / (~rows.labeled).sum()) / rows.n_sources
        recipe = best.recipe._replace(unlabeled_weight=float(weight))
        fit = partial(fit_recipe, self.problem, recipe)
        verdict = validation.judge(lambda fold: fit(masks[fold]))
        self.candidates.append(Candidate(recipe, verdict, best.prior_cost, fit))

    def _add_bootstrapping(
        self, best: Candidate, validation: Validation, masks: list[Any], shares: np.ndarray
    ) -> None:
        rows, recipe = self.problem.rows, best.recipe
        X_pool, weights = self.problem.X[~rows.labeled], rows.weights[~rows.labeled]

        def pool_scores(held_out: np.ndarray | None) -> np.ndarray:
            model = fit_recipe(self.labeled, recipe, held_out)
            return score_rows(X_pool, rows.codes[~rows.labeled], model)

        def fit() -> np.ndarray:
            return bootstrap(self.problem, recipe, pool_scores(None), pool, shares)

        starts = [pool_scores(fold) for fold in validation.folds]
        proba = np.mean([to_proba(best.verdict.calibration.of_scores(s)) for s in starts], axis=0)
        on_text = self.problem.is_like_text
        prior_cost = best.prior_cost - on_text * _BOOTSTRAPPING_CREDIT_ON_TEXT
        if self.n_target < _FEWEST_TO_JUDGE:
            pool = self.pool = self.pool or guess_pool(proba, weights, shares)
            if on_text and not pool.is_lopsided:
                # Source rows cannot show what the target gains, so the credit decides.
                self.candidates.append(Candidate(recipe, best.verdict, prior_cost, fit, True))
            return
        held_out_proba, known = to_proba(best.verdict.scores), self.class_prior is not None
        pool = self.pool = self.pool or compare_pool(
            proba, weights, held_out_proba, validation.weights, shares, known
        )
        verdict = validation.judge(
            lambda fold: bootstrap(self.problem, recipe, starts[fold], pool, shares, masks[fold]),
            MUCH_DOUBT if pool.is_lopsided else _LITTLE_DOUBT,
        )
        prior_cost = best.prior_cost if pool.is_lopsided else prior_cost
        self.candidates.append(Candidate(recipe, verdict, prior_cost, fit, True))

    def _among_all_rows(self, among_labeled: np.ndarray) -> np.ndarray:
        mask = self.problem.rows.labeled.copy()
        mask[mask.copy()] = among_labeled
        return mask

    def _average(self, validation: Validation) -> np.ndarray:
        """Average the candidates by their evidence: near-ties share, rather than luck choosing."""
        self.candidates.sort(key=lambda candidate: candidate.cost)
        weights = softmax([-candidate.cost for candidate in self.candidates])
        weights[1:] *= weights[1:] >= _SMALLEST_WEIGHT
        self.weights = weights / weights.sum()
        chosen = [(w, c) for w, c in zip(self.weights, self.candidates, strict=True) if w]
        scores: Any = sum(weight * candidate.verdict.scores for weight, candidate in chosen)
        model: Any = sum(
            w * candidate.verdict.calibration.of_weights(candidate.fit()) for w, candidate in chosen
        )
        # A mean of calibrated models is a little too modest, so set the temperature once more.
        return validation.judge_scores(scores, 1e-3).calibration.of_weights(model)
