import os
from pathlib import Path

import numpy as np
import pytest
from sklearn import config_context

os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture(scope="session")
def data_home():
    """The folder of real data sets; tests that ask for it skip when there is none."""
    folder = os.environ.get("EASYADAPT_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the real data sets: set EASYADAPT_DATA to their folder")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """The folder of an untrained network that knows "up", "down" and "w0" to "w39"."""
    if not os.environ.get("EASYADAPT_TEST_ENCODERS"):
        pytest.skip("needs PyTorch: run make test-encoders")
    import torch
    from sentence_transformers import SentenceTransformer
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("network")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "up", "down"]
    words += [f"w{i}" for i in range(40)]
    BertTokenizer({word: i for i, word in enumerate(words)}).save_pretrained(folder / "bert")
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    config = BertConfig(vocab_size=len(words), num_hidden_layers=1, initializer_range=0.1, **sizes)
    BertModel(config).save_pretrained(folder / "bert")
    SentenceTransformer(str(folder / "bert")).save(str(folder / "model"))
    return folder / "model"


@pytest.fixture(params=[False, True], ids=["routing off", "routing on"])
def routing(request):
    with config_context(enable_metadata_routing=request.param):
        yield request.param


@pytest.fixture
def make_problem():
    """Seeded stacked rows whose domains have related linear rules; no classes is regression."""

    def make(seed=0, n_sources=1, n_classes=2, n_features=5, n_target=24, n_unlabeled=20):
        rng = np.random.default_rng(seed)
        names = ["source"] if n_sources == 1 else [f"s{i}" for i in range(n_sources)]
        sizes = [40 + 7 * i for i in range(n_sources)] + [n_target + n_unlabeled]
        domain = np.repeat([*names, "target"], sizes)
        X = rng.normal(size=(len(domain), n_features)) * (
            rng.random((len(domain), n_features)) < 0.7
        )
        shared = rng.normal(size=(n_features, n_classes or 1))
        y = np.empty(len(domain))
        for name in [*names, "target"]:
            rows = domain == name
            scores = X[rows] @ (shared + 0.4 * rng.normal(size=shared.shape))
            scores += 0.5 * rng.normal(size=scores.shape)
            y[rows] = scores.argmax(axis=1) if n_classes else scores[:, 0] + 3
            first = np.flatnonzero(rows)[:n_classes]  # so that no domain lacks a class
            y[first] = np.arange(len(first))
        y[len(y) - n_unlabeled :] = np.nan
        return X, y, domain

    return make
