"""estimate_target, against ppi-python, Wilson's interval and its coverage in simulation."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB

from easyadapt import AutoAdaptClassifier
from easyadapt.model_selection import estimate_target
from easyadapt.model_selection._estimate import _Sample


def draw(seed, n_gold=100, share=0.3, n_rows=1000, group_size=1):
    """Two classes, a proxy that is biased and related within groups, and the groups."""
    rng, groups = np.random.default_rng(seed), np.arange(n_rows) // group_size
    y = (rng.random(n_rows) < share)[groups]
    x = 2.5 * y + (rng.normal(size=n_rows)[groups] + rng.normal(size=n_rows)) / 2**0.5
    return x, y, np.arange(n_rows) < n_gold, groups


def width(interval):
    return interval[1] - interval[0]


def test_the_mean_is_that_of_ppi_python():
    ppi = pytest.importorskip("ppi_py", reason="needs ppi-python, of the dev extra")
    x, y, is_gold, groups = draw(0, n_gold=2000, n_rows=20_000)
    proxy = expit(2 * x - 3)
    _, interval, _ = _Sample(is_gold, groups, 0.9).mean(1.0 * y[is_gold], proxy - proxy.mean())
    expected = ppi.ppi_mean_ci(1.0 * y[is_gold], proxy[is_gold], proxy[~is_gold], alpha=0.1)
    assert_allclose(interval, np.ravel(expected), atol=0.02 * width(interval))


@pytest.mark.parametrize(
    "case",
    [{}, {"share": 0.03}, {"n_gold": 30}, {"n_gold": 120, "group_size": 6}],
    ids=["usual", "a class of 3%", "30 labels", "groups"],
)
def test_intervals_cover_the_true_proportion(case):
    hits = []
    for seed in range(400):
        x, y, is_gold, groups = draw(seed, **case)
        proxy = expit(2 * x - 3)
        low, high = _Sample(is_gold, groups, 0.9).proportion(y[is_gold], proxy - proxy.mean())[1]
        hits.append(low <= case.get("share", 0.3) <= high)
    assert 0.87 <= np.mean(hits) <= 0.98


def test_predictions_narrow_wilsons_interval_and_a_constant_leaves_it():
    x, y, is_gold, _ = draw(0)
    wilson = binomtest(int(y[is_gold].sum()), 100).proportion_ci(0.9, "wilson")
    given = x[:, None], np.where(is_gold, y, np.nan)
    constant, estimate = (estimate_target(m, *given) for m in (DummyClassifier(), GaussianNB()))
    assert_allclose(constant.share_intervals[1], wilson, atol=0.003)
    assert width(estimate.share_intervals[1]) < 0.75 * width(wilson)
    assert sum(estimate.shares.values()) == pytest.approx(1)
    x_new, y_new, *_ = draw(1, n_rows=20_000)
    accuracy = GaussianNB().fit(x[is_gold, None], y[is_gold]).score(x_new[:, None], y_new)
    assert estimate.score_interval[0] < accuracy < estimate.score_interval[1]
    printed = " ".join(str(pickle.loads(pickle.dumps(estimate))).split())
    assert f"worth about {estimate.n_effective:.0f} gold labels" in printed
    assert estimate.to_frame()["of"].tolist() == ["accuracy", "share of 0", "share of 1"]


@pytest.mark.parametrize("model", [DummyClassifier(), AutoAdaptClassifier()], ids=["plain", "ours"])
def test_weak_labels_narrow_it_too(model):
    x, y, is_gold, _ = draw(2, n_rows=600)
    noise, gold = np.random.default_rng(0).normal(size=(600, 2)), np.where(is_gold, y, np.nan)
    plain, informed = (estimate_target(model, noise, gold, weak_labels=w) for w in (None, x > 1.3))
    assert width(informed.share_intervals[1]) < 0.85 * width(plain.share_intervals[1])
    assert informed.share_intervals[1][0] < y.mean() < informed.share_intervals[1][1]


def test_unlabelled_rows_that_differ_are_named_and_not_used():
    x, y, is_gold, _ = draw(0)
    estimate = estimate_target(
        GaussianNB(), (x + 2 * ~is_gold)[:, None], np.where(is_gold, y, np.nan)
    )
    assert estimate.unlabeled_differ
    assert estimate.shares[1] == pytest.approx(y[is_gold].mean())
    assert estimate.n_effective <= 100
    assert "clearly differ" in " ".join(str(estimate).split())


def test_groups_and_chosen_rows_count_as_less_evidence():
    x, y, is_gold, groups = draw(0, n_gold=200, group_size=5)
    given = DummyClassifier(), x[:, None], np.where(is_gold, y, np.nan)
    assert estimate_target(*given, groups=groups).n_effective == pytest.approx(37, abs=3)
    assert estimate_target(*given, chosen=np.arange(1000) < 120).n_labels == 80
    assert estimate_target(*given, times=np.arange(1000) % 200).n_labels < 200


def test_a_regressor_gets_its_error_and_the_mean():
    hits = []
    for seed in range(60):
        X, noise = np.split(np.random.default_rng(seed).normal(size=(300, 2)), 2, axis=1)
        y = np.where(np.arange(300) < 60, 5 + 3 * X[:, 0] + noise[:, 0], np.nan)
        estimate = estimate_target(LinearRegression(), X, y)
        intervals = (estimate.mean_interval, 5), (estimate.score_interval, 1.015)
        hits.append([low < truth < high for (low, high), truth in intervals])
    assert np.mean(hits, axis=0).min() > 0.8
    assert estimate.n_effective > 150
    assert estimate.shares == {}
