"""An encoder that is fine-tuned to pick an answer's span. This alone needs PyTorch."""

import copy
import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from transformers import (
    AutoModelForQuestionAnswering,
    AutoTokenizer,
    get_linear_schedule_with_warmup,
    logging,
)

from benchmarks.questions._data import Question, batches_by_length, best_spans

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BATCH_SIZE, LEARNING_RATE = 16, 2e-4
#: For an untrained reader. Gold-only training would otherwise stop short, and flatter its rivals.
MIN_STEPS = 120
#: In word pieces.
MAX_LENGTH, LONGEST_ANSWER = 384, 64


class Reader:
    """The pretrained encoder ``name``, with a new layer that scores starts and ends."""

    def __init__(self, seed: int, name: str, epochs: int, bfloat16: bool) -> None:
        logging.set_verbosity_error()  # it would say that the new layer is untrained
        logging.disable_progress_bar()
        torch.manual_seed(seed)
        self.seed, self.name, self.epochs, self.bfloat16 = seed, name, epochs, bfloat16
        self.min_steps = MIN_STEPS
        self.model: Any = AutoModelForQuestionAnswering.from_pretrained(name, dtype=torch.float32)
        # Half of the weights, yet few of the words are ever seen: freezing them saves time.
        self.model.to(DEVICE).get_input_embeddings().requires_grad_(False)

    def fine_tuned(self, questions: Sequence[Question]) -> "Reader":
        """A copy that has been trained further."""
        reader, rng = copy.deepcopy(self), np.random.default_rng(self.seed)
        torch.manual_seed(self.seed)
        pieces = _Pieces(self.name, questions)
        n_batches = math.ceil(len(questions) / BATCH_SIZE)
        n_epochs = max(self.epochs, math.ceil(self.min_steps / n_batches))
        n_steps, reader.min_steps = n_epochs * n_batches, 0
        weights = list(reader.model.train().parameters())
        optimizer = torch.optim.AdamW(weights, lr=LEARNING_RATE, fused=True)
        schedule = get_linear_schedule_with_warmup(optimizer, n_steps // 10, n_steps)
        for _ in range(n_epochs):
            for rows in batches_by_length(pieces.lengths, n_batches, rng):
                scores = reader._score(pieces, rows)
                torch.nn.functional.cross_entropy(scores, pieces.answers[rows]).backward()
                torch.nn.utils.clip_grad_norm_(weights, 1.0)
                optimizer.step()
                schedule.step()
                optimizer.zero_grad()
        return reader

    @torch.inference_mode()
    def predict(self, questions: Sequence[Question]) -> list[str]:
        self.model.eval()
        pieces, answers = _Pieces(self.name, questions), [""] * len(questions)
        for rows in np.array_split(pieces.lengths.argsort(), math.ceil(len(questions) / 32)):
            scores = self._score(pieces, rows).cpu().numpy()
            spans = best_spans(scores[..., 0], scores[..., 1], LONGEST_ANSWER)
            for row, first, last in zip(rows, *spans, strict=True):
                offsets = pieces.offsets[row]
                answers[row] = questions[row].context[offsets[first, 0] : offsets[last, 1]]
        return answers

    def _score(self, pieces: "_Pieces", rows: np.ndarray) -> torch.Tensor:
        """Scores of shape (rows, pieces, 2), for a start and an end. Only the context has any."""
        at = torch.from_numpy(rows).to(DEVICE), slice(pieces.lengths[rows].max())
        with torch.autocast(DEVICE, torch.bfloat16, enabled=self.bfloat16):
            output = self.model(**{name: values[at] for name, values in pieces.inputs.items()})
        scores = torch.stack([output.start_logits, output.end_logits], dim=2).float()
        return scores.masked_fill(~pieces.in_context[at].unsqueeze(2), -math.inf)


class _Pieces:
    """Questions and their contexts as padded word pieces, and each answer's first and last."""

    def __init__(self, name: str, questions: Sequence[Question]) -> None:
        encoded = _tokenizer(name)(
            [q.question for q in questions],
            [q.context for q in questions],
            truncation=True,
            max_length=MAX_LENGTH,
            padding=True,
            return_offsets_mapping=True,
            return_tensors="np",
        )
        self.offsets = encoded.pop("offset_mapping")
        self.lengths = encoded["attention_mask"].sum(axis=1)
        in_context = np.array([encoded.sequence_ids(i) for i in range(len(questions))]) == 1
        start, end = np.array([(q.start, q.start + len(q.answer)) for q in questions]).T
        positions = np.where(in_context, np.arange(in_context.shape[1]), 0)
        first = (positions * (self.offsets[..., 0] <= start[:, np.newaxis])).max(axis=1)
        last = (positions * (self.offsets[..., 0] < end[:, np.newaxis])).max(axis=1)
        answers = np.maximum(np.c_[first, last], in_context.argmax(axis=1)[:, np.newaxis])
        self.inputs = {key: torch.from_numpy(values).to(DEVICE) for key, values in encoded.items()}
        self.in_context = torch.from_numpy(in_context).to(DEVICE)
        self.answers = torch.from_numpy(answers).to(DEVICE)


@cache
def _tokenizer(name: str) -> Any:
    return AutoTokenizer.from_pretrained(name)
