"""fine_tune=True, on a tiny network that is built here. Most run in ``make test-encoders``."""

import os
import pickle
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from easyadapt import AutoAdaptClassifier, AutoAdaptRegressor, SentenceEncoder
from easyadapt._core import read_rows
from easyadapt._features import Network
from easyadapt._resampling import relate
from easyadapt.auto._linear import _fine_tuning
from easyadapt.auto._linear._fine_tuning import Examples, HeadedNetwork, fit_head
from easyadapt.auto._linear._network import TunedNetwork
from easyadapt.auto._linear._screening import discount_misled_network
from easyadapt.auto._stacking import CrossValidation, Family, Scoring
from easyadapt.model_selection import TargetKFold

needs_torch = pytest.mark.skipif(
    not os.environ.get("EASYADAPT_TEST_ENCODERS"), reason="needs PyTorch: run make test-encoders"
)
FILLERS = [f"w{i}" for i in range(40)]


def make_texts(n, seed):
    """The class is whether "up" opens the text or closes it, which no bag of words can see."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n)
    middles = (" ".join(rng.choice(FILLERS, 5)) for _ in y)
    ends = [("down", "up"), ("up", "down")]
    texts = [f"w0 {ends[k][0]} w0 {m} w0 {ends[k][1]} w0" for k, m in zip(y, middles, strict=True)]
    return np.array(texts, dtype=object), y


def make_problem(n_source=300, n_labels=70, n_unlabeled=30):
    X, y = make_texts(n_source + n_labels + n_unlabeled, 0)
    y = np.where(np.arange(len(y)) < n_source + n_labels, y, np.nan)
    return X, y, np.where(np.arange(len(y)) < n_source, "source", "target")


@pytest.fixture(scope="module")
def folder(tiny_encoder):
    return tiny_encoder


@pytest.fixture
def trainings(monkeypatch):
    """The texts of each training, in order. None is remembered from an earlier test."""
    seen, tune = [], Network.tune

    def record(self, encoder, texts, *arguments):
        seen.append(texts)
        return tune(self, encoder, texts, *arguments)

    monkeypatch.setattr(_fine_tuning, "_TRAINED", {})
    monkeypatch.setattr(Network, "tune", record)
    return seen


def fit(encoder, X, y, domain, kind=AutoAdaptClassifier, **options):
    return kind(encoder=encoder, fine_tune=True, **options).fit(X, y, sample_domain=domain)


def test_the_specific_head_is_the_penalised_optimum():
    rng = np.random.default_rng(0)
    Z, y, weights = rng.normal(size=(60, 4)), rng.integers(2, size=60), rng.random(60) + 0.5
    examples, X = Examples([], Z, y, weights, False), np.c_[Z, np.ones(60)]
    exact = LogisticRegression(fit_intercept=False, tol=1e-8).fit(X, y, weights)
    assert_allclose(fit_head(np.zeros((1, 5)), examples), exact.coef_, atol=0.01)
    prior = rng.normal(size=(1, 5))
    head = fit_head(prior, examples, C=0.1)[0]
    assert_allclose((weights * (y - expit(X @ head))) @ X, (head - prior[0]) / 0.1, atol=0.1)


class Letters:
    def encode(self, texts):
        return [[len(text)] for text in texts]


@pytest.mark.parametrize("encoder", [None, Letters(), SentenceEncoder(Letters())])
def test_an_encoder_that_cannot_be_trained_is_refused(encoder):
    with pytest.raises(ValueError, match="needs an encoder that can be trained"):
        fit(encoder, *make_problem())


@needs_torch
def test_it_learns_what_words_and_frozen_vectors_miss_and_leaves_the_encoder_alone(folder):
    import torch
    from sentence_transformers import SentenceTransformer

    network, (X, y, domain), test = (
        SentenceTransformer(str(folder)),
        make_problem(),
        make_texts(300, 1),
    )
    before = {name: own.clone() for name, own in network.state_dict().items()}
    state, vectors = torch.get_rng_state(), network.encode(list(test[0]))
    tuned = fit(network, X, y, domain)
    frozen = AutoAdaptClassifier(encoder=network).fit(X, y, sample_domain=domain)
    assert tuned.score(*test) > 0.98 > frozen.score(*test) + 0.03
    assert tuned.candidates_[0]["family"] == "fine-tuned network"
    assert all(torch.equal(own, before[name]) for name, own in network.state_dict().items())
    assert all(own.requires_grad and own.grad is None for own in network.parameters())
    assert torch.equal(state, torch.get_rng_state())
    assert_allclose(SentenceEncoder(network).fit_transform(test[0]), vectors, atol=1e-5)
    features = tuned.preprocessor_.transform(test[0])
    assert features.shape[1] == len(tuned.preprocessor_.get_feature_names_out())
    assert_allclose(features @ tuned.coef_[0] + tuned.intercept_, tuned.decision_function(test[0]))


@pytest.mark.parametrize(
    ("n_source", "n_labels", "given", "fewest"),
    [
        (300, 0, {"groups": lambda rows: rows % 15}, 140),
        (300, 0, {"times": lambda rows: rows // 75}, 150),
        (300, 60, {"times": lambda rows: rows * 49 % 360}, 100),
        (300, 60, {"times": lambda rows: np.maximum(rows, 299)}, 240),
        (300, 60, {"groups": lambda rows: np.maximum(rows, 299)}, 300),
        (0, 620, {"groups": lambda rows: rows % 8}, 0),
        (0, 620, {"groups": lambda rows: rows % 50}, 290),
        (0, 620, {"times": lambda rows: rows // 207}, 200),
    ],
)
def test_the_rows_that_are_spared_can_be_put_in_folds(n_source, n_labels, given, fewest):
    _, y, domain = make_problem(n_source, n_labels, 0)
    given = {name: make(np.arange(len(y))) for name, make in given.items()}
    rows = read_rows(len(y), y, domain, task="classification", **given)
    rows, rng = relate(np.arange(len(y))[:, None], rows)[0], np.random.default_rng(0)
    *trained, reserved = _fine_tuning._choose_rows(rows, rows.labeled, rng)
    trained = np.logical_or(*trained)
    assert trained.sum() >= fewest
    for fold in CrossValidation(rows, None, None, rng, reserved=reserved).folds:
        assert fold.train[trained].all()


@needs_torch
@pytest.mark.parametrize(("n_source", "n_labels"), [(150, 0), (150, 20), (0, 600)])
def test_no_row_that_the_network_has_learnt_is_held_out(
    folder, trainings, monkeypatch, n_source, n_labels
):
    X, y, domain = make_problem(n_source, n_labels)
    held_out, cross_validate = set(), CrossValidation.cross_validate

    def record(self, family, *arguments):
        held_out.update(self.held_out.tolist())
        return cross_validate(self, family, *arguments)

    monkeypatch.setattr(CrossValidation, "cross_validate", record)
    fit(folder, X, y, domain)
    assert min(len(trainings[0]), len(held_out)) > 20
    assert not set(trainings[0]) & set(X[list(held_out)])


@needs_torch
def test_the_folds_undo_a_source_that_teaches_nothing(folder, trainings):
    X, y, domain = make_problem(n_source=40, n_labels=200)
    y[:40] = np.arange(40) % 2
    model = fit(folder, X, y, domain)
    best = model.candidates_[0]
    assert best["family"] == "fine-tuned network"
    assert best["n_epochs"] > 0
    assert len(model.preprocessor_.networks) == 1
    assert sorted(map(len, trainings))[-2:] == [160, 200]  # in the folds, and once on all labels
    assert model.score(*make_texts(200, 1)) > 0.9


@needs_torch
def test_a_search_trains_on_the_sources_once_and_a_seed_repeats_it(folder, trainings, capsys):
    X, y, domain = make_problem(n_source=200, n_labels=30)
    model = AutoAdaptClassifier(encoder=folder, fine_tune=True, verbose=1)
    folds = list(TargetKFold(2).split(X, y, sample_domain=domain))
    search = GridSearchCV(model, {"scoring": [None, "f1"]}, cv=folds, error_score="raise")
    first = search.fit(X, y, sample_domain=domain).predict_proba(X)
    assert sum(X[:200].tolist().count(texts[0]) for texts in trainings) == 1
    assert "Fine-tuning: 100%" in capsys.readouterr().err
    _fine_tuning._TRAINED.clear()
    assert_allclose(fit(folder, X, y, domain, n_jobs=2).predict_proba(X), first, atol=1e-3)
    assert abs(fit(folder, X, y, domain, random_state=1).predict_proba(X) - first).max() > 0.01


@needs_torch
def test_an_interrupted_fit_leaves_nothing_behind(folder, trainings, monkeypatch):
    import torch

    def interrupt(*arguments):
        raise KeyboardInterrupt

    (X, y, domain), model = make_problem(), AutoAdaptClassifier(encoder=folder, fine_tune=True)
    with monkeypatch.context() as patch:
        patch.setattr(torch.nn.utils, "clip_grad_norm_", interrupt)
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y, sample_domain=domain)
    assert not hasattr(model, "coef_")
    assert not _fine_tuning._TRAINED
    with torch.inference_mode():
        assert model.fit(X, y, sample_domain=domain).score(*make_texts(100, 1)) > 0.95


@needs_torch
def test_numbers_several_labels_own_classes_and_records(folder):
    (X, y, domain), (texts, truth) = make_problem(), make_texts(200, 1)
    model = fit(folder, X, 1e4 + 50 * y, domain, AutoAdaptRegressor)
    assert model.score(texts, 1e4 + 50 * truth) > 0.8
    model = fit(folder, X, np.c_[y, 1 - y], domain)
    assert np.mean(model.predict(texts) == np.c_[truth, 1 - truth]) > 0.95
    frame, new = (pd.DataFrame({"size": np.arange(len(x)) % 7, "body": x}) for x in (X, texts))
    assert fit(folder, frame, y, domain).score(new, truth) > 0.95
    model = fit(folder, X, np.where(domain == "target", 6 - y, y), domain)
    assert model.score(texts, 6 - truth) > 0.95
    assert model.candidates_[0]["family"] == "fine-tuned network"


@needs_torch
def test_a_saved_model_carries_its_weights_as_plain_arrays(folder, tmp_path):
    X, y, domain = make_problem()
    model = fit(SentenceEncoder(folder, cache=tmp_path / "cache"), X, y, domain)
    assert b"torch" not in pickle.dumps(model).replace(str(folder).encode(), b"")
    joblib.dump((model, X, model.predict_proba(X)), tmp_path / "model")
    script = (
        "import sys, joblib; model, X, proba = joblib.load(sys.argv[1]);"
        "assert abs(model.predict_proba(X) - proba).max() < 1e-4"
    )
    env = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    subprocess.run([sys.executable, "-c", script, tmp_path / "model"], check=True, env=env)
    plain, cached = (SentenceEncoder(folder, cache=own) for own in (None, tmp_path / "cache"))
    assert_array_equal(cached.fit_transform(X), plain.fit_transform(X))


@pytest.mark.parametrize(
    ("head", "is_discounted"), [([2, 0], False), ([-2, 0], True), ([2, 6], True)]
)
def test_a_network_that_the_sources_misled_starts_with_less_weight(head, is_discounted):
    (X, y, domain), rng = make_problem(), np.random.default_rng(0)
    rows, vectors = (
        read_rows(len(X), y, domain, task="classification"),
        rng.normal(y - 0.5)[:, None],
    )
    cv = CrossValidation(rows, Scoring.read(None, rows), None, rng)
    shared, trained = HeadedNetwork(None, np.array([head], dtype=float)), domain == "source"
    data = _fine_tuning.TunedEncoder(None, list(X), shared, trained, trained, vectors, 0)
    prior = discount_misled_network(cv, Family("network", TunedNetwork(), data)).prior
    assert (prior < 1) == is_discounted


@needs_torch
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16"])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_under_autocast_and_then_on_a_cpu(tiny_encoder, trainings, dtype, device):
    import torch
    from sentence_transformers import SentenceTransformer

    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    network = SentenceTransformer(str(tiny_encoder), device=device, model_kwargs={"dtype": dtype})
    X, y = make_texts(200, 1)
    with torch.autocast(device):
        model = fit(network, *make_problem(), n_jobs=2)
        expected = model.predict_proba(X)
    assert trainings
    assert model.score(X, y) > 0.9
    assert_allclose(model.predict_proba(X), expected, atol=1e-4)
    on_cpu = SentenceTransformer(str(tiny_encoder), device="cpu", model_kwargs={"dtype": dtype})
    assert_allclose(model.set_params(encoder=on_cpu).predict_proba(X), expected, atol=0.02)
