"""From the user's estimator to the methods that a comparison fits."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.utils import get_tags

from easyadapt._core import Rows, check_option, list_values, meta, without_refusals
from easyadapt._features import TableFeatures, choose_text_features
from easyadapt.augmentation import EasyAdaptClassifier, EasyAdaptRegressor, obstacle_to_copies
from easyadapt.auto import AutoAdaptClassifier, AutoAdaptRegressor
from easyadapt.baselines import LinInt, Pooled, Pred, SourceOnly, TargetOnly, Weighted
from easyadapt.linear import CoRegularizedClassifier
from easyadapt.model_selection._rivals import (
    NATIVE_TOLERANCE,
    Boosting,
    Calibrated,
    Constant,
    GoldOnly,
    NativeSVC,
    OnTargetRows,
    PerLabel,
    SourceModelAlone,
    TargetAlone,
    WithVotes,
    obstacle_to_boosting,
)
from easyadapt.model_selection._scoring import Metric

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
GOLD_ONLY = "gold only"
METHODS = (*_STANDARD, GOLD_ONLY, CONSTANT, BALANCED, BOOSTING)


def default_methods(last: Any, X: Any, rows: Rows, usual: Sequence[str] | None) -> Sequence[str]:
    """The ``usual`` ones, or the papers' and, for a self-tuning estimator, the rivals that suit."""
    if rows.weak:
        has_source = rows.n_sources or meta.adapts_source_model(last)
        return [*["source only"] * bool(has_source), GOLD_ONLY, "pooled", "auto", CONSTANT]
    if meta.adapts_source_model(last):
        return ["source only", "target only", "auto", CONSTANT]
    if usual or not meta.tunes_itself(last):
        return usual or _STANDARD
    suited = {CONSTANT: True, BALANCED: is_classifier(last), BOOSTING: not obstacle_to_boosting(X)}
    return [*_STANDARD, *filter(suited.get, suited)]


def build_methods(
    last: Any, methods: Any, rows: Rows, metric: Metric, seed: int, column: Any
) -> dict[str, Any]:
    """Each method's unfitted model, or in its place the reason why it cannot apply.

    A self-tuning model may keep this domain ``column``, since the learners in it may name it.
    """
    models = {}
    for name, given in _read_methods(methods).items():
        if given is None:
            model = _standard_method(name, last, rows)
        else:
            model = _given_method(name, given, last, rows)
        if not isinstance(model, str):
            keeps = column and meta.tunes_itself(model) and domain_column_of(model) == column
            model = meta.configured(model, seed, rows.target)
            if keeps:
                meta.convention_of(model).domain_column = column
            model = _adapted(model, rows, metric)
        models[name] = model
    return models


def domain_column_of(model: Any) -> Any:
    return getattr(meta.convention_of(model), "domain_column", None)


def features_for_baselines(last: Any, X_train: Any, X_test: Any, *, rows: Rows) -> list[Any]:
    """Do for the other methods what ``last`` does for itself, if anything."""
    if last._reads_as_table(X_train):
        table = TableFeatures(encoder=last.encoder)
        train = table.fit_encode(X_train, rows.codes)
        with without_refusals():
            return [train.linear(), table.encode(X_test, rows.n_sources).linear()]
    if meta.tunes_itself(last) and (text := choose_text_features(X_train, last.encoder)):
        train = text.fit_transform(X_train, domains=rows.codes)
        with without_refusals():
            return [train, text.transform(X_test)]
    return [X_train, X_test]


def makes_features(model: Any) -> bool:
    return meta.tunes_itself(model) or any(
        isinstance(part, Boosting | Constant)
        or (hasattr(part, "transform") and not hasattr(part, "predict"))
        or (meta.is_estimator(part) and meta.takes_categories(part))
        for part in meta.parts_of(model)
    )


def find_essential(models: dict[str, Any], last: Any) -> list[str]:
    """The methods whose success shows that the user's estimator, data and scorer are sound."""
    others = {CONSTANT, BOOSTING} | (set() if meta.tunes_itself(last) else {"auto"})
    tried = [name for name, model in models.items() if not isinstance(model, str)]
    return [name for name in tried if name not in others] or tried or list(models)


def _adapted(model: Any, rows: Rows, metric: Metric) -> Any:
    """The model, made to give what the labels and the scorer ask for."""
    lacks_probabilities = not hasattr(model, "predict_proba")
    calibrates = lacks_probabilities and metric.methods == ("predict_proba",)
    if calibrates and hasattr(model, "decision_function"):
        model = Calibrated(model)
    if rows.is_multilabel and not (
        "auto" in getattr(meta.final_step(model), "_method_names", ())
        and get_tags(model).classifier_tags.multi_label
    ):
        model = PerLabel(model)
    return model


def _read_methods(methods: Any) -> dict[str, Any]:
    """The user's estimator under each name; ``None`` for a standard method."""
    if isinstance(methods, str) or not isinstance(methods, Iterable):
        raise ValueError(f"methods must be a list of names or a dict; got {methods!r}.")
    chosen: dict[str, Any] = {}
    for entry in methods.items() if isinstance(methods, Mapping) else methods:
        if isinstance(entry, str):
            check_option("A name in methods", entry, METHODS)
            name, given = entry, None
        elif isinstance(entry, tuple | list) and len(entry) == 2 and isinstance(entry[0], str):
            name, given = entry
            meta.check_predictor(f"The method {name!r}", given)
        else:
            raise ValueError(
                f"Each of methods must be one of {list_values(METHODS)}, or a pair (name, "
                f"estimator); got {entry!r}."
            )
        if name in chosen:
            raise ValueError(f"methods names {name!r} twice. Give each method its own name.")
        chosen[name] = given
    if not chosen:
        raise ValueError("methods is empty. Name at least one, or leave it at None.")
    return chosen


def _given_method(name: str, given: Any, last: Any, rows: Rows) -> Any:
    if is_classifier(given) != is_classifier(last):
        kind = "classifier" if is_classifier(last) else "regressor"
        raise ValueError(f"The method {name!r} must be a {kind}, as estimator is.")
    target = getattr(meta.convention_of(given), "target_domain", None)
    if target not in (None, rows.target):
        raise ValueError(
            f"The method {name!r} has target_domain={target!r}, but the target is "
            f"{rows.target!r}. Pass the same target_domain= to this call."
        )
    if meta.adapts_source_model(given):
        return OnTargetRows(given)
    return given if meta.takes_domains(given) else Pooled(given)


def _standard_method(name: str, last: Any, rows: Rows) -> Any:
    learner, classifies = last._plain_learner(), is_classifier(last)
    model = meta.unfitted_copy(last) if name in last._method_names else None
    learner_name = type(meta.final_step(learner)).__name__
    if classifies and meta.tunes_itself(last):  # the learner is then ours to choose
        learner = NativeSVC()
        model = CoRegularizedClassifier(tol=NATIVE_TOLERANCE) if name in ("EA", "EA++") else model
    if name == "auto":
        return model or (AutoAdaptClassifier if classifies else AutoAdaptRegressor)()
    if name == GOLD_ONLY:
        return GoldOnly(_standard_method("auto", last, rows))
    if name == "pooled" and rows.weak:
        return WithVotes(model or Pooled(learner))
    if meta.adapts_source_model(last) and name != CONSTANT:
        kind = {"source only": SourceModelAlone, "target only": TargetAlone}.get(name)
        return kind(last) if kind else "it needs the sources' rows"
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
        return model or _BASELINES[name](learner)
    model = model or (EasyAdaptClassifier if classifies else EasyAdaptRegressor)(learner)
    if name == "EA":
        return model.set_params(unlabeled_weight=0)
    if obstacle := obstacle_to_copies(learner):
        return f"{learner_name} cannot use unlabelled rows: {obstacle}"
    if not rows.weights[~rows.labeled].any():
        some_weight = "" if rows.labeled.all() else " of any weight"
        return f"there are no unlabelled target rows{some_weight}, so it would be EA"
    return model.set_params(unlabeled_weight=model.unlabeled_weight or 1.0)
