"""Frozen word vectors from multilingual BERT. This alone needs PyTorch."""

from collections.abc import Sequence

import numpy as np

MODEL = "google-bert/bert-base-multilingual-cased"
#: Of twelve. The last layers turn back to each language's own words.
LAYER = 8
_BATCH_SIZE = 32


def embed(sentences: Sequence[Sequence[str]], name: str, layer: int) -> list[np.ndarray]:
    """For each sentence, a row for each word: the mean of its pieces' vectors in ``layer``."""
    import torch
    from transformers import AutoModel, AutoTokenizer, logging

    logging.set_verbosity_error()  # it would list the later layers as unused
    device = "cuda" if torch.cuda.is_available() else "cpu"
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModel.from_pretrained(name, num_hidden_layers=layer).to(device).eval()
    vectors = {}
    by_length = sorted(range(len(sentences)), key=lambda i: len("".join(sentences[i])))
    for start in range(0, len(sentences), _BATCH_SIZE):
        batch = by_length[start : start + _BATCH_SIZE]
        words = [list(sentences[i]) for i in batch]
        pieces = tokenizer(words, is_split_into_words=True, padding=True, return_tensors="pt")
        with torch.inference_mode():
            states = model(**pieces.to(device)).last_hidden_state.cpu().numpy()
        for row, i in enumerate(batch):
            vectors[i] = average_pieces(states[row], pieces.word_ids(row), len(sentences[i]))
    return [vectors[i] for i in range(len(sentences))]


def average_pieces(states: np.ndarray, word_ids: Sequence[int | None], n_words: int) -> np.ndarray:
    """A word that the tokeniser drops, such as an invisible character, gets zeros."""
    belongs = np.array([[at == word for at in word_ids] for word in range(n_words)], states.dtype)
    return belongs @ states / np.maximum(belongs.sum(axis=1, keepdims=True), 1)
