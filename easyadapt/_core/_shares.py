"""Choosing labels from scores: holding them to class shares, and keeping the surest."""

import numpy as np

_MAX_SWEEPS = 50
#: Tied scores can put the shares out of reach; stop after this many sweeps without progress.
_PATIENCE = 8


def match_class_shares(
    log_scores: np.ndarray, shares: np.ndarray, sample_weight: np.ndarray | None = None
) -> np.ndarray:
    """Return offsets, one per class, that give ``argmax(log_scores + offsets)`` these shares.

    ``log_scores`` has shape (n_samples, n_classes) and may hold -inf for a forbidden label.
    Among the labellings with the shares reached, this one has the highest total score: the
    offsets are the dual variables of that transport problem. Rows with equal scores stay
    together. Two classes take one step, which cuts the score difference at its quantile.
    """
    scores = np.ascontiguousarray(np.transpose(log_scores), dtype=np.float64)
    n_classes, n_rows = scores.shape
    weights = np.ones(n_rows) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    scores, weights = scores.compress(weights > 0, axis=1), weights[weights > 0]
    offsets = np.zeros(n_classes)
    if not len(weights):
        return offsets
    quotas = np.asarray(shares) / np.sum(shares) * weights.sum()
    if n_classes == 2:
        offsets[1] = _shift_to_quota(scores, offsets, np.array([1]), quotas, weights)
        return offsets

    best, least_error, best_sweep = offsets.copy(), np.inf, 0
    for sweep in range(_MAX_SWEEPS):
        labels = (scores + offsets[:, None]).argmax(axis=0)
        errors = np.abs(np.bincount(labels, weights, n_classes) - quotas)
        if errors.sum() < least_error:
            best, least_error, best_sweep = offsets.copy(), errors.sum(), sweep
        if errors.max() <= weights.min() / 2 or sweep - best_sweep >= _PATIENCE:
            break
        before = offsets.copy()
        for group in np.arange(n_classes)[:, None]:
            offsets[group] += _shift_to_quota(scores, offsets, group, quotas, weights)
        # Similar classes only take rows from each other, drifting together: move them as one.
        by_drift = np.argsort(offsets - before)
        for size in range(2, n_classes - 1):
            group = by_drift[:size]
            offsets[group] += _shift_to_quota(scores, offsets, group, quotas, weights)
    return best - best.mean()


def _shift_to_quota(
    scores: np.ndarray,
    offsets: np.ndarray,
    group: np.ndarray,
    quotas: np.ndarray,
    weights: np.ndarray,
) -> float:
    """The change of offset that brings a group of classes nearest to its joint quota."""
    best = np.full((2, len(weights)), -np.inf)  # outside the group, and inside
    for label, offset in enumerate(offsets):
        side = best[int(label in group)]
        np.maximum(side, scores[label] + offset, out=side)
    # A row joins the group once the shift exceeds its price.
    prices = best[0] - best[1]
    quota = quotas[group].sum() - weights[prices == -np.inf].sum()
    movable = np.isfinite(prices)
    if not movable.any():
        return 0.0
    levels, level_of = np.unique(prices[movable], return_inverse=True)
    joined = np.r_[0.0, np.bincount(level_of, weights[movable]).cumsum()]
    cuts = np.r_[min(levels[0] - 1, 0), (levels[:-1] + levels[1:]) / 2, max(levels[-1] + 1, 0)]
    return float(cuts[np.abs(joined - quota).argmin()])


def most_confident(labels: np.ndarray, confidence: np.ndarray, fraction: float) -> np.ndarray:
    """Mark the most confident ``fraction`` of the rows of each label.

    Counts are rounded up, so that no label is lost; ties go to the earlier row.
    """
    keep = np.zeros(len(labels), dtype=bool)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        n_kept = int(np.ceil(round(fraction * len(rows), 9)))  # 0.07 * 100 exceeds 7 in floats
        keep[rows[np.argsort(-confidence[rows], kind="stable")[:n_kept]]] = True
    return keep
