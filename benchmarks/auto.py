"""AutoAdapt against the paper's method on the Amazon reviews: three protocols, and skada."""

import argparse
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks import _protocols
from benchmarks._common import (
    format_difference,
    format_mean,
    make_vectorizer,
    mean_and_error,
    parallel_map,
    result_path,
    run_peer,
    write_table,
)
from benchmarks._protocols import score_methods
from easyadapt import AutoAdaptClassifier
from easyadapt.baselines import Pooled

PROTOCOLS = {
    "twelve": (_protocols.twelve_pairs_split, _protocols.TWELVE_PAIRS),
    "skewed": (_protocols.skewed_split, _protocols.TWELVE_PAIRS),
    "lopsided": (_protocols.lopsided_split, _protocols.LOPSIDED_PAIRS),
}
METHODS = ["source only", "target only", "pooled", "EA", "EA++", "auto"]
REFERENCE = "2,000 target labels"
LEARNER = LinearSVC(C=1, random_state=0)


def measure(protocol: str, source: str, target: str, seed: int) -> dict[str, Any]:
    """Each method's test error (%) on one split."""
    warnings.filterwarnings("ignore", "The unlabelled rows seem")  # the third protocol's point
    split = PROTOCOLS[protocol][0](source, target, seed)
    pipeline = make_pipeline(make_vectorizer(), clone(LEARNER))
    accuracies = score_methods(pipeline, METHODS, split)
    if split.X_full is not None:
        pipeline.fit(split.X_full, split.y_full)
        accuracies[REFERENCE] = pipeline.score(split.X_test, split.y_test)
    run = {"protocol": protocol, "pair": f"{source}→{target}", "seed": seed}
    return run | {method: 100 * (1 - accuracy) for method, accuracy in accuracies.items()}


def measure_skada(
    python: Path, n_features: int, methods: list[str], source: str, target: str, seed: int
) -> dict[str, Any]:
    """skada needs dense input, so it gets the commonest features; so do two of our methods."""
    split = _protocols.twelve_pairs_split(source, target, seed)
    vectorizer = make_vectorizer().set_params(max_features=n_features)
    X, X_test = vectorizer.fit_transform(split.X), vectorizer.transform(split.X_test)
    rows = sparse.vstack([X, X_test], format="csr")
    arrays = {name: getattr(rows, name) for name in ("data", "indices", "indptr", "shape")}
    predicted = run_peer(python, "skada_methods", y=split.y, methods=methods, **arrays)
    accuracies = {f"skada {name}": np.mean(y == split.y_test) for name, y in predicted.items()}
    for name, model in {"pooled": Pooled(LEARNER), "auto": AutoAdaptClassifier()}.items():
        model.fit(X, split.y, sample_domain=split.sample_domain)
        accuracies[name] = model.score(X_test, split.y_test)
    return {"seed": seed} | {name: 100 * (1 - accuracy) for name, accuracy in accuracies.items()}


def tabulate(runs: pd.DataFrame, by_pair: bool) -> pd.DataFrame:
    """Mean ± standard error over the seeds, of each pair or of each protocol's mean."""
    rows = []
    for name, group in runs.groupby("pair" if by_pair else "protocol", sort=False):
        seeds = group.groupby("seed").mean(numeric_only=True).reindex(columns=[*METHODS, REFERENCE])
        rows.append(
            {"": name}
            | {method: format_mean(seeds[method]) for method in seeds}
            | {"auto − EA++": format_difference(seeds["auto"], seeds["EA++"])}
            | {"auto / EA++": f"{seeds['auto'].mean() / seeds['EA++'].mean():.3f}"}
        )
    return pd.DataFrame(rows)


def draw(runs: pd.DataFrame) -> Figure:
    seeds = runs.groupby("seed")[[*METHODS, REFERENCE]].mean()
    seeds = seeds[seeds.mean().sort_values().index]
    means, errors = np.transpose([mean_and_error(seeds[method]) for method in seeds])
    colours = {"auto": "#D55E00", "EA++": "#0072B2", "EA": "#0072B2", REFERENCE: "#DDDDDD"}
    names = {"auto": "AutoAdaptClassifier", REFERENCE: "target only, 2,000 labels"}
    figure = Figure(figsize=(7, 3), layout="constrained", dpi=130)
    ax = figure.subplots()
    bars = ax.barh(
        [names.get(method, method) for method in seeds],
        means,
        xerr=errors,
        color=[colours.get(method, "#999999") for method in seeds],
    )
    ax.bar_label(bars, fmt="%.1f", padding=4)
    ax.set(xlabel="Test error (%), mean over pairs", title="Amazon reviews, 200 target labels")
    ax.margins(x=0.1)
    ax.spines[["top", "right"]].set_visible(False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=[*PROTOCOLS, "skada"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--skada-python", type=Path, help="of an environment that has skada")
    parser.add_argument("--skada-methods", nargs="*", default=[], help="by default, all")
    parser.add_argument("--features", type=int, default=2000, help="for skada")
    options = parser.parse_args()
    pairs = PROTOCOLS.get(options.part, PROTOCOLS["twelve"])[1]
    splits = [(*pair, seed) for pair in pairs for seed in range(options.seeds)]

    if options.part == "skada":
        if not options.skada_python:
            parser.error("skada needs --skada-python")
        peer = options.skada_python, options.features, options.skada_methods
        runs = pd.DataFrame(
            parallel_map(measure_skada, [peer + s for s in splits], n_jobs=options.jobs)
        )
        errors = runs.groupby("seed").mean().apply(format_mean)
        table = errors.rename_axis("Method").reset_index(name="Error, %")
    else:
        tasks = [(options.part, *split) for split in splits]
        runs = pd.DataFrame(parallel_map(measure, tasks, n_jobs=options.jobs))
        runs.to_csv(result_path(f"auto_{options.part}.csv"), index=False)
        table = pd.concat([tabulate(runs, by_pair=True), tabulate(runs, by_pair=False)])
        if options.part == "twelve":
            draw(runs).savefig(result_path("auto_twelve.png"))
    print(write_table(table, f"auto_{options.part}"))


if __name__ == "__main__":
    main()
