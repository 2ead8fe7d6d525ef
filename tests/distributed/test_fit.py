"""Whatever the blocks, the result is that of ``fit``. These run on Dask's default scheduler."""

import importlib
import sys
import warnings

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, DataConversionWarning, NotFittedError
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from easyadapt import (
    CoRegularizedClassifier,
    CoRegularizedRegressor,
    EasyAdaptClassifier,
    EasyAdaptRegressor,
    distributed,
    stack_domains,
)
from easyadapt.datasets import make_reviews

# Sorted by domain, uneven and partly empty; the last block has no labels.
CUTS = (0, 1, 40, 40, 70)
TOL = 1e-5


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def assert_same_model(found, expected):
    assert vars(found).keys() == vars(expected).keys()
    assert found.target_domain_ == expected.target_domain_
    for name in "domains_", "classes_", "n_features_in_", "feature_names_in_":
        ours, theirs = (np.asarray(getattr(model, name, 0)) for model in (found, expected))
        assert_array_equal(ours, theirs)
        assert ours.dtype == theirs.dtype
    for name in "domain_coef_", "domain_intercept_", "shared_coef_":
        assert_allclose(getattr(found, name), getattr(expected, name), atol=3e-4)


@pytest.mark.parametrize(
    ("model", "n_classes", "n_sources", "container"),
    [
        (CoRegularizedClassifier(class_weight="balanced", target_weight=3), 2, 1, np.array),
        (CoRegularizedClassifier("log_loss", class_weight={1: 2}), 3, 2, sparse.csr_matrix),
        (CoRegularizedClassifier(agreement="squared", fit_intercept=False), 2, 1, sparse.csc_array),
        (CoRegularizedClassifier(C=0.1, unlabeled_weight=0), 2, 1, np.float32),
        (
            CoRegularizedRegressor(target_weight=4, domain_scale={"s0": 0.3}),
            0,
            2,
            np.asfortranarray,
        ),
    ],
)
def test_reaches_the_optimum_of_fit(
    make_problem, in_blocks, model, n_classes, n_sources, container
):
    X, y, domain = make_problem(n_classes=n_classes, n_sources=n_sources)
    X, weights = container(X), np.random.default_rng(0).integers(3, size=len(y)) / 2
    model = clone(model).set_params(tol=TOL)
    expected = clone(model).fit(X, y, weights, sample_domain=domain)
    found = distributed.fit(
        model,
        in_blocks(X, CUTS),
        in_blocks(y, CUTS),
        sample_domain=in_blocks(domain, CUTS),
        sample_weight=in_blocks(weights, CUTS),
    )
    assert found is model
    assert_same_model(found, expected)


@pytest.mark.parametrize("seed", range(4))
def test_any_cuts_of_any_argument_give_ridge_on_the_augmented_rows(make_problem, in_blocks, seed):
    X, y, domain = make_problem(seed, n_classes=0, n_features=2)
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(y))
    X, y, domain = X[order], y[order] + 1000, domain[order]
    blocks = [
        in_blocks(values, np.sort(rng.integers(len(y) + 1, size=3 * seed)), known=seed % 2)
        for values in (X, y, domain)
    ]
    found = distributed.fit(CoRegularizedRegressor(tol=TOL), *blocks[:2], sample_domain=blocks[2])
    expected = EasyAdaptRegressor(Ridge()).fit(X, y, sample_domain=domain)
    assert_allclose(found.domain_coef_, expected.domain_coef_, atol=3e-4)
    assert_allclose(found.domain_intercept_, expected.domain_intercept_, atol=3e-4)


def test_converges_on_correlated_features_of_very_different_sizes(make_problem, in_blocks):
    X, y, domain = make_problem(n_classes=0)
    X = (X + 20 * X[:, :1] + 50) * np.logspace(-2, 4, 5)
    model = CoRegularizedRegressor(tol=TOL)
    expected = clone(model).fit(X, y, sample_domain=domain)
    distributed.fit(model, in_blocks(X, [50]), y, sample_domain=domain)
    assert_allclose(model.predict(X), expected.predict(X), atol=1e-3)


@pytest.mark.parametrize(
    ("names", "marker"),
    [
        (np.array(["no", "yes", None]), None),
        (np.array([False, True, None]), None),
        (np.array([3, 5, -1], dtype=np.int8), -1),
    ],
)
def test_labels_keep_their_type(make_problem, in_blocks, names, marker):
    X, y, domain = make_problem()
    y = names[np.nan_to_num(y, nan=2).astype(int)]
    model = CoRegularizedClassifier(unlabeled_label=marker, tol=TOL)
    expected = clone(model).fit(X, y, sample_domain=domain)
    distributed.fit(model, in_blocks(X, [70]), in_blocks(y, [9]), sample_domain=domain.tolist())
    assert_same_model(model, expected)


def test_a_block_of_nan_beside_strings_is_unlabelled(in_blocks):
    parts = [np.array(["no", "yes"]), np.array([np.nan])]
    y = da.Array({("y", i): part for i, part in enumerate(parts)}, "y", ((2, 1),), dtype=object)
    model = distributed.fit(CoRegularizedClassifier(), da.eye(3), y, sample_domain="target")
    assert model.classes_.tolist() == ["no", "yes"]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_blocks_may_split_the_columns(make_problem, container):
    X, y, domain = make_problem()
    model = CoRegularizedClassifier(tol=TOL)
    blocks = da.from_array(X, chunks=(50, 2)).map_blocks(container)
    expected = clone(model).fit(X, y, sample_domain=domain)
    assert_same_model(distributed.fit(model, blocks, y, sample_domain=domain), expected)


@pytest.mark.parametrize("frozen", [False, True])
def test_reads_texts_and_domains_from_a_frame(frozen):
    texts, y, domain = stack_domains(
        source=make_reviews(30, domain="dvd", random_state=0),
        target=make_reviews(20, random_state=1),
        unlabeled=make_reviews(10, random_state=2)[0],
    )
    frame = pd.DataFrame({"shop": domain, "text": texts, "label": y})
    vectorizer = make_pipeline(HashingVectorizer(n_features=64, norm=None), Normalizer())
    if frozen:
        vectorizer = TfidfVectorizer()
    model = CoRegularizedClassifier(preprocessor=vectorizer, domain_column="shop", tol=TOL)
    expected = clone(model).fit(frame[["shop", "text"]], y)
    if frozen:
        model.set_params(preprocessor=FrozenEstimator(expected.preprocessor_))
    blocks = dd.from_pandas(frame, npartitions=3)
    assert_same_model(distributed.fit(model, blocks[["shop", "text"]], blocks["label"]), expected)
    found = distributed.predict(model, blocks[["shop", "text"]]).compute()
    assert_array_equal(found, expected.predict(frame[["shop", "text"]]))


def test_a_warm_start_from_the_optimum_has_nothing_left_to_do(make_problem, in_blocks):
    X, y, domain = make_problem()
    model = CoRegularizedClassifier(warm_start=True, tol=TOL)
    model.fit(pd.DataFrame(X, columns=list("abcde")), y, sample_domain=domain)
    assert model.n_iter_ > 1
    distributed.fit(model.set_params(tol=1e-3), in_blocks(X, CUTS), y, sample_domain=domain)
    assert model.n_iter_ == 1
    assert not hasattr(model, "feature_names_in_")


def outcome_of(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            call()
            error = None
        except ValueError as raised:
            error = str(raised).split(" (In block")[0]
    return error, [(warning.category, str(warning.message)) for warning in caught]


def replaced(values, rows, value):
    values = values.astype(object if isinstance(value, str) else values.dtype)
    values[rows] = value
    return values


@pytest.mark.parametrize(
    "change",
    [
        lambda X, y, d: {"sample_domain": None},
        lambda X, y, d: {"sample_domain": "source", "y": np.nan_to_num(y)},
        lambda X, y, d: {"sample_domain": replaced(d, 50, "")},
        lambda X, y, d: {"sample_domain": np.arange(len(y))},
        lambda X, y, d: {"sample_domain": d[1:]},
        lambda X, y, d: {"y": replaced(y, slice(30), np.nan)},
        lambda X, y, d: {"y": replaced(y, 5, 2)},
        lambda X, y, d: {"y": replaced(y, slice(64, None), -1)},
        lambda X, y, d: {"y": replaced(y, 50, 0.5)},
        lambda X, y, d: {"y": replaced(y, 50, np.inf)},
        lambda X, y, d: {"y": y * 0},
        lambda X, y, d: {"y": y * np.nan},
        lambda X, y, d: {"y": y[1:]},
        lambda X, y, d: {"y": None},
        lambda X, y, d: {"X": replaced(X, 50, np.nan)},
        lambda X, y, d: {"X": X[:0], "y": y[:0], "sample_domain": "target"},
        lambda X, y, d: {"sample_weight": np.isnan(y) * 1.0},
        lambda X, y, d: {"class_weight": {0: 0, 1: 0}},
        lambda X, y, d: {"class_weight": "even"},
        lambda X, y, d: {"domain_scale": {"other": 1}},
        lambda X, y, d: {"target_domain": "books"},
        lambda X, y, d: {"handle_unknown": "guess"},
        lambda X, y, d: {"C": 0},
        lambda X, y, d: {"preprocessor": "hashing"},
    ],
)
def test_warns_and_refuses_in_the_words_of_fit(make_problem, in_blocks, change):
    X, y, domain = make_problem()
    arguments = {"X": X, "y": y, "sample_domain": domain, "sample_weight": None}
    changes = change(X, y, domain)
    arguments = {name: changes.pop(name, value) for name, value in arguments.items()}
    model = CoRegularizedClassifier(tol=0.5, **changes)
    expected = outcome_of(lambda: clone(model).fit(**arguments))
    assert expected != (None, [])
    blocks = {k: in_blocks(v, [20, 45]) if np.ndim(v) else v for k, v in arguments.items()}
    assert outcome_of(lambda: distributed.fit(model, **blocks)) == expected


def test_warns_of_a_column_vector_and_of_stopping_early(make_problem, in_blocks):
    X, y, domain = make_problem()
    model = CoRegularizedClassifier(max_iter=1, tol=TOL)
    with pytest.warns(ConvergenceWarning) as caught, pytest.warns(DataConversionWarning):
        distributed.fit(model, in_blocks(X), in_blocks(y[:, None]), sample_domain=domain)
    assert [w.filename for w in caught if w.category is ConvergenceWarning] == [__file__]


def test_many_domains_are_not_taken_for_row_ids_in_a_small_block(in_blocks):
    X, domain = np.random.default_rng(0).normal(size=(90, 1)), np.tile(np.arange(30), 3)
    model = CoRegularizedRegressor(tol=0.5)
    distributed.fit(model, in_blocks(X, [30, 60]), X[:, 0], sample_domain=domain)
    assert model.domains_.tolist() == list(range(30))


def test_a_large_column_of_row_ids_never_reaches_the_driver():
    X, ids = da.ones((120_000, 1), chunks=60_000), da.arange(120_000, chunks=60_000)
    with pytest.raises(ValueError, match=r"over 100,000 .* row ids"):
        distributed.fit(CoRegularizedRegressor(), X, X[:, 0], sample_domain=ids)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (CoRegularizedClassifier("hinge"), "not smooth"),
        (CoRegularizedClassifier(solver="cd"), "cannot be distributed"),
        (EasyAdaptClassifier(), "must be a CoRegularizedClassifier"),
        (CoRegularizedClassifier(preprocessor=StandardScaler()), "each block apart"),
        (
            CoRegularizedClassifier(preprocessor=make_pipeline(StandardScaler(), Normalizer())),
            "each block apart",
        ),
    ],
)
def test_refuses_what_cannot_be_distributed(model, message):
    with pytest.raises(ValueError, match=message):
        distributed.fit(model, da.eye(2), [0, 1], sample_domain="target")


def test_refuses_malformed_blocks():
    def fit(*blocks, y=(0, 1, 0, 1), domain="target"):
        X = da.concatenate([da.from_delayed(dask.delayed(b), (2, 2), float) for b in blocks])
        distributed.fit(CoRegularizedClassifier(), X, y, sample_domain=domain)

    good, bad = sparse.csr_matrix(np.eye(2)), sparse.csr_matrix(np.eye(2))
    bad.indices[1] = 10**6
    with pytest.raises(ValueError, match=r"malformed sparse .* block 1"):
        fit(good, bad)
    with pytest.raises(ValueError, match="differ in their columns: 2 against 3"):
        fit(good, np.ones((2, 3)))
    with pytest.raises(ValueError, match="only strings or only numbers"):
        fit(good, good, y=[0, 1, "a", "b"])
    with pytest.raises(ValueError, match="mixes strings and integers"):
        fit(good, good, domain=[0, 0, "a", "a"])
    with pytest.raises(ValueError, match="sample_domain must be one-dimensional"):
        fit(good, good, domain=da.ones((4, 2)))
    with pytest.raises(ValueError, match="X must be a Dask array"):
        distributed.fit(CoRegularizedClassifier(), np.eye(2), [0, 1], sample_domain="target")


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_blockwise_predictions_are_the_ordinary_ones(make_problem, in_blocks, n_classes, known):
    X, y, domain = make_problem(n_classes=n_classes)
    model = CoRegularizedClassifier("log_loss") if n_classes else CoRegularizedRegressor()
    model.fit(X, y, sample_domain=domain)
    blocks = in_blocks(sparse.csr_matrix(X), CUTS, known)
    routes = [(None, None), ("source", "source"), (in_blocks(domain, [7, 7], known), domain)]
    for method in ["predict", "decision_function", "predict_proba"] if n_classes else ["predict"]:
        for lazy, plain in routes:
            found = distributed.predict(model, blocks, sample_domain=lazy, method=method)
            expected = getattr(model, method)(X, sample_domain=plain)
            assert (found.dtype, found.shape[1:]) == (expected.dtype, expected.shape[1:])
            assert_allclose(found.compute(), expected, atol=1e-12)


def test_predictions_are_those_of_the_model_at_the_call(make_problem, in_blocks):
    X, y, domain = make_problem()
    model = CoRegularizedClassifier()
    with pytest.raises(NotFittedError):
        distributed.predict(model, in_blocks(X))
    expected = model.fit(X, y, sample_domain=domain).predict(X)
    with pytest.raises(ValueError, match="method must be one of 'predict', 'decision_function';"):
        distributed.predict(model, in_blocks(X), method="predict_proba")
    lazy = distributed.predict(model, in_blocks(X))
    model.fit(X, 1 - y, sample_domain=domain)
    assert_array_equal(lazy.compute(), expected)


def test_without_dask_the_import_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "dask.array", None)
    monkeypatch.delitem(sys.modules, "easyadapt.distributed")
    with pytest.raises(ImportError, match=r'pip install "\.\[dask\]"$'):
        importlib.import_module("easyadapt.distributed")


def test_a_failed_refit_leaves_the_model_unfitted():
    X, domain = da.from_array(np.array([[-1.0], [1.0]] * 2)), [1, 1, -1, -1]
    model = distributed.fit(CoRegularizedClassifier(), X, [0, 1] * 2, sample_domain=domain)
    with pytest.raises(ValueError, match="unknown domain"):
        distributed.fit(model.set_params(domain_scale={7: 1}), X, [5, 6] * 2, sample_domain=domain)
    with pytest.raises(NotFittedError):
        model.predict([[1.0]])
