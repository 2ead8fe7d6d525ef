import os
import signal
import subprocess
import sys
import tracemalloc

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize

from easyadapt import CoRegularizedClassifier, CoRegularizedRegressor


def wide_rows(n_rows=400, n_features=600, density=0.03, n_classes=2):
    rng = np.random.default_rng(0)
    X = normalize(sparse.random(n_rows, n_features, density, format="csr", random_state=rng))
    y = (X @ rng.normal(size=(n_features, n_classes))).argmax(axis=1).astype(float)
    y[-n_rows // 4 :] = np.nan
    return X, y, np.repeat([1, -1], n_rows // 2)


def fit(X, y, domain, **settings):
    return CoRegularizedClassifier(**settings).fit(X, y, sample_domain=domain)


@pytest.mark.parametrize(("dtype", "index_type"), [(np.float32, np.int64), (np.float64, np.int32)])
def test_reads_read_only_memory_maps_of_any_width(tmp_path, dtype, index_type):
    X, y, domain = wide_rows()
    stored = X.astype(dtype)
    stored.indices, stored.indptr = X.indices.astype(index_type), X.indptr.astype(index_type)
    joblib.dump(stored, tmp_path / "X")
    mapped = joblib.load(tmp_path / "X", mmap_mode="r")
    assert not mapped.data.flags.writeable
    model = fit(mapped, y, domain)
    assert model.solver_ == "cd"
    assert_allclose(model.coef_, fit(X, y, domain).coef_, atol=1e-5)


def test_the_rows_are_not_copied():
    X, y, domain = wide_rows(2000, 2000, density=0.2)
    fit(X, y, domain)  # compiling allocates too
    tracemalloc.start()
    fit(X, y, domain)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.indices.nbytes / 2


def test_repeated_column_indices_count_as_their_sum():
    X, y, domain = wide_rows()
    split = sparse.csr_matrix((np.repeat(X.data / 8, 8), np.repeat(X.indices, 8), X.indptr * 8))
    assert_allclose(
        fit(split, y, domain, tol=1e-6).coef_, fit(X, y, domain, tol=1e-6).coef_, atol=1e-4
    )


@pytest.mark.parametrize("layout", ["csr", "csc"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda X: X.indices.put(3, 10**6),
        lambda X: X.indices.put(3, -1),
        lambda X: X.indptr.put(5, 0),
        lambda X: X.indptr.put(-1, 10**7),
        lambda X: setattr(X, "data", X.data[:-5]),
        lambda X: setattr(X, "indptr", X.indptr[:-1]),
    ],
)
def test_malformed_sparse_input_is_refused(layout, damage):
    X, y, domain = wide_rows()
    model, X = fit(X, y, domain), X.asformat(layout)
    damage(X)
    with pytest.raises(ValueError, match="malformed"):
        fit(X, y, domain)
    with pytest.raises(ValueError, match="malformed"):
        model.predict(X)


@pytest.mark.parametrize("loss", ["squared_hinge", "hinge", "log_loss"])
def test_empty_rows_do_not_move_a_model_without_intercept(loss):
    X, y, domain = wide_rows()
    settings = {"loss": loss, "fit_intercept": False, "tol": 1e-6}
    padded = sparse.vstack([X, sparse.csr_matrix((2, 600))]), [*y, 1, None], [*domain, -1, -1]
    assert_allclose(fit(*padded, **settings).coef_, fit(X, y, domain, **settings).coef_, atol=1e-4)


def test_the_order_is_seeded_and_threads_change_nothing():
    rows = wide_rows(n_classes=3)
    assert_array_equal(fit(*rows).coef_, fit(*rows, n_jobs=2).coef_)
    assert (fit(*rows).coef_ != fit(*rows, random_state=1).coef_).any()


@pytest.mark.parametrize("solver", ["cd", "newton"])
@pytest.mark.parametrize("loss", ["hinge", "log_loss"])
def test_stopping_short_warns(solver, loss):
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        assert fit(*wide_rows(), loss=loss, solver=solver, max_iter=2, tol=1e-7).n_iter_ == 2


@pytest.mark.parametrize("from_the_start", [True, False])
@pytest.mark.parametrize("solver", ["cd", "newton"])
def test_a_warm_start_is_quicker_and_reaches_the_same_optimum(solver, from_the_start):
    X, y, domain = wide_rows()
    model = fit(X, y, domain, solver=solver, tol=1e-6, warm_start=from_the_start)
    cold = model.n_iter_
    assert model.set_params(warm_start=True).fit(X, y, sample_domain=domain).n_iter_ < cold / 2
    model.set_params(C=3, loss="log_loss", domain_scale=0.5).fit(X, 1 - y, sample_domain=domain)
    expected = fit(X, 1 - y, domain, C=3, loss="log_loss", domain_scale=0.5, tol=1e-6)
    assert_allclose(model.coef_, expected.coef_, atol=1e-4)
    with pytest.raises(ValueError, match="warm_start needs"):
        model.fit(X[:, :200], y, sample_domain=domain)


def test_an_unknown_domain_can_use_the_shared_weights():
    X, y, domain = wide_rows()
    model = fit(X, y, domain, handle_unknown="shared", fit_intercept=False)
    assert_allclose(model.decision_function(X, sample_domain=7), X @ model.shared_coef_[0])


def test_a_constant_outcome_is_predicted():
    X, y, domain = wide_rows()
    model = CoRegularizedRegressor().fit(X, 0 * y + 5, sample_domain=domain)
    assert_allclose(model.predict(X), 5)


def test_a_model_too_large_for_memory_is_refused():
    X = sparse.csr_matrix((4, 10**9))
    with pytest.raises(ValueError, match="limit of 4 GiB"):
        fit(X, [0, 1, 0, 1], [1, 1, -1, -1])


ENDLESS_FIT = """
import numpy as np
from easyadapt import CoRegularizedClassifier
X, y = np.random.default_rng(0).normal(100, size=(3000, 5)), np.arange(3000) % 3
model = CoRegularizedClassifier(solver="cd", max_iter=1, n_jobs=2)
model.fit(X, y, sample_domain="target")
print("compiled", flush=True)
model.set_params(max_iter=10**9, tol=0, C=1e6).fit(X, y, sample_domain="target")
"""


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_ctrl_c_stops_a_long_fit_on_threads():
    with subprocess.Popen(
        [sys.executable, "-c", ENDLESS_FIT],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            process.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.5)
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()


@pytest.mark.parametrize("config", [{"prefer": "processes"}, {"backend": "loky", "n_jobs": 2}])
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_joblibs_configuration_does_not_take_the_solver_off_its_threads(config, n_jobs):
    X, y, domain = wide_rows(n_classes=3)
    expected = fit(X, y, domain, solver="newton")
    with joblib.parallel_config(**config):
        model = fit(X, y, domain, solver="newton", n_jobs=n_jobs)
    assert_array_equal(model.coef_, expected.coef_)


def test_a_model_that_fits_is_refused_if_the_work_on_it_does_not(monkeypatch):
    monkeypatch.setattr("easyadapt._core._memory.memory_left", lambda: 4 * 2**30)
    X = sparse.csr_matrix((np.ones(10**6), np.arange(10**6), np.linspace(0, 10**6, 401, dtype=int)))
    y, domain = np.arange(400) // 200, np.arange(400) % 100  # a model of 0.75 GiB
    with pytest.raises(ValueError, match=r"Fitting 100 domains.*limit of 4.0 GiB"):
        fit(X, y, domain, target_domain=0, solver="newton")


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_warm_start_state_of_the_first_release_still_refits(n_classes):
    X, y, domain = wide_rows(n_classes=n_classes)
    model = fit(X, y, domain, warm_start=True, tol=1e-6)
    cold, expected = model.n_iter_, model.coef_
    model._pulls = list(vars(model).pop("_duals")["pulls"].T)
    model.fit(X, y, sample_domain=domain)
    assert model.n_iter_ < cold / 2
    assert_allclose(model.coef_, expected, atol=1e-5)
