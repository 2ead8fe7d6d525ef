"""Each member and each step of the stack, against something independent."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import approx_fprime
from scipy.special import expit, softmax
from scipy.stats import entropy
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge as PlainRidge
from sklearn.metrics import balanced_accuracy_score, f1_score
from sklearn.metrics import log_loss as plain_log_loss
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC

from easyadapt import EasyAdaptClassifier, EasyAdaptRegressor
from easyadapt._core import meta, read_rows
from easyadapt._resampling import calibrate, log_loss
from easyadapt.auto._linear import as_matrix, make_views
from easyadapt.auto._linear._centroids import Centroids
from easyadapt.auto._linear._member import EQUALIZED
from easyadapt.auto._linear._naive_bayes import NaiveBayes
from easyadapt.auto._linear._ridge import Ridge
from easyadapt.auto._linear._screening import screen_sources
from easyadapt.auto._linear._svm import SupportVectorMachine, information_gain
from easyadapt.auto._stacking import (
    CrossValidation,
    Family,
    Grid,
    Labels,
    Member,
    Scoring,
)
from easyadapt.auto._stacking._blend import blend, stack_scores
from easyadapt.auto._stacking._label_shift import LabelShift, measure_label_shift
from easyadapt.auto._stacking._search import Search
from easyadapt.auto._stacking._self_training import self_train


def rows_of(y, domain, task="classification", **more):
    return read_rows(len(y), y, domain, task=task, warn=False, **more)


def view_of(X, rows):
    return make_views(as_matrix(X), rows, {})[0]


def cv_of(rows):
    def run(title, jobs):
        return [job() for job in jobs]

    return CrossValidation(rows, Scoring.read(None, rows), run, np.random.default_rng(0))


# Views


@pytest.mark.parametrize(("n_sparse", "n_dense"), [(0, 5), (0, 120), (300, 0), (300, 40)])
def test_weights_for_the_views_score_the_original_features_alike(n_sparse, n_dense):
    rng = np.random.default_rng(0)
    dense = 5 + rng.normal(size=(80, n_dense)) * rng.uniform(10, 1000, n_dense)
    X = np.c_[rng.random((80, n_sparse)) * (rng.random((80, n_sparse)) < 0.03), dense]
    views = make_views(as_matrix(X), None, {})
    assert [view.is_sparse for view in views] == [True] * bool(n_sparse) + [False] * bool(n_dense)
    total, expected = np.zeros((1, X.shape[1] + 1)), 0
    for view in views:
        assert (sparse.csr_matrix(view.X).power(2).sum() / 80) == pytest.approx(1, rel=1e-5)
        weights = rng.normal(size=(1, view.X.shape[1] + 1))
        view.add_weights(total, weights)
        expected += view.X @ weights[0, :-1] + weights[0, -1]
    assert_allclose(X @ total[0, :-1] + total[0, -1], expected, atol=1e-5)


# Members


@pytest.mark.parametrize("n_features", [4, 60])  # taller and wider than a domain
@pytest.mark.parametrize("kind", [Ridge, SupportVectorMachine])
def test_ridge_members_reach_the_written_out_optimum(make_problem, kind, n_features):
    X, y, domain = make_problem(n_sources=2, n_classes=0, n_features=n_features, n_unlabeled=0)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    view = view_of(X, rows_of(y + 100, domain, "regression", sample_weight=weights))
    member = kind(C=4.0, domain_scale=0.7).fit(view, Labels.of(view.rows))
    plain = EasyAdaptRegressor(PlainRidge((1 + 0.7**2) / 8), domain_scale=0.7)
    plain.fit(view.X, y + 100, weights, sample_domain=domain)
    expected = plain.predict(view.X, sample_domain=domain)
    assert_allclose(member.scores(view)[:, 0], expected, atol=1e-6 if kind is Ridge else 0.1)


def test_the_support_vector_machine_is_easyadapt_around_linear_svc(make_problem):
    X, y, domain = make_problem(n_sources=2, n_classes=3, n_unlabeled=0)
    view, used, target = view_of(X, rows_of(y, domain)), domain != "s0", domain == "target"
    member = SupportVectorMachine(sources=(1,), domain_scale=1.0).fit(view, Labels.of(view.rows))
    plain = EasyAdaptClassifier(LinearSVC(C=0.5, tol=1e-8))
    plain.fit(view.X[used], y[used], sample_domain=domain[used])
    assert_allclose(member.scores(view, target), plain.decision_function(view.X[target]), atol=0.06)


def test_centroids_without_shrinkage_are_linear_discriminant_analysis():
    rng = np.random.default_rng(0)
    y = np.arange(3000) % 3
    X = (rng.normal(size=(3000, 4)) + np.eye(4)[y]) @ rng.normal(size=(4, 4))
    view = view_of(X, rows_of(y, "target"))
    member = Centroids(scaling=EQUALIZED, C=1e9).fit(view, Labels.of(view.rows))
    expected = LinearDiscriminantAnalysis().fit(X, y).predict_proba(X)
    assert_allclose(softmax(member.scores(view), axis=1), expected, atol=0.01)


def test_naive_bayes_with_flat_smoothing_is_scikit_learns():
    y, X = np.arange(90) % 3, np.random.default_rng(0).poisson(0.1, (90, 200)).astype(float)
    view = view_of(X, rows_of(y, "target"))
    member = NaiveBayes(smoothing=0, floor=1, target_weight=1).fit(view, Labels.of(view.rows))
    plain = MultinomialNB(alpha=float(np.median(view.X.data[::7]))).fit(view.X, y)
    assert_allclose(softmax(member.scores(view), axis=1), plain.predict_proba(view.X), atol=1e-4)


def test_information_gain_is_the_divergence_from_the_overall_shares():
    counts = np.random.default_rng(0).integers(1000, 9000, (4, 6)).astype(np.float32)
    expected = [entropy(column, counts.sum(axis=1)) for column in counts.T]
    assert_allclose(information_gain(counts), expected, rtol=0.01)


# Cross-validation and search


@dataclass(eq=False)
class Parabola(Member):
    """Knows the outcome, with noise that is least at the best setting. Notes what each fit saw."""

    a: int = 2
    b: int = 1

    def fit(self, data, labels, warm_start=None):
        data["seen"].append(labels)
        self.y_ = labels.rows.y
        return self

    def scores(self, data, rows):
        size = 1 + abs(self.a - data["best"][0]) + abs(self.b - data["best"][1])
        return (self.y_ + size * np.random.default_rng(0).normal(size=90))[rows, None]


def parabola(best=(5, 1)):
    grid = Grid({"a": range(8), "b": range(4)}, step_cost=0.01)
    return Family("parabola", Parabola(), {"best": best, "seen": []}, grid=grid)


@pytest.fixture
def numbers():
    y = 1 + np.random.default_rng(1).random(90)
    chosen = np.arange(90) >= 80
    return rows_of(y, np.repeat(["source", "target"], [30, 60]), "regression", chosen=chosen)


def test_a_fold_hides_its_labels_and_their_relatives_and_never_holds_a_chosen_row(numbers):
    related = np.r_[30, 1:55, 30:55, 31, 81:90]  # a source row and a chosen one are copies too
    cv, family = cv_of(replace(numbers, related=related)), parabola()
    assert set(range(30, 80)) <= set(cv.held_out) <= set(range(80))
    cv.cross_validate(family, [(family.member, 0.0)])
    for fold, labels in zip(cv.folds, family.data["seen"], strict=True):
        assert_array_equal(labels.weights == 0, np.isin(related, related[fold.test]))
        assert not labels.y[fold.test].any()


@pytest.mark.parametrize("best", list(product([0, 3, 7], [0, 3])))
def test_the_search_finds_what_trying_everything_would(numbers, best):
    search = Search(cv_of(numbers), parabola(best)).run()
    assert (search.best.member.a, search.best.member.b) == best
    assert len(search.candidates) < 8 * 4


def test_a_hopeless_setting_is_dropped_after_two_folds(numbers):
    cv, family = cv_of(numbers), parabola()
    [rival] = cv.cross_validate(family, [(Parabola(a=5), 0.0)])
    assert cv.cross_validate(family, [(Parabola(a=0, b=3), 0.0)], rival) == [None]
    assert len(family.data["seen"]) == 5 + 2


# Calibration, the ensemble and scoring


@pytest.mark.parametrize(("width", "shape"), [(1, (30,)), (4, (30,)), (3, (30, 3))])
def test_the_log_loss_and_its_gradient(width, shape):
    rng = np.random.default_rng(0)
    scores, weights = rng.normal(size=(30, width)), rng.random(30)
    labels = rng.integers(4 if width == 4 else 2, size=shape)
    loss, gradient = log_loss(scores, labels, weights)
    pairs = (
        [(labels, softmax(scores, axis=1))]
        if width == 4
        else zip(labels.reshape(30, -1).T, expit(scores).T, strict=True)
    )
    assert loss == pytest.approx(
        sum(plain_log_loss(*pair, sample_weight=weights, normalize=False) for pair in pairs)
    )
    numeric = approx_fprime(
        scores.ravel(), lambda z: log_loss(z.reshape(30, -1), labels, weights)[0]
    )
    assert_allclose(gradient.ravel(), numeric, atol=1e-5)


def test_with_many_rows_calibration_is_logistic_regression():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(20_000, 1))
    labels = (rng.random(20_000) < expit(3 * scores[:, 0] - 1)).astype(int)
    found, _ = calibrate(scores, labels, np.ones(20_000), 2.0)
    plain = meta.logistic_regression(1e6).fit(scores, labels)
    assert_allclose(
        [found.slope, *found.offsets], [plain.coef_[0, 0], *plain.intercept_], atol=0.02
    )


@pytest.mark.parametrize(("n_rows", "expected"), [(1500, 0.8), (10, 0.5)])
def test_stacking_goes_from_the_prior_to_inverse_variances(n_rows, expected):
    rng = np.random.default_rng(0)
    cv = cv_of(rows_of(rng.normal(size=n_rows), "target", "regression"))
    scores = cv.y[:, None] + rng.normal(size=(2, n_rows, 1)) * [[[1]], [[2]]]
    weights = stack_scores(cv, scores, np.ones(2))
    assert weights[0] == pytest.approx(expected, abs=0.03 if n_rows > 10 else 0.2)


@pytest.mark.parametrize(
    ("name", "metric"),
    [
        ("balanced_accuracy", balanced_accuracy_score),
        ("f1_macro", lambda *pair: f1_score(*pair, average="macro")),
        ("f1", f1_score),
    ],
)
def test_decision_offsets_match_the_best_threshold_in_hindsight(name, metric):
    rng = np.random.default_rng(0)
    scores = rng.normal(-3, 1.3, size=(20_000, 1))
    y = rng.random(20_000) < expit(scores[:, 0])
    offset = Scoring(name, "classes").decision_offsets(scores, np.ones(20_000))
    hindsight = max(metric(y, scores[:, 0] + shift > 0) for shift in np.linspace(0, 4, 17))
    assert metric(y, scores[:, 0] + offset > 0) > hindsight - 0.005 > metric(y, scores[:, 0] > 0)


# Sources and the pool


def test_sources_are_sorted_by_what_they_say_of_the_target():
    rng = np.random.default_rng(0)
    X, domain = rng.normal(size=(800, 3)), np.repeat(["alike", "flipped", "other", "target"], 200)
    y = np.select([domain == "flipped", domain == "other"], [-X[:, 0], X[:, 1]], X[:, 0])
    for rows in rows_of(y, domain, "regression"), rows_of(y > 0, domain):
        kept, notes = screen_sources([view_of(X, rows)])
        assert kept == (0, 2)
        assert [note.split()[:2] for note in notes] == [
            ["'flipped'", "contradicts"],
            ["'other'", "predicts"],
        ]


def test_a_matching_pool_raises_few_alarms_and_a_lopsided_one_is_measured():
    rng, even = np.random.default_rng(0), np.full(2, 0.5)

    def proba(n_rows, share):
        x = rng.normal(size=n_rows) + np.where(rng.random(n_rows) < share, 1, -1)
        return np.c_[expit(-2 * x), expit(2 * x)]

    def pool(share):
        return measure_label_shift(
            proba(2000, share), np.ones(2000), proba(200, 0.5), np.ones(200), even, False
        )

    assert 1 <= sum(pool(0.5).is_shifted for _ in range(300)) <= 14  # 6 are expected
    assert pool(0.8).is_shifted
    assert pool(0.8).proportions[1] == pytest.approx(0.8, abs=0.03)


def test_self_training_labels_the_pool_in_its_shares_without_a_folds_labels(monkeypatch):
    rng = np.random.default_rng(0)
    truth = (rng.random(700) < 0.3).astype(int)
    X = rng.normal(size=(700, 4)) + 2 * truth[:, None]
    rows = rows_of(np.where(np.arange(700) < 200, truth, np.nan), np.repeat([1, -1], [140, 560]))
    cv, seen = cv_of(rows), []
    family = Family("centroids", Centroids(), view_of(X, rows), self_trained_share=0.5)
    supervised, fit = blend(cv, cv.cross_validate(family, [(family.member, 0.0)])), Centroids.fit
    monkeypatch.setattr(Centroids, "fit", lambda *given: seen.append(given[2]) or fit(*given))
    shares = np.bincount(truth[200:]) / 500
    self_train(cv, supervised, LabelShift(shares, False), shares, confidence=0.95)

    hidden = {tuple(np.flatnonzero(labels.weights[:200] == 0)) for labels in seen}
    assert hidden == {(), *(tuple(np.sort(fold.test)) for fold in cv.folds)}
    assert sum(labels.has_pseudo_labels for labels in seen) == 6 * 4
    for labels in filter(lambda labels: labels.has_pseudo_labels, seen):
        used = labels.weights[200:] > 0
        assert np.mean(labels.y[200:][used] == truth[200:][used]) > 0.97
        assert labels.y[200:][used].mean() == pytest.approx(shares[1], abs=0.01)
