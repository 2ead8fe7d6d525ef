"""``fit_linear`` against scikit-learn on the augmented matrix, written out here by hand."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from easyadapt._core import read_rows, score_rows
from easyadapt._solver import _memory, fit_linear

pytestmark = pytest.mark.filterwarnings("error")


def make_case(n_outputs=1, n_domains=2, n_rows=90, n_features=120, density=0.08, seed=0):
    """The arguments of a fit. The last sixth of the rows are unlabelled."""
    rng = np.random.default_rng(seed)
    X = normalize(sparse.random(n_rows, n_features, density, format="csr", random_state=rng))
    n_labeled = n_rows - n_rows // 6
    domain = np.r_[np.arange(n_labeled) % n_domains, np.full(n_rows // 6, n_domains - 1)]
    y = np.where(np.arange(n_rows) < n_labeled, 0.0, np.nan)
    rows = read_rows(n_rows, y, domain, task="regression", target_domain=n_domains - 1)
    scores = X[:n_labeled] @ rng.normal(size=(n_features, n_outputs))
    return {
        "X": X,
        "rows": rows,
        "outcomes": np.where(scores > np.quantile(scores, 0.7, axis=0), 1.0, -1.0),
        "costs": rng.choice([0, 0.5, 2], n_rows),
        "domain_scales": rng.choice([0.4, 1, 2], n_domains),
        "loss": "squared_hinge",
        "tol": 1e-6,
        "max_iter": 2000,
    }


def written_out(case, output):
    """One output's hypotheses, by scikit-learn."""
    rows, scales = case["rows"], case["domain_scales"]

    def column(table):
        return table if table.ndim == 1 else table[:, output]

    factors = np.r_[column(case.get("feature_scales", np.ones(case["X"].shape[1]))), 1]
    X = np.c_[sparse.csr_matrix(case["X"]).toarray(), np.ones(len(rows.codes))] * factors
    costs, specific = column(case["costs"]), np.eye(len(scales) + 1)[1:] * scales[:, None]
    shared, outcomes = np.eye(len(scales) + 1)[0], iter(column(case["outcomes"]))
    augmented = []
    for x, code, labeled, cost in zip(X, rows.codes, rows.labeled, costs, strict=True):
        if labeled:
            augmented.append((np.kron(shared + specific[code], x), next(outcomes), cost))
        for source in specific[:-1] if not labeled else []:
            augmented += [(np.kron(source - specific[-1], x), sign, cost) for sign in (1, -1)]
    learner = LinearSVC(fit_intercept=False, dual=True, tol=1e-8, max_iter=10**5, random_state=0)
    if case["loss"] == "squared":
        learner = Ridge(0.5, fit_intercept=False)
    learner.fit(*map(np.array, zip(*(row for row in augmented if row[2]), strict=True)))
    return (
        np.vstack([shared + specific, shared]) @ learner.coef_.reshape(-1, len(factors)) * factors
    )


def assert_optimal(fit, case, atol=2e-5):
    weights = fit.weights()
    assert fit.converged
    for output in {0, weights.shape[1] // 2, weights.shape[1] - 1}:
        assert_allclose(weights[:, output], written_out(case, output), atol=atol)


@pytest.mark.parametrize("solver", ["cd", "newton"])
@pytest.mark.parametrize("loss", ["squared_hinge", "squared"])
@pytest.mark.parametrize(
    ("n_outputs", "n_domains", "dense"), [(1, 3, 0), (3, 1, 0), (3, 2, 1), (19, 2, 0), (19, 4, 0)]
)
def test_outputs_with_their_own_costs_and_scales(n_outputs, n_domains, dense, loss, solver):
    case, rng = make_case(n_outputs, n_domains), np.random.default_rng(1)
    case |= {
        "X": case["X"].toarray() + 0.02 if dense else case["X"],
        "costs": case["costs"][:, None] * rng.choice([0, 1, 1.5], (90, n_outputs)),
        "feature_scales": rng.choice([0, 0.5, -1, 2], (120, n_outputs)),
        "loss": loss,
    }
    fit = fit_linear(**case, solver=solver)
    assert fit.solver == solver
    assert_optimal(fit, case)
    # New rows use columns that some domains never saw.
    X, codes = sparse.random(40, 120, 0.3, random_state=rng), rng.integers(-1, n_domains, 40)
    expected = score_rows(X.toarray(), codes, fit.weights())
    assert_allclose(fit.scores(X, codes), expected, atol=1e-12)
    assert_allclose(fit.scores(X.toarray(), codes), expected, atol=1e-12)
    assert_array_equal(fit.weights([n_domains - 1, -1]), fit.weights()[-2:])


def test_single_precision_is_used_only_where_it_can_meet_the_tolerance():
    case = make_case(19, 3) | {"feature_scales": np.linspace(0.5, 2, 120), "dtype": np.float32}
    loose = fit_linear(**case | {"tol": 3e-3})
    assert loose.duals.pulls.dtype == np.float32
    assert_optimal(loose, case, atol=0.01)
    assert_optimal(fit_linear(**case), case)
    tiny = case | {"X": case["X"] * 1e-60, "tol": 0.1, "fit_intercept": False}
    assert fit_linear(**tiny).weights().any()


def test_outputs_that_coordinate_descent_gives_up_on_are_finished_by_newton():
    case = make_case(3, 3) | {"loss": "squared", "feature_scales": np.linspace(0.5, 2, 121)}
    case["X"] = sparse.hstack([case["X"], np.linspace(300, 400, 90)[:, None]], format="csr")
    fit = fit_linear(**case)
    assert fit.solver == "newton"
    assert_optimal(fit, case, atol=1e-4)


@pytest.mark.parametrize("solver", ["cd", "newton"])
@pytest.mark.parametrize("n_outputs", [1, 19])
def test_duals_start_a_fit_with_other_costs_labels_and_labelled_rows(n_outputs, solver):
    case = make_case(n_outputs, 3) | {"solver": solver}
    cold = fit_linear(**case)
    duals = pickle.loads(pickle.dumps(cold.duals))
    assert fit_linear(**case, start=duals).n_iter <= cold.n_iter / 3

    labeled = np.arange(90) < 80
    outcomes = np.vstack([case["outcomes"][5:], -case["outcomes"][:10]])
    case |= {
        "rows": replace(case["rows"], labeled=labeled),
        "outcomes": outcomes,
        "costs": np.roll(case["costs"], 1) * 3,
        "domain_scales": np.array([0.3, 0, 1]),
        "feature_scales": np.linspace(0.5, 2, 120),
    }
    assert_optimal(fit_linear(**case, start=duals), case)
    assert_array_equal(duals.pulls, cold.duals.pulls)


@pytest.mark.parametrize("loss", ["hinge", "log_loss"])
def test_duals_of_another_loss_are_brought_within_bounds(loss):
    case = make_case(3, 3) | {"solver": "cd", "tol": 1e-5, "max_iter": 20_000}
    duals = fit_linear(**case | {"loss": "squared", "outcomes": 9 * case["outcomes"]}).duals
    warm, cold = (fit_linear(**case | {"loss": loss}, start=start) for start in (duals, None))
    assert warm.converged
    assert_allclose(warm.weights(), cold.weights(), atol=1e-3)


def test_threads_change_no_bit():
    case = make_case(40, 3)
    assert_array_equal(fit_linear(**case).weights(), fit_linear(**case, n_jobs=2).weights())


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_empty_columns_change_nothing_and_take_no_room(n_outputs):
    case, rng = make_case(n_outputs, 3), np.random.default_rng(0)
    X, places, scales = case["X"], rng.permutation(2**18)[:120], rng.uniform(0.5, 2, 2**18)
    hashed = sparse.csr_matrix((X.data, places[X.indices], X.indptr), shape=(90, 2**18))
    fit = fit_linear(**case | {"X": hashed}, feature_scales=scales)
    expected = fit_linear(**case, feature_scales=scales[places])
    assert sum(part.panel.W.nbytes for part in fit.parts) < 20_000
    assert_allclose(fit.weights()[..., [*places, -1]], expected.weights(), atol=1e-9)
    assert np.count_nonzero(fit.weights()) == np.count_nonzero(expected.weights())
    codes = case["rows"].codes
    assert_allclose(fit.scores(hashed, codes), expected.scores(X, codes), atol=1e-9)
    again = fit_linear(**case | {"X": hashed}, feature_scales=scales, start_weights=fit.weights())
    assert again.n_iter <= fit.n_iter / 3


def test_the_zeros_of_an_array_are_noticed():
    case = make_case(n_rows=2400)
    case["tol"] = 0.01
    dense = fit_linear(**case | {"X": case["X"].toarray()})
    assert dense.parts[0].panel.is_sparse
    assert_array_equal(dense.weights(), fit_linear(**case).weights())


def test_many_domains_take_room_only_for_the_columns_that_they_use():
    case = make_case(16, 30, n_rows=600, n_features=3000, density=0.003) | {"tol": 0.1}
    case["costs"] = case["rows"].labeled * 1.0
    fit = fit_linear(**case)
    assert fit.parts[0].panel.W.nbytes < fit.weights().nbytes / 10


def test_unit_length_vectors_go_to_coordinate_descent_and_long_ones_to_newton():
    case = make_case(n_rows=600) | {"tol": 0.01}
    X = normalize(np.random.default_rng(0).normal(0.5, size=(600, 120)))
    assert fit_linear(**case | {"X": X}).solver == "cd"
    assert fit_linear(**case | {"X": 20 * X}).solver == "newton"


def test_no_row_with_a_cost_gives_zero_weights():
    fit = fit_linear(**make_case(3) | {"costs": np.zeros(90)})
    assert not fit.weights().any()
    assert_optimal(fit_linear(**make_case(3), start=fit.duals), make_case(3))


def with_index(X, index):
    X.indices[7] = index
    return X


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("X", lambda X: X[:-1]),
        ("X", lambda X: sparse.vstack([X, X])),
        ("X", lambda X: X.toarray().ravel()),
        ("X", lambda X: with_index(X, 120)),
        ("X", lambda X: with_index(X, -1)),
        ("rows", lambda rows: replace(rows, codes=rows.codes + 1)),
        ("rows", lambda rows: replace(rows, codes=rows.codes - 1)),
        ("rows", lambda rows: replace(rows, labeled=rows.labeled[:-1])),
        ("outcomes", lambda outcomes: outcomes[1:]),
        ("outcomes", lambda outcomes: outcomes[:, :0]),
        ("outcomes", lambda outcomes: outcomes > 0),
        ("costs", lambda costs: costs[1:]),
        ("costs", lambda costs: -costs),
        ("costs", lambda costs: costs + np.inf),
        ("costs", lambda costs: np.c_[costs, costs]),
        ("domain_scales", lambda scales: scales[1:]),
        ("feature_scales", lambda _: np.ones(119)),
        ("feature_scales", lambda _: np.ones((120, 4))),
        ("feature_scales", lambda _: np.full(120, np.nan)),
        ("start", lambda _: fit_linear(**make_case(1)).duals),
        ("start_weights", lambda _: np.zeros((3, 3, 120))),
    ],
)
def test_arguments_that_do_not_fit_together_are_refused(name, damage):
    case = make_case(3)
    with pytest.raises(ValueError, match=r"need|must|malformed|overflow|rows"):
        fit_linear(**case | {name: damage(case.get(name))})


def test_rows_to_score_are_checked():
    case = make_case(3)
    fit, X, codes = fit_linear(**case), case["X"], case["rows"].codes
    for arguments in (X[:, 1:], codes), (X, codes[1:]), (X, codes + 1), (X, codes - 2):
        with pytest.raises(ValueError, match="need 120 features"):
            fit.scores(*arguments)
    with pytest.raises(ValueError, match="malformed"):
        fit.scores(with_index(X, 120), codes)


@pytest.mark.parametrize("solver", ["cd", "newton"])
@pytest.mark.parametrize(
    ("n_outputs", "n_domains", "n_rows", "n_features"),
    [(1, 2, 600, 100_000), (1, 9, 12_000, 2000), (19, 2, 6000, 2000), (3, 9, 600, 30_000)],
)
def test_the_memory_limit_counts_the_real_peak(
    monkeypatch, solver, n_outputs, n_domains, n_rows, n_features
):
    case = make_case(n_outputs, n_domains, n_rows, n_features, 5 / n_features)
    case |= {"solver": solver, "max_iter": 2}
    start = fit_linear(**case).weights()  # compiling allocates too
    fit_linear(**case, start_weights=start)
    counted = []
    monkeypatch.setattr(_memory, "check_memory", lambda _, size, __: counted.append(size))
    tracemalloc.start()
    fit_linear(**case, start_weights=start).weights()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= max(counted) <= 2 * peak
