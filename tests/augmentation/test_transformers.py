import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from easyadapt import (
    EasyAdapt,
    EasyAdaptClassifier,
    EasyAdaptPlusPlus,
    EasyAdaptRegressor,
    duplicate_unlabeled,
)


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("make", [np.array, sparse.csr_matrix, sparse.csc_array])
def test_rows_match_the_feature_maps_written_out(make_problem, seed, make):
    X, y, domain = make_problem(seed, n_sources=3, n_classes=3, n_unlabeled=4)
    order = np.random.default_rng(seed).permutation(len(y))
    X, y, domain = X[order], y[order], domain[order]
    scale = {"s0": 0.5, "s1": 0.0, "s2": 2.0, "target": 3.0}
    expected = [
        (np.concatenate([x, *(x * s * (name == own) for name, s in scale.items())]), label)
        for x, label, own in zip(X, y, domain, strict=True)
        if not np.isnan(label)
    ]
    for source in ["s0", "s1", "s2"]:
        signs = {source: 1, "target": -1}
        for x in X[np.isnan(y)]:
            row = np.concatenate([0 * x, *(x * s * signs.get(n, 0) for n, s in scale.items())])
            expected += [(row, label) for label in range(3)]

    X2, y2, domain2 = duplicate_unlabeled(make(X), y, domain)
    out = EasyAdaptPlusPlus(domain_scale=scale).fit_transform(X2, y2, sample_domain=domain2)
    assert sparse.issparse(out) == (make is not np.array)
    assert_allclose(dense(out), [row for row, _ in expected])
    assert y2.tolist() == [label for _, label in expected]


@pytest.mark.parametrize("make", [np.array, sparse.csr_matrix])
def test_float32_and_nan_pass_through_and_unused_blocks_stay_zero(make):
    X = make(np.array([[np.nan, 1], [2, 3]], dtype=np.float32))
    out = EasyAdapt(add_constant=True).fit_transform(X, sample_domain=[1, -1])
    assert out.dtype == np.float32
    assert_array_equal(
        dense(out), [[np.nan, 1, 1, np.nan, 1, 1, 0, 0, 0], [2, 3, 1, 0, 0, 0, 2, 3, 1]]
    )


def test_a_row_costs_twice_its_non_zeros_however_many_domains():
    X = sparse.random(1000, 30, density=0.2, random_state=0).toarray()
    out = EasyAdapt(sparse_output=True).fit_transform(X, sample_domain=np.arange(1000) % 139)
    assert out.shape == (1000, 140 * 30)
    assert out.nnz == 2 * np.count_nonzero(X)
    assert out.indices.dtype == np.int32


def test_columns_beyond_32_bits_get_wider_indices():
    X = sparse.csr_matrix(([1.0, 2.0], [0, 2**30 - 1], [0, 1, 2]), shape=(2, 2**30))
    out = EasyAdapt().fit_transform(X, sample_domain=[1, -1])
    assert out.indices.tolist() == [0, 2**30, 2**30 - 1, 3 * 2**30 - 1]


def test_a_huge_dense_output_is_refused():
    with pytest.raises(ValueError, match=r"limit of 4 GiB.*sparse_output=True"):
        EasyAdapt().fit_transform(np.ones((20_000, 10)), sample_domain=np.arange(20_000) % 5000)


@pytest.mark.parametrize(("library", "frame"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)])
def test_frames_come_out_with_named_columns(library, frame):
    table = frame({"site": ["shared", "new"], "a": [1.0, 2.0]})
    step = EasyAdapt(domain_column="site", target_domain="new", add_constant=True)
    out = step.set_output(transform=library).fit_transform(table)
    assert isinstance(out, frame)
    blocks = ["_shared", "shared", "new"]
    assert list(out.columns) == [f"{b}__{name}" for b in blocks for name in ["a", "constant"]]
    assert_array_equal(out, [[1, 1, 1, 1, 0, 0], [2, 1, 0, 0, 2, 1]])
    assert_array_equal(step.transform(table[["a"]]), [[1, 1, 0, 0, 1, 1], [2, 1, 0, 0, 2, 1]])


def test_unlabelled_rows_point_to_the_right_tool(make_problem):
    X, y, domain = make_problem()
    with pytest.raises(ValueError, match=r"20 missing labels.*EA\+\+"):
        EasyAdapt().fit(X, y, sample_domain=domain)
    with pytest.raises(ValueError, match="duplicate_unlabeled first"):
        EasyAdaptPlusPlus().fit(X, y, sample_domain=domain)
    X2, y2, domain2 = duplicate_unlabeled(X, y, domain)
    with pytest.raises(ValueError, match="use EasyAdaptPlusPlus"):
        EasyAdapt().fit(X2, y2, sample_domain=domain2)


def test_the_copies_carry_their_target(make_problem):
    X, y, domain = make_problem()
    X2, y2, domain2 = duplicate_unlabeled(X, y, (domain == "source") + 5, target_domain=5)
    assert EasyAdaptPlusPlus().fit(X2, y2, sample_domain=domain2).domains_.tolist() == [6, 5]
    with pytest.raises(ValueError, match="same target_domain"):
        EasyAdaptPlusPlus(target_domain=6).fit_transform(X2, y2, sample_domain=domain2)


@pytest.mark.parametrize("n_sources", [1, 3])
@pytest.mark.parametrize(
    ("meta", "learner", "n_classes"),
    [
        (EasyAdaptClassifier, LinearSVC(fit_intercept=False, tol=1e-10), 2),
        (EasyAdaptRegressor, Ridge(fit_intercept=False), 0),
    ],
)
def test_a_stock_pipeline_gives_the_meta_estimators_model(
    make_problem, routing, n_sources, meta, learner, n_classes
):
    X, y, domain = make_problem(n_sources=n_sources, n_classes=n_classes)
    task, method = (
        ("classification", "decision_function") if n_classes else ("regression", "predict")
    )
    X2, y2, domain2 = duplicate_unlabeled(X, y, domain, task=task)
    key = "sample_domain" if routing else "easyadaptplusplus__sample_domain"
    pipeline = make_pipeline(EasyAdaptPlusPlus(), learner).fit(X2, y2, **{key: domain2})
    model = meta(learner, fit_intercept=False).fit(X, y, sample_domain=domain)
    assert_allclose(getattr(pipeline, method)(X), getattr(model, method)(X), atol=1e-7)


def test_weights_follow_their_rows_into_the_copies(make_problem):
    X, y, domain = make_problem()
    weights = np.random.default_rng(0).random(len(y))
    X2, y2, domain2, weights2 = duplicate_unlabeled(X, y, domain, sample_weight=weights)
    learner = LogisticRegression(fit_intercept=False)
    model = EasyAdaptClassifier(learner, fit_intercept=False)
    model.fit(X, y, weights, sample_domain=domain)
    learner.fit(EasyAdaptPlusPlus().fit_transform(X2, sample_domain=domain2), y2, weights2)
    assert_allclose(model.estimator_.coef_, learner.coef_)
