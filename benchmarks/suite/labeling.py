"""What suggested labels gain, and whether thresholds and intervals keep their promises."""

import argparse
import time
import warnings
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.linear_model import LogisticRegression

from benchmarks._common import RESULTS, format_mean, parallel_map, result_path, write_table
from benchmarks._protocols import draw_split, load_pair
from benchmarks.suite._tasks import REGRESSION_SETS, TABLE_TASKS, TEXT_TASKS, Split, draw, load
from easyadapt import (
    AutoAdaptClassifier,
    AutoAdaptRegressor,
    CoRegularizedClassifier,
    CoRegularizedRegressor,
    EasyAdaptClassifier,
    EnsembleAdaptClassifier,
    EnsembleAdaptRegressor,
)
from easyadapt._features import TableFeatures
from easyadapt.datasets import make_reviews, make_shifted_domains
from easyadapt.datasets._download import find_data_home
from easyadapt.labeling import suggest_labels
from easyadapt.labeling._evidence import HeldOut, read_evidence
from easyadapt.labeling._record import make_record

AMAZON_PAIRS = (
    ("books", "dvd"),
    ("dvd", "electronics"),
    ("electronics", "kitchen"),
    ("kitchen", "books"),
)
ACCURACIES, LABEL_COUNTS, CONFIDENCE = (0.8, 0.9, 0.95), (100, 300, 1000), 0.9
COVERAGES = (0.8, 0.9, 0.95)
_SIMULATIONS_PER_SEED = 50

Task = tuple[str, str]
Result = list[dict[str, Any]]


def draw_task(task: Task, seed: int, n_labels: int = 100) -> Split:
    """A pair of Amazon domains gets 2,000 source rows, and a pool of 1,000 as in the suite."""
    if task not in AMAZON_PAIRS:
        return draw(*task, seed, n_labels)
    pair = load_pair(*task, "hatn", find_data_home(None))
    full = draw_split(*pair, 2000, n_labels + 1000, 0, seed, reference=False)
    labeled, X = np.arange(len(full.y)) < 2000 + n_labels, np.array(full.X, dtype=object)
    y = np.where(labeled, full.y, np.nan)
    return Split(X, y, full.sample_domain, labeled, full.y, full.X_test, full.y_test)


def make_model(task: Task) -> Any:
    if task not in TABLE_TASKS:
        return AutoAdaptClassifier()
    return EnsembleAdaptRegressor() if task[0] in REGRESSION_SETS else EnsembleAdaptClassifier()


def fit(model: Any, split: Split, known: np.ndarray, chosen: np.ndarray | None = None) -> Any:
    y = split.y.copy()
    y[known] = split.y_true[known]
    return model.fit(split.X, y, sample_domain=split.sample_domain, chosen=chosen)


def assess(model: Any, split: Split, is_table: bool) -> dict[str, float]:
    """The suite's loss; and for classes, the gap between confidence and accuracy in five bins."""
    if not hasattr(model, "classes_"):
        errors = model.predict(split.X_test) - split.y_test
        return {"loss": np.sqrt(np.mean(errors**2)), "miscalibration": np.nan}
    proba, truth = model.predict_proba(split.X_test), split.y_test[:, None] == model.classes_
    top, is_right = proba.max(axis=1), truth[np.arange(len(proba)), proba.argmax(axis=1)]
    bins = np.array_split((top - is_right)[np.argsort(top)], 5)
    log_loss = -np.log(np.maximum((proba * truth).sum(axis=1), 1e-15)).mean()
    return {
        "loss": log_loss if is_table else 100 * np.mean(~is_right),
        "miscalibration": 100 * sum(abs(part.sum()) for part in bins) / len(top),
    }


def compare_labels(task: Task, seed: int) -> Result:
    """Two batches of 50 suggested rows against 100 random ones; with a small pool, half of it."""
    split, is_table = draw_task(task, seed), task in TABLE_TASKS
    pool = np.flatnonzero(~split.labeled)  # in random order
    batch = 50 if len(pool) > 100 else len(pool) // 4
    known, model = split.labeled.copy(), fit(make_model(task), split, split.labeled)
    found = {"start": assess(model, split, is_table)}
    for _ in range(2):
        known[suggest_labels(model, split.X, batch, labeled=known)] = True
        fit(model, split, known, chosen=known & ~split.labeled)
    found["suggested"] = assess(model, split, is_table)
    budgets = {"random": 2 * batch}
    if not is_table and len(pool) > 300:
        budgets |= {"300 random": 300, "whole pool": len(pool)}
    for name, n_rows in budgets.items():
        known = split.labeled | np.isin(np.arange(len(known)), pool[:n_rows])
        found[name] = assess(fit(model, split, known), split, is_table)
    return [{"labels": name, **scores} for name, scores in found.items()]


def report_labels(results: pd.DataFrame) -> pd.DataFrame:
    lines, ratios = [], []
    for task, runs in results.groupby("task", sort=False):
        loss, gap = (
            runs.pivot(index="seed", columns="labels", values=name)
            for name in ("loss", "miscalibration")
        )
        ratios.append(loss["suggested"].mean() / loss["random"].mean())
        digits = int(np.clip(2 - np.floor(np.log10(loss["random"].mean())), 0, 3))
        error = ((loss["suggested"] - loss["random"]) / loss["random"].mean()).sem()
        names = runs["labels"].unique()
        lines.append(
            {"task": task}
            | {name: f"{loss[name].mean():.{digits}f}" for name in names}
            | {"suggested / random": f"{ratios[-1]:.3f}" + f" ± {error:.3f}" * (len(loss) > 1)}
            | {
                f"miscalibration, {name}": format_mean(gap[name])
                for name in ("random", "suggested")
            }
        )
    lines.append({"task": "geometric mean", "suggested / random": f"{gmean(ratios):.3f}"})
    return pd.DataFrame(lines).fillna("")


def judge_thresholds(model: Any, train: tuple, X_test: Any, y_test: np.ndarray) -> Result:
    """``review_threshold`` for each accuracy, from one set of folds, and what came of it."""
    held_out = HeldOut.predict(model, train[0], read_evidence("review_threshold", model, *train))
    model.fit(*train[:2], sample_domain=train[2])
    top, is_right = model.predict_proba(X_test).max(axis=1), model.predict(X_test) == y_test
    running = np.cumsum(is_right[np.argsort(-top)]) / np.arange(1, len(top) + 1)
    lines = []
    for accuracy in ACCURACIES:
        review = make_record(held_out, accuracy, CONFIDENCE)
        acted = top >= review.threshold
        lines.append(
            {
                "labels": review.n_labels,
                "accuracy": accuracy,
                "promised": review.coverage > 0,
                "broken": is_right[acted].sum() < accuracy * acted.sum(),
                "claimed": review.coverage,
                "covered": acted.mean(),
                "hindsight": (np.flatnonzero(running >= accuracy).max(initial=-1) + 1) / len(top),
            }
        )
    return lines


def review_task(task: Task, seed: int) -> Result:
    n_rows, lines = (load(task[0])["domain"] == task[1]).sum(), []
    for n_labels in LABEL_COUNTS:
        if n_labels == LABEL_COUNTS[0] or n_rows >= n_labels + 200:  # leaves 100 test rows
            split = draw_task(task, seed, n_labels)
            train = split.X, split.y, split.sample_domain
            lines += judge_thresholds(make_model(task), train, split.X_test, split.y_test)
    return lines


def review_simulated(_: Task, seed: int) -> Result:
    """Generated domains, where 20,000 test rows leave little doubt about a broken promise."""
    lines, first = [], seed * _SIMULATIONS_PER_SEED
    for state, n_labels in product(range(first, first + _SIMULATIONS_PER_SEED), LABEL_COUNTS):
        data = make_shifted_domains(
            n_target=n_labels, n_unlabeled=0, n_test=20_000, noise=0.7, random_state=state
        )
        lines += judge_thresholds(EasyAdaptClassifier(LogisticRegression()), data[:3], *data[3:])
    return lines


def report_thresholds(results: pd.DataFrame) -> pd.DataFrame:
    groups = results.groupby(["labels", "accuracy"])
    counts = groups.agg(
        runs=("seed", "size"), promised=("promised", "sum"), broken=("broken", "sum")
    )
    shares = groups[["claimed", "covered", "hindsight"]].mean().map("{:.0%}".format)
    return counts.join(shares).reset_index()


def report_thresholds_by_task(results: pd.DataFrame) -> pd.DataFrame:
    def cell(runs: pd.DataFrame) -> str:
        broken = f" ({runs['broken'].sum()} broken)" * bool(runs["broken"].any())
        return f"{runs['covered'].mean():.0%} of {runs['hindsight'].mean():.0%}{broken}"

    return pd.DataFrame(
        {"task": task, "labels": n}
        | {f"accuracy {a}": cell(of) for a, of in runs.groupby("accuracy")}
        for (task, n), runs in results.groupby(["task", "labels"], sort=False)
    )


def measure_intervals(task: Task, seed: int) -> Result:
    split, lines = draw_task(task, seed), []
    for model in make_model(task), AutoAdaptRegressor(preprocessor=TableFeatures("linear")):
        fit(model, split, split.labeled)
        for coverage in COVERAGES:
            low, high = model.predict_interval(split.X_test, coverage).T
            inside, name = (low <= split.y_test) & (split.y_test <= high), type(model).__name__
            found = {"covered": 100 * inside.mean(), "width": np.mean(high - low)}
            lines.append({"model": name, "coverage": coverage} | found)
    return lines


def report_intervals(results: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {"task": task, "model": model}
        | {f"covered at {c:.0%}": format_mean(of["covered"]) for c, of in runs.groupby("coverage")}
        | {"width at 90%": f"{runs['width'][runs['coverage'] == 0.9].mean():,.0f}"}
        for (task, model), runs in results.groupby(["task", "model"], sort=False)
    )


def time_suggestions(n_rows: int) -> pd.DataFrame:
    """The best of three runs for numbers, and one run for a tenth as many texts."""
    rng, domain = np.random.default_rng(0), np.repeat(["source", "target"], [900, 100])
    X, reviews = rng.normal(size=(n_rows, 20)), make_reviews(n_samples=n_rows // 10, random_state=0)
    cases: dict[str, tuple[Any, Any, Any, int]] = {
        "20 numbers, 2 classes": (CoRegularizedClassifier(), X, X[:, :2].argmax(axis=1), 3),
        "20 numbers, 10 classes": (CoRegularizedClassifier(), X, X[:, :10].argmax(axis=1), 3),
        "20 numbers, regression": (CoRegularizedRegressor(), X, X[:, 0], 3),
        "raw text, 2 classes": (AutoAdaptClassifier(), *reviews, 1),
    }
    lines = []
    for name, (model, rows, y, n_runs) in cases.items():
        model.fit(rows[:1000], y[:1000], sample_domain=domain)
        predicting = min(_seconds(model.predict, rows) for _ in range(n_runs))
        suggesting = min(_seconds(suggest_labels, model, rows, 100) for _ in range(n_runs))
        lines.append(
            [
                name,
                f"{len(y):,}",
                f"{predicting:.3f}",
                f"{suggesting:.3f}",
                f"{suggesting / predicting:.1f}",
            ]
        )
    return pd.DataFrame(lines, columns=["data", "rows", "predict (s)", "suggest 100 (s)", "ratio"])


def _seconds(function: Callable[..., Any], *arguments: Any) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


_CLASS_TABLES = tuple(task for task in TABLE_TASKS if task[0] not in REGRESSION_SETS)
_NUMBER_TABLES = tuple(task for task in TABLE_TASKS if task[0] in REGRESSION_SETS)
#: What each part runs, on which tasks, and the tables that it makes.
PARTS: dict[str, tuple[Callable[[Task, int], Result], tuple[Task, ...], list[Any]]] = {
    "text": (compare_labels, TEXT_TASKS + AMAZON_PAIRS, [report_labels]),
    "tables": (compare_labels, TABLE_TASKS, [report_labels]),
    "simulation": (review_simulated, (("generated", "target"),), [report_thresholds]),
    "review": (
        review_task,
        TEXT_TASKS + _CLASS_TABLES,
        [report_thresholds, report_thresholds_by_task],
    ),
    "intervals": (measure_intervals, _NUMBER_TABLES, [report_intervals]),
}


def run(part: str, task: Task, seed: int) -> Result:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The labelled target rows lack|The unlabelled rows seem")
        return [
            {"task": " to ".join(task) if task in AMAZON_PAIRS else ": ".join(task), "seed": seed}
            | line
            for line in PARTS[part][0](task, seed)
        ]


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.suite labeling", description=__doc__
    )
    parser.add_argument(
        "--parts", nargs="+", choices=[*PARTS, "timing"], default=[*PARTS, "timing"]
    )
    parser.add_argument("--seeds", type=int, default=5, help="how many")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", help="the data sets or target domains to run")
    parser.add_argument("--rows", type=int, default=1_000_000, help="for the timing")
    parser.add_argument("--n-jobs", type=int, default=-1)
    parser.add_argument("--output", type=Path, default=RESULTS)
    options = parser.parse_args(argv)
    for part in options.parts:
        if part == "timing":
            tables = [time_suggestions(options.rows)]
        else:
            tasks = [task for task in PARTS[part][1] if set(task) & set(options.only or task)]
            if not tasks:
                parser.error(f"--only names no task of the part {part!r}")
            seeds = range(options.first_seed, options.first_seed + options.seeds)
            jobs = product([part], tasks, seeds)
            runs = parallel_map(run, jobs, n_jobs=options.n_jobs, description=part)
            results = pd.DataFrame([line for lines in runs for line in lines])
            results.to_csv(result_path(f"labeling_{part}.csv", options.output), index=False)
            tables = [report(results) for report in PARTS[part][2]]
        for number, table in enumerate(tables, 1):
            print(f"\n{part}\n\n{write_table(table, f'labeling_{part}_{number}', options.output)}")
