"""Domain alignment, and the evidence without target labels on whether it is called for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import ridge_regression
from sklearn.metrics.pairwise import euclidean_distances

from easyadapt._core import Rows
from easyadapt._features import compress_tails
from easyadapt._stored import stored_as
from easyadapt.auto._stacking._member import Labels

#: No column is stretched further than if it had this share of its pooled variance.
_LEAST_VARIANCE = 0.05
#: The models of measurements take the square of the target's rows, and the cube of the columns.
_MOST_SOURCE_ROWS, _MOST_TARGET_ROWS, _MOST_COLUMNS, _FEWEST_ROWS = 4000, 2000, 2500, 20
#: The odds are even at this Mahalanobis distance, and at this impurity for each nat of a label.
_EVEN_DISTANCE, _EVEN_IMPURITY, _STEEPNESS = 5.0, 0.1, 6
#: With so many measured columns, a kernel model of all of them has even odds in any case.
_EVEN_WIDTH = 600
_CLEAR_EFFECT, _ROWS_COMPARED = 0.7, 600
_LEAST_ODDS, _STRONG_ODDS, _LARGEST_ODDS = 0.3, 3.0, 30.0


@stored_as("alignment")
@dataclass(frozen=True)
class Alignment:
    """Standardises each domain by itself. The last row, of all sources, is for unknown domains."""

    centers: np.ndarray  # (domains + 1, columns)
    scales: np.ndarray

    @classmethod
    def fit(
        cls, X: np.ndarray, codes: np.ndarray, in_target: np.ndarray, is_measured: Any
    ) -> "Alignment":
        """Columns that are not measured, such as indicators, keep one scale for all domains."""
        center, spread = X.mean(axis=0), X.std(axis=0)
        scale = 1 / np.where(np.ptp(X, axis=0) > 0, spread, np.inf)
        Z, counts = (X - center) * scale, np.bincount(codes, minlength=int(codes.max()) + 2)
        means = np.tile(Z[~in_target].mean(axis=0), (len(counts), 1))
        variances = np.tile(Z[~in_target].var(axis=0), (len(counts), 1))
        for code in np.flatnonzero(counts >= _FEWEST_ROWS):
            means[code], variances[code] = Z[codes == code].mean(0), Z[codes == code].var(0)
        variances = _LEAST_VARIANCE + (1 - _LEAST_VARIANCE) * variances
        return cls(
            center + is_measured * means * spread,
            scale / np.where(is_measured, variances, 1) ** 0.5,
        )

    def apply(self, X: np.ndarray, codes: np.ndarray) -> np.ndarray:
        codes = np.minimum(codes.astype(np.intp), len(self.centers) - 1)
        return (X - self.centers[codes]) * self.scales[codes]


@dataclass(frozen=True)
class ShiftEvidence:
    """The reasons to treat the rows as measurements, each with its odds."""

    positions: np.ndarray  # of the rows that were looked at, which are in random order
    is_measured: np.ndarray  # marks the columns that are amounts
    #: From the sources' mean to the target's, in standard deviations of the sources' rows.
    distance: float
    #: How far aligning moves a linear classifier's scores, in their standard deviations.
    effect: float
    #: How often a source row's neighbours have another class, as a fraction of chance.
    impurity: float
    #: How far beyond chance a row's nearest neighbour is on its side, source or target; at most 1.
    separation: float
    n_classes: int
    n_target_rows: int

    @property
    def odds_of_offset(self) -> float:
        """Inputs that really move stay near the sources' cloud. An instrument's offset does not."""
        return min((self.distance / _EVEN_DISTANCE) ** _STEEPNESS, _LARGEST_ODDS)

    @property
    def odds_of_clusters(self) -> float:
        """That each class is clustered, and that the target's clusters have moved."""
        even = _EVEN_IMPURITY * np.log(max(self.n_classes, 1))
        are_pure = min((even / self.impurity) ** _STEEPNESS, _LARGEST_ODDS)
        # Label shift alone separates the domains a little, which must not count.
        return are_pure * self.separation**3 / (1 - self.separation**3 + 0.01)

    @property
    def odds(self) -> float:
        of_width = min(self.is_measured.sum() / _EVEN_WIDTH, 1) ** 3 * bool(self.n_classes)
        # Few rows show clusters badly, and are little to learn from.
        of_structure = (self.odds_of_clusters + of_width) * min(self.n_target_rows / 100, 1) ** 2
        # Vectors of texts on other topics lie far apart too, in directions that decide nothing.
        matters = min(self.effect / _CLEAR_EFFECT, 1) ** 3
        return min(matters * self.odds_of_offset + of_structure, _LARGEST_ODDS)

    @property
    def is_strong(self) -> bool:
        """Whether label propagation is likely to leave the other members little weight."""
        return min(self.odds, self.odds_of_clusters) > _STRONG_ODDS


def weigh_shift(
    X: Any, is_number: Any, labels: Labels, rng: np.random.Generator
) -> ShiftEvidence | None:
    """None if there is too little to go on, or if the odds are too low to be worth any fits."""
    rows = labels.rows
    order = rng.permutation(len(rows.codes))
    order = order[np.argsort(~rows.labeled[order], kind="stable")]
    sources = order[(~rows.is_target & (labels.weights > 0))[order]][:_MOST_SOURCE_ROWS]
    target = rng.permutation(order[rows.is_target[order]][:_MOST_TARGET_ROWS])
    is_small = min(len(sources), len(target)) < _FEWEST_ROWS
    if is_small or rows.is_multilabel or X.shape[1] > _MOST_COLUMNS:
        return None
    positions = np.r_[sources, target]
    X = as_dense(X[positions])
    is_measured = is_number & ((X.min(axis=0) < X) & (X.max(axis=0) > X)).any(axis=0)
    if not is_measured.any():
        return None
    X, y, rows = X[:, is_measured], labels.y[positions], rows.subset(positions)
    Z = compress_tails((X - X.mean(axis=0)) / X.std(axis=0)).astype(np.float32)
    evidence = ShiftEvidence(
        positions,
        is_measured,
        _mahalanobis_distance(Z[~rows.is_target], Z[rows.is_target]),
        _effect_of_aligning(Z, rows.is_target, y) if rows.n_classes else np.inf,
        _impurity(np.tanh(Z), rows, y) if rows.n_classes else 1.0,
        _separation(np.tanh(Z), rows),
        rows.n_classes,
        len(target),
    )
    return evidence if evidence.odds > _LEAST_ODDS else None


def as_dense(X: Any) -> np.ndarray:
    """In double precision, with a missing value at its column's centre, which is zero."""
    return np.nan_to_num(np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=float))


def _mahalanobis_distance(sources: np.ndarray, target: np.ndarray) -> float:
    """Between the means, less what sampling explains."""
    spreads = np.sqrt((sources.var(axis=0) + target.var(axis=0)) / 2 + 1e-12)
    S, T = ((part - part.mean(axis=0, dtype=float)) / spreads for part in (sources, target))
    # No column decides by itself, since a date or a site's own figure would.
    limits = 3 * S.std(axis=0)
    move = np.clip((target.mean(axis=0) - sources.mean(axis=0)) / spreads, -limits, limits)
    covariance = S.T @ S / len(S) + np.diag(np.where(S.var(axis=0) > 0.01, 0.001, 1))
    precision = np.linalg.inv(covariance)
    by_chance = np.sum(precision * (T.T @ T)) / len(T) * (1 / len(T) + 1 / len(S))
    return float(np.sqrt(max(move @ precision @ move - by_chance, 0)))


def _effect_of_aligning(Z: np.ndarray, in_target: np.ndarray, y: np.ndarray) -> float:
    S, T, y = Z[~in_target], Z[in_target], y[~in_target]
    coef = ridge_regression(S - S.mean(axis=0), y[:, None] == np.unique(y), 0.1 * len(S)).T
    aligned = (T - T.mean(axis=0)) * S.std(axis=0) / (T.std(axis=0) + 0.01) + S.mean(axis=0)
    return float(np.sqrt(np.mean(((aligned - T) @ coef) ** 2) / ((S @ coef).var(0).mean() + 1e-9)))


def _distances(Z: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Rows that belong together, such as copies, are not each other's neighbours."""
    return np.where(clusters[:, None] == clusters, np.inf, euclidean_distances(Z, squared=True))


def _impurity(Z: np.ndarray, rows: Rows, y: np.ndarray) -> float:
    """Among the three nearest rows of the same domain, in the largest sources."""
    sources, sizes = np.flatnonzero(~rows.is_target), np.bincount(rows.codes)
    codes = rows.codes[sources]
    sample = sources[np.lexsort((codes, -sizes[codes]))][:_ROWS_COMPARED]
    distances = _distances(Z[sample], rows.clusters[sample])
    distances[rows.codes[sample, None] != rows.codes[sample]] = np.inf
    differs, is_eligible = y[sample, None] != y[sample], np.isfinite(distances)
    is_near = is_eligible & (distances <= np.partition(distances, 2, axis=1)[:, 2:3])
    found, by_chance = (
        np.sum((differs & among).sum(axis=1) / np.maximum(among.sum(axis=1), 1))
        for among in (is_near, is_eligible)
    )
    return float((found + 1) / (by_chance + 1))


def _separation(Z: np.ndarray, rows: Rows) -> float:
    sides = np.flatnonzero(rows.is_target), np.flatnonzero(~rows.is_target)
    size = min(_ROWS_COMPARED // 2, *map(len, sides))
    sample = np.concatenate([side[:size] for side in sides])
    nearest = sample[_distances(Z[sample], rows.clusters[sample]).argmin(axis=1)]
    return max(2 * float(np.mean(rows.is_target[nearest] == rows.is_target[sample])) - 1, 0)
