"""What the self-tuning estimators cost beside the usual tools, and as the job grows."""

import argparse
import pickle
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from time import perf_counter, process_time
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from benchmarks._common import write_table
from benchmarks._protocols import load_pair
from benchmarks.shift._tasks import load as load_measurements
from benchmarks.suite._table_rivals import is_regression, make_rival
from benchmarks.suite._tasks import Split, draw, generate_table, load
from easyadapt import (
    AutoAdaptClassifier,
    AutoAdaptRegressor,
    EnsembleAdaptClassifier,
    EnsembleAdaptRegressor,
)
from easyadapt._core import match_class_shares
from easyadapt.datasets._download import find_data_home
from easyadapt.model_selection import compare_methods

#: What was measured, against what, and the cell to print.
Cell = tuple[str, str, str]
N_LABELS, N_NEW_TEXTS, N_NEW_ROWS = 100, 1000, 50_000


def seconds(job: Callable[[], Any], clock: Callable[[], float] = process_time) -> float:
    """The best of as many runs as start within a second."""
    times: list[float] = []
    while sum(times) < 1 and len(times) < 100:
        start = clock()
        job()
        times.append(clock() - start)
    return min(times)


def megabytes(job: Callable[[], Any]) -> float:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def fitter(model: Any, split: Any) -> Callable[[], Any]:
    return partial(model.fit, split.X, split.y, sample_domain=split.sample_domain)


def ratio(ours: float, theirs: float) -> str:
    took = f"{ours:.1f} s" if ours >= 1 else f"{1000 * ours:.3g} ms"
    return f"{ours / theirs:.1f}× ({took})"


def on_two_cores(model: Any, split: Split, on_one: float) -> str:
    took = seconds(fitter(clone(model).set_params(n_jobs=2), split), perf_counter)
    return f"{on_one / took:.2f}× as fast"


def sample(X: Any, y: Any, in_target: Any, n_source: int, n_unlabeled: int, n_new: int) -> Split:
    """Random source rows, then labelled and unlabelled target rows. The next ones are new."""
    rng, n_seen = np.random.default_rng(0), N_LABELS + n_unlabeled
    source, target = (rng.permutation(np.flatnonzero(part)) for part in (~in_target, in_target))
    train, test = np.r_[source[:n_source], target[:n_seen]], target[n_seen:][:n_new]
    labeled = np.arange(len(train)) < len(train) - n_unlabeled
    domain, given = np.where(in_target[train], "target", "source"), y[train]
    given[~labeled] = None
    return Split(X.take(train, 0), given, domain, labeled, y[train], X.take(test, 0), y[test])


def reviews(n_source: int, n_unlabeled: int) -> Split:
    source, target = load_pair("kitchen", "electronics", "hatn", find_data_home(None))
    texts, y = np.r_[source.texts, target.texts], np.r_[source.labels, target.labels]
    in_target = np.arange(len(y)) >= len(source.labels)
    return sample(texts, y.astype(float), in_target, n_source, n_unlabeled, N_NEW_TEXTS)


def tweets(n_source: int, n_unlabeled: int) -> Split:
    table = load("airline_reasons")
    texts, y = (table[name].to_numpy(dtype=object) for name in ("text", "label"))
    return sample(
        texts, y, (table["domain"] == "United").to_numpy(), n_source, n_unlabeled, N_NEW_TEXTS
    )


def dated_readings(n_source: int) -> Split:
    """A turbine's hourly readings, dated by their order; the last year is the target."""
    table = load_measurements("turbine")
    X = table.drop(columns=["label", "domain"])
    X["time"] = pd.date_range("2011", periods=len(X), freq="h")
    in_target = (table["domain"] == "y2015").to_numpy()
    return sample(X, table["label"].to_numpy(), in_target, n_source, 1000, 1000)


def on_text(name: str, split: Split) -> Iterator[Cell]:
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    rival, model = make_pipeline(vectorizer, LinearSVC()), AutoAdaptClassifier(random_state=0)
    theirs = seconds(partial(rival.fit, split.X[split.labeled], split.y[split.labeled].astype(str)))
    ours = seconds(fitter(model, split))
    yield f"Fit on {name}", "TF-IDF and `LinearSVC`", ratio(ours, theirs)
    times = (seconds(partial(each.predict, split.X_test)) for each in (model, rival))
    yield f"Predict {N_NEW_TEXTS:,} {name}", "TF-IDF and `LinearSVC`", ratio(*times)
    yield f"`n_jobs=2` on {name}", "one job", on_two_cores(model, split, ours)
    took = seconds(partial(compare_methods, model, split.X, split.y, split.sample_domain))
    yield f"`compare_methods` on {name}", "one fit", ratio(took, ours)


def on_a_table(name: str, split: Split) -> Iterator[Cell]:
    kind = EnsembleAdaptRegressor if is_regression(split) else EnsembleAdaptClassifier
    model, rival = kind(random_state=0), make_rival("CatBoost", is_regression(split), 0)
    as_numbers = dict.fromkeys(split.X.select_dtypes("datetime"), "int64")  # it takes no dates
    X = split.X.astype(as_numbers).assign(domain=split.sample_domain)[split.labeled]
    y, categories = split.y[split.labeled], list(X.select_dtypes(exclude="number"))
    theirs = seconds(partial(rival.fit, X, y, cat_features=categories))
    ours = seconds(fitter(model, split))
    yield f"Fit {name}", "CatBoost", ratio(ours, theirs)
    yield f"`n_jobs=2` on {name}", "one job", on_two_cores(model, split, ours)
    for n_rows, rows in (N_NEW_ROWS, f"{N_NEW_ROWS:,} rows"), (1, "one row"):
        new = split.X_test.sample(n_rows, replace=True, random_state=0)
        prepared = new.astype(as_numbers).assign(domain="target")
        theirs = seconds(partial(rival.predict, prepared, thread_count=1))
        cell = ratio(seconds(partial(model.predict, new)), theirs)
        yield f"Predict {rows} of {name}", "CatBoost", cell
    size, of_rival = (len(pickle.dumps(each)) / 1e6 for each in (model, rival))
    yield f"Pickle of {name}", "CatBoost", f"{size / of_rival:.1f}× ({size:.1f} MB)"


def on_a_wide_frame(n_rows: int) -> Iterator[Cell]:
    rng = np.random.default_rng(0)
    X = rng.negative_binomial(2, rng.uniform(0.02, 0.5, 7000), size=(n_rows, 7000))
    y = X[:, :50].sum(axis=1) > np.median(X[:, :50].sum(axis=1))
    domain = np.where(np.arange(n_rows) < N_LABELS, "target", "source")
    fit = partial(AutoAdaptClassifier(random_state=0).fit, y=y, sample_domain=domain)
    times = (seconds(partial(fit, each)) for each in (pd.DataFrame(X).add_prefix("count "), X))
    yield "Fit on a frame of 7,000 integer columns", "its array", ratio(*times)


def through_each_interface() -> list[dict[str, Any]]:
    cases = [
        (on_text("reviews", reviews(3000, 1000)), on_text("reviews", reviews(6000, 4000))),
        (on_text("tweets", tweets(3000, 1000)), on_text("tweets", tweets(6000, 1500))),
        [on_a_table("a classification", generate_table(n, seed=1)) for n in (3000, 12_000)],
        [on_a_table("a regression with dates", dated_readings(n)) for n in (3000, 12_000)],
        [on_a_wide_frame(n) for n in (300, 1500)],
    ]
    return [
        {"Call": call, "Against": rival, "Small": cell, "Large": large}
        for pair in cases
        for (call, rival, cell), (_, _, large) in zip(*pair, strict=True)
    ]


def on_a_wide_table() -> list[dict[str, Any]]:
    encode = make_column_transformer(
        (SimpleImputer(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    model = AutoAdaptRegressor(preprocessor=encode)
    took = seconds(fitter(model, draw("ames", "OldTown", 0)))
    return [{"Task": "ames OldTown", "Features": len(model.coef_), "AutoAdapt, s": took}]


def generate(n_rows: int, n_classes: int, n_sources: int) -> tuple[Any, np.ndarray, np.ndarray]:
    """Texts of 30 words of 5,000, a fifth of which tell the class; a quarter is the target."""
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=n_rows)
    words = rng.integers(5000, size=(n_rows, 30))
    words[:, :6] = 40 * y[:, None] + rng.integers(80, size=(n_rows, 6))
    X = sparse.csr_matrix((np.ones(words.size), words.ravel(), np.arange(0, words.size + 1, 30)))
    domain = np.where(np.arange(n_rows) < n_rows // 4, -1, 1 + rng.integers(n_sources, size=n_rows))
    return X, np.where((domain == -1) & (np.arange(n_rows) >= n_rows // 20), np.nan, y), domain


def as_the_job_grows() -> list[dict[str, Any]]:
    rows = []
    for sizes in (4000, 10, 2), (40_000, 10, 2), (4000, 100, 2), (4000, 10, 20):
        X, y, domain = generate(*sizes)
        fit = partial(AutoAdaptClassifier().fit, X, y, sample_domain=domain)
        scores = np.random.default_rng(0).normal(size=(sizes[0] // 4, sizes[1]))
        match = partial(match_class_shares, scores, np.arange(1.0, sizes[1] + 1))
        rows.append(
            dict(zip(("Rows", "Classes", "Sources"), sizes, strict=True))
            | {"Fit, s": seconds(fit), "Fit, MB": megabytes(fit)}
            | {"Matching, ms": 1000 * seconds(match), "Matching, MB": megabytes(match)}
        )
    return rows


PARTS = {"calls": through_each_interface, "table": on_a_wide_table, "growth": as_the_job_grows}


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="benchmarks.suite speed", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=["calls"])
    warnings.simplefilter("ignore")  # absent classes and the like are part of the tasks
    with threadpool_limits(1):
        for n_classes in 2, 10:  # compile, or load what was compiled
            X, y, domain = generate(1000, n_classes, 1)
            compare_methods(AutoAdaptClassifier(), X, y, domain, cv=2)
        table = generate_table(300)
        fitter(EnsembleAdaptClassifier(), table)().predict(table.X_test)
        for part in parser.parse_args(argv).parts:
            results = pd.DataFrame(PARTS[part]()).round(2).astype(object)
            print(f"\n{write_table(results, f'suite_speed_{part}')}", flush=True)
