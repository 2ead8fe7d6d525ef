"""AutoAdapt on long bug reports, as a frame of title and body and as joined text."""

import argparse
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import gmean

from benchmarks._common import format_mean, parallel_map, result_path, write_table
from benchmarks.suite._tasks import Split, draw
from benchmarks.suite._text_rivals import plain_pipeline
from benchmarks.suite.text import fit

TARGETS = ("bitcoin", "vscode")
RIVALS, OURS = ["plain, by column", "plain, joined"], ["AutoAdapt, frame", "AutoAdapt, joined"]


def join(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.fillna("").agg("\n".join, axis=1).to_frame("text")


def predict_plainly(split: Split) -> np.ndarray:
    """The plain pipeline, with vocabularies of its own for each column."""
    train, test = [], []
    for column in split.X:
        features = plain_pipeline()[0]
        train.append(features.fit_transform(split.X[column].fillna("")))
        test.append(features.transform(split.X_test[column].fillna("")))
    X, y = sparse.hstack(train, "csr")[split.labeled], split.y[split.labeled]
    return plain_pipeline()[1].fit(X, y).predict(sparse.hstack(test))


def run(target: str, seed: int) -> dict[str, float]:
    frame = draw("issue_reports", target, seed)
    splits = frame, replace(frame, X=join(frame.X), X_test=join(frame.X_test))
    predicted = [*map(predict_plainly, splits), *(fit(own).predict(own.X_test) for own in splits)]
    errors = [100 * np.mean(own != frame.y_test) for own in predicted]
    return dict(zip(RIVALS + OURS, errors, strict=True))


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="benchmarks.suite records", description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args(argv)
    splits = list(product(TARGETS, range(options.seeds)))
    index = pd.MultiIndex.from_tuples(splits, names=["Target", "seed"])
    runs = pd.DataFrame(parallel_map(run, splits, n_jobs=options.jobs), index)
    runs.to_csv(result_path("suite_records.csv"))
    means = runs.groupby("Target").mean()
    ratios = means[OURS].div(means[RIVALS].min(axis=1), axis=0)
    ratios.loc["Geometric mean"] = gmean(ratios)
    ratios.columns = ["Ratio, frame", "Ratio, joined"]
    parts = [runs.groupby("Target").agg(format_mean), ratios.map("{:.3f}".format)]
    print(write_table(pd.concat(parts, axis=1).fillna("").reset_index(), "suite_records"))
