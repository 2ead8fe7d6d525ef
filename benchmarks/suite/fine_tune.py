"""AutoAdapt with fine_tune=True, against a fine-tuned encoder and against its own frozen one."""

import argparse
import time
from dataclasses import replace
from typing import Any

import pandas as pd
from joblib import Memory
from scipy.stats import gmean

from benchmarks._common import RESULTS, format_mean, parallel_map, result_path, write_table
from benchmarks._protocols import draw_split, load_pair
from benchmarks.suite._fine_tuned_rival import fine_tune_rival
from benchmarks.suite._tasks import TEXT_TASKS, draw
from benchmarks.suite.text import SMALL, assess, fit
from easyadapt.datasets._download import find_data_home

REVIEW_PAIRS = (("books", "kitchen"), ("electronics", "dvd"))
TASKS = (*TEXT_TASKS[:4], *REVIEW_PAIRS)
_TESTED_REVIEWS = 1500


def draw_task(name: str, target: str, seed: int) -> Any:
    if (name, target) not in REVIEW_PAIRS:
        return draw(name, target, seed)
    pair = load_pair(name, target, "hatn", find_data_home(None))
    split = draw_split(*pair, 2000, 200, 2200, seed, reference=False)
    return replace(
        split, X_test=split.X_test[:_TESTED_REVIEWS], y_test=split.y_test[:_TESTED_REVIEWS]
    )


def run_rival(name: str, target: str, seed: int) -> dict[str, float]:
    return fine_tune_rival(SMALL, draw_task(name, target, seed), seed)


def run_ours(name: str, target: str, seed: int) -> dict[str, float]:
    """The fine-tuned fit comes first, so that its time includes encoding the texts."""
    split, start = draw_task(name, target, seed), time.process_time()
    tuned = fit(split, encoder=SMALL, fine_tune=True, random_state=seed)
    seconds = time.process_time() - start
    frozen = fit(split, encoder=SMALL, random_state=seed)
    errors = {"tuned": tuned, "frozen": frozen}
    return {"our seconds": seconds} | {
        method: assess(split.y_test, model.predict(split.X_test))["loss"]
        for method, model in errors.items()
    }


def summarize(runs: pd.DataFrame) -> pd.DataFrame:
    tasks = runs.groupby("task", sort=False)
    means = tasks.mean(numeric_only=True)
    errors = {"rival": "Fine-tuned rival", "frozen": "Ours, frozen", "tuned": "Ours, fine-tuned"}
    seconds = {"seconds": "Rival, s", "our seconds": "Ours, s"}
    ratios = pd.DataFrame(
        {
            "× rival": means["tuned"] / means["rival"],
            "× the better": means["tuned"] / means[["rival", "frozen"]].min(axis=1),
            "× time": means["our seconds"] / means["seconds"],
        }
    )
    ratios.loc["Geometric mean"] = gmean(ratios)
    parts = [
        tasks[list(errors)].agg(format_mean).rename(columns=errors),
        ratios.map("{:.2f}".format),
        means[list(seconds)].map("{:.0f}".format).rename(columns=seconds),
    ]
    return pd.concat(parts, axis=1).fillna("").rename_axis("Task").reset_index()


def report(runs: pd.DataFrame) -> None:
    """The rival stops at the stage that is best on each split's own test rows."""
    runs = runs.assign(rival=runs[["before", "after", "further"]].min(axis=1))
    losses = runs.rename(columns={"rival": "fine-tuned encoder"}).melt(
        ["task", "seed"], ["fine-tuned encoder", "frozen", "tuned"], "method", "loss"
    )
    losses.to_csv(result_path("suite_fine_tune.csv"), index=False)
    print(write_table(summarize(runs), "suite_fine_tune"))


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="benchmarks.suite fine_tune", description=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--resume", action="store_true", help="keep the runs that have finished")
    options = parser.parse_args(argv)
    memory = Memory(RESULTS / "fine_tune", verbose=0)
    if not options.resume:
        memory.clear(warn=False)
    splits = [(*task, seed) for seed in range(options.seeds) for task in TASKS]
    rival, ours = (
        pd.DataFrame(parallel_map(memory.cache(run), splits, n_jobs=options.jobs))
        for run in (run_rival, run_ours)
    )
    report(
        rival.join(ours).assign(
            task=[f"{a} {b}" for a, b, _ in splits], seed=[s[2] for s in splits]
        )
    )
