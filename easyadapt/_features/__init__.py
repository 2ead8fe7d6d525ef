"""Raw text and tables to numbers."""

from easyadapt._features._cells import column_names
from easyadapt._features._encoder import SentenceEncoder
from easyadapt._features._strings import is_raw_text
from easyadapt._features._table import EncodedTable, TableFeatures
from easyadapt._features._text import CHARACTERS, VECTORS, WORDS, TextFeatures, share_encoder

__all__ = [
    "CHARACTERS",
    "VECTORS",
    "WORDS",
    "EncodedTable",
    "SentenceEncoder",
    "TableFeatures",
    "TextFeatures",
    "column_names",
    "is_raw_text",
    "share_encoder",
]
