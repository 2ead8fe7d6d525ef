"""Rows that belong together flatter no estimate, whether they are declared or have to be found."""

from itertools import combinations, pairwise
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import easyadapt as ea
from easyadapt._resampling import find_related
from easyadapt._resampling._related import link_near_copies
from easyadapt.baselines import Pooled
from easyadapt.datasets import make_reviews
from easyadapt.labeling import review_threshold, suggest_labels
from easyadapt.model_selection import (
    TargetKFold,
    column_shifts,
    compare_methods,
    cross_val_predict_target,
    target_learning_curve,
)
from easyadapt.pabi import rank_sources

PERSON = np.repeat(np.arange(80), 6)
DOMAIN = np.where(PERSON < 40, "source", "target")


def panel(seed=0, n_people=80):
    """Rows of one person are alike, and their outcomes too, for no reason that the columns give."""
    rng, person = np.random.default_rng(seed), np.repeat(np.arange(n_people), 6)
    X = rng.normal(size=(n_people, 4))[person] + 0.02 * rng.normal(size=(len(person), 4))
    return X, X[:, 0] + 2 * rng.normal(size=n_people)[person] + 0.2 * rng.normal(size=len(X))


def related_in(X, domains=None):
    everyone = np.ones(len(X), dtype=bool)
    domains = np.zeros(len(X), dtype=int) if domains is None else domains
    return find_related(X, domains, None, everyone, everyone)[0].tolist()


# Declared


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("given", [["groups"], ["times"], ["groups", "times"]])
def test_no_fold_trains_on_a_tested_group_or_on_the_future(seed, given):
    rng = np.random.default_rng(seed)
    X, domain = rng.normal(size=(300, 2)), rng.choice(["source", "target"], 300)
    y = np.where((domain == "target") & (rng.random(300) < 0.3), np.nan, X[:, 0] > 0)
    per_row = {
        "groups": rng.integers([20, 250][seed % 2], size=300),
        "times": rng.integers(40, size=300),
    }
    options = {name: per_row[name] for name in given}
    splits = list(
        TargetKFold(shuffle=True, random_state=0).split(X, y, sample_domain=domain, **options)
    )
    assert len(splits) == 5
    for train, test in splits:
        assert set(domain[test]) == {"target"}
        assert {"source", "target"} == set(domain[train])
        if "groups" in given:
            assert not set(options["groups"][train]) & set(options["groups"][test])
        if "times" in given:
            assert options["times"][train].max() < options["times"][test].min()


@pytest.mark.parametrize(
    "write",
    [
        pd.Series,
        pl.Series,
        lambda days: days.astype(str),
        lambda days: pd.DatetimeIndex(days).strftime("%d %B %Y"),
        lambda days: pd.DatetimeIndex(days).tz_localize("UTC"),
        lambda days: days.astype("M8[D]").tolist(),
    ],
)
def test_times_may_be_dates_of_any_kind(write):
    order = np.random.default_rng(0).permutation(480)
    days, (X, y) = (np.datetime64("2024-01-01") + order).astype("M8[ms]"), panel()
    cv = TargetKFold(task="regression")
    found, expected = (cv.split(X, y, sample_domain=DOMAIN, times=t) for t in (write(days), order))
    assert [test.tolist() for _, test in found] == [test.tolist() for _, test in expected]


def test_groups_take_the_flattery_out_of_comparisons_and_widen_their_intervals():
    (X, y), learner = panel(), KNeighborsRegressor(1)
    options = {"methods": ["pooled", "source only"], "scoring": "neg_mean_absolute_error"}
    plain, grouped = (
        compare_methods(learner, X, y, DOMAIN, groups=g, **options) for g in (None, PERSON)
    )
    assert plain["pooled"].score > -0.5 > -1.5 > grouped["pooled"].score
    widths = [found["source only"].high - found["source only"].low for found in (plain, grouped)]
    assert widths[1] > 1.5 * widths[0]
    rows, predicted = cross_val_predict_target(learner, X, y, DOMAIN, groups=PERSON)
    assert np.abs(predicted - y[rows]).mean() > 1.5
    curve = target_learning_curve(
        learner, X, y, DOMAIN, groups=PERSON, n_labels=[30, 180], **options
    )
    assert curve.scores["pooled"].max() < -1.5


def test_groups_make_a_threshold_a_ranking_and_a_shift_less_sure():
    X, y = panel()
    model = Pooled(KNeighborsClassifier(3))
    assert review_threshold(model, X, y > 0, DOMAIN, accuracy=0.85).coverage > 0.9
    assert review_threshold(model, X, y > 0, DOMAIN, accuracy=0.85, groups=PERSON).coverage == 0
    y = y + 2 * X[:, 0]
    for learner, labels in (LinearRegression(), y), (LogisticRegression(), y > 0):
        plain, grouped = (
            rank_sources(learner, X, labels, DOMAIN, n_resamples=50, groups=g)[0]
            for g in (None, PERSON)
        )
        assert grouped.high - grouped.low > 1.5 * (plain.high - plain.low)
    alarms = np.array(
        [
            [
                any(s.is_clear for s in column_shifts(panel(seed)[0], DOMAIN, groups=g))
                for g in (None, PERSON)
            ]
            for seed in range(10)
        ]
    )
    assert alarms[:, 0].sum() > 7 > 2 > alarms[:, 1].sum()
    assert column_shifts(X + 3 * (DOMAIN == "target")[:, None], DOMAIN, groups=PERSON)[0].is_clear


def test_a_random_walk_is_no_shift_given_its_times():
    alarms, times = 0, np.tile(np.arange(240), 2)
    for seed in range(10):
        noise = np.random.default_rng(seed).normal(size=495)
        X = np.convolve(noise, np.ones(16), "valid")[:, None]
        alarms += column_shifts(X, DOMAIN, times=times)[0].is_clear
    assert alarms < 2


def test_with_times_a_source_is_ranked_by_what_came_before():
    rng, times = np.random.default_rng(0), np.tile(np.arange(240), 2)
    X = np.c_[times + rng.random(480)]
    y = np.cumsum(rng.normal(size=240))[times]
    plain, forward = (
        rank_sources(KNeighborsRegressor(1), X, y, DOMAIN, times=t)[0] for t in (None, times)
    )
    assert forward.target_rmse > 2 * plain.target_rmse
    assert forward.source_rmse > 2 * plain.source_rmse


@pytest.mark.parametrize("kind", [ea.AutoAdaptRegressor, ea.EnsembleAdaptRegressor])
def test_intervals_cover_new_people(kind):
    (X, y), (X_new, y_new) = panel(), panel(1, 300)
    low, high = kind().fit(X, y, sample_domain=DOMAIN, groups=PERSON).predict_interval(X_new).T
    assert 0.82 < np.mean((low <= y_new) & (y_new <= high)) < 0.99


def test_rows_later_than_every_label_get_wider_intervals_from_a_date_or_times():
    rng, day = np.random.default_rng(0), np.tile(np.arange(200), 2)
    X = pd.DataFrame(
        {"born": pd.Timestamp("1980") + pd.to_timedelta(rng.integers(0, 9000, 400), "D")}
    )
    X = X.assign(day=pd.Timestamp("2023") + pd.to_timedelta(day, "D"))
    X["expires"] = pd.Timestamp("2026") + pd.to_timedelta(rng.permutation(400)[::-1] % 300, "D")
    y, domain = np.cumsum(rng.normal(size=200))[day], np.repeat(["source", "target"], 200)
    new = X[:2].assign(day=pd.to_datetime(["2023-03-01", "2023-08-01"]))
    model = ea.EnsembleAdaptRegressor().fit(X, y, sample_domain=domain)
    within, later = np.diff(model.predict_interval(new)).ravel()
    assert later > 2 * within
    assert any("'day'" in line and "later than every label's" in line for line in model.decisions_)
    model.fit(X, y, sample_domain=domain, times=day)
    assert np.diff(model.predict_interval(new)).min() > 2 * within


def test_they_travel_through_pipelines_and_searches(routing, monkeypatch):
    (X, y), seen, fit_rows = panel(), [], ea.AutoAdaptRegressor._fit_rows
    monkeypatch.setattr(
        ea.AutoAdaptRegressor, "_fit_rows", lambda *a: seen.append(a[2]) or fit_rows(*a)
    )
    model, times = make_pipeline(StandardScaler(), ea.AutoAdaptRegressor()), np.arange(480)
    cross_val_predict_target(model, X, y, DOMAIN, groups=PERSON, times=times, cv=2)
    cv = TargetKFold(2, task="regression")
    search = GridSearchCV(model, {"autoadaptregressor__random_state": [0]}, cv=cv)
    if routing:
        search.fit(X, y, sample_domain=DOMAIN, groups=PERSON, times=times)
    assert len(seen) == 2 + 3 * routing
    assert all(rows.groups is not None and rows.times is not None for rows in seen)
    assert not routing or len(seen[2].codes) < len(seen[3].codes) < 480


def test_the_domains_as_groups_are_still_the_domains(routing):
    (X, y), cv = panel(), TargetKFold(2, task="regression")
    search = GridSearchCV(ea.AutoAdaptRegressor(), {"random_state": [0]}, cv=cv)
    with config_context(enable_metadata_routing=False):
        expected = search.fit(X, y, sample_domain=DOMAIN, groups=DOMAIN).best_score_
    assert search.fit(X, y, sample_domain=DOMAIN, groups=DOMAIN).best_score_ == expected


CALLS = {
    "fit": lambda X, y, **given: ea.AutoAdaptClassifier().fit(X, y, sample_domain=DOMAIN, **given),
    "compare": lambda X, y, **given: compare_methods(LogisticRegression(), X, y, DOMAIN, **given),
    "predict": lambda X, y, **given: cross_val_predict_target(
        LogisticRegression(), X, y, DOMAIN, **given
    ),
    "review": lambda X, y, **given: review_threshold(LogisticRegression(), X, y, DOMAIN, **given),
    "rank": lambda X, y, **given: rank_sources(LogisticRegression(), X, y, DOMAIN, **given),
    "shifts": lambda X, y, **given: column_shifts(X, DOMAIN, **given),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"groups": PERSON // 20}, "in only 2 groups"),
        ({"groups": PERSON[1:]}, "groups has length 479"),
        ({"groups": [None, *PERSON[1:]]}, "groups has 1 missing"),
        ({"times": np.where(PERSON == 3, np.nan, PERSON)}, "times has 6 missing"),
        ({"times": ["03/04/2024"] * 480}, "times must hold"),
    ],
)
def test_bad_groups_and_times_are_named(call, given, message):
    X, y = panel()
    with pytest.raises(ValueError, match=message):
        CALLS[call](X, y > 0, **given)


def test_suggestions_are_spread_over_groups():
    X, y = panel()
    model = ea.CoRegularizedClassifier().fit(X, y > 0, sample_domain=DOMAIN)
    picks = suggest_labels(model, X[240:], 50, groups=PERSON[240:], labeled=np.arange(240) == 0)
    counts = np.bincount(PERSON[240:][np.r_[0, picks]])[40:]
    assert (counts.min(), counts.max()) == (1, 2)


# Found

RNG = np.random.default_rng(0)
ROWS = np.r_[:100, np.repeat(np.arange(100, 130), 3)]
FIRST = np.searchsorted(ROWS, ROWS).tolist()
STAMPS = pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(10**7, size=190), "s")


@pytest.mark.parametrize(
    "extra",
    [
        {"ticket": [f"T-{i:04}" for i in RNG.permutation(190)]},
        {"seq": RNG.permutation(190)},
        {"seen": STAMPS},
        {"link": [f"https://example.org/tickets/{i:032x}" for i in range(190)]},
        {"sent": STAMPS.strftime("%a, %d %b %Y %H:%M:%S +0000")},
        {"on": STAMPS.strftime("%Y%m%d").astype(int)},
        {"serial": 45000 + RNG.random(190)},
        {"elapsed": STAMPS - STAMPS[0]},
        {"day": STAMPS.strftime("%d/%m/%Y")},
        {"epoch": 1.7e9 + RNG.random(190) * 1e6},
        {"a": RNG.permutation(190), "b": STAMPS.astype(str)},
    ],
    ids=lambda extra: "+".join(extra),
)
def test_copies_are_found_whatever_numbers_or_dates_them(extra):
    X = pd.DataFrame({"price": RNG.integers(10**5, size=130)[ROWS], "size": RNG.random(130)[ROWS]})
    assert related_in(X.assign(**extra)) == FIRST
    assert related_in(np.c_[X, RNG.permutation(190)]) == FIRST


@pytest.mark.parametrize(
    "change",
    [
        lambda text, i: f"{text} Ref #{7919 * i}",
        lambda text, i: f"<p>{text.replace(' ', '<br/> ')}</p>" if i % 2 else text,
        lambda text, i: f"{['Hi,', 'Dear team,', 'FWD:'][i % 3]} {text}",
        lambda text, i: " ".join(word for at, word in enumerate(text.split()) if at != i % 9),
    ],
)
def test_near_copies_are_found_as_texts_and_in_a_frame(change):
    texts = make_reviews(130, random_state=0)[0]
    texts = [change(texts[row], i) for i, row in enumerate(ROWS)]
    for X in texts, pd.DataFrame({"body": texts, "size": RNG.random(190)}):
        assert np.mean(np.equal(related_in(X), FIRST)) > 0.97


def test_minhash_finds_the_pairs_that_comparing_all_would():
    words = np.array([a + b for a in "bcdfghjklmnpqrst" for b in "bcdfghjklmnpqrst"])
    rows = RNG.integers(256, size=(60, 30))[np.arange(120) // 2]
    rows = np.where(
        RNG.random(rows.shape) < RNG.random((120, 1)) / 4, RNG.integers(256, size=rows.shape), rows
    )
    pairs = [set(pairwise(row)) for row in rows.tolist()]
    expected = {
        (a, b)
        for a, b in combinations(range(120), 2)
        if len(pairs[a] & pairs[b]) >= 0.6 * len(pairs[a] | pairs[b])
    }
    found = {
        (min(ab), max(ab))
        for ab in link_near_copies([" ".join(words[row]) for row in rows]).T.tolist()
        if ab[0] != ab[1]
    }
    assert found <= expected
    assert len(found) >= 0.9 * len(expected) > 8


def test_a_shared_template_makes_no_copies():
    template = "Describe the bug and what you expected to happen, with steps to reproduce it: "
    texts = [template + text[:120] for text in make_reviews(200, random_state=0)[0]]
    assert len(set(related_in(texts))) > 195


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("patient_id", PERSON),
        ("SubjectID", PERSON + 1.0),
        ("nr", PERSON),
        ("patient_nbr", PERSON),
        ("USUBJID", PERSON),
        ("sessionid", PERSON),
        ("patient_id", [UUID(int=int(i)) for i in PERSON]),
        ("customer", PERSON),
        ("who", [f"P{i}" for i in PERSON]),
    ],
)
def test_a_recurring_identifier_is_found_and_groups_replace_it(name, values):
    X = pd.DataFrame(panel()[0]).add_prefix("x").assign(**{name: values})
    assert related_in(X) == (6 * PERSON).tolist()
    everyone, alone = np.ones(480, dtype=bool), np.arange(480)
    assert_array_equal(find_related(X, 0 * alone, alone, everyone, everyone)[0], alone)


def test_guesses_take_one_identifier_with_many_small_groups():
    X = pd.DataFrame(panel()[0]).add_prefix("x")
    others = {
        "store_id": RNG.integers(8, size=480),
        "age": RNG.integers(20, 80, 480),
        "born": STAMPS[PERSON % 50],
    }
    assert related_in(X.assign(**others)) == list(range(480))
    both = X.assign(product_id=RNG.integers(200, size=480), patient_id=PERSON)
    assert related_in(both) == (6 * PERSON).tolist()
    assert related_in(X.assign(zip_code=RNG.integers(400, size=480), id=PERSON)) == related_in(both)


def test_an_amount_that_marks_a_person_is_still_a_number():
    traits = pd.DataFrame(RNG.normal(size=(80, 3))).assign(income=RNG.integers(10**5, size=80))
    X = traits.iloc[PERSON].rename(columns=str).assign(dose=RNG.normal(size=480))
    model = ea.EnsembleAdaptRegressor().fit(X, X["income"] / 1e5 + X["dose"], sample_domain=DOMAIN)
    assert related_in(X) == (6 * PERSON).tolist()
    assert model.column_kinds_["income"] == "number"


def test_a_group_is_one_however_its_number_is_written():
    (X, y), cv = panel(), TargetKFold(task="regression")
    mixed = [str(person) if row % 2 else person for row, person in enumerate(PERSON.tolist())]
    found, expected = (cv.split(X, y, sample_domain=DOMAIN, groups=g) for g in (mixed, PERSON))
    assert [test.tolist() for _, test in found] == [test.tolist() for _, test in expected]
    with pytest.raises(ValueError, match="groups has 1 missing"):
        list(cv.split(X, y, sample_domain=DOMAIN, groups=["NA", *mixed[1:]]))


def test_a_guess_that_leaves_too_few_groups_is_dropped():
    X, y = panel()
    X = pd.DataFrame(X).add_prefix("x").assign(patient_id=PERSON)
    domain = np.where(PERSON < 77, 1, -1)
    assert len(list(TargetKFold().split(X, y > 0, domain))) == 5
    model = ea.EnsembleAdaptRegressor().fit(X, y, sample_domain=np.where(PERSON < 40, 1, -1))
    assert any(
        "'patient_id'" in sentence and "kept together" in sentence for sentence in model.decisions_
    )
