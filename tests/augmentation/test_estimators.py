import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import (
    LogisticRegression,
    PoissonRegressor,
    Ridge,
    RidgeClassifier,
    RidgeClassifierCV,
    SGDClassifier,
)
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.svm import SVC, LinearSVC

from easyadapt import EasyAdaptClassifier, EasyAdaptRegressor, stack_domains
from easyadapt._core.meta import logistic_regression
from easyadapt.baselines import Pooled
from easyadapt.datasets import fetch_schools


def test_ridge_gives_the_hypotheses_of_a_direct_solve():
    X, y, domain = stack_domains(
        source=([[1, 0], [0, 1], [1, 1]], [1, -1, 1]),
        target=([[1, 2], [2, -1], [1, 1]], [-1, 1, 1]),
        unlabeled=[[1, -1], [2, 1]],
    )
    expected = [[0.609041, -0.354262], [0.520547, -0.363628]]
    for model in EasyAdaptRegressor(Ridge()), EasyAdaptClassifier(RidgeClassifier()):
        model.set_params(fit_intercept=False).fit(X, y, sample_domain=domain)
        assert_allclose(model.domain_coef_.reshape(2, 2), expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n_classes", [2, 3])
def test_each_class_minimises_the_stated_objective(make_problem, seed, n_classes):
    X, y, domain = make_problem(seed, n_sources=2, n_classes=n_classes, n_features=3)
    rng = np.random.default_rng(seed)
    weights, scales, (C, u, t) = rng.random(len(y)), rng.random(3) + 0.3, rng.random(3) + 0.5
    model = EasyAdaptClassifier(
        logistic_regression(C, tol=1e-10, max_iter=1000),
        unlabeled_weight=u,
        target_weight=t,
        domain_scale=dict(zip(["s0", "s1", "target"], scales, strict=True)),
    ).fit(X, y, weights, sample_domain=domain)
    code, labeled = np.unique(domain, return_inverse=True)[1], ~np.isnan(y)
    X1 = np.column_stack([X, np.ones(len(y))])

    def hypotheses(g):
        return g[:4] + scales[:, None] * g[4:].reshape(3, 4)

    def objective(g):
        scores = X1 @ hypotheses(g).T
        margins = np.where(y == n_classes - 1, 1, -1) * scores[np.arange(len(y)), code]
        fit = (weights * np.where(code == 2, t, 1) * np.logaddexp(0, -margins))[labeled].sum()
        z = (scores[:, :2] - scores[:, 2:])[~labeled]
        agreement = weights[~labeled] @ (np.logaddexp(0, z) + np.logaddexp(0, -z)).sum(axis=1)
        return g @ g / 2 + C * (fit + u * agreement)

    h = hypotheses(optimize.minimize(objective, np.zeros(16), tol=1e-9).x)
    assert_allclose(model.domain_coef_[:, -1], h[:, :3], atol=1e-4)
    assert_allclose(model.domain_intercept_[:, -1], h[:, 3], atol=1e-4)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize("make", [np.array, sparse.csr_matrix])
def test_coef_is_the_target_hypothesis_in_scikit_learns_shape(make_problem, n_classes, make):
    X, y, domain = make_problem(n_classes=n_classes)
    meta, learner = (
        (EasyAdaptClassifier, LinearSVC()) if n_classes else (EasyAdaptRegressor, Ridge())
    )
    model = meta(learner, domain_scale=0.5).fit(make(X), y, sample_domain=domain)
    plain = learner.fit(X[:60], y[:60])
    assert (model.coef_.shape, np.shape(model.intercept_)) == (
        plain.coef_.shape,
        np.shape(plain.intercept_),
    )
    scores = model.decision_function(make(X)) if n_classes else model.predict(make(X))
    assert_allclose(np.squeeze(X @ model.coef_.T + model.intercept_), scores, atol=1e-10)


def test_multinomial_copies_make_all_classes_agree(make_problem):
    X, y, domain = make_problem(n_classes=3)
    model = EasyAdaptClassifier(
        LogisticRegression(max_iter=2000, tol=1e-8), multi_class="multinomial", unlabeled_weight=1e3
    ).fit(X, y, sample_domain=domain)
    assert len(model.estimators_) == 1
    assert_allclose(
        model.predict_proba(X, sample_domain="source"), model.predict_proba(X), atol=0.01
    )


def test_one_vs_rest_probabilities_sum_to_one_and_agree_with_predict(make_problem):
    X, y, domain = make_problem(n_classes=4)
    model = EasyAdaptClassifier(LogisticRegression()).fit(X, y, sample_domain=domain)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert_allclose(model.predict_proba(X).argmax(axis=1), model.predict(X))


def test_offers_only_what_the_learner_offers(make_problem):
    assert hasattr(EasyAdaptClassifier(LogisticRegression()), "predict_proba")
    assert not hasattr(EasyAdaptClassifier(LinearSVC()), "predict_proba")
    assert not hasattr(EasyAdaptClassifier(LinearSVC()), "partial_fit")
    X, y, domain = make_problem(n_unlabeled=0)
    forest = EasyAdaptClassifier(RandomForestClassifier(3)).fit(X, y, sample_domain=domain)
    assert not hasattr(forest, "decision_function")
    assert not hasattr(forest, "coef_")


def skewed_rows(rng, n, noise):
    X = rng.normal(size=(n, 3))
    return X, (X[:, 0] + noise * rng.normal(size=n) > 1.3).astype(int)


def test_the_copies_do_not_drag_the_intercept():
    rng = np.random.default_rng(0)
    source, target, pool, test = (skewed_rows(rng, n, 0) for n in (300, 40, 2000, 500))
    X, y, domain = stack_domains(source=source, target=target, unlabeled=pool[0])
    assert EasyAdaptClassifier(LinearSVC()).fit(X, y, sample_domain=domain).score(*test) > 0.96


def test_balanced_class_weights_come_from_the_labelled_rows():
    rng = np.random.default_rng(0)
    source, target, pool, test = (skewed_rows(rng, n, 0.7) for n in (400, 60, 2000, 2000))
    X, y, domain = stack_domains(source=source, target=target, unlabeled=pool[0])
    model = EasyAdaptClassifier(LogisticRegression(class_weight="balanced"))
    model.fit(X, y, sample_domain=domain)
    by_hand = np.where(np.isnan(y), 1, 230 / np.where(y == 1, np.sum(y == 1), np.sum(y == 0)))
    expected = EasyAdaptClassifier().fit(X, y, by_hand, sample_domain=domain)
    assert_allclose(model.coef_, expected.coef_, rtol=1e-6)
    assert balanced_accuracy_score(test[1], model.predict(test[0])) > 0.8


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("learner", [Ridge(), KernelRidge()])
def test_shifting_y_shifts_the_predictions(make_problem, learner):
    X, y, domain = make_problem(n_classes=0)
    low, high = (
        EasyAdaptRegressor(learner).fit(X, y + shift, sample_domain=domain).predict(X)
        for shift in (0, 1000)
    )
    assert_allclose(high - low, 1000)


@pytest.mark.parametrize(
    "learner", [PoissonRegressor(alpha=0.01), RandomForestRegressor(10, criterion="poisson")]
)
def test_learners_of_counts_get_y_uncentred(make_problem, learner):
    X, y, domain = make_problem(n_classes=0, n_unlabeled=0)
    counts = np.exp(y / 3)
    model = EasyAdaptRegressor(learner).fit(X, counts, sample_domain=domain)
    assert model.score(X, counts, sample_domain=domain) > 0.7


@pytest.mark.parametrize(
    ("learner", "reason"),
    [
        (RandomForestClassifier(10, random_state=0), "trees"),
        (HistGradientBoostingClassifier(max_iter=20, min_samples_leaf=3), "trees"),
        (MultinomialNB(), "negative features"),
        (GaussianNB(), "no linear decision function"),
        (KNeighborsClassifier(), "no linear decision function"),
        (RidgeClassifierCV(), "validates"),
        (SGDClassifier(early_stopping=True, random_state=0), "validates"),
        (GridSearchCV(LinearSVC(), {"C": [1, 2]}, cv=2), "validates"),
    ],
)
def test_ea_takes_any_learner_and_ea_plus_plus_says_why_not(make_problem, learner, reason):
    X, y, domain = make_problem()
    X = np.hstack([np.maximum(X, 0), np.maximum(-X, 0)])
    with pytest.raises(ValueError, match=f"{reason}.*unlabeled_weight=0"):
        EasyAdaptClassifier(learner).fit(X, y, sample_domain=domain)
    model = EasyAdaptClassifier(learner, unlabeled_weight=0).fit(X, y, sample_domain=domain)
    assert model.score(X, y, sample_domain=domain) > 0.65


@pytest.mark.parametrize(
    "learner", [SVC(kernel="linear"), SVC(), make_pipeline(PCA(), LinearSVC())]
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_learner_that_the_copies_would_bias_gets_plain_ea(make_problem, learner, n_classes):
    X, y, domain = make_problem(n_classes=n_classes)
    with pytest.warns(UserWarning, match="unlabelled rows were left out"):
        model = EasyAdaptClassifier(learner).fit(X, y, sample_domain=domain)
    plain = EasyAdaptClassifier(learner).fit(X[:-20], y[:-20], sample_domain=domain[:-20])
    assert_allclose(model.decision_function(X), plain.decision_function(X), atol=1e-6)


@pytest.mark.filterwarnings("error")
def test_a_pipeline_as_learner_gets_the_weights(make_problem, routing):
    X, y, domain = make_problem()
    X = np.sign(X)  # so that the scaler changes nothing
    weights = np.random.default_rng(0).random(len(y))
    inside, plain = (
        EasyAdaptClassifier(learner).fit(X, y, weights, sample_domain=domain).predict_proba(X)
        for learner in (make_pipeline(MaxAbsScaler(), LogisticRegression()), LogisticRegression())
    )
    assert_allclose(inside, plain)


def test_a_learner_without_weights_says_so(make_problem):
    X, y, domain = make_problem(n_unlabeled=0)
    with pytest.raises(ValueError, match="takes no sample_weight"):
        EasyAdaptClassifier(KNeighborsClassifier(), target_weight=2).fit(X, y, sample_domain=domain)


def test_scale_zero_is_pooling(make_problem):
    X, y, domain = make_problem(n_sources=2, n_classes=0)
    learner = Ridge(fit_intercept=False)
    model = EasyAdaptRegressor(learner, domain_scale=0, fit_intercept=False)
    assert_allclose(
        model.fit(X, y, sample_domain=domain).coef_, learner.fit(X[:-20], y[:-20]).coef_
    )


def test_one_distribution_scores_about_as_pooling_does():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 20))
    y = (X @ rng.normal(size=20) + 2 * rng.normal(size=5000) > 0).astype(int)
    *data, domain = stack_domains(
        source=(X[:1000], y[:1000]), target=(X[1000:1100], y[1000:1100]), unlabeled=X[1100:2200]
    )
    adapted, pooled = (
        wrap(LogisticRegression()).fit(*data, sample_domain=domain).score(X[2200:], y[2200:])
        for wrap in (EasyAdaptClassifier, Pooled)
    )
    assert adapted == pytest.approx(pooled, abs=0.01)


def test_the_139_schools_beat_pooling(data_home):
    schools = fetch_schools(data_home=data_home, download_if_missing=False)
    X, X_test, y, y_test, domain, domain_test = train_test_split(
        StandardScaler().fit_transform(schools.data),
        schools.target,
        schools.sample_domain,
        stratify=schools.sample_domain,
        random_state=0,
    )
    adapted, pooled = (
        model.fit(X, y, sample_domain=domain).score(X_test, y_test, sample_domain=domain_test)
        for model in (EasyAdaptRegressor(domain_scale=0.1), Pooled(Ridge()))
    )
    assert adapted > pooled + 0.02
