"""Training an encoder once for all folds, on rows that none of them will hold out."""

import threading
from dataclasses import dataclass, field, replace
from typing import Any

import joblib
import numpy as np

from easyadapt._core import Rows
from easyadapt._features import Network, SentenceEncoder
from easyadapt._resampling import FEWEST_GROUPS, make_folds, may_train
from easyadapt.auto._linear._heads import Examples, HeadedNetwork, probe_and_tune
from easyadapt.auto._stacking import Labels, defaults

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
