"""Complexity against unlabelled data, fitted bounds and proxy A-distances on the Amazon reviews."""

import argparse
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.svm import LinearSVC

from benchmarks._common import (
    RESULTS,
    format_mean,
    make_vectorizer,
    parallel_map,
    result_path,
    write_table,
)
from benchmarks._protocols import draw_split, load_pair
from easyadapt import EasyAdaptClassifier
from easyadapt.bounds import model_bounds, proxy_a_distance, rademacher_complexity
from easyadapt.datasets._download import find_data_home

PAIRS = (("dvd", "books"), ("kitchen", "apparel"))
DOMAINS = ("books", "dvd", "video", "music", "electronics", "kitchen", "apparel")
N_SOURCE, N_TARGET = 2000, 200
N_UNLABELED = (0, 250, 500, 1000, 2000, 3000)
SIDES = ("target", "source")
#: The kindest values there are, so no true assumptions could make the bounds smaller.
ASSUMED: dict[str, Any] = {"divergence": 0, "eta_source": 0, "nu_source": 0, "nu_target": 0}

Records = list[dict[str, Any]]


def measure_pair(source: str, target: str, seed: int, home: Path) -> tuple[Records, Records]:
    """The complexities as unlabelled rows are added, and the bounds of two fitted models."""
    reviews = load_pair(source, target, "all", home)
    split = draw_split(*reviews, N_SOURCE, N_TARGET, max(N_UNLABELED), seed, reference=False)
    vectorizer = make_vectorizer()
    X, y, domain = vectorizer.fit_transform(split.X), split.y, split.sample_domain
    pair = f"{_title(source)} to {_title(target)}"

    curves = []
    labeled = np.flatnonzero(~np.isnan(y))
    unlabeled = np.random.default_rng(seed).permutation(np.flatnonzero(np.isnan(y)))
    for n_unlabeled in N_UNLABELED:
        rows = np.r_[labeled, unlabeled[:n_unlabeled]]
        result = rademacher_complexity(
            X[rows], y[rows], domain[rows], n_draws=100, random_state=seed
        )
        for side in SIDES:
            each = getattr(result, side)
            values = {"upper": each.upper, "true": each.monte_carlo}
            curves.append({"pair": pair, "side": side, "n": n_unlabeled, **values})

    fits = []
    for method, weight in {"EA": 0, "EA++": 1}.items():
        model = EasyAdaptClassifier(LinearSVC(random_state=0), unlabeled_weight=weight)
        model.fit(X, y, sample_domain=domain)
        bounds = model_bounds(model, X, y, domain, **ASSUMED)
        accuracy = model.score(vectorizer.transform(split.X_test), split.y_test)
        fits.append(
            {
                "Pair": pair,
                "Model": method,
                "Test error (%)": 100 * (1 - accuracy),
                "Target R": bounds.complexity.target.upper,
                "Theorem 4.1": bounds.target_only.value,
                "Theorem 4.3": bounds.adaptation.value,
            }
        )
    return curves, fits


def measure_distance(first: str, second: str, home: Path) -> float:
    return proxy_a_distance(*(each.texts for each in load_pair(first, second, "fdu", home)))


def tabulate_curves(curves: pd.DataFrame) -> pd.DataFrame:
    records = []
    for (pair, side), runs in curves.groupby(["pair", "side"], sort=False):
        ea, plus = (runs[runs["n"] == n] for n in (0, max(N_UNLABELED)))
        fall = 100 * (1 - plus["upper"].to_numpy() / ea["upper"].to_numpy())
        records.append(
            {
                "Pair": pair,
                "Class": side,
                "EA": f"{ea['upper'].mean():.4f}",
                "EA++": f"{plus['upper'].mean():.4f}",
                "Fall (%)": format_mean(fall, 2),
                "EA++, Monte Carlo": f"{plus['true'].mean():.4f}",
            }
        )
    return pd.DataFrame(records)


def draw_curves(curves: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(9, 6), layout="constrained")
    panels = figure.subplots(len(SIDES), len(PAIRS), sharex=True, sharey="row")
    for row, side in zip(panels, SIDES, strict=True):
        for axes, pair in zip(row, curves["pair"].unique(), strict=True):
            by_size = curves[(curves["side"] == side) & (curves["pair"] == pair)].groupby("n")
            upper, true = by_size["upper"].mean(), by_size["true"].mean()
            axes.plot(
                upper.index, [upper[0]] * len(upper), "--", color="C0", label="EA, upper bound"
            )
            axes.plot(upper, color="C3", label="EA++, upper bound")
            axes.plot(true, "o", color="0.25", markersize=4, label="EA++, Monte Carlo")
            axes.set_title(f"{pair}: {side} class")
            axes.grid(alpha=0.25)
            axes.spines[["top", "right"]].set_visible(False)
        row[0].set_ylabel("Rademacher complexity")
    figure.supxlabel("Unlabelled target reviews", fontsize="medium")
    handles, labels = panels[0, 0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=3, frameon=False)
    return figure


def draw_distances(distances: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(6.5, 4.6), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(distances, cmap="Blues", vmin=0, vmax=2, aspect="auto")
    for (row, column), value in np.ndenumerate(distances):
        if not np.isnan(value):
            color = "white" if value > 1.2 else "black"
            axes.text(column, row, f"{value:.2f}", ha="center", va="center", color=color)
    axes.set_xticks(range(distances.shape[1]), map(_title, distances.columns))
    axes.set_yticks(range(distances.shape[0]), map(_title, distances.index))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    figure.colorbar(image, label="Proxy A-distance")
    return figure


def _title(domain: str) -> str:
    return "DVD" if domain == "dvd" else domain.capitalize()


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.bounds", description=__doc__)
    parser.add_argument("--seeds", type=int, default=5, help="splits of each pair (default: 5)")
    parser.add_argument("--jobs", type=int, default=-1, help="processes (default: all cores)")
    parser.add_argument("--data-home", type=Path, help="the cache (default: $EASYADAPT_DATA)")
    parser.add_argument("--output", type=Path, default=RESULTS, help="the folder for the results")
    options = parser.parse_args(argv)
    if options.seeds < 1:
        parser.error("--seeds must be at least 1")

    home, output = find_data_home(options.data_home), options.output
    splits = [(*pair, seed, home) for pair in PAIRS for seed in range(options.seeds)]
    pairs = [(*pair, home) for pair in combinations(DOMAINS, 2)]
    try:
        runs = parallel_map(measure_pair, splits, n_jobs=options.jobs, description="Splits")
        values = parallel_map(measure_distance, pairs, n_jobs=options.jobs, description="Distances")
    except (OSError, ValueError) as error:
        raise SystemExit(str(error)) from error

    curves = pd.DataFrame(record for records, _ in runs for record in records)
    fits = pd.DataFrame(record for _, records in runs for record in records)
    fitted = fits.groupby(["Pair", "Model"]).agg(format_mean, digits=2).reset_index()
    distances = pd.DataFrame(np.nan, index=DOMAINS[1:], columns=DOMAINS[:-1])
    for (first, second, _), value in zip(pairs, values, strict=True):
        distances.loc[second, first] = value

    draw_curves(curves).savefig(result_path("bounds_complexity.png", output), dpi=130)
    draw_distances(distances).savefig(result_path("bounds_distances.png", output), dpi=130)
    distances.to_csv(result_path("bounds_distances.csv", output))
    print(write_table(tabulate_curves(curves), "bounds_complexity", output), end="\n\n")
    print(write_table(fitted, "bounds_fitted", output), end="\n\n")
    print(f"The tables and the figures are in {output}.")


if __name__ == "__main__":
    main()
