import numpy as np
import pandas as pd
import pytest
from scipy import linalg, sparse
from sklearn import config_context
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import (
    Lasso,
    Ridge,
    RidgeClassifier,
    RidgeCV,
    SGDClassifier,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC, LinearSVR
from sklearn.tree import DecisionTreeClassifier

from easyadapt import (
    CoRegularizedClassifier,
    CoRegularizedRegressor,
    EasyAdaptClassifier,
    EasyAdaptRegressor,
    stack_domains,
)
from easyadapt._core.meta import logistic_regression
from easyadapt.bounds import model_bounds, rademacher_complexity
from easyadapt.datasets import make_reviews

ASSUMED = {"divergence": 0.2, "eta_source": 0.01, "nu_source": 0.02, "nu_target": 0.03}


def problem(sizes=(40, 20, 30), *, classes=True, seed=0):
    rng = np.random.default_rng(seed)
    source, target, unlabeled = (rng.normal(size=(n, 3)) for n in sizes)
    outcome = np.sign if classes else lambda score: score + 50
    return stack_domains(
        source=(source, outcome(source @ [1, 1, 0] + 0.3)),
        target=(target, outcome(target @ [1, 0.5, 0.5])),
        unlabeled=unlabeled,
    )


def fit_and_bound(model, X, y, domain, sample_weight=None, **options):
    model.fit(X, y, sample_domain=domain, sample_weight=sample_weight)
    return model_bounds(model, X, y, domain, sample_weight=sample_weight, **ASSUMED | options)


@pytest.mark.parametrize(
    ("model", "each", "unlabeled"),
    [
        (EasyAdaptRegressor(Ridge(4), fit_intercept=False), 4 / 3, 2),
        (CoRegularizedRegressor(alpha=4, fit_intercept=False), 4 / 3, 2),
        (EasyAdaptClassifier(RidgeClassifier(4)), 4 / 3, 2),
        (EasyAdaptClassifier(LinearSVC(C=2)), 1 / 12, 1),
        (EasyAdaptClassifier(LinearSVC(C=2), unlabeled_weight=0), 1 / 12, 0),
        (EasyAdaptClassifier(LinearSVC(C=0.1, loss="hinge")), 10 / 6, 0),
        (EasyAdaptClassifier(), 1 / 6 / np.log(2), 0),
        (EasyAdaptRegressor(LinearSVR(C=0.01, epsilon=0.5), fit_intercept=False), 100 / 3, 0),
        (CoRegularizedClassifier(C=2, unlabeled_weight=0.3), 1 / 12, 0.3),
        (CoRegularizedClassifier(loss="hinge"), 1 / 6, 0),
        (CoRegularizedClassifier(loss="hinge", agreement="squared"), 1 / 6, 2),
        (
            CoRegularizedClassifier(loss="log_loss", agreement="squared"),
            1 / 6 / np.log(2),
            2 / np.log(2),
        ),
    ],
)
def test_lambdas_are_the_penalties_over_the_loss_at_zero(model, each, unlabeled):
    lambdas = fit_and_bound(model, *problem()).lambdas
    assert list(lambdas.values()) == pytest.approx(np.array([each] * 3 + [unlabeled]) / 60)


@pytest.mark.parametrize("scales", [(1, 1), (0.3, 2), (0, 1.5), (1.5, 0), (0, 0)])
def test_minimising_equation_4_2_with_the_derived_lambdas_gives_the_model_back(scales):
    X, y, domain = problem(classes=False)
    model = EasyAdaptRegressor(
        Ridge(3),
        domain_scale=dict(zip(("source", "target"), scales, strict=True)),
        target_weight=2,
        unlabeled_weight=0.4,
    )
    l1, l2, diff, lu = fit_and_bound(model, X, y, domain).lambdas.values()
    source, target, unlabeled = np.split(np.c_[X, np.ones(90)], [40, 60])
    weights, centred = np.repeat([1, 2], [40, 20]), y[:60] - model.y_offset_
    weights = weights / (weights @ centred**2)
    design = linalg.block_diag(source, target)
    form = np.kron(np.diag([l1, l2]), np.eye(4))
    form += np.kron([[1, -1], [-1, 1]], diff * np.eye(4) + lu * unlabeled.T @ unlabeled)
    h = np.linalg.solve(design.T * weights @ design + form, design.T * weights @ centred)
    np.testing.assert_allclose(h.reshape(2, 4)[:, :3], model.domain_coef_, atol=1e-4)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_errors_distance_and_complexity_follow_from_the_models_own_scores(container):
    X, y, domain = problem()
    model = EasyAdaptClassifier(LinearSVC())
    labels = [None if np.isnan(label) else "up" if label > 0 else "down" for label in y]
    bounds = fit_and_bound(model, container(X), labels, domain, loss_scale=2, delta=0.1)
    ramp = np.clip(1 - y * model.decision_function(X, sample_domain=domain) / 2, 0, 1)
    assert bounds.source_error == pytest.approx(ramp[:40].mean())
    assert bounds.target_error == pytest.approx(ramp[40:60].mean())
    gap = np.r_[np.diff(model.domain_coef_, axis=0).flat, np.diff(model.domain_intercept_.flat)]
    assert bounds.hypothesis_distance == pytest.approx(np.linalg.norm(gap))

    with_constant = np.c_[X, np.ones(90)]
    expected = rademacher_complexity(with_constant, y, domain, **bounds.lambdas)
    assert bounds.target_only.terms["complexity"] == pytest.approx(expected.target.upper)
    assert bounds.adaptation.terms["source_complexity"] == pytest.approx(expected.source.upper / 2)
    assert bounds.domain_gap.value == pytest.approx(
        np.linalg.norm(gap) * np.linalg.norm(with_constant[:40], axis=1).mean() / 2 + 0.16
    )
    assert all(word in str(bounds) for word in ("vacuous", "eta_source=0.01", "probability 0.9:"))


@pytest.mark.parametrize("model", [EasyAdaptRegressor(), CoRegularizedRegressor()])
def test_regression_error_is_cut_off_and_ignores_a_shift_of_y(model):
    X, y, domain = problem(classes=False)
    bounds = fit_and_bound(model, X, y, domain, loss_scale=0.3)
    errors = np.abs(y - model.predict(X))[40:60] / 0.3
    assert errors.max() > 1
    assert bounds.target_error == pytest.approx(errors.clip(max=1).mean())
    shifted = fit_and_bound(model, X, y + 1000, domain, loss_scale=0.3)
    assert shifted.adaptation.terms == pytest.approx(bounds.adaptation.terms, rel=1e-4)


def test_a_weight_of_two_gives_the_class_of_a_repeated_row():
    X, y, domain = problem()
    weights = np.ones(90, dtype=int)
    weights[[0, 1, 70, 71, 72]] = 2
    model = EasyAdaptClassifier(RidgeClassifier())
    weighted = fit_and_bound(model, X, y, domain, sample_weight=weights)
    repeated = fit_and_bound(model, *(part.repeat(weights, axis=0) for part in (X, y, domain)))
    assert weighted.complexity.target.c_squared == pytest.approx(
        repeated.complexity.target.c_squared
    )


@pytest.mark.parametrize(
    "model",
    [
        EasyAdaptClassifier(LinearSVC(class_weight={-1: 1, 1: 3})),
        CoRegularizedClassifier(class_weight={-1: 1, 1: 3}),
    ],
)
def test_class_weights_count_in_the_loss_at_zero(model):
    X, y, domain = problem()
    total = (y == -1).sum() + 3 * (y == 1).sum()
    assert fit_and_bound(model, X, y, domain).lambdas["lambda_diff"] == pytest.approx(1 / 6 / total)


def test_one_of_several_sources_is_named():
    X, y, domain = problem()
    domain = np.array(["a"] * 15 + ["b"] * 25 + ["target"] * 50)
    model = EasyAdaptClassifier(LinearSVC())
    bounds = fit_and_bound(model, X, y, domain, source_domain="b")
    assert bounds.complexity.source.n_labeled == 25
    ramp = np.clip(1 - y * model.decision_function(X, sample_domain="b"), 0, 1)
    assert bounds.source_error == pytest.approx(ramp[15:40].mean())
    with pytest.raises(ValueError, match="source_domain="):
        model_bounds(model, X, y, domain, **ASSUMED)
    with pytest.raises(ValueError, match="source 'a' has no rows"):
        model_bounds(model, X[15:], y[15:], domain[15:], source_domain="a", **ASSUMED)


@pytest.mark.parametrize("routing", [False, True])
def test_pipeline_and_preprocessor_match_vectorising_by_hand(routing):
    texts, y, domain = stack_domains(
        source=make_reviews(40, domain="dvd", random_state=0),
        target=make_reviews(20, random_state=1),
        unlabeled=make_reviews(20, random_state=2)[0],
    )
    by_hand = fit_and_bound(
        EasyAdaptClassifier(), TfidfVectorizer().fit_transform(texts), y, domain
    )
    last = make_pipeline(EasyAdaptClassifier())
    pipeline = Pipeline([("tfidf", TfidfVectorizer()), ("skip", "passthrough"), ("last", last)])
    pipeline.fit(texts, y, last__easyadaptclassifier__sample_domain=domain)
    frame = pd.DataFrame({"text": texts, "shop": domain})
    inside = EasyAdaptClassifier(preprocessor=TfidfVectorizer(), domain_column="shop").fit(frame, y)
    with config_context(enable_metadata_routing=routing):
        for arguments in ((pipeline, texts, y, domain), (inside, frame, y)):
            terms = model_bounds(*arguments, **ASSUMED).adaptation.terms
            assert terms == pytest.approx(by_hand.adaptation.terms)


def test_with_many_rows_and_few_features_the_bound_is_useful_and_holds():
    X, y, domain = problem((4000, 20_000, 100))
    model = EasyAdaptClassifier(RidgeClassifier(alpha=24_000))
    bound = fit_and_bound(model, X, y, domain, loss_scale=0.5).target_only
    X, y, domain = problem((1, 20_000, 1), seed=1)
    fresh = np.clip(1 - y * model.decision_function(X) / 0.5, 0, 1)[1:-1].mean()
    assert fresh < bound.value < 1


@pytest.mark.parametrize(
    "model",
    [
        EasyAdaptClassifier(DecisionTreeClassifier()),
        EasyAdaptClassifier(SVC(kernel="linear")),
        EasyAdaptClassifier(SGDClassifier(random_state=0)),
        EasyAdaptClassifier(LinearSVC(penalty="l1", C=0.1)),
        EasyAdaptClassifier(logistic_regression(C=np.inf)),
        EasyAdaptClassifier(make_pipeline(StandardScaler(), LinearSVC())),
        EasyAdaptRegressor(Lasso()),
        EasyAdaptRegressor(RidgeCV()),
        EasyAdaptRegressor(Ridge(0, solver="svd")),
    ],
)
@pytest.mark.filterwarnings("ignore:Setting penalty=None")
def test_learners_without_lambdas_are_refused(model):
    with pytest.raises(ValueError, match="No lambdas can be derived"):
        fit_and_bound(model, *problem((40, 20, 0)))


def test_other_misuse_is_named():
    X, y, domain = problem((40, 20, 0))
    with pytest.raises(NotFittedError):
        model_bounds(EasyAdaptClassifier(), X, y, domain, **ASSUMED)
    with pytest.raises(ValueError, match="No lambdas can be derived for LinearSVC"):
        model_bounds(LinearSVC().fit(X, y), X, y, domain, **ASSUMED)
    with pytest.raises(ValueError, match="has 3 classes"):
        fit_and_bound(EasyAdaptClassifier(), X, np.arange(60) % 3, domain)
    with pytest.raises(ValueError, match="y constant"):
        fit_and_bound(EasyAdaptRegressor(), X, np.ones(60), domain)
    for name, value in {"delta": 1, "loss_scale": 0, "divergence": 3, "nu_target": -1}.items():
        with pytest.raises(ValueError, match=name):
            fit_and_bound(EasyAdaptClassifier(), X, y, domain, **{name: value})
    model = EasyAdaptRegressor(fit_intercept=False).fit(X, y, sample_domain=domain)
    with pytest.raises(ValueError, match="outside the hypothesis class"):
        model_bounds(model, X, y / 100, domain, **ASSUMED)
    with pytest.raises(ValueError, match="pass the sample_domain"):
        model_bounds(model, X, y, **ASSUMED)
