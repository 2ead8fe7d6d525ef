"""Conformal prediction intervals, from how far the held-out predictions missed."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from easyadapt._core import check_number
from easyadapt._stored import stored_as

_FEWEST_ROWS = 10
#: No interval is narrower than this share of the one for an average prediction.
_NARROWEST = 0.2
#: A trend in the errors' size is ignored up to this many standard errors, and shrunk beyond.
_TREND_ERRORS = 1.5


@stored_as("residuals")
@dataclass(frozen=True)
class Residuals:
    """The sizes of held-out errors, each divided by what is usual for its prediction and side."""

    sizes: np.ndarray  # ascending
    counts: np.ndarray  # how many independent rows missed by no more than each size
    center: float = 0.0
    trend: float = 0.0
    smallest_scale: float = 1.0
    lower_side: float = 1.0  # its length, beside the upper one's
    limits: tuple[float, float] = (-np.inf, np.inf)
    are_guessed: tuple[bool, bool] = (False, False)  # the limits that no held-out label reached

    @classmethod
    def measure(
        cls, predicted: np.ndarray, y: np.ndarray, weights: np.ndarray, limits: tuple[float, float]
    ) -> "Residuals":
        """``weights`` sum to the effective number of rows."""
        if not len(y):
            return cls(np.zeros(0), np.zeros(0))
        predicted = np.clip(predicted, *limits)
        center, errors = float(np.average(predicted, weights=weights)), y - predicted
        trend = _trend(predicted - center, np.abs(errors), weights)
        # The line is not followed down beyond what was seen, where it would reach zero.
        smallest = max(1 + float(np.min(trend * (predicted - center))), _NARROWEST)
        are_guessed = bool(y.min() > limits[0]), bool(y.max() < limits[1])
        shape = cls(np.zeros(0), np.zeros(0), center, trend, smallest, 1.0, limits, are_guessed)
        errors = errors / shape._scale(predicted)
        lower_side = _lower_side(errors, weights)
        sizes = np.maximum(errors, -errors / lower_side)
        order = np.argsort(sizes)
        return replace(
            shape, sizes=sizes[order], counts=np.cumsum(weights[order]), lower_side=lower_side
        )

    def widened(
        self, errors: np.ndarray, predicted: np.ndarray, periods: np.ndarray
    ) -> "Residuals":
        """Allow for a coming period that is one standard deviation worse than the past ones."""
        sizes, counts = np.abs(errors) / self._scale(predicted), np.bincount(periods)
        means = np.bincount(periods, sizes) / counts
        by_chance = np.mean((sizes - means[periods]) ** 2) * np.mean(1 / counts)
        spread = np.sqrt(max(means.var() * len(means) / max(len(means) - 1, 1) - by_chance, 0))
        return replace(self, sizes=self.sizes * (1 + spread / (means.mean() or 1)))

    def interval(self, predicted: np.ndarray, coverage: float) -> np.ndarray:
        """The lower and upper end for each prediction."""
        within, size = np.clip(predicted, *self.limits), self._size_for(coverage)
        reach = np.outer(self._scale(within), [-size * self.lower_side, size])
        ends, free = np.clip(within[:, None] + reach, *self.limits), predicted[:, None] + reach
        # A guessed limit gives way where the model puts a row's whole interval beyond it.
        is_beyond = np.c_[free[:, 1] < self.limits[0], free[:, 0] > self.limits[1]]
        return np.where(is_beyond & self.are_guessed, free, ends)

    def _scale(self, predicted: np.ndarray) -> np.ndarray:
        return np.maximum(1 + self.trend * (predicted - self.center), self.smallest_scale)

    def _size_for(self, coverage: float) -> float:
        """The ceil(coverage * (n + 1))-th smallest of n sizes: a new row is one more like them."""
        check_number("coverage", coverage, above=0, below=1)
        n_rows = float(self.counts[-1]) if len(self.counts) else 0.0
        rank = np.searchsorted(self.counts, coverage * (n_rows + 1) - 1e-7)
        if rank < len(self.sizes):
            return float(self.sizes[rank])
        n_needed = max(int(np.ceil(coverage / (1 - coverage) - 1e-7)), _FEWEST_ROWS)
        had, fix = f"fewer than {_FEWEST_ROWS}", "Label more at random and refit"
        if n_rows:
            had = f"{n_rows:.0f}"
            if n_rows < len(self.sizes) - 0.5:
                had += (
                    f" (what its {len(self.sizes)} rows are worth, given their groups and weights)"
                )
            fix += f", or lower coverage to {np.floor(1e4 * n_rows / (n_rows + 1) + 1e-7) / 1e4:g}"
        raise ValueError(
            f"An interval with coverage={coverage} needs at least {n_needed} held-out target rows "
            f"that were labelled at random, not chosen, and fit had {had}. {fix}."
        )


def wilson_interval(
    proportion: float, n_rows: float, confidence: float = 0.9
) -> tuple[float, float]:
    """Wilson's score interval, for a proportion that is as certain as one of so many rows."""
    extra = ndtri((1 + confidence) / 2) ** 2 / n_rows
    reach = np.sqrt(extra * proportion * (1 - proportion) + extra**2 / 4)
    low, high = np.clip((proportion + extra / 2 + np.array([-reach, reach])) / (1 + extra), 0, 1)
    return float(low), float(high)


def natural_limits(y: np.ndarray) -> tuple[float, float]:
    """Zero, the 1 or 100 of a share, or an extreme that many outcomes take, as on a scale of 5."""

    def lowest(y: np.ndarray, usual: tuple[float, ...]) -> float:
        if np.sum(y == y.min()) >= max(len(y) / 20, 5):
            return float(y.min())
        near = (end for end in usual if end <= y.min() <= 0.97 * end and y.max() <= 0)
        return 0.0 if y.min() >= 0 else next(near, -np.inf)

    return (lowest(y, ()), -lowest(-y, (-1.0, -100.0))) if np.ptp(y) else (-np.inf, np.inf)


def _lower_side(errors: np.ndarray, weights: np.ndarray) -> float:
    """The ratio of the two sides' root mean squares, shrunk toward 1 if the rows are few."""
    below, above = (weights @ np.maximum(sign * errors, 0) ** 2 for sign in (-1, 1))
    prior = (below + above) * 10 / weights.sum()
    return float(np.sqrt((below + prior) / (above + prior))) if prior else 1.0


def _trend(offsets: np.ndarray, errors: np.ndarray, weights: np.ndarray) -> float:
    """How fast the errors grow with the prediction, as a share of their mean size."""
    reach, mean = np.abs(offsets).max(), np.average(errors, weights=weights)
    if not (reach and mean):
        return 0.0
    x, growth = offsets / reach, errors / mean - 1
    slope = (weights @ (x * growth)) / (weights @ x**2)
    variance = weights @ (x * (growth - slope * x)) ** 2 / (weights @ x**2) ** 2
    shrinkage = 1 - _TREND_ERRORS**2 * variance / slope**2 if slope else 0.0
    return float(max(shrinkage, 0) * slope / reach)
