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
from easyadapt._resampling import Fold
from easyadapt._stored import stored_as

#: Rows that are close in time err alike, so they are left out in fewer, longer runs.
_MAX_GROUPS, _MAX_GROUPS_IN_TIME = 50, 12


def deal_groups(folds: Sequence[Fold], rows: Rows, rng: np.random.Generator) -> np.ndarray:
    """Give each tested row a group, which it shares with related rows and keeps in every fold."""
    # Ordered by fold, so that leaving a group out changes the score of few folds.
    tested, n_groups = np.concatenate([rng.permutation(fold.test) for fold in folds]), _MAX_GROUPS
    if rows.times is not None:
        tested = tested[np.argsort(rows.times[tested], kind="stable")]
        n_groups = max(_MAX_GROUPS_IN_TIME, 2 * len(folds))
    units = rows.clusters[tested]
    units = units[np.sort(np.unique(units, return_index=True)[1])]
    groups = np.full(len(rows.clusters), -1)
    groups[units] = np.arange(len(units)) * min(len(units), n_groups) // len(units)
    return groups[rows.clusters]


@stored_as("scores")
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

    @property
    def mean(self) -> float:
        """The mean over the folds whose labels allow a score."""
        return float(np.nanmean(self.folds))

    def __sub__(self, other: "Scores") -> "Scores":
        return Scores(self.folds - other.folds, self.replicates - other.replicates)


@stored_as("noise")
@dataclass(frozen=True)
class Noise:
    """Turns scores into intervals, given how the rows were split."""

    n_tested: int
    inflation: float
    floor: float
    limits: tuple[float, float] = (-np.inf, np.inf)  # of any score

    def interval(self, scores: Scores, confidence: float) -> tuple[float, float, float]:
        """The mean over the folds, and the two ends of its interval."""
        return self._within(scores, confidence, *self.limits)

    def difference(self, a: Scores, b: Scores, confidence: float) -> tuple[float, float, float]:
        """The same for ``a - b``, paired by test row."""
        span = self.limits[1] - self.limits[0]
        return self._within(a - b, confidence, -span, span)

    def _within(
        self, scores: Scores, confidence: float, lowest: float, highest: float
    ) -> tuple[float, float, float]:
        mean, n_groups, margin = scores.mean, len(scores.replicates), np.inf
        if n_groups > 1 and not np.isnan(scores.replicates).any():
            variance = self.inflation * jackknife_variance(scores.replicates) + self.floor
            margin = float(stats.t.ppf((1 + confidence) / 2, n_groups - 1) * np.sqrt(variance))
        return mean, max(mean - margin, min(lowest, mean)), min(mean + margin, max(highest, mean))


def jackknife_variance(replicates: np.ndarray) -> float:
    """(G − 1)/G · Σ (θ₍g₎ − θ̄)², over G groups."""
    return float((len(replicates) - 1) * replicates.var())
