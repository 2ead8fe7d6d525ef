"""The native solver against building the augmented matrix for scikit-learn, on one thread."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import normalize, scale
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from benchmarks._common import make_vectorizer, run_peer, write_table
from benchmarks._protocols import speed_problem
from easyadapt import (
    CoRegularizedClassifier,
    CoRegularizedRegressor,
    EasyAdaptClassifier,
    EasyAdaptRegressor,
    stack_domains,
)
from easyadapt.baselines import Pooled
from easyadapt.datasets import fetch_amazon_reviews, fetch_office_caltech, fetch_schools

Data = tuple[Any, np.ndarray, np.ndarray]

#: Every solver gets the loosest of these that brings its objective this near the minimum.
TOLERANCES = [float(f"{digit}e{power}") for power in range(0, -9, -1) for digit in (3, 1)]
EQUAL_OBJECTIVE = 1e-5
SVMS = {
    "LinearSVC, dual": LinearSVC(dual=True, random_state=0),
    "LinearSVC, primal": LinearSVC(dual=False),
}
LOGISTIC = {
    "liblinear, dual": LogisticRegression(solver="liblinear", dual=True, random_state=0),
    "liblinear, primal": LogisticRegression(solver="liblinear"),
    **{
        solver: LogisticRegression(solver=solver, max_iter=1000, random_state=0)
        for solver in ("lbfgs", "newton-cg", "sag")
    },
}

# Linux only. Run in a fresh process, this counts liblinear's own memory too.
MEASURE_MEMORY = """
import re, sys, joblib
from pathlib import Path
def read(field):
    return 1024 * int(re.search(field + r":\\s+(\\d+)", Path("/proc/self/status").read_text())[1])
model, (X, y, domain) = joblib.load(sys.argv[1])
model.fit(X[::100], y[::100], sample_domain=domain[::100])  # loads code
Path("/proc/self/clear_refs").write_text("5")
before = read("VmRSS")
model.fit(X, y, sample_domain=domain)
print(read("VmHWM") - before)
"""
MEASURE_FIRST_FIT = """
import sys, time, joblib
model, (X, y, domain) = joblib.load(sys.argv[1])
start = time.perf_counter()
model.fit(X, y, sample_domain=domain)
print(time.perf_counter() - start)
"""


def objective(model: Any, data: Data, loss: str) -> float:
    """The EA++ objective at C = 1 (alpha = 1) and scale 1, from a model's public attributes."""
    X, y, domain = data
    h = np.concatenate([model.domain_coef_, model.domain_intercept_[..., None]], axis=-1)
    if not is_classifier(model):
        h, y = h[:, None] - np.r_[np.zeros(X.shape[1]), model.y_offset_], y - model.y_offset_
    penalty = (np.sum(h**2) - np.sum(h.sum(axis=0) ** 2) / (len(h) + 1)) / 2
    losses: dict[str, Callable[[Any, Any], Any]] = {
        "squared_hinge": lambda sign, z: np.maximum(0, 1 - sign * z) ** 2,
        "log_loss": lambda sign, z: np.logaddexp(0, -sign * z),
        "squared": lambda outcome, z: (outcome - z) ** 2 / 2,
    }
    cost, labeled, total = losses[loss], ~np.isnan(y), penalty
    for name, weights in zip(model.domains_, h, strict=True):
        rows = labeled & (domain == name)
        truth = y[rows, None]
        if is_classifier(model):
            truth = np.where(truth == model.classes_[-h.shape[1] :], 1, -1)
        total += cost(truth, X[rows] @ weights[:, :-1].T + weights[:, -1]).sum()
    for difference in h[:-1] - h[-1] if not labeled.all() else []:
        z = X[~labeled] @ difference[:, :-1].T + difference[:, -1]
        total += np.sum(cost(1, z) + cost(-1, z))
    return float(total)


def timed_fit(model: Any, data: Data, repeats: int = 1) -> tuple[float, Any]:
    """The least of the seconds that the fits took, and a fitted model."""
    seconds = []
    for _ in range(repeats):
        fitted, start = clone(model), time.perf_counter()
        fitted.fit(data[0], data[1], sample_domain=data[2])
        seconds.append(time.perf_counter() - start)
    return min(seconds), fitted


def race(name: str, data: Data, native: Any, learners: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Time the native solver and each written-out route to the same objective."""
    loss = getattr(native, "loss", "squared")
    minimum = objective(timed_fit(clone(native).set_params(tol=1e-5), data)[1], data, loss)
    wrap = EasyAdaptClassifier if is_classifier(native) else EasyAdaptRegressor
    routes = {"native": native} | {label: wrap(learner) for label, learner in learners.items()}
    results, fastest = [], np.inf
    for label, model in routes.items():
        # This one overshoots at any tolerance, so it is stopped by a count of passes instead.
        setting, ladder = (
            ("max_iter", range(6, 100)) if label == "liblinear, dual" else ("tol", TOLERANCES)
        )
        parameter = setting if label == "native" else f"estimator__{setting}"
        for value in ladder:
            seconds, fitted = timed_fit(clone(model).set_params(**{parameter: value}), data)
            excess = objective(fitted, data, loss) / minimum - 1
            if excess <= EQUAL_OBJECTIVE or seconds > fastest:  # there, or already beaten
                break
        if excess <= EQUAL_OBJECTIVE:
            seconds = min(seconds, timed_fit(fitted, data, 2)[0])
            fastest = fastest if label == "native" else min(fastest, seconds)
        results.append((label, f"{setting}={value:g}", seconds, excess))
    seconds, fitted = timed_fit(native, data, 3)
    results.insert(
        1,
        (
            "native, default",
            f"tol={native.tol:g}",
            seconds,
            objective(fitted, data, loss) / minimum - 1,
        ),
    )
    for label, stop, seconds, excess in results:
        unfinished = "over " * (excess > EQUAL_OBJECTIVE)
        yield {
            "Problem": name,
            "Route": label,
            "Stopped by": stop,
            "Objective above minimum": f"{max(excess, 0):.0e}",
            "Seconds": f"{unfinished}{seconds:.3g}",
            "Speed-up": f"{fastest / seconds:.1f}×" if label.startswith("native") else "",
        }


def in_fresh_process(script: str, model: Any, data: Data, **environment: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        joblib.dump((model, data), Path(folder) / "job")
        command = [sys.executable, "-c", script, str(Path(folder) / "job")]
        return float(subprocess.check_output(command, env=os.environ | environment))


def costs(data: Data) -> Iterator[tuple[str, str]]:
    """Memory, growth with the rows, the floor set by pooling, and compilation."""
    X, y, domain = data
    native, size = CoRegularizedClassifier(), X.data.nbytes + X.indices.nbytes + X.indptr.nbytes
    yield "Input", f"{X.shape[0]:,} × {X.shape[1]:,}, {X.nnz:,} non-zeros, {size / 1e6:.0f} MB"
    tenfold = sparse.vstack([X] * 10, format="csr"), np.tile(y, 10), np.tile(domain, 10)
    written_out = EasyAdaptClassifier(clone(SVMS["LinearSVC, dual"]).set_params(tol=0.1))
    for label, model, rows, times in (
        ("native", native, data, 1),
        ("written out", written_out, data, 1),
        ("native, ten times the rows", native, tenfold, 10),
    ):
        # Without the setting, malloc reuses freed memory and the peak comes out too low.
        peak = in_fresh_process(MEASURE_MEMORY, model, rows, MALLOC_MMAP_THRESHOLD_="65536")
        yield (
            f"Peak memory above the input: {label}",
            f"{peak / 1e6:.0f} MB, {peak / times / size:.2f}× the input",
        )
    ten_passes = CoRegularizedClassifier("log_loss", solver="cd", max_iter=10, tol=0)
    once, tenfold_seconds = (timed_fit(ten_passes, rows, 2)[0] / 10 for rows in (data, tenfold))
    yield "Time per pass", f"{1000 * once:.0f} ms"
    yield (
        "Time per pass, ten times the rows",
        f"{1000 * tenfold_seconds:.0f} ms, {tenfold_seconds / once:.1f}×",
    )
    yield "Pooled LinearSVC, default tol", f"{timed_fit(Pooled(LinearSVC()), data, 3)[0]:.2f} s"
    with tempfile.TemporaryDirectory() as cache:
        for label in "First fit ever, with compilation", "First fit of a later process":
            seconds = in_fresh_process(MEASURE_FIRST_FIT, native, data, NUMBA_CACHE_DIR=cache)
            yield label, f"{seconds:.1f} s"


def ten_classes() -> Data:
    """Office-Caltech: caltech is the source; amazon has 150 labels, and the rest unlabelled."""
    images = fetch_office_caltech()
    X, y = normalize(scale(normalize(images.data, "l1"))), images.target
    source = images.sample_domain == "caltech"
    target = np.random.default_rng(0).permutation(np.flatnonzero(images.sample_domain == "amazon"))
    return stack_domains(
        source=(X[source], y[source]),
        target=(X[target[:150]], y[target[:150]]),
        unlabeled=X[target[150:]],
    )


def six_sources() -> Data:
    """FDU: books, with 200 labels and its pool, is the target of the six other domains."""
    names = "apparel", "dvd", "electronics", "kitchen", "music", "video", "books"
    *sources, books = (fetch_amazon_reviews(name, edition="fdu") for name in names)
    texts, y, domain = stack_domains(
        source={name: (s.data, s.target) for name, s in zip(names, sources, strict=False)},
        target=(books.data[:200], books.target[:200]),
        unlabeled=books.unlabeled,
    )
    return make_vectorizer(min_df=5).fit_transform(texts), y, domain


def schools() -> Data:
    data = fetch_schools()
    return data.data, data.target, data.sample_domain


def against_adapt(python: Path, data: Data) -> Iterator[tuple[str, str]]:
    """EA on the labelled rows' 2,000 commonest features, dense as ADAPT needs them."""
    labeled = ~np.isnan(data[1])
    commonest = np.argsort(-data[0].getnnz(axis=0))[:2000]
    X, y, domain = data[0][labeled][:, commonest].toarray(), data[1][labeled], data[2][labeled]
    theirs = run_peer(python, "adapt_fa", X=X, y=y, is_target=domain == "target")
    native = CoRegularizedClassifier(fit_intercept=False)
    for label, rows in ("dense", X), ("sparse", sparse.csr_matrix(X)):
        seconds, fitted = timed_fit(native, (rows, y, domain), 2)
        same = np.mean(fitted.predict(X[domain == "target"]) == theirs["predicted"])
        ratio = theirs["seconds"] / seconds
        yield (
            f"ADAPT's FA on {X.shape[0]:,} × {X.shape[1]:,}, against native on {label} input",
            f"{theirs['seconds']:.2f} s against {seconds:.2f} s, {ratio:.1f}×; "
            f"{same:.1%} of predictions alike",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--adapt-python", type=Path, help="of an environment that has ADAPT")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # loose tolerances and limits on passes are on purpose
    reviews, svm = speed_problem(), CoRegularizedClassifier()
    ridges = {f"Ridge, {solver}": Ridge(solver=solver) for solver in ("sparse_cg", "lsqr")}
    with threadpool_limits(1):
        races = [
            *race("Reviews", reviews, svm, SVMS),
            *race("Reviews, logistic", reviews, CoRegularizedClassifier("log_loss"), LOGISTIC),
            *race("Ten classes", ten_classes(), svm, SVMS),
            *race("Six sources", six_sources(), svm, SVMS),
            *race("139 schools", schools(), CoRegularizedRegressor(), ridges),
        ]
        print(write_table(pd.DataFrame(races), "speed"), flush=True)
        others = list(costs(reviews))
        if options.adapt_python:
            others += against_adapt(options.adapt_python, reviews)
    print(write_table(pd.DataFrame(others, columns=["Measure", "Result"]), "speed_costs"))


if __name__ == "__main__":
    main()
