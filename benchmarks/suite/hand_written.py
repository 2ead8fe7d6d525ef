"""Whether the hand-written boosting and vector instructions beat what they could be replaced by."""

import argparse
import pickle
import time
import timeit
import warnings
from collections.abc import Callable, Iterator
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from benchmarks._common import make_vectorizer, write_table
from benchmarks._protocols import speed_problem
from benchmarks.suite._library_boosting import LightGBMBoosting, ScikitLearnBoosting
from benchmarks.suite._plain_sweep import sweep as plain_sweep
from benchmarks.suite._tasks import TABLE_TASKS, TEXT_TASKS, draw
from benchmarks.suite.labeling import assess, make_model
from easyadapt import CoRegularizedClassifier
from easyadapt._solver import _kernels
from easyadapt.auto._tabular import _boosting, _families, _trees

BOOSTING = {
    "ours": _boosting.Boosting,
    "HistGradientBoosting": ScikitLearnBoosting,
    "LightGBM": LightGBMBoosting,
}


def cpu_seconds(call: Callable[[], Any], repeats: int) -> float:
    return min(timeit.repeat(call, timer=time.process_time, number=1, repeat=repeats))


def measure_boosting(task: tuple[str, str], seed: int, name: str) -> dict[str, Any]:
    split, model = draw(*task, seed), make_model(task)
    with (
        patch.object(_families, "Boosting", BOOSTING[name]),
        patch.object(_trees, "Boosting", BOOSTING[name]),
    ):
        fit = cpu_seconds(lambda: model.fit(split.X, split.y, sample_domain=split.sample_domain), 1)
    many = split.X_test.sample(5000, replace=True, random_state=0)
    return {
        "task": ", ".join(task),
        "boosting": name,
        "Loss": assess(model, split, True)["loss"],
        "Saved size": len(pickle.dumps(model)),
        "Fit": fit,
        "Predict 5,000 rows": cpu_seconds(lambda: model.predict(many), 1),
        "Predict one row": cpu_seconds(lambda: model.predict(many[:1]), 5),
    }


def race_boosting(n_seeds: int) -> pd.DataFrame:
    """Each rival's figures over ours: the geometric mean over the tasks, and their range."""
    measure_boosting(TABLE_TASKS[0], 0, "ours")  # compiles
    jobs = [
        (task, seed, name) for task in TABLE_TASKS for seed in range(n_seeds) for name in BOOSTING
    ]
    means = (
        pd.DataFrame(measure_boosting(*job) for job in jobs).groupby(["boosting", "task"]).mean()
    )
    ratios = {name: means.loc[name] / means.loc["ours"] for name in BOOSTING if name != "ours"}
    cells = {
        name: table.apply(lambda x: f"{gmean(x):.2f} ({x.min():.2f} to {x.max():.2f})")
        for name, table in ratios.items()
    }
    return pd.DataFrame(cells).rename_axis("Over ours").reset_index()


def solver_problems() -> Iterator[tuple[str, Any]]:
    yield "Reviews, two classes", speed_problem()
    for name, task in ("Tweets, 10 classes", TEXT_TASKS[0]), ("Intents, 77 classes", TEXT_TASKS[4]):
        split = draw(*task, 0)
        yield name, (make_vectorizer().fit_transform(split.X), split.y, split.sample_domain)


def race_solver() -> pd.DataFrame:
    lines = []
    for name, (X, y, domain) in solver_problems():
        models, seconds = [clone(CoRegularizedClassifier(solver="cd")) for _ in range(2)], []
        for model, sweep in zip(models, (_kernels.sweep, plain_sweep), strict=True):
            with patch.object(_kernels, "sweep", sweep):  # the first of the fits compiles
                seconds.append(cpu_seconds(lambda: model.fit(X, y, sample_domain=domain), 4))  # noqa: B023
        difference = np.abs(models[0].coef_ - models[1].coef_).max() / np.abs(models[0].coef_).max()
        cells = f"{seconds[0]:.2f}", f"{seconds[1] / seconds[0]:.2f}x", f"{difference:.0e}"
        lines.append((name, *cells))
    return pd.DataFrame(lines, columns=["Problem", "Ours, s", "Plain numba", "Weights differ by"])


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.suite hand_written", description=__doc__
    )
    parser.add_argument(
        "--parts", nargs="+", choices=["boosting", "solver"], default=["boosting", "solver"]
    )
    parser.add_argument("--seeds", type=int, default=2, help="how many")
    options = parser.parse_args(argv)
    warnings.simplefilter("ignore", UserWarning)  # absent classes are part of the tasks
    with threadpool_limits(1):
        for part in options.parts:
            table = race_solver() if part == "solver" else race_boosting(options.seeds)
            print(write_table(table, f"hand_written_{part}"))
