"""Copies of a row stay on one side of a fold; rows that are equal by chance are left alone."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from easyadapt import _resampling
from easyadapt._resampling import Table, find_equal_rows
from easyadapt.baselines import Pooled
from easyadapt.model_selection import TargetKFold, compare_methods, cross_val_predict_target


def find_copies(X):
    return _resampling.find_copies(Table.read(X))


RNG = np.random.default_rng(0)
NUMBERS = RNG.normal(size=(90, 4))
WORDS = [" ".join(f"w{i}" for i in row) for row in RNG.integers(50, size=(90, 12))]
COLUMNS = {
    "age": np.where(np.arange(90) % 7, NUMBERS[:, 0], np.nan),
    "pay": NUMBERS[:, 1],
    "plan": RNG.choice(np.array(["free", "pro", None]), 90),
}
FLAGS = RNG.random((90, 60)) < 0.3
CONTAINERS = {
    "dense": lambda rows: NUMBERS[rows],
    "float32 columns first": lambda rows: np.asfortranarray(NUMBERS[rows], np.float32),
    "lists": lambda rows: NUMBERS[rows].tolist(),
    "ragged": lambda rows: [NUMBERS[row, : 2 + row % 2] * np.ones((2, 1)) for row in rows],
    "flags": lambda rows: FLAGS[rows],
    "sparse": lambda rows: sparse.csc_array(FLAGS[rows] * 1.0),
    "texts": lambda rows: [WORDS[row] for row in rows],
    "retyped texts": lambda rows: [
        f" {WORDS[row].upper()}" if i % 2 else WORDS[row] for i, row in enumerate(rows)
    ],
    "text series": lambda rows: pd.Series(WORDS).iloc[rows],
    "dicts": lambda rows: [{"text": WORDS[row], "tags": [int(row)]} for row in rows],
    "pandas": lambda rows: pd.DataFrame(COLUMNS).astype({"plan": "category"}).iloc[rows],
    "nullable pandas": lambda rows: pd.DataFrame(COLUMNS).convert_dtypes().iloc[rows],
    "polars": lambda rows: pl.DataFrame({k: v[rows].tolist() for k, v in COLUMNS.items()}),
    "arrow": lambda rows: pa.table({k: v[rows].tolist() for k, v in COLUMNS.items()}),
}


@pytest.mark.parametrize("times", [2, 10])
@pytest.mark.parametrize("container", CONTAINERS)
def test_no_fold_trains_on_a_copy_of_a_row_that_it_tests(container, times):
    # Rows 60 to 89 are the target's. Some recur in the source, and some without a label.
    rows = np.r_[np.arange(65), np.tile(np.arange(60, 90), times), np.arange(85, 90)]
    domain = np.where(np.arange(len(rows)) < 65, "source", "target")
    y = np.r_[rows[:-5] % 2, [np.nan] * 5]
    splits = list(TargetKFold(shuffle=True).split(CONTAINERS[container](rows), y, domain))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(65, len(rows) - 5))
    for train, test in splits:
        assert train.tolist() == np.flatnonzero(~np.isin(rows, rows[test])).tolist()


@pytest.mark.parametrize(
    "X",
    [
        RNG.integers(2, size=(300, 3)),
        RNG.integers(3, size=(200, 5)).astype(float),
        RNG.integers(40, size=(300, 1)),
        sparse.csr_matrix(np.hstack([np.eye(6)[RNG.integers(6, size=300)] for _ in range(2)])),
        pd.DataFrame({"age": RNG.integers(20, 70, 400), "sex": RNG.choice(["f", "m"], 400)}),
        RNG.choice(["yes please", "no thanks", "stop"], 100).tolist(),
        RNG.normal(size=(100, 1)).clip(0),
        np.zeros((50, 2)),
    ],
    ids=[
        "flags",
        "categories",
        "codes",
        "one-hot",
        "frame",
        "replies",
        "zeros among sums",
        "blank",
    ],
)
def test_rows_that_are_equal_by_chance_are_no_copies(X):
    copies = find_copies(X)
    assert np.mean(copies != np.arange(len(copies))) < 0.02


def test_equal_rows_are_found_where_copies_are_not():
    assert find_equal_rows(np.array([[1, 0.0], [0, 1], [1, -0.0]])).tolist() == [0, 1, 0]


def test_a_table_of_few_distinct_rows_keeps_its_score():
    X = np.random.default_rng(0).integers(2, size=(200, 3))
    domain, parity = np.repeat(["source", "target"], 100), X.sum(axis=1) % 2
    options = {"methods": ["pooled", "target only"]}
    comparison = compare_methods(DecisionTreeClassifier(), X, parity, domain, **options)
    assert [row.score for row in comparison] == [1, 1]


@pytest.mark.parametrize("copies_in", ["source", "target"])
def test_copies_do_not_flatter_a_model_that_memorises(copies_in):
    rows = np.r_[np.arange(90), np.arange(30, 90)]
    X, y = NUMBERS[rows], np.random.default_rng(0).integers(2, size=90)[rows]
    domain = np.repeat(["source", "target", copies_in], [30, 60, 60])
    learner = KNeighborsClassifier(1)

    def compare(cv):
        return compare_methods(learner, X, y, domain, methods=["pooled"], cv=cv)

    assert compare(5)[0].score < 0.65
    assert "are copies" in repr(compare(5))
    tested, predicted = cross_val_predict_target(Pooled(learner), X, y, domain)
    assert np.mean(predicted == y[tested]) < 0.65
    leaky = TargetKFold(shuffle=True, random_state=0, group_copies=False)
    assert compare(leaky)[0].score > 0.85
    assert compare(list(leaky.split(X, y, domain)))[0].score < 0.65


def test_copies_are_no_new_evidence(make_problem):
    X, y, domain = make_problem(n_target=40, n_unlabeled=0)
    once, thrice = (
        compare_methods(
            KNeighborsClassifier(), X[rows], y[rows], domain[rows], methods=["source only"]
        )[0]
        for rows in (np.arange(80), np.r_[:80, 40:80, 40:80])
    )
    assert (thrice.low, thrice.high) == pytest.approx((once.low, once.high))


def test_too_few_distinct_rows_are_named_as_the_cause():
    rows = np.r_[np.arange(40), 38, 39, 38, 39]
    domain = np.where(rows < 38, "source", "target")
    with pytest.raises(ValueError, match="has 2, without their copies"):
        list(TargetKFold().split(NUMBERS[rows], rows % 2, domain))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("name", ["id", "ticketID", "Unnamed: 0"])
@pytest.mark.parametrize("ids", [list(range(120)), [f"T-{i}" for i in range(120)]])
def test_an_identifier_hides_no_copy(frame, name, ids):
    rows = [*range(90), *range(30)]
    X = frame({name: ids, "text": [WORDS[row] for row in rows]})
    assert find_copies(X).tolist() == find_equal_rows(X).tolist() == rows


def test_rows_that_only_an_identifier_or_a_shop_tells_apart_may_be_separate_cases():
    alone = list(range(180))
    for X in {"id": alone}, {"id": alone, "plan": ["free", "pro"] * 90}:
        assert find_equal_rows(pd.DataFrame(X)).tolist() == alone
    X = pd.DataFrame({"shop_id": np.repeat([1, 2], 90), "text": WORDS * 2})
    assert find_copies(X).tolist() == alone


def test_columns_may_share_a_name():
    rows = [*range(90), *range(30)]
    assert find_copies(pd.DataFrame(NUMBERS[rows], columns=list("aabb"))).tolist() == rows
