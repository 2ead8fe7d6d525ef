"""What a self-tuning fit costs: beside the plain pipeline, on two cores, and as the job grows."""

import argparse
import time
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder
from threadpoolctl import threadpool_limits

from benchmarks._common import write_table
from benchmarks.suite._tasks import TEXT_TASKS, draw
from benchmarks.suite._text_rivals import plain_pipeline
from easyadapt import AutoAdaptClassifier, AutoAdaptRegressor
from easyadapt._core import match_class_shares


def seconds(job: Callable[[], Any], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def megabytes(job: Callable[[], Any]) -> float:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def fitter(model: Any, split: Any) -> Callable[[], Any]:
    return partial(model.fit, split.X, split.y, sample_domain=split.sample_domain)


def beside_the_plain_pipeline() -> list[dict[str, Any]]:
    rows = []
    for name, target in TEXT_TASKS:
        split = draw(name, target, 0)
        plain = seconds(
            partial(plain_pipeline().fit, split.X[split.labeled], split.y[split.labeled]), 2
        )
        one, two = (seconds(fitter(AutoAdaptClassifier(n_jobs=n), split), 2) for n in (1, 2))
        rows.append(
            {
                "Task": f"{name} {target}",
                "Plain, s": plain,
                "AutoAdapt, s": one,
                "Ratio": one / plain,
            }
            | {"n_jobs=2, s": two, "Speed-up": one / two}
        )
    return rows


def on_a_wide_table() -> list[dict[str, Any]]:
    encode = make_column_transformer(
        (SimpleImputer(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    model = AutoAdaptRegressor(preprocessor=encode)
    took = seconds(fitter(model, draw("ames", "OldTown", 0)))
    return [{"Task": "ames OldTown", "Features": len(model.coef_), "AutoAdapt, s": took}]


def generate(n_rows: int, n_classes: int, n_sources: int) -> tuple[Any, np.ndarray, np.ndarray]:
    """Texts of 30 words of 5,000, a fifth of which tell the class; a quarter is the target."""
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=n_rows)
    words = rng.integers(5000, size=(n_rows, 30))
    words[:, :6] = 40 * y[:, None] + rng.integers(80, size=(n_rows, 6))
    X = sparse.csr_matrix((np.ones(words.size), words.ravel(), np.arange(0, words.size + 1, 30)))
    domain = np.where(np.arange(n_rows) < n_rows // 4, -1, 1 + rng.integers(n_sources, size=n_rows))
    return X, np.where((domain == -1) & (np.arange(n_rows) >= n_rows // 20), np.nan, y), domain


def as_the_job_grows() -> list[dict[str, Any]]:
    rows = []
    for sizes in (4000, 10, 2), (40_000, 10, 2), (4000, 100, 2), (4000, 10, 20):
        X, y, domain = generate(*sizes)
        fit = partial(AutoAdaptClassifier().fit, X, y, sample_domain=domain)
        scores = np.random.default_rng(0).normal(size=(sizes[0] // 4, sizes[1]))
        match = partial(match_class_shares, scores, np.arange(1.0, sizes[1] + 1))
        rows.append(
            dict(zip(("Rows", "Classes", "Sources"), sizes, strict=True))
            | {"Fit, s": seconds(fit), "Fit, MB": megabytes(fit)}
            | {"Matching shares, ms": 1000 * seconds(match, 5), "Matching, MB": megabytes(match)}
        )
    return rows


PARTS = {"text": beside_the_plain_pipeline, "table": on_a_wide_table, "growth": as_the_job_grows}


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="benchmarks.suite speed", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    warnings.simplefilter("ignore")  # absent classes and the like are part of the tasks
    with threadpool_limits(1):
        for n_classes in 2, 10:  # compile, or load what was compiled
            X, y, domain = generate(1000, n_classes, 1)
            AutoAdaptClassifier().fit(X, y, sample_domain=domain)
        for part in parser.parse_args(argv).parts:
            table = pd.DataFrame(PARTS[part]()).round(2).astype(object)
            print(f"\n{write_table(table, f'suite_speed_{part}')}", flush=True)
