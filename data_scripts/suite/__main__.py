"""Download the originals of the benchmark suite, and write its CSV files into the cache."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from data_scripts.suite import _tables, _texts
from data_scripts.suite._originals import Originals
from easyadapt.datasets._download import find_data_home

RECIPES = {
    recipe.__name__: recipe
    for recipe in (
        *(_tables.heart, _tables.adult, _tables.hpc_jobs, _tables.ames, _tables.bike),
        *(_tables.diamonds, _tables.lending_club, _tables.sacramento),
        *(_tables.cps1988, _tables.loans, _tables.attrition),
        *(_texts.airline_reasons, _texts.spam, _texts.arabic_banking77, _texts.nlupp_multilabel),
        _texts.issue_reports,
    )
}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m data_scripts.suite", description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=RECIPES, default=list(RECIPES))
    parser.add_argument("--data-home", type=Path, help="the cache (default: $EASYADAPT_DATA)")
    options = parser.parse_args(argv)
    folder = find_data_home(options.data_home) / "suite"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in options.sets:
            table = RECIPES[name](Originals(folder / "originals"))
            table.to_csv(folder / f"{name}.csv", index=False, lineterminator="\n")
            print(f"Wrote {len(table)} rows to {folder / name}.csv")
    except OSError as error:
        raise SystemExit(str(error)) from error


if __name__ == "__main__":
    main()
