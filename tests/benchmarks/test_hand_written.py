"""The rivals of the hand-written boosting really take its place in the ensemble."""

import numpy as np
import pytest

from benchmarks.suite._library_boosting import LightGBMBoosting, ScikitLearnBoosting
from easyadapt import EnsembleAdaptClassifier
from easyadapt.auto._tabular import _families


@pytest.mark.parametrize("rival", [ScikitLearnBoosting, LightGBMBoosting])
def test_a_librarys_boosting_serves_as_a_shared_learner(rival, monkeypatch):
    monkeypatch.setattr(_families, "Boosting", rival)
    X = np.random.default_rng(0).normal(size=(300, 2))
    y = X[:, 0] > 0
    model = EnsembleAdaptClassifier().fit(X[:150], y[:150], sample_domain="target")
    assert isinstance(model._predictor.shared.fits[0][0], rival)
    assert model.score(X[150:], y[150:]) > 0.9
