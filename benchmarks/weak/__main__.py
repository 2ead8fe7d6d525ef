"""AutoAdapt with weak labels, against its rivals; PABI's forecasts; and estimate_target."""

import argparse
import time
import warnings
from itertools import chain, product
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean, pearsonr, spearmanr

from benchmarks._common import format_mean, make_vectorizer, parallel_map, write_table
from benchmarks.weak._tasks import TASKS, Split, draw, load, majority_vote, plain_errors
from easyadapt import AutoAdaptClassifier
from easyadapt._core.meta import logistic_regression
from easyadapt._resampling import wilson_interval
from easyadapt.model_selection import estimate_target

OURS, GOLD, PLAIN, ALL = "Ours", "Gold only", "Plain", "All gold"


def fit(split: Split, y: Any, weak: Any) -> tuple[float, float, Any]:
    """The test error in percent, the CPU seconds of the fit, and the model."""
    warnings.simplefilter("ignore", UserWarning)
    start = time.process_time()
    model = AutoAdaptClassifier().fit(split.X, y, sample_domain="target", weak_labels=weak)
    seconds = time.process_time() - start
    return 100 * (1 - model.score(split.X_test, split.y_test)), seconds, model


def cleanlab_error(split: Split) -> float:
    from cleanlab.classification import CleanLearning

    y = np.where(pd.notna(split.y), split.y, majority_vote(split.weak))
    vectorizer, (codes, names) = make_vectorizer(), pd.factorize(y)
    X, model = vectorizer.fit_transform(split.X), logistic_regression(1, class_weight="balanced")
    model = CleanLearning(model, seed=0, find_label_issues_kwargs={"n_jobs": 1})
    model.fit(X[codes >= 0], codes[codes >= 0])
    return 100 * np.mean(names[model.predict(vectorizer.transform(split.X_test))] != split.y_test)


def snorkel_errors(split: Split) -> dict[str, float]:
    """The plain pipeline on the label model's labels, given the gold rows' class proportions."""
    from snorkel.labeling.model import LabelModel

    shares = pd.Series(split.y).value_counts(normalize=True)
    votes = np.column_stack([shares.index.get_indexer(split.weak[name]) for name in split.weak])
    model = LabelModel(len(shares), verbose=False)
    model.fit(votes, class_balance=shares.tolist(), seed=0, progress_bar=False)
    return plain_errors(split, np.append(shares.index, np.array(None))[model.predict(votes)])


def measure_errors(task: str, seed: int) -> dict[str, Any]:
    split = draw(task, seed)
    fit(draw("youtube", 0), draw("youtube", 0).y, None)  # loads the compiled solver
    (ours, seconds, _), (gold, usual, _) = (fit(split, split.y, w) for w in (split.weak, None))
    found = {OURS: ours, GOLD: gold, "cleanlab": cleanlab_error(split), "time": seconds / usual}
    found |= {
        f"{PLAIN} {k}": 100 * x for k, x in plain_errors(split, majority_vote(split.weak)).items()
    }
    if split.weak.shape[1] > 1:
        found |= {f"Snorkel {name}": 100 * x for name, x in snorkel_errors(split).items()}
    said = majority_vote(split.weak_test)
    found["Labeller"] = 100 * np.mean((said != split.y_test)[pd.notna(said)])
    return {"task": task, ALL: fit(split, split.y_true, None)[0]} | found


def report_errors(runs: pd.DataFrame) -> pd.DataFrame:
    lines, ratios = [], []
    for task, errors in runs.groupby("task", sort=False):
        errors = errors.drop(columns="task").dropna(axis="columns")
        for name in PLAIN, "Snorkel":
            options = errors.filter(like=name)
            errors[name] = options[options.mean().idxmin()] if options.size else np.nan
        best = errors[errors[[GOLD, PLAIN]].mean().idxmin()]
        ratios.append(errors[OURS].mean() / best.mean())
        shown = "Labeller", GOLD, PLAIN, "cleanlab", "Snorkel", OURS, ALL
        lines.append(
            {"Task": task}
            | {name: format_mean(errors[name]) for name in shown}
            | {"Ours - best": format_mean(errors[OURS] - best, signed=True)}
            | {"Ours / best": f"{ratios[-1]:.2f}", "Time": f"{errors['time'].mean():.1f}x"}
        )
    return pd.DataFrame(
        [*lines, {"Task": "**Geometric mean**", "Ours / best": f"**{gmean(ratios):.3f}**"}]
    ).fillna("")


def measure_labellers(task: str, seed: int) -> dict[str, Any]:
    """The error under spoilt forms of the task's labeller, or of its labellers' majority."""
    split, rng = draw(task, seed), np.random.default_rng(seed)
    votes, names = majority_vote(split.weak), pd.unique(split.y_true)
    chance, random = rng.random(len(votes)), rng.choice(names, len(votes))
    forms = {
        "as given": votes,
        "a quarter of the votes": np.where(chance < 0.25, votes, np.array(None)),
        "half random": np.where(chance < 0.5, votes, random),
        "random": random,
        "reversed": pd.Series(votes).map(dict(zip(names, np.roll(names, 1), strict=True))),
    }
    found = {
        "task": task,
        GOLD: fit(split, split.y, None)[0],
        ALL: fit(split, split.y_true, None)[0],
    }
    for name, weak in forms.items():
        found[name], _, model = fit(split, split.y, weak)
        found[f"PABI {name}"] = model.labelers_[0]["informativeness"]
    return found


def report_labellers(runs: pd.DataFrame) -> pd.DataFrame:
    means = runs.groupby("task", sort=False).mean()
    forecasts = means.filter(like="PABI ").rename(columns=lambda name: name.removeprefix("PABI "))
    errors = means[forecasts.columns]
    gains = errors.rsub(means[GOLD], axis=0).div(means[GOLD] - means[ALL], axis=0)
    for title, tasks in ("All tasks", TASKS), ("Without youtube", TASKS[:-1]):
        pairs = (table.loc[list(tasks)].to_numpy().ravel() for table in (forecasts, gains))
        x, y = pairs
        print(f"{title}: Pearson {pearsonr(x, y)[0]:.2f}, Spearman {spearmanr(x, y)[0]:.2f}")
    cells = errors.div(means[GOLD], axis=0).map("{:.2f}".format) + forecasts.map(" ({:.2f})".format)
    return cells.rename_axis("Task").reset_index()


def measure_estimates(task: str, seed: int) -> list[dict[str, Any]]:
    """The population is the whole data set, and the model's accuracy that on the test rows."""
    split, shares = draw(task, seed), load(task)["label"].value_counts(normalize=True)
    accuracy = 1 - fit(split, split.y, split.weak)[0] / 100
    found = estimate_target(AutoAdaptClassifier(), split.X, split.y, weak_labels=split.weak)
    low, high = found.score_interval
    lines = [
        {"Task": task, "Accuracy covered": low <= accuracy <= high, "Worth": found.n_effective}
    ]
    for name, (low, high) in found.share_intervals.items():
        wilson = np.ptp(wilson_interval(np.mean(split.y[: found.n_labels] == name), found.n_labels))
        covered = low <= shares[name] <= high
        lines.append({"Task": task, "Proportions covered": covered, "Width": (high - low) / wilson})
    return lines


def report_estimates(runs: pd.DataFrame) -> pd.DataFrame:
    numbers = runs.set_index("Task").astype(float)
    means = numbers.groupby("Task", sort=False).mean()
    means.loc["**All**"] = numbers.mean()
    forms = {
        "Accuracy covered": "{:.0%}",
        "Proportions covered": "{:.0%}",
        "Width": "{:.2f}",
        "Worth": "{:.0f}",
    }
    return pd.DataFrame({k: means[k].map(form.format) for k, form in forms.items()}).reset_index()


PARTS: dict[str, Any] = {
    "errors": (measure_errors, report_errors, 5),
    "labellers": (measure_labellers, report_labellers, 2),
    "estimates": (measure_estimates, report_estimates, 8),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.weak", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seeds", type=int, help="how many; by default as published")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    for part in options.parts:
        measure, report, n_seeds = PARTS[part]
        jobs = product(TASKS, range(options.seeds or n_seeds))
        found = parallel_map(measure, jobs, n_jobs=options.jobs, description=part)
        runs = pd.DataFrame([*chain(*found)] if part == "estimates" else found)
        print(write_table(report(runs), f"weak_{part}"))
