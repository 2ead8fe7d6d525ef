"""On a real cluster: two worker processes on loopback."""

import gc
import os
import pickle
import time
from contextlib import contextmanager

import dask
import dask.array as da
import joblib
import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from benchmarks._common import parallel_map
from easyadapt import CoRegularizedClassifier, CoRegularizedRegressor, distributed
from easyadapt.distributed._data_term import BlockwiseDataTerm
from easyadapt.model_selection import TargetKFold, compare_methods


def test_fits_sparse_blocks_and_leaves_nothing_behind(client, make_problem, in_blocks):
    X, y, domain = make_problem(n_features=2)
    X, y = sparse.csr_matrix(X), np.array(["no", "yes", None])[np.nan_to_num(y, nan=2).astype(int)]
    model = CoRegularizedClassifier("log_loss", class_weight="balanced", tol=1e-4)
    expected = clone(model).fit(X, y, sample_domain=domain)
    blocks = in_blocks(X, [0, 40, 40, 70], known=False)
    distributed.fit(model, blocks, in_blocks(y, [9]), sample_domain=in_blocks(domain, [60]))
    assert_allclose(model.domain_coef_, expected.domain_coef_, atol=2e-3)
    assert_array_equal(distributed.predict(model, blocks).compute(), model.predict(X))
    assert b"dask" not in pickle.dumps(model)
    assert b"distributed" not in pickle.dumps(model)

    assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    gc.collect()
    for _ in range(600):  # the scheduler hears of released results a moment later
        if not client.who_has():
            break
        time.sleep(0.05)
    assert not client.who_has()


def test_an_error_on_a_worker_reaches_the_user(client, in_blocks):
    X = in_blocks(np.array([[1.0], [np.nan]]), [1])
    with pytest.raises(ValueError, match=r"(?s)contains NaN.*In block 1 of X"):
        distributed.fit(CoRegularizedClassifier(), X, [0, 1], sample_domain="target")


def test_a_large_model_draws_no_advice_to_scatter_it(client, recwarn):
    X = da.eye(2).map_blocks(sparse.csr_matrix)
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1B"}):
        distributed.fit(CoRegularizedRegressor(), X, [0, 1], sample_domain="target")
    assert not [warning for warning in recwarn if "large graph" in str(warning.message)]


def test_the_driver_receives_nothing_of_the_size_of_the_rows(client, monkeypatch):
    gather, received = client.gather, []

    def weigh(*arguments, **options):
        result = gather(*arguments, **options)
        received.append(len(pickle.dumps(result)))
        return result

    monkeypatch.setattr(client, "gather", weigh)
    X = da.random.default_rng(0).normal(size=(100_000, 1), chunks=25_000)
    domain = da.where(da.arange(100_000, chunks=40_000) < 50_000, 1, -1)
    model = distributed.fit(CoRegularizedRegressor(tol=0.5), X, 3 * X[:, 0], sample_domain=domain)
    assert_allclose(model.coef_, 3, rtol=1e-3)
    assert 0 < max(received) < 2000


def test_a_search_is_unchanged_on_the_dask_backend(client, make_problem):
    X, y, domain = make_problem(n_classes=3)
    model = CoRegularizedClassifier(n_jobs=2)  # whose threads must stay threads
    search = GridSearchCV(model, {"C": [1e-3, 1]}, cv=TargetKFold(2), error_score="raise")
    expected = clone(search).fit(X, y, groups=domain, sample_domain=domain)
    with on_workers(client):
        search.set_params(n_jobs=2).fit(X, y, groups=domain, sample_domain=domain)
    assert_array_equal(*(s.cv_results_["mean_test_score"] for s in (search, expected)))
    assert_array_equal(search.best_estimator_.coef_, expected.best_estimator_.coef_)


def test_a_comparison_is_unchanged_on_the_dask_backend(client, make_problem):
    problem, options = make_problem(), {"methods": ["pooled", "EA", "EA++"], "cv": 2}
    expected = compare_methods(LogisticRegression(), *problem, **options)
    with on_workers(client):
        found = compare_methods(LogisticRegression(), *problem, **options, n_jobs=2)
    assert str(found) == str(expected)
    assert_array_equal(*([method.fold_scores for method in c] for c in (found, expected)))


def test_a_benchmark_is_unchanged_on_the_dask_backend(client, make_problem):
    def run(X, y, domain):
        return CoRegularizedClassifier().fit(X, y, sample_domain=domain).coef_

    tasks = [make_problem(seed) for seed in range(4)]
    with on_workers(client):
        found = parallel_map(run, tasks)
    assert_array_equal(found, parallel_map(run, tasks, n_jobs=1))


@contextmanager
def on_workers(client):
    """Select joblib's Dask backend, and make sure that it was used."""

    def count_tasks():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    before = count_tasks()
    with joblib.parallel_config(backend="dask"):
        yield
    assert count_tasks() > before


@pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")
def test_the_death_of_a_worker_changes_no_bit(client, make_problem, in_blocks, monkeypatch):
    X, y, domain = make_problem(n_features=2)
    blocks = in_blocks(X, range(9, 80, 9))  # enough for a tree of two levels
    model = CoRegularizedClassifier(C=0.02, tol=0.03)
    with dask.config.set(scheduler="synchronous"):
        expected = distributed.fit(clone(model), blocks, y, sample_domain=domain)

    product, killed = BlockwiseDataTerm.hessian_product, []

    def kill_once(self, V):
        if not killed:
            held = client.has_what()
            fullest = max(held, key=lambda worker: len(held[worker]))
            killed.append(len(held[fullest]))
            psutil.Process(client.run(os.getpid)[fullest]).kill()
        return product(self, V)

    monkeypatch.setattr(BlockwiseDataTerm, "hessian_product", kill_once)
    distributed.fit(model, blocks, y, sample_domain=domain)
    assert killed[0] > 0
    assert_array_equal(model.domain_coef_, expected.domain_coef_)
