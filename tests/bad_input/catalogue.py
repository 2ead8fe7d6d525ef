"""Every public name, with a valid call for the tests to spoil."""

from copy import deepcopy
from functools import cache, partial

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.linear_model import LogisticRegression, Ridge

import easyadapt as ea
from easyadapt import (
    baselines,
    bootstrap,
    bounds,
    datasets,
    labeling,
    linear,
    model_selection,
    pabi,
)

ESTIMATORS = {
    type(model).__name__: model
    for model in (
        ea.EasyAdapt(),
        ea.EasyAdaptPlusPlus(),
        ea.EasyAdaptClassifier(LogisticRegression()),
        ea.EasyAdaptRegressor(Ridge()),
        ea.CoRegularizedClassifier(),
        ea.CoRegularizedRegressor(),
        ea.AutoAdaptClassifier(),
        ea.AutoAdaptRegressor(),
        ea.EnsembleAdaptClassifier(),
        ea.EnsembleAdaptRegressor(),
        ea.CWBPPClassifier(LogisticRegression(), n_rounds=1),
        *(getattr(baselines, name)(LogisticRegression()) for name in baselines.__all__),
    )
}
#: They read and refuse rows with the very code of EasyAdapt, or of Pooled.
ALIKE = {"EasyAdaptPlusPlus", "SourceOnly", "TargetOnly", "Weighted", "LinInt"}
DISTINCT = [name for name in ESTIMATORS if name not in ALIKE]
PREDICTORS = [name for name, model in ESTIMATORS.items() if hasattr(model, "predict")]
#: They take text, gaps and infinity in X, find columns by name, and have no preprocessor.
ON_RAW_TABLES = {"EnsembleAdaptClassifier", "EnsembleAdaptRegressor"}
CLASSIFIERS = [name for name in PREDICTORS if not is_regressor(ESTIMATORS[name])]


def stacked(n_unlabeled=0):
    """12 source rows, 12 labelled target rows and some unlabelled ones; the classes alternate."""
    y = np.arange(24.0 + n_unlabeled) % 2
    X = np.random.default_rng(0).normal(size=(len(y), 3)) + 2 * y[:, None] - 1
    y[24:] = np.nan
    return X, y, np.array(["source"] * 12 + ["target"] * (12 + n_unlabeled), dtype=object)


@cache
def _fit_once(name):
    X, y, domain = stacked()
    return clone(ESTIMATORS[name]).fit(X, y, sample_domain=domain)


def fitted(name):
    """An estimator fitted on ``stacked()``, for the caller to keep or spoil."""
    return deepcopy(_fit_once(name))


def respond(model, X, **metadata):
    return (model.predict if hasattr(model, "predict") else model.transform)(X, **metadata)


def _split(X, y, sample_domain, **options):
    return list(
        model_selection.TargetKFold(**{"n_splits": 2, "shuffle": True} | options).split(
            X, y, sample_domain
        )
    )


def _score(X, y, sample_domain, **options):
    scorer = model_selection.make_domain_scorer(**options)
    return scorer(_without_intercept(), X, y, sample_domain=sample_domain)


def _bound(X, y, sample_domain, **options):
    assumed = {"divergence": 0.2, "eta_source": 0, "nu_source": 0.1, "nu_target": 0.1}
    return bounds.model_bounds(_without_intercept(), X, y, sample_domain, **assumed | options)


@cache
def _without_intercept():
    X, y, domain = stacked()
    return ea.EasyAdaptRegressor(fit_intercept=False).fit(X, y, sample_domain=domain)


_QUICK = {"cv": 2, "methods": ["target only", "pooled"]}
#: Called as function(X, y, sample_domain, **options).
ON_STACKED_ROWS = {
    "duplicate_unlabeled": ea.duplicate_unlabeled,
    "TargetKFold": _split,
    "make_domain_scorer": _score,
    "compare_methods": partial(model_selection.compare_methods, LogisticRegression(), **_QUICK),
    "target_learning_curve": partial(
        model_selection.target_learning_curve, LogisticRegression(), n_labels=[4], **_QUICK
    ),
    "cross_val_predict_target": partial(
        model_selection.cross_val_predict_target, ea.EasyAdaptClassifier(), cv=2
    ),
    "rank_sources": partial(pabi.rank_sources, LogisticRegression(), n_splits=2, n_resamples=20),
    "estimate_target": partial(model_selection.estimate_target, ea.EasyAdaptClassifier()),
    "review_threshold": partial(labeling.review_threshold, ESTIMATORS["EasyAdaptClassifier"]),
    "flag_threshold": partial(
        labeling.flag_threshold, ESTIMATORS["EasyAdaptClassifier"], pos_label=1, recall=0.5
    ),
    "rademacher_complexity": bounds.rademacher_complexity,
    "model_bounds": _bound,
}

_X, _Y, _DOMAIN = stacked()
_BELIEFS = {"prior": [0.5, 0.5], "informed_prior": [0.7, 0.3]}
_GAP = dict.fromkeys(("hypothesis_distance", "mean_source_norm", "divergence"), 0.5)
_GAP |= dict.fromkeys(("eta_source", "nu_source", "nu_target"), 0.1)
_SAMPLE = {"vc_dimension": 10, "n_samples": 10**6}
_TAGS = {"labels": ["B", "O", None], "classes": ["B", "I", "O"]}
#: The other functions, each with valid arguments.
CALLS = {
    ea.stack_domains: {"source": (_X, _Y), "target": (_X, _Y), "unlabeled": _X},
    labeling.suggest_labels: {"model": fitted("EasyAdaptClassifier"), "X": _X, "n": 2},
    linear.parameters_from_lambdas: {"y": _Y, "sample_domain": _DOMAIN},
    bounds.proxy_a_distance: {"X_a": _X[:12], "X_b": _X[12:]},
    bounds.rademacher_complexity_from_blocks: {name: [[1.0]] for name in "ABDEF"},
    bounds.generalization_bound: {"empirical_error": 0.1, "complexity": 0.5, "n_samples": 100},
    bounds.domain_gap_bound: _GAP,
    bounds.adaptation_bound: _GAP
    | dict.fromkeys(("source_error", "target_error", "source_complexity", "target_complexity"), 0.1)
    | {"n_source": 100, "n_target": 10},
    pabi.assignment_constraint: {"n_agents": 3, "n_tasks": 5},
    pabi.bio_constraint: {"length": 5, "n_types": 2},
    pabi.coarse_labels: {"group_rates": [0.4, 0.6], "group_sizes": [2, 3], "n_labels": 5},
    pabi.concept_probabilities: {"predictions": [[0, 1], [1, 1]], "weights": [0.4, 0.6]},
    pabi.weighted_error_bias: {"best_joint_error": 0.1, "disagreement_gap": 0.1},
    pabi.counting_form: {"n_remaining": 8, "n_concepts": 64},
    pabi.cross_domain: {"source_error": 0.1, "target_error": 0.26, "n_labels": 2},
    pabi.cross_sentence_constraint: {
        "probability": 0.9,
        "n_labels": 2,
        "n_slots": 8,
        "n_groups": 2,
    },
    pabi.detection_labels: {"outside_rate": 0.8, "n_types": 4},
    pabi.entropy_form: _BELIEFS,
    pabi.error_lower_bound: _SAMPLE,
    pabi.finite_signal: {"score": 0.5, "n_covered": 1, "n_inputs": 4},
    pabi.joint_training_bound: _SAMPLE | {"target_share": 0.1, "noise_rate": 0.1},
    pabi.kgram_uniqueness: {"tokens": [["a", "b"]], "labels": [["X", "O"]], "k": 1},
    pabi.kl_form: _BELIEFS | {"gold": [1.0, 0.0]},
    pabi.mutual_information: {"joint": [[40.0, 10.0], [20.0, 30.0]]},
    pabi.noisy_labels: {"noise_rate": 0.2, "n_labels": 3},
    pabi.partial_bio_labels: {"tags": [["B-PER", None, "O"]], "n_types": 1},
    pabi.partial_labels: {"unlabeled_rate": 0.4},
    pabi.partial_noisy_labels: {"unlabeled_rate": 0.4, "noise_rate": 0.2, "n_labels": 3},
    pabi.ranking_constraint: {"n_items": 4},
    pabi.weighted_error_deviation: _SAMPLE | {"target_share": 0.1},
    bootstrap.partial_prior: _TAGS,
    bootstrap.noisy_prior: _TAGS | {"noise_rate": 0.2},
    bootstrap.detection_prior: _TAGS,
    bootstrap.coarse_prior: {"labels": ["pet"], "coarse_of": {"cat": "pet", "oak": "tree"}},
    bootstrap.kgram_prior: _TAGS | {"tokens": ["a", "b", "a"], "sequence_id": [0, 0, 1]},
    bootstrap.decode_bio: {
        "probabilities": [[0.4, 0.0, 0.6], [0.1, 0.8, 0.1]],
        "classes": ["B", "I", "O"],
        "sequence_id": [0, 0],
    },
    datasets.make_reviews: {"n_samples": 4},
    datasets.make_shifted_domains: {"n_source": 8, "n_target": 4, "n_unlabeled": 4},
}

FETCHERS = {
    "fetch_amazon_reviews": partial(datasets.fetch_amazon_reviews, "books"),
    "fetch_office_caltech": datasets.fetch_office_caltech,
    "fetch_schools": datasets.fetch_schools,
    "fetch_wine_quality": datasets.fetch_wine_quality,
}
READERS = ["read_processed_reviews", "read_raw_reviews"]
#: Given bad input beside their other tests.
ELSEWHERE = ["SentenceEncoder", "column_shifts", "explain", "obstacle_to_copies"]
ELSEWHERE += ["ModelAdaptClassifier", "ModelAdaptRegressor"]  # they take one domain, and no label
ON_DASK = ["fit", "predict"]
#: Results, and drawings of results: the library builds them from input that it has checked.
TAKE_NO_DATA = [
    "Bound",
    "ClassComplexity",
    "ColumnShift",
    "ColumnShiftDisplay",
    "ColumnShifts",
    "Complexity",
    "FlagThreshold",
    "FlagThresholdDisplay",
    "MethodComparison",
    "MethodComparisonDisplay",
    "MethodScore",
    "ModelBounds",
    "ReviewThreshold",
    "ReviewThresholdDisplay",
    "SourceRanking",
    "SourceScore",
    "TargetEstimate",
    "TargetLearningCurve",
    "TargetLearningCurveDisplay",
    "TopFeaturesDisplay",
]
