"""Question answering with another data set as the incidental signal, against PABI's forecast."""

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks import _forecasts
from benchmarks._common import RESULTS, format_mean, result_path, write_table
from benchmarks.questions._data import Sizes, read_domains
from benchmarks.questions._study import MODEL, TARGETS, measure
from data_scripts import incidental

METHODS = {"Sequential": "sequential", "Joint": "joint"}


def report(runs: pd.DataFrame, folder: Path) -> None:
    errors = runs[["source_error", "target_error", "n_labels"]].itertuples(index=False)
    runs = runs.join(pd.DataFrame(_forecasts.forecast(*row) for row in errors))
    runs.to_csv(result_path("questions.csv", folder), index=False)
    references = runs.groupby(["target", "seed"])[["gold_only", "all_gold"]].first()
    methods = {title: column for title, column in METHODS.items() if column in runs}
    tables = {
        "references": references.groupby("target").agg(format_mean).reset_index(),
        "pairs": _forecasts.tabulate_pairs(runs, {"Source only": "source_only"} | methods),
        "correlations": _forecasts.tabulate_correlations(runs, methods),
    }
    for name, table in tables.items():
        print(write_table(table, f"questions_{name}", folder), end="\n\n")
    print(f"PABI was clipped in {runs['clipped'].sum()} of {len(runs)} runs.")
    figure = _forecasts.draw_forecasts(runs, methods, "exact match")
    figure.savefig(result_path("questions.png", folder))


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.questions", description=__doc__)
    parser.add_argument("--model", default=MODEL, help=f"the encoder (default: {MODEL})")
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=TARGETS)
    parser.add_argument(
        "--sizes",
        nargs=3,
        type=int,
        default=Sizes(),
        metavar=("TRAIN", "GOLD", "HELD_OUT"),
        help="questions in each part of a domain (default: 2000 300 1000)",
    )
    parser.add_argument("--window", type=int, default=120, help="words of context (default: 120)")
    parser.add_argument("--epochs", type=int, default=4, help="(default: 4, as in the paper)")
    parser.add_argument("--no-joint", action="store_true", help="skip the costliest training")
    parser.add_argument("--bfloat16", action="store_true", help="faster, where it is supported")
    parser.add_argument("--seeds", type=int, default=5, help="splits (default: 5)")
    parser.add_argument("--jobs", type=int, default=1, help="processes, which can share one GPU")
    parser.add_argument("--output", type=Path, default=RESULTS, help="a run resumes from here")
    options = parser.parse_args(argv)
    if min(options.seeds, options.window, options.epochs, *options.sizes) < 1:
        parser.error("--seeds, --sizes, --window and --epochs must be at least 1")
    try:
        from benchmarks.questions._reader import Reader

        domains = read_domains(incidental.locate("questions.jsonl"), options.window)
    except ImportError as error:
        raise SystemExit(f'{error}. Run: pip install -e ".[benchmarks,encoders]"') from error
    except OSError as error:
        raise SystemExit(str(error)) from error
    runs = measure(
        domains,
        options.targets,
        partial(Reader, name=options.model, epochs=options.epochs, bfloat16=options.bfloat16),
        Sizes(*options.sizes),
        options.seeds,
        joint=not options.no_joint,
        cache=options.output / "cache",
        n_jobs=options.jobs,
    )
    report(runs, options.output)


if __name__ == "__main__":
    main()
