"""What an estimator holds: its parts and their parameters. Copying it with other parameters."""

import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import TargetEncoder

from easyadapt._core._checks import list_values
from easyadapt._core._columns import Domain, factorize_domains
from easyadapt._core._containers import as_rows, count_rows
from easyadapt._core._domains import TARGET

#: Where meta-estimators keep their fitted members.
_FITTED_MEMBERS = ("best_estimator_", "estimators_", "estimator_", "regressor_", "transformers_")

# The parameters by which scikit-learn and the boosting libraries refer to columns, with aliases.
#: These have a value for each column; here is the neutral one.
PER_COLUMN: dict[str, Any] = {
    **dict.fromkeys(("monotonic_cst", "monotone_constraints", "monotone_constraint", "mc"), 0),
    **dict.fromkeys(("cegb_penalty_feature_lazy", "cegb_penalty_feature_coupled"), 0),
    **dict.fromkeys(("first_feature_use_penalties", "per_object_feature_penalties"), 0),
    **dict.fromkeys(("feature_contri", "feature_contrib", "fc", "feature_penalty", "fp"), 1),
    **{"feature_weights": 1, "max_bin_by_feature": 255, "feature_types": "q"},
}
INTERACTIONS = ("interaction_cst", "interaction_constraints")
CATEGORIES = (
    *("categorical_features", "categorical_feature", "categorical_column"),
    *("cat_features", "cat_feature", "cat_column"),
)
_ABOUT_COLUMNS = {
    *(*PER_COLUMN, *INTERACTIONS, *CATEGORIES, "ignored_features"),
    *("text_features", "embedding_features", "per_float_feature_quantization", "per_feature_ctr"),
    *("input_borders", "fixed_binary_splits", "forcedbins_filename", "forcedsplits_filename"),
    *("forced_splits", "forced_splits_file", "forced_splits_filename", "fs"),
}
_NO_COLUMNS = ("None", "from_dtype", "auto", "pairwise", "no_interactions", "")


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
    return all(
        name in getattr(estimator, "__dict__", ())
        for name in ("estimator", "cv", "refit", "error_score")
    )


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


def searched_values(estimator: BaseEstimator) -> dict[str, list[Any]]:
    """The values that a search lists for each parameter, by the last part of its name."""
    state, found = getattr(estimator, "__dict__", {}), {}  # type: ignore[var-annotated]
    grids = state.get("param_grid") or state.get("param_distributions") or []
    for grid in grids if isinstance(grids, list | tuple) else [grids]:
        for key, values in grid.items():
            listed = values if hasattr(values, "__iter__") else ()
            found.setdefault(key.rpartition("__")[2], []).extend(listed)
    return found


def column_parameters(part: BaseEstimator, *, searched: bool = False) -> dict[str, Any]:
    """The parameters of one estimator that refer to columns, or those that its search tries."""
    parameters = searched_values(part) if searched else part.get_params(deep=False)
    return {
        name: value
        for name, value in parameters.items()
        if name in _ABOUT_COLUMNS
        and (len(name) > 2 or searched or library_of(part))  # else "fs" may be a sampling rate
        and str(value).strip("()[]{} '") not in _NO_COLUMNS
    }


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
