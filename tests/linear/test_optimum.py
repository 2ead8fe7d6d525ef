"""The native solver against scikit-learn on the written-out matrix, and against direct solves."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC

from easyadapt import (
    CoRegularizedClassifier,
    CoRegularizedRegressor,
    EasyAdaptClassifier,
    EasyAdaptRegressor,
)
from easyadapt._core.meta import logistic_regression
from easyadapt.datasets import fetch_schools, fetch_wine_quality
from easyadapt.linear import parameters_from_lambdas

pytestmark = pytest.mark.filterwarnings("error")

LOSSES = {
    "squared_hinge": lambda margin: np.maximum(0, 1 - margin) ** 2,
    "hinge": lambda margin: np.maximum(0, 1 - margin),
    "log_loss": lambda margin: np.logaddexp(0, -margin),
}


def matching_learner(loss, **settings):
    if loss == "log_loss":
        return logistic_regression(solver="newton-cholesky", tol=1e-11, **settings)
    return LinearSVC(loss=loss, tol=1e-8, max_iter=10**5, random_state=0, **settings)


def random_case(make_problem, seed, n_classes):
    """Rows, their weights, and settings that both kinds of estimator take."""
    rng = np.random.default_rng(seed)
    X, y, domain = make_problem(seed, n_sources=1 + seed % 3, n_classes=n_classes)
    names = np.unique(domain).tolist()
    settings = {
        "unlabeled_weight": rng.uniform(0.02, 1.5),
        "target_weight": rng.uniform(0.5, 4),
        "domain_scale": dict(zip(names, rng.choice([0, 0.4, 1, 2], len(names)), strict=True)),
        "fit_intercept": seed % 4 != 3,
    }
    return X, y, rng.choice([0, 0.5, 1, 2], len(y)), domain, settings


def assert_same_model(model, expected, atol):
    assert_allclose(model.domain_coef_, expected.domain_coef_, atol=atol)
    assert_allclose(model.domain_intercept_, expected.domain_intercept_, atol=atol)
    assert_allclose(model.shared_coef_, expected.shared_coef_, atol=atol)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("loss", LOSSES)
def test_both_solvers_reach_the_meta_estimators_optimum(make_problem, loss, seed):
    X, y, weights, domain, settings = random_case(make_problem, seed, n_classes=2 + seed % 2)
    learner = {"C": [2, 0.5, 0.1][seed // 2], "class_weight": [None, "balanced", {1: 3}][seed % 3]}
    expected = EasyAdaptClassifier(matching_learner(loss, **learner), **settings)
    expected.fit(X, y, weights, sample_domain=domain)
    for solver, rows in ("cd", sparse.csr_matrix(X)), ("newton", X):
        model = CoRegularizedClassifier(
            loss, solver=solver, tol=1e-7, max_iter=20_000, **learner, **settings
        ).fit(rows, y, weights, sample_domain=domain)
        assert_same_model(model, expected, atol=2e-5)
    if loss == "log_loss":
        assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("solver", ["cd", "newton"])
def test_the_regressor_reaches_ridges_optimum(make_problem, solver, seed):
    X, y, weights, domain, settings = random_case(make_problem, seed, n_classes=0)
    expected = EasyAdaptRegressor(Ridge(1 + seed), **settings)
    expected.fit(X, y, weights, sample_domain=domain)
    model = CoRegularizedRegressor(1 + seed, solver=solver, tol=1e-7, max_iter=10_000, **settings)
    model.fit(X, y, weights, sample_domain=domain)
    assert_same_model(model, expected, atol=1e-5)
    assert_allclose(
        model.predict(X, sample_domain=domain), expected.predict(X, sample_domain=domain), atol=1e-4
    )


@pytest.mark.parametrize("solver", ["cd", "newton"])
@pytest.mark.parametrize("loss", [*LOSSES, "squared"])
def test_the_lambdas_give_the_minimum_of_equation_4_2(make_problem, loss, solver):
    X, y, domain = make_problem(n_features=2, n_classes=0 if loss == "squared" else 2)
    source, target, pool = slice(0, 40), slice(40, 64), slice(64, None)

    def error(h, rows):
        z = X[rows] @ h
        return np.mean(
            (z - y[rows]) ** 2 if loss == "squared" else LOSSES[loss]((2 * y[rows] - 1) * z)
        )

    def objective(h):
        h_s, h_t = h[:2], h[2:]
        penalty = 0.03 * h_s @ h_s + 0.07 * h_t @ h_t + 0.02 * np.sum((h_s - h_t) ** 2)
        agreement = 0.004 * np.sum((X[pool] @ (h_s - h_t)) ** 2)
        return 0.3 * error(h_s, source) + 0.7 * error(h_t, target) + penalty + agreement

    settings = parameters_from_lambdas(
        y,
        domain,
        lambda_source=0.03,
        lambda_target=0.07,
        lambda_diff=0.02,
        lambda_unlabeled=0.004,
        alpha=0.3,
        task="regression" if loss == "squared" else "classification",
    )
    model = CoRegularizedRegressor() if loss == "squared" else CoRegularizedClassifier(loss)
    model.set_params(fit_intercept=False, solver=solver, tol=1e-6, max_iter=10_000, **settings)
    h = model.fit(X, y, sample_domain=domain).domain_coef_.ravel()
    options = {"xatol": 1e-9, "fatol": 1e-13, "maxfev": 5000}
    best = optimize.minimize(objective, h + 0.3, method="Nelder-Mead", options=options)
    assert objective(h) <= best.fun + 1e-10
    assert_allclose(h, best.x, atol=1e-3)


def objective_of(model, X, y, domain, loss=None):
    """The classifier's objective at scale 1 for one source, from its public attributes."""
    h = np.column_stack([model.domain_coef_[:, 0], model.domain_intercept_[:, 0]])
    z_s, z_t = (X @ h[:, :-1].T + h[:, -1]).T
    loss, labeled, z = LOSSES[loss or model.loss], ~np.isnan(y), z_s - z_t
    margins = ((2 * y - 1) * np.where(domain == "target", z_t, z_s))[labeled]
    agreement = (loss(z) + loss(-z) - 2 * loss(0))[~labeled]
    return (np.sum(h**2) + np.sum((h[0] - h[1]) ** 2)) / 6 + loss(margins).sum() + agreement.sum()


def hard_rows(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 120 if kind == "embeddings" else 10))
    y = (X[:, :5].sum(axis=1) + rng.normal(size=600) > 0).astype(float)
    y[450:] = np.nan
    if kind == "embeddings":  # one dominant direction, and a spectrum that decays
        X = 30 + X * np.geomspace(10, 0.01, 120) @ np.linalg.qr(rng.normal(size=(120, 120)))[0]
    else:
        X = (X + 3) * np.geomspace(1e-3, 1e5, 10)
    if kind == "text and counts":
        X = sparse.hstack([X[:, :7], sparse.random(600, 200, 0.05, random_state=0)], format="csr")
    return X, y, np.repeat(["source", "target"], [400, 200])


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("kind", ["badly scaled", "embeddings", "text and counts"])
def test_hard_data_converges_at_default_settings(loss, kind):
    X, y, domain = hard_rows(kind)
    model = CoRegularizedClassifier(loss).fit(X, y, sample_domain=domain)
    assert model.solver_ == "newton"
    reached = objective_of(model, X, y, domain)
    tight = CoRegularizedClassifier(loss, tol=1e-5).fit(X, y, sample_domain=domain)
    assert reached == pytest.approx(objective_of(tight, X, y, domain), rel=1e-5)
    if loss == "log_loss":  # the one loss for which scikit-learn copes with these features
        rival = EasyAdaptClassifier(matching_learner(loss)).fit(X, y, sample_domain=domain)
        assert reached == pytest.approx(objective_of(rival, X, y, domain, loss), rel=1e-5)


@pytest.mark.parametrize("fetch", [fetch_schools, fetch_wine_quality])
def test_unscaled_real_data_matches_a_direct_solve(data_home, fetch):
    data = fetch(data_home=data_home, download_if_missing=False)
    rows = np.isin(data.sample_domain, np.unique(data.sample_domain)[:30])
    X, y, domain = data.data[rows], data.target[rows], data.sample_domain[rows]
    model = CoRegularizedRegressor().fit(X, y, sample_domain=domain)
    expected = EasyAdaptRegressor(Ridge(), sparse_output=False).fit(X, y, sample_domain=domain)
    assert_same_model(model, expected, atol=1e-5)
