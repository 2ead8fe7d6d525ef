"""EnsembleAdapt on real tables, against pooled boosting, extra trees and a linear model."""

import argparse
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import log_loss, root_mean_squared_error

from benchmarks._common import (
    format_difference,
    format_mean,
    parallel_map,
    result_path,
    write_table,
)
from benchmarks.suite._table_harm import CASES, measure_harm, tabulate_harm
from benchmarks.suite._table_rivals import OURS, RIVALS, fit_method, is_regression
from benchmarks.suite._tasks import TABLE_TASKS, draw

PARTS = ("accuracy", "harm", "cost")


def measure_losses(name: str, target: str, seed: int) -> list[dict[str, Any]]:
    split, runs = draw(name, target, seed), []
    for method in (*RIVALS, OURS):
        model, X_test = fit_method(method, split, seed)
        if is_regression(split):
            loss = root_mean_squared_error(split.y_test, model.predict(X_test))
        else:
            loss = log_loss(split.y_test, model.predict_proba(X_test), labels=model.classes_)
        runs.append({"task": f"{name}, {target}", "seed": seed, "method": method, "loss": loss})
    return runs


def tabulate_losses(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each task, and a last one with the geometric means of the ratios."""
    rows, ratios = [], []
    for task, group in runs.groupby("task", sort=False):
        losses = group.pivot(index="seed", columns="method", values="loss")
        means = losses.mean()
        best, digits = means[list(RIVALS)].idxmin(), int(np.clip(3 - np.log10(means[OURS]), 0, 3))
        ratios.append(means[OURS] / means[["boosting", best]].to_numpy())
        rows.append(
            {"Task": task}
            | {method: format_mean(losses[method], digits) for method in (*RIVALS, OURS)}
            | {"Ours - best": format_difference(losses[OURS], losses[best], digits)}
        )
    rows.append({"Task": "Geometric mean"})
    for row, (to_boosting, to_best) in zip(rows, [*ratios, gmean(ratios)], strict=True):
        row |= {"Ours / boosting": f"{to_boosting:.3f}", "Ours / best": f"{to_best:.3f}"}
    return pd.DataFrame(rows).fillna("")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.suite tables", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=-1, help="the part 'cost' always uses one")
    options = parser.parse_args(argv)
    seeds = range(options.seeds)
    if "accuracy" in options.parts:
        tasks = [(*task, seed) for task in TABLE_TASKS for seed in seeds]
        measured = parallel_map(measure_losses, tasks, n_jobs=options.jobs)
        runs = pd.DataFrame([run for split_runs in measured for run in split_runs])
        runs.to_csv(result_path("suite_tables.csv"), index=False)
        print(write_table(tabulate_losses(runs), "suite_tables"))
    if "harm" in options.parts:
        cases = [(case, seed) for case in CASES for seed in seeds]
        runs = pd.DataFrame(parallel_map(measure_harm, cases, n_jobs=options.jobs))
        print(write_table(tabulate_harm(runs), "suite_tables_harm"))
    if "cost" in options.parts:
        # Imported here, since measuring memory needs a module that Windows lacks.
        from benchmarks.suite._table_cost import measure_growth, time_against_rivals

        print(write_table(time_against_rivals(), "suite_tables_time"))
        print(write_table(measure_growth(), "suite_tables_growth"))
