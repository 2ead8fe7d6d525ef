"""Named-entity recognition from weak labels and other domains, against PABI's forecast."""

import argparse
from collections.abc import Sequence
from itertools import chain, product
from pathlib import Path

import pandas as pd

from benchmarks._common import RESULTS, parallel_map, result_path, write_table
from benchmarks.ner import _report
from benchmarks.ner._domains import measure_domains
from benchmarks.ner._languages import measure_languages
from benchmarks.ner._signals import FAMILIES, measure_signals, measure_uniqueness
from data_scripts.ner_corpora import CORPORA, load_twitter, load_web

PARTS = ("signals", "kgrams", "uniqueness", "domains", "languages")


def measure(part: str, options: argparse.Namespace) -> pd.DataFrame:
    if part == "uniqueness":
        return pd.DataFrame(measure_uniqueness(load_web()))
    if part == "languages":
        return measure_languages(options.seeds, options.jobs, options.output / "cache")
    seeds = range(options.seeds)
    if part == "domains":
        corpora = {name: load() for name, load in CORPORA.items()}
        pairs = [(corpora, *task, options.held_out) for task in product(corpora, seeds)]
        results = parallel_map(measure_domains, pairs, n_jobs=options.jobs, description=part)
    else:
        case = (load_web(), ["k-gram"]) if part == "kgrams" else (load_twitter(), options.families)
        tasks = [(*case, seed, options.held_out, options.rule) for seed in seeds]
        results = parallel_map(measure_signals, tasks, n_jobs=options.jobs, description=part)
    return pd.DataFrame(chain.from_iterable(results))


def report(part: str, runs: pd.DataFrame, folder: Path) -> None:
    figure = None
    if part == "domains":
        tables = {"forecast": _report.forecast_table(runs), "f1": _report.domain_table(runs)}
        figure = _report.draw_domains(runs)
    elif part == "languages":
        tables, figure = _report.language_tables(runs), _report.draw_languages(runs)
    elif part == "uniqueness":
        tables = {"shares": _report.uniqueness_table(runs)}
    else:
        runs = _report.choose_rounds(runs)
        tables = {"references": _report.reference_table(runs), "f1": _report.signal_table(runs)}
        if runs["setting"].nunique() > 3:  # fewer points have no correlation to speak of
            tables["summary"] = _report.summary_table(runs)
            figure = _report.draw_signals(runs)
    for name, table in tables.items():
        print(write_table(table, f"ner_{part}_{name}", folder), end="\n\n")
    if figure is not None:
        figure.savefig(result_path(f"ner_{part}.png", folder))


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ner", description=__doc__)
    parser.add_argument(
        "--parts",
        nargs="+",
        choices=PARTS,
        default=PARTS[:-1],
        help="languages needs PyTorch, so runs only if named",
    )
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=FAMILIES)
    parser.add_argument("--rule", choices=("product", "sum"), default="product")
    parser.add_argument("--held-out", choices=("test", "dev"), default="test", help="what to score")
    parser.add_argument("--seeds", type=int, default=3, help="draws of the gold rows (default: 3)")
    parser.add_argument("--jobs", type=int, default=-1, help="processes (default: all cores)")
    parser.add_argument("--output", type=Path, default=RESULTS, help="the folder for the results")
    options = parser.parse_args(argv)
    if options.seeds < 1:
        parser.error("--seeds must be at least 1")
    if "languages" in options.parts and options.held_out == "dev":
        parser.error("the languages have no development sentences: leave out --held-out")

    for part in options.parts:
        runs = measure(part, options)
        runs.to_csv(result_path(f"ner_{part}.csv", options.output), index=False)
        report(part, runs, options.output)


if __name__ == "__main__":
    main()
