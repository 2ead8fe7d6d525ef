"""Compare rademacher_complexity with the dense formula on 35,200 sparse reviews."""

import argparse
import tracemalloc
from collections.abc import Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg
from sklearn.metrics.pairwise import linear_kernel
from sklearn.utils import gen_batches

from benchmarks._common import RESULTS, make_vectorizer, write_table
from benchmarks._protocols import load_reviews
from easyadapt import stack_domains
from easyadapt.bounds import rademacher_complexity
from easyadapt.datasets._download import find_data_home
from easyadapt.datasets._repeats import find_originals

#: No one pair of domains has enough distinct reviews, so each side pools several.
SOURCE_DOMAINS = ("electronics", "kitchen", "apparel")
TARGET_DOMAINS = ("books", "dvd", "video", "music")
#: The paper's λ₁ = λ₂ = λ, and λ_u.
LAMBDA, LAMBDA_UNLABELED = 1 / 6, 0.5


def make_problem(n_source: int, data_home: Path) -> tuple[Any, np.ndarray, np.ndarray]:
    """n source rows, n/10 labelled and 1.1n unlabelled target rows, none repeated."""
    goods, media = (_pool(names, data_home) for names in (SOURCE_DOMAINS, TARGET_DOMAINS))
    original = find_originals([*goods, *media])
    rng = np.random.default_rng(0)
    source = rng.permutation(goods[original[: len(goods)]]).tolist()
    target = rng.permutation(media[original[len(goods) :]]).tolist()
    n_target = n_source // 10
    if len(source) < n_source or len(target) < n_source + 2 * n_target:
        raise ValueError(
            f"There are only {len(source):,} source and {len(target):,} target reviews."
        )
    # The complexity depends on which rows are labelled, not on their labels.
    texts, y, sample_domain = stack_domains(
        source=(source[:n_source], np.zeros(n_source)),
        target=(target[:n_target], np.zeros(n_target)),
        unlabeled=target[n_target : n_source + 2 * n_target],
    )
    return make_vectorizer(min_df=5).fit_transform(texts), y, sample_domain


def dense_formula(X: Any, y: np.ndarray, sample_domain: np.ndarray) -> dict[str, float]:
    """Theorem 4.5 on dense D, E and F, as cheaply as that goes: one Cholesky factor, no A or B."""
    determinant = 3 * LAMBDA**2
    unlabeled = X[np.isnan(y)]
    system = _dense_kernel(unlabeled, unlabeled)
    system *= LAMBDA_UNLABELED * 2 * LAMBDA / determinant
    system[np.diag_indices_from(system)] += 1
    factor = linalg.cholesky(system.T, lower=True, overwrite_a=True, check_finite=False)
    c_squared = {}
    for side in ("source", "target"):
        rows = X[(sample_domain == side) & ~np.isnan(y)]
        half = linalg.solve_triangular(
            factor,
            _dense_kernel(rows, unlabeled).T,
            lower=True,
            overwrite_b=True,
            check_finite=False,
        )
        reduction = (
            LAMBDA_UNLABELED * (LAMBDA / determinant) ** 2 * np.einsum("ij,ij->", half, half)
        )
        c_squared[side] = 2 * LAMBDA / determinant * rows.multiply(rows).sum() - reduction
    return c_squared


def _dense_kernel(X: Any, Y: Any) -> np.ndarray:
    matrix = np.empty((X.shape[0], Y.shape[0]))
    for rows in gen_batches(X.shape[0], 2000):
        matrix[rows] = linear_kernel(X[rows], Y)
    return matrix


def _pool(domains: Sequence[str], data_home: Path) -> np.ndarray:
    reviews = [load_reviews(domain, "all", data_home) for domain in domains]
    return np.concatenate([part for each in reviews for part in (each.texts, each.unlabeled)])


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.bounds_scale", description=__doc__)
    parser.add_argument("--size", type=int, default=16_000, help="source rows (default: 16000)")
    parser.add_argument("--data-home", type=Path, help="the cache (default: $EASYADAPT_DATA)")
    parser.add_argument("--output", type=Path, default=RESULTS, help="the folder for the results")
    options = parser.parse_args(argv)
    if options.size < 100:
        parser.error("--size must be at least 100")
    try:
        X, y, sample_domain = make_problem(options.size, find_data_home(options.data_home))
    except (OSError, ValueError) as error:
        raise SystemExit(str(error)) from error
    print(f"{X.shape[0]:,} rows, {X.shape[1]:,} features, {X.nnz:,} non-zeros\n", flush=True)

    results: dict[str, Any] = {}
    costs = []
    input_bytes = X.data.nbytes + X.indices.nbytes + X.indptr.nbytes
    for function in (rademacher_complexity, dense_formula):
        tracemalloc.start()
        start = perf_counter()
        results[function.__name__] = function(X, y, sample_domain)
        seconds, peak = perf_counter() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        costs.append((function.__name__, seconds, (peak + input_bytes) / 1e6))

    accuracy = []
    for side, exact in results["dense_formula"].items():
        ours = getattr(results["rademacher_complexity"], side)
        accuracy.append(
            {
                "Class": side,
                "Exact C²": f"{exact:,.1f}",
                "Estimate": f"{ours.c_squared:,.1f} ± {ours.std_error:.1f}",
                "Error": f"{abs(ours.c_squared / exact - 1):.3%}",
                "Reduction": f"{ours.reduction:,.1f}",
            }
        )
    cost_table = pd.DataFrame(
        {"Method": name, "Seconds": f"{seconds:.1f}", "Peak memory (MB)": f"{megabytes:,.0f}"}
        for name, seconds, megabytes in costs
    )
    print(write_table(pd.DataFrame(accuracy), "bounds_accuracy", options.output), end="\n\n")
    print(write_table(cost_table, "bounds_cost", options.output), end="\n\n")
    solver = results["rademacher_complexity"].solver
    print(f"Solver: {solver}. Speed-up: {costs[1][1] / costs[0][1]:.1f}×")


if __name__ == "__main__":
    main()
