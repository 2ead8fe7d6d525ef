"""Adapting a model that is already fitted, and serving many customers from one."""

import io
import pickle
from collections import Counter

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import skops.io
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

import easyadapt as ea
from easyadapt import ModelAdaptClassifier, ModelAdaptRegressor
from easyadapt.datasets import make_reviews
from easyadapt.labeling import flag_threshold, review_threshold, suggest_labels
from easyadapt.model_selection import (
    compare_methods,
    cross_val_predict_target,
    make_domain_scorer,
    target_learning_curve,
)

NAMES = np.array(["a", "b", "c"])


def table(n, seed, shift=0.0):
    """Twelve columns, and an outcome that in the target also follows the last."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 12)), columns=[f"x{i}" for i in range(12)])
    return X, X.to_numpy() @ np.r_[np.ones(11) / 2, shift] + shift + 0.3 * rng.normal(size=n)


def graded(outcomes):
    return NAMES[np.digitize(outcomes, [-0.7, 0.7])]


(X_OLD, Y_OLD), (X, Y), (X_NEW, Y_NEW) = table(1500, 0), table(80, 1, 0.7), table(1500, 2, 0.7)
REGRESSOR = LinearRegression().fit(X_OLD, Y_OLD)
CLASSIFIER = LogisticRegression().fit(X_OLD, graded(Y_OLD))


class Service:
    """Offers the methods that it is given, and logs each call's rows."""

    def __init__(self, **methods):
        self.calls = []
        for name, method in methods.items():
            setattr(self, name, self.logged(method) if callable(method) else method)

    def logged(self, method):
        return lambda X: (self.calls.append(X), method(X))[1]


@pytest.fixture(scope="module")
def reviews():
    source = make_pipeline(TfidfVectorizer(), LogisticRegression())
    texts, labels = make_reviews(900, domain="books", random_state=0)
    y = np.where(np.arange(400) < 60, labels[:400], np.nan)
    source.fit(*make_reviews(400, domain="kitchen", random_state=0))
    return source, texts[:400], y, texts[400:], labels[400:]


@pytest.fixture(scope="module")
def adapter():
    return ModelAdaptClassifier(CLASSIFIER).fit(X, graded(Y))


def test_on_a_table_it_beats_the_source_model_and_the_target_alone(adapter):
    alone = ea.EnsembleAdaptClassifier().fit(X, graded(Y), sample_domain="target")
    ours, *others = (
        log_loss(graded(Y_NEW), own.predict_proba(X_NEW)) for own in (adapter, CLASSIFIER, alone)
    )
    assert ours < 0.85 * min(others)
    assert adapter.class_mapping_ == {name: {name: 1.0} for name in "abc"}


@pytest.mark.parametrize("factor", [1, -1, 1000])
def test_numbers_in_any_unit_are_corrected_and_get_intervals(factor):
    source = Service(predict=lambda X: factor * REGRESSOR.predict(X))
    model = ModelAdaptRegressor(source).fit(X, Y)
    assert root_mean_squared_error(Y_NEW, model.predict(X_NEW)) < 0.4  # the noise is 0.3
    low, high = model.predict_interval(X_NEW).T
    assert 0.83 < np.mean((low <= Y_NEW) & (high >= Y_NEW)) < 0.97


def test_on_text_the_unlabelled_rows_carry_the_answers_into_the_targets_words(reviews):
    source, texts, y, new, truth = reviews
    with_pool = ModelAdaptClassifier(source).fit(texts, y)
    without = ModelAdaptClassifier(source).fit(texts[:60], y[:60])
    assert with_pool.score(new, truth) > max(own.score(new, truth) for own in (source, without))
    assert any(own["self_trained"] and own["weight"] for own in with_pool.candidates_)


def test_numbers_from_text_gain_the_targets_own_words():
    rng = np.random.default_rng(0)
    counts = rng.random((1500, 150)) < 0.05
    counts[:, 0] = rng.random(1500) < 0.5
    texts = [" ".join(f"w{word}" for word in np.flatnonzero(row)) for row in counts]
    shared = counts @ rng.normal(size=150)
    source = make_pipeline(TfidfVectorizer(norm=None), Ridge()).fit(texts[:900], shared[:900])
    y = shared + 3 * counts[:, 0]
    model = ModelAdaptRegressor(source).fit(texts[900:1000], y[900:1000])
    assert root_mean_squared_error(y[1000:], model.predict(texts[1000:])) < 1.2  # a shift gives 1.5


@pytest.mark.parametrize("y", [None, [None] * 80, ["b"] + [None] * 79], ids=["no y", "gaps", "one"])
def test_without_labels_it_predicts_as_the_source_model(y):
    model = ModelAdaptClassifier(CLASSIFIER).fit(X, y)
    assert_allclose(model.predict_proba(X_NEW), CLASSIFIER.predict_proba(X_NEW), atol=1e-4)
    assert len(set(suggest_labels(model, X, 5))) == 5
    numbers = ModelAdaptRegressor(REGRESSOR).fit(X, None)
    assert_allclose(numbers.predict(X_NEW), REGRESSOR.predict(X_NEW))
    with pytest.raises(ValueError, match="held-out target rows"):
        numbers.predict_interval(X)


def test_labels_of_one_class_keep_the_source_models_others():
    rows = np.flatnonzero(graded(Y) == "c")[:4]
    model = ModelAdaptClassifier(CLASSIFIER).fit(X.iloc[rows], ["C"] * 4)
    assert model.classes_.tolist() == ["C", "a", "b"]
    assert np.mean(np.char.lower(model.predict(X_NEW)) == CLASSIFIER.predict(X_NEW)) > 0.9


def test_a_useless_model_gives_the_target_alone_and_a_reversed_one_helps():
    noise = np.random.default_rng(0).dirichlet(np.ones(3), 80)
    useless = Service(predict_proba=lambda X: noise, classes_=NAMES)
    model = ModelAdaptClassifier(useless).fit(X, graded(Y))
    alone = ea.EnsembleAdaptClassifier().fit(X, graded(Y), sample_domain="target")
    assert_allclose(model.predict_proba(X_NEW), alone.predict_proba(X_NEW))
    assert len(useless.calls) == 1
    assert any("left out" in sentence for sentence in model.decisions_)

    backwards = Service(predict_proba=CLASSIFIER.predict_proba, classes_=NAMES[::-1])
    model = ModelAdaptClassifier(backwards).fit(X, graded(Y))
    assert model.score(X_NEW, graded(Y_NEW)) > alone.score(X_NEW, graded(Y_NEW))


def numbered():
    return X_OLD, np.searchsorted(NAMES, graded(Y_OLD))


@pytest.mark.parametrize(
    "make",
    [
        lambda: LinearSVC().fit(X_OLD, graded(Y_OLD)),
        lambda: XGBClassifier(n_estimators=40, n_jobs=1).fit(*numbered()),
        lambda: LGBMClassifier(n_estimators=40, verbose=-1, n_jobs=1).fit(*numbered()).booster_,
        lambda: Service(predict=lambda X: CLASSIFIER.predict(X).tolist()),
        lambda: Service(predict_proba=lambda X: CLASSIFIER.predict_proba(X).tolist()),
        lambda: Service(
            predict_proba=lambda X: pd.DataFrame(CLASSIFIER.predict_proba(X), columns=NAMES)[
                ["c", "a", "b"]
            ]
        ),
        lambda: REGRESSOR,
        lambda: make_pipeline(
            ea.AutoAdaptClassifier().fit(
                X_OLD[:300], graded(Y_OLD[:300]), sample_domain=np.arange(300) % 3
            )
        ),
    ],
    ids=["scores", "numbered", "booster", "labels", "unnamed", "headers", "numbers", "no target"],
)
def test_any_kind_of_answer_serves(make):
    model = ModelAdaptClassifier(make()).fit(X, graded(Y))
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model.class_mapping_ is not None
    assert model.score(X_NEW, graded(Y_NEW)) > 0.69  # the commonest class has 0.5


@pytest.mark.parametrize("wrap", [list, pd.Series, lambda x: pl.DataFrame({"text": x})])
def test_each_distinct_row_is_asked_once_as_it_was_given(wrap):
    texts = [f"{'good' if i % 2 else 'bad'} item {i % 1200}" for i in range(1300)]
    texts += ["Good item 1", "good  item 1"]

    def cells(X):
        return list(X["text"] if hasattr(X, "columns") else X)

    source = Service(predict=lambda X: [int("good" in text.lower()) for text in cells(X)])
    y = [i % 2 for i in range(30)] + [None] * 1272
    ModelAdaptClassifier(source).fit(wrap(texts), y)
    assert Counter(text for call in source.calls for text in cells(call)) == Counter(set(texts))
    assert [len(call) for call in source.calls] == [1000, 202]
    assert {type(call) for call in source.calls} == {type(wrap(texts))}


def test_a_regressor_asks_about_labelled_rows_alone():
    source = Service(predict=REGRESSOR.predict)
    ModelAdaptRegressor(source).fit(X, np.where(np.arange(80) < 12, Y, np.nan))
    pd.testing.assert_frame_equal(pd.concat(source.calls), X[:12])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (LogisticRegression(), "a LogisticRegression, is not fitted"),
        ("model.joblib", "must be a fitted object with predict_proba"),
        (Service(predict=lambda X: 1 / 0), "a Service, failed in predict: ZeroDivisionError"),
        (Service(predict=lambda X: [0, 1]), r"was given 80 rows, but predict gave the shape"),
        (Service(predict=lambda X: [None] * len(X)), "gave NaN, infinity or nothing"),
        (Service(predict_proba=lambda X: np.full((len(X), 3), np.nan)), "gave NaN"),
        (Service(predict_proba=lambda X: np.ones((len(X), 3))), "not probabilities"),
        (Service(predict_proba=lambda X: ["a"] * len(X)), "must give numbers"),
        (
            Service(predict_proba=CLASSIFIER.predict_proba, classes_=[0, 1]),
            "each of its 2 classes, but predict_proba gave 3",
        ),
    ],
)
def test_a_faulty_source_model_is_named(source, message):
    model = ModelAdaptClassifier(source)
    with pytest.raises(ValueError, match=f"source_model.*{message}"):
        model.fit(X, graded(Y))
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_rows_of_several_domains_are_refused():
    model, domains = ModelAdaptClassifier(CLASSIFIER), np.arange(80) % 2
    for call in model.fit, lambda *data, **given: review_threshold(model, *data, **given):
        with pytest.raises(ValueError, match="adapted to one domain"):
            call(X, graded(Y), sample_domain=domains)
    assert model.fit(X, graded(Y), sample_domain="acme").target_domain_ == "acme"


def test_the_source_model_is_shared_and_left_as_it_is():
    source = make_pipeline(FunctionTransformer(), LinearSVC()).fit(X_OLD, graded(Y_OLD))
    before, model = pickle.dumps(source), ModelAdaptClassifier(source)
    search = GridSearchCV(
        make_pipeline(FunctionTransformer(), model),
        {"modeladaptclassifier__scoring": ["f1_macro"]},
        cv=2,
        scoring=make_domain_scorer(),
        error_score="raise",
    )
    assert search.fit(X, graded(Y)).best_estimator_[-1].source_model is source
    review_threshold(model, X[:9], graded(Y[:9]))  # seeds every part that it may
    assert pickle.dumps(source) == before
    with pytest.raises(ValueError, match="never changed"):
        model.set_params(source_model__linearsvc__C=2)


def test_a_comparison_shows_the_source_model_and_the_target_alone():
    comparison = compare_methods(ModelAdaptClassifier(CLASSIFIER), X, graded(Y), cv=2)
    assert comparison["source only"].score == pytest.approx(CLASSIFIER.score(X, graded(Y)))
    assert comparison["auto"].score > comparison["target only"].score > comparison["constant"].score
    curve = target_learning_curve(ModelAdaptRegressor(REGRESSOR), X, Y, n_labels=[0, 20], cv=2)
    assert curve.scores["auto"][0] == pytest.approx(curve.scores["source only"][0])

    stacked = ea.stack_domains(source=(X_OLD[:200], Y_OLD[:200]), target=(X, Y))
    methods = ["pooled", ("adapter", ModelAdaptRegressor(REGRESSOR))]
    assert compare_methods(Ridge(), *stacked, methods=methods, cv=2)["adapter"].verdict == "better"


def test_a_source_model_is_compared_only_where_it_names_the_targets_classes():
    X, y, model = X_NEW[:60], graded(Y_NEW[:60]), ModelAdaptClassifier(CLASSIFIER)
    for renamed in np.char.add("grade ", y), np.unique(y, return_inverse=True)[1]:
        comparison = compare_methods(model, X, renamed, cv=2)
        assert "none of the target's classes" in comparison["source only"].reason
        assert comparison.reference == "target only"
    respelt = compare_methods(model, X, np.char.upper(y), methods=["source only"], cv=2)
    assert respelt["source only"].score == pytest.approx(CLASSIFIER.score(X, y))


def test_thresholds_read_the_columns_of_classes_that_no_label_shows():
    rows, model = graded(Y_NEW[:40]) != "a", ModelAdaptClassifier(CLASSIFIER)
    X, y = X_NEW[:40][rows], graded(Y_NEW[:40])[rows]
    flags = flag_threshold(model, X, y, pos_label="c", recall=0.8)
    proba = model.fit(X, y).predict_proba(X)
    assert_array_equal(flags.is_flagged(proba), proba[:, 2] >= flags.threshold)
    held_out = cross_val_predict_target(model, X, y, cv=2, method="predict_proba")[1]
    assert_allclose(held_out.sum(axis=1), 1)


def test_groups_times_and_chosen_reach_the_folds():
    given = {"groups": np.arange(80) // 2, "times": np.arange(80), "chosen": np.arange(80) < 6}
    report = " ".join(ModelAdaptRegressor(REGRESSOR).fit(X, Y, **given).decisions_)
    assert all(words in report for words in ("share a group", "earlier labels", "6 chosen rows"))


def test_sparse_rows_get_linear_members(reviews):
    source, texts, y, new, truth = reviews
    X, X_new = (sparse.csr_array(source[0].transform(own)) for own in (texts, new))
    assert ModelAdaptClassifier(source[1]).fit(X, y).score(X_new, truth) > source.score(new, truth)


def test_adapters_in_one_file_share_their_source_model(adapter):
    file = io.BytesIO()
    joblib.dump({"one": adapter, "two": clone(adapter).fit(X, None)}, file)
    loaded = joblib.load(io.BytesIO(file.getvalue()))
    assert loaded["one"].source_model is loaded["two"].source_model
    assert_allclose(loaded["one"].predict_proba(X_NEW), adapter.predict_proba(X_NEW))


def test_a_part_is_saved_alone_and_joins_only_a_model_that_answers_alike(reviews):
    source, texts, y, new, _ = reviews
    model = ModelAdaptClassifier(source).fit([*texts[:-1], "Zebediah"], y)
    part = model.detach(new[:20])
    saved = pickle.dumps(part)
    others = [word for word in source[0].vocabulary_ if word not in " ".join([*texts, *new[:20]])]
    assert [
        word for word in [*others, "zebediah"] if len(word) > 7 and word.encode() in saved
    ] == []
    assert model.source_model is source

    file = skops.io.dumps(part)
    for part in pickle.loads(saved), skops.io.loads(file, skops.io.get_untrusted_types(data=file)):
        whole = part.attach(pickle.loads(pickle.dumps(source)))
        assert_allclose(whole.predict_proba(new), model.predict_proba(new))
    with pytest.raises(ValueError, match="is detached"):
        part.predict(new)
    with pytest.raises(ValueError, match=r"for \d+ of the 20 rows"):
        part.attach(clone(source).fit(*make_reviews(399, domain="kitchen", random_state=0)))
    with pytest.raises(ValueError, match="now has"):
        part.attach(Service(predict_proba=source.predict_proba, classes_=[1, 0]))
    with pytest.raises(NotFittedError):
        model.set_params(source_model=clone(source)).predict(new)


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_columns_and_headers_in_another_order_change_nothing(library, adapter):
    orders = iter([[0, 1, 2], [2, 0, 1], [1, 2, 0]])

    def by_position(X):
        answers, order = (
            CLASSIFIER.predict_proba(pd.DataFrame(np.asarray(X), columns=X_OLD.columns)),
            next(orders),
        )
        return pd.DataFrame(answers[:, order], columns=NAMES[order])

    model = ModelAdaptClassifier(Service(predict_proba=by_position))
    model.fit(library.DataFrame(X.to_dict("list")), graded(Y))
    turned = library.DataFrame(X_NEW.iloc[:, ::-1].assign(more=1).to_dict("list"))
    assert_allclose(model.predict_proba(turned), adapter.predict_proba(X_NEW))


@pytest.mark.parametrize("convert", [pd.DataFrame, pa.Table.from_pandas, pl.from_pandas])
def test_a_part_holds_no_level_that_its_rows_lack(convert):
    everyone = pd.DataFrame({"x": np.arange(21.0), "shop": ["mine"] * 20 + ["OTHER"]})
    mine = convert(everyone.astype({"shop": "category"})[:20])
    source = Service(predict=lambda X: 1e6 + np.asarray(X["x"]))
    part = ModelAdaptRegressor(source).fit(mine, None).detach(mine)
    assert b"OTHER" not in pickle.dumps(part)
    assert part.attach(source).predict(mine)[3] == 1e6 + 3
    with pytest.raises(ValueError, match="for 19 of the 20"):
        part.attach(Service(predict=lambda X: 1e6 - np.asarray(X["x"])))


def test_labels_keep_their_type_and_a_regression_on_them_is_cut_at_a_half():
    source = LinearRegression().fit(X_OLD, Y_OLD > 0)
    model = ModelAdaptClassifier(source).fit(X, [True] + [None] * 79)
    assert model.classes_.dtype == bool
    assert np.mean(model.predict(X_NEW) == (source.predict(X_NEW) > 0.5)) > 0.99


def test_intervals_for_later_rows_count_on_the_source_model():
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=160)
    X = pd.DataFrame({"x": rng.uniform(0, 100, 160), "day": days})
    y = 5 * np.sin(X["x"]) + rng.normal(0, 0.2, 160)
    wave = make_pipeline(make_column_transformer((FunctionTransformer(np.sin), ["x"])), Ridge())
    model = ModelAdaptRegressor(wave.fit(X, y)).fit(X[:60], y[:60])
    low, high = model.predict_interval(X[60:]).T
    assert any("forward in time" in sentence for sentence in model.decisions_)
    assert np.mean((low < y[60:]) & (y[60:] < high)) > 0.8
    assert np.mean(high - low) < 2
