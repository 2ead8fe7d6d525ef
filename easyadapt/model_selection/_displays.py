"""Pictures of a comparison and of a learning curve."""

from itertools import cycle
from typing import Any

import numpy as np

from easyadapt._core import check_option, choose_decimals
from easyadapt._core.plotting import (
    BLACK,
    BLUE,
    GREY,
    PLAIN_TEXT,
    RED,
    Display,
    add_legend,
    axes_or_new,
    import_pyplot,
    label_rows,
    shorten,
    tidy,
)
from easyadapt.model_selection._compare import compare_methods
from easyadapt.model_selection._comparison import MethodComparison
from easyadapt.model_selection._learning_curve import TargetLearningCurve, target_learning_curve

_VERDICT_STYLES = {
    "better": {"color": BLUE, "marker": "o"},
    "within noise": {"color": GREY, "marker": "o", "markerfacecolor": "white"},
    "worse": {"color": RED, "marker": "s"},
    "reference": {"color": BLACK, "marker": "D"},
}
_CURVE_COLORS = ("#CC79A7", "#009E73", "#56B4E9", BLUE, RED, "#E69F00", GREY, BLACK)
_CURVE_MARKERS = "^sDo*vP"


class MethodComparisonDisplay(Display):
    """Each method's difference from the reference, with its paired interval.

    Parameters
    ----------
    comparison : MethodComparison
        From :func:`compare_methods`.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The Axes drawn on.
    figure_ : matplotlib Figure
        The figure that holds it.
    errorbars_ : dict of {str: ErrorbarContainer}
        The point and interval of each method that ran.

    See Also
    --------
    compare_methods : Computes what is drawn.
    TargetLearningCurveDisplay : The same methods at several numbers of labels.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from easyadapt.datasets import make_shifted_domains
    >>> from easyadapt.model_selection import MethodComparisonDisplay
    >>> data = make_shifted_domains(task="regression", random_state=0)
    >>> display = MethodComparisonDisplay.from_estimator(Ridge(), *data, methods=["pooled", "EA"])
    >>> list(display.errorbars_)
    ['pooled', 'EA']
    """

    _compute = compare_methods

    def __init__(self, comparison: MethodComparison) -> None:
        if not isinstance(comparison, MethodComparison):
            raise ValueError("comparison must come from compare_methods; or use from_estimator.")
        self.comparison = comparison

    def plot(self, ax: Any = None) -> "MethodComparisonDisplay":
        """Draw the differences and their intervals.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.

        Returns
        -------
        self
            The display, with ``ax_`` and ``figure_`` set.
        """
        comparison, rows = self.comparison, list(self.comparison)
        ax = axes_or_new(ax, 7, 1.7 + 0.34 * len(rows))
        ax.axvline(0, color=BLACK, linewidth=0.8)
        self.errorbars_, keys = {}, {}
        for height, row in enumerate(rows):
            if row.reason is None:
                ends = np.array([[row.difference_low], [row.difference_high]])
                self.errorbars_[row.method] = keys[row.verdict] = ax.errorbar(
                    row.difference,
                    height,
                    xerr=abs(ends - row.difference) if np.isfinite(ends).all() else None,
                    linestyle="none",
                    **_VERDICT_STYLES[row.verdict],
                )
        digits = choose_decimals([row.score for row in rows])
        scores = ["not run" if row.reason else f"{row.score:.{digits}f}" for row in rows]
        right = label_rows(ax, [shorten(row.method) for row in rows], scores)
        right.set_ylabel(comparison.scoring, **PLAIN_TEXT)
        interval = f"with its {100 * comparison.confidence:g}% paired interval"
        ax.set_xlabel(f"Difference from {shorten(comparison.reference)}, {interval}", **PLAIN_TEXT)
        shown = [verdict for verdict in _VERDICT_STYLES if verdict in keys]
        above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": len(shown)}
        add_legend(ax, [keys[verdict][0] for verdict in shown], shown, **above)
        self.ax_, self.figure_ = ax, ax.figure
        return self


class TargetLearningCurveDisplay:
    """Each method's score against the number of target labels.

    Parameters
    ----------
    curve : TargetLearningCurve
        From :func:`target_learning_curve`.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The Axes drawn on.
    figure_ : matplotlib Figure
        The figure that holds it.
    lines_ : dict of {str: Line2D}
        The curve of each method that ran.

    See Also
    --------
    target_learning_curve : Computes what is drawn.
    MethodComparisonDisplay : The methods' paired differences, with all labels.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from easyadapt.datasets import make_shifted_domains
    >>> from easyadapt.model_selection import TargetLearningCurveDisplay
    >>> data = make_shifted_domains(task="regression", random_state=0)
    >>> display = TargetLearningCurveDisplay.from_estimator(Ridge(), *data, methods=["EA"])
    >>> display.lines_["EA"].get_xdata()
    array([ 6, 12, 24])
    """

    def __init__(self, curve: TargetLearningCurve) -> None:
        if not isinstance(curve, TargetLearningCurve):
            raise ValueError("curve must come from target_learning_curve; or use from_estimator.")
        self.curve = curve

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        sample_domain: Any = None,
        *,
        ax: Any = None,
        shade: list[str] | None = None,
        **options: Any,
    ) -> "TargetLearningCurveDisplay":
        """Compute the learning curves, and draw them.

        Parameters
        ----------
        estimator : classifier, regressor or Pipeline
            The model to assess. Clones of it are fitted.
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The stacked rows of all domains.
        y : array-like of shape (n_samples,)
            The labels, missing (NaN or ``None``) on unlabelled target rows.
        sample_domain : array-like of shape (n_samples,), default=None
            The domain of each row. Needed unless there is a ``domain_column``.
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.
        shade : list of str, default=None
            The methods whose intervals are shaded; by default the leading one.
        **options : dict
            Keywords of :func:`target_learning_curve`, such as ``methods`` and ``n_labels``.

        Returns
        -------
        TargetLearningCurveDisplay
            The display, already drawn.
        """
        import_pyplot()  # fail before the work, not after
        curve = target_learning_curve(estimator, X, y, sample_domain, **options)
        return cls(curve).plot(ax, shade=shade)

    def plot(
        self, ax: Any = None, *, shade: list[str] | None = None
    ) -> "TargetLearningCurveDisplay":
        """Draw the curves.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.
        shade : list of str, default=None
            The methods whose intervals are shaded; by default the leading one. The methods
            share their test rows, so two curves may differ clearly although their bands overlap.

        Returns
        -------
        self
            The display, with ``ax_`` and ``figure_`` set.
        """
        shade = np.ravel(self.curve.best if shade is None else shade).tolist()
        for name in shade:
            check_option("A name in shade", name, self.curve.methods)
        ax = axes_or_new(ax, 7, 4.4)
        sizes, intervals, self.lines_ = self.curve.n_labels, self.curve.intervals, {}
        styles = zip(cycle(_CURVE_COLORS), cycle(_CURVE_MARKERS))
        for (name, scores), (color, marker) in zip(self.curve.scores.items(), styles, strict=False):
            if np.isnan(scores).all():
                continue
            (self.lines_[name],) = ax.plot(sizes, scores, color=color, marker=marker, label=name)
            if name in shade:
                ax.fill_between(sizes, *intervals[name].T, color=color, alpha=0.13, linewidth=0)
        if sizes[0]:
            ax.set_xscale("log")  # each doubling of the labels is one step
        else:
            ax.set_xscale("symlog", base=2, linthresh=[*sizes, 1][1], linscale=0.5)
        ax.set_xticks(sizes, [f"{size:,}" for size in sizes])
        ax.minorticks_off()
        target = shorten(repr(self.curve.target_domain))
        ax.set_xlabel(f"Labelled rows of {target} in training", **PLAIN_TEXT)
        ax.set_ylabel(self.curve.scoring, **PLAIN_TEXT)
        names = [shorten(name) for name in self.lines_]
        add_legend(ax, list(self.lines_.values()), names, loc="upper left", bbox_to_anchor=(1, 1))
        tidy(ax, "both")
        self.ax_, self.figure_ = ax, ax.figure
        return self
