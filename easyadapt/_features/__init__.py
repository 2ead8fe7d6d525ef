"""Raw text and tables to numbers."""

from easyadapt._features._encoder import SentenceEncoder
from easyadapt._features._groups import ColumnGroups, group_columns
from easyadapt._features._strings import is_raw_text
from easyadapt._features._table import EncodedTable, TableFeatures, as_table
from easyadapt._features._text import CHARACTERS, VECTORS, WORDS, TextFeatures, share_encoder

__all__ = [
    "CHARACTERS",
    "VECTORS",
    "WORDS",
    "ColumnGroups",
    "EncodedTable",
    "SentenceEncoder",
    "TableFeatures",
    "TextFeatures",
    "as_table",
    "group_columns",
    "is_raw_text",
    "share_encoder",
]
