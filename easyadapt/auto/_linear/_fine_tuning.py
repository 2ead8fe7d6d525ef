"""Training an encoder with a linear head, once for all folds, on rows that none will hold out."""

import threading
from dataclasses import dataclass, field, replace
from typing import Any

import joblib
import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.linear_model import Ridge

from easyadapt._core import Rows, same_names
from easyadapt._features import Network, SentenceEncoder
from easyadapt._resampling import (
    FEWEST_GROUPS,
    as_outputs,
    log_loss,
    make_folds,
    may_train,
    per_class,
)
from easyadapt.auto._stacking import Labels, defaults, learn_mapping

#: The log-odds of a class that the network has never seen.
_UNSEEN = -3.0
#: The usual values, which were not searched. The rate is divided by the vectors' width.
_BATCH_SIZE, _LEARNING_RATE = 32, 0.0384


@dataclass(frozen=True)
class HeadedNetwork:
    """A network with a linear head, of shape (outputs, width + 1), intercept last."""

    network: Network
    head: np.ndarray
    classes: np.ndarray | None = None  # of the head, if each row has one

    def head_for(self, labels: Labels, used: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """The head in a fit's classes: each takes the mean weights of those that map onto it.

        The ``used`` target rows, which have these vectors, show the mapping if one is needed.
        """
        if self.classes is None or labels.rows.classes is None:
            return self.head
        mapping = same_names(self.classes, labels.rows.classes)
        if labels.relabeller is not None:
            proba = softmax(per_class(vectors @ self.head[:, :-1].T + self.head[:, -1]), axis=1)
            mapping = learn_mapping(proba, labels.y[used], labels.weights[used], mapping)
        weights, totals = per_class(self.head.T).T, mapping.sum(axis=0)[:, None]
        weights = mapping.T @ (weights - weights.mean(axis=0)) / np.where(totals, totals, 1)
        weights[totals[:, 0] == 0, -1] = _UNSEEN
        return as_outputs(weights)


@dataclass(frozen=True)
class Examples:
    """Some rows to learn from, with the vectors that the network gives them so far."""

    texts: list[str]
    vectors: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    are_numbers: bool


def fit_head(prior: np.ndarray, examples: Examples, C: float = 1.0) -> np.ndarray:
    """Logistic or ridge regression, shrunk toward ``prior``: a shared head plus a specific one."""
    y, weights = examples.y, examples.weights
    if not len(y):
        return prior
    X = np.c_[examples.vectors, np.ones(len(y))]
    offsets = X @ prior.T
    if examples.are_numbers:
        ridge = Ridge(1 / C).fit(examples.vectors, y - offsets[:, 0], weights)
        return prior + np.r_[ridge.coef_, ridge.intercept_]

    def cost_and_gradient(specific: np.ndarray) -> tuple[float, np.ndarray]:
        loss, slopes = log_loss(offsets + X @ specific.reshape(prior.shape).T, y, weights)
        return loss + specific @ specific / (2 * C), (slopes.T @ X).ravel() + specific / C

    best = minimize(cost_and_gradient, np.zeros(prior.size), jac=True, method="L-BFGS-B", tol=1e-5)
    return prior + best.x.reshape(prior.shape)


def probe_and_tune(
    encoder: SentenceEncoder,
    start: HeadedNetwork,
    examples: Examples,
    n_epochs: int,
    seed: int,
    step: float = 1.0,
) -> HeadedNetwork:
    """Fit the head, then tune the network under it, which distorts less (Kumar et al., 2022).

    ``step`` scales the size of a batch and the learning rate.
    """
    head, y, weights = fit_head(start.head, examples), examples.y, examples.weights
    coef, variance = head[:, :-1], float(np.var(y)) or 1.0

    def gradient(vectors: np.ndarray, rows: np.ndarray) -> np.ndarray:
        scores = vectors @ coef.T + head[:, -1]
        if examples.are_numbers:
            return (weights[rows] * (scores[:, 0] - y[rows]) / variance)[:, None] @ coef
        return log_loss(scores, y[rows], weights[rows])[1] @ coef

    rng, n_batches = np.random.default_rng(seed), np.ceil(len(y) / step / _BATCH_SIZE)
    epochs = [np.array_split(rng.permutation(len(y)), int(n_batches)) for _ in range(n_epochs)]
    batches = [batch for epoch in epochs for batch in epoch]
    rate = step * _LEARNING_RATE / coef.shape[1]
    return HeadedNetwork(start.network.tune(encoder, examples.texts, batches, gradient, rate), head)


_FEWEST_ROWS = 20
#: The network is kept from at most so many source rows, and target rows, which can then test it.
_MOST_SPARED = 300
#: Few rows get more epochs, within these limits, until so many have been seen.
_EPOCHS, _ROWS_TO_SEE = (2, 6), 4000
#: The latest trainings, by a digest of all that went into them: clones and searches share them.
_TRAINED: dict[str, HeadedNetwork] = {}
_MOST_REMEMBERED, _TRAINING = 4, threading.Lock()


@dataclass(frozen=True)
class TunedEncoder:
    """What the network's member reads."""

    encoder: SentenceEncoder
    texts: list[str]
    shared: HeadedNetwork
    trained: np.ndarray  # mask of the rows that it has learnt
    reserved: np.ndarray  # mask of those, and of the rows that belong with them
    vectors: np.ndarray  # of the other rows
    seed: int
    cache: dict[Any, np.ndarray] = field(default_factory=dict)  # for work that fits share


def fine_tune(
    encoder: SentenceEncoder,
    texts: list[str],
    given: Rows,
    labels: Labels,
    usable: np.ndarray,
    seed: int,
) -> TunedEncoder:
    """Train on the ``usable`` sources; then, if the target has labels to spare, on those.

    The sources keep the classes that they were ``given``, so no target label shapes that training.
    """
    rows, shared = labels.rows, None
    of_sources, of_target, reserved = _choose_rows(given, usable, np.random.default_rng(seed))
    if of_sources.any():
        sources = given.subset(of_sources)
        if sources.classes is not None and not sources.is_multilabel:
            sources = replace(sources, classes=np.unique(sources.y))
        shared = _train_once(encoder, _take(texts, of_sources), sources, None, seed)
    if of_target.any():
        target_texts = _take(texts, of_target)
        if shared is not None:
            head = shared.head_for(labels, of_target, shared.network.vectors(encoder, target_texts))
            shared = HeadedNetwork(shared.network, head)
        shared = _train_once(encoder, target_texts, rows.subset(of_target), shared, seed)
        shared = replace(shared, classes=None)
    shared = shared or _untrained(encoder, texts, rows)
    trained = of_sources | of_target
    vectors = np.zeros((len(texts), len(shared.network.center)))
    vectors[~trained] = shared.network.vectors(encoder, _take(texts, ~trained))
    return TunedEncoder(encoder, texts, shared, trained, reserved, vectors, seed)


def _choose_rows(rows: Rows, usable: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Masks of the source rows and the target rows to train on, and of the rows never to test."""
    tested, none = np.flatnonzero(rows.testable), np.arange(0)
    is_on_target = len(tested) >= defaults.FEWEST_TO_VALIDATE
    sources, target, spared = usable & ~rows.is_target, np.zeros_like(usable), none
    if n_sources := sources.sum():
        # Spared whether or not they are needed, so that every fold trains on the same rows.
        size = np.clip(n_sources // 10, defaults.ENOUGH_TO_TRUST_TARGET, _MOST_SPARED)
        order = replace(rows, times=None) if is_on_target else rows
        spared = _draw(order, np.flatnonzero(sources), size, rng)
        others = sources & may_train(order, spared)
        cost_too_much = is_on_target and 3 * others.sum() < n_sources  # a few large groups
        sources, spared = (sources, none) if cost_too_much else (others, spared)
    if is_on_target:
        has_many = rows.labeled_target.sum() >= 2 * _MOST_SPARED
        # Sources from the target's period are lost from the first tested row on.
        n_lost = np.sum(sources & ~may_train(rows, tested))
        is_early = rows.times is not None and 2 * n_lost > sources.sum()
        if len(tested) >= 2 * (defaults.FEWEST_TO_VALIDATE if is_early else _MOST_SPARED):
            tested = _draw(rows, tested, _MOST_SPARED, rng)
        apart, spared = may_train(rows, tested), np.r_[spared, tested]
        sources, target = sources & apart, rows.labeled_target & apart & has_many
    for mask in sources, target:
        mask &= mask.sum() >= _FEWEST_ROWS and len(np.unique(rows.labels_of(mask))) > 1
    is_spared = np.isin(np.arange(len(usable)), spared)
    return [sources, target, rows.labeled & ~is_spared & (sources | target).any()]


def _draw(rows: Rows, among: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """So many of these positions or half of them, and more if it takes more to make folds."""
    related = rows.clusters
    n_groups = len(np.unique(related[among]))
    n_parts = max(min(len(among) // size, n_groups // defaults.ENOUGH_TO_TRUST_TARGET), 2)
    if rows.times is None:
        drawn = make_folds(replace(rows, groups=None), among, n_parts, rng)[-1].test
    else:
        times = np.sort(rows.times[among])
        first = min(times[-len(among) // n_parts], np.unique(times)[-2:][0])
        drawn = among[rows.times[among] >= first]
    return drawn if len(np.unique(related[drawn])) >= FEWEST_GROUPS else among


def _untrained(encoder: SentenceEncoder, texts: list[str], rows: Rows) -> HeadedNetwork:
    network = Network.pretrained(encoder, texts)
    return HeadedNetwork(network, np.zeros((rows.n_outputs, len(network.center) + 1)))


def _train_once(
    encoder: SentenceEncoder, texts: list[str], rows: Rows, start: HeadedNetwork | None, seed: int
) -> HeadedNetwork:
    y, weights = Labels.of(rows).y, np.round(rows.weights / rows.weights.mean(), 6)
    model = encoder._probe, encoder.prompt_, encoder._max_tokens
    key = joblib.hash((model, repr(texts), y, weights, rows.n_outputs, start and start.head, seed))
    with _TRAINING:
        if (found := _TRAINED.pop(key, None)) is None:
            start = start or _untrained(encoder, texts, rows)
            vectors = start.network.vectors(encoder, texts)
            examples = Examples(texts, vectors, y, weights, rows.classes is None)
            n_epochs = int(np.clip(_ROWS_TO_SEE // len(y), *_EPOCHS))
            found = probe_and_tune(encoder, start, examples, n_epochs, seed)
        _TRAINED[key] = found
        if len(_TRAINED) > _MOST_REMEMBERED:
            del _TRAINED[next(iter(_TRAINED))]
    return replace(found, classes=None if rows.is_multilabel else rows.classes)


def _take(texts: list[str], mask: np.ndarray) -> list[str]:
    return [texts[row] for row in np.flatnonzero(mask)]
