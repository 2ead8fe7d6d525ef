"""Encoders. The tests with a real model run in ``make test-encoders``."""

import os
import subprocess
import sys

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

from easyadapt import AutoAdaptClassifier, EnsembleAdaptClassifier, SentenceEncoder, stack_domains
from easyadapt._features import TextFeatures
from easyadapt.datasets import make_shifted_domains

TEXTS = ["abba", "a", "a much longer text " * 200, "abba", "b"]
MODEL = "sentence-transformers/all-MiniLM-L6-v2"
real = pytest.mark.skipif(
    not os.environ.get("EASYADAPT_TEST_ENCODERS"),
    reason="needs PyTorch and downloads a model: run make test-encoders",
)


class Letters:
    def __init__(self, letters="ab"):
        self.letters, self.batches = letters, []

    def encode(self, texts):
        self.batches.append(texts)
        return [[text.count(letter) for letter in self.letters] for text in texts]


def test_each_text_is_encoded_once_in_order_of_length():
    model = Letters()
    encoder = SentenceEncoder(model, prompt="b: ")
    for twin in encoder, clone(encoder):
        vectors = twin.fit_transform(TEXTS)
        assert_array_equal(vectors, [[text.count("a"), text.count("b") + 1] for text in TEXTS])
    assert model.batches == [["b: abba"], ["b: a", "b: b"], [f"b: {TEXTS[2]}"]]


def test_the_cache_serves_another_process_and_tells_models_apart(tmp_path):
    expected = SentenceEncoder(Letters(), cache=tmp_path).fit_transform(TEXTS)
    same, other = Letters(), Letters("er")
    assert_array_equal(SentenceEncoder(same, cache=tmp_path).fit_transform(TEXTS), expected)
    assert not {text for batch in same.batches for text in batch} & set(TEXTS[1:3])
    assert_array_equal(
        SentenceEncoder(other, cache=tmp_path).fit_transform(TEXTS), other.encode(TEXTS)
    )
    SentenceEncoder(Letters("#@"), cache=tmp_path).fit(["#"])  # blind to the probe, as is the next
    with pytest.raises(ValueError, match="vectors of another encoder"):
        SentenceEncoder(Letters("@#"), cache=tmp_path).fit(["#"])
    assert b"longer" not in (tmp_path / "vectors.sqlite").read_bytes()

    (tmp_path / "vectors.sqlite").write_text("not a database, but long enough to be read as one")
    with pytest.raises(ValueError, match="Delete the file"):
        SentenceEncoder(same, cache=tmp_path).fit(TEXTS)


def test_a_fitted_encoder_outlives_its_cache(tmp_path):
    encoder = SentenceEncoder(Letters(), cache=tmp_path).fit(TEXTS)
    (tmp_path / "vectors.sqlite").write_text("not a database, but long enough to be read as one")
    with pytest.warns(UserWarning, match="without the cache"):
        assert encoder.transform(["baa"]).tolist() == [[2, 1]]


@pytest.mark.parametrize("model", ["", CountVectorizer()])
def test_what_is_no_model_is_refused(model):
    with pytest.raises(ValueError, match="without SentenceEncoder"):
        SentenceEncoder(model).fit(TEXTS)


def test_a_table_without_free_text_says_that_its_encoder_is_unused():
    X, y, domain = make_shifted_domains(n_source=30, n_target=0, n_unlabeled=5, random_state=0)
    with pytest.warns(UserWarning, match="encoder is unused"):
        EnsembleAdaptClassifier(encoder=Letters()).fit(X, y, sample_domain=domain)


def test_a_transformer_is_fitted_and_its_vectors_centred():
    encoder = make_pipeline(CountVectorizer(analyzer="char"), TruncatedSVD(2, random_state=0))
    features = TextFeatures(encoder).fit(TEXTS)
    vectors = clone(encoder).fit(TEXTS).transform(TEXTS)
    vectors -= vectors.mean(axis=0)
    found = features.transform(TEXTS)[:, features.blocks_["vectors"]].toarray()
    assert_allclose(found, vectors / np.sqrt(vectors.var(axis=0).sum()), atol=1e-5)


class Broken:
    def encode(self, texts):
        return np.full((len(texts), 2), np.nan)


@pytest.mark.parametrize(
    ("model", "message"), [(3, "name or folder"), (Broken(), "finite numbers")]
)
def test_what_is_no_encoder_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        SentenceEncoder(model).fit(TEXTS)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ImportError, match=r"pip install '.\[encoders\]'"):
        SentenceEncoder("some/model").fit(TEXTS)


@real
def test_real_vectors_are_the_librarys_own_with_the_models_prompt(tmp_path):
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(MODEL)
    assert_allclose(SentenceEncoder(MODEL).fit_transform(TEXTS), model.encode(TEXTS), atol=1e-5)
    model.save(str(tmp_path / "my-e5-small"))
    model.prompts["query"] = "ask: "
    for source, prompt in (tmp_path / "my-e5-small", "query: "), (model, "ask: "):
        expected = model.encode([prompt + text for text in TEXTS], prompt="")
        assert_allclose(SentenceEncoder(source).fit_transform(TEXTS), expected, atol=1e-5)


@real
def test_a_real_model_knows_synonyms_survives_saving_and_notices_a_change(tmp_path):
    import torch
    from sentence_transformers import SentenceTransformer

    network, folder = SentenceTransformer(MODEL), str(tmp_path / "encoder")
    network.save(folder)
    animals, fruit = (
        "dog cat horse cow sheep goat lion wolf",
        "apple pear plum peach lemon mango fig lime",
    )
    words, labels = f"{animals} {fruit}".split(), ["animal"] * 8 + ["fruit"] * 8
    X, y, domain = stack_domains(
        source=([f"a {word}" for word in words], labels),
        target=([f"my {word}" for word in words], labels),
    )
    model = AutoAdaptClassifier(encoder=folder).fit(X, y, sample_domain=domain)
    new = ["my zebra", "my banana", "my rabbit", "my cherry"]
    assert model.predict(new).tolist() == ["animal", "fruit"] * 2

    joblib.dump((model, new, model.predict_proba(new)), tmp_path / "model.joblib")
    assert (tmp_path / "model.joblib").stat().st_size < 200_000
    script = (
        "import joblib, numpy; model, new, proba = joblib.load('model.joblib');"
        "numpy.testing.assert_allclose(model.predict_proba(new), proba, atol=1e-4)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)

    with torch.no_grad():
        next(network.parameters()).mul_(0.5)
    network.save(folder)
    with pytest.raises(ValueError, match="now gives other vectors"):
        model.predict(new)


@real
def test_half_an_emoji_is_read_as_an_unknown_sign():
    assert_allclose(*SentenceEncoder(MODEL).fit_transform(["\ud83d x", "? x"]), atol=1e-5)


@real
def test_a_folder_without_a_model_and_a_model_with_its_own_code_are_refused(tmp_path):
    with pytest.raises(ValueError, match="Check its name or folder"):
        SentenceEncoder(tmp_path).fit(TEXTS)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (tmp_path / "config.json").write_text(
        '{"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}'
    )
    for _ in "as a transformer", "as a module":
        with pytest.raises(ValueError, match="its own code is not run"):
            SentenceEncoder(tmp_path).fit(TEXTS)
        (tmp_path / "modules.json").write_text(
            '[{"idx": 0, "name": "0", "path": "", "type": "own.Model"}]'
        )
    assert not (tmp_path / "ran").exists()
