"""Which sources agree with the target's labels."""

from dataclasses import dataclass, replace

import numpy as np

from easyadapt._core import Rows, per_class
from easyadapt.auto._families._linear import solve_roughly
from easyadapt.auto._family import make_lesson
from easyadapt.auto._views import View

#: Evidence on a source counts from this many standard errors.
_CLEAR_EVIDENCE = 2.0


@dataclass(frozen=True)
class Sources:
    """The codes of the sources that have rows, by what their own models say about the target."""

    useful: tuple[int, ...]  # clearly predict its labels
    doubtful: tuple[int, ...]
    harmful: tuple[int, ...]  # clearly contradict them

    @property
    def kept(self) -> tuple[int, ...]:
        return tuple(sorted(self.useful + self.doubtful))


def screen_sources(view: View, rows: Rows) -> Sources:
    """Fit a rough linear model to each source alone, and test it on the target's random labels."""
    present = np.unique(rows.codes[~rows.is_target])
    evidence, judged = np.zeros(len(present)), rows.labeled_target & ~rows.chosen
    if judged.sum() > 1:
        X, truth, lesson = view.X[judged], rows.labels_of(judged), make_lesson(rows)
        if truth.ndim == 1:
            truth = truth[:, None] if rows.classes is None else truth[:, None] == rows.classes
        truth = truth - truth.mean(axis=0)
        spreads = np.where(view.spreads > 0, view.spreads, np.inf)
        scales = None if view.is_wide else 1 / (spreads * np.sqrt(len(spreads)))
        by_domain = np.argsort(rows.codes, kind="stable")
        groups = np.split(by_domain, np.cumsum(np.bincount(rows.codes)))
        for i, own in enumerate(groups[source] for source in present):
            zeros = np.zeros(len(own), dtype=np.intp)
            alone = replace(rows, domains=rows.domains[-1:], codes=zeros, labeled=zeros == 0)
            fit, _ = solve_roughly(view.X[own], alone, lesson.y[own], rows.weights[own], 0, scales)
            scores = fit.scores(X, np.zeros(len(truth), dtype=np.intp))
            scores = scores if scores.shape == truth.shape else per_class(scores)
            agreement = np.sum((scores - scores.mean(axis=0)) * truth, axis=1)
            agreement /= np.abs(agreement).max() or 1
            evidence[i] = agreement.sum() / (np.linalg.norm(agreement) or 1)
    verdicts = np.sign(evidence) * (np.abs(evidence) > _CLEAR_EVIDENCE)
    return Sources(*(tuple(present[verdicts == verdict].tolist()) for verdict in (1, 0, -1)))
