"""From formats 1 and 2, which named private classes, to the plain state of format 3."""

from os import PathLike
from typing import Any

import numpy as np

from easyadapt._stored._parts import Migrations, State, part


def _table_features(state: State) -> None:
    def reader(old: Any) -> State:
        levels = {"levels": old.order} if hasattr(old, "order") else {}
        return part("reader of format 2", kind=type(old).__name__, **vars(old), **levels)

    if "_readers" not in state:
        return
    readers, texts, features = (state.pop(name) for name in ("_readers", "_texts", "_features"))
    of_column: dict[int, list[State]] = {position: [] for position in readers}
    for (position, number, _), old in features.items():
        del old.column
        of_column[position].append(part("feature", reader=number, **vars(old)))
    state["_columns"] = [
        part("column", readers=[*map(reader, own)], features=of_column[at], text=texts.get(at))
        for at, own in readers.items()
    ]


def _sentence_encoder(state: State) -> None:
    is_plain = not isinstance(state["model"], str | PathLike) and not hasattr(
        state["model"], "prompts"
    )
    state |= {"_max_tokens": None, "_fitted_object": state["model"] if is_plain else None}


def _linear_model(state: State) -> None:
    state.pop("_pulls", None)


def _self_tuning(state: State) -> None:
    _linear_model(state)
    misses = state.pop("_misses", None)  # format 1 had no intervals, and no scoring
    state["_residuals"] = misses and part("residuals", **vars(misses))
    state.setdefault("_decision_offsets", 0.0)


def _ensemble(state: State) -> None:
    _self_tuning(state)
    if "_parts" not in state:
        return
    shared = state["_shared"]

    def same(name: str, old: Any) -> State | None:
        return old and part(name, **vars(old))

    def learner(old: Any) -> State:
        kind, fitted = type(old).__name__, {"n_classes_": shared.n_classes}
        if kind == "Constant":
            return part("extra trees", model_=None, constant_=old.score, **fitted)
        if kind == "Boosting":
            fitted |= {"classes_": np.arange(shared.n_classes) if shared.n_classes else None}
            return part(
                "given learner", model_=old.model, form_="codes", columns_=old.columns, **fitted
            )
        if kind == "Forest":
            return part("extra trees", model_=old.model, **fitted)
        fitted |= {"space_": same("space", old.space), "basis_": same("radial basis", old.bumps)}
        return part(
            "kernel model", model_=old.model, n_domains_=old.n_domains, basis_scale=6.0, **fitted
        )

    def member(old: Any) -> State:
        kind, scale = type(old).__name__, same("outcome scale", old.scale)
        if kind == "_Hypotheses":
            return part("linear model of a table", weights_=old.weights, scale_=scale)
        if kind == "_OwnTrees":
            return part(
                "trees on the target", learners_=[*map(learner, old.learners)], scale_=scale
            )
        if kind == "_OneShared":  # a blend of one learner, without a correction
            weights = np.eye(len(shared.pieces[0]))[old.position]
            errors = {"source_errors_": old.errors, "target_errors_": old.errors}
            return part("correction", scale=scale, learner_weights_=weights, coef_=None, **errors)
        fitted = {f"{name}_": x for name, x in vars(old).items() if name not in ("scale", "terms")}
        if terms := old.terms:
            fitted |= {
                "space_": same("space", terms.space),
                "basis_": same("radial basis", terms.bumps),
            }
            fitted["columns_"] = terms.columns
        return part("correction", scale=scale, **fitted)

    fits = [[learner(piece[name]) for piece in shared.pieces] for name in shared.pieces[0]]
    state["_shared"] = part("shared learners", maker=same("input maker", shared.maker), fits=fits)
    state["_terms"] = [(factor, member(old)) for factor, old in state.pop("_parts")]
    state["_later_rows"] = []


MIGRATIONS: Migrations = {
    "CoRegularizedClassifier": _linear_model,
    "CoRegularizedRegressor": _linear_model,
    "AutoAdaptClassifier": _self_tuning,
    "AutoAdaptRegressor": _self_tuning,
    "EnsembleAdaptClassifier": _ensemble,
    "EnsembleAdaptRegressor": _ensemble,
    "SentenceEncoder": _sentence_encoder,
    "TableFeatures": _table_features,
}
