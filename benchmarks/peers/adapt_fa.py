"""Time ADAPT's FA. Arguments: the input and output ``.npz`` files."""

import sys
import time

import numpy as np
from adapt.feature_based import FA
from sklearn.svm import LinearSVC

if __name__ == "__main__":
    X, y, is_target = (np.load(sys.argv[1])[name] for name in ("X", "y", "is_target"))
    source, target = (X[~is_target], y[~is_target]), (X[is_target], y[is_target])
    seconds = []
    for _ in range(2):
        start = time.perf_counter()
        model = FA(LinearSVC(fit_intercept=False, dual=True, tol=0.01), verbose=0, random_state=0)
        model.fit(*source, *target)
        seconds.append(time.perf_counter() - start)
    np.savez(sys.argv[2], seconds=min(seconds), predicted=model.predict(target[0]))
