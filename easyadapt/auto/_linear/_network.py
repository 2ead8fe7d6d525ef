"""EasyAdapt on a fine-tuned encoder: a shared head, plus one specific to the target."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from easyadapt._features import Network
from easyadapt.auto._linear._fine_tuning import (
    Examples,
    HeadedNetwork,
    TunedEncoder,
    fit_head,
    probe_and_tune,
)
from easyadapt.auto._linear._member import stack_hypotheses
from easyadapt.auto._stacking import Labels, Member, Selection


@dataclass(eq=False, repr=False)
class TunedNetwork(Member):
    """The specific head learns from pseudo-labels too; the network, from true labels alone.

    The head is fitted on the shared network's vectors, so no fold encodes the unlabelled rows.
    """

    #: The inverse strength with which the specific head is shrunk.
    C: float = 1.0
    #: For how many epochs the network goes on to learn the target's labels.
    n_epochs: int = 0

    def fit(self, data: TunedEncoder, labels: Labels, warm_start: Any = None) -> "TunedNetwork":
        used = np.flatnonzero((labels.weights > 0) & labels.rows.is_target & ~data.trained)
        true = used[labels.rows.labeled[used]]
        self.labels_, self.learnt_ = labels, true if self.n_epochs else true[:0]
        self.shared_ = data.shared.head_for(labels, true, data.vectors[true])
        self.target_ = fit_head(self.shared_, self._examples(data, used), self.C)
        return self

    def scores(self, data: TunedEncoder, rows: Selection = slice(None)) -> np.ndarray:
        positions, all_rows = np.arange(len(data.texts))[rows], self.labels_.rows
        vectors = data.vectors[positions]
        if len(self.learnt_) and len(tested := positions[all_rows.labeled[positions]]):
            # Only these vectors are kept, since a network for each fold and candidate is large.
            if (key := (self.key_, tested.tobytes())) not in data.cache:
                texts = [data.texts[row] for row in tested]
                data.cache[key] = self.network(data).vectors(data.encoder, texts)
            vectors[all_rows.labeled[positions]] = data.cache[key]
        X = np.c_[vectors, np.ones(len(vectors))]
        return np.where(all_rows.is_target[positions, None], X @ self.target_.T, X @ self.shared_.T)

    @property
    def key_(self) -> tuple[int, bytes]:
        """Equal for fits that have the same network."""
        return self.n_epochs * bool(len(self.learnt_)), self.learnt_.tobytes()

    def network(self, data: TunedEncoder) -> Network:
        """Train it now; most fits are dropped before they need it."""
        if not len(self.learnt_):
            return data.shared.network
        start, examples = (
            HeadedNetwork(data.shared.network, self.shared_),
            self._examples(data, self.learnt_),
        )
        return probe_and_tune(data.encoder, start, examples, self.n_epochs, data.seed, 0.5).network

    def _examples(self, data: TunedEncoder, used: np.ndarray) -> Examples:
        labels, texts = self.labels_, [data.texts[row] for row in used]
        are_numbers = labels.rows.classes is None
        return Examples(
            texts, data.vectors[used], labels.y[used], labels.weights[used], are_numbers
        )


def add_networks(
    weights: np.ndarray, terms: Sequence[Any], data: TunedEncoder
) -> tuple[np.ndarray, list[Network], list[str]]:
    """Extend a blend's linear weights by its heads, for each network's vectors as more features.

    Also return those networks, and sentences on them.
    """
    by_network: dict[tuple[int, bytes], list[Any]] = {}
    for term in terms:
        if isinstance(term.member, TunedNetwork):
            by_network.setdefault(term.member.key_, []).append(term)
    for group in by_network.values():
        rows = group[0].member.labels_.rows
        heads = np.sum(
            [t.factor * stack_hypotheses(t.member.shared_, t.member.target_, rows) for t in group],
            axis=0,
        )
        heads[..., -1] += weights[..., -1]
        weights = np.concatenate([weights[..., :-1], heads], axis=-1)
    networks = [group[0].member.network(data) for group in by_network.values()]
    return weights, networks, [_describe(data.trained.sum(), [key[0] for key in by_network])]


def _describe(n_rows: int, epochs: list[int]) -> str:
    lead = "No labelled rows are apart from all held-out ones, so the encoder began as it was."
    if n_rows:
        lead = f"The encoder was fine-tuned on {n_rows:,} rows that were never held out."
    if not epochs:
        return f"{lead} The other models did better, so it is left out."
    if max(epochs):
        return f"{lead} The folds chose {max(epochs)} epochs on the target's labels."
    return f"{lead} Epochs on the target's labels were not found to help."
