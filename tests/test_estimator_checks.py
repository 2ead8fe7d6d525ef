"""scikit-learn's estimator checks, on every estimator."""

import re
from functools import partial

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier, SGDRegressor
from sklearn.utils.estimator_checks import estimator_checks_generator

import easyadapt as ea
from easyadapt import baselines


class FirstColumn:
    """A source model for rows of any width. The checks compare copies of it."""

    def predict(self, X):
        first = (
            sparse.csr_matrix(X)[:, [0]].toarray() if sparse.issparse(X) else np.asarray(X)[:, :1]
        )
        return np.nan_to_num(first[:, 0].astype(float)) + 0.001

    def __repr__(self):
        return "FirstColumn()"


LOGISTIC, RIDGE = LogisticRegression(tol=1e-10, max_iter=1000), Ridge(tol=1e-12)
#: The first of a family gets every check. The others read their input with its code, so they get
#: those that it does not, and those of their own parameters and predictions.
FAMILIES = [
    [ea.EasyAdapt(), ea.EasyAdaptPlusPlus()],
    [
        ea.EasyAdaptClassifier(LOGISTIC),
        ea.EasyAdaptRegressor(RIDGE),
        ea.EasyAdaptClassifier(SGDClassifier(random_state=0)),
        ea.EasyAdaptRegressor(SGDRegressor(random_state=0)),
    ],
    [
        ea.CoRegularizedRegressor(),
        *(ea.CoRegularizedClassifier(x, tol=1e-8) for x in ("squared_hinge", "hinge", "log_loss")),
    ],
    [ea.AutoAdaptRegressor(), ea.AutoAdaptClassifier()],
    [ea.EnsembleAdaptRegressor(), ea.EnsembleAdaptClassifier()],
    [ea.ModelAdaptRegressor(FirstColumn()), ea.ModelAdaptClassifier(FirstColumn())],
    [
        baselines.Pred(LOGISTIC),
        *(getattr(baselines, name)(LOGISTIC) for name in baselines.__all__ if name != "Pred"),
        *(getattr(baselines, name)(RIDGE) for name in baselines.__all__),
    ],
]
OF_EACH_ESTIMATOR = re.compile(
    "_train|equivalence|invariance|consistency|partial_fit|transformer_general|pickle|idempotent"
    "|unchanged|_in_init|overwrite|cloneable|default_constructible"
)


def name_of(check):
    return name_of(check.func) if isinstance(check, partial) else check.__name__


def weights_are_not_repeats(estimator):
    """Stochastic descent takes one long step for a weight of 2 and two for a repeated row.

    The self-tuning estimators cross-validate, and their folds depend on the rows as given.
    """
    is_stochastic = isinstance(getattr(estimator, "estimator", None), SGDClassifier | SGDRegressor)
    return is_stochastic or type(estimator).__name__.startswith(
        ("AutoAdapt", "EnsembleAdapt", "ModelAdapt")
    )


def checks_of(family):
    done = set()
    for member in family:
        # A later variant of a check asks more: read-only rows, then float32 too.
        last = {name_of(pair[1]): pair for pair in estimator_checks_generator(member)}
        for name, (estimator, check) in last.items():
            if "weight_equivalence" in name and weights_are_not_repeats(member):
                continue
            if name == "check_supervised_y_no_nan" and hasattr(member, "source_model"):
                continue  # it wants a y of nothing but NaN refused, but a source model needs none
            if name not in done or OF_EACH_ESTIMATOR.search(name):
                yield pytest.param(estimator, check, id="".join(f"{member}-{name}".split()))
        done |= set(last)


@pytest.mark.filterwarnings("ignore:No sample_domain", "ignore:There are no source rows")
@pytest.mark.parametrize(("estimator", "check"), [c for f in FAMILIES for c in checks_of(f)])
def test_follows_the_scikit_learn_api(estimator, check):
    check(estimator)
