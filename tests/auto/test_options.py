"""Raw text, several labels, odd columns, and what the parameters of AutoAdapt promise."""

import pickle
from contextlib import ExitStack

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import balanced_accuracy_score, f1_score

from benchmarks.suite._tasks import draw
from benchmarks.suite._text_rivals import plain_pipeline
from easyadapt import (
    AutoAdaptClassifier,
    AutoAdaptRegressor,
    EnsembleAdaptClassifier,
    EnsembleAdaptRegressor,
    stack_domains,
)
from easyadapt.auto._linear import _families, _member
from easyadapt.auto._stacking import Scoring
from easyadapt.datasets import make_reviews
from easyadapt.model_selection import compare_methods, cross_val_predict_target


def fit(X, y, domain, chosen=None, **settings):
    return AutoAdaptClassifier(**settings).fit(X, y, sample_domain=domain, chosen=chosen)


@pytest.fixture(scope="module")
def reviews():
    texts, labels = make_reviews(900, domain="books", random_state=0)
    source = make_reviews(250, domain="kitchen", random_state=0)
    stacked = stack_domains(
        source=source, target=(texts[:60], labels[:60]), unlabeled=texts[60:300]
    )
    return *stacked, (texts[300:], labels[300:])


def topics(n_rows, seed, words=("猫が好き", "ฉันรักหมา", "🐟🐟", "मछली")):
    """Texts in several scripts, without spaces, and which of the words each holds."""
    rng = np.random.default_rng(seed)
    holds = rng.random((n_rows, len(words))) < 0.3
    noise = rng.choice(list("天地玄黄宇宙洪荒"), (n_rows, 4))
    return [
        "".join([*own, *np.array(words)[row]]) for own, row in zip(noise, holds, strict=True)
    ], holds


def gaussians(n_rows, seed=0, offset=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    truth = expit(2 * X[:, 0] + offset)
    return X, (rng.random(n_rows) < truth).astype(int), truth


def test_raw_text_gives_one_linear_model_in_named_features(reviews):
    texts, y, domain, test = reviews
    model = fit(texts, y, domain)
    labeled = ~np.isnan(y)
    plain = plain_pipeline().fit(np.array(texts)[labeled], y[labeled])
    assert model.score(*test) > plain.score(*test)
    new = [*test[0][:5], "", None, "great " * 200_000]
    features = model.preprocessor_.transform(new)
    assert_allclose(model.decision_function(new), features @ model.coef_[0] + model.intercept_)
    assert len(model.preprocessor_.get_feature_names_out()) == model.coef_.shape[1]

    frame = pd.DataFrame({"review": texts, "shop": domain})
    by_column = AutoAdaptClassifier(domain_column="shop").fit(frame, y)
    assert_array_equal(
        pickle.loads(pickle.dumps(by_column)).predict_proba(new), model.predict_proba(new)
    )


def test_the_regressor_reads_scripts_without_spaces():
    (texts, holds), (new, truth) = topics(200, 0), topics(100, 1)
    model = AutoAdaptRegressor().fit(
        texts, holds @ [1, 2, 3, 4], sample_domain=np.repeat([1, -1], 100)
    )
    assert model.score(new, truth @ [1, 2, 3, 4]) > 0.9


@pytest.mark.parametrize("n_labels", [2, 4])
def test_several_labels_per_row(n_labels):
    (texts, holds), (new, truth) = topics(260, 0), topics(100, 1)
    y = np.where(np.arange(260)[:, None] < 200, holds[:, :n_labels], np.nan)
    model = fit(texts, y, np.repeat([1, -1], [150, 110]))
    assert np.mean(model.predict(new) == truth[:, :n_labels]) > 0.98
    assert_array_equal(model.predict_proba(new) > 0.5, model.predict(new))


@pytest.mark.parametrize("scoring", ["balanced_accuracy", "f1_macro"])
def test_a_label_that_never_varies_is_predicted_so(scoring):
    (texts, holds), new = topics(200, 0), topics(100, 1)[0]
    y = np.c_[holds[:, 0], np.zeros(200), np.ones(200)]
    predicted = fit(texts, y, np.repeat([1, -1], [150, 50]), scoring=scoring).predict(new)
    assert_array_equal(predicted[:, 1:], [[0, 1]] * 100)


def test_labels_in_another_order_are_not_scored():
    texts, holds = topics(200, 0)
    y = pd.DataFrame(holds[:, :2], columns=["bill", "post"])
    model = fit(texts, y, np.repeat([1, -1], [150, 50]))
    assert model.score(texts, y) == model.score(texts, y.to_numpy())
    with pytest.raises(ValueError, match="another order"):
        model.score(texts, y[["post", "bill"]])


@pytest.mark.parametrize("y", [[["a"], ["a", "b"]], [{"a"}, {"b"}], [[0, 1], None]])
def test_lists_of_tags_are_sent_to_the_binarizer(y):
    with pytest.raises(ValueError, match="MultiLabelBinarizer"):
        stack_domains(source=(["x", "y"], y), unlabeled=["z"])
    with pytest.raises(ValueError, match="MultiLabelBinarizer"):
        fit(["x", "y"], y, [1, -1])


def test_one_row_as_a_series_is_not_read_as_two_texts():
    texts, holds = topics(60, 0)
    X = pd.DataFrame({"text": texts, "site": np.repeat(["source", "target"], 30)})
    model = AutoAdaptClassifier(domain_column="site").fit(X, holds[:, 0])
    assert len(model.predict(X["text"][:2])) == 2
    with pytest.raises(ValueError, match="one row as a Series"):
        model.predict(X.iloc[-1])


@pytest.mark.parametrize("estimator", [AutoAdaptClassifier, EnsembleAdaptClassifier])
def test_raw_text_is_read_alike_when_transformers_are_set_to_give_frames(estimator):
    (texts, holds), domain = topics(60, 0), np.repeat([1, -1], 30)
    expected = estimator().fit(texts, holds[:, 0], sample_domain=domain).predict_proba(texts)
    with config_context(transform_output="pandas"):
        model = estimator().fit(texts, holds[:, 0], sample_domain=domain)
        assert_allclose(model.predict_proba(texts), expected)


class Oracle:
    """An encoder whose vectors hold a label that the words do not."""

    def __init__(self, labels):
        self.labels, self.asked = labels, []

    def encode(self, texts):
        self.asked += texts
        rows = [int(text.split()[0][1:]) for text in texts]
        noise = [np.random.default_rng(row).normal(size=8) for row in rows]
        return np.array(noise) + 2 * self.labels[rows, None]


@pytest.mark.parametrize(("n_classes", "n_words"), [(2, 0), (2, 80), (3, 0)])
def test_an_encoder_adds_what_the_words_lack_and_sees_each_text_once(n_classes, n_words):
    y = np.random.default_rng(0).integers(n_classes, size=300)
    texts = [f"t{i}" + "".join(f" word{j}" for j in range(n_words)) for i in range(300)]
    domain, encoder = np.repeat([1, -1], 100), Oracle(y)
    model = AutoAdaptClassifier(encoder=encoder)
    cross_val_predict_target(model, texts[:200], y[:200], domain, cv=2)
    assert model.fit(texts[:200], y[:200], sample_domain=domain).score(texts[200:], y[200:]) > 0.9
    assert sorted(encoder.asked) == sorted(texts)
    with pytest.raises(ValueError, match="one column of text"):
        model.fit(np.eye(200), y[:200], sample_domain=domain)


@pytest.mark.parametrize("backend", ["threading", "loky", "dask"])
def test_the_result_does_not_depend_on_the_workers(reviews, backend):
    texts, y, domain, _ = reviews
    X = TfidfVectorizer(min_df=3).fit_transform(texts)
    alone = fit(X, y, domain)
    with ExitStack() as stack:
        if backend == "dask":
            from distributed import Client

            stack.enter_context(Client(processes=False, n_workers=1, dashboard_address=None))
        stack.enter_context(joblib.parallel_config(backend=backend))
        together = fit(X, y, domain, n_jobs=2)
    assert_allclose(together.coef_, alone.coef_, rtol=1e-9, atol=1e-12)
    assert together.decisions_ == alone.decisions_


def test_only_verbose_draws_a_bar(make_problem, capsys):
    fit(*make_problem())
    assert capsys.readouterr() == ("", "")
    fit(*make_problem(), verbose=1)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("scoring", "metric"),
    [
        ("balanced_accuracy", balanced_accuracy_score),
        ("f1_macro", lambda *p: f1_score(*p, average="macro")),
    ],
)
def test_scoring_moves_the_predictions_and_not_the_probabilities(scoring, metric):
    (X, y, _), (new, truth, _) = gaussians(600, 0, -3.5), gaussians(5000, 1, -3.5)
    plain, moved = (fit(X, y, np.repeat([1, -1], 300), scoring=s) for s in (None, scoring))
    assert_allclose(moved.predict_proba(new), plain.predict_proba(new), atol=1e-9)
    assert_array_equal(plain.predict(new), plain.predict_proba(new).argmax(axis=1))
    assert_array_equal(moved.predict(new), new @ moved.coef_[0] + moved.intercept_ > 0)
    assert metric(truth, moved.predict(new)) > metric(truth, plain.predict(new)) + 0.01


def test_absolute_errors_call_for_the_median():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    y = X[:, 0] + rng.exponential(size=1000)
    for scoring, middle in (None, 1), ("neg_mean_absolute_error", np.log(2)):
        model = AutoAdaptRegressor(scoring=scoring).fit(X, y, sample_domain=np.repeat([1, -1], 500))
        assert model.intercept_ == pytest.approx(middle, abs=0.1)
    with pytest.raises(ValueError, match="scoring must be one of"):
        AutoAdaptRegressor(scoring="accuracy").fit(X, y, sample_domain="target")


def test_chosen_rows_bend_neither_the_shares_nor_the_calibration():
    X, y, truth = gaussians(6000, 0, -1.5)
    hard = 600 + np.argsort(np.abs(truth[600:] - 0.5))[:400]
    rows, domain = np.r_[:600, hard], np.repeat([1, -1], [400, 600])
    model = fit(X[rows], y[rows], domain, chosen=np.arange(1000) >= 600)
    assert model.class_prior_[1] == pytest.approx(y[400:600].mean(), abs=0.005)
    assert np.abs(model.predict_proba(X)[:, 1] - truth).mean() < 0.05
    with pytest.warns(UserWarning, match="cannot be estimated"):
        fit(X[rows], y[rows], domain, chosen=domain == -1)


def test_an_error_that_was_not_measured_is_not_reported(reviews):
    texts, y, domain, _ = reviews
    model = fit(texts, np.where(domain == "target", np.nan, y), domain)
    for record in model.candidates_:
        assert np.isnan(record["held_out_error"]) == record["self_trained"]
    assert model.decisions_[-1].endswith("Its error was not measured.")
    assert "label at least 10" in model.decisions_[-2]
    "".join(model.decisions_).encode("ascii")


def test_a_solver_that_stops_short_is_reported(make_problem, monkeypatch):
    monkeypatch.setattr(_member, "_MAX_ITER", 1)
    X = sparse.random(200, 300, 0.1, random_state=0, format="csr")
    with pytest.warns(ConvergenceWarning):
        model = AutoAdaptRegressor().fit(
            X, X @ np.arange(300), sample_domain=np.repeat([1, -1], 100)
        )
    assert any("did not converge" in sentence for sentence in model.decisions_)


@pytest.mark.parametrize("odd", ["count", "signed", "timestamp", "wild row"])
def test_one_odd_column_or_row_beside_words_does_no_harm(reviews, odd):
    texts, y, domain, (new, truth) = reviews
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=2).fit(texts).transform([*texts, *new])
    noise = np.random.default_rng(0).normal(size=(words.shape[0], 1))
    columns = {
        "count": 200 * np.exp(noise),
        "signed": 1000 * noise,
        "timestamp": 1.7e9 + 1e6 * noise,
    }
    if odd in columns:
        X = sparse.hstack([words, columns[odd]], format="csr")
    else:
        X = sparse.diags(np.where(np.arange(words.shape[0]) == 400, 1e6, 1)).tocsr() @ words
    plain, harmed = (fit(M[: len(y)], y, domain).score(M[len(y) :], truth) for M in (words, X))
    assert harmed > plain - 0.025


@pytest.mark.parametrize("row", [5, 320, 450])  # source, labelled target, unlabelled
def test_a_code_for_a_gap_is_named_and_does_no_harm(row):
    X, _, _ = gaussians(1000)
    truth, X = X[:, 0] + X[:, 1] > 0, X * [1, 0.01, 1000, 1]
    X[row, 1] = 999_999
    model = fit(
        X[:500], np.where(np.arange(500) < 400, truth[:500], np.nan), np.repeat([1, -1], [300, 200])
    )
    assert model.score(X[500:], truth[500:]) > 0.95
    assert "1 row held a value far beyond" in model.decisions_[0]


@pytest.mark.parametrize("marked", ["class", "target"])
def test_large_values_that_mark_a_class_or_a_domain_are_kept(marked):
    X, rare = gaussians(1000)[0], np.arange(1000) >= 975
    X[rare, 1] += 500
    y = rare if marked == "class" else (X[:, 0] > 0) ^ rare
    domain = np.where(rare if marked == "target" else np.arange(1000) % 2, -1, 1)
    model = fit(X, y, domain)
    assert not any("far beyond" in sentence for sentence in model.decisions_)
    assert model.score(X[rare], y[rare], sample_domain=domain[rare]) > 0.85


@pytest.mark.parametrize("copies", ["chosen", "without a target"])
def test_copies_do_not_flatter_the_held_out_error(copies):
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.normal(size=(60, 80)), (3, 1)), np.tile(rng.integers(2, size=60), 3)
    if copies == "chosen":
        model = fit(X, y, "target", chosen=np.arange(180) >= 60)
    else:
        model = fit(X, y, np.arange(180) % 2)
    assert min(record["held_out_error"] for record in model.candidates_) > 0.25


@pytest.mark.parametrize("n_source", [0, 20, 200])
def test_a_preprocessor_that_needs_labels_never_sees_the_held_out_rows(n_source):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n_source + 120, 2000)), rng.integers(2, size=n_source + 120)
    model = fit(X, y, np.repeat([1, -1], [n_source, 120]), preprocessor=SelectKBest(k=30))
    assert min(record["held_out_error"] for record in model.candidates_) > 0.33  # all is noise


@pytest.mark.parametrize("estimator", [AutoAdaptClassifier, EnsembleAdaptClassifier])
def test_f1_is_about_the_same_class_whatever_it_is_called(estimator):
    (X, y, _), new = gaussians(400, 0, -3), gaussians(500, 1)[0]
    domain, found = np.repeat([1, -1], 200), []
    for names in ["ok", "fraud"], ["no", "Yes"]:
        model = estimator(scoring="f1").fit(X, np.array(names)[y], sample_domain=domain)
        assert model.pos_label_ == names[1]
        assert any(repr(names[1]) in sentence for sentence in model.decisions_)
        assert np.mean(model.predict(new) == names[1]) > np.mean(
            model.predict_proba(new)[:, list(model.classes_).index(names[1])] > 0.5
        )
        found.append(model.predict(new) == names[1])
    assert np.mean(np.ptp(np.array(found, int), axis=0)) < 0.06
    model.set_params(pos_label="NO").fit(X, np.array(names)[y], sample_domain=domain)
    assert model.pos_label_ == "no"


def test_a_comparison_picks_the_positive_class_once_for_all_folds(monkeypatch):
    X, told, read = gaussians(81)[0], [], Scoring.read.__func__
    y = np.array(["cat", "dog"] * 40 + ["dog"])  # folds differ in which is the rarer
    monkeypatch.setattr(Scoring, "read", classmethod(lambda *a: told.append(a[3]) or read(*a)))
    model, domain = AutoAdaptClassifier(scoring="f1"), np.repeat([1, -1], [40, 41])
    assert "the class 'cat'" in str(compare_methods(model, X, y, domain, methods=["auto"]))
    assert told == ["cat"] * 5


@pytest.mark.parametrize("estimator", [AutoAdaptRegressor, EnsembleAdaptRegressor])
@pytest.mark.parametrize("row", [5, 130])
def test_one_wild_outcome_is_named_and_does_no_harm(estimator, row):
    X = gaussians(400)[0]
    y = np.where(np.arange(400) == row, 123456, X[:, 0])
    model = estimator().fit(X[:160], y[:160], sample_domain=np.repeat([1, -1], [120, 40]))
    assert model.score(X[160:], y[160:]) > 0.9
    assert any("123456" in sentence for sentence in model.decisions_)


def test_numbers_held_as_strings_are_numbers():
    x = np.random.default_rng(0).normal(size=(60, 1))
    model = AutoAdaptRegressor().fit(
        x.astype(str), 3 * x[:, 0], sample_domain=np.repeat([1, -1], 30)
    )
    assert_allclose(model.coef_, [3], atol=0.01)


def test_an_encoder_too_wide_for_the_closed_forms(monkeypatch):
    monkeypatch.setattr(_families, "_MOST_EMBEDDINGS", 4)
    y, texts = np.random.default_rng(0).integers(3, size=300), [f"t{i}" for i in range(300)]
    model = fit(texts[:200], y[:200], np.repeat([1, -1], 100), encoder=Oracle(y))
    assert model.score(texts[200:], y[200:]) > 0.85


def test_on_real_messages_it_halves_the_plain_pipelines_error(data_home):
    split = draw("spam", "sms", 0, data_home=data_home)
    plain = plain_pipeline().fit(split.X[split.labeled], split.y[split.labeled])
    ours = fit(split.X, split.y, split.sample_domain)
    errors = [1 - model.score(split.X_test, split.y_test) for model in (ours, plain)]
    assert errors[0] < errors[1] / 2
