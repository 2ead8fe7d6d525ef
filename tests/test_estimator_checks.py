"""scikit-learn's estimator checks, on every estimator."""

import pytest
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier, SGDRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import easyadapt
from easyadapt import baselines

BASELINES = [getattr(baselines, name) for name in baselines.__all__]
ESTIMATORS = [
    easyadapt.EasyAdapt(),
    easyadapt.EasyAdaptPlusPlus(),
    easyadapt.EasyAdaptClassifier(LogisticRegression(tol=1e-10, max_iter=1000)),
    easyadapt.EasyAdaptRegressor(Ridge(tol=1e-12)),
    easyadapt.EasyAdaptClassifier(SGDClassifier(random_state=0)),
    easyadapt.EasyAdaptRegressor(SGDRegressor(random_state=0)),
    *(
        easyadapt.CoRegularizedClassifier(loss, tol=1e-8)
        for loss in ("squared_hinge", "hinge", "log_loss")
    ),
    easyadapt.CoRegularizedRegressor(),
    easyadapt.AutoAdaptClassifier(),
    easyadapt.AutoAdaptRegressor(),
    easyadapt.EnsembleAdaptClassifier(),
    easyadapt.EnsembleAdaptRegressor(),
    *(baseline(LogisticRegression(tol=1e-10, max_iter=1000)) for baseline in BASELINES),
    *(baseline(Ridge(tol=1e-12)) for baseline in BASELINES),
]


def expected_failures(estimator):
    """The only exceptions: where a weight of 2 is not the same as a repeated row."""
    if isinstance(getattr(estimator, "estimator", None), SGDClassifier | SGDRegressor):
        reason = "stochastic descent itself takes one long step for the one, and two for the other"
    elif type(estimator).__name__.startswith(("AutoAdapt", "EnsembleAdapt")):
        reason = "it cross-validates, and the copies of a row fall into different folds"
    else:
        return {}
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@pytest.mark.filterwarnings("ignore:No sample_domain", "ignore:There are no source rows")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_follows_the_scikit_learn_api(estimator, check):
    check(estimator)
