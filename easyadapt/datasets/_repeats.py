"""Recognise one review in its different spellings, within and across editions.

The editions differ in case, tokenisation, encoding and HTML entities; one puts the title before
the text; many reviews have lost their last character; and authors repost with small edits. So
texts that begin or end alike are candidates, and a candidate is a repeat if it says the same.
"""

import re
from collections.abc import Iterable

import numpy as np

#: The letters and digits in a key: about a sentence.
_KEY_LENGTH = 60
#: The share of the shorter text's words that an edited copy must have too.
_MIN_SHARED_WORDS = 0.8
_ENTITY = re.compile(r"& ?(?:amp|quot|lt|gt|#\d+) ?;")
_WORD = re.compile(r"[a-z0-9]+")
_NOT_ALPHANUMERIC = bytes(code for code in range(128) if not chr(code).isalnum())


def find_originals(texts: Iterable[str]) -> np.ndarray:
    """Mark the texts that do not repeat an earlier one."""
    first_with_key: dict[str, str] = {}
    is_original = []
    for text in texts:
        keys = _keys(text)
        candidates = {first_with_key[key] for key in keys if key in first_with_key}
        is_original.append(not any(_say_the_same(text, other) for other in candidates))
        for key in keys:
            first_with_key.setdefault(key, text)
    return np.array(is_original, dtype=bool)


def find_distinct(texts: Iterable[str]) -> np.ndarray:
    """Mark the texts that are not equal to an earlier one."""
    first: dict[str, int] = {}
    return np.array([first.setdefault(text, i) == i for i, text in enumerate(texts)], dtype=bool)


def _keys(text: str) -> set[str]:
    title, _, rest = text.partition(". ")
    body = _letters(rest)
    whole = _letters(title) + body
    keys = {whole or text}
    for letters in (whole, body):
        cut = letters[:-1] if letters[-1:].isalpha() else letters
        keys |= {letters[:_KEY_LENGTH], letters[-_KEY_LENGTH:], cut[-_KEY_LENGTH:]}
    return keys - {""}


def _say_the_same(a: str, b: str) -> bool:
    shorter, longer = sorted((_letters(a), _letters(b)), key=len)
    if shorter in longer:
        return True
    fewer, more = sorted((set(_WORD.findall(text.lower())) for text in (a, b)), key=len)
    return len(fewer & more) >= _MIN_SHARED_WORDS * len(fewer)


def _letters(text: str) -> str:
    """What all editions agree on: the ASCII letters and digits, in lower case."""
    plain = _ENTITY.sub("", text).encode("ascii", "ignore")
    return plain.translate(None, _NOT_ALPHANUMERIC).decode().lower()
