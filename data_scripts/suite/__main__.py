"""Download the originals of the benchmark suite, and write its CSV files into the cache."""

from collections.abc import Sequence

from data_scripts._originals import build
from data_scripts.suite import _tables, _texts

RECIPES = {
    f"{recipe.__name__}.csv": recipe
    for recipe in (
        *(_tables.heart, _tables.adult, _tables.hpc_jobs, _tables.ames, _tables.bike),
        *(_tables.diamonds, _tables.lending_club, _tables.sacramento),
        *(_tables.cps1988, _tables.loans, _tables.attrition),
        *(_texts.airline_reasons, _texts.spam, _texts.arabic_banking77, _texts.nlupp_multilabel),
        _texts.issue_reports,
    )
}


def main(argv: Sequence[str] | None = None) -> None:
    build("suite", RECIPES, argv)


if __name__ == "__main__":
    main()
