"""Redraw Figure 2 of Daumé, Kumar and Saha (2010): six methods on the Amazon reviews."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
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
from sklearn.pipeline import Pipeline, make_pipeline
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
from benchmarks._protocols import (
    PAPER_SIZES,
    NotEnoughData,
    Reviews,
    Split,
    draw_split,
    paper_split,
)
from data_scripts import incidental
from easyadapt import EasyAdaptClassifier, EasyAdaptPlusPlus, duplicate_unlabeled
from easyadapt.baselines import Pooled, SourceOnly, TargetOnly
from easyadapt.datasets._repeats import find_originals

#: The second pair again, with the class proportions that its reviews really have.
NATURAL = ("natural_kitchen", "natural_apparel")
PAIRS = (("dvd", "books"), ("kitchen", "apparel"), NATURAL)
#: One size below the paper's, so that every curve has two points even on the smallest domain.
SIZES = (500, *PAPER_SIZES)
PERCEPTRON = SGDClassifier(
    loss="perceptron", average=True, learning_rate="constant", eta0=1, penalty=None
)
#: Each learner with its features and intercept. The perceptron has Megam's defaults.
LEARNERS = {
    "Averaged perceptron": (clone(PERCEPTRON).set_params(max_iter=20, tol=None), "binary", "bias"),
    "LinearSVC": (LinearSVC(C=1), "TF-IDF", "column"),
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
#: The grid holds what the paper leaves unsaid. The first choice of each kind is Megam's default.
FEATURES = {
    "binary": Binarizer(),
    "counts": FunctionTransformer(),
    "TF-IDF": TfidfTransformer(sublinear_tf=True),
}
#: A bias is a constant that is appended after the augmentation, and a column one before it.
INTERCEPTS = ("bias", "column", "none")
PASSES = (20, 5, 1)
#: The largest size that all pairs reach.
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


def measure(run: Run, intercept: str | None = None) -> Records:
    """Each learner's test error (%) under each method, by default with its usual intercept."""
    split, records = run.split, []
    for name, (template, features, usual) in LEARNERS.items():
        way = intercept or usual
        learner = clone(template).set_params(random_state=run.seed)
        methods = [method for method in METHODS if method != "TargetOnly-Full"]
        errors = _errors(run, learner, way, methods, *run.vectorize(split.X, features, way))
        if split.X_full is not None:
            X, X_test = run.vectorize(split.X_full, features, way)
            reference = _with_intercept(learner, way).fit(X, split.y_full)
            errors["TargetOnly-Full"] = run.error(reference, X_test)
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
        for passes in PASSES:
            learner = clone(PERCEPTRON).set_params(max_iter=passes, tol=None, random_state=run.seed)
            records.append(
                {"pair": run.pair, "n": run.n, "seed": run.seed}
                | {"features": features, "intercept": intercept, "passes": passes}
                | _errors(run, learner, intercept, ["All", "EA", "EA++"], *matrices)
            )
    return records


def fit_by_hand(learner: Any, X: Any, y: Any, sample_domain: Any) -> Pipeline:
    """The paper's recipe to the letter: the learner gets the copies, and is not set up for them."""
    X, y, sample_domain = duplicate_unlabeled(X, y, sample_domain)
    model = Pipeline([("augment", EasyAdaptPlusPlus()), ("learn", clone(learner))])
    return model.fit(X, y, augment__sample_domain=sample_domain)


def _with_intercept(learner: Any, intercept: str) -> Any:
    learner = clone(learner).set_params(fit_intercept=intercept == "default")
    # Not the learner's own intercept, which SGD updates a hundred times slower on sparse rows.
    bias = FunctionTransformer(add_dummy_feature)
    return make_pipeline(bias, learner) if intercept == "bias" else learner


def _errors(
    run: Run, learner: Any, intercept: str, methods: list[str], X: Any, X_test: Any
) -> dict[str, float]:
    learner = _with_intercept(learner, intercept)
    y, domain = run.split.y, run.split.sample_domain
    baselines = {"SourceOnly": SourceOnly, "TargetOnly": TargetOnly, "All": Pooled}

    def fit(method: str) -> Any:
        if method in baselines:
            return baselines[method](learner).fit(X, y, sample_domain=domain)
        rows = pd.notna(y) | (method == "EA++")
        if intercept == "bias":  # EasyAdaptClassifier keeps a bias away from the copies
            return fit_by_hand(learner, X[rows], y[rows], domain[rows])
        # EA adds a constant column only where the baselines have an intercept.
        model = EasyAdaptClassifier(learner, fit_intercept=intercept == "default")
        return model.fit(X[rows], y[rows], sample_domain=domain[rows])

    return {method: run.error(fit(method), X_test) for method in methods}


@cache
def load_natural(data_home: Path | None) -> list[Reviews]:
    """Kitchen and apparel without repeats. A review that both have stays with apparel."""
    table = pd.read_csv(incidental.locate("natural_reviews.csv", data_home))
    table = table.assign(unknown=table["label"].isna()).sort_values(["domain", "unknown"])
    table, domains = table[find_originals(table["text"])], []
    for name in "kitchen", "apparel":
        rows = table[table["domain"] == name]
        texts, known = rows["text"].to_numpy(dtype=object), ~rows["unknown"].to_numpy()
        labels = (rows["label"] == "positive").to_numpy(dtype=np.int64)
        domains.append(Reviews(texts[known], labels[known], texts[~known]))
    return domains


def _draw(source: str, target: str, n: int, seed: int, data_home: Path | None) -> Split:
    if (source, target) != NATURAL:
        return paper_split(source, target, n, seed, data_home=data_home)
    kitchen, apparel = load_natural(data_home)
    return draw_split(kitchen, apparel, n, n // 10, n + n // 10, seed)


def plan(
    pairs: Sequence[Sequence[str]], sizes: Sequence[int], n_seeds: int, data_home: Path | None
) -> tuple[list[Run], list[str]]:
    """The runs that the data allows, and a note on each size that it does not reach."""
    runs, notes = [], []
    for source, target in pairs:
        pair, splits = _title(source, target), {}
        for n in sorted(set(sizes)):
            try:
                for seed in range(n_seeds):
                    splits[n, seed] = _draw(source, target, n, seed, data_home)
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
    figure = Figure(figsize=(max(4.2 * len(pairs), 6.5), 8), layout="constrained")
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
            axes.set(title=f"{pair}\n{learner}", xscale="log", yscale="log")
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


def _title(*pair: str) -> str:
    if pair == NATURAL:
        return "Kitchen to Apparel, natural"
    return " to ".join("DVD" if domain == "dvd" else domain.capitalize() for domain in pair)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.paper", description=__doc__)
    parser.add_argument(
        "--pair",
        nargs=2,
        action="append",
        metavar=("SOURCE", "TARGET"),
        help=f"may be repeated (default: {', '.join(map(' '.join, PAIRS))})",
    )
    parser.add_argument("--sizes", nargs="+", type=int, help="source rows n")
    parser.add_argument("--seeds", type=int, default=10, help="splits at each size (default: 10)")
    setting = parser.add_mutually_exclusive_group()
    setting.add_argument(
        "--intercept",
        choices=(*INTERCEPTS, "default"),
        help="for both learners. bias: one constant for all rows, copies too (the perceptron's); "
        "column: a constant column that is augmented (LinearSVC's); none: no intercept; "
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
    work: Any = measure_grid if options.grid else partial(measure, intercept=options.intercept)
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
