"""What an estimator holds and what it takes. Copying it with other parameters."""

import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer, TargetEncoder
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from easyadapt._core._checks import list_values
from easyadapt._core._containers import as_rows, count_rows
from easyadapt._core._domains import TARGET, Domain, factorize_domains

#: Where meta-estimators keep their fitted members.
_FITTED_MEMBERS = ("best_estimator_", "estimators_", "estimator_", "regressor_", "transformers_")


def is_estimator(thing: object) -> bool:
    """Whether it is an instance that scikit-learn can ask for its tags."""
    return hasattr(thing, "__sklearn_tags__") and not isinstance(thing, type)


def library_of(estimator: Any) -> str:
    """The boosting library that an estimator or its base class is from; else an empty string."""
    libraries = (kind.__module__.partition(".")[0] for kind in type(estimator).__mro__)
    found = (name for name in libraries if name in ("catboost", "lightgbm", "xgboost"))
    return next(found, "") if hasattr(estimator, "fit") else ""


def task_of(estimator: BaseEstimator) -> str:
    return "classification" if is_classifier(estimator) else "regression"


def check_predictor(name: str, estimator: BaseEstimator) -> None:
    last = final_step(estimator)
    if not (is_estimator(last) and (is_classifier(last) or is_regressor(last))):
        raise ValueError(
            f"{name} must be a scikit-learn classifier or regressor, or a Pipeline that ends in "
            f"one; got {estimator!r:.100}."
        )


def is_search(estimator: BaseEstimator) -> bool:
    return {"estimator", "cv", "refit", "error_score"}.issubset(getattr(estimator, "__dict__", ()))


def steps_of(estimator: BaseEstimator) -> list[BaseEstimator]:
    """The active steps of a (nested) Pipeline; anything else is its own single step."""
    if isinstance(estimator, Pipeline):
        return [part for _, step in estimator.steps for part in steps_of(step)]
    return [] if estimator is None or estimator == "passthrough" else [estimator]


def fitted_steps(estimator: BaseEstimator) -> list[BaseEstimator]:
    """Like ``steps_of``, with frozen models and fitted searches replaced by what they hold."""
    steps = []
    for step in steps_of(estimator):
        if isinstance(step, FrozenEstimator):
            steps += fitted_steps(step.estimator)
        elif hasattr(step, "best_estimator_"):
            steps += fitted_steps(step.best_estimator_)
        else:
            steps.append(step)
    return steps


def final_step(estimator: BaseEstimator) -> BaseEstimator:
    """The estimator itself, or the last step of a (nested) Pipeline."""
    while isinstance(estimator, Pipeline):
        estimator = estimator[-1]
    return estimator


def members_of(estimator: BaseEstimator) -> list[BaseEstimator]:
    """The estimators directly inside another; the fitted ones, if it has been fitted."""
    state = getattr(estimator, "__dict__", {})
    if "calibrated_classifiers_" in state:
        return [pair.estimator for pair in state["calibrated_classifiers_"]]
    parameters = estimator.get_params(deep=False) if hasattr(estimator, "get_params") else {}
    parameters.pop("source_model", None)  # it only ever predicts, and is never configured
    if reads_domains(estimator):
        parameters.pop("estimators", None)  # EnsembleAdapt gives each whatever it takes
    given = list(_estimators_in(list(parameters.values())))
    fitted = next((state[name] for name in _FITTED_MEMBERS if name in state), None)
    return (given and list(_estimators_in(fitted))) or given


def parts_of(estimator: BaseEstimator, *, frozen: bool = True) -> Iterator[BaseEstimator]:
    """The estimator and all inside it. Leave out the ``frozen`` parts before changing any."""
    if frozen or not isinstance(estimator, FrozenEstimator):
        yield estimator
        for member in members_of(estimator):
            yield from parts_of(member, frozen=frozen)


def _estimators_in(value: Any) -> Iterator[BaseEstimator]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _estimators_in(item)
    elif hasattr(value, "fit") and not isinstance(value, type):
        yield value


def takes(method: Callable[..., Any], argument: str) -> bool:
    return argument in inspect.signature(method).parameters


def reads_domains(estimator: BaseEstimator) -> bool:
    """Whether the estimator itself, not a part of it, follows the data convention."""
    return hasattr(estimator, "fit") and takes(estimator.fit, "sample_domain")


def convention_of(estimator: BaseEstimator) -> Any:
    """The first part of an estimator that reads domains, frozen or not; else ``None``."""
    return next(filter(reads_domains, parts_of(estimator)), None)


def takes_domains(estimator: BaseEstimator) -> bool:
    """Whether any part of the estimator follows the data convention."""
    return convention_of(estimator) is not None


def tunes_itself(estimator: BaseEstimator) -> bool:
    """Whether it is or holds one of the self-tuning estimators, which make their own features."""
    return any("auto" in getattr(part, "_method_names", ()) for part in parts_of(estimator))


def adapts_source_model(estimator: BaseEstimator) -> bool:
    return hasattr(convention_of(estimator), "source_model")


def predictors_in(estimator: BaseEstimator) -> list[BaseEstimator]:
    """The members of a meta-estimator that it hands its own rows to."""
    fed_scores = getattr(estimator, "__dict__", {}).get("final_estimator")  # of a stack
    members = members_of(estimator)
    return [member for member in members if hasattr(member, "predict") and member is not fed_scores]


def convention_for(estimator: Any, sample_domain: Any = None) -> dict[str, Any]:
    """The parameters of the data convention, which a wrapper may leave to the learner inside it.

    Beside ``sample_domain``, a part's domain column is not sought: earlier steps may put it out.
    """
    parts, found = list(filter(reads_domains, parts_of(estimator))), {}
    for name in "target_domain", "unlabeled_label", "domain_column":
        values = (getattr(part, name, None) for part in parts)
        found[name] = next((value for value in values if value is not None), None)
    if sample_domain is not None and not reads_domains(estimator):
        found["domain_column"] = None
    return found


def only_domain(sample_domain: Any, n_rows: int) -> Domain:
    """The name of the one domain of rows that adapt a source model."""
    names = [TARGET] if sample_domain is None else factorize_domains(sample_domain, n_rows)[0]
    if len(names) > 1:
        raise ValueError(
            f"A source_model is adapted to one domain, but the rows are from {list_values(names)}. "
            "Pass the target's rows alone, or fit AutoAdapt or EnsembleAdapt on all of them."
        )
    return names[0] if names else TARGET


def domains_for(estimator: BaseEstimator, X: Any, sample_domain: Any) -> Any:
    """``sample_domain``; but if the estimator adapts a source model, all rows are the target's."""
    if not adapts_source_model(estimator):
        return sample_domain
    only_domain(sample_domain, count_rows(as_rows(X)))
    return TARGET


def find_parameters(estimator: BaseEstimator, name: str) -> dict[str, Any]:
    """The values of a parameter in an estimator and its unfrozen parts, by ``set_params`` key."""
    parameters = estimator.get_params()
    return {key: value for key, value in parameters.items() if key.rpartition("__")[2] == name}


def unfitted_copy(estimator: Any) -> Any:
    """Like ``clone``, which refuses a CatBoost with a list parameter, and whatever holds one."""
    try:
        return clone(estimator, safe=False)
    except (RuntimeError, TypeError):
        if library_of(estimator):  # a loaded model has parameters that its constructor lacks
            return type(estimator)().set_params(**estimator.get_params())
        if isinstance(estimator, list | tuple):
            return type(estimator)(map(unfitted_copy, estimator))
        if isinstance(estimator, Mapping):
            return {name: unfitted_copy(value) for name, value in estimator.items()}
        return type(estimator)(**unfitted_copy(estimator.get_params(deep=False)))


def configured(estimator: BaseEstimator, seed: int, target: Any = None) -> BaseEstimator:
    """A clone with every ``random_state`` that is ``None`` fixed.

    Given a ``target``, its parts are also set up for rows whose domain column is gone.
    """
    model = unfitted_copy(estimator)
    changes: dict[str, Any] = {
        key: seed for key, old in find_parameters(model, "random_state").items() if old is None
    }
    for part in parts_of(model, frozen=False):
        # From scikit-learn 1.9 a target encoder takes its seed through a splitter.
        is_unseeded = isinstance(part, TargetEncoder) and part.random_state == "deprecated"
        if is_unseeded and part.shuffle and isinstance(part.cv, int):
            part.cv = KFold(part.cv, shuffle=True, random_state=seed)
    if target is not None:
        changes |= dict.fromkeys(find_parameters(model, "target_domain"), target)
        changes |= dict.fromkeys(find_parameters(model, "domain_column"))
        for splitter in find_parameters(model, "cv").values():
            if hasattr(splitter, "domain_column"):  # a TargetKFold, which clone has copied
                splitter.domain_column, splitter.target_domain = None, target
    return model.set_params(**changes) if changes else model


def logistic_regression(C: float = 1.0, **parameters: Any) -> LogisticRegression:
    """A ``LogisticRegression`` with this ``C``, which scikit-learn renamed in 1.8 and 1.10."""
    model = LogisticRegression(**parameters)
    return model.set_params(alpha=1 / C) if hasattr(model, "alpha") else model.set_params(C=C)


def inverse_l2_penalty(model: LogisticRegression) -> float | None:
    """Its ``C``, however that was given; ``None`` if it has another penalty or none."""
    penalty = getattr(model, "penalty", "deprecated")
    is_l2 = penalty == "l2" or (penalty in ("deprecated", "elasticnet") and not model.l1_ratio)
    C = model.C if model.C != "deprecated" else 1 / model.alpha if model.alpha else math.inf
    return C if is_l2 and math.isfinite(C) else None


def takes_weights(estimator: BaseEstimator) -> bool:
    """Whether ``fit_model`` can weigh its rows."""
    last = final_step(estimator)
    if isinstance(last, FrozenEstimator):
        return True
    has_argument = takes(last.fit, "sample_weight")
    if has_argument and not (reads_domains(last) or hasattr(last, "estimators")):
        return True  # even if its members do not, as in bagging
    return (has_argument or takes_keywords(last)) and all(map(takes_weights, predictors_in(last)))


def takes_keywords(estimator: BaseEstimator) -> bool:
    parameters = inspect.signature(estimator.fit).parameters.values()
    return any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters)


def takes_unlabeled(estimator: BaseEstimator) -> bool:
    """Whether ``fit_model`` may be given rows whose label is missing."""
    last = final_step(estimator)
    return takes_domains(last) and not is_search(last)


def takes_sparse(estimator: BaseEstimator) -> bool:
    """Whether every step takes a sparse matrix."""
    return all(
        all(map(takes_sparse, members))
        if (members := _passes_rows_to(step))
        else _input_tag(step, "sparse")
        for step in fitted_steps(estimator)
    )


def takes_nan(estimator: BaseEstimator) -> bool:
    """Whether NaN gets as far as an imputer, or through to the end."""
    for step in fitted_steps(estimator):
        if members := _passes_rows_to(step):
            return all(map(takes_nan, members))
        if any(map(is_imputer, parts_of(step))):
            return True
        if not _input_tag(step, "allow_nan"):
            return False
    return True


def is_imputer(step: BaseEstimator) -> bool:
    return hasattr(step, "missing_values") and hasattr(step, "transform")


def takes_text(estimator: BaseEstimator) -> bool:
    """Whether it reads one text (or one dict) per row, not a table."""
    return any(
        (_input_tag(entrance, "string") or _input_tag(entrance, "dict"))
        and not _input_tag(entrance, "two_d_array")
        for entrance in entrances(estimator)
    )


def takes_dicts(estimator: BaseEstimator) -> bool:
    return any(_input_tag(step, "dict") for step in entrances(estimator))


def may_read_dicts(estimator: BaseEstimator) -> bool:
    """Whether it starts with a step such as ``DictVectorizer``, or with one that could be."""
    return takes_dicts(estimator) or any(
        isinstance(step, FunctionTransformer) or not is_from_sklearn(step)
        for step in entrances(estimator)
    )


def declare_input(tags: Tags, learner: BaseEstimator) -> None:
    """Make a wrapper's tags say that it takes what its learner takes."""
    tags.input_tags.sparse, tags.input_tags.allow_nan = takes_sparse(learner), takes_nan(learner)
    tags.input_tags.positive_only = _input_tag(learner, "positive_only")


def needs_labels(transformer: BaseEstimator, *, declared: bool = False) -> bool:
    """Whether a part of it learns from ``y``, as ``SelectKBest`` does.

    A ``fit`` whose ``y`` has no default is taken to, unless the need must be ``declared``.
    """
    for part in parts_of(transformer, frozen=False):
        y = inspect.signature(part.fit).parameters.get("y")
        if (
            (not declared and y is not None and y.default is y.empty)
            or hasattr(part, "score_func")  # the univariate selectors lack the tag
            or (is_estimator(part) and get_tags(part).target_tags.required)
        ):
            return True
    return False


def needs_fitting(transformer: BaseEstimator) -> bool:
    if isinstance(transformer, Pipeline | FeatureUnion):  # they report on one part alone
        return any(map(needs_fitting, members_of(transformer)))
    if isinstance(transformer, HashingVectorizer | FeatureHasher):
        return False  # scikit-learn 1.6 takes them for unfitted
    try:
        if hasattr(transformer, "fit"):
            check_is_fitted(clone(transformer))
    except NotFittedError:
        return True
    return False


def _input_tag(estimator: BaseEstimator, name: str) -> bool:
    return is_estimator(estimator) and getattr(get_tags(estimator).input_tags, name)


def _passes_rows_to(step: BaseEstimator) -> list[BaseEstimator]:
    """The members that get a step's rows as they came."""
    if isinstance(step, FeatureUnion):
        return members_of(step)
    return predictors_in(step) if hasattr(step, "predict") and not reads_domains(step) else []


def entrances(estimator: BaseEstimator) -> list[BaseEstimator]:
    """The parts that are the first to read ``X``."""
    first = fitted_steps(estimator)[:1]
    members = _passes_rows_to(first[0]) if first else []
    return [part for member in members for part in entrances(member)] or first


def is_from_sklearn(estimator: BaseEstimator) -> bool:
    return type(estimator).__module__.startswith("sklearn.")
