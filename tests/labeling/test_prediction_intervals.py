import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError

import easyadapt as ea
from easyadapt.auto._intervals import Misses

SAVED = Path(__file__).parents[1] / "fixtures" / f"scikit-learn-{sklearn.__version__}"
REGRESSORS = [ea.AutoAdaptRegressor, ea.EnsembleAdaptRegressor]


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
        assert_allclose((low + high) / 2, model.predict(X), atol=1e-9)
        for half in X[:, 0] < 0.5, X[:, 0] >= 0.5:
            assert np.mean(((low <= y) & (y <= high))[half]) == pytest.approx(coverage, abs=0.07)


@pytest.mark.parametrize(
    ("n_rows", "coverage", "rank"), [(9, 0.9, 9), (19, 0.9, 18), (20, 0.9, 19)]
)
def test_the_quantile_allows_for_the_new_row(n_rows, coverage, rank):
    errors = np.random.default_rng(0).permutation(n_rows) + 1.0
    assert Misses.of(np.ones(n_rows), errors, np.ones(n_rows)).size_for(coverage) == rank


@pytest.mark.parametrize("growth", [0, 3])
def test_coverage_over_many_small_samples(growth):
    rng, covered, trends = np.random.default_rng(0), [], []
    for _ in range(300):
        predicted = rng.random(230)
        errors = np.abs(rng.standard_t(3, 230)) * (1 + growth * predicted)
        misses = Misses.of(predicted[:30], errors[:30], np.ones(30))
        covered.append(errors[30:] <= misses.size_for(0.9) * misses.scale(predicted[30:]))
        trends.append(misses.trend)
    assert 0.885 < np.mean(covered) < 0.92
    assert growth or np.mean(np.array(trends) == 0) > 0.75


def test_a_heavier_row_counts_for_more():
    errors, weights = np.arange(1.0, 21), np.r_[np.full(10, 1.8), np.full(10, 0.2)]
    assert Misses.of(np.ones(20), errors, weights).size_for(0.5) == 6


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


@pytest.mark.skipif(not SAVED.is_dir(), reason=f"nothing was saved under {SAVED.name}")
def test_a_model_saved_before_there_were_intervals_says_so():
    saved = joblib.load(SAVED / "AutoAdaptRegressor.joblib")
    with pytest.raises(ValueError, match="Fit it again"):
        saved["model"].predict_interval(saved["X"])
