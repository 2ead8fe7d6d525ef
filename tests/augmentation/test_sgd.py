"""EA++ around SGD, whose weights and stopping rule the copies unsettle."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Perceptron, SGDClassifier
from sklearn.pipeline import make_pipeline

from easyadapt import EasyAdaptClassifier, stack_domains
from easyadapt.datasets import make_reviews

AVERAGED = SGDClassifier("perceptron", average=True, learning_rate="constant", eta0=1, penalty=None)


@pytest.fixture(scope="module")
def problems():
    problems = []
    for seed in range(4):
        books, labels = make_reviews(1900, domain="books", random_state=seed)
        texts, y, domain = stack_domains(
            source=make_reviews(400, domain="dvd", random_state=seed),
            target=(books[:40], labels[:40]),
            unlabeled=books[40:900],
        )
        words = CountVectorizer(binary=True).fit(texts)
        test = words.transform(books[900:]), labels[900:]
        problems.append((words.transform(texts), y, domain, test))
    return problems


def fit(learner, problem, **settings):
    X, y, domain, _ = problem
    return EasyAdaptClassifier(learner, **settings).fit(X, y, sample_domain=domain)


@pytest.mark.parametrize("learner", [AVERAGED, Perceptron(), SGDClassifier()])
def test_default_sgd_keeps_the_gain_of_a_long_averaged_run(problems, learner):
    def accuracy(learner, **settings):
        learner = clone(learner).set_params(random_state=0)
        return np.mean([fit(learner, p, **settings).score(*p[-1]) for p in problems])

    long_run = clone(AVERAGED if isinstance(learner, Perceptron) else learner)
    best = accuracy(long_run.set_params(average=True, tol=None, max_iter=100))
    ea = accuracy(learner, unlabeled_weight=0)
    assert accuracy(learner) - ea > 0.75 * (best - ea) > 0.01


def test_a_constant_rate_does_not_stop_at_the_first_plateau(problems):
    learner = clone(AVERAGED).set_params(random_state=0)
    model = fit(learner, problems[0])
    assert model.estimator_.n_iter_ > 30
    assert learner.n_iter_no_change == 5
    in_pipeline = fit(make_pipeline(make_pipeline(Perceptron(random_state=0))), problems[0])
    assert_allclose(in_pipeline.estimator_[-1][-1].coef_, model.estimator_.coef_)


@pytest.mark.parametrize(
    ("given", "unlabeled_weight"),
    [({"tol": None, "max_iter": 3}, 1), ({"penalty": "l1"}, 1), ({"learning_rate": "constant"}, 0)],
)
def test_fixed_passes_an_l1_penalty_and_ea_leave_the_learner_as_given(
    problems, given, unlabeled_weight
):
    learner = SGDClassifier(fit_intercept=False, eta0=0.1, random_state=0, **given)
    model = fit(learner, problems[0], unlabeled_weight=unlabeled_weight)
    assert model.estimator_.get_params() == learner.get_params()
