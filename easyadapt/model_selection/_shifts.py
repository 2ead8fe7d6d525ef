"""Which columns of a table are distributed differently in the target than in the sources."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.stats import chi2

from easyadapt._core import (
    Domain,
    Report,
    as_rows,
    check_number,
    count_rows,
    find_domains,
    list_values,
    read_groups,
    read_times,
    split_domain_column,
)
from easyadapt._core.plotting import BLUE, GREY, add_legend, axes_or_new, label_rows, shorten
from easyadapt._features import ColumnGroups, group_columns
from easyadapt._resampling import check_enough_groups, find_related, time_blocks

_FALSE_ALARM_RATE = 0.05
_MOST_BARS = 100
_RUNS_IN_TIME = 12


@dataclass(frozen=True)
class ColumnShift:
    """How one column differs between the sources and the target.

    Parameters
    ----------
    column : str
        The column's name.
    kind : {"number", "category", "date", "text"}
        How the column was read.
    distance : float
        The share of the target's rows that would have to move to another group for the column to
        look as in the sources (the total variation distance): 0 if alike, 1 if they share nothing.
    by_chance : float
        About the distance that two samples of these sizes from one population would show.
    p_value : float
        The p-value of a chi-squared test that both sides have the same distribution.
    is_clear : bool
        Whether ``p_value`` is below 0.05 divided by the number of columns.
    group : str
        The category, range of values or word whose share differs most.
    source_share, target_share : float
        The shares of the rows in that group.

    See Also
    --------
    ColumnShifts : Holds one for each column.

    Examples
    --------
    >>> import pandas as pd
    >>> from easyadapt.model_selection import column_shifts
    >>> X = pd.DataFrame({"size": [1, 2] * 50, "plan": ["free"] * 80 + ["pro"] * 20})
    >>> shifts = column_shifts(X, ["source"] * 60 + ["target"] * 40)
    >>> plan = shifts["plan"]
    >>> plan.group, plan.source_share, plan.target_share
    ('free', 1.0, 0.5)
    """

    column: str
    kind: str
    distance: float
    by_chance: float
    p_value: float
    is_clear: bool
    group: str
    source_share: float
    target_share: float


@dataclass(frozen=True, repr=False)
class ColumnShifts(Report, Sequence[ColumnShift]):
    """The result of :func:`column_shifts`. Print it, loop over it, or index it by column name.

    Parameters
    ----------
    columns : tuple of ColumnShift
        The clear differences, largest first, and then the others.
    n_source, n_target : int
        The numbers of rows compared.

    See Also
    --------
    column_shifts : Returns this record.
    ColumnShiftDisplay : Draws it.

    Examples
    --------
    >>> import pandas as pd
    >>> from easyadapt.model_selection import column_shifts
    >>> X = pd.DataFrame({"size": [1, 2] * 50, "plan": ["free"] * 80 + ["pro"] * 20})
    >>> shifts = column_shifts(X, ["source"] * 60 + ["target"] * 40)
    >>> shifts
    1 of 2 columns clearly differ between 60 source rows and 40 target rows.
    <BLANKLINE>
    column  distance  clear  differs most in  sources  target
    plan        0.50    yes             free     100%     50%
    size        0.00     no                1      50%     50%
    <BLANKLINE>
    The distance is the share of the target's rows that would have to change for the column
    to look as it does in the sources.
    """

    columns: tuple[ColumnShift, ...]
    n_source: int
    n_target: int

    def __len__(self) -> int:
        return len(self.columns)

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return self.columns[key]
        by_name = {shift.column: shift for shift in self}
        if key not in by_name:
            raise KeyError(f"{key!r} is not among the columns compared: {list_values(by_name)}.")
        return by_name[key]

    def _title(self) -> str:
        return (
            f"{sum(shift.is_clear for shift in self)} of {len(self)} columns clearly differ "
            f"between {self.n_source} source rows and {self.n_target} target rows."
        )

    def _cells(self) -> list[list[str]]:
        cells = [["column", "distance", "clear", "differs most in", "sources", "target"]]
        for s in self:
            clear, group = "yes" if s.is_clear else "no", shorten(s.group)
            shares = f"{s.source_share:.0%}", f"{s.target_share:.0%}"
            cells.append([shorten(s.column), f"{s.distance:.2f}", clear, group, *shares])
        return cells

    def _notes(self) -> list[str]:
        return [
            "The distance is the share of the target's rows that would have to change for the "
            "column to look as it does in the sources."
        ]


def column_shifts(
    X: Any,
    sample_domain: Any = None,
    *,
    target_domain: Domain | None = None,
    domain_column: str | int | None = None,
    groups: Any = None,
    times: Any = None,
) -> ColumnShifts:
    """Rank a table's columns by how far their distribution moved from the sources to the target.

    It needs no labels, so give it the unlabelled rows too. Each column's rows are put into groups
    (up to ten ranges of values, or the twenty commonest categories, and the missing values), and
    the groups' shares are compared. Free text is judged by its most telling common word.
    Identifiers and constant columns are left out.

    Parameters
    ----------
    X : data frame or array-like of shape (n_samples, n_columns)
        The rows of all domains, as :class:`~easyadapt.EnsembleAdaptClassifier` takes them.
    sample_domain : array-like of shape (n_samples,), default=None
        Domain of each row. The sources are pooled; for one of them, pass only its rows.
    target_domain : str or int, default=None
        The name of the target domain. By default ``"target"``, or else the only negative integer
        among the domains.
    domain_column : str or int, default=None
        The name or position of a column of ``X`` that holds the domains, in place of
        ``sample_domain``. It is not used as a feature.
    groups : array-like of shape (n_samples,), default=None
        Each row's person, order or ticket. Rows of one group count as less evidence, as far as they
        are alike in a column; see :ref:`related-rows`.
    times : array-like of shape (n_samples,), default=None
        When each row was recorded. Rows that are close in time count as less evidence too.

    Returns
    -------
    ColumnShifts
        A record for each column, the clear differences first. It prints as a table.

    See Also
    --------
    ColumnShiftDisplay : Draw the result.
    easyadapt.bounds.proxy_a_distance : One number for the covariate shift of all columns.

    Examples
    --------
    >>> import pandas as pd
    >>> from easyadapt.model_selection import column_shifts
    >>> X = pd.DataFrame({"size": [1, 2] * 50, "plan": ["free"] * 80 + ["pro"] * 20})
    >>> shifts = column_shifts(X, ["source"] * 60 + ["target"] * 40)
    >>> [(shift.column, shift.distance, shift.is_clear) for shift in shifts]
    [('plan', 0.5, True), ('size', 0.0, False)]
    """
    X, sample_domain = split_domain_column(as_rows(X), domain_column, sample_domain)
    domains, target, codes = find_domains(sample_domain, count_rows(X), target_domain, warn=False)
    in_target = codes == len(domains) - 1
    if target is None or in_target.all() or not in_target.any():
        raise ValueError(
            f"column_shifts needs rows of a source and of the target, but the domains are "
            f"{list_values(domains)}. Give sample_domain or domain_column, and target_domain."
        )
    grouped = group_columns(X, codes, in_target)
    if not grouped:
        raise ValueError("Every column of X is constant or an identifier, so none can be compared.")
    clusters, alpha = _find_clusters(X, codes, groups, times), _FALSE_ALARM_RATE / len(grouped)
    shifts = [_compare(column, in_target, clusters, alpha) for column in grouped]
    shifts.sort(key=lambda shift: (not shift.is_clear, -shift.distance))
    return ColumnShifts(tuple(shifts), int((~in_target).sum()), int(in_target.sum()))


def _find_clusters(X: Any, domains: np.ndarray, groups: Any, times: Any) -> list[np.ndarray]:
    """The ways in which rows may depend on each other, each as a code for every row."""
    groups, times = read_groups(groups, len(domains)), read_times(times, len(domains))
    in_target, every_row = domains == domains.max(), np.ones(len(domains), dtype=bool)
    clusters = [find_related(X, domains, groups, every_row, in_target)[0]]
    if groups is not None:
        check_enough_groups(groups[in_target], "target rows")
        check_enough_groups(groups[~in_target], "source rows")
    if times is not None:
        clusters.append(np.zeros_like(times))
        for side in False, True:
            rows = in_target == side
            clusters[-1][rows] = 2 * time_blocks(times[rows], _RUNS_IN_TIME) + side
    return clusters


def _design_effect(
    members: Any, in_target: np.ndarray, clusters: np.ndarray
) -> tuple[float, float]:
    """What clusters divide the chi-squared statistic by, and its degrees of freedom.

    These are the second-order corrections of Rao and Scott, relative to independent rows.
    """
    signs = np.where(in_target, 1 / in_target.sum(), -1 / (~in_target).sum())
    shares, moments = np.ravel(members.mean(axis=0)), []
    if np.bincount(clusters).max() == 1 or not 0 < shares.max() < 1:
        return 1.0, 1.0
    for units in clusters, np.arange(len(clusters)):
        summing = sparse.csr_matrix((signs, (units, np.arange(len(units)))))
        deviations = (summing @ members).toarray() - np.outer(summing.sum(axis=1), shares)
        covariance = deviations.T @ deviations / np.sqrt(np.outer(shares, shares) + 1e-30)
        moments.append([np.trace(covariance), np.sum(covariance**2)])
    first, second = np.divide(moments[0], moments[1])
    return max(second / first, 1.0), max(second / first**2, 1.0)


def _compare(
    groups: ColumnGroups, in_target: np.ndarray, clusters: list[np.ndarray], alpha: float
) -> ColumnShift:
    sizes = np.array([(~in_target).sum(), in_target.sum()])
    counts = np.array([~in_target, in_target], dtype=float) @ groups.members
    changes = np.abs(counts[1] / sizes[1] - counts[0] / sizes[0])
    most = int(np.where(counts.any(axis=0), changes, -1).argmax())  # never an empty group
    shares, n_tests = counts[:, most] / sizes, 1
    if groups.kind == "text":  # a row has many words, so each word is a test of its own
        counts, n_tests = np.c_[counts[:, most], sizes - counts[:, most]], counts.shape[1]
    # The test cannot be trusted on groups of which only a few rows are expected.
    pooled = counts.sum(axis=0) / sizes.sum()
    is_rare = pooled * sizes.min() < 5
    tested = np.c_[counts[:, ~is_rare], counts[:, is_rare].sum(axis=1)]
    expected = np.outer(sizes, tested.sum(axis=0) / sizes.sum())
    # Yates' correction, and a floor, keep one stray row in the last group from sounding an alarm.
    excess = np.maximum(np.abs(tested - expected) - 0.5, 0)
    members = groups.members[:, [most]] if groups.kind == "text" else groups.members
    inflation, fewer = max(_design_effect(members, in_target, codes) for codes in clusters)
    statistic = np.sum(excess**2 / np.maximum(expected, 1)) / inflation
    p_value = min(
        1, n_tests * chi2.sf(statistic, max((np.count_nonzero(expected[0]) - 1) / fewer, 1))
    )
    errors = np.sqrt(inflation / fewer * pooled * (1 - pooled) * np.sum(1 / sizes))
    return ColumnShift(
        groups.column,
        groups.kind,
        distance=float(np.abs(counts[1] / sizes[1] - counts[0] / sizes[0]).sum() / 2),
        by_chance=float(errors.sum() / 2 * np.sqrt(2 / np.pi + 2 * np.log(n_tests))),
        p_value=float(p_value),
        is_clear=bool(p_value < alpha),
        group=groups.names[most],
        source_share=float(shares[0]),
        target_share=float(shares[1]),
    )


class ColumnShiftDisplay:
    """A bar for each of the columns that moved most, beside the group that changed most.

    Parameters
    ----------
    shifts : ColumnShifts
        From :func:`column_shifts`.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The Axes drawn on.
    figure_ : matplotlib Figure
        The figure that holds it.
    bars_ : BarContainer
        The bar of each column drawn.

    See Also
    --------
    column_shifts : Computes what is drawn.

    Examples
    --------
    >>> from easyadapt.datasets import make_shifted_domains
    >>> from easyadapt.model_selection import ColumnShiftDisplay
    >>> X, _, sample_domain = make_shifted_domains(random_state=0)
    >>> len(ColumnShiftDisplay.from_data(X, sample_domain, n_columns=3).bars_)
    3
    """

    def __init__(self, shifts: ColumnShifts) -> None:
        if not isinstance(shifts, ColumnShifts):
            raise ValueError("shifts must come from column_shifts; or use from_data.")
        self.shifts = shifts

    @classmethod
    def from_data(
        cls,
        X: Any,
        sample_domain: Any = None,
        *,
        n_columns: int = 15,
        ax: Any = None,
        **options: Any,
    ) -> "ColumnShiftDisplay":
        """Compare the columns of the sources and the target, and draw the result.

        Parameters
        ----------
        X : data frame or array-like of shape (n_samples, n_columns)
            The rows of all domains.
        sample_domain : array-like of shape (n_samples,), default=None
            The domain of each row. Needed unless there is a ``domain_column``.
        n_columns : int, default=15
            How many of the columns that moved most to draw; at most 100.
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.
        **options : dict
            Keywords of :func:`column_shifts`, such as ``domain_column`` and ``groups``.

        Returns
        -------
        ColumnShiftDisplay
            The display, already drawn.
        """
        return cls(column_shifts(X, sample_domain, **options)).plot(ax, n_columns=n_columns)

    def plot(self, ax: Any = None, *, n_columns: int = 15) -> "ColumnShiftDisplay":
        """Draw a bar for each column.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.
        n_columns : int, default=15
            How many of the columns that moved most to draw; at most 100.

        Returns
        -------
        self
            The display, with ``ax_`` and ``figure_`` set.
        """
        check_number("n_columns", n_columns, at_least=1, at_most=_MOST_BARS, integer=True)
        shifts = self.shifts.columns[:n_columns]
        ax = axes_or_new(ax, 9, 1.6 + 0.3 * len(shifts))
        colors = [BLUE if shift.is_clear else GREY for shift in shifts]
        self.bars_ = ax.barh(range(len(shifts)), [shift.distance for shift in shifts], color=colors)
        notes = [
            f"{shorten(s.group, 26)}: {s.source_share:.0%} -> {s.target_share:.0%}" for s in shifts
        ]
        label_rows(ax, [shorten(shift.column) for shift in shifts], notes)
        ax.set(xlim=(0, 1), xlabel="Distance between the sources and the target")
        bars = dict(zip(colors, self.bars_, strict=True))
        meanings = ["clear difference" if color == BLUE else "could be chance" for color in bars]
        add_legend(ax, list(bars.values()), meanings, loc="lower right")
        self.ax_, self.figure_ = ax, ax.figure
        return self
