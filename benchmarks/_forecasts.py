"""Forecasts of what a source is worth to a target, against the measured gain.

``runs`` has a row for each seed, target and source, with a source-trained model's
``source_error`` and ``target_error``, and a score for ``gold_only``, ``all_gold`` and each method.
"""

import warnings
from collections.abc import Mapping
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from benchmarks._common import format_mean
from easyadapt import pabi

PAIR = ["target", "source"]
#: The rival is 1 − the target error, so that for both a higher value promises more.
FORECASTS = {"PABI": "pabi", "Transfer accuracy": "transfer"}
_COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_MARKERS = "os^DvPX*"


def improvement(runs: pd.DataFrame, column: str) -> pd.Series:
    """Relative improvement: (score − gold only) / (all gold − gold only)."""
    return (runs[column] - runs["gold_only"]) / (runs["all_gold"] - runs["gold_only"])


def forecast(source_error: float, target_error: float, n_labels: int) -> dict[str, float]:
    """Both forecasts, and whether PABI's noise rate left its range."""
    with warnings.catch_warnings(record=True) as clipping:
        warnings.simplefilter("always")
        score = pabi.cross_domain(source_error, target_error, n_labels)
    return {"pabi": score, "clipped": bool(clipping), "transfer": 1 - target_error}


def tabulate_pairs(runs: pd.DataFrame, methods: Mapping[str, str]) -> pd.DataFrame:
    """The two errors, PABI and each method's score. The last row is the mean over the pairs."""
    overall = ("Mean", ""), runs.groupby("seed").mean(numeric_only=True)
    return pd.DataFrame(
        {"Target": target, "Source": source}
        | {"η₁": f"{run['source_error'].mean():.2f}", "η₂": f"{run['target_error'].mean():.2f}"}
        | {"PABI": format_mean(run["pabi"], 2)}
        | {title: format_mean(run[column]) for title, column in methods.items()}
        for (target, source), run in [*runs.groupby(PAIR), overall]
    )


def tabulate_correlations(runs: pd.DataFrame, methods: Mapping[str, str]) -> pd.DataFrame:
    """Correlations over the pairs' means, and what it is worth to follow each forecast."""
    rows = []
    for (title, column), (name, guide) in product(methods.items(), FORECASTS.items()):
        means = _means(runs, column)
        within = [m[guide].corr(m["gain"], "spearman") for _, m in means.groupby("target")]
        rows.append(
            {
                "Training": title,
                "Forecast": name,
                "Pearson": f"{means[guide].corr(means['gain']):.2f}",
                "Spearman": f"{means[guide].corr(means['gain'], 'spearman'):.2f}",
                "Spearman within a target": f"{np.mean(within):.2f}",
                "First choice above average": format_mean(
                    first_choice(runs, guide, column), signed=True
                ),
            }
        )
    return pd.DataFrame(rows)


def first_choice(runs: pd.DataFrame, guide: str, column: str) -> pd.Series:
    """For each seed, the lead of the source with the highest ``guide`` over the average source."""
    task = ["seed", "target"]
    chosen = runs[runs[guide] == runs.groupby(task)[guide].transform("max")]  # ties are averaged
    lead = chosen.groupby(task)[column].mean() - runs.groupby(task)[column].mean()
    return lead.groupby("seed").mean()


def draw_forecasts(runs: pd.DataFrame, methods: Mapping[str, str], score: str) -> Figure:
    """A row of panels for each method and a column for each forecast, with a point for a pair."""
    figure = Figure(figsize=(10, 0.4 + 3.5 * len(methods)), dpi=120, layout="constrained")
    panels = figure.subplots(len(methods), len(FORECASTS), sharey="row", squeeze=False)
    colors = dict(zip(sorted(set(runs["target"])), _COLORS, strict=False))
    markers = dict(zip(sorted(set(runs["source"])), _MARKERS, strict=False))
    for row, (title, column) in zip(panels, methods.items(), strict=True):
        means = _means(runs, column)
        errors = improvement(runs, column).groupby([runs[key] for key in PAIR]).sem()
        for axes, (name, guide) in zip(row, FORECASTS.items(), strict=True):
            for (target, source), point in means.iterrows():
                style = {"fmt": markers[source], "color": colors[target], "lw": 0.8}
                axes.errorbar(point[guide], point["gain"], errors[target, source], **style)
            axes.axhline(0, color="0.8", lw=1, zorder=0)
            axes.set(title=f"{title}: Pearson {means[guide].corr(means['gain']):.2f}", xlabel=name)
            axes.spines[["top", "right"]].set_visible(False)
        row[0].set_ylabel(f"Relative improvement in {score}")
    targets = [Line2D([], [], color=color, lw=6) for color in colors.values()]
    sources = [Line2D([], [], color="0.3", marker=marker, lw=0) for marker in markers.values()]
    figure.legend(targets, colors, title="Target", frameon=False, loc="outside right upper")
    figure.legend(sources, markers, title="Source", frameon=False, loc="outside right lower")
    return figure


def _means(runs: pd.DataFrame, column: str) -> pd.DataFrame:
    groups = runs.assign(gain=improvement(runs, column)).groupby(PAIR)
    return groups[[*FORECASTS.values(), "gain"]].mean()
