"""Time and memory of EnsembleAdapt, on one thread."""

import pickle
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from time import perf_counter
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.suite._table_rivals import OURS, RIVALS, fit_method
from benchmarks.suite._tasks import TABLE_TASKS, Split, draw, generate_table

SOURCE_ROWS = (5_000, 50_000, 500_000)


def _timed_fit(method: str, split: Split) -> tuple[float, Any, Any]:
    with threadpool_limits(1):
        start = perf_counter()
        model, X_test = fit_method(method, split, 0)
        return perf_counter() - start, model, X_test


def time_against_rivals() -> pd.DataFrame:
    """One task of each table."""
    rows = []
    _timed_fit(OURS, generate_table(200))  # loads the solver
    for name, target in dict(reversed(TABLE_TASKS)).items():
        split = draw(name, target, 0)
        seconds = {method: _timed_fit(method, split)[0] for method in (*RIVALS, OURS)}
        ratio = seconds[OURS] / sum(seconds[rival] for rival in RIVALS)
        times = {f"{method} (s)": f"{value:.2f}" for method, value in seconds.items()}
        rows.append({"Task": f"{name}, {target}"} | times | {"Ours / all three": f"{ratio:.2f}"})
    return pd.DataFrame(rows[::-1])


def _measure_alone(method: str, n_source: int) -> dict[str, str]:
    _timed_fit(method, generate_table(200))
    split = generate_table(n_source)
    seconds, model, X_test = _timed_fit(method, split)
    with threadpool_limits(1):
        start = perf_counter()
        accuracy = model.score(X_test, split.y_test)
        predicting = perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    return {
        "Source rows": f"{n_source:,}",
        "Method": method,
        "Fit (s)": f"{seconds:.1f}",
        "Peak memory (MB)": f"{peak / 1e6:.0f}",
        "Saved model (MB)": f"{len(pickle.dumps(model)) / 1e6:.1f}",
        "Predict 5,000 rows (s)": f"{predicting:.2f}",
        "Accuracy": f"{accuracy:.1%}",
    }


def measure_growth(sizes: tuple[int, ...] = SOURCE_ROWS) -> pd.DataFrame:
    """Each fit runs in a process of its own, whose peak memory includes the table and Python."""
    rows = []
    for n_source in sizes:
        for method in "boosting", OURS:
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                rows.append(process.submit(_measure_alone, method, n_source).result())
    return pd.DataFrame(rows)
