"""Out-of-fold scores of members, and how good they are."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from easyadapt._core import Rows
from easyadapt._resampling import (
    Calibration,
    Fold,
    Residuals,
    as_outputs,
    calibrate,
    check_enough_groups,
    effective_size,
    make_folds,
    may_train,
    natural_limits,
)
from easyadapt.auto._stacking import _defaults as defaults
from easyadapt.auto._stacking._label_mapping import Relabeller
from easyadapt.auto._stacking._member import Family, Labels, Member
from easyadapt.auto._stacking._scoring import Scoring

#: Runs jobs, which take no arguments, under a title for the progress bar.
Run = Callable[[str, Sequence[Callable[[], Any]]], list[Any]]


@contextmanager
def workers(n_jobs: int | None, verbose: int) -> Iterator[Run]:
    """Keep joblib's workers and a progress bar for a whole fit."""
    from tqdm.auto import tqdm

    from easyadapt._solver import before_compiling

    with ExitStack() as stack:
        parallel = stack.enter_context(Parallel(n_jobs, prefer="threads", pre_dispatch="all"))
        if verbose:
            bar = stack.enter_context(tqdm(total=0, unit="job"))
            note = "Compiling the solver for this computer. It takes a few seconds, only once."
            stack.enter_context(before_compiling(lambda: bar.write(note, file=bar.fp)))

        def run(title: str, jobs: Sequence[Callable[[], Any]]) -> list[Any]:
            if verbose:
                bar.total += len(jobs)  # what comes next depends on the results
                bar.set_description(title)
            results = parallel(delayed(job)() for job in jobs) if jobs else []
            if verbose:
                bar.update(len(jobs))
            return results

        yield run


@dataclass(frozen=True)
class Evaluation:
    """How some scores did on the held-out rows."""

    raw: np.ndarray  # in the order of `CrossValidation.held_out`
    calibration: Calibration
    loss: float  # negative log-likelihood
    error: float

    @property
    def scores(self) -> np.ndarray:
        return self.calibration.of_scores(self.raw)


@dataclass(frozen=True, eq=False)
class Candidate:
    """An unfitted member of a family, and how it did."""

    family: Family
    member: Member
    prior_cost: float
    evaluation: Evaluation
    warm_starts: Sequence[Any] = ()  # of each fold
    is_self_trained: bool = False
    uses_weak_labels: bool = False
    is_measured: bool = True  # if not, the evaluation is that of its supervised form

    @property
    def cost(self) -> float:
        """The negative logarithm of its weight within its family, up to a constant."""
        return defaults.LIKELIHOOD_POWER * self.evaluation.loss + self.prior_cost

    def fit(self, labels: Labels, fold: int = 0) -> Member:
        start = self.warm_starts[fold] if self.warm_starts else None
        return replace(self.member).fit(self.family.data, labels, start)


class CrossValidation:
    """Folds over the random labelled target rows; with too few of those, over all domains'.

    The ``reserved`` rows, like the chosen ones, train in every fold; ``withheld`` ones in none.
    """

    def __init__(
        self,
        rows: Rows,
        scoring: Scoring,
        run: Run,
        rng: np.random.Generator,
        *,
        reserved: np.ndarray | bool = False,
        withheld: np.ndarray | bool = False,
        least_offset_sd: float = 0.0,
        relabeller: Relabeller | None = None,
        measures_only: bool = False,
    ) -> None:
        self.measures_only = measures_only  # no fit will predict a new row
        self.rows, self.scoring, self.run, self.rng = rows, scoring, run, rng
        self.reserved, self.least_offset_sd = reserved, least_offset_sd
        self.labels = Labels.of(rows, relabeller).within(rows.labeled & np.logical_not(withheld))
        related = rows.clusters
        eligible = rows.labeled & ~(rows.chosen | reserved | withheld)
        self.is_on_target = bool(np.sum(eligible & rows.is_target) >= defaults.FEWEST_TO_VALIDATE)
        if self.is_on_target:
            eligible &= rows.is_target
        if eligible.sum() < 2:
            eligible = rows.labeled  # chosen rows are a poor guide, but there is no other
        if eligible.sum() < 2:
            raise ValueError("There is only 1 sample with a label; at least 2 are needed.")
        if rows.groups is not None:
            what = "randomly labelled target rows" if self.is_on_target else "labelled rows"
            check_enough_groups(related[eligible], what)

        folds = make_folds(rows, np.flatnonzero(eligible), defaults.N_FOLDS, rng)
        n_needed = int(np.ceil(len(folds) * defaults.ENOUGH_HELD_OUT / eligible.sum()))
        self.folds: list[Fold] = folds[:n_needed] if rows.times is None else folds
        self._labels_of_folds = [self.labels.within(fold.train) for fold in self.folds]
        self.held_out = np.concatenate([fold.test for fold in self.folds])
        self.y, weights = self.labels.y[self.held_out], rows.weights[self.held_out]
        self.weights = weights / weights.sum() * effective_size(weights, related[self.held_out])

    @property
    def can_compare_outcomes(self) -> bool:
        """Whether this is a regression with held-out target rows, and with sources."""
        return self.is_on_target and self.rows.classes is None and not self.rows.is_target.all()

    def without_target_labels(self) -> "CrossValidation | None":
        """Folds over the sources alone; None if they have too few rows."""
        rows = self.rows
        withheld = ~may_train(replace(rows, times=None), np.flatnonzero(rows.labeled_target))
        related = rows.clusters
        usable = rows.labeled & ~(rows.chosen | self.reserved | withheld)
        if len(np.unique(related[usable])) < defaults.ENOUGH_TO_TRUST_TARGET:
            return None
        return CrossValidation(
            replace(rows, times=None),
            self.scoring,
            self.run,
            self.rng,
            reserved=self.reserved,
            withheld=withheld,
            least_offset_sd=self.least_offset_sd,
        )

    def labels_of(self, fold: int | None) -> Labels:
        """What a fold may train on; with ``None``, all labels."""
        return self.labels if fold is None else self._labels_of_folds[fold]

    def cross_validate(
        self, family: Family, trials: Sequence[tuple[Member, float]], rival: Candidate | None = None
    ) -> list[Candidate | None]:
        """Evaluate members, each with its prior cost.

        Given a rival, the fits start from the rival's, and a member that loses a race is ``None``.
        """
        runners: dict[int, list[tuple[np.ndarray, Any]]] = {i: [] for i in range(len(trials))}
        starts = rival.warm_starts if rival and rival.warm_starts else [None] * len(self.folds)

        def fit_folds(folds: range) -> None:
            given = [(family.data, self.labels_of(f), self.folds[f].test, starts[f]) for f in folds]
            jobs = [partial(_fit_fold, trials[i][0], *each) for i in runners for each in given]
            done = iter(self.run("Cross-validating", jobs))
            for fits in runners.values():
                fits += islice(done, len(folds))

        def evaluate(fits: list[tuple[np.ndarray, Any]]) -> Evaluation:
            return self.evaluate(np.vstack([scores for scores, _ in fits]), family.member)

        n_raced = 0
        if rival and trials and len(self.folds) > defaults.FOLDS_OF_A_RACE:
            n_raced = defaults.FOLDS_OF_A_RACE
            fit_folds(range(n_raced))
            n_rows = sum(len(fold.test) for fold in self.folds[:n_raced])
            limit = self.evaluate(rival.evaluation.raw[:n_rows], family.member).loss
            limit += family.grid.patience
            runners = {i: fits for i, fits in runners.items() if evaluate(fits).loss <= limit}
        fit_folds(range(n_raced, len(self.folds)))
        finished = {
            i: Candidate(family, *trials[i], evaluate(fits), [start for _, start in fits])
            for i, fits in runners.items()
        }
        return [finished.get(i) for i in range(len(trials))]

    def evaluate(
        self, raw: np.ndarray, member: Member, offset_sd: float = defaults.OFFSET_SD
    ) -> Evaluation:
        """Calibrate and assess a member's scores for the held-out rows, or the first of them."""
        y, weights = self.y[: len(raw)], self.weights[: len(raw)]
        if self.scoring.kind == "numbers" or member.gives_log_odds:
            return self.assess(raw, Calibration(1.0, np.zeros(raw.shape[1])))
        offsets = 0.0 if member.has_class_prior else as_outputs(np.log(self.class_proportions()))
        calibration, loss = calibrate(
            raw, y, weights, max(offset_sd, self.least_offset_sd), offsets
        )
        # This loss includes what the prior holds against the calibration.
        return replace(self.assess(raw, calibration), loss=loss)

    def assess(self, raw: np.ndarray, calibration: Calibration) -> Evaluation:
        held_out = calibration.of_scores(raw), self.y[: len(raw)], self.weights[: len(raw)]
        return Evaluation(
            raw, calibration, self.scoring.loss(*held_out)[0], self.scoring.error(*held_out)
        )

    def class_proportions(self, fold: int | None = None) -> np.ndarray:
        """The held-out rows' proportions, shrunk to all domains' as far as chance explains them.

        With many classes, the raw counts would be mostly noise, and flatter whatever used them.
        """
        n_classes, labels = self.rows.n_classes, self.labels_of(fold)
        overall = np.bincount(labels.y, labels.weights * ~self.rows.chosen, n_classes) + 0.5
        overall /= overall.sum()
        counts = np.bincount(self.y, self.weights * (labels.weights[self.held_out] > 0), n_classes)
        expected = counts.sum() * overall + 1e-12
        dispersion = np.sum((counts - expected) ** 2 / expected) / (n_classes - 1)
        by_chance = 1 + np.sqrt(2 / (n_classes - 1))
        belief = 1 - by_chance / max(dispersion, by_chance)
        return belief * (counts + 0.5) / (counts.sum() + n_classes / 2) + (1 - belief) * overall

    def measure_residuals(self, evaluation: Evaluation) -> Residuals | None:
        """A regression's held-out errors, for conformal prediction intervals."""
        if self.rows.classes is not None:
            return None
        # Only rows drawn at random from where the model will run can say how far it misses.
        serves_all = self.rows.target is None and not self.rows.chosen[self.held_out].any()
        rows = slice(None if self.is_on_target or serves_all else 0)
        predicted, limits = evaluation.scores[rows, 0], natural_limits(self.rows.y)
        residuals = Residuals.measure(predicted, self.y[rows], self.weights[rows], limits)
        if self.rows.times is None or not len(predicted):
            return residuals
        periods = np.repeat(np.arange(len(self.folds)), [len(fold.test) for fold in self.folds])
        return residuals.widened(self.y - predicted, predicted, periods)


def _fit_fold(
    member: Member, data: Any, labels: Labels, test: np.ndarray, warm_start: Any
) -> tuple[np.ndarray, Any]:
    fitted = replace(member).fit(data, labels, warm_start)
    return fitted.scores(data, test), fitted.warm_start_
