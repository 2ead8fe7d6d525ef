"""What ``rank_sources`` returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from easyadapt._core import Domain, Report, choose_decimals, list_values

#: With fewer gold rows outside the commonest class, resampling understates the uncertainty.
MIN_MINORITY_ROWS = 10


@dataclass(frozen=True)
class SourceScore:
    """What :func:`rank_sources` found for one source.

    Parameters
    ----------
    domain : str or int
        The source's name.
    score : float
        Between −1 and 1. Its square is the share of the uncertainty about the target's labels that
        a model trained on the source removes; for regression, of the squared error. Below 0, the
        source is misleading.
    low, high : float
        Confidence interval of ``score``, for the luck of which target rows were labelled.
    source_error : float or None
        The model's cross-validated error rate η₁ on the source. This and the next three are for
        classes, and ``None`` for regression.
    target_error : float or None
        Its error rate η₂ on the labelled target rows: the plain transfer error.
    pabi : float or None
        :func:`cross_domain` of the two errors. Not used for the order.
    clipped : bool or None
        Whether ``pabi`` is 0 or 1 only because its noise rate was clipped.
    a_distance : float
        Proxy A-distance from the source to all target rows, in [0, 2]. Not used for the order.
    n_rows : int
        Number of rows in the source.
    tied_with : tuple of str or int
        The other sources that the target's labels cannot tell from this one. Sources are compared
        on the same rows, so two can be told apart even though their intervals overlap.
    source_rmse, target_rmse : float or None
        For regression, the root mean squared errors that match the two error rates.

    See Also
    --------
    SourceRanking : Holds one for each source.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from easyadapt.datasets import make_shifted_domains
    >>> from easyadapt.pabi import rank_sources
    >>> data = make_shifted_domains(n_sources=2, n_target=100, n_unlabeled=0, random_state=0)
    >>> ranking = rank_sources(LogisticRegression(), *data, n_resamples=20)
    >>> best = ranking[0]
    >>> best.domain, round(best.score, 2), round(best.target_error, 2)
    ('source_2', 0.74, 0.11)
    """

    domain: Domain
    score: float
    low: float
    high: float
    source_error: float | None
    target_error: float | None
    pabi: float | None
    clipped: bool | None
    a_distance: float
    n_rows: int
    tied_with: tuple[Domain, ...] = ()
    source_rmse: float | None = None
    target_rmse: float | None = None


@dataclass(frozen=True, repr=False)
class SourceRanking(Report, Sequence[SourceScore]):
    """A sequence of :class:`SourceScore`, best first, from :func:`rank_sources`.

    It prints as a table with a verdict, in a terminal or a notebook.

    Parameters
    ----------
    sources : tuple of SourceScore
        The records, best first.
    target_domain : str or int
        The target's name.
    n_target_labels : int
        Number of labelled target rows behind the scores, without repeats.
    confidence : float
        Level of the intervals, and of each comparison of two sources.
    enough_labels : bool
        Whether at least 10 labelled target rows lie outside the commonest class, or value. If not,
        the intervals may be too narrow, and all sources count as tied.

    See Also
    --------
    rank_sources : Returns this record.
    SourceScore : What it holds for each source.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from easyadapt.datasets import make_shifted_domains
    >>> from easyadapt.pabi import rank_sources
    >>> data = make_shifted_domains(n_sources=2, n_target=100, n_unlabeled=0, random_state=0)
    >>> ranking = rank_sources(LogisticRegression(), *data, n_resamples=20)
    >>> [(source.domain, round(source.score, 2)) for source in ranking]
    [('source_2', 0.74), ('source_1', 0.72)]
    >>> ranking.best_is_sure
    False
    """

    sources: tuple[SourceScore, ...]
    target_domain: Domain
    n_target_labels: int
    confidence: float
    enough_labels: bool

    @property
    def best_is_sure(self) -> bool:
        """Whether the first source scores significantly higher than each of the others."""
        return not self.sources[0].tied_with

    @property
    def order_is_sure(self) -> bool:
        """Whether every source scores significantly higher than the next."""
        return not self._tied_neighbours()

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, index: Any) -> Any:
        return self.sources[index]

    @property
    def _is_regression(self) -> bool:
        return self.sources[0].pabi is None

    def _title(self) -> str:
        labels = f"{self.n_target_labels} target labels"
        return f"Sources for {self.target_domain!r}, best first, from {labels}"

    def _tied_neighbours(self) -> list[tuple[Domain, Domain]]:
        return [(a.domain, b.domain) for a, b in pairwise(self.sources) if b.domain in a.tied_with]

    def _cells(self) -> list[list[str]]:
        header = ["source error", "target error", "PABI "]
        if self._is_regression:
            header = ["source RMSE", "target RMSE"]
        cells = [["source", "score", f"{100 * self.confidence:g}% interval", *header, "A-distance"]]
        for s in self.sources:
            if self._is_regression:
                errors = [f"{e:,.{choose_decimals(e)}f}" for e in (s.source_rmse, s.target_rmse)]
            else:
                pabi = f"{s.pabi:.3f}{'*' if s.clipped else ' '}"
                errors = [f"{s.source_error:.3f}", f"{s.target_error:.3f}", pabi]
            name = str(s.domain) if str(s.domain).isprintable() else repr(s.domain)
            interval = f"{s.low:.2f} to {s.high:.2f}"
            cells.append([name, f"{s.score:.3f}", interval, *errors, f"{s.a_distance:.2f}"])
        return cells

    def _notes(self) -> list[str]:
        notes = self._verdict()
        misleading = [source.domain for source in self.sources if source.high < 0]
        if self.enough_labels:
            if all(source.low <= 0 for source in self.sources):
                notes.append("No source is shown to help: no interval lies above 0.")
            if misleading:
                notes.append(
                    f"Misleading: {list_values(misleading)}. Check that the labels mean the same "
                    "there as in the target."
                )
        if any(source.clipped for source in self.sources):
            notes.append("* The noise rate behind this PABI was clipped; the score is unaffected.")
        if self._is_regression:
            notes.append(
                "PABI has no formula for regression. The score's square is the share of the "
                "held-out squared error on the target's labels that the source's model removes."
            )
        return notes

    def _verdict(self) -> list[str]:
        best, tied = self.sources[0], self._tied_neighbours()
        if not self.enough_labels:
            commonest = "value" if self._is_regression else "class"
            return [
                "The order is unsure, and the intervals may be too narrow: label at least "
                f"{MIN_MINORITY_ROWS} target rows outside the commonest {commonest}."
            ]
        if len(self) == 1:
            return ["There is only one source, so there is no order to judge."]
        if not self.best_is_sure:
            return [
                f"The order is unsure: {best.domain!r} cannot be told from "
                f"{list_values(best.tied_with)}. More target labels would narrow the intervals."
            ]
        if tied:
            pairs = "; ".join(f"{a!r} from {b!r}" for a, b in tied[:3])
            more = f" (and {len(tied) - 3} more pairs)" if len(tied) > 3 else ""
            return [
                f"{best.domain!r} clearly scores best. The order below it is unsure: the labels "
                f"cannot tell {pairs}{more}."
            ]
        return ["The order is clear: each source scores significantly higher than the next."]
