"""Download the originals of the weak labels and the papers' experiments, and fill the cache."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from data_scripts._originals import Originals, build
from data_scripts.incidental import LANGUAGES, _questions, _texts


def _unchanged(name: str, originals: Originals) -> bytes:
    return originals.path(name).read_bytes()


RECIPES: dict[str, Callable[[Originals], Any]] = {
    **{
        f"{recipe.__name__}.csv": recipe
        for recipe in (
            *(_texts.politeness, _texts.crowd_news, _texts.yelp, _texts.trec),
            *(_texts.hausa, _texts.youtube, _texts.natural_reviews),
        )
    },
    "questions.jsonl": _questions.questions,
    **{name: partial(_unchanged, name) for name in map("{}_pud-ud-test.iob2".format, LANGUAGES)},
}


def main(argv: Sequence[str] | None = None) -> None:
    build("incidental", RECIPES, argv)


if __name__ == "__main__":
    main()
