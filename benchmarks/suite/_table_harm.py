"""Is EnsembleAdapt ever worse than the best of source-only, target-only and pooled boosting?"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks._common import format_difference, format_mean, paired_difference
from benchmarks.suite._table_rivals import OURS, fit_method, is_regression
from benchmarks.suite._tasks import Split, draw
from easyadapt.datasets import fetch_schools

BASELINES = ("Source only", "Target only", "Pooled")


def damaged(name: str, target: str, damage: str, seed: int) -> Split:
    split = draw(name, target, seed)
    y, in_source = split.y.copy(), split.sample_domain != "target"
    labels = y[in_source]
    if damage == "shuffled":
        y[in_source] = np.random.default_rng(seed).permutation(labels)
    elif is_regression(split):
        y[in_source] = labels.max() + labels.min() - labels
    else:
        classes, positions = np.unique(labels, return_inverse=True)
        y[in_source] = classes[::-1][positions]
    return replace(split, y=y)


def schools(has_target: bool, seed: int) -> tuple[Split, Any]:
    """One of the twenty largest schools with 30 labels; or a quarter of all pupils is tested."""
    data, rng = fetch_schools(), np.random.default_rng(seed)
    X, y = pd.DataFrame(data.data).add_prefix("x"), data.target.astype(float)
    domain, test = data.sample_domain.astype(str).astype(object), rng.random(len(y)) < 0.25
    if has_target:
        names, sizes = np.unique(domain, return_counts=True)
        test = domain == rng.choice(names[np.argsort(sizes)[-20:]])
        domain[test] = "target"
        test[rng.choice(np.flatnonzero(test), 30, replace=False)] = False
    labeled = np.ones((~test).sum(), dtype=bool)
    split = Split(X[~test], y[~test], domain[~test], labeled, y[~test], X[test], y[test])
    return split, domain[test]


def _with_labels(name: str, target: str, n_labels: int, seed: int) -> Split:
    return draw(name, target, seed, n_labels)


CASES: dict[str, Callable[[int], Any]] = {}
for _name, _target in ("adult", "Self-emp-not-inc"), ("hpc_jobs", "J"), ("bike", "y2012"):
    for _damage in "flipped", "shuffled":
        CASES[f"{_name}, {_damage} source"] = partial(damaged, _name, _target, _damage)
    for _n in (0, 10) if _name == "hpc_jobs" else (0, 10, 1000):
        CASES[f"{_name}, {_n:,} labels"] = partial(_with_labels, _name, _target, _n)
CASES["one school of 139, 30 labels"] = partial(schools, True)
CASES["all 139 schools, no target"] = partial(schools, False)


def measure_harm(case: str, seed: int) -> dict[str, Any]:
    """Accuracy or R², times 100, of each method on one split."""
    drawn = CASES[case](seed)
    split, test_domain = drawn if isinstance(drawn, tuple) else (drawn, "target")
    in_target = split.labeled & (split.sample_domain == "target")
    scores = {"case": case}
    for name, rows in zip(
        BASELINES, (split.labeled & ~in_target, in_target, split.labeled), strict=True
    ):
        if in_target.any() or name == "Pooled":
            # Ten rows are too few for a tree to split, or to hold any out for early stopping.
            method = "boosting" if rows.sum() > 20 else "constant"
            if method == "boosting" and not is_regression(split):
                # Early stopping refuses a class of one row.
                rows = rows & pd.Series(split.y).where(rows).duplicated(keep=False).to_numpy()
            model, X_test = fit_method(method, split, seed, rows, test_domain)
            scores[name] = 100 * model.score(X_test, split.y_test)
    model, X_test = fit_method(OURS, split, seed, test_domain=test_domain)
    return scores | {OURS: 100 * model.score(X_test, split.y_test)}


def tabulate_harm(runs: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for case, group in runs.groupby("case", sort=False):
        group = group.reindex(columns=[*BASELINES, OURS])
        best = group[group[list(BASELINES)].mean().idxmax()]
        gain, error = paired_difference(group[OURS], best)
        rows.append(
            {"Case": case}
            | {name: format_mean(group[name]) for name in group}
            | {"Ours - best": format_difference(group[OURS], best)}
            | {"No harm": "yes" if gain >= -1 or gain >= -2 * error else "NO"}
        )
    return pd.DataFrame(rows)
