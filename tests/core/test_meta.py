"""Domains and weights reach our estimators inside other people's."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import (
    BaggingClassifier,
    HistGradientBoostingClassifier,
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder
from sklearn.utils import get_tags

from easyadapt import CWBPPClassifier, EasyAdapt, EasyAdaptClassifier, EasyAdaptRegressor
from easyadapt._core import meta
from easyadapt.baselines import Pooled, Weighted
from easyadapt.model_selection import TargetKFold

pytestmark = pytest.mark.filterwarnings("error:No sample_domain")

X = np.random.default_rng(0).normal(size=(200, 2))
DOMAIN = np.repeat(["a", "b", "target"], [20, 110, 70])
#: The sources' rule is the opposite of the target's, so a row in the wrong domain is wrong.
OUTCOME = X[:, 0] * np.where(DOMAIN == "target", 1, -1)
Y = np.where(OUTCOME > 0, "yes", "no")
WEIGHTS = np.random.default_rng(1).exponential(size=200)

AROUND_A_CLASSIFIER = {
    "calibrated": CalibratedClassifierCV,
    "calibrated once": lambda model: CalibratedClassifierCV(model, ensemble=False),
    "fixed threshold": FixedThresholdClassifier,
    "tuned threshold": lambda model: TunedThresholdClassifierCV(model, cv=2, thresholds=10),
    "voting": lambda model: VotingClassifier([("a", model), ("b", clone(model))], voting="soft"),
    "stacking": lambda model: StackingClassifier([("a", model), ("b", LogisticRegression())]),
    "one against the rest": OneVsRestClassifier,
    "one against one": OneVsOneClassifier,
    "bagging": lambda model: BaggingClassifier(model, 3, random_state=0),
    "after a scaler": lambda model: make_pipeline(StandardScaler(), CalibratedClassifierCV(model)),
    "nested": lambda model: FixedThresholdClassifier(CalibratedClassifierCV(model, cv=2)),
}
AROUND_A_REGRESSOR = {
    "transformed": lambda model: TransformedTargetRegressor(model, transformer=StandardScaler()),
    "voting": lambda model: VotingRegressor([("a", model)]),
    "stacking": lambda model: StackingRegressor([("a", model)]),
}


def accuracy(model):
    return np.mean(meta.call_model(model, "predict", X, DOMAIN) == Y)


@pytest.mark.parametrize("name", AROUND_A_CLASSIFIER)
def test_each_row_is_fitted_and_predicted_in_its_own_domain(name, routing):
    model = AROUND_A_CLASSIFIER[name](EasyAdaptClassifier())
    before = repr(model)
    meta.fit_model(model, X, Y, sample_domain=DOMAIN)
    assert accuracy(model) > 0.9
    assert accuracy(FrozenEstimator(model)) > 0.9
    assert meta.convention_of(model).domains_.tolist() == ["a", "b", "target"]
    assert repr(model) == before
    assert pickle.loads(pickle.dumps(model)).score(X[130:], Y[130:]) > 0.9


@pytest.mark.parametrize("name", AROUND_A_REGRESSOR)
def test_regressors_get_domains_weights_and_unlabelled_rows(name):
    y = np.where(np.arange(200) < 195, OUTCOME, np.nan)
    model = AROUND_A_REGRESSOR[name](EasyAdaptRegressor(unlabeled_weight=0.01))
    meta.fit_model(model, X, y, sample_domain=DOMAIN, sample_weight=WEIGHTS)
    direct = EasyAdaptRegressor(unlabeled_weight=0.01).fit(X, y, WEIGHTS, sample_domain=DOMAIN)
    expected = direct.predict(X, sample_domain=DOMAIN)
    found = meta.call_model(model, "predict", X, DOMAIN)
    assert_allclose(found, expected, atol=0.2 if name == "stacking" else 1e-9)


def test_a_calibrator_of_a_frozen_model_and_an_augmenting_step_inside_one():
    frozen = FrozenEstimator(EasyAdaptClassifier().fit(X, Y, sample_domain=DOMAIN))
    model = meta.fit_model(CalibratedClassifierCV(frozen), X, Y, sample_domain=DOMAIN)
    assert model.estimator is frozen
    assert len(model.calibrated_classifiers_) == 1
    assert accuracy(model) > 0.9
    model = CalibratedClassifierCV(make_pipeline(EasyAdapt(), LogisticRegression()))
    assert accuracy(meta.fit_model(model, X, Y, sample_domain=DOMAIN)) > 0.9


@pytest.mark.filterwarnings("ignore:Label")
def test_one_against_the_rest_takes_several_labels_per_row():
    labels = 1 * np.c_[OUTCOME > 0, X[:, 1] > 0, np.zeros(200, bool)]
    model = meta.fit_model(
        OneVsRestClassifier(EasyAdaptClassifier()), X, labels, sample_domain=DOMAIN
    )
    assert np.mean(meta.call_model(model, "predict", X, DOMAIN) == labels) > 0.95


def test_bootstrapping_sees_through_a_calibrator():
    y = np.where(np.arange(200) < 190, Y, None)
    learner = CalibratedClassifierCV(EasyAdaptClassifier(unlabeled_weight=0), cv=2)
    model = CWBPPClassifier(learner, n_rounds=1).fit(X, y, sample_domain=DOMAIN)
    assert model.score(X, Y, sample_domain=DOMAIN) > 0.9


def test_held_out_rows_that_cannot_be_told_their_domain_are_refused():
    member = EasyAdaptClassifier()
    for model in (
        StackingClassifier([("a", member)], passthrough=True),
        GridSearchCV(CalibratedClassifierCV(member, cv=2), {}, cv=2),
    ):
        with pytest.raises(ValueError, match=r"holds out.*domain_column"):
            meta.fit_model(model, X, Y, sample_domain=DOMAIN)


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_calibrator_may_hold_out_target_rows_alone():
    model = CalibratedClassifierCV(EasyAdaptClassifier(), cv=TargetKFold(2))
    assert accuracy(meta.fit_model(model, X, Y, sample_domain=DOMAIN)) > 0.9


AROUND_A_STEP = {
    "pipeline": lambda step: make_pipeline(step, LogisticRegression()),
    "inner pipeline": lambda step: make_pipeline(make_pipeline(step), LogisticRegression()),
    "union": lambda step: make_pipeline(make_union(step, StandardScaler()), LogisticRegression()),
    "columns": lambda step: make_pipeline(
        make_column_transformer((step, [0, 1])), LogisticRegression()
    ),
    "before a calibrator": lambda step: make_pipeline(
        step, CalibratedClassifierCV(LogisticRegression())
    ),
    "in a calibrator": lambda step: CalibratedClassifierCV(AROUND_A_STEP["pipeline"](step)),
    "in a bag": lambda step: BaggingClassifier(AROUND_A_STEP["pipeline"](step), 3, random_state=0),
    "in a search": lambda step: GridSearchCV(
        AROUND_A_STEP["pipeline"](step), {}, cv=TargetKFold(2)
    ),
}


@pytest.mark.parametrize("name", AROUND_A_STEP)
@pytest.mark.parametrize("state", ["unfitted", "frozen", "frozen pipeline"])
def test_an_augmenting_step_gets_the_domains_wherever_it_is(name, state):
    step = make_pipeline(StandardScaler(), EasyAdapt()) if "pipeline" in state else EasyAdapt()
    if "frozen" in state:
        step = FrozenEstimator(meta.fit_model(step, X, Y, sample_domain=DOMAIN))
    model = AROUND_A_STEP[name](step)
    before = repr(model)
    assert accuracy(meta.fit_model(model, X, Y, sample_domain=DOMAIN)) > 0.9
    assert accuracy(FrozenEstimator(model)) > 0.9
    assert repr(model) == before
    assert b"_stand_ins" not in pickle.dumps(model)


def test_weights_reach_the_learner_after_a_frozen_step(routing):
    step = EasyAdapt().fit(X, sample_domain=DOMAIN)
    model = make_pipeline(FrozenEstimator(step), LogisticRegression())
    meta.fit_model(model, X, Y, sample_domain=DOMAIN, sample_weight=WEIGHTS)
    by_hand = LogisticRegression().fit(step.transform(X, sample_domain=DOMAIN), Y, WEIGHTS)
    assert_allclose(model[-1].coef_, by_hand.coef_)


def test_a_target_encoder_before_a_voter_hides_each_rows_label():
    voter = VotingClassifier([("a", EasyAdaptClassifier())])
    model = make_pipeline(TargetEncoder(), voter)
    meta.fit_model(model, np.arange(200)[:, None], Y, sample_domain=DOMAIN)
    assert np.abs(voter.estimators_[0].domain_coef_).max() < 2  # row ids teach nothing


@pytest.mark.filterwarnings("error")
def test_a_seed_reaches_the_folds_of_a_target_encoder():
    codes, step = np.arange(200)[:, None] % 20, make_pipeline(TargetEncoder())
    first, again, other = (meta.configured(step, s).fit_transform(codes, Y) for s in (0, 0, 1))
    assert_allclose(first, again)
    assert not np.allclose(first, other)


@pytest.mark.filterwarnings("error")
def test_a_logistic_regression_has_the_penalty_it_was_asked_for():
    model = meta.logistic_regression(0.25, fit_intercept=False, tol=1e-10).fit(X, Y)
    gradient = X.T @ ((Y == "yes") - model.predict_proba(X)[:, 1])
    assert_allclose(model.coef_[0], 0.25 * gradient, atol=1e-6)
    assert meta.inverse_l2_penalty(model) == 0.25


@pytest.mark.parametrize("name", ["fixed threshold", "voting", "one against the rest"])
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_weights_reach_the_members(name, in_pipeline, routing):
    learner = LogisticRegression()
    inner = make_pipeline(FunctionTransformer(), learner) if in_pipeline else learner
    model = Pooled(AROUND_A_CLASSIFIER[name](inner)).fit(X, Y, WEIGHTS, sample_domain=DOMAIN)
    assert_allclose(model.predict_proba(X), learner.fit(X, Y, WEIGHTS).predict_proba(X))


class Forwarding(RegressorMixin, BaseEstimator):
    def fit(self, X, y, **options):
        self.model_ = Ridge().fit(X, y, **options)
        return self

    def predict(self, X):
        return self.model_.predict(X)


@pytest.mark.parametrize(
    "learner",
    [
        Forwarding(),
        TransformedTargetRegressor(),
        TransformedTargetRegressor(make_pipeline(FunctionTransformer(), Ridge())),
        GridSearchCV(TransformedTargetRegressor(Ridge()), {"regressor__alpha": [1]}, cv=2),
    ],
)
def test_weights_reach_a_learner_that_takes_keywords(learner):
    model = Weighted(learner, source_weight=0.01).fit(X, OUTCOME, sample_domain=DOMAIN)
    assert model.score(X[130:], OUTCOME[130:]) > 0.95


def test_the_member_that_takes_no_weights_is_named():
    learner = VotingClassifier([("a", LogisticRegression()), ("b", KNeighborsClassifier())])
    assert not meta.takes_weights(Pooled(learner))
    with pytest.raises(ValueError, match=r"KNeighborsClassifier\.fit takes no sample_weight"):
        Weighted(learner).fit(X, Y, sample_domain=DOMAIN)


@pytest.mark.parametrize(
    ("learner", "abilities"),
    [
        (LogisticRegression(), {"sparse"}),
        (HistGradientBoostingClassifier(), {"nan", "categories"}),
        (make_pipeline(SimpleImputer(), LogisticRegression()), {"sparse", "nan"}),
        (make_pipeline(StandardScaler(), LogisticRegression()), set()),
        (make_pipeline(make_union(TfidfVectorizer()), LogisticRegression()), {"text"}),
    ],
)
@pytest.mark.parametrize("name", ["calibrated", "voting", "nested", "frozen", "search"])
def test_a_wrapper_takes_what_its_member_takes(learner, abilities, name):
    others = {"frozen": FrozenEstimator, "search": lambda model: GridSearchCV(model, {})}
    model = (AROUND_A_CLASSIFIER | others)[name](learner)
    if not get_tags(LogisticRegression()).input_tags.sparse:  # scikit-learn 1.6.0 lacks the tag
        abilities = abilities - {"sparse"}
    kinds = ("sparse", "nan", "categories", "text")
    assert {kind for kind in kinds if getattr(meta, f"takes_{kind}")(model)} == abilities
