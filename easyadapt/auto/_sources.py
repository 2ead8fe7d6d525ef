"""Which sources agree with the target's labels."""

from dataclasses import replace

import numpy as np

from easyadapt._core import list_values
from easyadapt._resampling import per_class
from easyadapt.auto import _defaults as defaults
from easyadapt.auto._member import Labels
from easyadapt.auto._members import solve_roughly
from easyadapt.auto._views import View

#: Evidence on a source counts from this many standard errors.
_CLEAR_EVIDENCE = 2.0


def screen_sources(views: list[View]) -> tuple[tuple[int, ...], list[str]]:
    """The codes of the sources to learn from, and sentences on those that are of little use.

    A rough linear model of each source alone is tested on the target's random labels.
    """
    rows = views[0].rows
    present, n_tested = np.unique(rows.codes[~rows.is_target]), rows.testable.sum()
    evidence = np.zeros(len(present))
    for view in views if n_tested > 1 else ():
        own = _agreement(view, present)
        evidence = np.where(np.abs(own) > np.abs(evidence), own, evidence)
    is_harmful, notes = evidence < -_CLEAR_EVIDENCE, []
    is_unclear = (np.abs(evidence) <= _CLEAR_EVIDENCE) & (n_tested >= defaults.FEWEST_TO_VALIDATE)
    for found, finding in (
        (is_harmful, "contradicts the labelled target rows, so is left out"),
        (is_unclear, "predicts the labelled target rows no better than chance could"),
    ):
        if len(names := rows.domains[present[found]]):
            notes.append(f"{'Each of ' * (len(names) > 1)}{list_values(names)} {finding}.")
    return tuple(present[~is_harmful].tolist()), notes


def _agreement(view: View, sources: np.ndarray) -> np.ndarray:
    """Of each source's model with the labels, in standard errors."""
    rows, evidence = view.rows, np.zeros(len(sources))
    X, truth, y = view.X[rows.testable], rows.labels_of(rows.testable), Labels.of(rows).y
    if truth.ndim == 1:
        truth = truth[:, None] if rows.classes is None else truth[:, None] == rows.classes
    truth = truth - truth.mean(axis=0)
    spreads = np.where(view.spreads > 0, view.spreads, np.inf)
    scales = None if view.is_wide else 1 / (spreads * np.sqrt(len(spreads)))
    by_domain = np.argsort(rows.codes, kind="stable")
    groups = np.split(by_domain, np.cumsum(np.bincount(rows.codes)))
    for i, own in enumerate(groups[source] for source in sources):
        zeros = np.zeros(len(own), dtype=np.intp)
        alone = replace(rows, domains=rows.domains[-1:], codes=zeros, labeled=zeros == 0)
        fit, _ = solve_roughly(view.X[own], alone, y[own], rows.weights[own], 0, scales)
        scores = fit.scores(X, np.zeros(len(truth), dtype=np.intp))
        scores = scores if scores.shape == truth.shape else per_class(scores)
        agreement = np.sum((scores - scores.mean(axis=0)) * truth, axis=1)
        agreement /= np.abs(agreement).max() or 1
        evidence[i] = agreement.sum() / (np.linalg.norm(agreement) or 1)
    return evidence
