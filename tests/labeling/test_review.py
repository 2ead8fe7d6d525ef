import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import easyadapt as ea
from easyadapt._core import read_rows
from easyadapt.baselines import Pooled
from easyadapt.datasets import make_shifted_domains
from easyadapt.labeling import ReviewThresholdDisplay, review_threshold
from easyadapt.labeling._evidence import HeldOut, allowed_mistakes
from easyadapt.labeling._record import make_record

MODEL = ea.EasyAdaptClassifier(LogisticRegression())


class Told(ClassifierMixin, BaseEstimator):
    """Its probability of class 1 is the first column, and it predicts 1 above ``cut``."""

    def __init__(self, cut=0.5):
        self.cut = cut

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return self

    def predict_proba(self, X):
        return np.c_[1 - X[:, 0], X[:, 0]]

    def predict(self, X):
        return 1 * (X[:, 0] > self.cut)


def problem(n_target, seed=0, n_source=60):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_source + n_target, 3))
    y = 1.0 * (rng.random(len(X)) < expit(X @ [3, 1, 0]))
    return X, y, np.repeat(["source", "target"], [n_source, n_target])


def record_of(sureness, is_right, accuracy=0.9, confidence=0.9, copies=None):
    copies = np.arange(len(sureness)) if copies is None else copies
    rows = read_rows(2, [0, 1], "target", task="classification")
    proba, y = np.c_[sureness, np.zeros(len(copies))], np.zeros(len(copies), dtype=int)
    return make_record(
        HeldOut(rows, y, 1 - np.asarray(is_right), proba, copies), accuracy, confidence
    )


def words(record):
    return " ".join(str(record).split())


@pytest.mark.parametrize(("accuracy", "confidence"), [(0.8, 0.9), (0.95, 0.99), (0.5, 0.6)])
def test_the_mistakes_allowed_are_those_of_the_exact_test(accuracy, confidence):
    sizes = np.array([1, 10, 11, 45, 90, 300])
    for n, most in zip(sizes, allowed_mistakes(sizes, accuracy, confidence), strict=True):
        chances = [binomtest(k, n, 1 - accuracy, "less").pvalue for k in range(int(most) + 2)]
        assert max(chances[:-1], default=0) <= 1 - confidence < chances[-1]


@pytest.mark.parametrize("n_labels", [100, 300])
@pytest.mark.parametrize("slope", [0, 0.1])
def test_the_promise_holds_where_it_is_hardest_to_keep(n_labels, slope):
    """Above the threshold t, the accuracy is 0.899 + slope * t / 2."""
    rng, n_broken = np.random.default_rng(0), 0
    for _ in range(300):
        sureness = rng.random(n_labels)
        record = record_of(sureness, rng.random(n_labels) < 0.899 + slope * (sureness - 0.5))
        n_broken += record.coverage > 0 and 0.899 + slope * record.threshold / 2 < 0.9
    # With no slope the true rate is just under a tenth, so the count falls on either side of 30.
    assert n_broken > 0
    assert binomtest(int(n_broken), 300, 0.1, "greater").pvalue > 0.05


def test_the_promise_holds_for_the_model_fitted_on_all_rows():
    X_new, y_new, _ = problem(20_000, seed=1000, n_source=0)
    model, n_broken, claimed, found = Pooled(LogisticRegression()), 0, [], []
    for seed in range(30):
        X, y, domain = problem(300, seed)
        review = review_threshold(model, X, y, domain, accuracy=0.9)
        acted = ~review.needs_review(model.fit(X, y, sample_domain=domain).predict_proba(X_new))
        n_broken += acted.any() and model.score(X_new[acted], y_new[acted]) < 0.9
        claimed.append(review.coverage)
        found.append(acted.mean())
    assert n_broken <= 3
    assert np.mean(found) > 0.5
    assert_allclose(found, claimed, atol=0.1)


def test_one_early_mistake_does_not_end_the_tests():
    ranks = np.arange(1000)
    record = record_of(1 - ranks / 2000, (ranks != 3) & (ranks < 600), accuracy=0.95)
    assert 0.6 <= record.coverage <= 0.63
    assert record.threshold == pytest.approx(1 - (1000 * record.coverage - 1) / 2000)


def test_a_failed_test_ends_them_though_later_ones_would_pass():
    ranks = np.arange(1000)
    assert record_of(1 - ranks / 2000, ranks >= 30).threshold == np.inf


def test_no_threshold_splits_a_tie():
    sureness, is_right = np.repeat([1.0, 0.8], 100), np.arange(200) < 160
    for order in slice(None), slice(None, None, -1):
        record = record_of(sureness[order], is_right[order])
        assert (record.threshold, record.coverage) == (1, 0.5)
    assert_array_equal(record.needs_review([[0, 1], [0.8, 0.2]]), [False, True])


def test_the_fewest_labels_that_can_show_an_accuracy():
    enough, short = (record_of(np.linspace(0.6, 1, n), [True] * n, 0.95) for n in (45, 44))
    assert (enough.threshold, enough.coverage, enough.n_labels_needed) == (0, 1, None)
    assert "Act on all predictions" in words(enough)
    assert (short.threshold, short.coverage) == (np.inf, 0)
    assert f"about {short.n_labels_needed} random target labels" in words(short)
    assert short.needs_review([[0, 1]]).all()


def test_the_labels_said_to_be_needed_mostly_suffice():
    rng = np.random.default_rng(0)

    def draw(n):
        return record_of(rng.random(n), rng.random(n) < 0.98, accuracy=0.95)

    needs = [need for _ in range(60) if (need := draw(40).n_labels_needed)]
    assert 0.4 < np.mean([draw(need).coverage > 0 for need in needs]) < 0.9
    hopeless = record_of(np.linspace(0.6, 1, 200), np.arange(200) % 4 > 0)
    assert hopeless.n_labels_needed is None
    assert "Try a lower accuracy" in words(hopeless)


@pytest.mark.parametrize("n_right", [0, 37, 50])
def test_the_overall_interval_is_the_exact_one(n_right):
    record = record_of(np.linspace(0.6, 1, 50), np.arange(50) < n_right)
    assert record.overall_accuracy == pytest.approx(n_right / 50)
    assert_allclose(record.overall_interval, binomtest(n_right, 50).proportion_ci(0.9), atol=1e-9)


def test_it_is_predict_that_is_judged_not_the_most_probable_class():
    rng = np.random.default_rng(0)
    X = rng.choice([0.01, 0.99], (200, 1)) + rng.uniform(-0.01, 0.01, (200, 1))
    rows = X, X[:, 0].round(), np.tile([1, -1], 100)
    assert review_threshold(Pooled(Told()), *rows).coverage == 1
    assert review_threshold(Pooled(Told(cut=0.995)), *rows).overall_accuracy < 0.95


def test_copies_are_no_further_evidence_and_are_not_remembered():
    X, y, domain = problem(40)
    rows = np.r_[:60, np.repeat(np.arange(60, 100), 10)]
    model = Pooled(KNeighborsClassifier(1))
    review = review_threshold(model, X[rows], y[rows], domain[rows])
    assert review.coverage == 0
    assert review.overall_interval[1] - review.overall_interval[0] > 0.15
    assert "Related rows" in words(review)


def test_a_frequent_mistake_counts_as_often_as_it_occurs():
    copies = np.maximum(np.arange(300), 59)
    assert record_of(np.ones(300), copies > 59, copies=copies).coverage == 0


def test_chosen_rows_are_no_evidence():
    X, y, domain = problem(300)
    chosen = (domain == "target") & (np.abs(X[:, 0]) > 1)
    review = review_threshold(MODEL, X, y, domain, chosen=chosen)
    assert review.n_labels == 300 - chosen.sum()
    assert review.overall_accuracy < review_threshold(MODEL, X, y, domain).overall_accuracy
    assert f"The {chosen.sum()} chosen rows only trained" in words(review)


@pytest.mark.parametrize("n_random", [0, 1, 3])
def test_with_hardly_any_random_label_nothing_is_promised(n_random, tmp_path):
    X, y, domain = problem(100)
    others = np.arange(160) >= 60 + n_random
    chosen = review_threshold(MODEL, X, y, domain, chosen=others)
    unlabeled = review_threshold(MODEL, X, np.where(others, np.nan, y), domain)
    for review in chosen, unlabeled:
        assert (review.threshold, review.coverage, review.n_labels) == (np.inf, 0, n_random)
        assert ("cannot be estimated" in words(review)) == (n_random < 2)
        review.to_csv(tmp_path / "curve.csv")
        pyplot.close(ReviewThresholdDisplay(review).plot().figure_)
    assert "chosen" in words(chosen)


def test_the_model_supplies_the_convention_and_is_left_unfitted(routing):
    X, y, domain = problem(200)
    y[-20:] = np.nan
    expected = review_threshold(MODEL, X, y, domain, accuracy=0.8)
    frame = pd.DataFrame(X, columns=list("abc")).assign(site=np.where(domain == "target", "b", "a"))
    labels = np.where(np.isnan(y), "?", np.where(y == 1, "yes", "no"))
    settings = {"domain_column": "site", "target_domain": "b", "unlabeled_label": "?"}
    model = ea.EasyAdaptClassifier(LogisticRegression(), **settings)
    found = review_threshold(model, frame, labels, accuracy=0.8)
    assert 0 < found.coverage == expected.coverage
    assert found.threshold == pytest.approx(expected.threshold)
    assert not hasattr(model, "classes_")
    pipeline = make_pipeline(StandardScaler(with_mean=False, with_std=False), MODEL)
    assert review_threshold(pipeline, X, y, domain, accuracy=0.8).coverage == expected.coverage


def test_the_target_may_be_named_by_a_learner_inside():
    X, y, domain = problem(40)
    model = ea.CWBPPClassifier(Pooled(LogisticRegression(), target_domain="b"))
    assert review_threshold(model, X, y, np.where(domain == "target", "b", "a")).n_labels == 40


def test_with_several_labels_a_row_is_right_if_all_are():
    X = np.random.default_rng(0).normal(size=(160, 2))
    Y = np.c_[X[:, 0] > 0, np.arange(160) % 4 < 2].astype(int)
    review = review_threshold(ea.AutoAdaptClassifier(), X, Y, np.tile([1, -1], 80), accuracy=0.7)
    assert review.coverage == 0
    assert review.to_frame()["threshold"].max() < 0.9
    assert 0.3 < review.overall_accuracy < 0.7


def test_the_record_prints_saves_and_draws():
    display = ReviewThresholdDisplay.from_estimator(MODEL, *problem(500), accuracy=0.9)
    review, curve = display.review, display.review.to_frame()
    assert f"about {review.coverage:.0%} of the rows, and send the rest" in words(review)
    printed = float(words(review).split("is at least ")[1].split(",")[0])
    assert 0 <= printed - review.threshold <= 0.001
    assert str(review).isascii()
    assert str(pickle.loads(pickle.dumps(review))) == str(review)
    assert curve[curve["threshold"] == review.threshold]["lowest_accuracy"].item() >= 0.9
    assert_allclose(display.line_.get_xydata(), 100 * curve[["coverage", "accuracy"]])
    pyplot.close(display.figure_)
    with pytest.raises(ValueError, match="what predict_proba returns"):
        review.needs_review([0.2, 0.9])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"accuracy": 95}, "accuracy must be"),
        ({"accuracy": 1}, "accuracy must be"),
        ({"confidence": 0}, "confidence must be"),
        ({"chosen": [3, 4]}, "chosen must hold"),
        ({"sample_domain": None}, "pass sample_domain"),
        ({"model": ea.AutoAdaptRegressor()}, "predict_interval"),
        ({"model": ea.CoRegularizedClassifier()}, "no predict_proba"),
        ({"model": Pooled(LogisticRegression(), target_domain="traget")}, "traget"),
        ({"model": FrozenEstimator(LogisticRegression().fit(np.eye(3), [0, 1, 0]))}, "frozen"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    X, y, domain = problem(30)
    with pytest.raises(ValueError, match=message):
        review_threshold(**{"model": MODEL, "X": X, "y": y, "sample_domain": domain} | arguments)


def test_tickets_sent_again_under_new_ids_promise_nothing_about_noise():
    rng = np.random.default_rng(0)
    rows = np.r_[np.arange(60), np.tile(np.arange(60, 100), 4)]
    X = pd.DataFrame(rng.normal(size=(100, 3))[rows], columns=list("abc")).assign(id=range(220))
    y, domain = rng.integers(2, size=100)[rows], np.where(rows < 60, "source", "target")
    without_id = make_column_transformer(("drop", "id"), remainder="passthrough")
    model = Pooled(KNeighborsClassifier(1), preprocessor=without_id)
    review = review_threshold(model, X, y, domain, accuracy=0.9)
    assert review.coverage == 0
    assert review.overall_accuracy < 0.7


def test_a_plain_learner_gets_the_labelled_rows_and_a_lost_column_is_explained():
    X, y, domain = make_shifted_domains(n_target=60, random_state=0)
    review = review_threshold(Pooled(LogisticRegression()), X, y, domain)
    assert review_threshold(LogisticRegression(), X, y, domain).to_frame().equals(review.to_frame())
    with pytest.raises(ValueError, match="a column for each class"):
        review.needs_review([[0.2], [0.99]])
