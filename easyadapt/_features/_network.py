"""An encoder's weights after fine-tuning. They run in a copy, so the encoder stays as it was."""

import copy
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from easyadapt._features._encoder import SentenceEncoder, is_sentence_transformer, without_halves
from easyadapt._stored import stored_as

#: Training reads no further into a text, since its cost grows with the length. Predicting does.
_MOST_TOKENS = 128
#: A batch goes through a CPU in so many parts of like length, which saves padding.
_PARTS_ON_CPU = 3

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
        vectors = encoder.transform(texts)
        return cls(vectors.mean(axis=0), float(np.sqrt(vectors.var(axis=0).sum())) or 1.0)

    def vectors(self, encoder: SentenceEncoder, texts: list[str]) -> np.ndarray:
        if self.weights:
            model, running = encoder._load(), _RUNNING.get(self)
            if running is None or running[0] is not model:
                own = SentenceEncoder(self._copy(model), prompt=encoder.prompt_).fit(texts)
                running = _RUNNING[self] = model, own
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

        texts = without_halves(texts)
        with torch.inference_mode(False), torch.enable_grad():
            model = self._copy(encoder._load())
            if _MOST_TOKENS < (model.max_seq_length or 0) < np.inf:
                model.max_seq_length = _MOST_TOKENS
            tuned = {name: own for name, own in model.named_parameters() if own.requires_grad}
            optimizer = torch.optim.AdamW(tuned.values(), rate, foreach=True)
            schedule = get_linear_schedule_with_warmup(optimizer, len(batches) // 10, len(batches))
            n_parts = _PARTS_ON_CPU if model.device.type == "cpu" else 1
            with tqdm(
                batches, "Fine-tuning", unit="batch", disable=not encoder.verbose
            ) as progress:
                for batch in progress:
                    by_length = sorted(batch, key=lambda row: len(texts[row]))
                    for rows in np.array_split(by_length, min(n_parts, len(batch))):
                        tokens = model.preprocess([texts[row] for row in rows], encoder.prompt_)
                        output = model(batch_to_device(tokens, model.device))["sentence_embedding"]
                        output = output[:, : len(self.center)]  # as `encode` truncates it
                        vectors = (output.detach().cpu().numpy() - self.center) / self.spread
                        slopes = gradient(vectors, rows) / self.spread / len(batch)
                        output.backward(output.new_tensor(slopes))
                    torch.nn.utils.clip_grad_norm_(tuned.values(), 1.0)
                    optimizer.step()
                    optimizer.zero_grad()
                    schedule.step()
        return replace(self, weights={name: x.detach().cpu().numpy() for name, x in tuned.items()})

    def _copy(self, model: Any) -> Any:
        """The model with these weights, in single precision. Its table of tokens is shared."""
        import torch

        tuned, parameters = _tunable(model), {}
        for name, own in model.named_parameters():
            values = own.detach().float() if own.is_floating_point() else own.detach()
            if name in self.weights:
                values = torch.tensor(self.weights[name], device=own.device)
            elif name in tuned:
                values = values.clone()
            parameters[id(own)] = torch.nn.Parameter(values, requires_grad=name in tuned)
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
    """All weights but the table of tokens: it is the largest, and a batch touches little of it."""
    import torch

    tables = {id(own.weight) for own in model.modules() if isinstance(own, torch.nn.Embedding)}
    parameters = model.named_parameters()
    return {name for name, own in parameters if own.is_floating_point() and id(own) not in tables}
