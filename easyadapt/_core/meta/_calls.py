"""Fitting and asking any estimator, with metadata routing on or off."""

from contextlib import ExitStack
from copy import copy
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import accuracy_score, check_scoring, r2_score
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import validate_data

from easyadapt._core._checks import check_sample_weight
from easyadapt._core._containers import as_array, as_rows, count_rows, take_rows
from easyadapt._core._domains import factorize_domains
from easyadapt._core._labels import find_labeled, read_labels
from easyadapt._core.meta._learners import (
    column_parameters,
    counts_classes,
    fit_booster,
    prepare_rows,
    searched_values,
    stops_early,
)
from easyadapt._core.meta._parts import (
    convention_of,
    final_step,
    find_parameters,
    fitted_steps,
    is_from_sklearn,
    is_search,
    library_of,
    members_of,
    parts_of,
    predictors_in,
    reads_domains,
    steps_of,
    takes,
    takes_domains,
    takes_keywords,
    takes_unlabeled,
    takes_weights,
    task_of,
    unfitted_copy,
)
from easyadapt._core.meta._stand_ins import (
    frozen_steps_taking_domains,
    give_stand_ins,
    remove_stand_ins,
)

_STACKS = (StackingClassifier, StackingRegressor)
#: They hand the keywords of ``fit`` to their member even with routing off.
_FORWARDERS = (CalibratedClassifierCV, TransformedTargetRegressor)
#: They pick rows of ``X`` for their members and never read them, so row numbers will do.
_DISPATCHERS = (
    *_STACKS,
    *_FORWARDERS,
    VotingClassifier,
    VotingRegressor,
    FixedThresholdClassifier,
    TunedThresholdClassifierCV,
    OneVsRestClassifier,
    OneVsOneClassifier,
    OutputCodeClassifier,
)

#: Rows of no weight that stand for a lacking class: one for each fold of an inner search.
_N_FILLERS = 5


def fit_model(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    sample_domain: Any = None,
    sample_weight: Any = None,
    **more: Any,
) -> Any:
    """Fit in place. Weights go to learners, and the rest to each part that takes it.

    ``more`` may hold ``chosen``, ``groups``, ``times`` and ``weak_labels``.
    """
    last = final_step(estimator)
    if sample_weight is not None and np.all(np.asarray(sample_weight) == 1):
        sample_weight = None
    if sample_weight is not None and not takes_weights(last):
        raise ValueError(
            f"{_weightless_part(last)}.fit takes no sample_weight, but these rows have unequal "
            "weights. Use a learner that takes weights, or leave every weight at 1."
        )
    given = {"sample_domain": sample_domain, "sample_weight": sample_weight, **more}
    metadata = {name: value for name, value in given.items() if value is not None}
    # Addressing steps by name needs no set_fit_request calls on the user's objects.
    with config_context(enable_metadata_routing=False), ExitStack() as undo:
        of_folds = {k: metadata[k] for k in ("chosen", "groups", "times") if k in metadata}
        if of_folds and is_search(last) and _splitter_takes(last, "chosen"):
            undo.callback(setattr, last, "cv", last.cv)  # a search passes it only the groups
            last.cv = list(last.cv.split(X, y, sample_domain=sample_domain, **of_folds))
        is_booster = library_of(last) and (
            last is estimator or stops_early(last) or column_parameters(last)
        )
        if _needs_stand_ins(last, metadata) or (is_booster and _only_transforms(estimator)):
            for step in steps_of(estimator)[:-1]:
                if takes_domains(step):
                    fit_model(step, X, y, sample_domain=sample_domain)
                    X = call_model(step, "transform", X, sample_domain)
                else:  # fit_transform, in which a target encoder hides each row's own label
                    X = make_pipeline(step).fit_transform(X, y)
            if is_booster:
                fit_booster(last, X, y, sample_weight)
            else:
                _fit_on_row_numbers(last, as_rows(X), y, metadata)
            return estimator
        if sample_domain is not None and takes_domains(estimator) and not reads_domains(estimator):
            undo.enter_context(frozen_steps_taking_domains(estimator, call_model))
        if sample_domain is not None and _needs_routing(estimator):
            wanted = {name for name in metadata if _is_wanted(estimator, name)}
            with config_context(enable_metadata_routing=True):
                estimator.fit(X, y, **{name: metadata[name] for name in wanted})
        else:
            keywords = {key: metadata[name] for name in metadata for key in _keys(estimator, name)}
            estimator.fit(X, y, **keywords)
    return estimator


def choose_method(model: Any, for_classes: bool) -> str | None:
    """The most informative way to predict that a model has."""
    # XGBoost's Booster.predict would take only its private matrix.
    names = ["predict_proba", "decision_function"] * for_classes + ["inplace_predict", "predict"]
    return next((name for name in names if hasattr(model, name)), None)


def call_model(estimator: BaseEstimator, method: str, X: Any, sample_domain: Any = None) -> Any:
    """Call a prediction method or ``transform``; domains go to each part that takes them."""
    *transformers, last = fitted_steps(estimator)
    is_booster = library_of(last) and _only_transforms(estimator)
    if not is_booster and (sample_domain is None or not takes_domains(estimator)):
        return _as_vector(getattr(estimator, method)(X), method)
    for step in transformers:
        X = call_model(step, "transform", X, sample_domain)
    if reads_domains(last):
        return getattr(last, method)(X, sample_domain=sample_domain)
    if is_booster:
        X = prepare_rows(last, X)
    elif readers := list(filter(takes_domains, members_of(last))):
        last = give_stand_ins(copy(last), readers, partial(call_model, sample_domain=sample_domain))
    with config_context(enable_metadata_routing=False):
        return _as_vector(getattr(last, method)(X), method)


def _as_vector(response: Any, method: str) -> Any:
    """CatBoost predicts three or more classes as a column."""
    is_column = isinstance(response, np.ndarray) and response.shape[1:] == (1,)
    return response[:, 0] if method == "predict" and is_column else response


def _only_transforms(estimator: BaseEstimator) -> bool:
    """Whether its steps can be run one by one, which a resampler's cannot."""
    return all(hasattr(step, "transform") for step in fitted_steps(estimator)[:-1])


def call_for_classes(
    model: BaseEstimator, method: str, X: Any, classes: np.ndarray, sample_domain: Any = None
) -> np.ndarray:
    """``call_model``, with a column for each of ``classes`` even if the model has others."""
    if method == "predict" or np.array_equal(model.classes_, classes):
        return call_model(model, method, X, sample_domain)
    if method == "predict_log_proba":
        with np.errstate(divide="ignore"):
            return np.log(call_for_classes(model, "predict_proba", X, classes, sample_domain))
    known, columns = np.nonzero(classes[:, None] == np.asarray(model.classes_))
    if len(model.classes_) == 1:
        seen = np.ones((count_rows(X), 1))
    else:
        seen = call_model(model, method, X, sample_domain)
        seen = seen if seen.ndim == 2 else np.column_stack([-seen, seen])
    # An unseen class scores below all others, but finitely, so that scores can be mixed.
    lowest = np.minimum(seen.min(axis=1, keepdims=True), 0) - 1
    scores = np.zeros((len(seen), len(classes))) + (method != "predict_proba") * lowest
    scores[:, known] = seen[:, columns]
    return scores[:, 1] if method == "decision_function" and len(classes) == 2 else scores


def _splitter_takes(holder: BaseEstimator, name: str) -> bool:
    cv: Any = getattr(holder, "cv", None)
    return hasattr(cv, "get_n_splits") and takes(cv.split, name)


def _weightless_part(estimator: BaseEstimator) -> str:
    lacking = [part for part in predictors_in(estimator) if not takes_weights(part)]
    return _weightless_part(final_step(lacking[0])) if lacking else type(estimator).__name__


def _is_wanted(estimator: BaseEstimator, name: str) -> bool:
    if name == "sample_weight":
        return not isinstance(estimator, FrozenEstimator)
    return any(takes(part.fit, name) for part in parts_of(estimator, frozen=False))


def _keys(estimator: BaseEstimator, name: str) -> list[str]:
    """The keywords of ``fit`` that carry some metadata to where it is used, with routing off."""
    if isinstance(estimator, Pipeline):
        steps = estimator.steps[-1:] if name == "sample_weight" else estimator.steps
        return [f"{at}__{key}" for at, step in steps if steps_of(step) for key in _keys(step, name)]
    if is_search(estimator):
        splits = name == "groups" or (name == "sample_domain" and _splitter_takes(estimator, name))
        return _keys(estimator.estimator, name) + ["groups"] * splits
    if takes(estimator.fit, name):
        return [name]
    if not (takes_keywords(estimator) and _is_wanted(estimator, name)):
        return []
    if isinstance(estimator, _FORWARDERS) and (members := predictors_in(estimator)):
        return _keys(members[0], name)
    # With routing off, scikit-learn's meta-estimators refuse most keywords.
    return [name] if name == "sample_weight" or not is_from_sklearn(estimator) else []


def _needs_stand_ins(estimator: BaseEstimator, metadata: dict[str, Any]) -> bool:
    if getattr(estimator, "passthrough", False) or _splitter_takes(estimator, "sample_domain"):
        return False  # it reads X
    if not isinstance(estimator, _DISPATCHERS):
        return is_search(estimator) and _holds_awkward_booster(estimator)
    members = predictors_in(estimator)
    wants_domains = "sample_domain" in metadata and any(map(takes_domains, members))
    wants_weights = "sample_weight" in metadata and members and all(map(takes_weights, members))
    return bool(wants_domains or wants_weights) or _holds_awkward_booster(estimator)


def _holds_awkward_booster(estimator: BaseEstimator) -> bool:
    """Whether a booster in it needs validation rows, or is a CatBoost that ``clone`` refuses."""
    is_searched = any("early_stopping" in name for name in searched_values(estimator))
    for part in filter(library_of, parts_of(estimator, frozen=False)):
        has_list = any(isinstance(value, list | dict) for value in part.get_params().values())
        if is_searched or stops_early(part) or (has_list and library_of(part) == "catboost"):
            return True
    return False


def _needs_routing(estimator: BaseEstimator) -> bool:
    """Whether only metadata routing reaches the parts that read domains."""
    if isinstance(estimator, Pipeline):
        return sum(map(_needs_routing, steps_of(estimator))) > 0  # ask all: any may refuse
    if is_search(estimator):
        return _needs_routing(estimator.estimator)
    if reads_domains(estimator) or not _is_wanted(estimator, "sample_domain"):
        return False
    if getattr(convention_of(estimator), "domain_column", None) is not None:
        return False
    if hasattr(estimator, "cv"):
        # Held-out rows are predicted as target rows, which is right with a TargetKFold alone.
        if isinstance(estimator, _STACKS) or not _splitter_takes(estimator, "sample_domain"):
            raise ValueError(
                f"Here {type(estimator).__name__} cannot pass sample_domain to its members for "
                "the rows that it holds out. Put the domains in X, and set domain_column=."
            )
        return True
    is_router = is_from_sklearn(estimator) and takes_keywords(estimator)
    return is_router and not isinstance(estimator, _FORWARDERS)


def _fit_on_row_numbers(holder: BaseEstimator, X: Any, y: Any, metadata: dict[str, Any]) -> None:
    """Fit a meta-estimator on the numbers of the labelled rows, which its members look up."""
    n_rows, task = count_rows(X), task_of(holder)
    marker = getattr(convention_of(holder), "unlabeled_label", None)
    takes_matrix = isinstance(holder, OneVsRestClassifier)
    labeled, labels = read_labels(y, n_rows, task, marker, multi_label=takes_matrix)
    numbers, unlabeled = np.flatnonzero(labeled), np.flatnonzero(~labeled)
    cv, order = getattr(holder, "cv", None), np.arange(len(numbers))
    if len(unlabeled) and isinstance(cv, list | tuple):
        raise ValueError("With unlabelled rows, give cv as a number or a splitter, not a list.")
    per_row = {name: as_array(value) for name, value in metadata.items()}
    if "sample_weight" in per_row:
        per_row["sample_weight"] = check_sample_weight(per_row["sample_weight"], n_rows)
    if "sample_domain" in per_row:
        names, codes = factorize_domains(per_row["sample_domain"], n_rows)
        per_row["sample_domain"] = np.array(names)[codes]
        if cv is None or isinstance(cv, int):  # unshuffled folds would hold out whole domains
            order = _interleave(codes[labeled])

    def learn(member: BaseEstimator, rows: Any, y: ArrayLike) -> None:
        rows = np.ravel(rows).astype(np.intp)
        if len(unlabeled) and takes_unlabeled(member):
            rows, y = np.r_[rows, unlabeled], np.r_[np.asarray(y, object), [None] * len(unlabeled)]
        fit_model(member, take_rows(X, rows), y, **{k: v[rows] for k, v in per_row.items()})

    def respond(member: BaseEstimator, method: str, rows: Any, *y: Any) -> Any:
        rows, domains = np.ravel(rows).astype(np.intp), per_row.get("sample_domain")
        if method == "score":
            metric = accuracy_score if task == "classification" else r2_score
            return metric(*y, respond(member, "predict", rows))
        domains = None if domains is None else domains[rows]
        return call_model(member, method, take_rows(X, rows), domains)

    given = {}
    if isinstance(holder, (CalibratedClassifierCV, *_STACKS)) and "sample_weight" in per_row:
        given["sample_weight"] = per_row["sample_weight"][numbers[order]]
    give_stand_ins(holder, predictors_in(holder), respond, learn)
    try:
        holder.fit(numbers[order, None], labels[order], **given)
    finally:
        remove_stand_ins(holder)
    if is_search(holder) and holder.scoring is None:  # its scorer holds the stand-in
        holder.scorer_ = check_scoring(holder.estimator)
    # The holder, and the stub for a label that never varies, have counted the column of numbers.
    for part in holder, *(holder.estimators_ if takes_matrix else ()):
        if "n_features_in_" in vars(part) and (part is holder or not hasattr(part, "score")):
            del part.n_features_in_
            validate_data(part, X, skip_check_array=True)


def _interleave(codes: np.ndarray) -> np.ndarray:
    """An order in which the rows of each domain are spread evenly."""
    grouped, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
    ranks = np.arange(len(codes)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return grouped[np.argsort((ranks + 0.5) / sizes[codes[grouped]], kind="stable")]


class NumberedClassifier(ClassifierMixin, BaseEstimator):
    """Shows ``estimator`` each class as its position in ``classes_``, which XGBoost requires."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: np.ndarray, sample_domain: Any = None, **metadata: Any) -> Any:
        labeled = find_labeled(y)
        self.classes_, codes = np.unique(y[labeled].tolist(), return_inverse=True)
        numbers = np.zeros(len(y), int) if labeled.all() else np.full(len(y), np.nan)
        numbers[labeled] = codes
        self.estimator_ = unfitted_copy(self.estimator)
        fit_model(self.estimator_, X, numbers, sample_domain=sample_domain, **metadata)
        return self

    def predict(self, X: Any, sample_domain: Any = None) -> np.ndarray:
        return self.classes_[call_model(self.estimator_, "predict", X, sample_domain).astype(int)]

    def predict_proba(self, X: Any, sample_domain: Any = None) -> np.ndarray:
        return call_model(self.estimator_, "predict_proba", X, sample_domain)

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    def decision_function(self, X: Any, sample_domain: Any = None) -> np.ndarray:
        return call_model(self.estimator_, "decision_function", X, sample_domain)


def fit_classifier(learner: Any, X: Any, y: np.ndarray, classes: Any = (), **metadata: Any) -> Any:
    """Fit a clone to the labels as they are or, if it refuses them, to their numbers.

    ``classes`` are those that the learner's parameters were written for. ``y`` may lack some.
    """
    model, present = unfitted_copy(learner), set(y[find_labeled(y)].tolist())
    is_present = np.array([name in present for name in classes], dtype=bool)
    if not is_present.all():
        if any(map(counts_classes, parts_of(model, frozen=False))) and takes_weights(model):
            X, y, metadata = _with_fillers(X, y, np.asarray(classes)[~is_present], metadata)
        else:
            _forget_classes(model, np.asarray(classes), is_present)
    try:
        return fit_model(model, X, y, **metadata)
    except (ValueError, AttributeError):  # the second is XGBoost's, under NumPy 1.24
        present = set(y[find_labeled(y)].tolist())
        numbers = range(len(present))
        # Parameters that name classes would come to mean other ones.
        names = "class_weight", "class_weights", "constant", "unlabeled_label"
        values = [value for name in names for value in find_parameters(learner, name).values()]
        if present == set(numbers) or any(isinstance(v, dict) or v in numbers for v in values):
            raise
    return NumberedClassifier(learner).fit(X, y, **metadata)


def _with_fillers(X: Any, y: np.ndarray, lacking: np.ndarray, metadata: dict[str, Any]) -> Any:
    """Add rows without weight for the ``lacking`` classes, so that a booster finds them all."""
    labels = np.repeat(lacking, _N_FILLERS)
    rows = np.r_[np.arange(len(y)), np.resize(np.arange(len(y)), len(labels))]
    metadata = {name: values[rows] for name, values in metadata.items() if values is not None}
    weights = metadata.get("sample_weight", 1.0) * (np.arange(len(rows)) < len(y))
    return take_rows(as_rows(X), rows), np.r_[y, labels], metadata | {"sample_weight": weights}


def _forget_classes(model: Any, classes: np.ndarray, is_present: np.ndarray) -> None:
    """Take the classes that ``y`` lacks out of class weights and priors, in place."""
    lacking = set(classes[~is_present].tolist())
    for key, value in model.get_params().items():
        name = key.rpartition("__")[2]
        if name == "class_weight" and isinstance(value, dict):
            model.set_params(**{key: {k: v for k, v in value.items() if k not in lacking}})
        elif name in ("priors", "class_prior") and np.shape(value) == classes.shape:
            kept = np.asarray(value)[is_present]
            model.set_params(**{key: kept / kept.sum()})
