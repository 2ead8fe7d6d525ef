"""Pictures of what a threshold trades: accuracy against coverage, or precision against recall."""

from typing import Any

from easyadapt._core.plotting import Display, axes_or_new
from easyadapt.labeling._flag import FlagThreshold, flag_threshold
from easyadapt.labeling._record import ReviewThreshold, review_threshold, show_threshold

_ASKED_FOR = {"color": "black", "linestyle": "--", "linewidth": 1}


class ReviewThresholdDisplay(Display):
    """The accuracy of the surest predictions, against the share of the rows that they cover.

    Parameters
    ----------
    review : ReviewThreshold
        From :func:`review_threshold`.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The Axes drawn on.
    figure_ : matplotlib Figure
        The figure that holds it.
    line_ : matplotlib Line2D
        The held-out accuracy.

    See Also
    --------
    review_threshold : Computes what is drawn, for selective classification.
    FlagThresholdDisplay : The same for one class's precision and recall.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from easyadapt import EasyAdaptClassifier
    >>> from easyadapt.datasets import make_shifted_domains
    >>> from easyadapt.labeling import ReviewThresholdDisplay
    >>> data = make_shifted_domains(n_target=300, random_state=0)
    >>> model = EasyAdaptClassifier(LogisticRegression())
    >>> ReviewThresholdDisplay.from_estimator(model, *data, accuracy=0.8).review.n_labels
    300
    """

    _compute = review_threshold

    def __init__(self, review: ReviewThreshold) -> None:
        if not isinstance(review, ReviewThreshold):
            raise ValueError("review must come from review_threshold; or use from_estimator.")
        self.review = review

    def plot(self, ax: Any = None) -> "ReviewThresholdDisplay":
        """Draw the accuracy, its lower bound and the threshold.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.

        Returns
        -------
        self
            The display, with ``ax_`` and ``figure_`` set.
        """
        review, evidence = self.review, self.review._evidence
        ax = axes_or_new(ax, 6.4, 4)
        shares, seen = 100 * evidence.coverages, 100 * (1 - evidence.error_rates)
        lowest, wanted = 100 * evidence.lowest_accuracies(review.confidence), 100 * review.accuracy
        marker = "o" if len(shares) < 20 else None
        (self.line_,) = ax.plot(shares, seen, color="C0", marker=marker, label="held-out accuracy")
        label = f"down to its {100 * review.confidence:g}% lower bound"
        ax.fill_between(shares, lowest, seen, color="C0", alpha=0.15, linewidth=0, label=label)
        ax.axhline(wanted, label="accuracy asked for", **_ASKED_FOR)
        title = "Send every prediction to a person"
        if review.coverage:
            ax.axvline(100 * review.coverage, color="C1", label="threshold", clip_on=False)
            title = (
                f"Act on about {review.coverage:.0%} of the rows: top probability at least "
                f"{show_threshold(review.threshold)}"
                if review.coverage < 1
                else "Act on all predictions"
            )
        # The bound for the first few rows is very low, and would flatten all the rest.
        bottom = min([wanted, *lowest[shares >= 15]])
        ax.set(
            xlim=(0, 100),
            ylim=(max(bottom - 0.6 * (100 - bottom), 0), 100 + 0.04 * (100 - bottom)),
            xlabel="share of the rows acted on, the surest first (%)",
            ylabel="accuracy on those rows (%)",
            title=title,
        )
        ax.legend(loc="lower center", ncols=2, fontsize="small", edgecolor="none", framealpha=1)
        ax.spines[["top", "right"]].set_visible(False)
        self.ax_, self.figure_ = ax, ax.figure
        return self


class FlagThresholdDisplay(Display):
    """The held-out precision against the recall, with the guarantee and its threshold.

    Parameters
    ----------
    flags : FlagThreshold
        From :func:`flag_threshold`.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The Axes drawn on.
    figure_ : matplotlib Figure
        The figure that holds it.
    line_ : matplotlib Line2D
        The held-out precision.

    See Also
    --------
    flag_threshold : Computes what is drawn.
    ReviewThresholdDisplay : The same for the accuracy of the surest predictions.

    Examples
    --------
    >>> from easyadapt import EasyAdaptClassifier
    >>> from easyadapt.datasets import make_shifted_domains
    >>> from easyadapt.labeling import FlagThresholdDisplay
    >>> data = make_shifted_domains(n_target=300, random_state=0)
    >>> display = FlagThresholdDisplay.from_estimator(
    ...     EasyAdaptClassifier(), *data, pos_label=1, recall=0.9
    ... )
    >>> display.ax_.get_title()
    'Flag about 50% of the rows'
    """

    _compute = flag_threshold

    def __init__(self, flags: FlagThreshold) -> None:
        if not isinstance(flags, FlagThreshold):
            raise ValueError("flags must come from flag_threshold; or use from_estimator.")
        self.flags = flags

    def plot(self, ax: Any = None) -> "FlagThresholdDisplay":
        """Draw the precision-recall curve and the threshold.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.

        Returns
        -------
        self
            The display, with ``ax_`` and ``figure_`` set.
        """
        flags, ax = self.flags, axes_or_new(ax, 6.4, 4)
        _, shares, recalls, precisions = flags._curve
        recalls, precisions = 100 * recalls, 100 * precisions
        (self.line_,) = ax.plot(recalls, precisions, color="C0", label="held-out rows")
        mark = ax.axvline if flags.promised == "recall" else ax.axhline
        wanted = 100 * getattr(flags, flags.promised)
        mark(wanted, label=f"{flags.promised} asked for", **_ASKED_FOR)
        if (at := shares == flags.share_flagged).any():
            ax.plot(recalls[at], precisions[at], "oC1", label="threshold", clip_on=False)
        ax.set(xlim=(0, 100), ylim=(0, 102), xlabel="recall (%)", ylabel="precision (%)")
        ax.set_title(f"Flag about {flags.share_flagged:.0%} of the rows")
        ax.legend(loc="lower left", fontsize="small", edgecolor="none", framealpha=1)
        ax.spines[["top", "right"]].set_visible(False)
        self.ax_, self.figure_ = ax, ax.figure
        return self
