"""Learning from imperfect labellers beside a few gold labels."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import easyadapt as ea
from easyadapt import pabi
from easyadapt._core import read_rows
from easyadapt.auto._stacking import Labels, _weak_supervision, weak_log_likelihood
from easyadapt.labeling import flag_threshold, review_threshold, suggest_labels
from easyadapt.model_selection import (
    compare_methods,
    cross_val_predict_target,
    target_learning_curve,
)
from easyadapt.model_selection._rivals import NativeSVC

N, N_GOLD = 700, 40
NAMES = np.array(["cat", "dog", "oak"], dtype=object)
RNG = np.random.default_rng(0)
ALL = RNG.normal(size=(N + 1500, 24))
TRUTH = (ALL @ RNG.normal(size=(24, 3))).argmax(axis=1)
X, X_NEW, Y_NEW = ALL[:N], ALL[N:], NAMES[TRUTH[N:]]
Y = np.where(np.arange(N) < N_GOLD, NAMES[TRUTH[:N]], None)


def labeller(accuracy, coverage=1.0, seed=1, names=NAMES):
    rng = np.random.default_rng(seed)
    said = np.where(rng.random(N) < accuracy, TRUTH[:N], (TRUTH[:N] + rng.integers(1, 3, N)) % 3)
    return np.where(rng.random(N) < coverage, np.array(names, dtype=object)[said], None)


def error(weak, y=Y, model=None):
    model = (model or ea.AutoAdaptClassifier()).fit(X, y, sample_domain="target", weak_labels=weak)
    return 1 - model.score(X_NEW, Y_NEW)


@pytest.fixture(scope="module")
def gold_only():
    return error(None)


@pytest.mark.parametrize(
    "weak",
    [
        labeller(0.8),
        labeller(0.8, names=NAMES[[1, 2, 0]]),
        labeller(0.85, names=[7, 8, 9]),
        np.column_stack([labeller(0.8, 0.4, seed) for seed in range(4)]),
        np.column_stack([labeller(0.8)] * 5 + [labeller(1 / 3, seed=5)]),
    ],
    ids=["one", "wrong names", "other classes", "abstaining", "copies and noise"],
)
def test_a_useful_labeller_cuts_the_error(weak, gold_only):
    assert error(weak) < 0.6 * gold_only


def test_coarser_classes_help_too(gold_only):
    assert error(labeller(1, names=["pet", "pet", "tree"])) < 0.85 * gold_only


@pytest.mark.parametrize("weak", [labeller(1 / 3), ["cat"] * N], ids=["random", "constant"])
def test_a_useless_labeller_changes_nothing(weak, gold_only):
    model = ea.AutoAdaptClassifier()
    assert error(weak, model=model) == gold_only
    assert any("weak labels showed no use" in sentence for sentence in model.decisions_)


@pytest.mark.parametrize(
    "model",
    [
        ea.EnsembleAdaptClassifier(),
        ea.ModelAdaptClassifier(LogisticRegression().fit(X_NEW[:25], Y_NEW[:25])),
    ],
    ids=["table", "adapter"],
)
def test_the_other_classifiers_learn_from_them(model):
    assert error(labeller(0.85), model=model) > 0
    learnt = pickle.loads(pickle.dumps(model)).score(X_NEW, Y_NEW)
    assert 1 - learnt < 0.75 * error(None, model=model)


def test_beside_a_source_and_in_a_pipeline():
    stacked = np.r_[X_NEW[:60], X], np.r_[Y_NEW[:60], Y]
    given = {"sample_domain": ["old"] * 60 + ["target"] * N}
    errors = []
    for weak in None, np.r_[[None] * 60, labeller(0.85)]:
        pipeline = make_pipeline(FunctionTransformer(), ea.AutoAdaptClassifier())
        keywords = given | {"weak_labels": weak}
        pipeline.fit(*stacked, **{f"autoadaptclassifier__{k}": x for k, x in keywords.items()})
        errors.append(1 - pipeline.score(X_NEW[60:], Y_NEW[60:]))
    assert errors[1] < 0.75 * errors[0]


@pytest.mark.parametrize("y", [None, [None] * N], ids=["no y", "all missing"])
def test_without_gold_labels_it_is_the_majority_vote_and_quotes_no_error(y):
    weak = np.column_stack([labeller(0.75, 0.8, seed) for seed in range(3)])
    modes = [pd.Series(votes).mode() for votes in weak]
    majority = [mode[0] if len(mode) == 1 else None for mode in modes]
    model = ea.AutoAdaptClassifier()
    assert error(weak, y, model) == error(None, majority)
    assert np.isnan([candidate["held_out_error"] for candidate in model.candidates_]).all()
    assert np.isnan(model.labelers_[0]["accuracy"])
    assert "error rate" not in " ".join(model.decisions_)


def test_a_few_gold_labels_silence_a_labeller_that_they_contradict():
    y, weak = np.where(np.arange(N) < 8, Y, None), [labeller(0.9), *[labeller(0.0, seed=2)] * 2]
    assert error(np.column_stack(weak), y) == error(weak[0], y)


def test_each_labeller_is_described():
    weak = pd.DataFrame({"llm": labeller(0.8, 0.7), "coin": labeller(1 / 3, seed=3)})
    y = np.where(np.arange(N) < 400, NAMES[TRUTH[:N]], None)
    model = ea.AutoAdaptClassifier().fit(X, y, weak_labels=weak)
    (llm, coin), voted = model.labelers_, weak["llm"][:400].notna()
    test = binomtest(int((weak["llm"][:400] == y[:400]).sum()), int(voted.sum()))
    assert (llm["name"], llm["coverage"]) == ("llm", weak["llm"].notna().mean())
    assert llm["accuracy"] == pytest.approx(test.statistic)
    assert_allclose(llm["accuracy_interval"], test.proportion_ci(0.9, "wilson"))
    assert llm["informativeness"] == pytest.approx(pabi.partial_noisy_labels(0.3, 0.2, 3), abs=0.06)
    assert coin["informativeness"] < 0.05
    assert "'llm' votes on" in model.decisions_[0]
    assert " ".join(model.decisions_).count("error rate") == 1
    assert model.fit(X, y, sample_domain="target").labelers_ == []


def test_a_gold_rows_likelihood_is_that_of_a_fit_without_its_label():
    rows = read_rows(N, NAMES[TRUTH[:N]], None, task="classification", weak_labels=labeller(0.8))
    y = Labels.of(rows).y
    expected = weak_log_likelihood(rows, y, np.arange(N) > 0)[0]
    assert_allclose(weak_log_likelihood(rows, y, rows.labeled)[0], expected, atol=0.01)
    assert_allclose(np.sort(np.exp(expected)), [0.1, 0.1, 0.8], atol=0.06)


def test_no_fold_learns_the_labellers_errors_from_the_rows_that_it_tests(monkeypatch):
    seen, run = [], _weak_supervision._run_rounds

    def spoil_the_tested_rows(forms, support, labels, test):
        if test is None:
            return run(forms, support, labels, test)
        y = labels.rows.y.copy()
        y[test] = "cat"  # the gold rows come first
        rows = replace(labels.rows, y=y)
        seen.append(
            [run(forms, support, replace(labels, rows=r), test) for r in (labels.rows, rows)]
        )
        assert not labels.y[test].any()
        return seen[-1][0]

    monkeypatch.setattr(_weak_supervision, "_run_rounds", spoil_the_tested_rows)
    error(labeller(0.8))
    assert len(seen) == 5
    for clean, spoilt in seen:
        assert_allclose(clean, spoilt)


def test_any_container_and_mark_of_abstention_gives_the_same_votes():
    weak = labeller(0.8, 0.6)
    numbers = np.array([-1 if v is None else list(NAMES).index(v) for v in weak])

    def counts(weak, y=Y):
        rows = read_rows(N, y, None, task="classification", weak_labels=weak)
        return rows.weak.count(rows.classes).tolist()

    forms = [
        pd.Series(weak, dtype="category"),
        pl.DataFrame({"a": weak.tolist()}),
        [[v.upper() if v else ""] for v in weak],
        np.array([v or "N/A" for v in weak]),
    ]
    assert all(counts(form) == counts(weak) for form in forms)
    for form in numbers, np.where(numbers < 0, np.nan, numbers):
        assert counts(form, np.where(np.arange(N) < N_GOLD, TRUTH[:N], np.nan)) == counts(weak)


@pytest.mark.parametrize(
    ("weak", "message"),
    [
        (labeller(0.8)[1:], f"weak_labels.*{N - 1}"),
        (pd.DataFrame({"a": labeller(0.8), "mute": None}), "'mute' in weak_labels.*never votes"),
        (RNG.dirichlet([1, 1, 1], N), "look like probabilities"),
        ([f"because {i}" for i in range(N)], "free text or row ids"),
        (np.zeros((N, 2, 2)), "one column, or a column for each"),
    ],
)
def test_bad_weak_labels_are_named(weak, message):
    with pytest.raises(ValueError, match=message):
        ea.AutoAdaptClassifier().fit(X, Y, weak_labels=weak)


def test_what_cannot_learn_from_them_says_so():
    with pytest.raises(ValueError, match="for classification with one label per row"):
        ea.AutoAdaptRegressor().fit(X, X[:, 0], weak_labels=labeller(0.8))
    with pytest.raises(ValueError, match="LogisticRegression takes no weak_labels"):
        review_threshold(LogisticRegression(), X, Y, weak_labels=labeller(0.8))


def test_cwbpp_around_a_self_tuning_classifier_tests_on_gold_rows_alone():
    prior = ea.bootstrap.noisy_prior(labeller(0.8), NAMES, 0.2)
    model = ea.CWBPPClassifier(ea.AutoAdaptClassifier(), n_rounds=1)
    model.fit(X, Y, sample_domain="target", label_prior=prior)
    assert f"on {N_GOLD} held-out target rows" in " ".join(model.estimator_.decisions_)


def test_the_tools_take_them(monkeypatch):
    seen, fit, weak = [], ea.AutoAdaptClassifier.fit, labeller(0.9)

    def record(self, X, y, *, sample_domain=None, weak_labels=None):
        seen.append(weak_labels)
        if weak_labels is not None:  # each row has kept its vote
            rows = np.abs(X[:, None, 0] - ALL[:N, 0]).argmin(axis=1)
            assert weak_labels[:, 0].tolist() == weak[rows].tolist()
        return fit(self, X[:60], y[:60], sample_domain="target")

    monkeypatch.setattr(ea.AutoAdaptClassifier, "fit", record)
    n_pooled, pool = [], NativeSVC.fit
    monkeypatch.setattr(NativeSVC, "fit", lambda m, X, y: n_pooled.append(len(y)) or pool(m, X, y))
    model, given = ea.AutoAdaptClassifier(), {"weak_labels": weak}
    comparison = compare_methods(model, X, Y, cv=2, **given)
    assert [score.method for score in comparison] == ["gold only", "pooled", "auto", "constant"]
    assert n_pooled == [N - N_GOLD // 2] * 2
    assert [votes is None for votes in seen] == [True, False] * 2
    target_learning_curve(model, X, Y, cv=2, n_labels=[15], methods=["auto"], **given)
    cross_val_predict_target(model, X, Y, cv=2, **given)
    review_threshold(model, X, Y, **given)
    flag_threshold(model, X, Y, pos_label="cat", recall=0.8, **given)
    assert [votes is None for votes in seen[4:]] == [False] * 14


def test_suggestions_lean_to_the_rows_that_the_labellers_dispute():
    model, weak = (
        ea.AutoAdaptClassifier().fit(X[:200], NAMES[TRUTH[:200]], sample_domain="target"),
        labeller(0.9),
    )
    is_disputed = model.predict(X) != weak
    plain, informed = (suggest_labels(model, X, 40, weak_labels=w) for w in (None, weak))
    assert is_disputed[informed].mean() > is_disputed[plain].mean() + 0.15
