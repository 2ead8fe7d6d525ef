"""The record of what was chosen and why, in plain lists, dicts and strings."""

from typing import Any

import numpy as np

from easyadapt._core import list_values
from easyadapt.auto._adaptation import Adaptation


def list_candidates(adaptation: Adaptation) -> list[dict[str, Any]]:
    """One record for each model that was tried, best first."""
    domains = adaptation.problem.rows.domains
    return [
        {
            "weight": float(weight),
            "sources": domains[list(candidate.recipe.sources)].tolist(),
            "scaling": candidate.recipe.scaling,
            "C": candidate.recipe.C,
            "domain_scale": round(candidate.recipe.domain_scale, 3),
            "unlabeled_weight": candidate.recipe.unlabeled_weight,
            "bootstrapped": candidate.bootstrapped,
            "held_out_loss": float(candidate.verdict.loss),
            "held_out_error": float(candidate.verdict.error),
        }
        for weight, candidate in zip(adaptation.weights, adaptation.candidates, strict=True)
    ]


def explain(adaptation: Adaptation, candidates: list[dict[str, Any]]) -> list[str]:
    """The findings of each step, then the outcome."""
    sentences = list(adaptation.decisions)
    if adaptation.pool is not None:
        sentences.append(
            f"The unlabelled rows look {'unlike' if adaptation.pool.is_lopsided else 'like'} the "
            f"labelled ones: class shares of about {_percentages(adaptation.pool.shares)} "
            f"against {_percentages(adaptation.shares)}."
        )
    best, n_used = candidates[0], sum(candidate["weight"] > 0 for candidate in candidates)
    unlabeled = "no unlabelled rows"
    if best["bootstrapped"] or best["unlabeled_weight"]:
        unlabeled = (
            f"{'inferred labels' if best['bootstrapped'] else 'agreement'} on unlabelled rows"
        )
    sources = f"the sources {list_values(best['sources'])}" if best["sources"] else "no source"
    sentences.append(
        f"Of {len(candidates)} models tried, the result averages {n_used}. The best supported has "
        f"weight {best['weight']:.0%} and held-out error {best['held_out_error']:.3g}. It uses "
        f"{sources} and {unlabeled}, with feature scaling '{best['scaling']}', C={best['C']:g} "
        f"and domain_scale={best['domain_scale']:g}."
    )
    return sentences


def _percentages(shares: Any) -> str:
    return "/".join(f"{share:.0f}" for share in 100 * np.asarray(shares)) + "%"
