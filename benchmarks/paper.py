"""Redraw Figure 2 of Daumé, Kumar and Saha (2010): six methods on the Amazon reviews."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.base import clone
from sklearn.linear_model import SGDClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, add_dummy_feature
from sklearn.svm import LinearSVC

from benchmarks._common import (
    RESULTS,
    format_difference,
    format_mean,
    make_vectorizer,
    parallel_map,
    result_path,
    write_table,
)
from benchmarks._protocols import PAPER_SIZES, NotEnoughData, Split, paper_split, score_methods
from easyadapt import EasyAdaptClassifier
from easyadapt.baselines import Pooled, SourceOnly, TargetOnly

PAIRS = (("dvd", "books"), ("kitchen", "apparel"))
#: One size below the paper's, so that every curve has two points even on the smallest domain.
SIZES = (500, *PAPER_SIZES)
LEARNERS = {
    "Averaged perceptron": SGDClassifier(
        loss="perceptron", average=True, learning_rate="constant", eta0=1, penalty=None
    ),
    "LinearSVC": LinearSVC(C=1),
}
#: Each method's colour (from the Okabe-Ito palette), marker and line, in the paper's order.
METHODS = {
    "SourceOnly": ("#999999", "v", ":"),
    "TargetOnly-Full": ("#000000", "*", "--"),
    "TargetOnly": ("#CC79A7", "^", ":"),
    "All": ("#009E73", "s", "-"),
    "EA": ("#0072B2", "D", "-"),
    "EA++": ("#D55E00", "o", "-"),
}


def measure(pair: str, n: int, seed: int, split: Split, intercept: str) -> list[dict[str, Any]]:
    """Each learner's test error (%) under each method, on one split."""
    fit_intercept = intercept == "default"
    learners = {
        name: clone(template).set_params(random_state=seed, fit_intercept=fit_intercept)
        for name, template in LEARNERS.items()
    }
    methods = {
        f"{name}: {method}": model
        for name, learner in learners.items()
        for method, model in _make_models(learner, fit_intercept).items()
    }
    # One call for both learners, so that the reviews are vectorised once.
    pipeline = make_pipeline(_make_features(intercept), learners["LinearSVC"])
    errors = {name: 100 * (1 - a) for name, a in score_methods(pipeline, methods, split).items()}
    records = []
    for name, learner in learners.items():
        if split.X_full is not None:
            reference = make_pipeline(_make_features(intercept), learner)
            accuracy = reference.fit(split.X_full, split.y_full).score(split.X_test, split.y_test)
            errors[f"{name}: TargetOnly-Full"] = 100 * (1 - accuracy)
        run = {"pair": pair, "learner": name, "n": n, "seed": seed}
        test_rows = {"n_test": len(split.y_test), "positive": split.y_test.mean()}
        records.append(run | test_rows | {m: errors.get(f"{name}: {m}", np.nan) for m in METHODS})
    return records


def _make_models(learner: Any, fit_intercept: bool) -> dict[str, Any]:
    return {
        "SourceOnly": SourceOnly(learner),
        "TargetOnly": TargetOnly(learner),
        "All": Pooled(learner),
        "EA": EasyAdaptClassifier(learner, unlabeled_weight=0, fit_intercept=fit_intercept),
        "EA++": EasyAdaptClassifier(learner, unlabeled_weight=1, fit_intercept=fit_intercept),
    }


def _make_features(intercept: str) -> Any:
    if intercept == "column":
        return make_pipeline(make_vectorizer(), FunctionTransformer(add_dummy_feature))
    return make_vectorizer()


def plan(
    pairs: Sequence[Sequence[str]], sizes: Sequence[int], n_seeds: int, data_home: Path | None
) -> tuple[list[tuple[str, int, int, Split]], list[str]]:
    """The runs that the data allows, and a note on each size that it does not reach."""
    tasks, notes = [], []
    for source, target in pairs:
        pair = f"{_title(source)}→{_title(target)}"
        for n in sorted(set(sizes)):
            try:
                splits = [
                    paper_split(source, target, n, seed, data_home=data_home)
                    for seed in range(n_seeds)
                ]
            except NotEnoughData as shortage:
                notes.append(f"{pair}, n = {n:,} not reached: {shortage}.")
                continue
            if splits[0].X_full is None:
                notes.append(f"{pair}, n = {n:,}: too few target labels for TargetOnly-Full.")
            tasks += [(pair, n, seed, split) for seed, split in enumerate(splits)]
    return tasks, notes


def tabulate_errors(runs: pd.DataFrame) -> pd.DataFrame:
    """Mean error ± standard error over the seeds."""
    return pd.DataFrame(
        {"Learner": learner, "Pair": pair, "n": f"{n:,}"}
        | {method: format_mean(group[method]) for method in METHODS}
        for (learner, pair, n), group in runs.groupby(["learner", "pair", "n"])
    )


def tabulate_gains(runs: pd.DataFrame) -> pd.DataFrame:
    """EA++ against EA and All on the same splits, and the paper's relative improvement."""
    return pd.DataFrame(
        {
            "Learner": learner,
            "Pair": pair,
            "n": f"{n:,}",
            "Test rows": f"{group['n_test'].mean():,.0f} ({group['positive'].mean():.0%} positive)",
            "EA++ − All": format_difference(group["EA++"], group["All"]),
            "EA++ − EA": format_difference(group["EA++"], group["EA"]),
            "Gain over EA (%)": format_mean(100 * (1 - group["EA++"] / group["EA"])),
        }
        for (learner, pair, n), group in runs.groupby(["learner", "pair", "n"])
    )


def draw_curves(runs: pd.DataFrame) -> Figure:
    """One panel per learner and pair, with bands of one standard error."""
    pairs = runs["pair"].unique()
    figure = Figure(figsize=(max(5 * len(pairs), 6.5), 8.5), layout="constrained")
    panels = figure.subplots(len(LEARNERS), len(pairs), sharey="col", squeeze=False)
    for row, learner in zip(panels, LEARNERS, strict=True):
        for axes, pair in zip(row, pairs, strict=True):
            by_size = runs[(runs["learner"] == learner) & (runs["pair"] == pair)].groupby("n")
            sizes = list(by_size.groups)
            for method, (color, marker, line) in METHODS.items():
                mean, error = by_size[method].mean(), by_size[method].sem()
                axes.plot(sizes, mean, color=color, marker=marker, linestyle=line, label=method)
                axes.fill_between(sizes, mean - error, mean + error, color=color, alpha=0.18, lw=0)
            # A logarithmic error axis keeps TargetOnly from squeezing the other curves together.
            axes.set(title=f"{pair}: {learner}", xscale="log", yscale="log")
            axes.yaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 4, 5, 10]))
            axes.yaxis.set_major_formatter("{x:g}")
            axes.set_xticks(sizes, [f"{n:,}" for n in sizes])
            axes.minorticks_off()
            axes.grid(alpha=0.25)
            axes.spines[["top", "right"]].set_visible(False)
        row[0].set_ylabel("Test error (%)")
    figure.supxlabel(
        "Source rows n (with n/10 labelled and 1.1n unlabelled target rows)", fontsize="medium"
    )
    handles, labels = panels[0, 0].get_legend_handles_labels()
    figure.legend(
        handles, labels, loc="outside upper center", ncols=3 * min(len(pairs), 2), frameon=False
    )
    return figure


def _title(domain: str) -> str:
    return "DVD" if domain == "dvd" else domain.capitalize()


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.paper", description=__doc__)
    parser.add_argument(
        "--pair",
        nargs=2,
        action="append",
        metavar=("SOURCE", "TARGET"),
        help="may be repeated (default: dvd books, and kitchen apparel)",
    )
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES, help="source rows n")
    parser.add_argument("--seeds", type=int, default=10, help="splits at each size (default: 10)")
    parser.add_argument(
        "--intercept",
        choices=("default", "column", "none"),
        default="default",
        help="each estimator's own way, a constant column for every method, or no intercept",
    )
    parser.add_argument("--jobs", type=int, default=-1, help="processes (default: all cores)")
    parser.add_argument("--data-home", type=Path, help="the cache (default: $EASYADAPT_DATA)")
    parser.add_argument("--output", type=Path, default=RESULTS, help="the folder for the results")
    options = parser.parse_args(argv)
    if options.seeds < 1 or min(options.sizes) < 200:
        parser.error("--seeds must be at least 1, and --sizes at least 200")

    try:
        tasks, notes = plan(options.pair or PAIRS, options.sizes, options.seeds, options.data_home)
    except (OSError, ValueError) as error:
        raise SystemExit(str(error)) from error
    if not tasks:
        raise SystemExit("\n".join(notes))
    calls = [(*task, options.intercept) for task in tasks]
    results = parallel_map(measure, calls, n_jobs=options.jobs, description="Splits")
    runs = pd.DataFrame(record for records in results for record in records)

    runs.to_csv(result_path("paper_runs.csv", options.output), index=False)
    draw_curves(runs).savefig(result_path("paper.png", options.output), dpi=130)
    print(f"\nTest error (%), mean ± standard error over {options.seeds} seeds\n")
    print(write_table(tabulate_errors(runs), "paper_errors", options.output), end="\n\n")
    print(write_table(tabulate_gains(runs), "paper_gains", options.output), end="\n\n")
    print(*notes, f"The tables and the figure are in {options.output}.", sep="\n")


if __name__ == "__main__":
    main()
