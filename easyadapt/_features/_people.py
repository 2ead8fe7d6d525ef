"""Which columns identify people, and how a model keeps their values without listing them."""

import re
from collections import Counter
from hashlib import blake2b, shake_128
from operator import xor
from typing import Any

#: An identifier has at least so many values, with at most so many rows each on average.
MANY_GROUPS, SMALL_GROUP = 20, 30
_MOST_PLAIN_VALUES = 60
_PERSON = re.compile(
    "patient|subject|person|participant|respondent|individual|customer|client|user|member|account"
    "|household|employee|student|pupil|author|mrn|subj|cust|^pat(?=_?id)"
)
_KEY = re.compile(r"(^|[\W_])(?i:key|index)$|^(Unnamed: \d+|__index_level_\d+__|)$")
_NUMBERED = re.compile(r"(^|[\W_])(nr|no|nbr|num|number|code|ref|uuid|name|email)\.?$|#$|^id_")
_CONTACT = re.compile(
    r"(^|[\W_])(e?mail|(tele)?phone|tel|mobile|address|ssn|iban|passport|login|contact|owner"
    r"|assignee|agent|doctor|driver|by)$|^((first|last|full|given|family|sur|nick)[\W_]?)?name$"
)
#: An email address, or a phone, card or insurance number.
_CONTACT_VALUE = re.compile(r"\w@\w|\d([ ()./-]{0,2}\d){6}")


def names_an_identifier(name: Any) -> bool:
    """Whether a column's name plainly says ``id``, as ``user_id`` and ``ticketID`` do."""
    return bool(re.search(r"(^|[\W_])(?i:id)$|[a-z]I[dD]$", str(name)))


def names_a_key(name: str) -> bool:
    """A name that is reason enough to keep rows together, if not to read a number otherwise."""
    return names_an_identifier(name) or bool(_KEY.search(name))


def read_header(name: str) -> tuple[bool, bool]:
    """Whether a column's name says that it tells people apart, and that it numbers things."""
    words = _as_words(name)
    is_numbered = names_a_key(name) or bool(_NUMBERED.search(words))
    person = _PERSON.search(words)
    is_person = person and (is_numbered or words[person.end() :] in ("", "id", "name"))
    return bool(is_person), is_numbered


def identifies_people(name: str, counts: Counter) -> bool:
    """Whether a column with these values may. A wrong yes only makes feature names unreadable."""
    return (
        len(counts) > _MOST_PLAIN_VALUES
        or (len(counts) >= MANY_GROUPS and counts.total() <= SMALL_GROUP * len(counts))
        or read_header(name)[0]
        or names_an_identifier(name)
        or bool(_CONTACT.search(_as_words(name)))
        or any(_CONTACT_VALUE.search(str(value)) for value in counts)
    )


def digest(text: str) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()


def mask(spelling: bytes, key: str) -> bytes:
    """Hide a spelling from whoever does not know the value in another. Masking twice undoes it."""
    pad = shake_128(key.encode(errors="surrogatepass")).digest(len(spelling))
    return bytes(map(xor, spelling, pad))


def _as_words(name: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()
