import csv
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from joblib import parallel_config
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.metrics import accuracy_score, make_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from easyadapt import (
    CoRegularizedRegressor,
    EasyAdapt,
    EasyAdaptClassifier,
    EasyAdaptRegressor,
    stack_domains,
)
from easyadapt.auto import AutoAdaptClassifier, AutoAdaptRegressor
from easyadapt.baselines import LinInt, Pooled, Pred, SourceOnly, TargetOnly, Weighted
from easyadapt.datasets import make_reviews
from easyadapt.model_selection import TargetKFold, compare_methods

TWO = {"methods": ["pooled", "EA++"], "cv": 2}


def fold_scores(comparison):
    return np.array([row.fold_scores for row in comparison])


def count_right(model, X, y):
    return np.mean(model.predict(X) == y)


@pytest.fixture(scope="module")
def reviews():
    books, labels = make_reviews(70, random_state=0)
    return stack_domains(
        source=make_reviews(60, domain="dvd", random_state=0),
        target=(books[:40], labels[:40]),
        unlabeled=books[40:],
    )


def test_every_row_equals_its_estimator_fitted_by_hand_with_weights(make_problem, routing):
    X, y, domain = make_problem(n_classes=0, n_sources=2)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    splits = list(TargetKFold(2, task="regression").split(X, y, domain))
    learner = Ridge(3)
    models = [kind(learner) for kind in (SourceOnly, TargetOnly, Pooled, Weighted, Pred, LinInt)]
    models += [EasyAdaptRegressor(learner, unlabeled_weight=weight) for weight in (0, 1)]
    models += [AutoAdaptRegressor()]
    comparison = compare_methods(learner, X, y, domain, cv=splits, sample_weight=weights)
    for row, model in zip(comparison, models, strict=True):
        for score, (train, test) in zip(row.fold_scores, splits, strict=True):
            model.fit(X[train], y[train], weights[train], sample_domain=domain[train])
            assert score == pytest.approx(model.score(X[test], y[test], weights[test]))


def test_one_held_out_split_scores_probabilities(make_problem):
    X, y, domain = make_problem()
    test = np.arange(50, 64)
    train = np.delete(np.arange(len(y)), test)
    comparison = compare_methods(
        LogisticRegression(),
        X,
        y,
        domain,
        cv=[(train, test)],
        scoring="roc_auc",
        methods=["pooled"],
    )
    by_hand = LogisticRegression().fit(X[:50], y[:50]).predict_proba(X[test])[:, 1]
    assert comparison["pooled"].fold_scores == pytest.approx([roc_auc_score(y[test], by_hand)])


def test_feature_steps_are_fitted_once_a_fold_and_never_on_test_rows(reviews):
    texts, y, domain = reviews
    texts, seen = [f"{text} id{i}" for i, text in enumerate(texts)], []

    class Spy(TfidfVectorizer):
        def fit_transform(self, X, y=None):
            seen.append([int(text.rpartition("id")[2]) for text in X])
            return super().fit_transform(X)

    cv = TargetKFold(2)
    compare_methods(make_pipeline(Spy(), LinearSVC()), texts, y, domain, **TWO | {"cv": cv})
    assert seen == [train.tolist() for train, _ in cv.split(texts, y, domain)]


def test_a_frozen_step_is_used_as_it_is(make_problem):
    X, y, domain = make_problem(n_classes=0)
    scaler = StandardScaler().fit(10 * X)
    frozen = compare_methods(make_pipeline(FrozenEstimator(scaler), Ridge()), X, y, domain, **TWO)
    assert list(frozen) == list(compare_methods(Ridge(), scaler.transform(X), y, domain, **TWO))


def test_a_supervised_step_learns_from_the_labelled_rows(make_problem):
    X, y, domain = make_problem(n_classes=0)
    order = np.random.default_rng(0).permutation(len(y))
    X, y, domain = X[order], y[order], domain[order]
    select = SelectKBest(lambda X, y: np.abs(y @ X), k=2)
    train, test = next(TargetKFold(2, task="regression").split(X, y, domain))
    row = compare_methods(
        make_pipeline(select, Ridge()), X, y, domain, cv=[(train, test)], methods=["EA++"]
    )[0]
    labeled = train[~np.isnan(y[train])]
    X = select.fit(X[labeled], y[labeled]).transform(X)
    model = EasyAdaptRegressor().fit(X[train], y[train], sample_domain=domain[train])
    assert row.score == pytest.approx(model.score(X[test], y[test]))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_every_way_to_give_domains_and_features_agrees(reviews, frame):
    texts, y, domain = reviews
    options = TWO | {"scoring": count_right}
    pipeline = make_pipeline(TfidfVectorizer(), LinearSVC())
    expected = fold_scores(compare_methods(pipeline, texts, y, domain, **options))
    table = frame({"who": np.where(domain == "target", "new", "old").tolist(), "text": texts})
    marked = ["?" if label != label else "ab"[int(label)] for label in y]
    settings = {"domain_column": "who", "target_domain": "new", "unlabeled_label": "?"}
    for estimator, given in [
        (pipeline, settings),
        (EasyAdaptClassifier(LinearSVC(), preprocessor=TfidfVectorizer(), **settings), {}),
        (AutoAdaptClassifier(preprocessor=TfidfVectorizer(), **settings), {}),
        (Pooled(pipeline, **settings), {}),
    ]:
        found = compare_methods(estimator, table, marked, **options, **given)
        np.testing.assert_array_equal(fold_scores(found), expected)


def test_earlier_steps_may_hand_the_domain_column_on(make_problem):
    X, y, domain = make_problem(n_classes=0)
    table = pd.DataFrame(X, columns=list("abcde")).assign(site=domain)
    scale = make_column_transformer(
        (StandardScaler(), list("abcde")), remainder="passthrough", verbose_feature_names_out=False
    ).set_output(transform="pandas")
    ours = make_pipeline(scale, EasyAdaptRegressor(domain_column="site"))
    plain = compare_methods(make_pipeline(StandardScaler(), Ridge()), X, y, domain, **TWO)
    assert fold_scores(compare_methods(ours, table, y, **TWO)) == pytest.approx(fold_scores(plain))


def test_our_estimators_keep_their_settings(make_problem):
    data = make_problem(n_classes=0)
    native = CoRegularizedRegressor(5, domain_scale=0.2, tol=1e-8)
    wrapped = EasyAdaptRegressor(Ridge(5), domain_scale=0.2)
    own = {"a": Ridge(5), "b": wrapped}
    expected = fold_scores(compare_methods(Ridge(), *data, methods=own, cv=2))
    for estimator in (native, wrapped):
        assert fold_scores(compare_methods(estimator, *data, **TWO)) == pytest.approx(expected)


def test_a_search_of_ones_own_is_a_method(make_problem, routing):
    search = GridSearchCV(
        EasyAdaptRegressor(), {"unlabeled_weight": [0]}, cv=TargetKFold(2, task="regression")
    )
    methods = ["EA", ("tuned", search)]
    comparison = compare_methods(Ridge(), *make_problem(n_classes=0), methods=methods, cv=2)
    assert comparison["tuned"].fold_scores == comparison["EA"].fold_scores


@pytest.mark.parametrize(
    ("learner", "n_unlabeled", "method", "reason"),
    [
        (DecisionTreeClassifier(), 20, "EA++", "made of trees"),
        (LinearSVC(), 0, "EA++", "no unlabelled target rows"),
        (KNeighborsClassifier(), 20, "weighted", "takes no sample weights"),
        (LinearSVC(), 20, ("broken", LinearSVC(C=-1)), "'C' parameter"),
    ],
)
def test_a_method_that_cannot_apply_is_listed(make_problem, learner, n_unlabeled, method, reason):
    data = make_problem(n_unlabeled=n_unlabeled)
    comparison = compare_methods(learner, *data, methods=[method, "EA"], cv=2, scoring=count_right)
    skipped, ran = comparison
    assert reason in skipped.reason
    assert reason in " ".join(repr(comparison).split())
    assert np.isnan([skipped.score, *skipped.fold_scores]).all()
    assert (skipped.verdict, ran.verdict) == ("not run", "reference")


def test_results_repeat_on_threads_and_dask_without_side_effects(make_problem):
    from distributed import Client

    X, y, domain = make_problem(n_classes=3)
    learner, before = SGDClassifier(), pickle.dumps((X, y, np.random.get_state()))  # noqa: NPY002

    def run(**options):
        cv = TargetKFold(2, n_repeats=2)
        options |= TWO | {"cv": cv, "scoring": count_right}
        return compare_methods(learner, X, y, domain, **options).to_frame()

    expected = run()
    assert pickle.dumps((X, y, np.random.get_state())) == before  # noqa: NPY002
    assert learner.random_state is None
    assert not run(random_state=1).equals(expected)
    with parallel_config("threading"):
        assert run(n_jobs=2).equals(expected)
    cluster = {"processes": False, "dashboard_address": None, "host": "127.0.0.1"}
    with Client(**cluster, protocol="tcp://"), parallel_config("dask"):
        assert run(n_jobs=2).equals(expected)


def test_the_verdict_tells_noise_from_a_clear_gain(make_problem):
    X, y, domain = make_problem(n_target=60)
    options = {"cv": 3, "scoring": count_right}
    twins = {"a": LinearSVC(), "b": LinearSVC(C=1.1)}
    same = compare_methods(LinearSVC(), X, y, domain, methods=twins, **options)
    assert "All differences are within noise" in repr(same)
    flipped = np.where(domain == "source", 1 - y, y)
    methods = ["source only", "target only"]
    clear = compare_methods(LinearSVC(), X, flipped, domain, methods=methods, **options)
    assert (clear.best, clear.tied_with_best, clear[1].verdict) == ("target only", (), "better")
    assert "clearly above the others" in repr(clear)
    gain, low, high = clear.difference("target only", "source only")
    assert clear.difference("source only", "target only") == (-gain, -high, -low)


def test_names_stay_text_and_results_pickle(make_problem, tmp_path):
    names = ["<b>", "$x$", "=1+1", "a\x1b[2J"]
    methods = {name: Ridge(10**i) for i, name in enumerate(names)}
    X, y, domain = make_problem(n_classes=0)
    domain = np.where(domain == "target", "<i>", "old")
    options = {"cv": 2, "scoring": "neg_mean_absolute_error", "target_domain": "<i>"}
    comparison = compare_methods(Ridge(), X, y, domain, methods=methods, **options)
    page = comparison._repr_html_()
    assert "&lt;b&gt;" in page
    assert not any(
        raw in page + repr(comparison).replace("<", "") for raw in ("<b>", "<i>", "\x1b")
    )
    assert "$x$" not in page
    comparison.to_csv(tmp_path / "table.csv")
    rows = list(csv.DictReader((tmp_path / "table.csv").read_text("utf-8").splitlines()))
    assert [row["method"] for row in rows[:3]] == ["<b>", "$x$", "'=1+1"]
    assert float(rows[2]["score"]) == comparison["=1+1"].score < 0
    assert comparison.to_frame()["method"].tolist() == names
    assert repr(pickle.loads(pickle.dumps(comparison))) == repr(comparison)


@pytest.mark.filterwarnings("ignore:The groups parameter")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": StandardScaler()}, "classifier or regressor"),
        ({"estimator": LinearSVC}, "classifier or regressor"),
        ({"estimator": LinearSVC(C=-1), "methods": ["EA", "auto"]}, "'C' parameter"),
        ({"estimator": make_pipeline(EasyAdapt(), LinearSVC())}, "adapts already"),
        ({"estimator": GridSearchCV(EasyAdaptClassifier(), {})}, "Pass a plain learner"),
        ({"estimator": Pooled(LinearSVC(), target_domain="a"), "target_domain": "b"}, "disagrees"),
        ({"sample_domain": None}, "needs each row's domain"),
        ({"sample_domain": "target"}, "nothing to adapt from"),
        ({"sample_domain": ["source", "target"]}, "length 2"),
        ({"X": np.full((84, 5), np.nan)}, "NaN"),
        ({"methods": "EA"}, "list of names"),
        ({"methods": ["ea"]}, "must be one of 'source only'"),
        ({"methods": []}, "empty"),
        ({"methods": ["EA", ("EA", LinearSVC())]}, "twice"),
        ({"methods": [LinearSVC()]}, "a pair"),
        ({"methods": {"mine": Ridge()}}, "must be a classifier"),
        ({"methods": {"mine": Pooled(LinearSVC(), target_domain="source")}}, "target_domain"),
        ({"reference": "EA"}, "reference must be one of"),
        ({"estimator": DecisionTreeClassifier(), "reference": "EA++"}, "was not run"),
        ({"scoring": "neg_mean_gamma_deviance"}, "fitted, but the scoring failed"),
        ({"X": ["a text", "another"] * 42}, "Put a vectoriser"),
        ({"scoring": ["accuracy"]}, "one scorer"),
        ({"scoring": accuracy_score}, "make_scorer"),
        ({"scoring": make_scorer(lambda *_: np.nan)}, "undefined"),
        ({"confidence": 95}, "confidence"),
        ({"cv": 1}, "cv must be"),
        ({"cv": 25}, "Lower n_splits"),
        ({"cv": "5"}, "cv must be"),
        ({"cv": []}, "no splits"),
        ({"cv": KFold(2)}, "not labelled rows of the target"),
        ({"cv": (np.arange(50), np.arange(50, 60))}, "single split"),
        ({"cv": [(np.arange(51), np.arange(50, 60))]}, "trains on"),
        ({"cv": [(np.arange(50), [70])]}, "not labelled rows of the target"),
        ({"cv": [(np.arange(50), [-30])]}, "row positions"),
        ({"cv": [(np.arange(84) < 50, np.arange(84) == 55)]}, "mask"),
    ],
)
def test_bad_input_names_its_cause(make_problem, options, message):
    X, y, domain = make_problem()
    good = {"estimator": LinearSVC(), "X": X, "y": y, "sample_domain": domain}
    with pytest.raises(ValueError, match=message):
        compare_methods(**good | TWO | options)
