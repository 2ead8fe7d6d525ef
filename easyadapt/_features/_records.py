"""Records, such as tickets: blocks for each column of text, and the other fields beside them."""

from typing import Any

import numpy as np
from scipy import sparse

from easyadapt._core import read_records, without_refusals
from easyadapt._features._cells import as_table, is_raw_text, raw_columns
from easyadapt._features._columns import choose_readers
from easyadapt._features._table_features import TableFeatures
from easyadapt._features._text import TextFeatures, share_encoder

FIELDS, TITLE = "fields", "title"
#: A field counts as a telling word does; all together, no more than half as much as the text.
_SCALE_OF_A_FIELD, _SIZE_OF_FIELDS = 0.3, 0.5


class RecordFeatures(TableFeatures, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A table's features for linear models, scaled so that its text leads.

    Attributes
    ----------
    blocks_ : dict of {str: ndarray}
        The columns of each block of ``TextFeatures``, over all columns of text; of the shortest
        of those, as ``"title"``; and of the other ``"fields"``.
    """

    form, _n_components = "linear", 0

    def __init__(self, encoder: Any = None, *, verbose: int = 0) -> None:
        self.encoder = encoder
        self.verbose = verbose

    def __sklearn_clone__(self) -> "RecordFeatures":
        return type(self)(share_encoder(self.encoder), verbose=self.verbose)

    def fit(self, X: Any, y: Any = None) -> "RecordFeatures":
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None, domains: np.ndarray | int = 0) -> Any:
        """Each of the ``domains`` may write a field in its own way; the last is the default."""
        features = sparse.csr_matrix(self.fit_encode(X, domains).linear())
        texts, self._last_domain = [*self.texts.values()], int(np.max(domains))
        if not texts:
            raise ValueError(
                f"X holds no free text: its columns are read as {self.kinds_}. "
                "EnsembleAdaptClassifier and EnsembleAdaptRegressor take such a table as it is."
            )
        widths = [len(text.get_feature_names_out()) for text in texts]
        starts = features.shape[1] - np.cumsum(widths[::-1])[::-1]  # the texts come last
        blocks = {FIELDS: [np.arange(starts[0])]}
        for text, start in zip(texts, starts, strict=True):
            for name, block in text.blocks_.items():
                blocks.setdefault(name, []).append(start + np.r_[block])
        # A title says more for its length than a body does, but less in all.
        shares = np.sqrt([text.typical_size_ for text in texts])
        if len(texts) > 1:
            blocks[TITLE] = [starts[shares.argmin()] + np.arange(widths[shares.argmin()])]
        self.blocks_ = {name: np.concatenate(parts) for name, parts in blocks.items()}
        size = features[:, : starts[0]].power(2).sum() / features.shape[0]
        scale = min(_SCALE_OF_A_FIELD, np.sqrt(_SIZE_OF_FIELDS / (size or 1)))
        self._scales = np.repeat([scale, *np.sqrt(shares / shares.sum())], [starts[0], *widths])
        return self._scaled(features)

    def transform(self, X: Any, domains: np.ndarray | None = None) -> Any:
        """Return the features as a CSR matrix."""
        table = self.encode(X, self._last_domain if domains is None else domains)
        return self._scaled(sparse.csr_matrix(table.linear()))

    def read_texts(self, X: Any) -> list[str]:
        """Each row's columns of text as one; the shortest first, which a network will reach."""
        columns = {raw.name: raw for raw in self._raw_columns(self._as_table(X), 0)}
        order = sorted(self.texts, key=lambda name: self.texts[name].typical_size_)
        parts = zip(*(columns[name].cells().map(str) for name in order), strict=True)
        return ["\n".join(filter(None, row)) for row in parts]

    def _scaled(self, features: Any) -> Any:
        features.data *= self._scales[features.indices]
        return features


def choose_text_features(X: Any, encoder: Any = None, verbose: int = 0) -> Any:
    """The unfitted features of raw text, or of a table that has some; else None."""
    X = read_records(X)
    if is_raw_text(X, or_numerals=encoder is not None):
        return TextFeatures(encoder, verbose=verbose)
    return RecordFeatures(encoder, verbose=verbose) if _has_free_text(X) else None


def _has_free_text(X: Any) -> bool:
    if sparse.issparse(X) or (first := np.asarray(X[:1])).ndim != 2 or first.dtype.kind not in "OU":
        return False
    with without_refusals():  # a column is refused when it is read in earnest, domain by domain
        return any(choose_readers(raw.cells())[0] == "text" for raw in raw_columns(as_table(X)[0]))
