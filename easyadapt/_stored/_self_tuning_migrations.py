"""From format 3 to 4: a self-tuning estimator's fitted state becomes one predictor."""

from collections.abc import Callable

from easyadapt._stored._parts import PART, Migrations, State, part


def _auto_adapt(state: State) -> None:
    if "_weights" in state:
        state |= {"labelers_": []} if "classes_" in state else {}
        state["_predictor"] = part(
            "linear predictor",
            features=state.pop("preprocessor_"),
            output_columns=state.pop("_preprocessed", None),
            kinds=state.pop("column_kinds_", None),
            weights=state.pop("_weights"),
            residuals=state.pop("_residuals"),
        )


def _ensemble_adapt(state: State) -> None:
    if "decisions_" not in state:
        return
    state |= {"labelers_": []} if "classes_" in state else {}
    passed, domain_column = state.pop("_passed", None), state.pop("_named_domain", None)
    state["_predictor"] = part(
        "table predictor",
        features=state.pop("_features"),
        columns=passed
        and part(
            "learners' columns",
            passed=passed,
            domain_column=domain_column,
            domains=state["domains_"],
        ),
        shared=state.pop("_shared"),
        terms=state.pop("_terms"),
        offsets=state.pop("_offsets") + state["_decision_offsets"],
        residuals=state.pop("_residuals"),
        forward=state.pop("_later_rows"),
    )
    for name in "preprocessor_", "column_kinds_", "_domain_name":
        state.pop(name, None)


def _model_adapt(state: State) -> None:
    if "decisions_" not in state:
        return
    _ensemble_adapt(state)
    predictor, probe = state["_predictor"], state["_probe"]
    state["_probe"] = probe and part("probe", rows=probe[0], predictions=probe[1])
    state["_source_format"], uses_source = state.pop("_answer_format"), state.pop("_uses_answers")
    if not isinstance(predictor["features"], dict):
        predictor |= part("table adapter", source=state["_source_format"] if uses_source else None)
        return
    terms = [term for term in predictor["terms"] if term[1][PART] != "linear scores"]
    linear = [
        {"factor": factor, "coef": member["coef"], "intercept": member["intercept"]}
        for factor, member in predictor["terms"][len(terms) :]
    ]
    state["_predictor"] = part(
        "linear adapter",
        features=predictor["features"]["text"],
        source_terms=terms,
        offsets=predictor["offsets"],
        residuals=predictor["residuals"],
        **next(iter(linear), {}),
    )


def _answer_format(state: State) -> None:
    """Only the names and the order of a frame's columns were known."""
    names, state[PART] = list(state["columns"]), "source format"
    table = {"library": "pandas", "names": names, "are_numbers": [False] * len(names), "levels": {}}
    state["columns"] = part("passed table", **table) if names else None


def _renamed(name: str, **attributes: str) -> Callable[[State], None]:
    def rename(state: State) -> None:
        state[PART] = name
        state |= {new: state.pop(old) for old, new in attributes.items() if old in state}

    return rename


MIGRATIONS: Migrations = {
    "AutoAdaptClassifier": _auto_adapt,
    "AutoAdaptRegressor": _auto_adapt,
    "EnsembleAdaptClassifier": _ensemble_adapt,
    "EnsembleAdaptRegressor": _ensemble_adapt,
    "ModelAdaptClassifier": _model_adapt,
    "ModelAdaptRegressor": _model_adapt,
    "answer format": _answer_format,
    "corrected source answers": _renamed("corrected source", answers_="source_"),
    "later rows": _renamed("forward intervals"),
    "source answers": _renamed("source predictions"),
    "symmetric boosting": _renamed(
        "symmetric boosting", gaps_="incomplete_", categories_="categorical_"
    ),
}
