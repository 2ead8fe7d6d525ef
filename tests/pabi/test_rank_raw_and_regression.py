"""``rank_sources`` on raw text and tables, for regression, and beside repeated rows."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

from easyadapt import pabi, stack_domains
from easyadapt.bounds import proxy_a_distance
from easyadapt.datasets import make_reviews

rank = partial(pabi.rank_sources, n_resamples=20, n_splits=2)


def draw(seed, n_rows, rule):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 2))
    return X, X @ rule + 0.3 * rng.normal(size=n_rows)


def names(ranking):
    return [source.domain for source in ranking]


def test_regressors_are_ranked_by_the_held_out_squared_error_that_they_remove():
    rules = {"flipped": [-1, 0], "unrelated": [0, 1], "turned": [1, 1], "same": [1, 0]}
    sources = {name: draw(1, 200, rule) for name, rule in rules.items()}
    sources["raised"] = sources["same"][0], sources["same"][1] + 50
    X, y = target = draw(0, 80, [1, 0])
    ranking = rank(Ridge(), *stack_domains(source=sources, target=target))
    assert names(ranking) == ["same", "raised", "turned", "unrelated", "flipped"]
    assert ranking[3].low <= 0 <= ranking[3].high

    turned, predicted = ranking[2], Ridge().fit(*sources["turned"]).predict(X)
    of_line, of_mean = (
        np.mean((cross_val_predict(LinearRegression(), z[:, None], y, cv=LeaveOneOut()) - y) ** 2)
        for z in (predicted, np.zeros(80))
    )
    assert turned.score**2 == pytest.approx(1 - of_line / of_mean)
    assert turned.target_rmse == pytest.approx(np.sqrt(np.mean((predicted - y) ** 2)))
    assert turned.source_rmse == pytest.approx(0.3, abs=0.04)
    assert {turned.pabi, turned.clipped, turned.source_error, turned.target_error} == {None}
    printed = " ".join(str(ranking).split())
    assert "no formula for regression" in printed
    assert "Misleading: 'flipped'" in printed
    assert ranking.to_frame()["domain"].tolist() == names(ranking)


def test_the_interval_of_a_regressor_holds_its_true_score():
    source, hits = draw(1, 2000, [1, 1]), 0
    for seed in range(10, 30):
        data = stack_domains(source=[part[:100] for part in source], target=draw(seed, 60, [1, 0]))
        (record,) = rank(LinearRegression(), *data, n_resamples=50)
        hits += record.low < np.sqrt(0.5 / 1.09) < record.high
    assert hits >= 17


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize(
    "learner", [LogisticRegression(), Ridge(), HistGradientBoostingClassifier(max_iter=10)]
)
def test_a_raw_frame_needs_no_preparation(library, learner):
    rng = np.random.default_rng(0)
    site, plan = np.repeat(["far", "near", "target"], 80), rng.choice(["free", "pro"], 240)
    age = np.where(rng.random(240) < 0.1, np.nan, rng.normal(40, 10, 240))
    frame = library.DataFrame({"plan": plan.tolist(), "age": age, "site": site.tolist()})
    y = np.where(site == "far", age > 40, plan == "pro") * 1
    near, far = rank(learner, frame, y, domain_column="site")
    assert (near.domain, near.tied_with) == ("near", ())
    assert near.score > 0.9
    assert far.a_distance < 0.6


def test_raw_text_needs_no_preparation():
    texts, y = make_reviews(120, domain="dvd", random_state=0)
    sources = {"flipped": (texts, 1 - y), "dvd": (texts, y)}
    data = stack_domains(source=sources, target=make_reviews(60, random_state=0))
    dvd, flipped = rank(LogisticRegression(), *data)
    assert (dvd.domain, dvd.low > 0, flipped.high < 0) == ("dvd", True, True)


def test_copies_flatter_neither_a_source_nor_its_own_error_nor_the_intervals():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(160, 3)), rng.integers(2, size=160)  # nothing to learn
    copied = np.r_[:160, :100]

    def record(target):
        data = stack_domains(source=(X[copied], y[copied]), target=(X[target], y[target]))
        return rank(KNeighborsClassifier(1), *data)

    once, thrice = record(np.r_[100:160]), record(np.tile(np.r_[100:160], 3))
    assert min(once[0].source_error, once[0].target_error) > 0.35
    assert once[0].low <= 0
    assert (thrice.n_target_labels, thrice[0].high) == (60, once[0].high)


def test_copies_do_not_move_two_samples_apart():
    X = np.random.default_rng(0).normal(size=(200, 5)).repeat(3, axis=0)
    assert proxy_a_distance(X[:300], X[300:], estimator=KNeighborsClassifier(1)) < 0.4
