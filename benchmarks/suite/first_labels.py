"""Whether the target's first few labels ever do worse than none."""

import argparse
import warnings
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks._common import parallel_map, result_path, write_table
from benchmarks.suite._tasks import TABLE_TASKS, TEXT_TASKS, draw
from benchmarks.suite.labeling import Task, assess, make_model
from benchmarks.suite.text import ENGLISH, MULTILINGUAL
from easyadapt import SentenceEncoder

LABEL_COUNTS = (0, 5, 10, 20, 50)
PARTS = {"text": TEXT_TASKS, "encoder": TEXT_TASKS, "tables": TABLE_TASKS}


def run(part: str, task: Task, seed: int, n_labels: int, cache: Path | None) -> dict[str, Any]:
    """The suite's split, with all but the first labels of the target hidden."""
    warnings.simplefilter("ignore", UserWarning)  # absent classes are part of the tasks
    split, model = draw(*task, seed), make_model(task)
    y = split.y.copy()
    y[np.flatnonzero(split.sample_domain == "target")[n_labels:]] = None
    if part == "encoder":
        name = MULTILINGUAL if task[0].startswith("arabic") else ENGLISH
        model.set_params(encoder=SentenceEncoder(name, cache=cache))
    model.fit(split.X, y, sample_domain=split.sample_domain)
    loss = assess(model, split, task in TABLE_TASKS)["loss"]
    return {"task": ": ".join(task), "seed": seed, "labels": n_labels, "loss": loss}


def report(runs: pd.DataFrame) -> pd.DataFrame:
    """Each task's mean loss with no label, and the others as multiples of it."""
    means = runs.pivot_table("loss", "task", "labels", sort=False)
    ratios = means.drop(columns=0).div(means[0], axis=0)
    ratios.loc["geometric mean"] = gmean(ratios)
    table = ratios.map("{:.2f}".format).rename(columns="{} labels".format)
    table.insert(0, "loss with none", means[0].map("{:.4g}".format))
    return table.fillna("").reset_index()


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.suite first_labels", description=__doc__
    )
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=["text", "tables"])
    parser.add_argument("--seeds", type=int, default=3, help="how many")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", help="the data sets or target domains to run")
    parser.add_argument("--cache", type=Path, help="a folder for the encoder's vectors")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args(argv)
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    for part in options.parts:
        tasks = [task for task in PARTS[part] if set(task) & set(options.only or task)]
        jobs = product([part], tasks, seeds, LABEL_COUNTS, [options.cache])
        runs = pd.DataFrame(parallel_map(run, jobs, n_jobs=options.jobs, description=part))
        runs.to_csv(result_path(f"first_labels_{part}.csv"), index=False)
        print(write_table(report(runs), f"first_labels_{part}"))
