"""What ``rank_sources`` returns."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from easyadapt._core import Domain, list_values

#: With fewer gold rows outside the commonest class, resampling understates the doubt.
MIN_MINORITY_ROWS = 10


@dataclass(frozen=True)
class SourceScore:
    """What :func:`rank_sources` found for one source.

    Attributes
    ----------
    domain : str or int
        The source's name.
    score : float
        Between −1 and 1. Its square is the share of the uncertainty about the target's labels that
        a model trained on the source removes. Below 0, the source is misleading.
    low, high : float
        Confidence interval of ``score``, for the luck of which target rows were labelled.
    source_error : float
        η₁, the model's cross-validated error on the source.
    target_error : float
        η₂, its error on the labelled target rows: the plain transfer error.
    pabi : float
        :func:`cross_domain` of the two errors. Not used for the order.
    clipped : bool
        Whether ``pabi`` is 0 or 1 only because its noise rate was clipped.
    a_distance : float
        Proxy A-distance from the source to all target rows, in [0, 2]. Not used for the order.
    n_rows : int
        Number of rows in the source.
    tied_with : tuple of str or int
        The other sources that the target's labels cannot tell from this one. Sources are compared
        on the same rows, so two can be told apart even though their intervals overlap.
    """

    domain: Domain
    score: float
    low: float
    high: float
    source_error: float
    target_error: float
    pabi: float
    clipped: bool
    a_distance: float
    n_rows: int
    tied_with: tuple[Domain, ...] = ()


@dataclass(frozen=True, repr=False)
class SourceRanking(Sequence[SourceScore]):
    """A sequence of :class:`SourceScore`, best first, from :func:`rank_sources`.

    It prints as a table with a verdict, and ``pandas.DataFrame(ranking)`` has a row per source.

    Attributes
    ----------
    sources : tuple of SourceScore
        The records, best first.
    target_domain : str or int
        The target's name.
    n_target_labels : int
        Number of labelled target rows behind the scores.
    confidence : float
        Level of the intervals, and of each comparison of two sources.
    enough_labels : bool
        Whether at least 10 labelled target rows lie outside the commonest class. If not, the
        intervals may be too narrow, and all sources count as tied.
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

    def __repr__(self) -> str:
        title = (
            f"Sources for {self.target_domain!r}, best first, from {self.n_target_labels} "
            "target labels"
        )
        notes = [textwrap.fill(note, 88, break_on_hyphens=False) for note in self._notes()]
        return "\n".join([title, "", *self._table(), "", *notes])

    def _tied_neighbours(self) -> list[tuple[Domain, Domain]]:
        return [(a.domain, b.domain) for a, b in pairwise(self.sources) if b.domain in a.tied_with]

    def _table(self) -> list[str]:
        interval = f"{100 * self.confidence:g}% interval"
        rows = [
            ["source", "score", interval, "source error", "target error", "PABI ", "A-distance"]
        ]
        rows += [
            [
                str(source.domain) if str(source.domain).isprintable() else repr(source.domain),
                f"{source.score:.3f}",
                f"{source.low:.2f} to {source.high:.2f}",
                f"{source.source_error:.3f}",
                f"{source.target_error:.3f}",
                f"{source.pabi:.3f}{'*' if source.clipped else ' '}",
                f"{source.a_distance:.2f}",
            ]
            for source in self.sources
        ]
        name_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        return [
            "  ".join([name.ljust(name_width), *map(str.rjust, cells, widths)])
            for name, *cells in rows
        ]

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
        return notes

    def _verdict(self) -> list[str]:
        best, tied = self.sources[0], self._tied_neighbours()
        if not self.enough_labels:
            return [
                "The order is unsure, and the intervals may be too narrow: label at least "
                f"{MIN_MINORITY_ROWS} target rows outside the commonest class."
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
