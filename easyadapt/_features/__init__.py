"""Raw text and tables to numbers."""

from easyadapt._features._encoder import SentenceEncoder
from easyadapt._features._strings import is_raw_text
from easyadapt._features._table import EncodedTable, TableFeatures, as_table
from easyadapt._features._text import CHARACTERS, VECTORS, WORDS, TextFeatures, share_encoder

__all__ = [
    "CHARACTERS",
    "VECTORS",
    "WORDS",
    "EncodedTable",
    "SentenceEncoder",
    "TableFeatures",
    "TextFeatures",
    "as_table",
    "is_raw_text",
    "share_encoder",
]
