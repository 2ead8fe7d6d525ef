"""The Amazon product reviews of Blitzer, Dredze and Pereira (2007), in five editions."""

from collections.abc import Iterator
from itertools import compress, islice
from pathlib import Path

import numpy as np
from sklearn.utils import Bunch

from easyadapt._core import check_flag, check_number, check_option
from easyadapt.datasets._download import (
    ARCHIVES,
    LABELED_FILES,
    UNLABELED_FILE,
    PathLike,
    find_data_home,
    locate,
    locate_domain,
)
from easyadapt.datasets._readers import (
    read_lines,
    read_processed_reviews,
    read_raw_reviews,
    read_tabbed_reviews,
)
from easyadapt.datasets._repeats import find_distinct, find_originals

Review = tuple[str, int | None]

_FOUR_DOMAINS = ("books", "dvd", "electronics", "kitchen")
DOMAINS = {
    "hatn": _FOUR_DOMAINS,
    "fdu": ("apparel", *_FOUR_DOMAINS, "music", "video"),
    "processed_acl": _FOUR_DOMAINS,
    "sorted_data_acl": _FOUR_DOMAINS,
    "sorted_data": (
        *("apparel", "automotive", "baby", "beauty", "books", "camera_&_photo"),
        *("cell_phones_&_service", "computer_&_video_games", "dvd", "electronics"),
        *("gourmet_food", "grocery", "health_&_personal_care", "jewelry_&_watches", "kitchen"),
        *("magazines", "music", "musical_instruments", "office_products", "outdoor_living"),
        *("software", "sports_&_outdoors", "tools_&_hardware", "toys_&_games", "video"),
    ),
}
_KITCHEN_ON_DISK = {
    "fdu": "kitchen_housewares",
    "sorted_data_acl": "kitchen_&_housewares",
    "sorted_data": "kitchen_&_housewares",
}
_ABOUT = {
    "hatn": "Selected by Li, Wei, Zhang and Yang (2018). Each text starts with its title.",
    "fdu": "Selected by Liu, Qiu and Huang (2017). The labelled texts are tokenised and in lower "
    "case; the unlabelled ones are raw.",
    "processed_acl": "Each text is a bag of unigrams and bigrams, separated by spaces.",
    "sorted_data_acl": "The raw texts, without titles.",
    "sorted_data": "The raw texts, without titles.",
}
_LABEL_OF_STARS = {"1": 0, "2": 0, "4": 1, "5": 1}


def fetch_amazon_reviews(
    domain: str,
    *,
    edition: str = "hatn",
    data_home: PathLike | None = None,
    download_if_missing: bool = True,
    max_unlabeled: int | None = 100_000,
) -> Bunch:
    """Load the Amazon reviews of one product type, without repeats, downloading them if needed.

    Of the copies of a review the first is kept, and a labelled copy comes before an unlabelled
    one. Rows are in file order, often sorted by label: shuffle before splitting.

    Parameters
    ----------
    domain : str
        ``"books"``, ``"dvd"``, ``"electronics"`` or ``"kitchen"``. The ``"fdu"`` edition adds
        ``"apparel"``, ``"music"`` and ``"video"``; ``"sorted_data"`` has 25 product types.
    edition : {"hatn", "fdu", "processed_acl", "sorted_data_acl", "sorted_data"}, default="hatn"
        ``"hatn"`` has 6,000 labelled reviews a domain before repeats are removed, and ``"fdu"``
        2,000 labelled and 2,000 unlabelled. The others are the official archives;
        ``"sorted_data"`` is the full collection and a very large download.
    data_home : str or path-like, default=None
        The cache folder: by default ``$EASYADAPT_DATA``, else ``~/.cache/easyadapt``. It may be
        read-only if it has the files.
    download_if_missing : bool, default=True
        If False, a missing file is an error that says where to put it.
    max_unlabeled : int or None, default=100_000
        Read no more than this many unlabelled reviews, from the top of their file. ``None``
        reads them all, which for the books of ``"sorted_data"`` takes gigabytes of memory.

    Returns
    -------
    Bunch
        A dictionary whose keys are also attributes.

        data : list of str, of length n_samples
            The labelled reviews. In ``"processed_acl"`` each token is written as often as it
            was counted, so ``CountVectorizer(analyzer=str.split)`` gives the counts back.
        target : ndarray of shape (n_samples,)
            1 for a positive review, 0 for a negative one.
        unlabeled : list of str, of length n_unlabeled
            The edition's unlabelled reviews; empty if it has none.
        unlabeled_target : ndarray of shape (n_unlabeled,)
            The official "unlabelled" files do carry ratings: 1.0 above three stars, 0.0 below,
            and NaN where there is no telling.
        DESCR : str
            A description, with the credits.

    Raises
    ------
    OSError
        If a file is missing and cannot be downloaded. The message says which to put where.
    ValueError
        If a file is damaged. The message names the file and the line.

    See Also
    --------
    make_reviews : Generate reviews offline.
    read_raw_reviews : Read one file of the official archives.

    References
    ----------
    Blitzer, Dredze and Pereira (2007). Biographies, Bollywood, boom-boxes and blenders: domain
    adaptation for sentiment classification. ACL.

    Examples
    --------
    >>> from easyadapt.datasets import fetch_amazon_reviews
    >>> books = fetch_amazon_reviews("books")  # doctest: +SKIP
    >>> len(books.data), int(books.target.sum())  # doctest: +SKIP
    (5844, 2984)
    """
    check_option("edition", edition, tuple(DOMAINS))
    check_option(f"domain, in the {edition!r} edition,", domain, DOMAINS[edition])
    check_flag("download_if_missing", download_if_missing)
    if max_unlabeled is not None:
        check_number("max_unlabeled", max_unlabeled, at_least=0, integer=True)
    name, home = _name_on_disk(domain, edition), find_data_home(data_home)
    files, unlabeled = _open_edition(edition, name, home, download_if_missing)
    labeled: list[Review] = []
    for path, found in files.items():
        if not found:
            raise ValueError(
                f"{path}, line 1: the file has no reviews. Delete it to fetch it again."
            )
        labeled += found

    reviews = [*labeled, *islice(unlabeled, max_unlabeled)]
    # A sorted bag of tokens has no beginning or end to compare.
    find = find_distinct if edition == "processed_acl" else find_originals
    is_original = find(text for text, _ in reviews)
    n_labeled = is_original[: len(labeled)].sum()
    texts = [text for text, _ in compress(reviews, is_original)]
    labels = np.array([label for _, label in reviews], dtype=float)[is_original]
    return Bunch(
        data=texts[:n_labeled],
        target=labels[:n_labeled].astype(np.int64),
        unlabeled=texts[n_labeled:],
        unlabeled_target=labels[n_labeled:],
        DESCR=f"Amazon reviews of {domain}, {edition!r} edition: {n_labeled} labelled (1 is "
        f"positive) and {len(texts) - n_labeled} unlabelled, after removing "
        f"{len(reviews) - len(texts)} repeats. {_ABOUT[edition]}\n\nCollected by Blitzer, Dredze "
        "and Pereira, 'Biographies, Bollywood, Boom-boxes and Blenders', ACL 2007. No licence is "
        "stated; please cite them.",
    )


def has_full_collection(domain: str, home: Path) -> bool:
    """Whether all of a domain's reviews are on hand, in the archive or unpacked."""
    folder = home / "amazon_sorted_data" / _name_on_disk(domain, "sorted_data")
    return (home / ARCHIVES["sorted_data"]).is_file() or (folder / UNLABELED_FILE).is_file()


def _name_on_disk(domain: str, edition: str) -> str:
    return _KITCHEN_ON_DISK.get(edition, domain) if domain == "kitchen" else domain


def _open_edition(
    edition: str, name: str, home: Path, download: bool
) -> tuple[dict[Path, list[Review]], Iterator[Review]]:
    """The reviews of each labelled file, and the unlabelled ones, which are read on demand."""
    files: dict[Path, list[Review]] = {}
    if edition == "hatn":
        for label, sentiment in enumerate(("negative", "positive")):
            path = locate(f"amazon_hatn/{name}/review_{sentiment}", home, download)
            files[path] = [(text, label) for _, text in read_lines(path)]
        return files, iter(())
    if edition == "fdu":
        for part in ("train", "test"):
            path = locate(f"amazon_fdu_mtl/{name}.task.{part}", home, download)
            # The published dvd.task.train has two broken characters.
            files[path] = list(read_tabbed_reviews(path, decode_error="replace"))
        pool = locate(f"amazon_fdu_mtl/{name}.task.unlabel", home, download)
        return files, ((text, None) for _, text in read_lines(pool))
    folder = locate_domain(edition, name, home, download)
    for label, file in enumerate(LABELED_FILES):
        files[folder / file] = [(text, label) for text, _ in _read_official(edition, folder / file)]
    pool = folder / UNLABELED_FILE
    return files, _read_official(edition, pool) if pool.is_file() else iter(())


def _read_official(edition: str, path: Path) -> Iterator[Review]:
    if edition == "processed_acl":
        for counts, label in read_processed_reviews(path, decode_error="replace"):
            yield " ".join(token for token in sorted(counts) for _ in range(counts[token])), label
    else:
        encoding = "latin-1" if edition == "sorted_data" else "utf-8-sig"
        for review in read_raw_reviews(path, encoding=encoding, decode_error="replace"):
            yield review["review_text"], _LABEL_OF_STARS.get(review.get("rating", "")[:1])
