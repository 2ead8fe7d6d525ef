"""Encoders. The tests with a real model run in ``make test-encoders``."""

import hashlib
import os
import pickle
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from types import SimpleNamespace

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

from easyadapt import AutoAdaptClassifier, EnsembleAdaptClassifier, SentenceEncoder, stack_domains
from easyadapt._features import Network, TextFeatures
from easyadapt._features._encoder import _PROBE
from easyadapt.datasets import make_shifted_domains

TEXTS = ["abba", "a", "a much longer text " * 200, "abba", "b"]
MODEL = "sentence-transformers/all-MiniLM-L6-v2"
E5 = "intfloat/e5-small-v2"
real = pytest.mark.skipif(
    not os.environ.get("EASYADAPT_TEST_ENCODERS"),
    reason="needs PyTorch and downloads a model: run make test-encoders",
)


class Letters:
    def __init__(self, letters="ab", n_characters=None):
        self.letters, self.n_characters, self.batches = letters, n_characters, []

    def encode(self, texts):
        self.batches.append(texts)
        return [
            [text[: self.n_characters].count(letter) for letter in self.letters] for text in texts
        ]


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
    assert b"longer" not in (tmp_path / "vectors.sqlite").read_bytes()

    (tmp_path / "vectors.sqlite").write_text("not a database, but long enough to be read as one")
    with pytest.raises(ValueError, match="Delete the file"):
        SentenceEncoder(same, cache=tmp_path).fit(TEXTS)


def test_an_object_that_depends_on_something_outside_it_is_refused_anothers_cache(tmp_path):
    class Global:
        def encode(self, texts):
            return Letters(letters).encode(texts)

    letters = "#@"  # blind to the probe, as is the next
    SentenceEncoder(Global(), cache=tmp_path).fit(["#"])
    letters = "@#"
    with pytest.raises(ValueError, match="vectors of another encoder"):
        SentenceEncoder(Global(), cache=tmp_path).fit(["#"])


class Counts:
    """It cannot be pickled, and keeps the word that it counts in a container or a function."""

    def __init__(self, setting):
        self.setting, self.lock = setting, threading.Lock()

    def encode(self, texts):
        word = self.setting() if callable(self.setting) else next(iter(self.setting))
        return [[text.count(word)] for text in texts]


@pytest.mark.parametrize(
    "hold", [lambda w: {w}, lambda w: {w: 1}, lambda w: np.array([w]), lambda w: lambda: w]
)
def test_objects_that_differ_on_one_text_share_no_vectors(tmp_path, hold):
    texts = [*TEXTS, "refund"]
    for word in "refund", "invoice":
        found = SentenceEncoder(Counts(hold(word)), cache=tmp_path).fit_transform(texts)
        assert found.ravel().tolist() == [text == word for text in texts]


@pytest.mark.parametrize("on_disk", [False, True])
def test_an_object_changed_in_place_is_asked_again(tmp_path, on_disk):
    model = Letters(n_characters=60)
    encoder = SentenceEncoder(model, cache=tmp_path if on_disk else None)
    encoder.fit_transform(TEXTS)
    model.n_characters = 2000
    assert_array_equal(encoder.fit_transform(TEXTS), Letters(n_characters=2000).encode(TEXTS))


def test_an_objects_cache_serves_a_process_with_other_hashes(tmp_path):
    script = """
import easyadapt
class Words:
    def __init__(self):
        self.words = set("abcdefgh")
    def encode(self, texts):
        print(*texts)
        return [[len(self.words & set(text))] for text in texts]
easyadapt.SentenceEncoder(Words(), cache=".").fit_transform(["first", "second"])
"""
    for seed, is_encoded in ("1", True), ("2", False):
        environment = os.environ | {"PYTHONHASHSEED": seed}
        output = subprocess.check_output(
            [sys.executable, "-c", script], cwd=tmp_path, env=environment
        )
        assert (b"second" in output) == is_encoded


@pytest.mark.parametrize("n_characters", [60, 2000])
def test_a_file_that_knows_only_an_objects_class_serves_that_object_alone(tmp_path, n_characters):
    texts = [*TEXTS, *(f"text {i}" for i in range(20))]
    writer, reader = Letters(n_characters=60), Letters(n_characters=n_characters)
    probe, *vectors = np.array(writer.encode([_PROBE, *texts]), "<f4")
    with closing(sqlite3.connect(tmp_path / "vectors.sqlite")) as database, database:
        database.execute("CREATE TABLE models (probe BLOB)")
        database.execute("CREATE TABLE vectors (model, digest, vector, UNIQUE (model, digest))")
        database.execute("INSERT INTO models VALUES (?)", [probe.tobytes()])
        for text, vector in dict(zip(texts, vectors, strict=True)).items():
            digest = hashlib.sha256(f"Letters  \0{text}".encode()).digest()[:16]
            database.execute("INSERT INTO vectors VALUES (1, ?, ?)", [digest, vector.tobytes()])
    found = SentenceEncoder(reader, cache=tmp_path).fit_transform(texts)
    assert any("text 7" in batch for batch in reader.batches) == (n_characters != 60)
    assert_array_equal(found, reader.encode(texts))


def test_an_encoder_may_reuse_its_output_array():
    class Buffered:
        out = np.zeros((9, 2), np.float32)

        def encode(self, texts):
            self.out[: len(texts)] = Letters().encode(texts)
            return self.out[: len(texts)]

    assert_array_equal(SentenceEncoder(Buffered()).fit_transform(TEXTS), Letters().encode(TEXTS))


@pytest.mark.parametrize("wrap", [lambda model: model, SentenceEncoder])
def test_a_fitted_encoder_follows_an_equal_object_and_refuses_another(wrap):
    encoder = SentenceEncoder(Letters(), prompt="b").fit(TEXTS)
    encoder = pickle.loads(pickle.dumps(encoder))
    encoder._follow(wrap(twin := Letters()))
    assert encoder.transform(["aaa"]).tolist() == [[3, 1]]
    assert ["baaa"] in twin.batches
    encoder._follow(wrap(Letters(n_characters=60)))
    with pytest.raises(ValueError, match="now gives other vectors"):
        encoder.transform(TEXTS)
    assert encoder.fit_transform(["aaa"]).tolist() == [[3, 0]]


def test_a_fitted_encoder_takes_on_a_cache(tmp_path):
    encoder = SentenceEncoder(Letters()).fit(TEXTS).set_params(cache=tmp_path)
    assert encoder.transform(["baa"]).tolist() == [[2, 1]]
    assert (tmp_path / "vectors.sqlite").exists()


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


def test_a_library_that_would_run_a_models_code_is_refused(monkeypatch):
    library = SimpleNamespace(SentenceTransformer=Letters, __version__="5.7.0")
    monkeypatch.setitem(sys.modules, "sentence_transformers", library)
    with pytest.raises(ImportError, match="sentence-transformers>=6"):
        SentenceEncoder("some/model").fit(TEXTS)


def test_each_revision_is_loaded_for_itself(monkeypatch):
    library = SimpleNamespace(__version__="6.0.0")
    library.SentenceTransformer = type(
        "Hub", (), {"__new__": lambda cls, name, revision, **options: Letters(revision)}
    )
    monkeypatch.setitem(sys.modules, "sentence_transformers", library)
    for revision, vector in ("a", [1]), ("b", [2]):
        encoder = SentenceEncoder("some/pinned-model", revision=revision)
        assert encoder.fit_transform(["abb"]).tolist() == [vector]


@real
def test_e5_keeps_its_prompt_and_its_estimator_in_any_folder(tmp_path):
    from sentence_transformers import SentenceTransformer

    network = SentenceTransformer(E5)
    expected = network.encode([f"query: {text}" for text in TEXTS])
    network.save(str(tmp_path / "laptop"))
    encoder = SentenceEncoder(tmp_path / "laptop").fit(TEXTS)
    folder = (tmp_path / "laptop").rename(tmp_path / "server")
    for model in folder, SentenceTransformer(str(folder)):
        assert_allclose(encoder.set_params(model=model).transform(TEXTS), expected, atol=1e-5)
        assert SentenceEncoder(model).fit(TEXTS).prompt_ == "query: "
    network.max_seq_length = 64
    for other in MODEL, network:
        with pytest.raises(ValueError, match="now gives other vectors"):
            encoder.set_params(model=other).transform(TEXTS)


@real
@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_half_precision_is_not_taken_for_another_model(tmp_path, dtype):
    import torch
    from sentence_transformers import SentenceTransformer

    network = SentenceTransformer(E5, model_kwargs={"dtype": dtype})
    texts = [" ".join(["good plot"] * n) for n in range(1, 7)]
    encoder = SentenceEncoder(network, cache=tmp_path)
    first = encoder.fit_transform(texts)
    for start in range(len(texts)):
        assert_array_equal(encoder.fit_transform(texts[start:]), first[start:])
    assert_allclose(encoder.set_params(model=E5).transform(texts), first, atol=0.01)
    with torch.no_grad():
        next(network.parameters()).mul_(0.5)
    with pytest.raises(ValueError, match="now gives other vectors"):
        encoder.set_params(model=network).transform(texts)


@real
def test_an_object_around_a_network_is_known_by_its_weights():
    import torch
    from sentence_transformers import SentenceTransformer

    class Around:
        def __init__(self):
            self.network = SentenceTransformer(MODEL)

        def encode(self, texts):
            return self.network.encode(texts)

    model = Around()
    SentenceEncoder(model).fit_transform(TEXTS)
    with torch.no_grad():
        next(model.network.parameters()).mul_(0.5)
    assert_allclose(SentenceEncoder(model).fit_transform(TEXTS), model.encode(TEXTS), atol=1e-5)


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
    animals = "dog cat horse cow sheep goat lion wolf"
    fruit = "apple pear plum peach lemon mango fig lime"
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


@pytest.mark.parametrize("on_disk", [False, True])
def test_an_object_changed_after_fit_is_asked_once_and_refused_if_it_differs(tmp_path, on_disk):
    model = Letters("#@")  # blind to the probe
    encoder = SentenceEncoder(model, cache=tmp_path if on_disk else None)
    encoder.fit_transform(["none", "##@", "#"])
    model.api_key = "rotated"
    assert encoder.transform(["@"]).tolist() == [[0, 1]]
    n_batches = len(model.batches)
    encoder.transform(["@@"])
    assert model.batches[n_batches:] == [["@@"]]
    model.letters = "@#"
    with pytest.raises(ValueError, match="now gives other vectors"):
        encoder.transform(["@"])


@real
@pytest.mark.parametrize("default", ["document", None])
@pytest.mark.parametrize("prompts", [{"query": "up "}, {"document": "down "}, {}])
def test_a_prompt_takes_its_route(tiny_encoder, default, prompts):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.base.modules import Dense, Router

    routes = [[*SentenceTransformer(str(tiny_encoder)), Dense(32, 8)] for _ in range(2)]
    router = Router.for_query_document(*routes, default_route=default, allow_empty_key=False)
    network, texts = SentenceTransformer(modules=[router], prompts=prompts), ["w1 w2", "w3"]
    task = next(iter(prompts), default or "query")
    expected = getattr(network, f"encode_{task}")(texts)
    encoder = SentenceEncoder(network)
    assert_allclose(encoder.fit_transform(texts), expected, atol=1e-5)
    start = Network.pretrained(encoder, texts)
    tuned = start.tune(encoder, texts, [np.arange(2)] * 2, lambda vectors, _: vectors, 1e-7)
    assert {name.split(".")[2] for name in tuned.weights} == {task}
    assert_allclose(tuned.vectors(encoder, texts), start.vectors(encoder, texts), atol=0.01)


@real
def test_only_the_changed_rows_of_a_static_table_are_kept(tiny_encoder):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding

    tokenizer = SentenceTransformer(str(tiny_encoder)).tokenizer
    network = SentenceTransformer(modules=[StaticEmbedding(tokenizer, embedding_dim=8)])
    texts, batches = ["w1 w2", "w3", "w9"], [np.arange(2)] * 20
    encoder = SentenceEncoder(network).fit(texts)
    start = tuned = Network.pretrained(encoder, texts)
    for _ in range(2):
        before = tuned.vectors(encoder, texts)
        tuned = tuned.tune(encoder, texts, batches, lambda vectors, _: vectors, 0.01)
        assert sorted(rows.shape for rows in tuned.weights.values()) == [(3,), (3, 8)]
        assert (tuned.vectors(encoder, texts)[:2] ** 2).sum() < (before[:2] ** 2).sum()
    assert_allclose(tuned.vectors(encoder, texts)[2], start.vectors(encoder, texts)[2])


@real
def test_tuning_ignores_autocast_and_takes_one_thread_at_a_time(tiny_encoder):
    import torch

    texts, threads = ["w1 w2", "w3 up"], []

    def gradient(vectors, rows):
        threads.append(threading.get_ident())
        return vectors

    def tune():
        encoder = SentenceEncoder(tiny_encoder, device="cpu").fit(texts)
        start = Network.pretrained(encoder, texts)
        return start.tune(encoder, texts, [np.arange(2)] * 9, gradient, 1e-3).vectors(
            encoder, texts
        )

    expected = tune()
    with torch.autocast("cpu"):
        assert_array_equal(tune(), expected)
    threads.clear()
    joblib.Parallel(2, backend="threading")([joblib.delayed(tune)()] * 2)
    assert np.count_nonzero(np.diff(threads)) <= 1
