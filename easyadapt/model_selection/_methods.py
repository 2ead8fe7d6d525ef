"""From the user's estimator to the methods that a comparison fits."""

from collections.abc import Iterable, Mapping
from typing import Any

from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC
from sklearn.utils import get_tags

from easyadapt._core import Rows, check_option, list_values, meta, without_refusals
from easyadapt._features import TableFeatures, choose_text_features, is_raw_text
from easyadapt.augmentation import EasyAdaptClassifier, EasyAdaptRegressor, obstacle_to_copies
from easyadapt.auto import (
    AutoAdaptClassifier,
    AutoAdaptRegressor,
    EnsembleAdaptClassifier,
    EnsembleAdaptRegressor,
    ModelAdapt,
    SelfTuning,
)
from easyadapt.baselines import LinInt, Pooled, Pred, SourceOnly, TargetOnly, Weighted
from easyadapt.linear import CoRegularizedClassifier, CoRegularizedRegressor
from easyadapt.model_selection._metrics import Metric
from easyadapt.model_selection._rivals import (
    Boosting,
    Calibrated,
    Constant,
    OnTargetRows,
    PerLabel,
    SourceModelAlone,
    TargetAlone,
    obstacle_to_boosting,
)

_BASELINES: dict[str, Any] = {
    "source only": SourceOnly,
    "target only": TargetOnly,
    "pooled": Pooled,
    "weighted": Weighted,
    "PRED": Pred,
    "LinInt": LinInt,
}
_STANDARD = (*_BASELINES, "EA", "EA++", "auto")
CONSTANT, BALANCED, BOOSTING = "constant", "class-balanced pooling", "pooled boosting"
METHODS = (*_STANDARD, CONSTANT, BALANCED, BOOSTING)
_ANY_BASELINE: Any = tuple(_BASELINES.values())
_WRAPPERS = (EasyAdaptClassifier, EasyAdaptRegressor)
_NATIVE = (CoRegularizedClassifier, CoRegularizedRegressor)
_FOR_TABLES = (EnsembleAdaptClassifier, EnsembleAdaptRegressor, ModelAdapt)


def open_up(last: Any) -> tuple[list[Any], Any]:
    """The feature steps inside one of our estimators, and the estimator without them."""
    if not meta.reads_domains(last) or isinstance(last, _FOR_TABLES):
        return [], last
    steps, last = (
        meta.steps_of(last.preprocessor),
        meta.unfitted_copy(last).set_params(preprocessor=None),
    )
    if isinstance(last, _ANY_BASELINE):
        *inner, learner = meta.steps_of(last.estimator)
        return steps + inner, last.set_params(estimator=learner)
    return steps, last


def default_methods(last: Any, X: Any) -> list[str]:
    """The papers' methods; for a self-tuning estimator also the rivals that suit ``X``."""
    if isinstance(last, ModelAdapt):
        return ["source only", "target only", "auto", CONSTANT]
    if not isinstance(last, SelfTuning):
        return list(_STANDARD)
    suited = {CONSTANT: True, BALANCED: is_classifier(last), BOOSTING: not obstacle_to_boosting(X)}
    return [*_STANDARD, *filter(suited.get, suited)]


def build_methods(last: Any, methods: Any, rows: Rows, metric: Metric, seed: int) -> dict[str, Any]:
    """Each method's unfitted model, or in its place the reason why it cannot apply."""
    models = {}
    for name, own in _read_methods(methods).items():
        if own is None:
            model = _standard_method(name, last, rows)
        else:
            model = _own_method(name, own, last, rows)
        if not isinstance(model, str):
            model = _adapted(meta.configured(model, seed, rows.target), rows, metric)
        models[name] = model
    return models


def features_for_baselines(last: Any, X_train: Any, X_test: Any, *, rows: Rows) -> list[Any]:
    """Do for the other methods what ``last`` does for itself, if anything."""
    encoder = getattr(last, "encoder", None)
    if isinstance(last, _FOR_TABLES) and not (
        isinstance(last, ModelAdapt) and is_raw_text(X_train)
    ):
        table = TableFeatures(encoder=encoder)
        train = table.fit_encode(X_train, rows.codes)
        with without_refusals():
            return [train.linear(), table.encode(X_test, rows.n_sources).linear()]
    if isinstance(last, SelfTuning) and (own := choose_text_features(X_train, encoder)):
        train = own.fit_transform(X_train, domains=rows.codes)
        with without_refusals():
            return [train, own.transform(X_test)]
    return [X_train, X_test]


def makes_own_features(model: Any) -> bool:
    return any(
        isinstance(part, (SelfTuning, Boosting, Constant))
        or (hasattr(part, "transform") and not hasattr(part, "predict"))
        or (meta.is_estimator(part) and meta.takes_categories(part))
        for part in meta.parts_of(model)
    )


def find_essential(models: dict[str, Any], last: Any) -> list[str]:
    """The methods whose success shows that the user's estimator, data and scorer are sound."""
    others = {CONSTANT, BOOSTING} | (set() if isinstance(last, SelfTuning) else {"auto"})
    tried = [name for name, model in models.items() if not isinstance(model, str)]
    return [name for name in tried if name not in others] or tried or list(models)


def _adapted(model: Any, rows: Rows, metric: Metric) -> Any:
    """The model, made to give what the labels and the scorer ask for."""
    lacks_probabilities = not hasattr(model, "predict_proba")
    calibrates = lacks_probabilities and metric.methods == ("predict_proba",)
    if calibrates and hasattr(model, "decision_function"):
        model = Calibrated(model)
    if rows.is_multilabel and not (
        isinstance(meta.final_step(model), SelfTuning)
        and get_tags(model).classifier_tags.multi_label
    ):
        model = PerLabel(model)
    return model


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
            meta.check_predictor(f"The method {name!r}", own)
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
    target = getattr(meta.convention_of(own), "target_domain", None)
    if target not in (None, rows.target):
        raise ValueError(
            f"The method {name!r} has target_domain={target!r}, but the target is "
            f"{rows.target!r}. Pass the same target_domain= to this call."
        )
    if isinstance(meta.final_step(own), ModelAdapt):
        return OnTargetRows(own)
    return own if meta.takes_domains(own) else Pooled(own)


def _standard_method(name: str, last: Any, rows: Rows) -> Any:
    learner, classifies = _plain_learner(last), is_classifier(last)
    last, learner_name = meta.unfitted_copy(last), type(meta.final_step(learner)).__name__
    if name == "auto":
        auto = AutoAdaptClassifier if classifies else AutoAdaptRegressor
        return last if isinstance(last, SelfTuning) else auto()
    if isinstance(last, ModelAdapt) and name in ("source only", "target only"):
        return SourceModelAlone(last) if name == "source only" else TargetAlone(last)
    if isinstance(last, ModelAdapt) and name != CONSTANT:
        return "it needs the sources' rows"
    if name == CONSTANT:
        return Constant(DummyClassifier() if classifies else DummyRegressor())
    if name == BOOSTING:
        trees = HistGradientBoostingClassifier if classifies else HistGradientBoostingRegressor
        return Boosting(trees())
    if name == BALANCED:
        balanced = dict.fromkeys(meta.find_parameters(learner, "class_weight"), "balanced")
        if not balanced:
            return f"{learner_name} has no class_weight"
        return Pooled(meta.unfitted_copy(learner).set_params(**balanced))
    if name == "weighted" and not meta.takes_weights(learner):
        return f"{learner_name} takes no sample weights"
    if name in _BASELINES:
        return last if type(last) is _BASELINES[name] else _BASELINES[name](learner)
    if not isinstance(last, _WRAPPERS + _NATIVE):
        last = (EasyAdaptClassifier if classifies else EasyAdaptRegressor)(learner)
    if name == "EA":
        return last.set_params(unlabeled_weight=0)
    if obstacle := obstacle_to_copies(learner):
        return f"{learner_name} cannot use unlabelled rows: {obstacle}"
    if not rows.weights[~rows.labeled].any():
        some_weight = "" if rows.labeled.all() else " of any weight"
        return f"there are no unlabelled target rows{some_weight}, so it would be EA"
    return last.set_params(unlabeled_weight=last.unlabeled_weight or 1.0)


def _plain_learner(last: Any) -> Any:
    """What the baselines wrap: the learner inside one of our estimators, or its equivalent."""
    if not meta.reads_domains(last):
        return last
    if isinstance(last, _WRAPPERS):
        return last._learner
    if isinstance(last, _ANY_BASELINE):
        return last.estimator
    if isinstance(last, CoRegularizedRegressor):
        return Ridge(last.alpha, fit_intercept=last.fit_intercept)
    if isinstance(last, CoRegularizedClassifier):
        same = {name: getattr(last, name) for name in ("C", "fit_intercept", "class_weight")}
        if last.loss == "log_loss":
            return meta.logistic_regression(**same)
        return LinearSVC(loss=last.loss, **same)
    return LinearSVC() if is_classifier(last) else Ridge()
