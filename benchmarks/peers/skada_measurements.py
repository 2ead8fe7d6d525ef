"""Adapt measurements with skada's methods. Arguments: input and output ``.npz``.

Each method gives features and weights, so that the caller can fit the same learners on all.
"""

import sys
from typing import Any

import numpy as np
import skada
from sklearn.linear_model import LogisticRegression

if __name__ == "__main__":
    given = np.load(sys.argv[1])
    X, X_test, domain = given["X"], given["X_test"], np.where(given["in_target"], -1, 1)
    adapters = {
        "CORAL": skada.CORALAdapter(),
        "subspace alignment": skada.SubspaceAlignmentAdapter(min(X.shape[1], 50), random_state=0),
        "linear transport": skada.LinearOTMappingAdapter(reg=0.1),
        "optimal transport": skada.OTMappingAdapter(),
        "reweighting": skada.DiscriminatorReweightAdapter(LogisticRegression(C=0.01, max_iter=500)),
    }
    arrays: dict[str, Any] = {}
    for name, adapter in adapters.items():
        adapted, weights = adapter.fit_transform(X, sample_domain=domain), np.ones(len(X))
        if isinstance(adapted, tuple):
            adapted, weights, tested = X, adapted[1]["sample_weight"], X_test
        else:
            tested = adapter.transform(X_test, sample_domain=np.full(len(X_test), -1))
        arrays |= {f"{name}/X": adapted, f"{name}/X_test": tested, f"{name}/weights": weights}
    np.savez(sys.argv[2], **arrays)
