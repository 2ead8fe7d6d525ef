"""What each way to use the unlabelled rows gains on the Shift tasks, as a ratio to the best rival.

The methods other than the library's are plain versions with fixed hyperparameters.
"""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from scipy.special import softmax
from scipy.stats import gmean
from sklearn.cluster import KMeans
from sklearn.cross_decomposition import PLSRegression
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize
from tqdm import tqdm

from benchmarks._common import RESULTS, write_table
from benchmarks.shift.__main__ import OURS, cached, measure, predict_ours
from benchmarks.shift._rivals import (
    RIVALS,
    Features,
    coral,
    fit_predict,
    predict_rival,
    standardize_each,
    standardize_together,
)
from benchmarks.shift._tasks import LABEL_COUNTS, TARGET, TASKS, Split, draw
from easyadapt import CoRegularizedClassifier, CoRegularizedRegressor
from easyadapt.auto._stacking import _alignment


def linear(split: Split) -> Features:
    X, X_test = standardize_each(split)
    return X / np.sqrt(X.shape[1]), X_test / np.sqrt(X.shape[1])


def kernel(split: Split, prepare: Callable[[Split], Features] = standardize_each) -> Features:
    X, X_test = prepare(split) if split.is_regression else map(np.tanh, prepare(split))
    gamma = (0.2 if split.is_regression else 1) / X.var(axis=0).sum()
    basis = Nystroem(gamma=gamma, n_components=500, random_state=0).fit(X)
    return basis.transform(X), basis.transform(X_test)


def kernel_ridge(prepare: Callable[[Split], Features], split: Split) -> Any:
    learner = Ridge(0.1) if split.is_regression else RidgeClassifier(0.3)
    return fit_predict(learner, kernel(split, prepare), split)


def easy_adapt(prepare: Callable[[Split], Features], agreement: float, split: Split) -> np.ndarray:
    model = CoRegularizedRegressor(0.1) if split.is_regression else CoRegularizedClassifier(C=3)
    model.set_params(unlabeled_weight=agreement, target_weight=3, target_domain=TARGET, tol=0.05)
    (X, X_test), domain = prepare(split), np.where(split.sample_domain == TARGET, TARGET, "source")
    return model.fit(X, split.y, sample_domain=domain).predict(X_test)


def _start(split: Split, features: Features) -> tuple[np.ndarray, np.ndarray]:
    """Soft labels for the training rows by kernel ridge regression, and a mask of the guesses."""
    model, is_guessed = RidgeClassifier(0.3), np.isnan(split.y)
    fit_predict(model, features, split)
    soft = softmax(5 * model.decision_function(features[0]), axis=1)
    soft[~is_guessed] = split.y[~is_guessed, None] == model.classes_
    return soft, is_guessed


def gaussian_em(n_clusters: int, split: Split) -> np.ndarray:
    """Gaussian clusters with one covariance. The sources count as 30 of the target's rows."""
    (soft, is_guessed), (X, X_test) = _start(split, kernel(split)), linear(split)
    in_target, guesses = split.sample_domain == TARGET, soft.argmax(axis=1)
    weights, cluster = np.where(in_target, 1, 30 / np.sum(~in_target)), guesses * n_clusters
    for k in np.unique(guesses):
        rows = guesses == k
        means = KMeans(min(n_clusters, rows.sum()), n_init=1, random_state=0)
        cluster[rows] += means.fit_predict(X[rows], sample_weight=weights[rows])
    of_class = np.repeat(np.arange(soft.shape[1]), n_clusters)
    is_possible = is_guessed[:, None] | (guesses[:, None] == of_class)
    soft, gram = np.eye(len(of_class))[cluster], (X.T * weights) @ X
    for _ in range(10):
        counts = weights @ soft + 1e-6
        means = (soft.T * weights) @ X / counts[:, None]
        covariance = (gram - (means.T * counts) @ means) / counts.sum()
        covariance += 0.03 * covariance.diagonal().mean() * np.eye(len(covariance))
        coef = np.linalg.solve(covariance, means.T)
        intercepts = np.log(counts) - np.sum(coef * means.T, axis=0) / 2
        scores = np.where(is_possible, X @ coef + intercepts, -np.inf)
        soft[in_target] = softmax(scores[in_target], axis=1)
    return of_class[np.argmax(X_test @ coef + intercepts, axis=1)]


def spread_on_graph(split: Split) -> np.ndarray:
    """Label spreading over seven neighbours, and then kernel ridge regression on the target."""
    features, target = kernel(split), split.sample_domain == TARGET
    soft, is_guessed = (each[target] for each in _start(split, features))
    graph = kneighbors_graph(np.tanh(standardize_each(split)[0][target]), 7).toarray()
    system = np.eye(len(graph)) - 0.9 * normalize(graph + graph.T, "l1")
    spread = np.linalg.solve(system, soft * np.where(is_guessed, 1, 10)[:, None]).argmax(axis=1)
    labels = np.where(is_guessed, spread, soft.argmax(axis=1))
    return RidgeClassifier(0.05).fit(features[0][target], labels).predict(features[1])


def partial_least_squares(has_slope: bool, split: Split) -> np.ndarray:
    """With ``has_slope``, the sources' model is corrected by a line through the target's labels."""
    (X, X_test), known = linear(split), ~np.isnan(split.y)
    on_line = known & (split.sample_domain == TARGET) & has_slope
    search = GridSearchCV(PLSRegression(scale=False), {"n_components": [2, 4, 6, 9]}, cv=3)
    predicted = search.fit(X[known & ~on_line], split.y[known & ~on_line]).predict(X_test)
    if not on_line.any():
        return predicted
    return np.polyval(np.polyfit(search.predict(X[on_line]), split.y[on_line], 1), predicted)


def without_the_member(name: str, split: Split) -> np.ndarray:
    with mock.patch.object(_alignment, "_LEAST_ODDS", np.inf):
        return predict_ours(name, split)


FOR_BOTH = {
    "kernel ridge, standardised together": partial(kernel_ridge, standardize_together),
    "kernel ridge, standardised apart": partial(kernel_ridge, standardize_each),
    "kernel ridge, CORAL": partial(kernel_ridge, coral),
    "EA, linear": partial(easy_adapt, linear, 0),
    "EA++, linear": partial(easy_adapt, linear, 1),
    "EA, kernel": partial(easy_adapt, kernel, 0),
    "EA++, kernel": partial(easy_adapt, kernel, 1),
    **{f"{name} without the member": partial(without_the_member, name) for name in OURS},
}
FOR_CLASSES = {
    "EM, one cluster for each class": partial(gaussian_em, 1),
    "EM, three clusters for each class": partial(gaussian_em, 3),
    "label spreading on a graph": spread_on_graph,
}
FOR_NUMBERS = {
    "partial least squares": partial(partial_least_squares, False),
    "partial least squares, slope and offset": partial(partial_least_squares, True),
}
METHODS: dict[str, Any] = FOR_BOTH | FOR_CLASSES | FOR_NUMBERS


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.shift.members", description=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    folder, runs = RESULTS / "shift", []
    for (name, target), seed in tqdm(list(product(TASKS, range(parser.parse_args(argv).seeds)))):
        splits = {n: draw(name, target, seed, n) for n in LABEL_COUNTS}
        kind = "Numbers" if splits[0].is_regression else "Classes"
        methods = [*FOR_BOTH, *(FOR_NUMBERS if splits[0].is_regression else FOR_CLASSES)]
        jobs = {
            "rivals": partial(measure, list(RIVALS), predict_rival),
            "members": partial(measure, methods, lambda method, split: METHODS[method](split)),
            **{ours: partial(measure, [ours], predict_ours) for ours in OURS},
        }
        for part, job in jobs.items():
            found = cached(job, splits, folder, part, target, seed)
            runs += [{"kind": kind, "target": target} | record for record in found]
    losses = pd.DataFrame(runs).pivot_table("loss", ["kind", "labels", "target"], "method")
    ratios = losses[[*METHODS, *OURS]].div(losses[list(RIVALS)].min(axis=1), axis=0)
    table = ratios.groupby(["kind", "labels"]).agg(gmean).T
    table.columns = [f"{kind}, {n_labels}" for kind, n_labels in table.columns]
    table["Worst"] = ratios.max()
    table = table.map("{:.2f}".format).replace("nan", "–").reset_index(names="Method")
    print(write_table(table, "members", folder))


if __name__ == "__main__":
    main()
