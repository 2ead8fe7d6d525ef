"""Adapting a fitted model without the sources' rows, beside the joint fit on all rows."""

import argparse
import pickle
import time
import timeit
import warnings
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.base import is_classifier

from benchmarks._common import parallel_map, result_path, write_table
from benchmarks.suite._tasks import TABLE_TASKS, TEXT_TASKS, draw
from benchmarks.suite.labeling import Task, assess, make_model
from easyadapt import ModelAdaptClassifier, ModelAdaptRegressor
from easyadapt._core import take_rows

JOINT, SOURCE, ALONE, ADAPTER = "joint fit", "source model", "target alone", "ModelAdapt"
_SERVED = (TEXT_TASKS[0], TEXT_TASKS[4], TABLE_TASKS[2], TABLE_TASKS[7])


class Spoilt:
    """A model's answers for other rows, or with the classes or the sign reversed."""

    def __init__(self, model: Any, how: str) -> None:
        self.model, self.how = model, how
        if is_classifier(model):
            self.classes_, self.predict_proba = model.classes_, self.predict

    def predict(self, X: Any) -> np.ndarray:
        answers = getattr(self.model, "predict_proba", self.model.predict)(X)
        if self.how == "useless":
            return np.random.default_rng(0).permutation(answers)
        return answers[:, ::-1] if answers.ndim == 2 else -answers


def fit_all(task: Task, seed: int, spoilt: tuple[str, ...] = ()) -> tuple[Any, dict[str, Any]]:
    """The split, and each method's model with the seconds of its fit."""
    warnings.simplefilter("ignore", UserWarning)  # absent classes are part of the tasks
    split = draw(*task, seed)
    in_target = split.sample_domain == "target"

    def fit(model: Any, rows: np.ndarray, domain: Any = "target") -> tuple[Any, float]:
        X, start = take_rows(split.X, rows), time.process_time()
        return model.fit(X, split.y[rows], sample_domain=domain), time.process_time() - start

    fits = {SOURCE: fit(make_model(task), ~in_target), ALONE: fit(make_model(task), in_target)}
    fits[JOINT] = fit(make_model(task), np.ones_like(in_target), split.sample_domain)
    source = fits[SOURCE][0]
    adapt = ModelAdaptClassifier if is_classifier(source) else ModelAdaptRegressor
    fits[ADAPTER] = fit(adapt(source), in_target)
    return split, fits | {how: fit(adapt(Spoilt(source, how)), in_target) for how in spoilt}


def measure_losses(task: Task, seed: int) -> list[dict[str, Any]]:
    split, fits = fit_all(task, seed, ("useless", "reversed"))
    return [
        {"task": ": ".join(task), "seed": seed, "method": method, "seconds": seconds}
        | {"loss": assess(model, split, task in TABLE_TASKS)["loss"]}
        for method, (model, seconds) in fits.items()
    ]


def report_losses(runs: pd.DataFrame) -> pd.DataFrame:
    means, seconds = (
        runs.pivot_table(x, "task", "method", sort=False) for x in ("loss", "seconds")
    )
    ratios = means[[SOURCE, ALONE, ADAPTER]].div(means[JOINT], axis=0)
    ratios["time"] = seconds[ADAPTER] / seconds[JOINT]
    ratios[["useless", "reversed"]] = means[["useless", "reversed"]].div(means[ALONE], axis=0)
    ratios.loc["geometric mean"] = gmean(ratios)
    table = ratios.map("{:.2f}".format)
    table.insert(0, JOINT, means[JOINT].map("{:.3g}".format))
    for task, own in runs.groupby("task"):
        losses = own.pivot(index="seed", columns="method", values="loss") / means[JOINT][task]
        table.loc[task, ADAPTER] += f" ± {(losses[ADAPTER] - losses[JOINT]).sem():.2f}"
    return table.fillna("").reset_index()


def measure_serving(task: Task) -> dict[str, str]:
    fit_all(task, 1)  # loads the compiled solver
    split, fits = fit_all(task, 0)
    (adapter, adding), (joint, refitting) = fits[ADAPTER], fits[JOINT]
    row, probes = (take_rows(split.X_test, np.arange(n)) for n in (1, 30))

    def milliseconds(predict: Callable[[Any], Any]) -> str:
        return f"{1000 * min(timeit.repeat(lambda: predict(row), number=1, repeat=30)):.1f}"

    def megabytes(model: Any) -> str:
        return f"{len(pickle.dumps(model)) / 1e6:.2f}"

    return {
        "task": ": ".join(task),
        "part (MB)": megabytes(adapter.detach(probes)),
        "source model (MB)": megabytes(adapter.source_model),
        "joint fit (MB)": megabytes(joint),
        "add (s)": f"{adding:.2f}",
        "refit all (s)": f"{refitting:.2f}",
        "row (ms)": milliseconds(adapter.predict),
        "row, source model (ms)": milliseconds(adapter.source_model.predict),
        "row, joint fit (ms)": milliseconds(joint.predict),
    }


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.suite source_model", description=__doc__
    )
    parts = {"text": TEXT_TASKS, "tables": TABLE_TASKS, "serving": _SERVED}
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seeds", type=int, default=5, help="how many")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=-1, help="the part 'serving' always uses one")
    options = parser.parse_args(argv)
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    for part in options.parts:
        if part == "serving":
            table = pd.DataFrame(map(measure_serving, _SERVED))
        else:
            jobs = product(parts[part], seeds)
            found = parallel_map(measure_losses, jobs, n_jobs=options.jobs, description=part)
            runs = pd.DataFrame([line for lines in found for line in lines])
            runs.to_csv(result_path(f"source_model_{part}.csv"), index=False)
            table = report_losses(runs)
        print(write_table(table, f"source_model_{part}"))
