import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from easyadapt.baselines import LinInt, Pooled, Pred, SourceOnly, TargetOnly, Weighted

SOURCE, TARGET, LABELED = slice(0, 40), slice(40, 64), slice(0, 64)


@pytest.mark.parametrize(
    ("baseline", "rows"), [(SourceOnly, SOURCE), (TargetOnly, TARGET), (Pooled, LABELED)]
)
def test_trains_on_its_own_rows_with_their_weights(make_problem, baseline, rows):
    X, y, domain = make_problem(n_classes=0)
    weights = np.random.default_rng(0).random(len(y))
    model = baseline(Ridge()).fit(X, y, weights, sample_domain=domain)
    assert_allclose(model.predict(X), Ridge().fit(X[rows], y[rows], weights[rows]).predict(X))


@pytest.mark.parametrize(("setting", "factor"), [("balanced", 24 / 40), (0.1, 0.1)])
def test_weighted_scales_the_source_rows(make_problem, setting, factor):
    X, y, domain = make_problem(n_classes=0)
    model = Weighted(Ridge(), source_weight=setting).fit(X, y, sample_domain=domain)
    expected = Ridge().fit(X[LABELED], y[LABELED], np.repeat([factor, 1], [40, 24]))
    assert_allclose(model.predict(X), expected.predict(X))


@pytest.mark.parametrize("make", [np.array, sparse.csr_matrix])
def test_pred_appends_the_source_models_prediction(make_problem, make):
    X, y, domain = make_problem(n_classes=3)
    learner = LogisticRegression(tol=1e-10)
    model = Pred(learner).fit(make(X), y, sample_domain=domain)
    extended = np.hstack([X, np.eye(3)[learner.fit(X[SOURCE], y[SOURCE]).predict(X).astype(int)]])
    expected = learner.fit(extended[TARGET], y[TARGET]).predict_proba(extended)
    assert_allclose(model.predict_proba(make(X)), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("learner", "method"),
    [(LogisticRegression(), "predict_proba"), (LinearSVC(dual=False), "decision_function")],
)
def test_linint_interpolates(make_problem, learner, method):
    X, y, domain = make_problem(n_classes=3)
    model = LinInt(learner, target_share=0.3).fit(X, y, sample_domain=domain)
    source, target = (getattr(learner.fit(X[r], y[r]), method)(X) for r in (SOURCE, TARGET))
    assert_allclose(getattr(model, method)(X), 0.7 * source + 0.3 * target)
    assert_array_equal(model.predict(X), (0.7 * source + 0.3 * target).argmax(axis=1))


@pytest.mark.parametrize("baseline", [Weighted, Pred, LinInt])
def test_without_target_labels_the_source_model_stands_alone(make_problem, baseline):
    X, y, domain = make_problem(n_classes=0, n_target=0)
    model = baseline(Ridge()).fit(X, y, sample_domain=domain)
    assert_allclose(model.predict(X), Ridge().fit(X[SOURCE], y[SOURCE]).predict(X))
    with pytest.raises(ValueError, match="no labelled target row"):
        TargetOnly(Ridge()).fit(X, y, sample_domain=domain)


@pytest.mark.parametrize("absent", [[0], [0, 2]])
def test_classes_that_the_target_lacks_keep_their_columns(make_problem, absent):
    X, y, domain = make_problem(n_classes=3)
    y[(domain == "target") & np.isin(y, absent)] = 1
    with pytest.warns(UserWarning, match="lack the classes"):
        model = TargetOnly(LogisticRegression()).fit(X, y, sample_domain=domain)
    assert not model.predict_proba(X)[:, absent].any()
    assert_array_equal(model.predict_proba(X).argmax(axis=1), model.predict(X))
    assert_array_equal(model.decision_function(X).argmax(axis=1), model.predict(X))


@pytest.mark.parametrize("baseline", [SourceOnly, TargetOnly, Pred, LinInt])
@pytest.mark.filterwarnings("ignore:.*the classes")
def test_a_learner_may_want_its_classes_numbered_without_gaps(baseline):
    learner = pytest.importorskip("xgboost").XGBClassifier(n_estimators=9, n_jobs=1)
    y, domain = np.r_[[0, 2, 3] * 20, [1, 2, 3] * 20], np.repeat(["source", "target"], 60)
    model = baseline(learner).fit(np.c_[y], y, sample_domain=domain)
    assert model.predict([[2], [3]]).tolist() == [2, 3]
    assert model.predict_proba([[2], [3]]).argmax(axis=1).tolist() == [2, 3]


def test_class_weights_are_never_moved_to_other_classes():
    learner = LogisticRegression(class_weight={0: 9, 1: 1})
    with pytest.raises(ValueError, match="class_weight"):
        Pooled(learner).fit([[0], [1]] * 2, [1, 2] * 2, sample_domain=[1, 1, -1, -1])


def test_the_learner_may_be_a_text_pipeline(routing):
    texts = ["bad film", "good film", "bad book", "good book", "a plot"]
    model = Weighted(make_pipeline(TfidfVectorizer(), LinearSVC()), source_weight=0.5)
    model.fit(texts, ["no", "yes", "no", "yes", None], sample_domain=[1, 1, -1, -1, -1])
    assert model.predict(["good", "bad"]).tolist() == ["yes", "no"]
