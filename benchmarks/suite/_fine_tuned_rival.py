"""The usual way to fine-tune a small encoder: on the sources, then on the target's labels."""

import copy
import time
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch.nn.functional import cross_entropy
from transformers import AutoModel, AutoTokenizer, get_linear_schedule_with_warmup

_TOKENS, _HEAD_RATE, _PARTS = 128, 1e-2, 3


class _Classifier(torch.nn.Module):
    def __init__(self, name: str, n_classes: int) -> None:
        super().__init__()
        self.tokenizer, self.body = (
            AutoTokenizer.from_pretrained(name),
            AutoModel.from_pretrained(name),
        )
        self.head = torch.nn.Linear(self.body.config.hidden_size, n_classes)

    def forward(self, texts: np.ndarray) -> torch.Tensor:
        tokens = self.tokenizer(
            texts.tolist(), padding=True, truncation=True, max_length=_TOKENS, return_tensors="pt"
        )
        mask = tokens["attention_mask"][..., None]
        return self.head((self.body(**tokens).last_hidden_state * mask).sum(1) / mask.sum(1))

    def learn(
        self, texts: np.ndarray, y: np.ndarray, n_epochs: int, rate: float, batch_size: int
    ) -> "_Classifier":
        groups = [
            {"params": self.body.parameters(), "lr": rate},
            {"params": self.head.parameters(), "lr": _HEAD_RATE},
        ]
        optimizer = torch.optim.AdamW(groups, fused=True)
        batches = [b for _ in range(n_epochs) for b in torch.randperm(len(y)).split(batch_size)]
        schedule = get_linear_schedule_with_warmup(optimizer, len(batches) // 10, len(batches))
        self.train()
        for batch in batches:
            optimizer.zero_grad()
            # In parts of like length: the gradient is the same, for far less padding.
            by_length = sorted(batch.tolist(), key=lambda row: len(texts[row]))
            for rows in np.array_split(by_length, min(_PARTS, len(batch))):
                loss = cross_entropy(self(texts[rows]), torch.as_tensor(y[rows]), reduction="sum")
                (loss / len(batch)).backward()
            optimizer.step()
            schedule.step()
        return self.eval()

    @torch.inference_mode()
    def predict(self, texts: np.ndarray) -> np.ndarray:
        order = np.argsort([len(text) for text in texts])
        batches = np.array_split(order, len(order) // 16 + 1)
        return torch.cat([self(texts[rows]).argmax(1) for rows in batches]).numpy()[order.argsort()]


def fine_tune_rival(name: str, split: Any, seed: int) -> dict[str, float]:
    """Error percentages before and after the target's turn, and the seconds of training.

    The turn is also taken at the sources' higher rate, which the seconds leave out.
    """
    torch.manual_seed(seed)
    labeled, test = pd.notna(split.y), np.array(split.X_test, dtype=object)
    texts = np.array(split.X, dtype=object)[labeled]
    classes, y = np.unique(split.y[labeled], return_inverse=True)
    own = (split.sample_domain == "target")[labeled]
    start = time.process_time()
    before = _Classifier(name, len(classes)).learn(texts[~own], y[~own], 3, 1e-4, 32)
    after = copy.deepcopy(before).learn(texts[own], y[own], 4, 3e-5, 16)
    seconds = time.process_time() - start
    further = copy.deepcopy(before).learn(texts[own], y[own], 4, 1e-4, 16)
    networks = {"before": before, "after": after, "further": further}
    return {"seconds": seconds} | {
        stage: 100 * float(np.mean(classes[network.predict(test)] != split.y_test))
        for stage, network in networks.items()
    }
