"""A stray value does no harm, and an extreme one that recurs or is explained stays data."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.preprocessing import TargetEncoder

from easyadapt import AutoAdaptRegressor, EnsembleAdaptRegressor, ModelAdaptRegressor
from easyadapt._core import read_rows
from easyadapt.auto._linear import as_matrix
from easyadapt.auto._stacking import find_outliers

DOMAIN = np.repeat(["source", "target"], [300, 100])
X = np.random.default_rng(0).normal(size=(400, 3))
Y = X @ [1, 2, 0] + np.random.default_rng(1).normal(0, 0.3, 400)


def left_out(X, y, task="regression", domain=DOMAIN):
    rows = read_rows(len(y), y, domain, task=task)
    return np.flatnonzero(find_outliers(as_matrix(X), rows, in_features=True)[0]).tolist()


@pytest.mark.parametrize("rows", [[7], [7, 350], [1, 2, 3, 399]])
def test_a_few_extreme_outcomes_are_left_out_unless_a_column_marks_them(rows):
    y, is_marked = Y.copy(), np.isin(np.arange(400), rows)
    y[rows] = 5000 + 100 * np.arange(len(rows))
    assert left_out(X, y) == rows
    assert left_out(np.c_[X, is_marked], y) == (rows if len(rows) == 1 else [])


def test_a_tail_stays_whole_beside_a_stray_value():
    y = Y.copy()
    y[::50] = np.linspace(4000, 6000, 8)
    assert left_out(X, y) == []
    y[3] = 3e8
    assert left_out(X, y) == [3]


def test_an_outcome_that_follows_an_extreme_feature_stays():
    far = X.copy()
    far[5, 1] = 4000
    assert left_out(far, Y + 2 * (far - X)[:, 1]) == []
    assert left_out(far, Y) == [5]


def test_the_target_is_judged_on_its_scale():
    y = np.where(DOMAIN == "target", Y, 1000 * Y)
    assert left_out(X, y) == []
    y[390] = 2000
    assert left_out(X, y) == [390]
    assert left_out(X[:302], np.r_[Y[:300], 9000, 9100], domain=DOMAIN[:302]) == []


@pytest.mark.parametrize("density", [1, 0.05])
def test_of_extreme_features_only_strays_and_codes_of_nines_go(density):
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    X = rng.lognormal(size=(400, 150)) * (rng.random((400, 150)) < density)
    X[:, 0] = rng.lognormal(5, 0.8, 400)
    X[20:27, 1] = np.linspace(1e6, 2e6, 7)  # a tail
    assert left_out(X, y, "classification") == []
    X[17, 3], X[40:46, 0] = -123_456, 99_999_999
    assert left_out(X, y, "classification") == [17, *range(40, 46)]


@pytest.mark.parametrize(
    "model",
    [
        AutoAdaptRegressor(),
        AutoAdaptRegressor(preprocessor=TargetEncoder()),
        EnsembleAdaptRegressor(),
        ModelAdaptRegressor(Ridge().fit(X, Y)),
    ],
    ids=["linear", "target encoder", "table", "adapter"],
)
def test_a_lone_outcome_does_no_harm(model):
    y, domain = Y.copy(), "target" if hasattr(model, "source_model") else DOMAIN
    y[10] = 1e7
    model.fit(X.round(), y, sample_domain=domain)
    assert model.score(X.round(), Y) > 0.85
    assert any("10000000" in sentence for sentence in model.decisions_)


@pytest.mark.parametrize("kind", [AutoAdaptRegressor, EnsembleAdaptRegressor])
def test_rare_large_outcomes_that_a_column_marks_are_learnt(kind):
    is_marked = np.arange(400) % 130 == 0
    rows, y = np.c_[X, is_marked], np.where(is_marked, 5000 + Y, Y)
    assert kind().fit(rows, y, sample_domain=DOMAIN).score(rows, y) > 0.8
