"""What the displays share."""

from collections.abc import Sequence
from typing import Any

from easyadapt._core import printable

#: The Okabe-Ito colours, which stay distinct under colour blindness.
BLUE, RED, GREEN, PINK, ORANGE, SKY = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
)
GREY, BLACK = "#808080", "#000000"
#: Keywords that stop matplotlib from reading a name such as ``$x$`` as a formula.
PLAIN_TEXT = {"parse_math": False, "usetex": False}


def import_pyplot() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError(
            "Plotting needs matplotlib. Install the plot extra: pip install 'easyadapt[plot]'."
        ) from error
    return pyplot


def shorten(name: Any, length: int = 32) -> str:
    """A name on one line, cut in the middle if it would crowd out the plot."""
    text, half = printable(str(name)), length // 2
    return text if len(text) <= length else f"{text[: half - 2]}...{text[1 - half :]}"


def add_legend(ax: Any, handles: Sequence[Any], names: Sequence[str], **options: Any) -> None:
    # The names go in afterwards, since matplotlib drops those that start with an underscore.
    legend = ax.legend(handles, [" "] * len(handles), frameon=False, **options)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **PLAIN_TEXT)


def tidy(ax: Any, grid: str) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis=grid, alpha=0.25)
    ax.set_axisbelow(True)
