"""Tables and the scatter plot, from one record per seed and signal or pair of corpora."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import pearsonr, spearmanr

from benchmarks import _forecasts
from benchmarks._common import format_difference, format_mean
from benchmarks._forecasts import PAIR, improvement

SIGNAL = ["family", "setting"]
ROUNDS = {"Five rounds": "rounds_5", "One round": "rounds_1", "Chosen on dev": "chosen"}
TRANSFERS = {"Pooled": "pooled", "EA": "ea", "EA++": "ea++", "CWBPP": "cwbpp"}


def choose_rounds(runs: pd.DataFrame) -> pd.DataFrame:
    """Add ``chosen``: the F1 after one round or five, whichever is better on development data."""
    dev = runs.groupby(SIGNAL)[["dev_1", "dev_5"]].transform("mean")
    stop_early = dev["dev_1"] > dev["dev_5"]
    return runs.assign(
        chosen=runs["rounds_1"].where(stop_early, runs["rounds_5"]), stop_early=stop_early
    )


def points(runs: pd.DataFrame, column: str, by: list[str]) -> pd.DataFrame:
    """Mean PABI and relative improvement over the seeds, and the standard error of the latter."""
    groups = runs.assign(gain=improvement(runs, column)).groupby(by, sort=False)
    return groups.agg(pabi=("pabi", "mean"), gain=("gain", "mean"), error=("gain", "sem"))


def correlations(means: pd.DataFrame) -> dict[str, str]:
    tests = {"Pearson": pearsonr, "Spearman": spearmanr}
    return {name: f"{test(means['pabi'], means['gain'])[0]:.3f}" for name, test in tests.items()}


def signal_table(runs: pd.DataFrame) -> pd.DataFrame:
    """F1 above gold-only training, paired by seed."""
    rows = []
    for (family, setting), run in runs.groupby(SIGNAL, sort=False):
        columns = {"Face value": "face_value", "One round": "rounds_1", "Five rounds": "rounds_5"}
        rows.append(
            {"Signal": family, "Setting": setting, "PABI": f"{run['pabi'].mean():.2f}"}
            | {title: format_difference(run[c], run["gold_only"]) for title, c in columns.items()}
            | {"Dev prefers": "one" if run["stop_early"].all() else "five"}
        )
    return pd.DataFrame(rows)


def summary_table(runs: pd.DataFrame) -> pd.DataFrame:
    """The claims, over the informative signals."""
    runs = runs[runs["family"] != "none"]
    noisy = runs[runs["family"].str.contains("noisy")].groupby("seed").mean(numeric_only=True)
    rows = []
    for title, column in ROUNDS.items():
        means = points(runs, column, SIGNAL)
        row = {"CWBPP": title} | correlations(means)
        row["Beats gold only"] = f"{(means['gain'] > 0).sum()} of {len(means)}"
        if len(noisy):
            row["F1 above face value"] = format_difference(noisy[column], noisy["face_value"])
        rows.append(row)
    return pd.DataFrame(rows)


def reference_table(runs: pd.DataFrame) -> pd.DataFrame:
    by_seed = runs.groupby("seed").first()
    columns = {"Gold only": "gold_only", "All gold": "all_gold"}
    return pd.DataFrame([{title: format_mean(by_seed[c]) for title, c in columns.items()}])


def uniqueness_table(runs: pd.DataFrame) -> pd.DataFrame:
    """The shares in percent, with a column for each k."""
    return pd.DataFrame(
        {"Share (%) where": layers, "min_count": least}
        | {str(k): f"{100 * share:.1f}" for k, share in zip(run["k"], run["share"], strict=True)}
        for (least, layers), run in runs.groupby(["min_count", "layers"], sort=False)
    )


def forecast_table(runs: pd.DataFrame) -> pd.DataFrame:
    """What PABI says of each source, and the relative improvement that it brings."""
    return pd.DataFrame(
        {
            "Target": target,
            "Source": source,
            "Source error": f"{run['source_error'].mean():.2f}",
            "Target error": f"{run['target_error'].mean():.2f}",
            "PABI": format_mean(run["pabi"], 2),
            "Clipped": f"{run['clipped'].sum()} of {len(run)}",
            "Gain, pooled": format_mean(improvement(run, "pooled"), 2),
            "Gain, EA": format_mean(improvement(run, "ea"), 2),
        }
        for (target, source), run in runs.groupby(PAIR, sort=False)
    )


def domain_table(runs: pd.DataFrame) -> pd.DataFrame:
    """Entity F1 of each way to train; the last row is the mean over pairs."""
    methods = {
        "Gold only": "gold_only",
        "Source only": "source_only",
        "Pooled": "pooled",
        "EA": "ea",
        "CWBPP": "weak",
        "CWBPP around EA": "ea_weak",
        "All gold": "all_gold",
    }
    overall = ("Mean", ""), runs.groupby("seed").mean(numeric_only=True)
    return pd.DataFrame(
        {"Target": target, "Source": source}
        | {title: format_mean(run[column]) for title, column in methods.items()}
        for (target, source), run in [*runs.groupby(PAIR, sort=False), overall]
    )


def language_tables(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """For each decoding: every pair, the correlations, and each method's mean beside pooling."""
    methods = {"Gold only": "gold_only", "Source only": "source_only"} | TRANSFERS
    methods["All gold"] = "all_gold"
    tables, summary = {}, pd.DataFrame({"Training": list(methods)})
    for decoding, run in runs.groupby("decoding", sort=False):
        tables[f"pairs_{decoding}"] = _forecasts.tabulate_pairs(run, methods)
        tables[f"correlations_{decoding}"] = _forecasts.tabulate_correlations(run, TRANSFERS)
        f1 = run.groupby("seed")[list(methods.values())].mean()
        summary[f"F1, {decoding}"] = [format_mean(f1[column]) for column in f1]
        summary[f"Above pooled, {decoding}"] = [format_difference(f1[c], f1["pooled"]) for c in f1]
    return tables | {"summary": summary}


def draw_languages(runs: pd.DataFrame) -> Figure:
    methods = {title: TRANSFERS[title] for title in ("Pooled", "CWBPP")}
    return _forecasts.draw_forecasts(runs[runs["decoding"] == "BIO"], methods, "entity F1")


def draw_signals(runs: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(7, 4.6), dpi=130, layout="constrained")
    axes = figure.subplots()
    means = points(runs, "rounds_5", SIGNAL)
    for (family, group), marker in zip(means.groupby("family", sort=False), "xosD^v", strict=False):
        label, color = ("no signal", "0.4") if family == "none" else (family, None)
        axes.errorbar(
            group.pabi, group.gain, group.error, fmt=marker, lw=1, color=color, label=label
        )
    axes.legend(frameon=False, loc="upper left")
    _finish(axes, "Weak signals on tweets", means.drop("none", errors="ignore"))
    return figure


def draw_domains(runs: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(10, 4.4), dpi=130, layout="constrained")
    colors = {name: f"C{i}" for i, name in enumerate(runs["target"].unique())}
    markers = dict(zip(colors, "os^", strict=False))
    for axes, title in zip(figure.subplots(1, 2), ("Pooled", "EA"), strict=True):
        means = points(runs, title.lower(), PAIR)
        for (target, source), point in means.iterrows():
            label, marker, color = f"{source} → {target}", markers[source], colors[target]
            axes.errorbar(point.pabi, point.gain, point.error, fmt=marker, c=color, label=label)
        _finish(axes, title, means)
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, frameon=False, loc="outside lower center", ncols=3)
    return figure


def _finish(axes: Axes, subject: str, means: pd.DataFrame) -> None:
    axes.axhline(0, color="0.8", lw=1, zorder=0)
    axes.set(xlabel="PABI", ylabel="Relative improvement in entity F1")
    axes.spines[["top", "right"]].set_visible(False)
    figures = ", ".join(f"{name} {value}" for name, value in correlations(means).items())
    axes.set_title(f"{subject}: {figures}")
