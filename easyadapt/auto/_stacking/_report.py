"""The record of what was tried and what came of it, in plain lists, dicts and strings."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from easyadapt._core import list_values
from easyadapt._resampling import wilson_interval
from easyadapt.auto._stacking import _defaults as defaults
from easyadapt.auto._stacking._aligned_model import AlignedModel
from easyadapt.auto._stacking._blend import blend
from easyadapt.auto._stacking._cross_validation import Candidate, CrossValidation, Evaluation
from easyadapt.auto._stacking._stack import Stack

#: The hyperparameters that ``candidates_`` lists, where a member has them.
_SHOWN = (
    "scaling",
    "C",
    "domain_scale",
    "character_share",
    "field_scale",
    "title_scale",
    "n_epochs",
)
_READ_AS = {
    "number": "as numbers",
    "category": "as categories",
    "date": "as dates",
    "text": "as free text",
    "vector": "as vectors",
    "identifier": "ignored as identifiers",
    "constant": "ignored as constant",
}


def list_candidates(stack: Stack) -> list[dict[str, Any]]:
    """One record for each model that was evaluated in full, the weightiest first."""
    rows, weights = stack.cv.rows, stack.blend.weights

    def describe(candidate: Candidate) -> dict[str, Any]:
        parameters, evaluation = candidate.member.get_params(deep=False), candidate.evaluation
        is_measured = candidate.is_measured and not rows.is_voted
        sources = range(rows.n_sources) if parameters["sources"] is None else parameters["sources"]
        return (
            {"weight": weights.get(candidate, 0.0), "family": candidate.family.name}
            | {
                name: _plain(parameters[name])
                for name in _SHOWN
                if parameters.get(name) is not None
            }
            | {
                "sources": rows.domains[list(sources)].tolist(),
                "self_trained": candidate.is_self_trained,
                "weak_labels": candidate.uses_weak_labels,
                "held_out_loss": evaluation.loss if is_measured else np.nan,
                "held_out_error": evaluation.error if is_measured else np.nan,
            }
        )

    return [*map(describe, sorted(stack.candidates, key=lambda c: (-weights.get(c, 0.0), c.cost)))]


def explain(stack: Stack) -> list[str]:
    """What was found at each step, what to do about it, and last the outcome."""
    cv = stack.cv
    sentences = [*_about_rows(cv), *_about_sources(stack), *_about_unlabeled(stack)]
    if cv.rows.is_voted:
        sentences = ["Models were compared on those votes, which say nothing of the true error."]
    if not all(term.member.converged_ for term in stack.terms):
        sentences.append(
            "The solver did not converge for a model in the result, which may cost accuracy. "
            "Features on very different scales are the usual cause: rescale them."
        )
    if cv.scoring.name == "f1":
        positive = list_values(np.asarray(cv.rows.classes)[[cv.scoring.positive]])
        sentences.append(f"The positive class of F1 is {positive}; pos_label= names another.")
    if stack.decision_offsets.any():
        sentences.append(
            f"To serve scoring={cv.scoring.name!r}, predict favours rare classes over "
            "the most probable one. predict_proba is not affected."
        )
    return [*sentences, _advice(stack), _outcome(stack)]


def describe_columns(kinds: dict[str, str]) -> str:
    columns = defaultdict(list)
    for name, kind in kinds.items():
        columns[kind].append(name)
    parts = [
        f"{len(columns[kind])} {how} ({list_values(columns[kind], at_most=4)})"
        for kind, how in _READ_AS.items()
        if columns[kind]
    ]
    return f"Columns read: {'; '.join(parts)}."


def _about_rows(cv: CrossValidation) -> list[str]:
    rows, n_chosen = cv.rows, int((cv.rows.chosen & cv.rows.is_target).sum())
    if cv.is_on_target:
        sentence = (
            f"Models were compared on {rows.is_target[cv.held_out].sum()} held-out target rows: "
            "each row was predicted by a model that had not seen its label."
        )
    elif rows.target is None:
        sentence = "There is no target, so models were compared on held-out rows of all domains."
    else:
        sentence = (
            f"With {rows.testable.sum()} labelled target rows{' drawn at random' * bool(n_chosen)}"
            ", models were compared on held-out rows of all domains, which may flatter them. The "
            "error on the target, its class proportions and the calibration there are unknown."
        )
    if rows.times is not None:
        sentence += " Each fold trained on earlier labels alone."
    if n_chosen:
        return [sentence, f"{n_chosen} chosen rows trained the models, and were never held out."]
    return [sentence]


def _about_sources(stack: Stack) -> list[str]:
    plain = [c for c in stack.candidates if not (c.is_self_trained or c.uses_weak_labels)]
    sides = [[c for c in plain if (c.member.sources != ()) == side] for side in (True, False)]
    if not (stack.cv.is_on_target and stack.cv.rows.n_sources and all(sides)):
        return []
    best, alone = (min(side, key=lambda c: c.evaluation.loss).evaluation for side in sides)
    return [f"The sources {_compare(stack.cv, best, alone)}"]


def _about_unlabeled(stack: Stack) -> list[str]:
    cv, sentences, aligning = stack.cv, [], _about_alignment(stack)
    if stack.shift is not None and stack.class_prior is not None and stack.shift.is_shifted:
        worst = np.abs(stack.shift.proportions - stack.class_prior).argmax()
        sentences.append(
            "The unlabelled rows look unlike the labelled ones: the class "
            f"{list_values(np.asarray(cv.rows.classes)[[worst]])} is about "
            f"{stack.shift.proportions[worst]:.0%} of them, against {stack.class_prior[worst]:.0%}."
        )
    if cv.rows.weak and not any(candidate.uses_weak_labels for candidate in stack.candidates):
        sentences.append("The weak labels showed no use, so they played no part.")
    if any(candidate.uses_weak_labels for candidate in stack.candidates):
        found = _compare(cv, stack.blend.evaluation, stack.supervised.evaluation)
        sentences.append(f"Learning from the weak labels {found}")
    elif any(candidate.is_self_trained for candidate in stack.candidates):
        lead = "Self-training on the unlabelled rows"
        if cv.is_on_target:
            sentences.append(
                f"{lead} {_compare(cv, stack.blend.evaluation, stack.supervised.evaluation)}"
            )
        else:
            sentences.append(f"{lead} usually helps on such data, but could not be measured here.")
    elif not cv.rows.labeled.all() and not aligning:
        sentences.append("The unlabelled rows served only to prepare the features.")
    return sentences + aligning


def _about_alignment(stack: Stack) -> list[str]:
    if not (aligned := [c for c in stack.candidates if isinstance(c.member, AlignedModel)]):
        return []
    cv, evidence = stack.cv, aligned[0].family.data.measurements.evidence
    found = f"The target's mean lies {evidence.distance:.1f} standard deviations from the sources'"
    found += ", as after a change of instrument" * bool(evidence.odds_of_offset > 1)
    found += ", and each class forms clusters" * bool(evidence.odds_of_clusters > 1)
    lead = "Aligning the domains" + " and propagating labels" * bool(evidence.n_classes)
    outcome = "could not be checked without target labels."
    if cv.is_on_target:
        others = [c for c in stack.candidates if c not in aligned]
        outcome = _compare(cv, stack.blend.evaluation, blend(cv, others).evaluation)
    sentences = [f"{found}. {lead} {outcome}"]
    for term in stack.terms:
        if (share := getattr(term.member, "aligned_share_", None)) is not None:
            sentences.append(
                f"The unlabelled rows' labels came {share:.0%} from models of each domain "
                f"standardised by itself, and {1 - share:.0%} from the columns as they are."
            )
    return sentences[:2]


def describe_correction(stack: Stack, theirs: np.ndarray, name: str = "the sources") -> list[str]:
    """How the held-out rows' predictions differ from ``theirs``, which a source would get."""
    ours, theirs = stack.blend.evaluation.scores[:, 0], theirs[:, 0]
    tolerance = 0.2 * np.std(stack.cv.y)
    if np.abs(ours - theirs).mean() <= tolerance or not theirs.var():
        return []
    slope = np.cov(theirs, ours, bias=True)[0, 1] / theirs.var()
    offset = ours.mean() - slope * theirs.mean()
    if abs(offset) <= tolerance:
        slope, offset = ours @ theirs / (theirs @ theirs), 0
    return [
        f"For the same inputs, the target's outcomes are about {slope:.2g} times those of {name}"
        + f", {'plus' if offset > 0 else 'minus'} {abs(offset):.3g}" * bool(offset)
        + "."
    ]


def _compare(cv: CrossValidation, with_it: Evaluation, without: Evaluation) -> str:
    """Finish a sentence on whether something helped, beyond what chance would explain."""
    gains = cv.scoring.errors(without.scores, cv.y) - cv.scoring.errors(with_it.scores, cv.y)
    gain, noise = _mean_and_noise(gains, cv.weights)
    if abs(gain) <= noise:
        return "made no clear difference on the held-out rows."
    return f"{'helped' if gain > 0 else 'did harm'} on the held-out rows."


def _mean_and_noise(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The mean, and half the width of its 90% interval."""
    mean = float(np.average(values, weights=weights))
    return mean, 1.645 * (np.average((values - mean) ** 2, weights=weights) / weights.sum()) ** 0.5


def _advice(stack: Stack) -> str:
    cv, rows = stack.cv, stack.cv.rows
    check = "easyadapt.model_selection.compare_methods tests the result against the alternatives."
    if rows.target is None:
        return f"Next: name a target_domain, if one domain matters most. Then {check}"
    if rows.is_voted or not cv.is_on_target:
        return (
            f"Next: label at least {defaults.FEWEST_TO_VALIDATE} target rows drawn at random, and "
            "better 100, so that the model can be tuned and checked for the target."
        )
    if stack.shift is not None and stack.shift.is_clear:
        return (
            "Next: if new rows will be like the unlabelled ones, give their class proportions as "
            "class_prior."
        )
    if (
        rows.labeled.all()
        and stack.candidates[0].family.self_trained_share > defaults.SELF_TRAINED_SHARE
    ):
        return f"Next: add unlabelled target rows, which usually help on such data. Then {check}"
    if len(cv.y) < 100:
        return f"Next: label more target rows at random, since so few are a rough guide. {check}"
    return f"Next: easyadapt.labeling.suggest_labels picks rows worth labelling, and {check}"


def _outcome(stack: Stack) -> str:
    cv, weights = stack.cv, stack.blend.weights
    families: Counter[str] = Counter()
    for member, weight in weights.items():
        families[member.family.name] += weight  # type: ignore[assignment]
    kinds = ", ".join(f"{name} {weight:.0%}" for name, weight in families.most_common())
    sentence = (
        f"Of {stack.n_tried} models tried, the result averages {len(weights)}. By kind: {kinds}."
    )
    if inferred := sum(weight for member, weight in weights.items() if member.is_self_trained):
        sentence += f" Self-trained models have {inferred:.0%} of the weight."
    if weak := sum(weight for member, weight in weights.items() if member.uses_weak_labels):
        sentence += f" Models of the weak labels have {weak:.0%} of the weight."
    if stack.sources_alone_weight:
        sentence += (
            f" With so few target labels, that average has {1 - stack.sources_alone_weight:.0%} of "
            "the weight, and a model of the sources alone has the rest."
        )
    if cv.rows.is_voted or not all(member.is_measured for member in weights):
        return f"{sentence} Its error was not measured."
    where = "the held-out rows" if cv.is_on_target else "held-out rows of all domains"
    return (
        f"{sentence} Its {cv.scoring.error_name} on {where} is {_with_interval(stack)}; choosing "
        "on those rows flatters it a little."
    )


def _with_interval(stack: Stack) -> str:
    cv, evaluation = stack.cv, stack.blend.evaluation
    mean, noise = _mean_and_noise(cv.scoring.errors(evaluation.scores, cv.y), cv.weights)
    factor = np.exp(noise / (mean or 1) / (2 if "root" in cv.scoring.error_name else 1))
    low, high = evaluation.error / factor, evaluation.error * factor
    if cv.scoring.kind == "classes":
        low, high = wilson_interval(mean, cv.weights.sum())
    show = ("{:.4g}" if cv.scoring.kind == "numbers" else "{:.1%}").format
    return f"{show(evaluation.error)} (90% interval: {show(low)} to {show(high)})"


def _plain(value: Any) -> Any:
    return float(f"{value:.4g}") if isinstance(value, float) else value
