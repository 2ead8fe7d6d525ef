import tracemalloc
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import euclidean_distances, pairwise_kernels, rbf_kernel

from easyadapt import stack_domains
from easyadapt.bounds import (
    _kernels,
    _traces,
    rademacher_complexity,
    rademacher_complexity_from_blocks,
)

NAMES = ("lambda_source", "lambda_target", "lambda_diff", "lambda_unlabeled")
SMALL = [[1, 0], [0, 1], [1, 1]], [[1, 2], [2, -1], [1, 1]], [[1, -1], [2, 1]]


def named(lambdas):
    return dict(zip(NAMES, lambdas, strict=True))


def stacked(source, target, unlabeled=None):
    source, target = ((X, np.ones(np.shape(X)[0])) for X in (source, target))
    return stack_domains(source=source, target=target, unlabeled=unlabeled)


def random_parts(seed, sizes=(7, 6, 9), n_features=4):
    rng = np.random.default_rng(seed)
    return [rng.normal(0.5, size=(n, n_features)) for n in sizes]


def quadratic_forms(source, target, unlabeled, lambdas):
    """For each class, the Q with sup (σ·h(X))² = σ′Qσ, by inverting the form of Eq. 4.3."""
    l1, l2, diff, lu = lambdas
    d = source.shape[1]
    coupling = diff * np.eye(d) + lu * unlabeled.T @ unlabeled
    form = np.kron(np.diag([l1, l2]), np.eye(d)) + np.kron([[1, -1], [-1, 1]], coupling)
    inverse = np.linalg.inv(form)
    return source @ inverse[:d, :d] @ source.T, target @ inverse[d:, d:] @ target.T


def enumerated_complexity(Q):
    signs = np.array(list(product([-1, 1], repeat=len(Q))))
    return 2 / len(Q) * np.sqrt(((signs @ Q) * signs).sum(axis=1).clip(0)).mean()


def c_squared(result):
    return [result.source.c_squared, result.target.c_squared]


def blocks_of(source, target, unlabeled, kernel=rbf_kernel):
    pairs = [
        (source, source),
        (target, target),
        *((X, unlabeled) for X in (source, target, unlabeled)),
    ]
    return {name: kernel(*pair) for name, pair in zip("ABDEF", pairs, strict=True)}


@pytest.mark.parametrize(
    ("lambda_unlabeled", "expected", "upper"),
    [
        (0, [8.780488, 14.634146], [1.975459, 2.550307]),
        (0.9, [4.607065, 12.366773], [1.430938, 2.344428]),
    ],
)
def test_known_values(lambda_unlabeled, expected, upper):
    result = rademacher_complexity(*stacked(*SMALL), **named((0.3, 0.7, 0.2, lambda_unlabeled)))
    assert c_squared(result) == pytest.approx(expected, abs=1e-6)
    assert [result.source.upper, result.target.upper] == pytest.approx(upper, abs=1e-6)


@pytest.mark.parametrize("seed", range(24))
def test_random_problems_agree_with_the_inverse_form_and_enumeration(seed):
    parts = random_parts(seed, n_features=(3, 14)[seed % 2])
    lambdas = np.exp(np.random.default_rng(seed).uniform(-4, 2, 4))
    if seed < 6:
        lambdas[seed % 3] = 0
    plus = rademacher_complexity(*stacked(*parts), **named(lambdas), n_draws=2000)
    plain = rademacher_complexity(*stacked(*parts[:2]), **named(lambdas))
    assert (plus.solver, plain.solver) == (("primal", "dual")[seed % 2], "none")
    for side, Q in zip(("source", "target"), quadratic_forms(*parts, lambdas), strict=True):
        ours, ea, true = getattr(plus, side), getattr(plain, side), enumerated_complexity(Q)
        assert ours.c_squared == pytest.approx(np.trace(Q))
        assert ours.lower <= true <= ours.upper <= ea.upper * (1 + 1e-12)
        assert ours.c_squared + ours.reduction == pytest.approx(ea.c_squared)
        assert abs(ours.monte_carlo - true) < 4 * ours.monte_carlo_std_error < 0.08 * true


def test_two_equal_points_attain_our_lower_bound_and_break_the_printed_one():
    parts = np.ones((1, 1)), np.ones((2, 1)), np.empty((0, 1))
    true = enumerated_complexity(quadratic_forms(*parts, [1 / 6] * 4)[1])
    target = rademacher_complexity(*stacked(*parts[:2])).target
    assert target.lower == pytest.approx(true)
    assert true < 2**-0.25 * target.upper


@pytest.mark.parametrize("n_features", [3, 14])
@pytest.mark.parametrize("method", ["exact", "stochastic"])
@pytest.mark.parametrize("lambda_unlabeled", [1e-13, 0.5, 1e4])
def test_reports_the_traces_it_used(n_features, method, lambda_unlabeled):
    parts = random_parts(0, n_features=n_features)
    K = blocks_of(*parts, pairwise_kernels)
    result = rademacher_complexity(
        *stacked(*parts), lambda_unlabeled=lambda_unlabeled, method=method, n_probes=4000
    )
    middle = np.linalg.inv(np.eye(9) + 4 * lambda_unlabeled * K["F"])
    for ours, own, cross in ((result.source, "A", "D"), (result.target, "B", "E")):
        assert ours.labeled_trace == pytest.approx(np.trace(K[own]))
        expected = np.trace(K[cross] @ middle @ K[cross].T)
        assert ours.unlabeled_trace == pytest.approx(
            expected, rel=1e-6 if method == "exact" else 0.05
        )


@pytest.mark.parametrize(
    ("kernel", "params"),
    [
        ("linear", {}),
        ("rbf", {"gamma": 0.3}),
        ("poly", {"degree": 2}),
        ("laplacian", {}),
        ("cosine", {}),
        ("chi2", {}),
        (rbf_kernel, {"gamma": 2}),
        (Matern(), {}),
        (partial(pairwise_kernels, metric=lambda x, z: np.minimum(x, z).sum()), {}),
    ],
)
def test_kernel_matrix_and_blocks_agree_with_explicit_features(kernel, params, monkeypatch):
    monkeypatch.setattr(_kernels, "CHUNK_ENTRIES", 40)
    parts = [np.abs(X) for X in random_parts(1)]
    function = partial(
        kernel if callable(kernel) else partial(pairwise_kernels, metric=kernel), **params
    )
    X, y, domain = stacked(*parts)
    K = function(X, X)
    values, vectors = np.linalg.eigh(K)
    features = np.split(vectors * np.sqrt(values.clip(0)), [7, 13])
    expected = [np.trace(Q) for Q in quadratic_forms(*features, [1 / 6, 1 / 6, 1 / 6, 0.5])]
    order = np.random.default_rng(0).permutation(len(y))
    for result in (
        rademacher_complexity(X, y, domain, kernel=kernel, kernel_params=params),
        rademacher_complexity(
            K[np.ix_(order, order)], y[order], domain[order], kernel="precomputed"
        ),
        rademacher_complexity(sparse.csr_matrix(K), y, domain, kernel="precomputed"),
        rademacher_complexity_from_blocks(**blocks_of(*parts, function)),
    ):
        assert c_squared(result) == pytest.approx(expected)


@pytest.mark.parametrize(
    "container", [sparse.csr_matrix, sparse.coo_array, pd.DataFrame, np.float32]
)
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("n_features", [4, 30])
def test_containers_agree_and_stay_untouched(container, kernel, n_features):
    X, y, domain = stacked(*random_parts(2, n_features=n_features))
    X[X < 1.3] = 0
    given = container(X.copy())
    results = [rademacher_complexity(x, y, domain, kernel=kernel, n_draws=9) for x in (X, given)]
    assert c_squared(results[1]) == pytest.approx(c_squared(results[0]))
    assert results[1].target.monte_carlo == pytest.approx(results[0].target.monte_carlo)
    np.testing.assert_allclose(_kernels.as_dense(given), X, rtol=1e-6)


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix])
@pytest.mark.parametrize("method", ["exact", "stochastic"])
def test_rows_of_zeros_have_no_complexity_and_reduce_none(container, method):
    parts = np.zeros((3, 2)), np.eye(2), np.zeros((5, 2))
    result = rademacher_complexity(*stacked(*map(container, parts)), method=method)
    assert c_squared(result) == pytest.approx([0, 8])


def test_a_rank_deficient_float32_matrix_passes_as_a_kernel():
    X, y, domain = stacked(*random_parts(0, sizes=(100, 100, 200)))
    K = np.float32(X) @ np.float32(X).T
    result = rademacher_complexity(K, y, domain, kernel="precomputed")
    assert c_squared(result) == pytest.approx(
        c_squared(rademacher_complexity(X, y, domain)), rel=1e-4
    )


@pytest.mark.parametrize(
    ("labels", "missing", "options"),
    [
        ([0.5, 1.25, 3.0], np.nan, {}),
        (["a", "b", "a"], None, {}),
        ([1, 1, 1], pd.NA, {}),
        ([0, 1, 2], -1, {"unlabeled_label": -1}),
        (["a", "b", "c"], -1, {"unlabeled_label": -1}),
        ([0.5, 1.5, 2.0], "?", {"unlabeled_label": "?"}),
    ],
)
def test_any_labels_will_do(labels, missing, options):
    X, _, domain = stacked(*SMALL)
    result = rademacher_complexity(X, labels * 2 + [missing] * 2, domain, **options)
    assert result.target.c_squared == pytest.approx(37.803922)


def test_one_of_several_sources_is_named_and_the_domains_may_be_a_column():
    X, y, domain = stacked(*SMALL)
    frame = pd.DataFrame([[9, 9], *X], columns=["u", "v"])
    frame["shop"] = ["art"] + ["dvd"] * 3 + ["books"] * 5
    call = partial(
        rademacher_complexity, frame, [0, *y], domain_column="shop", target_domain="books"
    )
    assert call(source_domain="dvd") == rademacher_complexity(X, y, domain)
    with pytest.raises(ValueError, match=r"'art', 'dvd'.*source_domain="):
        call()
    with pytest.raises(ValueError, match="not among the sources, 'art', 'dvd'"):
        call(source_domain="books")


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_stochastic_estimate_is_within_its_standard_error(kernel):
    X, y, domain = stacked(*random_parts(3, sizes=(60, 40, 50), n_features=45))
    call = partial(rademacher_complexity, X / 4, y, domain, kernel=kernel)
    exact = call().target.c_squared
    runs = [call(method="stochastic", random_state=seed).target for seed in range(40)]
    scores = np.array([(run.c_squared - exact) / run.std_error for run in runs])
    assert abs(scores.mean()) < 0.5
    assert 0.7 < scores.std() < 1.5
    assert max(abs(run.c_squared / exact - 1) for run in runs) < 0.02


def test_conjugate_gradients_solve_badly_scaled_features():
    X, y, domain = stacked(*random_parts(4, sizes=(30, 30, 80), n_features=100))
    call = partial(rademacher_complexity, X * np.logspace(0, 3, 100), y, domain, n_draws=60)
    exact, estimate = call().target, call(method="stochastic").target
    assert (
        abs(estimate.c_squared - exact.c_squared) < 4 * estimate.std_error + 1e-5 * exact.c_squared
    )
    assert abs(estimate.monte_carlo - exact.monte_carlo) < 6 * exact.monte_carlo_std_error


def test_stopping_early_warns_and_errs_upwards(monkeypatch):
    monkeypatch.setattr(_traces, "_MAX_ITERATIONS", 1)
    data = stacked(*random_parts(5, sizes=(30, 30, 40), n_features=40))
    with pytest.warns(ConvergenceWarning, match="overestimated"):
        stopped = rademacher_complexity(*data, method="stochastic")
    assert stopped.target.c_squared > rademacher_complexity(*data).target.c_squared


def test_large_problems_are_estimated_in_little_memory_and_exact_ones_refused():
    n = 24_000
    columns = np.random.default_rng(0).permutation(n) * 30
    X = sparse.csr_matrix((np.ones(n), (np.arange(n), columns)), shape=(n, 2**20))
    data = stacked(X, X[:500], X)
    tracemalloc.start()
    result = rademacher_complexity(*data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # F = I and k = 2, so each row adds 4 − 2/3.
    assert c_squared(result) == pytest.approx([n * 10 / 3, 500 * 10 / 3], rel=1e-4)
    assert result.solver == "stochastic"
    assert peak < 400e6
    with pytest.raises(ValueError, match=r"4.3 GiB.*method='stochastic'"):
        rademacher_complexity(*data, method="exact")


def test_a_trace_asks_the_kernel_for_little_of_its_block():
    entries = []

    def kernel(X, Y):
        entries.append(len(X) * len(Y))
        return X @ Y.T

    rademacher_complexity(*stacked(*random_parts(0, sizes=(2000, 2000, 5))), kernel=kernel)
    assert sum(entries) < 2000**2 / 10


def test_a_bad_kernel_that_escapes_the_sampled_check_is_still_caught(monkeypatch):
    monkeypatch.setattr(_kernels, "_MAX_CHECKED_ROWS", 2)
    for change in ({"F": np.diag([1, -5, 1])}, {"E": [[0, 9, 0]]}, {"A": np.diag([1, -1, 1])}):
        blocks = {"A": np.eye(3), "B": [[1]], "D": np.eye(3) / 2, "E": [[0, 0, 0]], "F": np.eye(3)}
        for method in ("exact", "stochastic"):
            with pytest.raises(ValueError, match="not positive semi-definite"):
                rademacher_complexity_from_blocks(**blocks | change, method=method)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        *(({name: -1}, name) for name in NAMES),
        ({"lambda_diff": np.nan}, "lambda_diff"),
        ({"lambda_diff": 0, "lambda_source": 0}, "At least two"),
        ({"method": "fast"}, "method"),
        ({"n_probes": 1}, "n_probes"),
        ({"n_draws": 1}, "n_draws"),
        ({"kernel": "gaussian"}, "kernel must be one of"),
        ({"kernel_params": {"gamma": 1}}, "takes no kernel_params"),
        ({"kernel": "rbf", "kernel_params": {"width": 1}}, "width"),
        ({"kernel": "sigmoid"}, "not positive semi-definite"),
        ({"kernel": euclidean_distances}, "not positive semi-definite"),
        ({"kernel": lambda x, z: np.sum(x * z)}, "two single rows"),
        ({"kernel": lambda X, Y: np.nan * X @ Y.T}, "NaN"),
        ({"kernel": "precomputed"}, "must be square"),
        ({"kernel": "precomputed", "X": np.tri(8)}, "not symmetric"),
        ({"kernel": "precomputed", "X": np.eye(8) - 0.13}, "not positive semi-definite"),
        ({"X": np.full((8, 2), np.nan)}, "NaN"),
        ({"X": ["a text"] * 8}, "Vectorise"),
        ({"y": [1] * 7}, "length 7"),
        ({"y": ["a"] * 6 + [""] * 2}, "empty string"),
        ({"y": [1] * 3 + [None] * 5}, "block B .* is empty"),
        ({"y": [None] + [1] * 7}, "Only target rows"),
        ({"sample_domain": "target"}, "block A .* is empty"),
        ({"sample_domain": None}, "pass sample_domain"),
        ({"sample_domain": [1, 2] * 4, "y": [1] * 8}, "target_domain="),
    ],
)
def test_bad_input_is_named(change, message):
    arguments = dict(zip(("X", "y", "sample_domain"), stacked(*SMALL), strict=True))
    with pytest.raises(ValueError, match=message):
        rademacher_complexity(**arguments | change)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"A": np.empty((0, 0))}, "Block A is empty"),
        ({"F": np.empty((0, 0))}, "Block F is empty.*Leave out"),
        ({"B": 3.0}, "Block B must be a matrix"),
        ({"A": np.ma.masked_equal(np.eye(2), 0)}, "block A contains NaN"),
        ({"B": np.tri(6)}, "Block B is not symmetric"),
        ({"F": -np.eye(9)}, "Block F is not positive"),
        ({"E": np.ones((9, 6))}, r"Block E .* \(6, 9\)"),
        ({"D": np.full((7, 9), 2)}, r"\[\[A, D\].* is not positive"),
        ({"D": np.full((7, 9), np.inf)}, "block D contains infinity"),
        ({"D": None}, "all of the blocks"),
    ],
)
def test_bad_blocks_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        rademacher_complexity_from_blocks(**blocks_of(*random_parts(0)) | change)
