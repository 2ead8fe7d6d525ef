"""From the user's estimator to the methods that a comparison fits."""

from collections.abc import Iterable, Mapping
from typing import Any

from sklearn.base import clone, is_classifier, is_regressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import LinearSVC

from easyadapt._core import Rows, check_option, list_values
from easyadapt._core.meta import convention_of, final_step, steps_of, takes_domains, takes_weights
from easyadapt.augmentation import EasyAdaptClassifier, EasyAdaptRegressor, obstacle_to_copies
from easyadapt.auto import AutoAdaptClassifier, AutoAdaptRegressor
from easyadapt.baselines import LinInt, Pooled, Pred, SourceOnly, TargetOnly, Weighted, _Baseline
from easyadapt.linear import CoRegularizedClassifier, CoRegularizedRegressor

_BASELINES: dict[str, Any] = {
    "source only": SourceOnly,
    "target only": TargetOnly,
    "pooled": Pooled,
    "weighted": Weighted,
    "PRED": Pred,
    "LinInt": LinInt,
}
METHODS = (*_BASELINES, "EA", "EA++", "auto")
_WRAPPERS = (EasyAdaptClassifier, EasyAdaptRegressor)
_NATIVE = (CoRegularizedClassifier, CoRegularizedRegressor)


def check_predictor(name: str, estimator: Any) -> None:
    last = final_step(estimator)
    is_instance = hasattr(last, "__sklearn_tags__") and not isinstance(last, type)
    if not (is_instance and (is_classifier(last) or is_regressor(last))):
        raise ValueError(
            f"{name} must be a scikit-learn classifier or regressor, or a Pipeline that ends in "
            f"one; got {estimator!r}."
        )


def open_up(last: Any) -> tuple[list[Any], Any]:
    """The feature steps inside one of our estimators, and the estimator without them."""
    if not takes_domains(last):
        return [], last
    steps, last = steps_of(last.preprocessor), clone(last).set_params(preprocessor=None)
    if isinstance(last, _Baseline):
        *inner, learner = steps_of(last.estimator)
        return steps + inner, last.set_params(estimator=learner)
    return steps, last


def build_methods(last: Any, methods: Any, rows: Rows, seed: int) -> dict[str, Any]:
    """Each method's unfitted model, or in its place the reason why it cannot apply."""
    models = {}
    for name, own in _read_methods(methods).items():
        if own is None:
            model = _standard_method(name, last, rows)
        else:
            model = _own_method(name, own, last, rows)
        if not isinstance(model, str):
            model = seeded(model, seed)
            reader = convention_of(model)
            if hasattr(reader, "domain_column"):  # the column is gone by now
                reader.set_params(target_domain=rows.target, domain_column=None)
        models[name] = model
    return models


def find_essential(models: dict[str, Any], last: Any) -> list[str]:
    """The methods whose success shows that the user's estimator, data and scorer are sound."""
    tried = [name for name, model in models.items() if not isinstance(model, str)]
    if isinstance(last, AutoAdaptClassifier | AutoAdaptRegressor):
        return tried or list(models)
    return [name for name in tried if name != "auto"] or list(models)  # it ignores the learner


def seeded(estimator: Any, seed: int) -> Any:
    """A clone in which every ``random_state`` left at ``None`` is fixed."""
    estimator = clone(estimator)
    unset = [
        name
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return estimator.set_params(**dict.fromkeys(unset, seed)) if unset else estimator


def _read_methods(methods: Any) -> dict[str, Any]:
    """The user's own estimator under each name; ``None`` for a standard method."""
    if isinstance(methods, str) or not isinstance(methods, Iterable):
        raise ValueError(f"methods must be a list of names or a dict; got {methods!r}.")
    chosen: dict[str, Any] = {}
    for entry in methods.items() if isinstance(methods, Mapping) else methods:
        if isinstance(entry, str):
            check_option("A name in methods", entry, METHODS)
            name, own = entry, None
        elif isinstance(entry, tuple | list) and len(entry) == 2 and isinstance(entry[0], str):
            name, own = entry
            check_predictor(f"The method {name!r}", own)
        else:
            raise ValueError(
                f"Each of methods must be one of {list_values(METHODS)}, or a pair (name, "
                f"estimator); got {entry!r}."
            )
        if name in chosen:
            raise ValueError(f"methods names {name!r} twice. Give each method its own name.")
        chosen[name] = own
    if not chosen:
        raise ValueError("methods is empty. Name at least one, or leave it at None.")
    return chosen


def _own_method(name: str, own: Any, last: Any, rows: Rows) -> Any:
    if is_classifier(own) != is_classifier(last):
        kind = "classifier" if is_classifier(last) else "regressor"
        raise ValueError(f"The method {name!r} must be a {kind}, as estimator is.")
    target = getattr(convention_of(own), "target_domain", None)
    if target not in (None, rows.target):
        raise ValueError(
            f"The method {name!r} has target_domain={target!r}, but the target is "
            f"{rows.target!r}. Pass the same target_domain= to this call."
        )
    return own if takes_domains(own) else Pooled(own)


def _standard_method(name: str, last: Any, rows: Rows) -> Any:
    learner = _plain_learner(last)
    last = clone(last)
    if name == "auto":
        auto = AutoAdaptClassifier if is_classifier(last) else AutoAdaptRegressor
        return last if isinstance(last, auto) else auto()
    if name == "weighted" and not takes_weights(learner):
        return f"{type(learner).__name__} takes no sample weights"
    if name in _BASELINES:
        return last if type(last) is _BASELINES[name] else _BASELINES[name](learner)
    if not isinstance(last, _WRAPPERS + _NATIVE):
        last = (EasyAdaptClassifier if is_classifier(last) else EasyAdaptRegressor)(learner)
    if name == "EA":
        return last.set_params(unlabeled_weight=0)
    if obstacle := obstacle_to_copies(learner):
        return f"{type(final_step(learner)).__name__} cannot use unlabelled rows: {obstacle}"
    if not rows.weights[~rows.labeled].any():
        return "there are no unlabelled target rows, so it would be EA"
    return last.set_params(unlabeled_weight=last.unlabeled_weight or 1.0)


def _plain_learner(last: Any) -> Any:
    """What the baselines wrap: the learner inside one of our estimators, or its equivalent."""
    if not takes_domains(last):
        return last
    if isinstance(last, _WRAPPERS):
        return last._learner
    if isinstance(last, _Baseline):
        return last.estimator
    if isinstance(last, CoRegularizedRegressor):
        return Ridge(last.alpha, fit_intercept=last.fit_intercept)
    if isinstance(last, CoRegularizedClassifier):
        same = {name: getattr(last, name) for name in ("C", "fit_intercept", "class_weight")}
        if last.loss == "log_loss":
            return LogisticRegression(**same)
        return LinearSVC(loss=last.loss, **same)
    return LinearSVC() if is_classifier(last) else Ridge()
