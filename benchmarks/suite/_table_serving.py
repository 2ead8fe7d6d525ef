"""What a fitted EnsembleAdapt costs to serve, and what a second core saves in fitting."""

import pickle
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from threadpoolctl import threadpool_limits

from benchmarks.suite._table_rivals import OURS, fit_method, is_regression, make_rival
from benchmarks.suite._tasks import MORE_TABLE_TASKS, TABLE_TASKS, Split, draw, generate_table
from benchmarks.suite.speed import fitter, generate, seconds
from easyadapt import AutoAdaptClassifier, EnsembleAdaptClassifier


def fit_pipeline(split: Split) -> Any:
    """The quickest usual way to serve boosting: ordinal codes, and no native categories."""
    X = split.X.assign(domain=split.sample_domain)[split.labeled]
    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    columns = make_column_transformer(
        (codes, list(X.select_dtypes(exclude="number"))), remainder="passthrough"
    )
    kind = HistGradientBoostingRegressor if is_regression(split) else HistGradientBoostingClassifier
    return make_pipeline(columns, kind(random_state=0)).fit(X, split.y[split.labeled])


def measure_serving(n_rows: int = 100) -> pd.DataFrame:
    """The median time of ``predict`` on a frame of one row. The two models take turns."""
    table = []
    for name, target in (dict(TABLE_TASKS) | dict(MORE_TABLE_TASKS)).items():
        split, times = draw(name, target, 0), []
        with threadpool_limits(1):
            (ours, X), rival = fit_method(OURS, split, 0), fit_pipeline(split)
            for position in range(n_rows):
                row = X.iloc[[position % len(X)]]
                times.append([seconds(partial(model.predict, row)) for model in (ours, rival)])
        own, other = 1000 * np.median(times, axis=0)
        table.append(
            {
                "Task": f"{name}, {target}",
                "Pipeline (ms)": f"{other:.1f}",
                "Ours (ms)": f"{own:.1f}",
                "Ratio": f"{own / other:.2f}",
                "Pickle (MB)": f"{len(pickle.dumps(ours)) / 1e6:.1f}",
            }
        )
    return pd.DataFrame(table)


def measure_two_jobs() -> pd.DataFrame:
    """Each job has one thread. An untimed first fit loads the compiled code."""
    catboost = make_rival("CatBoost", False, 0)
    X, y, domain = generate(80_000, 10, 2)
    counts = Split(X, y, domain, y == y, y, X[:0], y[:0])
    cases = {
        "EnsembleAdapt, 100,000 generated rows": (EnsembleAdaptClassifier(), generate_table(10**5)),
        "EnsembleAdapt with CatBoost, heart": (
            EnsembleAdaptClassifier(estimators=[catboost]),
            draw("heart", "va", 0),
        ),
        "EnsembleAdapt, hpc_jobs": (EnsembleAdaptClassifier(), draw("hpc_jobs", "O", 0)),
        "AutoAdapt, 80,000 generated rows of word counts": (AutoAdaptClassifier(), counts),
    }
    table = []
    with threadpool_limits(1):
        fit_method(OURS, generate_table(300), 0)
        AutoAdaptClassifier().fit(X[::40], y[::40], sample_domain=domain[::40])
        for title, (model, split) in cases.items():
            one, two = (seconds(fitter(clone(model).set_params(n_jobs=n), split)) for n in (1, 2))
            times = {"One job (s)": f"{one:.1f}", "Two (s)": f"{two:.1f}"}
            table.append({"Fit": title} | times | {"Speed-up": f"{one / two:.2f}"})
    return pd.DataFrame(table)
