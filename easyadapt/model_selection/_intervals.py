"""Confidence intervals for any score, paired by test row.

The spread of a few fold scores says little, since the folds share their training rows. Instead
each score is recomputed without one small group of test rows at a time (a grouped jackknife),
with the same groups for all methods, and the variance is widened for the shared training rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from easyadapt._core import Rows

_MAX_GROUPS = 50


def deal_groups(tests: Sequence[np.ndarray], n_rows: int, rng: np.random.Generator) -> np.ndarray:
    """Give each tested row a group (the others −1), which it keeps however often it is tested."""
    # Ordered by fold, so that leaving a group out changes the score of few folds.
    tested = np.concatenate([rng.permutation(test) for test in tests])
    tested = tested[np.sort(np.unique(tested, return_index=True)[1])]
    groups = np.full(n_rows, -1)
    groups[tested] = np.arange(len(tested)) * min(len(tested), _MAX_GROUPS) // len(tested)
    return groups


@dataclass(frozen=True)
class Scores:
    """One method's score on each fold, and the mean score without each group of test rows."""

    folds: np.ndarray
    replicates: np.ndarray

    @classmethod
    def of_folds(cls, table: np.ndarray) -> "Scores":
        """From a row per fold: its score, then its score without each group (NaN if undefined)."""
        replicates = np.ma.masked_invalid(table[:, 1:]).mean(axis=0)
        return cls(table[:, 0], replicates.filled(np.nan))

    def __sub__(self, other: "Scores") -> "Scores":
        return Scores(self.folds - other.folds, self.replicates - other.replicates)


@dataclass(frozen=True)
class Noise:
    """Turns scores into intervals, given how the rows were split."""

    n_tested: int
    inflation: float
    floor: float

    @classmethod
    def of_splits(cls, splits: Sequence[tuple[np.ndarray, np.ndarray]], rows: Rows) -> "Noise":
        tested = np.unique(np.concatenate([test for _, test in splits]))
        reused = np.mean([np.isin(tested, train).mean() for train, _ in splits])
        # Two classifiers may agree on every tested row and still differ, so allow for rows not
        # seen: one won by each, in the manner of Agresti and Min (2005).
        weights = rows.weights[tested]
        one_row = np.sum(weights**2) / np.sum(weights) ** 2
        floor = 0.0 if rows.classes is None else 2 * one_row**2
        return cls(len(tested), float(1 + reused), float(floor))

    def interval(self, scores: Scores, confidence: float) -> tuple[float, float, float]:
        """The mean over the folds, and the two ends of its interval."""
        mean, n_groups = float(scores.folds.mean()), len(scores.replicates)
        if n_groups < 2 or np.isnan(scores.replicates).any():
            return mean, -np.inf, np.inf
        variance = self.inflation * jackknife_variance(scores.replicates) + self.floor
        margin = float(stats.t.ppf((1 + confidence) / 2, n_groups - 1) * np.sqrt(variance))
        return mean, mean - margin, mean + margin


def jackknife_variance(replicates: np.ndarray) -> float:
    """(G − 1)/G · Σ (θ₍g₎ − θ̄)², over G groups."""
    return float((len(replicates) - 1) * replicates.var())
