import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import SGDClassifier, SGDRegressor
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from easyadapt import EasyAdaptClassifier, EasyAdaptRegressor

DOMAINS = ["source", "target"]
STEADY = {"learning_rate": "constant", "eta0": 0.01, "shuffle": False, "tol": None}


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_stream_of_one_sided_batches_equals_one_pass_of_fit(make_problem, n_classes):
    X, y, domain = make_problem(n_classes=n_classes)
    weights = np.random.default_rng(0).random(len(y))
    learner = SGDClassifier(max_iter=1, class_weight={0: 2}, **STEADY)
    stream = EasyAdaptClassifier(learner, target_weight=3)
    for batch in np.split(np.arange(len(y)), [1, 40, 64]):
        stream.partial_fit(
            X[batch],
            y[batch],
            range(n_classes),
            weights[batch],
            sample_domain=domain[batch],
            domains=DOMAINS,
        )
    whole = EasyAdaptClassifier(learner, target_weight=3).fit(X, y, weights, sample_domain=domain)
    assert_allclose(stream.domain_coef_, whole.domain_coef_)


def test_a_stream_may_open_with_unlabelled_rows_and_still_centres_y(make_problem):
    X, y, domain = make_problem(n_classes=0)
    predictions = []
    for shift in 0, 1000:
        model = EasyAdaptRegressor(SGDRegressor(**STEADY))
        model.partial_fit(X[-20:], [None] * 20, sample_domain="target", domains=DOMAINS)
        for _ in range(20):
            model.partial_fit(X, y + shift, sample_domain=domain)
        predictions.append(model.predict(X) - shift)
    assert_allclose(*predictions)
    assert model.score(X, y + 1000, sample_domain=domain) > 0.7


def test_ea_streams_with_a_learner_that_cannot_take_copies(make_problem):
    X, y, domain = make_problem(n_classes=3, n_unlabeled=0)
    stream = EasyAdaptClassifier(MultinomialNB())
    stream.partial_fit(abs(X[:40]), y[:40], [0, 1, 2], sample_domain="source", domains=DOMAINS)
    stream.partial_fit(abs(X[40:]), y[40:], sample_domain="target")
    whole = EasyAdaptClassifier(MultinomialNB()).fit(abs(X), y, sample_domain=domain)
    assert_allclose(stream.predict_proba(abs(X)), whole.predict_proba(abs(X)))
    with pytest.raises(ValueError, match="negative features"):
        stream.partial_fit(abs(X[:1]), [None], sample_domain="target")


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ({"y": [0, 1], "sample_domain": "other"}, "Declare all of them with domains="),
        ({"y": [0, 7], "sample_domain": "source"}, "Declare all of them with classes="),
        ({"y": [0, None], "sample_domain": "source"}, "Only target rows"),
        ({"y": [0, 1], "sample_domain": "source", "classes": [0, 1, 2]}, "not the same"),
        ({"y": [0, 1], "sample_domain": "source", "domains": ["source", "b"]}, "not the same"),
    ],
)
def test_later_batches_must_keep_to_the_declaration(batch, message):
    model = EasyAdaptClassifier(SGDClassifier())
    model.partial_fit([[0], [1]], [0, 1], [0, 1], sample_domain="source", domains=DOMAINS)
    with pytest.raises(ValueError, match=message):
        model.partial_fit([[0], [1]], **batch)


def test_batches_may_repeat_the_declaration_and_change_their_float_type():
    model = EasyAdaptClassifier(SGDClassifier(**STEADY), target_domain="new")
    for dtype in np.float32, np.float64:
        X = np.array([[-1], [1]], dtype=dtype)
        model.partial_fit(X, [0, 1], [0, 1], sample_domain="old", domains=["old"])
    assert model.predict(X).tolist() == [0, 1]


def test_refuses_what_needs_all_rows_at_once():
    def stream(learner, preprocessor):
        model = EasyAdaptClassifier(learner, preprocessor=preprocessor)
        return model.partial_fit(["bad", "good"], [0, 1], [0, 1], sample_domain=DOMAINS)

    assert stream(SGDClassifier(), HashingVectorizer(n_features=64)).predict(["good"]) == [1]
    frozen = FrozenEstimator(TfidfVectorizer().fit(["bad", "good"]))
    assert stream(SGDClassifier(), frozen).predict(["good"]) == [1]
    for preprocessor in TfidfVectorizer(), make_pipeline(TfidfVectorizer(), Normalizer()):
        with pytest.raises(ValueError, match="first batch alone"):
            stream(SGDClassifier(), preprocessor)
    with pytest.raises(ValueError, match="all labels at once"):
        stream(SGDClassifier(class_weight="balanced"), HashingVectorizer())
