"""Prediction intervals, from how far the held-out predictions missed."""

from dataclasses import dataclass, replace

import numpy as np

from easyadapt._core import check_number
from easyadapt.auto._judge import FEWEST_TO_JUDGE, Judge

#: No interval is narrower than this share of the one for an average prediction.
_NARROWEST = 0.2
#: A trend in the errors' size is ignored up to this many standard errors, and shrunk beyond.
_TREND_DOUBT = 1.5


@dataclass(frozen=True)
class Misses:
    """The sizes of held-out errors, each divided by ``scale`` of its prediction."""

    sizes: np.ndarray  # ascending
    counts: np.ndarray  # how many rows missed by no more than each size
    center: float = 0.0
    trend: float = 0.0
    smallest_scale: float = 1.0

    @classmethod
    def measure(cls, judge: Judge, predicted: np.ndarray) -> "Misses":
        """Only rows drawn at random from where the model will run can say how far it misses."""
        serves_all = judge.rows.target is None and not judge.rows.chosen[judge.held_out].any()
        if not (judge.is_on_target or serves_all):
            return cls(np.zeros(0), np.zeros(0))
        return cls.of(predicted, np.abs(judge.y - predicted), judge.weights)

    @classmethod
    def of(cls, predicted: np.ndarray, errors: np.ndarray, weights: np.ndarray) -> "Misses":
        """``weights`` sum to the effective number of rows."""
        center = float(np.average(predicted, weights=weights))
        trend = _trend(predicted - center, errors, weights)
        # The line is not followed down beyond what was seen, where it would reach zero.
        smallest = max(1 + float(np.min(trend * (predicted - center))), _NARROWEST)
        shape = cls(np.zeros(0), np.zeros(0), center, trend, smallest)
        sizes = errors / shape.scale(predicted)
        order = np.argsort(sizes)
        return replace(shape, sizes=sizes[order], counts=np.cumsum(weights[order]))

    def scale(self, predicted: np.ndarray) -> np.ndarray:
        return np.maximum(1 + self.trend * (predicted - self.center), self.smallest_scale)

    def size_for(self, coverage: float) -> float:
        """The ceil(coverage * (n + 1))-th smallest of n sizes: a new row is one more like them."""
        check_number("coverage", coverage, above=0, below=1)
        n_rows = float(self.counts[-1]) if len(self.counts) else 0.0
        rank = np.searchsorted(self.counts, coverage * (n_rows + 1) - 1e-7)
        if rank < len(self.sizes):
            return float(self.sizes[rank])
        n_needed = max(int(np.ceil(coverage / (1 - coverage) - 1e-7)), FEWEST_TO_JUDGE)
        had, fix = f"fewer than {FEWEST_TO_JUDGE}", "Label more at random and refit"
        if n_rows:
            had = f"{n_rows:.0f}"
            fix += f", or lower coverage to {np.floor(1e4 * n_rows / (n_rows + 1) + 1e-7) / 1e4:g}"
        raise ValueError(
            f"An interval with coverage={coverage} needs at least {n_needed} held-out target rows "
            f"that were labelled at random, not chosen, and fit had {had}. {fix}."
        )


def _trend(offsets: np.ndarray, errors: np.ndarray, weights: np.ndarray) -> float:
    """How fast the errors grow with the prediction, as a share of their mean size."""
    reach, mean = np.abs(offsets).max(), np.average(errors, weights=weights)
    if not (reach and mean):
        return 0.0
    x, growth = offsets / reach, errors / mean - 1
    slope = (weights @ (x * growth)) / (weights @ x**2)
    variance = weights @ (x * (growth - slope * x)) ** 2 / (weights @ x**2) ** 2
    trust = 1 - _TREND_DOUBT**2 * variance / slope**2 if slope else 0.0
    return float(max(trust, 0) * slope / reach)
