"""The scale on which a regression's outcome is modelled: as it is, its root or its logarithm."""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import Ridge

from easyadapt._stored import stored_as

_FEWEST_ROWS, _MOST_ROWS = 60, 4000


@stored_as("outcome scale")
@dataclass(frozen=True)
class OutcomeScale:
    """A power of ``y / unit + shift``, standardised. On a log scale, corrections multiply."""

    power: float
    unit: float
    shift: float
    center: float
    spread: float
    lowest: float  # of the standardised outcomes seen in fit
    highest: float

    @classmethod
    def of(cls, y: np.ndarray, power: float = 1.0) -> "OutcomeScale":
        unit = float(np.abs(y).max()) or 1.0
        shift = 0.0 if power or y.min() > 0 else float(np.quantile(y[y > 0], 0.1)) / unit
        z = _raise(y / unit + shift, power)
        center, spread = float(z.mean()), float(z.std()) or 1.0
        return cls(
            power,
            unit,
            shift,
            center,
            spread,
            *((np.r_[z.min(), z.max()] - center) / spread).tolist(),
        )

    def forward(self, y: np.ndarray) -> np.ndarray:
        return (_raise(y / self.unit + self.shift, self.power) - self.center) / self.spread

    def of_predictions(self, predicted: np.ndarray) -> np.ndarray:
        """Like ``forward``; but a root or a logarithm has no place for values far too low."""
        lowest = -np.inf if self.power == 1 else self.back(np.array(self.lowest - 1))
        return self.forward(np.maximum(predicted, lowest))

    def back(self, scores: np.ndarray, errors: np.ndarray | float = 0.0) -> np.ndarray:
        """The mean outcome of rows whose scores miss by ``errors`` (Duan's smearing estimate)."""
        if self.power == 1:
            return self.unit * (scores * self.spread + self.center)
        if self.power == 0:  # a straight line on a log scale explodes outside the data
            scores = np.minimum(scores, self.highest + 1)
        z = (scores[..., None] + errors) * self.spread + self.center
        y = np.exp(z) if self.power == 0 else np.maximum(z, 0) ** 2
        return self.unit * np.maximum(y.mean(axis=-1) - self.shift, 0)


def _raise(values: np.ndarray, power: float) -> np.ndarray:
    return np.log(values) if power == 0 else values**power


def typical_errors(errors: np.ndarray) -> np.ndarray:
    """Twenty equally likely errors, centred, with the mean of each twentieth."""
    if not len(errors):
        return np.zeros(1)
    parts = np.array_split(np.sort(errors - errors.mean()), min(20, len(errors)))
    return np.array([part.mean() for part in parts])


def choose_scale(
    X: np.ndarray, codes: np.ndarray, y: np.ndarray, order: np.ndarray
) -> OutcomeScale:
    """The power under which a linear model's errors are most nearly normal (Box and Cox).

    ``order`` lists the labelled rows at random. The user is after the mean, so a power that
    predicts the mean clearly worse is passed over.
    """
    plain = OutcomeScale.of(y[order])
    if len(order) < _FEWEST_ROWS or y[order].min() < 0 or not np.ptp(y[order]):
        return plain
    scales = [plain, OutcomeScale.of(y[order], 0.5), OutcomeScale.of(y[order], 0.0)]
    sample = order[:_MOST_ROWS]
    largest = np.argsort(-np.bincount(codes[sample]), kind="stable")[:100]
    X, y = np.c_[X[sample], codes[sample, None] == largest].astype(float), y[sample]
    train, test = np.array_split(np.arange(len(y)), 2)
    outcomes = np.column_stack([scale.forward(y) for scale in scales])
    scores = Ridge(alpha=10).fit(X[train], outcomes[train]).predict(X[test])
    offset = scales[2].shift  # keeps the Jacobian finite at zero
    log_y = np.log(y[test] / plain.unit + offset).mean()
    likelihoods, losses = [], []
    for scale, z, score in zip(scales, outcomes[test].T, scores.T, strict=True):
        slope = np.log(scale.power or 1) + (scale.power - 1) * log_y
        likelihoods.append(slope - np.log(scale.spread * np.std(z - score) + 1e-12))
        predicted = scale.back(
            np.clip(score, scale.lowest, scale.highest), typical_errors(z - score)
        )
        losses.append(np.linalg.norm((predicted - y[test]) / plain.unit))
    merit = np.add(likelihoods, [0.03, 0.01, 0])  # a near tie goes to the milder power
    return scales[np.argmax(np.where(np.array(losses) <= 1.05 * losses[0], merit, -np.inf))]
