"""A few labels must not do worse than none, yet must count where the sources mislead."""

import numpy as np
import pandas as pd
import pytest

from easyadapt import AutoAdaptRegressor, EnsembleAdaptRegressor


def draw(seed, n_labels, shift):
    """Sources and target follow one rule, but for a shift of the target's outcomes."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(900, 3))
    mean = X @ [1.0, -1.0, 0.5] + shift * (np.arange(900) >= 300)
    y = np.where(np.arange(900) < 300 + n_labels, mean + rng.normal(size=900), np.nan)
    return X[:400], y[:400], np.repeat(["source", "target"], [300, 100]), X[400:], mean[400:]


def excess_error(kind, seed, n_labels, shift):
    X, y, domain, X_new, mean = draw(seed, n_labels, shift)
    return np.mean((kind().fit(X, y, sample_domain=domain).predict(X_new) - mean) ** 2)


@pytest.mark.parametrize("kind", [AutoAdaptRegressor, EnsembleAdaptRegressor])
def test_ten_labels_cost_little_without_a_shift_and_find_a_large_one(kind):
    none, ten = (np.mean([excess_error(kind, seed, n, 0) for seed in range(4)]) for n in (0, 10))
    assert np.sqrt((1 + ten) / (1 + none)) < 1.04  # a free intercept alone would cost 1.05
    assert excess_error(kind, 0, 10, shift=5) < 0.1 * 5**2


def test_the_source_models_weight_ends_as_labels_grow():
    for n_labels, has_weight in (10, True), (60, False):
        X, y, domain, _, _ = draw(0, n_labels, 0)
        model = AutoAdaptRegressor().fit(X, y, sample_domain=domain)
        assert ("a model of the sources alone" in model.decisions_[-1]) == has_weight


def test_a_level_does_not_tell_a_held_out_row_its_own_label():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"town": [f"town {i}" for i in rng.integers(200, size=2400)]})
    y = rng.normal(size=2400)
    model = EnsembleAdaptRegressor().fit(X[:600], y[:600], sample_domain=np.arange(600) % 2 + 1)
    assert (
        min(candidate["held_out_error"] for candidate in model.candidates_) > 0.97 * y[:600].std()
    )


def test_the_few_outcomes_that_are_not_zero_are_no_outliers():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3000, 2)), np.zeros(3000)
    y[np.argsort(X[:, 0])[-25:]] = rng.uniform(100, 900, 25)
    model = AutoAdaptRegressor().fit(X, y, sample_domain="target")
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.3)
