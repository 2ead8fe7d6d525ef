"""Raw text and tables to numbers."""

# ruff: noqa: F401

from easyadapt._features._cells import RawColumn, as_table, is_raw_text, raw_columns, read_texts
from easyadapt._features._encoder import SentenceEncoder
from easyadapt._features._encoding import compress_tails, is_constant
from easyadapt._features._groups import ColumnGroups, group_columns
from easyadapt._features._network import Network, TunedFeatures, check_tunable
from easyadapt._features._ngrams import Tokens, count_tokens
from easyadapt._features._passed import PassedTable, with_column
from easyadapt._features._people import MANY_GROUPS, SMALL_GROUP, names_a_key, read_header
from easyadapt._features._radial_basis import RadialBasis, centers_of_three
from easyadapt._features._table_features import (
    FIELDS,
    TITLE,
    EncodedTable,
    RecordFeatures,
    TableFeatures,
    choose_text_features,
)
from easyadapt._features._text import (
    CHARACTERS,
    SHAPES,
    VECTORS,
    WORDS,
    TextFeatures,
    share_encoder,
    sharing_text_features,
)
