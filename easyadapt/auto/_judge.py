"""Out-of-fold scores on the target: the only place with folds, parallel work and progress."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from easyadapt._core import Calibration, Rows, calibrate, deal_folds_with_copies
from easyadapt.auto._family import Family, Lesson, Setting, make_lesson
from easyadapt.auto._scoring import Scoring, as_outputs

#: Fewer labelled target rows than this cannot judge a model.
FEWEST_TO_JUDGE = 10
_N_FOLDS, _FOLDS_OF_A_RACE = 5, 2
#: Further folds are skipped once this many rows have been held out.
_ENOUGH_ROWS = 1500
#: Held-out likelihood overstates the evidence, since the folds share their training rows.
TRUST = 0.5
#: How far, in log-odds, calibration expects to move a model's own threshold: a little, or far
#: where the model was trained for other class shares than it will meet.
SOME_DOUBT, MUCH_DOUBT = 0.3, 2.0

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
class Verdict:
    """How some scores did on the held-out rows."""

    raw: np.ndarray  # in the order of `Judge.held_out`
    calibration: Calibration
    loss: float  # negative log-likelihood
    error: float

    @property
    def scores(self) -> np.ndarray:
        return self.calibration.of_scores(self.raw)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A setting of a family, and the verdict on it."""

    family: Family
    setting: Setting
    prior_cost: float
    verdict: Verdict
    memos: Sequence[Any] = ()  # of each fold
    bootstrapped: bool = False
    is_measured: bool = True  # if not, the verdict is borrowed from the setting it started as

    @property
    def cost(self) -> float:
        """The negative logarithm of its weight within its family, up to a constant."""
        return TRUST * self.verdict.loss + self.prior_cost

    def memo(self, fold: int | None) -> Any:
        return self.memos[fold or 0] if self.memos else None


def may_be_judged(rows: Rows) -> np.ndarray:
    """The rows that a judge holds out, and whose copies it needs to know."""
    has_enough = (rows.labeled_target & ~rows.chosen).sum() >= FEWEST_TO_JUDGE
    return rows.labeled_target if has_enough else rows.labeled


class Judge:
    """Folds over the random labelled target rows; with too few of those, over all domains'.

    ``originals`` gives each row's first exact copy, so that copies stay in one fold.
    """

    def __init__(
        self,
        rows: Rows,
        scoring: Scoring,
        run: Run,
        rng: np.random.Generator,
        *,
        sources: Sequence[int],
        originals: np.ndarray,
        on_all_domains: bool = False,
        least_doubt: float = 0.0,
        is_calibrated: bool = False,
    ) -> None:
        self.rows, self.scoring, self.run, self.least_doubt = rows, scoring, run, least_doubt
        self.is_calibrated = is_calibrated
        self._lesson, eligible = make_lesson(rows), rows.labeled_target & ~rows.chosen
        self.is_on_target = not on_all_domains and int(eligible.sum()) >= FEWEST_TO_JUDGE
        if not self.is_on_target:
            eligible |= rows.labeled & ~rows.chosen & np.isin(rows.codes, sources)
        if eligible.sum() < 2:
            eligible = rows.labeled  # chosen rows are a poor guide, but there is no other
        if eligible.sum() < 2:
            raise ValueError("There is only 1 sample with a label; at least 2 are needed.")

        positions = np.flatnonzero(eligible)
        copies = originals[positions] if len(set(originals[positions])) > 1 else positions
        n_distinct = len(np.unique(copies))
        strata = (rows.codes if rows.classes is None else self._lesson.y)[positions]
        n_folds = min(_N_FOLDS, n_distinct)
        fold_of = deal_folds_with_copies(strata, copies, n_folds, rng)
        n_needed = min(n_folds, int(np.ceil(n_folds * _ENOUGH_ROWS / len(positions))))
        self.folds = [positions[fold_of == fold] for fold in range(n_needed)]
        self.held_out = np.concatenate(self.folds)
        self._hidden = [  # a chosen row would give its copy's label away
            np.r_[fold, np.flatnonzero(rows.chosen & np.isin(originals, originals[fold]))]
            for fold in self.folds
        ]
        self.y, weights = self._lesson.y[self.held_out], rows.weights[self.held_out]
        self.weights = weights * weights.sum() / (weights @ weights)  # sums to the effective size

    def lesson(self, fold: int | None) -> Lesson:
        """The labels without one fold's; with ``None``, all of them."""
        if fold is None:
            return self._lesson
        y, weights = self._lesson.y.copy(), self._lesson.weights.copy()
        y[self._hidden[fold]] = weights[self._hidden[fold]] = 0
        return Lesson(y, weights)

    def try_out(
        self, family: Family, trials: Sequence[tuple[Setting, float]], rival: Candidate | None
    ) -> list[Candidate | None]:
        """Judge settings, each with its prior cost.

        Given a rival, the fits start from its own, and a setting that loses a race is ``None``.
        """
        runners: dict[int, list[tuple[np.ndarray, Any]]] = {i: [] for i in range(len(trials))}

        def fit_folds(folds: range) -> None:
            given = [(self.lesson(f), self.folds[f], rival and rival.memo(f)) for f in folds]
            jobs = [partial(_fit_fold, family, trials[i][0], *g) for i in runners for g in given]
            done = iter(self.run("Trying settings", jobs))
            for fits in runners.values():
                fits += islice(done, len(folds))

        def verdict_on(fits: list[tuple[np.ndarray, Any]]) -> Verdict:
            return self.verdict(np.vstack([scores for scores, _ in fits]), family)

        n_first = _FOLDS_OF_A_RACE if rival and len(self.folds) > _FOLDS_OF_A_RACE else 0
        if rival and n_first and trials:
            fit_folds(range(n_first))
            n_rows = sum(map(len, self.folds[:n_first]))
            limit = self.verdict(rival.verdict.raw[:n_rows], family).loss + family.patience
            runners = {i: fits for i, fits in runners.items() if verdict_on(fits).loss <= limit}
        fit_folds(range(n_first, len(self.folds)))
        finished = {
            i: Candidate(family, *trials[i], verdict_on(fits), [memo for _, memo in fits])
            for i, fits in runners.items()
        }
        return [finished.get(i) for i in range(len(trials))]

    def in_each_fold(
        self, title: str, make_job: Callable[[int | None, Lesson, np.ndarray], Callable[[], Any]]
    ) -> tuple[list[Any], Any]:
        """Run a job for each fold's number, lesson and held-out rows; and one with no fold."""
        jobs = [make_job(fold, self.lesson(fold), rows) for fold, rows in enumerate(self.folds)]
        whole, *results = self.run(title, [make_job(None, self._lesson, self.folds[0]), *jobs])
        return results, whole

    def score_in_folds(self, candidate: Candidate, positions: np.ndarray) -> np.ndarray:
        """The mean of the scores that a candidate's models in the folds give to other rows."""
        fit = partial(_fit_fold, candidate.family, candidate.setting)
        folds = range(len(self.folds))
        jobs = [partial(fit, self.lesson(f), positions, candidate.memo(f)) for f in folds]
        return np.mean([scores for scores, _ in self.run("Reading the pool", jobs)], axis=0)

    def fit_on_all_rows(self, candidates: Sequence[Candidate]) -> list[Any]:
        jobs = [partial(c.family.fit, c.setting, self._lesson, c.memo(None)) for c in candidates]
        return [model for model, _ in self.run("Fitting on all rows", jobs)]

    def verdict(
        self, raw: np.ndarray, family: Family | None = None, doubt: float = SOME_DOUBT
    ) -> Verdict:
        """Calibrate and assess scores for the held-out rows, or for the first of them."""
        y, weights = self.y[: len(raw)], self.weights[: len(raw)]
        if self.scoring.kind == "numbers" or (self.is_calibrated and family is not None):
            calibration = Calibration(1.0, np.zeros(raw.shape[1]))
            loss = self.scoring.loss(raw, y, weights)[0]
        else:
            knows_shares = family is None or family.knows_shares
            offsets = 0.0 if knows_shares else as_outputs(np.log(self.shares()))
            doubt = max(doubt, self.least_doubt)
            calibration, loss = calibrate(raw, y, weights, doubt, offsets, self.is_calibrated)
        error = self.scoring.error(calibration.of_scores(raw), y, weights)
        return Verdict(raw, calibration, loss, error)

    def borrow(self, candidate: Candidate) -> Candidate:
        """The bootstrapped form of a candidate, where no held-out target row can measure it."""
        return replace(candidate, bootstrapped=True, is_measured=False)

    def shares(self, fold: int | None = None) -> np.ndarray:
        """The held-out rows' class shares, shrunk to all domains' as far as chance explains them.

        With many classes, their own counts would be mostly noise, and flatter whatever used them.
        """
        n_classes, lesson = self.rows.n_classes, self.lesson(fold)
        overall = np.bincount(lesson.y, lesson.weights * ~self.rows.chosen, n_classes) + 0.5
        overall /= overall.sum()
        counts = np.bincount(self.y, self.weights * (lesson.weights[self.held_out] > 0), n_classes)
        expected = counts.sum() * overall
        dispersion = np.sum((counts - expected) ** 2 / expected) / (n_classes - 1)
        by_chance = 1 + np.sqrt(2 / (n_classes - 1))
        trust = 1 - by_chance / max(dispersion, by_chance)
        return trust * (counts + 0.5) / (counts.sum() + n_classes / 2) + (1 - trust) * overall


def _fit_fold(
    family: Family, setting: Setting, lesson: Lesson, held_out: np.ndarray, memo: Any
) -> tuple[np.ndarray, Any]:
    model, memo = family.fit(setting, lesson, memo)
    return family.scores(model, held_out), memo
