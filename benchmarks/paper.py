"""Redraw Figure 2 of Daumé, Kumar and Saha (2010): six methods on the Amazon reviews."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import SGDClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, FunctionTransformer, add_dummy_feature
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
from benchmarks._protocols import PAPER_SIZES, NotEnoughData, Split, paper_split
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
#: The grid holds what the paper leaves unsaid. The first choice of each kind is the figure's.
FEATURES = {
    "TF-IDF": TfidfTransformer(sublinear_tf=True),
    "counts": FunctionTransformer(),
    "binary": Binarizer(),
}
INTERCEPTS = ("column", "none")
PASSES = {"to a plateau": {}, "5": {"max_iter": 5, "tol": None}, "1": {"max_iter": 1, "tol": None}}
#: The largest size that both pairs reach.
GRID_SIZE = 2000

Records = list[dict[str, Any]]


@dataclass(frozen=True)
class Run:
    """One split. Its texts have been replaced by their row numbers in ``counts``."""

    pair: str
    n: int
    seed: int
    split: Split
    counts: Any

    def vectorize(self, train: Any, features: str, intercept: str) -> tuple[Any, Any]:
        """The training and test matrices, as from a vectoriser fitted on the training rows."""
        X, X_test = self.counts[train], self.counts[self.split.X_test]
        terms = np.flatnonzero(X.getnnz(axis=0) >= 2)
        constant = FunctionTransformer(add_dummy_feature if intercept == "column" else None)
        steps = make_pipeline(clone(FEATURES[features]), constant)
        return steps.fit_transform(X[:, terms]), steps.transform(X_test[:, terms])

    def error(self, model: Any, X_test: Any) -> float:
        return 100 * float(np.mean(model.predict(X_test) != self.split.y_test))


def measure(run: Run, intercept: str) -> Records:
    """Each learner's test error (%) under each method."""
    split, records = run.split, []
    matrices = run.vectorize(split.X, "TF-IDF", intercept)
    full = None if split.X_full is None else run.vectorize(split.X_full, "TF-IDF", intercept)
    for name, template in LEARNERS.items():
        learner = clone(template).set_params(fit_intercept=intercept == "default")
        errors = _errors(run, learner, [m for m in METHODS if m != "TargetOnly-Full"], *matrices)
        if full is not None:
            reference = learner.set_params(random_state=run.seed).fit(full[0], split.y_full)
            errors["TargetOnly-Full"] = run.error(reference, full[1])
        records.append(
            {"pair": run.pair, "learner": name, "n": run.n, "seed": run.seed}
            | {"n_test": len(split.y_test), "positive": split.y_test.mean()}
            | {method: errors.get(method, np.nan) for method in METHODS}
        )
    return records


def measure_grid(run: Run) -> Records:
    """The perceptron's test error (%) under All, EA and EA++, in each cell of the grid."""
    records = []
    for features, intercept in product(FEATURES, INTERCEPTS):
        matrices = run.vectorize(run.split.X, features, intercept)
        for passes, stopping in PASSES.items():
            learner = clone(LEARNERS["Averaged perceptron"])
            learner.set_params(fit_intercept=False, **stopping)
            records.append(
                {"pair": run.pair, "n": run.n, "seed": run.seed}
                | {"features": features, "intercept": intercept, "passes": passes}
                | _errors(run, learner, ["All", "EA", "EA++"], *matrices)
            )
    return records


def _errors(run: Run, learner: Any, methods: list[str], X: Any, X_test: Any) -> dict[str, float]:
    learner = clone(learner).set_params(random_state=run.seed)
    # EA adds a constant column of its own only where the baselines have an intercept.
    own_column = learner.fit_intercept
    models = {
        "SourceOnly": SourceOnly(learner),
        "TargetOnly": TargetOnly(learner),
        "All": Pooled(learner),
        "EA": EasyAdaptClassifier(learner, unlabeled_weight=0, fit_intercept=own_column),
        "EA++": EasyAdaptClassifier(learner, fit_intercept=own_column),
    }
    y, domain = run.split.y, run.split.sample_domain
    return {m: run.error(models[m].fit(X, y, sample_domain=domain), X_test) for m in methods}


def plan(
    pairs: Sequence[Sequence[str]], sizes: Sequence[int], n_seeds: int, data_home: Path | None
) -> tuple[list[Run], list[str]]:
    """The runs that the data allows, and a note on each size that it does not reach."""
    runs, notes = [], []
    for source, target in pairs:
        pair, splits = f"{_title(source)} to {_title(target)}", {}
        for n in sorted(set(sizes)):
            try:
                for seed in range(n_seeds):
                    splits[n, seed] = paper_split(source, target, n, seed, data_home=data_home)
            except NotEnoughData as shortage:
                notes.append(f"{pair}, n = {n:,} not reached: {shortage}.")
        runs += _count_terms(pair, splits) if splits else []
    return runs, notes


def _count_terms(pair: str, splits: dict[tuple[int, int], Split]) -> list[Run]:
    """Tokenise each review once for all splits, since that takes longer than the fits."""
    row_of: dict[str, int] = {}

    def number(split: Split) -> Split:
        texts = {name: getattr(split, name) or () for name in ("X", "X_test", "X_full")}
        rows: dict[str, Any] = {
            name: [row_of.setdefault(text, len(row_of)) for text in part]
            for name, part in texts.items()
            if part
        }
        return replace(split, **rows)

    numbered = {key: number(split) for key, split in splits.items()}
    # A term in one review only is in no training set's vocabulary, so nothing leaks here.
    counter = CountVectorizer(analyzer=make_vectorizer().build_analyzer(), min_df=2, dtype=float)
    counts = counter.fit_transform(row_of).sorted_indices()
    return [Run(pair, n, seed, split, counts) for (n, seed), split in numbered.items()]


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
        }
        | _gains(group)
        for (learner, pair, n), group in runs.groupby(["learner", "pair", "n"])
    )


def tabulate_grid(runs: pd.DataFrame) -> pd.DataFrame:
    cell = ["pair", "n", "features", "intercept", "passes"]
    return pd.DataFrame(
        {"Pair": pair, "n": f"{n:,}", "Features": features, "Intercept": intercept}
        | {"Passes": passes}
        | {method: format_mean(group[method]) for method in ("All", "EA", "EA++")}
        | _gains(group)
        for (pair, n, features, intercept, passes), group in runs.groupby(cell, sort=False)
    )


def _gains(runs: pd.DataFrame) -> dict[str, str]:
    return {
        "EA++ - All": format_difference(runs["EA++"], runs["All"]),
        "EA++ - EA": format_difference(runs["EA++"], runs["EA"]),
        "Gain over EA (%)": format_mean(100 * (1 - runs["EA++"] / runs["EA"])),
    }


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
    parser.add_argument("--sizes", nargs="+", type=int, help="source rows n")
    parser.add_argument("--seeds", type=int, default=10, help="splits at each size (default: 10)")
    setting = parser.add_mutually_exclusive_group()
    setting.add_argument(
        "--intercept",
        choices=(*INTERCEPTS, "default"),
        help="column (unless you choose): a constant column for every method; none: no intercept; "
        "default: each estimator's own default, which favours EA and EA++",
    )
    setting.add_argument(
        "--grid",
        action="store_true",
        help=f"vary the features, the intercept and the perceptron's passes, at n = {GRID_SIZE}",
    )
    parser.add_argument("--jobs", type=int, default=-1, help="processes (default: all cores)")
    parser.add_argument("--data-home", type=Path, help="the cache (default: $EASYADAPT_DATA)")
    parser.add_argument("--output", type=Path, default=RESULTS, help="the folder for the results")
    options = parser.parse_args(argv)
    sizes = options.sizes or ([GRID_SIZE] if options.grid else SIZES)
    if options.seeds < 1 or min(sizes) < 200:
        parser.error("--seeds must be at least 1, and --sizes at least 200")

    try:
        planned, notes = plan(options.pair or PAIRS, sizes, options.seeds, options.data_home)
    except (OSError, ValueError) as error:
        raise SystemExit(str(error)) from error
    if not planned:
        raise SystemExit("\n".join(notes))
    work: Any = (
        measure_grid if options.grid else partial(measure, intercept=options.intercept or "column")
    )
    results = parallel_map(work, zip(planned), n_jobs=options.jobs, description="Splits")
    runs = pd.DataFrame(record for records in results for record in records)

    if options.grid:
        runs.to_csv(result_path("paper_grid_runs.csv", options.output), index=False)
        tables = {"paper_grid": tabulate_grid(runs)}
    else:
        runs.to_csv(result_path("paper_runs.csv", options.output), index=False)
        draw_curves(runs).savefig(result_path("paper.png", options.output), dpi=130)
        tables = {"paper_errors": tabulate_errors(runs), "paper_gains": tabulate_gains(runs)}
        notes += [
            f"{run.pair}, n = {run.n:,}: too few target labels for TargetOnly-Full."
            for run in planned
            if run.seed == 0 and run.split.X_full is None
        ]
    print(f"\nTest error (%), mean and standard error over {options.seeds} seeds\n")
    for name, table in tables.items():
        print(write_table(table, name, options.output), end="\n\n")
    print(*notes, f"The results are in {options.output}.", sep="\n")


if __name__ == "__main__":
    main()
