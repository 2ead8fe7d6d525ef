"""Does rank_sources order the sources as EA's test accuracy does? With rivals and hard cases."""

import argparse
import warnings
from collections.abc import Sequence
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import spearmanr
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.svm import LinearSVC

from benchmarks._common import (
    RESULTS,
    format_mean,
    make_vectorizer,
    parallel_map,
    result_path,
    write_table,
)
from easyadapt import EasyAdaptClassifier, stack_domains
from easyadapt.datasets import fetch_amazon_reviews, fetch_office_caltech
from easyadapt.datasets._amazon import DOMAINS
from easyadapt.datasets._download import find_data_home
from easyadapt.datasets._repeats import find_originals
from easyadapt.model_selection import TargetKFold
from easyadapt.pabi import rank_sources

Sample = tuple[np.ndarray, np.ndarray]

SUITES = {
    "fdu": DOMAINS["fdu"],
    "hatn": DOMAINS["hatn"],
    "office": ("amazon", "caltech", "dslr", "webcam"),
}
TITLES = {"fdu": "FDU", "media": "FDU media", "hatn": "HATN", "office": "Office-Caltech"}
#: The four FDU domains that differ least. Their case reuses the runs of all seven.
MEDIA = ("books", "dvd", "music", "video")
N_SOURCE = 1500
#: Labelled and unlabelled target rows. The smallest image domain has 157 rows in all.
N_TARGET = {"fdu": (200, 300), "hatn": (200, 300), "office": (50, 0)}
#: Each forecast's column, and its sign so that more is better.
FORECASTS = {
    "`score`": ("score", 1),
    "transfer error": ("target_error", -1),
    "A-distance": ("a_distance", -1),
    "raw `pabi`": ("pabi", 1),
    "EA, cross-validated": ("ea_validation", 1),
}


class RepeatedTerms(TransformerMixin, BaseEstimator):
    """``min_df=2`` for a matrix of counts, so that no fit has to tokenise the reviews again."""

    def fit(self, X: Any, y: Any = None) -> "RepeatedTerms":
        self.columns_ = np.flatnonzero(X.getnnz(axis=0) >= 2)
        return self

    def transform(self, X: Any) -> Any:
        return X[:, self.columns_]


@cache
def load(suite: str, home: Path) -> tuple[dict[str, Sample], Pipeline]:
    """Each domain's rows, and the classifier. No review occurs twice, in or across domains."""
    if suite == "office":
        images = fetch_office_caltech(data_home=home)
        X, y, domains = images.data, images.target, images.sample_domain
        model = make_pipeline(Normalizer("l1"), StandardScaler(), RidgeClassifier(alpha=1000))
    else:
        parts = [
            fetch_amazon_reviews(name, edition=suite, data_home=home) for name in SUITES[suite]
        ]
        texts = [text for part in parts for text in part.data]
        kept = find_originals(texts)
        y = np.concatenate([part.target for part in parts])[kept]
        domains = np.repeat(SUITES[suite], [len(part.target) for part in parts])[kept]
        # A term that occurs once in all is in no training set's vocabulary, so nothing leaks here.
        counter = CountVectorizer(analyzer=make_vectorizer().build_analyzer(), min_df=2)
        X = counter.fit_transform(texts)[kept]
        model = make_pipeline(
            RepeatedTerms(), TfidfTransformer(sublinear_tf=True), LinearSVC(random_state=0)
        )
    return {name: (X[domains == name], y[domains == name]) for name in SUITES[suite]}, model


def measure(suite: str, target: str, seed: int, home: Path) -> pd.DataFrame:
    """Rank the sources of one target, then train EA on each to see which was best."""
    domains, model = load(suite, home)
    sources = dict(domains)
    X, y = sources.pop(target)
    rng = np.random.default_rng([seed, SUITES[suite].index(target)])
    gold, pool, test = np.split(rng.permutation(len(y)), np.cumsum(N_TARGET[suite]))
    for name, (X_source, y_source) in sources.items():
        drawn = rng.permutation(len(y_source))[:N_SOURCE]
        sources[name] = X_source[drawn], y_source[drawn]
    labeled = X[gold], y[gold]
    stacked = stack_domains(source=sources, target=labeled, unlabeled=X[pool])
    with warnings.catch_warnings():
        # Fifty images drawn at random often miss one of the ten classes.
        warnings.filterwarnings("ignore", "The labelled target rows lack")
        runs = pd.DataFrame(rank_sources(model, *stacked))
        runs[["ea_validation", "ea_test"]] = [
            ea_accuracies(model, sources[name], labeled, (X[test], y[test]))
            for name in runs["domain"]
        ]
    return runs.assign(suite=suite, target=target, seed=seed)


def ea_accuracies(
    model: Pipeline, source: Sample, labeled: Sample, test: Sample
) -> tuple[float, float]:
    """EA's accuracy, cross-validated on the labelled target rows and on the test rows."""
    X, y, sample_domain = stack_domains(source=source, target=labeled)
    features = clone(model[:-1])
    X = features.fit_transform(X)
    ea = EasyAdaptClassifier(model[-1], unlabeled_weight=0)
    folds = TargetKFold(5).split(X, y, groups=sample_domain)
    validation = cross_val_score(ea, X, y, cv=folds, params={"sample_domain": sample_domain})
    ea.fit(X, y, sample_domain=sample_domain)
    return float(validation.mean()), ea.score(features.transform(test[0]), test[1])


def judge_forecast(ranking: pd.DataFrame, column: str, sign: int) -> dict[str, float]:
    """Spearman's correlation with EA's accuracy, and the points lost by taking the top source."""
    forecast, accuracy = sign * ranking[column].round(12), ranking["ea_test"]
    has_order = forecast.nunique() > 1 and accuracy.nunique() > 1
    return {
        "spearman": spearmanr(forecast, accuracy).statistic if has_order else 0.0,
        "loss": 100 * (accuracy.max() - accuracy[forecast == forecast.max()].mean()),
    }


def forecast_table(cases: dict[str, pd.DataFrame], figure: str) -> pd.DataFrame:
    """The mean over targets, with its standard error over seeds."""
    table = {"Forecast": list(FORECASTS)}
    for title, runs in cases.items():
        table[title] = []
        for column, sign in FORECASTS.values():
            by_seed = [
                np.mean([judge_forecast(r, column, sign)[figure] for _, r in run.groupby("target")])
                for _, run in runs.groupby("seed")
            ]
            table[title].append(format_mean(by_seed, 2))
    return pd.DataFrame(table)


def judge_doubt(runs: pd.DataFrame) -> dict[str, str]:
    """How often the ranking claims to be sure, and how often EA's accuracy bears it out."""
    sure_orders, pairs, bests = [], [], []
    for _, ranking in runs.groupby(["target", "seed"]):
        records: list[Any] = list(ranking.itertuples())
        sure = [(a, b, b.domain not in a.tied_with) for a, b in combinations(records, 2)]
        pairs += [(is_sure, a.ea_test > b.ea_test) for a, b, is_sure in sure]
        sure_orders.append(all(is_sure for *_, is_sure in sure))
        best_is_sure = all(is_sure for a, _, is_sure in sure if a is records[0])
        bests.append((best_is_sure, records[0].ea_test == ranking["ea_test"].max()))
    counts = {
        "Whole order called sure": sure_orders,
        "Best source called sure": [is_sure for is_sure, _ in bests],
        "... and best for EA": [right for is_sure, right in bests if is_sure],
        "Pairs told apart": [is_sure for is_sure, _ in pairs],
        "... and in EA's order": [right for is_sure, right in pairs if is_sure],
        "Tied pairs in EA's order": [right for is_sure, right in pairs if not is_sure],
        "Raw `pabi` clipped": runs["clipped"].tolist(),
    }
    spread = runs.groupby(["target", "seed"])["ea_test"].agg(np.ptp).mean()
    return {
        "EA, best minus worst source": f"{100 * spread:.1f} points",
        **{name: f"{sum(flags)} of {len(flags)}" for name, flags in counts.items()},
    }


def draw(runs: pd.DataFrame) -> Figure:
    """One panel per target, from the first seed: what a user would see, against the outcome."""
    targets = runs[runs["seed"] == 0].groupby("target")
    figure = Figure(figsize=(11, 5.6), layout="constrained")
    panels = figure.subplots(2, 4, sharex=True).ravel()
    colors = {name: f"C{position}" for position, name in enumerate(SUITES["fdu"])}
    handles = {}
    for panel, (target, ranking) in zip(panels, targets, strict=False):
        for source in ranking.itertuples():
            interval = [[source.score - source.low], [source.high - source.score]]
            handles[source.domain] = panel.errorbar(
                source.score, 100 * source.ea_test, xerr=interval, fmt="o", c=colors[source.domain]
            )
        correlation = judge_forecast(ranking, "score", 1)["spearman"]
        panel.set_title(f"{target} (Spearman {correlation:.2f})", fontsize=10)
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelbottom=True)
        panel.locator_params(axis="y", integer=True)
    panels[-1].axis("off")
    names = sorted(handles)
    panels[-1].legend(
        [handles[n] for n in names], names, title="Source", loc="center", frameon=False
    )
    figure.supxlabel("Score from 200 target labels, with its 95% interval", fontsize=11)
    figure.supylabel("EA's test accuracy on the target (%)", fontsize=11)
    return figure


def report(runs: pd.DataFrame, folder: Path) -> None:
    media = runs[(runs["suite"] == "fdu") & runs[["target", "domain"]].isin(MEDIA).all(axis=1)]
    suites = dict(list(runs.groupby("suite"))) | {"media": media}
    cases = {title: suites[name] for name, title in TITLES.items() if len(suites.get(name, ()))}
    doubt = pd.DataFrame({title: judge_doubt(case) for title, case in cases.items()})
    tables = {
        "spearman": forecast_table(cases, "spearman"),
        "loss": forecast_table(cases, "loss"),
        "doubt": doubt.reset_index(names="Over all targets and seeds"),
    }
    for name, table in tables.items():
        print(f"\n{name}\n{write_table(table, f'source_ranking_{name}', folder)}")
    if "fdu" in suites:
        draw(suites["fdu"]).savefig(result_path("source_ranking.png", folder), dpi=110)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.source_ranking", description=__doc__
    )
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--seeds", type=int, default=5, help="splits of each target (default: 5)")
    parser.add_argument("--jobs", type=int, default=-1, help="processes (default: all cores)")
    parser.add_argument("--data-home", type=Path, help="the cache (default: $EASYADAPT_DATA)")
    parser.add_argument("--output", type=Path, default=RESULTS, help="the folder for the results")
    options = parser.parse_args(argv)
    if options.seeds < 1:
        parser.error("--seeds must be at least 1")

    tasks = [
        (suite, target, seed, find_data_home(options.data_home))
        for suite in dict.fromkeys(options.suites)
        for target in SUITES[suite]
        for seed in range(options.seeds)
    ]
    results = parallel_map(measure, tasks, n_jobs=options.jobs, description="Rankings")
    runs = pd.concat(results, ignore_index=True)
    runs.to_csv(result_path("source_ranking.csv", options.output), index=False)
    report(runs, options.output)


if __name__ == "__main__":
    main()
