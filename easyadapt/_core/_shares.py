"""Choosing labels from scores: holding them to class proportions, and keeping the surest."""

import numpy as np

#: Each temperature is this share of the one before.
_COOLING, _MOST_TEMPERATURES = 1 / 3, 20
#: Scalings at each temperature: the fewest allowed, and the columns that more of them may visit.
_LEAST_SCALINGS, _COLUMNS_VISITED = 12, 600
#: Rounds of moving single rows: the fewest allowed, and the scores that more of them may visit.
_LEAST_ROUNDS, _SCORES_VISITED = 4, 200_000


def match_class_shares(
    log_scores: np.ndarray, shares: np.ndarray, sample_weight: np.ndarray | None = None
) -> np.ndarray:
    """Return offsets, one per class, that give ``argmax(log_scores + offsets)`` these shares.

    ``log_scores`` has shape (n_samples, n_classes) and may hold -inf for a forbidden label.
    Among the labellings with the shares reached, this one has the highest total score: the
    offsets are the dual variables of that transport problem. Rows with equal scores stay
    together. The passes over the scores are bounded, so a large table may miss by a few rows.
    """
    scores = np.asarray(log_scores, dtype=np.float64)
    weights = np.ones(len(scores)) if sample_weight is None else np.asarray(sample_weight, float)
    if not (weights > 0).all():
        scores, weights = scores[weights > 0], weights[weights > 0]
    if not len(weights):
        return np.zeros(scores.shape[1])
    weights = weights / weights.mean()
    quotas = np.asarray(shares) / np.sum(shares) * len(weights)
    if len(quotas) == 2:
        return np.array([0.0, _cut_at_quota(scores[:, 0] - scores[:, 1], quotas[1], weights)])

    def error(offsets: np.ndarray) -> float:
        labels = (scores + offsets).argmax(axis=1)
        return np.abs(np.bincount(labels, weights, len(quotas)) - quotas).sum()

    rough = _anneal(scores, quotas, weights)
    # Moving single rows may part equal ones, which no offsets can.
    best = min(_move_rows(scores, rough, quotas, weights), rough, key=error)
    return best - best.mean()


def _cut_at_quota(prices: np.ndarray, quota: float, weights: np.ndarray) -> float:
    """The offset that brings a class nearest to its quota, if each row joins above its price."""
    quota -= weights[prices == -np.inf].sum()
    movable = np.isfinite(prices)
    if not movable.any():
        return 0.0
    distinct, position = np.unique(prices[movable], return_inverse=True)
    joined = np.r_[0.0, np.bincount(position, weights[movable]).cumsum()]
    middles = (distinct[:-1] + distinct[1:]) / 2
    cuts = np.r_[min(distinct[0] - 1, 0), middles, max(distinct[-1] + 1, 0)]
    return float(cuts[np.abs(joined - quota).argmin()])


def _anneal(scores: np.ndarray, quotas: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Match the shares of a softmax by Sinkhorn's scaling, and cool it towards the argmax."""
    by_class = np.ascontiguousarray((scores - scores.max(axis=1, keepdims=True)).T, np.float32)
    sample = -by_class[:, :: max(1, len(weights) // 100)]
    margins = sample[(sample > 0) & (sample < np.inf)]
    # Cool from a typical margin between a row's scores to well below a narrow one.
    narrow, temperature = np.quantile(margins, [0.2 / len(quotas), 0.5]) if len(margins) else (1, 1)
    n_temperatures = np.ceil(np.log(narrow / 20 / temperature) / np.log(_COOLING))
    offsets = np.zeros(len(quotas))
    mass, wanted = weights.astype(np.float32), np.maximum(quotas, 0.01).astype(np.float32)
    for _ in range(min(int(n_temperatures), _MOST_TEMPERATURES)):
        odds = by_class + offsets[:, None].astype(np.float32)
        odds -= odds.max(axis=0)
        odds /= np.float32(temperature)
        np.exp(np.maximum(odds, -40, out=odds), out=odds)  # no class may underflow altogether
        factors = np.ones_like(wanted)
        for _ in range(max(_LEAST_SCALINGS, _COLUMNS_VISITED // len(quotas))):
            reach = odds @ (mass / (factors @ odds))
            if np.abs(factors * reach - wanted).max() < 0.25:
                break
            factors = np.minimum(wanted / reach, 1e12)
        offsets += temperature * np.log(factors)
        offsets -= offsets.mean()
        temperature *= _COOLING
    return offsets


def _move_rows(
    scores: np.ndarray, offsets: np.ndarray, quotas: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Pass rows from full classes to short ones, each along the cheapest chain of classes."""
    labels, n_classes = (scores + offsets).argmax(axis=1), len(quotas)
    whole = np.floor(quotas)
    whole[np.argsort(whole - quotas, kind="stable")[: len(labels) - int(whole.sum())]] += 1
    losses = np.full((n_classes, n_classes), np.inf)
    movers = np.zeros((n_classes, n_classes), dtype=np.intp)

    def price(giver: int) -> None:
        """Find the row of a class that loses least by joining each other class."""
        rows = np.flatnonzero(labels == giver)
        losses[giver] = np.inf
        if len(rows):
            lost = scores[rows, giver][:, None] - scores[rows]
            losses[giver], movers[giver] = lost.min(axis=0), rows[lost.argmin(axis=0)]
        losses[giver, giver] = np.inf

    for label in range(n_classes):
        price(label)
    for _ in range(max(_LEAST_ROUNDS, _SCORES_VISITED // max(scores.size, 2000))):
        excess = np.bincount(labels, weights, n_classes) - whole
        slack = np.maximum(losses + offsets[:, None] - offsets, 0)
        distances, givers = _shortest_paths(slack, excess > 0.5)
        reached = np.isfinite(distances)
        short = np.flatnonzero(reached & (excess < -0.5))
        if not len(short):
            break
        offsets = offsets + np.minimum(distances, distances[short].max())
        changed: set[int] = set()
        for taker in short[np.argsort(distances[short])]:
            chain = [taker]
            while givers[chain[-1]] >= 0:
                chain.append(givers[chain[-1]])
            if changed.isdisjoint(chain):
                labels[movers[chain[1:], chain[:-1]]] = chain[:-1]
                changed.update(chain)
        for label in changed:
            price(label)
    return _step_off_ties(losses, offsets)


def _shortest_paths(lengths: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Bellman-Ford from several starts: each node's distance, and its predecessor or -1."""
    distances, before = np.where(starts, 0, np.inf), np.full(len(starts), -1)
    improved = np.flatnonzero(starts)
    while len(improved):
        through = distances[improved, None] + lengths[improved]
        best, via = through.min(axis=0), improved[through.argmin(axis=0)]
        improved = np.flatnonzero(best < distances)
        distances[improved], before[improved] = best[improved], via[improved]
    return distances, before


def _step_off_ties(losses: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Rows that were moved sit on a border. Centre each offset between its nearest borders."""
    for _ in range(min(len(offsets), 20)):
        slack = losses + offsets[:, None] - offsets
        if slack.min() > 1e-11:
            break
        down, up = np.minimum(slack.min(axis=1), 1), np.minimum(slack.min(axis=0), 1)
        offsets = offsets + (up - down) / 4
    return offsets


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
