"""Unlike learners of a table, from scikit-learn. Each is told the domain of a row."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics.pairwise import rbf_kernel

from easyadapt.auto._tables._inputs import Inputs

#: A probability is never taken to be below this, since a forest's zeros would be infinite odds.
_FLOOR = 0.003
_N_LANDMARKS = 200


@dataclass(frozen=True)
class Sample:
    """Training rows in random order, with the target's first. ``y`` holds class positions."""

    inputs: Inputs
    rows: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    is_category: np.ndarray
    n_classes: int  # 0 in regression
    seed: int

    def within(self, mask: np.ndarray) -> "Sample":
        return replace(self, rows=self.rows[mask[self.rows]])

    @property
    def is_constant(self) -> bool:
        return len(np.unique(self.y[self.rows])) < 2

    def first(self, n_rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """At most ``n_rows`` rows, their labels and weights, with a row of every class."""
        kept = np.arange(min(n_rows, len(self.rows)))
        if self.n_classes:
            kept = np.union1d(kept, np.unique(self.y[self.rows], return_index=True)[1])
        rows = self.rows[kept]
        weights = self.weights[rows]
        return rows, self.y[rows], None if np.ptp(weights) == 0 else weights


def scores_of(model: Any, X: np.ndarray, n_classes: int) -> np.ndarray:
    """One column of predictions or log-odds, or centred log-probabilities of many classes."""
    if not n_classes:
        return model.predict(X)[:, None]
    proba = np.zeros((len(X), n_classes))
    proba[:, model.classes_] = model.predict_proba(X)
    return as_log_odds(proba)


def as_log_odds(proba: np.ndarray) -> np.ndarray:
    logs = np.log(proba + _FLOOR * min(1, 4 / proba.shape[1]))
    return np.diff(logs) if logs.shape[1] == 2 else logs - logs.mean(axis=1, keepdims=True)


@dataclass(frozen=True)
class Constant:
    """Stands in for a learner whose rows all have the same label, or that has none."""

    score: np.ndarray

    @classmethod
    def fit(cls, sample: Sample) -> "Constant":
        y = sample.y[sample.rows]
        if not sample.n_classes:
            return cls(np.array([[y.mean() if len(y) else 0.0]]))
        counts = np.bincount(y, minlength=sample.n_classes)[None] + 0.5
        return cls(as_log_odds(counts / counts.sum()))

    def scores(self, inputs: Inputs, n_classes: int) -> np.ndarray:
        return np.repeat(self.score, len(inputs.domain), axis=0)


@dataclass(frozen=True)
class Boosting:
    model: Any
    columns: np.ndarray

    @classmethod
    def fit(cls, sample: Sample, n_leaves: int) -> "Boosting":
        rows, y, weights = sample.first(150_000)
        n_held_out = max(len(rows) // 10, sample.n_classes, 1)
        if sample.n_classes:  # early stopping holds rows out by class, so it needs two of each
            counts = np.bincount(y)
            taken = np.r_[np.arange(len(y)), np.flatnonzero(counts[y] == 1)]
            rows, y, weights = rows[taken], y[taken], weights if weights is None else weights[taken]
        X = sample.inputs.coded[rows]
        # Binning fails on a column without a value, such as one that only other rows have.
        columns = np.flatnonzero((~np.isnan(X)).sum(axis=0) >= min(10, len(X)))
        kind = HistGradientBoostingClassifier if sample.n_classes else HistGradientBoostingRegressor
        has_many_trees = sample.n_classes > 2  # one for each class, so take fewer, longer steps
        model = kind(
            learning_rate=0.2 if has_many_trees or len(rows) < 200 else 0.15,
            max_iter=int(np.clip(len(rows) // 4, 5, 60 if has_many_trees else 200)),
            max_leaf_nodes=int(np.clip(len(rows) // 20, 4, n_leaves)),
            min_samples_leaf=int(np.clip(len(rows) // 25, 4, 10)),
            l2_regularization=3,
            max_features=0.4 if len(rows) >= 200 else 0.6,
            categorical_features=sample.is_category[columns],
            early_stopping=len(rows) >= max(200, 4 * sample.n_classes),
            validation_fraction=n_held_out,
            n_iter_no_change=8,
            tol=1e-5,
            random_state=sample.seed,
        )
        return cls(model.fit(X[:, columns], y, sample_weight=weights), columns)

    def scores(self, inputs: Inputs, n_classes: int) -> np.ndarray:
        return scores_of(self.model, inputs.coded[:, self.columns], n_classes)


@dataclass(frozen=True)
class Forest:
    model: Any

    @classmethod
    def fit(cls, sample: Sample, fewest_trees: int = 5, column_share: float = 0.5) -> "Forest":
        rows, y, weights = sample.first(20_000)
        model = (ExtraTreesClassifier if sample.n_classes else ExtraTreesRegressor)(
            int(np.clip(len(rows) // 15, fewest_trees, 25)),
            # Larger leaves for more rows and classes bound the size of the saved model.
            min_samples_leaf=max(2, len(rows) * max(8, sample.n_classes) // 12_000),
            max_features=min(column_share, 60 / sample.inputs.ordered.shape[1]),
            random_state=sample.seed,
        )
        return cls(model.fit(sample.inputs.ordered[rows], y, sample_weight=weights))

    def scores(self, inputs: Inputs, n_classes: int) -> np.ndarray:
        return scores_of(self.model, inputs.ordered, n_classes)


@dataclass(frozen=True)
class Space:
    """Places rows so that their distance counts the columns that matter, and not the domain."""

    center: np.ndarray
    spread: np.ndarray
    stretch: np.ndarray

    @classmethod
    def fit(cls, ordered: np.ndarray, importances: np.ndarray) -> "Space":
        values = np.ma.masked_invalid(ordered[:, :-2].astype(float))
        squares = np.abs(importances[:-2]) ** 0.7 + 1e-9
        spread = np.maximum(values.std(axis=0).filled(1), 1e-6)
        return cls(values.mean(axis=0).filled(0), spread, np.sqrt(squares / squares.sum()))

    def place(self, ordered: np.ndarray) -> np.ndarray:
        standard = np.nan_to_num((ordered[:, :-2] - self.center) / self.spread)
        return np.clip(standard, -4, 4) * self.stretch


@dataclass(frozen=True)
class Bumps:
    """Features whose products approximate a Gaussian kernel (Nystroem's method)."""

    landmarks: np.ndarray
    gamma: float
    whitening: np.ndarray

    @classmethod
    def around(cls, landmarks: np.ndarray, gamma: float) -> "Bumps":
        values, vectors = np.linalg.eigh(rbf_kernel(landmarks, gamma=gamma))
        return cls(landmarks, gamma, vectors[:, values > 1e-4] / np.sqrt(values[values > 1e-4]))

    def at(self, points: np.ndarray) -> np.ndarray:
        return rbf_kernel(points, self.landmarks, gamma=self.gamma) @ self.whitening


@dataclass(frozen=True)
class Smooth:
    """A linear model with an intercept for each domain, plus bumps."""

    space: Space
    bumps: Bumps
    n_domains: int
    model: Any = None

    @classmethod
    def fit(cls, sample: Sample, space: Space) -> "Smooth":
        rows, y, weights = sample.first(20_000)
        inputs = sample.inputs.take(rows)
        chosen = np.random.default_rng(sample.seed).permutation(len(rows))[: 5 * _N_LANDMARKS]
        points = space.place(inputs.ordered[chosen])
        # Each landmark is the centre of three neighbours, so that the model keeps no source row.
        closeness = rbf_kernel(points[: min(_N_LANDMARKS, 1 + len(rows) // 3)], points)
        landmarks = points[np.argsort(-closeness, axis=1, kind="stable")[:, :3]].mean(axis=1)
        smooth = cls(space, Bumps.around(landmarks, 0.5), int(inputs.domain.max()) + 1)
        if sample.n_classes:
            model = LogisticRegression(C=0.1, tol=1e-3, max_iter=1000)
        else:
            model = RidgeCV(np.logspace(-2, 4, 7))
        return replace(smooth, model=model.fit(smooth._features(inputs), y, weights))

    def _features(self, inputs: Inputs) -> np.ndarray:
        domains = inputs.domain[:, None] == np.arange(self.n_domains)
        return np.hstack(
            [inputs.linear, domains, 6 * self.bumps.at(self.space.place(inputs.ordered))]
        )

    def scores(self, inputs: Inputs, n_classes: int) -> np.ndarray:
        return scores_of(self.model, self._features(inputs), n_classes)


Learner = Constant | Boosting | Forest | Smooth
