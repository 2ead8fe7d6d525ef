"""Download the public data sets into the cache, and check the ones already there."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from easyadapt.datasets import fetch_amazon_reviews
from easyadapt.datasets._amazon import DOMAINS
from easyadapt.datasets._download import ARCHIVES, MANIFEST, find_data_home, locate

#: What each name on the command line stands for: the start of its paths in the cache.
GROUPS = {
    "amazon": ("amazon_hatn/", "amazon_fdu_mtl/"),
    "ner": ("ner_",),
    "numeric": ("school/", "wine_quality/", "office_caltech_surf/"),
    "all": ("",),
}
PAPER_DOMAINS = ("dvd", "books", "kitchen", "apparel")


def fetch_group(group: str, home: Path) -> None:
    for path in MANIFEST:
        if path.startswith(GROUPS[group]):
            if not (home / path).is_file():
                print(f"Downloading {path}", flush=True)
            locate(path, home)


def fetch_official(edition: str, home: Path) -> None:
    for domain in PAPER_DOMAINS if edition == "sorted_data" else DOMAINS[edition]:
        print(f"Preparing {domain} from {ARCHIVES[edition]}", flush=True)
        fetch_amazon_reviews(domain, edition=edition, data_home=home, max_unlabeled=0)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m data_scripts.fetch", description=__doc__)
    parser.add_argument(
        "what",
        nargs="?",
        default="amazon",
        choices=[*GROUPS, *ARCHIVES],
        help="a group of checksummed files (default: amazon, which the paper benchmark needs), "
        "or an official Amazon edition; 'all' leaves out the official archives",
    )
    parser.add_argument("--data-home", type=Path, help="the cache (default: $EASYADAPT_DATA)")
    options = parser.parse_args(argv)
    home = find_data_home(options.data_home)
    try:
        (fetch_group if options.what in GROUPS else fetch_official)(options.what, home)
    except (OSError, ValueError) as error:
        raise SystemExit(str(error)) from error
    print(f"The data is in {home}.")


if __name__ == "__main__":
    main()
