"""What ``compare_methods`` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import nan
from typing import Any

from easyadapt._core import Domain, Report, check_option, choose_decimals, list_values
from easyadapt.model_selection._intervals import Noise, Scores

#: With fewer tested rows than this, the printed result warns about its intervals.
_FEW_ROWS = 30


@dataclass(frozen=True)
class MethodScore:
    """One row of a :class:`MethodComparison`. The numbers are NaN if the method did not run.

    Parameters
    ----------
    method : str
        Its name.
    score : float
        Mean score over the folds. Higher is better.
    low, high : float
        Confidence interval of ``score``. To compare methods, use the paired one below.
    difference : float
        ``score`` minus that of the reference method.
    difference_low, difference_high : float
        Confidence interval of ``difference``, paired by test row.
    verdict : {"better", "worse", "within noise", "reference", "not run"}
        Where that interval lies.
    reason : str or None
        Why the method did not run.
    fold_scores : tuple of float
        The score on each fold, in the order of ``cv``; NaN where its labels allow none.

    See Also
    --------
    MethodComparison : Holds one for each method.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from easyadapt.datasets import make_shifted_domains
    >>> from easyadapt.model_selection import compare_methods
    >>> data = make_shifted_domains(task="regression", n_target=100, random_state=0)
    >>> comparison = compare_methods(Ridge(), *data, methods=["pooled", "EA"])
    >>> row = comparison["EA"]
    >>> round(row.score, 2), round(row.difference, 2), row.verdict
    (0.92, 0.18, 'better')
    """

    method: str
    score: float = nan
    low: float = nan
    high: float = nan
    difference: float = nan
    difference_low: float = nan
    difference_high: float = nan
    verdict: str = "not run"
    reason: str | None = None
    fold_scores: tuple[float, ...] = ()


@dataclass(frozen=True, repr=False, eq=False)
class MethodComparison(Report, Sequence[MethodScore]):
    """A :class:`MethodScore` for each method, by position or name, from :func:`compare_methods`.

    It prints as a table with a verdict, in a terminal or a notebook.

    Parameters
    ----------
    reference : str
        The method that the others are set against.
    scoring : str
        The name of the score.
    target_domain : str or int
        The target's name.
    confidence : float
        Level of each interval.
    _outcomes : dict
        Private: each method's scores, or why it did not run.
    _noise : object
        Private: turns the scores into intervals.
    _remarks : tuple of str
        Private: notes to print.

    See Also
    --------
    compare_methods : Returns this record.
    MethodComparisonDisplay : Draws it.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from easyadapt.datasets import make_shifted_domains
    >>> from easyadapt.model_selection import compare_methods
    >>> data = make_shifted_domains(task="regression", n_target=100, random_state=0)
    >>> comparison = compare_methods(Ridge(), *data, methods=["pooled", "EA"])
    >>> comparison.best
    'EA'
    >>> [round(x, 2) for x in comparison.difference("EA", "pooled")]
    [0.18, 0.1, 0.27]
    """

    reference: str
    scoring: str
    target_domain: Domain
    confidence: float
    _outcomes: dict[str, Scores | str] = field(repr=False)
    _noise: Noise = field(repr=False)
    _remarks: tuple[str, ...] = field(default=(), repr=False)

    @property
    def methods(self) -> tuple[str, ...]:
        """The names of the methods, in the order of the table."""
        return tuple(self._outcomes)

    @property
    def best(self) -> str:
        """The method with the highest score, which may lead by luck; the reference wins ties."""
        scored = self._scored
        return max(scored, key=lambda m: (round(scored[m].mean, 12), m == self.reference))

    @property
    def tied_with_best(self) -> tuple[str, ...]:
        """The other methods whose paired difference from :attr:`best` is within noise."""
        best = self.best
        return tuple(m for m in self._scored if m != best and self.difference(best, m)[1] <= 0)

    def difference(self, method: str, other: str) -> tuple[float, float, float]:
        """Return the score of ``method`` minus that of ``other``, and its paired interval.

        Parameters
        ----------
        method : str
            The name of a method that ran.
        other : str
            The name of the method to set it against.

        Returns
        -------
        tuple of float
            The difference, and the low and high end of its confidence interval.
        """
        for name in (method, other):
            check_option("A method that ran", name, self._scored)
        return self._noise.difference(self._scored[method], self._scored[other], self.confidence)

    def __len__(self) -> int:
        return len(self._outcomes)

    def __contains__(self, item: object) -> bool:
        return item in self._outcomes if isinstance(item, str) else super().__contains__(item)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return tuple(self[name] for name in self.methods[key])
        name = key if isinstance(key, str) else self.methods[key]
        if name not in self._outcomes:
            raise KeyError(f"No method {name!r}. The methods are {list_values(self.methods)}.")
        outcome = self._outcomes[name]
        if isinstance(outcome, str):
            n_folds = len(self._scored[self.reference].folds)
            return MethodScore(name, reason=outcome, fold_scores=(nan,) * n_folds)
        difference, low, high = self.difference(name, self.reference)
        verdict = "better" if low > 0 else "worse" if high < 0 else "within noise"
        if name == self.reference:
            low, high, verdict = 0.0, 0.0, "reference"
        score = self._noise.interval(outcome, self.confidence)
        folds = tuple(outcome.folds.tolist())
        return MethodScore(name, *score, difference, low, high, verdict, fold_scores=folds)

    @property
    def _scored(self) -> dict[str, Scores]:
        return {name: o for name, o in self._outcomes.items() if isinstance(o, Scores)}

    def _title(self) -> str:
        n_folds = len(self._scored[self.reference].folds)
        return (
            f"{self.scoring} on {self._noise.n_tested:,} labelled rows of {self.target_domain!r}, "
            f"{'held out' if n_folds == 1 else f'in {n_folds} folds'} (higher is better)"
        )

    def _cells(self) -> list[list[str]]:
        digits = choose_decimals([row.score for row in self])
        interval = f"{100 * self.confidence:g}% interval"
        cells = [["method", "score", f"vs {self.reference}", interval, "verdict"]]
        for row in self:
            score, difference, span = "" if row.reason else f"{row.score:.{digits}f}", "", ""
            if not row.reason and row.method != self.reference:
                difference = f"{round(row.difference, digits) + 0.0:+.{digits}f}"
                span = f"{row.difference_low:+.{digits}f} to {row.difference_high:+.{digits}f}"
            cells.append([row.method, score, difference, span, row.verdict])
        return cells

    def _records(self) -> list[dict[str, Any]]:
        records = super()._records()
        for record in records:
            folds = record.pop("fold_scores")
            record.update({f"split{i}_score": score for i, score in enumerate(folds)})
        return records

    def _notes(self) -> list[str]:
        notes = [self._verdict(), *self._remarks]
        if self._noise.n_tested < _FEW_ROWS:
            notes.append(f"With fewer than {_FEW_ROWS} tested rows, the intervals are rough.")
        return notes + [f"{row.method!r} was not run: {row.reason}." for row in self if row.reason]

    def _verdict(self) -> str:
        scored, best, tied = self._scored, self.best, self.tied_with_best
        n_others = len(scored) - 1
        if not n_others:
            return f"Only {best!r} was scored, so there is nothing to compare."
        if len(tied) == n_others and all(row.verdict not in ("better", "worse") for row in self):
            return (
                f"All differences are within noise: {best!r} scores highest, but these labels "
                "cannot tell it from any other method."
            )
        lead = f"{best!r} scores highest, " + (
            f"but is within noise of {list_values(tied)}." if tied else "clearly above the others."
        )
        if best == self.reference:
            return lead
        better = [row.method for row in self if row.verdict == "better"]
        if not better:
            return f"{lead} No method is shown to beat {self.reference!r}."
        lead += f" Better than {self.reference!r}: {list_values(better)}."
        strict = 1 - (1 - self.confidence) / n_others  # Bonferroni
        reference = scored[self.reference]
        if all(self._noise.difference(scored[name], reference, strict)[1] <= 0 for name in better):
            lead += f" Among {n_others} comparisons, so narrow a lead can still be luck."
        return lead
