"""The record of what was tried and what came of it, in plain lists, dicts and strings."""

from collections import Counter
from typing import Any

import numpy as np

from easyadapt._core import list_values
from easyadapt.auto._adaptation import Adaptation, Plan
from easyadapt.auto._judge import FEWEST_TO_JUDGE, Judge, Verdict


def list_candidates(found: Adaptation) -> list[dict[str, Any]]:
    """One record for each model that was judged in full, the weightiest first."""
    domains, weights = found.judge.rows.domains, found.blend.weights
    ranked = sorted(found.candidates, key=lambda c: (-weights.get(c, 0.0), c.cost))
    return [
        {"weight": weights.get(candidate, 0.0), "family": candidate.family.name}
        | {name: _plain(value) for name, value in candidate.setting.items()}
        | {
            "sources": domains[list(candidate.setting["sources"])].tolist(),
            "bootstrapped": candidate.bootstrapped,
            "held_out_loss": candidate.verdict.loss if candidate.is_measured else np.nan,
            "held_out_error": candidate.verdict.error if candidate.is_measured else np.nan,
        }
        for candidate in ranked
    ]


def explain(plan: Plan, found: Adaptation) -> list[str]:
    """What was found at each stage, what to do about it, and last the outcome."""
    sentences = [*plan.notes, *_about_rows(plan, found.judge), *_about_sources(plan, found)]
    sentences += _about_pool(found)
    if not all(getattr(part.model, "converged", True) for part in found.parts):
        sentences.append(
            "The solver did not converge for a model in the result, which may cost accuracy. "
            "Features on very different scales are the usual cause: rescale them."
        )
    if found.decision_offsets.any():
        sentences.append(
            f"To serve scoring={found.judge.scoring.name!r}, predict favours rare classes over "
            "the most probable one. predict_proba is not affected."
        )
    return [*sentences, _advice(plan, found), _outcome(found)]


def _about_rows(plan: Plan, judge: Judge) -> list[str]:
    rows, sentences = plan.rows, []
    n_chosen = int((rows.chosen & rows.is_target).sum())
    n_random = int(rows.labeled_target.sum()) - n_chosen
    if plan.n_wild:
        sentences.append(
            f"{_count(plan.n_wild, 'row')} held a value far beyond the rest of its column, and "
            "played no part. If that is a code for a gap, fill it in."
        )
    if judge.is_on_target:
        sentences.append(
            f"Models were judged on {len(judge.y)} held-out target rows: each row was predicted "
            "by a model that had not seen its label."
        )
    elif rows.target is None:
        sentences.append(
            "There is no target, so models were judged on held-out rows of all domains."
        )
    else:
        sentences.append(
            f"With {n_random} labelled target rows{' drawn at random' * bool(n_chosen)}, models "
            "were judged on held-out rows of all domains, which may flatter them. The error on "
            "the target, its class shares and the probabilities' calibration there are unknown."
        )
    if n_chosen:
        sentences.append(
            f"The {_count(n_chosen, 'chosen row')} trained the models but judged none."
        )
    return sentences


def _about_sources(plan: Plan, found: Adaptation) -> list[str]:
    judge, sentences = found.judge, []
    for codes, finding in (
        (plan.sources.harmful, "contradicts the labelled target rows, so is left out"),
        (
            plan.sources.doubtful * judge.is_on_target,
            "predicts the labelled target rows no better than chance could",
        ),
    ):
        if codes:
            names = list_values(plan.rows.domains[list(codes)])
            sentences.append(f"{'Each of ' * (len(codes) > 1)}{names} {finding}.")
    plain = [c for c in found.candidates if not c.bootstrapped]
    sides = [[c for c in plain if bool(c.setting["sources"]) == side] for side in (True, False)]
    if judge.is_on_target and all(sides):
        best, alone = (min(side, key=lambda c: c.verdict.loss).verdict for side in sides)
        sentences.append(f"The sources {_compare(judge, best, alone)}")
    return sentences


def _about_pool(found: Adaptation) -> list[str]:
    judge, sentences = found.judge, []
    if found.pool is not None and found.shares is not None and found.pool.is_lopsided:
        worst = np.abs(found.pool.shares - found.shares).argmax()
        sentences.append(
            "The unlabelled rows look unlike the labelled ones: the class "
            f"{list_values(np.asarray(judge.rows.classes)[[worst]])} is about "
            f"{found.pool.shares[worst]:.0%} of them, against {found.shares[worst]:.0%}."
        )
    if any(candidate.bootstrapped for candidate in found.candidates):
        lead = "Learning from the model's own surest guesses on the unlabelled rows"
        if judge.is_on_target:
            sentences.append(
                f"{lead} {_compare(judge, found.blend.verdict, found.supervised.verdict)}"
            )
        else:
            sentences.append(f"{lead} usually helps on such data, but could not be measured here.")
    elif not judge.rows.labeled.all():
        used = any(member.setting.get("unlabeled_weight") for member in found.blend.weights)
        sentences.append(
            "The unlabelled rows keep the target's predictions close to the sources'."
            if used
            else "The unlabelled rows served only to prepare the features."
        )
    return sentences


def _compare(judge: Judge, with_it: Verdict, without: Verdict) -> str:
    """Finish a sentence on whether something helped, beyond what chance would explain."""
    gains = judge.scoring.errors(without.scores, judge.y) - judge.scoring.errors(
        with_it.scores, judge.y
    )
    gain = np.average(gains, weights=judge.weights)
    noise = np.sqrt(np.average((gains - gain) ** 2, weights=judge.weights) / judge.weights.sum())
    finding = "made no clear difference"
    if abs(gain) > 1.645 * noise:
        finding = "helped" if gain > 0 else "did harm"
    return (
        f"{finding}: the held-out {judge.scoring.error_name} is {_amount(judge, with_it.error)} "
        f"with, and {_amount(judge, without.error)} without."
    )


def _advice(plan: Plan, found: Adaptation) -> str:
    judge, rows = found.judge, plan.rows
    check = "easyadapt.model_selection.compare_methods tests the result against the alternatives."
    if rows.target is None:
        return f"Next: name a target_domain, if one domain matters most. Then {check}"
    if not judge.is_on_target:
        return (
            f"Next: label at least {FEWEST_TO_JUDGE} target rows drawn at random, and better 100, "
            "so that the model can be tuned and checked for the target."
        )
    if found.pool is not None and found.pool.is_lopsided:
        return (
            "Next: if new rows will be like the unlabelled ones, give their shares as class_prior."
        )
    if rows.labeled.all() and plan.trusts_pool:
        return f"Next: add unlabelled target rows, which usually help on such data. Then {check}"
    if len(judge.y) < 100:
        return f"Next: label more target rows at random, since so few are a rough guide. {check}"
    return f"Next: easyadapt.labeling.suggest_labels picks rows worth labelling, and {check}"


def _outcome(found: Adaptation) -> str:
    judge, weights = found.judge, found.blend.weights
    families: Counter[str] = Counter()
    for member, weight in weights.items():
        families[member.family.name] += weight  # type: ignore[assignment]
    kinds = ", ".join(f"{name} {weight:.0%}" for name, weight in families.most_common())
    sentence = (
        f"Of {len(found.candidates) + found.n_dropped} models tried, the result averages "
        f"{len(weights)}: {kinds}."
    )
    if inferred := sum(weight for member, weight in weights.items() if member.bootstrapped):
        sentence += f" Models that learnt from inferred labels have {inferred:.0%} of the weight."
    if not all(member.is_measured for member in weights):
        return f"{sentence} Its error was not measured."
    where = "the held-out rows" if judge.is_on_target else "held-out rows of all domains"
    return (
        f"{sentence} Its {judge.scoring.error_name} on {where} is "
        f"{_amount(judge, found.blend.verdict.error)}, against "
        f"{_amount(judge, found.candidates[0].verdict.error)} for the first model tried; "
        "choosing on those rows flatters it a little."
    )


def _amount(judge: Judge, error: float) -> str:
    return f"{error:.4g}" if judge.scoring.kind == "numbers" else f"{error:.1%}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _plain(value: Any) -> Any:
    return float(f"{value:.4g}") if isinstance(value, float) else value
