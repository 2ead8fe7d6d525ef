import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import KFold

from easyadapt.model_selection import TargetKFold


def folds_of(cv, *data, **domains):
    return [test.tolist() for _, test in cv.split(*data, **domains)]


@pytest.mark.parametrize("seed", range(5))
def test_each_labelled_target_row_is_tested_once_and_all_others_train(make_problem, seed):
    X, y, domain = make_problem(seed, n_sources=2, n_classes=3, n_target=23, n_unlabeled=990)
    order = np.random.default_rng(seed).permutation(len(y))
    X, y, domain = X[order], y[order], domain[order]
    splits = list(TargetKFold(4, shuffle=True, random_state=seed).split(X, y, groups=domain))
    tested = np.concatenate([test for _, test in splits])
    assert_array_equal(np.sort(tested), np.flatnonzero((domain == "target") & ~np.isnan(y)))
    for train, test in splits:
        assert_array_equal(np.sort(np.r_[train, test]), np.arange(len(y)))
    counts = np.array([np.bincount(y[test].astype(int), minlength=3) for _, test in splits])
    assert np.ptp(counts, axis=0).max() <= 1
    assert np.ptp(counts.sum(axis=1)) <= 1


@pytest.mark.filterwarnings("error")
def test_copes_with_classes_rarer_than_the_folds():
    folds = folds_of(TargetKFold(5), [[0]] * 6, list("aabbcd"), "target")
    assert sorted(map(len, folds)) == [1, 1, 1, 1, 2]


def test_regression_folds_are_those_of_kfold(make_problem):
    X, y, domain = make_problem(n_classes=0)
    expected = [(40 + test).tolist() for _, test in KFold(5).split(X[:24])]
    assert folds_of(TargetKFold(task="regression"), X, y, domain) == expected
    with pytest.raises(ValueError, match="task='regression'"):
        folds_of(TargetKFold(), X, y, domain)


def test_repeats_differ_and_are_seeded(make_problem):
    cv = TargetKFold(3, n_repeats=2, random_state=0)
    folds = folds_of(cv, *make_problem())
    assert len(folds) == cv.get_n_splits() == 6
    assert folds[:3] != folds[3:]
    assert folds == folds_of(cv, *make_problem())


def test_takes_the_estimators_settings(make_problem):
    X, y, domain = make_problem()
    table = pd.DataFrame({"x": X[:, 0], "site": np.where(domain == "target", "new", "old")})
    cv = TargetKFold(domain_column="site", target_domain="new", unlabeled_label=-1)
    expected = folds_of(TargetKFold(), X, y, sample_domain=domain)
    assert folds_of(cv, table, np.nan_to_num(y, nan=-1)) == expected


def test_says_what_is_missing(make_problem):
    X, y, domain = make_problem(n_target=3)
    with pytest.raises(ValueError, match="groups=sample_domain"):
        folds_of(TargetKFold(), X, y)
    with pytest.raises(ValueError, match="which has 3"):
        folds_of(TargetKFold(), X, y, domain)
