"""The self-tuning estimators on measurements, against six simple rivals and skada.

Each result is cached in results/shift/, so a run can be resumed. Delete a method's files there,
or pass --fresh, to measure it again.
"""

import argparse
import json
import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean
from tqdm import tqdm

import easyadapt
from benchmarks._common import RESULTS, format_difference, format_mean, result_path, write_table
from benchmarks.shift._rivals import LINEAR_RIVALS, RIVALS, predict_rival, predict_skada
from benchmarks.shift._tasks import LABEL_COUNTS, TARGET, TASKS, Split, draw

#: Each estimator, and the rivals that it is compared with.
OURS = {"EnsembleAdapt": list(RIVALS), "AutoAdapt": LINEAR_RIVALS}
Record = dict[str, Any]


def predict_ours(name: str, split: Split) -> np.ndarray:
    kind = getattr(easyadapt, name + ("Regressor" if split.is_regression else "Classifier"))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The (un)?labelled")  # about class proportions
        model = kind(target_domain=TARGET).fit(split.X, split.y, sample_domain=split.sample_domain)
    return model.predict(split.X_test)


def measure(
    methods: Sequence[str], predict: Callable[[str, Split], Any], splits: dict[int, Split]
) -> list[Record]:
    records = []
    for (n_labels, split), method in product(splits.items(), methods):
        start = time.process_time()
        loss = split.loss(predict(method, split))
        seconds = time.process_time() - start
        records.append({"labels": n_labels, "method": method, "loss": loss, "seconds": seconds})
    return records


def measure_skada(python: Path, splits: dict[int, Split]) -> list[Record]:
    predictions = predict_skada(python, list(splits.values()))
    return [
        {"labels": n_labels, "method": method, "loss": split.loss(predicted)}
        for (n_labels, split), found in zip(splits.items(), predictions, strict=True)
        for method, predicted in found.items()
    ]


def cached(job: Callable, splits: dict[int, Split], folder: Path, *key: Any) -> list[Record]:
    path = result_path("_".join(map(str, [*key, *splits])) + ".json", folder)
    if not path.exists():
        path.write_text(json.dumps(job(splits)))
    return json.loads(path.read_text())


def tabulate(runs: pd.DataFrame, ours: str) -> pd.DataFrame:
    """A row for each task and number of labels, then the geometric means of the ratios."""
    rows = []
    for (task, n_labels), group in runs.groupby(["task", "labels"], sort=False):
        losses = group.pivot(index="seed", columns="method", values="loss")
        means, seconds = losses.mean(), group.groupby("method")["seconds"].sum()
        best, digits = means[OURS[ours]].idxmin(), 3 if means[ours] < 1 else 2
        rows.append(
            {
                "Task": task,
                "Labels": n_labels,
                ours: format_mean(losses[ours], digits),
                "Best rival": best,
                "Its loss": format_mean(losses[best], digits),
                "Difference": format_difference(losses[ours], losses[best], digits),
                "Ratio": means[ours] / means[best],
                "To skada's best": means[ours] / means.filter(like="skada").min(),
                "Time": seconds[ours] / seconds[list(RIVALS)].sum(),
            }
        )
    table = pd.DataFrame(rows).dropna(axis=1, how="all")
    ratios = list(table.select_dtypes(float))
    means = [
        {"Task": "**Geometric mean**", "Labels": n_labels, **part[ratios].apply(gmean)}
        for n_labels, part in [*table.groupby("Labels"), ("all", table)]
    ]
    table = pd.concat([table, pd.DataFrame(means)])
    table[ratios] = table[ratios].map("{:.2f}".format)
    return table.fillna("")


def main(argv: Sequence[str] | None = None) -> None:
    targets = {target: name for name, target in TASKS}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.shift", description=__doc__)
    parser.add_argument("--targets", nargs="+", choices=targets, default=list(targets))
    parser.add_argument("--labels", nargs="+", type=int, default=LABEL_COUNTS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--estimators", nargs="*", choices=OURS, default=list(OURS))
    parser.add_argument("--skada-python", type=Path, help="of an environment that has skada")
    parser.add_argument("--fresh", action="store_true", help="neither read nor write the cache")
    parser.add_argument("--results", type=Path, default=RESULTS / "shift")
    options = parser.parse_args(argv)

    jobs = {"rivals": partial(measure, list(RIVALS), predict_rival)}
    jobs |= {name: partial(measure, [name], predict_ours) for name in options.estimators}
    if options.skada_python:
        jobs["skada"] = partial(measure_skada, options.skada_python)
    for name in options.estimators:  # so that loading compiled code is not timed
        predict_ours(name, draw("gas", "batch9", 0, 20))
    runs = []
    for target, seed in tqdm(list(product(options.targets, range(options.seeds)))):
        splits = {n: draw(targets[target], target, seed, n) for n in options.labels}
        for name, job in jobs.items():
            key = options.results, name, target, seed
            records = job(splits) if options.fresh else cached(job, splits, *key)
            runs += [{"task": f"{targets[target]}, {target}", "seed": seed} | r for r in records]
    for name in options.estimators:
        print(write_table(tabulate(pd.DataFrame(runs), name), name, options.results), end="\n\n")


if __name__ == "__main__":
    main()
