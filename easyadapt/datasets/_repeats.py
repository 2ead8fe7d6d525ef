"""Recognise one review in its different spellings, within and across editions."""

import html
import re
from collections.abc import Callable, Iterable

import numpy as np

#: Letters and digits in a key: enough that two authors all but never write the same ones.
_KEY_LENGTH = 60
_NOT_ALPHANUMERIC = re.compile(r"[^a-z0-9]+")


def review_keys(text: str) -> set[str]:
    """Fingerprints of a review, of which two copies share at least one."""
    return {
        _letters(version)[-_KEY_LENGTH:] for version in (text, text[:-1], text.partition(". ")[2])
    } - {""} or {text}


def _letters(text: str) -> str:
    return _NOT_ALPHANUMERIC.sub("", html.unescape(text).lower())


def find_originals(
    texts: Iterable[str], keys: Callable[[str], set[str]] = review_keys
) -> np.ndarray:
    """Mark the texts that share no key with an earlier one."""
    seen: set[str] = set()
    is_original = []
    for text in texts:
        own = keys(text)
        is_original.append(seen.isdisjoint(own))
        seen |= own
    return np.array(is_original, dtype=bool)
