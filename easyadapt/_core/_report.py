"""One table for the terminal, the notebook and a CSV file. The user's names stay text in each."""

import csv
import html
import sys
import textwrap
from dataclasses import asdict
from os import PathLike
from typing import Any

import numpy as np

from easyadapt._stored import Stored

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


class Report(Stored):
    """A result that has a title, a table and some sentences."""

    def _title(self) -> str:
        raise NotImplementedError

    def _cells(self) -> list[list[str]]:
        """The rounded table, header first."""
        raise NotImplementedError

    def _notes(self) -> list[str]:
        raise NotImplementedError

    def _records(self: Any) -> list[dict[str, Any]]:
        """The table at full precision; by default the records that it is a sequence of."""
        return [asdict(record) for record in self]

    def to_frame(self) -> Any:
        """Return the table as a pandas data frame.

        Returns
        -------
        pandas.DataFrame
            The table, at full precision.
        """
        import pandas as pd

        return pd.DataFrame(self._records())

    def to_csv(self, path: str | PathLike[str]) -> None:
        """Write :meth:`to_frame`'s table, with ``'`` before text that a spreadsheet would run.

        Parameters
        ----------
        path : str or path-like
            The file to write, in UTF-8. An existing one is replaced.
        """
        records = self._records()
        with open(path, "w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(records[0])
            writer.writerows(map(_spreadsheet_cell, record.values()) for record in records)

    def __repr__(self) -> str:
        rows = [[_terminal_text(cell) for cell in row] for row in self._cells()]
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        table = [
            "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
            for name, *cells in rows
        ]
        title, *notes = (
            textwrap.fill(_terminal_text(text), 88, break_on_hyphens=False)
            for text in (self._title(), *self._notes())
        )
        return "\n".join([title, "", *table, "", *notes])

    def _repr_html_(self) -> str:
        def row(tag: str, cells: list[str]) -> str:
            sides = ["left"] + ["right"] * (len(cells) - 1)
            return "".join(
                f'<{tag} style="text-align: {side}">{_html_text(cell)}</{tag}>'
                for side, cell in zip(sides, cells, strict=True)
            )

        header, *body = self._cells()
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{_html_text(self._title())}</p>'
            f"<table><thead><tr>{row('th', header)}</tr></thead><tbody>"
            + "".join(f"<tr>{row('td', cells)}</tr>" for cells in body)
            + "</tbody></table>"
            + "".join(f"<p>{_html_text(note)}</p>" for note in self._notes())
            + "</div>"
        )


def printable(text: str) -> str:
    """Spell out line breaks and control characters."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def choose_decimals(scores: Any) -> int:
    """Three decimals for scores near 1, and as many significant digits on other scales."""
    size = np.nanmedian(np.abs(scores))
    return int(np.clip(2 - np.floor(np.log10(size)), 0, 12)) if size and not 0.1 <= size < 10 else 3


def _terminal_text(text: str) -> str:
    # A user's names may lie outside the code page that Windows gives to a redirected output.
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return printable(text).encode(encoding, "backslashreplace").decode(encoding)


def _html_text(text: str) -> str:
    # MathJax pairs dollar signs within one run of text, so each gets an element of its own.
    return html.escape(printable(text)).replace("$", "<span>$</span>")


def _spreadsheet_cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if value.lstrip(" ").startswith(_FORMULA_STARTS) else value
    return "" if value != value else value
