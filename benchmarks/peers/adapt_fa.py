"""Time ADAPT's FA on some numbered problems. Arguments: the input and output ``.npz`` files."""

import sys
import time
from typing import Any

import numpy as np
from adapt.feature_based import FA
from sklearn.svm import LinearSVC

if __name__ == "__main__":
    given = np.load(sys.argv[1])
    results: dict[str, Any] = {}
    for number in range(len(given) // 3):
        X, y, is_target = (given[f"{name}{number}"] for name in ("X", "y", "is_target"))
        source, target = (X[~is_target], y[~is_target]), (X[is_target], y[is_target])
        fits = []
        for dual in True, True, False:  # the faster of liblinear's two solvers counts
            start = time.perf_counter()
            learner = LinearSVC(fit_intercept=False, dual=dual, tol=0.01)
            model = FA(learner, verbose=0, random_state=0).fit(*source, *target)
            fits.append((time.perf_counter() - start, model.predict(target[0])))
        results[f"seconds{number}"], results[f"predicted{number}"] = min(fits, key=lambda f: f[0])
    np.savez(sys.argv[2], **results)
