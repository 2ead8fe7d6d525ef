"""Rows that a model asked for always train, and are never tested."""

from typing import ClassVar

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from easyadapt.baselines import Pooled
from easyadapt.model_selection import (
    TargetKFold,
    compare_methods,
    cross_val_predict_target,
    make_domain_scorer,
    target_learning_curve,
)

X = np.arange(50.0)[:, None]
y = np.r_[np.arange(44) % 2, [np.nan] * 6]
DOMAIN = np.repeat(["source", "target"], [20, 30])
ASKED = list(range(21, 44, 3))
RANDOM = sorted(set(range(20, 44)) - set(ASKED))
CHOSEN = np.isin(np.arange(50), ASKED)
LOG = {"flagged": [], "labelled": [], "tested": []}


class Spy(ClassifierMixin, BaseEstimator):
    __metadata_request__fit: ClassVar = {"sample_domain": True, "chosen": True}

    def fit(self, X, y, *, sample_domain=None, chosen=None):
        self.classes_ = np.array([0, 1])
        LOG["flagged"].append(X[chosen, 0].tolist())
        LOG["labelled"].append(set(X[~np.isnan(y.astype(float)), 0]))
        return self

    def predict(self, X, sample_domain=None):
        LOG["tested"] += X[:, 0].tolist()
        return np.zeros(len(X), dtype=int)


@pytest.fixture(autouse=True)
def empty_log():
    for entries in LOG.values():
        entries.clear()


def check_log():
    assert LOG["flagged"]
    assert all(flagged == ASKED for flagged in LOG["flagged"])
    assert all(labelled >= set(ASKED) for labelled in LOG["labelled"])
    assert sorted(set(LOG["tested"])) == RANDOM


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "model",
    [
        Spy(),
        make_pipeline(FunctionTransformer(), Spy()),
        GridSearchCV(Spy(), {}, cv=TargetKFold(2)),
    ],
    ids=["alone", "pipeline", "search"],
)
def test_the_flag_reaches_the_estimator_and_its_rows_are_not_tested(model, routing):
    rows, _ = cross_val_predict_target(model, X, y, DOMAIN, cv=2, chosen=CHOSEN)
    assert rows.tolist() == RANDOM
    options = {"methods": ["pooled", ("spy", model)], "cv": 2, "chosen": CHOSEN.tolist()}
    printed = repr(compare_methods(LogisticRegression(), X, y, DOMAIN, **options))
    assert "on 16 labelled rows" in printed
    assert "8 chosen rows" in printed
    check_log()


def test_the_learning_curve_hides_only_random_labels(routing):
    curve = target_learning_curve(
        LogisticRegression(), X, y, DOMAIN, methods={"spy": Spy()}, cv=2, chosen=CHOSEN
    )
    assert curve.n_labels.tolist() == [4, 8]
    assert [len(labelled) - 20 - 8 for labelled in LOG["labelled"]] == [4, 8] * 2
    check_log()


def test_routing_carries_the_flag_through_a_search():
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(Spy(), {}, cv=TargetKFold(2), scoring=make_domain_scorer())
        search.fit(X, y, sample_domain=DOMAIN, chosen=CHOSEN)
    check_log()


def test_other_splits_have_their_chosen_rows_moved_into_training():
    cv = list(TargetKFold(2).split(X, y, DOMAIN))
    options = {"methods": {"spy": Spy()}, "cv": cv, "chosen": CHOSEN}
    compare_methods(LogisticRegression(), X, y, DOMAIN, **options)
    cross_val_predict_target(Spy(), X[20:44], y[20:44], cv=KFold(2), chosen=CHOSEN[20:44])
    check_log()


def test_the_scorer_and_the_constant_leave_chosen_rows_out():
    labels = np.where(CHOSEN, 1, np.where(np.arange(50) < 20, y, y * 0))
    labels[[20, 22]] = 1
    model = Spy().fit(X, labels, chosen=CHOSEN)
    assert make_domain_scorer()(model, X[20:], labels[20:], chosen=CHOSEN[20:]) == 14 / 16
    options = {"methods": ["constant"], "cv": 2, "chosen": CHOSEN}
    assert compare_methods(LogisticRegression(), X, labels, DOMAIN, **options)[0].score == 14 / 16


@pytest.mark.parametrize("call", [compare_methods, target_learning_curve, cross_val_predict_target])
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"chosen": DOMAIN == "target"}, "no score, difference between methods or calibration"),
        ({"chosen": np.arange(50) > 22}, "has 3 besides the chosen ones"),
        ({"chosen": ASKED}, "True or False for each"),
        ({"y": np.where(DOMAIN == "target", np.nan, y)}, "has no labelled rows"),
        (
            {"y": np.nan_to_num(y), "estimator": Pooled(LogisticRegression(), target_domain="T")},
            "Name one of the domains 'source', 'target' with target_domain",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:The target domain")
def test_what_cannot_be_estimated_is_said_with_its_cause(call, changes, message):
    arguments = {"estimator": Pooled(LogisticRegression()), "y": y} | changes
    with pytest.raises(ValueError, match=message):
        call(X=X, sample_domain=DOMAIN, **arguments)
