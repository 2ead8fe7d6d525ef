"""Is AutoAdapt ever worse than the best of source only, target only and pooling, each tuned?"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.svm import LinearSVC

from benchmarks._common import (
    format_difference,
    format_mean,
    make_vectorizer,
    paired_difference,
    parallel_map,
    write_table,
)
from benchmarks._protocols import Split, score_methods, twelve_pairs_split
from easyadapt import AutoAdaptClassifier, AutoAdaptRegressor, stack_domains
from easyadapt._core.meta import logistic_regression
from easyadapt.baselines import Pooled, SourceOnly, TargetOnly
from easyadapt.datasets import fetch_office_caltech, fetch_schools, fetch_wine_quality
from easyadapt.model_selection import TargetKFold

BASELINES = {"Source only": SourceOnly, "Target only": TargetOnly, "All": Pooled}
#: A task gives the split for a seed, and a Pipeline of its features and the baselines' learner.
Task = Callable[[int], tuple[Split, Any]]


def reviews(damage: str, seed: int) -> tuple[Split, Any]:
    split = twelve_pairs_split("electronics", "kitchen", seed)
    y, in_source = split.y.copy(), split.sample_domain == "source"
    if damage == "flipped":
        y[in_source] = 1 - y[in_source]
    elif damage == "noise":
        y[in_source] = np.random.default_rng(seed).permutation(y[in_source])
    elif damage == "no target labels":
        y[~in_source] = np.nan
    return replace(split, y=y), make_pipeline(make_vectorizer(), LinearSVC(random_state=0))


def draw(data: Any, sources: list[Any], labeled: np.ndarray, others: np.ndarray) -> Split:
    """Half of the target's other rows are unlabelled, and half are for testing."""
    X, y, (pool, test) = data.data, data.target, np.array_split(others, 2)
    stacked = stack_domains(
        source={
            f"source {s}": (X[data.sample_domain == s], y[data.sample_domain == s]) for s in sources
        },
        target=(X[labeled], y[labeled]),
        unlabeled=X[pool],
    )
    return Split(*stacked, X[test], y[test], None, None)


def office(source: str, target: str, uneven: bool, seed: int) -> tuple[Split, Any]:
    """Three labels a class; or 150 in all, from classes thinned to between all and a fifth."""
    images, rng = fetch_office_caltech(), np.random.default_rng(seed)
    images.data = normalize(images.data, "l1")
    rows = rng.permutation(np.flatnonzero(images.sample_domain == target))
    if uneven:
        kept_share = rng.permutation(np.geomspace(1, 0.2, 10))
        rows = rows[rng.random(len(rows)) < kept_share[images.target[rows]]]
        labeled = rows[:150]
    else:
        labeled = np.concatenate([rows[images.target[rows] == label][:3] for label in range(10)])
    split = draw(images, [source], labeled, rows[~np.isin(rows, labeled)])
    return split, make_pipeline(StandardScaler(), LogisticRegression(max_iter=300))


def wines(source: str, target: str, seed: int) -> tuple[Split, Any]:
    data = fetch_wine_quality()
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(data.sample_domain == target))
    return draw(data, [source], rows[:100], rows[100:]), make_pipeline(StandardScaler(), Ridge())


def one_school(seed: int) -> tuple[Split, Any]:
    """One of the twenty largest schools is the target, with 30 labels; 138 are sources."""
    data, rng = fetch_schools(), np.random.default_rng(seed)
    schools, sizes = np.unique(data.sample_domain, return_counts=True)
    target = rng.choice(schools[np.argsort(sizes)[-20:]])
    rows = rng.permutation(np.flatnonzero(data.sample_domain == target))
    split = draw(data, list(schools[schools != target]), rows[:30], rows[30:])
    return split, make_pipeline(StandardScaler(), Ridge())


TASKS: dict[str, Task] = {
    "Reviews, flipped source": partial(reviews, "flipped"),
    "Reviews, source of noise": partial(reviews, "noise"),
    "Reviews, no target labels": partial(reviews, "no target labels"),
    "Office amazon→webcam, 30 labels": partial(office, "amazon", "webcam", False),
    "Office caltech→amazon, 30 labels": partial(office, "caltech", "amazon", False),
    "Office webcam→dslr, 30 labels": partial(office, "webcam", "dslr", False),
    "Office dslr→caltech, 30 labels": partial(office, "dslr", "caltech", False),
    "Office amazon→caltech, 150 uneven": partial(office, "amazon", "caltech", True),
    "Office webcam→amazon, 150 uneven": partial(office, "webcam", "amazon", True),
    "Wines white→red, 100 labels (R²)": partial(wines, "white", "red"),
    "Wines red→white, 100 labels (R²)": partial(wines, "red", "white"),
    "One school, 30 labels (R²)": one_school,
}
ALL_SCHOOLS = "All 139 schools, no target (R²)"


def tuned(baseline: Any, learner: Any, cv: Any) -> GridSearchCV:
    if isinstance(learner, Ridge):
        grid: dict[str, Any] = {"estimator__alpha": np.logspace(-1, 4, 6)}
    elif isinstance(learner, LinearSVC):
        grid = {"estimator__C": np.logspace(-2, 2, 5)}
    else:
        grid = {"estimator": [logistic_regression(C, max_iter=300) for C in np.logspace(-4, 0, 5)]}
    return GridSearchCV(baseline(learner), grid, cv=cv, error_score="raise")


def measure(task: str, seed: int) -> dict[str, Any]:
    """Accuracy or R², times 100, of each method on one split."""
    warnings.simplefilter("ignore")  # absent classes and the like are part of the tasks
    if task == ALL_SCHOOLS:
        return {"task": task} | measure_all_schools(seed)
    split, pipeline = TASKS[task](seed)
    learner = pipeline[-1]
    kind = "regression" if isinstance(learner, Ridge) else "classification"
    methods: dict[str, Any] = {"Source only": SourceOnly(learner)}
    if np.isfinite(split.y[split.sample_domain == "target"]).any():
        cv = TargetKFold(3, task=kind, target_domain="target")
        methods = {name: tuned(baseline, learner, cv) for name, baseline in BASELINES.items()}
    methods["Auto"] = AutoAdaptRegressor() if kind == "regression" else AutoAdaptClassifier()
    scores = score_methods(pipeline, methods, split, target_domain="target")
    return {"task": task} | {name: 100 * score for name, score in scores.items()}


def measure_all_schools(seed: int) -> dict[str, float]:
    """Multi-task use: three quarters of the pupils train, and each is predicted in their school."""
    data = fetch_schools()
    train = np.random.default_rng(seed).random(len(data.target)) < 0.75
    X, y, school = data.data[train], data.target[train], data.sample_domain[train]
    X_test, y_test = data.data[~train], data.target[~train]
    pooled = GridSearchCV(Ridge(), {"alpha": np.logspace(-1, 4, 6)}).fit(X, y)
    auto = AutoAdaptRegressor().fit(X, y, sample_domain=school)
    return {
        "All": 100 * pooled.score(X_test, y_test),
        "Auto": 100 * auto.score(X_test, y_test, sample_domain=data.sample_domain[~train]),
    }


def tabulate(runs: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for task, group in runs.groupby("task", sort=False):
        group = group.reindex(columns=[*BASELINES, "Auto"])
        best = group[group[list(BASELINES)].mean().idxmax()]
        gain, error = paired_difference(group["Auto"], best)
        rows.append(
            {"Task": task}
            | {name: format_mean(group[name]) for name in group}
            | {"Auto − best": format_difference(group["Auto"], best)}
            | {"No harm": "yes" if gain >= -1 or gain >= -2 * error else "NO"}
        )
    return pd.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    tasks = [(task, seed) for task in [*TASKS, ALL_SCHOOLS] for seed in range(options.seeds)]
    runs = pd.DataFrame(parallel_map(measure, tasks, n_jobs=options.jobs))
    print(write_table(tabulate(runs), "no_harm"))


if __name__ == "__main__":
    main()
