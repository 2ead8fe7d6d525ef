"""Raw text and tables to numbers."""

# ruff: noqa: F401

from easyadapt._features._encoder import SentenceEncoder
from easyadapt._features._encoding import is_constant
from easyadapt._features._groups import ColumnGroups, group_columns
from easyadapt._features._strings import is_raw_text
from easyadapt._features._table_features import EncodedTable, TableFeatures, as_table
from easyadapt._features._text import CHARACTERS, VECTORS, WORDS, TextFeatures, share_encoder
