"""Stratified folds that cope with rare classes."""

import numpy as np


def deal_folds(strata: np.ndarray, n_folds: int, rng: np.random.Generator | None) -> np.ndarray:
    """Give each row a fold, so that folds differ by at most one row, in all and per stratum."""
    by_stratum = np.argsort(strata, kind="stable")
    folds = np.empty(len(strata), dtype=np.intp)
    folds[by_stratum] = np.arange(len(strata)) % n_folds
    for stratum in np.unique(strata):
        members = strata == stratum
        folds[members] = np.sort(folds[members]) if rng is None else rng.permutation(folds[members])
    return folds
