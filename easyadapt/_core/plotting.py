"""What the displays share."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from easyadapt._core._report import printable

#: Of the Okabe-Ito colours, which stay distinct under colour blindness.
BLUE, RED, GREY, BLACK = "#0072B2", "#D55E00", "#808080", "#000000"
#: Keywords that stop matplotlib from reading a name such as ``$x$`` as a formula.
PLAIN_TEXT = {"parse_math": False, "usetex": False}


class Display:
    """Computes a result for an estimator with ``_compute``, and draws it."""

    _compute: ClassVar[Callable[..., Any]]
    __init__: Callable[..., None]
    plot: Callable[..., Any]

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        sample_domain: Any = None,
        *,
        ax: Any = None,
        **options: Any,
    ) -> Any:
        """Compute the result that this display shows, and draw it.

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
        **options : dict
            Keywords of the function that computes the result: ``compare_methods``,
            ``review_threshold`` or ``flag_threshold``, after which the display is named.

        Returns
        -------
        display
            An instance of this class, already drawn.
        """
        import_pyplot()  # fail before the work, not after
        return cls(cls._compute(estimator, X, y, sample_domain, **options)).plot(ax)


def import_pyplot() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError(
            "Plotting needs matplotlib. Install the plot extra: pip install 'easyadapt[plot]'."
        ) from error
    return pyplot


def axes_or_new(ax: Any, width: float, height: float) -> Any:
    return ax or import_pyplot().subplots(figsize=(width, height), layout="constrained")[1]


def shorten(name: Any, length: int = 32) -> str:
    """A name on one line, cut in the middle if it would crowd out the plot."""
    text, half = printable(str(name)), length // 2
    return text if len(text) <= length else f"{text[: half - 2]}...{text[1 - half :]}"


def add_legend(ax: Any, handles: Sequence[Any], names: Sequence[str], **options: Any) -> None:
    # The names go in afterwards, since matplotlib drops those that start with an underscore.
    legend = ax.legend(handles, [" "] * len(handles), frameon=False, **options)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **PLAIN_TEXT)


def label_rows(ax: Any, names: Sequence[str], notes: Sequence[str] = ()) -> Any:
    """Name the rows at heights 0, 1, ... from the top. Return the notes' axis, on the right."""
    ax.set_yticks(range(len(names)), names, **PLAIN_TEXT)
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    right = ax.secondary_yaxis("right")
    right.set_ticks(range(len(notes)), notes, **PLAIN_TEXT)
    for side, spine in (ax, "left"), (right, "right"):
        side.tick_params(axis="y", length=0)
        side.spines[spine].set_visible(False)
    tidy(ax, "x")
    return right


def tidy(ax: Any, grid: str) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis=grid, alpha=0.25)
    ax.set_axisbelow(True)
