"""Gaps and shapes survive the way through Dask."""

import dask.array as da
import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from easyadapt import AutoAdaptClassifier, CoRegularizedClassifier, distributed

X = np.random.default_rng(0).normal(size=(40, 2))
Y = (X[:, 0] > 0).astype(int)
DOMAIN = np.repeat(["source", "target"], 20)
LAST = np.arange(40) >= 34


def fit(X=X, y=Y, domain=DOMAIN, weights=None):
    blocks = da.from_array(X, (15, 1), asarray=False)
    model = CoRegularizedClassifier(tol=1e-7)
    return distributed.fit(model, blocks, y, sample_domain=domain, sample_weight=weights)


def test_masked_labels_are_missing_and_arrow_domains_are_read():
    y = da.from_array(np.ma.array(1 - Y, mask=LAST), 12, asarray=False)
    local = CoRegularizedClassifier(tol=1e-7)
    local.fit(X, np.where(LAST, np.nan, 1 - Y), sample_domain=DOMAIN)
    assert_allclose(fit(y=y, domain=pa.array(DOMAIN)).coef_, local.coef_, atol=1e-5)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"X": np.ma.masked_greater(X, 1)}, "NaN"),
        ({"domain": np.ma.array(DOMAIN, mask=LAST)}, "missing value"),
        ({"weights": np.ma.array(np.ones(40), mask=LAST)}, "must be finite"),
    ],
)
def test_other_masked_values_are_refused(given, message):
    with pytest.raises(ValueError, match=message):
        fit(**given)


def test_several_labels_per_row_are_predicted_as_in_memory():
    model = AutoAdaptClassifier().fit(X, X > 0, sample_domain=DOMAIN)
    for method in "predict", "decision_function", "predict_proba":
        lazy = distributed.predict(model, da.from_array(X, (15, 2)), method=method)
        assert lazy.shape == X.shape
        assert_allclose(lazy.compute(), getattr(model, method)(X))
