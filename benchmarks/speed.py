"""The native solver against building the augmented matrix for scikit-learn, on one thread."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_union
from sklearn.preprocessing import normalize, scale
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from benchmarks._common import make_vectorizer, run_peer, write_table
from benchmarks._protocols import speed_problem
from benchmarks.suite._tasks import draw
from easyadapt import (
    AutoAdaptClassifier,
    CoRegularizedClassifier,
    CoRegularizedRegressor,
    EasyAdaptClassifier,
    EasyAdaptRegressor,
    stack_domains,
)
from easyadapt.baselines import Pooled
from easyadapt.datasets import (
    fetch_amazon_reviews,
    fetch_office_caltech,
    fetch_schools,
    make_reviews,
)

Data = tuple[Any, np.ndarray, np.ndarray]

#: Every solver gets the loosest of these that brings its objective this near the minimum.
TOLERANCES = [float(f"{digit}e{power}") for power in range(0, -9, -1) for digit in (3, 1)]
EQUAL_OBJECTIVE = 1e-5
# The search for that tolerance starts from each learner's own, and goes either way.
DUAL_SVM = {"LinearSVC, dual": LinearSVC(dual=True, tol=0.03, random_state=0)}
SVMS = DUAL_SVM | {"LinearSVC, primal": LinearSVC(dual=False, tol=0.03)}
LOGISTIC = {
    "liblinear, dual": LogisticRegression(
        solver="liblinear", dual=True, max_iter=8, random_state=0
    ),
    "liblinear, primal": LogisticRegression(solver="liblinear", tol=1),
    **{
        solver: LogisticRegression(solver=solver, tol=tol, max_iter=1000, random_state=0)
        for solver, tol in (("lbfgs", 3e-3), ("newton-cg", 3e-3), ("sag", 0.3))
    },
}
RIDGES = {
    "Ridge, sparse_cg": Ridge(solver="sparse_cg", tol=3e-5),
    "Ridge, lsqr": Ridge(solver="lsqr", tol=3e-7),
}
#: A fit is timed up to three times, as long as it has taken less than this in all.
SECONDS_FOR_REPEATS = 3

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


def timed_fit(model: Any, data: Data, repeats: int = 3) -> tuple[float, Any]:
    """The least of the seconds that the fits took, and a fitted model."""
    if isinstance(model, CoRegularizedClassifier | CoRegularizedRegressor):  # leave out compiling
        clone(model).set_params(max_iter=1).fit(data[0], data[1], sample_domain=data[2])
    seconds: list[float] = []
    while len(seconds) < repeats and sum(seconds) < SECONDS_FOR_REPEATS:
        fitted, start = clone(model), time.perf_counter()
        fitted.fit(data[0], data[1], sample_domain=data[2])
        seconds.append(time.perf_counter() - start)
    return min(seconds), fitted


def loosest_fit(
    model: Any, parameter: str, data: Data, excess_of: Callable[[Any], float], to_beat: float
) -> tuple[str, float, float]:
    """The loosest setting that reaches the objective, its seconds and its excess.

    The search ends short of the objective once a fit is slower than ``to_beat``.
    """
    ladder = TOLERANCES if parameter.endswith("tol") else list(range(1, 100))
    rung, tried = ladder.index(model.get_params()[parameter]), {}
    while 0 <= rung < len(ladder) and rung not in tried:
        seconds, fitted = timed_fit(clone(model).set_params(**{parameter: ladder[rung]}), data)
        tried[rung] = seconds, excess_of(fitted)
        if tried[rung][1] <= EQUAL_OBJECTIVE:
            rung -= 1
        elif seconds <= to_beat:
            rung += 1
    reached = [rung for rung, (_, excess) in tried.items() if excess <= EQUAL_OBJECTIVE]
    rung = min(reached, default=max(tried))
    return f"{parameter.removeprefix('estimator__')}={ladder[rung]:g}", *tried[rung]


def race(name: str, data: Data, native: Any, learners: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Time the native solver and each written-out route to the same objective."""
    loss = getattr(native, "loss", "squared")
    minimum = objective(timed_fit(clone(native).set_params(tol=1e-4), data, 1)[1], data, loss)

    def excess_of(fitted: Any) -> float:
        return objective(fitted, data, loss) / minimum - 1

    seconds, fitted = timed_fit(native, data)
    results = {
        "native, default": (f"tol={native.tol:g}", seconds, excess_of(fitted)),
        "native": loosest_fit(clone(native).set_params(tol=0.03), "tol", data, excess_of, np.inf),
    }
    wrap, fastest = EasyAdaptClassifier if is_classifier(native) else EasyAdaptRegressor, np.inf
    for label, learner in learners.items():
        # This one overshoots at any tolerance, so it is stopped by a count of passes instead.
        setting = "max_iter" if label == "liblinear, dual" else "tol"
        model = wrap(learner, fit_intercept=native.fit_intercept)
        results[label] = loosest_fit(model, f"estimator__{setting}", data, excess_of, fastest)
        if results[label][2] <= EQUAL_OBJECTIVE:
            fastest = min(fastest, results[label][1])
    for label, (stop, seconds, excess) in results.items():
        yield {
            "Problem": name,
            "Route": label,
            "Stopped by": stop,
            "Objective above minimum": f"{max(excess, 0):.0e}",
            "Seconds": f"{'over ' * (excess > EQUAL_OBJECTIVE)}{seconds:.3g}",
            "Speed-up": f"{fastest / seconds:.1f}x" if label.startswith("native") else "",
        }


def in_fresh_process(script: str, model: Any, data: Data, **environment: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        joblib.dump((model, data), Path(folder) / "job")
        command = [sys.executable, "-c", script, str(Path(folder) / "job")]
        return float(subprocess.check_output(command, env=os.environ | environment))


def memory() -> Iterator[tuple[str, str]]:
    """Memory, growth with the rows, and the floor set by pooling."""
    X, y, domain = data = reviews()
    native, size = CoRegularizedClassifier(), X.data.nbytes + X.indices.nbytes + X.indptr.nbytes
    yield "Input", f"{X.shape[0]:,} x {X.shape[1]:,}, {X.nnz:,} non-zeros, {size / 1e6:.0f} MB"
    tenfold = sparse.vstack([X] * 10, format="csr"), np.tile(y, 10), np.tile(domain, 10)
    written_out = EasyAdaptClassifier(LinearSVC(dual=True, tol=1))
    for label, model, rows, times in (
        ("native", native, data, 1),
        ("written out", written_out, data, 1),
        ("native, ten times the rows", clone(native).set_params(tol=0.3), tenfold, 10),
    ):
        # Without the setting, malloc reuses freed memory and the peak comes out too low.
        peak = in_fresh_process(MEASURE_MEMORY, model, rows, MALLOC_MMAP_THRESHOLD_="65536")
        yield (
            f"Peak memory above the input: {label}",
            f"{peak / 1e6:.0f} MB, {peak / times / size:.2f}x the input",
        )
    ten_passes = CoRegularizedClassifier("log_loss", solver="cd", max_iter=10, tol=0)
    once, tenfold_seconds = (timed_fit(ten_passes, rows)[0] / 10 for rows in (data, tenfold))
    yield "Time per pass", f"{1000 * once:.0f} ms"
    yield (
        "Time per pass, ten times the rows",
        f"{1000 * tenfold_seconds:.0f} ms, {tenfold_seconds / once:.1f}x",
    )
    yield "Pooled LinearSVC, default tol", f"{timed_fit(Pooled(LinearSVC()), data)[0]:.2f} s"


def compilation() -> Iterator[tuple[str, str]]:
    """A small fit with an empty cache, and again in a new process: the difference is compiling."""
    source, target = (make_reviews(300, domain=name, random_state=0) for name in ("dvd", "books"))
    texts, y, domain = stack_domains(
        source=source, target=(target[0][:100], target[1][:100]), unlabeled=target[0][100:]
    )
    data = make_vectorizer().fit_transform(texts), y, domain
    for model in CoRegularizedClassifier(), AutoAdaptClassifier():
        with tempfile.TemporaryDirectory() as folder:
            first, later = (
                in_fresh_process(MEASURE_FIRST_FIT, model, data, NUMBA_CACHE_DIR=folder)
                for _ in range(2)
            )
        yield (
            f"First fit ever of {type(model).__name__}, and first of a later process",
            f"{first:.1f} s and {later:.1f} s: {first - later:.1f} s compiling",
        )


def hashing() -> Iterator[tuple[str, str]]:
    """The same columns side by side, and strewn over as many as ``HashingVectorizer`` has."""
    X, y, domain = six_sources()
    places = np.random.default_rng(0).permutation(2**20)[: X.shape[1]].astype(X.indices.dtype)
    hashed = sparse.csr_matrix((X.data, places[X.indices], X.indptr), (X.shape[0], 2**20))
    plain, strewn = (
        timed_fit(CoRegularizedClassifier(), (A, y, domain), 5)[0] for A in (X, hashed)
    )
    yield (
        f"Six sources: {X.shape[1]:,} columns among {2**20:,}, against those alone",
        f"{strewn:.2f} s against {plain:.2f} s, {strewn / plain:.1f}x the time",
    )


def prediction() -> Iterator[tuple[str, str]]:
    X, y, domain = many_classes()
    native = CoRegularizedClassifier(tol=0.1).fit(X, y, sample_domain=domain)
    rival = LinearSVC(dual=True, tol=0.1).fit(X[~np.isnan(y)], y[~np.isnan(y)])
    ours, theirs = (
        1000 * np.median(timeit.repeat(partial(model.predict, X[:1]), number=1, repeat=100))
        for model in (native, rival)
    )
    yield (
        "Predicting one row with 77 classes, against LinearSVC",
        f"{ours:.2f} ms against {theirs:.2f} ms, {ours / theirs:.1f}x the time",
    )


reviews = cache(speed_problem)


@cache
def many_classes() -> Data:
    """Arabic Banking77 with Moroccan as the target, on the plain pipeline's features."""
    split, vectorizer = (
        draw("arabic_banking77", "moroccan", 0),
        partial(TfidfVectorizer, min_df=2, sublinear_tf=True),
    )
    union = make_union(
        vectorizer(ngram_range=(1, 2)), vectorizer(analyzer="char_wb", ngram_range=(2, 5))
    )
    y = np.full(len(split.y), np.nan)
    y[split.labeled] = np.unique(split.y[split.labeled], return_inverse=True)[1]
    return union.fit_transform(split.X), y, split.sample_domain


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


@cache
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


def vectors(n_classes: int, n_rows: int = 10_000, width: int = 384) -> Data:
    """Like sentence embeddings: unit length, a decaying spectrum, and a mean cosine of a half."""
    rng = np.random.default_rng(0)
    y, is_target = rng.integers(n_classes, size=n_rows), np.arange(n_rows) >= 0.9 * n_rows
    by_class, by_domain = (0.15 * rng.normal(size=(n, width)) for n in (n_classes, 2))
    latent = rng.normal(size=(n_rows, width)) + by_class[y] + by_domain[1 * is_target]
    rotation = np.linalg.qr(rng.normal(size=(width, width)))[0]
    X = normalize(normalize(latent / np.sqrt(1 + np.arange(width))) @ rotation + width**-0.5)
    return X.astype(np.float32), y, np.where(is_target, "target", "source")


def against_adapt(python: Path) -> Iterator[tuple[str, str]]:
    """EA on dense arrays, as ADAPT needs them."""
    X, y, domain = reviews()
    labeled, commonest = ~np.isnan(y), np.argsort(-X.getnnz(axis=0))[:2000]
    problems = {
        "vectors, two classes": vectors(2),
        "vectors, ten classes": vectors(10),
        "mostly zeros": (X[labeled][:, commonest].toarray(), y[labeled], domain[labeled]),
    }
    arrays: dict[str, Any] = {}
    for number, (X, y, domain) in enumerate(problems.values()):
        arrays |= {f"X{number}": X, f"y{number}": y, f"is_target{number}": domain == "target"}
    theirs = run_peer(python, "adapt_fa", **arrays)
    for number, (name, (X, y, domain)) in enumerate(problems.items()):
        seconds, fitted = timed_fit(CoRegularizedClassifier(fit_intercept=False), (X, y, domain))
        same = np.mean(fitted.predict(X[domain == "target"]) == theirs[f"predicted{number}"])
        rival = theirs[f"seconds{number}"]
        yield (
            f"Against ADAPT's FA on {X.shape[0]:,} x {X.shape[1]:,}: {name}",
            f"{seconds:.3f} s against {rival:.2f} s, {rival / seconds:.1f}x as fast; "
            f"{same:.1%} of predictions alike",
        )


def main() -> None:
    svm, bare = CoRegularizedClassifier(), CoRegularizedClassifier(fit_intercept=False)
    logistic = CoRegularizedClassifier("log_loss")
    races: dict[str, Any] = {
        "reviews": ("Reviews", reviews, svm, SVMS),
        "no-constant": ("Reviews, no constant", reviews, bare, SVMS),
        "logistic": ("Reviews, logistic", reviews, logistic, LOGISTIC),
        "ten-classes": ("Ten classes", ten_classes, svm, SVMS),
        "77-classes": ("77 classes", many_classes, svm, DUAL_SVM),
        "sources": ("Six sources", six_sources, svm, SVMS),
        "schools": ("139 schools", schools, CoRegularizedRegressor(), RIDGES),
    }
    costs: dict[str, Any] = {f.__name__: f for f in (memory, hashing, prediction, compilation)}
    parts = [*races, *costs, "adapt"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts, help="default: all")
    parser.add_argument("--adapt-python", type=Path, help="of an environment that has ADAPT")
    options = parser.parse_args()
    if options.adapt_python:
        costs["adapt"] = partial(against_adapt, options.adapt_python)
    elif options.parts != parts and "adapt" in options.parts:
        parser.error("the part adapt needs --adapt-python")

    warnings.simplefilter("ignore")  # loose tolerances and limits on passes are on purpose
    results: list[dict[str, Any]] = []
    others: list[tuple[str, str]] = []
    with threadpool_limits(1):
        for part in tqdm(options.parts):
            if part in races:
                name, load, native, learners = races[part]
                results += race(name, load(), native, learners)
            elif part in costs:
                others += costs[part]()
    if results:
        print(write_table(pd.DataFrame(results), "speed"), end="\n\n")
    if others:
        print(write_table(pd.DataFrame(others, columns=["Measure", "Result"]), "speed_costs"))


if __name__ == "__main__":
    main()
