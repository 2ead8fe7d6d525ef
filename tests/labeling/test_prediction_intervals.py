import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import easyadapt as ea
from easyadapt._resampling import Residuals, natural_limits

REGRESSORS = [ea.AutoAdaptRegressor, ea.EnsembleAdaptRegressor]


def measure(predicted, errors, weights):
    return Residuals.measure(predicted, predicted + errors, weights, (-np.inf, np.inf))


def problem(n_target, seed=0, n_source=100):
    """The target's noise grows with its outcome; the source has hardly any."""
    rng = np.random.default_rng(seed)
    X, is_target = rng.random((n_source + n_target, 2)), np.arange(n_source + n_target) >= n_source
    y = 10 * X[:, 0] + rng.normal(size=len(X)) * np.where(is_target, 0.2 + 2 * X[:, 0], 0.01)
    return X, y, np.where(is_target, "target", "source")


@pytest.mark.parametrize("regressor", REGRESSORS)
def test_intervals_cover_new_target_rows_and_widen_with_the_errors(regressor):
    X, y, domain = problem(300)
    model = pickle.loads(pickle.dumps(regressor().fit(X, y, sample_domain=domain)))
    X, y, _ = problem(3000, seed=1, n_source=0)
    for coverage in 0.5, 0.9:
        low, high = model.predict_interval(X, coverage).T
        assert ((low < model.predict(X)) & (model.predict(X) < high)).all()
        for half in X[:, 0] < 0.5, X[:, 0] >= 0.5:
            assert np.mean(((low <= y) & (y <= high))[half]) == pytest.approx(coverage, abs=0.07)


@pytest.mark.parametrize(
    ("n_rows", "coverage", "rank"), [(9, 0.9, 9), (19, 0.9, 18), (20, 0.9, 19)]
)
def test_the_quantile_allows_for_the_new_row(n_rows, coverage, rank):
    errors = np.random.default_rng(0).permutation(n_rows) + 1.0
    assert (
        measure(np.ones(n_rows), errors, np.ones(n_rows)).interval(np.ones(1), coverage)[0, 1]
        == 1 + rank
    )


@pytest.mark.parametrize("growth", [0, 3])
def test_coverage_over_many_small_samples(growth):
    rng, covered, trends = np.random.default_rng(0), [], []
    for _ in range(300):
        predicted = rng.random(230)
        errors = rng.standard_t(3, 230) * (1 + growth * predicted)
        residuals = measure(predicted[:30], errors[:30], np.ones(30))
        low, high = residuals.interval(predicted[30:], 0.9).T - predicted[30:]
        covered.append((low <= errors[30:]) & (errors[30:] <= high))
        trends.append(residuals.trend)
    assert 0.885 < np.mean(covered) < 0.92
    assert growth or np.mean(np.array(trends) == 0) > 0.75


def test_a_heavier_row_counts_for_more():
    errors, weights = np.arange(1.0, 21), np.r_[np.full(10, 1.8), np.full(10, 0.2)]
    assert measure(np.ones(20), errors, weights).interval(np.ones(1), 0.5)[0, 1] == 1 + 6


def test_chosen_rows_do_not_set_the_width():
    X, y, domain = problem(200)
    chosen = np.arange(300) >= 260
    y[chosen] += np.tile([-15, 15], 20)
    widths = [
        np.diff(model.predict_interval(X)).mean()
        for marks in (chosen, None)
        for model in [ea.AutoAdaptRegressor().fit(X, y, sample_domain=domain, chosen=marks)]
    ]
    assert widths[0] < widths[1] / 3


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("regressor", REGRESSORS)
def test_too_few_random_labels(regressor):
    X, y, domain = problem(15)
    model = regressor().fit(X, y, sample_domain=domain)
    with pytest.raises(ValueError, match=r"at least 19 .* had 15.*lower coverage to 0.9375"):
        model.predict_interval(X, coverage=0.95)
    assert model.predict_interval(X, coverage=0.9375).shape == (115, 2)
    model.fit(X, y, sample_domain=domain, chosen=domain == "target")
    with pytest.raises(ValueError, match="labelled at random, not chosen"):
        model.predict_interval(X)


@pytest.mark.parametrize("regressor", REGRESSORS)
def test_other_domains_get_intervals_only_if_there_is_no_target(regressor):
    X, y, domain = problem(40)
    frame = pd.DataFrame({"a": X[:, 0], "site": domain})
    model = regressor(domain_column="site").fit(frame, y)
    assert model.predict_interval(frame[100:]).shape == (40, 2)
    with pytest.raises(ValueError, match="only target rows"):
        model.predict_interval(frame)
    frame["site"] = list("abcd") * 35
    low, high = model.fit(frame, y).predict_interval(frame, 0.8).T
    assert 0.7 < np.mean((low <= y) & (y <= high)) < 0.97


def test_bad_calls():
    X, y, domain = problem(20)
    assert not hasattr(ea.AutoAdaptClassifier(), "predict_interval")
    with pytest.raises(NotFittedError):
        ea.AutoAdaptRegressor().predict_interval(X)
    with pytest.raises(ValueError, match="coverage must be"):
        ea.AutoAdaptRegressor().fit(X, y, sample_domain=domain).predict_interval(X, 90)


@pytest.mark.parametrize("regressor", REGRESSORS)
def test_counts_get_intervals_that_lean_upward_and_stop_at_zero(regressor):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2400, 2))
    y = rng.poisson(rng.gamma(1, np.exp(X[:, 0])))
    model = regressor().fit(X[:400], y[:400], sample_domain=np.repeat([1, -1], 200))
    (low, high), predicted = model.predict_interval(X[400:]).T, model.predict(X[400:])
    assert low.min() == 0
    assert np.mean(high - predicted) > 1.2 * np.mean(predicted - low)
    assert np.mean((low <= y[400:]) & (y[400:] <= high)) == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize(
    ("y", "limits"),
    [
        (np.linspace(-3, 5, 99), (-np.inf, np.inf)),
        (np.linspace(3, 50, 99), (0, np.inf)),
        (np.linspace(-9, -3, 99), (-np.inf, 0)),
        (np.linspace(0.1, 0.97, 99), (0, 1)),
        (np.arange(99) % 5 + 1.0, (1, 5)),
    ],
)
def test_natural_limits(y, limits):
    assert natural_limits(y) == limits


@pytest.mark.parametrize("reaches_zero", [False, True])
def test_a_limit_that_no_label_reached_gives_way_to_the_model(reaches_zero):
    rng = np.random.default_rng(0)
    X = rng.uniform(-3 if reaches_zero else 20, 30, (200, 1))
    y = np.maximum(X[:, 0] + rng.normal(size=200), 0)
    model = ea.AutoAdaptRegressor().fit(X, y, sample_domain=np.resize([1, -1], 200))
    (low, high), (predicted,) = model.predict_interval([[-9.0]])[0], model.predict([[-9.0]])
    assert predicted < -3
    assert low == 0 if reaches_zero else low < predicted < high
