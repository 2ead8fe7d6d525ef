"""The features of texts or records, followed by the vectors of fine-tuned networks."""

from typing import Any

import numpy as np
from scipy import sparse

from easyadapt._features._network import Network
from easyadapt._stored import Stored


class TunedFeatures(Stored):
    """Joins fitted ``features`` to ``networks`` that were tuned from their encoder."""

    def __init__(self, features: Any, networks: list[Network]) -> None:
        self.features = features
        self.networks = networks

    @property
    def texts(self) -> dict[str, Any]:
        return self.features.texts

    def transform(self, X: Any, **options: Any) -> Any:
        """Return the features as a CSR matrix."""
        blocks, texts = [self.features.transform(X, **options)], self.features.read_texts(X)
        encoder = next(iter(self.texts.values())).encoder_
        blocks += [sparse.csr_matrix(net.vectors(encoder, texts)) for net in self.networks]
        return sparse.hstack(blocks, "csr")

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of ``features``, then ``"tuned__0"`` and so on."""
        tuned = [f"tuned__{i}" for i in range(sum(len(net.center) for net in self.networks))]
        return np.array([*self.features.get_feature_names_out(), *tuned], dtype=object)
