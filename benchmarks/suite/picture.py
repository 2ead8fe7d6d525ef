"""Draw easyadapt beside its rivals on every task, from the results of the other parts."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from benchmarks._common import RESULTS, paired_difference
from benchmarks.suite._tasks import UNTUNED_TABLE_TASKS

PICTURE = RESULTS / "suite.png"
_TABLE_RIVALS = {"CatBoost": "P", "boosting": "s", "forest": "^", "linear": "x"}
_UNTUNED = [", ".join(task) for task in UNTUNED_TABLE_TASKS]
#: Each panel's title, its files, whether no default was tuned on its tasks, our method, and each
#: rival's marker.
_PANELS = (
    (
        "Tables that no default was tuned on: EnsembleAdapt, by log loss or RMSE",
        ["suite_tables.csv"],
        True,
        "EnsembleAdapt",
        _TABLE_RIVALS,
    ),
    ("Tables of the tuning set", ["suite_tables.csv"], False, "EnsembleAdapt", _TABLE_RIVALS),
    (
        "Text of the tuning set: AutoAdapt with fine_tune=True, by error rate (%)",
        ["suite_fine_tune.csv"],
        False,
        "tuned",
        {"fine-tuned encoder": "v"},
    ),
    (
        "Without an encoder: AutoAdapt, by error rate (%), or 100 - micro-F1",
        ["suite_text_plain.csv", "suite_text_multilabel.csv"],
        False,
        "AutoAdapt",
        {"plain pipeline": "D"},
    ),
)
_AHEAD, _LEVEL, _BEHIND, _RIVAL = "#0072b2", "0.15", "#d55e00", "0.5"
_VERDICTS = {_AHEAD: "ahead", _LEVEL: "ahead by under two standard errors", _BEHIND: "behind"}


def read_runs(paths: Sequence[Path]) -> pd.DataFrame:
    runs = [pd.read_csv(path) for path in paths]
    return pd.concat(
        run if "loss" in run else run.assign(loss=100 - run["micro-F1"]) for run in runs
    )


def against_best_rival(runs: pd.DataFrame, ours: str, rivals: Sequence[str]) -> pd.DataFrame:
    """Each task's mean losses, the ``best`` rival's, and the paired standard ``error`` from it."""
    rows = {}
    for task, group in runs.groupby("task", sort=False):
        losses = group.pivot(index="seed", columns="method", values="loss")
        means = losses[[ours, *rivals]].mean()
        best = means[list(rivals)].idxmin()
        error = paired_difference(losses[ours], losses[best])[1]
        rows[task] = {**means, "best": means[best], "error": error}
    return pd.DataFrame(rows).T


def draw_panel(ax: Any, table: pd.DataFrame, ours: str, markers: dict[str, str]) -> None:
    ratios, rows = table.div(table["best"], axis="index"), range(len(table))
    is_clear = ratios[ours] + 2 * ratios["error"] < 1
    colours = np.select([is_clear, ratios[ours] < 1], [_AHEAD, _LEVEL], _BEHIND).tolist()
    ax.axvline(1, color="0.8", zorder=0)
    for rival, marker in markers.items():
        ax.plot(ratios[rival], rows, marker, color=_RIVAL, fillstyle="none", label=rival)
    ax.hlines(rows, ratios[ours] - ratios["error"], ratios[ours] + ratios["error"], colours)
    ax.scatter(ratios[ours], rows, c=colours, zorder=3)
    ax.set_yticks(rows, [task.replace(",", "").replace(" ", ": ", 1) for task in table.index])
    ax.set_ylim(len(table) - 0.4, -0.6)
    ax.grid(axis="y", color="0.94")
    ax.set_axisbelow(True)
    beside = ax.secondary_yaxis("right")
    pairs = zip(table[ours], table["best"], strict=True)
    beside.set_yticks(rows, [f"{_short(own)} vs {_short(best)}" for own, best in pairs])
    for label, colour in zip(beside.get_yticklabels(), colours, strict=True):
        label.set_color(colour)
    for axis in ax, beside:
        axis.tick_params(axis="y", length=0)
        axis.spines[["left", "right", "top"]].set_visible(False)


def _short(loss: float) -> str:
    return f"{loss:,.0f}" if loss >= 100 else f"{loss:#.3g}"


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.suite picture", description=__doc__)
    parser.add_argument("--results", type=Path, default=RESULTS, help="the folder of CSV files")
    parser.add_argument("--output", type=Path, default=PICTURE)
    options = parser.parse_args(argv)
    tables = []
    for _, files, is_untuned, ours, markers in _PANELS:
        try:
            runs = read_runs([options.results / name for name in files])
        except FileNotFoundError as error:
            parser.error(f"{error.filename} is missing: run 'tables', 'text' and 'fine_tune' first")
        runs = runs[runs["task"].isin(_UNTUNED) == is_untuned]
        tables.append(against_best_rival(runs, ours, list(markers)))

    heights = [len(table) for table in tables]
    figure, axes = plt.subplots(
        len(tables), figsize=(9, 9.5), height_ratios=heights, layout="constrained"
    )
    for ax, table, (title, *_, ours, markers) in zip(axes, tables, _PANELS, strict=True):
        draw_panel(ax, table, ours, markers)
        ax.set_title(title, loc="left", fontsize="medium", fontweight="bold")
    ax.set_xlabel("Test loss over the best rival's (lower is better), with one standard error")
    dots = [Line2D([], [], ls="", marker="o", color=c, label=v) for c, v in _VERDICTS.items()]
    figure.legend(handles=dots, title="easyadapt", loc="outside lower left", frameon=False)
    rivals = {line.get_label(): line for ax in axes for line in ax.get_legend_handles_labels()[0]}
    figure.legend(
        rivals.values(), rivals, title="Rivals", loc="outside lower right", ncols=2, frameon=False
    )
    figure.savefig(options.output, dpi=110)
    plt.close(figure)
    print(f"Wrote {options.output}.")
