"""The parts of EnsembleAdapt, each against an independent computation."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel

from easyadapt._core import meta, read_rows
from easyadapt._features import RadialBasis, TableFeatures
from easyadapt.auto._stacking import CrossValidation, Labels, Scoring, workers
from easyadapt.auto._tabular import _bayes
from easyadapt.auto._tabular._boosting import Boosting
from easyadapt.auto._tabular._inputs import fit_inputs
from easyadapt.auto._tabular._kernel import KernelModel
from easyadapt.auto._tabular._outcome import OutcomeScale, choose_scale, typical_errors
from easyadapt.auto._tabular._shared import fit_shared
from easyadapt.auto._tabular._trees import ExtraTrees


@pytest.mark.parametrize("shape", [(30, 5), (8, 20)])
def test_the_posterior_is_that_of_ridge_regression(shape):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=shape), rng.normal(size=shape[0])
    precisions, variances = rng.uniform(0.5, 3, shape[0]), rng.uniform(0.01, 2, shape[1])
    posterior, scales = _bayes.solve_posterior(X, y, precisions, variances), np.sqrt(variances)

    def ridge(rows):
        model = Ridge(fit_intercept=False).fit(X[rows] * scales, y[rows], precisions[rows])
        return model.coef_ * scales

    assert_allclose(posterior.mean, ridge(slice(None)), rtol=1e-6)
    left_out = [y[i] - X[i] @ ridge(np.arange(len(y)) != i) for i in range(len(y))]
    assert_allclose((y - X @ posterior.mean) / (1 - posterior.leverage), left_out, rtol=1e-6)
    covariance = np.linalg.inv(X.T * precisions @ X + np.diag(1 / variances))
    assert_allclose(posterior.determined, 1 - np.diag(covariance) / variances, rtol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_with_fixed_variances_the_classes_get_logistic_regression(n_classes, monkeypatch):
    monkeypatch.setattr(_bayes, "_PRIOR_COUNT", 1e12)
    rng, n_outputs = np.random.default_rng(0), 1 if n_classes == 2 else n_classes
    X, weights = rng.normal(size=(80, 3)), rng.uniform(0.5, 2, 80)
    y = (X @ rng.normal(size=(3, n_classes)) + rng.gumbel(size=(80, n_classes))).argmax(axis=1)
    truth = y[:, None] == np.arange(n_classes)[-n_outputs:]
    expected = np.full((n_outputs, 3), 0.1)
    coef = _bayes.fit_classes([X] * n_outputs, 0.0 * truth, truth, weights, expected, np.arange(3))
    reference = meta.logistic_regression(0.1, fit_intercept=False, tol=1e-10).fit(X, y, weights)
    assert_allclose(coef, reference.coef_, atol=0.01)


def test_one_feature_that_matters_is_set_free_and_one_wild_outcome_is_not_followed():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 40))
    y = 2 * X[:, 7] + 0.5 * rng.normal(size=100)
    y[0] = 40
    coef, _ = _bayes.fit_numbers(X, y, np.ones(100), np.full(40, 1e-3), np.arange(40), 0.25)
    assert coef[7] == pytest.approx(2, abs=0.2)
    assert np.abs(np.delete(coef, 7)).max() < 0.1


def test_the_radial_basis_gives_the_gaussian_kernel_to_its_landmarks():
    landmarks, points = np.split(np.random.default_rng(0).normal(size=(30, 4)), [10])
    basis = RadialBasis.around(landmarks, 0.3)
    assert_allclose(
        basis.at(points) @ basis.at(landmarks).T, rbf_kernel(points, landmarks, 0.3), atol=1e-6
    )


@pytest.mark.parametrize(
    ("power", "outcome"),
    [
        (1, lambda z: z + 9),
        (1, lambda z: np.exp(z) - 1),
        (0.5, lambda z: (z + 4.5) ** 2),
        (0, np.exp),
    ],
)
@pytest.mark.parametrize("unit", [1e-9, 1e200])
def test_the_power_that_made_the_outcome_is_found(power, outcome, unit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 2))
    y = unit * outcome(X[:, 0] + 0.5 * X[:, 1] + 0.2 * rng.normal(size=2000))
    scale = choose_scale(X, np.zeros(2000, int), y, np.arange(2000))
    assert scale.power == power
    assert_allclose(scale.back(scale.forward(y), np.zeros(1)), y, atol=1e-9 * unit)


def test_the_way_back_from_logarithms_leads_to_the_mean():
    y = np.random.default_rng(0).lognormal(1, 0.8, 20_000)
    scale = OutcomeScale.of(y, 0)
    mean = scale.back(np.zeros(1), typical_errors(scale.forward(y)))
    assert mean == pytest.approx(np.exp(1 + 0.8**2 / 2), rel=0.03)


def test_a_target_rows_shared_scores_do_not_depend_on_its_own_label():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(130, 2)), rng.choice(list("abc"), 130)].astype(object)
    y, domain = rng.normal(size=130), ["source"] * 100 + ["target"] * 30
    rows, features = read_rows(130, y, domain, task="regression"), TableFeatures()
    table, scale, own = features.fit_encode(X), OutcomeScale.of(y), np.arange(130)

    def shared_scores(y):
        seed, changed = np.random.default_rng(0), replace(rows, y=y)
        with workers(None, 0) as run:
            cv = CrossValidation(changed, Scoring.read(None, rows), run, seed)
            learners = [ExtraTrees(), KernelModel(), Boosting()]
            return fit_shared(learners, table, features.categorical_, scale, cv, seed)[1].shared

    before, after = shared_scores(y), shared_scores(y + 5 * (own == 120))
    assert_array_equal(before[120], after[120])
    assert not np.allclose(before[100:], after[100:])


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_the_quick_predictions_are_those_of_the_scikit_learn_models(n_classes):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(120, 3)), rng.integers(n_classes or 50, size=120)
    X[::7, 0] = np.nan
    task = "classification" if n_classes else "regression"
    rows = read_rows(120, y, ["source"] * 80 + ["target"] * 40, task=task)
    features, labels = TableFeatures(), Labels.of(rows)
    table = features.fit_encode(X)
    data = fit_inputs(table, features.categorical_, rows, y[:, None] * 1.0, [], [])[1]
    data = replace(data, order=np.flatnonzero(y != 2))  # one of four classes is never seen
    forest, kernel = ExtraTrees().fit(data, labels), KernelModel().fit(data, labels)
    basis = kernel.basis_scale * kernel.basis_.at(kernel.space_.transform(data.ordered))
    written_out = np.c_[data.linear, np.eye(2)[data.domain], basis]
    for learner, Z in (forest, data.ordered), (kernel, written_out):
        found, model = learner._predict(data), learner.model_
        if n_classes:
            assert_allclose(found[:, model.classes_], model.predict_proba(Z), atol=1e-9)
        else:
            assert_allclose(found[:, 0], model.predict(Z), atol=1e-9)
