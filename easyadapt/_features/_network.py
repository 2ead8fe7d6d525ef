"""An encoder's weights after fine-tuning, and their features. The encoder stays as it was."""

import copy
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from easyadapt._features._encoder import (
    SentenceEncoder,
    is_sentence_transformer,
    without_autocast,
    without_halves,
)
from easyadapt._stored import Stored, stored_as

#: Training reads no further into a text, since its cost grows with the length. Predicting does.
_MOST_TOKENS = 128
#: A batch goes through a CPU in so many parts of like length, which saves padding.
_PARTS_ON_CPU = 3
#: In ``weights``, a table of tokens holds only the rows that changed. They are listed under this.
_ROWS = "rows of {}"
#: Folds run in threads. PyTorch uses all cores anyway, and Apple's MPS crashes under two threads.
_ONE_AT_A_TIME = threading.RLock()

#: For each network in use: the pretrained model, and an encoder that runs a tuned copy of it.
_RUNNING: "weakref.WeakKeyDictionary[Network, tuple[Any, SentenceEncoder]]" = (
    weakref.WeakKeyDictionary()
)


@stored_as("network")
@dataclass(frozen=True, eq=False)
class Network:
    """Gives centred and scaled sentence vectors. Without ``weights`` it is the pretrained model."""

    center: np.ndarray
    spread: float
    weights: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def pretrained(cls, encoder: SentenceEncoder, texts: list[str]) -> "Network":
        with _ONE_AT_A_TIME:
            vectors = encoder.transform(texts)
        return cls(vectors.mean(axis=0), float(np.sqrt(vectors.var(axis=0).sum())) or 1.0)

    def vectors(self, encoder: SentenceEncoder, texts: list[str]) -> np.ndarray:
        with _ONE_AT_A_TIME:
            if self.weights:
                model, running = encoder._load(), _RUNNING.get(self)
                if running is None or running[0] is not model:
                    tuned = SentenceEncoder(self._copy(model), prompt=encoder.prompt_).fit(texts)
                    tuned._task, tuned._probe = encoder._task, None  # the route that was trained
                    running = _RUNNING[self] = model, tuned
                encoder = running[1].set_params(verbose=encoder.verbose)
            return (encoder.transform(texts).astype(float) - self.center) / self.spread

    def tune(
        self,
        encoder: SentenceEncoder,
        texts: list[str],
        batches: list[np.ndarray],
        gradient: Callable[[np.ndarray, np.ndarray], np.ndarray],
        rate: float,
    ) -> "Network":
        """Take a step of AdamW for each batch of positions in ``texts``, after a warm-up.

        ``gradient(vectors, positions)`` is that of those rows' loss. There is no dropout, so
        nothing is drawn from PyTorch's global generator.
        """
        import torch
        from sentence_transformers.util import batch_to_device
        from tqdm.auto import tqdm
        from transformers import get_linear_schedule_with_warmup

        texts, base, routing = without_halves(texts), encoder._load(), encoder._routing()
        with (
            _ONE_AT_A_TIME,
            torch.inference_mode(False),
            torch.enable_grad(),
            without_autocast(base),
        ):
            model = self._copy(base)
            if _MOST_TOKENS < (model.max_seq_length or 0) < np.inf:
                model.max_seq_length = _MOST_TOKENS
            tuned = {name: x for name, x in model.named_parameters() if x.requires_grad}
            # Weight decay would move every row of a static model's table, not just those in use.
            tables = _weights_of(model, torch.nn.EmbeddingBag)
            groups: list[dict[str, Any]] = [
                {"params": [x for name, x in tuned.items() if name not in tables]},
                {"params": [tuned[name] for name in tables], "weight_decay": 0.0},
            ]
            optimizer = torch.optim.AdamW(groups, rate, foreach=True)
            schedule = get_linear_schedule_with_warmup(optimizer, len(batches) // 10, len(batches))
            n_parts = _PARTS_ON_CPU if model.device.type == "cpu" else 1
            with tqdm(
                batches, "Fine-tuning", unit="batch", disable=not encoder.verbose
            ) as progress:
                for batch in progress:
                    by_length = sorted(batch, key=lambda row: len(texts[row]))
                    for rows in np.array_split(by_length, min(n_parts, len(batch))):
                        tokens = model.preprocess([texts[row] for row in rows], **routing)
                        output = model(batch_to_device(tokens, model.device))["sentence_embedding"]
                        output = output[:, : len(self.center)]  # as `encode` truncates it
                        vectors = (output.detach().cpu().numpy() - self.center) / self.spread
                        slopes = gradient(vectors, rows) / self.spread / len(batch)
                        output.backward(output.new_tensor(slopes))
                    torch.nn.utils.clip_grad_norm_(tuned.values(), 1.0)
                    optimizer.step()
                    optimizer.zero_grad()
                    schedule.step()
            return replace(self, weights=_changes(base, tuned, tables))

    def _copy(self, model: Any) -> Any:
        """The model with these weights, in single precision. Its frozen weights are shared."""
        import torch

        tuned, parameters = _tunable(model), {}
        for name, original in model.named_parameters():
            values = original.detach()
            if values.is_floating_point():
                values = values.to(torch.float32, copy=name in tuned)
            if name in self.weights:
                rows = self.weights.get(_ROWS.format(name))
                where: Any = ... if rows is None else rows.tolist()
                values[where] = torch.tensor(self.weights[name], device=values.device)
            parameters[id(original)] = torch.nn.Parameter(values, requires_grad=name in tuned)
        return copy.deepcopy(model, parameters).float().eval()


def check_tunable(encoder: Any) -> None:
    """Require an estimator's ``encoder`` to be a network that PyTorch can train."""
    if isinstance(encoder, str | Path):
        encoder = SentenceEncoder(encoder)
    model = encoder._load() if isinstance(encoder, SentenceEncoder) else encoder
    if not (is_sentence_transformer(model) and _tunable(model)):
        raise ValueError(
            f"fine_tune=True needs an encoder that can be trained, which {model!r:.60} cannot. "
            "As encoder=, give a sentence-transformers model with PyTorch weights: its name, its "
            "folder or the object itself. Or leave fine_tune at False."
        )


def _tunable(model: Any) -> set[str]:
    """All weights but a transformer's table of tokens, which is large and little used by a batch.

    A static model has an ``EmbeddingBag``, and often nothing else to tune.
    """
    import torch

    floats = {name for name, weights in model.named_parameters() if weights.is_floating_point()}
    return floats - set(_weights_of(model, torch.nn.Embedding))


def _weights_of(model: Any, kind: type) -> list[str]:
    """The names of the weights in the layers of this kind."""
    found = {id(layer.weight) for layer in model.modules() if isinstance(layer, kind)}  # type: ignore[attr-defined]
    return [name for name, weights in model.named_parameters() if id(weights) in found]


def _changes(base: Any, tuned: dict[str, Any], tables: list[str]) -> dict[str, np.ndarray]:
    """The tuned weights that differ from the pretrained model's."""
    changes = {}
    for name, weights in tuned.items():
        is_changed = (weights != base.get_parameter(name)).cpu().numpy()
        if is_changed.any():
            changes[name] = weights.detach().cpu().numpy()
            if name in tables:
                rows = changes[_ROWS.format(name)] = np.flatnonzero(is_changed.any(axis=1))
                changes[name] = changes[name][rows]
    return changes


class TunedFeatures(Stored):
    """Joins fitted ``features`` to ``networks`` that were tuned from their encoder."""

    def __init__(self, features: Any, networks: list[Network]) -> None:
        self.features = features
        self.networks = networks

    @property
    def texts(self) -> dict[str, Any]:
        return self.features.texts

    def transform(self, X: Any, **options: Any) -> Any:
        """Return the features as a CSR matrix."""
        blocks, texts = [self.features.transform(X, **options)], self.features.read_texts(X)
        encoder = next(iter(self.texts.values())).encoder_
        blocks += [sparse.csr_matrix(net.vectors(encoder, texts)) for net in self.networks]
        return sparse.hstack(blocks, "csr")

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of ``features``, then ``"tuned__0"`` and so on."""
        tuned = [f"tuned__{i}" for i in range(sum(len(net.center) for net in self.networks))]
        return np.array([*self.features.get_feature_names_out(), *tuned], dtype=object)
