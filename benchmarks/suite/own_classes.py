"""A target that names or merges the classes in its own way."""

import argparse
import time
import warnings
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks._common import format_difference, parallel_map, result_path, write_table
from benchmarks.suite._tasks import REGRESSION_SETS, TABLE_TASKS, TEXT_TASKS, draw, load
from benchmarks.suite.labeling import Task, make_model
from easyadapt import ModelAdaptClassifier
from easyadapt._core import take_rows

TASKS = [task for task in TEXT_TASKS + TABLE_TASKS if task[0] not in REGRESSION_SETS]
#: How many source classes each target class stands for; "same" keeps the names, and lists them.
CASES = {"one for one": 1, "one for two": 2, "same": 0}
LEARNT, TRUE, ALONE, ADAPTER = "learnt", "true mapping", "target alone", "ModelAdapt"


def run(task: Task, case: str, seed: int) -> list[dict[str, Any]]:
    warnings.simplefilter("ignore", UserWarning)  # absent classes are part of the tasks
    split, classes = draw(*task, seed), sorted(set(load(task[0])["label"]))
    if len(classes) < 2 * CASES[case]:
        return []
    numbers = np.random.default_rng(seed).permutation(len(classes)) // (CASES[case] or 1)
    names = [f"own {number}" for number in numbers] if CASES[case] else classes
    rename = np.frompyfunc({**dict(zip(classes, names, strict=True)), None: None}.get, 1, 1)
    in_target, domain = split.sample_domain == "target", split.sample_domain
    X_target, y_true = take_rows(split.X, in_target), rename(split.y)
    # The sources' names are text too, as they would be in one file with the target's.
    y = np.where(in_target, y_true, split.y.astype(str)) if CASES[case] else split.y
    learnt = make_model(task).set_params(target_classes=None if CASES[case] else classes)
    fits: dict[str, Any] = {
        TRUE: (make_model(task), split.X, y_true, domain),
        LEARNT: (learnt, split.X, y, domain),
    }
    if CASES[case]:
        source = make_model(task).fit(
            take_rows(split.X, ~in_target), y[~in_target], sample_domain="target"
        )
        fits[ALONE] = make_model(task), X_target, y[in_target], "target"
        fits[ADAPTER] = ModelAdaptClassifier(source), X_target, y[in_target], None
    lines = []
    for method, (model, X, labels, sample_domain) in fits.items():
        start = time.process_time()
        model.fit(X, labels, sample_domain=sample_domain)
        found = {"method": method, "seconds": time.process_time() - start}
        found["error"] = 100 * np.mean(model.predict(split.X_test) != rename(split.y_test))
        lines.append({"task": ": ".join(task), "case": case, "seed": seed} | found)
    return lines


def report(runs: pd.DataFrame) -> pd.DataFrame:
    """The error with the true mapping, in percent, and the others as multiples of it."""
    means, seconds = (
        runs.pivot_table(x, "task", "method", sort=False) for x in ("error", "seconds")
    )
    ratios = means.drop(columns=TRUE).div(means[TRUE], axis=0)
    ratios["time"] = seconds[LEARNT] / seconds[TRUE]
    ratios.loc["geometric mean"] = gmean(ratios)
    table = ratios.map("{:.2f}".format)
    table.insert(0, TRUE, means[TRUE].map("{:.1f}".format))
    for task, own in runs.groupby("task"):
        errors = own.pivot(index="seed", columns="method", values="error")
        table.loc[task, "learnt - true"] = format_difference(errors[LEARNT], errors[TRUE])
    return table.fillna("").reset_index()


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.suite own_classes", description=__doc__
    )
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seeds", type=int, default=3, help="how many")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", help="the data sets or target domains to run")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args(argv)
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    tasks = [task for task in TASKS if set(task) & set(options.only or task)]
    found = parallel_map(run, product(tasks, options.cases, seeds), n_jobs=options.jobs)
    runs = pd.DataFrame([line for lines in found for line in lines])
    runs.to_csv(result_path("own_classes.csv"), index=False)
    for case, own in runs.groupby("case", sort=False):
        print(f"\n{case}\n\n{write_table(report(own), 'own_classes_' + case.replace(' ', '_'))}")
