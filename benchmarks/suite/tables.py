"""EnsembleAdapt on real tables, against CatBoost and other models of the pooled rows."""

import argparse
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from joblib import Memory
from scipy.stats import gmean
from sklearn.metrics import log_loss, root_mean_squared_error

from benchmarks._common import (
    RESULTS,
    format_difference,
    format_mean,
    parallel_map,
    result_path,
    write_table,
)
from benchmarks.suite._table_harm import CASES, measure_harm, tabulate_harm
from benchmarks.suite._table_rivals import OURS, RIVALS, WITH_CATBOOST, fit_method, is_regression
from benchmarks.suite._tasks import MORE_TABLE_TASKS, TABLE_TASKS, UNTUNED_TABLE_TASKS, draw

PARTS = ("accuracy", "learners", "harm", "cost")
#: The groups of tasks that get a geometric mean.
GROUPS = {
    "Never tuned on": UNTUNED_TABLE_TASKS,
    "Suite": TABLE_TASKS,
    "Suite without bike": [task for task in TABLE_TASKS if task[0] != "bike"],
    "Also tuned on": MORE_TABLE_TASKS,
}


def measure_loss(name: str, target: str, seed: int, method: str) -> dict[str, Any]:
    split = draw(name, target, seed)
    model, X_test = fit_method(method, split, seed)
    if is_regression(split):
        loss = root_mean_squared_error(split.y_test, model.predict(X_test))
    else:
        loss = log_loss(split.y_test, model.predict_proba(X_test), labels=model.classes_)
    return {"task": f"{name}, {target}", "seed": seed, "method": method, "loss": loss}


def tabulate_losses(runs: pd.DataFrame, ours: str = OURS) -> pd.DataFrame:
    """A row for each task, then the geometric means of the ratios in each group."""
    cells, ratios = {}, {}
    for task, group in runs.groupby("task", sort=False):
        losses = group.pivot(index="seed", columns="method", values="loss")
        losses = losses[group["method"].unique()]
        means = losses.mean()
        best, digits = means.filter(RIVALS).idxmin(), int(np.clip(3 - np.log10(means[ours]), 0, 3))
        ratios[task] = means[ours] / means[["CatBoost", best]].to_numpy()
        cells[task] = {method: format_mean(losses[method], digits) for method in losses}
        cells[task]["Ours - best"] = format_difference(losses[ours], losses[best], digits)
    for title, tasks in GROUPS.items():
        if found := [ratios[name] for name in map(", ".join, tasks) if name in ratios]:
            ratios[f"**{title}**"] = gmean(found)
    columns = ["Ours / CatBoost", "Ours / best"]
    parts = pd.DataFrame(cells).T, pd.DataFrame(ratios, columns).T.map("{:.3f}".format)
    return pd.concat(parts, axis=1).fillna("").rename_axis("Task").reset_index()


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.suite tables", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=-1, help="for the parts that time nothing")
    parser.add_argument("--resume", action="store_true", help="keep the losses that are known")
    options = parser.parse_args(argv)
    seeds, memory = range(options.seeds), Memory(RESULTS / "tables", verbose=0)
    compared = {
        "accuracy": ("suite_tables", (*RIVALS, OURS)),
        "learners": ("suite_tables_learners", ("CatBoost", OURS, WITH_CATBOOST)),
    }
    if compared.keys() & options.parts and not options.resume:
        memory.clear(warn=False)
    for name, methods in (compared[part] for part in options.parts if part in compared):
        tasks = (*UNTUNED_TABLE_TASKS, *TABLE_TASKS, *MORE_TABLE_TASKS)
        fits = [(*task, seed, method) for task in tasks for seed in seeds for method in methods]
        runs = pd.DataFrame(parallel_map(memory.cache(measure_loss), fits, n_jobs=options.jobs))
        runs.to_csv(result_path(f"{name}.csv"), index=False)
        print(write_table(tabulate_losses(runs, methods[-1]), name))
    if "harm" in options.parts:
        cases = [(case, seed) for case in CASES for seed in seeds]
        runs = pd.DataFrame(parallel_map(measure_harm, cases, n_jobs=options.jobs))
        print(write_table(tabulate_harm(runs), "suite_tables_harm"))
    if "cost" in options.parts:
        # Imported here, since measuring memory needs a module that Windows lacks.
        from benchmarks.suite._table_cost import measure_growth, time_against_rivals

        print(write_table(time_against_rivals(), "suite_tables_time"))
        print(write_table(measure_growth(), "suite_tables_growth"))
