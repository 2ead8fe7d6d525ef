import json
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks._common import make_vectorizer
from benchmarks._protocols import score_methods, twelve_pairs_split
from easyadapt import AutoAdaptClassifier, AutoAdaptRegressor, EasyAdaptClassifier, stack_domains
from easyadapt.baselines import Pooled, TargetOnly
from easyadapt.datasets import make_reviews

pytestmark = pytest.mark.filterwarnings("error")


def fit(X, y, domain, **settings):
    return AutoAdaptClassifier(**settings).fit(X, y, sample_domain=domain)


@pytest.fixture(scope="module")
def reviews():
    """Stacked rows (500 source, 100 target, 800 unlabelled), the pool's labels, and test rows."""
    texts, labels = make_reviews(2900, domain="books", random_state=0)
    stacked, y, domain = stack_domains(
        source=make_reviews(500, domain="kitchen", random_state=0),
        target=(texts[:100], labels[:100]),
        unlabeled=texts[100:900],
    )
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=2).fit(stacked)
    test = vectorizer.transform(texts[900:]), labels[900:]
    return vectorizer.transform(stacked), y, domain, labels[100:900], test


def logistic_rows(rng, n, share=0.5, sign=1):
    """Two unit Gaussians, for which the true log-odds at equal shares are 1.6 x₀."""
    y = (rng.random(n) < share).astype(int)
    return rng.normal(size=(n, 6)) + np.outer(sign * 0.8 * (2 * y - 1), np.eye(6)[0]), y


def test_beats_ea_plus_plus_on_text_and_says_how(reviews):
    X, y, domain, _, test = reviews
    model = fit(X, y, domain)
    paper = EasyAdaptClassifier(LinearSVC()).fit(X, y, sample_domain=domain)
    assert model.score(*test) > paper.score(*test) + 0.01
    assert model.candidates_[0]["self_trained"]
    assert "Self-trained" in model.decisions_[-1]
    assert sum(
        record["weight"] for record in json.loads(json.dumps(model.candidates_))
    ) == pytest.approx(1)
    assert_allclose(model.decision_function(X), X @ model.coef_[0] + model.intercept_)


def test_dense_and_sparse_text_give_one_model(reviews):
    X, y, domain, _, _ = reviews
    X = X[:, np.argsort(-X.getnnz(axis=0))[:300]]
    X.sort_indices()
    assert_allclose(fit(X.toarray(), y, domain).coef_, fit(X, y, domain).coef_, atol=1e-6)


def test_a_lopsided_pool_is_reported_and_does_no_harm(reviews):
    X, y, domain, hidden, test = reviews
    keep = np.r_[np.ones(600, dtype=bool), (hidden == 1) | (np.arange(800) % 8 == 0)]
    with pytest.warns(UserWarning, match="other class proportions"):
        model = fit(X[keep], y[keep], domain[keep])
    assert model.pool_mismatch_
    assert model.pool_shares_[1] == pytest.approx(hidden[keep[600:]].mean(), abs=0.1)
    assert model.score(*test) > fit(X[:600], y[:600], domain[:600]).score(*test) - 0.01
    with pytest.warns(UserWarning, match="Choosing rows from a small set"):
        model.fit(X[keep], y[keep], sample_domain=domain[keep], chosen=np.arange(keep.sum()) == 599)


def test_learns_from_the_pool_without_any_target_label(reviews):
    X, y, domain, _, test = reviews
    y = np.where(domain == "target", np.nan, y)
    without_pool = AutoAdaptClassifier().fit(X, y, domain == "source", sample_domain=domain)
    assert fit(X, y, domain).score(*test) > without_pool.score(*test) + 0.01


def test_a_flipped_source_is_named_and_left_out():
    rng = np.random.default_rng(0)
    sources = {"good": logistic_rows(rng, 400), "flipped": logistic_rows(rng, 1200, sign=-1)}
    X, y, domain = stack_domains(source=sources, target=logistic_rows(rng, 60))
    model, test = fit(X, y, domain), logistic_rows(rng, 4000)
    assert any("'flipped' contradicts" in sentence for sentence in model.decisions_)
    assert "flipped" not in model.candidates_[0]["sources"]
    target_only = TargetOnly(LogisticRegression()).fit(X, y, sample_domain=domain)
    assert model.score(*test) > target_only.score(*test) - 0.01


@pytest.mark.parametrize("prior", [None, [0.9, 0.1], {1: 0.1, 0: 0.9}, pd.Series({0: 0.9, 1: 0.1})])
def test_probabilities_match_the_true_ones_under_the_class_prior(prior):
    rng = np.random.default_rng(0)
    X, y, domain = stack_domains(source=logistic_rows(rng, 1500), target=logistic_rows(rng, 500))
    model = fit(X, y, domain, class_prior=prior)
    truth = expit(1.6 * X[:, 0] + (0 if prior is None else np.log(1 / 9)))
    assert np.abs(model.predict_proba(X)[:, 1] - truth).mean() < 0.03


@pytest.mark.parametrize("prior", [[1, 0], [0.5], [0.2, 0.2], {0: 1.0}, {0: 0.5, 1: 0.5, 2: 0.1}])
def test_a_class_prior_must_fit_the_classes(make_problem, prior):
    with pytest.raises(ValueError, match="each of the classes 0, 1"):
        fit(*make_problem(), class_prior=prior)


@pytest.mark.parametrize("n_target", [0, 1, 3, 12])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_copes_with_few_labels_and_many_sources(make_problem, n_classes, n_target):
    X, y, domain = make_problem(n_sources=3, n_classes=n_classes, n_target=200)
    test = X[-120:-20], y[-120:-20].copy()
    y[141 + n_target :] = np.nan
    model = AutoAdaptClassifier() if n_classes else AutoAdaptRegressor()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The (unlabelled rows seem|labelled target rows lack)")
        model.fit(X[:-120], y[:-120], sample_domain=domain[:-120])
        pooled = Pooled(LogisticRegression() if n_classes else RidgeCV())
        pooled.fit(X[:-120], y[:-120], sample_domain=domain[:-120])
    assert model.score(*test) > pooled.score(*test) - 0.08  # on 100 rows
    assert not n_classes or model.class_prior_.min() > 0


@pytest.mark.parametrize("make", [np.array, sparse.csr_matrix])
def test_the_regressor_ignores_units_and_offsets(make_problem, make):
    X, y, domain = make_problem(n_classes=0, n_target=120)
    odd = X * [1e-4, 1, 1e4, 1, 1] + 50
    model = AutoAdaptRegressor().fit(make(odd), 10 * y + 1000, sample_domain=domain)
    expected = RidgeCV().fit(X[40:160], y[40:160]).predict(X)
    assert np.abs((model.predict(make(odd)) - 1000) / 10 - expected).mean() < 0.1
    assert_allclose(model.predict(odd), odd @ model.coef_ + model.intercept_)


def test_a_noiseless_outcome_is_recovered():
    X = np.random.default_rng(0).normal(size=(200, 4))
    model = AutoAdaptRegressor().fit(X, X @ [1, 2, 3, 4], sample_domain=np.repeat([1, -1], 100))
    assert_allclose(model.coef_, [1, 2, 3, 4], atol=1e-2)


def test_rows_of_weight_zero_play_no_part(make_problem):
    X, y, domain = make_problem()
    kept = np.arange(len(y)) % 5 > 0
    weighted = AutoAdaptClassifier().fit(X, y, 3.0 * kept, sample_domain=domain)
    assert_allclose(weighted.coef_, fit(X[kept], y[kept], domain[kept]).coef_)


def test_beats_the_paper_on_real_reviews(data_home):
    split = twelve_pairs_split("electronics", "kitchen", 0, data_home=data_home)
    scores = score_methods(make_pipeline(make_vectorizer(), LinearSVC()), ["EA++", "auto"], split)
    assert 1 - scores["auto"] < 0.9 * (1 - scores["EA++"])
