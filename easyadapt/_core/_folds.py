"""Stratified folds that cope with rare classes."""

import numpy as np


def deal_folds(strata: np.ndarray, n_folds: int, rng: np.random.Generator | None) -> np.ndarray:
    """Give each row a fold, so that folds differ by at most one row, in all and per stratum.

    Given a 0/1 matrix of several labels per row, a row's stratum is its rarest label.
    """
    if strata.ndim == 2:
        counts = np.where(strata, strata.sum(axis=0), np.inf)
        strata = np.where(strata.any(axis=1), counts.argmin(axis=1), -1)
    by_stratum = np.argsort(strata, kind="stable")
    ends = np.cumsum(np.unique(strata, return_counts=True)[1])
    folds = np.empty(len(strata), dtype=np.intp)
    for places in np.split(np.arange(len(strata)), ends[:-1]):
        dealt = places % n_folds
        folds[by_stratum[places]] = np.sort(dealt) if rng is None else rng.permutation(dealt)
    return folds
