"""A member for measurements: ridge regression on aligned domains, after label propagation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from scipy import linalg
from scipy.special import softmax

from easyadapt._core import Rows
from easyadapt._features import RadialBasis, centers_of_three, compress_tails
from easyadapt._resampling import may_train
from easyadapt.auto._stacking._alignment import Alignment, ShiftEvidence, as_dense
from easyadapt.auto._stacking._cross_validation import CrossValidation
from easyadapt.auto._stacking._member import Family, Grid, Labels, Member
from easyadapt.auto._stacking._propagation import neighbor_weights, propagate, realign

_N_LANDMARKS, _TARGET_LANDMARKS = 500, 350
#: In the models that start the propagation, a labelled target row counts as so many source rows.
_TARGET_WEIGHT = 10
#: Each start's mixture of three models: a kernel on the columns as given, a kernel on aligned
#: columns, and a linear model of those that allows for label shift.
_STARTS = np.array([[1, 0, 0], [0.5, 0.5, 0], [0, 1, 0], [0, 0, 1]], dtype=np.float32)
#: In choosing among them, a propagation's fit counts as that of so many labelled rows.
_ROWS_OF_EVIDENCE = 30
_C = (4.0 ** np.arange(-1, 6)).tolist()


class Design:
    """Features with a constant last, for ridge regressions that share the work on the sources."""

    def __init__(self, X: np.ndarray, rows: Rows) -> None:
        self.X, self._usual = np.c_[X, np.ones(len(X), X.dtype)], rows.weights * ~rows.is_target
        self._usual_gram = self._gram(self._usual)

    def solve(
        self, Y: Any, weights: np.ndarray, penalty: float, of_sources: float = 1, at: Any = slice(0)
    ) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients, and what a unit label in each of the rows ``at`` would add to them.

        The sources' ``weights`` are multiplied by ``of_sources``.
        """
        weights = self.discount(weights, of_sources)
        gram = of_sources * self._usual_gram + self._gram(weights - of_sources * self._usual)
        size = max(gram.trace(), of_sources * self._usual_gram.trace())
        gram[np.diag_indices_from(gram)] += penalty + np.finfo(self.X.dtype).eps * size
        weights = weights.astype(self.X.dtype)
        right = np.c_[self.X.T @ (weights[:, None] * Y), self.X[at].T * weights[at]]
        solution = linalg.cho_solve(linalg.cho_factor(gram.astype(right.dtype)), right)
        return solution[:, : Y.shape[1]], solution[:, Y.shape[1] :]

    def discount(self, weights: np.ndarray, of_sources: float) -> np.ndarray:
        return weights * np.where(self._usual > 0, of_sources, 1)

    def _gram(self, weights: np.ndarray) -> np.ndarray:
        X = self.X[weights != 0]
        return (X.T * weights[weights != 0].astype(X.dtype)) @ X


def kernel_points(Z: np.ndarray, for_classes: bool) -> np.ndarray:
    """Standardised rows, in which no column's extreme values outweigh the other columns."""
    return np.tanh(Z) if for_classes else compress_tails(Z)


class Measurements:
    """What all fits share: the features of a sample of the rows. No label is read here."""

    def __init__(self, X: Any, codes: np.ndarray, rows: Rows, evidence: ShiftEvidence) -> None:
        positions, for_classes = evidence.positions, bool(rows.n_classes)
        X, codes = as_dense(X[positions]), codes[positions]
        self.evidence, self.rows = evidence, rows.subset(positions)
        dtype = np.float32 if for_classes else np.float64  # spectra need small penalties
        is_measured = np.pad(evidence.is_measured, (0, X.shape[1] - len(evidence.is_measured)))
        self.alignment = Alignment.fit(X, codes, self.rows.is_target, is_measured)
        aligned, self.unit = self.alignment.apply(X, codes).astype(dtype), X.shape[1] ** -0.5
        self.points = kernel_points(aligned, for_classes)
        self.linear = Design(aligned * self.unit, self.rows)
        self.basis, self.kernel = self._expand(self.points)
        if for_classes:
            self.compressed = Design(compress_tails(aligned) * self.unit, self.rows)
            pooled = Alignment.fit(X, codes, self.rows.is_target, False).apply(X, codes)
            self.unaligned = self._expand(np.tanh(pooled.astype(dtype)))[1]

    def _expand(self, points: np.ndarray) -> tuple[RadialBasis, Design]:
        in_target = self.rows.is_target
        seeds = np.r_[np.flatnonzero(in_target)[:_TARGET_LANDMARKS], np.flatnonzero(~in_target)]
        gamma = (1 if self.rows.n_classes else 0.2) / float(points.var(axis=0).sum())
        basis = RadialBasis.around(centers_of_three(points[seeds[:_N_LANDMARKS]], points), gamma)
        return basis, Design(basis.at(points), self.rows)


@dataclass(eq=False, repr=False)
class AlignedModel(Member):
    """Each domain is standardised by itself. A backend picks the features, and keeps the result."""

    #: The inverse of a regression's penalty. For classes, the sources' impurity sets the penalty.
    C: Any = None

    #: The weight that the starts on aligned columns have won, if labels were propagated.
    aligned_share_ = cast(float | None, None)

    def join(
        self,
        families: list[Family],
        evidence: ShiftEvidence,
        X: Any,
        codes: Any,
        cv: CrossValidation,
    ) -> list[Family]:
        """Add this member at the evidence's odds, with the others' data and ``measurements``."""
        data = replace(families[0].data, measurements=Measurements(X, codes, cv.rows, evidence))
        member, name, grid, odds = self, "label propagation", Grid(), evidence.odds
        if not evidence.n_classes:
            member, name, grid = replace(self, C=16.0), "ridge regression", Grid({"C": _C})
        if cv.is_on_target and (cv.rows.weak or not evidence.is_strong):
            odds = min(odds, 1)  # labels let the other members undo an offset too
        name, prior = f"{name} on aligned domains", odds * sum(each.prior for each in families)
        families = [*families, Family(name, member, data, prior, 1.3, grid, is_expensive=True)]
        # Source rows cannot show what the target gains, so without its labels the odds stand.
        return families if cv.is_on_target else [replace(each, prior_sd=0.0) for each in families]

    def _fit_coefficients(self, data: Measurements, design: Design, labels: Labels) -> np.ndarray:
        """Of shape (2, features + 1, outputs): for the sources' rows, and for the target's."""
        rows, positions = data.rows, data.evidence.positions
        y, weights = labels.y[positions], self.row_weights(labels)[positions]
        if self.C is not None:
            return _fit_outcomes(design, y, weights, rows.is_target, 1 / self.C)
        Y = np.eye(rows.n_classes, dtype=np.float32)[y] * (weights > 0)[:, None]
        penalty = data.evidence.impurity / 2
        for_sources = _discriminate(design, Y, weights, penalty, 1.0)
        # Held-out rows and their relatives stay out of the propagation, as new rows will.
        held_out = np.flatnonzero(rows.labeled_target & (weights == 0))
        is_guessed = may_train(replace(rows, times=None), held_out) & ~rows.labeled & (weights == 0)
        # Once the target's rows all have labels, the sources count as a few more such rows.
        n_rows = max(30, 8000 / rows.is_target.sum())
        of_sources = min(n_rows / rows.weights[~rows.is_target].sum(), 1)
        if is_guessed.sum() > 1:
            Y, self.aligned_share_ = _pseudo_label(data, Y, weights, is_guessed, of_sources)
            weights = np.where(is_guessed, rows.weights, weights)
            # The sources must not keep up a class that the target lacks.
            found, usual = (weights * rows.is_target) @ Y, (weights * ~rows.is_target) @ Y
            ratios = (found + 1) / (found.sum() * usual / (usual.sum() or 1) + 1)
            weights = weights * np.where(rows.is_target, 1, np.minimum(2 * ratios, 1)[y] ** 2)
        coef = np.array([for_sources, _discriminate(design, Y, weights, penalty, of_sources)])
        return np.diff(coef) if rows.n_classes == 2 else coef


def _discriminate(
    design: Design, Y: np.ndarray, weights: np.ndarray, penalty: float, of_sources: float
) -> np.ndarray:
    """Penalised discriminant analysis (Hastie, Buja and Tibshirani 1995), with soft labels.

    Each class is a Gaussian in the space of ridge scores. The result's scores have unit spread.
    """
    ridge = design.solve(Y, weights, penalty, of_sources)[0].astype(float)
    scores, weights = design.X @ ridge.astype(Y.dtype), design.discount(weights, of_sources) + 1e-12
    counts = weights @ Y + 1e-3
    means = (Y.T * weights) @ scores / counts[:, None]
    within = ((scores.T * weights) @ scores - (means.T * counts) @ means) / counts.sum()
    within += (0.3 * np.trace(within) / len(within) + 1e-6) * np.eye(len(within))
    directions = np.linalg.solve(within, means.T)
    coef = ridge @ directions
    coef[-1] += np.log(counts) - np.sum(directions * means.T, axis=0) / 2
    scores = scores @ (directions - directions.mean(axis=1, keepdims=True))
    spread = np.sqrt(np.trace(np.cov(scores.T, aweights=weights, bias=True)) / len(counts))
    return (coef - coef.mean(axis=1, keepdims=True)) / max(spread, 1)


def _pseudo_label(
    data: Measurements, Y: np.ndarray, weights: np.ndarray, is_guessed: Any, of_sources: float
) -> tuple[np.ndarray, float]:
    """``Y`` with soft labels for the guessed rows; and the weight that aligned starts won."""
    rows, evidence = data.rows, data.evidence
    target = np.flatnonzero(rows.is_target & (weights > 0) | is_guessed)
    known, heavier = Y[target], weights * np.where(rows.is_target, _TARGET_WEIGHT, 1)
    models = [d.X[target] @ d.solve(Y, heavier, 0.3)[0] for d in (data.unaligned, data.kernel)]
    coef = data.compressed.solve(Y, heavier, 1.0)[0]
    source_labels = Y * (weights * ~rows.is_target)[:, None].astype(Y.dtype)
    models.append(realign(coef, data.compressed.X, source_labels, target, known))
    weights = np.where(is_guessed, rows.weights, weights)
    smooth = _fit_smoother(data, Y, weights, target, of_sources)
    # Where the classes overlap, the rows' structure says less than the sources' labels do.
    anchor, aligned = 0.25 + 0.4 * min(evidence.impurity, 1), 1 - _STARTS[:, 0]
    starts = np.tensordot(_STARTS, models, 1)
    found, fits = zip(*(propagate(smooth, start, known, anchor) for start in starts), strict=True)
    log_prior = aligned * np.log(np.clip(evidence.odds_of_offset, 1e-9, 1)) / 2
    votes, Y = softmax(_ROWS_OF_EVIDENCE * np.array(fits) + log_prior), Y.copy()
    Y[target] = np.tensordot(votes, found, 1)
    return Y, float(votes @ aligned)


def _fit_smoother(
    data: Measurements, Y: np.ndarray, weights: np.ndarray, target: np.ndarray, of_sources: float
) -> Callable[[np.ndarray], np.ndarray]:
    """Leave-one-out ridge regression by its hat matrix, plus a vote of the neighbours."""
    design, of_target = data.compressed, data.rows.is_target[:, None]
    coef, effects = design.solve(Y * ~of_target, weights, 0.03, of_sources, at=target)
    # A linear model does best on classes that are far apart.
    hat, share = design.X[target] @ effects, min(0.25 + data.evidence.impurity, 0.5)
    factors = (1 - share) / np.maximum(1 - np.diag(hat)[:, None], 1e-3)
    np.fill_diagonal(hat, 0)
    matrix = factors * hat + share * neighbor_weights(data.points[target])
    from_sources = factors * (design.X[target] @ coef)
    return lambda soft: matrix @ soft + from_sources


def _fit_outcomes(
    design: Design, y: np.ndarray, weights: np.ndarray, in_target: np.ndarray, penalty: float
) -> np.ndarray:
    """The sources' model gets a slope and an offset for the target, and is then fitted to both."""
    center, unit = float(np.average(y, weights=weights + 1e-12)), np.abs(y).max() or 1
    y, known = (y - center)[:, None] / unit, in_target & (weights > 0)
    for_sources = design.solve(y, weights * ~in_target, penalty)[0]
    # A line through the target's labels, and through two imagined rows that say nothing changed.
    predicted = design.X @ for_sources
    imagined = np.array([-1.0, 1.0]) * (predicted[~in_target].std() or 1)
    x, outcomes = np.r_[predicted[known, 0], imagined], np.r_[y[known, 0], imagined]
    slope, offset = np.polyfit(x, outcomes, 1, w=np.sqrt(np.r_[weights[known], 0.5, 0.5]))
    moved = np.where(in_target[:, None], y - offset, slope * y)
    for_target = design.solve(moved, weights * np.where(in_target, 3, 1), penalty)[0]
    coef = np.array([for_sources, for_target])
    coef[:, -1, 0] += center / unit, center / unit + offset
    return unit * coef
