"""Whether intervals and thresholds keep their promises for new people and for later rows."""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks._common import format_mean, parallel_map, result_path, write_table
from benchmarks.suite._tasks import TEXT_TASKS, Split, draw, load
from benchmarks.suite.labeling import assess, make_model
from easyadapt import EnsembleAdaptClassifier, EnsembleAdaptRegressor
from easyadapt._resampling import _related
from easyadapt.labeling._evidence import HeldOut, read_evidence
from easyadapt.labeling._flag import make_flags
from easyadapt.labeling._record import make_record

Result = list[dict[str, Any]]
#: Training rows, their domains and what is said of them; then test rows. Outcomes are numbers.
Problem = tuple[pd.DataFrame, np.ndarray, np.ndarray, dict[str, Any], pd.DataFrame, np.ndarray]
_ROWS_PER_PERSON, _CONFIDENCE = 7, 0.9


def panel(n_people: int, told: str, seed: int) -> Problem:
    """People with seven rows each, four fixed traits and a random effect; 1,000 new ones test."""
    rng, n = np.random.default_rng(seed), 100 + n_people + 1000
    person = np.repeat(np.arange(n), _ROWS_PER_PERSON)
    X = pd.DataFrame(rng.normal(size=(n, 4))[person], columns=list("abcd"))
    X = X.assign(dose=rng.normal(size=len(X)))
    in_target, is_seen = person >= 100, person < 100 + n_people
    y = (X["a"] + 0.5 * X["b"] * X["dose"] + X["dose"] + 0.5 * in_target * X["c"]).to_numpy()
    y = y + 0.7 * rng.normal(size=n)[person] + 0.3 * rng.normal(size=len(X))
    X = X.assign(patient_id=person) if told == "patient_id" else X
    options = {"groups": person[is_seen]} if told == "groups" else {}
    domain = np.where(in_target, "target", "source")[is_seen]
    return X[is_seen], y[is_seen], domain, options, X[~is_seen], y[~is_seen]


def bike(n_labels: int, told: str, seed: int) -> Problem:
    """2011 is the source. Labels come from 2012 up to a cut in its middle half; the rest tests."""
    table, rng = load("bike"), np.random.default_rng(seed)
    X, y = table.drop(columns=["label", "domain"]), table["label"].to_numpy(dtype=float)
    if told == "a date column":  # the rows are hours, in order
        X = X.assign(hour=pd.Timestamp("2011-01-01") + pd.to_timedelta(np.arange(len(X)), "h"))
    source, target = (np.flatnonzero(table["domain"] == year) for year in ("y2011", "y2012"))
    past, later = np.split(target, [int(rng.uniform(0.25, 0.75) * len(target))])
    train = np.r_[
        rng.choice(source, 3000, replace=False), rng.choice(past, n_labels, replace=False)
    ]
    domain, options = np.repeat(["source", "target"], [3000, n_labels]), {"times": train}
    return (
        X.iloc[train],
        y[train],
        domain,
        options if told == "times" else {},
        X.iloc[later],
        y[later],
    )


PROBLEMS: dict[str, Callable[[int], Problem]] = {}
for _size, _told in product((40, 150), ("nothing", "patient_id", "groups")):
    PROBLEMS[f"{_size} people; {_told}"] = partial(panel, _size, _told)
for _size, _told in product((100, 500), ("nothing", "a date column", "times")):
    PROBLEMS[f"bike, {_size} labels; {_told}"] = partial(bike, _size, _told)


def measure_intervals(name: str, seed: int) -> Result:
    X, y, domain, options, X_test, y_test = PROBLEMS[name](seed)
    model = EnsembleAdaptRegressor().fit(X, y, sample_domain=domain, **options)
    low, high = model.predict_interval(X_test, 0.9).T
    found = {"covered": 100 * np.mean((low <= y_test) & (y_test <= high))}
    return [
        found
        | {
            "width": np.mean(high - low),
            "RMSE": np.sqrt(np.mean((model.predict(X_test) - y_test) ** 2)),
        }
    ]


def report_intervals(runs: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {"Rows; what fit is told": task}
        | {name: format_mean(of[name], 1) for name in ("covered", "width", "RMSE")}
        for task, of in runs.groupby("task", sort=False)
    )


def measure_thresholds(name: str, seed: int) -> Result:
    """The class is whether the outcome is in the top quarter of the training rows'."""
    X, y, domain, options, X_test, y_test = PROBLEMS[name](seed)
    y, truth = (values > np.quantile(y, 0.75) for values in (y, y_test))
    model = EnsembleAdaptClassifier()
    held_out = HeldOut.predict(
        model, X, read_evidence("review_threshold", model, X, y, domain, **options)
    )
    proba = model.fit(X, y, sample_domain=domain, **options).predict_proba(X_test)
    is_right, top, score = model.predict(X_test) == truth, proba.max(axis=1), proba[:, 1]

    def most_at(level: float, order: np.ndarray, is_good: np.ndarray) -> float:
        running = np.cumsum(is_good[np.argsort(-order)]) / np.arange(1, len(order) + 1)
        return (np.flatnonzero(running >= level).max(initial=-1) + 1) / len(order)

    acted = top >= make_record(held_out, 0.9, _CONFIDENCE).threshold
    found = score >= make_flags(held_out, 1, "recall", 0.8, _CONFIDENCE).threshold
    sure = score >= make_flags(held_out, 1, "precision", 0.7, _CONFIDENCE).threshold
    outcomes = {
        "accuracy 0.9": (is_right[acted], 0.9, acted, most_at(0.9, top, is_right)),
        "recall 0.8": (found[truth], 0.8, found, np.mean(score >= np.quantile(score[truth], 0.2))),
        "precision 0.7": (truth[sure], 0.7, sure, most_at(0.7, score, truth)),
    }
    return [
        {
            "promise": promise,
            "broken": hits.sum() < level * len(hits),
            "share": rows.mean(),
            "best": best,
        }
        for promise, (hits, level, rows, best) in outcomes.items()
    ]


def report_thresholds(runs: pd.DataFrame) -> pd.DataFrame:
    def cell(of: pd.DataFrame) -> str:
        return (
            f"{of['broken'].sum()} of {len(of)}; {of['share'].mean():.0%} ({of['best'].mean():.0%})"
        )

    return pd.DataFrame(
        {"Rows; what it is told": task}
        | {name: cell(of) for name, of in own.groupby("promise", sort=False)}
        for task, own in runs.groupby("task", sort=False)
    )


def shop(seed: int, n_products: int) -> Split:
    """Sales by store and product, which new rows share, beside the customer's birth date."""
    rng, n = np.random.default_rng(seed), 5300
    store, product = rng.integers(12, size=n), rng.integers(n_products, size=n)
    born = pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.integers(18_000, size=n), "D")
    X = pd.DataFrame({"price": rng.normal(size=n), "store_id": store, "born": born})
    X["product_id"] = [f"P{number}" for number in product]
    in_target, is_seen = np.arange(n) >= 2000, np.arange(n) < 2300
    y = rng.normal(size=12)[store] + rng.normal(size=n_products)[product] + 0.5 * rng.normal(size=n)
    y += X["price"].to_numpy() * (1 + 0.5 * in_target) + (born.year.to_numpy() - 1975) / 30
    domain = np.where(in_target, "target", "source")[is_seen]
    return Split(
        X[is_seen], y[is_seen], domain, is_seen[is_seen], y[is_seen], X[~is_seen], y[~is_seen]
    )


GUESSES = [": ".join(task) for task in TEXT_TASKS] + [f"shop: {n} products" for n in (100, 500)]


def measure_guesses(name: str, seed: int) -> Result:
    task: Any = tuple(name.split(": "))
    is_table, find_links = task[0] == "shop", _related._find_links

    def certain_links(*arguments: Any) -> Iterator[Any]:
        return (links for links in find_links(*arguments) if not links[0])

    split = shop(seed, int(task[1].split()[0])) if is_table else draw(task[0], task[1], seed)
    losses = {}
    for guessing, finder in ("with", find_links), ("without", certain_links):
        with mock.patch.object(_related, "_find_links", finder):
            model = EnsembleAdaptRegressor() if is_table else make_model(task)
            model.fit(split.X, split.y, sample_domain=split.sample_domain)
        losses[guessing] = assess(model, split, is_table)["loss"]
    return [losses]


def report_guesses(runs: pd.DataFrame) -> pd.DataFrame:
    means = runs.groupby("task", sort=False)[["with", "without"]].mean()
    ratios = means["with"] / means["without"]
    ratios["geometric mean"] = gmean(ratios)
    return ratios.map("{:.3f}".format).rename("loss with guesses / without").reset_index()


PARTS: dict[str, tuple[Callable[[str, int], Result], list[str], Callable[..., pd.DataFrame]]] = {
    "intervals": (measure_intervals, list(PROBLEMS), report_intervals),
    "thresholds": (
        measure_thresholds,
        [name for name in PROBLEMS if "date" not in name],
        report_thresholds,
    ),
    "guesses": (measure_guesses, GUESSES, report_guesses),
}


def run(part: str, task: str, seed: int) -> Result:
    # Absent classes and the like are part of the tasks.
    warnings.simplefilter("ignore", UserWarning)
    return [{"task": task, "seed": seed} | line for line in PARTS[part][0](task, seed)]


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.suite related", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seeds", type=int, default=10, help="how many")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the tasks' names")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args(argv)
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    for part in options.parts:
        tasks = [task for task in PARTS[part][1] if any(word in task for word in options.only)]
        found = parallel_map(
            run, product([part], tasks, seeds), n_jobs=options.jobs, description=part
        )
        runs = pd.DataFrame([line for lines in found for line in lines])
        runs.to_csv(result_path(f"related_{part}.csv"), index=False)
        print(write_table(PARTS[part][2](runs), f"related_{part}"))
