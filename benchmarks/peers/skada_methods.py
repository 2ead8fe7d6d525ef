"""Predict with skada's methods, each around LinearSVC. Arguments: input and output ``.npz``."""

import sys

import numpy as np
import skada
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

ADAPTERS = {
    "CORAL": lambda: skada.CORALAdapter(reg=0.5),
    "subspace alignment": lambda: skada.SubspaceAlignmentAdapter(n_components=200, random_state=0),
    "discriminator reweighting": lambda: skada.DiscriminatorReweightAdapter(LogisticRegression()),
    "KMM": lambda: skada.KMMReweightAdapter(solver="frank-wolfe"),
    "KLIEP": lambda: skada.KLIEPReweightAdapter(gamma=1.0, random_state=0),
}

if __name__ == "__main__":
    given = np.load(sys.argv[1])
    rows = sparse.csr_matrix((given["data"], given["indices"], given["indptr"]), given["shape"])
    y = given["y"]
    X, X_test = rows[: len(y)].toarray(), rows[len(y) :].toarray()
    # Its methods use no target labels, so the labelled target rows join the source.
    domain, labels = np.where(np.isnan(y), -1, 1), np.nan_to_num(y, nan=-1).astype(int)
    predictions = {}
    for name in given["methods"].tolist() or ADAPTERS:
        learner = LinearSVC(random_state=0).set_fit_request(sample_weight=True)
        model = skada.make_da_pipeline(ADAPTERS[name](), learner)
        model.fit(X, labels, sample_domain=domain)
        predictions[name] = model.predict(X_test, sample_domain=np.full(len(X_test), -1))
    np.savez(sys.argv[2], **predictions)
