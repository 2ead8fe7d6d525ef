"""Readers of the review file formats. A damaged file is an error that names the file and line."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from easyadapt._core import check_option
from easyadapt.datasets._download import PathLike

_PROCESSED_LABELS = {"#label#:negative": 0, "#label#:positive": 1, "#label#:unlabeled": None}
_TOKEN_COUNT = re.compile(r"(.+):([1-9][0-9]{0,5})")
_OPENING_TAG = re.compile(r"<(\w+)>")
_RATING = re.compile(r"[1-5](\.0)?")


def read_processed_reviews(
    path: PathLike, *, encoding: str = "utf-8-sig", decode_error: str = "strict"
) -> Iterator[tuple[dict[str, int], int | None]]:
    """Read the official lines of ``token:count`` pairs and ``#label#:positive``, one at a time.

    Parameters
    ----------
    path : str or path-like
        A file such as ``processed_acl/books/positive.review``.
    encoding : str, default="utf-8-sig"
        UTF-8 (with or without a byte-order mark) or a single-byte encoding.
    decode_error : {"strict", "replace"}, default="strict"
        Whether bytes outside the encoding are an error or become U+FFFD.

    Yields
    ------
    counts : dict of {str: int}
        The unigram and bigram counts, as ``DictVectorizer`` takes them.
    label : int or None
        1 for positive, 0 for negative, ``None`` for ``#label#:unlabeled``.

    See Also
    --------
    read_raw_reviews : Read the format with whole texts.
    fetch_amazon_reviews : Download and read a product type's reviews.

    References
    ----------
    Blitzer, Dredze and Pereira (2007). Biographies, Bollywood, boom-boxes and blenders: domain
    adaptation for sentiment classification. ACL.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from easyadapt.datasets import read_processed_reviews
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "positive.review")
    ...     _ = path.write_text("good:2 very_good:1 #label#:positive")
    ...     list(read_processed_reviews(path))
    [({'good': 2, 'very_good': 1}, 1)]
    """
    for number, line in read_lines(path, encoding, decode_error):
        # Not str.split(): tokens may hold non-breaking spaces.
        *entries, label = re.split(r"[ \t]+", line)
        if label not in _PROCESSED_LABELS:
            raise damaged(path, number, "#label#:positive or #label#:negative at the end", label)
        counts: Counter[str] = Counter()
        for entry in entries:
            match = _TOKEN_COUNT.fullmatch(entry)
            if match is None or match[1].startswith("#label#"):
                raise damaged(path, number, "token:count, with a count from 1 to 999999", entry)
            counts[match[1]] += int(match[2])
        yield dict(counts), _PROCESSED_LABELS[label]


def read_raw_reviews(
    path: PathLike, *, encoding: str = "utf-8-sig", decode_error: str = "strict"
) -> Iterator[dict[str, str]]:
    """Read a file in the official pseudo-XML format, review by review.

    The format looks like XML but is not well formed: each tag has a line to itself, and the
    text between tags is not escaped.

    Parameters
    ----------
    path : str or path-like
        A file such as ``sorted_data_acl/dvd/positive.review``.
    encoding : str, default="utf-8-sig"
        UTF-8 (with or without a byte-order mark) or a single-byte encoding. The files of
        ``sorted_data`` need ``"latin-1"``.
    decode_error : {"strict", "replace"}, default="strict"
        Whether bytes outside the encoding are an error or become U+FFFD.

    Yields
    ------
    review : dict of {str: str}
        The text of each tag, without blank lines: always ``"review_text"``, and in the official
        files also ``"rating"``, ``"title"`` and others. A repeated tag keeps its first value.

    See Also
    --------
    read_processed_reviews : Read the format with token counts.
    fetch_amazon_reviews : Download and read a product type's reviews.

    References
    ----------
    Blitzer, Dredze and Pereira (2007). Biographies, Bollywood, boom-boxes and blenders: domain
    adaptation for sentiment classification. ACL.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from easyadapt.datasets import read_raw_reviews
    >>> lines = ["<review>", "<review_text>", "Warm & dry", "</review_text>", "</review>"]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "positive.review")
    ...     _ = path.write_text("\\n".join(lines))
    ...     list(read_raw_reviews(path))
    [{'review_text': 'Warm & dry'}]
    """
    lines = read_lines(path, encoding, decode_error)
    for number, line in lines:
        if line != "<review>":
            raise damaged(path, number, "<review>", line)
        yield _read_review(path, number, lines)


def _read_review(path: PathLike, start: int, lines: Iterator[tuple[int, str]]) -> dict[str, str]:
    review: dict[str, str] = {}
    for number, line in lines:
        if line == "</review>" and "review_text" in review:
            return review
        if not (tag := _OPENING_TAG.fullmatch(line)) or tag[1] == "review":
            raise damaged(path, number, "a field's opening tag, such as <review_text>", line)
        content, closing = [], f"</{tag[1]}>"
        while (text := next(lines, (0, None))[1]) != closing:
            if text is None or text in ("<review>", "</review>"):
                raise damaged(path, number, f"a {closing} to close this field", text)
            content.append(text)
        value = "\n".join(content)
        if tag[1] == "rating" and not _RATING.fullmatch(value):
            raise damaged(path, number + 1, "a rating from 1.0 to 5.0", value)
        review.setdefault(tag[1], value)
    raise damaged(path, start, "a </review> to close this review", None)


def read_tabbed_reviews(path: PathLike, decode_error: str) -> Iterator[tuple[str, int]]:
    """Read the FDU edition's ``label<TAB>text`` lines."""
    for number, line in read_lines(path, decode_error=decode_error):
        label, _, text = line.partition("\t")
        if label not in ("0", "1") or not text:
            raise damaged(path, number, "0 or 1, a tab and the text", line)
        yield text, int(label)


def read_lines(
    path: PathLike, encoding: str = "utf-8-sig", decode_error: str = "strict"
) -> Iterator[tuple[int, str]]:
    """Yield the number and stripped text of each line that is not blank."""
    check_option("decode_error", decode_error, ("strict", "replace"))
    # Decoding line by line lets an error name its line, and only "\n" ends one.
    with Path(path).open("rb") as file:
        for number, raw in enumerate(file, start=1):
            if b"\0" in raw:
                raise damaged(path, number, "text (save UTF-16 files as UTF-8)", "\0")
            if number == 1 and b"\r" in raw.strip():
                raise damaged(path, number, "lines that end in LF or CRLF", "\r")
            try:
                line = raw.decode(encoding, decode_error).strip()
            except UnicodeDecodeError as error:
                raise ValueError(
                    f"{path}, line {number}: not valid {error.encoding} ({error.reason}). Save "
                    "the file as UTF-8, or give the reader its encoding, as in encoding='latin-1'."
                ) from error
            if line:
                yield number, line


def damaged(path: PathLike, number: int, expected: str, found: str | None) -> ValueError:
    shown = "the end of the file" if found is None else ascii(found[:60])
    return ValueError(
        f"{path}, line {number}: expected {expected}; found {shown}. The file is damaged or in "
        "another format: repair that line, or get a fresh copy."
    )
